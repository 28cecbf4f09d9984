"""One task's part in the trials: what is withheld from it, and the record of how it went."""

import os
import threading
import time
from collections.abc import Sequence
from typing import Any

from .._base import budget
from ..recall.briefing import Draft, Offer
from ..recall.cards import LIBRARY, Card
from ..scribe.shield import Shield
from ..store.interface import Store
from ..trials import records
from ..trials.coins import Assignment, coin_of, toss
from ..trials.outcomes import Progress, Stage
from .settings import Settings


class Enrolment:
    def __init__(
        self, store: Store, settings: Settings, shield: Shield, task_id: str, wave: int
    ) -> None:
        self._store, self._settings, self._shield = store, settings, shield
        self._task_id, self._wave = task_id, wave
        self._token = ""
        self._stage: str = Stage.RUNNING
        self._news: tuple[Stage, float | None] | None = None
        """How the task has ended, even if it was not recorded then."""
        self._tossed: set[str] = set()
        self._tossing = threading.Lock()
        self.withheld: list[Card] = []

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_tossing": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _tossing=threading.Lock())

    def assign(self, draft: Draft) -> Draft:
        """Toss the briefing's coins and store them."""
        cards = [offer.card for offer in draft.offers if offer.card.source == LIBRARY]
        if cards or self._settings.trials:
            self._toss(cards)
        return draft._replace(offers=self._not_withheld(draft.offers))

    def join(self, offers: Sequence[Offer]) -> list[Offer]:
        """Do the same for entries that come up later. One that has had its coin keeps it."""
        cards = [card for card, _ in offers if card.source == LIBRARY]
        with budget.turn(self._tossing):  # Parallel tool calls must share one record of the task.
            if new := [card for card in cards if card.evidence_key not in self._tossed]:
                self._toss(new)
        return self._not_withheld(offers)

    def _not_withheld(self, offers: Sequence[Offer]) -> list[Offer]:
        return [offer for offer in offers if not self.hides(offer.card.digest)]

    def _toss(self, cards: list[Card]) -> None:
        """If the coins cannot be stored, nothing is withheld."""
        settings = self._settings
        coin, token = coin_of(settings.seed, self._task_id), self._token or os.urandom(8).hex()
        entries = [Assignment(card.evidence_key, card.name, card.status) for card in cards]
        if settings.trials:
            entries = [toss(coin, entry) for entry in entries]
        fields = {"token": token, "coin": coin, "entries": [entry._asdict() for entry in entries]}
        if self._token:
            is_stored = self._record("joined", **fields)
        else:
            is_stored = self._record(
                "assigned",
                task=records.stored_id(self._task_id),
                run=settings.run_id,
                wave=self._wave,
                deadline=_after(settings.task_timeout),
                **fields,
            )
        if is_stored:
            self._token = token
            self.withheld += [c for c, e in zip(cards, entries, strict=True) if not e.offered]
        self._tossed.update(entry.key for entry in entries)

    def hides(self, text_digest: str) -> bool:
        """By its text, so that a copy in another agent's folder is hidden too."""
        return any(card.digest == text_digest for card in self.withheld)

    def hides_name(self, name: str) -> bool:
        return any(card.name.casefold() == name.casefold() for card in self.withheld)

    def read(self, name: str, key: str) -> None:
        self._record("read", task=records.stored_id(self._task_id), name=name, key=key)

    def proposed(self, candidates: Sequence[str]) -> None:
        """Record a task's candidates, so that a failure that is reported later reaches them."""
        if not candidates or (self._news and self._news[0] is Stage.PASSED):
            return
        with budget.turn(self._tossing):
            if not self._token:
                self._toss([])
                if self._news:
                    self.end(*self._news)
        if self._token:
            self._record("proposed", token=self._token, candidates=candidates)

    def end(self, stage: Stage, cost: float | None = None) -> None:
        if stage is not Stage.LEFT:
            self._news = stage, cost
        if not self._token or self._stage in (Stage.PASSED, Stage.FAILED):
            return
        has_ended = self._stage not in (Stage.RUNNING, Stage.LEFT)
        if has_ended and stage in (Stage.LEFT, Stage.CANCELLED):
            return
        reportable = stage in (Stage.AWAITED, Stage.CANCELLED)
        deadline = _after(self._settings.outcome_timeout) if reportable else None
        news = records.news_fields(Progress(stage, deadline, cost))
        if self._record("ended", token=self._token, **news):
            self._stage = stage

    def _record(self, event: str, **fields: object) -> bool:
        try:
            records.record(self._store, event, **fields)
        except Exception as error:
            self._shield.absorb(error, "record evidence", self._wave)
            return False
        return True


def _after(seconds: float) -> float:
    return round(time.time() + min(seconds, 1e10), 3)  # JSON has no infinity.
