"""One recovery cycle: its diagnosis, its decision, its verification and its report."""

import os
import posixpath
import re
import shlex
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import attrs

from .._base.disk import StrPath
from .._base.failures import SwarmscribeError, describe
from .._base.markdown import code, prose
from .._base.processes import run, split_command
from .._base.text import shorten
from ..calls.call import COMMAND_KEYS, as_line, command_of
from ..calls.shell import parse
from .capabilities import ALLOWLIST, Capability, capability_of, is_read_only
from .detection import action_digest
from .loops import Trigger
from .records import (
    Action,
    Attempt,
    Choice,
    Comparison,
    Cycle,
    Decision,
    Diagnosis,
    Failure,
    Label,
    Outcome,
    Verification,
)
from .settings import SKILL_TOOLS, ReflexSettings
from .signals import END_LENGTH, Signal, call_text, excerpt

_QUERY_KEYS = frozenset({"query", "q", "question"})

_BACKGROUND_KEYS = ("run_in_background", "background", "is_background", "detach")
_READING_COMMANDS = ("view", "read", "list", "search", "status", "diff")


class _Pattern(NamedTuple):
    """A known failure, with the regular expression that finds its signs in a result."""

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


class Host(NamedTuple):
    """The functions that were given to `Reflex.recover`."""

    diagnose: Callable[[Signal], object] | None
    act: Callable[[Action], object] | None
    verify: Callable[[Attempt], object] | None
    skill_tools: dict[str, Callable[..., str]]
    """A task's skill tools by name. The cycle calls them itself if the host gives no `act`."""


class EarlierCycles(NamedTuple):
    """What a conversation's earlier cycles mean for this one."""

    number: int
    cap: int
    failed: frozenset[str]
    tried: frozenset[str]


Steps: TypeAlias = Generator[tuple[Callable[[Any], object], object], object, Cycle]
"""A running cycle, as a generator.

It yields a function and its argument. The driver makes that call, and sends the result back or
throws the exception in.
"""


def steps(
    signal: Signal,
    host: Host,
    settings: ReflexSettings,
    history: EarlierCycles,
    approved: Action | None,
) -> Steps:
    """Run a cycle without I/O, so that one body serves both `recover` and `arecover`."""
    callable_tools = settings.tools if host.act else SKILL_TOOLS if host.skill_tools else {}
    diagnosis, trouble = _diagnose(signal, callable_tools), ""
    if host.diagnose and history.number <= history.cap:
        try:
            given = yield host.diagnose, signal
            if not isinstance(given, Diagnosis | None):
                raise TypeError(f"it gave a {type(given).__name__}, not a Diagnosis")
            diagnosis = given or diagnosis
        except Exception as error:
            trouble = f"the host's diagnosis failed: {describe(error)}"
    decision = _decide(diagnosis, settings, history, approved)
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
    verification = _uncertain("there is no verifier")
    if host.verify and (changes_code or attempt.comparison is None):
        try:
            verification = _read_verdict((yield host.verify, attempt))
        except Exception as error:
            verification = _uncertain(f"the verifier crashed: {describe(error)}")
    outcome = verification.result
    if outcome is Outcome.VERIFY_UNCERTAIN and attempt.comparison is not None:
        try:
            verification = _compare(attempt.comparison, settings.min_score_change)
        except Exception as error:
            verification = _uncertain(f"the comparison is unusable: {describe(error)}")
        outcome = verification.result
    elif outcome is Outcome.VERIFY_FAILED or (changes_code and outcome is not Outcome.RESOLVED):
        outcome = Outcome.ESCALATED
    return attrs.evolve(cycle, outcome=outcome, attempt=attempt, verification=verification)


def _calling(tools: dict[str, Callable[..., str]]) -> Callable[[Action], object]:
    def act(action: Action) -> object:
        if action.tool not in tools:
            raise LookupError(f"no `act` was given that could call {action.tool}")
        return tools[action.tool](**action.args)

    return act


# Deciding what to do.


def _diagnose(signal: Signal, tools: Mapping[str, Capability]) -> Diagnosis:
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


