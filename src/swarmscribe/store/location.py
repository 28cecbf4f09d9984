"""Finding which repository a folder belongs to, and where that repository's data is."""

import hashlib
import os
import re
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

import attrs

from .._base.disk import StrPath
from .._base.failures import StorageError, needing
from .._base.git import GitError, git, normalise_url
from .._base.redaction import MASK
from . import paths

ROOT_VARIABLE = "SWARMSCRIBE_HOME"
LOCAL_VARIABLE = "SWARMSCRIBE_LOCAL"
FINGERPRINT_VARIABLE = "SWARMSCRIBE_FINGERPRINT"


@attrs.frozen
class Address:
    """A PostgreSQL URL. Only `shown`, which has no password, may appear in a message."""

    shown: str
    url: str = attrs.field(repr=False)
    secrets: tuple[str, ...] = attrs.field(repr=False)

    @classmethod
    def parse(cls, url: str, name: str) -> Self:
        with needing("postgres"):
            from psycopg import Error
            from psycopg.conninfo import conninfo_to_dict

        # If a password has an unescaped @ or /, libpq takes part of it for the host or the port,
        # and would show that part in its errors.
        authority, _, rest = url.partition("://")[2].partition("/")
        misread = (
            authority.count("@") > 1
            or bool(re.search(r"\?.*=.*@", authority))
            or "@" in rest.partition("?")[0]
        )
        try:
            parts = {} if misread else {k: str(v) for k, v in conninfo_to_dict(url).items()}
        except (Error, ValueError):
            misread = True  # The error is not passed on, since it quotes the URL.
        if misread or not re.fullmatch(r"[\d,]*", parts.get("port", "")):
            raise ValueError(
                f"{name} is not a valid PostgreSQL URL; write any @, / or % in its password as "
                "%40, %2F or %25"
            )
        user, host, port, database = (
            parts.get(key, "") for key in ("user", "host", "port", "dbname")
        )
        shown = (
            f"postgresql://{user and f'{user}@'}{quote(host, ',:')}{port and f':{port}'}/{database}"
        )
        return cls(
            shown, url, tuple(text for key, text in parts.items() if "password" in key and text)
        )

    def clean(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, MASK)
        return text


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
    server: Address | None = None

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
        fingerprint = _fingerprint_from_environment()
    if fingerprint is not None:
        return Location(root_path, paths.check_fingerprint(fingerprint), repo_path, None, server)
    if not os.path.isdir(repo_path):
        raise ValueError(f"repo {repo_path} is not a folder: pass the one that the agents work in")
    identity = identify(repo_path)
    return Location(root_path, _fingerprint_of(identity), repo_path, identity, server)


def _root(root: StrPath | None) -> tuple[Path | None, Address | None]:
    name, home = "root", absolute("~", "home")
    if root is None:
        name, root = ROOT_VARIABLE, os.environ.get(ROOT_VARIABLE, "").strip()
        if not root:
            return home and home / ".swarmscribe/skills", None
    if not (isinstance(root, str) and is_server(root)):
        return absolute(root, name), None

    server = Address.parse(root.strip(), name)
    named = os.environ.get(LOCAL_VARIABLE, "").strip()
    local = absolute(named, LOCAL_VARIABLE) if named else home and home / ".swarmscribe/servers"
    if local is None:
        raise ValueError(f"there is no home folder for the caches and spool: set {LOCAL_VARIABLE}")
    return local / _fingerprint_of(server.shown), server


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


# Which repository a folder belongs to.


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
    return _fingerprint_from_environment() or _fingerprint_of(identify(Path(path)))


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


def main_work_tree(folder: Path) -> Path:
    common = _ask_git(folder, "rev-parse", "--git-common-dir")
    if common is None:
        return folder
    git_folder = Path(os.path.realpath(folder / common))
    if git_folder.name == ".git":
        return git_folder.parent
    # A submodule names its work tree; a bare repository has none.
    tree = _ask_git(folder, "config", "--file", str(git_folder / "config"), "core.worktree")
    return Path(os.path.realpath(git_folder / tree)) if tree else git_folder


def _fingerprint_from_environment() -> str | None:
    value = os.environ.get(FINGERPRINT_VARIABLE, "").strip()
    return paths.check_fingerprint(value, FINGERPRINT_VARIABLE) if value else None


def _fingerprint_of(identity: str) -> str:
    return hashlib.sha256(identity.encode("utf-8", "surrogateescape")).hexdigest()[:12]


def _ask_git(folder: Path, *arguments: str) -> str | None:
    # A checkout mounted into a container often has another owner. These commands run nothing from
    # it, and git's refusal would silently give the repository a second fingerprint.
    try:
        return git(folder, "-c", "safe.directory=*", *arguments)
    except GitError:
        return None


def _origin(folder: Path) -> str | None:
    # The URL as written, unless it is an `insteadOf` alias: a machine's mirror is not the origin.
    written = _ask_git(folder, "config", "--local", "--includes", "--get-all", "remote.origin.url")
    if not written:
        return None
    written = written.partition("\n")[0]
    url = normalise_url(written)
    if url and "." in url.split("/")[2]:
        return written
    return _ask_git(folder, "remote", "get-url", "origin") or written
