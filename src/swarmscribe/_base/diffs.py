"""What differs between two git trees, and which of those files instruct an agent."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from .git import GitError, git_bytes, names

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


# Recognising the files that instruct an agent. They look like docs, but change its behaviour.

_SKILL = "SKILL.md"
_MEMORY = r"(AGENTS?|CLAUDE|GEMINI|QWEN|WARP|CRUSH|CODEX|COPILOT|SOUL|SKILL)(\.\w+)?\.md"
_BY_NAME = re.compile(
    rf"(^|/){_MEMORY}$"
    r"|(?i:(^|/)(\.(\w*rules(-[\w-]+)?|goosehints)|copilot-instructions\.md)$"
    r"|\.(mdc|prompty?|(prompt|instructions|agent|chatmode)\.md)$)"
)
_TOOL_FOLDER = re.compile(
    r"(?i)(^|/)\.(agents?|aiassistant|amazonq|augment|claude|cline|codex|continue|cursor|factory"
    r"|gemini|goose|junie|kilocode|kiro|opencode|openhands|qwen|roo|trae|windsurf|\w*rules"
    r"|github/(agents?|chatmodes|instructions|prompts|skills))/"
)
# Manuals and source code use these names too, so they count only for prose outside a manual.
_BY_COMMON_NAME = re.compile(
    r"(?i)(^|/)((agents?|claude|gemini|skill)\.md"
    r"|([\w-]+[_-])?(prompts?|instructions)\.(md|txt)"
    r"|((sub|micro)?agents?|commands?|instructions|chatmodes|output-styles|personas|rules|skills?)"
    r"/.*\.(mdx?|markdown|txt|rst|adoc)|([\w-]+[_-])?prompts?/.+)$"
)
_MANUAL = re.compile(r"(?i)(^|/)(docs?|documentation|man|manual|website|wiki)/")
_FOR_PEOPLE = re.compile(
    r"(?i)(^|/)(readme|licen[cs]e|notice|authors|changelog|contributing)(\.[\w.-]+)?$"
)


def is_instruction(path: str, skills: Collection[str] = ()) -> bool:
    """Whether an agent is steered by the file at `path`, which is relative to the repository.

    `skills` are the folders that hold a skill, each ending in a slash, or "" for the top.
    """
    if _BY_NAME.search(path) or any(path.startswith(folder) for folder in skills if folder):
        return True
    if _FOR_PEOPLE.search(path):
        return False
    if "" in skills or _TOOL_FOLDER.search(path):
        return True
    found = _BY_COMMON_NAME.search(path)
    return found is not None and not _MANUAL.search(path[: found.start() + 1])


def skill_folders(
    repo: Path, trees: Iterable[str], env: Mapping[str, str] | None = None
) -> frozenset[str]:
    """The folders that hold a `SKILL.md` in any of these commits or trees."""
    listing = ("ls-tree", "-r", "-z", "--full-tree", "--name-only")
    return frozenset(
        path[: -len(_SKILL)]
        for tree in trees
        for path in names(git_bytes(repo, *listing, tree, env=env))
        if path.rpartition("/")[2].lower() == _SKILL.lower() and is_instruction(path)
    )
