"""Building one run from its messages, whatever format they were in."""

import re

from ..calls.call import was_refused
from .outputs import unwrap
from .records import RecordedCall, RecordedRun
from .values import parsed, texts

# Hosts send these in the user's name.
_INJECTED = re.compile(
    r"(?ms)^[ \t]*<(system-reminder|environment_context|user_instructions|user_shell_command|skill"
    r"|turn_aborted|subagent_notification|task-notification|recommended_plugins|ide_\w+"
    r"|(?:local-)?command-\w+|bash-(?:input|stdout|stderr))>.*?(?:</\1>|\Z)"
    r"|\A# AGENTS\.md instructions.*?(?:</INSTRUCTIONS>|\Z)|\A\[Request interrupted by user.*"
)


class Recorder:
    """Pairs calls with their results. A call that never gets a result is left out."""

    def __init__(self, problems: list[str], id: str = "") -> None:
        self.problems, self.id, self.task = problems, id, ""
        self.calls: list[RecordedCall] = []
        self.said: list[str] = []
        self._started: dict[str, RecordedCall] = {}
        self._last_message = ""

    def skip(self, place: str, cause: str) -> None:
        self.problems.append(f"{place}: {cause}")

    def prompt(self, content: object) -> None:
        """Take a user's message as the task, if it is the first that a host did not inject."""
        if not self.task:
            parts = (_INJECTED.sub("", text).strip() for text in texts(content))
            self.task = "\n".join(filter(None, parts))

    def say(self, content: object, message_id: str = "") -> None:
        """Add the agent's text. Consecutive pieces with one `message_id` are one message."""
        if text := "\n".join(texts(content)).strip():
            if message_id and message_id == self._last_message:
                text = f"{self.said.pop()}\n{text}"
            self.said.append(text)
            self._last_message = message_id

    def start(self, place: str, id: str, tool: object, args: object, agent: str = "") -> None:
        if isinstance(tool, str) and tool:
            self._started[id] = RecordedCall(place, agent, tool, parsed(args), "")
        else:
            self.skip(place, "a call has no tool name")

    def finish(self, place: str, id: str, content: object, error: bool | None = None) -> None:
        """End a call with a result that may be in an envelope, or be the host's refusal."""
        output, failed = unwrap(content)
        refusable = failed is None and error is not False  # A command with an exit code did run.
        if refusable and was_refused(output):
            self.end(place, id, output, True, blocked=True)
        else:
            self.end(place, id, output, error if failed is None else failed)

    def end(
        self, place: str, id: str, output: str, error: bool | None, *, blocked: bool = False
    ) -> None:
        """End a call with its plain output."""
        if call := self._started.pop(id, None):
            self.calls.append(call._replace(result=output, error=error, blocked=blocked))
        else:
            self.skip(place, "a result belongs to no call")

    def drop(self, id: str) -> None:
        self._started.pop(id, None)

    def run(self, passed: bool | None = None) -> RecordedRun:
        return RecordedRun(self.id, self.task, passed, self.calls, self.said)
