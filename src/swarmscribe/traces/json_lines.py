"""The JSON Lines format that users can write themselves, with one call or one run on each line."""

from .records import RecordedCall, RecordedRun
from .values import Object, Placed, name_in


def fields(record: object) -> Object:
    """A record's fields, whatever the case of their names."""
    return {k.strip().lower(): v for k, v in record.items()} if isinstance(record, dict) else {}


def flag(value: object) -> bool | None:
    """A truth value, which people also write as a word or a number."""
    if value is None:
        return None
    return bool(value) and str(value).strip().lower() not in ("false", "no", "0")


def is_record(record: object) -> bool:
    call = fields(record)
    return isinstance(call.get("tool"), str) and "result" in call


def read(records: Placed, problems: list[str]) -> list[RecordedRun]:
    calls = []
    for place, record in records:
        if not is_record(record):
            problems.append(f'{place}: a call needs a "tool" and a "result"')
            continue
        call = fields(record)
        agent, error, blocked = name_in(call, "agent"), call.get("error"), call.get("blocked")
        made = RecordedCall(place, agent, call["tool"], call.get("args"), call["result"])
        calls.append(made._replace(error=flag(error), blocked=bool(flag(blocked))))
    return [RecordedRun("", "", None, calls, [])]
