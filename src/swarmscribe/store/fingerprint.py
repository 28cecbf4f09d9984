"""Which repository a folder belongs to."""

import hashlib
import os
import re
from pathlib import Path
from urllib.parse import unquote

from .._base.files import StrPath
from .._base.git import GitError, git
from .._base.remotes import normalise_url
from .paths import check_fingerprint

FINGERPRINT_VARIABLE = "SWARMSCRIBE_FINGERPRINT"


def repo_fingerprint(path: StrPath) -> str:
    """Compute the fingerprint that names a repository's library within the root.

    It is a hash of the URL of the remote `origin`, so every clone, work tree and subfolder of the
    repository has the same one. Without an origin, it is a hash of the repository's real path, and
    outside a repository it is a hash of the folder's.

    Args:
        path: Any folder in the repository.

    Returns:
        Twelve hex digits, or the value of `$SWARMSCRIBE_FINGERPRINT` if that is set.

    Raises:
        ValueError: If `$SWARMSCRIBE_FINGERPRINT` is not usable as a folder's name.
    """
    return overriding_fingerprint() or fingerprint_of(identify(Path(path)))


def overriding_fingerprint() -> str | None:
    value = os.environ.get(FINGERPRINT_VARIABLE, "").strip()
    return check_fingerprint(value, FINGERPRINT_VARIABLE) if value else None


def fingerprint_of(identity: str) -> str:
    return hashlib.sha256(identity.encode("utf-8", "surrogateescape")).hexdigest()[:12]


def identify(folder: Path) -> str:
    """The origin's normalised URL or, failing that, a real path. Never holds credentials."""
    folder = Path(os.path.realpath(folder))
    visited = set()
    while (top := main_work_tree(folder)) not in visited:
        visited.add(top)
        origin = _origin(folder)
        if origin is None:
            break
        if url := normalise_url(origin):
            return url
        if origin.lower().startswith("file://"):
            origin = unquote(re.sub(r"(?i)^file://(localhost)?", "", origin))
        elif "://" in origin:
            break
        folder = Path(os.path.realpath(top / os.path.expanduser(origin)))
    return str(top)


def _ask(folder: Path, *arguments: str) -> str | None:
    # A checkout mounted into a container often has another owner. These commands run nothing from
    # it, and git's refusal would silently give the repository a second fingerprint.
    try:
        return git(folder, "-c", "safe.directory=*", *arguments)
    except GitError:
        return None


def _origin(folder: Path) -> str | None:
    # The URL as written, unless it is an `insteadOf` alias: a machine's mirror is not the origin.
    written = _ask(folder, "config", "--local", "--includes", "--get-all", "remote.origin.url")
    if not written:
        return None
    written = written.partition("\n")[0]
    url = normalise_url(written)
    if url and "." in url.split("/")[2]:
        return written
    return _ask(folder, "remote", "get-url", "origin") or written


def main_work_tree(folder: Path) -> Path:
    common = _ask(folder, "rev-parse", "--git-common-dir")
    if common is None:
        return folder
    git_folder = Path(os.path.realpath(folder / common))
    if git_folder.name == ".git":
        return git_folder.parent
    # A submodule names its work tree; a bare repository has none.
    tree = _ask(folder, "config", "--file", str(git_folder / "config"), "core.worktree")
    return Path(os.path.realpath(git_folder / tree)) if tree else git_folder
