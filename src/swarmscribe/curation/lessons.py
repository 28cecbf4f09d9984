"""Whether one lesson repeats another, rejects it, or is its twin. Pure functions.

No rule can tell what a sentence means, so any doubt keeps two lessons apart. `read_lesson` takes a
lesson to pieces, and `is_repeat`, `rejected` and `are_twins` compare those pieces.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from .._base.text import common_terms, lazy, terms, vocabulary
from ..calls.shell import is_variable
from ..screening.clauses import CODE, Clause, Stance, clauses, masked, recommended_commands, split

Closeness = Callable[[str, str], float]
"""The cosine between two texts by an embedder, or 0 without one."""

MAX_JUDGED = 1_200
"""A longer body is a guide with many remedies, so only its wording is compared."""
_MIN_CLOSENESS = 0.6
"""How close two bodies must be in meaning, if no name shows that they have the same remedy."""
_MIN_PART_CLOSENESS = 0.4
"""How close a part with new words must be to a sentence of the old lesson, to be a rewording."""
_COPIED = 0.7
"""A body with this share of another's terms is an edit of it, and any new word may be its point."""
_MAX_OWN_TERMS = 3
"""How many new terms may stand beside the old remedy in an order. A statement gets one less."""
_MIN_OVERLAP = 0.25
"""The share of the shorter lesson's terms that two lessons in prose must have in common."""
_MIN_GUIDE_OVERLAP = 0.6
"""The same for long guides, which share many words with any other on their subject."""

_TOKEN = lazy(r"-{0,2}[\w@.$%][\w@.$%/+-]*+")
# Flags, numbers, paths, and names with a dot, an underscore or a capital inside.
_IS_A_NAME = lazy(r"^-|^\.\w|\d|\w[_./]\w|[a-z][A-Z]|^[A-Z]{6,}$")
_SETTING = lazy(
    r"(?<![\w.-])(?:--?[A-Za-z][\w-]*+|[A-Z]++(?:_[A-Z\d]++)++\b"
    r"|[\w.]++=\S++|(?<=`)[\w.-]++: [^\s`]++)"
)
_NO_STEP = frozenset({"run", "export"})
_PLACEHOLDER = lazy(r"<[\w -]{1,40}>|‹[^›]{1,60}›")
# A clause that opens with its subject, or has an auxiliary verb early on, orders nothing.
_STATES = lazy(
    r"(?i)\W*(?:(?:and|but|so|or) )?"
    r"(?:(?:as|since|because|which|otherwise|the|an?|it|its|this|that|these|those|they|there|i|our"
    r"|every|each|all|another|nothing)\b"
    r"|(?:\S+ ){1,3}(?:is|are|was|were|has|have|had|do|does|did|can|cannot|will|\w+n't)\b"
    r"|(?:`_+`|[\w.-]+) [a-z]+(?:[^su]s|ed)\b(?! (?:with|in|to|first|before)\b)"
    r"|(?:(?:root )?cause|problem|symptom|why|reason)\W*(?::|$))"
)
_OBLIGES = lazy(r"(?i)\b(?:must|should|needs?|ha(?:s|ve) to|fix|solution|helped|worked)\b")
_BETWEEN_ORDERS = lazy(r", (?:and )?| and | (?=so )")
_CONDITION = lazy(
    r"(?i)\b(?:if|when|whenever|unless|until|before|after|while|without|only|except|for|in|on|under"
    r"|inside|against|during)\b([^,.;:]*)"
)
_PLACE = lazy(
    r"\b(?:linux|ubuntu|debian|alpine|mac ?os|mac|windows|wsl|android|ios"
    r"|ci|staging|prod(?:uction)?)\b"
)

