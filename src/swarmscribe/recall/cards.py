"""What the index knows of a document."""

from typing import NamedTuple

from ..entries.entry import Entry, bookkeeping, evidence_key, shown_fields

LIBRARY = "library"
LEARNINGS = "learnings"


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

    @property
    def digest(self) -> str:
        return self.evidence_key.partition(".")[0]


class Indexable(NamedTuple):
    card: Card
    fields: tuple[str, str, str] = ("", "", "")
    """The text that counts as its name, its description and its body."""


def indexable(entry: Entry, *, key: str, name: str, source: str, in_use: bool) -> Indexable:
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
    )
    kept = bookkeeping(entry)
    values = shown_fields(entry.fields).values()
    about = (entry.description, kept.trigger, *kept.also_for, *entry.tags, *entry.paths, *values)
    return Indexable(card, (entry.name, " ".join(about), entry.body))
