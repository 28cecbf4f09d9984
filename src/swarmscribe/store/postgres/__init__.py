"""The store as rows of a PostgreSQL database that many machines share. See `schema.sql`."""

import json
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Literal

import attrs

from ..._base.disk import MAX_LINE_BYTES, OVERLONG_LINE
from ..._base.failures import BusyError, ChangedError, FormatError, NotFoundError, StorageError
from ..._base.waiting import Patience
from .. import paths
from ..files import check_key
from ..interface import Contents, Replacement
from ..location import Address, Location
from .mirror import Mirror
from .outbox import Outbox
from .server import Rows, server_at

_PAGE = 2000
_PROGRESS_SECONDS = 1.0
_RECORD = "INSERT INTO swarmscribe.documents VALUES (%s, %s, %s) ON CONFLICT DO NOTHING"
_LISTING = """
    SELECT key, extract(epoch FROM changed)::float8 FROM (
        SELECT repo, key, changed FROM swarmscribe.documents
        UNION ALL SELECT repo, log, changed FROM swarmscribe.logs
    ) everything WHERE repo = %s
"""
# The rows that are replaced stay locked from their check to the change, so no edit comes between.
_CHANGE = """
    SELECT swarmscribe.change(%s, %s, %s, %s, %b::bytea[], %s) WHERE (
        SELECT count(*) FROM (
            SELECT FROM swarmscribe.documents d
            JOIN unnest(%s::text[], %b::bytea[]) AS expected (key, data) USING (key, data)
            WHERE repo = %s FOR UPDATE OF d
        ) unchanged
    ) = %s
"""

_queues: dict[tuple[int, "_RepositoryLock"], "_LocalQueue"] = {}


class PostgresStore:
    """Implements `Store`."""

    def __init__(self, location: Location, address: Address) -> None:
        self._location, self._address, self._repo = location, address, location.fingerprint
        self._outbox = Outbox(address, self._repo, str(location.folder / "spool"))
        self._lock = _RepositoryLock(address, self._repo, "library")

    def enqueue(self, ids: Iterable[str], text: str, *, capacity: int) -> str | None:
        return self._outbox.enqueue(ids, text, capacity)

    def queued(self) -> list[str]:
        self._outbox.deliver()
        query = "SELECT key FROM swarmscribe.queue WHERE repo = %s ORDER BY key"
        return [key for (key,) in self.ask(query)]

    def read(self, key: str, *, limit: int) -> bytes:
        query = """SELECT length(data), CASE WHEN length(data) <= %s THEN data END
            FROM swarmscribe.documents WHERE repo = %s AND key = %s"""
        found = server_at(self._address).ask(query, (limit, self._repo, _key(key)))
        if not found:
            raise NotFoundError(f"there is no {key}")
        if found[0][1] is None:
            raise FormatError(f"it has {found[0][0]:,} bytes, past the limit of {limit:,}")
        return bytes(found[0][1])

    def append(self, log: str, line: str) -> None:
        self._outbox.append(_key(log), line)

    def flush(self) -> bool:
        return self._outbox.deliver(candidates=False)

    def tail(self, log: str, cursor: int = 0, *, limit: int | None = None) -> tuple[list[str], int]:
        self.flush()
        query = f"""SELECT number, CASE WHEN octet_length(line) <= {MAX_LINE_BYTES} THEN line END
            FROM swarmscribe.lines WHERE repo = %s AND log = %s AND number > %s
            ORDER BY number LIMIT %s"""
        lines: list[str] = []
        while size := _PAGE if limit is None else min(_PAGE, limit - len(lines)):
            page = self.ask(query, _key(log), cursor, size)
            lines += [OVERLONG_LINE if line is None else line for _, line in page]
            cursor = page[-1][0] if page else cursor
            if len(page) < size:
                break
        return lines, cursor

    def exists(self, key: str) -> bool:
        if not self._lock.is_held:  # An editor asks this often, while others wait for it.
            self._outbox.deliver(candidates=key == paths.CANDIDATES)
        if not _is_text(check_key(key)):
            return False
        condition = "key >= %s AND key < %s || '0' AND (key = %s OR key > %s || '/')"
        return bool(self.ask(f"{_LISTING} AND {condition} LIMIT 1", *[key] * 4))

    def listing(self, folder: str) -> dict[str, float]:
        return self._listed(f"{_key(folder)}/", f"{folder}0")

    def entry_stamps(self) -> dict[str, str]:
        query = """SELECT key, revision::text FROM swarmscribe.entry_changes
            JOIN swarmscribe.documents USING (repo, key) WHERE repo = %s"""
        return dict(self.ask(query))

    def revision(self) -> int:
        return self.position()[1]

    @contextmanager
    def editing(self, *, patience: float, on_full_disk: bool = False) -> Iterator[None]:
        with self.unchanging(patience=patience):
            if (identity := self._location.identity) is not None:
                data = json.dumps({"repository": identity}).encode() + b"\n"
                self.ask(_RECORD, paths.REPOSITORY_FILE, data)
            yield

    def unchanging(self, *, patience: float) -> AbstractContextManager[None]:
        return self._lock.held(patience, self.revision)

    def learning(self, *, patience: float) -> AbstractContextManager[None]:
        return _RepositoryLock(self._address, self._repo, "learning").held(patience, lambda: 0)

    def has_room(self) -> bool:
        return True  # Deleting rows frees no room at once, so the order makes no difference.

    def commit(
        self,
        moves: Sequence[tuple[str, str]],
        puts: Sequence[tuple[str, bytes]],
        line: str,
        replaced: Sequence[Replacement] = (),
    ) -> None:
        backups = [(old.backup, old.expected) for old in replaced]
        self._change(moves, [*backups, *puts], [line], replaced)

    def delete(self, keys: Iterable[str]) -> None:
        doomed = [_key(key) for key in keys]
        for start in range(0, len(doomed), _PAGE):
            for table, column in (("documents", "key"), ("logs", "log")):
                query = f"DELETE FROM swarmscribe.{table} WHERE repo = %s AND {column} = ANY (%s)"
                self._as_editor(query, doomed[start : start + _PAGE])

    def shelves(self) -> Mirror:
        return Mirror(self, str(self._location.folder / "entries-v1.sqlite"))

    def fingerprints(self) -> list[str]:
        query = """SELECT repo FROM swarmscribe.documents
            UNION SELECT repo FROM swarmscribe.logs ORDER BY 1"""
        return [repo for (repo,) in server_at(self._address).ask(query)]

    def contents(self) -> Contents:
        self._outbox.deliver()
        logs = {log for (log,) in self.ask("SELECT log FROM swarmscribe.logs WHERE repo = %s")}
        return Contents(
            [key for key in self._listed("", "\U0010ffff") if key not in logs], sorted(logs)
        )

    def load(self, puts: Sequence[tuple[str, bytes]], lines: Mapping[str, Sequence[str]]) -> None:
        self._change([], puts, [])
        for log, added in lines.items():
            texts = [line.replace("\0", "\ufffd") for line in added]  # A power cut leaves zeros.
            self._as_editor("SELECT swarmscribe.append(%s, %s, NULL, %s)", _key(log), texts)

    def position(self) -> tuple[str, int]:
        found = self.ask("SELECT born, revision FROM swarmscribe.repositories WHERE repo = %s")
        return (found[0][0], found[0][1]) if found else ("", 0)

    def ask(self, query: str, *values: object, size: int = 0) -> Rows:
        """Run a query, with the repository as its first parameter and `values` as the rest."""
        return server_at(self._address).ask(query, (self._repo, *values), size=size)

    def _listed(self, after: str, before: str) -> dict[str, float]:
        found: dict[str, float] = {}
        query = f"{_LISTING} AND key > %s AND key < %s ORDER BY key LIMIT {_PAGE}"
        while True:
            found.update(page := self.ask(query, after, before))
            if len(page) < _PAGE:
                return found
            after = page[-1][0]

    def _change(
        self,
        moves: Sequence[tuple[str, str]],
        puts: Sequence[tuple[str, bytes]],
        lines: list[str],
        replaced: Sequence[Replacement] = (),
    ) -> None:
        sources, targets = ([_key(move[side]) for move in moves] for side in (0, 1))
        keys, data = [_key(key) for key, _ in puts], [data for _, data in puts]
        origins, expected = [old.origin for old in replaced], [old.expected for old in replaced]
        check = (origins, expected, self._repo, len(replaced))
        size = sum(map(len, data + expected))
        if not self._as_editor(_CHANGE, sources, targets, keys, data, lines, *check, size=size):
            raise ChangedError(" or ".join(origins))

    def _as_editor(self, query: str, *values: object, size: int = 0) -> Rows:
        if not self._lock.is_held:
            raise StorageError("only the thread that is editing may change the library")
        return self.ask(query, *values, size=size)


