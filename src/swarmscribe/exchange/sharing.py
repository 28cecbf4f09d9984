"""Applying curation's rules to a shared folder, during a sync and when it is read in place."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

import attrs

from .._base import disk
from .._base.failures import ConflictError, FormatError, describe
from .._base.reporting import log
from .._base.text import digest
from ..curation.rules import why_at_odds, why_withheld
from ..entries.changes import Report
from ..entries.entry import Entry, Status
from ..library import ledger, shelves
from ..library.discovery import Files, Found
from ..library.shelves import Shelved, slug
from ..recall.catalog import Catalog
from ..recall.sources import Document, claim
from ..screening.screen import Screen
from ..store import paths
from ..store.interface import Shelves, Store
from . import versions
from .syncing import Intake, Sync, load_version


def sync(
    store: Store, catalog: Catalog, path: Path, who: str, require_approval: bool, risks: Screen
) -> Report:
    """Sync the library with the folder at the real path `path`, screening what comes in."""

    @cache
    def search() -> Callable[[str], list[str]]:
        """The search is built on first use, so it includes the retirements, which go first."""
        found = catalog.nearest(math.inf, True)
        assert found is not None
        return found

    def screen(entry: Entry, files: Files) -> str:
        if (reason := why_withheld(entry, files, risks)) or entry.status is Status.QUARANTINED:
            return reason
        near = []
        for key in search()(f"{entry.description}\n{entry.body}"):
            with suppress(FormatError):  # This sync has moved the entry since it was indexed.
                near.append(shelves.load(store, key))
        return why_at_odds(entry, near)

    shown = path.relative_to(catalog.top) if path.is_relative_to(catalog.top) else path
    with ledger.editing(store, who) as editor:
        return Sync(Intake(editor, screen, require_approval, shown.as_posix()), path).run()


def shared_lessons(
    catalog: Catalog, text: str, names: Sequence[str]
) -> list[tuple[str, Entry, Files]]:
    """The shared entries that a new lesson may correct, each with its id and its files."""
    lessons = []
    for id, found in catalog.shared(text, names).items():
        with suppress(ConflictError, FormatError, OSError):  # It has just been changed.
            version = load_version(found)
            lessons.append((id, versions.as_entry(version), version.files))
    return lessons


@attrs.frozen
class Gatekeeper:
    """Decides which lessons agents get straight from a shared folder or an export, with no sync.

    It is a `SharedLessonGate`. A lesson is ignored if the library has an entry of the same name.
    """

    entries: Shelves
    top: Path
    require_approval: bool
    allow_installs: bool

    def revision(self) -> int:
        return self.entries.revision()

    def unknown(self, documents: list[Document]) -> list[Document]:
        if self.require_approval:
            return []
        known = {slug(key.split("/")[1]) for key in self.entries.entry_stamps()}
        return [document for document in documents if slug(document.found.name) not in known]

    def screen(self, documents: list[Document]) -> "_Admission":
        places = {document.found: str(document.found.file) for document in documents}
        claims = {found: claim(file, disk.stamp(file)) for found, file in places.items()}
        files = {f: text for f, (status, text) in claims.items() if status == Status.QUARANTINED}
        names = sorted({key.split("/")[1] for key in self.entries.listing(paths.QUARANTINE)})
        rules = f"{self.top} {self.allow_installs} {disk.stamp(str(self.top / 'package.json'))}"
        return _Admission(digest(rules, *names, *sorted(files.values())), self, list(files))


@attrs.frozen(slots=False)
class _Admission:
    key: str
    gate: Gatekeeper
    retired_files: list[Found]

    @cached_property
    def _retired(self) -> list[Shelved]:
        """The quarantined entries of the library and of the shared folder."""
        retired = list(shelves.load_all(self.gate.entries, (paths.QUARANTINE,)))
        for found in self.retired_files:
            with suppress(ConflictError, FormatError, OSError):  # `admit` logs the error.
                retired.append(Shelved(paths.QUARANTINE, load_version(found).entry, b""))
        return retired

    @cached_property
    def _risks(self) -> Screen:
        return Screen.of(self.gate.top, allow_installs=self.gate.allow_installs)

    def admit(self, found: Found) -> Entry | None:
        """A shared entry as agents may be given it, or None if a sync would not put it in use."""
        try:
            version = load_version(found)
        except (ConflictError, FormatError, OSError) as error:
            log.warning("skipped %s: %s", found.file, describe(error))
            return None
        entry = versions.as_entry(version)
        if entry.status is Status.QUARANTINED:
            return None
        reason = why_withheld(entry, version.files, self._risks)
        if reason := reason or why_at_odds(entry, self._retired):
            log.warning("withheld %s until a person approves it: %s", found.file, reason)
            return None
        return entry
