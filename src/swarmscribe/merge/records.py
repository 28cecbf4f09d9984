"""The merge gate's values: its settings, what it reads of a pull request, and what it says."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Any, Literal, NamedTuple, Self

import attrs

from .._base.arguments import several
from .._base.failures import SwarmscribeError
from .._base.text import one_line, visible

SHA = "[0-9a-f]{7,64}"

CheckResult = Literal["success", "skipped", "pending", "failed", "expected"]
"""A check is `expected` if it is required and has not started."""

ShownLines = Mapping[str, Sequence[range]]
"""For each path, the line numbers at the head (from 1) that each hunk of the diff shows."""


def shas_in(text: str) -> list[str]:
    return re.findall(rf"\b{SHA}\b", text)


# What differs between the repositories that use the gate.


class Account(NamedTuple):
    kind: str
    login: str

    @classmethod
    def of(cls, author: Mapping[str, Any] | None) -> Self | None:
        """Read an author. A deleted account gives None, and never counts as anyone's account."""
        if not author or not author.get("login") or not author.get("__typename"):
            return None
        kind, login = author["__typename"], author["login"].casefold()
        return cls(kind, login.removesuffix("[bot]") if kind == "Bot" else login)


def _app(login: str | None) -> str | None:
    """Normalise an App's login, which is `foo` in GraphQL and `foo[bot]` in REST."""
    return login.strip().casefold().removesuffix("[bot]") or None if login else None


@attrs.frozen(kw_only=True)
class Roles:
    """The logins of the GitHub Apps under which the agents of each role act.

    Letter case and a trailing `[bot]` are ignored. A bot that has none of these logins is an
    outside bot, whose review threads the reviewer may accept.

    Attributes:
        implementer: The App that writes the change.
        tester: The App that verifies the implementer's proof and makes its own.
        reviewer: The App whose approval is needed. With None, anyone who has write access and is
            not the pull request's author counts as a reviewer.
        merger: The App that announces that a person may merge.
        architect: The App that oversees the work and signs it off.
    """

    implementer: str | None = attrs.field(default=None, converter=_app)
    tester: str | None = attrs.field(default=None, converter=_app)
    reviewer: str | None = attrs.field(default=None, converter=_app)
    merger: str | None = attrs.field(default=None, converter=_app)
    architect: str | None = attrs.field(default=None, converter=_app)

    def _is_reviewer(self, account: Account | None) -> bool:
        return account is not None and account == ("Bot", self.reviewer)

    def _is_outside_bot(self, account: Account | None) -> bool:
        is_bot = account is not None and account.kind == "Bot"
        return is_bot and account not in [("Bot", login) for login in attrs.astuple(self)]


def _folder(path: str) -> str:
    folder = posixpath.normpath(str(path).replace("\\", "/"))
    if folder.split("/")[0] in ("", ".", ".."):
        raise ValueError(f"{path!r} must be a folder inside the repository, relative to its top")
    return f"{folder}/"


@attrs.frozen(kw_only=True)
class Settings:
    """The settings of the merge gate for one repository.

    Attributes:
        handoff_folder: The folder of the handoff files, from the top of the repository. It must be
            deleted from the branch before the approval.
        learnings_folder: The folder of write-ups on what the work taught, from the top of the
            repository. Commits that change nothing else keep proofs and approvals valid.
        roles: The GitHub Apps of the roles.
        review_passes: The names of the final review passes, such as a security review, that the
            Thermo line of the Verification section must mention.
        ignore_checks: The names of checks that do not count as CI, such as the job that runs the
            gate. Give a job's name or, for a run that has no job, that of its workflow or App.
        required_checks: The names of checks that must have run, besides those that GitHub says the
            base branch requires. Naming any lets the gate go on with a token that cannot see the
            branch's rules.

    Raises:
        ValueError: A folder is not a relative path inside the repository.
        TypeError: `roles` is not a `Roles`.
    """

    handoff_folder: str = attrs.field(default=".legion/", converter=_folder)
    learnings_folder: str = attrs.field(default="docs/solutions/", converter=_folder)
    roles: Roles = attrs.field(factory=Roles, validator=attrs.validators.instance_of(Roles))
    review_passes: tuple[str, ...] = attrs.field(default=(), converter=several)
    ignore_checks: tuple[str, ...] = attrs.field(default=(), converter=several)
    required_checks: tuple[str, ...] = attrs.field(default=(), converter=several)

    @property
    def _folders(self) -> tuple[str, str]:
        return self.handoff_folder, self.learnings_folder


# What the gate says of a pull request.


