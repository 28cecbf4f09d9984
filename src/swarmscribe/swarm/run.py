"""The class `Run`, which starts a swarm's tasks and ends its waves."""

import os
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING

import attrs

from .._base import arguments
from .._base.disk import StrPath
from .._base.processes import CommandModel
from .._base.threads import loading, off_the_loop
from ..candidates.model import Candidate, as_wave
from ..curation.curators import Curator
from ..entries.changes import Report
from ..events import Event
from ..recall.catalog import tool_names
from ..recall.meaning import Embedder
from ..reflex import Reflex
from ..scribe.queue import Writer
from ..scribe.shield import Hooks, Shield, Tally
from ..store import open_store
from ..store.location import locate
from ..trials.enrolment import Enrolment, TrialState
from ..trials.records import coin_of
from .scribe import RunScribe, Scribe
from .settings import Settings, new_catalog, with_settings
from .state import Job, TaskState
from .task import Task, Unstarted

# These load curation, sync and the evidence, which a hook seldom needs. So a run imports them
# on first use.
if TYPE_CHECKING:
    from .library import Library
    from .waves import WaveReport, Waves


class Run:
    """One run of a swarm on one repository, and the usual entry point to swarmscribe.

    Call `Run.task` for each piece of work that you give to an agent, and `Run.end_wave` after each
    batch of tasks. By default a run only gives agents the lessons that the library already has.
    Turn on `propose` or `learn` to collect new lessons, and `trials` to measure them.

    An argument that you leave out is taken from the settings files, if they set it. The constructor
    checks its arguments and touches no storage. After that, no method raises unless strict mode is
    on. A failure is logged, passed to the hooks and counted in the `WaveReport`.

    You can share a run among threads. You can also pickle it to other processes, provided that its
    hooks, curator and embedder can be pickled.

    Args:
        root: The folder that holds the libraries of all your repositories, or a `postgresql://` URL
            to share them among machines. If you leave it out, the root is
            `$SWARMSCRIBE_HOME`, or else the one in your settings, or else `~/.swarmscribe/skills`.
        repo: Any folder of the repository that the agents work in. It decides which library in the
            root is used, and which settings files are read.
        fingerprint: The library's name within the root, of up to 64 letters, digits, dots,
            underscores and hyphens. If you leave it out, the name is that of `repo_fingerprint`,
            which the clones of one origin share. Set it to make two repositories share a library,
            or to keep an experiment apart.
        run_id: The name under which the run's candidates and waves are counted. If you leave it
            out, a new one is made. Give separate processes the same id to get one `WaveReport` for
            all their work.
        propose: Whether `Task.prompt` asks agents to propose lessons, and `Task.finish` queues the
            proposals that it finds in their answers.
        learn: Whether to learn how agents work here and get past errors, from the calls that you
            pass to `Task.observe`. This needs no model, but it stores each task's errors and some
            of its commands, with credentials redacted.
        standing_notes: Whether a run with `learn` on tells every task how work is done here, and
            which errors to avoid. The notes take up to 1,200 characters of `Task.prompt`.
        kinds: The kinds of candidate that the prompt describes to agents in addition to a plain
            skill, as classes or tags. Examples are `ToolRecipe` and `"heuristic"`.
        capacity: The number of candidates that the queue holds. Give every writer to one library
            the same value. Without a `curator`, a run that finds the queue full curates it to make
            room. With one, further candidates are dropped, so allow for all that a wave proposes.
        curator: A `Curator`, such as a `ModelCurator`, that decides on the candidates at the end of
            a wave. With None, built-in rules decide, and no model is needed.
        trials: Whether to withhold entries from a random share of tasks, in order to measure
            whether each one helps. `Run.end_wave` then proves or quarantines the entries on which
            the evidence is clear. For pass rates to be compared, report each task's outcome.
        holdout: The share of tasks, from 0 to 1, that get no briefing, advice or skills at all.
            Comparing them with the other tasks shows whether the library as a whole pays. It works
            with or without `trials`. A larger share gives an answer sooner.
        seed: Makes the random choices of `trials` and `holdout` repeatable, if you also give each
            task its own `id`. Leave it out for fresh choices in every run.
        task_timeout: The seconds after which a task that was never finished counts as failed.
            Choose more than your longest task takes.
        outcome_timeout: The seconds for which a task that was cancelled, or finished without an
            outcome, waits for `Run.record_outcome`. After that its outcome is missing. Choose more
            than your slowest verifier takes.
        curate_timeout: The seconds that curation may take in `Run.end_wave`. Candidates that it
            does not reach stay in the queue. Raise it if your curator is a slow model.
        require_approval: Whether new and patched entries are kept from agents until a person
            approves them, as with `Library.approve`.
        allow_installs: Whether lessons that install packages or change `PATH` go live without
            approval. It is meant for agents in disposable sandboxes.
        sources: Other skills that briefings and searches include. Each item is the path of a
            folder, or one of `"claude-code"`, `"codex"`, `"opencode"` and `"agents"` for the
            usual folders of such clients. What is found there goes into prompts.
        reflex: A `Reflex` that serves as a template. Each task gets its own reflex, which notices
            loops, with the settings of this one. With None, the default settings apply.
        hooks: Functions that are called with each event of `swarmscribe.events`, for logging or
            metrics. The agent waits for them, so keep them quick. They cannot be `async`.
        embedder: A function that turns a list of texts into their vectors, such as a
            `swarmscribe.semantic.LocalEmbedder`. With one, briefings and searches match by meaning
            as well as by words.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an argument has a wrong value, such as a `repo` that is not a folder.
        FormatError: If a settings file is not valid.
        MissingExtraError: If `root` is a PostgreSQL URL and the extra `postgres` is not installed.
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
        standing_notes: bool = True,
        kinds: Iterable[type[Candidate] | str] = (),
        capacity: int = 50,
        curator: Curator | None = None,
        trials: bool = False,
        holdout: float = 0.0,
        seed: int | str | None = None,
        task_timeout: float = 6 * 3600.0,
        outcome_timeout: float = 48 * 3600.0,
        curate_timeout: float = 60.0,
        require_approval: bool = False,
        allow_installs: bool = False,
        sources: Iterable[StrPath] = (),
        reflex: Reflex | None = None,
        hooks: Iterable[Callable[[Event], object]] = (),
        embedder: Embedder | None = None,
    ) -> None:
        given = locals()  # Each field of `Settings` is the argument of the same name.
        location = locate(root, repo, fingerprint)
        store = self._store = open_store(location)
        values = {name: given[name] for name in attrs.fields_dict(Settings)}
        values["repo"] = location.repo
        settings = self._settings = Settings(**values)
        self._shield = Shield(Tally(store), settings.run_id, Hooks(settings.hooks))
        report, rules = partial(self._shield.report, wave=0), (require_approval, allow_installs)
        self._catalog = new_catalog(store, location, sources, embedder, *rules, report)
        # A curator may be a model, which is too slow and too costly to call on an agent's path.
        make_room = self._make_room if curator is None else None
        self._writer = Writer(store, self._shield, settings.capacity, make_room)
        self._scribe = RunScribe(location, self._writer)
        self._unstarted = Unstarted()
        self._library: Library | None = None

    def __repr__(self) -> str:
        return f"<Run {self.run_id!r} on {self._scribe!r}>"

    @property
    def run_id(self) -> str:
        """The name under which this run's candidates and waves are counted."""
        return self._settings.run_id

    @property
    def settings(self) -> Settings:
        """The settings that are in effect, from the arguments and the settings files."""
        return self._settings

    @property
    def scribe(self) -> Scribe:
        """The `Scribe` with which your own code can queue candidates.

        A candidate that it queues without a `run_id` is counted for this run.
        """
        return self._scribe

    @property
    def library(self) -> "Library":
        """The `Library` that this run reads from and curates into."""
        with loading:
            if self._library is None:
                from .library import library_of

                # It curates with a model from the settings files, as any `Library` does. A
                # `curator` that was passed as an argument is used only for waves.
                curator = self._settings.curator
                own = curator if isinstance(getattr(curator, "model", None), CommandModel) else None
                self._library = library_of(self._waves.curating, own)
            return self._library

    @property
    def _waves(self) -> "Waves":
        with loading:
            from .waves import Waves

        return Waves.of(self._settings, self._store, self._catalog, self._shield)

    def _make_room(self, wave: int) -> bool:
        return self._waves.make_room(wave)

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
        known_notes: Iterable[str] | None = None,
    ) -> Task:
        """Start a task, and brief it on the entries that fit its text.

        The briefing is chosen as by `Library.brief`, less what a trial withholds. Inside an asyncio
        loop, the task starts only when it is first used, so that `async with` can start it in a
        thread. At the latest, it starts at the next `Run.record_outcome` or `Run.end_wave`.

        This never raises. If the library cannot be read, the briefing is empty.

        Args:
            text: What the agent is asked to do. The library is searched with this text.
            agent: The agent's name. It is recorded as the author of the task's candidates.
            wave: The number of the wave in which the task's candidates and failures are counted.
            role: A label for the agent's part in the swarm. Every role gets the same prompt.
            id: Your own name for the task, by which `Run.record_outcome` finds it. Give a retry the
                same id, so that its fixes do not count as a second task's. If you leave it out, the
                task gets a random one.
            tools: The agent's tools, as names or functions. An entry that requires any other tool
                is left out of the briefing and of advice. With None, nothing is left out.
            inline: Whether the briefing includes the entries' bodies, as far as its size allows.
                Use it for an agent that cannot call `Task.tools`.
            timeout_fails: Whether the task counts as failed if it is not finished within the run's
                `task_timeout`. With False its outcome is missing instead, which suits a host that a
                person can close at any time.
            known_notes: For a later task of one conversation, the `Briefing.names` of the task
                that gave the agent its standing notes. This task then has those notes and no
                others, and tosses no coin for them. You need not send them again.

        Returns:
            The task, to use in a `with` or `async with` statement.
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
        known = None
        if known_notes is not None:
            with self._shield.around("read a task's known notes", number):
                known = tuple(map(str, arguments.several(known_notes)))
        job = Job(
            id=string("id", id, "") or os.urandom(16).hex(),
            text=string("text", text, ""),
            agent=string("agent", agent, "agent"),
            role=string("role", role, "worker"),
            wave=number,
            tools=names,
            inline=attempt("read inline", number, False, lambda: bool(inline)),
            timeout_fails=attempt("read timeout_fails", number, True, lambda: bool(timeout_fails)),
            known_notes=known,
        )
        trial = TrialState(
            coin=coin_of(self._settings.seed, job.id), holdout=self._settings.holdout
        )
        return self._task(TaskState(job=job, trial=trial))

    def resume(self, state: str) -> Task | None:
        """Continue a task that `Task.export` saved, in this process or in another.

        The task keeps its briefing and its arms in the trials, and takes this run's settings. This
        never raises.

        Args:
            state: The text that `Task.export` returned.

        Returns:
            The task, or None if `state` is not such a text. The reason is then logged.
        """
        with self._shield.around("resume a task", 0):
            return self._task(TaskState.from_json(state))
        return None

    def _task(self, state: TaskState) -> Task:
        settings, job = self._settings, state.job
        enrolment = Enrolment(
            state=state.trial,
            store=self._store,
            catalog=self._catalog,
            shield=self._shield,
            task_id=job.id,
            wave=job.wave,
            has_trials=settings.trials,
            timeout_fails=job.timeout_fails,
            task_timeout=settings.task_timeout,
            outcome_timeout=settings.outcome_timeout,
        )
        return Task(
            state,
            self._catalog,
            enrolment,
            self._writer,
            propose=settings.propose,
            kinds=settings.kinds,
            learn=settings.learn,
            with_notes=settings.learn and settings.standing_notes,
            reflex=settings.reflex,
            unstarted=self._unstarted,
        )

    def record_outcome(self, task_id: str, *, passed: bool, cost_usd: float | None = None) -> bool:
        """Report whether a task passed, when that becomes known only after the task has ended.

        Any run on the same library may have started the task, so a verifier in another process can
        call this. If the evidence cannot be read, the outcome is stored without a check of the id.
        This never raises.

        Args:
            task_id: The task's `Task.id`. If several tasks have it, it means this run's latest one,
                or else the latest of any run.
            passed: Whether the task passed.
            cost_usd: What the task cost, in US dollars. The first cost that is reported stands.

        Returns:
            True if the outcome counts. False, with a logged reason, if no such task is recorded,
            the task already has the opposite outcome, the report comes too late, or it could not be
            stored.
        """
        with self._shield.around("record an outcome", 0):
            self._unstarted.start_all()
            cost = self._shield.attempt(
                "read a cost", 0, None, lambda: arguments.dollars("cost_usd", cost_usd)
            )
            verdict = arguments.verdict(passed)
            self._waves.record_outcome(str(task_id), verdict, cost)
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
    ) -> "WaveReport":
        """End a wave by acting on the trials' verdicts and curating the queue.

        First a one-line summary of the wave is queued, as a `Heuristic` with `provenance` set.
        Curation archives it, so no agent gets it. The call reads all new evidence, and then blocks
        until curation is done or the run's `curate_timeout` has passed. It never raises.

        Args:
            wave: The number that the wave's tasks were given in `Run.task`.
            objective: What the wave was meant to achieve, for the summary.
            files_changed: The files that the wave changed, for the summary.
            passed: Whether your verifier accepted the wave's work, or None if it did not run. This
                goes into the summary, and is not the outcome of any task.
            curate: Whether to curate the queue. Pass False if another process does that.

        Returns:
            The wave's counts and what curation did. The report is also logged.
        """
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
    ) -> "WaveReport":
        """Do what `Run.end_wave` does, in a thread, so that the asyncio loop is not blocked.

        Args:
            wave: The number that the wave's tasks were given in `Run.task`.
            objective: What the wave was meant to achieve, for the summary.
            files_changed: The files that the wave changed, for the summary.
            passed: Whether your verifier accepted the wave's work, or None if it did not run.
            curate: Whether to curate the queue.

        Returns:
            The wave's counts and what curation did.
        """
        return await off_the_loop(
            lambda: self.end_wave(
                wave, objective=objective, files_changed=files_changed, passed=passed, curate=curate
            )
        )

    def curate(self) -> Report | None:
        """Curate the queue for up to 5 seconds, in a host that has no waves.

        If `trials` is on, the verdicts that are due are carried out first. Reading new evidence
        counts toward the time, so a long log may take several calls. This never raises.

        Returns:
            What the trials and curation changed, or None if curation failed.
        """
        return self._shield.attempt("curate", 0, None, lambda: self._waves.curate_quickly())

    def shield(self, doing: str, *, wave: int = 0) -> AbstractContextManager[None]:
        """Guard a block of an integration's own code, so that it cannot fail the agent.

        An `Exception` ends the block and is absorbed, like the run's own failures. It is logged,
        counted and passed to the hooks, and only strict mode raises it. All of the run's calls
        inside the block share one time limit for waiting on the store.

        Args:
            doing: What the block does, such as `"read the transcript"`. The log message is "could
                not" followed by these words.
            wave: The wave in which a failure is counted.

        Returns:
            A context manager for a `with` statement.
        """
        return self._shield.around(doing, wave)
