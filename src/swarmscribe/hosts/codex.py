"""Codex's hook events. They are like Claude Code's, except for how a tool's result is given."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from . import claude_code, events
from .events import Fields, HostEvent, Kind, required

NAME = "codex"

_TRANSCRIPT_END = 1024 * 1024
_COMMAND = b'"CommandExecution"'
_RUNNING = b"Process running with session ID "


def is_sender(fields: Fields) -> bool:
    return "turn_id" in fields


def translate(fields: Fields) -> HostEvent | None:
    if fields["hook_event_name"] != "PostToolUse":
        return claude_code.translate_others(NAME, fields)
    # Failed calls come this way too, and only the transcript has a command's exit code.
    result, error = required(fields, "tool_response", object), None
    if isinstance(result, str):
        end = b""
        with suppress(OSError, ValueError):
            end = claude_code.end_of_transcript(fields.get("transcript_path"), _TRANSCRIPT_END)
        result, error = _earlier_output(fields, end) + result, _has_failed(fields, end)
    return events.event(Kind.CALLS, NAME, fields, calls=(events.call(fields, result, error),))


def _has_failed(fields: Fields, end: bytes) -> bool | None:
    """Whether the command exited with an error, or None if the transcript's end does not say."""
    id = fields.get("tool_use_id")
    for line in reversed(end.split(b"\n")):
        if _COMMAND in line:
            with suppress(ValueError, LookupError, TypeError):
                item = json.loads(line)["payload"]["item"]
                if item["id"] == id and isinstance(code := item["exit_code"], int):
                    return code != 0
    return None


def _earlier_output(fields: Fields, end: bytes) -> str:
    """What a long command printed before the model last polled it. The event has only the rest.

    The first output is recorded under the call's id and names a process. Each poll is another call,
    whose output names the same process.
    """
    process, parts = "", list[str]()
    with suppress(ValueError, LookupError, TypeError):
        for call_id, named, output in _outputs_of_running_commands(end):
            if call_id == fields["tool_use_id"]:
                process, parts = named, []
            if named == process:
                parts.append(output)
    return "".join(parts)


def _outputs_of_running_commands(end: bytes) -> Iterator[tuple[str, str, str]]:
    """The call's id, the process and the text of each such output near the transcript's end."""
    if _RUNNING not in end:
        return
    for line in end.split(b"\n")[1:-1]:  # The first and the last line may be incomplete.
        if _RUNNING in line:
            item = json.loads(line)["payload"]
            header, _, output = str(item.get("output")).partition("\nOutput:\n")
            if found := re.search(rf"{_RUNNING.decode()}(\d+)", header):
                yield item["call_id"], found[1], output
