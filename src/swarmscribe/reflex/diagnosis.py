"""The default diagnosis: known patterns in the result that set off the trigger. Pure functions."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from .capabilities import Capability
from .records import Action, Diagnosis, Failure, Label
from .signals import Signal, Trigger


class _Pattern(NamedTuple):
    signs: str
    failure: Failure
    label: Label
    cause: str
    check: str
    transient: bool = False


_CONTEXT = "piled-up notes, plans or logs", "look for duplicates and bulk in the context"
_DRIFT = "a race, or the wrong folder or branch", "check the path, the cwd and git status"
_RETRIES = "retries with no backoff", "count the retries, and look at their spacing"
_PATTERNS = (
    _Pattern(
        r"context[ _](length|window|overflow)|maximum context|prompt is too long|too many tokens",
        Failure.STATE,
        Label.CONTEXT_OVERFLOW,
        *_CONTEXT,
    ),
    _Pattern(
        r"stale index|index is (stale|out.?of.?date)", Failure.STATE, Label.STALE_INDEX, *_CONTEXT
    ),
    _Pattern(r"duplicate (index|notes?|chunks?)", Failure.STATE, Label.DUP_INDEX, *_CONTEXT),
    _Pattern(
        r"quota|credit balance|budget", Failure.ENVIRONMENT, Label.BUDGET_EXHAUSTED, *_RETRIES
    ),
    _Pattern(
        r"(?<!line )(?<![\w.:])429\b|too many requests|rate.?limit",
        Failure.ENVIRONMENT,
        Label.RETRY_STORM,
        *_RETRIES,
        transient=True,
    ),
    _Pattern(
        r"connection ?(refused|reset)|econn(refused|reset)|etimedout|timed out|time ?out"
        r"|(could not|failed to|unable to) connect|service unavailable|bad gateway",
        Failure.ENVIRONMENT,
        Label.SERVICE_UNAVAILABLE,
        "a service is down, or on another port",
        "check its health, its URL and its port",
        transient=True,
    ),
    _Pattern(
        r"does not apply|hunk .{0,9}failed|stale (diff|patch)|modified since|merge conflict"
        r"|(old.?(text|str\w*)|string to replace).{0,20}not (found|appear)|no replacement",
        Failure.STATE,
        Label.STALE_DIFF,
        *_DRIFT,
    ),
    _Pattern(
        r"no such file|enoent|file ?not ?found|(file|path|directory) does not exist"
        r"|cannot find (the )?(path|file)|not a git repository",
        Failure.STATE,
        Label.PATH_DRIFT,
        *_DRIFT,
    ),
    _Pattern(
        r"\b[1-9]\d* (tests? )?(failed|failing|failures?)|(?-i:\bFAIL(ED)?\b)"
        r"|assertion ?(error|failed)|tests? fail",
        Failure.LOGIC,
        Label.QUALITY_GATE_FAILURE,
        "a wrong hypothesis about the fault",
        "run the one failing test, alone",
    ),
)
_LOOP = _Pattern(
    "", Failure.LOGIC, Label.LOOP_DETECTED, "a loop with no exit", "look at the recent calls"
)
_POLICY = _LOOP._replace(
    failure=Failure.POLICY,
    cause="safe mode does not allow this call",
    check="look for an allowed tool that does the job",
)


def diagnose(signal: Signal, tools: Mapping[str, Capability]) -> Diagnosis:
    """Diagnose a trigger by known patterns, and propose only actions that `tools` can carry out."""
    found = [pattern for pattern in _PATTERNS if re.search(pattern.signs, signal.result, re.I)]
    if signal.trigger is Trigger.BLOCKED:
        found = [_POLICY]
    elif signal.trigger in (Trigger.REPEATED, Trigger.EMPTY) or not found:
        found.append(_LOOP)
    main, actions = found[0], []
    if (signal.error or main is not _LOOP) and tools.get("skill_search") is Capability.SKILLS:
        actions.append(Action("skill_search", {"query": f"{signal.call} {signal.result}"[:500]}))
    if main.label in (Label.STALE_DIFF, Label.PATH_DRIFT):
        shells = [name for name, capability in tools.items() if capability is Capability.SHELL]
        actions += [Action(name, {"command": "git status --short --branch"}) for name in shells[:1]]
    return Diagnosis(
        failure=main.failure,
        labels=[pattern.label for pattern in found],
        cause=main.cause,
        check=main.check,
        actions=actions,
        transient=main.transient,
    )
