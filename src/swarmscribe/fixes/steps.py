"""What a task keeps of its tool calls, so that its fixes can be found when it ends."""

from collections import deque
from typing import Any, NamedTuple

from .._base.redaction import redact, redact_ends
from ..calls.call import CallOutcome, ToolCall
from ..calls.commands import commands_in

MAX_STEPS = 1000
MAX_COMMAND = 4000
"""A longer command counts only for the files that it edits."""
_ENDING = 1000
_MAX_EXPORTED = 200


class Step(NamedTuple):
    agent: str
    command: str
    """The command line. It is empty if the tool is not a shell."""
    failed: bool
    errors: tuple[str, ...]
    edits: tuple[str, ...]
    output: str
    """The start and the end of what it printed."""
    is_unknown: bool = False
    """Whether nothing shows if it failed or succeeded."""


class History:
    """A task's latest commands and edits. It is never stored in the library."""

    def __init__(self, limit: int | None = MAX_STEPS) -> None:
        self._steps: deque[Step] = deque(maxlen=limit)
        self._has_failure = self._has_grown = False
        self._redacted: set[Step] = set()

    def export(self) -> list[Any]:
        """The latest steps without credentials, as JSON data."""
        steps = list(self._steps.copy())[-_MAX_EXPORTED:]
        return [step if step in self._redacted else redacted(step) for step in steps]

    def restore(self, state: list[Any]) -> None:
        for agent, command, failed, errors, edits, *rest in state:
            self._steps.append(Step(agent, command, failed, tuple(errors), tuple(edits), *rest))
        self._redacted.update(self._steps)
        self._has_grown = self._has_failure = any(step.errors for step in self._steps)

    def has_news(self) -> bool:
        """Whether a call has failed, and steps have been added since the last `review`."""
        return self._has_failure and self._has_grown

    def review(self) -> list[Step]:
        self._has_grown = False
        return list(self._steps.copy())

    def add(self, agent: str, call: ToolCall) -> None:
        step = step_of(agent, call)
        if (step.command or step.edits) and call.outcome is not CallOutcome.CANCELLED:
            self._steps.append(step)
            self._has_grown, self._has_failure = True, self._has_failure or bool(step.errors)


def step_of(agent: str, call: ToolCall) -> Step:
    command = call.command or ""
    output = call.output if command else ""
    if len(command) > MAX_COMMAND:
        command = ""
    if len(output) > 2 * _ENDING:  # A credential that is cut in two could no longer be recognised.
        output = redact_ends(output, _ENDING)
    if len(output) > 2 * _ENDING:
        output = f"{output[:_ENDING]}\n{output[-_ENDING:]}"
    lines = tuple(error.line for error in call.errors)
    is_unknown = call.outcome is CallOutcome.UNKNOWN
    return Step(agent, command, call.failed, lines, call.edits, output, is_unknown)


def redacted(step: Step) -> Step:
    """A step as it may be written down: without credentials, or the text of files that it read."""
    if not any(part.does_work for part in commands_in(step.command)):
        step = step._replace(output="")
    return step._replace(command=redact(step.command), output=redact(step.output))
