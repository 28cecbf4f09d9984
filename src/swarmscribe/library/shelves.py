"""Reading stored entries, and naming new ones. An entry's folder decides its name and its shelf.

A "shelf" is one of the three folders that hold entries: `canon`, `awaiting` and `quarantine`.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import attrs

from .._base.failures import FormatError, NotFoundError, describe
from .._base.redaction import redact
from .._base.reporting import log
from .._base.text import STOP_WORDS, without_accents
from ..entries import skill_file
from ..entries.entry import (
    MAX_DOCUMENT_BYTES,
    Entry,
    Status,
    bookkeeping,
    has_outdated_proof,
    restored,
    with_bookkeeping,
)
from ..store import paths
from ..store.interface import Shelves

_MAX_NAME = 64
_READABLE = 48
_MAX_ADDED_WORDS, _LONGEST_ADDED_WORD = 3, 16
"""Limits on the words that tell a name from its namesakes."""
_ERROR = re.compile(r"(?i)(?:error|exception|fatal|panic|ERR!)(?:\S{0,20}:| \")")
_QUOTED = re.compile(r"""(?<!\w)['"`‘“]([^\s'"`’”]++)['"`’”]""")
_IDENTIFIER = re.compile(r"(?<![\w./@-])(?=[\w./@-]*?(?:\w[_./]\w|[A-Z]\d))[\w./@-]++")
_MEANINGFUL = frozenset({"no", "not", "before", "after", "up", "down", "out", "off"})


class Shelved(NamedTuple):
    shelf: str
    entry: Entry
    data: bytes

    @property
    def folder(self) -> str:
        return f"{self.shelf}/{self.entry.name}"

    @property
    def key(self) -> str:
        return paths.entry_key(self.shelf, self.entry.name)


def find(store: Shelves, name: str, shelves: tuple[str, ...] = paths.SHELVES) -> Shelved:
    if shelf := shelf_of(store, name, shelves):
        return load(store, paths.entry_key(shelf, name))
    if elsewhere := shelf_of(store, name):
        raise NotFoundError(f"{name!r} is in {elsewhere}, not in {' or '.join(shelves)}")
    raise NotFoundError(f"there is no entry {name!r:.120}; `swarmscribe list` shows the names")


def shelf_of(store: Shelves, name: str, shelves: tuple[str, ...] = paths.SHELVES) -> str | None:
    if not isinstance(name, str):
        raise TypeError(f"a name must be a str, not {type(name).__name__}")
    if name[:1] in ("", ".") or set(name) & set("/\\\0"):
        return None
    return next((shelf for shelf in shelves if store.exists(f"{shelf}/{name}")), None)


def load_all(
    store: Shelves, shelves: tuple[str, ...] = paths.SHELVES, problems: dict[str, str] | None = None
) -> Iterator[Shelved]:
    """Entries by name. One that cannot be read is logged, and noted in `problems`."""
    for key in sorted(store.entry_stamps(), key=lambda key: key.split("/")[1::-1]):
        if key.partition("/")[0] in shelves:
            try:
                yield load(store, key)
            except (FormatError, OSError) as error:
                log.warning("skipped an entry: %s", describe(error))
                if problems is not None:
                    problems[key.split("/")[1]] = describe(error)


def load(store: Shelves, key: str) -> Shelved:
    return parsed(key, document(store, key))


def document(store: Shelves, key: str) -> bytes:
    try:
        return store.read(key, limit=MAX_DOCUMENT_BYTES)
    except NotFoundError:
        folder = key.rpartition("/")[0]
        raise FormatError(f"{folder} is not a folder with a {paths.SKILL_FILE}") from None
    except FormatError as error:
        raise FormatError(f"{key} cannot be read: {error}") from None


def parsed(key: str, data: bytes) -> Shelved:
    shelf, name, _ = key.split("/")
    try:
        entry = skill_file.parse(data, name, stored=True)
    except FormatError as error:
        raise FormatError(f"{key} cannot be read: {error}") from None
    status = entry.status
    if shelf == paths.QUARANTINE or (shelf == paths.AWAITING and bookkeeping(entry).retires):
        status = Status.QUARANTINED
    elif status is Status.QUARANTINED:
        entry = restored(entry, status := Status.TRIAL)
    elif has_outdated_proof(entry):
        entry, status = with_bookkeeping(entry, proven_for=""), Status.TRIAL
    return Shelved(shelf, attrs.evolve(entry, name=name, status=status), data)


def references(store: Shelves, folder: str) -> list[str]:
    """The other files of an entry, by their paths inside it."""
    names = (key.removeprefix(f"{folder}/") for key in store.listing(folder))
    return [name for name in names if name != paths.SKILL_FILE]


# Names.


def slug(text: str, limit: int = _MAX_NAME) -> str:
    """`text` as a valid name, unchanged if it is one."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text[:1000]).lower())
    name = "-".join(words)
    if len(name) > limit:
        name = name[: limit + 1].rpartition("-")[0] or name[:limit]
    name = name.encode()[:200].decode(errors="ignore").strip("-")
    return f"{name}-skill" if paths.is_device_name(name) else name or "skill"


def name_for(sentence: str) -> str:
    """A short name made from a sentence, without its stop words."""
    words = _words_for_a_name(sentence)
    significant = [word for word in words if word not in STOP_WORDS or word in _MEANINGFUL] or words
    name = slug(" ".join(significant), _READABLE)
    if len("-".join(significant)) <= _READABLE or not _ERROR.search(sentence[:1000]):
        return name
    # An error's message starts like many others, and then names the thing that it is about.
    names = _QUOTED.findall(sentence[:1000]) or _IDENTIFIER.findall(sentence[:1000]) or significant
    subject = slug(" ".join(_words_for_a_name(_last_part(names[-1]))), _READABLE // 2)
    if f"-{subject}-" in f"-{name}-":
        return name
    return slug(f"{slug(name, _READABLE - len(subject) - 1)}-{subject}")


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
        if not is_taken(longer := slug(f"{slug(name, _MAX_NAME - len(ending) - 1)}-{ending}")):
            return longer
    return unique(name, is_taken)


def unique(name: str, is_taken: Callable[[str], bool]) -> str:
    if not is_taken(name):
        return name
    stem = slug(name, _MAX_NAME - 7)
    return next(free for number in count(2) if not is_taken(free := f"{stem}-{number}"))


def quotes_a_credential(name: str, description: str) -> bool:
    """Whether a name is a credential, or has a word of one that its description holds."""
    secret = _words(description) - _words(redact(description))
    return bool(secret & _words(name)) or redact(name) != name


def _words_for_a_name(text: str) -> list[str]:
    joined = re.sub(r"(?<=\w)['’](?=\w)", "", without_accents(text[:1000]).lower())
    return re.findall(r"[^\W_]+", joined)


def _last_part(path: str) -> str:
    return path.rstrip("/.").rpartition("/")[2]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.lower()))
