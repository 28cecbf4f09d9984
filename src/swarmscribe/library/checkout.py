"""Checking whether a checkout has the files and targets that lessons name."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from .._base import disk
from .._base.failures import FormatError
from .._base.git import GitError, git, git_bytes, git_folder, names
from .._base.text import decode, lazy, normalise
from ..entries.entry import named_files, named_targets, targets_in

_MAX_NEEDS = 20
_LISTING_SECONDS = 3.0
_MAX_MANIFESTS = 50
_MAX_RENAMES = 10
_LARGE_SHARE, _FEW_FILES = 0.25, 10
"""A folder is large if it has more than this share of the files, and more than this many."""
# Some projects commit what they build. A script in such a folder is still written by hand.
_BUILT = lazy(
    r"(?:^|/)(?:dist|build|out|target|node_modules|__pycache__|coverage)/(?!.*\.(?:sh|ps1|mk)$)"
)
_INCLUDE = lazy(r"(?m)^-?include +(?:\$\(wildcard )?([^#$)\n]+)\)?$")


def missing(top: Path, needs: Iterable[str]) -> list[str]:
    """Those of an entry's needs that the checkout at `top` lacks.

    A file that a sparse checkout leaves out is still in the repository, so it is not lacking.
    """

    def has(need: str) -> bool:
        path, _, target = need.partition("#")
        if not os.path.lexists(top / path):
            return _is_left_out(top, path)
        return not target or target in _targets(top / path)

    return [need for need in needs if not has(need)]


def _is_left_out(top: Path, path: str) -> bool:
    """Git is asked only in a sparse checkout, and only once until its index changes."""
    if (folder := git_folder(top)) is None or not (folder / "info/sparse-checkout").exists():
        return False
    return _is_skipped(top, path, disk.stamp(str(folder / "index")))


@lru_cache(maxsize=4096)
def _is_skipped(top: Path, path: str, index_stamp: str) -> bool:
    with suppress(GitError):
        listed = git(top, "ls-files", "-t", "--", f":(literal){path}", timeout=_LISTING_SECONDS)
        return listed.startswith("S ")
    return False


def holds_much(top: Path, folder: str) -> bool:
    """Whether so many of the repository's files are in a folder that most tasks touch it.

    `folder` is in lower case. Git is asked only once until its index changes.
    """
    own = git_folder(top)
    return own is not None and folder in _large_folders(top, disk.stamp(str(own / "index")))


@lru_cache(maxsize=16)
def _large_folders(top: Path, index_stamp: str) -> frozenset[str]:
    try:
        listed = git_bytes(top, "ls-files", "-z", "--", ":!*.md", timeout=_LISTING_SECONDS)
    except GitError:
        return frozenset()
    counts = Counter[str]()
    for folder, files in Counter(path.lower().rpartition("/")[0] for path in names(listed)).items():
        counts[""] += files
        while folder:
            counts[folder] += files
            folder = folder.rpartition("/")[0]
    least = max(_FEW_FILES, _LARGE_SHARE * counts[""])
    return frozenset(folder for folder, files in counts.items() if files > least)


def _targets(file: Path, *, with_included: bool = True) -> set[str]:
    try:
        # The tools that read these files require UTF-8.
        text = normalise(disk.read_file(str(file), disk.MAX_BYTES).decode("utf-8-sig", "replace"))
        found = targets_in(file.name, text)
        for pattern in " ".join(_INCLUDE.findall(text) if with_included else ()).split():
            for included in file.parent.glob(pattern.lstrip("/")):
                found |= _targets(included, with_included=False)
    except (OSError, FormatError, ValueError):
        return set()
    return found


def new_name(top: Path, path: str) -> str:
    """The name under which git now knows a file that is gone, or an empty string."""
    diff = ("diff", "--find-renames", "--diff-filter=R", "--name-status", "-z")
    with suppress(GitError):
        for _ in range(_MAX_RENAMES):
            last = git(
                top, "log", "-1", "--format=%H", "--diff-filter=D", "--", f":(literal){path}"
            )
            fields = names(git_bytes(top, *diff, "--cached"))
            fields += names(git_bytes(top, *diff, f"{last}^", last)) if last else []
            path = dict(zip(fields[1::3], fields[2::3], strict=True)).get(path, "")
            if not path or os.path.lexists(top / path):
                return path
    return ""


class Repository:
    """The files that git tracks in a checkout, listed once. Outside git there are none.

    With `remembers_from`, only the deletions after that time are known, and are sought briefly.
    """

    def __init__(self, top: Path, remembers_from: float | None = None) -> None:
        self._top, self._remembers_from = top, remembers_from

    def needs(self, text: str, *, since: float | None = None) -> tuple[str, ...]:
        """The files and targets in a text that exist, or were removed after the time `since`."""
        found, with_history = [], since is not None
        for name in sorted(named_files(text)):
            if path := _resolved(name, self._tracked):
                found += [path] * (with_history or not self.missing([path]))
            elif since is not None and (path := _resolved(name, self._deleted)):
                found += [path] * self._went_since(path, since)
        for files, target in dict.fromkeys(named_targets(text)):
            manifests = self._manifests(files, text, with_history)
            paths = [path for path in manifests if target in _targets(self._top / path)]
            if since is not None and not paths:
                paths = [path for path in manifests if self._once_defined(path, target, since)]
            found += [f"{path}#{target}" for path in paths[:1]]
        return tuple(n for n in dict.fromkeys(found) if n.isprintable())[:_MAX_NEEDS]

    def missing(self, needs: Iterable[str]) -> list[str]:
        return missing(self._top, needs)

    def _went_since(self, path: str, since: float) -> bool:
        """Whether a file was deleted after `since`.

        A file that git now ignores does not count, since each checkout makes its own copy.
        """
        with suppress(GitError):  # It fails for a file that is not ignored.
            git(self._top, "check-ignore", "--no-index", "--", path)
            return False
        return bool(self._commits(path, since, "--diff-filter=D"))

    def _commits(self, path: str, since: float, which: str) -> list[str]:
        log = ("log", f"-{_MAX_RENAMES}", "--format=%H", f"--max-age={int(since)}", which)
        with suppress(GitError):
            return git(self._top, *log, "--", f":(literal){path}").split()
        return []

    def _manifests(self, pattern: str, text: str, with_history: bool) -> list[str]:
        """The files that may define a target, such as Makefiles, the likeliest first.

        Those in a folder that the text names come first, and then those nearest the top.
        """
        known = (self._tracked, self._deleted) if with_history else (self._tracked,)
        paths = [p for by in known for name in by if re.fullmatch(pattern, name) for p in by[name]]

        def place(path: str) -> tuple[bool, int]:
            folder = posixpath.dirname(path)
            return not (folder and folder in text), path.count("/")

        return sorted(paths, key=place)[:_MAX_MANIFESTS]

    def _once_defined(self, path: str, target: str, since: float) -> bool:
        with suppress(GitError):
            for commit in self._commits(path, since, f"-S{target}"):
                if target in targets_in(
                    path, decode(git_bytes(self._top, "show", f"{commit}^:{path}"))
                ):
                    return True
        return False

    @cached_property
    def _tracked(self) -> dict[str, list[str]]:
        return self._by_name("ls-files", "-z", timeout=_LISTING_SECONDS)

    @cached_property
    def _deleted(self) -> dict[str, list[str]]:
        listing = ("log", "-z", "--format=", "--name-only", "--no-renames", "--diff-filter=D")
        if self._remembers_from is not None:
            recent = f"--max-age={int(self._remembers_from)}"
            return self._by_name(*listing, recent, timeout=_LISTING_SECONDS / 3)
        return self._by_name(*listing, timeout=100 * _LISTING_SECONDS)

    def _by_name(self, *command: str, timeout: float) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        if os.path.lexists(self._top / ".git"):
            with suppress(GitError):
                for path in dict.fromkeys(names(git_bytes(self._top, *command, timeout=timeout))):
                    if "#" not in path and not _BUILT.search(path):
                        found.setdefault(posixpath.basename(path), []).append(path)
        return found


def _resolved(name: str, by_name: dict[str, list[str]]) -> str:
    """The file that a name means: that very path, or else the only path that ends in it."""
    paths = [p for p in by_name.get(posixpath.basename(name), ()) if f"/{p}".endswith(f"/{name}")]
    return name if name in paths else paths[0] if len(paths) == 1 else ""
