"""The past of a shared folder, from git and from the log of syncs, and the merge bases it gives."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import attrs

from .._base.converter import converter, structure
from .._base.disk import json_object, work_tree
from .._base.failures import ConflictError, FormatError, NewerFormatError
from .._base.git import GitError, git_bytes, git_folder, names
from .._base.reporting import log
from ..entries.entry import MAX_REFERENCE_BYTES
from ..library.discovery import File
from ..store import paths
from ..store.interface import Store
from ..store.paths import SKILL_FILE
from . import versions
from .versions import SharedState, Trust, Version

_FORMAT = 1
_MAX_VERSIONS = 100
"""How many commits of one entry are searched for the state that was last synced."""
_MAX_TIPS = 50

_REGULAR = ("100644", "100755")


def folder_key(folder: Path) -> str:
    """A shared folder's path in its repository or, if it is in none, its whole path."""
    top = work_tree(folder)
    return folder.relative_to(top).as_posix() if os.path.lexists(top / ".git") else str(folder)


class FolderHistory:
    """What git knows of the shared folder. Nothing here changes the repository.

    Outside a repository, and before its first commit, the history is empty.

    Args:
        folder: The real path of the shared folder, which need not exist.
        tips: The commits whose history has been synced.
    """

    def __init__(self, folder: Path, tips: Sequence[str]) -> None:
        self._top, self._tips = work_tree(folder), tips
        self.git_folder = git_folder(self._top)
        self._is_tracked = os.path.lexists(self._top / ".git")
        self._path = folder.relative_to(self._top).as_posix()
        self._prefix = "" if self._path == "." else f"{self._path}/"
        self._trees: dict[str, dict[str, str]] = {}
        """For each commit that has been read, git's id of each entry's folder."""
        self._states: dict[str, SharedState | None] = {}

    @cached_property
    def head(self) -> str:
        return "".join(self._existing(["HEAD"])) if self._is_tracked else ""

    def tips(self) -> tuple[str, ...]:
        """The tips after a sync at `head`, the latest first. Those of other clones are kept."""
        if not self.head or self.head in self._tips:
            return tuple(self._tips)
        known = self._known_tips
        ends = self._ids("merge-base", "--independent", self.head, *known)
        ancestors = {self.head, *known}.difference(ends)
        return tuple(tip for tip in (self.head, *self._tips) if tip not in ancestors)[:_MAX_TIPS]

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

    def is_cut(self, *, since_last_sync: bool) -> bool:
        """Whether a shallow clone lacks some of this branch's commits, or some of its new ones."""
        return self._has_new_cut if since_last_sync else bool(self._cuts)

    @cached_property
    def _cuts(self) -> set[str]:
        """The commits of this branch whose parents the clone lacks."""
        if not self.head or self._git("rev-parse", "--is-shallow-repository").strip() != b"true":
            return set()
        roots = self._ids("rev-list", "--max-parents=0", self.head, "--")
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

    def states(self, name: str) -> Iterator[SharedState]:
        """The states that an entry has had on this branch, the latest first."""
        for commit in self._commits.get(name, [])[:_MAX_VERSIONS]:
            if state := self.state_at(commit, name):
                yield state

    def recent_states(self, name: str) -> Iterator[SharedState | None]:
        """An entry's state in the last synced commit of this branch, and in each later one."""
        new = [commit for commit in self._commits.get(name, []) if commit in self._new_commits]
        return (self.state_at(commit, name) for commit in (*self._forks, *new[:_MAX_VERSIONS]))

    def state_at(self, commit: str, name: str) -> SharedState | None:
        """An entry's state in a commit, or None if it is missing there or cannot be read."""
        if commit not in self._trees:
            rows = names(self._git("ls-tree", "-z", commit, "--", self._prefix or "."))
            listed = (row.split(maxsplit=3) for row in rows)
            self._trees[commit] = {path: id for _, sort, id, path in listed if sort == "tree"}
        if (tree := self._trees[commit].get(self._prefix + name)) and tree not in self._states:
            self._states[tree] = self._read(tree, name)
        return self._states[tree] if tree else None

    def _read(self, tree: str, name: str) -> SharedState | None:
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
                return self._ids("merge-base", "--all", self.head, *self._known_tips)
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
        options = ("--full-history", "--topo-order")
        return self._ids("rev-list", *options, self.head, *more, "--", self._path)

    def _existing(self, commits: Sequence[str]) -> list[str]:
        if not commits:
            return []
        options = ("--no-walk", "--ignore-missing", "--end-of-options")
        return self._ids("rev-list", *options, *commits, "--")

    def _listed(self, command: str, *options: str) -> list[str]:
        """The paths inside the folder that a command lists, less what it puts before a tab."""
        rows = names(self._git(command, "-z", *options, "--", self._path))
        return [row.rpartition("\t")[2].removeprefix(self._prefix) for row in rows]

    def _ids(self, *arguments: str) -> list[str]:
        return self._git(*arguments).decode().split()

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        return git_bytes(self._top, "--literal-pathspecs", *arguments, given=given)


