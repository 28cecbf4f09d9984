"""Whether an entry is about an error. A wrong hint costs more than none. Pure functions."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..calls.errors import Error
from ..calls.signatures import FILE, Sort, Word, signature, words_in
from .cards import Card

WEIGHTS = {Sort.EMPTY: 0.0, Sort.COMMON: 0.3, Sort.CLASS: 0.5, Sort.PLAIN: 1.0, Sort.NAME: 2.0}
MIN_EVIDENCE = 2.0
"""Two uncommon words, or a name and something more. A class and common words stay below it."""
MOST, NEARLY_ALL = 0.6, 0.8
"""Shares of a symptom's or an error's weight that the other one has too."""

_SAME_LINE = 100.0
_MAX_COMMON = 0.9
_NEARBY_NAME = 1.5
_SITUATION = re.compile(r"(?i) (?:when(?:ever)?|while|after|during|because|if|since|unless|once) ")
_QUOTATION = re.compile(r'[^"]{0,60}"(.+)"')
_SENTENCE = re.compile(r"(?<=[a-z)]{2}[.;!?]) +(?=[A-Z])")
_TELLING = (Sort.PLAIN, Sort.NAME)


class _Keys(NamedTuple):
    """The words of a text, for looking one up."""

    whole: frozenset[str]
    endings: frozenset[str]
    """Of each path, the shorter paths that it ends with."""

    def has(self, word: Word) -> bool:
        if word.key in self.whole or word.key in self.endings:
            return True
        return "/" in word.key and not self.whole.isdisjoint(_endings(word.key))


def fit(card: Card, errors: Sequence[Error], command: str) -> float:
    """How surely an entry is about one of a call's errors, or 0 if that is in doubt."""
    lesson = _keys(*card.symptoms, card.gist)
    return max(
        (
            max(_by_symptom(symptom, lesson, error, command), _by_gist(symptom, lesson, error))
            for error in errors
            for symptom in _statements(card.symptoms)
        ),
        default=0.0,
    )


def _by_symptom(symptom: str, lesson: _Keys, error: Error, command: str) -> float:
    if _is_same_line(symptom, error.line):
        return _SAME_LINE
    said, seen = words_in(symptom), words_in(error.line)
    in_symptom, in_line = _keys(symptom), _keys(error.line)
    shared = {word for word in seen if word.sort is not Sort.EMPTY and in_symptom.has(word)}
    if not shared:
        return 0.0
    around = _Surroundings(command, error.context)
    nearby = {w for w in said if w.sort is Sort.NAME and not in_line.has(w) and around.has(w)}
    evidence = _evidence(shared) + _NEARBY_NAME * sum(not word.quoted for word in nearby)
    if evidence < MIN_EVIDENCE or _differ(said, seen, lesson, in_line, around):
        return 0.0
    of_error = _share(seen, shared)
    if len(shared) + len(nearby) == 1:  # One word must be an identifier, and nearly all there is.
        return evidence * (of_error >= MOST and not next(iter(shared)).key.isalpha())
    # The words after "when" tell what the agent was doing, and may be missing from the output.
    claim = words_in(_SITUATION.split(symptom)[0])
    claim = claim if any(map(in_line.has, claim)) else said
    of_symptom = _share(claim, {w for w in claim if in_line.has(w) or around.has(w)})
    agree = max(of_symptom, of_error) >= NEARLY_ALL or (of_symptom >= MOST and of_error >= MOST / 2)
    return evidence * (agree or _evidence(_longest_run(said, seen)) >= 1.5 * MIN_EVIDENCE)


def _by_gist(symptom: str, lesson: _Keys, error: Error) -> float:
    """A short lesson may describe the error loosely in its trigger, and name it in its body."""
    seen = words_in(error.line)
    shared = {word for word in seen if word.sort is not Sort.EMPTY and lesson.has(word)}
    if (evidence := _evidence(shared)) < MIN_EVIDENCE:
        return 0.0
    if any(word.sort in _TELLING for word in set(seen) - shared):
        return 0.0
    said, in_line = words_in(symptom), _keys(error.line)
    if any(word.sort in (Sort.NAME, Sort.CLASS) and not in_line.has(word) for word in said):
        return 0.0
    is_hinted = _evidence(word for word in said if in_line.has(word)) >= WEIGHTS[Sort.CLASS]
    is_quoted = len(shared) > 1 and _share(seen, shared) >= NEARLY_ALL
    return evidence * (len(shared) > 1 and (is_hinted or is_quoted))


