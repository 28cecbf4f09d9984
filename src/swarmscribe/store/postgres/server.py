"""A process's connections to one server. No request waits long, even on one that has frozen."""

import atexit
import os
import random
import re
import socket
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias
from weakref import WeakSet

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ..._base import waiting
from ..._base.failures import (
    NewerFormatError,
    StorageError,
    SwarmscribeError,
    UnavailableError,
    describe,
)
from ..interface import FORMAT_VERSION
from ..location import Address

Connection: TypeAlias = psycopg.Connection[tuple[Any, ...]]
Rows: TypeAlias = list[tuple[Any, ...]]

TIMEOUT = 3.0
"""Seconds to get a connection, and again for an answer, plus one for each MB that is sent."""
MAX_CONNECTIONS = 4
"""The most connections that a process opens, not counting those that hold a lock."""
LIFETIME = 2.0
"""Seconds after which a connection is closed, so that processes take turns at a crowded server."""

_GLANCE = 0.1
"""The seconds to wait in place of `TIMEOUT` after a timeout, until the server answers again."""
_HOST_TIMEOUT = 2
"""Seconds for each of several hosts to answer, unless the user has set `connect_timeout`."""
_ONLY_HOST_TIMEOUT = 10
_WATCH_SECONDS = 0.1
_RETRY_SECONDS = (0.1, 0.3)
_DEFAULTS: dict[str, Any] = {
    "fallback_application_name": "swarmscribe",
    "tcp_user_timeout": 30_000,
    "keepalives_idle": 20,
}
_VARIABLES = {"host": "PGHOST", "port": "PGPORT", "connect_timeout": "PGCONNECT_TIMEOUT"}
_SESSION = (
    "SET default_transaction_isolation = 'read committed'",
    # So that the lock of a curator whose machine has vanished ends within a minute.
    "SET tcp_keepalives_idle = 20",
    "SET tcp_keepalives_interval = 10",
    "SET tcp_keepalives_count = 3",
    "SET idle_in_transaction_session_timeout = '20s'",
)
# Asked of the catalogue itself, since to_regclass answers from a cache that may predate a lock.
_HAS_SCHEMA = "SELECT FROM pg_tables WHERE schemaname = 'swarmscribe' AND tablename = 'format'"
# A failure to connect has no SQLSTATE, so its text is matched. A refused login is permanent, but a
# server that is out of connections is worth trying again.
_REFUSED = re.compile("authentication|does not exist|pg_hba|no password|permission denied|invalid ")
_CROWDED = re.compile("too many (clients|connections)|connection slots are reserved")

_jitter = random.SystemRandom()  # The global generator may be seeded by the user.
_servers: dict[Address, "Server"] = {}
_opened: WeakSet[Connection] = WeakSet()
_inherited: list[Connection] = []
"""A parent process's connections, which must stay referenced until this process exits."""


class _BrokenError(UnavailableError):
    """The connection failed at once, as happens to one from before the server restarted."""


class _CrowdedError(UnavailableError):
    """The server has no connection to spare."""


def server_at(address: Address) -> "Server":
    return _servers.get(address) or _servers.setdefault(address, Server(address))


