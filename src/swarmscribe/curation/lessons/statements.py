"""Whether two lessons make the same statement, apart from an answer, an order or a negation."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from ...screening.clauses import Stance, masked
from .lesson import Lesson, telling
from .wording import content

_TOKEN = re.compile(r"[\w./@-]*\w(?:[:+#=][\w./@+#-]*\w)*")
# The words that lead up to a fact with only one right value, as in "the server listens on".
_SAYS_WHERE = re.compile(
    r".+ (?:(?:is|are)(?: \w+ed| kept)?|lives?|listens?|go(?:es)?) (?:in|at|on)"
)
_SAYS_HOW = re.compile(r".+ (?:with|from|against|via|using|uses?)")
_SAYS_NOT = re.compile(r"(?i)\b(?:cannot|(?:is|are|does|do|can)(?: not|n't)|can't)\b")
_ORDER = re.compile(r"(?i)(.*?)\b(before|after|then)\b(.*)")
_LONGEST_ANSWER = 2


class Exchange(NamedTuple):
    """A place at which two sentences that are otherwise alike have different words."""

    lead: str
    """The words before that place."""
    new: str
    old: str
    is_last: bool
    """Whether both sentences end there."""


def exchanges(new: Lesson, old: Lesson) -> list[Exchange]:
    """The words that were exchanged in the opening clause, if most of that is the same."""
    one, other = _opening(new), _opening(old)
    edits = SequenceMatcher(None, one, other, autojunk=False).get_opcodes()
    if sum(b - a for edit, a, b, _, _ in edits if edit == "equal") * 2 < max(len(one), len(other)):
        return []
    found = (
        Exchange(
            " ".join(one[:a]), " ".join(one[a:b]), " ".join(other[c:d]), not (one[b:] or other[d:])
        )
        for edit, a, b, c, d in edits
        if edit == "replace" and max(b - a, d - c) <= _LONGEST_ANSWER
    )
    return [x for x in found if _is_own(x.new, old) and _is_own(x.old, new)]


def speaks_of_another_thing(new: Lesson, old: Lesson) -> bool:
    """Whether the subjects differ, as in "The SDK needs Go 1" and "The CLI needs Go 2"."""
    found = exchanges(new, old)
    return len(found) > 1 and found[0].lead == "the"


def gives_another_answer(new: Lesson, old: Lesson, *, is_same_question: bool) -> bool:
    """Whether the two make one statement that ends in another word.

    Their triggers must ask the same question, unless the statement names its own subject, as
    "Sizes are in bytes" does.
    """
    match exchanges(new, old):
        case [Exchange(lead, one, other, True)] if " " not in one + other:
            if is_same_question:
                is_address = all("://" in answer for answer in (one, other))
                return bool(is_address or _SAYS_WHERE.fullmatch(lead) or _SAYS_HOW.fullmatch(lead))
            return bool(_SAYS_WHERE.fullmatch(lead) and telling(lead) - set(content("live go")))
    return False


def denies(one: Lesson, other: Lesson) -> bool:
    """Whether `one` says with a "not" what `other` says without it."""
    said = [(bool(_SAYS_NOT.search(masked(text))), content(text)) for text in _statements(other)]
    for text in _statements(one):
        parts = [content(part) for part in _SAYS_NOT.split(text, maxsplit=1)]
        if len(parts) == 2 and all(parts):
            claim = parts[0] + parts[1]
            agreeing = {is_denied for is_denied, terms in said if terms[: len(claim)] == claim}
            if agreeing == {False}:
                return True
    return False


def reverses_the_order(new: Lesson, old: Lesson) -> bool:
    """Whether what comes first in one lesson comes second in the other."""
    (first, second), (old_first, old_second) = _order(new), _order(old)
    is_crossed = bool(first & old_second and second & old_first)
    return is_crossed and not (first & old_first or second & old_second)


def _order(lesson: Lesson) -> tuple[set[str], set[str]]:
    """The terms of the earlier and of the later step, in the first sentence."""
    clause = next(iter(lesson.clauses), None)
    found = _ORDER.match(clause.sentence) if clause else None
    if not found or any(c.stance is Stance.AVOID for c in lesson.clauses[:2]):
        return set(), set()
    main, link, rest = found.groups()
    if not main.strip():  # As in "Before you publish, tag the commit".
        rest, _, main = rest.partition(",")
    first, second = set(content(main)), set(content(rest))
    first, second = first - second, second - first
    return (second, first) if link.lower() == "after" else (first, second)


def _statements(lesson: Lesson) -> Iterator[str]:
    return (clause.text for clause in lesson.clauses if clause.stance is Stance.DO)


def _opening(lesson: Lesson) -> list[str]:
    return _TOKEN.findall(next(_statements(lesson), "").lower())


def _is_own(words: str, other: Lesson) -> bool:
    """Whether these words say something that the other lesson does not recommend."""
    return bool(telling(words) - other.advice or re.search(r"\d", words))
