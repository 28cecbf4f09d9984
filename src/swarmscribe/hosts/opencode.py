"""The events that our plugin, `opencode.js`, passes on from OpenCode under their own names."""

from . import events
from .events import Fields, HostEvent, Kind, required

NAME = "opencode"

_KINDS = {
    "chat.message": Kind.PROMPT,
    "tool.execute.after": Kind.CALLS,
    "experimental.text.complete": Kind.ANSWER,
    "session.compacted": Kind.COMPACTION,
    "session.idle": Kind.END,
}
_FOR_A_SUBAGENT = {Kind.PROMPT: Kind.SUBAGENT, Kind.END: Kind.ANSWER}
_DECLINED = ("The user rejected permission", "The user dismissed", "Tool execution aborted")
_REFUSED = "The user has specified a rule which prevents you"


def is_sender(fields: Fields) -> bool:
    return fields["hook_event_name"] in _KINDS


def translate(fields: Fields) -> HostEvent | None:
    kind = _KINDS[fields["hook_event_name"]]
    if kind is not Kind.CALLS:
        kind = _FOR_A_SUBAGENT.get(kind, kind) if fields.get("agent_id") else kind
        text, is_heard = str(fields.get("text") or ""), kind is not Kind.COMPACTION
        return events.event(kind, NAME, fields, text=text, is_heard=is_heard)
    if "error" in fields:  # The tool threw an exception.
        error = required(fields, "error", str).removeprefix("Error: ")
        if error.startswith(_DECLINED):
            return None
        call = events.call(fields, error, True, error.startswith(_REFUSED))
    else:
        output, code = required(fields, "output", object), fields.get("exit")
        failed = code != 0 if "exit" in fields else None  # A command that was killed has null.
        if failed and "User aborted the command" in str(output)[-200:]:
            return None
        call = events.call(fields, "" if output == "(no output)" else output, failed)
    return events.event(kind, NAME, fields, calls=(call,))
