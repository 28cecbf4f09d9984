"""Names that the Agent Skills format and every file system accept."""

import re
import unicodedata
from collections.abc import Callable
from itertools import count

from .._base.redaction import redact
from .._base.words import STOP_WORDS, without_accents
from ..store.paths import is_device_name

MAX_NAME = 64
_READABLE = 48
_MAX_ADDED_WORDS, _LONGEST_ADDED_WORD = 3, 16
"""Limits on the words that tell a name from its namesakes."""
_ERROR = re.compile(r"(?i)(?:error|exception|fatal|panic|ERR!)(?:\S{0,20}:| \")")
_QUOTED = re.compile(r"""(?<!\w)['"`‘“]([^\s'"`’”]++)['"`’”]""")
_IDENTIFIER = re.compile(r"(?<![\w./@-])(?=[\w./@-]*?(?:\w[_./]\w|[A-Z]\d))[\w./@-]++")
_MEANINGFUL = frozenset({"no", "not", "before", "after", "up", "down", "out", "off"})


def slug(text: str, limit: int = MAX_NAME) -> str:
    """`text` as a valid name, unchanged if it is one."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text[:1000]).lower())
    name = "-".join(words)
    if len(name) > limit:
        name = name[: limit + 1].rpartition("-")[0] or name[:limit]
    name = name.encode()[:200].decode(errors="ignore").strip("-")
    return f"{name}-skill" if is_device_name(name) else name or "skill"


def name_for(sentence: str) -> str:
    """A short name made from a sentence, without its stop words."""
    words = _words_for_a_name(sentence)
    telling = [word for word in words if word not in STOP_WORDS or word in _MEANINGFUL] or words
    name = slug(" ".join(telling), _READABLE)
    if len("-".join(telling)) <= _READABLE or not _ERROR.search(sentence[:1000]):
        return name
    # An error's message starts like many others, and then names the thing that it is about.
    names = _QUOTED.findall(sentence[:1000]) or _IDENTIFIER.findall(sentence[:1000]) or telling
    subject = slug(" ".join(_words_for_a_name(_last_part(names[-1]))), _READABLE // 2)
    if f"-{subject}-" in f"-{name}-":
        return name
    return slug(f"{slug(name, _READABLE - len(subject) - 1)}-{subject}")


def _words_for_a_name(text: str) -> list[str]:
    joined = re.sub(r"(?<=\w)['’](?=\w)", "", without_accents(text[:1000]).lower())
    return re.findall(r"[^\W_]+", joined)


def _last_part(path: str) -> str:
    return path.rstrip("/.").rpartition("/")[2]


def distinct(
    name: str, trigger: str, body: str, other: str, is_taken: Callable[[str], bool]
) -> str:
    """A free name for a lesson, from words that the `other` text, which has `name`, lacks."""
    known = {*_words_for_a_name(other), *name.split("-"), *STOP_WORDS, "redacted"}
    names = map(_last_part, (*_QUOTED.findall(body[:1000]), *_IDENTIFIER.findall(body[:1000])))
    words = (w for text in (trigger, " ".join(names), body) for w in _words_for_a_name(text))
    own = [
        word
        for word in dict.fromkeys(words)
        if word not in known and len(word) <= _LONGEST_ADDED_WORD
    ]
    for size in range(1, min(len(own), _MAX_ADDED_WORDS) + 1):
        ending = "-".join(own[:size])
        if not is_taken(longer := slug(f"{slug(name, MAX_NAME - len(ending) - 1)}-{ending}")):
            return longer
    return unique(name, is_taken)


def unique(name: str, is_taken: Callable[[str], bool]) -> str:
    if not is_taken(name):
        return name
    stem = slug(name, MAX_NAME - 7)
    return next(free for number in count(2) if not is_taken(free := f"{stem}-{number}"))


def quotes_a_credential(name: str, description: str) -> bool:
    """Whether a name is a credential, or has a word of one that its description holds."""
    secret = _words(description) - _words(redact(description))
    return bool(secret & _words(name)) or redact(name) != name


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.lower()))