# A search passes over these words, but each of them can turn a lesson around.
_TURNING = lazy(
    r"\b(?:not|no|never|nor|\w+n['’]t|only|before|after|until|if|unless|all|any|each|on|off|up|down"
    r"|from|above|below|under|over|more|most|once|too|but|may|must|or)\b|[<>!~=]=|[<>]|不"
)
_RESTRICTS = lazy(r"(?i)\b(?:only|if|unless|except|careful|caution|beware|warning|however)\b")
_QUALIFIES = lazy(
    r"(?i)\b(?:not|no|never|\w+n't|until|when|while|before|after|but|also|then|without|will|may)\b"
)
_SPECIFIES = lazy(r"(?i)\b(?:on|in|at|as|with|from|under|against|inside|every|\d+)\b")
_HARMS = lazy(r"(?i)\b(?:irreversib|destr[ou]|overwrit|los(?:es|s)\b|danger|undone|costs)")
_TAKES_AWAY = lazy(
    r"(?i)(?<![\w-])(?:delet|remov|rm\b|clear|wip|eras|purg|unset|disabl|drop|omit|skip|stop|revert"
    r"|uninstall|(?:turn|switch|leav)\w* (?:\S+ )?(?:off|out)\b)"
)
_FILE = lazy(r"\w/\w|\w\.[a-z]\w{0,3}$")
_GIVES_A_REASON = lazy(r"(?i)(?:so|because|since|as|or|otherwise)\b")

# Patterns for a rejection.
_NO_NAME = lazy(r"(?i)\b(?:any ?more|moved|migrated|switched|new)\b|^\W*\w+\W{0,2}:")
_LIMITS = lazy(
    r"(?i)\b(?:(?<!use )only|just|except|unless|if|when|still|(?:goes|holds) for|applies)\b.*"
    r"|\b(?:there|those)\W*$"
)
_IS_GONE = lazy(r"(?i)\b(?:no longer|any ?more|deprecated|replaced|moved off|switched from)\b")
_EVERYWHERE = lazy(r"(?i)\bfor (?:all|every)\b.*|\buse only\b")

# Each line lists words that agents use for one thing. Its first word stands for the rest.
_SYNONYMS = (
    "delete remove clear clean wipe erase purge rm",
    "build rebuild compile recompile",
    "fail failure error break broken crash",
    "check verify confirm ensure",
    "folder directory dir",
    "change modify edit",
    "copy cp",
)
# Words that a rewording adds or drops without changing the lesson. Most common words are not such
# words: "Add the header" is not "Read the header".
_FILLER = """always simply make sure try use using file command step fix solution solve resolve work
    help remember note tip apply happen occur stale really actually usually thing way run rerun
    execute set export pass put project repo repository lesson problem cause workaround
    remedy resolution diagnosis symptom reason explanation background procedure"""
# How the common words of lessons differ from those of any text.
_IN_ANY_LESSON = "app call case correct default fail instead module package suite test"
_MAY_BE_THE_POINT = """base check create current different example existing first generate go
    include next output return save start two without"""


class Lesson(NamedTuple):
    trigger: str
    body: str
    clauses: tuple[Clause, ...]
    """It is empty for a guide."""
    situation: frozenset[str]
    """The trigger's terms."""
    said: frozenset[str]
    """The body's terms."""
    tokens: frozenset[str]
    """The words of the trigger and the body, as they are written."""
    names: frozenset[str]
    """The flags, files, identifiers, numbers and other code in the body."""
    steps: frozenset[str]
    """The names, and the words of the commands, that it tells an agent to use."""
    jobs: frozenset[str]
    """Its programs, and the commands that only show a step in use, as in `TZ=UTC make test`."""
    exact_steps: frozenset[str]
    """Those of its steps that are commands, flags or variables, and so need no verb."""

    @property
    def text(self) -> str:
        return f"{self.trigger}\n{self.body}"

    @property
    def words(self) -> frozenset[str]:
        return self.situation | self.said

    @property
    def remedy(self) -> frozenset[str]:
        """The steps that a repeat must have too: the exact ones, if there are any."""
        return self.exact_steps or self.steps

    @property
    def warnings(self) -> str:
        """What it warns against, without the "never" or the "do not"."""
        return "\n".join(c.text for c in self.clauses if c.stance is Stance.AVOID)

    @property
    def placeholders(self) -> int:
        return len(_PLACEHOLDER.findall(self.body))

    def lacks(self, names: Iterable[str]) -> set[str]:
        """Those of these names that this lesson does not have, even as an ordinary word."""
        unseen = (name for name in names if name not in self.tokens)
        return {n for n in unseen if not (n.isalpha() and self.words.intersection(content(n)))}


