"""Claude Code's transcripts and its stream-json output."""

from collections.abc import Container

from ..calls.call import was_refused, without_envelope
from .outputs import plain
from .recorder import Recorder
from .records import RecordedRun
from .values import Object, Placed, at, listed, name_in

_NOT_SPOKEN = ("isMeta", "isSynthetic", "isCompactSummary", "isApiErrorMessage")


def is_record(record: object) -> bool:
    if at(record, "type") == "result":
        return bool(at(record, "session_id") and at(record, "subtype"))
    return isinstance(at(record, "message"), dict) and at(record, "type") is not None


def read(records: Placed, problems: list[str]) -> list[RecordedRun]:
    sessions: dict[str, Recorder] = {}
    owners: dict[str, str] = {}
    seen, session = set(), ""
    for place, record in records:
        kind, uuid = at(record, "type"), name_in(record, "uuid")
        if not is_record(record):
            if kind in (None, "user", "assistant"):
                problems.append(f"{place}: it has no message")
            continue
        if uuid and uuid in seen:  # A resumed session repeats earlier records.
            continue
        seen.add(uuid)
        session = name_in(record, "sessionId", "session_id") or session
        recorder = sessions.setdefault(session, Recorder(problems, session))
        agent = name_in(record, "agentId", "parent_tool_use_id")
        agent = agent or ("subagent" if record.get("isSidechain") else "")
        owner = owners.setdefault(session, agent)  # In a subagent's own file, it is the subagent.
        message = record.get("message")
        spoken = not any(map(record.get, _NOT_SPOKEN)) and at(message, "model") != "<synthetic>"
        if spoken and kind == "assistant":
            recorder.say(at(message, "content"), name_in(message, "id"))
        elif spoken and kind == "user" and agent == owner:
            recorder.prompt(at(message, "content"))
        elif kind == "result" and not recorder.said and not record.get("is_error"):
            recorder.say(record.get("result"))
        read_blocks(recorder, place, at(message, "content"), agent, _denied(record))
    return [recorder.run() for recorder in sessions.values()]


def _denied(record: Object) -> set[str]:
    """The calls that the record marks as denied by the settings, whatever their message says."""
    decisions = {
        name_in(note, "id"): at(note, "permission_decision")
        for note in listed(record.get("tool_result_meta"))
    }
    for block in listed(at(record, "message", "content")):
        decisions.setdefault(name_in(block, "tool_use_id"), record.get("permissionDecision"))
    return {
        id
        for id, decision in decisions.items()
        if at(decision, "decision") == "reject" and at(decision, "source") == "config"
    }


def read_blocks(
    recorder: Recorder, place: str, content: object, agent: str = "", denied: Container[str] = ()
) -> None:
    """Read the calls and results among the content blocks of a message."""
    for block in listed(content):
        id = name_in(block, "tool_use_id", "id")
        if at(block, "type") == "tool_use":
            recorder.start(place, id, at(block, "name"), at(block, "input"), agent)
        elif at(block, "type") == "tool_result":
            read_result(recorder, place, id, block, denied=id in denied)


def read_result(
    recorder: Recorder, place: str, id: str, block: Object, *, denied: bool = False
) -> None:
    text = plain(block.get("content"))
    if not block.get("is_error"):  # The format marks every failure, and may omit a false flag.
        recorder.end(place, id, text, False)
    else:
        blocked = denied or was_refused(text)
        recorder.end(place, id, without_envelope(text), True, blocked=blocked)
