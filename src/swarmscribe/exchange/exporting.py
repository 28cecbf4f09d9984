"""Keeping a host's skills folder in step with the library.

Each export holds a marker with the digests of its files. A folder without one of ours, or that
differs from its marker, is someone else's work and is never touched.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import attrs

from .._base import disk
from .._base.converter import converter, structure
from .._base.failures import BusyError, FormatError, describe
from .._base.locks import Lock
from .._base.text import digest
from ..entries.changes import Change, ChangeAction, Report
from ..entries.entry import MAX_REFERENCE_BYTES, Entry, Status, is_held, speeds_recovery
from ..entries.skill_file import render
from ..library import shelves
from ..library.discovery import EXPORT_MARKER, File, Files, public, stored_files
from ..library.ledger import PATIENCE
from ..library.shelves import slug
from ..store import paths
from ..store.interface import Store

_SCRATCH = ".swarmscribe-tmp-"
_IN_USE = "lock"
_FORMAT = 1


@attrs.frozen
class _Marker:
    format: int
    owner: str
    name: str
    files: dict[str, str]
    """The digest of each file, by its path in the export."""


def export(store: Store, owner: str, target: Path, statuses: Collection[Status]) -> Report:
    """Update the folder `target`. `owner` tells this library's exports there from another's."""
    target.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(target)
    unreadable: dict[str, str] = {}
    changes, wanted = [], set()

    def note(action: ChangeAction, name: str, why: str = "") -> None:
        changes.append(Change(action=action, name=name, why=why))

    for shelved in shelves.load_all(store, (paths.CANON, paths.QUARANTINE), unreadable):
        entry = attrs.evolve(shelved.entry, name=slug(shelved.entry.name))
        if not _qualifies(entry, statuses):
            continue
        try:
            if entry.name in wanted:
                raise FormatError("another entry is exported under this name")
            wanted.add(entry.name)
            files = public(stored_files(store, shelved))
            files[paths.SKILL_FILE] = File(render(entry, for_host=True))
            note(_write(target / entry.name, files, owner), entry.name)
        except FormatError as error:
            note(ChangeAction.SKIPPED, entry.name, describe(error))
    for name, why in unreadable.items():
        note(ChangeAction.SKIPPED, name, why)
    for folder in sorted(target.iterdir()):
        if folder.name not in wanted | unreadable.keys() and (marked := _marked(folder, owner)):
            if _digests(folder) == marked:
                _swap(folder, None)
                note(ChangeAction.WITHDRAWN, folder.name)
            else:
                why = "it is retired, but was edited after its export"
                note(ChangeAction.SKIPPED, folder.name, why)
    return Report(tuple(changes))


def _qualifies(entry: Entry, statuses: Collection[Status]) -> bool:
    """Whether to export an entry. One that speeds recovery goes with proven and trusted ones."""
    is_good = entry.status is Status.TRIAL and speeds_recovery(entry)
    is_wanted = is_good and Status.PROVEN in statuses and Status.TRUSTED in statuses
    return (is_wanted or entry.status in statuses) and not is_held(entry)


def _write(folder: Path, files: Files, owner: str) -> ChangeAction:
    digests = {name: digest(file.data) for name, file in files.items()}
    if os.path.lexists(folder):
        if (marked := _marked(folder, owner)) is None:
            raise FormatError(f"{folder} was not written by this library")
        if _digests(folder) != marked:
            raise FormatError(f"{folder} was edited after its export; remove it to export again")
        if marked == digests:
            return ChangeAction.UNCHANGED
    marker = converter.unstructure(_Marker(_FORMAT, owner, folder.name, digests))
    _swap(folder, files | {EXPORT_MARKER: File(json.dumps(marker, indent=1).encode() + b"\n")})
    return ChangeAction.EXPORTED


def _swap(folder: Path, files: Files | None) -> None:
    """Replace or remove a folder so that no host sees half of it."""
    with _scratch(folder.parent) as scratch:
        for name, file in (files or {}).items():
            (path := scratch / "new" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file.data)
            disk.set_executable(path, file.is_executable)
        if folder.exists():
            folder.rename(scratch / "old")
        if files:
            (scratch / "new").rename(folder)


@contextmanager
def _scratch(target: Path) -> Iterator[Path]:
    """A temporary folder, locked so that other exports can tell it from an abandoned one."""
    while True:
        with ExitStack() as cleanup:
            scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=target))
            cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
            # Until it is locked, another export may take it for abandoned and remove it.
            with suppress(FileNotFoundError):
                cleanup.enter_context(Lock(str(scratch / _IN_USE), patience=PATIENCE))
            if (scratch / _IN_USE).exists():
                yield scratch
                return


def _remove_abandoned(target: Path) -> None:
    """Remove the temporary folders of exports that were killed."""
    for scratch in target.glob(f"{_SCRATCH}*"):
        if not scratch.is_symlink():
            with suppress(BusyError, OSError), Lock(str(scratch / _IN_USE), patience=0):
                shutil.rmtree(scratch)


def _marked(folder: Path, owner: str) -> dict[str, str] | None:
    """The digests in a folder's marker, or None if this library did not export that folder."""
    try:
        data = disk.read_file(str(folder / EXPORT_MARKER), MAX_REFERENCE_BYTES)
        marker = structure(disk.json_object(data, folder), _Marker)
    except (OSError, ValueError):
        return None
    is_ours = marker == _Marker(_FORMAT, owner, folder.name, marker.files)
    return marker.files if is_ours and not folder.is_symlink() else None


def _digests(folder: Path) -> dict[str, str]:
    """The digests of a folder's files, apart from the marker, `.DS_Store` and `__pycache__`."""
    return {
        path.relative_to(folder).as_posix(): "" if path.is_symlink() else digest(path.read_bytes())
        for path in folder.rglob("*")
        if (path.is_file() or path.is_symlink())
        and path.name not in (EXPORT_MARKER, ".DS_Store")
        and "__pycache__" not in path.relative_to(folder).parts
    }