class State(StrEnum):
    """How near a pull request is to being merged.

    Attributes:
        READY: Every rule is met.
        WAIT: Nothing is wrong, but a step is still to come.
        BLOCKED: Something has to be fixed.
    """

    READY = "ready"
    WAIT = "wait"
    BLOCKED = "blocked"


class Actor(StrEnum):
    """Who has to act for a rule to be met.

    Attributes:
        ARCHITECT: The role that oversees the work, decides what the others cannot, and signs off
            after the merge.
        IMPLEMENTER: The role that writes the change and proves it.
        TESTER: The role that verifies the implementer's proof and makes its own.
        REVIEWER: The role that reviews and approves the change.
        MERGER: The role that announces that a person may merge.
        PERSON: A person, such as one who opened a review thread.
        GITHUB: Nobody, since the gate waits for GitHub or for CI.
    """

    ARCHITECT = "architect"
    IMPLEMENTER = "implementer"
    TESTER = "tester"
    REVIEWER = "reviewer"
    MERGER = "merger"
    PERSON = "person"
    GITHUB = "github"


class Rule(StrEnum):
    """The rules that the merge gate checks. Later releases may add members.

    Attributes:
        DATA: Everything that the gate needs could be read from GitHub and git.
        OPEN: The pull request is open and is not a draft. For a production check, it is merged.
        CONFLICT: The branch has no conflict with its base.
        SECTION: The Verification section of the body can be read.
        PROOF: The implementer and the tester each have a valid proof of the current change.
        SURFACE: There is a running system on which the change can be tried.
        REBASE: After a rebase or merge that left the change the same, the tester checked it again.
        CI: CI is green at the head commit.
        THREADS: Every review thread is resolved, and no finding in one is still open.
        THERMO: The Thermo line reports a pass to simplify the code, and clean final review passes.
            A change to documents alone has no such line.
        FAST_FOLLOW: The Fast-follow line puts off at most one small clean-up, and no defect.
        CHAIN: The Chain line says whether the branch is stacked on another one, and that other
            branch has not been rewritten.
        HANDOFF: A handoff is well formed, and the handoff folder is deleted before the approval.
        APPROVAL: The reviewer has approved the current change, and no request for changes stands.
        ROUND: The current change has been reviewed, and the reviewer has reported that it is done.
        COMPREHENSION: A person has passed the comprehension gate, if that is required.
        PRODUCTION: After the merge, the change was checked in production.
    """

    DATA = "data"
    OPEN = "open"
    CONFLICT = "conflict"
    SECTION = "section"
    PROOF = "proof"
    SURFACE = "surface"
    REBASE = "rebase"
    CI = "ci"
    THREADS = "threads"
    THERMO = "thermo"
    FAST_FOLLOW = "fast-follow"
    CHAIN = "chain"
    HANDOFF = "handoff"
    APPROVAL = "approval"
    ROUND = "round"
    COMPREHENSION = "comprehension"
    PRODUCTION = "production"


@attrs.frozen
class Unmet:
    """A rule that is not met, with the reason. Its `str()` is a line to print.

    Attributes:
        rule: The rule.
        actor: Who has to act.
        why: What is missing or wrong.
        waits: True if a step is still to come, and False if something has to be fixed.
    """

    rule: Rule
    actor: Actor
    why: str
    waits: bool = False

    def __str__(self) -> str:
        return one_line(visible(f"{self.rule} ({self.actor}): {self.why}"))


@attrs.frozen(kw_only=True)
class Status:
    """What `Gate.status` found for a pull request. Its `str()` is a report to print.

    Attributes:
        head: The SHA of the head commit that was checked.
        unmet: The rules that are not met, in the order in which to deal with them.
        approved_at: The SHA of the approved commit, or None if no approval stands.
        merged: Whether the pull request is merged. `State.READY` then means that the production
            check is recorded, so the work can be signed off.
    """

    head: str
    unmet: tuple[Unmet, ...]
    approved_at: str | None = None
    merged: bool = False

    @property
    def state(self) -> State:
        """Whether the pull request is ready, waits for a step, or is blocked."""
        if not self.unmet:
            return State.READY
        return State.WAIT if all(unmet.waits for unmet in self.unmet) else State.BLOCKED

    @property
    def next_actor(self) -> Actor:
        """Who acts next. With every rule met, it is the merger, or the architect once merged."""
        if not self.unmet:
            return Actor.ARCHITECT if self.merged else Actor.MERGER
        # Waiting for GitHub never holds up someone who can act.
        return min(self.unmet, key=lambda unmet: unmet.actor is Actor.GITHUB).actor

    def __str__(self) -> str:
        state = "merged, ready for sign-off," if self.merged and not self.unmet else self.state
        lines = [f"{state} at {self.head}", *(f"- {unmet}" for unmet in self.unmet)]
        return "\n".join([*lines, f"next: {self.next_actor}"])


