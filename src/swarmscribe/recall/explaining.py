"""Saying which entries fit a call's errors, and why each is or is not given as advice."""

import math
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from ..entries.entry import Status, in_words
from ..library.checkout import missing
from ..store import paths
from . import ranking
from .advice import MAX_ENTRIES, MetError, fit
from .cards import LIBRARY, Card
from .catalog import Catalog

_NEAR_MISSES = 3


class Verdict(StrEnum):
    """What becomes of an entry when a call fails, from the most to the least of use."""

    GIVEN = "given"
    ON_TRIAL = "on trial"
    OUTRANKED = "outranked"
    WAITING = "waiting"
    STALE = "stale"
    ON_HOLD = "on hold"
    QUARANTINED = "quarantined"
    MANUAL = "manual"
    NO_FIT = "no fit"


_REASONS = {
    Verdict.GIVEN: "it fits, and every agent gets it",
    Verdict.ON_TRIAL: "it fits and is given, except to the tasks from which a trial withholds it",
    Verdict.OUTRANKED: "it fits, but other entries fit better or are later",
    Verdict.WAITING: "it fits, and awaits approval in `swarmscribe review`",
    Verdict.ON_HOLD: "it fits, but trials hold it back until you decide in `swarmscribe review`",
    Verdict.QUARANTINED: "it fits, but has been retired; `swarmscribe log` says why",
    Verdict.MANUAL: "it fits, but only a person may invoke it",
    Verdict.NO_FIT: "it shares words with the error, but is not about it",
}


class Explanation(NamedTuple):
    card: Card
    verdict: Verdict
    why: str


class Explainer:
    """Compares errors with the entries on every shelf, and with other agents' skills."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._cards = catalog, {card.key: card for card in catalog.cards()}
        self._nearest = catalog.nearest(math.inf, False)

    def explain(self, errors: Sequence[MetError]) -> list[Explanation]:
        """Each entry that fits, and then a few that nearly do."""
        assert self._nearest is not None
        found: list[Card | None] = []
        for error in errors:
            found += map(self._cards.get, self._nearest(error.line))
            others = self._catalog.search(
                error.line, limit=_NEAR_MISSES, with_own_skills=False, by_meaning=False
            )
            found += (match.card for match in others if match.card.source != LIBRARY)
        scored = [(fit(card, errors), card) for card in dict.fromkeys(filter(None, found))]
        scored.sort(key=lambda pair: -pair[0])
        usable = [
            (s, card) for s, card in scored if s and card.in_use and self._catalog.may_give(card)
        ]
        best = ranking.best(usable, MAX_ENTRIES)
        fitting = [self._explained(card, is_best=card in best) for score, card in scored if score]
        misses = [card for score, card in scored if not score and card.in_use][:_NEAR_MISSES]
        return [
            *sorted(fitting, key=lambda one: list(Verdict).index(one.verdict)),
            *(Explanation(card, Verdict.NO_FIT, _REASONS[Verdict.NO_FIT]) for card in misses),
        ]

    def _explained(self, card: Card, *, is_best: bool) -> Explanation:
        if is_best:
            verdict = Verdict.ON_TRIAL if card.status == Status.TRIAL else Verdict.GIVEN
        elif card.key.startswith(f"{paths.AWAITING}/"):
            verdict = Verdict.WAITING
        elif not card.in_use:
            verdict = Verdict.QUARANTINED if card.status == Status.QUARANTINED else Verdict.ON_HOLD
        elif lacking := missing(self._catalog.top, card.needs):
            why = f"it fits, but this checkout lacks {', '.join(map(in_words, lacking))}"
            return Explanation(card, Verdict.STALE, why)
        else:
            verdict = Verdict.MANUAL if card.is_manual else Verdict.OUTRANKED
        return Explanation(card, verdict, _REASONS[verdict])
