"""Whether two lessons answer the same question, as far as their triggers tell."""

import re
from difflib import SequenceMatcher

from .lesson import Lesson, telling
from .wording import content, swaps_objects

# Each line lists alternatives. Lessons for two of them differ, even if their triggers are similar.
_SETTINGS = (
    r"linux|ubuntu|debian|alpine|mac ?os|mac|os ?x|windows|wsl|android|ios",
    r"postgres(?:ql)?|mysql|mariadb|sqlite|oracle|mongo(?:db)?|sql server",
    r"chrom(?:e|ium)|firefox|safari|webkit",
    r"bash|zsh|fish|powershell",
    r"ci|locally|staging|production|prod",
    r"(?:get|post|put|patch|delete)(?= requests?\b| calls?\b| /)",
)
_FAILURE = re.compile(
    r"""(?ix)error | exception | n't\b | (?-i:\bE[A-Z]{4,}\b) | \b(?:fail|fatal|panic|crash|leak
      |conflict|mismatch|warning|time[ds]?\ ?out) | \b(?:cannot|unable|denied|refused|rejected|not?
      |missing|undefined|invalid|stuck|hangs?|hung|flaky|slow|broken|wrong|stale|garbled|empty|blank
      |ignores|blocks|dies|aborts|in\ use|out\ of|too|twice|locked|says|prints|exits?
      |never|[45]\d\d)\b"""
)
_CONDITION = re.compile(
    r"(?i)(?:^|[.;]\s)\W*(?:if|when|unless|for|on|in|with|under|behind)\b[^.]*,"
)


def has_another_subject(one: Lesson, other: Lesson) -> bool:
    """Whether the triggers are for different things, as "Upgrading rails" and "Upgrading puma"."""
    for names in _SETTINGS:
        own, theirs = (
            set(re.findall(rf"\b(?:{names})\b", x.trigger.lower())) for x in (one, other)
        )
        if own and theirs and own.isdisjoint(theirs):
            return True
    if swaps_objects(one.trigger, other.trigger):
        return True
    first, second = content(one.trigger), content(other.trigger)
    matcher = SequenceMatcher(None, first, second, autojunk=False)
    edits = [edit for edit in matcher.get_opcodes() if edit[0] != "equal"]
    return matcher.ratio() >= (0.5 if len(edits) == 1 else 0.7) and any(
        set(first[a:b]) - other.words and set(second[c:d]) - one.words for _, a, b, c, d in edits
    )


def same_topic(one: Lesson, other: Lesson) -> bool:
    """Whether much of each trigger is in the other lesson."""
    return (
        not has_another_subject(one, other)
        and bool(telling(one.trigger) & other.words or one.situation == other.situation)
        and bool(one.situation & other.situation)
        and _covered(one, other) + _covered(other, one) >= 1
    )


def same_question(one: Lesson, other: Lesson) -> bool:
    """Whether nearly all of each trigger is in the other lesson."""
    shares = sorted((_covered(one, other), _covered(other, one)))
    return same_topic(one, other) and shares[0] >= 0.6 and shares[1] >= 0.75


def is_about_a_failure(lesson: Lesson) -> bool:
    """Whether the trigger describes a failure, which may have several causes and remedies."""
    return _FAILURE.search(lesson.trigger) is not None


def is_conditional(lesson: Lesson, other: Lesson) -> bool:
    """Whether the body limits itself to a case of which the other lesson says nothing."""
    return any(telling(case) - other.words for case in _CONDITION.findall(lesson.body))


def _covered(one: Lesson, other: Lesson) -> float:
    asked = one.situation - set(content("new choose select pick"))
    return len(asked & other.words) / len(asked) if asked else 0.0
