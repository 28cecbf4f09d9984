"""What swarmscribe records about an entry for its own use, and how that is stored."""

import re
from collections.abc import Mapping
from typing import Any

import attrs

PREFIX = "swarmscribe-"
"""The start of each of our keys under an entry's `metadata`."""


@attrs.frozen(kw_only=True)
class Bookkeeping:
    """The private fields of an entry.

    A "request" is a change to an existing entry, stored in `awaiting/` until a person approves it.
    """

    trigger: str = ""
    """The candidate's trigger, where the description is shorter or in other words."""
    also_for: tuple[str, ...] = ()
    """The triggers of repeats, by which the entry is found too."""
    repeats: tuple[str, ...] = ()
    """The repeats' own texts. Each is a trigger, and then a body whose lines are indented."""
    written: int = 0
    """When it was imported or proposed, in microseconds since 1970. See `succession.written_at`."""
    corroborations: int = 0
    restores: int = 0
    """How often the entry has left quarantine."""
    was: str = ""
    """The status that a quarantined entry gets back, if that is not `trial`."""
    proven_for: str = ""
    """The digest of the text that was proven."""
    speeds_recovery: str = ""
    """The evidence key of the text that was found to speed recovery."""
    favoured: bool = False
    """Whether that text is offered to most tasks while it is still on trial."""
    held: str = ""
    """The evidence key of the text that trials put on hold."""
    patches: str = ""
    """In a request that awaits approval: the digest of the text that it would change."""
    patches_file: str = ""
    """In such a request: the digest of that entry's whole file."""
    is_whole: bool = False
    """In such a request: whether it is a whole entry from a sync, with its own files and status."""
    patched_by: str = ""
    """The candidate from which a curator last changed the text."""
    retires: str = ""
    """In a request to quarantine an entry: the reason."""
    waits: str = ""
    """Why the entry awaits approval, unless the only reason is `require_approval`."""
    replaces: tuple[str, ...] = ()
    """The entries that approving this one retires."""
    replaced_by: str = ""
    """In a retired entry: the one that took its place."""
    folded_into: str = ""
    """In a retired entry: the one that it repeats."""
    needs: tuple[str, ...] = ()
    """The files and targets that the lesson names, and that the repository had at the time."""
    reviewed: str = ""
    """The digest of the text that a person has kept after it was listed for review."""
    imported: str = attrs.field(default="", metadata={"key": "import"})
    """Three digests from its import: of the source's path, of its content, and of the text."""
    part_of: str = ""
    """For a section of an imported journal: the digest of that file's path."""
    fields_in_body: bool = False
    """Whether its kind wrote the body, so that the fields are not listed again after it."""
    host_keys: tuple[str, ...] = ()
    """The keys for a coding client that its file had at the top of the frontmatter."""
    manual_only: bool = False
    """Whether one of its other files says that only a person may invoke the skill."""
    executable: tuple[str, ...] = ()
    """Its files that are executable although they do not begin with `#!`."""
    inert: tuple[str, ...] = ()
    """Its files that are not executable although they begin with `#!`."""
    harms: bool = False
    """In a retired entry: whether a trial or an evaluation is the reason."""
    synced: bool = False
    """Whether its text came from a folder that a team shares."""


_FIELDS = {
    PREFIX + field.metadata.get("key", field.name.replace("_", "-")): field
    for field in attrs.fields(Bookkeeping)
}


def to_metadata(kept: Bookkeeping) -> dict[str, str]:
    """The fields that are set, as text, which is all that `metadata` may hold."""
    values = {key: getattr(kept, field.name) for key, field in _FIELDS.items()}
    return {key: _as_text(value) for key, value in values.items() if value}


def from_metadata(metadata: Mapping[str, str]) -> tuple[Bookkeeping, dict[str, str]]:
    """Split `metadata` into the bookkeeping and the rest. A malformed value counts as unset."""
    known = {f.name: _as(f.default, metadata[key]) for key, f in _FIELDS.items() if key in metadata}
    return Bookkeeping(**known), {k: v for k, v in metadata.items() if k not in _FIELDS}


def whole_number(text: str, default: int) -> int:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 18 else default


def _as_text(value: object) -> str:
    if isinstance(value, tuple):
        return "\n".join(value)
    return "true" if value is True else str(value)


def _as(default: object, text: str) -> Any:
    if isinstance(default, bool):
        return text == "true"
    if isinstance(default, int):
        return whole_number(text, 0)
    if isinstance(default, tuple):  # An indented line belongs to the item above it.
        return tuple(filter(None, re.split(r"\n(?! )", text)))
    return text
