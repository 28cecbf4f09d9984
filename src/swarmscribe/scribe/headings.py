"""Finding the heading at which an answer goes on after a SKILL CANDIDATE block."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .._base.fences import fences
from .._base.patterns import lazy
from .._base.text import one_line
from .block import declines, is_empty, is_key_line, read_block

_HEADING = re.compile(
    # One # before a lower-case word, or right above a command, is a comment that has no fence.
    r"^(?!#\s(?:[a-z]|.*\n(?:[a-z]|[A-Z_]+=|\$ |\.?/)))(?P<marks>#{1,6})[^\S\n]++\S.*$"
    r"|(?<=\n\n)[^\s>|`-].{0,80}(?<![.:])\n(?P<rule>={3,}+|-{3,}+)[ \t]*+$",
    re.MULTILINE,
)
# What the sections of a lesson are called, and those of an agent's report on its work.
_OF_A_LESSON = lazy(
    r"(?i)(?:\d+[.)] )?(?:steps?\b.*|when to (?:apply|use).*|how to (?:apply|fix|use)(?: it| this)?"
    r"|caveats?|gotchas?|pitfalls?|workaround|examples?|usage|procedure)\W*"
)
_OF_A_REPORT = lazy(
    r"(?i)(?:(?:final|task|work|test) )?(?:summary.*|report|results?|outcome|conclusion|status"
    r"|answer|changes.*|(?:changed|modified) files|files (?:changed|modified)|what (?:was )?changed"
    r"|next steps|test plan|(?:open )?questions.*|.*\b(?-i:I|[Mm]y|PR)\b.*)\W*"
)


class Extent(NamedTuple):
    """How far a block reaches after its marker, in characters."""

    lesson: int
    """The length of the text that becomes the lesson."""
    removed: int
    """The length of the text that is taken out of the answer. It is less than `lesson` if a
    section could belong to either, since that section then stays in both."""


def extent_of(text: str, marker_level: int) -> Extent:
    """How far a block goes. Only a heading of a higher level than its marker can end it.

    A heading such as "Steps" goes on with the lesson, and one such as "Summary" with the answer.
    The text under any other heading is kept in both, since a wrong guess would lose it.
    """
    first = _first_outer_heading(text, marker_level)
    proposal = read_block(text[:first]) if first < len(text) else None
    if proposal is None or is_empty(proposal.body):
        return Extent(first, first)
    lesson = removed = len(text)
    for heading in _headings(text):
        if heading.start() >= first and _level(heading) < marker_level:
            title = one_line(heading[0].partition("\n")[0], 200).lstrip("#*_ ")
            if _OF_A_LESSON.fullmatch(title):
                lesson = len(text)  # An earlier "Result", say, was a part of it too.
                continue
            removed = min(removed, heading.start())
            if _OF_A_REPORT.fullmatch(title):
                lesson = min(lesson, heading.start())
    # A block whose trigger stands last cannot go on.
    return Extent(lesson, removed) if read_block(text[:lesson]) else Extent(first, first)


def _first_outer_heading(text: str, marker_level: int) -> int:
    """The place of the first heading above the marker's level, or else the end of the text.

    If the body opens with such a heading, only a still higher one counts.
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
