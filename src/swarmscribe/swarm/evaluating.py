"""Running a user's own tasks with and without an entry, until there is a verdict."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from inspect import iscoroutinefunction

import attrs

from .._base import arguments
from .._base.failures import describe
from .._base.redaction import redact
from .._base.reporting import log
from .._base.text import shorten
from ..entries.entry import Entry, evidence_key, full_text
from ..library import shelves
from ..library.ledger import editing
from ..recall.cards import LIBRARY, indexable
from ..recall.catalog import Catalog, Offer
from ..scribe.queue import Writer
from ..scribe.shield import Shield, Tally
from ..store.interface import Store
from ..trials import pairs
from ..trials.enrolment import TrialState
from ..trials.evidence import Evaluation
from ..trials.pairs import EvaluationLog, Pair, PairCounts, RunResult, write_down
from ..trials.records import TaskOutcome
from .state import Job, TaskState
from .task import Task

MAX_TASKS = 10_000

MAX_INLINED = 100_000
"""The most bytes of a body to quote, so that the prompt still fits in an environment variable."""

_GRACE = 0.1

Runner = Callable[[Task], bool | None]


def fits_a_prompt(entry: Entry) -> bool:
    return len(full_text(entry).encode()) <= MAX_INLINED


def _tasks(given: Iterable[str]) -> tuple[str, ...]:
    if isinstance(given, str | bytes):
        raise TypeError("tasks must be a list of texts, and not a single text")
    tasks = tuple(arguments.text("each task", task) for task in given)
    if not 0 < len(tasks) <= MAX_TASKS:
        raise ValueError(f"there must be 1 to {MAX_TASKS:,} tasks, not {len(tasks):,}")
    return tasks


def _runner(given: Runner) -> Runner:
    if not callable(given) or iscoroutinefunction(given):
        raise TypeError("runner must be a plain function that takes a Task and gives True or False")
    return given


@attrs.define(kw_only=True)
class Evaluator:
    """Runs one evaluation. `Library.evaluate` explains the arguments."""

    store: Store
    catalog: Catalog
    tasks: Sequence[str] = attrs.field(converter=_tasks)
    runner: Runner = attrs.field(converter=_runner)
    rounds: int | None
    workers: int
    progress: Callable[[int, int], None] | None
    command: str = ""
    """What the runner runs, if that is known. Another command does not resume this one's runs."""
    stop: threading.Event = attrs.field(factory=threading.Event)
    """It is set when no more results are wanted. A runner may watch it, and end early."""

    _crash: str = attrs.field(default="", init=False)

    def run(self, name: str, who: str, *, apply: bool, restart: bool) -> Evaluation:
        default = pairs.default_rounds(len(self.tasks))
        rounds = default if self.rounds is None else arguments.positive("rounds", self.rounds)
        arguments.positive("workers", self.workers)
        store, size = self.store, len(self.tasks)
        entry = shelves.find(store, name).entry
        session = EvaluationLog(
            store, evidence_key(entry) + self.command, self.tasks, restart=restart
        )
        resumed = len(session.results)
        done, score = list[tuple[RunResult, RunResult]](), PairCounts()
        with closing(self._results(entry, session, rounds)) as results:
            for pair in results:
                done.append(pair)
                score = score.counting(*pair)
                if self.progress:
                    self.progress(2 * len(done), 2 * rounds * size)
                if pairs.may_stop(score, is_round_over=len(done) % size == 0):
                    break
        found = pairs.summary(name, done, size, len(session.results), self._crash)
        found = attrs.evolve(found, resumed=resumed)
        with editing(store, who) as editor:
            write_down(editor, entry, found, apply)
            store.delete([session.log])
        return found

    def _results(
        self, entry: Entry, session: EvaluationLog, rounds: int
    ) -> Generator[tuple[RunResult, RunResult], None, None]:
        """Run the pairs, and give the results of each with the entry and without it.

        They come in the planned order, since the order of finishing may depend on the result.
        """

        def play(pair: Pair) -> tuple[RunResult, RunResult]:
            results = {}
            for offered in pair.arms:
                result = session.results.get((pair.number, offered))
                if result is None and not self.stop.is_set():
                    started = time.monotonic()
                    result = self._attempt(entry, pair.task, offered)
                    took = time.monotonic() - started
                    # Ctrl-C also kills a runner's processes, and a worker may see that failure
                    # before the main thread sets `stop`. Such a result must not be stored.
                    if self.workers > 1 and took > _GRACE and not result.passed:
                        self.stop.wait(_GRACE)
                    if not self.stop.is_set():
                        session.add(pair.number, offered, result)
                results[offered] = result or RunResult(None)
            return results[True], results[False]

        if self.workers == 1:
            yield from map(play, session.pairs(rounds))
            return
        size, ahead = len(self.tasks), 2 * self.workers
        with ThreadPoolExecutor(self.workers) as pool:
            started: deque[Future[tuple[RunResult, RunResult]]] = deque()
            try:
                for pair in session.pairs(rounds):
                    started.append(pool.submit(play, pair))
                    # A round that can keep the workers busy ends before the next one starts.
                    ends_round = size >= ahead and (pair.number + 1) % size == 0
                    while started and (ends_round or len(started) >= ahead):
                        yield started.popleft().result()
                yield from (future.result() for future in started)
            finally:
                self.stop.set()

    def _attempt(self, entry: Entry, text: str, offered: bool) -> RunResult:
        task, trial = self._task(entry, text, offered)
        try:
            answer = self.runner(task)
            passed = TaskOutcome(trial.ending or "", None).passed if answer is None else answer
            if type(passed) in (int, float) or passed not in (True, False):  # An exit code, say.
                raise TypeError(f"the runner gave {answer!r:.40}, and not True or False")
        except Exception as error:
            if not self.stop.is_set():
                self._crash = shorten(redact(describe(error)), 300)
                log.warning("a run of the evaluation crashed: %s", self._crash)
            return RunResult(None)
        return RunResult(bool(passed), trial.cost)

    def _task(self, entry: Entry, text: str, is_offered: bool) -> tuple[Task, TrialState]:
        """Make one run's task. Its prompt quotes the bodies, since the agent may have no tools."""
        card = indexable(entry, key="", name=entry.name, source=LIBRARY, in_use=True).card
        job = Job(id=os.urandom(16).hex(), text=text, agent="evaluation", inline=True)
        state, shield = TaskState(job=job, trial=TrialState(coin="")), Shield(Tally(self.store))
        enrolment = pairs.PairedEnrolment(
            state=state.trial,
            store=self.store,
            catalog=self.catalog,
            shield=shield,
            task_id=job.id,
            wave=job.wave,
            offer=Offer(card, full_text(entry) if fits_a_prompt(entry) else ""),
            is_offered=is_offered,
        )
        return Task(state, self.catalog, enrolment, Writer(self.store, shield, 1)), state.trial
