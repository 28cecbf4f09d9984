"""What the rest of the package may ask of storage."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

FORMAT_VERSION = 1
AGENT_WAIT = 5.0
"""Seconds that one call on an agent's path may wait for a server."""


class Spooled(str):
    """The id of a candidate that is kept on this machine until the store can be reached."""

    __slots__ = ()


class Contents(NamedTuple):
    documents: list[str]
    logs: list[str]


class Replacement(NamedTuple):
    """A document that one of a commit's puts replaces."""

    key: str
    origin: str
    """Its key before the commit's moves."""
    expected: bytes
    """What it held when it was read."""
    backup: str
    """The key under which it is kept afterwards."""


class Shelves(Protocol):
    """The part of `Store` that reading entries needs. A shelf is a folder that holds entries."""

    def read(self, key: str, *, limit: int) -> bytes:
        """A document. `NotFoundError` if there is none, `FormatError` if it passes `limit`."""

    def exists(self, key: str) -> bool:
        """Whether there is a document at `key`, or a folder of them."""

    def listing(self, folder: str) -> dict[str, float]:
        """The keys under a folder, at any depth and sorted, with when each changed or moved."""

    def entry_stamps(self) -> dict[str, str]:
        """For the key of each entry on each shelf, a string that changes when its document does."""

    def revision(self) -> int:
        """A number that changes with each commit, and costs almost nothing to get."""


class WatchedShelves(Shelves, Protocol):
    """`Shelves`, with the methods that an index needs to follow changes to the entries."""

    def changed_entries(self, since: int) -> set[str] | None:
        """The keys of the entries that commits have touched after a revision, if that is known."""

    def entry_stamp(self, key: str) -> str | None:
        """One of `entry_stamps`, or None if there is no such entry."""


class Store(Shelves, Protocol):
    """One repository's documents and logs.

    Documents have keys (see `files.check_key`). Making a store touches nothing, reading creates
    nothing, and a store can be pickled and shared by threads. Failures are `OSError` or
    `StorageError`; every method refuses a root of a newer format.
    """

    def enqueue(self, ids: Iterable[str], text: str, *, capacity: int) -> str | None:
        """Queue a whole document under the first free id, or give None if the queue is full."""

    def queued(self) -> list[str]:
        """The keys of the documents that count against the queue's capacity, sorted."""

    def append(self, log: str, line: str) -> None:
        """Add a line to a log. Lines from concurrent writers never mix."""

    def flush(self) -> bool:
        """Try briefly to send this machine's spooled log lines, and return whether none is left."""

    def tail(self, log: str, cursor: int = 0, *, limit: int | None = None) -> tuple[list[str], int]:
        """A log's whole lines from `cursor` on, up to `limit`, and the cursor that follows them."""

    def editing(
        self, *, patience: float, on_full_disk: bool = False
    ) -> AbstractContextManager[None]:
        """Hold the lock that makes this thread the library's only editor.

        Raises `BusyError` if another editor makes no progress for `patience` seconds. An earlier
        commit that was left unfinished is completed first. With `on_full_disk`, that waits until
        the next commit, so that documents can be deleted to make room for it.
        """

    def unchanging(self, *, patience: float) -> AbstractContextManager[None]:
        """Keep editors out, as `editing` does, even of a root that this process may only read."""

    def learning(self, *, patience: float) -> AbstractContextManager[None]:
        """Hold the lock that lets one thread at a time queue a lesson and record it as learned.

        It is separate from the lock of `editing`, which its holder may take as well. Raises
        `BusyError` if another holder keeps it for `patience` seconds.
        """

    def has_room(self) -> bool:
        """False if the disk is too full for a commit until documents are deleted."""

    def commit(
        self,
        moves: Sequence[tuple[str, str]],
        puts: Sequence[tuple[str, bytes]],
        line: str,
        replaced: Sequence[Replacement] = (),
    ) -> None:
        """While editing: move documents or folders to free keys, put documents, add a ledger line.

        All of it happens or none does. A reader may see a part, until the next editor begins.
        Raises `ChangedError` if one of `replaced` is no longer as expected. People take no lock,
        so one may still edit it during the commit: that edit then stays, or is in the backup.
        """

    def delete(self, keys: Iterable[str]) -> None:
        """While editing: remove documents for good."""

    def shelves(self) -> WatchedShelves:
        """The entries for recall to read. While a server is away, they are the last known ones."""

    def fingerprints(self) -> list[str]:
        """The fingerprints of all the repositories in this root."""

    def contents(self) -> Contents:
        """The keys of all documents and logs, without the caches."""

    def load(self, puts: Sequence[tuple[str, bytes]], lines: Mapping[str, Sequence[str]]) -> None:
        """While editing: put documents and append to logs, without recording it in the ledger."""
