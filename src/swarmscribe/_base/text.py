"""Decoding and normalising text, and turning it into the terms by which it is found.

This module also has `digest`, and `lazy` and `import_later`, which put work off until first use.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any, AnyStr, cast


def lazy(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """A pattern that is compiled on first use. It cannot be passed to the functions of `re`.

    A hook is a new process for every tool call, and it uses few of the patterns that it imports.
    """
    return cast(re.Pattern[AnyStr], _Lazy(pattern, flags))


class _Lazy:
    def __init__(self, pattern: Any, flags: int) -> None:
        self._source = pattern, flags

    def __getattr__(self, name: str) -> Any:
        # Once the method is stored, later calls go straight to it.
        value = vars(self)[name] = getattr(re.compile(*self._source), name)
        return value


def import_later(namespace: dict[str, Any], module: str, *names: str) -> None:
    """Like `from module import names`, but each name is imported when it is first used.

    Until then it may be called, searched with `in`, or asked for an attribute, and nothing else.
    """
    namespace.update({name: _Later(namespace, module, name) for name in names})


class _Later:
    def __init__(self, namespace: dict[str, Any], module: str, name: str) -> None:
        self._source = namespace, module, name

    def _imported(self) -> Any:
        namespace, module, name = self._source
        level = len(module) - len(module.lstrip("."))
        value = getattr(__import__(module[level:], namespace, None, [name], level), name)
        namespace[name] = value
        return value

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # `typing` probes whatever stands in an annotation.
            raise AttributeError(name)
        return getattr(self._imported(), name)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._imported()(*arguments, **keywords)

    def __contains__(self, item: object) -> bool:
        return item in self._imported()


if TYPE_CHECKING:
    from hashlib import sha256 as sha256
    from unicodedata import normalize

    from Stemmer import Stemmer
else:
    import_later(globals(), "unicodedata", "normalize")
    import_later(globals(), "Stemmer", "Stemmer")
    try:  # `hashlib` loads OpenSSL, which would take a tenth of the hook's time.
        sha256 = __import__("_sha2" if sys.version_info >= (3, 12) else "_sha256").sha256
    except ImportError:
        from hashlib import sha256 as sha256


_SURROGATE = lazy("[\ud800-\udfff]")
# Controls, bidirectional overrides, zero-width characters and the Unicode tag block. The joiners
# U+200C and U+200D stay, since Persian, Indic scripts and emoji need them.
_INVISIBLE_CHARACTER = (
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u202a-\u202e"
    "\u2060-\u206f\ufeff\ufff9-\ufffb\U000e0000-\U000e01ef\u034f\u115f\u1160\u3164\uffa0"
    "\ufe00-\ufe0e]|(?<![^\x00-\x7f\ufe0f])\ufe0f"
)
_COLOUR_CODE = r"\x1b\[[0-9;?]{0,40}+[A-Za-z]"
_INVISIBLE, _COLOUR = lazy(_INVISIBLE_CHARACTER), lazy(_COLOUR_CODE)
SPLIT_OFF = lazy(rf"(?:(?:{_COLOUR_CODE}|{_INVISIBLE_CHARACTER})++[\w-]++)*+", re.ASCII)
"""The rest of a word, after hidden characters that have split it. It may be empty."""
_ODD_BREAK = lazy("[\x0b\x0c\x1c-\x1f\x85\u2028\u2029]")
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))),
    *("gb18030", "big5hkscs"),  # These include the Windows pages 936 and 950.
)
_WITHOUT_BOM = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")


def encodable(text: str) -> str:
    """`text` with split surrogate pairs joined and lone surrogates replaced by U+FFFD."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def normalise(text: str) -> str:
    """`text` as a plain `str` that encodes as UTF-8 and has only LF line ends."""
    if type(text) is str and text.isascii() and "\r" not in text:
        return text
    return encodable(str.__str__(text).replace("\r\n", "\n").replace("\r", "\n"))


def one_line(text: str, limit: int | None = None) -> str:
    """`text` with each run of white space as one space, cut to `limit` characters."""
    return " ".join(text.split())[:limit].rstrip()


def shorten(text: str, limit: int) -> str:
    """One line of at most `limit` characters, ending in an ellipsis if it was cut."""
    line = one_line(text)
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def spelling(name: str) -> str:
    """A tag or key with the differences that people make in case and separators removed."""
    return "-".join(name.lower().replace("_", " ").replace("-", " ").split())


def line_end(text: str) -> str:
    """The line end to use when adding to a text that a person wrote."""
    return "\r\n" if "\r\n" in text else "\n"


def without_colour(text: str) -> str:
    """`text` without the codes that set a terminal's colours or move its cursor."""
    return _COLOUR.sub("", text) if "\x1b" in text else text


def visible(text: str) -> str:
    """`text` without the characters that steer a terminal or hide from a reader."""
    if type(text) is str and text.isascii() and text.isprintable():
        return text
    return _ODD_BREAK.sub(" ", _INVISIBLE.sub("", without_colour(normalise(text))))


def decode(data: bytes, *, stored: bool = False) -> str:
    """The text of a file saved in a Unicode encoding or a Windows code page, without its BOM.

    A `stored` document is one of the store's own. Its text may hold NULs, so it is never taken for
    UTF-16 or UTF-32 unless it has a BOM.
    """
    import chardet  # It takes 0.1 s to load, which a process that reads no such file is spared.

    found = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        include_encodings=_ENCODINGS if stored else _ENCODINGS + _WITHOUT_BOM,
        compat_names=False,
    )
    return data.decode(found["encoding"] or "utf-8", "replace")


def digest(*parts: str | bytes) -> str:
    """A short hash of these parts, which also depends on where each one ends."""
    import hashlib  # It is slower than `sha256` to load, and quicker on a long text.

    hashed = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="replace") if isinstance(part, str) else part
        hashed.update(b"%d:%b" % (len(data), data))
    return hashed.hexdigest()[:16]


STOP_WORDS = frozenset(
    """a about above after again all also am an and any are as at be because been before being
    below between both but by can could did do does doing don done down during each few for from
    further get gets got had has have having he her here hers him his how i if in into is it its
    itself just let like ll m may me might more most much must my need needs no nor not now of off
    on once only or other our ours out over own please re s same shall she should so some such t
    than that the their theirs them then there these they this those through to too under until up
    us ve very want wants was we were what when where which while who whom why will with would you
    your yours""".split()  # noqa: SIM905
)
"""No term is made of these. A change to them changes the index, and the names of entries."""


# Turning text into the terms by which it is compared and found.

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
    return normalize("NFC", _ACCENT.sub("", normalize("NFKD", text)))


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
