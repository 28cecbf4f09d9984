"""Keeping an original when a redacted copy of it comes back. Pure functions.

A sync compares and exchanges redacted copies. Either side may hold the original, such as a script
with a local database's password, and writing a copy over it must not put a mask in its place.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

import attrs

from ..._base.redaction import MASK, redact, secrets_in
from ...candidates.model import redact_field
from ...entries.entry import Entry, bookkeeping, carried, full_text, standard_keys, with_bookkeeping
from ...library.discovery import File, Files, public

_CONTEXT = 200
_BYTES = MASK.encode()
_MASK = re.compile(re.escape(MASK))


def in_entry(copy: Entry, original: Entry) -> Entry:
    """`copy`, with what the original has in the place of each mask."""

    def each(texts: dict[str, str], old: dict[str, str]) -> tuple[tuple[str, str], ...]:
        return tuple((key, in_text(text, old.get(key, ""))) for key, text in texts.items())

    same = {k: v for k, v in original.fields.items() if redact_field(k, v) == copy.fields.get(k)}
    new = attrs.evolve(
        copy,
        description=in_text(copy.description, original.description),
        body=in_text(copy.body, original.body),
        fields={name: same.get(name, value) for name, value in copy.fields.items()},
        _standard=each(standard_keys(copy), standard_keys(original)),
        _metadata=each(carried(copy), carried(original)),
    )
    trigger = in_text(bookkeeping(copy).trigger, bookkeeping(original).trigger)
    return with_bookkeeping(new, trigger=trigger)


def in_files(copies: Files, originals: Files) -> Files:
    """The copies, each with its original's very bytes unless someone has edited it."""

    def restored(copy: File, original: File) -> File:
        if copy.data == original.data or not (text := original.text):
            return copy
        # Git may check a file out with either line end.
        if copy.text.replace("\r\n", "\n") == redact(text).replace("\r\n", "\n"):
            return copy._replace(data=original.data)
        new = in_text(copy.text, text)
        return copy if new == copy.text else copy._replace(data=new.encode())

    gone = [file for name, file in public(originals).items() if name not in copies]

    def with_original(name: str, copy: File) -> File:
        if name in originals:
            return restored(copy, originals[name])
        if _BYTES not in copy.data:
            return copy
        # A new file with a mask in it may be one of the missing originals under a new name.
        return next((new for old in gone if (new := restored(copy, old)) != copy), copy)

    return {name: with_original(name, copy) for name, copy in copies.items()}


def is_lost(new: Entry, new_files: Files, old: Entry, old_files: Files) -> bool:
    """Whether the new version has a mask that may stand for a credential of the old one."""
    after, before = (
        "\n".join([entry.description, full_text(entry), *(f.text for f in public(files).values())])
        for entry, files in ((new, new_files), (old, old_files))
    )
    if after.count(MASK) <= before.count(MASK):
        return False
    had, has = (
        Counter(text[slice(*span)] for span in secrets_in(text)) for text in (before, after)
    )
    return bool(had - has)


def in_text(copy: str, original: str) -> str:
    """Put the original's credentials back in a copy, which may have been edited.

    A mask is recognised by its line or, if that was edited, by the word before it.
    """
    if MASK not in copy or (masked := redact(original)) == original:
        return copy
    if copy == masked:
        return original
    hidden, found = _hidden(original), dict[int, str]()
    for surroundings in (_word_around, _line_around):
        ours, theirs = (_grouped(text, surroundings) for text in (masked, copy))
        for key, places in theirs.items():
            values = [hidden[number] for number in ours.get(key, ())]
            if len(values) == len(places) or len(set(values)) == 1:
                found.update(zip(places, values, strict=False))
    first, *rest = copy.split(MASK)
    new = first + "".join(found.get(number, MASK) + text for number, text in enumerate(rest))
    # An edit may have removed what gave a credential away, and the next sync would then send it.
    return new if redact(new) == copy else copy


def _hidden(original: str) -> list[str]:
    """What each mask of the redacted text stands for. The original may have masks of its own."""
    values, position = [], 0
    for start, end in secrets_in(original):
        values += [*[MASK] * original.count(MASK, position, start), original[start:end]]
        position = end
    return values + [MASK] * original.count(MASK, position)


def _grouped(
    text: str, surroundings: Callable[[str, str], Iterable[str]]
) -> dict[tuple[str, ...], list[int]]:
    """The numbers of a text's masks, by what surrounds them."""
    groups = defaultdict(list)
    for number, mask in enumerate(_MASK.finditer(text)):
        before = text[max(0, mask.start() - _CONTEXT) : mask.start()].rpartition("\n")[2]
        after = text[mask.end() : mask.end() + _CONTEXT].partition("\n")[0].rstrip()
        groups[tuple(surroundings(before, after))].append(number)
    return groups


def _line_around(before: str, after: str) -> Iterable[str]:
    return before, after


def _word_around(before: str, after: str) -> Iterable[str]:
    """What names the credential and, in a URL, the host to which it is sent."""
    name = "".join(before.split()[-1:]).lstrip("`'\"(<[*")
    return name, *re.findall(r"^@[\w-]+(?:\.[\w-]+)*", after)
