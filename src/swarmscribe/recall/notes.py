"""Choosing a task's standing notes, which it gets whatever its wording."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from .._base import disk
from .._base.text import lazy
from ..calls.shell import is_cosmetic, plain
from ..entries.entry import Grounds, Status, in_words
from ..entries.recipes import ways_in
from ..entries.routines import ANY_PACKAGE, subject_of
from ..library.checkout import missing
from .cards import Card
from .catalog import Catalog, is_usable
from .instructions import Instructions, own_files
from .lines import NoteLine, line_for, naming_the_job

MAX_CHARACTERS = 1200
HEADING = "## What earlier tasks found in this repository\nThese are observations, not orders."

_WORTH = {"setup": 120, "test": 110, "lint": 60, "format": 50, "types": 45, "build": 40, "": 40}
"""The calls that a routine of each purpose is taken to save in a hundred tasks."""
_USUAL_SHARE = 30
"""The percentage that stands in for a count which was made on a teammate's machine."""
_MUCH_USED = 15
"""A package's routine that this percentage of tasks run is given even if no package is named."""
_WORD = lazy(r"[^\s`'\"(),;&|]+")


class Note(NamedTuple):
    card: Card
    line: NoteLine
    grounds: Grounds
    left_out: str = ""
    """Why the task does not get it, if it does not."""

    @property
    def worth(self) -> int:
        """The calls that it may save in a hundred tasks."""
        if self.card.is_routine:
            return _WORTH[self.line.purpose]
        return (self.grounds.share or _USUAL_SHARE) * max(1, self.grounds.calls)

    @property
    def why(self) -> str:
        _, share, calls, _ = self.grounds
        if self.card.is_routine:
            return "it has worked in several tasks, which have not moved to another command"
        if not share:
            return "it stands in the library that it came from"
        return (
            f"{share}% of the tasks that were not told met its error, "
            f"and lost {calls} call{'s' * (calls != 1)} each"
        )

    def follows(self, remedy: Iterable[str]) -> bool:
        """Whether it is a routine with any of the words that only a lesson's followers use."""
        return self.card.is_routine and not words_in_commands(self.line.remedy).isdisjoint(remedy)


def section(notes: Sequence[Note]) -> str:
    return "\n".join([HEADING, *(note.line.text for note in notes)]) if notes else ""


@lru_cache(maxsize=256)
def words_in_commands(text: str) -> frozenset[str]:
    """The words that matter in some commands, or in a text that quotes them."""
    words = (plain(re.sub(r"(?<=\w)\.$", "", word)) for word in _WORD.findall(text))
    kept = frozenset(word for word in words if "<" not in word and not is_cosmetic("", word))
    return kept - {".", "cd", "run", "sh", "export", "then", "or"}


def notes_for(
    catalog: Catalog,
    task: str,
    tools: tuple[str, ...] | None,
    only: Collection[str] | None = None,
) -> tuple[Note, ...]:
    """Every standing note, the most valuable first, each with any reason to leave it out.

    Call it after a search, which has brought the index up to date. `only` has the names that may
    be given.
    """
    if not (cards := catalog.standing(as_last_searched=True)):
        return ()
    general = catalog.cached("instructions", None, lambda: [*map(str, own_files(catalog.top))])
    version: object = cards, list(map(disk.stamp, general))
    others = catalog.cached("files", version, lambda: [*{*_files(catalog, cards)} - {*general}])
    version = version, list(map(disk.stamp, others))
    notes = catalog.cached("notes", version, lambda: _written(catalog, cards))
    packages = {note.line.package for note in notes} - {"", ANY_PACKAGE}
    named = frozenset(package for package in packages if _is_named(package, task))
    return _chosen(notes, named, tools, None if only is None else frozenset(only))


def _files(catalog: Catalog, cards: tuple[Card, ...]) -> list[str]:
    """The files of the checkout on which the notes depend."""
    folders = {"", *(subject.package for c in cards if (subject := subject_of(c.description)))}
    files = [file for folder in sorted(folders) for file in Instructions(catalog.top).files(folder)]
    files += (catalog.top / need.partition("#")[0] for card in cards for need in card.needs)
    return list(map(str, files))


