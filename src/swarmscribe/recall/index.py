"""Searchable sets of documents, which build and repair their own SQLite cache.

A watch finds out which documents there are, and tells its `Index`. The index reads those that no
process has cached yet, and keeps the `Table` that searches use in step with the cache.
"""

import json
import math
import os
import threading
import time
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import attrs

from .._base import disk, waiting
from .._base.cache import Cache, Connection, Schema, transaction
from .._base.failures import BusyError, FormatError, describe
from .._base.globs import PathFinder
from .._base.locks import Lock
from .._base.reporting import log
from .._base.text import digest, term_counts
from .._base.threads import hold_across_forks
from ..entries.entry import (
    Entry,
    Status,
    bookkeeping,
    full_text,
    is_held,
    needs_of,
    speeds_recovery,
    text_digest,
)
from ..entries.recipes import starts_a_recipe
from ..library import shelves
from ..library.succession import author, successor
from ..store import paths
from ..store.interface import WatchedShelves
from ..store.location import Location
from . import learnings, sources
from .cards import LEARNINGS, LIBRARY, Card, Indexable, indexable
from .ranking import Postings, field_scales, mean_lengths, share

K = TypeVar("K")
T = TypeVar("T")

RESCAN_SECONDS = 2.0
"""A hand edit shows up within this time. Our own changes show up at once."""
FEW_ENTRIES = 100
"""Looking at this many entries costs no more than asking the ledger what has changed."""
RESERVE = 2.0
"""The seconds of a call's time budget that building leaves for the rest of the call."""
LEAST = 0.2
"""The seconds that a call builds even when its time budget is spent."""
PATIENCE = 2.0
"""The seconds to wait for another process that holds a cache and makes no progress."""

_CURATION_RESCAN_SECONDS = 60.0
"""`RESCAN_SECONDS` for curation in a large library. Curation rereads each entry that it finds."""
_OF_OTHER_TREES = 5000
"""How many documents that this work tree lacks may stay in the cache for the other trees."""
_FIRST_STEP, _LONGEST_STEP = 0.25, 1.0
_COMPACTED_PER_SECOND = 1000
"""The fewest documents that a slow machine compacts in a second."""
_SPARE_WASTE = 100
_TERMS_AT_ONCE = 500
_MAX_TERMS_KEPT = 20_000
_MAX_KEPT = 16
_TABLES = (
    # Ids are never reused, so the postings of a document that is gone are simply not found.
    """CREATE TABLE documents (
        id INTEGER PRIMARY KEY AUTOINCREMENT, key BLOB UNIQUE, stamp TEXT, digest TEXT,
        in_use INTEGER, name_terms INTEGER, description_terms INTEGER, body_terms INTEGER,
        card TEXT, stands INTEGER)""",
    "CREATE TABLE listings (key BLOB PRIMARY KEY, listing TEXT)",
    # `counts` has four integers a document: its id, and the term's count in each field. `batch` is
    # at least the highest of those ids.
    "CREATE TABLE postings (term TEXT, batch INTEGER, counts BLOB)",
    "CREATE INDEX by_term ON postings (term, batch)",
    "CREATE TABLE upkeep (waste INTEGER, compactions INTEGER)",
    "INSERT INTO upkeep VALUES (0, 0)",
)
_SCHEMA = Schema(13, _TABLES)
"""Raise its version with any change to the tables, cards or terms, and old caches are rebuilt."""

_Read = Callable[[str, str], Indexable | None]
"""Reads the document at a key. It returns None if the document still has the given digest."""

LOCK = threading.RLock()
"""Held while any index is used, though not while documents are read and parsed."""
hold_across_forks(LOCK, outer=True)

_indexes: dict[object, "Index"] = {}
"""The indexes of this process, so that an unpickled run finds them loaded."""


class ReopenedError(BusyError):
    """An index was rebuilt or reopened under a search, which must `update` it and start again."""


def deadline() -> float:
    """When the call in progress must stop building, by `time.monotonic`."""
    return time.monotonic() + max(LEAST, waiting.left() - RESERVE)


