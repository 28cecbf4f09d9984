"""A cycle in words: for the model, for a person, and for the next agent. Pure functions."""

from .._base.markdown import code, prose
from .._base.text import shorten
from .excerpts import END_LENGTH, call_text, excerpt
from .records import Action, Cycle, Outcome


def message(cycle: Cycle, objective: str) -> str:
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
