"""Querying the evidence, through a SQLite file that is only ever a cache of the log."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from .._base import budget
from .._base.cache import Cache, Schema
from .._base.failures import BusyError
from .._base.forks import hold_across_forks
from ..entries.entry import digest
from ..store.interface import Store
from . import records
from .replay import SCHEMA, Replay

if TYPE_CHECKING:
    import sqlite3

T = TypeVar("T")

VERSION = 6
"""Raise it with any change to the tables or to the bets, and old caches are rebuilt."""
PATIENCE = 10.0

_BATCH = 2000
_ANCHOR = 20
_TABLES = (
    *SCHEMA,
    "CREATE TABLE place (start INTEGER, lines INTEGER, digest TEXT, cursor INTEGER)",
    "INSERT INTO place VALUES (0, 0, '', 0)",
)

# No connection may be open across a fork, and threads gain nothing by queueing inside SQLite.
_lock = threading.Lock()
hold_across_forks(_lock)


def look(store: Store, path: Path, question: Callable[[Replay], T]) -> T:
    """Bring the cache at `path` up to date with the log, and return `question`'s result on it."""
    file = path if store.exists(records.LOG) else None
    with budget.turn(_lock):
        patience = max(0.0, min(PATIENCE, budget.left()))
        cache = Cache(
            file, Schema(VERSION, _TABLES), patience=patience, before_fallback=_raise_if_busy
        )
        return cache.use(lambda connection: question(_caught_up(store, connection)))


def _raise_if_busy(reason: Exception) -> None:
    """Give up on a locked file, since replaying the whole log in memory could take far longer."""
    if isinstance(reason, BusyError):
        raise reason from None


def _caught_up(store: Store, connection: "sqlite3.Connection") -> Replay:
    execute, replay = connection.execute, Replay(connection)
    more = True
    while more:  # Each batch is committed, so that a killed rebuild keeps what it had done.
        execute("BEGIN IMMEDIATE")
        # The clock is read before the log, so that an outcome that came in time never seems late.
        now = time.time()
        cursor = _cursor(store, connection)
        lines, end = store.tail(records.LOG, cursor, limit=_BATCH)
        replay.add(records.parse_all(lines))
        if not (more := len(lines) == _BATCH):
            replay.expire(now)
        replay.save(caught_up=not more)
        if lines:
            if len(lines) > _ANCHOR:
                cursor = store.tail(records.LOG, cursor, limit=len(lines) - _ANCHOR)[1]
            anchor = lines[-_ANCHOR:]
            place = (cursor, len(anchor), digest(*anchor), end)
            execute("UPDATE place SET start = ?, lines = ?, digest = ?, cursor = ?", place)
        execute("COMMIT")
    return replay


def _cursor(store: Store, connection: "sqlite3.Connection") -> int:
    """The position from which to read the log. Raises if the lines last read have changed."""
    start, count, expected, cursor = connection.execute("SELECT * FROM place").fetchone()
    if count and digest(*store.tail(records.LOG, start, limit=count)[0]) != expected:
        raise ValueError("the log was edited or replaced")
    return int(cursor)
