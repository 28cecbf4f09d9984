"""A lesson's text, read once into the words and names by which two lessons are compared."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from ..._base.words import terms, vocabulary
from ...calls.shell import is_variable
from ...screening.clauses import CODE, Clause, Stance, clauses, masked, split
from ...screening.scripts import recommended_commands

MAX_JUDGED = 1_200
"""A longer body is a guide with many remedies, so only its wording is compared."""

_TOKEN = re.compile(r"-{0,2}[\w@.$%][\w@.$%/+-]*+")
# Flags, numbers, paths, and names with a dot, an underscore or a capital inside.
_IS_A_NAME = re.compile(r"^-|^\.\w|\d|\w[_./]\w|[a-z][A-Z]|^[A-Z]{6,}$")
_SETTING = re.compile(
    r"(?<![\w.-])(?:--?[A-Za-z][\w-]*+|[A-Z]++(?:_[A-Z\d]++)++\b"
    r"|[\w.]++=\S++|(?<=`)[\w.-]++: [^\s`]++)"
)
_NO_STEP = frozenset({"run", "export"})
_PLACEHOLDER = re.compile(r"<[\w -]{1,40}>|‹[^›]{1,60}›")
# A clause that opens with its subject, or has an auxiliary verb early on, orders nothing.
_STATES = re.compile(
    r"(?i)\W*(?:(?:and|but|so|or) )?"
    r"(?:(?:as|since|because|which|otherwise|the|an?|it|its|this|that|these|those|they|there|i|our"
    r"|every|each|all|another|nothing)\b"
    r"|(?:\S+ ){1,3}(?:is|are|was|were|has|have|had|do|does|did|can|cannot|will|\w+n't)\b"
    r"|(?:`_+`|[\w.-]+) [a-z]+(?:[^su]s|ed)\b(?! (?:with|in|to|first|before)\b)"
    r"|(?:(?:root )?cause|problem|symptom|why|reason)\W*(?::|$))"
)
_OBLIGES = re.compile(r"(?i)\b(?:must|should|needs?|ha(?:s|ve) to|fix|solution|helped|worked)\b")
_BETWEEN_ORDERS = re.compile(r", (?:and )?| and | (?=so )")
_CONDITION = re.compile(
    r"(?i)\b(?:if|when|whenever|unless|until|before|after|while|without|only|except|for|in|on|under"
    r"|inside|against|during)\b([^,.;:]*)"
)
_PLACE = re.compile(
    r"\b(?:linux|ubuntu|debian|alpine|mac ?os|mac|windows|wsl|android|ios"
    r"|ci|staging|prod(?:uction)?)\b"
)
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
# Words that a rewording adds or drops without changing the lesson.
_FILLER = """always simply make sure try use using file command step fix solution solve resolve work
    help remember note tip apply happen occur stale really actually usually thing way run rerun
    execute set export pass put project repo repository lesson problem cause workaround
    remedy resolution diagnosis symptom reason explanation background procedure"""
_GENERAL = """test fail issue code new add change need get time case result right correct app suite
    module package call read write update task one take keep give default instead"""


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
        if clause.stance is Stance.DO and is_an_order(clause.text):
            steps.update(names_in(clause.text) - jobs - programs - _NO_STEP)
    return Lesson(
        trigger=trigger,
        body=text,
        clauses=parts,
        situation=frozenset(content(trigger)),
        said=frozenset(content(text)),
        tokens=frozenset(tokens(f"{trigger}\n{text}")),
        names=frozenset(names_in(text).union(*(names_in(clause.text) for clause in parts))),
        steps=frozenset(steps or jobs - programs or jobs),
        jobs=frozenset(jobs | programs),
        exact_steps=frozenset(exact & steps),
    )


def is_a_statement(clause: str) -> bool:
    return _STATES.match(masked(clause)) is not None


def is_an_order(clause: str) -> bool:
    """Whether a clause may tell the agent to do something. In doubt, it does."""
    return not is_a_statement(clause) or _OBLIGES.search(clause) is not None


def orders_in(clause: str) -> list[str]:
    """The parts of a clause that could each be an order of its own."""
    return list(split(_BETWEEN_ORDERS, clause))


def conditions(text: str) -> set[str]:
    """The terms that may limit a text to one case, as those after "if", "for" and "on" do."""
    return telling(content(" ".join(_CONDITION.findall(text))))


def places(lesson: Lesson) -> set[str]:
    """The platforms and environments that a lesson names."""
    return set(_PLACE.findall(lesson.text.lower()))


def tokens(text: str) -> list[str]:
    """A text's words as they are written. Only a flag keeps its case, since `-d` is not `-D`."""
    words = _TOKEN.findall(_PLACEHOLDER.sub("", text))
    found = (word.rstrip("./").removeprefix("./") for word in words)
    return [token if token[0] == "-" else token.casefold() for token in found if token]


def names_in(text: str) -> set[str]:
    """The words of a text that must be written exactly: its code, and whatever looks like code."""
    bare = (word for word in _TOKEN.findall(text) if _IS_A_NAME.search(word.rstrip("./")))
    values = re.findall(r"\w=([^\s`]+)", text)
    return set(tokens(" ".join((*CODE.findall(text), *bare, *values))))


def content(text: str) -> list[str]:
    """The terms of a text, without filler and with one term for each group of synonyms."""
    folded = (_synonyms().get(term, term) for term in terms(text))
    return [term for term in folded if term not in vocabulary(_FILLER)]


def telling(words: Iterable[str]) -> set[str]:
    """These terms, less those that nearly every lesson has."""
    return {word for word in words if word not in vocabulary(_GENERAL) and len(word) > 1}


@cache
def _synonyms() -> dict[str, str]:
    return {term: terms(line)[0] for line in _SYNONYMS for term in terms(line)}
