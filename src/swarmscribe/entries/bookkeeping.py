"""What swarmscribe records about an entry for its own use, and how that is stored."""

from collections.abc import Mapping
from typing import Any

import attrs

PREFIX = "swarmscribe-"
"""The start of each of our keys under an entry's `metadata`."""


@attrs.frozen(kw_only=True)
class Bookkeeping:
    trigger: str = ""
    """The candidate's trigger, where the description is shorter or in other words."""
    also_for: tuple[str, ...] = ()
    """The triggers of repeats, by which the entry is found too."""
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
    """Why it awaits approval, if no setting is the reason."""
    replaces: tuple[str, ...] = ()
    """The entries that approving this one retires."""
    replaced_by: str = ""
    """In a retired entry: the later one that contradicts it."""
    folded_into: str = ""
    """In a retired entry: the one that it repeats."""
    needs: tuple[str, ...] = ()
    """The files and targets that it names, and that the repository had."""
    reviewed: str = ""
    """The digest of the text that a person has kept after it was listed for review."""
    imported: str = attrs.field(default="", metadata={"key": "import"})
    """The digests of the place that it came from, of what was there, and of its text."""
    part_of: str = ""
    """For a section of an imported journal: the digest of that file's place."""
    fields_in_body: bool = False
    """Whether its kind wrote the body, so that the fields are not listed again after it."""
    host_keys: tuple[str, ...] = ()
    """The keys for a coding client that its file had at the top of the frontmatter."""
    manual_only: bool = False
    """Whether one of its other files says that only a person may call for it."""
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
    """The bookkeeping, and the rest of `metadata`. A value that a person has spoiled is unset."""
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
    return tuple(text.splitlines()) if isinstance(default, tuple) else text
