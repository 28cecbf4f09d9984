"""The evidence log: its coins, outcomes and records. It holds no task's text."""

import json
import time
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import NamedTuple

import attrs
from attrs.validators import ge, in_, le, not_, optional
from cattrs.cols import namedtuple_dict_structure_factory, namedtuple_dict_unstructure_factory
from cattrs.gen import make_dict_unstructure_fn, override

from .._base.converter import converter, structure
from .._base.failures import NewerFormatError
from .._base.reporting import log
from .._base.text import digest, encodable
from ..entries.entry import Status
from ..store.interface import Store

LOG = "evidence.jsonl"
RECORD_FORMAT = 1
FAIR = 0.5
MOSTLY = 0.9
HOLDOUT = "holdout"
"""The key of the coin that keeps the whole library from a task."""
_MAX_ID = 200
_BOUNDED = [ge(-1e12), le(1e12)]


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
REPORTABLE = (Stage.AWAITED, Stage.CANCELLED)


def as_of(task: TaskOutcome, now: float) -> TaskOutcome:
    if task.deadline is None or now <= task.deadline:
        return task
    return TaskOutcome(_EXPIRED.get(task.stage, Stage.FAILED), None, task.cost)


def told(task: TaskOutcome, update: TaskOutcome, at: float) -> TaskOutcome:
    """Update a task. The first outcome before the deadline stands, and the first cost."""
    task = as_of(task, at)
    cost = update.cost if task.cost is None else task.cost
    finished = task.stage == Stage.AWAITED and update.passed is None
    if (
        task.deadline is None
        or finished
        or (task.stage, update.stage) == (Stage.CANCELLED, Stage.LEFT)
    ):
        return task._replace(cost=cost)
    if update.stage == Stage.LEFT:
        return TaskOutcome(
            Stage.AWAITED if task.stage == Stage.WATCHED else Stage.LEFT, task.deadline, cost
        )
    return TaskOutcome(update.stage, update.deadline, cost)


# Which entries a task is offered.


class Assignment(NamedTuple):
    """The record of whether one task was offered one entry."""

    key: str
    name: str
    status: str
    offered: bool
    probability: float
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


# The log has one JSON object a line, and is only ever added to.


def _has_probabilities(_: object, field: object, entries: list[Assignment]) -> None:
    if not all(0 < entry.probability <= 1 for entry in entries):
        raise ValueError("a probability must be more than 0, and at most 1")


@attrs.define(kw_only=True)
class EvidenceRecord:
    """One line of the log. A field is left out of the line while it has its default."""

    at: float = attrs.field(default=0.0, validator=_BOUNDED)


@attrs.define(kw_only=True)
class Joined(EvidenceRecord):
    """Entries have come up after the briefing, as advice or in a search."""

    token: str
    """Identifies the task in the log. Unlike the task's id, it is never used twice."""
    coin: str
    entries: list[Assignment] = attrs.field(validator=_has_probabilities)
    at_failure: bool = False
    """Whether they first came up at a failed call, whose recovery is then measured."""
    standing: tuple[str, ...] = ()
    """The keys of the standing notes among them, for whose errors the lost calls are counted."""


@attrs.define(kw_only=True)
class Assigned(Joined):
    """A task's first record."""

    task: str
    run: str
    wave: int
    deadline: float = attrs.field(validator=_BOUNDED)
    holdout: float = attrs.field(default=0.0, validator=[ge(0), le(1)])
    """The chance that the task had of being held out."""
    held_out: bool = False
    watched: bool = False
    """Whether it starts at `Stage.WATCHED`."""


@attrs.define(kw_only=True)
class Recovered(EvidenceRecord):
    """The agent has got past the error at which these entries came up, or has used `MAX_CALLS`.

    For a standing note, it has all the calls that the task lost to the error, which may be none.
    """

    token: str
    keys: tuple[str, ...]
    calls: int
    moved_on: bool
    """Whether the agent did other work, and never tried the failed job again."""


