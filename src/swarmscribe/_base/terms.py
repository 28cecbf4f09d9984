"""Turning text into the terms by which it is compared and found."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

from Stemmer import Stemmer

from .text import STOP_WORDS, lazy

_COMMON_WORDS = """able actually add already based best better change check code create current
    different example existing file find first fix following generate give going good help include
    issue keep know look make new next one output problem project provide put read really result
    return right run save see set show something specific start sure take task tell thing think
    time try two update use way well without work write"""

# Scripts written without spaces: Thai to Myanmar, Khmer, kana, ideographs, and Hangul, whose
# particles attach to its words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_UNSPACED_RUN = lazy(f"([{_UNSPACED}]+)")
_ASCII_WORD = lazy(r"[A-Za-z0-9]+(?:\+\+|#(?![A-Za-z0-9]))?")
_WORD = lazy(rf"(?:[^\W_]|[\u0900-\u0dff{_UNSPACED}])+(?:\+\+|#(?!\w))?")
_ACCENT = lazy("[\u0300-\u036f]")
_HIRAGANA = lazy("[\u3040-\u309f]+")
_HUMP = lazy(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_LONGEST_WORD = 80
_SHORTEST_STEMMED = 3
"""Shorter words stay whole, or `js` and `os` would be taken for plurals."""
_MAX_REMEMBERED = 200_000

_remembered: dict[str, tuple[str, ...]] = {}


def split_humps(word: str) -> list[str]:
    """The parts of a camelCase word."""
    return _HUMP.split(word)


def term_counts(text: str) -> dict[str, int]:
    """How often each term occurs: stems, the parts of identifiers, and pairs of CJK characters."""
    words = Counter(_words(text))
    known = _terms_by_word(words)
    counts: dict[str, int] = {}
    for word, count in words.items():
        for term in known[word]:
            counts[term] = counts.get(term, 0) + count
    return counts


def terms(text: str) -> list[str]:
    """The terms of `term_counts`, in order and with repeats."""
    words = _words(text)
    known = _terms_by_word(words)
    return [term for word in words for term in known[word]]


@cache
def vocabulary(words: str) -> frozenset[str]:
    """The terms of a fixed list of words. They are worked out on first use, and then kept."""
    return frozenset(terms(words))


@cache
def common_terms(plus: str = "", minus: str = "") -> frozenset[str]:
    """The terms that are too common to say what a text is about.

    Args:
        plus: Further words that are as common in the caller's kind of text.
        minus: Common words that do say something there.
    """
    return vocabulary(f"{_COMMON_WORDS} {plus}") - vocabulary(minus)


def without_accents(text: str) -> str:
    """`text` without accents, and with plain letters in place of wide ones and ligatures."""
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))


def _words(text: str) -> list[str]:
    return _ASCII_WORD.findall(text) if text.isascii() else _WORD.findall(without_accents(text))


def _terms_by_word(words: Iterable[str]) -> dict[str, tuple[str, ...]]:
    global _remembered
    if len(_remembered) > _MAX_REMEMBERED:
        _remembered = {}  # Not cleared, since another thread may be reading it.
    known = _remembered
    if new := {word: _parts(word) for word in words if word not in known}:
        stems = _stems({part for parts in new.values() for part in parts})
        known.update({word: tuple(stems.get(p, p) for p in parts) for word, parts in new.items()})
    return known


def _stems(words: set[str]) -> dict[str, str]:
    """The Porter stems of those words that may be English. No stem is empty."""
    english = [w for w in words if len(w) >= _SHORTEST_STEMMED and w.isascii() and w.isalpha()]
    # Threads cannot share a stemmer, and a new one without a cache costs under a microsecond.
    return dict(zip(english, Stemmer("porter", 0).stemWords(english), strict=True))


def _parts(word: str) -> list[str]:
    parts = []
    for index, piece in enumerate([word] if word.isascii() else _UNSPACED_RUN.split(word)):
        if index % 2:
            # In Japanese, hiragana between other characters is grammar.
            for run in [r for r in _HIRAGANA.split(piece) if r] or [piece]:
                parts += [run[i : i + 2] for i in range(max(1, len(run) - 1))]
        elif piece and len(piece) <= _LONGEST_WORD:
            humps = split_humps(piece)
            parts += [part.casefold() for part in ([piece, *humps] if len(humps) > 1 else humps)]
    return [part for part in parts if part not in STOP_WORDS]
