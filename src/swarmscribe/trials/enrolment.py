"""One task's part in the trials: its coins, its recoveries from errors, and how it ended."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple

import attrs

from .._base import waiting
from .._base.redaction import redact, redact_cut
from .._base.threads import hold_across_forks
from ..calls.call import ToolCall
from ..calls.jobs import Obstacle, Progress, obstacle, progress_past
from ..curation.lessons import are_twins as lessons_are_twins, read_lesson
from ..entries.entry import Status
from ..recall.advice import Lessons, MetError, errors_of, fit
from ..recall.briefing import Draft
from ..recall.cards import LIBRARY, Card
from ..recall.catalog import Catalog, Offer
from ..scribe.shield import Shield
from ..store.interface import Store
from . import records
from .betting import MAX_CALLS
from .records import HOLDOUT, REPORTABLE, Assignment, Stage, chance_of, comes_up, toss

_MAX_COMPARED = 100
"""An exported state keeps the texts of this many recent cards, so that twins can be recognised."""
_TWINS_SOUGHT = 8
_FINAL = (Stage.PASSED, Stage.FAILED)

# All tasks share this lock, so that a task can be pickled. It is held for microseconds.
_counting = threading.Lock()
hold_across_forks(_counting)


class Occasion(Enum):
    """How an entry comes up."""

    OFFER = auto()
    """In the briefing, or as advice on an edit."""
    FAILURE = auto()
    LOOKUP = auto()
    """The agent searches for it, or reads it."""


class ArmDecision(NamedTuple):
    """Whether a task is offered an entry, with as much of its card as finding twins needs."""

    key: str
    name: str
    source: str
    description: str
    opening: str
    offered: bool
    probability: float
    """The chance that the entry had of being offered. It is 1 if no coin was tossed for it."""
    has_trusted_twin: bool

    @property
    def card(self) -> Card:
        key, name, source, description, opening, *_ = self
        return Card("", name, description, source, evidence_key=key, opening=opening)


def decision(
    card: Card, offered: bool = True, probability: float = 1.0, has_trusted_twin: bool = False
) -> ArmDecision:
    texts = ("", "") if card.is_routine else (card.description, card.opening)  # It has no twins.
    return ArmDecision(
        card.evidence_key, card.name, card.source, *texts, offered, probability, has_trusted_twin
    )


class Recovery(NamedTuple):
    """An error that had a lesson, and that an agent has yet to get past."""

    agent: str
    obstacle: Obstacle
    keys: tuple[str, ...]
    """The evidence keys of the entries that first came up at the error."""
    calls: int = 0
    has_retried: bool = False
    has_worked: bool = False
    """Whether other work has succeeded since the error."""


class Watch(NamedTuple):
    """A standing note that is on trial, with as much of its card as finding its error needs."""

    key: str
    symptoms: tuple[str, ...]
    opening: str

    def is_met_in(self, errors: Sequence[MetError]) -> bool:
        return bool(fit(Card("", "", symptoms=self.symptoms, opening=self.opening), errors))


def _furthest(recoveries: Iterable[Recovery]) -> list[Recovery]:
    """Processes that worked on the task at once may each have saved a count for one error."""
    return list({one.keys: one for one in sorted(recoveries, key=lambda one: one.calls)}.values())


@attrs.define(kw_only=True)
class TrialState:
    """The trials' part of a task's state."""

    coin: str
    token: str = ""
    """The task's name in the evidence log. It is empty until the task is recorded there."""
    next_token: str = attrs.field(factory=lambda: os.urandom(8).hex())
    """What `token` will be. It is chosen now, so that parallel processes agree on it."""
    holdout: float = 0.0
    is_held_out: bool = False
    """Whether the task gets nothing at all from the library."""
    decisions: list[ArmDecision] = attrs.Factory(list)
    recorded: set[str] = attrs.Factory(set)
    """The evidence keys of the entries in whose evidence the task counts."""
    recoveries: list[Recovery] = attrs.field(factory=list, converter=_furthest)
    watches: list[Watch] = attrs.Factory(list)
    lost: set[tuple[str, int, bool]] = attrs.Factory(set)
    """After each meeting with a watched error: its key, the calls lost to it so far, and whether
    the agent moved on to other work."""
    calls: int | None = None
    """None until a call is observed, and so is `failed_calls`."""
    failed_calls: int | None = None
    stage: Stage = Stage.RUNNING
    """The latest stage that was recorded."""
    ending: Stage | None = None
    """How the task ended. It is kept even if the task was not recorded, and so is `cost`."""
    cost: float | None = None

    def redacted(self) -> "TrialState":
        """A copy that may be written down."""
        old, recent = self.decisions[:-_MAX_COMPARED], self.decisions[-_MAX_COMPARED:]
        decisions = [one._replace(description="", opening="") for one in old] + [
            one._replace(description=redact_cut(one.description), opening=redact_cut(one.opening))
            for one in recent
        ]
        watches = [
            Watch(key, tuple(map(redact, symptoms)), redact_cut(opening))
            for key, symptoms, opening in self.watches
        ]
        recorded, lost = self.recorded.copy(), self.lost.copy()
        return attrs.evolve(
            self, decisions=decisions, watches=watches, recorded=recorded, lost=lost
        )


