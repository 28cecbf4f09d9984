"""The runs that every format is read into, and the tools with which a reader builds them."""

import hashlib
import json
from typing import Any, NamedTuple

from .._base.text import encodable, lazy
from ..calls.call import was_refused

Object = dict[str, Any]
Placed = list[tuple[str, Any]]
"""JSON values, each with the place in the file where it was found."""

# Hosts send these in the user's name.
_INJECTED = lazy(
    r"(?ms)^[ \t]*<(system-reminder|environment_context|user_instructions|user_shell_command|skill"
    r"|turn_aborted|subagent_notification|task-notification|recommended_plugins|ide_\w+"
    r"|session_context|hook_context|system_notification"
    r"|(?:local-)?command-\w+|bash-(?:input|stdout|stderr))>.*?(?:</\1>|\Z)"
    r"|\A# AGENTS\.md instructions.*?(?:</INSTRUCTIONS>|\Z)|\A\[Request interrupted by user.*"
    r"|^--- Content from referenced files ---.*"
)
_NO_OUTPUT = lazy(
    r"Your command ran successfully and did not produce any output\."
    r"|\(\w+ completed with no output\)"
)
_CODEX_HEADER = lazy(
    r"(?:(?:Exit code:|Process exited with code) (?P<code>-?\d+)\n|(?:Chunk ID:|Wall time:"
    r"|Process running with|Original token count:|Total output lines:) .*\n){1,8}Output:(?:\n|\Z)"
)
_TAGGED_HEADER = lazy(
    r"(?s)(?:<exception>(?P<exception>.*?)</exception>\s*)?<returncode>(?P<code>-?\d+)</returncode>"
)
_EXIT_CODE_KEYS = ("exit_code", "returncode")
_OUTPUT_KEYS = ("output", "output_head", "output_tail", "stdout", "stderr", "exception_info")


class RecordedCall(NamedTuple):
    """A tool call with its plain output. `error` is None if the record does not tell."""

    place: str
    agent: str
    tool: str
    args: object
    result: object
    error: bool | None = None
    blocked: bool = False


class RecordedRun(NamedTuple):
    """The work on one task. `said` has the agent's own visible text, one item for each message."""

    id: str
    task: str
    passed: bool | None
    calls: list[RecordedCall]
    said: list[str]
    folder: str = ""
    """Where it started, if the record says. A call's own folder may be relative to this one."""


class Trace(NamedTuple):
    """The runs in a file. Each problem names a record that was skipped, and the cause."""

    runs: list[RecordedRun]
    problems: list[str]


class Recorder:
    """Pairs calls with their results. A call that never gets a result is left out."""

    def __init__(self, problems: list[str], id: str = "") -> None:
        self.problems, self.id, self.task, self.folder = problems, id, "", ""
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
        return RecordedRun(self.id, self.task, passed, self.calls, self.said, self.folder)


# Taking a tool's plain output, and whether it failed, out of the envelope that its host adds.


def plain(content: object) -> str:
    """A result as text. A part that is not text, such as an image, becomes a short digest."""
    parts = content if isinstance(content, list) else [content]
    text = "\n".join(_part_as_text(part) for part in parts if part is not None)
    return "" if _NO_OUTPUT.fullmatch(text.strip()) else text


def _part_as_text(part: object) -> str:
    if found := texts(part):
        return found[0]
    if at(part, "type") in ("image", "input_image", "image_url", "document"):
        return f"[attachment {hashlib.sha256(json.dumps(part).encode()).hexdigest()[:12]}]"
    return json.dumps(part)


def unwrap(content: object) -> tuple[str, bool | None]:
    """A result's plain output, and whether its exit code shows a failure, if it has one."""
    text = plain(content)
    if header := _CODEX_HEADER.match(text):
        return text[header.end() :], header["code"] != "0" if header["code"] else None
    if header := _TAGGED_HEADER.match(text):
        output = tagged_output(text[header.end() :])
        return joined(output, header["exception"]), header["code"] != "0"
    if isinstance(wrapper := parsed(text), dict) and not wrapper.keys().isdisjoint(_OUTPUT_KEYS):
        for holder in (wrapper, wrapper.get("metadata"), wrapper.get("outcome")):
            if codes := [
                code for key in _EXIT_CODE_KEYS if isinstance(code := at(holder, key), int)
            ]:
                return joined(*map(wrapper.get, _OUTPUT_KEYS)), codes[0] != 0
    return text, None


def tagged_output(text: str) -> str:
    """The output between mini-swe-agent's tags. Of a long one, it keeps only the two ends."""

    def inside(tag: str) -> str:
        return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].removeprefix("\n")

    cut = "<output_head>" in text.partition("<output>")[0]
    return inside("output_head") + inside("output_tail") if cut else inside("output")


def shell_args(args: object, folder: str, start: str) -> object:
    """A shell's arguments with its folder, unless that is the one in which the run started."""
    folder, start = folder.replace("\\", "/"), start.replace("\\", "/")
    if not isinstance(args, dict) or folder in ("", start):
        return args
    return {"cwd": folder.removeprefix(f"{start}/") if start else folder} | args


def joined(*parts: object) -> str:
    return "\n".join(filter(None, map(plain, parts)))


# Taking JSON values apart without trusting their shape.


def at(value: object, *keys: str) -> Any:
    """The value under a path of keys, or None if there is no such path."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def placed(prefix: str, value: object) -> Placed:
    return [(f"{prefix} {number}", item) for number, item in enumerate(listed(value), 1)]


def name_in(record: object, *keys: str) -> str:
    """The first of the fields that holds a name or a number, as text."""
    values = (at(record, key) for key in keys)
    return next((encodable(str(v)) for v in values if type(v) in (str, int) and v != ""), "")


def parsed(value: object) -> Any:
    """The object that a text holds as JSON. Any other value is returned as it is."""
    try:
        return json.loads(value) if isinstance(value, str) and "{" in value[:20] else value
    except (ValueError, RecursionError):
        return value


def texts(content: object) -> list[str]:
    """The visible parts of a message's content, without thinking, images and tool blocks."""
    kinds = (None, "text", "input_text", "output_text")
    parts = content if isinstance(content, list) else [content]
    found = (at(p, "text") if isinstance(p, dict) and p.get("type") in kinds else p for p in parts)
    return [encodable(text) for text in found if isinstance(text, str)]
