"""Whether a task gives evidence that a learning is about it. Pure functions.

A learning is long enough to contain most everyday words, so those show nothing. Only a task's
*telling* words count: the ones that neither most tasks nor most learnings have.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from .._base.words import term_counts, vocabulary
from . import ranking
from .ranking import MAX_QUERY_CHARACTERS, Match

_CLEAR, _SOME = 0.18, 0.05
"""The evidence that is enough alone, and the least that a learning which fits must have."""
_MIN_LONE_SHARE = 0.5
"""One shared word is enough only if this much of the learning is about it."""
_FEW = 6
"""A word is telling if at most this many learnings have it, or at most half of them."""

_PATH = re.compile(r"(?<![\w.@/-])(?:[\w.@-]*+/)++")
_CODE = re.compile(r"(?<!\S)(?=\S*?[/.]\w)\S++|`[^`\n]{0,400}+`")
# The words of the requests that an agent gets in any repository.
_EVERYDAY = """add alphabetical argument blank block branch bug build bump call class clean cleanup
    comment commit const constant copy correct cover delete describe description diff difference
    directory doc docstring document documentation edit empty error explain fail folder format
    function git grammar helper import interface last latest leave line lint linter list log main
    message method minor move name note open parameter pass patch pr print pull push question readme
    remove rename replace repo repository request review sentence small sort spelling status string
    style summarize summary test text tidy todo type typo undo unit unused value variable version
    word wording"""


class Subject(NamedTuple):
    """What a task is about."""

    words: frozenset[str]
    """Its terms, less those of the folders in its paths."""
    telling: frozenset[str]
    """Those of its words that neither most tasks nor most learnings have."""
    prose: frozenset[str]
    """Its terms outside its paths and its code."""
    is_a_chore: bool
    """Whether most of those are everyday words."""


def subject_of(task: str, holders: Callable[[str], int], learnings: int) -> Subject:
    """`holders` gives the number of the `learnings` that have a term."""
    words = frozenset(ranking.query_terms(_PATH.sub("", task[:MAX_QUERY_CHARACTERS])))
    everyday = ranking.generic_terms() | vocabulary(_EVERYDAY)
    own = words - everyday
    telling = (term for term in own if holders(term) <= max(_FEW, learnings / 2))
    prose = term_counts(_CODE.sub("", task[:MAX_QUERY_CHARACTERS])).keys()
    routine = prose & everyday
    is_a_chore = bool(routine - ranking.generic_terms()) and 2 * len(routine) >= len(prose)
    return Subject(words, frozenset(telling), frozenset(prose), is_a_chore)


def evidence(match: Match, subject: Subject) -> float:
    """The fit of a match by the task's telling words alone. One passing mention gives 0."""
    terms = {term: pair for term, pair in (match.terms or {}).items() if term in subject.words}
    shares = [share for term, (_, share) in terms.items() if share and term in subject.telling]
    if len(shares) < 2 and (subject.is_a_chore or max(shares, default=0) < _MIN_LONE_SHARE):
        return 0.0
    counted = {t: (weight, share * (t in subject.telling)) for t, (weight, share) in terms.items()}
    return ranking.fit(match._replace(terms=counted))


def is_about(match: Match, subject: Subject) -> bool:
    """Whether a learning's text shows that it is about the task."""
    if _quotes_the_title(match, subject):
        return True
    found = evidence(match, subject)
    if subject.is_a_chore:
        return found >= ranking.MIN_FIT
    if match.closeness is not None and found + match.closeness >= ranking.MIN_SUM:
        return True
    shared = [term for term, (_, share) in (match.terms or {}).items() if share]
    is_clear = found >= _CLEAR and len(subject.telling.intersection(shared)) > 2
    return is_clear or (found >= _SOME and ranking.fits(match))


def _quotes_the_title(match: Match, subject: Subject) -> bool:
    """Whether half of the task's words, and at least two, are in the title. Everyday ones count."""
    words = subject.prose - ranking.generic_terms()
    shared = words.intersection(term_counts(" ".join(match.card.summary[:1])))
    return len(shared) + bool(shared & subject.telling) > 2 and 2 * len(shared) >= len(words)
