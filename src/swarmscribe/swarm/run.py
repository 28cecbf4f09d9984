"""A swarm's run: tasks in waves."""

import copy
import os
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from .._base import arguments
from .._base.budget import Budget
from .._base.failures import ModelError, Reason, UnavailableError, absorb, log
from .._base.files import StrPath
from .._base.text import normalise
from ..candidates.model import as_wave
from ..curation.model_curator import ModelCurator, check_curator
from ..entries.changes import Change, Report
from ..recall import briefing
from ..scribe.tally import QUEUED
from ..scribe.writer import Scribe
from ..store.interface import AGENT_WAIT
from . import verdicts
from .library import Library
from .task import Task
from .trial import Trial
from .wave import WaveReport, change_event, earlier_changes, outcome, summary

if TYPE_CHECKING:
    from ..reflex import Reflex

T = TypeVar("T")

ROOM_TIMEOUT = 5.0
"""Seconds of curation, or of waiting for a stopped curator, on an agent's path."""


class Run:
    """One run of a swarm on one repository. Share it among threads, or pickle it to processes.

    The constructor raises on a wrong argument and touches no storage. No method raises.
    """

    def __init__(
        self,
        root: StrPath | None = None,
        *,
        repo: StrPath = ".",
        fingerprint: str | None = None,
        run_id: str | None = None,
        propose: bool = False,
        capacity: int = 50,
        curator: ModelCurator | None = None,
        trials: bool = False,
        seed: int | str | None = None,
        task_timeout: float = 6 * 3600.0,
        outcome_timeout: float = 48 * 3600.0,
        curate_timeout: float = 60.0,
        require_approval: bool = False,
        sources: Iterable[StrPath] = (),
        reflex: "Reflex | None" = None,
    ) -> None:
        if run_id is None:
            run_id = time.strftime("run-%Y%m%d-%H%M%S-", time.gmtime()) + os.urandom(4).hex()
        if not 0 < len(arguments.text("run_id", run_id)) <= 1000:
            raise ValueError("run_id must have 1 to 1,000 characters; leave it out to get one")
        self._propose = arguments.flag("propose", propose)
        self._trials = arguments.flag("trials", trials)
        if not isinstance(seed, int | str | None):
            raise TypeError(f"seed must be an int, a str or None, not {type(seed).__name__}")
        self._seed = os.urandom(16).hex() if seed is None else str(seed)
        self._task_timeout = arguments.seconds("task_timeout", task_timeout)
        self._outcome_timeout = arguments.seconds("outcome_timeout", outcome_timeout)
        if reflex is not None:
            from ..reflex import Reflex

            if not isinstance(reflex, Reflex):
                raise TypeError(f"reflex must be a Reflex or None, not {type(reflex).__name__}")
        self._reflex = reflex
        self._scribe = Scribe(root, repo=repo, fingerprint=fingerprint, capacity=capacity)
        self._scribe._run_id = normalise(run_id)
        self._curator = check_curator(curator)
        self._curate_timeout = arguments.seconds("curate_timeout", curate_timeout)
        self._library = Library.__new__(Library)  # So that the fingerprint is computed once.
        self._library._open(self._scribe._location, require_approval, sources)
        if curator is None:  # A model is too slow and too costly to call on an agent's path.
            self._scribe._make_room = self._make_room

    def __repr__(self) -> str:
        return f"<Run {self.run_id!r} on {self._scribe!r}>"

    @property
    def run_id(self) -> str:
        return self._scribe._run_id

    @property
    def scribe(self) -> Scribe:
        """The run's scribe. What it queues without a `run_id` counts as this run's."""
        return self._scribe

    @property
    def library(self) -> Library:
        return self._library

    def task(
        self,
        text: str,
        *,
        agent: str,
        wave: int = 0,
        role: str = "worker",
        id: str | None = None,
        tools: Iterable[str] | None = None,
        inline: bool = False,
    ) -> Task:
        """Start a task and brief it, as `Library.brief` does. Use the result in a `with`."""
        number = self._attempt("read a task's wave", 0, 0, lambda: as_wave(wave))

        def string(name: str, value: object, fallback: str) -> str:
            if value is None:
                return fallback
            return self._attempt(f"read a task's {name}", number, fallback, lambda: str(value))

        text = string("text", text, "")
        id = string("id", id, "") or os.urandom(16).hex()
        trial = Trial(self, id, number)
        with self._waiting():
            draft = self._attempt(
                "write a briefing",
                number,
                briefing.Draft(),
                lambda: self._library._reader.draft(
                    text, tools, briefing.DEFAULT_LIMIT, briefing.DEFAULT_TOKENS, inline
                ),
            )
            draft = trial.assign(draft)
        return Task(
            self,
            id=id,
            text=text,
            agent=string("agent", agent, "agent"),
            role=string("role", role, "worker"),
            wave=number,
            briefing=briefing.render(draft),
            trial=trial,
        )

    def record_outcome(self, task_id: str, *, passed: bool, cost_usd: float | None = None) -> bool:
        """Give the outcome of a task that any run on this library started. True if it counts."""

        def report() -> bool:
            verdict = arguments.verdict(passed)
            verdicts.report_outcome(self._library, str(task_id), self.run_id, verdict, cost)
            return True

        with self._waiting():
            cost = self._attempt(
                "read a cost", 0, None, lambda: arguments.dollars("cost_usd", cost_usd)
            )
            return self._attempt("record an outcome", 0, False, report)

    def end_wave(
        self,
        wave: int,
        *,
        objective: str = "",
        files_changed: Iterable[StrPath] = (),
        passed: bool | None = None,
        curate: bool = True,
    ) -> WaveReport:
        """Offer the queue a summary of the wave, act on the trials, curate, and report."""
        with self._waiting(self._curate_timeout):
            return self._end_wave(wave, objective, files_changed, passed, curate)

    def _end_wave(
        self,
        wave: int,
        objective: str,
        files_changed: Iterable[StrPath],
        passed: bool | None,
        curate: bool,
    ) -> WaveReport:
        number = self._attempt("read a wave's number", 0, 0, lambda: as_wave(wave))
        verdict = self._verdict(passed, number)
        scribe, tally = self._scribe, self._scribe._tally
        if not (curate := self._attempt("read curate", number, False, lambda: bool(curate))):
            scribe = copy.copy(scribe)
            scribe._make_room = None
        scribe.propose(
            kind="heuristic",
            provenance=True,
            proposed_by="scribe",
            wave=number,
            trigger=f"wave-{number} {outcome(verdict)}",
            body=self._attempt(
                "summarise a wave",
                number,
                summary("", (), verdict),
                lambda: summary(objective, files_changed, verdict),
            ),
        )
        queue = self._attempt("count the queue", number, 0, lambda: len(scribe._store.queued()))
        decided: tuple[Change, ...] = self._attempt(
            "judge the trials", number, (), lambda: verdicts.carry_out(self._library)
        )
        skills = (
            self._attempt("curate", number, None, lambda: self._curate(number)) if curate else None
        )
        try:
            events = tally.logged(self.run_id, number)
        except Exception as error:
            tally.count_here(self.run_id, number, absorb(error, "read a wave's counts"))
            events = tally.unlogged(self.run_id, number)
        else:
            events += tally.unlogged(self.run_id, number)
        if (earlier := earlier_changes(events)) or skills:
            skills = Report(earlier + (skills.changes if skills else ()))
        report = WaveReport(
            wave=number,
            candidates=events[QUEUED],
            queue=queue,
            drops=events.pop(Reason.QUEUE_FULL, 0),
            failures={reason: events[reason] for reason in Reason if events[reason]},
            skills=skills,
            verdicts=decided,
        )
        log.info("%s", report)
        if report.drops:
            log.warning(
                "wave %d lost %d candidates to a full queue: drain it, or raise capacity (now %d)",
                number,
                report.drops,
                scribe._capacity,
            )
        return report

    def _curate(self, wave: int) -> Report:
        report = self._library.curate(self._curator, timeout=self._curate_timeout)
        for change in report.changes:
            if change.action == "failed":
                self._absorb(ModelError(change.why), "curate with the model", wave)
        return report

    def _make_room(self, wave: int) -> bool:
        """Curate a full queue. False if that failed, and would fail again."""
        try:
            # Others refill the queue meanwhile, so a turn that comes late must still make room.
            seconds = min(self._curate_timeout, ROOM_TIMEOUT)
            report = self._library._curate(seconds, counts_waiting=False)
        except Exception as error:
            absorb(error, "curate a full queue")
            return isinstance(error, UnavailableError)  # If it stays so, the candidate is spooled.
        for change in report.changes:
            if change.id:
                self._scribe._count(self.run_id, wave, change_event(change))
        return report.counts.keys() != {"skipped"}

    def _waiting(self, more: float = 0) -> Budget:
        return Budget(AGENT_WAIT + more)

    def _verdict(self, passed: Any, wave: int) -> bool | None:
        if passed is None:
            return None
        return self._attempt("read a verdict", wave, None, lambda: arguments.verdict(passed))

    def _attempt(self, doing: str, wave: int, fallback: T, step: Callable[[], T]) -> T:
        with self._waiting():
            try:
                return step()
            except Exception as error:
                self._absorb(error, doing, wave)
                return fallback

    def _absorb(self, error: Exception, doing: str, wave: int) -> None:
        self._scribe._count(self.run_id, wave, absorb(error, doing))
