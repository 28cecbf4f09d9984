"""This machine's copy of the entries, from which recall works, also while the server is away."""

import hashlib
import os
import threading
from collections.abc import Callable
from functools import partial
from typing import Protocol, TypeVar

from ..._base import waiting
from ..._base.cache import Cache, Connection, Schema, transaction
from ..._base.failures import BusyError, FormatError, NotFoundError, UnavailableError, describe
from ..._base.reporting import log
from ..._base.threads import hold_across_forks
from .. import paths
from .server import Rows

T = TypeVar("T")

_PAGE = 100
_PATIENCE = 2.0
# Earlier releases made these tables without a version. Such a copy is kept, because the server may
# be away when it is next needed.
_TABLES = (
    "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, stamp TEXT, data BLOB)",
    "CREATE INDEX IF NOT EXISTS stamps ON entries (key, stamp)",
    "CREATE TABLE IF NOT EXISTS place (only INTEGER PRIMARY KEY, born TEXT, revision INTEGER)",
)
_CHANGES = """
    SELECT c.key, c.revision, d.data
    FROM swarmscribe.entry_changes c LEFT JOIN swarmscribe.documents d USING (repo, key)
    WHERE c.repo = %s AND c.revision > %s ORDER BY c.revision LIMIT %s
"""

_lock = threading.Lock()
hold_across_forks(_lock)
_fetching: dict[tuple[int, str], threading.Lock] = {}
_caches: dict[tuple[int, str], Cache] = {}


class Origin(Protocol):
    """What a mirror needs from the store that it copies."""

    def position(self) -> tuple[str, int]:
        """When the repository was created on the server, and its latest revision."""

    def ask(self, query: str, *values: object) -> Rows:
        """Run a query whose first parameter is the repository."""

    def read(self, key: str, *, limit: int) -> bytes: ...

    def listing(self, folder: str) -> dict[str, float]: ...


class Mirror:
    """Implements `WatchedShelves`. `revision` and `exists` bring it up to date."""

    def __init__(self, origin: Origin, path: str) -> None:
        self._origin, self._path = origin, path
        self._warned = False
        self._seen: tuple[str, int] | None = None
        """The server's `position` that the copy is known to have reached."""

    def revision(self) -> int:
        return self._catch_up()

    def entry_stamps(self) -> dict[str, str]:
        return dict(self._entries("SELECT key, stamp FROM entries INDEXED BY stamps"))

    def entry_stamp(self, key: str) -> str | None:
        found = self._entries("SELECT stamp FROM entries WHERE key = ?", key)
        return found[0][0] if found else None

    def changed_entries(self, since: int) -> set[str] | None:
        query = """SELECT key FROM swarmscribe.entry_changes
            WHERE repo = %s AND revision > %s LIMIT %s"""
        try:
            keys = {key for (key,) in self._origin.ask(query, since, _PAGE)}
        except (BusyError, UnavailableError):
            return None
        return keys if 0 < len(keys) < _PAGE else None

    def exists(self, key: str) -> bool:
        self._catch_up()
        if key.count("/") != 1 or not key.isprintable():
            return False
        query = "SELECT 1 FROM entries WHERE key = ?"
        return bool(self._entries(query, f"{key}/{paths.SKILL_FILE}"))

    def read(self, key: str, *, limit: int) -> bytes:
        if key.split("/")[2:] != [paths.SKILL_FILE]:
            return self._origin.read(key, limit=limit)
        query = "SELECT data FROM entries WHERE key = ?"
        if not (found := self._select(query, key) or self._entries(query, key)):
            raise NotFoundError(f"there is no {key}")
        if len(data := bytes(found[0][0])) > limit:
            raise FormatError(f"it has {len(data):,} bytes, past the limit of {limit:,}")
        return data

    def listing(self, folder: str) -> dict[str, float]:
        try:
            return self._origin.listing(folder)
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
            if (place := self._origin.position()) != self._seen:
                # One thread fetches the changes, and the others wait for it.
                with waiting.turn(
                    _fetching.setdefault((os.getpid(), self._path), threading.Lock())
                ):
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
            # Read the copy's revision first, or another process could move it past the server's.
            place = self._place()
            born, latest = self._origin.position()
            if place == (born, latest):
                return born, latest
            # A repository that was dropped, or restored from a backup, is read afresh.
            seen = place[1] if place and place[0] == born and place[1] < latest else 0
            changes = self._origin.ask(_CHANGES, seen, _PAGE)
            after = changes[-1][1] if changes else 0
            more = len(changes) == _PAGE
            new = born, after if more else max(after, latest)
            if self._using(partial(_apply, changes, place, new, afresh=not seen)) and not more:
                return new

    def _place(self) -> tuple[str, int] | None:
        return next(iter(self._select("SELECT born, revision FROM place")), None)

    def _select(self, query: str, *values: object) -> Rows:
        return self._using(lambda database: database.execute(query, values).fetchall())

    def _using(self, job: Callable[[Connection], T]) -> T:
        with _lock:
            if (key := (os.getpid(), self._path)) not in _caches:
                _caches[key] = Cache(self._path, Schema(1, _TABLES), patience=_PATIENCE)
            return _caches[key].use(job)


def _apply(
    changes: Rows, old: object, new: tuple[str, int], database: Connection, *, afresh: bool
) -> bool:
    """Write changes to the copy. Returns False if another process has updated it meanwhile."""
    with transaction(database):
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