class Server:
    """A pool of connections, which still works if the server grants only one.

    A lock belongs to a connection, so the thread that holds one sends every request on that
    connection. Other threads use it only if the server gives them no other.
    """

    def __init__(self, address: Address) -> None:
        self._address, self._connector = address, _Connector(address)
        # The mutex is entered directly, as Ctrl-C in `Condition.__enter__` can leave it held.
        self._mutex = threading.RLock()
        self._changed = threading.Condition(self._mutex)
        self._expiries: dict[Connection, float] = {}  # Of every open connection.
        self._idle: list[Connection] = []
        self._waiting: deque[int] = deque()
        self._deadlines: dict[Connection, float] = {}
        self._locks: dict[str, tuple[int, Connection]] = {}
        self._connecting = self._watching = self._suspect = False
        self._failure: SwarmscribeError | None = None
        self._next_attempt = 0.0

    def ask(self, query: str, values: Sequence[object] = (), *, size: int = 0) -> Rows:
        """Send a request. It must be safe to repeat, unless this thread holds a lock."""
        try:
            with self.connection() as connection:
                return self.ask_on(connection, query, values, size=size)
        except _BrokenError:
            with self.connection() as connection:
                return self.ask_on(connection, query, values, size=size)

    def ask_on(
        self, connection: Connection, query: str, values: Sequence[object] = (), *, size: int = 0
    ) -> Rows:
        if (allowed := min(TIMEOUT + size / 1e6, waiting.left())) <= 0:
            raise self._late()
        with self._mutex:
            self._deadlines[connection] = time.monotonic() + allowed
        try:
            with waiting.spending():
                cursor = connection.execute(query, values)
            self._suspect = False
            return cursor.fetchall() if cursor.description else []
        except psycopg.Error as error:
            self._connector.start_over()
            if connection not in self._deadlines:
                raise self._late() from None
            raise self._connector.translated(error, connection.closed) from None
        finally:
            with self._mutex:
                self._deadlines.pop(connection, None)

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        with waiting.spending():
            connection = self._take()
        try:
            yield connection
        finally:
            with self._mutex:
                self._idle.append(connection)
                if connection.closed or connection.pgconn.transaction_status:
                    # Whatever broke this connection has most likely broken the idle ones too.
                    self._close({connection, *self._unlocked(self._idle)})
                self._changed.notify_all()

    def try_lock(self, name: str) -> bool:
        """Take an advisory lock for this thread, if it is free. It ends with its connection."""
        with self.connection() as connection:
            query = "SELECT pg_try_advisory_lock(hashtextextended(%s, 0))"
            try:
                if taken := bool(self.ask_on(connection, query, (name,))[0][0]):
                    with self._mutex:
                        self._locks[name] = threading.get_ident(), connection
            except KeyboardInterrupt:  # The server may have granted it.
                connection.close()
                raise
            return taken

    @property
    def is_silent(self) -> bool:
        """Whether the last request timed out, and none has been answered since."""
        return self._suspect

    def holds(self, name: str) -> bool:
        """Whether this thread has taken the lock."""
        return self._locks.get(name, (None,))[0] == threading.get_ident()

    def unlock(self, name: str) -> None:
        released = False
        try:
            with suppress(StorageError):
                query = "SELECT pg_advisory_unlock(hashtextextended(%s, 0))"
                released = bool(self.ask(query, (name,)))
        finally:
            with self._mutex:
                _, connection = self._locks.pop(name)
                if not released:  # Ending the connection ends the lock too.
                    _hang_up(connection)
                    self._close({connection}.intersection(self._idle))
                self._changed.notify_all()

    def close_idle(self) -> None:
        with self._mutex:
            self._close(set(self._idle))

    def _take(self) -> Connection:
        me, started, tried = threading.get_ident(), time.monotonic(), False
        with self._mutex:
            self._waiting.append(me)  # Threads queue up, or a busy one could starve the rest.
            try:
                while (connection := self._free_for(me)) is None:
                    refusal = self._failure if tried and not self._connecting else None
                    crowded = isinstance(self._failure, _CrowdedError)
                    if refusal and not crowded and not self._expiries:
                        raise type(refusal)(*refusal.args)
                    if crowded or not refusal:
                        self._open_another()
                    tried = tried or self._connecting
                    waited = time.monotonic() - started
                    full = _GLANCE if self._suspect else TIMEOUT + self._connector.failover_seconds
                    if (left := min(full, waiting.left()) - waited) <= 0:
                        self._suspect |= waited >= TIMEOUT and not self._expiries
                        raise _CrowdedError(str(self._failure)) if crowded else self._late()
                    self._changed.wait(min(left, _WATCH_SECONDS) if crowded else left)
                self._idle.remove(connection)
                return connection
            finally:
                self._waiting.remove(me)
                self._changed.notify_all()

    def _free_for(self, thread: int) -> Connection | None:
        """The idle connection that a waiting thread may take now, if there is one."""
        holders = dict(self._locks.values())
        if (own := holders.get(thread)) is not None:
            if own not in self._expiries:
                raise UnavailableError(f"the connection to {self._address.shown} was lost")
            return own if own in self._idle else None
        if thread != next(other for other in self._waiting if other not in holders):
            return None
        usable = self._unlocked(self._idle)
        if self._failure and not self._unlocked(self._expiries):
            wanted = {holders.get(other) for other in self._waiting}  # A lock's holder goes first.
            usable = [connection for connection in self._idle if connection not in wanted]
        return usable[-1] if usable else None

    def _unlocked(self, connections: Iterable[Connection]) -> list[Connection]:
        locked = [connection for _, connection in self._locks.values()]
        return [connection for connection in connections if connection not in locked]

    def _open_another(self) -> None:
        """Open a connection if one is needed, in a thread, since a name lookup has no timeout."""
        if (
            not (self._connecting or self._unlocked(self._idle))
            and len(self._unlocked(self._expiries)) < MAX_CONNECTIONS
            and time.monotonic() >= self._next_attempt
        ):
            threading.Thread(target=self._connect, name="swarmscribe-connect", daemon=True).start()
            self._connecting = True

    def _connect(self) -> None:
        started, connection, failure = time.monotonic(), None, None
        try:
            connection = self._connector.connect()
        except SwarmscribeError as error:
            failure = error
        with self._mutex:
            self._connecting, self._failure = False, failure
            if isinstance(failure, _CrowdedError):
                self._next_attempt = time.monotonic() + _jitter.uniform(*_RETRY_SECONDS)
            if connection is None:
                timed_out = time.monotonic() - started >= _HOST_TIMEOUT
                self._suspect |= timed_out and not self._expiries
            else:
                self._suspect = False
                self._expiries[connection] = time.monotonic() + LIFETIME
                self._idle.append(connection)
            watches = bool(self._expiries) and not self._watching
            self._watching |= watches
            self._changed.notify_all()
        if watches:
            self._watch()

    def _watch(self) -> None:
        """Close old connections, and end overdue requests, for as long as any is open."""
        while True:
            time.sleep(_WATCH_SECONDS)
            with self._mutex:
                now = time.monotonic()
                for connection, deadline in list(self._deadlines.items()):
                    if now >= deadline:
                        del self._deadlines[connection]
                        self._suspect = True
                        _hang_up(connection)  # This wakes the thread that waits on it.
                self._close({c for c in self._unlocked(self._idle) if now >= self._expiries[c]})
                if not self._expiries:
                    self._watching = False
                    return

    def _close(self, idle: set[Connection]) -> None:
        for connection in idle:
            self._idle.remove(connection)
            del self._expiries[connection]
            connection.close()
            self._changed.notify_all()

    def _late(self) -> UnavailableError:
        return UnavailableError(f"{self._address.shown} did not answer in time")


