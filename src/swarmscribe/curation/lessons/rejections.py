"""Whether a lesson rejects an earlier one's remedy by name, as in "pnpm, not npm". Pure functions.

A lesson that is not replaced costs little, since the later one is given first. So a rejection
counts only if it opens its lesson, sets no condition, and leaves no earlier order standing.
"""

import re

from ...screening.clauses import Clause, Stance
from .lesson import (
    Lesson,
    conditions,
    content,
    is_a_statement,
    names_in,
    orders_in,
    places,
    telling,
    tokens,
)
from .repeats import same_subject

_VERB = re.compile(r"(?i)\b\w+ing\b")
_NO_NAME = re.compile(r"(?i)\b(?:any ?more|moved|migrated|switched)\b|^\W*\w+\W{0,2}:")
_LIMITS = re.compile(r"(?i)\b(?:only|just|except|unless|if|when)\b.*|\b(?:there|those)\W*$")


def rejected(new: Lesson, old: Lesson) -> str:
    """The sentence in which `new` rejects the remedy of `old`, or an empty string."""
    if not (new.warnings and _ask_the_same(new, old)):
        return ""
    known, lead = old.words | set(content(" ".join(new.steps))), set[str]()
    if conditions(new.trigger) - known or any(_is_limited(c, known) for c in new.clauses):
        return ""
    for clause in new.clauses:
        if clause.stance is not Stance.AVOID:
            lead |= telling(_keys(clause.text)) - known
        # One new word may name the substitute. Any more may say when to use it.
        elif len(lead) > 1 or conditions(clause.sentence) - known:
            break
        elif _is_the_remedy(clause.text, new, old):
            return clause.sentence
    return ""


def _ask_the_same(new: Lesson, old: Lesson) -> bool:
    """Whether the triggers have one subject, whatever their verbs are."""
    pairs = (new, old), (old, new)
    own = [telling(content(_VERB.sub("", a.trigger))) - b.words for a, b in pairs]
    return same_subject(new, old) and not all(own) and places(new) == places(old)


def _is_limited(clause: Clause, known: frozenset[str]) -> bool:
    found = _LIMITS.search(clause.sentence)
    return found is not None and (" " not in found[0] or bool(_keys(found[0]) - known))


def _is_the_remedy(warning: str, new: Lesson, old: Lesson) -> bool:
    """Whether all that a warning names is in every order of `old`, and in none of `new`."""
    named = _keys(warning) - old.situation or _keys(warning)
    if not named or old.lacks(names_in(warning)) or named <= _keys(old.warnings):
        return False
    if any(named <= _keys(order) and not old.lacks(names_in(order)) for order in _orders(new)):
        return False
    orders = _orders(old)
    return bool(orders) and all(named <= _keys(order) for order in orders)


def _orders(lesson: Lesson) -> list[str]:
    advice = (clause.text for clause in lesson.clauses if clause.stance is Stance.DO)
    parts = (part for text in advice if not is_a_statement(text) for part in orders_in(text))
    return [part for part in parts if _keys(part) and not is_a_statement(part)]


def _keys(text: str) -> set[str]:
    """A text's terms. "Rerun" is one of them here, since trying again is a remedy."""
    said = content(_NO_NAME.sub("", text))
    return {*said, *(word for word in tokens(text) if word in ("rerun", "retry"))}
