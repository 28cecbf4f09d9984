"""What git knows of a pull request's commits."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import attrs

from .._base import diffs
from .._base.diffs import skill_folders
from .._base.failures import describe
from .._base.git import GitError, commit_id, git_bytes, merge_base, names
from .findings import Shown, shown_lines
from .fingerprint import diff_fingerprint
from .settings import Settings
from .snapshot import Commit, PullRequest, Snapshot


def snapshot(
    repo: Path, pull: PullRequest, named: Iterable[str], settings: Settings, remote: str | None
) -> Snapshot:
    """Add what git knows of the head, and of the commits in `named`, to the pull request.

    A named commit that git lacks is left out. A missing head or base is noted in `gaps`.
    """
    named = list(dict.fromkeys([pull.head, *named]))
    try:
        for sha in (pull.base, *named, *pull.earlier_heads[-5:]):
            _fetch(repo, sha, remote)
        head_fork = merge_base(repo, pull.head, pull.base)
        files = tuple(_differing(repo, head_fork, pull.head))
        skills = skill_folders(repo, (head_fork, pull.head))
        listing = ("ls-tree", "--full-tree", "--name-only", pull.head, "--")
        has_handoff = bool(git_bytes(repo, *listing, settings.handoff_folder.rstrip("/")))
        commits = {pull.head: _commit(repo, pull.head, pull, head_fork, settings)}
    except GitError as error:
        return Snapshot(pull=attrs.evolve(pull, gaps=(*pull.gaps, describe(error))))
    for sha in named[1:]:
        with suppress(GitError):
            commits[sha] = _commit(repo, sha, pull, head_fork, settings)
    return Snapshot(pull=pull, commits=commits, files=files, skills=skills, has_handoff=has_handoff)


def shown(repo: Path, pull: PullRequest) -> Shown:
    """The lines that can take an inline comment."""
    return shown_lines(diffs.between(repo, merge_base(repo, pull.base, pull.head), pull.head, ()))


def _fetch(repo: Path, sha: str, remote: str | None) -> None:
    """Fetch a commit that the clone lacks, without changing any branch, tag or file."""
    try:
        commit_id(repo, sha)
    except GitError:
        if remote and len(sha) >= 40:
            options = "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"
            with suppress(GitError):
                git_bytes(repo, "fetch", *options, "--end-of-options", remote, sha)


def _commit(repo: Path, name: str, pull: PullRequest, head_fork: str, settings: Settings) -> Commit:
    if not (sha := commit_id(repo, name)).startswith(name):
        raise GitError(f"{name} is the name of a branch or a tag")
    fork = merge_base(repo, sha, pull.base)
    differing = _differing(repo, sha, pull.head) if fork == head_fork else []
    return Commit(
        sha,
        diff_fingerprint(repo, pull.base, sha, settings=settings),
        touched_since(repo, sha, pull.head),
        in_base=fork == sha,
        edited=not all(path.startswith(settings._folders) for path in differing),
    )


def _differing(repo: Path, old: str, new: str) -> list[str]:
    return names(git_bytes(repo, "diff-tree", "-r", "-z", "--name-only", old, new, "--", ":(top)"))


def touched_since(repo: Path, sha: str, head: str) -> tuple[str, ...] | None:
    """The files that the commits after `sha` touch, or None if it is not an ancestor of `head`.

    Each commit is compared with its parent, so that a change and its revert both count.
    """
    sha = commit_id(repo, sha)
    if merge_base(repo, sha, head) != sha:
        return None
    pairs = git_bytes(repo, "rev-list", "--parents", f"{sha}..{head}").splitlines()
    first_parents = b"".join(b" ".join(line.split()[:2]) + b"\n" for line in pairs)
    options = (
        "--stdin",
        "--root",
        "-r",
        "-z",
        "--name-only",
        "--no-commit-id",
        "--ignore-submodules=none",
    )
    listing = git_bytes(repo, "diff-tree", *options, "--", ":(top)", given=first_parents)
    return tuple(sorted(set(names(listing))))