def _is_text(key: str) -> bool:
    return key.encode(errors="replace").decode() == key


def _key(key: str) -> str:
    if not _is_text(check_key(key)):
        raise NotFoundError(f"{key!r:.120} is not a name that the database can hold")
    return key


@attrs.frozen
class _RepositoryLock:
    """A lock on the server. Across all machines, one thread holds it at a time."""

    address: Address
    repo: str
    purpose: Literal["library", "learning"]

    @property
    def is_held(self) -> bool:
        """Whether this thread holds the lock."""
        return server_at(self.address).holds(self._name)

    @contextmanager
    def held(self, seconds: float, revision: Callable[[], int]) -> Iterator[None]:
        """Hold the lock. Raises `BusyError` after `seconds` with no new revision or handover."""
        turn, server = (
            _queues.setdefault((os.getpid(), self), _LocalQueue()),
            server_at(self.address),
        )
        patience, pause = Patience(self, seconds), 0.002
        patience.note((revision(), turn.handovers))

        def check_progress() -> None:
            patience.note((revision(), turn.handovers))
            if not patience.left:
                raise BusyError(
                    f"the {self.purpose} lock of {self.repo} on {self.address.shown} has been held "
                    f"for {patience.waited:.1f} s by another process or thread; "
                    "if that one is stopped, resume or end it"
                )

        while not turn.lock.acquire(timeout=min(patience.left, _PROGRESS_SECONDS)):
            check_progress()
        try:
            while not server.try_lock(self._name):
                check_progress()
                time.sleep(pause := min(pause * 1.5, 0.1))
            turn.handovers += 1
            yield
        finally:
            try:
                if self.is_held:  # False if taking the lock failed, and in a forked child.
                    server.unlock(self._name)
            finally:
                turn.lock.release()

    @property
    def _name(self) -> str:
        return f"swarmscribe {self.purpose} {self.repo}"


@attrs.define
class _LocalQueue:
    """Lets one thread of a process poll for the lock at a time, so other requests get through."""

    lock: threading.Lock = attrs.field(factory=threading.Lock)
    handovers: int = 0
    """How often this process has got the lock. Its waiting threads count a change as progress."""
