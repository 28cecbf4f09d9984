"""Making the schema on first use, and refusing one that is newer."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..._base.failures import NewerFormatError, StorageError
from ..interface import FORMAT_VERSION

if TYPE_CHECKING:
    from psycopg import Connection

# Asked of the catalogue itself, since to_regclass answers from a cache that may predate a lock.
_EXISTS = "SELECT FROM pg_tables WHERE schemaname = 'swarmscribe' AND tablename = 'format'"
_SESSION = (
    "SET default_transaction_isolation = 'read committed'",
    # So that the lock of a curator whose machine has vanished ends within a minute.
    "SET tcp_keepalives_idle = 20",
    "SET tcp_keepalives_interval = 10",
    "SET tcp_keepalives_count = 3",
    "SET idle_in_transaction_session_timeout = '20s'",
)


def prepare(connection: "Connection[Any]") -> None:
    connection.execute("; ".join(_SESSION))
    if connection.execute(_EXISTS).fetchone() is None:
        with connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock(hashtextextended('swarmscribe', 0))")
            if connection.execute(_EXISTS).fetchone() is None:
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
