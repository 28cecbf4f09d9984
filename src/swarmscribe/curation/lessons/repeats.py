"""Whether a new lesson repeats an old one: the same remedy, used the same way.

A wrong merge hides a lesson, while a duplicate only wastes a line. So a step that only the new
lesson has, another value, or another use of a file keeps the two apart.
"""

import re
from collections.abc import Callable
from itertools import pairwise

from ...calls.commands import CHECKS
from ...calls.programs import Does
from ...screening.clauses import Stance
from .contradictions import disagreement
from .lesson import Lesson, changes_a_quantity, is_in, telling
from .questions import has_another_subject
from .remedies import Remedy, Sort
from .statements import exchanges, reverses_the_order
from .wording import content, has_opposites, is_rearranged, same_wording

Closeness = Callable[[str, str], float]
"""The cosine between two texts by an embedder, or 0 without one."""

MIN_RELATED = 0.4
"""How close two lessons must be for a common remedy to join them, if they share no other word."""
MIN_SAME = (0.6, 0.48, 0.38)
"""How close two lessons in prose must be if they share one word, several, or a phrase."""
MIN_SAME_BODY = 0.7
"""How close their bodies must be if they have one trigger."""

_MIN_BOILERPLATE = 15
# A further step in prose, which is more than trying again or committing the result.
_FURTHER_STEP = re.compile(
    r"(?i)(?:\b(?:then|and|also|first|afterwards)\s|^)(restart|reboot|delete|remove|clear|reinstall"
    r"|migrate|seed|log ?in|kill|stop|bump|upgrade|downgrade|reset|flush|back up|renew|reload"
    r"|rebase|disable|enable|rename|drop|reindex)\b"
    r"(?!(?: \w+){0,3} (?:\(|(?:with|via|by \w+ing) )(?-i:[`A-Z-][A-Z_-]))"  # The remedy follows.
)
# Flags that many tools have, so that sharing one says little.
_COMMON_FLAG = re.compile(r"-[fvrn]|--(?:force|dry-run|verbose|debug|all|check|watch|fix|no-cache)")
_ANSWERS_PROMPTS = re.compile(r"-y|--(?:yes|no-?input|non-interactive|no-interaction)")


def is_repeat(new: Lesson, old: Lesson, closeness: Closeness) -> bool:
    """Whether `new` adds nothing of note to `old`, apart from its trigger."""
    if conflict(new, old):
        return False
    if own_steps(new, old) or reverses_the_order(new, old):
        return False
    if same_wording(new.trigger, new.body, old.trigger, old.body):
        return True
    if not (new.clauses and old.clauses) or _further_steps(new, old):
        return False
    shared = [*shared_remedies(new, old), *shared_remedies(old, new)]
    is_same = _same_remedy(new, old, shared, closeness) if shared else False
    is_same = is_same or (not own_steps(old, new) and _same_in_prose(new, old, closeness))
    return is_same and not (changes_a_quantity(new, old) or disagreement(new, old))


def shared_remedies(one: Lesson, other: Lesson) -> list[Remedy]:
    """The remedies of `one` that `other` recommends too. An ordinary word must be code in both."""
    theirs = {remedy.words for remedy in other.remedies}
    # A file that the other lesson's trigger names is its subject, unless it has a step with it.
    subjects = frozenset(other.trigger.lower().split()) if not other.steps else frozenset()
    return [
        remedy
        for remedy in _main(one)
        if is_in(remedy, other.advice)
        and not (remedy.sort is Sort.FILE and is_in(remedy, subjects))
        and (remedy.words in theirs or not re.fullmatch("[A-Za-z][a-z]*", " ".join(remedy.words)))
    ]


