"""A repository's `docs/solutions/`, ranked by text and by what its own keyword index adds.

A learning is long enough to contain most everyday words, so those show nothing. Only a task's
*distinctive* words count: those that neither most tasks nor most learnings have.
"""

import json
import math
import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from .._base import disk
from .._base.failures import FormatError, describe
from .._base.markdown import first_paragraph, title
from .._base.reporting import log
from .._base.text import (
    STOP_WORDS,
    common_terms,
    decode,
    lazy,
    one_line,
    shorten,
    split_humps,
    term_counts,
    terms,
    visible,
)
from ..entries.entry import Entry, carried
from . import ranking
from .ranking import MAX_QUERY_CHARACTERS, Match

HEADING = "## Relevant Learnings (from docs/solutions/)"
_MAX_SHOWN = 3
_MAX_INDEX_BYTES = 16 * 1024 * 1024
_CLEAR, _SOME = 0.18, 0.05
"""The evidence that is enough alone, and the least that a learning which fits must have."""
_MIN_LONE_SHARE = 0.5
"""One shared word is enough only if this much of the learning is about it."""
_FEW = 6
"""A word is distinctive if at most this many learnings have it, or at most half of them."""
_MAX_PARAGRAPH = 350
_FIRST_BLOCKS = 4
_FEW_LISTED = 6
_MOST = 0.25
"""A key that lists this share of the learnings is no evidence for one of them."""
_SHORT_TASK = 12
"""In a task of up to this many keywords, one of them is enough to bring up a learning."""

_PATH = lazy(r"(?<![\w.@/-])(?:[\w.@-]*+/)++")
_CODE = lazy(r"(?<!\S)(?=\S*?[/.]\w)\S++|`[^`\n]{0,400}+`")
_AROUND_WORDS = lazy(r"[\s,;:!?()\[\]{}<>\"'`*|=“”‘’]+")
# The subjects of the chores that an agent gets in any repository.
_CHORES = """alphabetical argument blank block branch bug build bump call class clean cleanup
    comment commit const constant copy correct cover delete describe description diff directory doc
    docstring document edit empty error explain fail folder format function git grammar helper
    import interface last latest leave line lint linter list log main message method minor move
    name note open parameter pass patch pr print pull push question readme remove rename replace
    repo repository request review sentence small sort spelling status string style summarize
    summary test text tidy todo type typo undo unit unused value variable version word"""


class Learning(NamedTuple):
    id: str
    """Its path inside `docs/solutions/`."""
    title: str
    tags: tuple[str, ...]
    paragraph: str

    def line(self) -> str:
        tags = f" | tags: {shorten(', '.join(self.tags), 200)}" if self.tags else ""
        label = f"{shorten(self.title, 200)}{tags}"
        return one_line(visible(f"- {self.id}: [{label}] {self.paragraph}"))


class KeyMatch(NamedTuple):
    """How well the keys under which the keyword index lists a learning match one task."""

    strength: float = 0
    """At 1 or more, the learning is shown even if its text does not fit the task."""
    tags: int = 0
    depth: int = 0
    """The number of parts in the longest path key that matched."""
    keys: int = 0
    has_file: bool = False
    """Whether the task names a file that is a key, and not only its folder."""


class Subject(NamedTuple):
    """What a task is about."""

    words: frozenset[str]
    """Its terms, less those of the folders in its paths."""
    distinctive: frozenset[str]
    """Those of its words that neither most tasks nor most learnings have."""
    prose: frozenset[str]
    """Its terms outside its paths and its code."""
    is_a_chore: bool
    """Whether most of those are everyday words."""


def subject_of(task: str, holders: Callable[[str], int], learnings: int) -> Subject:
    """`holders` gives the number of the `learnings` that have a term."""
    words = frozenset(ranking.query_terms(_PATH.sub("", task[:MAX_QUERY_CHARACTERS])))
    everyday = common_terms(plus=_CHORES)
    own = words - everyday
    distinctive = (term for term in own if holders(term) <= max(_FEW, learnings / 2))
    prose = term_counts(_CODE.sub("", task[:MAX_QUERY_CHARACTERS])).keys()
    routine = prose & everyday
    is_a_chore = bool(routine - common_terms()) and 2 * len(routine) >= len(prose)
    return Subject(words, frozenset(distinctive), frozenset(prose), is_a_chore)


def keywords(task: str) -> set[str]:
    """The words, names and paths in a task that may be keys of the keyword index."""
    found: set[str] = set()
    for word in set(_AROUND_WORDS.split(task[:MAX_QUERY_CHARACTERS])):
        word = word.rstrip(".").removeprefix("./").strip("/-_")
        found.update(hump for part in re.split("[/_-]", word) for hump in split_humps(part))
        if "/" in word or "-" in word:
            found.update([word, *(part for part in word.split("/") if "-" in part)])
    return {word for word in map(str.lower, found) if len(word) >= 3 and word not in STOP_WORDS}


def read_index(folder: Path) -> dict[str, set[str]]:
    """Merge every usable index file into a map from each key to its learnings' paths."""
    merged: dict[str, set[str]] = {}
    try:
        names = sorted(os.listdir(folder / ".index"))
    except OSError:
        return {}
    for path in (f"{folder}/.index/{name}" for name in names if name.lower().endswith(".json")):
        for key, id in _index_file(path, disk.stamp(path)):
            merged.setdefault(key, set()).add(id)
    return merged


