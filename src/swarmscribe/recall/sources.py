"""Folders that are searched where they are: the repository's learnings and other agents' skills."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import NamedTuple, Protocol

from .._base import disk
from .._base.disk import StrPath, is_inside
from .._base.failures import FormatError, describe
from .._base.reporting import log
from .._base.text import digest
from ..entries import skill_file
from ..entries.entry import MAX_DOCUMENT_BYTES, PREFIX, Entry, Status
from ..library.discovery import (
    EXPORT_MARKER,
    Found,
    discover,
    may_be_manual,
    read_files,
    retired,
    with_files,
)
from .cards import LEARNINGS

SOLUTIONS = "docs/solutions"
LOCAL = "local"
"""The source of a folder that the user named by its path."""
OURS = "swarmscribe"
PACKAGED = Path(__file__).parents[1] / "skills"
PACKAGED_NAMES = (
    *("pass-the-gates", "precise-edits", "propose-a-candidate", "recover-from-a-loop"),
    *("search-before-scanning", "when-to-recall"),
)

# For each host: its folder in a repository, then the variable and default for the user's own.
HOSTS = {
    "claude-code": (".claude", "CLAUDE_CONFIG_DIR", "~/.claude"),
    "codex": (".codex", "CODEX_HOME", "~/.codex"),
    "opencode": (".opencode", "OPENCODE_CONFIG_DIR", "~/.config/opencode"),
    "agents": (".agents", "", "~/.agents"),
}
_KINDS = {
    "skills": "skill",
    "skill": "skill",
    "agents": "agent",
    "agent": "agent",
    "commands": "command",
    "command": "command",
    "prompts": "command",
}


class Folder(NamedTuple):
    source: str
    kind: str
    path: Path
    within: Path | None = None
    """If a repository's settings chose this folder, symbolic links must stay inside this path."""
    is_shared: bool = False


class Confined(NamedTuple):
    """A source that a repository's own settings name, or the folder that a team shares."""

    path: Path
    within: Path
    is_shared: bool = False

    def __fspath__(self) -> str:
        return str(self.path)


class Document(NamedTuple):
    id: str
    source: str
    kind: str
    found: Found
    is_shared: bool = False
    """Whether a sync or an export put it there, so that it must pass the gate."""


class SharedLessonGate(Protocol):
    """Decides which shared entries agents get from their folder."""

    def revision(self) -> int:
        """A number that changes when the result of `unknown` may have."""
        ...

    def unknown(self, documents: list[Document]) -> list[Document]:
        """The documents that the library has no entry for, or none if approval is required."""
        ...

    def screen(self, documents: list[Document]) -> "Admission":
        """A screen that also withholds repeats of the retired ones among these documents."""
        ...


class Admission(Protocol):
    @property
    def key(self) -> str:
        """It changes when the screen's answers may have."""
        ...

    def admit(self, found: Found) -> Entry | None:
        """The entry, if it passes."""
        ...


def folders(sources: Iterable[StrPath], top: Path) -> tuple[Folder, ...]:
    """Where the sources that the user turned on keep their files."""
    if isinstance(sources, str | os.PathLike):
        sources = [sources]
    found = []
    for source in sources:
        if isinstance(source, str) and source in HOSTS:
            in_repo, variable, default = HOSTS[source]
            for base in (top / in_repo, _absolute(os.environ.get(variable) or default)):
                found += [Folder(source, kind, base / name) for name, kind in _KINDS.items()]
        elif isinstance(source, str | os.PathLike) and source and os.path.isdir(_absolute(source)):
            folder = Folder(LOCAL, "skill", _absolute(source))
            if isinstance(source, Confined):
                folder = folder._replace(within=source.within, is_shared=source.is_shared)
            found.append(folder)
        else:
            raise ValueError(f"source {source!r} is neither a folder nor one of {', '.join(HOSTS)}")
    return tuple(dict.fromkeys(found))


def _absolute(path: StrPath) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))


def documents(places: Iterable[Folder], top: Path) -> Iterator[Document]:
    for source, kind, path, within, is_shared in places:
        try:
            found = (
                [f for f in discover(path) if isinstance(f, Found)] if os.path.isdir(path) else []
            )
        except FormatError as error:
            log.warning("skipped a source: %s", describe(error))
            continue
        # A symbolic link in a repository must not bring an outside file into a prompt.
        if limit := path if source == LEARNINGS else within:
            found = _inside(found, limit)
        exports = {f for f in found if f.folder and os.path.exists(f.folder / EXPORT_MARKER)}
        # A shared folder has no marker file, so it is known by our status key in any of its skills.
        # All of them are then screened, since anyone can write a skill without that key.
        if source == LOCAL and not is_shared:
            others = (str(f.file) for f in found if f not in exports)
            is_shared = any(claim(file, disk.stamp(file))[0] for file in others)
        for item in found:
            if source == LEARNINGS:
                id = str(item.file)[len(str(path)) + 1 :].replace(os.sep, "/")
                yield Document(id, source, kind, item)
            elif source == OURS:
                yield Document(f"{source}:{kind}:{item.name}", source, kind, item)
            else:
                id = f"{source}:{kind}:{_shown(item.file, top)}"
                yield Document(id, source, kind, item, is_shared or item in exports)


@lru_cache(maxsize=20_000)
def claim(file: str, stamp: str) -> tuple[str, str]:
    """The status that one of our files claims and the file's digest, found without parsing it."""
    data = contents(Path(file)) or b""
    found = re.search(rf"\n +{PREFIX}status: \W?(\w+)".encode(), data)
    return (found[1].decode().lower(), digest(data)) if found else ("", "")


def _inside(found: list[Found], limit: Path) -> list[Found]:
    """Following links is slow, so it is done once for each folder, and for files that are links."""
    holds = cache(partial(is_inside, folder=limit))
    return [f for f in found if holds(f.file if f.file.is_symlink() else os.path.dirname(f.file))]


def _shown(file: Path, top: Path) -> str:
    """Shorten a path relative to the work tree or to `~`, so that it hides the user's name."""
    for base, prefix in ((top, ""), (_absolute("~"), "~/")):
        if file.is_relative_to(base):
            return prefix + file.relative_to(base).as_posix()
    return file.as_posix()


def contents(file: Path) -> bytes | None:
    try:
        return disk.read_file(str(file), MAX_DOCUMENT_BYTES)
    except (FormatError, OSError) as error:
        log.warning("skipped %s: %s", file, describe(error))
        return None


def parsed(data: bytes, found: Found) -> Entry | None:
    """Parse a file into an entry. Returns None if it is retired, or is malformed (and logged)."""
    try:
        entry = skill_file.parse(data, found.name)
        entry = with_files(entry, read_files(found)) if may_be_manual(found) else entry
    except FormatError as error:
        log.warning("skipped %s: %s", found.file, describe(error))
        return None
    return None if retired(entry) or entry.status is Status.QUARANTINED else entry
