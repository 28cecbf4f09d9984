"""The frozen records of a recovery cycle."""

from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum
from typing import Any

import attrs

from .._base.arguments import several
from .capabilities import Capability
from .signals import Signal


class Failure(StrEnum):
    """The broad kind of failure that a `Diagnosis` names.

    Attributes:
        LOGIC: The agent's approach is wrong, as when it loops or its tests keep failing.
        STATE: The agent's view of its files, its index or its context is wrong or out of date.
        ENVIRONMENT: Something outside the agent is at fault, such as a service or a quota.
        POLICY: The host does not allow what the agent tried to do.
    """

    LOGIC = "logic"
    STATE = "state"
    ENVIRONMENT = "environment"
    POLICY = "policy"


class Label(StrEnum):
    """A known pattern of failure that a `Diagnosis` has recognised.

    Attributes:
        LOOP_DETECTED: The agent repeats a call. This is also the label when no other one fits.
        STALE_INDEX: An index is out of date.
        DUP_INDEX: An index, or the agent's notes, hold duplicates.
        CONTEXT_OVERFLOW: The model's context is full.
        SERVICE_UNAVAILABLE: A service refused the connection or timed out.
        BUDGET_EXHAUSTED: A quota or a credit balance is used up.
        RETRY_STORM: A rate limit was hit, as with HTTP status 429.
        STALE_DIFF: A patch or an edit no longer applies to its file.
        PATH_DRIFT: A file or a folder is not where the agent expects it.
        QUALITY_GATE_FAILURE: Tests fail.
    """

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
    """What a cycle decided to do about its diagnosis.

    Attributes:
        ACT: Take one action, and verify it.
        ESCALATE: Take no action, and hand the problem to a person.
        NO_ACT: Take no action, since none was proposed. The agent goes on.
    """

    ACT = "act"
    ESCALATE = "escalate"
    NO_ACT = "no_act"


class Outcome(StrEnum):
    """How a cycle, or its verification, ended.

    Attributes:
        RESOLVED: The action ran, and was verified to have worked.
        ESCALATED: A person is needed. `Cycle.message` says why.
        BLOCKED: The host's safe mode refused the action. The agent may go on in another way.
        VERIFY_UNCERTAIN: The action ran, but nothing showed that it worked.
        NO_ACT: No action was called for.
        VERIFY_FAILED: The verifier said that the action did not work. Only a `Verification` has
            this value, and the outcome of its cycle is `ESCALATED`.
    """

    RESOLVED = "resolved"
    ESCALATED = "escalated"
    BLOCKED = "blocked-by-safe-mode"
    VERIFY_UNCERTAIN = "verify_uncertain"
    NO_ACT = "no_act"
    VERIFY_FAILED = "verify_failed"


def _copied(args: Mapping[str, Any]) -> Mapping[str, Any]:
    return dict(args)


@attrs.frozen
class Action:
    """A call to one of the host's tools, proposed as a way to recover.

    Attributes:
        tool: The tool's name.
        args: The call's arguments. A shell's command line goes under `command` or `cmd`.

    Raises:
        TypeError: If `tool` is not a string.
    """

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
    """An explanation of why an agent is stuck, with the actions that might help.

    The reflex makes a default diagnosis. To replace it, return one from the `diagnose` function
    that you give to `Reflex.recover`.

    Attributes:
        failure: The broad kind of failure. It may be given as a string, such as `"logic"`.
        labels: The patterns that were recognised, of which there must be at least one. They may be
            given as strings.
        cause: The likely cause, as a phrase for the model and the report.
        check: The smallest reversible check of that cause, in words.
        actions: The possible ways to recover. A cycle takes at most one of them.
        transient: Whether the failure may go away by itself. This only appears in the report.
        objective_lost: Whether the agent no longer works toward its objective. If so, the cycle
            escalates.

    Raises:
        ValueError: If `failure` or a label is unknown, or `labels` is empty.
        TypeError: If `cause` or `check` is not a string, or an action is not an `Action`.
    """

    failure: Failure = attrs.field(converter=_failure)
    labels: tuple[Label, ...] = attrs.field(
        converter=_labels, validator=attrs.validators.min_len(1)
    )
    cause: str = attrs.field(validator=attrs.validators.instance_of(str))
    check: str = attrs.field(validator=attrs.validators.instance_of(str))
    actions: tuple[Action, ...] = attrs.field(
        default=(),
        converter=_actions,
        validator=attrs.validators.deep_iterable(attrs.validators.instance_of(Action)),
    )
    transient: bool = False
    objective_lost: bool = False