def in_steps(
    cache: Path | None, is_done: Callable[[], bool], step: Callable[[float], None], until: float
) -> bool:
    """Take steps until `is_done`, or return False at the time `until`.

    Threads and processes take turns, so that no two do the same work. The turns only save time,
    so a step goes ahead without one if the lock cannot be made or its holder has stopped.

    Args:
        cache: The file that is being built, if there is one.
        is_done: Takes in what others have built, and says whether the cache is complete.
        step: Builds until the time that it is given, and saves its work.
        until: A time by `time.monotonic`.
    """
    length = _FIRST_STEP
    while not is_done():
        if time.monotonic() >= until:
            return False
        with ExitStack() as turn:
            if cache is not None:
                with suppress(BusyError, OSError):
                    lock = Lock(
                        f"{cache}.lock", patience=PATIENCE, progress=str(cache), until=until
                    )
                    turn.enter_context(lock)
            if not is_done() and (now := time.monotonic()) < until:
                step(min(until, now + length))
        length = min(2 * length, _LONGEST_STEP)
    return True


def recently_used(known: dict[K, T], key: K, make: Callable[[], T]) -> T:
    """The value at `key`, which is made if need be. Only the last few that were used are kept."""
    with LOCK:
        known[key] = known.pop(key) if key in known else make()
        if len(known) > _MAX_KEPT:
            del known[next(iter(known))]
        return known[key]


# The cache's tables, and one process's view of them.


class _IndexRow(NamedTuple):
    id: int
    key: str
    stamp: str
    digest: str
    in_use: bool
    lengths: tuple[int, int, int]
    card: str
    """The card as JSON. It is parsed only when needed, since a search looks at few cards."""
    stands: bool

    def parse_card(self) -> Card:
        return Card._make(tuple(f) if type(f) is list else f for f in json.loads(self.card))


class _Counted(NamedTuple):
    """A document whose terms have been counted, so that it is ready to be saved."""

    stamp: str
    document: Indexable
    counts: list[dict[str, int]]


class _Database:
    """The queries on an index's file.

    Each may raise `sqlite3.Error`, or a built-in error for damage that SQLite cannot see.
    """

    def __init__(self, connection: Connection) -> None:
        self._execute, self._connection = connection.execute, connection

    def rows(self, after: int) -> list[_IndexRow]:
        found = self._execute("SELECT * FROM documents WHERE id > ? ORDER BY id", (after,))
        return [
            _IndexRow(id, os.fsdecode(key), stamp, digest, bool(used), (+a, +b, +c), card, stands)
            for id, key, stamp, digest, used, a, b, c, card, stands in found
        ]

    def postings(self, term: str, after: int = 0) -> Iterator[tuple[int, int, int, int]]:
        """A term's counts in each document with an id above `after`, and perhaps in older ones."""
        found = self._execute(
            "SELECT counts FROM postings WHERE term = ? AND batch > ?", (term, after)
        )
        counts = array("I", b"".join([row[0] for row in found]))
        return zip(counts[::4], counts[1::4], counts[2::4], counts[3::4], strict=True)

    def listings(self, keys: Iterable[str]) -> dict[str, dict[str, Any]]:
        query = "SELECT listing FROM listings WHERE key = ?"
        return {
            key: dict(json.loads(listing))
            for key in keys
            for (listing,) in self._execute(query, (os.fsencode(key),))
        }

    def upkeep(self) -> tuple[int, int]:
        """How many documents that are gone still have postings, and how often those were purged."""
        [(waste, compactions)] = self._execute("SELECT * FROM upkeep")
        return +waste, compactions

    def save(
        self, new: Sequence[_Counted], restamped: Iterable[_IndexRow], gone: Iterable[_IndexRow]
    ) -> None:
        with transaction(self._connection):
            self._connection.executemany(
                "UPDATE documents SET stamp = ? WHERE id = ?", [(r.stamp, r.id) for r in restamped]
            )
            waste = 0
            for row in gone:
                if self._execute("DELETE FROM documents WHERE id = ?", (row.id,)).rowcount:
                    self._execute("DELETE FROM listings WHERE key = ?", (os.fsencode(row.key),))
                    waste += 1
            waste += self._add(new)
            self._execute("UPDATE upkeep SET waste = waste + ?", (waste,))

    def compact(self) -> None:
        """Purge the postings of documents that are gone, without keeping readers out for long."""
        with transaction(self._connection):
            self._execute("UPDATE upkeep SET waste = 0, compactions = compactions + 1")
            [(last,)] = self._execute("SELECT seq FROM sqlite_sequence")
            gone = set(range(last + 1)) - {
                id for (id,) in self._execute("SELECT id FROM documents")
            }
        terms = [term for (term,) in self._execute("SELECT DISTINCT term FROM postings")]
        for start in range(0, len(terms), _TERMS_AT_ONCE):
            with transaction(self._connection):
                [(last,)] = self._execute("SELECT seq FROM sqlite_sequence")
                for term in terms[start : start + _TERMS_AT_ONCE]:
                    rows = (row for row in self.postings(term) if row[0] not in gone)
                    kept = array("I", chain.from_iterable(rows))
                    self._execute("DELETE FROM postings WHERE term = ?", (term,))
                    if kept:
                        self._execute("INSERT INTO postings VALUES (?, ?, ?)", (term, last, kept))

    def _add(self, new: Sequence[_Counted]) -> int:
        """Insert documents, and return the number of older versions that they replace."""
        postings: defaultdict[str, array[int]] = defaultdict(lambda: array("I"))
        replaced = 0
        for stamp, (card, _, file_digest, listing), counts in new:
            key, lengths = os.fsencode(card.key), [sum(c.values()) for c in counts]
            replaced += self._execute("DELETE FROM documents WHERE key = ?", (key,)).rowcount
            self._execute("REPLACE INTO listings VALUES (?, ?)", (key, json.dumps(listing or {})))
            id = self._execute(
                "INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (key, stamp, file_digest, card.in_use, *lengths, json.dumps(card), card.stands),
            ).lastrowid
            assert id is not None
            name, about, body = counts
            for term in name | about | body:
                postings[term].extend(
                    (id, name.get(term, 0), about.get(term, 0), body.get(term, 0))
                )
        self._connection.executemany(
            "INSERT INTO postings VALUES (?, ?, ?)",
            ((term, id, postings[term]) for term in sorted(postings)),
        )
        return replaced


