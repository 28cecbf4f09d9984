"""One task's part in the trials: what is withheld from it, and the record of how it went."""

import os
import time
from typing import TYPE_CHECKING

from ..recall.briefing import Draft
from ..recall.cards import LIBRARY, Card
from ..trials import records
from ..trials.coins import Assignment, coin_of, toss
from ..trials.outcomes import Progress, Stage

if TYPE_CHECKING:
    from .run import Run


class Trial:
    def __init__(self, run: "Run", task_id: str, wave: int) -> None:
        self._run, self._task_id, self._wave = run, task_id, wave
        self._token = ""
        self._stage: str = Stage.RUNNING
        self._withheld: list[Card] = []

    def assign(self, draft: Draft) -> Draft:
        """Toss the coins and store them. If they cannot be stored, nothing is withheld."""
        run = self._run
        cards = [offer.card for offer in draft.offers if offer.card.source == LIBRARY]
        if not (cards or run._trials):
            return draft
        coin, token = coin_of(run._seed, self._task_id), os.urandom(8).hex()
        entries = [Assignment(card.evidence_key, card.name, card.status) for card in cards]
        if run._trials:
            entries = [toss(coin, entry) for entry in entries]
        if self._record(
            "assigned",
            token=token,
            task=records.stored_id(self._task_id),
            run=run.run_id,
            wave=self._wave,
            coin=coin,
            deadline=_after(run._task_timeout),
            entries=[entry._asdict() for entry in entries],
        ):
            self._token = token
            self._withheld = [c for c, e in zip(cards, entries, strict=True) if not e.offered]
        return draft._replace(offers=[o for o in draft.offers if not self.hides(o.card.digest)])

    def hides(self, text_digest: str) -> bool:
        """By its text, so that a copy in another agent's folder is hidden too."""
        return any(card.digest == text_digest for card in self._withheld)

    def hides_name(self, name: str) -> bool:
        return any(card.name.casefold() == name.casefold() for card in self._withheld)

    def read(self, name: str, key: str) -> None:
        self._record("read", task=records.stored_id(self._task_id), name=name, key=key)

    def end(self, stage: Stage, cost: float | None = None) -> None:
        if not self._token or self._stage in (Stage.PASSED, Stage.FAILED):
            return
        has_ended = self._stage not in (Stage.RUNNING, Stage.LEFT)
        if has_ended and stage in (Stage.LEFT, Stage.CANCELLED):
            return
        reportable = stage in (Stage.AWAITED, Stage.CANCELLED)
        deadline = _after(self._run._outcome_timeout) if reportable else None
        news = records.news_fields(Progress(stage, deadline, cost))
        if self._record("ended", token=self._token, **news):
            self._stage = stage

    def _record(self, event: str, **fields: object) -> bool:
        try:
            records.record(self._run.library._store, event, **fields)
        except Exception as error:
            self._run._absorb(error, "record evidence", self._wave)
            return False
        return True


def _after(seconds: float) -> float:
    return round(time.time() + min(seconds, 1e10), 3)  # JSON has no infinity.
