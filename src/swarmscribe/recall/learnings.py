"""A repository's `docs/solutions/`, looked up through its own keyword index."""

import json
import os
import posixpath
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from .._base import disk
from .._base.failures import FormatError, describe, log
from .._base.files import is_inside
from .._base.prose import first_paragraph, title
from .._base.text import decode, one_line, shorten, visible
from .._base.words import STOP_WORDS, split_humps
from ..entries.entry import carried
from . import sources
from .ranking import MAX_QUERY_CHARACTERS

HEADING = "## Relevant Learnings (from docs/solutions/)"
MAX_SHOWN = 3
MAX_INDEX_BYTES = 16 * 1024 * 1024

_MAX_PARAGRAPH = 350
_AROUND_WORDS = re.compile(r"[\s,;:!?()\[\]{}<>\"'`*|=“”‘’]+")


class Learning(NamedTuple):
    id: str
    """Its path inside `docs/solutions/`."""
    title: str
    tags: tuple[str, ...]
    paragraph: str

    def line(self) -> str:
        tags = f" | tags: {shorten(', '.join(self.tags), 200)}" if self.tags else ""
        return one_line(
            visible(f"- {self.id}: [{shorten(self.title, 200)}{tags}] {self.paragraph}")
        )


def keywords(task: str) -> set[str]:
    found: set[str] = set()
    for word in set(_AROUND_WORDS.split(task[:MAX_QUERY_CHARACTERS])):
        word = word.rstrip(".").removeprefix("./").strip("/-_")
        found.update(hump for part in re.split("[/_-]", word) for hump in split_humps(part))
        if "/" in word or "-" in word:
            found.update([word, *(part for part in word.split("/") if "-" in part)])
    return {word for word in map(str.lower, found) if len(word) >= 3 and word not in STOP_WORDS}


def read_index(folder: Path) -> dict[str, set[str]] | None:
    """Each key's paths, from every usable index file. None if there is no such file."""
    merged: dict[str, set[str]] | None = None
    try:
        names = sorted(os.listdir(folder / ".index"))
    except OSError:
        return None
    for name in names:
        path = f"{folder}/.index/{name}"
        if name.lower().endswith(".json") and (pairs := _index_file(path, disk.stamp(path))):
            merged = merged or {}
            for key, id in pairs:
                merged.setdefault(key, set()).add(id)
    return merged


@lru_cache(maxsize=4096)
def _index_file(path: str, stamp: str) -> tuple[tuple[str, str], ...]:
    try:
        index = json.loads(decode(disk.read_file(path, MAX_INDEX_BYTES)))
        if not (isinstance(index, dict) and isinstance(index.get("entries"), dict)):
            raise FormatError('it has no "entries" object')
        if index.get("version") != 1:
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


def look_up(folder: Path, index: dict[str, set[str]], task: str) -> list[Learning]:
    words = keywords(task)
    every_key = "\n".join(index)
    present = [word for word in words if word in every_key]
    matched: dict[str, list[str]] = {}
    for key, ids in index.items():
        if key[4:].strip() in words if key.startswith("tag:") else any(w in key for w in present):
            for id in ids:
                matched.setdefault(id, []).append(key)

    def order(learning: Learning) -> tuple[int, int, int, str]:
        keys = matched[learning.id]
        tags = {*map(str.lower, learning.tags), *(k[4:].strip() for k in keys if k[:4] == "tag:")}
        depth = max((len(k.strip("/").split("/")) for k in keys if k[:4] != "tag:"), default=0)
        return -len(tags & words), -depth, -len(keys), learning.id

    return sorted(read_all(folder, matched), key=order)[:MAX_SHOWN]


def read_all(folder: Path, ids: Iterable[str]) -> list[Learning]:
    """Those of these learnings that exist and are not superseded."""
    stamps = {id: disk.stamp(f"{folder}/{id}") for id in ids}
    return [found for id, stamp in stamps.items() if stamp and (found := _read(folder, id, stamp))]


@lru_cache(maxsize=4096)
def _read(folder: Path, id: str, stamp: str) -> Learning | None:
    file = folder / id
    entry = sources.read(file, file.stem) if is_inside(file, folder) else None
    if entry is None:
        return None
    heading = carried(entry).get("title") or title(entry.body) or file.stem
    return Learning(id, heading, entry.tags, shorten(first_paragraph(entry.body), _MAX_PARAGRAPH))
