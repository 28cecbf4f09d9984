"""The files that come with a skill, and whether each of them is executable."""

import os
import stat
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from .._base import disk
from .._base.failures import FormatError, describe
from .._base.patterns import lazy
from .._base.text import decode
from ..entries.entry import MAX_REFERENCE_BYTES, Entry, bookkeeping, with_bookkeeping
from ..store import paths
from ..store.interface import Shelves
from . import shelves
from .discovery import EXPORT_MARKER, Found, Passed, attachments, is_private

MAX_ATTACHMENTS = 1000
MAX_SKILL_BYTES = 64 * 1024 * 1024

_CODEX_POLICY = "agents/openai.yaml"
_NOT_IMPLICIT = lazy(r"(?im)^[^#\n]*\ballow_implicit_invocation:\s*[\"']?(?:false|no)\b")


class File(NamedTuple):
    data: bytes
    is_executable: bool = False

    @property
    def text(self) -> str:
        """The file's text, or an empty string if it is binary."""
        return "" if "\0" in (text := decode(self.data)) else text


Files = dict[str, File]
"""A skill's other files, by their paths inside it."""


def read_files(found: Found, skip: Callable[[Path, str], object] = lambda file, why: None) -> Files:
    """The other files of a skill on disk. `skip` is told of each one that is left out."""
    files: Files = {}
    size = 0
    for item in attachments(found):
        if isinstance(item, Passed):
            skip(*item)
            continue
        assert found.folder is not None
        path = found.folder / item
        try:
            data = disk.read_file(str(path), MAX_REFERENCE_BYTES)
            # Windows has no such bit.
            runs = _has_shebang(data) if os.name == "nt" else path.stat().st_mode & stat.S_IXUSR
        except (FormatError, OSError) as error:
            skip(path, describe(error))
            continue
        files[item], size = File(data, bool(runs)), size + len(data)
        if len(files) > MAX_ATTACHMENTS or size > MAX_SKILL_BYTES:
            raise FormatError(
                f"its folder is past the limit of {MAX_ATTACHMENTS:,} files or "
                f"{MAX_SKILL_BYTES:,} bytes"
            )
    return files


def stored_files(store: Shelves, shelved: shelves.Shelved) -> Files:
    """The other files of an entry."""
    kept, files = bookkeeping(shelved.entry), {}
    for name in shelves.references(store, shelved.folder):
        if name != EXPORT_MARKER:
            data = store.read(f"{shelved.folder}/{name}", limit=MAX_REFERENCE_BYTES)
            runs = name in kept.executable or (_has_shebang(data) and name not in kept.inert)
            files[name] = File(data, runs)
    return files


def public(files: Files) -> Files:
    """The files that may leave the library. A person may have put a private one in an entry."""
    return {name: file for name, file in files.items() if not is_private(name)}


def with_files(entry: Entry, files: Mapping[str, File]) -> Entry:
    """Record in an entry which files are executable, and whether only a person may invoke it.

    The store keeps no file modes, and reading Codex's policy file for each search would be slow.
    """
    odd = sorted(name for name, (data, runs) in files.items() if runs != _has_shebang(data))
    policy = files.get(_CODEX_POLICY)
    return with_bookkeeping(
        entry,
        executable=tuple(name for name in odd if files[name].is_executable),
        inert=tuple(name for name in odd if not files[name].is_executable),
        manual_only=bool(policy and _NOT_IMPLICIT.search(policy.text)),
    )


def may_be_manual(found: Found) -> bool:
    """Whether the skill has the file in which Codex says that only a person may invoke it."""
    return found.folder is not None and os.path.exists(found.folder / _CODEX_POLICY)


def documents(folder: str, document: bytes, files: Mapping[str, File]) -> dict[str, bytes]:
    """An entry's files by their keys. SKILL.md is last, so no reader sees an incomplete entry."""
    others = {f"{folder}/{name}": file.data for name, file in files.items()}
    return others | {f"{folder}/{paths.SKILL_FILE}": document}


def _has_shebang(data: bytes) -> bool:
    return data.startswith(b"#!")
