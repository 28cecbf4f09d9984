"""Reading stored entries. An entry's folder decides its name, and whether it is quarantined.

A "shelf" is one of the three folders that hold entries: `canon`, `awaiting` and `quarantine`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import attrs

from .._base.failures import FormatError, NotFoundError, describe, log
from ..entries.entry import (
    MAX_DOCUMENT_BYTES,
    Entry,
    Status,
    bookkeeping,
    has_outdated_proof,
    restored,
    with_bookkeeping,
)
from ..store import paths
from ..store.interface import Shelves


class Shelved(NamedTuple):
    shelf: str
    entry: Entry
    data: bytes

    @property
    def folder(self) -> str:
        return f"{self.shelf}/{self.entry.name}"

    @property
    def key(self) -> str:
        return paths.entry_key(self.shelf, self.entry.name)


def load(store: Shelves, key: str) -> Shelved:
    return parsed(key, document(store, key))


def document(store: Shelves, key: str) -> bytes:
    try:
        return store.read(key, limit=MAX_DOCUMENT_BYTES)
    except NotFoundError:
        folder = key.rpartition("/")[0]
        raise FormatError(f"{folder} is not a folder with a {paths.SKILL_FILE}") from None
    except FormatError as error:
        raise FormatError(f"{key} cannot be read: {error}") from None


def parsed(key: str, data: bytes) -> Shelved:
    from ..entries.skill_file import parse  # Loads YAML, which a warm index never needs.

    shelf, name, _ = key.split("/")
    try:
        entry = parse(data, name, stored=True)
    except FormatError as error:
        raise FormatError(f"{key} cannot be read: {error}") from None
    status = entry.status
    if shelf == paths.QUARANTINE or (shelf == paths.AWAITING and bookkeeping(entry).retires):
        status = Status.QUARANTINED
    elif status is Status.QUARANTINED:
        entry = restored(entry, status := Status.TRIAL)
    elif has_outdated_proof(entry):
        entry, status = with_bookkeeping(entry, proven_for=""), Status.TRIAL
    return Shelved(shelf, attrs.evolve(entry, name=name, status=status), data)


def shelf_of(store: Shelves, name: str, shelves: tuple[str, ...] = paths.SHELVES) -> str | None:
    if not isinstance(name, str):
        raise TypeError(f"a name must be a str, not {type(name).__name__}")
    if name[:1] in ("", ".") or set(name) & set("/\\\0"):
        return None
    return next((shelf for shelf in shelves if store.exists(f"{shelf}/{name}")), None)


def find(store: Shelves, name: str, shelves: tuple[str, ...] = paths.SHELVES) -> Shelved:
    if shelf := shelf_of(store, name, shelves):
        return load(store, paths.entry_key(shelf, name))
    if elsewhere := shelf_of(store, name):
        raise NotFoundError(f"{name!r} is in {elsewhere}, not in {' or '.join(shelves)}")
    raise NotFoundError(f"there is no entry {name!r:.120}; `swarmscribe list` shows the names")


def load_all(
    store: Shelves, shelves: tuple[str, ...] = paths.SHELVES, problems: dict[str, str] | None = None
) -> Iterator[Shelved]:
    """Entries by name. One that cannot be read is logged, and noted in `problems`."""
    for key in sorted(store.entry_stamps(), key=lambda key: key.split("/")[1::-1]):
        if key.partition("/")[0] in shelves:
            try:
                yield load(store, key)
            except (FormatError, OSError) as error:
                log.warning("skipped an entry: %s", describe(error))
                if problems is not None:
                    problems[key.split("/")[1]] = describe(error)


def references(store: Shelves, folder: str) -> list[str]:
    """The other files of an entry, by their paths inside it."""
    names = (key.removeprefix(f"{folder}/") for key in store.listing(folder))
    return [name for name in names if name != paths.SKILL_FILE]
