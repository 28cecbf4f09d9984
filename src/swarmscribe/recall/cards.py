"""Cards: what the index stores about each document, so that a search need not open its file.

A card holds the errors that its document quotes, and the patterns of the files that it is about.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from .._base.markdown import fences
from .._base.text import lazy
from ..calls.errors import MAX_LINE, reported_in
from ..entries.entry import (
    Entry,
    bookkeeping,
    evidence_key,
    is_manual,
    is_routine,
    shown_fields,
    speeds_recovery,
    stands,
)
from ..library.succession import written_at

LIBRARY = "library"
LEARNINGS = "learnings"

_MAX_GIST = 500
_MAX_OPENING = 1000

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


class Card(NamedTuple):
    key: str
    """Where the document is: a key of the store, or a path."""
    name: str
    description: str = ""
    source: str = LIBRARY
    kind: str = ""
    status: str = ""
    required_tools: tuple[str, ...] = ()
    evidence_key: str = ""
    in_use: bool = False
    """Whether agents may be shown it."""
    paths: tuple[str, ...] = ()
    symptoms: tuple[str, ...] = ()
    """The texts that errors are compared with: its description, triggers and quoted errors."""
    opening: str = ""
    """The start of its body."""
    title: str = ""
    """The name in its file, with spaces in place of hyphens."""
    triggers: tuple[str, ...] = ()
    summary: tuple[str, ...] = ()
    """For one of the repository's learnings: what a briefing shows of it."""
    needs: tuple[str, ...] = ()
    """For an entry of the library: the files and targets without which it is stale."""
    origin: str = ""
    """For a library entry: the candidate that wrote its text. Empty once a person has vouched."""

    speeds_recovery: bool = False
    is_favoured: bool = False
    """Whether most tasks are offered it although it is on trial."""
    file_digest: str = ""
    """The digest of a library entry's file. While it matches, the entry's text can be taken from
    the file without parsing it. It is empty if the file's bytes do not hold the body as it is."""
    body_span: tuple[int, int] = (0, 0)
    """Where in those bytes the body starts and ends."""
    ending: str = ""
    """The lines for the entry's fields, which an agent reads after the body."""
    is_manual: bool = False
    """Whether only a person may invoke the skill. If so, agents' searches leave it out."""
    written: int = 0
    """When it was last proposed or imported, in microseconds since 1970, or 0 if not known."""
    knew_a_rival: bool = False
    """Whether its time was stored, as curation does when the entry already has a rival.

    Only then is it known to be later than a shared entry of the same day, which has no exact time.
    """
    is_routine: bool = False
    stands: bool = False
    """Whether it is a standing note or, if it is out of use, one that no routine may repeat."""
    grounds: str = ""
    """The text of its `Grounds`, if it has ever been a standing note."""
    heir: str = ""
    """For a standing note that another entry has replaced: that entry's name."""

    @property
    def gist(self) -> str:
        """Its body, if that is short."""
        return self.opening if len(self.opening) <= _MAX_GIST else ""

    @property
    def digest(self) -> str:
        return self.evidence_key.partition(".")[0]


class Indexable(NamedTuple):
    card: Card
    fields: tuple[str, str, str] = ("", "", "")
    """The text that counts as its name, its description and its body."""
    digest: str = ""
    """The digest of its file's bytes, or "" if the file could not be read."""
    listing: dict[str, Any] | None = None
    """For an entry of the library: what `swarmscribe list` shows of it."""


def indexable(entry: Entry, *, key: str, name: str, source: str, in_use: bool) -> Indexable:
    kept = bookkeeping(entry)
    # A description that was cut from the trigger lacks its last words, which may be the subject.
    is_cut = kept.trigger.startswith(entry.description)
    symptoms = ("" if is_cut else entry.description, kept.trigger, *kept.also_for)
    title = entry.name.replace("-", " ")
    card = Card(
        key,
        name,
        entry.description,
        source,
        entry.kind,
        entry.status.value,
        entry.required_tools,
        evidence_key(entry),
        in_use,
        entry.paths,
        tuple(dict.fromkeys(filter(None, (*symptoms, *_quoted_errors(entry.body))))),
        entry.body[:_MAX_OPENING],
        title,
        tuple(filter(None, (kept.trigger, *kept.also_for))),
        speeds_recovery=source == LIBRARY and speeds_recovery(entry),
        is_favoured=speeds_recovery(entry) and kept.favoured,
        is_manual=is_manual(entry),
        written=written_at(entry),
        knew_a_rival=bool(kept.written),
        is_routine=is_routine(entry),
        stands=stands(entry),
        grounds=kept.grounds,
    )
    if card.is_routine:  # Its few words are in most tasks, and would crowd out the real matches.
        return Indexable(card)
    values = shown_fields(entry.fields).values()
    about = (entry.description, kept.trigger, *kept.also_for, *entry.tags, *entry.paths, *values)
    return Indexable(card, (entry.name, " ".join(about), entry.body))


# The errors that a document quotes.


def _quoted_errors(body: str) -> list[str]:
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
