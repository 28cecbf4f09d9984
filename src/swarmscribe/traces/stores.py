"""Finding the recordings under a path, and where each coding client keeps its own."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from .._base import disk
from .._base.failures import FormatError
from . import MAX_TRACE_BYTES, opencode, read_trace
from .records import Trace, at, name_in

SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj")
"""In a folder that is not a client's, only files with these endings are read."""
_SESSION_FILES = {
    "claude-code": r".*\.jsonl",
    "codex": r".*\.jsonl?",
    "gemini": r"[^/]+/chats/.*\.jsonl?",
    "copilot": r"[^/]+(/events)?\.jsonl",
}
_SQLITE = b"SQLite format 3\0"
_HEAD = 100
"""A session's file says where it ran within this many lines."""


class Origin(NamedTuple):
    """What a session says of its repository. Any of it may be empty."""

    session: str
    folders: tuple[str, ...]
    remote: str = ""


class Recording(NamedTuple):
    """A file of recorded runs, or one session in a database."""

    file: Path
    size: int
    read: Callable[[], Trace]
    origin: Origin | None = None
    """It is given only if the recording was found among those of all repositories."""


def stores() -> dict[str, list[Path]]:
    """Each client's folders or database for all repositories, whether or not they exist."""

    def home(variable: str, default: str) -> Path:
        return Path(os.path.abspath(os.path.expanduser(os.environ.get(variable) or default)))

    codex, data = home("CODEX_HOME", "~/.codex"), home("XDG_DATA_HOME", "~/.local/share")
    return {
        "claude-code": [home("CLAUDE_CONFIG_DIR", "~/.claude") / "projects"],
        "codex": [codex / "sessions", codex / "archived_sessions"],
        "gemini": [home("GEMINI_CLI_HOME", "~") / ".gemini/tmp"],
        "opencode": [data / "opencode" / (os.environ.get("OPENCODE_DB") or "opencode.db")],
        "copilot": [home("COPILOT_HOME", "~/.copilot") / "session-state"],
    }


def recordings_in(source: Path) -> Iterator[Recording]:
    """Yield the recordings in a file or under a folder, oldest first."""
    if not source.is_dir():
        yield from _in_file(source, source.stat().st_size)
        return
    real = source.resolve()
    known = [(host, path.resolve()) for host, paths in stores().items() for path in paths]
    known = [pair for pair in known if real.is_relative_to(pair[1]) or real in pair[1].parents]
    for name, status in sorted(disk.walk(str(source)), key=lambda f: (f[1].st_mtime, f[0])):
        file = source / name
        recording = Recording(file, status.st_size, partial(_read_file, file))
        host, store = next((k for k in known if (real / name).is_relative_to(k[1])), ("", real))
        if host == "opencode":
            yield from _in_file(file, status.st_size)
        elif not host:
            if name.lower().endswith(SUFFIXES):
                yield recording
        elif re.fullmatch(_SESSION_FILES[host], (real / name).relative_to(store).as_posix()):
            # Codex's subfolders are dates. Another client's are each of one project or session,
            # which the user has chosen by naming it.
            is_shared = host == "codex" or store not in real.parents
            yield recording._replace(origin=_origin(file) if is_shared else None)


def _in_file(file: Path, size: int) -> Iterator[Recording]:
    if file.is_file():
        with file.open("rb") as stream:
            is_database = stream.read(len(_SQLITE)) == _SQLITE
        if is_database:
            for session in (sessions := opencode.sessions_in(file)):
                read = partial(opencode.read_session, file, session)
                origin = Origin(session.id, (session.folder, session.project))
                yield Recording(file, size // len(sessions), read, origin)
            return
    yield Recording(file, size, partial(_read_file, file))


def _read_file(file: Path) -> Trace:
    runs, problems = read_trace(disk.read_file(str(file), MAX_TRACE_BYTES))
    parent, folder = _gemini_place(file)
    own = [run._replace(id=parent or run.id, folder=run.folder or folder) for run in runs]
    return Trace(own, problems)


def _gemini_place(file: Path) -> tuple[str, str]:
    """A Gemini CLI session's parent and folder, which only its file's place tells.

    The file is `PROJECT/chats/FILE`, or `PROJECT/chats/PARENT/FILE` for a subagent.
    """
    for parent, chats in (("", file.parent), (file.parent.name, file.parent.parent)):
        if chats.name == "chats":
            with suppress(OSError, FormatError):
                return parent, disk.read_text(chats.parent / ".project_root").strip()
    return "", ""


def _origin(file: Path) -> Origin:
    """Read no more of a file than says where it ran, since most are of other repositories."""
    session, folder = _gemini_place(file)
    remote = ""
    with suppress(OSError), file.open("rb") as stream:
        for line in islice(iter(partial(stream.readline, MAX_TRACE_BYTES), b""), _HEAD):
            with suppress(ValueError, RecursionError):
                record = json.loads(line)
                facts = at(record, "payload") or at(record, "data") or record
                place = at(facts, "context") or facts
                session = session or name_in(facts, "sessionId", "session_id")
                folder = folder or name_in(place, "cwd")
                remote = remote or name_in(at(facts, "git"), "repository_url")
                if host := name_in(place, "repositoryHost"):
                    remote = f"https://{host}/{name_in(place, 'repository')}"
            if folder:
                break
    return Origin(session or str(file), (folder,), remote)
