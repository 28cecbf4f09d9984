"""The rules of a cycle's DECIDE and VERIFY steps, as pure functions."""

import re
from collections.abc import Collection
from typing import NamedTuple

from ..calls.call import COMMAND_KEYS, as_line
from .capabilities import ALLOWLIST, Capability, capability_of
from .digests import recovery_digest
from .read_only import is_read_only
from .records import Action, Choice, Comparison, Decision, Diagnosis, Outcome, Verification
from .settings import Settings

_BACKGROUND_KEYS = ("run_in_background", "background", "is_background", "detach")
_READING_COMMANDS = ("view", "read", "list", "search", "status", "diff")


class History(NamedTuple):
    """What a conversation's earlier cycles mean for this one."""

    number: int
    cap: int
    failed: frozenset[str]
    tried: frozenset[str]


class _Option(NamedTuple):
    action: Action
    capability: Capability
    refusal: str


def decide(
    diagnosis: Diagnosis, settings: Settings, history: History, approved: Action | None = None
) -> Decision:
    def decision(choice: Choice, reason: str, option: _Option | None = None) -> Decision:
        if option is None:
            return Decision(choice=choice, diagnosis=diagnosis, reason=reason)
        action, capability, _ = option
        return Decision(
            choice=choice,
            diagnosis=diagnosis,
            reason=reason,
            action=action,
            capability=capability,
            owner=settings.owners.get(action.tool) or settings.owners.get(capability),
        )

    def preference(option: _Option) -> tuple[bool, bool, int]:
        tried = recovery_digest(option.action.tool, option.action.args) in history.tried
        return bool(option.refusal), tried, list(Capability).index(option.capability)

    if history.number > history.cap:
        return decision(Choice.ESCALATE, f"this conversation has had its {history.cap} cycles")
    if diagnosis.objective_lost:
        return decision(Choice.ESCALATE, "the objective was lost")
    actions = diagnosis.actions if approved is None else (approved,)
    if not actions:
        return decision(Choice.NO_ACT, "no action is called for")
    best = min(
        (_weigh(a, settings, history, approved is not None) for a in actions), key=preference
    )
    if best.refusal:
        return decision(Choice.ESCALATE, best.refusal, best)
    if not settings.verify_mode:
        return decision(Choice.ESCALATE, "verify_mode is off, so no action may be taken", best)
    reason = "a person approved it" if approved else f"the allowlist has {best.capability}"
    return decision(Choice.ACT, reason, best)


def _weigh(action: Action, settings: Settings, history: History, approved: bool) -> _Option:
    mapped = settings.tools.get(action.tool, Capability.OTHER)
    capability = _really(action, mapped)
    # `also_allow` admits more tools, but never more shell commands, since one line can do anything.
    widened = action.tool in settings.tools and mapped in settings.also_allow - {*ALLOWLIST}
    if recovery_digest(action.tool, action.args) in history.failed:
        return _Option(action, capability, "this recovery has already failed")
    if approved or widened or capability in ALLOWLIST:
        return _Option(action, capability, "")
    return _Option(action, capability, f"the action ({capability}) is off the allowlist")


def _really(action: Action, mapped: Capability) -> Capability:
    """The capability of this particular call, which may do more than its tool is mapped to."""
    if mapped not in ALLOWLIST:
        return mapped
    if any(action.args.get(key) for key in _BACKGROUND_KEYS):
        return Capability.BACKGROUND
    lines = [as_line(action.args[key]) for key in COMMAND_KEYS if key in action.args]
    if None in lines or action.args.get("env") or (mapped is Capability.SHELL and not lines):
        return Capability.OTHER
    for line in filter(
        lambda line: mapped is Capability.SHELL or line not in _READING_COMMANDS, lines
    ):
        if not is_read_only(line or ""):
            return capability_of(line or "")
    return mapped


def read_verdict(answer: object) -> Verification:
    """Interpret a verifier's answer. Only True, or a text that starts with READY, is a success."""
    if isinstance(answer, bool):
        answer = "READY" if answer else "NOT READY"
    said = answer.strip() if isinstance(answer, str) else repr(answer)
    if isinstance(answer, str) and (verdict := re.match(r"(NOT[ _])?READY\b(?!\?)", said)):
        result = Outcome.VERIFY_FAILED if verdict[1] else Outcome.RESOLVED
        return Verification(result=result, detail=f"the verifier said {said}")
    return uncertain(f"the verifier said neither READY nor NOT READY, but {said:.200}")


def uncertain(why: str) -> Verification:
    return Verification(result=Outcome.VERIFY_UNCERTAIN, detail=why)


def compare(seen: Comparison, min_score_change: float) -> Verification:
    before, after = seen.score_before, seen.score_after
    delta = None if before is None or after is None else after - before
    shown = "none" if delta is None else f"{delta:+.3f}"
    predicted, actual = seen.predicted_removals, seen.actual_removals
    signs = {
        "the best result changed": seen.best_before != seen.best_after,
        f"the score moved by {min_score_change:g} (delta: {shown})": (
            delta is not None and abs(delta) >= min_score_change - 1e-9
        ),
        "the removals are as predicted": (
            predicted is not None and actual is not None and _same(predicted, actual)
        ),
    }
    return Verification(
        result=Outcome.RESOLVED
        if sum(map(bool, signs.values())) >= 2
        else Outcome.VERIFY_UNCERTAIN,
        detail="; ".join(f"{sign}: {'yes' if holds else 'no'}" for sign, holds in signs.items()),
    )


def _same(predicted: int | Collection[object], actual: int | Collection[object]) -> bool:
    if isinstance(predicted, int) or isinstance(actual, int):
        return len({n if isinstance(n, int) else len(n) for n in (predicted, actual)}) == 1
    return sorted(map(repr, predicted)) == sorted(map(repr, actual))