def _same_remedy(new: Lesson, old: Lesson, shared: list[Remedy], closeness: Closeness) -> bool:
    if left_out := [r for r in own_steps(old, new) if not _ANSWERS_PROMPTS.fullmatch(r.words[0])]:
        commands = {remedy.command for remedy in shared}
        if any(r.command in commands for r in left_out) or not _same_trigger(new, old):
            return False
    steps = [remedy for remedy in shared if remedy.is_step]
    if any(_is_distinctive(remedy, new, old) for remedy in steps):
        return True
    if differ_in_detail(new, old) or not (steps or shared_remedies(new, old) or not _main(new)):
        return False
    if any(remedy.sort is Sort.VARIABLE for remedy in steps):
        return True
    named = set(content(" ".join(word for remedy in shared for word in remedy.words)))
    if not steps or _same_trigger(new, old):
        # Two causes of one error may end in the same command, so the rest must agree as well.
        rest = [
            telling(x.body) & x.advice - named - new.situation - old.situation for x in (new, old)
        ]
        if 3 * len(rest[0] & rest[1]) < min(map(len, rest)) - bool(steps):
            return False
    common = telling(new.text) & telling(old.text) - named
    if steps and all(_COMMON_FLAG.fullmatch(remedy.words[0]) for remedy in steps):
        return len(common) >= 2
    is_related = len(common) >= (1 if steps else 2) or _same_trigger(new, old)
    return is_related or closeness(new.text, old.text) >= MIN_RELATED


def search_words(lesson: Lesson) -> str:
    """The words by which a search finds the entries that have this lesson's remedy."""
    return " ".join(word for r in (*_main(lesson), *lesson.avoided) for word in (*r.words, r.value))


def _main(lesson: Lesson) -> list[Remedy]:
    """A lesson's steps or, if it has none, the commands, variables and functions that it names."""
    named = (r for r in lesson.remedies if r.sort is not Sort.FILE)
    return lesson.steps or [r for r in named if r.words[0].lower() not in lesson.trigger.lower()]


def conflict(one: Lesson, other: Lesson) -> bool:
    """Whether either lesson warns against a remedy of the other, or uses it in another way."""
    return one.body != other.body and (_is_opposed(one, other) or _is_opposed(other, one))


def _is_opposed(one: Lesson, other: Lesson) -> bool:
    """Whether `other` warns against a remedy of `one`, or uses it in another way."""
    for remedy in one.steps or one.remedies:
        if is_in(remedy, other.warnings) and not is_in(remedy, other.advice):
            return True
        values = [_values(lesson, remedy) for lesson in (one, other)]
        if all(values) and values[0].isdisjoint(values[1]):
            return True
    copied = [
        [r.words for r in lesson.steps if r.value in ("copy", "move")] for lesson in (one, other)
    ]
    return len(copied[0]) > 1 and copied[0] == copied[1][::-1]


def _values(lesson: Lesson, remedy: Remedy) -> set[str]:
    same = (r for r in lesson.remedies if r.words == remedy.words and r.value)
    return {r.value for r in same if r.is_step == remedy.is_step or r.value == "commit"}


def own_steps(one: Lesson, other: Lesson) -> list[Remedy]:
    """The steps of `one` that `other` does not even mention."""
    # Where one lesson gives only a flag, the other's command just shows that flag in use.
    bare = {r.words for r in other.steps if r.sort is Sort.FLAG and not r.command}
    examples = {r.command for r in one.steps if r.words in bare and r.command}
    # Likewise, a build or a check is only an example if the other lesson gives no command.
    if not any(remedy.command for remedy in other.steps):
        jobs = (r for r in one.steps if r.sort is Sort.COMMAND and r.value in (Does.BUILD, *CHECKS))
        examples |= {job.command for job in jobs if other.steps}
    # Where both run one tool, an operand counts as named only if the other body has that very word.
    tools = {r.words[0] for r in other.steps if r.sort is Sort.COMMAND}
    code = frozenset(re.findall(r"[\w./:-]*\w", other.body.lower())).union(
        word.lower() for remedy in other.remedies for word in remedy.words
    )
    # A command that the other lesson gives with flags alone is a pattern for any operands.
    flagged = {r.command for r in other.steps if r.sort is Sort.FLAG}
    patterns = {r.words for r in other.steps if r.sort is Sort.COMMAND and r.command in flagged}
    return [
        remedy
        for remedy in one.steps
        if remedy.command not in examples
        and remedy.words[:1] not in patterns
        and not is_in(remedy, code if remedy.words[0] in tools else other.words)
    ]


