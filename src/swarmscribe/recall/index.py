"""A set of documents, ready to be searched, that mends its own cache."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from .._base.failures import describe, log
from .._base.forks import hold_across_forks
from .cards import Card, Indexable
from .database import Database, Row
from .ranking import Postings, field_scales, saturated

T = TypeVar("T")

_MAX_TERMS_KEPT = 20_000
_MAX_INDEXES_KEPT = 16

LOCK = threading.RLock()
"""Held while any index is used. Searching is pure Python, so threads would gain nothing."""
hold_across_forks(LOCK, outer=True)

_indexes: dict[object, "Index"] = {}
_inherited: list[Database] = []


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
        self._path = path
        self._database: Database | None = None
        self._pid = os.getpid()
        self._stamps: dict[str, str] = {}
        self._read: Callable[[str], Indexable] | None = None
        self._adopt([])

    def sync(self, stamps: dict[str, str], read: Callable[[str], Indexable]) -> None:
        changed, self._stamps, self._read = stamps != self._stamps, stamps, read
        if not stamps:
            self._adopt([])
        elif changed or self._database is None or self._database.was_replaced():
            try:
                self._mending(self._load)
            except BaseException:
                self._stamps = {}
                raise

    def discard(self) -> None:
        """Forget everything, in memory and on disk."""
        self._database = None
        if self._path is not None:
            for suffix in ("", "-journal"):
                with suppress(OSError):
                    os.unlink(f"{self._path}{suffix}")

    def postings(self, term: str) -> Postings:
        if (found := self._postings.get(term)) is None:
            if len(self._postings) > _MAX_TERMS_KEPT:
                self._postings.clear()
            found = self._postings[term] = self._weigh(self._open(), term)
        return found

    def searching(self, search: Callable[[], T]) -> T:
        """Run a search, and run it again on a rebuilt cache if this one turns out damaged."""
        return self._mending(search) if self.cards else search()

    def _mending(self, job: Callable[[], T]) -> T:
        import sqlite3

        try:
            return job()
        except (sqlite3.Error, OSError, ValueError, TypeError, LookupError) as error:
            log.info("rebuilding the index: %s", describe(error))
            # Another process may be about to finish, so a busy file is left to it.
            busy = "locked" in str(error)
        try:
            if busy:
                raise TimeoutError("another process is holding it")
            self.discard()
            self._load()
        except (sqlite3.Error, OSError) as error:
            log.warning("keeping the index in memory, as its file is unusable: %s", describe(error))
            self._database = Database(None)
            self._load()
        return job()

    def _open(self) -> Database:
        if self._pid != os.getpid():
            self._pid = os.getpid()
            if self._database is not None and self._database.on_disk:
                # SQLite forbids using, or even closing, a connection that came through a fork.
                _inherited.append(self._database)
                self._database = None
                self._load()
        if self._database is None:
            self._database = Database(self._path)
        return self._database

    def _load(self) -> None:
        if self._database is not None and self._database.was_replaced():
            self._database = None
        database = self._open()
        rows = database.rows()
        if self._read and {row.card.key: row.stamp for row in rows} != self._stamps:
            database.update(self._stamps, self._read)
            rows = database.rows()
        self._adopt(rows)

    def _adopt(self, rows: list[Row]) -> None:
        self.cards: list[Card] = [row.card for row in rows]
        self.in_use = sum(card.in_use for card in self.cards)
        scales = field_scales([row.lengths for row in rows], [card.in_use for card in self.cards])
        self._by_id = {row.id: (place, scales[place]) for place, row in enumerate(rows)}
        self._postings: dict[str, Postings] = {}

    def _weigh(self, database: Database, term: str) -> Postings:
        used: dict[int, float] = {}
        others: dict[int, float] = {}
        for id, name, about, body in database.postings(term):
            if known := self._by_id.get(id):
                place, (name_scale, about_scale, body_scale) = known
                weight = saturated(name * name_scale + about * about_scale + body * body_scale)
                (used if self.cards[place].in_use else others)[place] = weight
        return Postings(used, others)
