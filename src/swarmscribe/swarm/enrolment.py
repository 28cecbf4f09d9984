"""One task's part in the trials: what is withheld from it, and the record of how it went."""

import os
import threading
import time
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any

from .._base import waiting
from .._base.redaction import redact_cut
from ..recall.briefing import Draft
from ..recall.cards import LIBRARY, Card
from ..scribe.shield import Shield
from ..trials import records
from ..trials.records import HOLDOUT, Stage, TaskOutcome, coin_of, comes_up
from .arms import Decision, decide
from .job import Job
from .parts import Parts
from .settings import Settings
from .twins import trusted_twin

_MAX_COMPARED = 100
"""An exported state keeps the texts of this many recent cards, so that twins can be recognised."""
_FINAL = (Stage.PASSED, Stage.FAILED)
_PLAIN_STATE = ("_coin", "_token", "_stage", "_holdout", "_is_held_out", "_failed_calls")


class Occasion(Enum):
    """How an entry comes up."""

    OFFER = auto()
    """In the briefing, or as advice on an edit."""
    FAILURE = auto()
    LOOKUP = auto()
    """The agent searches for it, or reads it."""


class Enrolment:
    def __init__(self, parts: Parts, settings: Settings, shield: Shield, job: Job) -> None:
        self._parts, self._settings, self._shield = parts, settings, shield
        self._task_id, self._wave, self._timeout_fails = job.id, job.wave, job.timeout_fails
        self._coin, self._token = coin_of(settings.seed, job.id), ""
        self._next_token = os.urandom(8).hex()
        """What `_token` will be once the task is recorded. It is chosen now, so that parallel
        processes that resume this task all record it under the same token."""
        self._holdout, self._is_held_out = settings.holdout, False
        self._failed_calls: int | None = None
        """None until a call is observed."""
        self._stage: str = Stage.RUNNING
        self.news: tuple[Stage, float | None] | None = None
        """How the task ended and what it cost. It is kept even if the task was not recorded."""
        self._decisions: dict[str, Decision] = {}
        """Keyed by the digest of the text, so that a copy in another folder gets the same arm."""
        self._recorded: set[str] = set()
        self._tossing = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_tossing": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _tossing=threading.Lock())

    def export(self) -> dict[str, Any]:
        """What `restore` needs, as JSON data."""
        decisions = []
        for age, (card, offered, *_) in enumerate(reversed(self._decisions.copy().values())):
            text = "", ""
            if age < _MAX_COMPARED:
                text = redact_cut(card.description), redact_cut(card.opening)
            decisions.append((card.evidence_key, card.name, card.source, *text, offered))
        state = {name[1:]: getattr(self, name) for name in _PLAIN_STATE}
        return state | {
            "next_token": self._next_token,
            "news": self.news,
            "decisions": decisions[::-1],
            "recorded": sorted(self._recorded),
        }

    def restore(self, state: dict[str, Any]) -> None:
        vars(self).update({name: state[name[1:]] for name in _PLAIN_STATE})
        self._next_token = state.get("next_token", self._next_token)
        self.news = state["news"] and (Stage(state["news"][0]), state["news"][1])
        self._recorded = set(state["recorded"])
        for key, name, source, description, opening, offered in state["decisions"]:
            card = Card("", name, description, source, evidence_key=key, opening=opening)
            self._decisions[card.digest] = Decision(card, offered)

    @property
    def withheld(self) -> list[Card]:
        """The entries that have come up, and that a trial keeps from the task."""
        decisions = self._decisions.copy().values()
        return [card for card, offered, *_ in decisions if not offered and card.source == LIBRARY]

    @property
    def is_held_out(self) -> bool:
        """Whether the task gets nothing at all from the library."""
        return self._is_held_out

    @property
    def has_failed(self) -> bool:
        return self.news is not None and self.news[0] is Stage.FAILED

    def assign(self, draft: Draft) -> Draft:
        """Toss and store the briefing's coins, and return the draft without what is withheld."""
        if self._holdout and comes_up(self._coin, HOLDOUT, self._holdout):
            self._is_held_out = self._store_coins([], held_out=True)
        if self._is_held_out:
            return Draft()
        is_recorded = self._settings.trials or bool(self._holdout)
        self._toss([offer.card for offer in draft.offers], Occasion.OFFER, always=is_recorded)
        return draft._replace(offers=[o for o in draft.offers if not self.hides(o.card)])

    def join(self, cards: Sequence[Card], occasion: Occasion) -> list[str]:
        """Toss and store coins for cards that come up after the briefing, once for each card.

        Returns the evidence keys of the entries that the task meets for the first time.
        """
        if self._is_held_out or not cards:
            return []
        with waiting.turn(self._tossing):  # Parallel tool calls must share one record of the task.
            return self._toss(cards, occasion)

    def hides(self, card: Card) -> bool:
        decision = self._decisions.get(card.digest)
        return self._is_held_out or (decision is not None and not decision.offered)

    def hides_name(self, name: str) -> bool:
        names = (card.name.casefold() for card in self.withheld)
        return self._is_held_out or name.casefold() in names

    def _decide(self, cards: Sequence[Card]) -> list[Decision]:
        if not self._settings.trials:
            return list(map(Decision, cards))
        catalog, earlier = self._parts.catalog, self._decisions.values()
        return list(decide(self._coin, cards, earlier, lambda c: bool(trusted_twin(catalog, c))))

    def _toss(
        self, cards: Sequence[Card], occasion: Occasion, *, always: bool = False
    ) -> list[str]:
        """Decide on the cards that the task has not met, and store that. Returns what `join` does.

        If the coins cannot be stored, they withhold nothing. With `always`, the task is recorded
        even if no entry has come up.
        """
        known = self._decisions
        met = [known[card.digest]._replace(card=card) for card in cards if card.digest in known]
        unmet = [card for card in cards if card.digest not in known]
        all_offered = list(map(Decision, unmet))
        new = self._shield.attempt(
            "toss a task's coins", self._wave, all_offered, lambda: self._decide(unmet)
        )
        fresh = [decision for decision in new if self._counts(decision, occasion)]
        if fresh or always:
            at_failure = occasion is Occasion.FAILURE
            if not self._store_coins(fresh, **({"at_failure": True} if at_failure else {})):
                new, fresh = [Decision(d.card) if d.probability < 1 else d for d in new], []
        self._decisions |= {decision.card.digest: decision for decision in new}
        # An entry that the agent had only looked up counts as used once it is offered.
        if late := [d for d in met if d.probability == 1 and self._counts(d, occasion)]:
            self._store_coins(late)
        return [decision.card.evidence_key for decision in fresh]

    def _counts(self, decision: Decision, occasion: Occasion) -> bool:
        """Whether the task is yet to be counted in this entry's evidence."""
        card, offered, probability, _ = decision
        is_use = probability < 1 or (offered and occasion is not Occasion.LOOKUP)
        return is_use and card.source == LIBRARY and card.evidence_key not in self._recorded

    def _store_coins(self, decisions: Sequence[Decision], **more: object) -> bool:
        token, entries = self._token or self._next_token, [d.assignment for d in decisions]
        fields: dict[str, object] = {
            "token": token,
            "coin": self._coin,
            "entries": list(map(records.entry_fields, entries)),
        }
        if not self._token:
            fields |= {
                "task": records.stored_id(self._task_id),
                "run": self._settings.run_id,
                "wave": self._wave,
                "deadline": _after(self._settings.task_timeout),
                **({"holdout": self._holdout} if self._holdout else {}),
                **({} if self._timeout_fails else {"watched": True}),
            }
        if is_stored := self._record("joined" if self._token else "assigned", **fields, **more):
            self._token = token
            self._recorded.update(entry.key for entry in entries)
        elif not self._token:
            # Whether it is recorded later depends on how it goes, which would bias the holdout.
            self._holdout = 0.0
        return is_stored

    def read(self, name: str, key: str) -> None:
        self._record("read", task=records.stored_id(self._task_id), name=name, key=key)

    def count_call(self, has_failed: bool) -> None:
        self._failed_calls = (self._failed_calls or 0) + has_failed

    def recovered(self, keys: Sequence[str], calls: int, *, has_moved_on: bool) -> None:
        self._record("recovered", token=self._token, keys=keys, calls=calls, moved_on=has_moved_on)

    def proposed(self, candidates: Sequence[str]) -> None:
        """Record a task's candidates, so that a failure that is reported later reaches them."""
        # A recorded task that says it passed may already have been reported as failed.
        if not candidates or (self.news and self.news[0] is Stage.PASSED and not self._token):
            return
        with waiting.turn(self._tossing):
            if not self._token and self._store_coins([]) and self.news:
                self.end(*self.news)
        if self._token:
            self._record("proposed", token=self._token, candidates=candidates)

    def end(self, stage: Stage, cost: float | None = None) -> None:
        if stage is not Stage.LEFT and not (self.news and self.news[0] in _FINAL):
            self.news = stage, cost
        if not self._token or self._stage in _FINAL:
            return
        has_ended = self._stage not in (Stage.RUNNING, Stage.LEFT)
        if has_ended and stage in (Stage.LEFT, Stage.CANCELLED):
            return
        reportable = stage in (Stage.AWAITED, Stage.CANCELLED)
        deadline = _after(self._settings.outcome_timeout) if reportable else None
        news = records.news_fields(TaskOutcome(stage, deadline, cost))
        if self._holdout and self._failed_calls is not None:
            news["failed_calls"] = self._failed_calls
        if self._record("ended", token=self._token, **news):
            self._stage = stage

    def _record(self, event: str, **fields: object) -> bool:
        try:
            records.record(self._parts.store, event, **fields)
        except Exception as error:
            self._shield.absorb(error, "record evidence", self._wave)
            return False
        return True


def _after(seconds: float) -> float:
    return round(time.time() + min(seconds, 1e10), 3)  # JSON has no infinity.
