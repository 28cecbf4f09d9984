"""The loop of briefing, advice, capture and learning, for one conversation in any host.

Each event is served by a new process. Loading the library would triple the cost of a call that
succeeded, so such a call only feeds the reflex. If the task needs to see it too, the call waits in
a backlog until another event resumes the task.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .._base.failures import absorb
from .events import Call, Event, Kind
from .state import MAX_TASK_CHARACTERS, State
from .state_files import digest

if TYPE_CHECKING:
    from .. import Run, Task
    from ..calls.call import ToolCall

_MAX_BACKLOG = 100
_MAX_UNHEARD = 8000
_CALLS_TO_RECOVER = 10
"""After an error that has a lesson, the task sees this many more calls to measure the recovery."""
_ALL_CALLS = 10**9
"""After an error, a task that learns needs to see every call until it ends."""


class Conversation:
    """Serves one event, and changes the state that it is given."""

    def __init__(
        self, event: Event, state: State, open_run: Callable[..., "Run"], polling: Sequence[str]
    ) -> None:
        self._event, self._state, self._open_run, self._polling = event, state, open_run, polling
        self._task: Task | None = None
        self._has_met_a_lesson = False
        self.run: Run | None = None
        """None if the event did not need the library."""

    def serve(self) -> str:
        """Handle the event, and return the text that the model should be told."""
        event, state, texts = self._event, self._state, list[str]()
        match event.kind:
            case Kind.PROMPT:
                texts.append(self._attempt("write a briefing", self._brief))
            case Kind.SUBAGENT if event.subagent not in state.told:
                texts.append(self._attempt("brief a subagent", self._tell))
            case Kind.COMPACTION:
                self._attempt("allow advice again", self._advise_again)
                texts.append(self._attempt("repeat the briefing", self._tell))
            case Kind.HANDOVER:
                state.reflexes.pop("", None)
                self._attempt("start a subagent afresh", self._advise_again)
            case Kind.CALLS:
                texts += (text for call in event.calls for text in self._observe(call))
            case Kind.ANSWER | Kind.END:
                self._attempt("capture an answer", self._capture)
        if self._task is not None and event.kind is not Kind.END:
            state.task = self._task.export()
        if event.kind is Kind.END or len(state.task) > MAX_TASK_CHARACTERS:
            self._attempt("end a task", self._end)
        if event.kind in (Kind.ANSWER, Kind.END):
            return ""
        text = "\n\n".join(filter(None, (state.unheard.pop(event.subagent, ""), *texts)))
        if text and not event.is_heard:
            state.unheard[event.subagent], text = text[-_MAX_UNHEARD:], ""
        return text

    def _brief(self) -> str:
        event, state = self._event, self._state
        self._attempt("end a task", self._end)  # If the last task was interrupted, it is open.
        state.reflexes.pop("", None)  # A call that the user asks for again is no loop.
        if state.unheard.pop("", "") or event.may_have_forgotten:
            state.told.clear()
        state.prompt = ""
        # Learning counts two tasks with the same text as one, so a reply like "yes" gets no text.
        is_a_reply = state.tasks and len(event.text.split(maxsplit=2)) <= 2
        task = self._current("" if is_a_reply else event.text)
        return task.briefing.text if "" in state.told else self._tell()

    def _tell(self) -> str:
        """Give the briefing and the request for proposals, and note that this agent has them."""
        if not self._state.tasks:
            self._current()
        if self._state.prompt:
            self._state.told.append(self._event.subagent)
        return self._state.prompt

    def _advise_again(self) -> str:
        if self._state.task:
            self._current().advise_again(self._event.subagent)
            self._state.edited.clear()
        return ""

    def _observe(self, call: Call) -> list[str]:
        state, agent = self._state, self._event.subagent
        if call.id and not self._event.is_recap:
            state.calls.append(digest(call.id))
        elif digest(call.id) in state.calls:
            state.calls.remove(digest(call.id))
            return []
        from ..calls.reading import read_call
        from ..reflex import Reflex

        state.is_open = True
        reflex = Reflex(polling=self._polling)
        with suppress(KeyError, ValueError):
            reflex.restore(state.reflexes.pop(agent))
        signal = reflex.observe(*call[:3], error=call.error, blocked=call.blocked)
        state.reflexes[agent] = reflex.export()
        # The task is told that a running command was blocked, so that it is no fix or recovery.
        given = *call[:4], call.blocked or call.is_running
        lessons = self._attempt("give advice", lambda: self._advise(read_call(*given)))
        return [lessons, signal.message and f"[swarmscribe] {signal.message}"]

    def _advise(self, call: "ToolCall") -> str:
        """Give the lessons for a call. Only an error, or a file's first edit, can have any."""
        state, agent = self._state, self._event.subagent
        if is_wanted := state.wanted.get(agent, 0) > 0:
            state.wanted[agent] -= 1
        new_files = {digest(agent, file) for file in call.edits}.difference(state.edited)
        if not (call.errors or new_files):
            if is_wanted:
                state.backlog.append([agent, *_redacted(call)])
            if len(state.backlog) >= _MAX_BACKLOG:
                self._current()
            return ""
        state.edited += new_files
        text = _show(self._current(), agent, call.tool, call.args, call.output, _error(call))
        if call.errors and self._run().settings.learn:
            state.wanted[agent] = _ALL_CALLS
        elif call.errors and self._has_met_a_lesson:
            state.wanted[agent] = _CALLS_TO_RECOVER
        return text

    def _capture(self) -> str:
        event, state = self._event, self._state
        seen = set(state.captured)
        if state.is_open:
            self._current().capture(event.text, seen=seen)
        else:
            self._run().scribe.capture(event.text, proposed_by=event.role or event.host, seen=seen)
        state.captured += seen.difference(state.captured)
        return ""

    def _end(self) -> str:
        try:
            if self._state.is_open:
                self._current().finish(None)  # Its outcome may be reported later, by its id.
        finally:
            self._state.close_task()
            self._task = None
            if self._event.kind is Kind.PROMPT:
                self.run = None  # The next task may be in another repository.
        return ""

    def _current(self, text: str = "") -> "Task":
        """The task that is under way, with its backlog observed. If there is none, one starts."""
        event, state = self._event, self._state
        task = self._task or (self._run().resume(state.task) if state.task else None)
        if task is None:
            state.tasks += 1
            id = event.session + (f":{state.tasks}" if state.tasks > 1 else "")
            task = self._run().task(text, agent=event.host, id=id, timeout_fails=False)
            state.is_open, state.prompt = True, task.prompt
            state.repo = str(self._run().settings.repo)
        backlog, state.backlog, self._task = state.backlog, [], task
        for agent, *call in backlog:
            _show(task, agent, *call)
        return task

    def _run(self) -> "Run":
        if self.run is None:
            from ..events import TaskAdvised

            def note(event: object) -> None:
                self._has_met_a_lesson |= isinstance(event, TaskAdvised)

            # A proposal is kept even if the agent was not asked for one.
            more = {"propose": True} if self._event.kind in (Kind.ANSWER, Kind.END) else {}
            # The task's folder may have been a work tree that is gone.
            folder = self._state.repo if os.path.isdir(self._state.repo) else self._event.folder
            self.run = self._open_run(folder, hooks=[note], **more)
        return self.run

    @staticmethod
    def _attempt(doing: str, job: Callable[[], str]) -> str:
        try:
            return job()
        except Exception as error:
            absorb(error, doing)
            return ""


def _show(
    task: "Task",
    agent: str,
    tool: str,
    args: object,
    output: str,
    failed: bool | None,
    blocked: bool = False,
) -> str:
    """Show a call to the task, and give the lessons for it."""
    from ..reflex import Reflex

    # The conversation's own reflex sees every call. The task's sees only some, so it starts afresh.
    task.reflex_for(agent).restore(Reflex().export())
    advice = task.observe(tool, args, output, error=failed, blocked=blocked, subagent=agent)
    return advice.text.strip()


def _redacted(call: "ToolCall") -> list[Any]:
    """The arguments for `_show`, cut down to what learning and the count of a recovery need."""
    from ..calls.edits import place_of
    from ..fixes.steps import redacted, step_of

    step = redacted(step_of("", call))
    tool, args = call.tool, {"path": place_of(call.args)}
    if step.command:
        args = {"command": step.command}
    elif step.edits:
        tool, args = call.tool if call.command is None else "edit", {"path": step.edits[0]}
    return [tool, args, step.output, _error(call), call.blocked]


def _error(call: "ToolCall") -> bool | None:
    return call.failed if call.failed or call.has_status else None
