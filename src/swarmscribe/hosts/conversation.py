"""The loop of briefing, advice, capture and learning, for one conversation in any host.

Each event is served by a new process, which reads each call once and shows it to the conversation's
reflex. The task itself has no reflex here. Loading the library costs several times as much as all
the rest, so a call that can have no lesson waits in a backlog, if the task needs to see it at all,
until another event resumes the task.

Events come in parallel, and a call to the library may wait for seconds. So no such call is made
while the state is open. A process resumes its own copy of the task, and merges it back afterwards.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from .._base.disk import stamp
from .._base.globs import PathFinder
from ..calls.call import CallOutcome, ToolCall, in_folder, place_of, read_call
from ..reflex.detection import Attempts, Limits
from .events import HostEvent, Kind, ReportedCall
from .state import MAX_TASK_CHARACTERS, ConversationState, StateFile, digest, merged

if TYPE_CHECKING:
    from .. import Run, Task

_MAX_BACKLOG = 100
_MAX_PATTERNS = 1000
_MAX_UNHEARD = 8000
_CALLS_TO_RECOVER = 10
"""After an error that has a lesson, the task sees this many more calls to measure the recovery."""
_TELLS = (Kind.PROMPT, Kind.SUBAGENT, Kind.COMPACTION)
_PROMPTS_TO_FORGET = 10
"""If a host reports no compaction, the standing notes are repeated after this many prompts."""
_ALL_CALLS = 10**9
"""After an error, a task that learns needs to see every call until it ends."""


class _Saved(NamedTuple):
    """A task as the state held it at some moment."""

    number: int
    export: str
    repo: str
    backlog: list[list[Any]]

    @classmethod
    def taken_from(cls, state: ConversationState) -> Self:
        """The backlog leaves the state, so that only one process shows it to the task."""
        backlog, state.backlog = state.backlog, []
        return cls(state.tasks, state.task, state.repo, backlog)


class Conversation:
    """Serves one event."""

    def __init__(
        self,
        event: HostEvent,
        file: StateFile,
        open_run: Callable[..., "Run"],
        polling: Sequence[str],
    ) -> None:
        self._event, self._file, self._open_run = event, file, open_run
        self._limits = Limits(polling=tuple(polling))
        # A long output takes a while to read, so that is done before the state is locked.
        self._calls = [(call, read_call(*call[:5])) for call in event.calls]
        self._task: Task | None = None
        self._base = _Saved(0, "", "", [])
        """What `_task` was resumed from."""
        self._has_met_a_lesson = False
        self.run: Run | None = None
        """None if the event did not need the library."""

    def serve(self) -> str:
        """Handle the event, and return the text that the model should be told."""
        event, texts = self._event, list[str]()
        match event.kind:
            case Kind.PROMPT:
                texts.append(self._attempt("write a briefing", self._brief))
            case Kind.SUBAGENT:
                texts.append(self._attempt("brief a subagent", self._tell))
            case Kind.COMPACTION:
                self._attempt("allow advice again", self._advise_again)
                texts.append(self._attempt("repeat the briefing", self._tell))
            case Kind.HANDOVER:
                self._attempt("start a subagent afresh", self._advise_again)
            case Kind.CALLS:
                texts += (text for call in self._calls for text in self._observe(*call))
            case Kind.ANSWER | Kind.END:
                self._attempt("capture an answer", self._capture)
        if self._save() > MAX_TASK_CHARACTERS or event.kind is Kind.END:
            self._attempt("end a task", self._end)
        if event.kind in (Kind.ANSWER, Kind.END):
            return ""
        with self._file.open() as state:
            text = "\n\n".join(filter(None, (state.unheard.pop(event.subagent, ""), *texts)))
            if text and not event.is_heard:
                state.unheard[event.subagent], text = text[-_MAX_UNHEARD:], ""
        return text

    def _brief(self) -> str:
        event = self._event
        self._attempt("end a task", self._end)  # If the last task was interrupted, it is open.
        with self._file.open() as state:
            state.reflexes.pop("", None)  # A call that the user asks for again is no loop.
            was_unheard = bool(state.unheard.pop("", ""))
            if was_unheard or event.may_have_forgotten:
                state.told.clear()
            is_due = event.may_have_forgotten and state.tasks % _PROMPTS_TO_FORGET == 0
            state.prompt, has_notes = "", bool(state.notes) and not (was_unheard or is_due)
        # Learning counts two tasks with the same text as one, so a reply like "yes" gets no text.
        is_a_reply = state.tasks and len(event.text.split(maxsplit=2)) <= 2
        task = self._start(_Saved(state.tasks, "", "", []), "" if is_a_reply else event.text)
        text = task.briefing.text if "" in state.told else self._tell()
        return text.removeprefix(task.briefing.standing_notes).strip() if has_notes else text

    def _tell(self) -> str:
        """Give the briefing and the request for proposals, and note that this agent has them."""
        event = self._event
        with self._file.open() as state:
            has_a_task = bool(state.tasks)
        if not has_a_task:
            self._current()
        with self._file.open() as state:
            if not state.prompt or (event.kind is Kind.SUBAGENT and event.subagent in state.told):
                return ""
            state.told.append(event.subagent)
        # If an earlier event wrote the briefing, some of its entries may have been retired since.
        is_from_earlier = has_a_task and event.kind is not Kind.PROMPT
        if is_from_earlier and state.names:
            try:
                return self._run(state.repo).library.without_retired(state.prompt, state.names)
            except Exception as error:
                self._file.absorb(error, "open the library")
        return state.prompt

    def _advise_again(self) -> str:
        with self._file.open() as state:
            if self._event.kind is Kind.HANDOVER:
                state.reflexes.pop("", None)
            state.advised.clear()
        if state.task:
            self._current().advise_again(self._event.subagent)
        return ""

    def _observe(self, call: ReportedCall, read: ToolCall) -> list[str]:
        agent, reflex = self._event.subagent, Attempts(self._limits)
        if read.was_stopped and not call.is_running:
            return []
        with self._file.open() as state:
            if call.id and not self._event.is_recap:
                state.calls.append(digest(call.id))
            elif digest(call.id) in state.calls:
                state.calls.remove(digest(call.id))
                return []
            state.is_open = True
            with suppress(KeyError, ValueError):
                reflex = Attempts.loads(state.reflexes.pop(agent), self._limits)
            alarm = reflex.observe(read)
            if call.is_running:  # For the task it counts as blocked, so it is no fix or recovery.
                read = read._replace(
                    outcome=CallOutcome.CANCELLED, blocked=True, errors=(), edits=(), output=""
                )
            state.reflexes[agent] = reflex.dumps()
            new_files = {digest(agent, file) for file in read.edits}.difference(state.advised)
            state.advised += new_files
            if is_wanted := state.wanted.get(agent, 0) > 0:
                state.wanted[agent] -= 1
            is_wanted |= state.learns and (read.does_work or read.blocked or bool(read.edits))
            now = self._event.shell_folder or self._event.folder
            before, state.folders[agent] = state.folders.get(agent, self._event.folder), now
        has_moved = any(part.program in ("cd", "pushd", "popd") for part in read.commands)
        read = in_folder(read, before if has_moved and self._event.shell_folder else now)
        lessons = ""
        # Only an error, or a file's first edit, can have lessons.
        if read.errors or (new_files and _may_have_lessons(read.edits, state.file_patterns)):
            lessons = self._attempt("give advice", lambda: self._advise(read))
        elif is_wanted or new_files:
            kept = read if is_wanted else read._replace(command=None)  # Only its edits matter.
            self._attempt("keep a call", lambda: self._keep(kept))
        return [lessons, f"[swarmscribe] {alarm.message}" if alarm else ""]

    def _keep(self, call: ToolCall) -> str:
        kept = [self._event.subagent, *_cut_down(call)]
        with self._file.open() as state:
            if state.is_open:  # The task may have ended meanwhile.
                state.backlog.append(kept)
        if len(state.backlog) >= _MAX_BACKLOG:
            self._current()
        return ""

    def _advise(self, call: ToolCall) -> str:
        agent = self._event.subagent
        advice = (task := self._current())._observe(agent, call)  # noqa: SLF001
        if call.edits:
            self._note_file_patterns(task)
        learns, given = self._run().settings.learn, {digest(agent, "", n) for n in advice.names}
        with self._file.open() as state:
            if call.errors and (learns or self._has_met_a_lesson):
                state.wanted[agent] = _ALL_CALLS if learns else _CALLS_TO_RECOVER
            new = given.difference(state.advised)  # A parallel event may have given them just now.
            state.advised += new
        return advice.text.strip() if new else ""

    def _note_file_patterns(self, task: "Task") -> None:
        found = task._file_patterns()  # noqa: SLF001
        with self._file.open() as state:
            state.file_patterns = list(found) if found and len(found[0]) <= _MAX_PATTERNS else []

    def _capture(self) -> str:
        event = self._event
        with self._file.open() as state:
            seen = set(state.captured)
        if state.is_open:
            self._current().capture(event.text, seen=seen)
        else:
            self._run().scribe.capture(event.text, proposed_by=event.role or event.host, seen=seen)
        with self._file.open() as state:
            state.captured += seen.difference(state.captured)
        return ""

    def _end(self) -> str:
        with self._file.open() as state:
            saved = _Saved.taken_from(state)
            if state.is_open and not state.task:
                # The library never started this task, but the next one still needs a new id.
                state.tasks += 1
            state.close_task()
        try:
            if task := self._resumed(saved):
                task.finish(None)  # Its outcome may be reported later, by its id.
        finally:
            self._task = None
            if self._event.kind is Kind.PROMPT:
                self.run = None  # The next task may be in another repository.
        return ""

    def _current(self) -> "Task":
        """The task that is under way, with its backlog observed. If there is none, one starts."""
        with self._file.open() as state:
            saved = _Saved.taken_from(state)
        if self._task:  # An earlier call of the same event has resumed it.
            return _with_backlog(self._task, saved)
        return self._resumed(saved) or _with_backlog(self._start(saved, ""), saved)

    def _resumed(self, saved: _Saved) -> "Task | None":
        if not (saved.export and (task := self._run(saved.repo).resume(saved.export))):
            return None
        self._task, self._base = task, saved
        return _with_backlog(task, saved)

    def _start(self, last: _Saved, text: str) -> "Task":
        """Start the task after `last`, or join one that a parallel event has just started."""
        event, run = self._event, self._run()
        id = event.session + (f":{last.number + 1}" if last.number else "")
        with self._file.open() as state:
            # A coin cannot take back what the agent has read, so trials fix a conversation's notes.
            known: Sequence[str] | None = state.notes if run.settings.trials else None
            if not state.notes:  # A task that starts at a call or an answer cannot give any.
                known = None if event.kind in _TELLS else ()
        task = run.task(text, agent=event.host, id=id, timeout_fails=False, known_notes=known)
        prompt, export = task.prompt, task.export()
        with self._file.open() as state:
            is_first = state.task in ("", last.export) or event.kind is Kind.PROMPT
            if is_first:
                state.tasks += 1
                state.task, state.repo = export, str(run.settings.repo)
                state.is_open, state.prompt, state.learns = True, prompt, run.settings.learn
                state.names = list(task.briefing.names)
                if event.kind is not Kind.SUBAGENT and task.briefing.standing_notes:
                    state.notes = state.notes or state.names
            saved = _Saved(state.tasks, state.task, state.repo, [])
        if not is_first and (other := self._resumed(saved)):
            return other
        self._task, self._base = task, saved
        self._note_file_patterns(task)
        return task

    def _save(self) -> int:
        """Merge this process's copy of the task into the state, and return the result's length."""
        if self._task is None or not (export := self._task.export()):
            return 0
        with self._file.open() as state:
            if state.task and state.tasks == self._base.number:  # Otherwise it has been ended.
                state.task = merged(self._base.export, export, state.task)
        return len(state.task)

    def _run(self, folder: str = "") -> "Run":
        """The run for `folder`, unless that is gone, as a task's work tree may be."""
        self._file.release()
        if self.run is None:
            from ..events import TaskAdvised

            def note(event: object) -> None:
                self._has_met_a_lesson |= isinstance(event, TaskAdvised)

            # A proposal is kept even if the agent was not asked for one.
            more = {"propose": True} if self._event.kind in (Kind.ANSWER, Kind.END) else {}
            folder = folder if os.path.isdir(folder) else self._event.folder
            self.run = self._open_run(folder, hooks=[note], **more)
        return self.run

    def _attempt(self, doing: str, job: Callable[[], str]) -> str:
        try:
            return job()
        except Exception as error:
            self._file.absorb(error, doing)
            return ""


