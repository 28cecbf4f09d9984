"""Codex's hook events. They have Claude Code's names and, but for a tool's result, its shapes."""

import json
import re
from contextlib import suppress

from . import claude_code, events
from .events import Event, Fields, Kind, required

NAME = "codex"

_TRANSCRIPT_END = 1024 * 1024
_RUNNING = b"Process running with session ID "


def is_sender(fields: Fields) -> bool:
    return "turn_id" in fields


def translate(fields: Fields) -> Event | None:
    if fields["hook_event_name"] != "PostToolUse":
        return claude_code.translate_others(NAME, fields)
    # Failed calls come this way too, with no exit code, so the output has to decide.
    result = required(fields, "tool_response", object)
    if isinstance(result, str):
        result = _earlier_output(fields) + result
    return events.event(Kind.CALLS, NAME, fields, calls=(events.call(fields, result),))


def _earlier_output(fields: Fields) -> str:
    """What a long command printed before the model last polled it. The event has only the rest."""
    process, parts = "", list[str]()
    with suppress(OSError, ValueError, LookupError, TypeError):
        end = claude_code.end_of_transcript(fields.get("transcript_path"), _TRANSCRIPT_END)
        for line in end.split(b"\n")[1:-1] if _RUNNING in end else ():
            item = json.loads(line)["payload"] if _RUNNING in line else {}
            header, _, output = str(item.get("output")).partition("\nOutput:\n")
            if found := re.search(rf"{_RUNNING.decode()}(\d+)", header):
                if item["call_id"] == fields["tool_use_id"]:
                    process, parts = found[1], []
                parts += [output] * (found[1] == process)
    return "".join(parts)