@attrs.define(kw_only=True, eq=False, slots=False)
class Enrolment:
    """Decides what is withheld from one task, and records that and the task's outcome."""

    state: TrialState
    store: Store
    catalog: Catalog
    shield: Shield
    task_id: str
    wave: int
    has_trials: bool = False
    timeout_fails: bool = True
    task_timeout: float = math.inf
    outcome_timeout: float = math.inf
    _tossing: threading.Lock = attrs.field(factory=threading.Lock, init=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_tossing": None}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields, _tossing=threading.Lock())

    @property
    def withheld(self) -> list[str]:
        """The names of the entries that have come up, and that a trial keeps from the task."""
        decisions = self._by_digest().values()
        return [one.name for one in decisions if not one.offered and one.source == LIBRARY]

    def hides(self, card: Card) -> bool:
        known = self._by_digest().get(card.digest)
        return self.state.is_held_out or (known is not None and not known.offered)

    def hides_name(self, name: str) -> bool:
        return self.state.is_held_out or name.casefold() in map(str.casefold, self.withheld)

    def assign(self, draft: Draft, *, has_the_notes: bool = False) -> Draft:
        """Toss and store the briefing's coins, and return the draft without what is withheld.

        With `has_the_notes`, the agent got the standing notes earlier, so none can be withheld.
        """
        state = self.state
        if state.holdout and comes_up(state.coin, HOLDOUT, state.holdout):
            state.is_held_out = self._store_coins([], held_out=True)
        if state.is_held_out:
            return Draft()
        traps = [note.card for note in draft.notes if self.has_trials and not note.card.is_routine]
        if has_the_notes:
            state.decisions += map(decision, traps)
            traps = []
        cards = list(dict.fromkeys((*traps, *(offer.card for offer in draft.offers))))
        is_recorded = self.has_trials or bool(state.holdout)
        self._meet(cards, Occasion.OFFER, always=is_recorded, watched=traps)
        hidden = {one.key.partition(".")[0] for one in state.decisions if not one.offered}
        if not hidden:
            return draft
        # A routine that follows a withheld lesson would give the task that lesson all the same.
        remedies = {w for n in draft.notes if n.card.digest in hidden for w in n.grounds.remedy}
        followers = [note.card for note in draft.notes if note.follows(remedies)]
        state.decisions += (decision(card, offered=False) for card in followers)
        hidden.update(card.digest for card in followers)
        return draft._replace(
            offers=[offer for offer in draft.offers if offer.card.digest not in hidden],
            notes=[note for note in draft.notes if note.card.digest not in hidden],
        )

    def join(self, cards: Sequence[Card], occasion: Occasion) -> tuple[str, ...]:
        """Toss and store coins for cards that come up after the briefing, once for each card.

        Returns the evidence keys of the entries that the task meets for the first time.
        """
        if self.state.is_held_out or not cards:
            return ()
        with waiting.turn(self._tossing):  # Parallel tool calls must share one record of the task.
            return self._meet(cards, occasion)

    def assign_advice(
        self, lessons: Lessons, agent: str, call: ToolCall
    ) -> tuple[list[Offer], list[str]]:
        """Toss the coins for a call's lessons. Returns the offers, and the names just withheld.

        For lessons about an error, this also starts counting the calls until the agent is past it.
        """
        if not lessons.offers:
            return [], []
        already, cards = len(self.withheld), [offer.card for offer in lessons.offers]
        if lessons.errors is None:
            self.join(cards, Occasion.OFFER)
        elif keys := self.join(cards, Occasion.FAILURE):
            recovery = Recovery(agent, obstacle(call, lessons.errors), keys)
            with _counting:
                self.state.recoveries.append(recovery)
        return [o for o in lessons.offers if not self.hides(o.card)], self.withheld[already:]

    def count(self, agent: str, call: ToolCall) -> None:
        """Count a call toward the task's calls, and toward the errors that it is not yet past."""
        state = self.state
        state.calls, state.failed_calls = (
            (state.calls or 0) + 1,
            (state.failed_calls or 0) + call.failed,
        )
        if state.recoveries or (state.watches and call.errors):
            with self.shield.around("measure a recovery", self.wave):
                self._follow_recoveries(agent, call)
                self._watch(agent, call)

    def record_read(self, name: str, key: str) -> None:
        self._record(records.Read(task=records.stored_id(self.task_id), name=name, key=key))

    def record_proposals(self, candidates: list[str]) -> None:
        """Record a task's candidates, so that a failure that is reported later reaches them."""
        state = self.state
        # A recorded task that says it passed may already have been reported as failed.
        if state.ending is Stage.PASSED and not state.token:
            return
        with waiting.turn(self._tossing):
            if not state.token and self._store_coins([]) and state.ending:
                self.end(state.ending, state.cost)
        if state.token:
            self._record(records.Proposed(token=state.token, candidates=candidates))

    def end(self, stage: Stage, cost: float | None = None) -> None:
        state = self.state
        with _counting:
            unfinished, state.recoveries = state.recoveries, []
        for recovery in unfinished:
            self._record_recovery(recovery, is_past=False)
        with _counting:
            watches, state.watches = state.watches, []
        for key, *_ in watches:
            calls, moved_on = self._lost_to(key)
            self._record(
                records.Recovered(token=state.token, keys=(key,), calls=calls, moved_on=moved_on)
            )
        if stage is not Stage.LEFT and state.ending not in _FINAL:
            state.ending, state.cost = stage, cost
        if not state.token or state.stage in _FINAL:
            return
        has_ended = state.stage not in (Stage.RUNNING, Stage.LEFT)
        if has_ended and stage in (Stage.LEFT, Stage.CANCELLED):
            return
        ended = records.Ended(
            token=state.token,
            stage=stage,
            deadline=_after(self.outcome_timeout) if stage in REPORTABLE else None,
            cost_usd=cost,
            calls=state.calls if state.holdout else None,
            failed_calls=state.failed_calls if state.holdout else None,
        )
        if self._record(ended):
            state.stage = stage

    def _by_digest(self) -> dict[str, ArmDecision]:
        """By the digest of the text, so that a copy in another folder gets the same arm."""
        return {one.key.partition(".")[0]: one for one in self.state.decisions.copy()}

    def _decide(self, cards: Sequence[Card]) -> list[ArmDecision]:
        if not self.has_trials:
            return list(map(decision, cards))
        coin, earlier = self.state.coin, self.state.decisions
        lessons = decide(
            coin, [card for card in cards if not card.is_routine], earlier, self._has_trusted_twin
        )
        return [*lessons, *(decision(card) for card in cards if card.is_routine)]

    def _has_trusted_twin(self, card: Card) -> bool:
        """Every task asks this of the standing notes, so the answers are kept."""
        known = self.catalog.cached("trusted twins", self.catalog.version, dict[Card, bool])
        if card not in known or not card.stands:
            known[card] = trusted_twin(self.catalog, card) is not None
        return known[card]

    def _meet(
        self,
        cards: Sequence[Card],
        occasion: Occasion,
        *,
        always: bool = False,
        watched: Sequence[Card] = (),
    ) -> tuple[str, ...]:
        """Decide on the cards that the task has not met, and store that. Returns what `join` does.

        If the coins cannot be stored, they withhold nothing. With `always`, the task is recorded
        even if no entry has come up. The calls lost to the errors of `watched` cards are counted.
        """
        known, by_name = self._by_digest(), {(card.source, card.name): card for card in cards}
        unmet = [card for card in cards if card.digest not in known]
        all_offered = list(map(decision, unmet))
        new = self.shield.attempt(
            "toss a task's coins", self.wave, all_offered, lambda: self._decide(unmet)
        )
        fresh = self._uncounted([(by_name[one.source, one.name], one) for one in new], occasion)
        at_failure = occasion is Occasion.FAILURE
        tossed = {entry.key for entry in fresh if entry.probability < 1}
        watches = [
            Watch(c.evidence_key, c.symptoms, c.opening)
            for c in watched
            if c.evidence_key in tossed
        ]
        standing = tuple(watch.key for watch in watches)
        if (fresh or always) and not self._store_coins(
            fresh, at_failure=at_failure, standing=standing
        ):
            new, fresh = [decision(one.card) if one.probability < 1 else one for one in new], []
        else:
            self.state.watches += watches
        self.state.decisions += new
        # An entry that the agent had only looked up counts as used once it is offered.
        met = [(card, known[card.digest]) for card in cards if card.digest in known]
        if late := self._uncounted([pair for pair in met if pair[1].probability == 1], occasion):
            self._store_coins(late)
        return tuple(entry.key for entry in fresh)

    def _uncounted(
        self, decided: Sequence[tuple[Card, ArmDecision]], occasion: Occasion
    ) -> list[Assignment]:
        """The assignments of the entries in whose evidence the task is yet to be counted."""
        return [
            Assignment(
                card.evidence_key,
                card.name,
                card.status,
                one.offered,
                one.probability,
                one.has_trusted_twin,
            )
            for card, one in decided
            if one.probability < 1 or (one.offered and occasion is not Occasion.LOOKUP)
            if card.source == LIBRARY and card.evidence_key not in self.state.recorded
        ]

    def _store_coins(
        self,
        entries: list[Assignment],
        *,
        at_failure: bool = False,
        standing: tuple[str, ...] = (),
        held_out: bool = False,
    ) -> bool:
        state = self.state
        token = state.token or state.next_token
        record = records.Joined(
            token=token, coin=state.coin, entries=entries, at_failure=at_failure, standing=standing
        )
        if not state.token:
            record = records.Assigned(
                **attrs.asdict(record, recurse=False),
                task=records.stored_id(self.task_id),
                run=self.shield.run_id,
                wave=self.wave,
                deadline=_after(self.task_timeout),
                holdout=state.holdout,
                held_out=held_out,
                watched=not self.timeout_fails,
            )
        if is_stored := self._record(record):
            state.token = token
            state.recorded.update(entry.key for entry in entries)
        elif not state.token:
            # Whether it is recorded later depends on how it goes, which would bias the holdout.
            state.holdout = 0.0
        return is_stored

    def _follow_recoveries(self, agent: str, call: ToolCall) -> None:
        state, closed = self.state, list[tuple[Recovery, bool]]()
        own = [one for one in state.recoveries if one.agent == agent]
        made = {one.keys: progress_past(one.obstacle, call) for one in own}
        with _counting:
            still_open = []
            for one in state.recoveries:
                if (progress := made.get(one.keys)) is not None:
                    one = one._replace(
                        calls=one.calls + 1,
                        has_retried=one.has_retried or progress is Progress.RETRY,
                        has_worked=one.has_worked or progress is Progress.OTHER_WORK,
                    )
                if progress is Progress.PAST or one.calls >= MAX_CALLS:
                    closed.append((one, progress is Progress.PAST))
                else:
                    still_open.append(one)
            state.recoveries = still_open
        for one, is_past in closed:
            self._record_recovery(one, is_past=is_past)

    def _watch(self, agent: str, call: ToolCall) -> None:
        """Start counting the calls that are lost to each watched error in this call."""
        state, errors = self.state, errors_of(call)
        for watch in (watch for watch in state.watches if errors and watch.is_met_in(errors)):
            met = zip(call.errors, errors, strict=True)
            lines = [error.line for error, one in met if watch.is_met_in([one])]
            recovery = Recovery(
                agent, obstacle(call, lines), (watch.key,), self._lost_to(watch.key)[0]
            )
            with _counting:
                if all(one.keys != recovery.keys for one in state.recoveries):
                    state.recoveries.append(recovery)

    def _lost_to(self, key: str) -> tuple[int, bool]:
        return max((one[1:] for one in self.state.lost.copy() if one[0] == key), default=(0, False))

    def _record_recovery(self, one: Recovery, *, is_past: bool) -> None:
        """An error that the agent never got past counts as `MAX_CALLS` calls."""
        calls = one.calls if is_past else MAX_CALLS
        moved_on = not is_past and one.has_worked and not one.has_retried
        state = self.state
        if any(one.keys == (watch.key,) for watch in state.watches):  # It may be met again.
            state.lost.add((one.keys[0], min(calls, MAX_CALLS), moved_on))
        else:
            self._record(
                records.Recovered(token=state.token, keys=one.keys, calls=calls, moved_on=moved_on)
            )

    def _record(self, record: records.EvidenceRecord) -> bool:
        try:
            records.append(self.store, record)
        except Exception as error:
            self.shield.absorb(error, "record evidence", self.wave)
            return False
        return True


def _after(seconds: float) -> float:
    return round(time.time() + min(seconds, 1e10), 3)  # JSON has no infinity.


# Twins are entries that say the same. A task that is denied one must not get the other.


def decide(
    coin: str,
    cards: Sequence[Card],
    earlier: Iterable[ArmDecision],
    has_trusted_twin: Callable[[Card], bool],
) -> Iterator[ArmDecision]:
    """Toss the coins for cards that come up together. Twins among them share one.

    The twin of a card that came up earlier goes the same way, and is in no trial for this task:
    that it comes up at all may depend on the earlier coin.
    """
    earlier = list(earlier)
    for group in _in_groups(cards):
        entries = [card for card in group if card.source == LIBRARY]
        if before := [d.offered for d in earlier if any(are_twins(d.card, c) for c in group)]:
            yield from (decision(card, all(before) or is_trusted(card)) for card in group)
        elif all(map(is_trusted, entries)):
            yield from map(decision, group)
        elif any(map(is_trusted, entries)) or any(map(has_trusted_twin, entries)):
            yield from (decision(card, has_trusted_twin=not is_trusted(card)) for card in group)
        else:
            chances = {c.evidence_key: chance_of(c.status, c.is_favoured) for c in entries}
            tossed = toss(coin, chances)
            yield from (decision(card, tossed.offered, tossed.probability) for card in group)


def are_twins(one: Card, other: Card) -> bool:
    if one.digest == other.digest:
        return True
    texts = sorted((card.description, card.opening) for card in (one, other))
    if one.gist and texts[0] == texts[1]:
        return False  # They differ in a field, and so their kind takes them for two lessons.
    return _are_twins(texts[0], texts[1], not (one.gist or other.gist))


@lru_cache(maxsize=4096)
def _are_twins(one: tuple[str, str], other: tuple[str, str], are_guides: bool) -> bool:
    return lessons_are_twins(read_lesson(*one), read_lesson(*other), are_guides=are_guides)


def _in_groups(cards: Sequence[Card]) -> list[list[Card]]:
    """Group the cards so that each is with its twins, and with the twins of those."""
    groups: list[list[Card]] = []
    for card in cards:
        joined = [group for group in groups if any(are_twins(card, other) for other in group)]
        groups = [group for group in groups if group not in joined]
        groups.append([*(other for group in joined for other in group), card])
    return groups


def trusted_twin(catalog: Catalog, card: Card) -> Card | None:
    """A trusted entry that says the same as `card`, if there is one.

    No task is denied a trusted entry, so a trial of `card` would have no control arm.
    """
    query = f"{card.description}\n{card.gist}"
    matches = catalog.search_to_give(
        query, limit=_TWINS_SOUGHT, with_learnings=False, by_meaning=False
    )
    trusted = (match.card for match in matches if is_trusted(match.card))
    return next((other for other in trusted if are_twins(card, other)), None)


def is_trusted(card: Card) -> bool:
    return card.source == LIBRARY and card.status == Status.TRUSTED
