"""Choosing the lessons that one task is given at its errors and edits."""

import os
import threading
from collections.abc import Iterable

from .._base.waiting import hold_across_forks
from ..calls.call import ToolCall
from ..recall import ranking
from ..recall.advice import MAX_ENTRIES, passage
from ..recall.briefing import Offer
from ..recall.cards import Card
from ..recall.catalog import is_usable
from .enrolment import Enrolment, Occasion
from .parts import Parts
from .recovering import Recoveries

_SPARE = 4
"""A search fetches one entry for each error, and this many more."""
_MAX_QUERY = 1000

# All tasks share one lock, since a task with its own could not be pickled. It is held only briefly.
_lock = threading.Lock()
hold_across_forks(_lock)


class Adviser:
    """Chooses lessons for a task's agent and subagents, and gives each lesson to each only once."""

    def __init__(
        self,
        parts: Parts,
        enrolment: Enrolment,
        recoveries: Recoveries,
        tools: tuple[str, ...] | None,
    ) -> None:
        self._parts, self._enrolment, self._tools = parts, enrolment, tools
        self._recoveries = recoveries
        self.decided: set[tuple[str, str]] = set()
        """An (agent, digest) pair for each entry that was given to an agent or withheld from it."""
        self._top = f"{parts.catalog.top.as_posix()}/"

    def on_error(self, agent: str, call: ToolCall) -> list[Offer]:
        # These compile many patterns, which a task without a failure never needs.
        from ..calls.errors import Sort, words_in
        from ..recall import advice

        errors = call.errors
        query = " ".join(error.line[: _MAX_QUERY // len(errors)] for error in errors)
        failures = [advice.MetError(error, call.command or "") for error in errors]
        for limit in (len(errors) + _SPARE, len(errors) + ranking.POOL):
            matches = self._parts.catalog.search_to_give(
                query, limit=limit, with_own_skills=False, by_meaning=False
            )
            scored = [(fit, m.card) for m in matches if (fit := advice.fit(m.card, failures))]
            # If the results are all rivals, the latest one may not be among them.
            if len(scored) < limit or not ranking.are_close_rivals(scored[0][1], scored[-1][1]):
                break
        offers = self._choose(agent, sorted(scored, key=lambda pair: -pair[0]))
        if keys := self._enrolment.join([card for card, _ in offers], Occasion.FAILURE):
            fitting = (
                error.line
                for error, failure in zip(errors, failures, strict=True)
                if len(errors) == 1 or any(advice.fit(card, [failure]) for card, _ in offers)
            )
            self._recoveries.watch(agent, call, fitting, keys)
        if not (offers := self._not_withheld(offers)):
            return []
        clues = [w.key for w in words_in(errors[0].line) if w.sort is not Sort.EMPTY]
        return [Offer(card, passage(body, clues, len(offers))) for card, body in offers]

    def on_edit(self, agent: str, files: Iterable[str]) -> list[Offer]:
        paths = [file.replace(os.sep, "/").removeprefix(self._top) for file in files]
        cards = self._parts.catalog.about_files(paths)
        offers = self._choose(
            agent, [(1, c) for c in cards if (agent, c.digest) not in self.decided]
        )
        self._enrolment.join([card for card, _ in offers], Occasion.OFFER)
        return self._not_withheld(offers)

    def _not_withheld(self, offers: list[Offer]) -> list[Offer]:
        return [offer for offer in offers if not self._enrolment.hides(offer.card)]

    def _choose(self, agent: str, scored: list[tuple[float, Card]]) -> list[Offer]:
        """Pick the best entries that the agent has not had. Trials withhold from these later."""
        if not scored:
            return []
        # Cards are keyed by their text, since another agent's folder may hold a copy of an entry.
        usable = {card.digest: card for _, card in scored[::-1] if is_usable(card, self._tools)}
        best = ranking.best([p for p in scored if usable.get(p[1].digest) is p[1]], MAX_ENTRIES)
        with _lock:
            new = [card for card in best if (agent, card.digest) not in self.decided]
            self.decided.update((agent, card.digest) for card in new)
        return [offer for card in new for offer in self._parts.reader.with_body(card)]