class Agreement(NamedTuple):
    """What is remembered of one entry. It is stored as a list, in this order."""

    state: SharedState | None = None
    """The state that the folder had when the two last agreed."""
    stamp: str = ""
    asked: SharedState | None = None
    """A later state of the folder's, which a person has been asked to approve."""
    is_apart: bool = False
    """Whether both copies were retired with texts that differ."""
    is_deleted: bool = False
    """Whether the entry was retired because git showed that its folder was deleted."""


@attrs.frozen
class _SyncRecord:
    """One line of `synced.jsonl`. Two are equal if their syncs ended in the same position."""

    format: int
    folder: str
    checkout: str
    """The digest of the folder's path, which tells work trees and clones apart."""
    head: str
    tips: tuple[str, ...]
    """The commits whose history has been synced."""
    unsettled: tuple[str, ...]
    """The entries that this sync could not settle. The next one reads their whole history."""
    entries: dict[str, Agreement] = attrs.field(eq=False)


class SyncLog:
    """What a library remembers of its syncs with one folder. Use it inside `store.editing`."""

    def __init__(self, store: Store, folder: str) -> None:
        self._store, self._folder = store, folder
        self.last = _SyncRecord(_FORMAT, folder, "", "", (), (), {})
        self._news: dict[str, Agreement] = {}
        self._agreements: dict[str, Agreement] = {}
        self._seen: dict[str, list[SharedState]] = {}
        for line in store.tail(paths.SYNCED)[0]:
            try:
                self._replay(json_object(line, "the line"))
            except (ValueError, LookupError, TypeError):
                log.warning("skipped a damaged line of %s: %.80r", paths.SYNCED, line[:80])

    def _replay(self, record: dict[str, Any]) -> None:
        if record["format"] > _FORMAT:
            raise NewerFormatError(f"{paths.SYNCED} is of a newer format: upgrade swarmscribe")
        if record["folder"] == self._folder:
            self.last = structure(record, _SyncRecord)
            for name, agreement in self.last.entries.items():
                self._keep(name, agreement)

    def _keep(self, name: str, agreement: Agreement) -> None:
        self._agreements[name] = agreement
        if agreement.state:
            self._seen.setdefault(name, []).append(agreement.state)

    def agreement(self, name: str) -> Agreement:
        return self._agreements.get(name, Agreement())

    def seen(self, name: str) -> list[SharedState]:
        """Every state on which the library and the folder have agreed, the latest last."""
        return self._seen.get(name, [])

    def note(self, name: str, agreement: Agreement) -> None:
        if agreement != self._agreements.get(name):
            self._keep(name, agreement)
            self._news[name] = agreement

    def save(
        self, checkout: str, head: str, tips: tuple[str, ...], unsettled: tuple[str, ...]
    ) -> None:
        """Add one line with all that has been noted, unless nothing is new."""
        record = _SyncRecord(_FORMAT, self._folder, checkout, head, tips, unsettled, self._news)
        if self._news or record != self.last:
            self._store.load([], {paths.SYNCED: [json.dumps(converter.unstructure(record))]})


