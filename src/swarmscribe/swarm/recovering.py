"""Counting the calls that a task's agents need to get past the errors that had a lesson."""

import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from .._base.waiting import hold_across_forks
from ..calls.call import ToolCall
from ..trials.betting import MAX_CALLS
from .enrolment import Enrolment

if TYPE_CHECKING:
    from ..fixes.steps import Obstacle

# The module of obstacles is imported where it is used. It compiles many patterns, which a task
# without a failure never needs.

# All tasks share one lock, so that a task can be pickled. It is held for microseconds.
_lock = threading.Lock()
hold_across_forks(_lock)


class _Open(NamedTuple):
    agent: str
    obstacle: "Obstacle"
    keys: tuple[str, ...]
    calls: int = 0
    has_retried: bool = False
    has_worked: bool = False
    """Whether other work has succeeded since the error."""


class Recoveries:
    """Follows the errors that one task's agents have yet to get past.

    An error that is still open when the task ends counts as `MAX_CALLS` calls.
    """

    def __init__(self, enrolment: Enrolment) -> None:
        self._enrolment = enrolment
        self._open: list[_Open] = []

    def watch(self, agent: str, call: ToolCall, errors: Iterable[str], keys: list[str]) -> None:
        """Start counting calls. `keys` identify the entries that first came up at these errors."""
        from ..fixes.steps import obstacle

        with _lock:
            self._open.append(_Open(agent, obstacle(call, errors), tuple(keys)))

    def see(self, agent: str, call: ToolCall) -> None:
        from ..fixes.steps import Progress, progress_past

        made = {
            one.keys: progress_past(one.obstacle, call) for one in self._open if one.agent == agent
        }
        past, capped, still_open = list[_Open](), list[_Open](), list[_Open]()
        with _lock:
            for one in self._open:
                if (step := made.get(one.keys)) is not None:
                    one = one._replace(
                        calls=one.calls + 1,
                        has_retried=one.has_retried or step is Progress.RETRY,
                        has_worked=one.has_worked or step is Progress.OTHER_WORK,
                    )
                if step is Progress.PAST:
                    past.append(one)
                elif one.calls >= MAX_CALLS:
                    capped.append(one)
                else:
                    still_open.append(one)
            self._open = still_open
        for one in past:
            self._enrolment.recovered(one.keys, one.calls, has_moved_on=False)
        self._give_up(capped)

    def end(self) -> None:
        with _lock:
            left, self._open = self._open, []
        self._give_up(left)

    def _give_up(self, left: list[_Open]) -> None:
        for one in left:
            has_moved_on = one.has_worked and not one.has_retried
            self._enrolment.recovered(one.keys, MAX_CALLS, has_moved_on=has_moved_on)

    def __bool__(self) -> bool:
        return bool(self._open)

    def export(self) -> list[Any]:
        return [
            (agent, [tool, command, place, *errors], *rest)
            for agent, (tool, command, place, errors), *rest in self._open
        ]

    def restore(self, state: list[Any]) -> None:
        # Processes that worked on the task at once may each have saved a count for one error.
        latest = {tuple(row[2]): row for row in sorted(state, key=lambda row: row[3])}
        for agent, (tool, command, place, *errors), keys, *rest in latest.values():
            from ..fixes.steps import Obstacle

            failed = Obstacle(tool, command, place, tuple(errors))
            self._open.append(_Open(agent, failed, tuple(keys), *rest))
