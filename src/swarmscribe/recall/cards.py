"""Cards: what the index stores about each document, so that a search need not open its file."""

from typing import Any, NamedTuple

from ..entries.entry import Entry, bookkeeping, evidence_key, shown_fields, speeds_recovery
from ..entries.host_keys import is_manual
from ..library.succession import written_at
from .quotations import quoted_errors

LIBRARY = "library"
LEARNINGS = "learnings"

_MAX_GIST = 500
_MAX_OPENING = 1000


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
        tuple(dict.fromkeys(filter(None, (*symptoms, *quoted_errors(entry.body))))),
        entry.body[:_MAX_OPENING],
        title,
        tuple(filter(None, (kept.trigger, *kept.also_for))),
        speeds_recovery=source == LIBRARY and speeds_recovery(entry),
        is_favoured=speeds_recovery(entry) and kept.favoured,
        is_manual=is_manual(entry),
        written=written_at(entry),
        knew_a_rival=bool(kept.written),
    )
    values = shown_fields(entry.fields).values()
    about = (entry.description, kept.trigger, *kept.also_for, *entry.tags, *entry.paths, *values)
    return Indexable(card, (entry.name, " ".join(about), entry.body))
