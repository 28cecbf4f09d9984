"""Where a repository's data lives, and the one interface through which it is reached."""

from .files import FileStore
from .interface import Store
from .location import Location


def open_store(location: Location) -> Store:
    if location.server is None:
        return FileStore(location)
    from .postgres import PostgresStore  # Only here, as it needs the extra.

    return PostgresStore(location, location.server)