@attrs.frozen
class MergeBases:
    """Finds the base of a three-way merge: the last state that an entry and its folder shared.

    The folder may be ahead of the library, behind it on an older branch, or diverged. Its content
    cannot tell which, since an entry can return to an earlier state, so git's history decides.
    """

    history: FolderHistory
    syncs: SyncLog
    checkout: str

    def of(self, name: str, ours: SharedState | None, theirs: Version) -> SharedState | None:
        """The base of the merge, or None if the two sides have no state in common.

        If the folder is unchanged or merely old, the base is the folder's state, so the library's
        version wins.
        """
        agreed, state = self.syncs.agreement(name), theirs.state
        # An unchanged file reads differently once redaction knows a credential that it used to
        # miss. The file's stamp still gives the content that was written.
        is_same = agreed.state == state or (
            theirs.leaks and agreed.state == SharedState(theirs.stamp, state.trust)
        )
        base = state if is_same else self._find(name, agreed.state or ours, theirs)
        if agreed.is_apart and (state == agreed.state or base != state):
            # Each side was retired with its own text. A base that matches neither protects both.
            return SharedState("", Trust.RETIRED)
        return base

    def before_deletion(self, name: str) -> SharedState | None:
        """The base of a merge, if git shows that the entry was deleted since the last sync."""
        history = self.history
        if not (self.syncs.seen(name) and self._has_news(name)):
            return None
        if not (history.committed or history.descends_from(self.syncs.last.head)):
            return None  # This is another branch, which has no shared folder at all.
        return self._latest_agreed(name, self.syncs.seen(name))

    def may_hide_deletion(self, name: str) -> bool:
        """Whether an entry was shared before, and commits since then are cut from this clone."""
        if not self.syncs.seen(name) or self.syncs.agreement(name).is_deleted:
            return False
        return self.history.is_cut(since_last_sync=name not in self.syncs.last.unsettled)

    def _find(self, name: str, last: SharedState | None, theirs: Version) -> SharedState | None:
        """Find the base if the folder differs from `last`, the state on which both last agreed."""
        history, previous, state = self.history, self.syncs.last, theirs.state
        seen, is_here = self.syncs.seen(name), self.checkout == previous.checkout
        committed = history.state_at(history.head, name) if history.head else None
        is_edited = committed != state
        if seen and is_edited and is_here and history.head == previous.head:
            # An uncommitted edit since the last sync is made on top of `last`, unless the person
            # first discarded what that sync wrote. The stamp or the status then shows it.
            is_undone = committed and committed.trust == state.trust != seen[-1].trust
            if theirs.stamp == self.syncs.agreement(name).stamp and not is_undone:
                return last
        # With no new commit and no edit, the folder is merely old. In another work tree, an
        # uncommitted state that was once agreed is an earlier sync's output, and not an edit.
        if not (self._has_news(name) or (is_edited and (is_here or state not in seen))):
            return state
        # No commit has the version that a sync wrote if it was edited before the commit, or before
        # a squash merge. The stamp still names it.
        stamped = SharedState(theirs.stamp, state.trust)
        if base := self._latest_agreed(name, seen or ([last] if last else []), state, stamped):
            return base
        if last and last.content == theirs.stamp:
            return last._replace(trust=max(last.trust, Trust.TRIAL))
        return None

    def _has_news(self, name: str) -> bool:
        return name in self.syncs.last.unsettled or self.history.has_news(name)

    def _latest_agreed(
        self, name: str, seen: list[SharedState], *present: SharedState
    ) -> SharedState | None:
        """The latest state in `seen` that this branch has had since it was last synced."""
        is_behind = name in self.syncs.last.unsettled
        had = {*present, *(self.history.states if is_behind else self.history.recent_states)(name)}
        if (is_behind or None in had) and self.syncs.agreement(name).is_deleted:
            return seen[-1]
        return next((state for state in reversed(seen) if state in had), None)
