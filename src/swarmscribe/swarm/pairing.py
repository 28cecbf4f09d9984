"""Making an evaluation's tasks, which get an entry or are denied it, and record nothing."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

import attrs

from ..entries.entry import Entry, full_text
from ..recall.briefing import Draft, Offer
from ..recall.cards import LIBRARY, Card, indexable
from ..scribe.queue import Writer
from ..scribe.shield import Shield, Tally
from .arms import Decision
from .enrolment import Enrolment
from .job import Job
from .parts import Parts
from .settings import Settings
from .task import Task, Unstarted
from .twins import are_twins

MAX_INLINED = 100_000
"""The most bytes of a body to quote, so that the prompt still fits in an environment variable."""


def fits_a_prompt(entry: Entry) -> bool:
    return len(full_text(entry).encode()) <= MAX_INLINED


class Paired(Enrolment):
    """The enrolment of one run of a pair, in which no coin is tossed.

    The entry's twins are kept from both runs, and every other entry is offered to both.
    """

    def __init__(
        self,
        parts: Parts,
        settings: Settings,
        shield: Shield,
        job: Job,
        offer: Offer,
        is_offered: bool,
    ) -> None:
        super().__init__(parts, settings, shield, job)
        self._offer, self._is_offered = offer, is_offered
        self._decisions[offer.card.digest] = Decision(offer.card, is_offered)

    def assign(self, draft: Draft) -> Draft:
        card = self._offer.card
        others = [offer for offer in draft.offers if offer.card.digest != card.digest]
        draft = super().assign(draft._replace(offers=others))
        return draft._replace(offers=[self._offer, *draft.offers]) if self._is_offered else draft

    def _decide(self, cards: Sequence[Card]) -> list[Decision]:
        return [Decision(card, not are_twins(card, self._offer.card)) for card in cards]

    def _record(self, event: str, **fields: object) -> bool:
        return True


@attrs.frozen
class Pairing:
    parts: Parts
    entry: Entry

    def task(self, text: str, is_offered: bool) -> tuple[Task, Enrolment]:
        """Make one run's task. Its prompt quotes the bodies, since the agent may have no tools."""
        parts, entry = self.parts, self.entry
        settings, shield = _settings(parts.location.repo), Shield(Tally(parts.store))
        card = indexable(entry, key="", name=entry.name, source=LIBRARY, in_use=True).card
        offer = Offer(card, full_text(entry) if fits_a_prompt(entry) else "")
        id = os.urandom(16).hex()
        job = Job(
            id=id, text=text, agent="evaluation", role="worker", wave=0, tools=None, inline=True
        )
        enrolment = Paired(parts, settings, shield, job, offer, is_offered)
        writer = Writer(parts.store, shield, settings.capacity)
        return Task(job, settings, parts, shield, writer, Unstarted(), enrolment), enrolment


def _settings(repo: Path) -> Settings:
    """Settings under which nothing is proposed, learned or tested, whatever the files say."""
    return Settings(
        repo=repo,
        run_id=None,
        propose=False,
        learn=False,
        kinds=(),
        capacity=1,
        curator=None,
        require_approval=False,
        allow_installs=False,
        trials=False,
        holdout=0.0,
        seed=None,
        task_timeout=math.inf,
        outcome_timeout=math.inf,
        curate_timeout=math.inf,
        reflex=None,
        hooks=(),
    )
