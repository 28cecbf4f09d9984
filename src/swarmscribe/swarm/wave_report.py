"""The report that `Run.end_wave` returns, and the summary of the wave that it queues."""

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
    """What happened in one wave of one run, as `Run.end_wave` returns it.

    Its `str()` is meant for a log. The first line is like `scribe: candidates=2, queue=7, drops=0`.
    Lines for `skills`, `trials` and `failures` follow where there is something to report.

    Attributes:
        wave: The wave's number.
        candidates: The number of candidates that this run queued in this wave, in any process. It
            includes the wave's own summary.
        queue: The number of candidates from all runs that the queue held when the wave ended,
            before curation.
        drops: The number of candidates that a full queue refused in this wave. If there are any,
            `Run.end_wave` logs one warning that names `capacity`.
        failures: The number of other failures in this wave, for each `Reason` that occurred. If a
            broken root kept a failure from being recorded, only the process that met it counts it.
        skills: What curation did in this wave, including any curation of a full queue during it. It
            is None if curation was off or failed, and made no such earlier change.
        verdicts: The changes that the trials made to entries when the wave ended.
    """

    wave: int
    candidates: int
    queue: int
    drops: int
    failures: dict[Reason, int] = attrs.field(factory=dict, hash=False)

    skills: Report | None = None
    verdicts: tuple[Change, ...] = ()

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
    """Encode a change for the wave's log, so that the report includes curation during the wave."""
    return json.dumps(attrs.asdict(change), default=str)


def earlier_changes(lines: Iterable[str]) -> tuple[Change, ...]:
    changes = []
    for line in lines:
        # The log also has one-word lines for the counts, and may have half-written ones.
        with suppress(ValueError, LookupError, TypeError):
            changes.append(as_change(json_object(line, "the line")))
    return tuple(changes)


def outcome(passed: bool | None) -> str:
    return "unverified" if passed is None else "passed" if passed else "failed"


def summary(objective: object, files_changed: Iterable[object] | None, passed: bool | None) -> str:
    """Describe a wave in one line. Each part is cut separately, so that all three always appear."""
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
    return one_line(redact(normalise(str(value))))