@lru_cache(maxsize=4096)
def _index_file(path: str, stamp: str) -> tuple[tuple[str, str], ...]:
    try:
        index = json.loads(decode(disk.read_file(path, _MAX_INDEX_BYTES)))
        if not (isinstance(index, dict) and isinstance(index.get("entries"), dict)):
            raise FormatError('it has no "entries" object')
        if index.get("version") not in (1, "1"):
            raise FormatError("its version is not 1")
    except (ValueError, OSError, RecursionError) as error:
        log.warning("skipped %s: %s", path, describe(error))
        return ()
    return tuple(
        (key.strip().lower(), posixpath.normpath(id.replace("\\", "/")))
        for key, ids in index["entries"].items()
        for id in (ids if isinstance(ids, list) else [ids])
        if isinstance(id, str) and id.isprintable()
    )


def look_up(
    index: Mapping[str, set[str]],
    task: str,
    subject: Subject,
    existing: Collection[str],
    is_broad: Callable[[str], bool],
) -> dict[str, KeyMatch]:
    """By id, the learnings that are listed under a key which the task names.

    `is_broad` says whether a folder holds so much of the repository that it is no evidence.
    """
    words = keywords(task) if index else set()
    paths = {word for word in words if "/" in word}
    # A matching word counts for less in a long task, and less if its key lists many learnings.
    of_a_word = math.sqrt(_SHORT_TASK / max(_SHORT_TASK, len(words)))
    words |= {posixpath.splitext(word)[0] for word in words}
    within_paths = "".join(f"/{path}/" for path in paths)
    found: dict[str, KeyMatch] = {}
    for key, every_id in index.items():
        is_tag = key.startswith("tag:")
        parts = [key[4:].strip()] if is_tag else key.removeprefix("./").strip("/").split("/")
        is_within = len(parts) > 1 and f"/{'/'.join(parts)}/" in within_paths
        is_within |= not is_tag and "." in key and key in words  # A file at the top, as go.mod is.
        is_above = any("/".join(parts[:end]) in paths for end in range(2, len(parts)))
        if not (is_within or is_above or _is_named(parts[-1], words)):
            continue
        ids = [id for id in every_id if id in existing]
        strength = 1 if is_within else of_a_word * _FEW_LISTED / max(_FEW_LISTED, len(ids))
        is_distinctive = (
            is_within or is_above or not subject.distinctive.isdisjoint(terms(parts[-1]))
        )
        is_common = len(ids) > max(_FEW_LISTED, _MOST * len(existing))
        if not is_distinctive or is_common or (not is_tag and is_broad("/".join(parts))):
            strength = 0
        for id in ids:
            old = found.get(id, KeyMatch())
            has_file = old.has_file or (is_within and "." in parts[-1] and strength > 0)
            depth = max(old.depth, 0 if is_tag else len(parts))
            found[id] = KeyMatch(
                old.strength + strength, old.tags + is_tag, depth, old.keys + 1, has_file
            )
    return found


def _is_named(name: str, words: set[str]) -> bool:
    return name in words or set(re.split("[ _-]", name)) <= words


def choose(
    matches: Iterable[Match], listed: Mapping[str, KeyMatch], subject: Subject
) -> list[Learning]:
    """Pick the learnings whose text fits, best first, then those that the keyword index adds."""
    ranked = []
    for match in matches:
        strength, tags, depth, keys, has_file = listed.get(id := match.card.key, KeyMatch())
        fits = _is_about(match, subject)
        is_listed = strength > 0 and strength + ranking.fit(match) / ranking.MIN_FIT >= 1
        if fits or (
            is_listed and (has_file or not subject.is_a_chore or _evidence(match, subject))
        ):
            ranked.append((-match.score * fits, -tags, -depth, -keys, -match.score, id, match.card))
    return [
        Learning(id, card.summary[0], card.summary[2:], card.summary[1])
        for *_, id, card in sorted(ranked)[:_MAX_SHOWN]
    ]


def _evidence(match: Match, subject: Subject) -> float:
    """The fit of a match by the task's distinctive words alone. One passing mention gives 0."""
    terms = {term: pair for term, pair in (match.terms or {}).items() if term in subject.words}
    shares = [share for term, (_, share) in terms.items() if share and term in subject.distinctive]
    if len(shares) < 2 and (subject.is_a_chore or max(shares, default=0) < _MIN_LONE_SHARE):
        return 0.0
    counted = {
        t: (weight, share * (t in subject.distinctive)) for t, (weight, share) in terms.items()
    }
    return ranking.fit(match._replace(terms=counted))


def _is_about(match: Match, subject: Subject) -> bool:
    """Whether a learning's text shows that it is about the task."""
    if _quotes_the_title(match, subject):
        return True
    found = _evidence(match, subject)
    if subject.is_a_chore:
        return found >= ranking.MIN_FIT
    if match.closeness is not None and found + match.closeness >= ranking.MIN_SUM:
        return True
    shared = [term for term, (_, share) in (match.terms or {}).items() if share]
    is_clear = found >= _CLEAR and len(subject.distinctive.intersection(shared)) > 2
    return is_clear or (found >= _SOME and ranking.fits(match))


def _quotes_the_title(match: Match, subject: Subject) -> bool:
    """Whether half of the task's words, and at least two, are in the title. Everyday ones count."""
    words = subject.prose - common_terms()
    shared = words.intersection(term_counts(" ".join(match.card.summary[:1])))
    return len(shared) + bool(shared & subject.distinctive) > 2 and 2 * len(shared) >= len(words)


def summary(entry: Entry, file: Path) -> tuple[str, ...]:
    """A learning's title, its first paragraph, and then its tags."""
    # Markdown is slow to parse, and the first few blocks nearly always have both.
    body = entry.body
    start = "\n\n".join(body.split("\n\n", _FIRST_BLOCKS)[:_FIRST_BLOCKS])
    heading = carried(entry).get("title") or title(start) or title(body) or file.stem
    paragraph = first_paragraph(start) or first_paragraph(body)
    return heading, shorten(paragraph, _MAX_PARAGRAPH), *entry.tags
