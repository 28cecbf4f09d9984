"""An entry of the library."""

import hashlib
from enum import StrEnum
from typing import Self

import attrs

MAX_CURATED_BYTES = 15_360
MAX_ENTRY_BODY_BYTES = 1024 * 1024
MAX_DOCUMENT_BYTES = 6 * MAX_ENTRY_BODY_BYTES
"""Room for the largest body and frontmatter, even in UTF-16."""
MAX_REFERENCE_BYTES = 16 * 1024 * 1024
MAX_DESCRIPTION = 1024

PREFIX = "swarmscribe-"


class Status(StrEnum):
    TRIAL = "trial"
    """Curated, and not yet shown to help."""
    PROVEN = "proven"
    TRUSTED = "trusted"
    """Imported or pinned by a person."""
    QUARANTINED = "quarantined"


@attrs.frozen(kw_only=True)
class Entry:
    """A skill in the library, as it was when it was read."""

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
    # The Agent Skills keys that we only carry, and the rest of `metadata`.
    _standard: tuple[tuple[str, str], ...] = attrs.field(default=(), repr=False, alias="_standard")
    _metadata: tuple[tuple[str, str], ...] = attrs.field(default=(), repr=False, alias="_metadata")

    def _note(self, name: str) -> str:
        """A piece of our own bookkeeping."""
        return dict(self._metadata).get(PREFIX + name, "")

    def _number(self, name: str) -> int:
        return whole_number(self._note(name), 0)

    def _noting(self, name: str, value: object) -> Self:
        """This entry with a note set, or removed if `value` is empty."""
        metadata = dict(self._metadata) | {PREFIX + name: str(value)}
        if value == "":
            del metadata[PREFIX + name]
        return attrs.evolve(self, _metadata=tuple(metadata.items()))


def whole_number(text: str, default: int) -> int:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 18 else default


def digest(*parts: str | bytes) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="replace") if isinstance(part, str) else part
        hashed.update(b"%d:%b" % (len(data), data))
    return hashed.hexdigest()[:16]


def text_digest(entry: Entry) -> str:
    """Changes with what an agent would read, and with nothing else."""
    return digest(entry.description, entry.body)


def evidence_key(entry: Entry) -> str:
    """Changes with the text, and each time that the entry leaves quarantine."""
    restores = entry._number("restores")
    return text_digest(entry) + (f".{restores}" if restores else "")


def is_held(entry: Entry) -> bool:
    """Whether trials keep this text from agents until a person decides on it."""
    key = entry._note("held")
    return bool(key) and key == evidence_key(entry) and entry.status is not Status.TRUSTED


def restored(entry: Entry, status: Status) -> Entry:
    return attrs.evolve(entry._noting("restores", entry._number("restores") + 1), status=status)