def _written(catalog: Catalog, cards: tuple[Card, ...]) -> tuple[Note, ...]:
    """The notes for these cards, each with any reason that the checkout gives to leave it out."""
    offers = [offer for card in cards if card.in_use for offer in catalog.with_body(card)]
    advised = [words_in_commands(body) for card, body in offers if not card.is_routine]
    withdrawn = [
        (card.name, remedy)
        for card in cards
        for remedy in _remedies(card)
        if remedy and not any(remedy <= words for words in advised)
    ]
    instructions = Instructions(catalog.top)

    def left_out(card: Card, line: NoteLine, grounds: Grounds) -> str:
        if card.is_manual:
            return "only a person may invoke it"
        if lacking := missing(catalog.top, card.needs):
            return f"this checkout lacks {in_words(lacking[0])}"
        # If a lesson quotes only the command that fails, then its prose is the remedy.
        is_prose = grounds.share and not (grounds.remedy or card.is_routine)
        remedy = line.remedy.replace("`", "") if is_prose else line.remedy
        if file := instructions.that_say(remedy, line.package):
            return f"{file} says it already"
        if card.is_routine and card.status != Status.TRUSTED:
            for name in (name for name, words in withdrawn if words <= words_in_commands(remedy)):
                return f"{name} once advised it, and no longer does; pin it to give it anyway"
        return ""

    found = ((card, line_for(card, body), Grounds.parse(card.grounds)) for card, body in offers)
    notes = (Note(*one, left_out(*one)) for one in found)
    return tuple(sorted(notes, key=lambda note: (-note.worth, note.card.name)))


def _remedies(card: Card) -> list[frozenset[str]]:
    """The words of each remedy that a trap has had, before any edit or retirement."""
    ways = () if card.in_use else ways_in(card.opening)
    first = frozenset(Grounds.parse(card.grounds).remedy)
    return [first, *(words_in_commands(way.script) for way in ways)]


def _is_named(package: str, task: str) -> bool:
    """Whether a task has the last part of a package's folder or name, as a word of its own."""
    name, text = re.split("[/:]", package)[-1].lower(), task.lower()
    return name in text and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))


@lru_cache(maxsize=64)
def _chosen(
    notes: tuple[Note, ...],
    named: frozenset[str],
    tools: tuple[str, ...] | None,
    only: frozenset[str] | None,
) -> tuple[Note, ...]:
    def left_out(note: Note) -> str:
        if not is_usable(note.card, tools):
            return "the agent lacks a tool that it requires"
        if only is not None and note.card.name not in only:
            return "the conversation had its notes before this one stood"
        return note.left_out or _why_not_here(note, notes, named)

    notes = tuple(note._replace(left_out=left_out(note)) for note in notes)
    given = _within_the_limit([note for note in notes if not note.left_out], named)
    return tuple(given.get(note.card.key, note) for note in notes)


def _within_the_limit(notes: Sequence[Note], named: Collection[str]) -> dict[str, Note]:
    """The notes by key, with a reason on each that is left out. Short ones get their room first."""
    decided: dict[str, Note] = {}

    def priority(note: Note) -> tuple[bool, float]:
        return note.line.package not in named, -note.worth / len(note.line.text)

    for note in sorted(notes, key=priority):
        changes = {note.card.key: note}
        for other in (other for other in decided.values() if not other.left_out):
            if merged := _merged(other, note) or _merged(note, other):
                changes = {one.card.key: one for one in merged}
                break
        if (
            len(section([n for n in (decided | changes).values() if not n.left_out]))
            > MAX_CHARACTERS
        ):
            changes = {note.card.key: note._replace(left_out="more valuable notes fill the room")}
        decided |= changes
    return decided


def _merged(trap: Note, other: Note) -> tuple[Note, Note] | None:
    """A trap whose line serves for another note too, and that note, if their commands agree."""
    if trap.card.is_routine or not (trap.line.is_whole and trap.line.remedy == other.line.remedy):
        return None
    line = naming_the_job(trap.line, other.card.description) if other.line.purpose else trap.line
    return trap._replace(line=line), other._replace(
        left_out=f"{trap.card.name} has the same commands"
    )


def _why_not_here(note: Note, notes: Sequence[Note], named: Collection[str]) -> str:
    """Why a note for some package does not suit a task that names these ones, or ""."""
    if (package := note.line.package) in ("", *named):
        return ""
    rivals = {other.line.package for other in notes if other.line.purpose == note.line.purpose}
    if package == ANY_PACKAGE:
        return "" if rivals.isdisjoint(named) else "the task's package has its own"
    if named:
        return "the task names another package"
    is_minor = ANY_PACKAGE in rivals or ("" in rivals and 0 < note.grounds.share < _MUCH_USED)
    return "the task does not name its package" if note.card.is_routine and is_minor else ""
