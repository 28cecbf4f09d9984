"""Whether a new lesson adds nothing to an old one. Pure functions.

No rule can tell what a sentence means, so these look for anything that the new lesson might add.
A duplicate only wastes a line, and so any doubt keeps the two apart.
"""

import re
from collections.abc import Callable, Iterator

from ...screening.clauses import Stance
from .lesson import (
    Lesson,
    conditions,
    content,
    is_an_order,
    names_in,
    orders_in,
    places,
    telling,
    tokens,
)

Closeness = Callable[[str, str], float]
"""The cosine between two texts by an embedder, or 0 without one."""

_MIN_CLOSENESS = 0.6
"""How close two bodies must be in meaning, if no name shows that they have the same remedy."""
_MIN_PART_CLOSENESS = 0.4
"""How close a part with new words must be to a sentence of the old lesson, to be a rewording."""
_COPIED = 0.7
"""A body with this share of another's terms is an edit of it, and any new word may be its point."""
_MAX_OWN_TERMS = 3
"""How many new terms may stand beside the old remedy in an order. A statement gets one less."""

# A search passes over these words, but each of them can turn a lesson around.
TURNING = re.compile(
    r"\b(?:not|no|never|nor|\w+n['’]t|only|before|after|until|if|unless|all|any|each|on|off|up|down"
    r"|from|above|below|under|over|more|most|once|too|but|may|must|or)\b|[<>!~=]=|[<>]|不"
)
_RESTRICTS = re.compile(r"(?i)\b(?:only|if|unless|except|careful|caution|beware|warning|however)\b")
_QUALIFIES = re.compile(
    r"(?i)\b(?:not|no|never|\w+n't|until|when|while|before|after|but|also|then|without|will|may)\b"
)
_SPECIFIES = re.compile(r"(?i)\b(?:on|in|at|as|with|from|under|against|inside|every|\d+)\b")
_HARMS = re.compile(r"(?i)\b(?:irreversib|destr[ou]|overwrit|los(?:es|s)\b|danger|undone|costs)")
_TAKES_AWAY = re.compile(
    r"(?i)(?<![\w-])(?:delet|remov|rm\b|clear|wip|eras|purg|unset|disabl|drop|omit|skip|stop|revert"
    r"|uninstall|(?:turn|switch|leav)\w* (?:\S+ )?(?:off|out)\b)"
)
_FILE = re.compile(r"\w/\w|\w\.[a-z]\w{0,3}$")
_GIVES_A_REASON = re.compile(r"(?i)(?:so|because|since|as|or|otherwise)\b")


def is_repeat(new: Lesson, old: Lesson, closeness: Closeness) -> bool:
    """Whether `new` has the remedy of `old`, and no further condition, warning, value or step."""
    if same_wording(new, old):
        return True
    if not (new.clauses and old.clauses) or has_another_case(new, old):
        return False
    if _is_an_edit(new, old) or _differ_in_steps(new, old) or _says_more(new, old, closeness):
        return False
    if share_a_remedy(new, old):
        return True
    # An embedder finds "in bytes" close to "in kilobytes", and a sentence's point comes last.
    endings = {word for clause in new.clauses for word in content(clause.text)[-1:]}
    is_known = endings <= old.words and not old.lacks(new.names)
    is_brief = len(new.said - old.words) <= _MAX_OWN_TERMS and len(new.said & old.said) > 1
    return is_known and is_brief and closeness(new.body, old.body) >= _MIN_CLOSENESS


def same_wording(new: Lesson, old: Lesson) -> bool:
    """Whether the two have the same words in the same order, apart from inflection and filler."""
    if new.body.split() != old.body.split():
        if new.said != old.said or old.lacks(new.names) or new.lacks(old.names):
            return False
        if not new.said or list(_outline(new.body)) != list(_outline(old.body)):
            return False
    # A body as vague as "Try again" is a different lesson in each situation.
    is_specific = len(new.said) > _MAX_OWN_TERMS or _same_trigger(new, old)
    return (is_specific or share_a_remedy(new, old)) and not has_another_case(new, old)


def _outline(body: str) -> Iterator[str]:
    for word in body.split():
        yield from TURNING.findall(word.casefold())
        yield from content(word)


def _same_trigger(new: Lesson, old: Lesson) -> bool:
    return 2 * len(new.situation & old.situation) >= len(new.situation | old.situation)


def same_subject(one: Lesson, other: Lesson) -> bool:
    """Whether most of the two triggers' terms are in the other lesson."""
    shared = len(one.situation & other.words) + len(other.situation & one.words)
    return 2 * shared >= len(one.situation) + len(other.situation)


def share_a_remedy(one: Lesson, other: Lesson) -> bool:
    """Whether the two use the same names. Short ones, such as `--force`, need a common subject."""
    if not (shared := (one.steps & other.names) | (other.steps & one.tokens)):
        return False
    subject = telling(one.words & other.words) - set(content(" ".join(shared)))
    return bool(subject) or _is_specific(shared, one)


def _is_specific(remedy: frozenset[str], lesson: Lesson) -> bool:
    """Whether a remedy is a long command, or has a file or a variable."""
    names = (f"{n}=" in lesson.body.lower() or re.search(r"\w[_./]\w", n) for n in remedy)
    return len(set(content(" ".join(remedy)))) > 2 or any(names)


