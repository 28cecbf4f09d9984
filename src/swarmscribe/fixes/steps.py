"""What a task keeps of its tool calls, so that its fixes can be found when it ends."""

from collections import deque
from typing import NamedTuple

from ..calls.call import ToolCall

MAX_STEPS = 1000
MAX_COMMAND = 4000
"""A longer command counts only for the files that it edits."""
_ENDING = 1000


class Step(NamedTuple):
    agent: str
    command: str
    """It is empty for a call to another tool than a shell."""
    failed: bool
    errors: tuple[str, ...]
    edits: tuple[str, ...]
    output: str
    """The start and the end of what it printed."""


class History:
    """A task's latest commands and edits. It stays in memory."""

    def __init__(self, limit: int | None = MAX_STEPS) -> None:
        self._steps: deque[Step] = deque(maxlen=limit)
        self._has_failure = self._has_grown = False

    def has_news(self) -> bool:
        """Whether it may hold a fix that it did not hold at the last `review`."""
        return self._has_failure and self._has_grown

    def review(self) -> list[Step]:
        self._has_grown = False
        return list(self._steps.copy())

    def add(self, agent: str, call: ToolCall) -> None:
        command, output = call.command or "", call.output
        if len(command) > MAX_COMMAND:
            command = ""
        if len(output) > 2 * _ENDING:
            output = f"{output[:_ENDING]}\n{output[-_ENDING:]}"
        if (command or call.edits) and not call.blocked:
            lines = tuple(error.line for error in call.errors)
            self._steps.append(Step(agent, command, call.failed, lines, call.edits, output))
            self._has_grown, self._has_failure = True, self._has_failure or bool(lines)
