"""What differs between two git trees, whatever the user's configuration."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from .git import GitError, git_bytes

# Every option that the user's git configuration or attributes could change is set explicitly.
_DIFF = (
    *("-c", "core.bigFileThreshold=512m", "-c", f"core.attributesFile={os.devnull}"),
    *("diff-tree", "-r", "--find-renames=50%", "-l0", "--ignore-submodules=none"),
)
_PATCH = (
    *("--patch", "--text", "--unified=0", "--inter-hunk-context=0", "--full-index", "--no-color"),
    *("--diff-algorithm=myers", "--indent-heuristic", "--no-ext-diff", "--no-textconv"),
)
# With no context, each line of a file has a sign before it, so none can pass for a header.
_HEADER = re.compile(rb"\n(?:index (\w+\.\.\w+)|@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*))")
_SUBMODULE = "160000"


class Hunk(NamedTuple):
    removed: range
    added: range
    """The added lines. In both ranges, lines are numbered from 0."""
    heading: bytes


class Side(NamedTuple):
    path: str
    mode: str
    id: str
    data: bytes

    @property
    def exists(self) -> bool:
        return self.mode != "000000"

    def lines(self) -> list[bytes]:
        """The file's lines with their line ends. To git, only LF ends a line."""
        return re.findall(rb"[^\n]*\n|[^\n]+", self.data)


class FileDiff(NamedTuple):
    old: Side
    new: Side
    hunks: list[Hunk] | None
    """None where lines mean nothing: binary content, a submodule, or a change of type."""


def between(
    folder: Path, old: str, new: str, excluded: Sequence[str], env: Mapping[str, str] | None = None
) -> list[FileDiff]:
    """The files that differ between two trees, sorted by path.

    `excluded` are folders to leave out, relative to the top of the repository.
    """
    scope = (old, new, "--", ":(top)", *(f":(top,exclude,literal){name}" for name in excluded))
    raw = git_bytes(folder, *_DIFF, "--raw", "--no-abbrev", "-z", *scope, env=env)
    fields, listed = iter(os.fsdecode(raw).split("\0")[:-1]), []
    for header in fields:
        old_mode, new_mode, old_id, new_id, status = header[1:].split()
        paths = [next(fields) for _ in range(1 + status.startswith("R"))]
        sides = Side(paths[0], old_mode, old_id, b""), Side(paths[-1], new_mode, new_id, b"")
        listed.append((sides, status))
    ids = {s.id for sides, _ in listed for s in sides if s.exists and s.mode != _SUBMODULE}
    blobs = _blobs(folder, sorted(ids), env)
    hunks = _hunks(git_bytes(folder, *_DIFF, *_PATCH, *scope, env=env))
    found = []
    for sides, status in sorted(listed, key=lambda item: item[0][1].path):
        before, after = (side._replace(data=blobs.get(side.id, b"")) for side in sides)
        opaque = any(s.mode == _SUBMODULE or b"\0" in s.data[:8000] for s in (before, after))
        changes = [] if before.id == after.id else hunks.get(f"{before.id}..{after.id}")
        if changes is None and not (opaque or status == "T"):
            raise GitError(f"git gave no diff for {after.path}")
        found.append(FileDiff(before, after, None if opaque or status == "T" else changes))
    return found


def _blobs(folder: Path, ids: list[str], env: Mapping[str, str] | None) -> dict[str, bytes]:
    wanted = "".join(f"{id}\n" for id in ids).encode()
    data = git_bytes(folder, "cat-file", "--batch", given=wanted, env=env)
    found, position = {}, 0
    for id in ids:
        start = data.index(b"\n", position) + 1
        if not (size := data[position:start].split()[-1]).isdigit():
            raise GitError(f"the blob {id} is missing from {folder}")
        found[id], position = data[start : start + int(size)], start + int(size) + 1
    return found


def _hunks(patch: bytes) -> dict[str, list[Hunk]]:
    found: dict[str, list[Hunk]] = {}
    current: list[Hunk] = []
    for pair, old, removed, new, added, heading in _HEADER.findall(patch):
        if pair:
            current = found[pair.decode()] = []
        else:
            current.append(Hunk(_span(old, removed), _span(new, added), heading))
    return found


def _span(start: bytes, length: bytes) -> range:
    count = int(length or 1)
    first = int(start) - bool(count)  # An empty range is named by the line before it.
    return range(first, first + count)
