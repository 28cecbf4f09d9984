"""The morning view: what needs a person, what changed, and what the evidence says of entries."""

import time
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import attrs

from .._base.redaction import redact
from ..curation.reviewing import Concern, Doubts, Matter, awaiting, load
from ..entries.changes import Change, ChangeAction
from ..entries.entry import Status
from ..fixes.costs import Cost, RecurringError, costs
from ..library import ledger
from ..recall.cards import Card
from ..recall.catalog import Catalog
from ..store import paths
from ..store.interface import Store
from . import verdicts
from .enrolment import is_trusted, trusted_twin
from .evidence import COURSE, HoldoutComparison, Trial
from .replay import look

HELD_UP_AFTER = 50
UNUSED_AFTER = timedelta(days=30)

_FEW = 100
_DECIDE = "no agent gets it until you approve, pin or quarantine it"
_ROUTINE = (ChangeAction.ARCHIVED, ChangeAction.CORROBORATED, ChangeAction.PRUNED)


class EntryView(NamedTuple):
    name: str
    status: str
    description: str
    evidence: Trial
    review: list[str]
    """Why a person should look at it."""
    key: str
    stands: bool


class Overview(NamedTuple):
    at: datetime
    since: datetime
    queue: int
    awaiting: list[str]
    concerns: list[Concern]
    """What needs a person, with the decisions before the notices."""
    changes: list[Change]
    entries: list[EntryView]
    errors: list[RecurringError]
    holdout: dict[str, HoldoutComparison]
    """Held-out tasks compared with the rest, by measure. It is empty if no run had a holdout."""


def overview(store: Store, catalog: Catalog, since: datetime) -> Overview:
    now = datetime.fromtimestamp(time.time(), UTC)
    known, holdout, failed = look(
        store,
        catalog.location,
        lambda replay: (replay.evidence(), replay.holdout(), replay.from_failed_tasks()),
    )
    changed = store.listing(paths.CANON)
    cards = sorted(catalog.cards(), key=lambda card: card.name)
    recurring, doubts, entries = costs(store, catalog), Doubts(catalog.top, failed), []
    concerns = [_with_its_cost(store, one, recurring) for one in awaiting(store, cards, failed)]
    waiting = [concern.name for concern in concerns]
    untestable = _untestable(catalog, cards, known)
    for card in cards:
        if not card.key.startswith(f"{paths.AWAITING}/"):
            evidence = known.get(card.evidence_key, Trial())
            touched = max(evidence.last_used, changed.get(card.key, now.timestamp()))
            stands = card.stands and card.in_use  # Every task gets it, though few record that.
            unused = timedelta(seconds=0 if stands else now.timestamp() - touched)
            notices = _reasons(card.status, evidence, unused)
            review, notices = doubts.of(card), untestable.get(card.key, []) + notices
            if card.status and not card.in_use and card.key.startswith(f"{paths.CANON}/"):
                review.append(f"it is on hold, as {verdicts.cancellations(evidence)}; {_DECIDE}")
                notices = []
            matter, review = Matter.DOUBT if review else Matter.NOTICE, review + notices
            concerns += [Concern(card.key, card.name, "; ".join(review), matter)] * bool(review)
            status = card.status or "unreadable"
            entries.append(
                EntryView(card.name, status, card.description, evidence, review, card.key, stands)
            )
    return Overview(
        at=now,
        since=since,
        queue=len(store.queued()),
        awaiting=waiting,
        concerns=sorted(
            concerns, key=lambda c: (c.matter is Matter.NOTICE, c.why.startswith("unused"))
        ),
        changes=[
            attrs.evolve(c, why=redact(c.why))  # An earlier release may have missed a credential.
            for c in ledger.changes(store)
            if c.at and c.at >= since and c.action not in _ROUTINE
        ],
        entries=entries,
        errors=[cost.error for cost in recurring],
        holdout=holdout,
    )


def _with_its_cost(store: Store, concern: Concern, recurring: list[Cost]) -> Concern:
    """Add to a waiting lesson's concern what its error has cost, in all and since it came."""
    cost = next((c for c in recurring if any(e.card.key == concern.key for e in c.entries)), None)
    if not (cost and (entry := load(store, concern.key))):
        return concern
    since = paths.candidate_time("".join(entry.candidates[:1])) / 1e6
    error = cost.error
    why = f"{concern.why}; its error has cost {error.calls:,} calls in {error.tasks:,} tasks"
    meanwhile = sum(calls for at, calls in cost.charges if at > since)
    return concern._replace(
        why=why + f", and {meanwhile:,} of those calls came meanwhile" * bool(meanwhile)
    )


def _untestable(
    catalog: Catalog, cards: list[Card], known: dict[str, Trial]
) -> dict[str, list[str]]:
    """The reason for review of each entry that has a trusted twin, by the entry's key.

    Checking an entry costs a search. So in a large library, only the entries for which a task has
    already found such a twin are checked.
    """
    if not any(card.in_use and is_trusted(card) for card in cards):
        return {}
    tested = [card for card in cards if card.in_use and not is_trusted(card)]
    if len(cards) > _FEW:
        tested = [card for card in tested if known.get(card.evidence_key, Trial()).has_trusted_twin]
    twins = ((card, trusted_twin(catalog, card)) for card in tested)
    return {
        card.key: [
            f"it cannot be tested, since its twin {twin.name} is trusted: `fold` it into that"
        ]
        for card, twin in twins
        if twin
    }


def _reasons(status: str, evidence: Trial, unused: timedelta) -> list[str]:
    if not status:
        return ["it cannot be read; `swarmscribe list` says why"]
    reasons = []
    tested = evidence.offered.settled + evidence.withheld.settled
    if found := verdicts.finding(status, evidence):
        reasons.append(f"{found}; the next end_wave or `swarmscribe curate` acts on that")
    elif status == Status.TRIAL and tested >= COURSE and evidence.recovery != "helps":
        reasons.append(f"undecided after {tested:,} tasks")
    if status in (Status.TRIAL, Status.PROVEN) and (slowing := verdicts.slowing(evidence)):
        reasons.append(slowing)
    if status in (Status.TRIAL, Status.PROVEN) and not evidence.is_balanced:
        reasons.append(
            f"no verdict while outcomes are missing unevenly: {evidence.offered.missing} when "
            f"offered, {evidence.withheld.missing} when withheld"
        )
    if status in (Status.TRIAL, Status.PROVEN) and evidence.held_up >= HELD_UP_AFTER:
        reasons.append(
            f"{evidence.held_up:,} tasks count only when an earlier one finishes, is reported or "
            "times out"
        )
    if unused >= UNUSED_AFTER:
        reasons.append(f"unused for {unused.days} days")
    return reasons
