"""Running a user's own tasks with and without an entry, until there is a verdict."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from inspect import iscoroutinefunction

import attrs

from .._base import arguments
from .._base.failures import ChangedError, FormatError, NotFoundError, describe, log
from .._base.redaction import redact
from .._base.text import shorten
from ..entries.changes import ChangeAction
from ..entries.entry import Entry, Status, evidence_key
from ..library import lifecycle, shelves
from ..library.ledger import Editor, editing
from ..store import paths
from ..trials import pairs
from ..trials.evidence import Evaluation
from ..trials.pairs import Result, Score
from ..trials.records import TaskOutcome
from ..trials.sessions import Pair, Session
from .pairing import Pairing
from .parts import Parts
from .task import Task

MAX_TASKS = 10_000
DEFAULT_RUNS = 300
"""By default there are as many rounds as make this many runs."""
MAX_DEFAULT_ROUNDS = 10

_GRACE = 0.1

Runner = Callable[[Task], bool | None]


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

    parts: Parts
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
        default = min(MAX_DEFAULT_ROUNDS, math.ceil(DEFAULT_RUNS / 2 / len(self.tasks)))
        rounds = default if self.rounds is None else arguments.positive("rounds", self.rounds)
        arguments.positive("workers", self.workers)
        store, size = self.parts.store, len(self.tasks)
        entry = shelves.find(store, name).entry
        session = Session(store, evidence_key(entry) + self.command, self.tasks, restart=restart)
        resumed = len(session.results)
        done, score = list[tuple[Result, Result]](), Score()
        with closing(self._results(Pairing(self.parts, entry), session, rounds)) as results:
            for pair in results:
                done.append(pair)
                score = score.counting(*pair)
                if self.progress:
                    self.progress(2 * len(done), 2 * rounds * size)
                # Whether crashes fall on one arm shows only once every task has had its turn.
                may_stop = not score.missing or len(done) % size == 0
                if (may_stop and pairs.verdict(score)) or score.is_hopeless:
                    break
        found = pairs.summary(name, done, size, len(session.results), self._crash)
        found = attrs.evolve(found, resumed=resumed)
        with editing(store, who) as editor:
            _write_down(editor, entry, found, apply)
            store.delete([session.log])
        return found

    def _results(
        self, pairing: Pairing, session: Session, rounds: int
    ) -> Generator[tuple[Result, Result], None, None]:
        """Run the pairs, and give the results of each with the entry and without it.

        They come in the planned order, since the order of finishing may depend on the result.
        """

        def play(pair: Pair) -> tuple[Result, Result]:
            results = {}
            for offered in pair.arms:
                result = session.results.get((pair.number, offered))
                if result is None and not self.stop.is_set():
                    started = time.monotonic()
                    result = self._attempt(pairing, pair.task, offered)
                    took = time.monotonic() - started
                    # Ctrl-C also kills a runner's processes, and a worker may see that failure
                    # before the main thread sets `stop`. Such a result must not be stored.
                    if self.workers > 1 and took > _GRACE and not result.passed:
                        self.stop.wait(_GRACE)
                    if not self.stop.is_set():
                        session.add(pair.number, offered, result)
                results[offered] = result or Result(None)
            return results[True], results[False]

        if self.workers == 1:
            yield from map(play, session.pairs(rounds))
            return
        size, ahead = len(self.tasks), 2 * self.workers
        with ThreadPoolExecutor(self.workers) as pool:
            started: deque[Future[tuple[Result, Result]]] = deque()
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

    def _attempt(self, pairing: Pairing, text: str, offered: bool) -> Result:
        task, enrolment = pairing.task(text, offered)
        try:
            answer = self.runner(task)
            stage, cost = enrolment.news or ("", None)
            passed = TaskOutcome(stage, None).passed if answer is None else answer
            if type(passed) in (int, float) or passed not in (True, False):  # An exit code, say.
                raise TypeError(f"the runner gave {answer!r:.40}, and not True or False")
        except Exception as error:
            if not self.stop.is_set():
                self._crash = shorten(redact(describe(error)), 300)
                log.warning("a run of the evaluation crashed: %s", self._crash)
            return Result(None)
        return Result(bool(passed), cost)


def _write_down(editor: Editor, entry: Entry, found: Evaluation, apply: bool) -> None:
    """Put the result in the ledger and, with `apply`, change the entry's status.

    The last crash is left out, since its message may quote a task.
    """
    figures = attrs.asdict(found, filter=lambda field, _: field.name not in ("name", "why"))
    why = (
        f"{found.verdict or 'undecided'}: of {found.pairs} pairs, {found.better} passed only with "
        f"it and {found.worse} only without it; {found.missing} more are missing"
    )
    figures["key"] = evidence_key(entry)
    editor.commit(ChangeAction.EVALUATED, entry.name, why, evaluation=figures)
    if not apply:
        return
    with suppress(ChangedError, FormatError, NotFoundError):  # It is not, or no longer, in use.
        old = shelves.find(editor.store, entry.name, (paths.CANON,))
        if evidence_key(old.entry) != evidence_key(entry):
            return
        why = f"an evaluation found that it {why}"
        if found.verdict == "harms":
            lifecycle.quarantine(editor, entry.name, why, harms=True)
        elif found.verdict == "helps" and old.entry.status is Status.TRIAL:
            lifecycle.reshelve(editor, ChangeAction.PROVEN, why, old, lifecycle.proven(old.entry))
