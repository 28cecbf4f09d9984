"""A searchable set of documents that builds and repairs its own cache."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from .._base import budget
from .._base.cache import Cache
from .._base.failures import BusyError, describe, log
from .._base.forks import hold_across_forks
from . import database, steps
from .cards import Indexable
from .database import Counted, Database, Row
from .table import Table

if TYPE_CHECKING:
    from sqlite3 import Connection

T = TypeVar("T")

Read = Callable[[str, str], Indexable | None]
"""Reads the document at a key. It returns None if the document still has the given digest."""

_MAX_INDEXES_KEPT = 16
_COMPACTED_PER_SECOND = 1000
"""The fewest documents that a slow machine compacts in a second."""

LOCK = threading.RLock()
"""Held while any index is used, though not while documents are read and parsed."""
hold_across_forks(LOCK, outer=True)

_indexes: dict[object, "Index"] = {}


class ReopenedError(BusyError):
    """An index was rebuilt or reopened under a search, which must `update` it and start again."""


def shared_index(identity: object, path: Path | None, slack: int = 0) -> "Index":
    """Get the process's one index for `identity`, so that an unpickled run finds it loaded."""
    with LOCK:
        index = _indexes.pop(identity) if identity in _indexes else Index(path, slack)
        _indexes[identity] = index
        if len(_indexes) > _MAX_INDEXES_KEPT:
            del _indexes[next(iter(_indexes))]
        return index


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
        self._cache = Cache(
            path, database.SCHEMA, patience=database.PATIENCE, keep_open=True, before_fallback=_warn
        )
        self.revision: int | None = None
        """The store's revision when the stamps were last taken."""
        self.scanned = -math.inf
        """When all the stamps were last taken, by `time.monotonic`."""
        self._is_complete = True
        self._stamps: dict[str, str] = {}
        self._read: Read = lambda key, digest: None
        self._start_over(None)

    def expect_all(self, stamps: dict[str, str], read: Read) -> None:
        """Say which documents there are. A stamp changes when its document may have."""
        changed: dict[str, str | None] = {}
        if stamps != self._stamps:
            changed = {key: s for key, s in stamps.items() if self._stamps.get(key) != s}
            changed |= dict.fromkeys(self._stamps.keys() - stamps.keys())
        self.expect(changed, read)
        self.scanned = time.monotonic()

    def expect(self, stamps: Mapping[str, str | None], read: Read) -> None:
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
        """Read the documents that are not cached yet. The caller must not hold `LOCK`.

        If the time runs out, the table has only some of them, and the next call continues.
        """
        if not self._is_complete:
            until = steps.deadline() if until is None else until
            with budget.spending():
                steps.in_steps(self._path, self._catch_up, partial(self._step, until), until)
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
        self._gone: list[Row] = []

    def _ask(self, connection: "Connection | None", question: Callable[[Database], T]) -> T:
        answers = self._cache.use(
            lambda current: [question(Database(current))] if current is connection else []
        )
        if not answers:
            self._is_complete = False
            raise ReopenedError("the search index keeps being rebuilt")
        return answers[0]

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
            self._is_complete = not self._unread and len(self._gone) <= self._slack
            return self._is_complete

    def _pull(self, connection: "Connection") -> None:
        """Take in the rows that any process has saved since the last time."""
        tables = Database(connection)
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
        new: list[Counted] = []
        same: list[Row] = []
        for key, stamp, row in jobs:
            if document := read(key, row.digest if row else ""):
                new.append(database.counted(stamp, document))
            elif row:
                same.append(row._replace(stamp=stamp))
            if time.monotonic() >= until:
                break
        with LOCK:
            self._cache.use(partial(self._save, table, new, same, deadline))

    def _save(
        self,
        table: Table,
        new: list[Counted],
        same: list[Row],
        deadline: float,
        connection: "Connection",
    ) -> None:
        from sqlite3 import OperationalError

        self._pull(connection)
        tables = Database(connection)
        # Other threads may have moved on while this one was reading.
        held = table.rows if table is self.table else {}
        same = [row for row in same if row.key in held and held[row.key].id == row.id]
        new = [counted for counted in new if counted.document.card.key in self._unread]
        gone = self._gone if len(self._gone) > self._slack else []
        # An index that is read-only is still of use, as long as it lacks no document.
        with suppress(*[] if new else [OperationalError]):
            tables.save(new, same, gone)
            has_time = len(self._stamps) < (deadline - time.monotonic()) * _COMPACTED_PER_SECOND
            if has_time and tables.is_wasteful(len(self._stamps) + self._slack):
                tables.compact()
        gone.clear()
        for row in same:
            table.rows[row.key] = row
            self._check(row.key)


def _warn(reason: Exception) -> None:
    log.warning("keeping the index in memory, as its file is unusable: %s", describe(reason))