def _decide(
    diagnosis: Diagnosis, settings: ReflexSettings, history: EarlierCycles, approved: Action | None
) -> Decision:
    decision = partial(Decision, diagnosis=diagnosis, choice=Choice.ESCALATE)
    if history.number > history.cap:
        return decision(reason=f"this conversation has had its {history.cap} cycles")
    if diagnosis.objective_lost:
        return decision(reason="the objective was lost")
    if not (actions := diagnosis.actions if approved is None else (approved,)):
        return decision(choice=Choice.NO_ACT, reason="no action is called for")
    options = (_weigh(action, settings, history, approved is not None) for action in actions)
    action, capability, refusal, _ = min(options, key=_Option.rank)
    owner = settings.owners.get(action.tool) or settings.owners.get(capability)
    decision = partial(decision, action=action, capability=capability, owner=owner)
    if refusal or not settings.verify_mode:
        return decision(reason=refusal or "verify_mode is off, so no action may be taken")
    reason = "a person approved it" if approved else f"the allowlist has {capability}"
    return decision(choice=Choice.ACT, reason=reason)


class _Option(NamedTuple):
    action: Action
    capability: Capability
    refusal: str
    """Why the action may not be taken. It is empty if it may."""
    was_tried: bool

    def rank(self) -> tuple[bool, bool, int]:
        return bool(self.refusal), self.was_tried, list(Capability).index(self.capability)


def _weigh(
    action: Action, settings: ReflexSettings, history: EarlierCycles, approved: bool
) -> _Option:
    mapped = settings.tools.get(action.tool, Capability.OTHER)
    capability, digest = (
        _capability_of_call(action, mapped),
        recovery_digest(action.tool, action.args),
    )
    # `also_allow` admits more tools, but never more shell commands, since one line can do anything.
    widened = action.tool in settings.tools and mapped in settings.also_allow - {*ALLOWLIST}
    refusal = ""
    if digest in history.failed:
        refusal = "this recovery has already failed"
    elif not (approved or widened or capability in ALLOWLIST):
        refusal = f"the action ({capability}) is off the allowlist"
    return _Option(action, capability, refusal, digest in history.tried)


def _capability_of_call(action: Action, mapped: Capability) -> Capability:
    """The capability of this particular call, which may do more than its tool is mapped to."""
    if mapped not in ALLOWLIST:
        return mapped
    if any(action.args.get(key) for key in _BACKGROUND_KEYS):
        return Capability.BACKGROUND
    lines = [as_line(action.args[key]) for key in COMMAND_KEYS if key in action.args]
    if None in lines or action.args.get("env") or (mapped is Capability.SHELL and not lines):
        return Capability.OTHER
    for line in map(str, lines):
        is_command = mapped is Capability.SHELL or line not in _READING_COMMANDS
        if is_command and not is_read_only(line):
            return capability_of(line)
    return mapped


# Verifying that it worked.


def _words(command: str | Sequence[str]) -> tuple[str, ...]:
    if isinstance(command, str):
        return tuple(split_command(command))
    return tuple(map(os.fspath, command))


@attrs.frozen
class CommandVerifier:
    """A `verify` function for `Reflex.recover` that runs a command and goes by its exit code.

    If the command cannot start, is killed or times out, the cycle gets no verdict.

    Attributes:
        command: The program and its arguments. A string is split into words as a shell would split
            it, but no shell is run.
        cwd: The folder to run it in, or None for the current one.
        timeout: The seconds after which the command is killed.

    Raises:
        ValueError: If `command` is empty or has an unclosed quote, or `timeout` is not positive.
    """

    command: tuple[str, ...] = attrs.field(converter=_words, validator=attrs.validators.min_len(1))
    cwd: StrPath | None = attrs.field(default=None, kw_only=True)
    timeout: float = attrs.field(default=600.0, kw_only=True, validator=attrs.validators.gt(0))

    def __call__(self, attempt: object = None) -> str:
        """Run the command, and give its verdict.

        Args:
            attempt: The cycle's `Attempt`, which is not used.

        Returns:
            A text that starts with `READY` if the exit code is 0, and with `NOT READY` otherwise.
            The exit code and the end of the output follow.

        Raises:
            SwarmscribeError: If the command timed out, or was killed by a signal.
            OSError: If the command could not be started.
        """
        code, output = run(self.command, cwd=self.cwd, timeout=self.timeout)
        if code < 0:
            raise SwarmscribeError(f"{self.command[0]} was killed by signal {-code}")
        verdict = "NOT READY" if code else "READY"
        return f"{verdict}: {shlex.join(self.command)} exited {code}. {output}".strip()