def has_another_case(new: Lesson, old: Lesson) -> bool:
    """Whether `new` is for something else, as "Upgrading puma" is beside "Upgrading rails"."""
    # Some writers put the lesson's point in its trigger.
    files = [name for name in names_in(new.trigger) if _FILE.search(name)]
    if places(new) - places(old) or old.lacks(files):
        return True
    if len(telling(new.situation - old.words)) > 2 * _MAX_OWN_TERMS:
        return True
    shared = len(new.situation & old.situation)
    if not shared or len(old.situation) - shared > min(2, shared):
        return False  # The triggers are worded differently, which shows nothing.
    is_exchanged = telling(new.situation - old.words) and telling(old.situation - new.words)
    # One specific remedy may cure two symptoms.
    is_another = is_exchanged and not _is_specific(old.steps, old)
    return bool(is_another or conditions(new.trigger) - old.words)


def _is_an_edit(new: Lesson, old: Lesson) -> bool:
    """Whether `new` copies most of the prose of `old`, as an amendment does."""
    prose = _prose(old)
    is_telling = len(prose) > 2 or (_same_trigger(new, old) and bool(new.said - old.words))
    return is_telling and len(prose & new.said) >= _COPIED * len(prose)


def _prose(lesson: Lesson) -> frozenset[str]:
    """A body's terms, less those of its steps."""
    return lesson.said.difference(content(" ".join(lesson.steps | lesson.jobs)))


def _differ_in_steps(new: Lesson, old: Lesson) -> bool:
    """Whether either has a step or a number that the other lacks, or uses one in another way."""
    added = old.lacks(new.steps)
    fills_placeholders = len(added) <= old.placeholders and not any(a[0] == "-" for a in added)
    numbers = [{name for name in lesson.names if name[0].isdigit()} for lesson in (new, old)]
    return bool(
        not fills_placeholders
        or new.lacks(old.remedy)
        or (new.jobs - old.jobs and old.jobs - new.jobs)
        or (old.lacks(numbers[0]) and new.lacks(numbers[1]))
        or new.steps & names_in(old.warnings)
        or _in_order(new, old) != _in_order(old, new)
        or _takes_away(new) != _takes_away(old)
        or {*map(_when, (new, old))} == {"before", "after"}
    )


def _when(lesson: Lesson) -> str:
    """Which of the words "before" and "after" a body has."""
    return " ".join(sorted({"before", "after"}.intersection(tokens(lesson.body))))


def _takes_away(lesson: Lesson) -> bool:
    orders = (c.text for c in lesson.clauses if c.stance is Stance.DO and is_an_order(c.text))
    return any(map(_TAKES_AWAY.search, orders))


def _in_order(lesson: Lesson, other: Lesson) -> list[str]:
    """The steps that each lesson names exactly once, in the order of the first lesson."""
    shared, said = lesson.steps & other.steps, tokens(lesson.body)
    theirs = tokens(other.body)
    return [word for word in said if word in shared and said.count(word) == theirs.count(word) == 1]


def _says_more(new: Lesson, old: Lesson, closeness: Closeness) -> bool:
    """Whether `new` has words of its own anywhere but where it gives the remedy or its reason.

    A writer explains the cause before the remedy, and adds the caveats after it. One who has the
    same trigger may be answering the old lesson, so then a new word counts wherever it stands.
    """
    if telling(content(new.warnings)) - set(content(old.warnings)):
        return True
    known, has_remedy = old.words | set(content(" ".join(new.steps | new.jobs))), False
    remedy = old.remedy
    for clause in (c.text for c in new.clauses if c.stance is not Stance.AVOID):
        orders = is_an_order(clause)
        for part in orders_in(clause):
            own = telling(content(part)) - known
            if own and any(sign.search(part) for sign in (_RESTRICTS, _HARMS, _TAKES_AWAY)):
                return True
            if 2 * len(remedy.intersection(tokens(part))) > len(remedy):
                has_remedy = True
                if own & _qualifying(part, remedy):
                    return True
                # "Create app.yml" is not "Delete app.yml", so a mere name needs a word in common.
                is_alike = new.exact_steps or old.exact_steps or _prose(old) & set(content(part))
                is_new = len(own) > (_MAX_OWN_TERMS - (not orders) if is_alike else 0)
            else:
                is_reason = _GIVES_A_REASON.match(part) or not (has_remedy or orders)
                is_new = bool(own - new.situation) and not is_reason
            is_new = is_new or (bool(own) and _same_trigger(new, old))
            if is_new and not (old.exact_steps and _is_said_in(old, part, closeness)):
                return True
    return False


def _qualifying(order: str, remedy: frozenset[str]) -> set[str]:
    """The terms that say when, where or how to use a remedy, as in "on every shard"."""
    words = order.split()
    last = max((n for n, word in enumerate(words) if remedy.intersection(tokens(word))), default=0)
    if _QUALIFIES.search(" ".join(words[:last])):
        return set(content(order))
    rest = " ".join(words[last:])
    starts = [found.end() for sign in (_QUALIFIES, _SPECIFIES) if (found := sign.search(rest))]
    return set(content(rest[min(starts) :])) if starts else set()


def _is_said_in(old: Lesson, text: str, closeness: Closeness) -> bool:
    sentences = {old.trigger, *(clause.sentence for clause in old.clauses)}
    return any(closeness(text, sentence) >= _MIN_PART_CLOSENESS for sentence in sentences)
