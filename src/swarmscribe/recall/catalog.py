"""Searching and reading a library's entries, its learnings and other agents' skills."""

import math
import time
from collections.abc import Callable, Container, Iterable
from typing import Any, NamedTuple, TypeVar, cast

from .._base import disk
from .._base.disk import work_tree
from .._base.failures import FormatError, NotFoundError
from .._base.text import decode, digest, normalise
from ..entries.entry import MAX_DOCUMENT_BYTES, MAX_ENTRY_BODY_BYTES, Entry, full_text, is_held
from ..library import shelves
from ..library.checkout import holds_much, missing
from ..library.discovery import Found, attachments
from ..store import paths
from ..store.interface import WatchedShelves
from ..store.location import Location
from . import learnings, ranking, sources
from .cards import LEARNINGS, LIBRARY, Card
from .index import LOCK, FolderWatch, LibraryWatch, ReopenedError, Table
from .learnings import Learning, subject_of
from .meaning import Meaning
from .ranking import Match

T = TypeVar("T")

_NEAREST = 10
_LEARNINGS_RANKED = 20
_ATTEMPTS = 4
_PACKAGED = (sources.Folder(sources.OURS, "skill", sources.PACKAGED),)


class NoReferenceError(NotFoundError):
    pass


class Offer(NamedTuple):
    card: Card
    body: str = ""
    """Empty unless the body is to be quoted in the text."""


class SkillText(NamedTuple):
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


