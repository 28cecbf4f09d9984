"""The cycle as a state machine with no I/O: it yields each call that it wants the host to make."""

from collections.abc import Callable, Generator
from typing import Any, NamedTuple, TypeAlias

import attrs

from .._base.failures import describe
from . import rules
from .capabilities import ALLOWLIST
from .diagnosis import diagnose
from .records import Action, Attempt, Choice, Cycle, Diagnosis, Outcome, Verification
from .settings import SKILL_TOOLS, Settings
from .signals import Signal


class Host(NamedTuple):
    diagnose: Callable[[Signal], object] | None
    act: Callable[[Action], object] | None
    verify: Callable[[Attempt], object] | None
    skill_tools: dict[str, Callable[..., str]]
    """A task's skill tools by name. The cycle calls them itself if the host gives no `act`."""


Steps: TypeAlias = Generator[tuple[Callable[[Any], object], object], object, Cycle]
"""A running cycle, as a generator.

It yields a function and its argument. The driver makes that call, and sends the result back or
throws the exception in.
"""


def steps(
    signal: Signal, host: Host, settings: Settings, history: rules.History, approved: Action | None
) -> Steps:
    callable_tools = settings.tools if host.act else SKILL_TOOLS if host.skill_tools else {}
    diagnosis, trouble = diagnose(signal, callable_tools), ""
    if host.diagnose and history.number <= history.cap:
        try:
            given = yield host.diagnose, signal
            if not isinstance(given, Diagnosis | None):
                raise TypeError(f"it gave a {type(given).__name__}, not a Diagnosis")
            diagnosis = given or diagnosis
        except Exception as error:
            trouble = f"the host's diagnosis failed: {describe(error)}"
    decision = rules.decide(diagnosis, settings, history, approved)
    if trouble:
        decision = attrs.evolve(decision, choice=Choice.ESCALATE, reason=trouble)
    cycle = Cycle(
        number=history.number, outcome=Outcome.ESCALATED, signal=signal, decision=decision
    )
    if decision.choice is Choice.NO_ACT:
        return attrs.evolve(cycle, outcome=Outcome.NO_ACT)
    if decision.choice is Choice.ESCALATE or decision.action is None:
        return cycle

    try:
        output = yield host.act or _calling(host.skill_tools), decision.action
        attempt = output if isinstance(output, Attempt) else Attempt(output)
    except Exception as error:
        attempt = Attempt(describe(error), ran=False)
    if not attempt.done:
        outcome = Outcome.BLOCKED if attempt.blocked else Outcome.ESCALATED
        return attrs.evolve(cycle, outcome=outcome, attempt=attempt)

    changes_code = decision.capability not in ALLOWLIST
    verification = rules.uncertain("there is no verifier")
    if host.verify and (changes_code or attempt.comparison is None):
        try:
            verification = rules.read_verdict((yield host.verify, attempt))
        except Exception as error:
            verification = rules.uncertain(f"the verifier crashed: {describe(error)}")
    outcome = verification.result
    if outcome is Outcome.VERIFY_UNCERTAIN and attempt.comparison is not None:
        verification = _compared(attempt, settings)
        outcome = verification.result
    elif outcome is Outcome.VERIFY_FAILED or (changes_code and outcome is not Outcome.RESOLVED):
        outcome = Outcome.ESCALATED
    return attrs.evolve(cycle, outcome=outcome, attempt=attempt, verification=verification)


def _compared(attempt: Attempt, settings: Settings) -> Verification:
    try:
        assert attempt.comparison is not None
        return rules.compare(attempt.comparison, settings.min_score_change)
    except Exception as error:
        return rules.uncertain(f"the comparison is unusable: {describe(error)}")


def _calling(tools: dict[str, Callable[..., str]]) -> Callable[[Action], object]:
    def act(action: Action) -> object:
        if action.tool not in tools:
            raise LookupError(f"no `act` was given that could call {action.tool}")
        return tools[action.tool](**action.args)

    return act
