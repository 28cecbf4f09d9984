"""The class `Task`, which follows one agent's attempt at one piece of work."""

import threading
import time
from collections.abc import Callable, MutableSet, Sequence
from functools import partial
from types import TracebackType
from typing import Any, Self, TypeVar, cast

import attrs

from .._base import arguments
from .._base.converter import to_json
from .._base.failures import is_cancellation
from .._base.threads import in_event_loop, loading, off_the_loop
from ..calls.call import ToolCall, read_call
from ..candidates.model import Candidate
from ..events import TaskAdvised, TaskBriefed
from ..fixes.steps import MAX_STEPS, step_of
from ..recall import briefing
from ..recall.advice import Advice, Adviser, advice
from ..recall.briefing import HOW_TO_CORRECT, Briefing, Draft
from ..recall.catalog import Catalog
from ..reflex.guard import Reflex, TaskReflex, signal_for
from ..reflex.signals import OK, Signal
from ..scribe.answers import UnknownShapeError, part
from ..scribe.proposals import proposal_paragraph
from ..scribe.queue import MAX_PROPOSALS, Writer, Written
from ..trials.enrolment import Enrolment
from ..trials.records import Stage, stored_id
from .state import TaskState
from .tools import Tools

A = TypeVar("A")
T = TypeVar("T")


_NO_ADVICE = Advice(signal=OK)


