"""Codex's rollouts, which hold Responses items: bare in early versions, and as payloads since."""

from .messages import read_item
from .recorder import Recorder
from .records import RecordedRun
from .values import Placed, at, name_in


def is_record(record: object) -> bool:
    return at(record, "type") in ("session_meta", "response_item") or _is_early_header(record)


def _is_early_header(record: object) -> bool:
    if not isinstance(record, dict) or record.keys() & {"type", "role"}:
        return False
    return "record_type" in record or record.keys() >= {"id", "timestamp", "instructions"}


def read(records: Placed, problems: list[str]) -> list[RecordedRun]:
    recorders = [recorder := Recorder(problems)]
    for place, record in records:
        kind, payload = at(record, "type"), at(record, "payload")
        if kind == "session_meta" or _is_early_header(record):
            id = name_in(payload or record, "id")
            if id not in ("", recorder.id) and (recorder.task or recorder.calls):
                recorders.append(recorder := Recorder(problems))
            recorder.id = recorder.id or id  # A fork's header is followed by its parent's.
        elif kind == "compacted":
            # The model writes the summary as an ordinary message, just before this record.
            if recorder.said and name_in(payload, "message").strip().endswith(recorder.said[-1]):
                recorder.said.pop()
        else:
            read_item(recorder, place, payload if kind == "response_item" else record)
    return [recorder.run() for recorder in recorders]
