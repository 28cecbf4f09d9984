"""A swarm's run: tasks in waves."""

import os
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING, Any

from .._base import arguments
from .._base.failures import FormatError
from .._base.files import StrPath, json_object
from .._base.model import CommandModel
from .._base.threads import off_the_loop
from ..candidates.model import Candidate, as_wave
from ..entries.changes import Report
from ..events import Event
from ..events.hooks import Hooks
from ..recall.reading import tool_names
from ..scribe.shield import Shield
from ..scribe.tally import Tally
from ..scribe.writer import Writer
from ..store import open_store
from ..store.location import locate
from .curating import Curating
from .enrolment import Enrolment
from .job import Job
from .library import Library, RunLibrary
from .parts import assemble
from .scribe import RunScribe, Scribe
from .settings import Settings
from .settings_files import with_settings
from .task import STATE_FORMAT, Task, Unstarted
from .wave_report import WaveReport
from .waves import Waves

if TYPE_CHECKING:
    from ..curation.curators import Curator
    from ..recall.meaning import Embedder
    from ..reflex import Reflex


class Run:
    """One run of a swarm on one repository. Share it among threads, or pickle it to processes.

    The constructor raises on a wrong argument and touches no storage. An argument that is left
    out is taken from the settings files. No method raises.

    Args:
        root: The folder, or PostgreSQL URL, that holds the libraries.
        repo: A folder of the repository that the agents work in.
        fingerprint: The library's name in the root, in place of the one that `repo` gives.
        run_id: The name under which waves are counted. By default it is a new one.
        propose: Ask agents for lessons, and queue those in their answers.
        learn: Learn how agents get past errors, from the calls that their tasks observe.
        kinds: The kinds, by class or tag, that agents are offered beside a plain skill.
        capacity: How many candidates the queue holds.
        curator: Decides on candidates at the end of a wave, in place of the built-in rules.
        trials: Withhold entries from some tasks, to measure whether they help.
        holdout: The share of tasks that get nothing from the library, to measure whether it pays.
        seed: Makes the trials' coins repeatable.
        task_timeout: Seconds after which an unfinished task counts as failed.
        outcome_timeout: Seconds for which a finished task waits for `record_outcome`.
        curate_timeout: Seconds that curation may take at the end of a wave.
        require_approval: Make new and patched entries wait for `Library.approve`.
        sources: Other agents' skill folders to search too.
        reflex: A `Reflex` whose settings each task's own reflex takes.
        hooks: Functions that are called with each event of `swarmscribe.events`.
        embedder: A function from a list of texts to their vectors, with which briefings and
            searches go by meaning as well as by words.
    """

    @with_settings
    def __init__(
        self,
        root: StrPath | None = None,
        *,
        repo: StrPath = ".",
        fingerprint: str | None = None,
        run_id: str | None = None,
        propose: bool = False,
        learn: bool = False,
        kinds: Iterable[type[Candidate] | str] = (),
        capacity: int = 50,
        curator: "Curator | None" = None,
        trials: bool = False,
        holdout: float = 0.0,
        seed: int | str | None = None,
        task_timeout: float = 6 * 3600.0,
        outcome_timeout: float = 48 * 3600.0,
        curate_timeout: float = 60.0,
        require_approval: bool = False,
        sources: Iterable[StrPath] = (),
        reflex: "Reflex | None" = None,
        hooks: Iterable[Callable[[Event], object]] = (),
        embedder: "Embedder | None" = None,
    ) -> None:
        store = open_store(location := locate(root, repo, fingerprint))
        settings = self._settings = Settings(
            repo=location.repo,
            run_id=run_id,
            propose=propose,
            learn=learn,
            kinds=kinds,
            capacity=capacity,
            curator=curator,
            require_approval=require_approval,
            trials=trials,
            holdout=holdout,
            seed=seed,
            task_timeout=task_timeout,
            outcome_timeout=outcome_timeout,
            curate_timeout=curate_timeout,
            reflex=reflex,
            hooks=hooks,
            embedder=embedder,
        )
        self._shield = Shield(Tally(store), settings.run_id, Hooks(settings.hooks))
        report = partial(self._shield.report, wave=0)
        parts = self._parts = assemble(
            location, sources, embedder, store, report, require_approval=require_approval
        )
        curating = Curating(parts, settings.require_approval, self._shield)
        self._waves = Waves(settings, curating, self._shield)
        # A curator may be a model, which is too slow and too costly to call on an agent's path.
        make_room = self._waves.make_room if curator is None else None
        self._writer = Writer(parts.store, self._shield, settings.capacity, make_room)
        self._scribe = RunScribe(parts.location, self._writer)
        # A model of the settings serves every library. The argument `curator` is for waves only.
        from_settings = isinstance(getattr(curator, "model", None), CommandModel)
        self._library = RunLibrary(parts, curating, curator if from_settings else None)
        self._unstarted = Unstarted()

    def __repr__(self) -> str:
        return f"<Run {self.run_id!r} on {self._scribe!r}>"

    @property
    def run_id(self) -> str:
        return self._settings.run_id

    @property
    def settings(self) -> Settings:
        return self._settings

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
        timeout_fails: bool = True,
    ) -> Task:
        """Start a task and brief it, as `Library.brief` does. Use it in `with` or `async with`.

        Inside an asyncio loop, the task starts when it is first used, so that `async with` can
        start it in a thread. At the latest, it starts at the next `record_outcome` or `end_wave`.

        A task that is not finished within `task_timeout` counts as failed. With
        `timeout_fails=False` its outcome is missing, which suits a host that a person can close.
        """
        attempt = self._shield.attempt
        number = attempt("read a task's wave", 0, 0, lambda: as_wave(wave))

        def string(name: str, value: object, fallback: str) -> str:
            if value is None:
                return fallback
            return attempt(f"read a task's {name}", number, fallback, lambda: str(value))

        names: tuple[str, ...] | None = None
        if tools is not None:
            names = ()
            with self._shield.around("read a task's tools", number):
                names = tool_names(tools)
        job = Job(
            id=string("id", id, "") or os.urandom(16).hex(),
            text=string("text", text, ""),
            agent=string("agent", agent, "agent"),
            role=string("role", role, "worker"),
            wave=number,
            tools=names,
            inline=inline,
            timeout_fails=timeout_fails,
        )
        return self._task(job)

    def resume(self, state: str) -> Task | None:
        """Go on with a task from the text that `Task.export` gave, in this process or another.

        The task keeps its briefing and its coins, and takes this run's settings. The result is
        None, with a logged reason, if `state` is no such text.
        """
        with self._shield.around("resume a task", 0):
            try:
                fields = json_object(state, "the state")
                if fields["format"] != STATE_FORMAT:
                    raise FormatError("another version of swarmscribe exported this task")
                return self._task(Job.restored(fields["job"]), fields)
            except (LookupError, TypeError, AttributeError) as error:
                raise FormatError(f"this is not what Task.export gives: {error!r:.100}") from None
        return None

    def _task(self, job: Job, state: dict[str, Any] | None = None) -> Task:
        settings, parts, shield = self._settings, self._parts, self._shield
        enrolment = Enrolment(parts, settings, shield, job)
        return Task(job, settings, parts, shield, self._writer, self._unstarted, enrolment, state)

    def record_outcome(self, task_id: str, *, passed: bool, cost_usd: float | None = None) -> bool:
        """Give the outcome of a task that any run on this library started. True if it counts."""
        from . import verdicts  # Here, so that a process that only briefs does not load it.

        with self._shield.around("record an outcome", 0):
            self._unstarted.start_all()
            cost = self._shield.attempt(
                "read a cost", 0, None, lambda: arguments.dollars("cost_usd", cost_usd)
            )
            verdict = arguments.verdict(passed)
            verdicts.report_outcome(self._parts, str(task_id), self.run_id, verdict, cost)
            return True
        return False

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
        with self._shield.waiting(self._settings.curate_timeout):
            self._unstarted.start_all()
            return self._waves.end(self._writer, wave, objective, files_changed, passed, curate)

    async def aend_wave(
        self,
        wave: int,
        *,
        objective: str = "",
        files_changed: Iterable[StrPath] = (),
        passed: bool | None = None,
        curate: bool = True,
    ) -> WaveReport:
        """`end_wave`, done in a thread so that it never blocks the asyncio loop."""
        return await off_the_loop(
            lambda: self.end_wave(
                wave, objective=objective, files_changed=files_changed, passed=passed, curate=curate
            )
        )

    def curate(self) -> Report | None:
        """Act on the trials and curate for up to 5 seconds, in a host without waves.

        The result is None if curation failed.
        """
        return self._shield.attempt("curate", 0, None, self._waves.curate_quickly)

    def shield(self, doing: str, *, wave: int = 0) -> AbstractContextManager[None]:
        """A `with` block for an integration's own code, which must never fail the agent.

        An exception ends the block and is treated like the run's own failures: it is logged as
        "could not {doing}", counted in `wave` and told to the hooks, and only strict mode raises
        it. All the run's calls inside the block share one wait for the store.
        """
        return self._shield.around(doing, wave)
