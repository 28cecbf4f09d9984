"""Applying curation's rules to a shared folder, during a sync and when it is read in place."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from .._base.failures import ConflictError, FormatError, describe, log
from ..curation.sharing import why_at_odds, why_withheld
from ..entries.changes import Report
from ..entries.entry import Entry, Status
from ..exchange.sync import folder, versions
from ..exchange.sync.intake import Intake
from ..exchange.sync.reconciling import Sync
from ..library import ledger, shelves
from ..library.attachments import Files
from ..library.discovery import Found
from ..library.shelves import Shelved
from ..recall.catalog import Catalog
from ..screening.screen import Screen
from ..store import paths
from ..store.interface import Shelves, Store


def sync(
    store: Store, catalog: Catalog, path: Path, who: str, require_approval: bool, risks: Screen
) -> Report:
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
            version = folder.load(found)
            lessons.append((id, versions.as_entry(version), version.files))
    return lessons


def retired_lessons(store: Shelves, files: list[Found]) -> list[Shelved]:
    """The library's quarantined entries, and those in these files of a shared folder."""
    retired = list(shelves.load_all(store, (paths.QUARANTINE,)))
    for found in files:
        with suppress(ConflictError, FormatError, OSError):  # `admitted` logs the error.
            retired.append(Shelved(paths.QUARANTINE, folder.load(found).entry, b""))
    return retired


def admitted(found: Found, retired: list[Shelved], risks: Screen) -> Entry | None:
    """A shared entry as agents may be given it, or None if a sync would not put it in use."""
    try:
        version = folder.load(found)
    except (ConflictError, FormatError, OSError) as error:
        log.warning("skipped %s: %s", found.file, describe(error))
        return None
    entry = versions.as_entry(version)
    if entry.status is Status.QUARANTINED:
        return None
    if reason := why_withheld(entry, version.files, risks) or why_at_odds(entry, retired):
        log.warning("withheld %s until a person approves it: %s", found.file, reason)
        return None
    return entry