class Task:
    """Made by `Run.task`. It represents one agent's attempt at one piece of work.

    Give the agent `Task.prompt` and `Task.tools`, pass each of its tool calls to `Task.observe`,
    and end with `Task.finish`. No method raises unless strict mode is on.

    Use the task in a `with` or `async with` statement. An exception in the block is recorded as by
    `Task.fail`, and then passes through. Leaving the block does not finish the task.
    """

    def __init__(
        self,
        state: TaskState,
        catalog: Catalog,
        enrolment: Enrolment,
        writer: Writer,
        *,
        propose: bool = False,
        kinds: tuple[type[Candidate], ...] = (),
        learn: bool = False,
        with_notes: bool = False,
        reflex: Reflex | None = None,
        unstarted: "Unstarted | None" = None,
    ) -> None:
        self._state, self._job, self._shield = state, state.job, writer.shield
        self._catalog, self._enrolment, self._writer = catalog, enrolment, writer
        self._propose, self._kinds, self._learn, self._template = propose, kinds, learn, reflex
        self._with_notes = with_notes
        self._adviser = Adviser(catalog, state.job.tools, state.advised, state.edited)
        self._tools = Tools(catalog, enrolment, writer.shield, state.job.wave, state.read)
        self._reflexes: dict[str, Reflex] = {}
        if not learn:
            state.steps.clear()
        self._has_new_steps = True
        self._starting, self._has_begun = threading.RLock(), False
        self._unstarted = unstarted or Unstarted()
        for agent, exported in state.reflexes.items():
            self.reflex_for(agent).restore(exported)
        if state.briefing is None and in_event_loop():
            # `async with` may follow, which starts the task in a thread.
            self._unstarted.starts[enrolment] = self._start
        else:
            self._start()

    @property
    def id(self) -> str:
        """The id that was given to `Run.task`, or a random one. `Run.record_outcome` takes it."""
        return self._job.id

    @property
    def text(self) -> str:
        """What the agent is asked to do, as it was given to `Run.task`."""
        return self._job.text

    # The task is briefed.

    def _start(self) -> Briefing:
        """Brief the task and toss its coins, unless it has started already."""
        if self._state.briefing is not None:
            return self._state.briefing
        with self._starting, self._shield.waiting():
            # Another thread has started it, or this one is doing so and a hook has called back.
            if self._has_begun:
                return self._state.briefing or Briefing()
            self._has_begun, job = True, self._job
            draft = partial(
                briefing.draft,
                self._catalog,
                job.text,
                job.tools,
                inline=job.inline,
                may_correct=self._propose,
                with_notes=self._with_notes,
                known_notes=job.known_notes,
            )
            try:
                drafted = self._attempt("write a briefing", Draft(), draft)
                given = self._enrolment.assign(drafted, has_the_notes=job.known_notes is not None)
                text = self._state.briefing = briefing.render(given, may_correct=self._propose)
            finally:
                self._unstarted.starts.pop(self._enrolment, None)
        self._announce(TaskBriefed, text.names, self._enrolment.withheld)
        return text

    @property
    def prompt(self) -> str:
        """The text to add to the agent's system prompt. It may be empty.

        It starts with the briefing, which has the standing notes if the run has `learn` on. If the
        run has `propose` on, a request for lessons follows.
        """
        request = proposal_paragraph(self._kinds) if self._propose else ""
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

    # Its calls are observed.

    def observe(
        self,
        tool: str,
        args: object,
        result: object,
        *,
        error: bool | None = None,
        blocked: bool = False,
        subagent: str = "",
    ) -> Advice:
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
        try:
            call, agent = read_call(tool, args, result, error, blocked), str(subagent)
            return self._observe(agent, call, signal_for(self.reflex_for(agent), call))
        except Exception as problem:
            self._shield.absorb(problem, "observe a tool call", self._job.wave)
            return _NO_ADVICE

    def _observe(
        self, agent: str, call: ToolCall, signal: Signal = OK, *, is_late: bool = False
    ) -> Advice:
        """Keep a call, count it for the trials, and advise on it unless that `is_late`.

        The hook calls this directly, since it has read the call and shown it to a reflex already.
        """
        if call.was_stopped:
            return _NO_ADVICE
        if self._learn:
            self._state.steps.append(step_of(agent, call))
            del self._state.steps[:-MAX_STEPS]
            self._has_new_steps = True
        self._enrolment.count(agent, call)
        if is_late:
            self._adviser.pass_over(agent, call)
        elif (call.errors or call.edits) and not self._state.trial.is_held_out:
            with self._shield.around("give advice", self._job.wave):
                return self._advise(agent, call, signal)
        return advice(signal) if signal.message else _NO_ADVICE

    def _advise(self, agent: str, call: ToolCall, signal: Signal) -> Advice:
        lessons = self._adviser.choose(agent, call)
        given, withheld = self._enrolment.assign_advice(lessons, agent, call)
        if given or withheld:
            self._announce(TaskAdvised, [offer.card.name for offer in given], withheld)
        # An agent whose briefing has told it how to correct a lesson is not told again.
        may_correct = self._propose and HOW_TO_CORRECT not in self._start().text
        error = "" if lessons.errors is None else call.errors[0].line
        return advice(signal, given, error, may_correct=may_correct)

    def _file_patterns(self) -> tuple[list[str], str, str] | None:
        """`Catalog.file_patterns`, with which the hook passes over an edit that has no lessons."""
        return self._attempt("list the files that have lessons", None, self._catalog.file_patterns)

    def advise_again(self, subagent: str = "") -> None:
        """Let `Task.observe` repeat the lessons that it has already given.

        Call it when the conversation has been compacted, since the model no longer sees them.

        Args:
            subagent: The subagent whose conversation was compacted. Leave it out for the agent.
        """
        self._adviser.forget(str(subagent))

    @property
    def reflex(self) -> Reflex:
        """The `Reflex` that watches this task for loops, with the settings of the run's reflex."""
        return self.reflex_for("")

    def reflex_for(self, subagent: str) -> Reflex:
        """Get the reflex of one of this task's subagents, which watches only that one's calls.

        Args:
            subagent: The subagent's name, as you pass it to `Task.observe`.

        Returns:
            The same reflex each time for one name. An empty name gives `Task.reflex`.
        """
        if (agent := str(subagent)) not in self._reflexes:
            self._start()
            absorb = partial(self._shield.absorb, wave=self._job.wave)
            reflex = TaskReflex(
                self._template, self._job.text, self._tools.functions, self._keep_heuristic, absorb
            )
            self._reflexes.setdefault(agent, reflex)  # Atomic, for parallel tool calls.
        return self._reflexes[agent]

    def _keep_heuristic(self, trigger: str, body: str) -> None:
        """Queue what a reflex has learned from a recovery."""
        if self._propose:
            lesson = {"proposed_by": self._job.agent, "trigger": trigger, "body": body}
            self._writer.propose("heuristic", wave=self._job.wave, **lesson)

    # It ends.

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
        self._start()
        with self._shield.waiting():
            verdict = self._attempt("read a verdict", None, lambda: arguments.outcome(passed))
            cost = self._attempt(
                "read a cost", None, lambda: arguments.dollars("cost_usd", cost_usd)
            )
            self._end({None: Stage.AWAITED, True: Stage.PASSED, False: Stage.FAILED}[verdict], cost)
            self._state.has_failed |= verdict is False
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

    def _end(self, stage: Stage, cost: float | None = None) -> None:
        """Record how the task ended, and learn from its calls."""
        self._start()
        job, state = self._job, self._state
        with self._shield.waiting():
            self._enrolment.end(stage, cost)
            state.has_failed |= state.trial.ending is Stage.FAILED
            steps = state.steps.copy() if self._has_new_steps else []
            self._has_new_steps = False
            if steps:
                with self._shield.around("learn from a task", job.wave):
                    with loading:  # A hook that only briefs or advises is spared these.
                        from ..fixes.learning import learn_from_task
                        from ..fixes.meetings import record_of

                    top = self._catalog.top.as_posix()
                    record = record_of(job.id, job.text, steps, top, time.time(), state.briefing)
                    record = record if self._with_notes else attrs.evolve(record, routines=())
                    learn_from_task(self._writer, record, job.agent, job.wave)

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
        job = self._job
        try:
            proposals, rest = part(answer)
        except UnknownShapeError:
            return answer  # An agent's result may be any object of the user's.
        except Exception as error:
            self._shield.absorb(error, "read an answer", job.wave)
            return answer
        if self._propose and not self._state.has_failed:
            with self._shield.around("capture proposals", job.wave):
                known = set(self._state.proposed)
                new = [one for one in proposals if one.key not in known]
                self._state.proposed += [one.key for one in new[:MAX_PROPOSALS]]
                results = self._writer.propose_all(new, job.agent, job.wave, seen=seen)
                if queued := [result.id for result in results if isinstance(result, Written)]:
                    self._start()
                    with self._shield.around("record evidence", job.wave):
                        self._enrolment.record_proposals(queued)
        return cast(A, rest)

    # It may be used in a `with` block, or be carried to another process.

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

    def export(self) -> str:
        """Save the task's state, so that `Run.resume` can continue it in another process.

        Credentials are redacted. If the run has `learn` on, the state includes the task's latest
        commands, with the start and the end of their output.

        Returns:
            The state as JSON text. If that fails, the reason is logged and the text is empty.
        """
        return self._attempt("export a task", "", self._export)

    def _export(self) -> str:
        self._start()
        state = self._state.redacted()
        state.reflexes = {agent: reflex.export() for agent, reflex in self._reflexes.copy().items()}
        return to_json(state)

    def __getstate__(self) -> dict[str, Any]:
        self._start()
        return vars(self) | {"_starting": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _starting=threading.RLock())

    def __repr__(self) -> str:
        job = self._job
        return f"<Task {job.id!r} of {job.role} {job.agent!r} in wave {job.wave}>"

    def _announce(
        self, event: type[TaskBriefed | TaskAdvised], offered: Sequence[str], withheld: list[str]
    ) -> None:
        self._shield.hooks.emit(
            event(
                run_id=self._shield.run_id,
                wave=self._job.wave,
                task_id=stored_id(self._job.id),
                agent=self._job.agent,
                offered=tuple(offered),
                withheld=tuple(withheld),
            )
        )

    def _attempt(self, doing: str, fallback: T, step: Callable[[], T]) -> T:
        return self._shield.attempt(doing, self._job.wave, fallback, step)


class Unstarted:
    """The tasks of one run that were made inside an asyncio loop, and have not been used yet."""

    def __init__(self) -> None:
        self.starts: dict[object, Callable[[], object]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Unstarted, ()

    def start_all(self) -> None:
        for start in self.starts.copy().values():
            start()
