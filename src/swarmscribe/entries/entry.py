"""An entry of the library."""

import hashlib
import json
from collections.abc import Mapping
from enum import StrEnum
from typing import Any

import attrs

from .._base.text import shorten
from .bookkeeping import Bookkeeping

MAX_CURATED_BYTES = 15_360
MAX_ENTRY_BODY_BYTES = 1024 * 1024
MAX_DOCUMENT_BYTES = 6 * MAX_ENTRY_BODY_BYTES
"""The limit for a SKILL.md. It has room for the largest body and frontmatter, even in UTF-16."""
MAX_REFERENCE_BYTES = 16 * 1024 * 1024
MAX_DESCRIPTION = 1024

_MAX_FIELD_SHOWN = 1000


class Status(StrEnum):
    """How far an entry is trusted. Each member equals its name in lower case.

    Attributes:
        TRIAL: The entry has not yet been shown to raise the pass rate. Every promoted candidate
            starts with this status.
        PROVEN: A trial or an evaluation has shown that the entry raises the pass rate.
        TRUSTED: A person imported the entry, pinned it, or put it in the `canon/` folder.
        QUARANTINED: The entry is retired. It is kept, but is in no prompt, search or default
            export.
    """

    TRIAL = "trial"
    PROVEN = "proven"
    TRUSTED = "trusted"
    QUARANTINED = "quarantined"


@attrs.frozen(kw_only=True)
class Entry:
    """A skill in the library, as it was when it was read.

    Attributes:
        name: The entry's name, which is also that of its folder.
        description: When the entry applies. For a promoted candidate, this is usually its trigger.
        body: The lesson itself, in markdown.
        status: How far the entry is trusted.
        version: A number that starts at 1, and goes up when a curator, a review, an import or a
            sync rewrites the entry. Editing the file by hand does not change it.
        kind: The kind of the candidate that the entry was made from, such as `"tool-recipe"`.
        tags: Further words by which a search finds the entry.
        paths: The files, or glob patterns, that the entry is about. It is found by these too.
        required_tools: The tools that an agent must have to be briefed on the entry.
        candidates: The ids of the candidates that proposed, repeated or patched the entry. The
            first and the latest 19 are kept, here and in `agents` and `runs`.
        agents: The agents that proposed those candidates.
        runs: The ids of the runs in which those candidates were proposed.
        fields: The values of the fields that the candidate's kind adds, as JSON-like data.
    """

    name: str
    description: str
    body: str
    status: Status
    version: int = 1
    kind: str = "skill"
    tags: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    required_tools: tuple[str, ...] = ()
    candidates: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    runs: tuple[str, ...] = ()
    fields: Mapping[str, Any] = attrs.field(factory=dict, hash=False)
    _bookkeeping: Bookkeeping = attrs.field(default=Bookkeeping(), repr=False, alias="_bookkeeping")
    # The Agent Skills keys that are kept but not used, and other tools' keys under `metadata`.
    _standard: tuple[tuple[str, str], ...] = attrs.field(default=(), repr=False, alias="_standard")
    _metadata: tuple[tuple[str, str], ...] = attrs.field(default=(), repr=False, alias="_metadata")


# These are functions, because a member of `Entry` would be public for ever.


def bookkeeping(entry: Entry) -> Bookkeeping:
    return entry._bookkeeping


def with_bookkeeping(entry: Entry, **changes: Any) -> Entry:
    return attrs.evolve(entry, _bookkeeping=attrs.evolve(entry._bookkeeping, **changes))


def carried(entry: Entry) -> dict[str, str]:
    """The keys of an entry's file that swarmscribe keeps but does not manage."""
    return dict(entry._metadata)


def with_carried(entry: Entry, keys: Mapping[str, str]) -> Entry:
    return attrs.evolve(entry, _metadata=tuple(keys.items()))


def standard_keys(entry: Entry) -> dict[str, str]:
    """The Agent Skills keys of an entry's file other than its name, description and metadata."""
    return dict(entry._standard)


def field_text(value: object) -> str:
    """A field's value as one would write it in a sentence."""
    if isinstance(value, list) and not any(isinstance(item, list | dict) for item in value):
        return ", ".join(map(field_text, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def shown_fields(fields: Mapping[str, Any]) -> dict[str, str]:
    """Each field that has a value, as one line of bounded length."""
    lines = {
        name: shorten(field_text(value), _MAX_FIELD_SHOWN)
        for name, value in fields.items()
        if value is not None
    }
    return {name: line for name, line in lines.items() if line}


def full_text(entry: Entry) -> str:
    """What an agent reads: the body, and then a line for each field."""
    fields = {} if entry._bookkeeping.fields_in_body else shown_fields(entry.fields)
    lines = "\n".join(f"{name}: {line}" for name, line in fields.items())
    return f"{entry.body}\n\n{lines}" if lines else entry.body


def fields_key(entry: Entry) -> str:
    """Text that is equal for equal fields, in whatever order they are."""
    return json.dumps(dict(entry.fields), sort_keys=True)


def digest(*parts: str | bytes) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="replace") if isinstance(part, str) else part
        hashed.update(b"%d:%b" % (len(data), data))
    return hashed.hexdigest()[:16]


def text_digest(entry: Entry) -> str:
    """A hash of the description, the body and the fields, which are all that an agent reads."""
    return digest(entry.description, entry.body, *([fields_key(entry)] if entry.fields else ()))


def evidence_key(entry: Entry) -> str:
    """The key under which trials record an entry's outcomes.

    It changes with the text and each time that the entry leaves quarantine, so a new trial starts.
    """
    restores = entry._bookkeeping.restores
    return text_digest(entry) + (f".{restores}" if restores else "")


def is_held(entry: Entry) -> bool:
    """Whether trials keep this text from agents until a person decides on it."""
    key = entry._bookkeeping.held
    return bool(key) and key == evidence_key(entry) and entry.status is not Status.TRUSTED


def has_outdated_proof(entry: Entry) -> bool:
    """Whether an entry is marked as proven, and its text has been edited since the proof."""
    proven_for = entry._bookkeeping.proven_for
    return entry.status is Status.PROVEN and proven_for not in ("", text_digest(entry))


def speeds_recovery(entry: Entry) -> bool:
    """Whether trials have found that this text gets agents past an error sooner."""
    key = entry._bookkeeping.speeds_recovery
    return bool(key) and key == evidence_key(entry)


def restored(entry: Entry, status: Status) -> Entry:
    return attrs.evolve(
        with_bookkeeping(entry, restores=entry._bookkeeping.restores + 1), status=status
    )
