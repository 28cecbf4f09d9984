"""What the gate says of a pull request."""

from collections.abc import Iterable
from enum import StrEnum

import attrs

from .._base.failures import SwarmscribeError
from .._base.text import one_line, visible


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
