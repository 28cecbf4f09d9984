"""What is said of a wave when it ends."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

import attrs

from .._base.failures import Reason
from .._base.files import json_object
from .._base.redaction import redact
from .._base.text import normalise, one_line, shorten
from ..entries.changes import Change, Report
from ..library.ledger import as_change

MAX_SUMMARY = 800
_MAX_OBJECTIVE = 300
_MAX_FILES = 100_000
_ALWAYS_COUNTED = ("promoted", "corroborated", "rejected")


@attrs.frozen(kw_only=True)
class WaveReport:
    """Counts for one wave of one run. Its `str()` is the line to log."""

    wave: int
    candidates: int
    """Queued in this wave, its provenance summary included."""
    queue: int
    """In the queue from every run, as the wave ended and before curation."""
    drops: int
    """Refused in this wave because the queue was full."""
    failures: dict[Reason, int] = attrs.field(factory=dict, hash=False)
    """Everything else that went wrong in this wave, by reason."""

    skills: Report | None = None
    """What curation did in this wave. None if it was not asked for, or failed."""
    verdicts: tuple[Change, ...] = ()
    """What the trials changed as the wave ended."""

    def __str__(self) -> str:
        lines = [f"scribe: candidates={self.candidates}, queue={self.queue}, drops={self.drops}"]
        if self.skills is not None:
            counts = {**dict.fromkeys(_ALWAYS_COUNTED, 0), **self.skills.counts}
            lines.append("skills: " + ", ".join(f"{action}={n}" for action, n in counts.items()))
        if self.verdicts:
            counts = Report(self.verdicts).counts
            lines.append("trials: " + ", ".join(f"{action}={n}" for action, n in counts.items()))
        if self.failures:
            lines.append("failures: " + ", ".join(f"{k}={n}" for k, n in self.failures.items()))
        return "\n".join(lines)


def change_line(change: Change) -> str:
    """For the wave's log: what was done when a full queue was curated."""
    return json.dumps(attrs.asdict(change), default=str)


def earlier_changes(lines: Iterable[str]) -> tuple[Change, ...]:
    changes = []
    for line in lines:
        with suppress(ValueError, LookupError, TypeError):  # Counted words, and torn lines.
            changes.append(as_change(json_object(line, "the line")))
    return tuple(changes)


def outcome(passed: bool | None) -> str:
    return "unverified" if passed is None else "passed" if passed else "failed"


def summary(objective: object, files_changed: Iterable[object] | None, passed: bool | None) -> str:
    """One line in which a long objective or file list crowds out neither of the other parts."""
    if isinstance(files_changed, str | bytes | os.PathLike):
        files_changed = [files_changed]
    files = [] if files_changed is None else list(islice(files_changed, _MAX_FILES))
    head = f"Objective: {shorten(_clean(objective or ''), _MAX_OBJECTIVE) or 'none given'}"
    head += f" | Files changed ({len(files)}): "
    tail = f" | Verifier: {outcome(passed)}"
    room = MAX_SUMMARY - len(head) - len(tail) - len(f", and {len(files)} more")
    names: list[str] = []
    for file in files:
        name = shorten(_clean(os.fsdecode(file) if isinstance(file, bytes) else file), 200)
        if (room := room - len(name) - len(", ")) < 0:
            names.append(f"and {len(files) - len(names)} more")
            break
        names.append(name)
    return head + (", ".join(names) or "none") + tail


def _clean(value: object) -> str:
    # Redacted here, before the cut, so that the scribe's own pass cannot lengthen the line.
    return redact(one_line(normalise(str(value)[:10_000])))
