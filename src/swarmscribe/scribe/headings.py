"""Finding the heading at which an answer goes on after a SKILL CANDIDATE block."""

import re
from collections.abc import Iterator

from .._base.fences import fences
from .block import declines, is_key_line, read_block

_HEADING = re.compile(
    # One # before a lower-case word, or right above a command, is a comment that has no fence.
    r"^(?!#\s(?:[a-z]|.*\n(?:[a-z]|[A-Z_]+=|\$ |\.?/)))(?P<marks>#{1,6})[^\S\n]++\S.*$"
    r"|(?<=\n\n)[^\s>|`-].{0,80}(?<![.:])\n(?P<rule>={3,}+|-{3,}+)[ \t]*+$",
    re.MULTILINE,
)


def block_length(text: str, marker_level: int) -> int:
    """The number of characters after a marker that belong to its block.

    The block ends at a heading of a higher level than the marker. If the body opens with such a
    heading, that heading is part of the body, and only a still higher one ends the block.
    """
    level = marker_level
    for heading in _headings(text):
        if (own := _level(heading)) < level and not is_key_line(heading[0]):
            before = text[: heading.start()]
            proposal = read_block(before)
            if proposal.body if proposal else before.strip() and declines(before):
                # The body's first heading may stand on the line of `body:`.
                opening = proposal and re.match(r"#{1,6}(?=\s)", proposal.body)
                if not opening or own < len(opening[0]):
                    return heading.start()
            level = own
    return len(text)


def _level(heading: re.Match[str]) -> int:
    return len(heading["marks"]) if heading["marks"] else 1 + (heading["rule"][0] == "-")


def _headings(text: str) -> Iterator[re.Match[str]]:
    """Find the headings that are outside fenced code."""
    if _HEADING.search(text):
        position = 0
        for fence in fences(text):
            yield from _HEADING.finditer(text, position, fence.start)
            position = fence.end
        yield from _HEADING.finditer(text, position)
