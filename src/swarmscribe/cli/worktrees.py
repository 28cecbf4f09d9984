"""Fresh git worktrees for the runs of an evaluation, which leave nothing behind."""

import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .._base.failures import BusyError
from .._base.git import SLOW, GitError, commit_id, git, git_bytes, names
from .._base.waiting import Lock
from ..entries import entry
from ..library.shelves import slug
from ..store.paths import SKILL_FILE

_PREFIX = "swarmscribe-eval-"
_IN_USE = "lock"
_OURS = f"{entry.PREFIX}status".encode()
"""An export or a sync writes this key in every file."""


class Worktrees:
    """Makes worktrees of the present HEAD, without any exported or shared copy of an entry."""

    def __init__(self, top: Path, name: str) -> None:
        self._top, self._commit = top, commit_id(top, "HEAD")
        self._lock = threading.Lock()  # Git cannot add one worktree while it removes another.
        files = names(git_bytes(top, "ls-tree", "-rz", "--name-only", self._commit))
        wanted = slug(name), SKILL_FILE
        self._copies = [
            folder
            for folder, _, file in (path.rpartition("/") for path in files)
            if (folder.rpartition("/")[2], file) == wanted
            and _OURS in git_bytes(top, "show", f"{self._commit}:{folder}/{file}")
        ]
        prefixes = tuple(f"{copy}/" for copy in self._copies)
        self._hidden = [path for path in files if path.startswith(prefixes)]
        self._remove_abandoned()

    @contextmanager
    def fresh(self) -> Iterator[Path]:
        """Give a new worktree for a `with` block. It and its parent folder are then removed."""
        tree, branches = Path(tempfile.mkdtemp(prefix=_PREFIX)) / "tree", None
        with Lock(str(tree.parent / _IN_USE), patience=1):
            try:
                with self._lock:
                    add = "worktree", "add", "--detach", str(tree), self._commit
                    git(self._top, *add, timeout=SLOW)
                    branches = git(self._top, "branch", "--format=%(refname:lstrip=2)").split()
                for copy in self._copies:
                    shutil.rmtree(tree / copy, ignore_errors=True)
                if self._hidden:  # Otherwise `git diff` would show the entry.
                    git(tree, "update-index", "--skip-worktree", "--", *self._hidden)
                yield tree
            finally:
                self._remove(tree, branches)

    def _remove(self, tree: Path, branches: list[str] | None) -> None:
        """Remove a worktree, and the branch that it is on unless that is one of `branches`.

        A branch that one run has made would be in the way of the next. With None, none is removed.
        """
        own = ""
        with suppress(GitError):
            own = git(tree, "branch", "--show-current") if (tree / ".git").is_file() else ""
        shutil.rmtree(tree.parent, ignore_errors=True)
        with self._lock, suppress(GitError):
            git(self._top, "worktree", "remove", "--force", "--force", str(tree), timeout=SLOW)
            if own and branches is not None and own not in branches:
                git(self._top, "branch", "--delete", "--force", "--", own)

    def _remove_abandoned(self) -> None:
        """Remove the worktrees of evaluations that were killed."""
        for line in git(self._top, "worktree", "list", "--porcelain").splitlines():
            tree = Path(line.removeprefix("worktree "))
            is_ours = tree.name == "tree" and tree.parent.name.startswith(_PREFIX)
            lock = tree.parent / _IN_USE
            if line.startswith("worktree ") and is_ours and lock.exists():
                with suppress(BusyError, OSError), Lock(str(lock), patience=0):
                    self._remove(tree, None)
