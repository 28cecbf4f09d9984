"""A SQLite file that is only ever a cache, so it is rebuilt whenever it is damaged."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypeVar

from . import disk
from .disk import StrPath
from .failures import BusyError, describe
from .reporting import log

if TYPE_CHECKING:
    import sqlite3

T = TypeVar("T")
Connection: TypeAlias = "sqlite3.Connection"

# SQLite forbids using, or even closing, a connection to a file that came through a fork.
_inherited: list[Connection] = []


class Schema(NamedTuple):
    """The statements that set up a new cache. A file of any other version is rebuilt."""

    version: int
    statements: tuple[str, ...]


class Cache:
    """Runs jobs on a file, or in memory from the moment that the file proves unusable.

    It is not thread-safe: use it under a lock that is held across forks.

    Args:
        path: The file, which is created on first use. With None, the cache is in memory.
        schema: What a new cache holds.
        patience: The seconds to wait for another process that has locked the file.
        keep_open: Whether to keep the file open between jobs.
        before_fallback: Is told why the file is unusable, and may raise to prevent the move to
            memory. The reason is a `BusyError` if the file is only locked.
    """

    _connection: "Connection | None" = None
    _in_memory = False
    _pid = _inode = 0

    def __init__(
        self,
        path: StrPath | None,
        schema: Schema,
        *,
        patience: float,
        keep_open: bool = False,
        before_fallback: Callable[[Exception], None] = lambda reason: None,
    ) -> None:
        self._path, self._schema, self._patience = path, schema, patience
        self._keep_open, self._before_fallback = keep_open, before_fallback

    def __del__(self) -> None:
        self._close()

    def use(self, job: Callable[[Connection], T]) -> T:
        """Run `job`, and run it again on an empty cache if this one turns out to be damaged.

        A job reports damage that SQLite cannot see with a `ValueError`, `TypeError` or
        `LookupError`, which is what reading nonsense usually raises anyway.
        """
        if self._in_memory and self._connection:
            return job(self._connection)
        for is_last_try in (False, True) if self._path is not None else ():
            try:
                return job(self._open_file())
            except (_sqlite().Error, OSError, ValueError, TypeError, LookupError) as error:
                # The low byte of an extended error code is the primary code.
                if getattr(error, "sqlite_errorcode", 0) & 0xFF == _sqlite().SQLITE_BUSY:
                    self._close()  # The file is sound, so it is left to the process that has it.
                    busy = BusyError(f"another process has held {self._path} for too long")
                    self._before_fallback(busy)
                    break
                log.info("rebuilding %s: %s", self._path, describe(error))
                self.discard()
                if is_last_try:
                    self._before_fallback(error)
            finally:
                if not self._keep_open:
                    self._close()
        try:
            self._in_memory = True
            return job(self._connect(":memory:"))
        except BaseException:
            self._close()  # The fault was not in the file, so the next job tries the file again.
            raise

    def recover(self, connection: Connection, error: Exception) -> None:
        """Deal with an error as `use` does, for a caller that has kept a job's connection."""

        def fail(current: Connection) -> None:
            if current is connection:
                raise error

        self.use(fail)

    def discard(self) -> None:
        """Forget everything, in memory and on disk."""
        self._close()
        for suffix in ("", "-journal") if self._path is not None else ():
            with suppress(OSError):
                os.unlink(f"{self._path}{suffix}")

    def close_if_replaced(self) -> None:
        """Let go of an open file that someone has deleted or rebuilt."""
        with suppress(OSError):
            if self._in_memory or os.stat(str(self._path)).st_ino == self._inode:
                return
        self._close()

    def _open_file(self) -> Connection:
        if self._connection and self._pid == os.getpid():
            return self._connection
        self._close()
        if not os.path.exists(path := str(self._path)):
            disk.make_folder(os.path.dirname(path))
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))  # SQLite would use 0644.
        self._pid, self._inode = os.getpid(), os.stat(path).st_ino
        return self._connect(path)

    def _connect(self, path: str) -> Connection:
        connection: Connection = _sqlite().connect(
            path, timeout=self._patience, isolation_level=None, check_same_thread=False
        )
        try:
            _set_up(connection, self._schema)
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection

    def _close(self) -> None:
        if self._connection and (self._in_memory or self._pid == os.getpid()):
            self._connection.close()
        elif self._connection:
            _inherited.append(self._connection)
        self._connection, self._in_memory = None, False


@contextmanager
def transaction(connection: Connection) -> Iterator[None]:
    """Keep other writers out during a `with` block, and save all of its changes or none."""
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def _sqlite() -> ModuleType:
    import sqlite3  # It is slow to import, and many programs never open a cache.

    return sqlite3


def _set_up(connection: Connection, schema: Schema) -> None:
    def version() -> int:
        return int(connection.execute("PRAGMA user_version").fetchone()[0])

    connection.execute("PRAGMA synchronous = OFF")
    if version() == 0:
        with transaction(connection):
            if version() == 0:  # Another process may have set it up while this one waited.
                for statement in (*schema.statements, f"PRAGMA user_version = {schema.version}"):
                    connection.execute(statement)
    if (found := version()) != schema.version:
        raise ValueError(f"it has version {found}, not {schema.version}")
