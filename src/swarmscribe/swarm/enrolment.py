"""One task's part in the trials: what is withheld from it, and the record of how it went."""

import os
import time

from ..recall.briefing import Draft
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
        self.withheld: list[Card] = []

    def assign(self, draft: Draft) -> Draft:
        """Toss the coins and store them. If they cannot be stored, nothing is withheld."""
        settings = self._settings
        cards = [offer.card for offer in draft.offers if offer.card.source == LIBRARY]
        if not (cards or settings.trials):
            return draft
        coin, token = coin_of(settings.seed, self._task_id), os.urandom(8).hex()
        entries = [Assignment(card.evidence_key, card.name, card.status) for card in cards]
        if settings.trials:
            entries = [toss(coin, entry) for entry in entries]
        if self._record(
            "assigned",
            token=token,
            task=records.stored_id(self._task_id),
            run=settings.run_id,
            wave=self._wave,
            coin=coin,
            deadline=_after(settings.task_timeout),
            entries=[entry._asdict() for entry in entries],
        ):
            self._token = token
            self.withheld = [c for c, e in zip(cards, entries, strict=True) if not e.offered]
        return draft._replace(offers=[o for o in draft.offers if not self.hides(o.card.digest)])

    def hides(self, text_digest: str) -> bool:
        """By its text, so that a copy in another agent's folder is hidden too."""
        return any(card.digest == text_digest for card in self.withheld)

    def hides_name(self, name: str) -> bool:
        return any(card.name.casefold() == name.casefold() for card in self.withheld)

    def read(self, name: str, key: str) -> None:
        self._record("read", task=records.stored_id(self._task_id), name=name, key=key)

    def end(self, stage: Stage, cost: float | None = None) -> None:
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