class _Ask(Protocol):
    def __call__(self, question: Callable[[_Database], T], /) -> T: ...


class Table:
    """Implements `Searchable`. Use it under the index's lock.

    Each document has a place, which is its position in the table's lists. A place is never reused,
    so a new version of a document gets a new one.

    Args:
        ask: Runs a function on the database that the rows come from.
    """

    def __init__(self, ask: _Ask) -> None:
        self._ask = ask
        self.rows: dict[str, _IndexRow] = {}
        self.in_use = 0
        self.is_in_use: list[bool] = []
        self.last_id = 0
        """The highest id that has been read from the database."""
        self._placed: list[_IndexRow] = []
        self._places: dict[int, int] = {}
        self._vacated: list[int] = []
        self._cards: dict[int, Card] = {}
        # The terms in each field, of the documents that are out of use and of those in use.
        self._lengths = [0, 0, 0], [0, 0, 0]
        self._means: tuple[float, ...] = ()
        self._scales: dict[int, tuple[int, float, float, float]] = {}
        self._postings: dict[str, tuple[Postings, tuple[int, int]]] = {}
        self._finder: PathFinder[Card] | None = None
        self._standing: tuple[Card, ...] | None = None
        self._reached = 0, 0
        """`last_id` and the number of vacated places. Postings cached at other values are old."""

    def put(self, row: _IndexRow) -> None:
        self.drop(row.key)
        self.rows[row.key], self._places[row.id] = row, len(self._placed)
        self._placed.append(row)
        self.is_in_use.append(row.in_use)
        self._count(row, 1)

    def drop(self, key: str) -> _IndexRow | None:
        if row := self.rows.pop(key, None):
            self._vacated.append(place := self._places.pop(row.id))
            self.is_in_use[place] = False
            self._cards.pop(place, None)
            self._scales.pop(row.id, None)
            self._count(row, -1)
        return row

    def settle(self) -> None:
        """Call this after a round of `put` and `drop`."""
        if (reached := (self.last_id, len(self._vacated))) == self._reached:
            return
        means = mean_lengths(self._lengths[self.in_use > 0], self.in_use or len(self.rows))
        if means != self._means:
            self._means, self._scales, self._postings = means, {}, {}
        self._reached, self._finder, self._standing = reached, None, None

    @property
    def unreadable(self) -> bool:
        """Whether the file of any document could not be read."""
        return not all(row.digest for row in self.rows.values())

    def card(self, place: int) -> Card:
        if (card := self._cards.get(place)) is None:
            # Through `ask`, so that a card which is damaged has the index rebuilt.
            card = self._cards[place] = self._ask(lambda _: self._placed[place].parse_card())
        return card

    def cards(self) -> list[Card]:
        return [self.card(self._places[self.rows[key].id]) for key in sorted(self.rows)]

    @property
    def version(self) -> object:
        """A value that changes whenever a document does."""
        return self, self._reached

    def standing(self) -> tuple[Card, ...]:
        """The documents whose card says that they stand."""
        if self._standing is None:
            ids = (row.id for row in self.rows.values() if row.stands)
            self._standing = tuple(self.card(self._places[id]) for id in ids)
        return self._standing

    def find(self, key: str) -> Card | None:
        return self.card(self._places[row.id]) if (row := self.rows.get(key)) else None

    def listings(self, keys: Iterable[str]) -> dict[str, dict[str, Any]]:
        return self._ask(lambda database: database.listings(keys)) if self.rows else {}

    def about_file(self, path: str) -> list[Card]:
        """The documents in use whose `paths` match a file."""
        self._finder = self._finder or PathFinder(self.file_patterns())
        return self._finder.find(path)

    def file_patterns(self) -> list[tuple[str, Card]]:
        """Each of the `paths` of the documents in use, in the order of their names."""
        pairs = [(path, card) for card in self.cards() if card.in_use for path in card.paths]
        return sorted(pairs, key=lambda pair: pair[1].name)

    def postings(self, term: str) -> Postings:
        known = self._postings.get(term)
        return known[0] if known and known[1] is self._reached else self._weigh(term)

    def _weigh(self, term: str) -> Postings:
        """_Read a term's postings or, if it has been read before, only what is new."""
        if not self.rows:  # An empty index has no database.
            return Postings()
        if len(self._postings) > _MAX_TERMS_KEPT:
            self._postings = {}
        found, (after, vacated) = self._postings.get(term, (Postings(), (0, len(self._vacated))))
        used: dict[int, int] = {}
        for id, name, about, body in self._ask(lambda database: database.postings(term, after)):
            if known := self._scales.get(id) or self._scale(id):
                place, name_scale, about_scale, body_scale = known
                count = name * name_scale + about * about_scale + body * body_scale
                (used if self.is_in_use[place] else found.others)[place] = share(count)
        found.update(used, self._vacated[vacated:])
        self._postings[term] = found, self._reached
        return found

    def _scale(self, id: int) -> tuple[int, float, float, float] | None:
        if (place := self._places.get(id)) is None:
            return None
        name, about, body = field_scales(self._placed[place].lengths, self._means)
        return self._scales.setdefault(id, (place, name, about, body))

    def _count(self, row: _IndexRow, sign: int) -> None:
        self.in_use += sign * row.in_use
        totals = self._lengths[row.in_use]
        for field, length in enumerate(row.lengths):
            totals[field] += sign * length