def _hang_up(connection: Connection) -> None:
    with (
        suppress(OSError, psycopg.Error),
        socket.socket(fileno=socket.dup(connection.fileno())) as wire,
    ):
        wire.shutdown(socket.SHUT_RDWR)


class _Connector:
    """Opens connections. It tries first the host that answered last."""

    def __init__(self, address: Address) -> None:
        self._address = address
        in_url = {key: str(value) for key, value in conninfo_to_dict(address.url).items()}
        given = {k: os.environ[name] for k, name in _VARIABLES.items() if os.getenv(name)} | in_url
        lists = {key: given.get(key, "").split(",") for key in ("host", "hostaddr", "port")}
        self._lists = {key: items for key, items in lists.items() if len(items) > 1}
        spare = max(map(len, lists.values())) - 1
        timeout = given.get("connect_timeout", str(_HOST_TIMEOUT if spare else _ONLY_HOST_TIMEOUT))
        self._options = _DEFAULTS | in_url | {"connect_timeout": timeout, "client_encoding": "utf8"}
        self._first = 0
        self.failover_seconds = 0.0
        """The time that it takes to get past every host but the last, if they are all silent."""
        with suppress(ValueError):  # If it is not a number, the first connection reports that.
            self.failover_seconds = spare * max(_HOST_TIMEOUT, float(timeout))

    def connect(self) -> Connection:
        """A connection whose schema is ready. Raises a `SwarmscribeError` for any failure."""
        first, connection = self._first, None
        order = {k: ",".join(items[first:] + items[:first]) for k, items in self._lists.items()}
        try:
            options: dict[str, Any] = self._options | order
            connection = psycopg.connect(autocommit=True, **options)
            _opened.add(connection)
            _prepare_schema(connection)
            self._first = self._place_of(connection)
        except Exception as error:
            failure = self.translated(error, connection is None or connection.closed)
            if connection is not None:
                connection.close()
            raise failure from None
        return connection

    def start_over(self) -> None:
        """Go back to the URL's own order of hosts, since the one in use has failed."""
        self._first = 0

    def translated(self, error: Exception, disconnected: bool) -> SwarmscribeError:
        if isinstance(error, SwarmscribeError):
            return error
        said = describe(Exception(self._address.clean(str(error))))
        kind: type[StorageError] = StorageError
        if isinstance(error, psycopg.OperationalError | psycopg.errors.ReadOnlySqlTransaction):
            kind = UnavailableError
            if disconnected and _REFUSED.search(str(error)):
                kind = StorageError
            elif disconnected:
                kind = _CrowdedError if _CROWDED.search(str(error)) else _BrokenError
        return kind(f"{self._address.shown} failed: {said}")

    def _place_of(self, connection: Connection) -> int:
        """Which of the URL's hosts a connection leads to."""
        info = connection.info
        used = {"host": info.host, "hostaddr": info.hostaddr, "port": str(info.port)}
        for place, values in enumerate(zip(*self._lists.values(), strict=False)):
            if all(v in ("", used[key]) for key, v in zip(self._lists, values, strict=True)):
                return place
        return 0