def _read_verdict(answer: object) -> Verification:
    """Interpret a verifier's answer. Only True, or a text that starts with READY, is a success."""
    if isinstance(answer, bool):
        answer = "READY" if answer else "NOT READY"
    said = answer.strip() if isinstance(answer, str) else repr(answer)
    if isinstance(answer, str) and (verdict := re.match(r"(NOT[ _])?READY\b(?!\?)", said)):
        result = Outcome.VERIFY_FAILED if verdict[1] else Outcome.RESOLVED
        return Verification(result=result, detail=f"the verifier said {said}")
    return _uncertain(f"the verifier said neither READY nor NOT READY, but {said:.200}")


def _uncertain(why: str) -> Verification:
    return Verification(result=Outcome.VERIFY_UNCERTAIN, detail=why)


def _compare(seen: Comparison, min_score_change: float) -> Verification:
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
    is_shown = sum(map(bool, signs.values())) >= 2
    return Verification(
        result=Outcome.RESOLVED if is_shown else Outcome.VERIFY_UNCERTAIN,
        detail="; ".join(f"{sign}: {'yes' if holds else 'no'}" for sign, holds in signs.items()),
    )


def _same(predicted: int | Collection[object], actual: int | Collection[object]) -> bool:
    if isinstance(predicted, int) or isinstance(actual, int):
        return len({n if isinstance(n, int) else len(n) for n in (predicted, actual)}) == 1
    return sorted(map(repr, predicted)) == sorted(map(repr, actual))


# A cycle in words: for the model, for a person, and for the next agent.


def message(cycle: Cycle, objective: str) -> str:
    """What to tell the model."""
    decision, attempt = cycle.decision, cycle.attempt
    goal = f"The objective: {_goal(objective)}" if objective else "Restate the objective."
    action = _action(decision.action)
    if cycle.outcome is Outcome.ESCALATED:
        to = f" to {decision.owner}" if decision.owner else ""
        return f"Stop, and hand this over{to}: {_why(cycle)}."
    if cycle.outcome is Outcome.BLOCKED:
        return f"Safe mode refused {action}. Do not retry it; go on another way. {goal}"
    advice = f"The likely cause is {decision.diagnosis.cause}; {decision.diagnosis.check}."
    if attempt is None:
        return f"{advice} {goal}"
    state = "That resolved it." if cycle.crystallize_candidate else f"That is unverified. {advice}"
    return f"Ran {action}, which gave {code(excerpt(attempt.output) or 'nothing')}. {state} {goal}"


def report(cycle: Cycle, objective: str) -> str:
    """Every step in markdown, for a person."""
    signal, decision, attempt = cycle.signal, cycle.decision, cycle.attempt
    diagnosis = decision.diagnosis
    nature = "transient" if diagnosis.transient else "deterministic"
    state = "not taken"
    if attempt is not None:
        state = "done" if attempt.done else "refused by safe mode" if attempt.blocked else "failed"
    sections = {
        "Detect": {
            "Objective": _prose(_goal(objective)),
            "Trigger": f"{signal.trigger}" + f", at call {signal.count}" * bool(signal.count),
            "Call": signal.call and code(signal.call),
            "Result": signal.result and code(signal.result),
        },
        "Decide": {
            "Failure": f"{diagnosis.failure}, {nature}",
            "Labels": ", ".join(map(code, diagnosis.labels)),
            "Objective lost": "yes" if diagnosis.objective_lost else "no",
            "Likely cause": _prose(diagnosis.cause),
            "Smallest check": _prose(diagnosis.check),
            "Decision": f"{code(decision.choice)}, as {_prose(decision.reason)}",
        },
        "Act": {
            "Action": f"{_action(decision.action)}, {state}" if decision.action else "none",
            "Output": code(excerpt(attempt.output) or "nothing") if attempt else "",
        },
        "Verify": {
            "Result": code(cycle.verification.result) if cycle.verification else "not reached",
            "Evidence": _prose(cycle.verification.detail) if cycle.verification else "",
        },
        "Outcome": {
            "Outcome": code(cycle.outcome),
            "Why": _prose(_why(cycle)) if cycle.outcome is Outcome.ESCALATED else "",
            "Owner": _prose(decision.owner or "") if cycle.outcome is Outcome.ESCALATED else "",
            "Marked": "`crystallize_candidate`" * cycle.crystallize_candidate,
        },
    }
    parts = [f"# Self-debug report: cycle {cycle.number}"]
    for heading, facts in sections.items():
        lines = [f"- **{name}:** {fact}" for name, fact in facts.items() if fact]
        parts += [f"## {heading}", "\n".join(lines)]
    return "\n\n".join(parts) + "\n"


