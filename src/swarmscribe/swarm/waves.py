"""The work between tasks: making room in the queue, and ending a wave."""

import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Self

import attrs

from .._base import arguments
from .._base.disk import StrPath, json_object
from .._base.failures import ModelError, Reason, UnavailableError
from .._base.redaction import redact
from .._base.reporting import log
from .._base.text import normalise, one_line, shorten
from ..candidates.model import as_wave
from ..entries.changes import Change, ChangeAction, Report
from ..events import VerdictReached
from ..library.ledger import as_change
from ..recall.catalog import Catalog
from ..scribe.queue import Writer
from ..scribe.shield import QUEUED, Shield
from ..store.interface import Store
from ..trials import verdicts
from ..trials.replay import catches_up
from .curating import Curating
from .settings import Settings

MAX_SUMMARY = 800
_MAX_OBJECTIVE = 300
_MAX_FILES = 100_000
_ALWAYS_COUNTED = ("promoted", "corroborated", "rejected")

QUICK_SECONDS = 5.0
"""The time limit for curation, or for waiting on a suspended curator, while an agent waits."""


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


@attrs.frozen
class Waves:
    settings: Settings
    curating: Curating
    shield: Shield

    @classmethod
    def of(cls, settings: Settings, store: Store, catalog: Catalog, shield: Shield) -> Self:
        rules = settings.require_approval, settings.allow_installs
        return cls(
            settings, Curating(store, catalog, *rules, shield, settings.standing_notes), shield
        )

    def record_outcome(self, task_id: str, passed: bool, cost: float | None) -> None:
        store, location = self.curating.store, self.curating.catalog.location
        verdicts.report_outcome(store, location, task_id, self.settings.run_id, passed, cost)

    def make_room(self, wave: int) -> bool:
        """Curate a full queue. Returns False if that made no room and a retry would not either."""
        try:
            if not self._catches_up(time.monotonic() + self._quick):
                return True
            # Other writers refill the queue while we wait for the lock, so the wait is not taken
            # from the time for curation.
            report = self.curating.drain(
                None, self._quick, wave=wave, counts_waiting=False, with_notes=False
            )
        except Exception as error:
            self.shield.report(error, "curate a full queue", wave)
            # A retry is useful if the server is unavailable, since it spools the candidate.
            return isinstance(error, UnavailableError)
        for change in report.changes:
            if change.id:
                self.shield.count(_change_line(change), wave)
        is_stuck = report.counts.keys() == {ChangeAction.SKIPPED}
        return not is_stuck or self.curating.catalog.is_building

    def curate_quickly(self) -> Report:
        has_queue, until = bool(self.curating.store.queued()), time.monotonic() + self._quick
        if (has_queue or self.settings.trials) and not self._catches_up(until):
            return Report(())
        decided = self._judge(0) if self.settings.trials else ()
        left = until - time.monotonic()
        curated = self._curate(0, left) if has_queue else self.curating.update_notes(left)
        return Report(decided + curated.changes)

    def end(
        self,
        writer: Writer,
        wave: int,
        objective: str,
        files_changed: Iterable[StrPath],
        passed: bool | None,
        curate: bool,
    ) -> WaveReport:
        attempt = self.shield.attempt
        number = attempt("read a wave's number", 0, 0, lambda: as_wave(wave))
        verdict = attempt("read a verdict", number, None, lambda: arguments.outcome(passed))
        if not (curate := attempt("read curate", number, False, lambda: bool(curate))):
            writer = attrs.evolve(writer, make_room=None)
        writer.propose(
            "heuristic",
            provenance=True,
            proposed_by="scribe",
            wave=number,
            trigger=f"wave-{number} {_outcome(verdict)}",
            body=attempt(
                "summarise a wave",
                number,
                summary("", (), verdict),
                lambda: summary(objective, files_changed, verdict),
            ),
        )
        queue = attempt("count the queue", number, 0, lambda: len(writer.store.queued()))
        decided = self._judge(number)
        skills = None
        if curate:
            with self.shield.around("curate", number):
                skills = self._curate(number, self.settings.curate_timeout)
        return self._report(number, queue, decided, skills)

    @property
    def _quick(self) -> float:
        return min(self.settings.curate_timeout, QUICK_SECONDS)

    def _catches_up(self, until: float) -> bool:
        """Verdicts and curation need all of the evidence, which may take several calls to read."""
        return catches_up(self.curating.store, self.curating.catalog.location, until)

    def _curate(self, wave: int, seconds: float) -> Report:
        report = self.curating.drain(self.settings.curator, seconds, wave=wave)
        for change in report.changes:
            if change.action is ChangeAction.FAILED:
                self.shield.absorb(ModelError(change.why), "curate with the model", wave)
        return report

    def _judge(self, wave: int) -> tuple[Change, ...]:
        decided: tuple[Change, ...] = self.shield.attempt(
            "judge the trials",
            wave,
            (),
            lambda: verdicts.carry_out(self.curating.store, self.curating.catalog),
        )
        for change in decided:
            self.shield.hooks.emit(
                VerdictReached(
                    run_id=self.settings.run_id,
                    wave=wave,
                    action=change.action,
                    entry=change.name,
                    change_id=change.id,
                )
            )
        return decided

    def _report(
        self, wave: int, queue: int, decided: tuple[Change, ...], skills: Report | None
    ) -> WaveReport:
        tally, run_id = self.shield.tally, self.settings.run_id
        try:
            lines = tally.logged(run_id, wave)
        except Exception as error:
            tally.count_here(run_id, wave, self.shield.report(error, "read a wave's counts", wave))
            lines = tally.unlogged(run_id, wave)
        else:
            lines += tally.unlogged(run_id, wave)
        if (earlier := _earlier_changes(lines)) or skills:
            skills = Report(earlier + (skills.changes if skills else ()))
        report = WaveReport(
            wave=wave,
            candidates=lines[QUEUED],
            queue=queue,
            drops=lines.pop(Reason.QUEUE_FULL, 0),
            failures={reason: lines[reason] for reason in Reason if lines[reason]},
            skills=skills,
            verdicts=decided,
        )
        log.info("%s", report)
        if report.drops:
            log.warning(
                "wave %d lost %d candidates to a full queue: drain it, or raise capacity (now %d)",
                wave,
                report.drops,
                self.settings.capacity,
            )
        return report


def _change_line(change: Change) -> str:
    """Encode a change for the wave's log, so that the report includes curation during the wave."""
    return json.dumps(attrs.asdict(change), default=str)


def _earlier_changes(lines: Iterable[str]) -> tuple[Change, ...]:
    changes = []
    for line in lines:
        # The log also has one-word lines for the counts, and may have half-written ones.
        with suppress(ValueError, LookupError, TypeError):
            changes.append(as_change(json_object(line, "the line")))
    return tuple(changes)


def _outcome(passed: bool | None) -> str:
    return "unverified" if passed is None else "passed" if passed else "failed"


def summary(objective: object, files_changed: Iterable[object] | None, passed: bool | None) -> str:
    """Describe a wave in one line. Each part is cut separately, so that all three always appear."""
    if isinstance(files_changed, str | bytes | os.PathLike):
        files_changed = [files_changed]
    files = [] if files_changed is None else list(islice(files_changed, _MAX_FILES))
    head = f"Objective: {shorten(_clean(objective or ''), _MAX_OBJECTIVE) or 'none given'}"
    head += f" | Files changed ({len(files)}): "
    tail = f" | Verifier: {_outcome(passed)}"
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
