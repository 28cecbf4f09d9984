"""Keeping an index in step with the library's entries, or with folders that are read in place."""

import math
import os
import time
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from .._base import budget, disk
from .._base.failures import FormatError, describe, log
from ..entries.entry import (
    Entry,
    Status,
    bookkeeping,
    digest,
    full_text,
    is_held,
    speeds_recovery,
    text_digest,
)
from ..entries.needs import needs_of
from ..library import shelves
from ..library.succession import author, successor
from ..store import paths
from ..store.interface import WatchedShelves
from ..store.location import Location
from . import learnings, sources
from .cards import LEARNINGS, LIBRARY, Card, Indexable, indexable
from .index import LOCK, Index, shared_index
from .table import Table

RESCAN_SECONDS = 2.0
"""A hand edit shows up within this time. Our own changes show up at once."""
CURATION_RESCAN_SECONDS = 60.0
"""The same limit for curation in a large library. Curation rereads each entry that it finds."""
FEW_ENTRIES = 100
"""Looking at this many entries costs no more than asking the ledger what has changed."""

_OF_OTHER_TREES = 5000


class LibraryWatch:
    """Follows the ledger, and now and then looks at every entry for edits made by hand."""

    def __init__(self, store: WatchedShelves, location: Location) -> None:
        self._store, self._location = store, location
        self._index: Index | None = None

    @property
    def index(self) -> Index:
        return self._index or self._shared()

    def table(
        self, *, rescan: bool = False, until: float | None = None, for_curation: bool = False
    ) -> Table:
        # The store is asked before the lock is taken, or threads would wait for a server in turn.
        arrived, revision, keys = time.monotonic(), self._store.revision(), None
        index = self._index or (self._shared() if for_curation else None)
        if index and for_curation:
            is_old = arrived - index.scanned >= CURATION_RESCAN_SECONDS
            rescan = rescan or is_old or len(index.table.rows) <= FEW_ENTRIES
        elif index and _is_due(index.scanned):
            index = None
        if index and index.revision is not None and not rescan:
            if revision == index.revision:
                return index.update(until)
            if len(index.table.rows) > FEW_ENTRIES:
                keys = self._store.changed_entries(index.revision)
        with budget.spending(), LOCK:
            if index and keys is not None:
                index.expect({key: self._store.entry_stamp(key) for key in keys}, self._read)
            else:
                index = self._shared()
                # Another thread may have looked while this one waited for the lock.
                if rescan or index.scanned <= arrived or index.revision != revision:
                    index.expect_all(self._store.entry_stamps(), self._read)
            self._index, index.revision = index, revision
        return index.update(until)

    def listings(self, table: Table) -> dict[str, dict[str, Any]]:
        found = table.listings(table.rows)
        for key in table.rows.keys() - found.keys():  # Another process has just replaced its row.
            found[key] = (self._read(key, "") or Indexable(Card(key, key))).listing or {}
        return found

    def discard(self) -> None:
        with LOCK:
            self.index.discard()

    def _shared(self) -> Index:
        path = paths.index_file(self._location.usable_root, self._location.fingerprint)
        return shared_index(path, path)

    def _read(self, key: str, known: str) -> Indexable | None:
        try:
            if (found := digest(data := shelves.document(self._store, key))) == known:
                return None
            shelf, entry, _ = shelves.parsed(key, data)
        except FormatError as error:
            log.warning("skipped an entry: %s", describe(error))
            return Indexable(Card(key, key.split("/")[1]), listing={"problem": describe(error)})
        in_use = shelf == paths.CANON and not is_held(entry)
        listing = attrs.asdict(entry, filter=lambda f, _: f.name != "body" and f.name[0] != "_")
        kept = bookkeeping(entry)
        note = kept.waits or (successor(entry) if shelf == paths.QUARANTINE else "")
        listing |= {"retires": kept.retires, "is_held": is_held(entry), "note": note}
        document = indexable(entry, key=key, name=entry.name, source=LIBRARY, in_use=in_use)
        is_vouched = entry.status is Status.TRUSTED or kept.reviewed == text_digest(entry)
        origin = "" if is_vouched else author(entry)
        card = document.card._replace(needs=needs_of(entry), origin=origin)
        if (start := data.rfind(body := entry.body.encode(errors="replace"))) >= 0:
            span, ending = (start, start + len(body)), full_text(entry)[len(entry.body) :]
            card = card._replace(file_digest=found, body_span=span, ending=ending)
        return document._replace(card=card, digest=found, listing=listing)


