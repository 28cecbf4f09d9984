"""One agent's turn at one piece of work."""

import json
import threading
from collections.abc import Callable, MutableSet
from functools import partial
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import attrs

from .._base import arguments
from .._base.failures import is_cancellation
from .._base.threads import in_event_loop, off_the_loop
from ..calls.reading import read_call
from ..events import TaskBriefed
from ..fixes.steps import History
from ..recall.briefing import DEFAULT_LIMIT, DEFAULT_TOKENS, Briefing, Draft, render
from ..scribe.proposals import proposal_paragraph
from ..scribe.results import Written
from ..scribe.shield import Shield
from ..scribe.writer import MAX_PROPOSALS, Writer
from ..trials.outcomes import Stage
from ..trials.records import stored_id
from .enrolment import Enrolment
from .job import Job
from .parts import Parts
from .settings import Settings
from .tools import Tools

if TYPE_CHECKING:
    from ..recall.advice import Advice
    from ..reflex import Reflex
    from ..reflex.embedded import TaskReflex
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
    """Made by `Run.task`. No method raises, and exceptions inside its `with` block pass through."""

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
        """The digests of the proposals that it has queued."""
        self._failed = False
        self._reflexes: dict[str, TaskReflex] = {}
        self._observer: Observer | None = None
        self._history = History() if settings.learn else None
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
        return self._job.id

    @property
    def text(self) -> str:
        return self._job.text

    @property
    def prompt(self) -> str:
        """The briefing and the request for proposals, for the system prompt. It may be empty."""
        request = proposal_paragraph(self._settings.kinds) if self._settings.propose else ""
        return "\n\n".join(filter(None, (self._start().text, request)))

    @property
    def briefing(self) -> Briefing:
        return self._start()

    @property
    def tools(self) -> list[Callable[..., str]]:
        """`skill_search` and `skill_read`, as plain functions that never raise."""
        self._start()
        return self._tools.functions()

    @property
    def reflex(self) -> "Reflex":
        """This task's own, with the settings of the run's `reflex`."""
        return self.reflex_for("")

    def reflex_for(self, subagent: str) -> "Reflex":
        """The reflex of one of this task's subagents, which watches only that one's calls."""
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
        """Take note of a tool call that has ended, and give what the model should be told of it.

        The call feeds the reflex and, if the run learns, is kept until the task ends.

        Args:
            tool: The tool's name.
            args: Its arguments. A shell's command is read from `command` or `cmd`.
            result: Its output, as text or as a record such as a `CompletedProcess`.
            error: Whether the call failed. With None, the output decides.
            blocked: Whether the host's safe mode refused the call.
            subagent: The name of the subagent that made the call. Each has its own reflex, and is
                advised apart from the others, since it has its own conversation.
        """
        observer = self._observer or self._new_observer()
        try:
            call, agent = read_call(tool, args, result, error, blocked), str(subagent)
            return observer.observe(agent, call, self._reflex(agent).see(call))
        except Exception as problem:
            self._shield.absorb(problem, "observe a tool call", self._job.wave)
            return observer.nothing

    def advise_again(self, subagent: str = "") -> None:
        """Let `observe` repeat the lessons that it has given to the agent or to this subagent.

        Call it when the conversation has been compacted, since the model no longer sees them.
        """
        if self._observer is not None:
            self._observer.advise_again(str(subagent))

    def _new_observer(self) -> "Observer":
        from .observing import Observer  # So that a run that observes nothing does not load it.

        new = Observer(self._job, self._parts, self._shield, self._enrolment, self._history)
        with self._starting:  # For parallel tool calls.
            self._observer = self._observer or new
            return self._observer

    def _reflex(self, key: str) -> "TaskReflex":
        if key not in self._reflexes:
            from ..reflex.embedded import TaskReflex  # So that a run that uses none loads none.

            self._start()
            writer = self._writer if self._settings.propose else None
            around = _Surroundings(self._job, self._tools, self._shield, writer)
            reflex = TaskReflex(self._settings.reflex, self._job.text, around)
            self._reflexes.setdefault(key, reflex)  # Atomic, for parallel tool calls.
        return self._reflexes[key]

    def capture(self, answer: A, *, seen: MutableSet[str] | None = None) -> A:
        """Queue the proposals in an answer that does not end the task, such as a subagent's.

        Returns the answer without them. As with `finish`, nothing is queued if the run did not opt
        in or the task has been finished as failed, and nothing twice. To queue a proposal only once
        across several tasks, give each the same set as `seen`, as for `Scribe.capture`.
        """
        from ..scribe.answers import UnknownShapeError, part  # Its patterns are slow to compile.

        job = self._job
        try:
            proposals, rest = part(answer)
        except UnknownShapeError:
            return answer  # An agent's result may be any object of the user's.
        except Exception as error:
            self._shield.absorb(error, "read an answer", job.wave)
            return answer
        if self._settings.propose and not self._failed:
            known = {*self._offered, *(seen or ())}
            new = [one for one in proposals if one.key not in known]
            self._offered += [one.key for one in new[:MAX_PROPOSALS]]
            with self._shield.waiting():
                results = self._writer.propose_all(new, job.agent, job.wave)
                if seen is not None:
                    seen |= {one.key for one, kept in zip(new, results, strict=False) if kept}
                if queued := [result.id for result in results if isinstance(result, Written)]:
                    self._start()
                    with self._shield.around("record evidence", job.wave):
                        self._enrolment.proposed(queued)
        return cast(A, rest)

    def finish(self, answer: A, *, passed: bool | None = None, cost_usd: float | None = None) -> A:
        """Record the outcome, give back the answer without its proposals, and queue them.

        The first outcome stands; with `passed=None`, `Run.record_outcome` gives it later.
        Nothing is queued if the run did not opt in or if `passed` is False, and nothing twice.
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
            self._failed = verdict is False
            return self.capture(answer)

    async def afinish(
        self, answer: A, *, passed: bool | None = None, cost_usd: float | None = None
    ) -> A:
        """`finish`, done in a thread so that it never blocks the asyncio loop."""
        return await off_the_loop(partial(self.finish, answer, passed=passed, cost_usd=cost_usd))

    def fail(self, error: BaseException | None = None) -> None:
        """Record that the task ended in an exception, where no `with` block can be put around it.

        It counts as failed or, if `error` is a cancellation, as missing.
        """
        cancelled = isinstance(error, BaseException) and is_cancellation(error)
        self._end(Stage.CANCELLED if cancelled else Stage.FAILED)

    def export(self) -> str:
        """The task's state as JSON, with which `Run.resume` goes on in another process.

        Credentials are redacted. If the run learns, the state has the task's latest commands, with
        the start and the end of their output. If the state cannot be made, the reason is logged
        and the result is an empty string.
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
            if self._history is not None and self._history.has_news():
                with self._shield.around("learn from a task", self._job.wave):
                    from .learning import learn_from_task

                    learn_from_task(self._parts, self._writer, self._job, self._history.review())

    def _start(self) -> Briefing:
        """Brief the task and toss its coins, unless that is done."""
        if self._briefing is not None:
            return self._briefing
        job, shield = self._job, self._shield
        with self._starting, shield.waiting():
            if self._has_begun:  # By another thread, or by this one, whose hook now asks.
                return self._briefing or Briefing()
            self._has_begun, limits = True, (DEFAULT_LIMIT, DEFAULT_TOKENS)
            try:
                write = partial(self._parts.reader.draft, job.text, job.tools, *limits, job.inline)
                draft = shield.attempt("write a briefing", job.wave, Draft(), write)
                briefing = self._briefing = render(self._enrolment.assign(draft))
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
    """What a task lends to its reflex."""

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
