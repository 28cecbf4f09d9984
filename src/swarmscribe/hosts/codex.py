"""Codex's hook events. They have Claude Code's names and, but for a tool's result, its shapes."""

from . import claude_code, events
from .events import Event, Fields, Kind, required

NAME = "codex"


def is_sender(fields: Fields) -> bool:
    return "turn_id" in fields


def translate(fields: Fields) -> Event | None:
    if fields["hook_event_name"] != "PostToolUse":
        return claude_code.translate_others(NAME, fields)
    # Failed calls come this way too, with no exit code, so the output has to decide.
    call = events.call(fields, required(fields, "tool_response", object))
    return events.event(Kind.CALLS, NAME, fields, calls=(call,))
