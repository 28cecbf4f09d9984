"""Whether two lessons are so alike that an agent who has one has, in effect, the other.

This is looser than a repeat, since twins stay apart in the library and only share a trial's coin.
"""

from .lesson import Lesson, content, names_in, telling
from .repeats import same_wording, share_a_remedy

_MIN_OVERLAP = 0.25
"""The share of the shorter lesson's terms that two lessons in prose must have in common."""
_MIN_GUIDE_OVERLAP = 0.6
"""The same for long guides, which share many words with any other on their subject."""


def are_twins(one: Lesson, other: Lesson, *, are_guides: bool = False) -> bool:
    ours, theirs = telling(one.words), telling(other.words)
    common, size = len(ours & theirs), min(len(ours), len(theirs))
    if are_guides:
        return common > _MIN_GUIDE_OVERLAP * size
    if same_wording(one, other):
        return True
    if _is_opposed(one, other) or _is_opposed(other, one):
        return False
    if any(has(one, other) and has(other, one) for has in (_has_own_steps, _has_own_numbers)):
        return False
    # Two sentences with a word or two exchanged are two answers to one question.
    is_template = (
        one.said - other.said and other.said - one.said and len(one.said ^ other.said) <= 4
    )
    if share_a_remedy(one, other) and (one.exact_steps or other.exact_steps or not is_template):
        return True
    shared = telling(one.said & other.said - (one.situation & other.situation))
    return len(shared) >= 2 and common >= max(3, _MIN_OVERLAP * size) and not is_template


def _has_own_numbers(one: Lesson, other: Lesson) -> bool:
    return bool(other.lacks(name for name in one.names if any(map(str.isdigit, name))))


def _is_opposed(one: Lesson, other: Lesson) -> bool:
    """Whether `one` warns against a step of `other`, or against most of what it says."""
    warned = set(content(one.warnings)) - set(content(other.warnings))
    named = names_in(one.warnings) - one.steps
    return bool(named & other.steps) or 2 * len(warned & other.said) > len(other.said)


def _has_own_steps(one: Lesson, other: Lesson) -> bool:
    """Whether `one` has a step that `other` lacks. `-e` and `--editable` count as one flag."""
    short = {step[1:3] for step in other.steps if step.startswith("--")}
    has_own_command = one.steps.isdisjoint(other.tokens) or one.jobs.isdisjoint(other.tokens)
    is_another_command = one.jobs and other.jobs and has_own_command
    return bool(is_another_command or other.lacks(one.steps) - short)