def _further_steps(one: Lesson, other: Lesson) -> bool:
    verbs = (verb for clause in one.clauses for verb in _FURTHER_STEP.findall(clause.text))
    return not (set(content(" ".join(verbs))) & one.advice) <= other.words


def _is_distinctive(remedy: Remedy, new: Lesson, old: Lesson) -> bool:
    """Whether a remedy is so specific that sharing it makes a repeat, whatever the triggers."""
    if remedy.sort in (Sort.VARIABLE, Sort.FLAG) and remedy.value:
        return all(set(content(remedy.value)) <= x.words or _values(x, remedy) for x in (new, old))
    if remedy.sort is Sort.COMMAND:
        flags = sum(r.command == remedy.command for r in {*new.steps, *old.steps}) - 1
        return len(remedy.words) + flags > 2 or not re.fullmatch("[a-z]+", "".join(remedy.words))
    return remedy.sort is Sort.FILE and remedy.value in ("run", "copy")


def differ_in_detail(new: Lesson, old: Lesson) -> bool:
    """Whether each has a number or a name that the other lacks, or they say opposite things."""

    def has_its_own(one: Lesson, other: Lesson) -> bool:
        return any(not is_in(remedy, other.words) for remedy in one.remedies)

    return (
        bool(new.numbers - old.numbers and old.numbers - new.numbers)
        or (has_its_own(new, old) and has_its_own(old, new))
        or has_opposites(new.body, old.body)
        or is_rearranged(new.body, old.body)
        or has_another_subject(new, old)
        or any(exchange.is_last for exchange in exchanges(new, old))
        or _share_boilerplate(new, old)
    )


def _share_boilerplate(new: Lesson, old: Lesson) -> bool:
    """Whether two bodies are mostly one text, filled in with each trigger's own subject."""
    one, other = telling(new.body), telling(old.body)
    subjects = one & new.situation - old.words, other & old.situation - new.words
    return any(subjects) and 2 * len(one & other) > len(one | other) > _MIN_BOILERPLATE


def _same_trigger(new: Lesson, old: Lesson) -> bool:
    return 2 * len(new.situation & old.situation) > len(new.situation | old.situation)


def _same_in_prose(new: Lesson, old: Lesson, closeness: Closeness) -> bool:
    if differ_in_detail(new, old) or _denies(new, old) or _denies(old, new):
        return False
    said = [telling(x.body) & x.advice - (new.situation & old.situation) for x in (new, old)]
    common = said[0] & said[1]
    if not common or (new.situation & old.situation and _is_template(*said)):
        return False
    phrases = [{p for p in pairwise(content(x.body)) if common.issuperset(p)} for x in (new, old)]
    strength = min(len(common), 2) + bool(phrases[0] & phrases[1])
    close = closeness(new.body, old.body)
    if _same_trigger(new, old):  # Then only the bodies tell two causes, or two tips, apart.
        return close >= MIN_SAME_BODY
    return (close + closeness(new.text, old.text)) / 2 >= MIN_SAME[strength - 1]


def _denies(one: Lesson, other: Lesson) -> bool:
    """Whether `one` warns against something that `other` only recommends."""
    warned = (term for c in one.clauses if c.stance is Stance.AVOID for term in content(c.text)[:1])
    return any(term in other.advice - other.warnings - one.advice for term in warned)


def _is_template(one: set[str], other: set[str]) -> bool:
    """Whether two texts are one sentence with a word or two exchanged."""
    return bool(one - other and other - one) and len(one ^ other) <= min(4, len(one & other))