@lru_cache(maxsize=2048)
def read_lesson(trigger: str, body: str) -> Lesson:
    """Take a lesson apart into the terms, names and steps by which it is compared."""
    text = re.sub(r"(?m)^[ \t]*+\d+[.)]\s", "- ", body)  # A list's numbers are not values.
    parts = clauses(text) if len(text) <= MAX_JUDGED else ()
    steps, jobs, programs = set[str](), set[str](), set[str]()
    for command in recommended_commands(parts):
        words = [word for word in tokens(" ".join(command.words)) if word not in _NO_STEP]
        variables = tokens(" ".join((*command.variables, *filter(is_variable, command.words))))
        programs.update(word for word in words[:1] if word not in variables)
        if variables or command.purpose:
            jobs.update(word for word in words if word not in variables)
            flags = (word for word in words if word[0] == "-" and word not in tokens(trigger))
            steps.update(variables, () if set(variables) & set(words) else flags)
        else:
            steps.update(words[1:] or words)
    exact = steps | set(tokens(" ".join(_SETTING.findall(text))))
    for clause in parts:
        if clause.stance is Stance.DO and _is_an_order(clause.text):
            steps.update(_names_in(clause.text) - jobs - programs - _NO_STEP)
    return Lesson(
        trigger=trigger,
        body=text,
        clauses=parts,
        situation=frozenset(content(trigger)),
        said=frozenset(content(text)),
        tokens=frozenset(tokens(f"{trigger}\n{text}")),
        names=frozenset(_names_in(text).union(*(_names_in(clause.text) for clause in parts))),
        steps=frozenset(steps or jobs - programs or jobs),
        jobs=frozenset(jobs | programs),
        exact_steps=frozenset(exact & steps),
    )


def tokens(text: str) -> list[str]:
    """A text's words as they are written. Only a flag keeps its case, since `-d` is not `-D`."""
    words = _TOKEN.findall(_PLACEHOLDER.sub("", text))
    found = (word.rstrip("./").removeprefix("./") for word in words)
    return [token if token[0] == "-" else token.casefold() for token in found if token]


def content(text: str) -> list[str]:
    """The terms of a text, without filler and with one term for each group of synonyms."""
    folded = (_synonyms().get(term, term) for term in terms(text))
    return [term for term in folded if term not in vocabulary(_FILLER)]


def _is_a_statement(clause: str) -> bool:
    return _STATES.match(masked(clause)) is not None


def _is_an_order(clause: str) -> bool:
    """Whether a clause may tell the agent to do something. In doubt, it does."""
    return not _is_a_statement(clause) or _OBLIGES.search(clause) is not None


def _conditions(text: str) -> set[str]:
    """The terms that may limit a text to one case, as those after "if", "for" and "on" do."""
    return _distinctive(content(" ".join(_CONDITION.findall(text))))


def _places(lesson: Lesson) -> set[str]:
    """The platforms and environments that a lesson names."""
    return set(_PLACE.findall(lesson.text.lower()))


def _names_in(text: str) -> set[str]:
    """The words of a text that must be written exactly: its code, and whatever looks like code."""
    bare = (word for word in _TOKEN.findall(text) if _IS_A_NAME.search(word.rstrip("./")))
    values = re.findall(r"\w=([^\s`]+)", text)
    return set(tokens(" ".join((*CODE.findall(text), *bare, *values))))


def _distinctive(words: Iterable[str]) -> set[str]:
    """These terms, less those that nearly every lesson has."""
    common = common_terms(plus=_IN_ANY_LESSON, minus=_MAY_BE_THE_POINT)
    return {word for word in words if word not in common and len(word) > 1}


@cache
def _synonyms() -> dict[str, str]:
    return {term: terms(line)[0] for line in _SYNONYMS for term in terms(line)}


# Whether a new lesson adds nothing to an old one. A duplicate only wastes a line, so these look for
# anything that the new lesson might add.


def is_repeat(new: Lesson, old: Lesson, closeness: Closeness) -> bool:
    """Whether `new` has the remedy of `old`, and no further condition, warning, value or step."""
    if same_wording(new, old):
        return True
    if not (new.clauses and old.clauses) or _has_another_case(new, old):
        return False
    if _is_an_edit(new, old) or _differ_in_steps(new, old) or _says_more(new, old, closeness):
        return False
    if _share_a_remedy(new, old):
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
    return (is_specific or _share_a_remedy(new, old)) and not _has_another_case(new, old)


