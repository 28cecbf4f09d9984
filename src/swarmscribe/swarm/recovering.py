"""Counting the calls that a task's agents need to get past the errors that had a lesson."""

import threading
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from .._base.forks import hold_across_forks
from .._base.redaction import redact
from ..calls.call import ToolCall
from ..trials.recovery import MAX_CALLS
from .enrolment import Enrolment

if TYPE_CHECKING:
    from ..fixes.obstacles import Obstacle

# The module of obstacles is imported where it is used. It compiles many patterns, which a task
# without a failure never needs.

# One lock for all, so that a task pickles. It is held for microseconds.
_lock = threading.Lock()
hold_across_forks(_lock)


class _Open(NamedTuple):
    agent: str
    obstacle: "Obstacle"
    keys: Sequence[str]
    calls: int = 0


class Recoveries:
    """An error that is still open when its task ends counts as the cap, with no record here."""

    def __init__(self, enrolment: Enrolment) -> None:
        self._enrolment = enrolment
        self._open: list[_Open] = []

    def watch(self, agent: str, call: ToolCall, errors: Iterable[str], keys: list[str]) -> None:
        """`keys` are those of the entries that first came up at these errors of `call`."""
        from ..fixes.obstacles import obstacle

        with _lock:
            self._open.append(_Open(agent, obstacle(call, errors), keys))

    def see(self, agent: str, call: ToolCall) -> None:
        from ..fixes.obstacles import is_past

        past = [
            one.keys for one in self._open if one.agent == agent and is_past(one.obstacle, call)
        ]
        with _lock:
            counted = [one._replace(calls=one.calls + (one.agent == agent)) for one in self._open]
            done = [one for one in counted if one.keys in past or one.calls >= MAX_CALLS]
            self._open = [one for one in counted if one not in done]
        for one in done:
            self._enrolment.recovered(one.keys, one.calls)

    def __bool__(self) -> bool:
        return bool(self._open)

    def export(self) -> list[Any]:
        return [
            (agent, tool, redact(command), list(map(redact, errors)), keys, calls)
            for agent, (tool, command, errors), keys, calls in self._open
        ]

    def restore(self, state: list[Any]) -> None:
        for agent, tool, command, errors, keys, calls in state:
            from ..fixes.obstacles import Obstacle

            self._open.append(_Open(agent, Obstacle(tool, command, tuple(errors)), keys, calls))