def _with_backlog(task: "Task", saved: _Saved) -> "Task":
    for agent, *call in saved.backlog:
        task._observe(agent, _filled_out(*call), is_late=True)  # noqa: SLF001
    return task


def _may_have_lessons(files: Sequence[str], known: list[Any]) -> bool:
    """Whether the library must be asked about these files. `known` is `state.file_patterns`."""
    match known:
        case [list(patterns), str(ledger), then] if stamp(ledger) == then:
            finder = PathFinder((str(pattern), True) for pattern in patterns)
            return any(map(finder.find, files))
    return True


def _cut_down(call: ToolCall) -> list[Any]:
    """A call's row in the backlog: redacted, and with only what learning and the trials need."""
    args, output = {"path": place_of(call.args)}, ""
    if call.command or call.blocked:
        from ..fixes.steps import redacted, step_of  # It loads the parser, which an edit can skip.

        step = redacted(step_of("", call))
        output = step.output
        args = {"command": step.command, "cwd": step.place} if step.command else args
    failed = {CallOutcome.FAILED: True, CallOutcome.PASSED: False}.get(call.outcome)
    return [call.tool, args, output, failed, call.blocked, call.edits]


def _filled_out(
    tool: str,
    args: dict[str, str],
    output: str,
    failed: bool | None,
    blocked: bool,
    edits: Sequence[str] = (),
) -> ToolCall:
    """Rebuild a call from its row in the backlog, without reading its output again."""
    known = {True: CallOutcome.FAILED, False: CallOutcome.PASSED, None: CallOutcome.UNKNOWN}[failed]
    call = ToolCall(tool, args, args.get("command"), commands=(), text=output, output=output)
    outcome = CallOutcome.CANCELLED if blocked else known
    return call._replace(outcome=outcome, blocked=blocked, edits=tuple(edits))
