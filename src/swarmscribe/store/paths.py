"""The stored layout, as pure functions of names."""

import re
import unicodedata
from collections.abc import Iterator
from datetime import datetime
from itertools import count
from pathlib import Path

FORMAT_FILE = "format.json"
REPOSITORY_FILE = "repository.json"
CANDIDATES = "candidates"
CANON = "canon"
QUARANTINE = "quarantine"
AWAITING = "awaiting"
SHELVES = (CANON, QUARANTINE, AWAITING)
"""The folders that hold entries, in the order in which a name is looked up."""
SKILL_FILE = "SKILL.md"
PROCESSED = "processed"
CORROBORATIONS = "corroborations"
SET_ASIDE = "set-aside"
HISTORY = "history"
OVERRULED = f"{HISTORY}/overruled"
"""The folder with an empty marker for each candidate whose curation a person has undone."""
BY_COUNTS = "counts-"
"""The prefix of a marker in `OVERRULED` that is for a recipe's entry. It is never pruned."""
WAVES = "waves"
SIGHTINGS = "sightings"
EVALUATIONS = "evaluations"
LEARNED = "learned.jsonl"
SYNCED = "synced.jsonl"
LEDGER = "ledger.jsonl"

_MAX_AGENT_BYTES = 64
_WINDOWS_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")


def check_fingerprint(fingerprint: str, source: str = "fingerprint") -> str:
    if not isinstance(fingerprint, str):
        raise TypeError(f"{source} must be a str, not {type(fingerprint).__name__}")
    if (
        not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}(?<!\.)", fingerprint)
        or is_device_name(fingerprint)
        or fingerprint.lower() == FORMAT_FILE
    ):
        raise ValueError(
            f"{source} {fingerprint!r:.80} cannot name a folder: use up to 64 letters, digits, "
            "'.', '_' and '-', starting with a letter or digit"
        )
    return fingerprint


def is_device_name(name: str) -> bool:
    """Whether Windows reserves this file name."""
    return _WINDOWS_DEVICE.match(name) is not None


def repository_folder(root: Path, fingerprint: str) -> Path:
    return root / check_fingerprint(fingerprint)


def candidates_folder(root: Path, fingerprint: str) -> Path:
    return repository_folder(root, fingerprint) / CANDIDATES


def canon_folder(root: Path, fingerprint: str) -> Path:
    return repository_folder(root, fingerprint) / CANON


def quarantine_folder(root: Path, fingerprint: str) -> Path:
    return repository_folder(root, fingerprint) / QUARANTINE


def index_file(root: Path, fingerprint: str) -> Path:
    return repository_folder(root, fingerprint) / "index-v1.sqlite"


def in_place_index(root: Path, fingerprint: str, name: str) -> Path:
    return repository_folder(root, fingerprint) / f"{name}-v1.sqlite"


def vector_cache(root: Path, fingerprint: str) -> Path:
    return repository_folder(root, fingerprint) / "vectors-v1.sqlite"


def evidence_cache(root: Path, fingerprint: str) -> Path:
    return repository_folder(root, fingerprint) / "evidence-v1.sqlite"


def entry_key(shelf: str, name: str) -> str:
    return f"{shelf}/{name}/{SKILL_FILE}"


def candidate_id(key: str) -> str:
    return key.rpartition("/")[2][: -len(".md")]


def is_candidate_file(name: str) -> bool:
    """Whether a file in the queue is a candidate. Hidden files are temporary, so they are not."""
    return name[-3:].lower() == ".md" and name[0] != "."


def candidate_ids(created_at: datetime, proposed_by: str) -> Iterator[str]:
    """The ids to try for a candidate: one for its own time, then for each later microsecond."""
    name = re.sub(r"[^\w-]+", "-", unicodedata.normalize("NFKC", proposed_by[:1000])).strip("-")
    agent = name.encode()[:_MAX_AGENT_BYTES].decode(errors="ignore") or "agent"
    second = created_at.isoformat()[:19].replace(":", "-")
    return (f"{second}.{micro:06d}Z-{agent}" for micro in count(created_at.microsecond))


def candidate_time(id: str) -> int:
    """The time in a candidate's id, in microseconds since 1970, or 0 if the id has none."""
    day, _, rest = id.partition("T")
    try:
        at = datetime.fromisoformat(f"{day}T{rest[: rest.index('Z') + 1].replace('-', ':')}")
    except ValueError:
        return 0
    return max(0, round(at.timestamp() * 1e6))
