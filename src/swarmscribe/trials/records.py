"""The evidence log: one JSON object a line, only ever added to. It holds no task's text."""

import json
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from .._base.failures import NewerFormatError, log
from .._base.text import encodable
from ..entries.entry import digest
from ..store.interface import Store
from .coins import Assignment
from .outcomes import UNDER_WAY, Progress, Stage
from .recovery import MAX_CALLS

LOG = "evidence.jsonl"
RECORD_FORMAT = 1

_MAX_ID = 200
_MAX_NUMBER = 1e12


class Assigned(NamedTuple):
    at: float
    token: str
    """Identifies the task in the log. Unlike the task's id, it is never used twice."""
    task: str
    run: str
    coin: str
    deadline: float
    entries: list[Assignment]
    at_failure: bool
    holdout: float
    """The chance that the task had of being held out."""
    is_held_out: bool
    stage: Stage


class Joined(NamedTuple):
    """Entries that came up after the briefing, as advice or in a search."""

    at: float
    token: str
    coin: str
    entries: list[Assignment]
    at_failure: bool
    """Whether they first came up at a failed call, whose recovery is then measured."""


class Recovered(NamedTuple):
    """The agent has got past the error at which these entries came up, or has used `MAX_CALLS`."""

    at: float
    token: str
    keys: list[str]
    calls: int
    has_moved_on: bool
    """Whether the agent did other work, and never tried the failed job again."""


class Ended(NamedTuple):
    at: float
    token: str
    news: Progress
    failed_calls: float | None


class Reported(NamedTuple):
    at: float
    task: str
    run: str
    news: Progress


class Proposed(NamedTuple):
    """The candidates that a task queued before its outcome was known."""

    token: str
    candidates: list[str]


class Read(NamedTuple):
    at: float
    key: str


class Decided(NamedTuple):
    key: str
    verdict: str


class RecoveryDecided(NamedTuple):
    key: str
    verdict: str
    is_favoured: bool


Event = (
    Assigned | Joined | Recovered | Ended | Reported | Proposed | Read | Decided | RecoveryDecided
)


def stored_id(task_id: str) -> str:
    """The id as the log stores it. A long one is hashed, since it is likely the task's text."""
    return encodable(task_id) if len(task_id) <= _MAX_ID else f"digest:{digest(task_id)}"


def record(store: Store, event: str, **fields: object) -> None:
    line = {"format": RECORD_FORMAT, "event": event, "at": round(time.time(), 3), **fields}
    store.append(LOG, json.dumps(line, separators=(",", ":")))


def entry_fields(entry: Assignment) -> dict[str, object]:
    return {k: v for k, v in entry._asdict().items() if v or k != "has_trusted_twin"}


def news_fields(news: Progress) -> dict[str, object]:
    fields: dict[str, object] = {
        "stage": news.stage,
        "deadline": news.deadline,
        "cost_usd": news.cost,
    }
    return {name: value for name, value in fields.items() if value is not None}


def parse_all(lines: Iterable[str]) -> list[Event]:
    found = []
    for line in lines:
        try:
            if line.strip():
                found.append(_parse(json.loads(line)))
        except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
            log.warning("skipped a damaged line of the evidence: %.80r", line[:80])
    return found


def _parse(fields: dict[str, Any]) -> Event:
    if fields["format"] > RECORD_FORMAT:
        raise NewerFormatError(
            f"the evidence has a record of format {fields['format']}, newer than the "
            f"{RECORD_FORMAT} that this release reads: upgrade swarmscribe"
        )

    def text(name: str) -> str:
        return _text(fields[name])

    def flag(name: str) -> bool:
        return fields.get(name) is True

    at = _number(fields["at"])
    match fields["event"]:
        case "assigned":
            entries = [_assignment(**entry) for entry in fields["entries"]]
            names = text("token"), text("task"), text("run"), text("coin")
            deadline, share = _number(fields["deadline"]), _number(fields.get("holdout", 0))
            if not 0 <= share <= 1:
                raise ValueError("no share")
            stage = Stage.WATCHED if flag("watched") else Stage.RUNNING
            return Assigned(
                at, *names, deadline, entries, flag("at_failure"), share, flag("held_out"), stage
            )
        case "joined":
            entries = [_assignment(**entry) for entry in fields["entries"]]
            return Joined(at, text("token"), text("coin"), entries, flag("at_failure"))
        case "recovered":
            calls = max(1, min(MAX_CALLS, int(fields["calls"])))
            keys = [_text(key) for key in fields["keys"]]
            return Recovered(at, text("token"), keys, calls, flag("moved_on"))
        case "ended":
            failed = _number(fields["failed_calls"]) if "failed_calls" in fields else None
            return Ended(at, text("token"), _news(fields), failed)
        case "reported":
            return Reported(at, text("task"), text("run"), _news(fields))
        case "proposed":
            return Proposed(text("token"), [_text(id) for id in fields["candidates"]])
        case "read":
            return Read(at, text("key"))
        case "decided":
            return Decided(text("key"), _text(fields.get("verdict")))
        case "recovery-decided":
            return RecoveryDecided(text("key"), text("verdict"), flag("favoured"))
    raise ValueError("no such event")


def _assignment(
    key: str, name: str, status: str, offered: bool, probability: float, **more: object
) -> Assignment:
    if not 0 < probability <= 1:
        raise ValueError("no probability")
    has_twin = more.get("has_trusted_twin") is True
    return Assignment(_text(key), _text(name), _text(status), bool(offered), probability, has_twin)


def _news(fields: dict[str, Any]) -> Progress:
    stage, cost = Stage(fields["stage"]), fields.get("cost_usd")
    if stage in UNDER_WAY:
        raise ValueError("a task never goes back to running")
    if fields.get("cancelled"):  # Version 0.2 stored a cancellation as a flag on `awaited`.
        stage = Stage.CANCELLED
    deadline = _number(fields["deadline"]) if stage in (Stage.AWAITED, Stage.CANCELLED) else None
    return Progress(stage, deadline, None if cost is None else _number(cost))


def _text(value: object) -> str:
    if isinstance(value, list | dict):
        raise TypeError("not text")
    return encodable(str(value))


def _number(value: Any) -> float:
    if not abs(value) <= _MAX_NUMBER:
        raise ValueError("not a time or a cost")
    return float(value)
