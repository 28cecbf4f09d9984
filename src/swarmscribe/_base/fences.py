"""Markdown code fences, found in one pass without parsing the rest of the document."""

import re
from collections.abc import Iterator
from typing import NamedTuple

FENCE_LINE = re.compile(
    r"^(?P<lead>[ \t]*+(?:(?:[-*+]|\d{1,9}[.)])[ \t]++|>[ \t]*+)*+)"
    r"(?P<mark>`{3,}+(?=[^`\n]*+$)|~{3,}+)(?P<info>.*)$",
    re.MULTILINE,
)
_LIST_ITEM = re.compile(r"[ \t]*(?:[-*+]|\d{1,9}[.)])[ \t]")
# A fence also ends where the list item or quotation that holds it does.
_AFTER_LIST = re.compile(r"\n(?= ?\S)")
_AFTER_QUOTE = re.compile(r"\n(?![ \t]*+>)")


class Fence(NamedTuple):
    """A fenced block, by offsets into its text."""

    start: int
    end: int
    language: str
    closed: bool
    closer: str
    """A line that closes this block, inside the same list item or quotation."""


def closes(opener: re.Match[str], line: re.Match[str]) -> bool:
    """Whether one `FENCE_LINE` match ends the block that another began."""
    lead, opener_lead = line["lead"], opener["lead"]
    return (
        line["mark"].startswith(opener["mark"])
        and not line["info"].strip()
        and not lead.strip(" \t>")
        and lead.count(">") == opener_lead.count(">")
        and len(lead.expandtabs(4)) <= len(opener_lead.expandtabs(4)) + 3
    )


def fences(text: str) -> Iterator[Fence]:
    """The fenced blocks of `text`, in order. Only the last can be unclosed."""
    opener, outside, checked = None, None, 0
    for line in FENCE_LINE.finditer(text):
        if opener and outside and (left := outside.search(text, checked, line.end())):
            yield _fence(opener, left.start(), closed=True)
            opener = None
        checked = line.end()
        if opener is None:
            lead = line["lead"].expandtabs(4)
            in_list = (
                bool(lead) and ">" not in lead and (bool(lead.strip()) or _in_list(text, line))
            )
            if len(lead) < 4 or in_list or ">" in lead:  # Otherwise it is indented code.
                opener = line
                outside = _AFTER_LIST if in_list else _AFTER_QUOTE if ">" in lead else None
        elif closes(opener, line):
            yield _fence(opener, line.end(), closed=True)
            opener = None
    if opener is not None:
        left = outside.search(text, checked) if outside else None
        yield _fence(opener, left.start() if left else len(text), closed=left is not None)


def _in_list(text: str, line: re.Match[str]) -> bool:
    for above in reversed(text[max(0, line.start() - 500) : line.start()].split("\n")):
        if _LIST_ITEM.match(above):
            return True
        if above[:1].strip():
            return False
    return line.start() > 500


def _fence(opener: re.Match[str], end: int, *, closed: bool) -> Fence:
    language = next(iter(opener["info"].split()), "").lower()
    closer = re.sub(r"[^>\t]", " ", opener["lead"]) + opener["mark"]
    return Fence(opener.start(), end, language, closed, closer)