@attrs.define(kw_only=True)
class _NewStage(EvidenceRecord):
    stage: Stage = attrs.field(validator=not_(in_(UNDER_WAY)))
    deadline: float | None = attrs.field(default=None, validator=optional(_BOUNDED))
    cost_usd: float | None = attrs.field(default=None, validator=optional(_BOUNDED))
    cancelled: bool = False
    """Version 0.2 stored a cancellation as this flag on `awaited`."""

    def __attrs_post_init__(self) -> None:
        if self.outcome.stage in REPORTABLE and self.deadline is None:
            raise ValueError("a task that awaits its outcome needs a deadline")

    @property
    def outcome(self) -> TaskOutcome:
        stage = Stage.CANCELLED if self.cancelled else self.stage
        return TaskOutcome(stage, self.deadline if stage in REPORTABLE else None, self.cost_usd)


@attrs.define(kw_only=True)
class Ended(_NewStage):
    token: str
    calls: float | None = attrs.field(default=None, validator=optional(_BOUNDED))
    failed_calls: float | None = attrs.field(default=None, validator=optional(_BOUNDED))


@attrs.define(kw_only=True)
class Reported(_NewStage):
    task: str
    run: str


@attrs.define(kw_only=True)
class Proposed(EvidenceRecord):
    """The candidates that a task queued before its outcome was known."""

    token: str
    candidates: list[str]


@attrs.define(kw_only=True)
class Read(EvidenceRecord):
    task: str
    name: str
    key: str


@attrs.define(kw_only=True)
class Decided(EvidenceRecord):
    key: str
    name: str
    verdict: str = ""


@attrs.define(kw_only=True)
class RecoveryDecided(EvidenceRecord):
    key: str
    name: str
    verdict: str
    favoured: bool


_EVENTS: dict[type[EvidenceRecord], str] = {
    Assigned: "assigned",
    Joined: "joined",
    Recovered: "recovered",
    Ended: "ended",
    Reported: "reported",
    Proposed: "proposed",
    Read: "read",
    Decided: "decided",
    RecoveryDecided: "recovery-decided",
}
_RECORDS = {event: cls for cls, event in _EVENTS.items()}

# A line leaves out its default values, and holds each `Assignment` as an object and not as a list.
converter.register_unstructure_hook_factory(
    _EVENTS.__contains__,
    lambda cls: make_dict_unstructure_fn(cls, converter, _cattrs_omit_if_default=True),
)
converter.register_unstructure_hook_factory(
    lambda cls: cls is Assignment,
    lambda cls: namedtuple_dict_unstructure_factory(
        cls, converter, has_trusted_twin=override(omit_if_default=True)
    ),
)
converter.register_structure_hook_factory(
    lambda cls: cls is Assignment, lambda cls: namedtuple_dict_structure_factory(cls, converter)
)


def stored_id(task_id: str) -> str:
    """The id as the log stores it. A long one is hashed, since it is likely the task's text."""
    return encodable(task_id) if len(task_id) <= _MAX_ID else f"digest:{digest(task_id)}"


def append(store: Store, record: EvidenceRecord) -> None:
    head = {"format": RECORD_FORMAT, "event": _EVENTS[type(record)], "at": round(time.time(), 3)}
    store.append(LOG, json.dumps(head | converter.unstructure(record), separators=(",", ":")))


def parse_all(lines: Iterable[str]) -> list[EvidenceRecord]:
    found = []
    for line in filter(str.strip, lines):
        try:
            found.append(_parse(line))
        except (ValueError, LookupError, TypeError, RecursionError):
            log.warning("skipped a damaged line of the evidence: %.80r", line[:80])
    return found


def _parse(line: str) -> EvidenceRecord:
    if "\\ud" in line.lower():  # SQLite cannot hold half a surrogate pair.
        line = encodable(json.dumps(json.loads(line), ensure_ascii=False))
    fields = json.loads(line)
    if fields["format"] > RECORD_FORMAT:
        raise NewerFormatError(
            f"the evidence has a record of format {fields['format']}, newer than the "
            f"{RECORD_FORMAT} that this release reads: upgrade swarmscribe"
        )
    if "at" not in fields:
        raise ValueError("the record has no time")
    return structure(fields, _RECORDS[fields["event"]])