def _is_same_line(symptom: str, line: str) -> bool:
    quotation = _QUOTATION.fullmatch(symptom)
    if not (found := signature(line)):
        return False
    for wanted in map(signature, (symptom, quotation[1]) if quotation else (symptom,)):
        if wanted == found or (FILE in wanted and _with_any_file(wanted).fullmatch(found)):
            return True
    return False


@lru_cache(maxsize=256)
def _with_any_file(wanted: str) -> re.Pattern[str]:
    return re.compile(r"[ /]?\S+".join(map(re.escape, re.split(f" ?{FILE}", wanted))))


class _Surroundings(NamedTuple):
    """The command, and the lines around an error."""

    command: str
    context: str

    def has(self, word: Word) -> bool:
        return self.is_in_command(word) or _mentions(self.context, word)

    def is_in_command(self, word: Word) -> bool:
        return _mentions(self.command, word)


def _mentions(text: str, word: Word) -> bool:
    end = r"(?!\w)" if word.sort in (Sort.NAME, Sort.CLASS) and not word.key.isalpha() else ""
    lower = text.lower()
    return word.key in lower and bool(re.search(rf"(?<!\w){re.escape(word.key)}{end}", lower))


def _differ(
    said: Sequence[Word], seen: Sequence[Word], lesson: _Keys, line: _Keys, around: _Surroundings
) -> bool:
    """Whether the symptom and the error each have a class, or a subject, that the other lacks."""
    ours = [w for w in said if not line.has(w)]
    theirs = {w for w in seen if not lesson.has(w)}
    for sort in (Sort.CLASS, Sort.NAME):
        if any(w.sort is sort for w in theirs) and any(
            w.sort is sort and (w.quoted or not around.has(w)) and not _is_job(w, said, around)
            for w in ours
        ):
            return True
    return any(
        one in ours and other in theirs and (one.quoted or not around.is_in_command(one))
        for one, other in _counterparts(said, seen)
    )


def _is_job(word: Word, said: Sequence[Word], around: _Surroundings) -> bool:
    """Whether a symptom opens with the program that failed, as in "`make` says ..."."""
    return word == said[0] and around.command.lower().startswith(word.key)


def _counterparts(said: Sequence[Word], seen: Sequence[Word]) -> Iterable[tuple[Word, Word]]:
    """Pairs of telling words that stand in the same place, before or after the same two words."""
    for one, other in ((said, seen), (said[::-1], seen[::-1])):
        after = {(a.key, b.key): c for a, b, c in zip(other, other[1:], other[2:], strict=False)}
        for a, b, c in zip(one, one[1:], one[2:], strict=False):
            rival = after.get((a.key, b.key))
            if rival and c.sort in _TELLING and rival.sort in _TELLING:
                yield c, rival


def _longest_run(said: Sequence[Word], seen: Sequence[Word]) -> Sequence[Word]:
    """The weightiest part of the error that the symptom quotes, if that has three words."""
    text, runs, start = f" {' '.join(word.key for word in said)} ", [seen[:0]], 0
    for end in range(1, len(seen) + 1):
        while start < end and f" {' '.join(word.key for word in seen[start:end])} " not in text:
            start += 1
        runs += [seen[start:end]] * (end - start >= 3)
    return max(runs, key=_evidence)


def _evidence(words: Iterable[Word]) -> float:
    sorts = [word.sort for word in set(words)]
    common = sorts.count(Sort.COMMON) * WEIGHTS[Sort.COMMON]
    return min(common, _MAX_COMMON) + sum(WEIGHTS[s] for s in sorts if s is not Sort.COMMON)


def _share(words: Iterable[Word], found: set[Word]) -> float:
    whole = sum(WEIGHTS[word.sort] for word in set(words))
    return whole and sum(WEIGHTS[word.sort] for word in found) / whole


@lru_cache(maxsize=4096)
def _statements(symptoms: tuple[str, ...]) -> tuple[str, ...]:
    """A long description has one sentence for each thing that it covers."""
    return tuple(part for text in symptoms for part in _SENTENCE.split(text) if len(text) > 120) + (
        tuple(text for text in symptoms if len(text) <= 300)
    )


@lru_cache(maxsize=4096)
def _keys(*texts: str) -> _Keys:
    whole = frozenset(word.key for text in texts for word in words_in(text))
    return _Keys(whole, frozenset(end for key in whole if "/" in key for end in _endings(key)))


def _endings(path: str) -> list[str]:
    """Only a file is known by its last parts. Two packages may end in the same word."""
    parts = path.split("/")
    is_file = "." in parts[-1] or not parts[0]
    return ["/".join(parts[start:]) for start in range(1, len(parts))] if is_file else []
