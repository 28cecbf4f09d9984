"""Opening a connection to whichever of a URL's hosts answers, and naming what goes wrong."""

import os
import re
from contextlib import suppress
from typing import Any, TypeAlias
from weakref import WeakSet

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ..._base.failures import StorageError, SwarmscribeError, UnavailableError, describe
from ..location import Address
from . import schema

HOST_TIMEOUT = 2
"""Seconds for each of several hosts to answer, unless the user has set `connect_timeout`."""

Connection: TypeAlias = psycopg.Connection[tuple[Any, ...]]

_ONLY_HOST_TIMEOUT = 10
_DEFAULTS: dict[str, Any] = {
    "fallback_application_name": "swarmscribe",
    "tcp_user_timeout": 30_000,
    "keepalives_idle": 20,
}
_VARIABLES = {"host": "PGHOST", "port": "PGPORT", "connect_timeout": "PGCONNECT_TIMEOUT"}
# A failure to connect has no SQLSTATE, so its text is matched. A refused login is permanent, but a
# server that is out of connections is worth trying again.
_REFUSED = re.compile("authentication|does not exist|pg_hba|no password|permission denied|invalid ")
_CROWDED = re.compile("too many (clients|connections)|connection slots are reserved")


class BrokenError(UnavailableError):
    """The connection failed at once, as happens to one from before the server restarted."""


class CrowdedError(UnavailableError):
    """The server has no connection to spare."""


class Connector:
    """Opens connections. It tries first the host that answered last."""

    def __init__(self, address: Address) -> None:
        self._address = address
        in_url = {key: str(value) for key, value in conninfo_to_dict(address.url).items()}
        given = {k: os.environ[name] for k, name in _VARIABLES.items() if os.getenv(name)} | in_url
        lists = {key: given.get(key, "").split(",") for key in ("host", "hostaddr", "port")}
        self._lists = {key: items for key, items in lists.items() if len(items) > 1}
        spare = max(map(len, lists.values())) - 1
        timeout = given.get("connect_timeout", str(HOST_TIMEOUT if spare else _ONLY_HOST_TIMEOUT))
        self._options = _DEFAULTS | in_url | {"connect_timeout": timeout, "client_encoding": "utf8"}
        self._first = 0
        self.failover_seconds = 0.0
        """The time that it takes to get past every host but the last, if they are all silent."""
        with suppress(ValueError):  # If it is not a number, the first connection reports that.
            self.failover_seconds = spare * max(HOST_TIMEOUT, float(timeout))

    def connect(self) -> Connection:
        """A connection whose schema is ready. Raises a `SwarmscribeError` for any failure."""
        first, connection = self._first, None
        order = {k: ",".join(items[first:] + items[:first]) for k, items in self._lists.items()}
        try:
            options: dict[str, Any] = self._options | order
            connection = psycopg.connect(autocommit=True, **options)
            _every.add(connection)
            schema.prepare(connection)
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
                kind = CrowdedError if _CROWDED.search(str(error)) else BrokenError
        return kind(f"{self._address.shown} failed: {said}")

    def _place_of(self, connection: Connection) -> int:
        """Which of the URL's hosts a connection leads to."""
        info = connection.info
        used = {"host": info.host, "hostaddr": info.hostaddr, "port": str(info.port)}
        for place, values in enumerate(zip(*self._lists.values(), strict=False)):
            if all(v in ("", used[key]) for key, v in zip(self._lists, values, strict=True)):
                return place
        return 0


_every: WeakSet[Connection] = WeakSet()
inherited: list[Connection] = []
"""A parent process's connections, which must stay referenced until this process exits."""


def leave_the_parents() -> None:
    """In a forked child, let go of the parent's connections without closing them.

    The child's copy of a socket would keep the parent's lock alive after the parent dies, and a
    proper close would end the parent's session. So each is pointed at the null device.
    """
    nothing = os.open(os.devnull, os.O_RDWR)
    for connection in _every:
        with suppress(psycopg.Error):
            os.dup2(nothing, connection.fileno(), inheritable=False)
    os.close(nothing)
    inherited.extend(_every)
    _every.clear()
