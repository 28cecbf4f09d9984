"""Choosing the skills that fit a task, and writing the briefing that offers them."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import attrs

from .._base.failures import NotFoundError
from .._base.text import one_line, visible
from ..entries.entry import Status
from . import ranking
from .cards import Card
from .catalog import Catalog, Offer, is_usable, tool_names
from .learnings import HEADING, Learning
from .notes import HEADING as NOTES, Note, notes_for, section
from .ranking import Match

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
        text: The text to put in the prompt. It is empty when there is nothing to say.
        names: The names of all the notes, skills and learnings in the text, in order.
            `Library.read` and the tool `skill_read` accept each of them.
        learnings_injected: Those of `names` that are learnings from the repository's
            `docs/solutions/`. This is the value for the field `learningsInjected` of a handoff.
        standing_notes: The section that `text` starts with, if the task's run gives standing
            notes. Otherwise it is empty.
    """

    text: str = ""
    names: tuple[str, ...] = ()
    learnings_injected: tuple[str, ...] = ()
    standing_notes: str = ""

    def __str__(self) -> str:
        return self.text


class Draft(NamedTuple):
    offers: Sequence[Offer] = ()
    learnings: Sequence[Learning] = ()
    notes: Sequence[Note] = ()


def contenders(catalog: Catalog, task: str, tools: Iterable[str] | None, limit: int) -> list[Match]:
    """The best entries that the agent could use, whether or not they fit well enough."""
    keep = None if tools is None else partial(is_usable, tools=tool_names(tools))
    if not limit:
        return []
    return catalog.search_to_give(
        task, limit=limit, keep=keep, with_learnings=False, with_terms=True
    )


def draft(
    catalog: Catalog,
    task: str,
    tools: Iterable[str] | None,
    limit: int = DEFAULT_LIMIT,
    max_tokens: int = DEFAULT_TOKENS,
    inline: bool = False,
    *,
    may_correct: bool = False,
    with_notes: bool = False,
    known_notes: Collection[str] | None = None,
) -> Draft:
    """Choose what a briefing offers. With `may_correct`, room is left for `HOW_TO_CORRECT`."""
    max_tokens -= tokens(f"\n\n{HOW_TO_CORRECT}") if may_correct else 0
    names = None if tools is None else tool_names(tools)
    cards = _fitting(catalog, task, names, limit)
    notes = notes_for(catalog, task, names, known_notes) if with_notes else ()
    notes = tuple(note for note in notes if not note.left_out)
    said = {note.card.key for note in notes if note.line.is_whole}
    offers = [Offer(card) for card in cards if card.key not in said]
    learnings = catalog.learnings(task, without={card.digest for card, _ in offers})
    if inline:
        offers = [offer for card, _ in offers for offer in catalog.with_body(card)]
    return within_budget(Draft(offers, learnings, notes), max_tokens)


def _fitting(catalog: Catalog, task: str, tools: Iterable[str] | None, limit: int) -> list[Card]:
    """The best entries that fit a task, and their later rivals as far as there is room."""
    cards = [m.card for m in contenders(catalog, task, tools, limit) if ranking.fits(m)]
    if not any(card.written for card in cards):
        return cards
    # Another process may have changed an entry since, so only this second search counts.
    wider = contenders(catalog, task, tools, limit + ranking.POOL)
    scored = [(match.score, match.card) for match in wider[:limit] if ranking.fits(match)]
    others = [(m.score, m.card) for m in wider if (m.score, m.card) not in scored]
    later = [o for o in others if any(ranking.comes_along(*o, given) for given in scored)]
    return ranking.best(scored + later, limit)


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
        if earlier := next(
            (other for other in cards[place:] if ranking.is_later(card, other)), None
        ):
            mark += f" (later than {earlier.name})"
        lines.append(one_line(visible(f"- {card.name}{mark}: {card.description}")))
    return lines


def has_an_entry(offers: Sequence[Offer]) -> bool:
    """Whether any offer is an entry, which an agent can correct. Other skills have no status."""
    return any(offer.card.status for offer in offers)


def within_budget(draft: Draft, max_tokens: int) -> Draft:
    """Keep the lines that fit the budget, best first, and then add each body that still fits."""
    kept = Draft(notes=draft.notes)
    while kept.notes and tokens(section(kept.notes)) > max_tokens:
        kept = Draft(notes=kept.notes[:-1])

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
    standing = section(draft.notes)
    sections = [standing] if standing else []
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
    names = [note.card.name for note in draft.notes] + [offer.card.name for offer in draft.offers]
    return Briefing(
        text="\n\n".join(sections),
        names=(*dict.fromkeys(names), *learnings),
        learnings_injected=learnings,
        standing_notes=standing,
    )


def without_retired(prompt: str, names: Sequence[str], catalog: Catalog) -> str:
    """Remove each note, skill and learning that can no longer be read from an earlier prompt.

    `names` is the briefing's own, in its order. A standing note's line may not contain its name, so
    it is found by its position: `render` lists the notes first. A section that empties is dropped.
    """
    gone = set[str]()
    for name in names:
        try:
            catalog.read(name)
        except NotFoundError:
            gone.add(name)

    def rest_of(part: str) -> str:
        heading, *lines = re.split(r"\n(?=- )", part)
        if heading == NOTES:
            lines = [line for line, name in zip(lines, names, strict=False) if name not in gone]
        elif heading in (_SKILLS, HEADING):
            starts = tuple(f"- {name}{end}" for name in gone for end in (": ", " ("))
            lines = [line for line in lines if not line.startswith(starts)]
        else:
            return part
        return "\n".join([heading, *lines]) if lines else ""

    return "\n\n".join(filter(None, map(rest_of, prompt.split("\n\n"))))