def _outline(body: str) -> Iterator[str]:
    for word in body.split():
        yield from _TURNING.findall(word.casefold())
        yield from content(word)


def _same_trigger(new: Lesson, old: Lesson) -> bool:
    return 2 * len(new.situation & old.situation) >= len(new.situation | old.situation)


def same_subject(one: Lesson, other: Lesson) -> bool:
    """Whether most of the two triggers' terms are in the other lesson."""
    shared = len(one.situation & other.words) + len(other.situation & one.words)
    return 2 * shared >= len(one.situation) + len(other.situation)


def _share_a_remedy(one: Lesson, other: Lesson) -> bool:
    """Whether the two use the same names. Short ones, such as `--force`, need a common subject."""
    if not (shared := (one.steps & other.names) | (other.steps & one.tokens)):
        return False
    subject = _distinctive(one.words & other.words) - set(content(" ".join(shared)))
    return bool(subject) or _is_specific(shared, one)


def _is_specific(remedy: frozenset[str], lesson: Lesson) -> bool:
    """Whether a remedy is a long command, or has a file or a variable."""
    names = (f"{n}=" in lesson.body.lower() or re.search(r"\w[_./]\w", n) for n in remedy)
    return len(set(content(" ".join(remedy)))) > 2 or any(names)


def _has_another_case(new: Lesson, old: Lesson) -> bool:
    """Whether `new` is for something else, as "Upgrading puma" is beside "Upgrading rails"."""
    # Some writers put the lesson's point in its trigger.
    files = [name for name in _names_in(new.trigger) if _FILE.search(name)]
    if _places(new) - _places(old) or old.lacks(files):
        return True
    if len(_distinctive(new.situation - old.words)) > 2 * _MAX_OWN_TERMS:
        return True
    shared = len(new.situation & old.situation)
    if not shared or len(old.situation) - shared > min(2, shared):
        return False  # The triggers are worded differently, which shows nothing.
    is_exchanged = _distinctive(new.situation - old.words) and _distinctive(
        old.situation - new.words
    )
    # One specific remedy may cure two symptoms.
    is_another = is_exchanged and not _is_specific(old.steps, old)
    return bool(is_another or _conditions(new.trigger) - old.words)


def _is_an_edit(new: Lesson, old: Lesson) -> bool:
    """Whether `new` copies most of the prose of `old`, as an amendment does."""
    prose = _prose(old)
    has_enough = len(prose) > 2 or (_same_trigger(new, old) and bool(new.said - old.words))
    return has_enough and len(prose & new.said) >= _COPIED * len(prose)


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
        or new.steps & _names_in(old.warnings)
        or _in_order(new, old) != _in_order(old, new)
        or _takes_away(new) != _takes_away(old)
        or {*map(_when, (new, old))} == {"before", "after"}
    )


def _when(lesson: Lesson) -> str:
    """Which of the words "before" and "after" a body has."""
    return " ".join(sorted({"before", "after"}.intersection(tokens(lesson.body))))


def _takes_away(lesson: Lesson) -> bool:
    orders = (c.text for c in lesson.clauses if c.stance is Stance.DO and _is_an_order(c.text))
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
    if _distinctive(content(new.warnings)) - set(content(old.warnings)):
        return True
    known, has_remedy = old.words | set(content(" ".join(new.steps | new.jobs))), False
    remedy = old.remedy
    for clause in (c.text for c in new.clauses if c.stance is not Stance.AVOID):
        orders = _is_an_order(clause)
        for part in split(_BETWEEN_ORDERS, clause):
            own = _distinctive(content(part)) - known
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


# Whether a lesson rejects an earlier one's remedy by name, as in "pnpm, not npm". A lesson that is
# not replaced costs little, since the later one is given first. So a rejection counts only if it
# opens its lesson, sets no condition, and leaves no earlier order standing.


