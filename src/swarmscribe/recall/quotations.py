"""The errors that a lesson quotes, read as a tool's own output is. Pure functions."""

from collections.abc import Iterator
from itertools import islice

from .._base.fences import fences
from .._base.patterns import lazy
from ..calls.errors import MAX_LINE, reported_in

_MAX_QUOTED = 12
_MAX_SCANNED = 50_000
_MAX_BLOCK = 4_000
_LEAD = 150

_OUTPUT_LANGUAGES = ("text", "txt", "plain", "console", "log", "output", "term", "sh", "bash")
_ANNOUNCES = lazy(r"(?i)error|fail|symptom|problem|message|stops with|complain|crash|\bsee\b")
# Pieces of an error's words. Most lack their first letter, so that they fit in either case.
_SIGNS = (
    *("rror", "RROR", "ERR", "xception", "atal", "ot found", "denied", "annot ", "ail", "o such"),
    *("nable to", "ould not", "refused"),
)
_QUOTATION = lazy(r'`([^`]++)`|"([^"]++)"|“([^”]++)”')


def quoted_errors(body: str) -> list[str]:
    """The error messages in a body's blocks of output, in quotes, or on lines of their own."""
    found = (line for line in _reported(body[:_MAX_SCANNED]) if " " in line or "-" in line)
    return list(dict.fromkeys(islice(found, _MAX_QUOTED)))


def _reported(body: str) -> Iterator[str]:
    start = 0
    for fence in fences(body) if "```" in body or "~~~" in body else ():
        yield from _in_prose(body[start : fence.start])
        is_announced = _ANNOUNCES.search(body, max(start, fence.start - _LEAD), fence.start)
        block = body[fence.start : fence.end][:_MAX_BLOCK]
        is_output = fence.language.startswith(_OUTPUT_LANGUAGES) or not fence.language
        if "rror: " in block or (is_output and (is_announced or any(s in block for s in _SIGNS))):
            lines = [line.strip() for line in block.splitlines()[1 : -1 if fence.closed else None]]
            shown = [line for line in lines if not line.startswith(("# ", "$ "))]
            yield from reported_in(shown, is_an_error=is_output and bool(is_announced))
        start = fence.end
    yield from _in_prose(body[start:])


def _in_prose(text: str) -> Iterator[str]:
    starts = set()
    for sign in _SIGNS:  # This is many times quicker than a look at each line.
        place = -1
        while (place := text.find(sign, place + 1)) >= 0:
            starts.add(text.rfind("\n", max(0, place - MAX_LINE), place) + 1)
    for start in sorted(starts):
        line = text[start : start + 2 * MAX_LINE].partition("\n")[0]
        for quoted in map("".join, _QUOTATION.findall(line)):
            if " " in quoted:
                yield from reported_in([quoted], is_an_error=quoted.count(" ") > 1)
        if ": " in line or "!" in line:
            cells = line.split("|") if line.startswith("|") else [line]
            yield from reported_in([cell.lstrip(" \t>#*-") for cell in cells], is_an_error=False)
