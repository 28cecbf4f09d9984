"""Whether two lessons are so alike that an agent who has one has, in effect, the other.

This is looser than a repeat, since twins stay apart in the library and only share a trial's coin.
"""

from .contradictions import disagreement
from .lesson import Lesson, changes_a_quantity, telling
from .remedies import Sort
from .repeats import conflict, differ_in_detail, is_repeat, own_steps, shared_remedies

_MIN_OVERLAP = 0.25
"""The share of the shorter lesson's terms that two lessons in prose must have in common."""
_MIN_GUIDE_OVERLAP = 0.6
"""The same for long guides, which share many words with any other on their subject."""


def are_twins(one: Lesson, other: Lesson, *, are_guides: bool = False) -> bool:
    ours, theirs = telling(one.text), telling(other.text)
    common, size = len(ours & theirs), min(len(ours), len(theirs))
    if are_guides:
        return common > _MIN_GUIDE_OVERLAP * size
    if conflict(one, other):
        return False
    if _has_own_steps(one, other) and _has_own_steps(other, one):
        return False
    if changes_a_quantity(one, other) or disagreement(one, other) or disagreement(other, one):
        return False
    if any(is_repeat(*pair, lambda a, b: 0.0) for pair in ((one, other), (other, one))):
        return True
    if common >= 2 and (shared_remedies(one, other) or shared_remedies(other, one)):
        return True
    said = telling(one.body) & telling(other.body) - (one.situation & other.situation)
    is_close = len(said) >= 2 and common >= max(3, _MIN_OVERLAP * size)
    return is_close and not differ_in_detail(one, other)


def _has_own_steps(one: Lesson, other: Lesson) -> bool:
    """Whether `one` has a step that `other` lacks. `-e` and `--editable` count as one flag."""
    flags = [step.words[0] for step in other.steps if step.sort is Sort.FLAG]

    own = (step.words[0] for step in own_steps(one, other))
    return not all(any(word == flag[1:3] or flag == word[1:3] for flag in flags) for word in own)
