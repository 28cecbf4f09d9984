"""A lesson's text, read once into the parts by which two lessons are compared."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from ..._base.words import terms
from ...screening.clauses import Clause, Stance, clauses
from .remedies import Remedy, Sort, remedies
from .wording import content

MAX_JUDGED = 1_200
"""A longer body is a guide with many remedies, so only its wording is compared."""

_TOKEN = re.compile(r"-{0,2}[\w@.][\w@./:+-]*")
_NUMBER = re.compile(r"(?<![\d.])\d+(?:\.\d+)*")
_QUANTITY = re.compile(
    r"(?:([a-z]++)(?:[ :=@`]{1,3}v?|(?=\d+\.\d))|(?<![\w./-]))(\d++(?:\.\d++)*)(?= ?([a-z]+)?)"
)
_GENERAL = """test error fail issue problem code project repo repository work new add change need
    set get make time case result right correct local app module package call read write update
    task one delete take pass keep build"""


class Lesson(NamedTuple):
    trigger: str
    body: str
    clauses: tuple[Clause, ...]
    remedies: tuple[Remedy, ...]
    """The commands, variables, flags, files and names in the clauses that recommend something."""
    avoided: tuple[Remedy, ...]
    situation: frozenset[str]
    """The trigger's terms."""
    advice: frozenset[str]
    """The terms and the whole names in what it recommends."""
    warnings: frozenset[str]
    """The terms and the whole names in what it warns against."""
    words: frozenset[str]
    """The terms and the whole names in the trigger and the body."""
    numbers: frozenset[str]
    """The numbers in what it recommends."""

    @property
    def text(self) -> str:
        return f"{self.trigger}\n{self.body}"

    @property
    def steps(self) -> list[Remedy]:
        return [remedy for remedy in self.remedies if remedy.is_step]


@lru_cache(maxsize=1024)
def read_lesson(trigger: str, body: str) -> Lesson:
    parts = clauses(body) if len(body) <= MAX_JUDGED else ()
    do = [clause.text for clause in parts if clause.stance is Stance.DO]
    avoid = [clause.text for clause in parts if clause.stance is Stance.AVOID]
    found = tuple(dict.fromkeys(remedy for text in do for remedy in remedies(text)))
    advice = _words("\n".join(do)) | {word.lower() for remedy in found for word in remedy.words}
    return Lesson(
        trigger=trigger,
        body=body,
        clauses=parts,
        remedies=found,
        avoided=tuple(remedy for text in avoid for remedy in remedies(text)),
        situation=frozenset(content(trigger)),
        advice=advice,
        warnings=_words("\n".join(avoid)),
        words=advice | _words(f"{trigger}\n{body[:MAX_JUDGED]}"),
        numbers=frozenset(_NUMBER.findall("\n".join(do))),
    )


def is_in(remedy: Remedy, words: frozenset[str]) -> bool:
    """Whether these words name all of a remedy, perhaps without its folder or its module."""
    if remedy.sort is Sort.NAME and not words.isdisjoint(_member(remedy.words[0].lower())):
        return True

    def is_named(word: str) -> bool:
        name = word.rpartition("/")[2]
        return word in words or ("." in name and (name in words or f"/{word}" in words))

    return all(is_named(word.lower()) for word in remedy.words)


def changes_a_quantity(one: Lesson, other: Lesson) -> bool:
    """Whether each gives its own number for one thing, as "port 80" and "port 8080" do."""
    first, second = (
        {
            neighbour
            for before, number, after in _QUANTITY.findall(a.body[:MAX_JUDGED].lower())
            if number in a.numbers - b.numbers and number not in b.words
            for neighbour in content(f"{before} {after}")
        }
        for a, b in ((one, other), (other, one))
    )
    return not first.isdisjoint(second)


def telling(text: str) -> set[str]:
    """The terms of a text, less those that nearly every lesson has."""
    return {term for term in content(text) if term not in _general() and len(term) > 1}


def _words(text: str) -> frozenset[str]:
    tokens = {token.rstrip("./:").removeprefix("./") for token in _TOKEN.findall(text.lower())}
    endings = (token[token.rfind("/") :] for token in tokens if "/" in token)
    members = (member for token in tokens for member in _member(token))
    return frozenset({*content(text), *tokens, *endings, *members})


def _member(name: str) -> list[str]:
    """The end by which a dotted name is known, as `::on_commit` for `transaction.on_commit`.

    The `::` keeps it from matching an ordinary word. The list is empty if there is no such end.
    """
    parts = re.sub(r"/\d$", "", name).split(".")
    if "/" in parts[-1]:
        return []
    if "_" in parts[-1]:
        return [f"::{parts[-1]}"]
    return [f"::{'.'.join(parts[-2:])}"] if "." in name else []


@cache
def _general() -> frozenset[str]:
    return frozenset(terms(_GENERAL))
