"""Matching files against patterns like those of `.gitignore`."""

import posixpath
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Generic, TypeVar

from .text import lazy

T = TypeVar("T")

_PART = lazy(r"(?s)\*\*/|\*\*|[*?]|\{[^{}]*\}|\[[^\]/]+\]|[^*?{\[]+|.")
_WILD = lazy(r"[*?{\[]")
_MAX_PATH = 4096
"""No file system in common use has a longer path."""
_MAX_STARS = 6
"""A pattern with more could take very long to match, so it matches nothing."""


class PathFinder(Generic[T]):
    """Indexes patterns by their last literal part, so that a file is tried against few of them."""

    def __init__(self, patterns: Iterable[tuple[str, T]]) -> None:
        """Each pattern comes with the value that `find` gives for it."""
        self._by_name: dict[str, list[tuple[int, str, T]]] = {}
        for place, (written, value) in enumerate(patterns):
            pattern = _tidied(written)
            plain = [part for part in pattern.split("/") if part and not _WILD.search(part)]
            self._by_name.setdefault(plain[-1] if plain else "", []).append((place, pattern, value))

    def find(self, path: str) -> list[T]:
        """The values whose patterns match a file, that of the most specific pattern first.

        Every tail of an absolute path is tried, since the top of its work tree is not known.
        """
        if len(path) > _MAX_PATH:
            return []
        parts = posixpath.normpath(_tidied(path)).split("/")
        is_absolute = re.match(r"[\\/~]|[A-Za-z]:", path)
        forms = ["/".join(parts[start:]) for start in range(len(parts) if is_absolute else 1)]
        found = [
            (-len(_WILD.sub("", pattern)), place, value)
            for name in {"", *parts}
            for place, pattern, value in self._by_name.get(name, ())
            if any(map(_compiled(pattern).fullmatch, forms))
        ]
        return list(dict.fromkeys(value for *_, value in sorted(found)))


def _tidied(path: str) -> str:
    return path.strip().replace("\\", "/").removeprefix("./").lstrip("/")


@lru_cache(maxsize=4096)
def _compiled(pattern: str) -> re.Pattern[str]:
    """As in `.gitignore`: a name alone matches in any folder, and a folder matches all in it."""
    if len(re.findall(r"\*+", pattern)) > _MAX_STARS:
        return re.compile("(?!)")
    pattern = pattern.rstrip("/")
    return re.compile(("" if "/" in pattern else "(?:.*/)?") + _translated(pattern) + "(?:/.*)?")


def _translated(pattern: str) -> str:
    def translate(part: str) -> str:
        if part[0] == "{" and len(part) > 1:
            return f"(?:{'|'.join(map(_translated, part[1:-1].split(',')))})"
        if part[0] == "[" and len(part) > 1:  # Web frameworks also have folders named `[id]`.
            ranges = re.fullmatch(r"\[(!?)((?:a-z|A-Z|0-9|\w)+)\]", part)
            choice = ranges and f"|[{'^' * len(ranges[1])}{ranges[2]}]"
            return f"(?:{re.escape(part)}{choice or ''})"
        return {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}.get(part, re.escape(part))

    return "".join(map(translate, _PART.findall(pattern)))
