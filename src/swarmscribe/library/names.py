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
    words = re.findall(r"[^\W_]+", re.sub("['’]", "", without_accents(sentence[:1000]).lower()))
    telling = [word for word in words if word not in STOP_WORDS or word in _MEANINGFUL]
    return slug(" ".join(telling or words), _READABLE)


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
