"""Reading what the catalog finds, and choosing what a briefing offers."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from .._base import disk
from .._base.failures import FormatError, NotFoundError
from .._base.text import decode, normalise
from ..entries.entry import MAX_ENTRY_BODY_BYTES, Entry, digest, full_text, is_held
from ..library import shelves
from ..library.discovery import attachments
from ..store import paths
from ..store.interface import Shelves
from . import ranking, rivals
from .briefing import Draft, Offer, within_budget
from .cards import LIBRARY, Card
from .catalog import Catalog
from .ranking import Match


class NoReferenceError(NotFoundError):
    pass


class Reading(NamedTuple):
    text: str
    entry: Entry
    references: list[str]
    source: str
    """`LIBRARY` for one of its entries, and an empty string for anything else."""


def tool_names(tools: Iterable[object]) -> tuple[str, ...]:
    """The names of an agent's tools, in lower case. Each may be a name or a function."""
    given = [tools] if isinstance(tools, str) else tools
    return tuple(str(getattr(tool, "__name__", tool)).lower() for tool in given)


def is_usable(card: Card, tools: tuple[str, ...] | None) -> bool:
    """Whether an agent has the tools that an entry requires. With None, its tools are not known."""
    return tools is None or all(tool.lower() in tools for tool in card.required_tools)


class Reader:
    def __init__(self, store: Shelves, catalog: Catalog) -> None:
        self._store, self._catalog = store, catalog

    def read(self, name: str, reference: str | None = None) -> Reading:
        source = LIBRARY if shelves.shelf_of(self._store, name) else ""
        if source:
            shelved = shelves.find(self._store, name, (paths.CANON,))
            if is_held(shelved.entry):
                raise NotFoundError(f"{name!r} is on hold until a person decides on it")
            entry, references = shelved.entry, shelves.references(self._store, shelved.folder)

            def load(path: str) -> bytes:
                return self._store.read(f"{shelved.folder}/{path}", limit=MAX_ENTRY_BODY_BYTES)
        else:
            entry, found = self._catalog.in_place(name)
            references = [path for path in attachments(found) if isinstance(path, str)]

            def load(path: str) -> bytes:
                return disk.read_file(
                    str((found.folder or found.file.parent) / path), MAX_ENTRY_BODY_BYTES
                )

        # Only a name from the listing is ever opened, so no reference leads out of its skill.
        wanted = str(reference or paths.SKILL_FILE).replace("\\", "/").removeprefix("./")
        if wanted == paths.SKILL_FILE:
            return Reading(entry.body, entry, references, source)
        path = next((p for p in (wanted, f"references/{wanted}") if p in references), None)
        if path is None:
            others = ", ".join(references[:20]) or "none"
            raise NoReferenceError(f"{name} has no file {wanted!r:.120}; its files are: {others}")
        if "\0" in (text := decode(load(path))):
            raise FormatError(f"{path} is not a text file")
        return Reading(normalise(text), entry, references, source)

    def contenders(self, task: str, tools: Iterable[str] | None, limit: int) -> list[Match]:
        """The best entries that the agent could use, whether or not they fit well enough."""
        keep = None if tools is None else partial(is_usable, tools=tool_names(tools))
        if not limit:
            return []
        return self._catalog.search_to_give(
            task, limit=limit, keep=keep, with_learnings=False, with_terms=True
        )

    def draft(
        self, task: str, tools: Iterable[str] | None, limit: int, max_tokens: int, inline: bool
    ) -> Draft:
        offers = list(
            map(Offer, self._fitting(task, None if tools is None else tool_names(tools), limit))
        )
        learnings = self._catalog.learnings(task, without={card.digest for card, _ in offers})
        if inline:
            offers = [offer for card, _ in offers for offer in self.with_body(card)]
        return within_budget(Draft(offers, learnings), max_tokens)

    def _fitting(self, task: str, tools: Iterable[str] | None, limit: int) -> list[Card]:
        """The best entries that fit a task, and their later rivals as far as there is room."""
        cards = [m.card for m in self.contenders(task, tools, limit) if ranking.fits(m)]
        if not any(card.written for card in cards):
            return cards
        # Another process may have changed an entry since, so only this second search counts.
        wider = self.contenders(task, tools, limit + rivals.POOL)
        scored = [(match.score, match.card) for match in wider[:limit] if ranking.fits(match)]
        others = [(m.score, m.card) for m in wider if (m.score, m.card) not in scored]
        later = [o for o in others if any(rivals.comes_along(*o, given) for given in scored)]
        return rivals.best(scored + later, limit)

    def with_body(self, card: Card) -> list[Offer]:
        """A list of the card's offer with its body, or an empty list if that cannot be read."""
        try:
            # Loading the parser would take a third of the time of a process that advises once.
            if card.file_digest:
                data = shelves.document(self._store, card.key)
                if digest(data) == card.file_digest:
                    return [Offer(card, data[slice(*card.body_span)].decode() + card.ending)]
            return [Offer(card, full_text(self.read(card.name).entry))]
        except (NotFoundError, FormatError):
            return []  # Removed or broken by hand since the index last looked.
