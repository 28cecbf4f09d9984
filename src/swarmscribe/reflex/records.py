"""The frozen records of a recovery cycle."""

from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum
from typing import Any

import attrs

from .._base.arguments import several
from .capabilities import Capability
from .signals import Signal


class Failure(StrEnum):
    LOGIC = "logic"
    STATE = "state"
    ENVIRONMENT = "environment"
    POLICY = "policy"


class Label(StrEnum):
    LOOP_DETECTED = "loop_detected"
    STALE_INDEX = "stale_index"
    DUP_INDEX = "dup_index"
    CONTEXT_OVERFLOW = "context_overflow"
    SERVICE_UNAVAILABLE = "service_unavailable"
    BUDGET_EXHAUSTED = "budget_exhausted"
    RETRY_STORM = "retry_storm"
    STALE_DIFF = "stale_diff"
    PATH_DRIFT = "path_drift"
    QUALITY_GATE_FAILURE = "quality_gate_failure"


class Choice(StrEnum):
    ACT = "act"
    ESCALATE = "escalate"
    NO_ACT = "no_act"


class Outcome(StrEnum):
    RESOLVED = "resolved"
    ESCALATED = "escalated"
    BLOCKED = "blocked-by-safe-mode"
    VERIFY_UNCERTAIN = "verify_uncertain"
    NO_ACT = "no_act"
    VERIFY_FAILED = "verify_failed"
    """Only of a `Verification`: its cycle is escalated."""


def _copied(args: Mapping[str, Any]) -> Mapping[str, Any]:
    return dict(args)


@attrs.frozen
class Action:
    """A call of one of the host's tools."""

    tool: str = attrs.field(validator=attrs.validators.instance_of(str))
    args: Mapping[str, Any] = attrs.field(factory=dict, converter=_copied, hash=False)


def _labels(labels: Iterable[str]) -> tuple[Label, ...]:
    return tuple(map(Label, several(labels)))


def _actions(actions: Iterable[Action]) -> tuple[Action, ...]:
    return tuple(actions)


def _failure(failure: str) -> Failure:
    return Failure(failure)


@attrs.frozen(kw_only=True)
class Diagnosis:
    failure: Failure = attrs.field(converter=_failure)
    labels: tuple[Label, ...] = attrs.field(
        converter=_labels, validator=attrs.validators.min_len(1)
    )
    cause: str = attrs.field(validator=attrs.validators.instance_of(str))
    check: str = attrs.field(validator=attrs.validators.instance_of(str))
    """The smallest reversible check, in words."""
    actions: tuple[Action, ...] = attrs.field(
        default=(),
        converter=_actions,
        validator=attrs.validators.deep_iterable(attrs.validators.instance_of(Action)),
    )
    """Ways to recover, of which at most one is taken."""
    transient: bool = False
    objective_lost: bool = False


@attrs.frozen(kw_only=True)
class Decision:
    """The record of DECIDE."""

    choice: Choice
    diagnosis: Diagnosis
    reason: str
    action: Action | None = None
    """The one to take, or the one that was refused."""
    capability: Capability | None = None
    owner: str | None = None


@attrs.frozen(kw_only=True)
class Comparison:
    """A search or a filter, before and after. Removals are a count, or the things removed."""

    best_before: object = None
    best_after: object = None
    score_before: float | None = None
    score_after: float | None = None
    predicted_removals: int | Collection[object] | None = None
    actual_removals: int | Collection[object] | None = None


@attrs.frozen
class Attempt:
    """The record of ACT. The host's `act` returns one where it has more to say than its output."""

    output: object = None
    ran: bool = attrs.field(default=True, kw_only=True)
    blocked: bool = attrs.field(default=False, kw_only=True)
    """Safe mode refused it."""
    comparison: Comparison | None = attrs.field(default=None, kw_only=True)

    @property
    def done(self) -> bool:
        return self.ran and not self.blocked


@attrs.frozen(kw_only=True)
class Verification:
    """The record of VERIFY."""

    result: Outcome
    """`resolved`, `verify_failed` or `verify_uncertain`."""
    detail: str


@attrs.frozen(kw_only=True)
class Cycle:
    """One pass through DETECT, DECIDE, ACT and VERIFY. A step that was not reached is None."""

    number: int
    outcome: Outcome
    signal: Signal
    decision: Decision
    attempt: Attempt | None = None
    verification: Verification | None = None
    message: str = ""
    """What to tell the model."""
    report: str = ""
    """The self-debug report, in markdown."""

    @property
    def crystallize_candidate(self) -> bool:
        """Whether it found a way out that is worth keeping."""
        return self.outcome is Outcome.RESOLVED
