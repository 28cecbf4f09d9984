"""The evidence log: its coins, outcomes and records. It holds no task's text."""

import json
import time
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from .._base.failures import NewerFormatError, log
from .._base.text import digest, encodable
from ..entries.entry import Status
from ..store.interface import Store
from .betting import MAX_CALLS


class Stage(StrEnum):
    RUNNING = "running"
    WATCHED = "watched"
    """Running in a host that may never say that it has ended. A timeout is then no failure."""
    LEFT = "left"
    """Its `with` block ended without `finish`."""
    AWAITED = "awaited"
    """Finished, with the outcome left to a verifier."""
    CANCELLED = "cancelled"
    """Stopped from outside. Its outcome is missing, unless one is reported in time."""
    PASSED = "passed"
    FAILED = "failed"
    MISSING = "missing"


class TaskOutcome(NamedTuple):
    stage: str
    deadline: float | None
    """When this stage times out. It is None once the outcome is final."""
    cost: float | None = None

    @property
    def passed(self) -> bool | None:
        return _RESULTS.get(self.stage)


_RESULTS: dict[str, bool] = {Stage.PASSED: True, Stage.FAILED: False}
_EXPIRED: dict[str, str] = {
    Stage.WATCHED: Stage.MISSING,
    Stage.AWAITED: Stage.MISSING,
    Stage.CANCELLED: Stage.CANCELLED,
}
UNDER_WAY = (Stage.RUNNING, Stage.WATCHED)


def as_of(task: TaskOutcome, now: float) -> TaskOutcome:
    if task.deadline is None or now <= task.deadline:
        return task
    return TaskOutcome(_EXPIRED.get(task.stage, Stage.FAILED), None, task.cost)


def told(task: TaskOutcome, news: TaskOutcome, at: float) -> TaskOutcome:
    """Apply news to a task. The first outcome before the deadline stands, and the first cost."""
    task = as_of(task, at)
    cost = news.cost if task.cost is None else task.cost
    finished = task.stage == Stage.AWAITED and news.passed is None
    if (
        task.deadline is None
        or finished
        or (task.stage, news.stage) == (Stage.CANCELLED, Stage.LEFT)
    ):
        return task._replace(cost=cost)
    if news.stage == Stage.LEFT:
        return TaskOutcome(
            Stage.AWAITED if task.stage == Stage.WATCHED else Stage.LEFT, task.deadline, cost
        )
    return TaskOutcome(news.stage, news.deadline, cost)


# Which entries a task is offered.

FAIR = 0.5
MOSTLY = 0.9
HOLDOUT = "holdout"
"""The key of the coin that keeps the whole library from a task."""


class Assignment(NamedTuple):
    """The record of whether one task was offered one entry."""

    key: str
    name: str
    status: str
    offered: bool = True
    probability: float = 1.0
    """The chance that the entry had of being offered."""
    has_trusted_twin: bool = False

    @property
    def proven(self) -> bool:
        return self.status == Status.PROVEN


class Toss(NamedTuple):
    offered: bool
    probability: float


def chance_of(status: str, is_favoured: bool = False) -> float:
    """The share of tasks that are offered an entry."""
    if status == Status.TRIAL:
        return MOSTLY if is_favoured else FAIR
    return MOSTLY if status == Status.PROVEN else 1.0


def coin_of(seed: str, task_id: str) -> str:
    """The random value that decides a task's arms.

    Tasks that share it count once, since they are not independent.
    """
    return digest(seed, task_id)


def comes_up(coin: str, key: str, chance: float) -> bool:
    draw = int(digest(coin, key), 16) >> 16  # 48 bits, which a float holds exactly.
    return draw < chance * 2**48


def toss(coin: str, chances: Mapping[str, float]) -> Toss:
    """Toss once for a group of twins, at their highest chance. `chances` is by evidence key."""
    chance = max(chances.values())
    return Toss(comes_up(coin, min(chances), chance), chance)


# The evidence log: one JSON object a line, only ever added to. It holds no task's text.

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
    news: TaskOutcome
    failed_calls: float | None


class Reported(NamedTuple):
    at: float
    task: str
    run: str
    news: TaskOutcome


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


def news_fields(news: TaskOutcome) -> dict[str, object]:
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


def _news(fields: dict[str, Any]) -> TaskOutcome:
    stage, cost = Stage(fields["stage"]), fields.get("cost_usd")
    if stage in UNDER_WAY:
        raise ValueError("a task never goes back to running")
    if fields.get("cancelled"):  # Version 0.2 stored a cancellation as a flag on `awaited`.
        stage = Stage.CANCELLED
    deadline = _number(fields["deadline"]) if stage in (Stage.AWAITED, Stage.CANCELLED) else None
    return TaskOutcome(stage, deadline, None if cost is None else _number(cost))


def _text(value: object) -> str:
    if isinstance(value, list | dict):
        raise TypeError("not text")
    return encodable(str(value))


def _number(value: Any) -> float:
    if not abs(value) <= _MAX_NUMBER:
        raise ValueError("not a time or a cost")
    return float(value)