class FolderWatch:
    """Keeps the index of some folders current, by checking all their files now and then.

    Args:
        places: The folders.
        top: The top of the work tree.
        location: Where the index is cached. With None, it is kept in memory.
        gate: Decides on shared entries. With None, they are left out.
    """

    def __init__(
        self,
        places: tuple[sources.Folder, ...],
        top: Path,
        location: Location | None,
        gate: sources.Gate | None = None,
    ) -> None:
        self._places, self._top, self._location, self._gate = places, top, location, gate
        self._revision: int | None = None
        """The library's revision at the last scan that found a shared entry."""
        self._screen: sources.Screen | None = None
        self._documents: dict[str, sources.Document] = {}
        self._index, self._scanned = _NOTHING, -math.inf

    def documents(self, *, rescan: bool = False) -> dict[str, sources.Document]:
        if self._gate and self._revision is not None:  # A quarantine must count at once.
            rescan = rescan or self._gate.revision() != self._revision
        if self._places and (rescan or _is_due(self._scanned)):
            with budget.spending(), LOCK:
                if rescan or _is_due(self._scanned):  # Another thread may have just looked.
                    self._scan()
        return self._documents

    def table(self, *, rescan: bool = False) -> Table:
        self.documents(rescan=rescan)
        return self._index.update()

    def entry(self, document: sources.Document, data: bytes | None = None) -> Entry | None:
        """A document's entry, if agents may have it. `data` is its file, if that has been read."""
        if document.is_shared:
            return self._screen.admit(document.found) if self._screen else None
        data = sources.contents(document.found.file) if data is None else data
        return None if data is None else sources.parsed(data, document.found)

    def discard(self) -> None:
        if self.documents(rescan=True):
            with LOCK:
                self._index.discard()

    def _scan(self) -> None:
        every = list(sources.documents(self._places, self._top))
        found, index = {d.id: d for d in every if not d.is_shared}, _NOTHING
        if self._gate and (shared := [d for d in every if d.is_shared]):
            self._revision = self._gate.revision()
            if unknown := self._gate.unknown(shared):
                self._screen = self._gate.screen(shared)
                found |= {d.id: d for d in unknown}
        if found:
            path = self._path()
            index = shared_index((self._places, self._top, path), path, slack=_OF_OTHER_TREES)
            stamps = {id: disk.stamp(str(d.found.file)) + self._key(d) for id, d in found.items()}
            index.expect_all(stamps, partial(self._read, found))
        self._documents, self._index, self._scanned = found, index, time.monotonic()

    def _key(self, document: sources.Document) -> str:
        """A suffix for a document's stamp, so that it is screened again after a retirement."""
        return f"+{self._screen.key}" if self._screen and document.is_shared else ""

    def _path(self) -> Path | None:
        """Work trees share the file, since most of their documents are the same."""
        if self._location is None or self._location.root is None:
            return None
        folders = (
            os.path.relpath(path, self._top) if path.is_relative_to(self._top) else str(path)
            for _, _, path, *_ in self._places
        )
        name = f"{self._places[0].source}-{digest(*folders)[:8]}"
        return paths.in_place_index(self._location.root, self._location.fingerprint, name)

    def _read(
        self, documents: dict[str, sources.Document], id: str, known: str
    ) -> Indexable | None:
        _, source, kind, place, is_shared = document = documents[id]
        if (data := sources.contents(place.file)) is None:
            return Indexable(Card(id, id))
        if (found := digest(data) + self._key(document)) == known:
            return None
        if (entry := self.entry(document, data)) is None:
            return Indexable(Card(id, id), digest=found)
        card, fields, *_ = indexable(entry, key=id, name=id, source=source, in_use=True)
        if is_shared:
            card = card._replace(needs=needs_of(entry), speeds_recovery=speeds_recovery(entry))
        else:
            card = card._replace(kind=kind, status="")
        summary = learnings.summary(entry, place.file) if source == LEARNINGS else ()
        return Indexable(card._replace(summary=summary), fields, found)


_NOTHING = Index(None)


def _is_due(scanned: float) -> bool:
    return time.monotonic() - scanned >= RESCAN_SECONDS
