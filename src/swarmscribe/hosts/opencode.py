"""The events that our plugin, `opencode.js`, passes on from OpenCode."""

from ..calls.results import from_opencode
from . import events
from .events import Fields, HostEvent, Kind, ReportedCall, required

NAME = "opencode"

_KINDS = {
    "chat.message": Kind.PROMPT,
    "tool.execute.after": Kind.CALLS,
    "experimental.text.complete": Kind.ANSWER,
    "session.compacted": Kind.COMPACTION,
    "session.idle": Kind.END,
}


def is_sender(fields: Fields) -> bool:
    return fields["hook_event_name"] in _KINDS


def translate(fields: Fields) -> HostEvent | None:
    kind = _KINDS[fields["hook_event_name"]]
    if kind is Kind.CALLS:
        call = _call_in(fields)
        return call and events.event(kind, NAME, fields, calls=(call,))
    if fields.get("agent_id"):
        if kind is Kind.END:  # The task goes on, and the subagent's answer has its own event.
            return None
        kind = Kind.SUBAGENT if kind is Kind.PROMPT else kind
    text, is_heard = str(fields.get("text") or ""), kind is not Kind.COMPACTION
    return events.event(kind, NAME, fields, text=text, is_heard=is_heard)


def _call_in(fields: Fields) -> ReportedCall | None:
    if "error" in fields:  # The tool threw an exception.
        sort = fields.get("error_type")
        if sort == "Permission.CorrectedError":  # The user declined the call, and said why.
            return None
        error = required(fields, "error", str)
        return events.call(fields, error, True, sort == "Permission.BlockedError")
    result = from_opencode(required(fields, "output", str), fields)
    call = events.call(fields, result.output, fields.get("failed") is True or result.error)
    return call._replace(is_running=result.is_running)
