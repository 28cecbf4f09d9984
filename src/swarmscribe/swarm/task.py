"""The class `Task`, which follows one agent's attempt at one piece of work."""

import json
import threading
from collections.abc import Callable, MutableSet
from functools import partial
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import attrs

from .._base import arguments
from .._base.failures import is_cancellation
from .._base.waiting import in_event_loop, off_the_loop
from ..calls.call import read_call
from ..events import TaskBriefed
from ..fixes.steps import StepLog
from ..recall.briefing import DEFAULT_LIMIT, DEFAULT_TOKENS, HOW_TO_CORRECT, Briefing, Draft, render
from ..scribe.proposals import proposal_paragraph
from ..scribe.queue import MAX_PROPOSALS, Writer, Written
from ..scribe.shield import Shield
from ..trials.records import Stage, stored_id
from .enrolment import Enrolment
from .job import Job
from .parts import Parts
from .settings import Settings
from .tools import Tools

if TYPE_CHECKING:
    from ..recall.advice import Advice
    from ..reflex import Reflex
    from ..reflex.guard import TaskReflex
    from .observing import Observer

A = TypeVar("A")

STATE_FORMAT = 1


class Unstarted:
    """The tasks of one run that were made inside an asyncio loop, and have not been used yet."""

    def __init__(self) -> None:
        self.starts: dict[object, Callable[[], object]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Unstarted, ()

    def start_all(self) -> None:
        for start in self.starts.copy().values():
            start()


class Task:
    """Made by `Run.task`. It represents one agent's attempt at one piece of work.

    Give the agent `Task.prompt` and `Task.tools`, pass each of its tool calls to `Task.observe`,
    and end with `Task.finish`. No method raises unless strict mode is on.

    Use the task in a `with` or `async with` statement. An exception in the block is recorded as by
    `Task.fail`, and then passes through. Leaving the block does not finish the task.
    """

    def __init__(
        self,
        job: Job,
        settings: Settings,
        parts: Parts,
        shield: Shield,
        writer: Writer,
        unstarted: Unstarted,
        enrolment: Enrolment,
        state: dict[str, Any] | None = None,
    ) -> None:
        self._job, self._settings, self._parts = job, settings, parts
        self._shield, self._writer = shield, writer
        self._enrolment = enrolment
        self._tools = Tools(parts, shield, self._enrolment, job.wave)
        self._offered: list[str] = []
        """The digests of the proposals that this task has sent to the queue."""
        self._failed = False
        self._reflexes: dict[str, TaskReflex] = {}
        self._observer: Observer | None = None
        self._history = StepLog() if settings.learn else None
        self._briefing: Briefing | None = None
        self._starting, self._has_begun, self._unstarted = threading.RLock(), False, unstarted
        if state is not None:
            self._restore(state)
        elif in_event_loop():  # `async with` may follow, which starts it in a thread.
            unstarted.starts[self._enrolment] = self._start
        else:
            self._start()

    def __getstate__(self) -> dict[str, Any]:
        self._start()
        return vars(self) | {"_starting": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _starting=threading.RLock())

    def __repr__(self) -> str:
        job = self._job
        return f"<Task {job.id!r} of {job.role} {job.agent!r} in wave {job.wave}>"

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if kind is None:
            self._end(Stage.LEFT)
        else:
            self.fail(error)

    async def __aenter__(self) -> Self:
        try:
            await off_the_loop(self._start)
        except BaseException as error:
            if is_cancellation(error):  # The task starts all the same, and must not time out.
                off_the_loop(partial(self.fail, error))
            raise
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if isinstance(error, GeneratorExit):  # A coroutine that is being closed may not wait.
            return self.fail(error)
        return await off_the_loop(partial(self.__exit__, kind, error, traceback))

    @property
    def id(self) -> str:
        """The id that was given to `Run.task`, or a random one. `Run.record_outcome` takes it."""
        return self._job.id

    @property
    def text(self) -> str:
        """What the agent is asked to do, as it was given to `Run.task`."""
        return self._job.text

    @property
    def prompt(self) -> str:
        """The text to add to the agent's system prompt. It may be empty.

        It starts with the briefing. If the run has `propose` on, a request for lessons follows.
        """
        request = proposal_paragraph(self._settings.kinds) if self._settings.propose else ""
        return "\n\n".join(filter(None, (self._start().text, request)))

    @property
    def briefing(self) -> Briefing:
        """The `Briefing` with the entries that fit this task, less any that a trial withholds."""
        return self._start()

    @property
    def tools(self) -> list[Callable[..., str]]:
        """The agent's tools `skill_search` and `skill_read`, as functions that never raise."""
        self._start()
        return self._tools.functions()

    @property
    def reflex(self) -> "Reflex":
        """The `Reflex` that watches this task for loops, with the settings of the run's reflex."""
        return self.reflex_for("")

    def reflex_for(self, subagent: str) -> "Reflex":
        """Get the reflex of one of this task's subagents, which watches only that one's calls.

        Args:
            subagent: The subagent's name, as you pass it to `Task.observe`.

        Returns:
            The same reflex each time for one name. An empty name gives `Task.reflex`.
        """
        return self._reflex(str(subagent))

    def observe(
        self,
        tool: str,
        args: object,
        result: object,
        *,
        error: bool | None = None,
        blocked: bool = False,
        subagent: str = "",
    ) -> "Advice":
        """Take note of a tool call that has ended, and get what the model should be told about it.

        The call feeds the reflex and, if the run has `learn` on, is kept until the task ends. This
        method may wait for the store, so under asyncio call it in a thread.

        Args:
            tool: The tool's name.
            args: The tool's arguments. A shell's command is read from the key `command` or `cmd`.
            result: The tool's output, as text or as a record such as a `CompletedProcess`.
            error: Whether the call failed. Pass None if you do not know. An exit code in `result`
                then decides, or else the output does.
            blocked: Whether the host's safe mode refused the call. Such a call gets no lesson.
            subagent: The name of the subagent that made the call, if one did. Each subagent has its
                own conversation, so it has its own reflex and is advised separately.

        Returns:
            The advice. Append its `text` to the tool's result, so that it stays in the model's
            history. The text is empty if there is nothing to say.
        """
        observer = self._observer or self._new_observer()
        try:
            call, agent = read_call(tool, args, result, error, blocked), str(subagent)
            return observer.observe(agent, call, self._reflex(agent).see(call))
        except Exception as problem:
            self._shield.absorb(problem, "observe a tool call", self._job.wave)
            return observer.nothing

    def advise_again(self, subagent: str = "") -> None:
        """Let `Task.observe` repeat the lessons that it has already given.

        Call it when the conversation has been compacted, since the model no longer sees them.

        Args:
            subagent: The subagent whose conversation was compacted. Leave it out for the agent.
        """
        if self._observer is not None:
            self._observer.advise_again(str(subagent))

    def _new_observer(self) -> "Observer":
        from .observing import Observer  # So that a run that observes nothing does not load it.

        # An agent whose briefing has told it how to correct a lesson is not told again.
        may_correct = self._settings.propose and HOW_TO_CORRECT not in self._start().text
        around = self._job, self._parts, self._shield, self._enrolment, self._history
        new = Observer(*around, may_correct=may_correct)
        with self._starting:  # Parallel tool calls must end up with one observer.
            self._observer = self._observer or new
            return self._observer

    def _reflex(self, key: str) -> "TaskReflex":
        if key not in self._reflexes:
            from ..reflex.guard import TaskReflex  # Loaded only if a reflex is used.

            self._start()
            writer = self._writer if self._settings.propose else None
            around = _Surroundings(self._job, self._tools, self._shield, writer)
            reflex = TaskReflex(self._settings.reflex, self._job.text, around)
            self._reflexes.setdefault(key, reflex)  # Atomic, for parallel tool calls.
        return self._reflexes[key]

    def capture(self, answer: A, *, seen: MutableSet[str] | None = None) -> A:
        """Queue the proposals in an answer that does not end the task, such as a subagent's.

        Nothing is queued if the run has `propose` off, or the task has failed.
        A proposal that the task has met in an earlier answer is not queued again.

        Args:
            answer: The answer, in any shape that `Scribe.capture` takes.
            seen: A set that several tasks share, so that they queue a repeated proposal only once.
                It works as in `Scribe.capture`.

        Returns:
            The answer without its proposal blocks. A structured proposal, or an answer of an
            unknown shape, comes back as it is.
        """
        from ..scribe.answers import UnknownShapeError, part  # Slow to import, so done late.

        job = self._job
        try:
            proposals, rest = part(answer)
        except UnknownShapeError:
            return answer  # An agent's result may be any object of the user's.
        except Exception as error:
            self._shield.absorb(error, "read an answer", job.wave)
            return answer
        if self._settings.propose and not self._failed:
            with self._shield.around("capture proposals", job.wave):
                known = set(self._offered)
                new = [one for one in proposals if one.key not in known]
                self._offered += [one.key for one in new[:MAX_PROPOSALS]]
                results = self._writer.propose_all(new, job.agent, job.wave, seen=seen)
                if queued := [result.id for result in results if isinstance(result, Written)]:
                    self._start()
                    with self._shield.around("record evidence", job.wave):
                        self._enrolment.proposed(queued)
        return cast(A, rest)

    def finish(self, answer: A, *, passed: bool | None = None, cost_usd: float | None = None) -> A:
        """End the task, record its outcome, and queue the proposals in the agent's answer.

        Nothing is queued from the answer if the run has `propose` off or the task has failed. If
        you call this again, the first outcome and cost stand, and only new proposals are queued.

        Args:
            answer: The agent's final answer, in any shape that `Scribe.capture` takes.
            passed: Whether the task passed your verifier. Pass None if you do not know yet, and
                report it later with `Run.record_outcome`.
            cost_usd: What the task cost, in US dollars.

        Returns:
            The answer without its proposal blocks. A structured proposal, or an answer of an
            unknown shape, comes back as it is.
        """
        shield, wave = self._shield, self._job.wave
        self._start()
        with shield.waiting():
            verdict = shield.attempt(
                "read a verdict", wave, None, lambda: arguments.outcome(passed)
            )
            cost = shield.attempt(
                "read a cost", wave, None, lambda: arguments.dollars("cost_usd", cost_usd)
            )
            self._end({None: Stage.AWAITED, True: Stage.PASSED, False: Stage.FAILED}[verdict], cost)
            self._failed |= verdict is False
            return self.capture(answer)

    async def afinish(
        self, answer: A, *, passed: bool | None = None, cost_usd: float | None = None
    ) -> A:
        """Do what `Task.finish` does, in a thread, so that the asyncio loop is not blocked.

        Args:
            answer: The agent's final answer.
            passed: Whether the task passed your verifier, or None if you do not know yet.
            cost_usd: What the task cost, in US dollars.

        Returns:
            The answer without its proposal blocks.
        """
        return await off_the_loop(partial(self.finish, answer, passed=passed, cost_usd=cost_usd))

    def fail(self, error: BaseException | None = None) -> None:
        """Record that the task raised an exception or was cancelled.

        A `with` block does this for you. Call it where no such block fits, as in a callback.

        Args:
            error: The exception. After a cancellation, such as `asyncio.CancelledError`, the
                outcome is missing. With any other exception, or None, the task counts as failed.
        """
        cancelled = isinstance(error, BaseException) and is_cancellation(error)
        self._end(Stage.CANCELLED if cancelled else Stage.FAILED)

    def export(self) -> str:
        """Save the task's state, so that `Run.resume` can continue it in another process.

        Credentials are redacted. If the run has `learn` on, the state includes the task's latest
        commands, with the start and the end of their output.

        Returns:
            The state as JSON text. If that fails, the reason is logged and the text is empty.
        """
        return self._shield.attempt("export a task", self._job.wave, "", self._export)

    def _export(self) -> str:
        state = {
            "format": STATE_FORMAT,
            "job": self._job.export(),
            "briefing": attrs.asdict(self._start()),
            "enrolment": self._enrolment.export(),
            "read": sorted(self._tools.read),
            "offered": self._offered,
            "failed": self._failed,
            "reflexes": {agent: reflex.export() for agent, reflex in self._reflexes.copy().items()},
            "observer": self._observer and self._observer.export(),
            "history": self._history.export() if self._history else [],
        }
        return json.dumps(state, separators=(",", ":"))

    def _restore(self, state: dict[str, Any]) -> None:
        told: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in state["briefing"].items()
        }
        self._briefing, self._has_begun = Briefing(**told), True
        self._offered, self._failed = list(state["offered"]), bool(state["failed"])
        self._enrolment.restore(state["enrolment"])
        self._tools.read.update(state["read"])
        for agent, exported in state["reflexes"].items():
            self._reflex(agent).restore(exported)
        if state["observer"]:
            self._new_observer().restore(state["observer"])
        if self._history:
            self._history.restore(state["history"])

    def _end(self, stage: Stage, cost: float | None = None) -> None:
        self._start()
        with self._shield.waiting():
            if self._observer is not None:
                self._observer.end()
            self._enrolment.end(stage, cost)
            self._failed |= self._enrolment.has_failed
            if self._history is not None and self._history.has_news():
                with self._shield.around("learn from a task", self._job.wave):
                    from .learning import learn_from_task

                    learn_from_task(self._parts, self._writer, self._job, self._history.review())

    def _start(self) -> Briefing:
        """Brief the task and assign its arms in the trials, unless it has started already."""
        if self._briefing is not None:
            return self._briefing
        job, shield = self._job, self._shield
        with self._starting, shield.waiting():
            # Another thread has started it, or this one is doing so and a hook has called back.
            if self._has_begun:
                return self._briefing or Briefing()
            self._has_begun, limits = True, (DEFAULT_LIMIT, DEFAULT_TOKENS)
            try:
                write = partial(self._parts.reader.draft, job.text, job.tools, *limits, job.inline)
                draft = shield.attempt("write a briefing", job.wave, Draft(), write)
                briefing = self._briefing = render(
                    self._enrolment.assign(draft), may_correct=self._settings.propose
                )
            finally:
                self._unstarted.starts.pop(self._enrolment, None)
        shield.hooks.emit(
            TaskBriefed(
                run_id=shield.run_id,
                wave=job.wave,
                task_id=stored_id(job.id),
                agent=job.agent,
                offered=briefing.names,
                withheld=tuple(card.name for card in self._enrolment.withheld),
            )
        )
        return briefing


@attrs.frozen
class _Surroundings:
    """The task's tools, queue and error handling, in the form that its reflex needs."""

    job: Job
    tools: Tools
    shield: Shield
    writer: Writer | None
    """None if the run did not opt in to proposals."""

    def functions(self) -> list[Callable[..., str]]:
        return self.tools.functions()

    def keep(self, trigger: str, body: str) -> None:
        if self.writer is not None:
            author = {"proposed_by": self.job.agent, "trigger": trigger, "body": body}
            self.writer.propose("heuristic", wave=self.job.wave, **author)

    def absorb(self, error: Exception, doing: str) -> None:
        self.shield.absorb(error, doing, self.job.wave)