def lesson_line(cycle: Cycle) -> str:
    diagnosis = cycle.decision.diagnosis
    return (
        f"- Recurring {', '.join(map(code, diagnosis.labels))} on "
        f"{code(cycle.signal.call or 'request')}: {_prose(diagnosis.cause)}; "
        f"{_prose(diagnosis.check)}."
    )


def heuristic(cycle: Cycle, objective: str) -> tuple[str, str]:
    """The trigger and body of the lesson that a resolved cycle teaches.

    The trigger starts with the objective, so that a search for a similar task finds the lesson.
    """
    signal, diagnosis = cycle.signal, cycle.decision.diagnosis
    goal = shorten(excerpt(objective), 70)
    trigger = shorten(f"{goal}: stuck on {signal.call or signal.result}".removeprefix(": "), 120)
    lines = [
        f"Symptom: {code(signal.call or 'a request')} gave {code(signal.result or 'nothing')}.",
        f"Cause: {excerpt(diagnosis.cause)}.",
        f"Check: {excerpt(diagnosis.check)}.",
        f"Way out, verified: {_action(cycle.decision.action)}.",
    ]
    if cycle.attempt and (output := excerpt(cycle.attempt.output)):
        lines.append(f"It gave: {code(output)}")
    return trigger, "\n".join(lines)


def _why(cycle: Cycle) -> str:
    if cycle.verification:
        return excerpt(cycle.verification.detail)
    if cycle.attempt:
        return f"the action failed: {excerpt(cycle.attempt.output)}"
    refused = cycle.decision.action
    return cycle.decision.reason + (f": {call_text(refused.tool, refused.args)}" if refused else "")


def _action(action: Action | None) -> str:
    return code(call_text(action.tool, action.args)) if action else "nothing"


def _goal(objective: str) -> str:
    return shorten(excerpt(objective), END_LENGTH)


def _prose(text: str) -> str:
    return prose(excerpt(text))


def recovery_digest(tool: str, args: Mapping[str, object]) -> str:
    """An action's digest, which ignores quoting, flag order, `./`, and a query's case and order."""
    command = command_of(tool, args)
    essence: dict[str, object] = {}
    for key, value in args.items():
        if command is not None and key in COMMAND_KEYS:
            essence["command"] = _command_essence(command)
        elif isinstance(value, str) and key in _QUERY_KEYS:
            essence[key] = sorted(set(re.findall(r"\w+", value.casefold())))
        elif isinstance(value, str) and "path" in key:
            essence[key] = posixpath.normpath(value.strip())
        elif value is not None:
            essence[key] = value
    return action_digest(tool.casefold() if command is None else "shell", essence, command)


def _command_essence(command: str) -> list[list[str]]:
    flags: set[str] = set()
    others = []
    for word in _tokens(command):
        if re.fullmatch("-[A-Za-z]+", word):
            flags.update(word[1:])
        elif re.fullmatch("--[a-z].*", word):
            flags.add(word)
        elif (operand := posixpath.normpath(word)) != ".":
            others.append(operand)
    return [sorted(flags), others]


def _tokens(command: str) -> Iterator[str]:
    for statement in parse(command).statements:
        yield from filter(None, (statement.joiner, statement.input))
        yield from (word.text for word in (*statement.variables, *statement.words))
        yield from (operator + word.text for operator, word in statement.redirections)
