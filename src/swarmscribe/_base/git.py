"""Running git, and reading the URLs of its remotes."""

import os
import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from .disk import StrPath
from .failures import SwarmscribeError
from .text import lazy

# Inside a git hook the first four name the hook's repository, whatever folder we ask about. The
# others change what a diff or a path means.
_INHERITED = frozenset(
    {"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_DIFF_OPTS"}
    | {f"GIT_{kind}_PATHSPECS" for kind in ("LITERAL", "GLOB", "NOGLOB", "ICASE")}
)
SLOW = 300.0
"""The timeout, in seconds, for a command whose running time grows with the repository."""

_HOST = r"(?P<host>\[[^\]/]+\]|[^/:@\[]+)"
_USER = r"(?:[^/:@]*:(?!\d*/).*@|[^/]*@)?"  # People leave '/' and '@' unescaped in passwords.
_URL = lazy(rf"(?i)[a-z][a-z0-9+.-]*://{_USER}{_HOST}(?::\d*)?[/:](?P<path>.*)")
_SCP = lazy(rf"(?![A-Za-z]:[/\\])(?:[^/]*@)?{_HOST}:(?P<path>.*)")
_SSH_HOSTS = {
    "ssh.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "altssh.bitbucket.org": "bitbucket.org",
}


class GitError(SwarmscribeError):
    """Git is not installed, or a git command failed or took too long."""


def environment() -> dict[str, str]:
    """This process's environment, less the variables that would lead git to another repository."""
    return {name: value for name, value in os.environ.items() if name not in _INHERITED}


def git(folder: Path, *arguments: str, timeout: float = 10) -> str:
    """Run `git *arguments` in `folder`, and return its output without the final newline."""
    return os.fsdecode(git_bytes(folder, *arguments, timeout=timeout)).removesuffix("\n")


def git_bytes(
    folder: Path,
    *arguments: str,
    given: bytes = b"",
    timeout: float = SLOW,
    env: Mapping[str, str] | None = None,
) -> bytes:
    """Like `git`, but with `given` as its input, more variables in `env`, and raw output."""
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *arguments],
            input=given,
            capture_output=True,
            env=environment()
            | {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_TERMINAL_PROMPT": "0", **(env or {})},
            timeout=timeout,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitError(f"could not run git in {folder}: {error}") from error
    if done.returncode:
        raise GitError(f"git failed in {folder}: {os.fsdecode(done.stderr).strip()}")
    return done.stdout


def top_level(folder: StrPath) -> Path:
    return Path(git(Path(folder), "rev-parse", "--show-toplevel"))


def git_folder(top: Path) -> Path | None:
    """The folder in which git keeps a work tree's index, found without running git."""
    if (marker := top / ".git").is_dir():
        return marker
    with suppress(OSError):
        return top / os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()
    return None


def commit_id(folder: Path, revision: str) -> str:
    try:
        return git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except GitError as error:
        raise GitError(f"{revision!r:.80} is not a commit here ({error})") from None


def merge_base(folder: Path, base: str, head: str) -> str:
    commits = commit_id(folder, base), commit_id(folder, head)
    try:
        return git(folder, "merge-base", *commits, timeout=SLOW)
    except GitError:
        raise GitError(
            f"{base} and {head} have no common ancestor here; if the clone is shallow, deepen it"
        ) from None


def names(listing: bytes) -> list[str]:
    """The paths in what a command printed with `-z`."""
    return [os.fsdecode(name) for name in listing.split(b"\0") if name]


def normalise_url(url: str) -> str | None:
    """A remote as `https://host/owner/repo.git`, or None if it is a local path."""
    url = re.sub(r"^\w+::", "", url.strip())  # The name of a remote helper.
    if url.lower().startswith("file://"):
        return None
    match = _URL.fullmatch(url) or (None if "://" in url else _SCP.fullmatch(url))
    if match is None:
        return None
    host = match["host"].lower()
    path = unquote(re.split("[?#]", match["path"])[0])
    parts = [part for part in path.split("/") if part]
    if host == "ssh.dev.azure.com" and len(parts) == 4:
        host, parts = "dev.azure.com", [parts[1], parts[2], "_git", parts[3]]
    return f"https://{_SSH_HOSTS.get(host, host)}/{'/'.join(parts).removesuffix('.git')}.git"