class Refusal(SwarmscribeError):
    """The merge rules do not allow this step yet.

    Args:
        unmet: The rules that stand in the way. The attribute `unmet` holds them as a tuple.
    """

    def __init__(self, unmet: Iterable[Unmet]) -> None:
        self.unmet = tuple(unmet)
        super().__init__(self.unmet)

    def __str__(self) -> str:
        return "; ".join(map(str, self.unmet))


# The input of the rules: what GitHub and git said of a pull request at one moment.


class Suite(NamedTuple):
    """One run of a workflow, or all that another App reports on a commit."""

    app: str = ""
    app_id: int | None = None
    workflow: str = ""
    workflow_id: str = ""
    event: str = ""
    run: int = 0
    id: int = 0
    status: str = "COMPLETED"
    conclusion: str | None = None

    @property
    def source(self) -> tuple[str, str, str]:
        """The App, workflow and event. A later run replaces an earlier one from the same source."""
        return self.app, self.workflow_id, self.event

    @property
    def key(self) -> tuple[object, ...]:
        return *self.source, self.run or -self.id

    @property
    def ended(self) -> bool:
        return self.status == "COMPLETED"


class Check(NamedTuple):
    """A job of a run, or a commit status."""

    name: str
    result: CheckResult
    suite: Suite = Suite()
    """The run that holds the check. It is empty for a commit status."""
    order: tuple[int, str] = (0, "")
    cancelled: bool = False
    creator: Account | None = None
    """Who set a commit status."""


class RequiredCheck(NamedTuple):
    name: str
    app_id: int | None = None
    """The App that must report it, if the rule names one."""


class Required(NamedTuple):
    """What the base branch requires of a commit."""

    checks: tuple[RequiredCheck, ...] = ()
    absent_workflows: tuple[str, ...] = ()
    """The required workflows that have no run yet."""
    unseen: tuple[str, ...] = ()
    """Why some of the rules could not be read."""


@attrs.frozen(kw_only=True)
class Thread:
    """A review thread of a pull request. Make one with `Thread.from_graphql`.

    Attributes:
        id: The thread's id in GitHub's GraphQL API.
        url: The address of its first comment, or the id if GitHub gave no address.
        resolved: Whether GitHub shows it as resolved.
    """

    id: str
    url: str
    resolved: bool
    _opener: Account | None = attrs.field(alias="_opener")
    _replier: Account | None = attrs.field(alias="_replier")
    _reply: str = attrs.field(alias="_reply")
    """The newest comment, without its leading blank space; empty if it is not submitted."""

    @classmethod
    def from_graphql(cls, node: Mapping[str, Any]) -> Self:
        """Read a thread from an answer of GitHub's GraphQL API.

        Args:
            node: A `PullRequestReviewThread` with `id`, `isResolved`, and the aliases
                `opener: comments(first: 1)` and `newest: comments(last: 1)`. The first comment
                needs `url`, the newest needs `body` and `state`, and both need
                `author { __typename login }`.

        Returns:
            The thread, which you can give to `judge_thread`.

        Raises:
            KeyError: The node has no `id`.
        """
        first, last = (
            ((node.get(alias) or {}).get("nodes") or [None])[place] or {}
            for alias, place in (("opener", 0), ("newest", -1))
        )
        submitted = last.get("state") == "SUBMITTED"
        return cls(
            id=node["id"],
            url=first.get("url") or node["id"],
            resolved=node.get("isResolved") is True,
            _opener=Account.of(first.get("author")),
            _replier=Account.of(last.get("author")),
            _reply=(last.get("body") or "").lstrip(" \t\r\n") if submitted else "",
        )


class Review(NamedTuple):
    author: Account | None
    state: str
    commit: str | None
    body: str
    can_push: bool = False
    url: str = ""
    own: bool = False
    """Whether this token's account wrote it."""
    submitted_at: str = ""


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
    """A pull request, with what git knows of its commits."""

    pull: PullRequest
    commits: Mapping[str, Commit] = attrs.field(factory=dict, hash=False)
    """The head, and each commit that a review or a Verification line names, by the SHA as given."""
    files: tuple[str, ...] = ()
    skills: frozenset[str] = frozenset()
    """The folders that hold a skill, before or after the change."""
    has_handoff: bool = False

    def only_changed_in(self, sha: str | None, folders: tuple[str, ...]) -> bool:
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