def rejected(new: Lesson, old: Lesson) -> str:
    """The sentence in which `new` rejects the remedy of `old`, or an empty string."""
    if not (new.warnings and _ask_the_same(new, old)):
        return ""
    known, lead = old.words | set(content(" ".join(new.steps))), set[str]()
    if any(_is_limited(c, known) for c in new.clauses):
        return ""
    for clause in new.clauses:
        if clause.stance is not Stance.AVOID:
            lead |= _distinctive(_keys(clause.text)) - known
        # One new word may name the substitute. Any more may say when to use it.
        elif len(lead) > 1 or _conditions(_EVERYWHERE.sub("", clause.sentence)) - known:
            break
        elif any(_is_the_remedy(one, new, old) for one in re.split(" n?or ", clause.text)):
            return clause.sentence
    return ""


def _ask_the_same(new: Lesson, old: Lesson) -> bool:
    """Whether the new trigger names nothing of which the old lesson does not speak.

    A remedy that is said to be gone is gone in any situation, so then only conditions count.
    """
    asked = set(content(re.sub(r"(?i)\bnew\b", "", new.trigger)))
    asked = _conditions(new.trigger) if _IS_GONE.search(new.body) else asked
    return asked <= old.words and same_subject(new, old) and _places(new) == _places(old)


def _is_limited(clause: Clause, known: frozenset[str]) -> bool:
    found = _LIMITS.search(clause.sentence)
    return found is not None and (" " not in found[0] or bool(_keys(found[0]) - known))


def _is_the_remedy(warning: str, new: Lesson, old: Lesson) -> bool:
    """Whether all that a warning names is in every order of `old`, and in none of `new`."""
    named = _keys(warning) - old.situation or _keys(warning)
    if not named or old.lacks(_names_in(warning)) or named <= _keys(old.warnings):
        return False
    turning = set(_TURNING.findall(_NO_NAME.sub("", warning).lower()))
    if not turning.issubset(_TURNING.findall(old.body.lower())):
        return False  # "Not after a push" does not reject "before a push".
    if any(named <= _keys(order) and not old.lacks(_names_in(order)) for order in _orders(new)):
        return False
    orders = _orders(old) or [clause.text for clause in old.clauses]
    return bool(orders) and all(named <= _keys(order) for order in orders)


def _orders(lesson: Lesson) -> list[str]:
    advice = (clause.text for clause in lesson.clauses if clause.stance is Stance.DO)
    orders = (text for text in advice if not _is_a_statement(text))
    parts = (part for text in orders for part in split(_BETWEEN_ORDERS, text))
    return [part for part in parts if _keys(part) and not _is_a_statement(part)]


def _keys(text: str) -> set[str]:
    """A text's terms. "Rerun" is one of them here, since trying again is a remedy."""
    said = content(_NO_NAME.sub("", text))
    return {*said, *(word for word in tokens(text) if word in ("rerun", "retry"))}


# Whether two lessons are twins.


def are_twins(one: Lesson, other: Lesson, *, are_guides: bool = False) -> bool:
    """Whether two lessons say much the same.

    This is looser than a repeat, since twins stay apart in the library and only share a trial's
    coin.
    """
    ours, theirs = _distinctive(one.words), _distinctive(other.words)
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
    if _share_a_remedy(one, other) and (one.exact_steps or other.exact_steps or not is_template):
        return True
    shared = _distinctive(one.said & other.said - (one.situation & other.situation))
    return len(shared) >= 2 and common >= max(3, _MIN_OVERLAP * size) and not is_template


def _has_own_numbers(one: Lesson, other: Lesson) -> bool:
    return bool(other.lacks(name for name in one.names if any(map(str.isdigit, name))))


def _is_opposed(one: Lesson, other: Lesson) -> bool:
    """Whether `one` warns against a step of `other`, or against most of what it says."""
    warned = set(content(one.warnings)) - set(content(other.warnings))
    named = _names_in(one.warnings) - one.steps
    return bool(named & other.steps) or 2 * len(warned & other.said) > len(other.said)


def _has_own_steps(one: Lesson, other: Lesson) -> bool:
    """Whether `one` has a step that `other` lacks. `-e` and `--editable` count as one flag."""
    short = {step[1:3] for step in other.steps if step.startswith("--")}
    has_own_command = one.steps.isdisjoint(other.tokens) or one.jobs.isdisjoint(other.tokens)
    is_another_command = one.jobs and other.jobs and has_own_command
    return bool(is_another_command or other.lacks(one.steps) - short)
