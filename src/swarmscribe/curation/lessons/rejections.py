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
from .repeats import TURNING, same_subject

_NO_NAME = re.compile(r"(?i)\b(?:any ?more|moved|migrated|switched|new)\b|^\W*\w+\W{0,2}:")
_LIMITS = re.compile(
    r"(?i)\b(?:(?<!use )only|just|except|unless|if|when|still|(?:goes|holds) for|applies)\b.*"
    r"|\b(?:there|those)\W*$"
)
_IS_GONE = re.compile(
    r"(?i)\b(?:no longer|any ?more|deprecated|replaced|moved off|switched from)\b"
)
_EVERYWHERE = re.compile(r"(?i)\bfor (?:all|every)\b.*|\buse only\b")


def rejected(new: Lesson, old: Lesson) -> str:
    """The sentence in which `new` rejects the remedy of `old`, or an empty string."""
    if not (new.warnings and _ask_the_same(new, old)):
        return ""
    known, lead = old.words | set(content(" ".join(new.steps))), set[str]()
    if any(_is_limited(c, known) for c in new.clauses):
        return ""
    for clause in new.clauses:
        if clause.stance is not Stance.AVOID:
            lead |= telling(_keys(clause.text)) - known
        # One new word may name the substitute. Any more may say when to use it.
        elif len(lead) > 1 or conditions(_EVERYWHERE.sub("", clause.sentence)) - known:
            break
        elif any(_is_the_remedy(one, new, old) for one in re.split(" n?or ", clause.text)):
            return clause.sentence
    return ""


def _ask_the_same(new: Lesson, old: Lesson) -> bool:
    """Whether the new trigger names nothing of which the old lesson does not speak.

    A remedy that is said to be gone is gone in any situation, so then only conditions count.
    """
    asked = set(content(re.sub(r"(?i)\bnew\b", "", new.trigger)))
    asked = conditions(new.trigger) if _IS_GONE.search(new.body) else asked
    return asked <= old.words and same_subject(new, old) and places(new) == places(old)


def _is_limited(clause: Clause, known: frozenset[str]) -> bool:
    found = _LIMITS.search(clause.sentence)
    return found is not None and (" " not in found[0] or bool(_keys(found[0]) - known))


def _is_the_remedy(warning: str, new: Lesson, old: Lesson) -> bool:
    """Whether all that a warning names is in every order of `old`, and in none of `new`."""
    named = _keys(warning) - old.situation or _keys(warning)
    if not named or old.lacks(names_in(warning)) or named <= _keys(old.warnings):
        return False
    turning = set(TURNING.findall(_NO_NAME.sub("", warning).lower()))
    if not turning.issubset(TURNING.findall(old.body.lower())):
        return False  # "Not after a push" does not reject "before a push".
    if any(named <= _keys(order) and not old.lacks(names_in(order)) for order in _orders(new)):
        return False
    orders = _orders(old) or [clause.text for clause in old.clauses]
    return bool(orders) and all(named <= _keys(order) for order in orders)


def _orders(lesson: Lesson) -> list[str]:
    advice = (clause.text for clause in lesson.clauses if clause.stance is Stance.DO)
    parts = (part for text in advice if not is_a_statement(text) for part in orders_in(text))
    return [part for part in parts if _keys(part) and not is_a_statement(part)]


def _keys(text: str) -> set[str]:
    """A text's terms. "Rerun" is one of them here, since trying again is a remedy."""
    said = content(_NO_NAME.sub("", text))
    return {*said, *(word for word in tokens(text) if word in ("rerun", "retry"))}