class Catalog:
    """Searches all of one library's indexes. It is safe to share among threads, and to pickle.

    When an agent is waiting, a search uses as much of an index as could be built in time.
    """

    def __init__(
        self,
        store: WatchedShelves,
        location: Location,
        places: tuple[sources.Folder, ...],
        meaning: Meaning | None = None,
        gate: sources.SharedLessonGate | None = None,
    ) -> None:
        self._arguments, self.meaning = (store, location, places, meaning, gate), meaning
        self._store, self.location = store, location
        self.top = top = work_tree(location.repo)
        self._solutions = sources.Folder(LEARNINGS, "learning", top / sources.SOLUTIONS)
        self._library = LibraryWatch(store, location)
        self._others = FolderWatch(places, top, location, gate)
        self._learnings = FolderWatch((self._solutions,), top, location)
        self._ours = FolderWatch(_PACKAGED, top, None)
        self._cached: dict[str, tuple[object, Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Catalog, self._arguments

    def search(
        self,
        query: str,
        *,
        limit: int,
        keep: Callable[[Card], bool] | None = None,
        with_learnings: bool = True,
        with_own_skills: bool = True,
        with_terms: bool = False,
        by_meaning: bool = True,
    ) -> list[Match]:
        def search() -> list[Match]:
            tables = [self._library.table(), self._others.table()]
            tables += [self._learnings.table()] if with_learnings else []
            # A file that was imported is found twice, and its entry stands for both.
            wanted = 2 * limit if any(table.in_use for table in tables[1:]) else limit
            best = self._rank(tables, query, wanted, keep, with_terms, by_meaning)
            entries = {match.card.digest for match in best if match.card.source == LIBRARY}
            best = [m for m in best if m.card.source == LIBRARY or m.card.digest not in entries]
            if with_learnings and with_own_skills and len(best) < limit:
                # The packaged skills fill only spare places, and only if they fit the query well.
                spare = self._rank([self._ours.table()], query, limit, keep, True, False)
                last = best[-1].score if best else math.inf
                best += [m._replace(score=min(m.score, last)) for m in spare if ranking.fits(m)]
            return best[:limit]

        return _retried(search)

    def search_to_give(self, query: str, **options: Any) -> list[Match]:
        """`search`, without the entries that are stale in this checkout or are only for people."""
        matches = self.search(query, **options)
        if all(self.may_give(match.card) for match in matches):
            return matches
        keep = options.pop("keep", None) or (lambda card: True)
        return self.search(query, keep=lambda card: keep(card) and self.may_give(card), **options)

    def may_give(self, card: Card) -> bool:
        """Whether a skill is for agents, and this checkout has each file and target it needs.

        A routine is given only as a standing note.
        """
        if card.is_manual or card.is_routine:
            return False
        return not (card.needs and missing(self.top, card.needs))

    def standing(self, *, as_last_searched: bool = False) -> tuple[Card, ...]:
        """The standing notes of the library and of a shared folder, and the retired traps.

        With `as_last_searched`, the store is not asked for changes, which saves a round trip.
        """

        def find() -> tuple[Card, ...]:
            own = self._library.index.update() if as_last_searched else self._library.table()
            shared = self._others.table()
            with LOCK:
                return own.standing() + shared.standing()

        return _retried(find)

    @property
    def version(self) -> object:
        """A value that changes whenever a search notices that one of the library's entries has."""
        return self._library.index.table.version

    def cached(self, name: str, version: object, make: Callable[[], T]) -> T:
        """What `make` last gave for this name, unless `version` has changed since."""
        if (known := self._cached.get(name)) is None or known[0] != version:
            known = self._cached[name] = version, make()
        return cast(T, known[1])

    def about_files(self, files: list[str]) -> list[Card]:
        """The entries, and other agents' skills, whose `paths` match one of these files."""

        def find() -> list[Card]:
            tables = [self._library.table(), self._others.table()]
            with LOCK:
                return [card for table in tables for f in files for card in table.about_file(f)]

        return list(filter(self.may_give, _retried(find)))

    def file_patterns(self) -> tuple[list[str], str, str] | None:
        """All the `paths` patterns in use, the ledger's path, and the ledger's `disk.stamp`.

        While that stamp stays the same, a file that matches no pattern has no lessons, apart from
        edits made by hand. It is None for a library on a server, which has no such file to watch.
        """
        if self.location.server:
            return None
        ledger = str(self.location.folder / paths.LEDGER)
        stamp = disk.stamp(ledger)

        def find() -> list[str]:
            tables = [self._library.table(), self._others.table()]
            with LOCK:
                return list({path for table in tables for path, _ in table.file_patterns()})

        return _retried(find), ledger, stamp

    def learnings(self, task: str, without: Container[str] = ()) -> list[Learning]:
        """The learnings that fit a task, except those whose text has a digest in `without`."""

        def find() -> list[Learning]:
            if not (table := self._learnings.table()).in_use:
                return []
            with LOCK:
                subject = subject_of(task, lambda t: len(table.postings(t).in_use), table.in_use)
            index = learnings.read_index(self._solutions.path)
            listed = learnings.look_up(index, task, subject, table.rows, self._is_broad)
            best = self._rank([table], task, _LEARNINGS_RANKED, None, True, True)
            with LOCK:
                cards = [table.find(id) for id in listed.keys() - {m.card.key for m in best}]
            best += [Match(card, 0) for card in cards if card and card.in_use]
            best = [match for match in best if match.card.digest not in without]
            return learnings.choose(best, listed, subject)

        return _retried(find)

    def _is_broad(self, folder: str) -> bool:
        return holds_much(self.top, folder)

    def nearest(self, seconds: float, rescan: bool) -> Callable[[str], list[str]] | None:
        """Make the function with which curation finds the keys of the entries most like a text.

        The function searches every shelf, and does not check the store for later changes. With
        `rescan`, every entry is first checked for edits made by hand. Returns None if the index
        cannot be completed within `seconds`.
        """
        until = time.monotonic() + seconds
        if self._library.table(rescan=rescan, until=until, for_curation=True).unreadable:
            # A person may have been moving or saving that entry just then.
            self._library.table(rescan=True, until=until)
        if self.is_building and time.monotonic() >= until:
            return None

        def search(text: str) -> list[str]:
            table, counts = self._library.index.update(math.inf), ranking.query_terms(text)
            with LOCK:
                best = ranking.rank([table], counts, limit=_NEAREST, everywhere=True)
            return [match.card.key for match in best]

        return lambda text: _retried(lambda: search(text))

    def shared(self, text: str, names: Container[str]) -> dict[str, Found]:
        """By id, the shared entries in use that have one of these names, or are like a text."""

        def find() -> dict[str, Found]:
            documents = {id: d.found for id, d in self._others.documents().items() if d.is_shared}
            if not documents:
                return {}
            table = self._others.table()
            near = {m.card.key for m in self._rank([table], text, _NEAREST, None, False, False)}
            with LOCK:
                return {
                    id: found
                    for id, found in documents.items()
                    if id in near or id in names or found.name in names
                    if (card := table.find(id)) and card.in_use
                }

        return _retried(find)

    def catch_up(self, until: float) -> None:
        """Index what has just been committed, and stop when `time.monotonic` reaches `until`."""
        self._library.table(until=until, for_curation=True)

    @property
    def is_building(self) -> bool:
        """Whether the last call ran out of time before the library's index was complete."""
        return self._library.index.is_building

    def cards(self) -> list[Card]:
        """The current cards of the library's entries, from every shelf."""
        return self._of_library(Table.cards)

    def listings(self) -> dict[str, dict[str, Any]]:
        """By key: each entry's fields other than its body, or the `problem` with its file."""
        return self._of_library(self._library.listings)

    def prepare(self, *, rebuild: bool = False) -> None:
        """Complete every index and every vector, so that no agent has to wait for them.

        Raises `ModelError` if the embedder fails.
        """
        watches = self._library, self._others, self._learnings
        if rebuild:
            for cached in (*watches, self.meaning):
                if cached:
                    cached.discard()

        def complete() -> None:
            tables = [watch.table(rescan=True) for watch in watches]
            if self.meaning and any(table.in_use for table in tables):
                self.meaning.prepare(tables)

        _retried(complete)

    def read(self, name: str, reference: str | None = None) -> SkillText:
        source = LIBRARY if shelves.shelf_of(self._store, name) else ""
        if source:
            shelved = shelves.find(self._store, name, (paths.CANON,))
            if is_held(shelved.entry):
                raise NotFoundError(f"{name!r} is on hold until a person decides on it")
            entry, references = shelved.entry, shelves.references(self._store, shelved.folder)

            def load(path: str) -> bytes:
                return self._store.read(f"{shelved.folder}/{path}", limit=MAX_ENTRY_BODY_BYTES)
        else:
            entry, found = self._in_place(name)
            references = [path for path in attachments(found) if isinstance(path, str)]

            def load(path: str) -> bytes:
                return disk.read_file(
                    str((found.folder or found.file.parent) / path), MAX_ENTRY_BODY_BYTES
                )

        # Only a name from the listing is ever opened, so no reference leads out of its skill.
        wanted = str(reference or paths.SKILL_FILE).replace("\\", "/").removeprefix("./")
        if wanted == paths.SKILL_FILE:
            return SkillText(entry.body, entry, references, source)
        path = next((p for p in (wanted, f"references/{wanted}") if p in references), None)
        if path is None:
            others = ", ".join(references[:20]) or "none"
            raise NoReferenceError(f"{name} has no file {wanted!r:.120}; its files are: {others}")
        if "\0" in (text := decode(load(path))):
            raise FormatError(f"{path} is not a text file")
        return SkillText(normalise(text), entry, references, source)

    def with_body(self, card: Card) -> list[Offer]:
        """A list of the card's offer with its body, or an empty list if that cannot be read."""
        try:
            # Loading the parser would take a third of the time of a process that advises once.
            if card.file_digest:
                data = self._store.read(card.key, limit=MAX_DOCUMENT_BYTES)
                if digest(data) == card.file_digest:
                    return [Offer(card, data[slice(*card.body_span)].decode() + card.ending)]
            return [Offer(card, full_text(self.read(card.name).entry))]
        except (NotFoundError, FormatError):
            return []  # Removed or broken by hand since the index last looked.

    def _in_place(self, id: str) -> tuple[Entry, Found]:
        for watch in (self._others, self._learnings, self._ours):
            if document := watch.documents().get(id):
                if entry := watch.entry(document):
                    return entry, document.found
                raise NotFoundError(f"{id!r} is unreadable or out of use")
        raise NotFoundError(f"there is no skill {id!r:.120}")

    def _of_library(self, question: Callable[[Table], T]) -> T:
        def ask() -> T:
            table = self._library.table(rescan=True)
            with LOCK:
                return question(table)

        return _retried(ask)

    def _rank(
        self,
        tables: list[Table],
        query: str,
        limit: int,
        keep: Callable[[Card], bool] | None,
        with_terms: bool,
        by_meaning: bool,
    ) -> list[Match]:
        tables, counts = [table for table in tables if table.in_use], ranking.query_terms(query)
        meaning, closeness = self.meaning, None
        vector = meaning.query(query, tables) if meaning and by_meaning else None
        with LOCK:
            if meaning and vector:
                closeness = [meaning.closeness(vector, table) for table in tables]
            return ranking.rank(
                tables, counts, limit=limit, keep=keep, with_terms=with_terms, closeness=closeness
            )


def _retried(search: Callable[[], T]) -> T:
    """Run a search, and run it again if an index turns out to be damaged and is rebuilt."""
    for _ in range(_ATTEMPTS - 1):
        try:
            return search()
        except ReopenedError:
            continue
    return search()
