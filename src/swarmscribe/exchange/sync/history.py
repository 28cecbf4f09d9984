"""What git knows of the shared folder. Nothing here changes the repository."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ..._base.disk import work_tree
from ..._base.failures import ConflictError, FormatError
from ..._base.git import GitError, git_bytes, git_folder, names
from ...entries.entry import MAX_REFERENCE_BYTES
from ...library.discovery import File
from ...store.paths import SKILL_FILE
from . import versions
from .versions import State

MAX_VERSIONS = 100
"""How many commits of one entry are searched for the state that was last synced."""
MAX_TIPS = 50

_REGULAR = ("100644", "100755")


def folder_key(folder: Path) -> str:
    """A shared folder's path in its repository or, if it is in none, its whole path."""
    top = work_tree(folder)
    return folder.relative_to(top).as_posix() if os.path.lexists(top / ".git") else str(folder)


class History:
    """Outside a repository, and before its first commit, the history is empty.

    Args:
        folder: The real path of the shared folder, which need not exist.
        tips: The commits whose history has been synced.
    """

    def __init__(self, folder: Path, tips: Sequence[str]) -> None:
        self._top, self._tips = work_tree(folder), tips
        self._is_tracked = os.path.lexists(self._top / ".git")
        self._path = folder.relative_to(self._top).as_posix()
        self._prefix = "" if self._path == "." else f"{self._path}/"
        self._trees: dict[str, dict[str, str]] = {}
        """For each commit that has been read, git's id of each entry's folder."""
        self._states: dict[str, State | None] = {}

    @cached_property
    def head(self) -> str:
        return "".join(self._existing(["HEAD"])) if self._is_tracked else ""

    def tips(self) -> tuple[str, ...]:
        """The tips after a sync at `head`, the latest first. Those of other clones are kept."""
        if not self.head or self.head in self._tips:
            return tuple(self._tips)
        known = self._known_tips
        ends = self._git("merge-base", "--independent", self.head, *known).decode().split()
        ancestors = {self.head, *known}.difference(ends)
        return tuple(tip for tip in (self.head, *self._tips) if tip not in ancestors)[:MAX_TIPS]

    def descends_from(self, commit: str) -> bool:
        with suppress(GitError):
            self._git("merge-base", "--is-ancestor", "--end-of-options", commit, self.head)
            return True
        return False

    @cached_property
    def committed(self) -> set[str]:
        """The names of the entries in the commit `head`."""
        files = self._listed("ls-tree", "-r", "--name-only", self.head) if self.head else []
        return {name for name, _, rest in (f.partition("/") for f in files) if rest == SKILL_FILE}

    @cached_property
    def unmerged(self) -> set[str]:
        """The entries that have an unresolved merge conflict in git."""
        files = self._listed("ls-files", "--unmerged") if self._is_tracked else []
        return {file.partition("/")[0] for file in files}

    @cached_property
    def left_out(self) -> set[str]:
        """The entries that lack a file because the checkout is sparse."""
        rows = names(self._git("ls-files", "-z", "-t", "--", self._path)) if self.head else []
        absent = (r[2:] for r in rows if r[0] == "S" and not os.path.lexists(self._top / r[2:]))
        return {path.removeprefix(self._prefix).partition("/")[0] for path in absent}

    @cached_property
    def git_folder(self) -> Path | None:
        return git_folder(self._top)

    def is_cut(self, *, since_last_sync: bool) -> bool:
        """Whether a shallow clone lacks some of this branch's commits, or some of its new ones."""
        return self._has_new_cut if since_last_sync else bool(self._cuts)

    @cached_property
    def _cuts(self) -> set[str]:
        """The commits of this branch whose parents the clone lacks."""
        if not self.head or self._git("rev-parse", "--is-shallow-repository").strip() != b"true":
            return set()
        roots = self._git("rev-list", "--max-parents=0", self.head, "--").decode().split()
        return {root for root in roots if b"\nparent " in self._git("cat-file", "commit", root)}

    @cached_property
    def _has_new_cut(self) -> bool:
        return bool(
            self._cuts
            and self._git("rev-list", "-1", *self._cuts, "--not", *self._known_tips, "--")
        )

    def has_news(self, name: str) -> bool:
        """Whether a commit that no earlier sync has seen changed this entry."""
        return not self._new_commits.isdisjoint(self._commits.get(name, ()))

    def states(self, name: str) -> Iterator[State]:
        """The states that an entry has had on this branch, the latest first."""
        for commit in self._commits.get(name, [])[:MAX_VERSIONS]:
            if state := self.state_at(commit, name):
                yield state

    def recent_states(self, name: str) -> Iterator[State | None]:
        """An entry's state in the last synced commit of this branch, and in each later one."""
        new = [commit for commit in self._commits.get(name, []) if commit in self._new_commits]
        return (self.state_at(commit, name) for commit in (*self._forks, *new[:MAX_VERSIONS]))

    def state_at(self, commit: str, name: str) -> State | None:
        """An entry's state in a commit, or None if it is missing there or cannot be read."""
        if commit not in self._trees:
            rows = names(self._git("ls-tree", "-z", commit, "--", self._prefix or "."))
            listed = (row.split(maxsplit=3) for row in rows)
            self._trees[commit] = {path: id for _, sort, id, path in listed if sort == "tree"}
        if (tree := self._trees[commit].get(self._prefix + name)) and tree not in self._states:
            self._states[tree] = self._read(tree, name)
        return self._states[tree] if tree else None

    def _read(self, tree: str, name: str) -> State | None:
        files = {}
        for row in names(self._git("ls-tree", "-r", "-z", "--long", tree)):
            mode, _, blob, size, path = row.split(maxsplit=4)
            if mode in _REGULAR and int(size) <= MAX_REFERENCE_BYTES:
                files[path] = File(self._git("cat-file", "blob", blob), mode == _REGULAR[1])
        with suppress(ConflictError, FormatError, KeyError):
            return versions.read(name, files.pop(SKILL_FILE).data, files).state
        return None

    @cached_property
    def _known_tips(self) -> list[str]:
        """The tips that this clone has."""
        return self._existing(self._tips)

    @cached_property
    def _forks(self) -> list[str]:
        """The latest commits of this branch that have been synced."""
        with suppress(GitError):  # The branch may have no commit in common with any tip.
            if self.head and self._known_tips:
                return (
                    self._git("merge-base", "--all", self.head, *self._known_tips).decode().split()
                )
        return []

    @cached_property
    def _new_commits(self) -> set[str]:
        return set(self._revisions("--not", *self._known_tips))

    @cached_property
    def _commits(self) -> dict[str, list[str]]:
        """For each entry, the commits that changed it. A merge counts if it made a new version."""
        if not (revisions := self._revisions()):
            return {}
        options = ("--stdin", "-r", "-c", "--root", "--no-renames", "--name-only", "-z")
        given = "".join(f"{revision}\n" for revision in revisions).encode()
        commits: dict[str, dict[str, None]] = {}
        commit, every = "", set(revisions)
        for item in names(self._git("diff-tree", *options, "--", self._path, given=given)):
            if item in every:
                commit = item
            else:
                name = item.removeprefix(self._prefix).partition("/")[0]
                commits.setdefault(name, {})[commit] = None
        return {name: list(found) for name, found in commits.items()}

    def _revisions(self, *more: str) -> list[str]:
        if not self.head:
            return []
        listing = self._git(
            "rev-list", "--full-history", "--topo-order", self.head, *more, "--", self._path
        )
        return listing.decode().split()

    def _existing(self, commits: Sequence[str]) -> list[str]:
        if not commits:
            return []
        options = ("--no-walk", "--ignore-missing", "--end-of-options")
        return self._git("rev-list", *options, *commits, "--").decode().split()

    def _listed(self, *command: str) -> list[str]:
        """The paths inside the folder that a command lists, less what it puts before a tab."""
        rows = names(self._git(*command[:1], "-z", *command[1:], "--", self._path))
        return [row.rpartition("\t")[2].removeprefix(self._prefix) for row in rows]

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        return git_bytes(self._top, "--literal-pathspecs", *arguments, given=given)
