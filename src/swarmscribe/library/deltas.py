"""The few bytes that turn one version of a document into another. Pure functions."""

import re
from difflib import SequenceMatcher
from itertools import accumulate

Delta = list[tuple[int, int, str]]
"""Each item is a start and an end in the source's bytes, and the text that takes their place."""

MAX_BYTES = 1024

_PIECE = re.compile(rb"[^,\s]*[,\s]|[^,\s]+")
_MAX_PIECES = 2000


def between(source: bytes, target: bytes) -> Delta | None:
    """The delta that turns `source` into `target`, or None if it is larger than `MAX_BYTES`."""
    old, new = source.splitlines(keepends=True), target.splitlines(keepends=True)
    while old and new and old[-1] == new[-1]:
        del old[-1], new[-1]
    old, new = _PIECE.findall(b"".join(old)), _PIECE.findall(b"".join(new))
    if max(len(old), len(new)) > _MAX_PIECES:
        return None
    offsets = [0, *accumulate(map(len, old))]
    delta = [
        # Latin-1 gives each byte a character, so a file in any encoding comes back whole.
        (offsets[start], offsets[end], b"".join(new[first:last]).decode("latin-1"))
        for tag, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes()
        if tag != "equal"
    ]
    return delta if len(ascii(delta)) <= MAX_BYTES else None


def applied(delta: Delta, source: bytes) -> bytes:
    for start, end, text in reversed(delta):
        source = source[:start] + text.encode("latin-1") + source[end:]
    return source
