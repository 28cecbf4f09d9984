"""Reading Gemini CLI's sessions: one JSON object, or a log with a line for each change to it."""

import re

from ..calls.results import from_gemini
from .records import Placed, RecordedCall, RecordedRun, Recorder, at, listed, name_in, placed, plain

_CHANGES = ("$set", "$patch", "$rewindTo")
_HOOK_CONTEXT = r"(?s)\n\n<hook_context>.*</hook_context>"
_DENIED = r'Tool execution (?:for "[^\n]*" )?(?:denied by policy|blocked:|requires user conf)'


def is_record(record: object) -> bool:
    return at(record, "type") == "gemini" or _is_header(record)


def _is_header(record: object) -> bool:
    return bool(name_in(record, "sessionId") and name_in(record, "projectHash"))


def read(records: Placed, problems: list[str]) -> list[RecordedRun]:
    """Read the messages in their last full form.

    Patches and rewinds are ignored. They shorten what the model is sent, and undo no command.
    """
    sessions: dict[str, dict[str, tuple[str, object]]] = {}
    session = ""
    for place, record in records:
        session = name_in(record, "sessionId") if _is_header(record) else session
        messages = sessions.setdefault(session, {})
        many = at(record, "messages") or at(record, "$set", "messages")
        for inner, message in placed(f"{place}, message", many) or [(place, record)]:
            id = name_in(message, "id") or inner
            if name_in(message, "type"):
                if not (at(record, "$set") and id in messages):
                    messages[id] = inner, message
            elif not (_is_header(message) or any(at(message, key) for key in _CHANGES)):
                problems.append(f'{inner}: a message needs a "type"')
    runs = []
    for session, messages in sessions.items():
        recorder = Recorder(problems, session)
        for place, message in messages.values():
            content = at(message, "content")
            if at(message, "type") == "user":
                recorder.prompt(content)
            elif at(message, "type") == "gemini":
                # After a compaction, earlier messages are written again, as lists of parts.
                recorder.say(content if isinstance(content, str) else None)
                for call in listed(at(message, "toolCalls")):
                    if not name_in(call, "name"):
                        recorder.skip(place, "a call has no tool name")
                    elif ended := _call(place, call):
                        recorder.calls.append(ended)
        runs.append(recorder.run())
    return runs


def _call(place: str, call: object) -> RecordedCall | None:
    tool, status, parts = name_in(call, "name"), at(call, "status"), at(call, "result")
    if parts is None or status == "cancelled":
        return None
    responses = (at(part, "functionResponse", "response") for part in listed(parts))
    response: object = next(filter(None, responses), None)
    error = at(response, "error")
    text = plain((error or at(response, "output")) if response else parts)
    result = from_gemini(tool, re.sub(_HOOK_CONTEXT, "", text))
    if result is None or result.is_running:
        return None
    failed = True if error or status == "error" else result.error
    blocked = bool(failed and result.error is None and re.match(_DENIED, result.output))
    return RecordedCall(place, "", tool, at(call, "args"), result.output, failed, blocked)