class Index:
    """An index of the documents that this process expects, backed by a cache that processes share.

    A watch first says which documents exist, with `expect`. Then `update` takes each one from the
    cache, or reads and caches it if no process has done so.

    Args:
        path: The cache's file. With None, or one that cannot be used, the cache is in memory.
        slack: How many documents that are not expected may stay in the file, because other work
            trees may have them.
    """

    def __init__(self, path: Path | None, slack: int = 0) -> None:
        self._path, self._slack = path, slack
        self._cache = Cache(path, _SCHEMA, patience=PATIENCE, keep_open=True, before_fallback=_warn)
        self.revision: int | None = None
        """The store's revision when the stamps were last taken."""
        self.scanned = -math.inf
        """When all the stamps were last taken, by `time.monotonic`."""
        self._is_complete = True
        self._pid = os.getpid()
        """The process that last caught up. A forked child must not use its parent's connection."""
        self._stamps: dict[str, str] = {}
        self._read: _Read = lambda key, digest: None
        self._start_over(None)

    def expect_all(self, stamps: dict[str, str], read: _Read) -> None:
        """Say which documents there are. A stamp changes when its document may have."""
        changed = {key: stamp for key, stamp in stamps.items() if self._stamps.get(key) != stamp}
        self.expect(changed | dict.fromkeys(self._stamps.keys() - stamps.keys()), read)
        self.scanned = time.monotonic()

    def expect(self, stamps: Mapping[str, str | None], read: _Read) -> None:
        """Say that some documents have new stamps or, with None, are gone."""
        self._read, self._is_complete = read, False
        self._cache.close_if_replaced()
        for key, stamp in stamps.items():
            self._unread.pop(key, None)
            if stamp is not None:
                self._stamps[key] = stamp
                self._check(key)
            elif self._stamps.pop(key, None) is not None and (row := self.table.drop(key)):
                self._gone.append(row)
        self.table.settle()

    def update(self, until: float | None = None) -> Table:
        """_Read the documents that are not cached yet. The caller must not hold `LOCK`.

        If the time runs out, the table has only some of them, and the next call continues.
        """
        if not self._is_complete or self._pid != os.getpid():
            until = deadline() if until is None else until
            with waiting.spending():
                in_steps(self._path, self._catch_up, partial(self._step, until), until)
        return self.table

    @property
    def is_building(self) -> bool:
        return bool(self._unread)

    def discard(self) -> None:
        """Forget everything, in memory and on disk."""
        self._cache.discard()
        self._start_over(None)
        self._is_complete = False

    def _start_over(self, connection: "Connection | None", compactions: int = 0) -> None:
        # Another connection may number the documents differently.
        self._connection, self._compactions = connection, compactions
        self.table = Table(partial(self._ask, connection))
        self._unread = dict.fromkeys(self._stamps)
        self._gone: list[_IndexRow] = []

    def _ask(self, connection: "Connection | None", question: Callable[[_Database], T]) -> T:
        """Put a table's question to the connection that its rows came from."""
        if connection and connection is self._connection and self._pid == os.getpid():
            try:
                return question(_Database(connection))
            except Exception as error:
                self._cache.recover(connection, error)
        self._is_complete = False
        raise ReopenedError("the search index keeps being rebuilt")

    def _check(self, key: str) -> None:
        """Note whether a document has to be read. The last one noted is read first."""
        self._unread.pop(key, None)
        if not self._is_current(key):
            self._unread[key] = None

    def _is_current(self, key: str) -> bool:
        row = self.table.rows.get(key)
        return row is not None and row.stamp == self._stamps.get(key)

    def _catch_up(self) -> bool:
        with LOCK:
            if self._stamps:
                self._cache.use(self._pull)
            else:  # An empty library gets no file.
                self._start_over(None)
            self._pid = os.getpid()
            self._is_complete = not self._unread and len(self._gone) <= self._slack
            return self._is_complete

    def _pull(self, connection: Connection) -> None:
        """Take in the rows that any process has saved since the last time."""
        tables = _Database(connection)
        compactions = tables.upkeep()[1]
        if connection is not self._connection or compactions != self._compactions:
            self._start_over(connection, compactions)
        for row in tables.rows(self.table.last_id):
            self.table.last_id = row.id
            if row.key not in self._stamps:
                self._gone.append(row)
            elif not self._is_current(row.key):  # Another work tree may have another version.
                self.table.put(row)
                self._check(row.key)
        self.table.settle()

    def _step(self, deadline: float, until: float) -> None:
        with LOCK:
            table, read = self.table, self._read
            jobs = [(key, self._stamps[key], table.rows.get(key)) for key in reversed(self._unread)]
        new: list[_Counted] = []
        same: list[_IndexRow] = []
        for key, stamp, row in jobs:
            if document := read(key, row.digest if row else ""):
                new.append(_Counted(stamp, document, list(map(term_counts, document.fields))))
            elif row:
                same.append(row._replace(stamp=stamp))
            if time.monotonic() >= until:
                break
        with LOCK:
            self._cache.use(partial(self._save, table, new, same, deadline))

    def _save(
        self,
        table: Table,
        new: list[_Counted],
        same: list[_IndexRow],
        deadline: float,
        connection: Connection,
    ) -> None:
        self._pull(connection)
        tables = _Database(connection)
        # Other threads may have moved on while this one was reading.
        held = table.rows if table is self.table else {}
        same = [row for row in same if row.key in held and held[row.key].id == row.id]
        new = [counted for counted in new if counted.document.card.key in self._unread]
        gone = self._gone if len(self._gone) > self._slack else []
        # An index that is read-only is still of use, as long as it lacks no document.
        with suppress(*[] if new else [connection.OperationalError]):
            tables.save(new, same, gone)
            has_time = len(self._stamps) < (deadline - time.monotonic()) * _COMPACTED_PER_SECOND
            if has_time and tables.upkeep()[0] > len(self._stamps) + self._slack + _SPARE_WASTE:
                tables.compact()
        gone.clear()
        for row in same:
            table.rows[row.key] = row
            self._check(row.key)


