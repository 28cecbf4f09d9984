"""Writing the briefing that tells an agent which skills fit its task. Pure functions."""

from collections.abc import Sequence
from typing import NamedTuple

import attrs

from .._base.text import one_line, visible
from ..entries.entry import Status
from .cards import Card
from .learnings import HEADING, Learning
from .ranking import is_later

DEFAULT_LIMIT = 3
DEFAULT_TOKENS = 2048

HOW_TO_CORRECT = "If one is wrong, propose the right lesson with `replaces: NAME` above `body:`."

_SKILLS = "## Skills that may fit this task"
_HOW_TO_READ = "Read one in full with the tool skill_read(name), or `swarmscribe show NAME`."


@attrs.frozen(kw_only=True)
class Hit:
    """One result of `Library.search`.

    Attributes:
        name: The name to pass to `Library.read`. For a learning, it is the file's path inside
            `docs/solutions/`. For any other skill outside the library, it is an id of the form
            `source:kind:path`, or `swarmscribe:skill:name` for one that comes with the package.
        description: The line that says when the skill applies.
        score: How well the skill matches the query, where higher is better. Scores can be compared
            only within one search.
        source: Where the skill was found. It is `"library"` for an entry, `"learnings"` for one of
            the repository's learnings, `"swarmscribe"` for a skill that comes with the package,
            `"local"` for a folder in `sources`, or the name of a host, such as `"claude-code"`.
        kind: The kind of an entry, or of a skill that was shared or exported from a library. For
            any other file it is `"skill"`, `"agent"`, `"command"` or `"learning"`.
    """

    name: str
    description: str
    score: float
    source: str
    kind: str


@attrs.frozen(kw_only=True)
class Briefing:
    """The skills that fit a task, as text for the agent's prompt. Its `str()` is its text.

    `Library.brief` returns one, and each task has its own in `Task.briefing`.

    Attributes:
        text: The text to put in the prompt. It is empty when nothing fits the task.
        names: The names of all the skills and learnings in the text, in order. `Library.read` and
            the tool `skill_read` accept each of them.
        learnings_injected: Those of `names` that are learnings from the repository's
            `docs/solutions/`. This is the value for the field `learningsInjected` of a handoff.
    """

    text: str = ""
    names: tuple[str, ...] = ()
    learnings_injected: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.text


class Offer(NamedTuple):
    card: Card
    body: str = ""
    """Empty unless the body is to be quoted in the text."""


class Draft(NamedTuple):
    offers: Sequence[Offer] = ()
    learnings: Sequence[Learning] = ()


def tokens(text: str) -> int:
    """An estimate on the high side: English has about four bytes a token, and Chinese three."""
    return -(-len(text.encode()) // 3)


def skill_lines(cards: Sequence[Card]) -> list[str]:
    """One line for each card. The marks come before its own text, which cannot take them away."""
    lines = []
    for place, card in enumerate(cards, 1):
        mark = ""
        if card.status == Status.TRIAL:
            mark = " (speeds recovery)" if card.speeds_recovery else " (unproven note)"
        if earlier := next((other for other in cards[place:] if is_later(card, other)), None):
            mark += f" (later than {earlier.name})"
        lines.append(one_line(visible(f"- {card.name}{mark}: {card.description}")))
    return lines


def has_an_entry(offers: Sequence[Offer]) -> bool:
    """Whether any offer is an entry, which an agent can correct. Other skills have no status."""
    return any(offer.card.status for offer in offers)


def within_budget(draft: Draft, max_tokens: int) -> Draft:
    """Keep the lines that fit the budget, best first, and then add each body that still fits."""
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


def render(draft: Draft, *, may_correct: bool = False) -> Briefing:
    """With `may_correct`, an agent that gets an entry is told how to correct one."""
    sections = []
    if draft.offers:
        lines = [_SKILLS]
        labels = skill_lines([offer.card for offer in draft.offers])
        for label, (_, body) in zip(labels, draft.offers, strict=True):
            lines.append(label)
            lines += [f"  > {line}".rstrip() for line in visible(body).splitlines()]
        sections.append("\n".join(lines))
    if draft.learnings:
        sections.append("\n".join([HEADING, *(learning.line() for learning in draft.learnings)]))
    if draft.learnings or not all(offer.body for offer in draft.offers):
        sections.append(_HOW_TO_READ)
    if may_correct and has_an_entry(draft.offers):
        sections.append(HOW_TO_CORRECT)
    learnings = tuple(learning.id for learning in draft.learnings)
    return Briefing(
        text="\n\n".join(sections),
        names=tuple(offer.card.name for offer in draft.offers) + learnings,
        learnings_injected=learnings,
    )
