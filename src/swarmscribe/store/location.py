"""Finding where a repository's data is, from a constructor's arguments and the environment."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from .._base.failures import StorageError
from .._base.files import StrPath
from . import paths
from .fingerprint import fingerprint_of, identify, overriding_fingerprint

if TYPE_CHECKING:
    from .address import Address

ROOT_VARIABLE = "SWARMSCRIBE_HOME"
LOCAL_VARIABLE = "SWARMSCRIBE_LOCAL"


@attrs.frozen
class Location:
    """Where a repository's data is. Its paths are absolute, so a `chdir` does not affect them."""

    root: Path | None
    """None where nothing names a root and there is no home folder. With a `server`, it is the
    folder for this machine's caches and spool."""
    fingerprint: str
    repo: Path
    identity: str | None
    """What the fingerprint is the hash of; None where the user chose the fingerprint."""
    server: "Address | None" = None

    @property
    def shown(self) -> str | None:
        return self.server.shown if self.server else None if self.root is None else str(self.root)

    @property
    def usable_root(self) -> Path:
        if self.root is None:
            raise StorageError(f"there is no home folder: pass a root or set {ROOT_VARIABLE}")
        return self.root

    @property
    def folder(self) -> Path:
        return paths.repository_folder(self.usable_root, self.fingerprint)


def locate(root: StrPath | None, repo: StrPath, fingerprint: str | None) -> Location:
    """Check the arguments and resolve their defaults, without touching the root."""
    (root_path, server), repo_path = _root(root), absolute(repo, "repo")
    if repo_path is None:
        raise ValueError(f"repo {repo} is under a home folder that is not known")
    if fingerprint is None:
        fingerprint = overriding_fingerprint()
    if fingerprint is not None:
        return Location(root_path, paths.check_fingerprint(fingerprint), repo_path, None, server)
    if not os.path.isdir(repo_path):
        raise ValueError(f"repo {repo_path} is not a folder: pass the one that the agents work in")
    identity = identify(repo_path)
    return Location(root_path, fingerprint_of(identity), repo_path, identity, server)


def _root(root: StrPath | None) -> tuple[Path | None, "Address | None"]:
    name, home = "root", absolute("~", "home")
    if root is None:
        name, root = ROOT_VARIABLE, os.environ.get(ROOT_VARIABLE, "").strip()
        if not root:
            return home and paths.default_root(home), None
    if not (isinstance(root, str) and is_server(root)):
        return absolute(root, name), None
    from .address import Address

    server = Address.parse(root.strip(), name)
    named = os.environ.get(LOCAL_VARIABLE, "").strip()
    local = absolute(named, LOCAL_VARIABLE) if named else home and home / ".swarmscribe/servers"
    if local is None:
        raise ValueError(f"there is no home folder for the caches and spool: set {LOCAL_VARIABLE}")
    return local / fingerprint_of(server.shown), server


def is_server(root: str) -> bool:
    return root.lstrip().startswith(("postgresql://", "postgres://"))


def not_a_url(path: StrPath, name: str) -> str:
    """Return the path as text, but refuse a URL, whose password would leak into messages."""
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str):
        raise TypeError(f"{name} must be a str or a path, not {type(path).__name__}")
    # One slash is enough, as `Path` folds the two into one.
    if re.search(r"^\W*[A-Za-z][A-Za-z0-9+.-]+:/|(?i:postgres(ql)?:/|\b(password|dbname)=)", text):
        raise ValueError(
            f"{name} looks like a URL, where a folder is needed. Only a root can be one: a str "
            "that starts with postgresql://, with no quotes around it"
        )
    return text


def absolute(path: StrPath, name: str) -> Path | None:
    """The folder that the argument `name` gives, or None if it is under an unknown home."""
    text = not_a_url(path, name)
    if not text or "\0" in text:
        raise ValueError(f"{name} must name a folder, not {text!r:.80}")
    expanded = os.path.expanduser(text)
    if re.match(r"~([/\\]|$)", expanded):
        return None
    return Path(os.path.abspath(expanded))
