"""Reading and writing the shared folder's files."""

import os
from contextlib import suppress
from pathlib import Path

from ..._base import disk
from ..._base.failures import FormatError
from ..._base.files import is_inside
from ...entries.entry import MAX_DOCUMENT_BYTES
from ...library.attachments import File, read_files
from ...library.discovery import Found, discover
from ...library.names import slug
from ...store.paths import SKILL_FILE
from . import versions
from .versions import Version


def survey(folder: Path) -> tuple[set[str], list[Path]]:
    """The names of the entries in the folder, and the documents that are in the wrong place."""
    files = [f.file for f in discover(folder) if isinstance(f, Found)] if folder.is_dir() else []
    names = {f.parent.name for f in files if f == folder / slug(f.parent.name) / SKILL_FILE}
    return names, [f for f in files if f.relative_to(folder).parts[0] not in names]


def load(found: Found) -> Version:
    """Read one entry from the folder. Raises `ConflictError`, `FormatError` or `OSError`."""
    document = disk.read_file(str(found.file), MAX_DOCUMENT_BYTES)
    return versions.read(found.name, document, read_files(found))


def place_of(folder: Path, name: str) -> Found:
    """An entry's paths. A link is refused, since anyone may commit one that leads elsewhere."""
    found = Found(folder / name / SKILL_FILE, name, folder / name)
    if (folder / name).is_symlink() or found.file.is_symlink():
        raise FormatError(f"{folder / name} is a link, or its {SKILL_FILE} is")
    return found


def save(folder: Path, new: Version, old: Version | None) -> None:
    """Write the files that differ. The SKILL.md is last, since that makes the folder an entry."""
    target, before = folder / new.entry.name, old.files if old else {}
    changed = {name: file for name, file in new.files.items() if file != before.get(name)}
    changed[SKILL_FILE] = File(versions.written(new))
    gone = before.keys() - new.files.keys()
    for name in (*changed, *gone):
        if not is_inside(target / name, target):
            raise FormatError(f"{target / name} is a link that leads out of its skill")
    for name in gone:
        (target / name).unlink()
        with suppress(OSError):  # It stops at the first folder that is not empty.
            os.removedirs((target / name).parent)
    for name, file in changed.items():
        disk.write_file(target / name, file.data, private=False)
        disk.set_executable(target / name, file.is_executable)
