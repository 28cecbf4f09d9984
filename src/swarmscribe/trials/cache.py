"""Looking at the evidence, through a SQLite file that is only ever a cache of the log."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from .._base import budget
from .._base.failures import BusyError, describe, log
from .._base.forks import hold_across_forks
from ..entries.entry import digest
from ..store.interface import Store
from . import records
from .replay import SCHEMA, Replay

if TYPE_CHECKING:
    import sqlite3

T = TypeVar("T")

VERSION = 2
"""Raise it with any change to the tables or to the bets, and old caches are rebuilt."""
PATIENCE = 10.0

_BATCH = 2000
_ANCHOR = 20

# No connection may be open across a fork, and threads gain nothing by queueing inside SQLite.
_lock = threading.Lock()
hold_across_forks(_lock)


def look(store: Store, path: Path, question: Callable[[Replay], T]) -> T:
    """Bring the cache at `path` up to date with the log, and put a question to it."""
    import sqlite3  # Here, so that a process that only runs tasks never pays for it.

    def attempt(file: Path | None) -> T:
        if file is not None:
            os.close(os.open(file, os.O_WRONLY | os.O_CREAT, 0o600))
        patience = max(0.0, min(PATIENCE, budget.left()))
        opened = sqlite3.connect(file or ":memory:", timeout=patience, isolation_level=None)
        with closing(opened) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            return question(_caught_up(store, connection))

    attempts = 2 if store.exists(records.LOG) else 0
    with budget.turn(_lock):
        for _ in range(attempts):
            try:
                return attempt(path)
            except (sqlite3.Error, OSError, ValueError, TypeError, LookupError) as error:
                if "locked" in str(error):
                    raise BusyError(f"another process has held {path} for too long") from None
                log.info("rebuilding the cache of the evidence: %s", describe(error))
                for suffix in ("", "-journal"):
                    with suppress(OSError):
                        os.unlink(f"{path}{suffix}")
        return attempt(None)


def _caught_up(store: Store, connection: "sqlite3.Connection") -> Replay:
    execute, replay = connection.execute, Replay(connection)
    more = True
    while more:  # A transaction a batch, so that a killed rebuild keeps what it had done.
        execute("BEGIN IMMEDIATE")
        now = time.time()  # Before the log is read, so that no outcome in time is taken for late.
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
    """Where to go on reading. Raises if the lines read last are no longer in the log."""
    execute = connection.execute
    if (version := execute("PRAGMA user_version").fetchone()[0]) == 0:
        for statement in SCHEMA:
            execute(statement)
        execute("CREATE TABLE place (start INTEGER, lines INTEGER, digest TEXT, cursor INTEGER)")
        execute("INSERT INTO place VALUES (0, 0, '', 0)")
        execute(f"PRAGMA user_version = {VERSION}")
    elif version != VERSION:
        raise ValueError(f"it has version {version}")
    start, count, expected, cursor = execute("SELECT * FROM place").fetchone()
    if count and digest(*store.tail(records.LOG, start, limit=count)[0]) != expected:
        raise ValueError("the log was edited or replaced")
    return int(cursor)
