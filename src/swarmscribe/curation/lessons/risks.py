"""Whether a lesson recommends something that a person should see first.

This is a guard rail. It knows the usual ways of saying these things, and someone who wants to get
past it can.
"""

import re
from functools import lru_cache

from .clauses import Clause, Stance, clauses
from .risk_signs import NAMES_FAILING_TESTS, REMOVES_IT, RISKS, SKIPS_TESTS, UNDOES, Risk, compiled

_ORDER = re.compile(r"(?i)(?:always |just |you must |you should )?([a-z]+(?<!ing)(?<!ed) .*)")
_MAX_QUOTED = 60


@lru_cache(maxsize=256)
def why_risky(trigger: str, body: str) -> str:
    """Each risk that a lesson recommends, with the words that show it, or an empty string."""
    found = ((risk, _in_body(risk, trigger, body) or _in_trigger(risk, trigger)) for risk in RISKS)
    quoted = ((risk.reason, words.strip(" `")[:_MAX_QUOTED]) for risk, words in found if words)
    return "; ".join(f'{reason} ("{words}")' for reason, words in quoted)


def _in_body(risk: Risk, trigger: str, body: str) -> str:
    before = trigger
    for clause in clauses(body):
        if match := _sign(risk, clause):
            return match[0]
        if risk is SKIPS_TESTS and clause.stance is Stance.DO:
            removal = compiled(REMOVES_IT).search(clause.text)
            if removal and compiled(NAMES_FAILING_TESTS).search(before):
                return removal[0]
        before = clause.text
    return ""


def _in_trigger(risk: Risk, trigger: str) -> str:
    """A trigger describes a situation, so only an order at the start of a clause counts."""
    for clause in clauses(trigger):
        order = _ORDER.match(clause.text)
        match = order and _sign(risk, clause._replace(text=order[1]))
        if match and match.start() == 0:
            return match[0]
    return ""


def _sign(risk: Risk, clause: Clause) -> re.Match[str] | None:
    signs = {Stance.DO: risk.do, Stance.AVOID: risk.avoid}.get(clause.stance, ())
    for match in compiled(signs).finditer(clause.text):
        if compiled(risk.unless).search(clause.sentence):
            return None
        if not compiled(UNDOES).search(clause.text[: match.start()][-80:]):
            return match
    return None
