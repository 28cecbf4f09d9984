"""The input of the rules: what GitHub and git said of a pull request at one moment."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import attrs

from .checks import Check, Required, Suite
from .proofs import SHA
from .settings import Account
from .threads import Thread


class Review(NamedTuple):
    author: Account | None
    state: str
    commit: str | None
    body: str
    can_push: bool = False
    url: str = ""
    own: bool = False
    """Whether this token's account wrote it."""
    at: str = ""


@attrs.frozen(kw_only=True)
class PullRequest:
    id: str
    number: int
    url: str
    state: str
    draft: bool
    author: Account | None
    body: str
    head: str
    base: str
    mergeable: str
    merge_commit: str | None = None
    base_force_pushed: bool = False
    retargeted_at: str = ""
    """When its base branch was last changed."""
    earlier_heads: tuple[str, ...] = ()
    """The former heads that a force push replaced."""
    threads: tuple[Thread, ...] = ()
    reviews: tuple[Review, ...] = ()
    """Oldest first."""
    checks: tuple[Check, ...] = ()
    suites: tuple[Suite, ...] = ()
    required: Required = attrs.field(factory=Required)
    gaps: tuple[str, ...] = ()
    """What could not be read."""


class Commit(NamedTuple):
    sha: str
    fingerprint: str
    since: tuple[str, ...] | None
    """The files that later commits up to the head touch. None if it is not the head's ancestor."""
    in_base: bool = False
    edited: bool = False
    """Its code differs from the head's, though no merge or rebase lies between them."""


@attrs.frozen(kw_only=True)
class Snapshot:
    pull: PullRequest
    commits: Mapping[str, Commit] = attrs.field(factory=dict, hash=False)
    """The head, and each commit that a review or a Verification line names, by the SHA as given."""
    files: tuple[str, ...] = ()
    skills: frozenset[str] = frozenset()
    """The folders that hold a skill, before or after the change."""
    has_handoff: bool = False

    def confined(self, sha: str | None, folders: tuple[str, ...]) -> bool:
        """Whether all commits since this one stay inside these folders."""
        commit = self.commits.get(sha or "")
        since = commit and commit.since
        return since is not None and all(path.startswith(folders) for path in since)

    def same_change(self, sha: str | None) -> bool:
        """Whether the commit `sha` holds the same change as the head."""
        commit, head = self.commits.get(sha or ""), self.commits.get(self.pull.head)
        if commit is None or head is None:
            return False
        # A fingerprint has no line numbers, so on its own it would miss a line that only moved.
        return commit.fingerprint == head.fingerprint and not commit.edited


def shas_in(text: str) -> list[str]:
    return re.findall(rf"\b{SHA}\b", text)