def _prepare_schema(connection: Connection) -> None:
    """Make the schema on first use, and refuse one that is newer."""
    connection.execute("; ".join(_SESSION))
    if connection.execute(_HAS_SCHEMA).fetchone() is None:
        with connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock(hashtextextended('swarmscribe', 0))")
            if connection.execute(_HAS_SCHEMA).fetchone() is None:
                # IF NOT EXISTS would still need the right to create schemas.
                found = connection.execute("SELECT FROM pg_namespace WHERE nspname = 'swarmscribe'")
                if found.fetchone() is None:
                    connection.execute("CREATE SCHEMA swarmscribe")
                connection.execute(Path(__file__).with_name("schema.sql").read_bytes())
    [(version,)] = connection.execute("SELECT max(version) FROM swarmscribe.format").fetchall()
    if version is None:
        raise StorageError(f"swarmscribe.format is empty: it should hold {FORMAT_VERSION}")
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"the database has format version {version}, newer than the {FORMAT_VERSION} that "
            "this release reads: upgrade swarmscribe"
        )


def _leave_the_parents() -> None:
    """In a forked child, let go of the parent's connections without closing them.

    The child's copy of a socket would keep the parent's lock alive after the parent dies, and a
    proper close would end the parent's session. So each is pointed at the null device.
    """
    nothing = os.open(os.devnull, os.O_RDWR)
    for connection in _opened:
        with suppress(psycopg.Error):
            os.dup2(nothing, connection.fileno(), inheritable=False)
    os.close(nothing)
    _inherited.extend(_opened)
    _opened.clear()
    _servers.clear()


@atexit.register
def _close_all() -> None:
    for server in list(_servers.values()):
        server.close_idle()
    for connection in _inherited:
        connection.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_the_parents)
