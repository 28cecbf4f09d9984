"""The events that our plugin, `opencode.js`, passes on from OpenCode."""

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
    output = required(fields, "output", str)
    if fields.get("status") == "running":
        return events.call(fields, output)._replace(is_running=True)
    if "exit" not in fields:
        return events.call(fields, output, fields.get("failed") is True or None)
    code = fields["exit"]  # A command that was killed has null.
    output = output.removeprefix("(no output)").removesuffix(f"\nExited with code {code}")
    return events.call(fields, output, code != 0)
