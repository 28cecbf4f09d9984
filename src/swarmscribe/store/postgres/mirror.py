"""This machine's copy of the entries, from which recall works, also while the server is away."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from ..._base import budget, disk
from ..._base.failures import BusyError, FormatError, NotFoundError, UnavailableError, describe, log
from ..._base.forks import hold_across_forks
from .. import paths
from .server import Rows

if TYPE_CHECKING:
    from .rows import PostgresStore

T = TypeVar("T")

_PAGE = 100
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, stamp TEXT, data BLOB);
    CREATE INDEX IF NOT EXISTS stamps ON entries (key, stamp);
    CREATE TABLE IF NOT EXISTS place (only INTEGER PRIMARY KEY, born TEXT, revision INTEGER);
"""
_CHANGES = """
    SELECT c.key, c.revision, d.data
    FROM swarmscribe.entry_changes c LEFT JOIN swarmscribe.documents d USING (repo, key)
    WHERE c.repo = %s AND c.revision > %s ORDER BY c.revision LIMIT %s
"""

_lock = threading.Lock()
hold_across_forks(_lock)
_fetching: dict[tuple[int, str], threading.Lock] = {}
_in_memory: dict[tuple[int, str], sqlite3.Connection] = {}


class Mirror:
    """Implements `Shelves`. `revision` and `exists` bring it up to date."""

    def __init__(self, store: "PostgresStore", path: str) -> None:
        self._store, self._path = store, path
        self._warned = False
        self._seen: tuple[str, int] | None = None
        """The server's `position` that the copy is known to have reached."""

    def revision(self) -> int:
        return self._catch_up()

    def entry_stamps(self) -> dict[str, str]:
        return dict(self._entries("SELECT key, stamp FROM entries INDEXED BY stamps"))

    def exists(self, key: str) -> bool:
        self._catch_up()
        if key.count("/") != 1 or not key.isprintable():
            return False
        query = "SELECT 1 FROM entries WHERE key = ?"
        return bool(self._entries(query, f"{key}/{paths.SKILL_FILE}"))

    def read(self, key: str, *, limit: int) -> bytes:
        if key.split("/")[2:] != [paths.SKILL_FILE]:
            return self._store.read(key, limit=limit)
        query = "SELECT data FROM entries WHERE key = ?"
        if not (found := self._select(query, key) or self._entries(query, key)):
            raise NotFoundError(f"there is no {key}")
        if len(data := bytes(found[0][0])) > limit:
            raise FormatError(f"it has {len(data):,} bytes, past the limit of {limit:,}")
        return data

    def listing(self, folder: str) -> dict[str, float]:
        try:
            return self._store.listing(folder)
        except UnavailableError:
            return {}

    def _entries(self, query: str, *values: object) -> Rows:
        """Select from the copy, and fetch it first if it is new or someone has deleted it."""
        place = self._place()
        if place is None or self._seen is None or place[1] < self._seen[1]:
            self._seen = None
            self._catch_up()
        return self._select(query, *values)

    def _catch_up(self) -> int:
        """Returns the revision that the copy has reached."""
        try:
            if (place := self._store.position()) != self._seen:
                # One thread fetches for all.
                with budget.turn(_fetching.setdefault((os.getpid(), self._path), threading.Lock())):
                    place = place if place == self._place() else self._fetch()
            self._warned = False
        except (BusyError, UnavailableError) as error:
            if (known := self._place()) is None:
                raise
            if not self._warned:
                log.warning("using this machine's copy of the library: %s", describe(error))
            place, self._warned = known, True
        self._seen = place
        return place[1]

    def _fetch(self) -> tuple[str, int]:
        while True:
            # In this order, or another process could move the copy past the position.
            place = self._place()
            born, latest = self._store.position()
            if place == (born, latest):
                return born, latest
            # A repository that was dropped, or restored from a backup, is read afresh.
            seen = place[1] if place and place[0] == born and place[1] < latest else 0
            changes = self._store.ask(_CHANGES, seen, _PAGE)
            after = changes[-1][1] if changes else 0
            more = len(changes) == _PAGE
            new = born, after if more else max(after, latest)
            if self._using(partial(_apply, changes, place, new, afresh=not seen)) and not more:
                return new

    def _place(self) -> tuple[str, int] | None:
        return next(iter(self._select("SELECT born, revision FROM place")), None)

    def _select(self, query: str, *values: object) -> Rows:
        return self._using(lambda database: database.execute(query, values).fetchall())

    def _using(self, job: Callable[[sqlite3.Connection], T]) -> T:
        with _lock:
            key = os.getpid(), self._path
            for _ in range(0 if key in _in_memory else 2):
                try:
                    disk.make_folder(os.path.dirname(self._path))
                    if not os.path.exists(self._path):
                        os.close(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600))
                    with closing(_connect(self._path)) as database:
                        return job(database)
                except (sqlite3.Error, OSError) as error:
                    log.info("rebuilding the copy of the library: %s", describe(error))
                    if "locked" in str(error):
                        break
                    with suppress(OSError):
                        os.unlink(self._path)
            if key not in _in_memory:
                _in_memory[key] = _connect(":memory:")
            return job(_in_memory[key])


def _connect(path: str) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=2.0, isolation_level=None, check_same_thread=False)
    try:
        database.executescript(f"PRAGMA synchronous = OFF; {_SCHEMA}")
    except BaseException:
        database.close()
        raise
    return database


def _apply(
    changes: Rows, old: object, new: tuple[str, int], database: sqlite3.Connection, *, afresh: bool
) -> bool:
    """False if another process has moved the copy on meanwhile."""
    database.execute("BEGIN IMMEDIATE")
    with database:
        if database.execute("SELECT born, revision FROM place").fetchone() != old:
            return False
        if afresh:
            database.execute("DELETE FROM entries")
        for key, _, data in changes:
            database.execute("DELETE FROM entries WHERE key = ?", (key,))
            if data is not None:
                stamp = hashlib.sha256(data).hexdigest()[:24]
                database.execute("INSERT INTO entries VALUES (?, ?, ?)", (key, stamp, data))
        database.execute("INSERT OR REPLACE INTO place VALUES (1, ?, ?)", new)
    return True
