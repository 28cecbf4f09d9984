"""Reading and writing the shared folder's files."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ..._base import disk
from ..._base.disk import is_inside
from ..._base.failures import ConflictError, FormatError
from ...entries.entry import MAX_DOCUMENT_BYTES, PREFIX
from ...entries.skill_file import parse
from ...library.discovery import File, Files, Found, discover, read_files
from ...library.shelves import slug
from ...store.paths import SKILL_FILE
from . import originals, versions
from .versions import Version

_TEMPORARY = ".swarmscribe-sync."
_STATUS_KEYS = "status|status-for|verdict|speeds-recovery|replaced-by|folded-into"
_STATUS_LINE = re.compile(rf"(?m)^[ \t]+({PREFIX}(?:{_STATUS_KEYS}):[^\r\n]*)\r?\n".encode())
_FRONTMATTER = re.compile(
    rb"(?ms)\A((?:\xef\xbb\xbf)?)(?:(\s*---[ \t]*\r?\n)(.*?)^(?=---|\.\.\.))?"
)
_METADATA = re.compile(
    rb"(?m)^metadata:[ \t]*(?:#[^\n]*)?\r?\n(?=(?:[ \t]*(?:#[^\n]*)?\r?\n)*([ \t]*))"
)


def survey(folder: Path) -> tuple[set[str], list[Path]]:
    """The names of the entries in the folder, and the documents that are in the wrong place."""
    files = [f.file for f in discover(folder) if isinstance(f, Found)] if folder.is_dir() else []
    names = {f.parent.name for f in files if f == folder / slug(f.parent.name) / SKILL_FILE}
    return names, [f for f in files if f.relative_to(folder).parts[0] not in names]


def load(found: Found) -> Version:
    """Read one entry from the folder. Raises `ConflictError`, `FormatError` or `OSError`."""
    return versions.read(found.name, *_contents(found))


def _contents(found: Found) -> tuple[bytes, Files]:
    return disk.read_file(str(found.file), MAX_DOCUMENT_BYTES), read_files(found)


def place_of(folder: Path, name: str) -> Found:
    """An entry's paths. A link is refused, since anyone may commit one that leads elsewhere."""
    found = Found(folder / name / SKILL_FILE, name, folder / name)
    if (folder / name).is_symlink() or found.file.is_symlink():
        raise FormatError(f"{folder / name} is a link, or its {SKILL_FILE} is")
    return found


def save(
    folder: Path, new: Version, old: Version | None, git_folder: Path | None, *, scrub: bool
) -> None:
    """Write the files that differ. The SKILL.md is last, since that makes the folder an entry.

    Credentials that the folder's files hold stay in them, unless `scrub` is set.
    """
    found, target = place_of(folder, new.entry.name), folder / new.entry.name
    document, before = _contents(found) if old else (b"", {})
    text, files = versions.written(new), new.files
    if old and not scrub:
        entry = parse(document, found.name, for_team=True)
        whole = versions.over(new, entry, before)
        if originals.is_lost(whole.entry, whole.files, entry, before):
            raise ConflictError(
                "its new text would put a mask over a credential in the folder: make the same edit "
                "there by hand"
            )
        text, files = versions.written(whole), whole.files
        if old.state.content == new.state.content and document != versions.written(old):
            with suppress(ConflictError, FormatError):  # Its layout is unusual, so it is rewritten.
                edited = _with_status_of(text, document)
                if versions.read(found.name, edited, files).state == new.state:
                    text = edited
    changed = {name: file for name, file in files.items() if file != before.get(name)}
    changed |= {SKILL_FILE: File(text)} if text != document else {}
    gone = before.keys() - files.keys()
    for name in (*changed, *gone):
        if not is_inside(target / name, target):
            raise FormatError(f"{target / name} is a link that leads out of its skill")
    for name in gone:
        (target / name).unlink()
        with suppress(OSError):  # It stops at the first folder that is not empty.
            os.removedirs((target / name).parent)
    for name, file in changed.items():
        _write(target / name, file, git_folder)


def _with_status_of(model: bytes, document: bytes) -> bytes:
    """A person's file with the status lines of `model`, and with no other byte changed."""
    end = b"\r\n" if b"\r\n" in document else b"\n"
    parts, wanted = _FRONTMATTER.match(document), _FRONTMATTER.match(model)
    assert parts is not None and wanted is not None  # noqa: PT018
    bom, opening, keys = parts.groups(b"")
    if not _METADATA.search(keys):
        if re.search(rb"(?mi)^\W{0,9}metadata\W?\s*:|\A\s*\{", keys):
            raise FormatError("its metadata is not a block to which a line can be added")
        keys += b"metadata:" + end
    [metadata, *_] = _METADATA.finditer(keys)
    place = next((line.start() for line in _STATUS_LINE.finditer(keys)), metadata.end())
    lines = [(metadata[1] or b"  ") + line + end for line in _STATUS_LINE.findall(wanted[3])]
    keys = b"".join([keys[:place], *lines, _STATUS_LINE.sub(b"", keys[place:])])
    rule = b"" if opening else b"---" + end
    return bom + (opening or rule) + keys + rule + document[parts.end() :]


def _write(path: Path, file: File, git_folder: Path | None) -> None:
    """The temporary file goes in git's own folder, so that a kill leaves none to be committed."""
    name = f"{_TEMPORARY}{os.urandom(4).hex()}.tmp"
    try:
        through = str((git_folder or path.parent) / name)
        disk.write_file(path, file.data, through=through, private=False)
    except OSError:  # That folder may be read-only, or on another disk.
        disk.write_file(path, file.data, through=str(path.parent / name), private=False)
    disk.set_executable(path, file.is_executable)


def remove_leftovers(folder: Path, git_folder: Path | None) -> None:
    """Delete the temporary files of syncs that were killed."""
    found = [folder / name for name, _ in disk.walk(str(folder))]
    for path in (*found, *(git_folder.glob(f"{_TEMPORARY}*") if git_folder else ())):
        if disk.is_temporary(path.name):
            with suppress(OSError):
                path.unlink()
