"""A set of documents, ready to be searched, that mends its own cache."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from .._base.cache import Cache
from .._base.failures import describe, log
from .._base.forks import hold_across_forks
from . import database
from .cards import Card, Indexable
from .database import Database, Row
from .globs import PathFinder
from .ranking import Postings, field_scales, saturated

if TYPE_CHECKING:
    from sqlite3 import Connection

T = TypeVar("T")

_MAX_TERMS_KEPT = 20_000
_MAX_INDEXES_KEPT = 16

LOCK = threading.RLock()
"""Held while any index is used. Searching is pure Python, so threads would gain nothing."""
hold_across_forks(LOCK, outer=True)

_indexes: dict[object, "Index"] = {}


def shared_index(identity: object, path: Path | None) -> "Index":
    """One per process, so that a run unpickled for every task still finds it warm."""
    index = _indexes.pop(identity) if identity in _indexes else Index(path)
    _indexes[identity] = index
    if len(_indexes) > _MAX_INDEXES_KEPT:
        del _indexes[next(iter(_indexes))]
    return index


class Index:
    """With no path, or one that cannot be used, the cache is in memory."""

    def __init__(self, path: Path | None) -> None:
        self._cache = Cache(
            path, database.SCHEMA, patience=database.PATIENCE, keep_open=True, before_fallback=_warn
        )
        self._connection: Connection | None = None
        """The connection that the cards were read from. Another one may number them differently."""
        self._stamps: dict[str, str] = {}
        self._read: Callable[[str], Indexable] | None = None
        self._finder: PathFinder | None = None
        self._adopt([])

    def sync(self, stamps: dict[str, str], read: Callable[[str], Indexable]) -> None:
        if stamps != self._stamps:
            self._connection = None
        self._stamps, self._read = stamps, read
        if not stamps:
            self._adopt([])
            return
        self._cache.close_if_replaced()
        self._cache.use(self._load)

    def discard(self) -> None:
        """Forget everything, in memory and on disk."""
        self._cache.discard()

    def postings(self, term: str) -> Postings:
        if (found := self._postings.get(term)) is None:
            if len(self._postings) > _MAX_TERMS_KEPT:
                self._postings.clear()
            found = self._postings[term] = self._weigh(term)
        return found

    def about_file(self, path: str) -> list[Card]:
        """The documents in use whose `paths` match a file."""
        self._finder = self._finder or PathFinder(self.cards)
        return self._finder.find(path)

    def searching(self, search: Callable[[], T]) -> T:
        """Run a search, and run it again on a rebuilt cache if this one turns out damaged."""

        def job(connection: "Connection") -> T:
            self._load(connection)
            return search()

        return self._cache.use(job) if self.cards else search()

    def _load(self, connection: "Connection") -> None:
        if connection is self._connection:
            return
        tables = Database(connection)
        rows = tables.rows()
        if self._read and {row.card.key: row.stamp for row in rows} != self._stamps:
            tables.update(self._stamps, self._read)
            rows = tables.rows()
        self._adopt(rows)
        self._connection = connection

    def _adopt(self, rows: list[Row]) -> None:
        self.cards: list[Card] = [row.card for row in rows]
        self.in_use = sum(card.in_use for card in self.cards)
        scales = field_scales([row.lengths for row in rows], [card.in_use for card in self.cards])
        self._by_id = {row.id: (place, scales[place]) for place, row in enumerate(rows)}
        self._postings: dict[str, Postings] = {}
        self._finder = None

    def _weigh(self, term: str) -> Postings:
        used: dict[int, float] = {}
        others: dict[int, float] = {}
        rows = Database(self._connection).postings(term) if self._connection else ()
        for id, name, about, body in rows:
            if known := self._by_id.get(id):
                place, (name_scale, about_scale, body_scale) = known
                weight = saturated(name * name_scale + about * about_scale + body * body_scale)
                (used if self.cards[place].in_use else others)[place] = weight
        return Postings(used, others)


def _warn(reason: Exception) -> None:
    log.warning("keeping the index in memory, as its file is unusable: %s", describe(reason))