def _warn(reason: Exception) -> None:
    log.warning("keeping the index in memory, as its file is unusable: %s", describe(reason))


_NOTHING = Index(None)
"""The index of folders that hold no document."""


# Keeping an index in step with the library's entries, or with folders that are read in place.


class LibraryWatch:
    """Follows the ledger, and now and then looks at every entry for edits made by hand."""

    def __init__(self, store: WatchedShelves, location: Location) -> None:
        self._store, self._location = store, location
        self._index: Index | None = None

    @property
    def index(self) -> Index:
        return self._index or self._shared()

    def table(
        self, *, rescan: bool = False, until: float | None = None, for_curation: bool = False
    ) -> Table:
        # The store is asked before the lock is taken, or threads would wait for a server in turn.
        arrived, revision, keys = time.monotonic(), self._store.revision(), None
        index = self._index or (self._shared() if for_curation else None)
        if index and for_curation:
            is_old = arrived - index.scanned >= _CURATION_RESCAN_SECONDS
            rescan = rescan or is_old or len(index.table.rows) <= FEW_ENTRIES
        elif index and _is_due(index.scanned):
            index = None
        if index and index.revision is not None and not rescan:
            if revision == index.revision:
                return index.update(until)
            if len(index.table.rows) > FEW_ENTRIES:
                keys = self._store.changed_entries(index.revision)
        with waiting.spending(), LOCK:
            if index and keys is not None:
                index.expect({key: self._store.entry_stamp(key) for key in keys}, self._read)
            else:
                index = self._shared()
                # Another thread may have looked while this one waited for the lock.
                if rescan or index.scanned <= arrived or index.revision != revision:
                    index.expect_all(self._store.entry_stamps(), self._read)
            self._index, index.revision = index, revision
        return index.update(until)

    def listings(self, table: Table) -> dict[str, dict[str, Any]]:
        found = table.listings(table.rows)
        for key in table.rows.keys() - found.keys():  # Another process has just replaced its row.
            found[key] = (self._read(key, "") or Indexable(Card(key, key))).listing or {}
        return found

    def discard(self) -> None:
        with LOCK:
            self.index.discard()

    def _shared(self) -> Index:
        path = paths.index_file(self._location.usable_root, self._location.fingerprint)
        return recently_used(_indexes, path, partial(Index, path))

    def _read(self, key: str, known: str) -> Indexable | None:
        try:
            if (found := digest(data := shelves.document(self._store, key))) == known:
                return None
            shelf, entry, _ = shelves.parsed(key, data)
        except FormatError as error:
            log.warning("skipped an entry: %s", describe(error))
            return Indexable(Card(key, key.split("/")[1]), listing={"problem": describe(error)})
        in_use = shelf == paths.CANON and not is_held(entry)
        listing = attrs.asdict(entry, filter=lambda f, _: f.name != "body" and f.name[0] != "_")
        kept = bookkeeping(entry)
        note = kept.waits or (successor(entry) if shelf == paths.QUARANTINE else "")
        listing |= {"retires": kept.retires, "is_held": is_held(entry), "note": note}
        document = indexable(entry, key=key, name=entry.name, source=LIBRARY, in_use=in_use)
        is_vouched = entry.status is Status.TRUSTED or kept.reviewed == text_digest(entry)
        origin = "" if is_vouched else author(entry)
        card = document.card._replace(needs=needs_of(entry), origin=origin)
        if not in_use:
            is_banned = shelf != paths.AWAITING and not (kept.folded_into or kept.lapsed)
            is_a_trap = not card.is_routine and (card.stands or starts_a_recipe(entry.body))
            heir = kept.replaced_by if card.stands else ""
            card = card._replace(stands=is_banned and is_a_trap, heir=heir)
        if (start := data.rfind(body := entry.body.encode(errors="replace"))) >= 0:
            span, ending = (start, start + len(body)), full_text(entry)[len(entry.body) :]
            card = card._replace(file_digest=found, body_span=span, ending=ending)
        return document._replace(card=card, digest=found, listing=listing)


