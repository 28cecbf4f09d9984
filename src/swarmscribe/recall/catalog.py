"""All that one library can find, kept in step with the files."""

import math
import time
from collections.abc import Callable
from typing import Any

from .._base import disk
from .._base.failures import FormatError, NotFoundError, describe, log
from .._base.files import work_tree
from ..entries.entry import is_held
from ..library import shelves
from ..store import paths
from ..store.interface import Shelves
from ..store.location import Location
from . import learnings, ranking, sources
from .cards import LEARNINGS, LIBRARY, Card, Indexable, indexable
from .index import LOCK, Index, shared_index
from .learnings import Learning
from .ranking import Match

RESCAN_SECONDS = 2.0
"""A hand edit shows up within this time. Our own changes show up at once."""

_NEAREST = 10
_PACKAGED = (sources.Folder(sources.OURS, "skill", sources.PACKAGED),)


class Catalog:
    def __init__(
        self, store: Shelves, location: Location, places: tuple[sources.Folder, ...]
    ) -> None:
        self._store, self._location, self._places = store, location, places
        self.top = work_tree(location.repo)
        self._solutions = sources.Folder(LEARNINGS, "learning", self.top / sources.SOLUTIONS)
        self._revision: int | None = None
        self._scanned = dict.fromkeys((LIBRARY, LEARNINGS, "others", sources.OURS), -math.inf)
        self._indexes: dict[str, Index] = {}
        self._documents: dict[str, dict[str, sources.Document]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Catalog, (self._store, self._location, self._places)

    def search(
        self,
        query: str,
        *,
        limit: int,
        keep: Callable[[Card], bool] | None = None,
        with_learnings: bool = True,
        with_own_skills: bool = True,
        with_terms: bool = False,
    ) -> list[Match]:
        counts, revision = ranking.query_terms(query), self._store.revision()
        with LOCK:
            indexes = [self._library(revision), self._in_place("others", self._places)]
            if with_learnings:
                indexes.append(self._in_place(LEARNINGS, (self._solutions,)))
            best = indexes[0].searching(
                lambda: ranking.rank(indexes, counts, limit=limit, keep=keep, with_terms=with_terms)
            )
            if with_learnings and with_own_skills and len(best) < limit:
                # Our own skills take only spare places, and only where they are what is asked for.
                ours = [self._in_place(sources.OURS, _PACKAGED)]
                spare = ranking.rank(
                    ours, counts, limit=limit - len(best), keep=keep, with_terms=True
                )
                last = best[-1].score if best else math.inf
                best += [m._replace(score=min(m.score, last)) for m in spare if ranking.fits(m)]
            return best

    def about_files(self, files: list[str]) -> list[Card]:
        """The entries, and other agents' skills, whose `paths` match one of these files."""
        revision = self._store.revision()
        with LOCK:
            indexes = [self._library(revision), self._in_place("others", self._places)]
            return [
                c for index in indexes if index.cards for f in files for c in index.about_file(f)
            ]

    def learnings(self, task: str) -> list[Learning]:
        """By the folder's keyword index or, if it has none, by text."""
        folder = self._solutions.path
        if (index := learnings.read_index(folder)) is not None:
            return learnings.look_up(folder, index, task)
        with LOCK:
            texts = self._in_place(LEARNINGS, (self._solutions,))
            if not texts.cards:
                return []
            counts = ranking.query_terms(task)
            best = ranking.rank([texts], counts, limit=learnings.MAX_SHOWN, with_terms=True)
        return learnings.read_all(folder, [m.card.name for m in best if ranking.fits(m)])

    def nearest(self) -> Callable[[str], list[str]]:
        """A search of every shelf as it is now, which gives keys and does not look again."""
        revision = self._store.revision()
        with LOCK:
            index = self._library(revision, rescan=True)
            if not all(card.kind for card in index.cards):
                # A person may have been moving or saving the unreadable entry just then.
                index = self._library(revision, rescan=True)

        def search(text: str) -> list[str]:
            counts = ranking.query_terms(text)
            with LOCK:
                best = index.searching(
                    lambda: ranking.rank([index], counts, limit=_NEAREST, everywhere=True)
                )
            return [match.card.key for match in best]

        return search

    def cards(self, *, rebuild: bool = False) -> list[Card]:
        """Those of the library, on every shelf, as they are now."""
        revision = self._store.revision()
        with LOCK:
            if rebuild:
                self._library_index().discard()
            return self._library(revision, rescan=True).cards

    def in_place(self, id: str) -> sources.Document:
        with LOCK:
            groups = {
                "others": self._places,
                LEARNINGS: (self._solutions,),
                sources.OURS: _PACKAGED,
            }
            for group, places in groups.items():
                self._in_place(group, places)
                if document := self._documents[group].get(id):
                    return document
        raise NotFoundError(f"there is no skill {id!r:.120}")

    def _library_index(self) -> Index:
        path = paths.index_file(self._location.usable_root, self._location.fingerprint)
        return shared_index(path, path)

    def _library(self, revision: int, *, rescan: bool = False) -> Index:
        """Get `revision` before taking `LOCK`, or threads would wait for a server in turn."""
        if rescan or revision != self._revision or self._is_due(LIBRARY):
            index = self._indexes[LIBRARY] = self._library_index()
            index.sync(self._store.entry_stamps(), self._read_entry)
            self._revision, self._scanned[LIBRARY] = revision, time.monotonic()
        return self._indexes[LIBRARY]

    def _read_entry(self, key: str) -> Indexable:
        try:
            shelf, entry, _ = shelves.load(self._store, key)
        except FormatError as error:
            log.warning("skipped an entry: %s", describe(error))
            return Indexable(Card(key, key.split("/")[1]))
        in_use = shelf == paths.CANON and not is_held(entry)
        return indexable(entry, key=key, name=entry.name, source=LIBRARY, in_use=in_use)

    def _in_place(self, group: str, places: tuple[sources.Folder, ...]) -> Index:
        """These differ between the work trees that share a fingerprint, so no file caches them."""
        if self._is_due(group):
            found = self._documents[group] = {d.id: d for d in sources.documents(places, self.top)}

            def read(id: str) -> Indexable:
                _, source, kind, place = found[id]
                if (entry := sources.read(place.file, place.name)) is None:
                    return Indexable(Card(id, id))
                card, fields = indexable(entry, key=id, name=id, source=source, in_use=True)
                return Indexable(card._replace(kind=kind, status=""), fields)

            index = shared_index((places, self.top), None) if found else Index(None)
            index.sync({id: disk.stamp(str(d.found.file)) for id, d in found.items()}, read)
            self._indexes[group], self._scanned[group] = index, time.monotonic()
        return self._indexes[group]

    def _is_due(self, group: str) -> bool:
        return time.monotonic() - self._scanned[group] >= RESCAN_SECONDS
