"""The words in which an agent is told of the skills that fit. Pure functions."""

from collections.abc import Sequence
from typing import NamedTuple

import attrs

from .._base.text import one_line, visible
from ..entries.entry import Status
from .cards import Card
from .learnings import HEADING, Learning

DEFAULT_LIMIT = 3
DEFAULT_TOKENS = 2048

_SKILLS = "## Skills that may fit this task"
_HOW_TO_READ = "Read one in full with the tool skill_read(name), or `swarmscribe show NAME`."


@attrs.frozen(kw_only=True)
class Hit:
    """A result of a search. Scores compare only within one search."""

    name: str
    description: str
    score: float
    source: str
    kind: str


@attrs.frozen(kw_only=True)
class Briefing:
    """What an agent is told before a task. Its `str()` is its text."""

    text: str = ""
    """Empty when nothing fits."""
    names: tuple[str, ...] = ()
    """All that the text names, in order; each can be read."""
    learnings_injected: tuple[str, ...] = ()
    """Those of `names` that are the repository's learnings: a handoff's `learningsInjected`."""

    def __str__(self) -> str:
        return self.text


class Offer(NamedTuple):
    card: Card
    body: str = ""
    """Only where it is to be inlined."""


class Draft(NamedTuple):
    offers: Sequence[Offer] = ()
    learnings: Sequence[Learning] = ()


def tokens(text: str) -> int:
    """An estimate on the high side: English has about four bytes a token, and Chinese three."""
    return -(-len(text.encode()) // 3)


def skill_line(card: Card) -> str:
    # The mark comes before the entry's own text, so that the text cannot take it away.
    mark = ""
    if card.status == Status.TRIAL:
        mark = " (speeds recovery)" if card.speeds_recovery else " (unproven note)"
    return one_line(visible(f"- {card.name}{mark}: {card.description}"))


def within_budget(draft: Draft, max_tokens: int) -> Draft:
    """Whole lines first, best first; then whole bodies where they still fit."""
    kept = Draft()

    def attempt(larger: Draft) -> Draft:
        return larger if tokens(render(larger).text) <= max_tokens else kept

    for offer in draft.offers:
        kept = attempt(kept._replace(offers=[*kept.offers, Offer(offer.card)]))
    for learning in draft.learnings:
        kept = attempt(kept._replace(learnings=[*kept.learnings, learning]))
    for offer in draft.offers:
        if offer.body and len(offer.body) <= max_tokens * 3:
            offers = [offer if other.card is offer.card else other for other in kept.offers]
            kept = attempt(kept._replace(offers=offers))
    return kept


def render(draft: Draft) -> Briefing:
    sections = []
    if draft.offers:
        lines = [_SKILLS]
        for card, body in draft.offers:
            lines.append(skill_line(card))
            lines += [f"  > {line}".rstrip() for line in visible(body).splitlines()]
        sections.append("\n".join(lines))
    if draft.learnings:
        sections.append("\n".join([HEADING, *(learning.line() for learning in draft.learnings)]))
    if draft.learnings or not all(offer.body for offer in draft.offers):
        sections.append(_HOW_TO_READ)
    learnings = tuple(learning.id for learning in draft.learnings)
    return Briefing(
        text="\n\n".join(sections),
        names=tuple(offer.card.name for offer in draft.offers) + learnings,
        learnings_injected=learnings,
    )