class FolderWatch:
    """Keeps the index of some folders current, by checking all their files now and then.

    Args:
        places: The folders.
        top: The top of the work tree.
        location: Where the index is cached. With None, it is kept in memory.
        gate: Decides on shared entries. With None, they are left out.
    """

    def __init__(
        self,
        places: tuple[sources.Folder, ...],
        top: Path,
        location: Location | None,
        gate: sources.SharedLessonGate | None = None,
    ) -> None:
        self._places, self._top, self._location, self._gate = places, top, location, gate
        self._revision: int | None = None
        """The library's revision at the last scan that found a shared entry."""
        self._screen: sources.Admission | None = None
        self._documents: dict[str, sources.Document] = {}
        self._index, self._scanned = _NOTHING, -math.inf

    def documents(self, *, rescan: bool = False) -> dict[str, sources.Document]:
        if self._gate and self._revision is not None:  # A quarantine must count at once.
            rescan = rescan or self._gate.revision() != self._revision
        if self._places and (rescan or _is_due(self._scanned)):
            with waiting.spending(), LOCK:
                if rescan or _is_due(self._scanned):  # Another thread may have just looked.
                    self._scan()
        return self._documents

    def table(self, *, rescan: bool = False) -> Table:
        self.documents(rescan=rescan)
        return self._index.update()

    def entry(self, document: sources.Document, data: bytes | None = None) -> Entry | None:
        """A document's entry, if agents may have it. `data` is its file, if that has been read."""
        if document.is_shared:
            return self._screen.admit(document.found) if self._screen else None
        data = sources.contents(document.found.file) if data is None else data
        return None if data is None else sources.parsed(data, document.found)

    def discard(self) -> None:
        if self.documents(rescan=True):
            with LOCK:
                self._index.discard()

    def _scan(self) -> None:
        every = list(sources.documents(self._places, self._top))
        found, index = {d.id: d for d in every if not d.is_shared}, _NOTHING
        if self._gate and (shared := [d for d in every if d.is_shared]):
            self._revision = self._gate.revision()
            if unknown := self._gate.unknown(shared):
                self._screen = self._gate.screen(shared)
                found |= {d.id: d for d in unknown}
        if found:
            path = self._path()
            make = partial(Index, path, slack=_OF_OTHER_TREES)
            index = recently_used(_indexes, (self._places, self._top, path), make)
            stamps = {id: disk.stamp(str(d.found.file)) + self._key(d) for id, d in found.items()}
            index.expect_all(stamps, partial(self._read, found))
        self._documents, self._index, self._scanned = found, index, time.monotonic()

    def _key(self, document: sources.Document) -> str:
        """A suffix for a document's stamp, so that it is screened again after a retirement."""
        return f"+{self._screen.key}" if self._screen and document.is_shared else ""

    def _path(self) -> Path | None:
        """Work trees share the file, since most of their documents are the same."""
        if self._location is None or self._location.root is None:
            return None
        folders = (
            os.path.relpath(path, self._top) if path.is_relative_to(self._top) else str(path)
            for _, _, path, *_ in self._places
        )
        name = f"{self._places[0].source}-{digest(*folders)[:8]}"
        return paths.in_place_index(self._location.root, self._location.fingerprint, name)

    def _read(
        self, documents: dict[str, sources.Document], id: str, known: str
    ) -> Indexable | None:
        _, source, kind, place, is_shared = document = documents[id]
        if (data := sources.contents(place.file)) is None:
            return Indexable(Card(id, id))
        if (found := digest(data) + self._key(document)) == known:
            return None
        if (entry := self.entry(document, data)) is None:
            return Indexable(Card(id, id), digest=found)
        card, fields, *_ = indexable(entry, key=id, name=id, source=source, in_use=True)
        if is_shared:
            card = card._replace(needs=needs_of(entry), speeds_recovery=speeds_recovery(entry))
        else:
            card = card._replace(kind=kind, status="", stands=False)
        summary = learnings.summary(entry, place.file) if source == LEARNINGS else ()
        return Indexable(card._replace(summary=summary), fields, found)


def _is_due(scanned: float) -> bool:
    return time.monotonic() - scanned >= RESCAN_SECONDS
