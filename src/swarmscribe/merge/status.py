"""What the gate says of a pull request."""

from collections.abc import Iterable
from enum import StrEnum

import attrs

from .._base.failures import SwarmscribeError
from .._base.text import one_line, visible


class State(StrEnum):
    READY = "ready"
    WAIT = "wait"
    BLOCKED = "blocked"


class Actor(StrEnum):
    ARCHITECT = "architect"
    IMPLEMENTER = "implementer"
    TESTER = "tester"
    REVIEWER = "reviewer"
    MERGER = "merger"
    PERSON = "person"
    GITHUB = "github"


class Rule(StrEnum):
    """Later releases may add members."""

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
    rule: Rule
    actor: Actor
    why: str
    waits: bool = False
    """True where a step is still to come; False where something has to be mended."""

    def __str__(self) -> str:
        return one_line(visible(f"{self.rule} ({self.actor}): {self.why}"))


@attrs.frozen(kw_only=True)
class Status:
    head: str
    unmet: tuple[Unmet, ...]
    """In the order in which they are dealt with."""
    approved_at: str | None = None
    merged: bool = False
    """Then `ready` means ready for sign-off."""

    @property
    def state(self) -> State:
        if not self.unmet:
            return State.READY
        return State.WAIT if all(unmet.waits for unmet in self.unmet) else State.BLOCKED

    @property
    def next_actor(self) -> Actor:
        if not self.unmet:
            return Actor.ARCHITECT if self.merged else Actor.MERGER
        # Waiting for GitHub never holds up someone who can act.
        return min(self.unmet, key=lambda unmet: unmet.actor is Actor.GITHUB).actor

    def __str__(self) -> str:
        state = "merged, ready for sign-off," if self.merged and not self.unmet else self.state
        lines = [f"{state} at {self.head}", *(f"- {unmet}" for unmet in self.unmet)]
        return "\n".join([*lines, f"next: {self.next_actor}"])


class Refusal(SwarmscribeError):
    """A step that the rules do not allow yet."""

    def __init__(self, unmet: Iterable[Unmet]) -> None:
        self.unmet = tuple(unmet)
        super().__init__(self.unmet)

    def __str__(self) -> str:
        return "; ".join(map(str, self.unmet))