@attrs.frozen(kw_only=True)
class Decision:
    """What a cycle decided to do, and why. It is the record of the DECIDE step.

    Attributes:
        choice: Whether to act, to escalate or to do nothing.
        diagnosis: The diagnosis on which the choice rests.
        reason: Why this choice was made, in words.
        action: The action to take, or the one that was refused. It is None if the cycle did not get
            as far as choosing one.
        capability: What that action does. For a shell tool, this depends on the command line.
        owner: Whom the reflex's `owners` names for the action's tool or capability, if anyone.
    """

    choice: Choice
    diagnosis: Diagnosis
    reason: str
    action: Action | None = None
    capability: Capability | None = None
    owner: str | None = None


@attrs.frozen(kw_only=True)
class Comparison:
    """The results of a search or a filter before and after an action, which can verify it.

    The action counts as verified if two of these three hold: the best result changed, the score
    moved by at least the reflex's `min_score_change`, and the removals are as predicted.

    Attributes:
        best_before: The best result before the action. It may be any value that can be compared.
        best_after: The best result after the action.
        score_before: The search's score before the action.
        score_after: The search's score after the action.
        predicted_removals: What the action was expected to remove, as a count or as the items.
        actual_removals: What the action did remove, as a count or as the items.
    """

    best_before: object = None
    best_after: object = None
    score_before: float | None = None
    score_after: float | None = None
    predicted_removals: int | Collection[object] | None = None
    actual_removals: int | Collection[object] | None = None


@attrs.frozen
class Attempt:
    """What came of running a cycle's action. It is the record of the ACT step.

    Your `act` function may return the tool's plain output. It returns an `Attempt` only when it has
    more to report.

    Attributes:
        output: The tool's output. If `act` raised, this describes the error.
        ran: Whether the action could be run. If not, the cycle escalates, unless it was blocked.
        blocked: Whether the host's safe mode refused the action.
        comparison: For a search or a filter, the results before and after the action.
    """

    output: object = None
    ran: bool = attrs.field(default=True, kw_only=True)
    blocked: bool = attrs.field(default=False, kw_only=True)
    comparison: Comparison | None = attrs.field(default=None, kw_only=True)

    @property
    def done(self) -> bool:
        """Whether the action ran and was not blocked."""
        return self.ran and not self.blocked


@attrs.frozen(kw_only=True)
class Verification:
    """Whether a cycle's action worked. It is the record of the VERIFY step.

    Attributes:
        result: One of `Outcome.RESOLVED`, `Outcome.VERIFY_FAILED` and `Outcome.VERIFY_UNCERTAIN`.
        detail: The evidence in words, such as what the verifier said.
    """

    result: Outcome
    detail: str


@attrs.frozen(kw_only=True)
class Cycle:
    """The record of one attempt to get an agent out of a loop, as `Reflex.recover` returns it.

    A cycle has four steps: DETECT, DECIDE, ACT and VERIFY.

    Attributes:
        number: Which of the conversation's cycles this is, counted from 1.
        outcome: How the cycle ended.
        signal: The trigger that started it. This is the record of DETECT.
        decision: The diagnosis, and what was decided.
        attempt: What came of the action, or None if no action was taken.
        verification: Whether the action worked, or None if that step was not reached.
        message: The text to give to the model.
        report: A markdown report of every step, for a person to read.
    """

    number: int
    outcome: Outcome
    signal: Signal
    decision: Decision
    attempt: Attempt | None = None
    verification: Verification | None = None
    message: str = ""
    report: str = ""

    @property
    def crystallize_candidate(self) -> bool:
        """Whether the cycle was resolved, so that its way out is worth keeping as a lesson."""
        return self.outcome is Outcome.RESOLVED
