"""The work between tasks: making room in the queue, and ending a wave."""

from collections.abc import Iterable

import attrs

from .._base import arguments
from .._base.failures import ModelError, Reason, UnavailableError, log
from .._base.files import StrPath
from ..candidates.model import as_wave
from ..entries.changes import Change, ChangeAction, Report
from ..events import VerdictReached
from ..scribe.shield import Shield
from ..scribe.tally import QUEUED
from ..scribe.writer import Writer
from .curating import Curating
from .settings import Settings
from .wave_report import WaveReport, change_line, earlier_changes, outcome, summary

QUICK_SECONDS = 5.0
"""The time limit for curation, or for waiting on a suspended curator, while an agent waits."""


@attrs.frozen
class Waves:
    settings: Settings
    curating: Curating
    shield: Shield

    def make_room(self, wave: int) -> bool:
        """Curate a full queue. Returns False if that made no room and a retry would not either."""
        try:
            # Other writers refill the queue while we wait for the lock, so the wait is not taken
            # from the time for curation.
            report = self.curating.drain(None, self._quick, wave=wave, counts_waiting=False)
        except Exception as error:
            self.shield.report(error, "curate a full queue", wave)
            # A retry is useful if the server is unavailable, since it spools the candidate.
            return isinstance(error, UnavailableError)
        for change in report.changes:
            if change.id:
                self.shield.count(change_line(change), wave)
        is_stuck = report.counts.keys() == {ChangeAction.SKIPPED}
        return not is_stuck or self.curating.parts.catalog.is_building

    def curate_quickly(self) -> Report:
        decided = self._judge(0) if self.settings.trials else ()
        has_queue = self.curating.parts.store.queued()
        return Report(decided + (self._curate(0, self._quick).changes if has_queue else ()))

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
            trigger=f"wave-{number} {outcome(verdict)}",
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

    def _curate(self, wave: int, seconds: float) -> Report:
        report = self.curating.drain(self.settings.curator, seconds, wave=wave)
        for change in report.changes:
            if change.action is ChangeAction.FAILED:
                self.shield.absorb(ModelError(change.why), "curate with the model", wave)
        return report

    def _judge(self, wave: int) -> tuple[Change, ...]:
        from . import verdicts  # Here, so that a process that only briefs does not load it.

        decided: tuple[Change, ...] = self.shield.attempt(
            "judge the trials", wave, (), lambda: verdicts.carry_out(self.curating.parts)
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
        if (earlier := earlier_changes(lines)) or skills:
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
