"""Learning from recorded runs: their fixes, and the proposals in what the agents said."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import attrs

from .._base.failures import FormatError, Reason, describe
from .._base.redaction import redact
from .._base.text import digest
from ..calls.call import ToolCall, folder_of, in_folder, read_call
from ..calls.errors import key_of
from ..calls.shell import placed
from ..candidates.model import Candidate
from ..entries.changes import Change, ChangeAction, Report
from ..library.ledger import PATIENCE
from ..scribe.answers import part
from ..scribe.proposals import Proposal, from_proposal
from ..scribe.queue import MAX_PROPOSALS, Dropped, Writer
from ..scribe.shield import Shield, Tally
from ..store.interface import Store
from ..traces.records import RecordedRun
from ..traces.stores import SUFFIXES, Recording, recordings_in
from .checkouts import Checkouts
from .counting import Counts
from .learning import News, candidate, learn
from .meetings import record_of
from .records import Memory, QueuedProposal, TaskRecord
from .steps import step_of

_AUTHOR = "recorded-run"
_CAPACITY = 50
_MAX_PROBLEMS = 10
_MAX_PROMPTS = 100
_NO_CALLS = "no tool call was found in it, so its format may be one that cannot be read"


@attrs.define
class Study:
    """One call of `Library.learn`, on files or folders of recorded runs."""

    store: Store
    top: Path
    curate: Callable[[], Report]
    dry_run: bool
    progress: Callable[[int, int], None] | None

    _changes: list[Change] = attrs.field(factory=list, init=False)

    def run(self, *sources: Path) -> Report:
        memory, records = Memory(self.store), list[TaskRecord]()
        proposals: dict[QueuedProposal, Proposal] = {}
        checkouts = Checkouts(self.top)
        live = {record.task for record in memory.recent()[0] if not record.is_recorded}
        for file, run in self._runs(sources, checkouts):
            calls = [(call.agent, read_call(*call[2:])) for call in run.calls]
            if (top := checkouts.tree_of(run.folder)) and top != Path(run.folder):
                calls = [(agent, _started_in(run.folder, call)) for agent, call in calls]
            steps = [step_of(agent, call) for agent, call in calls if not call.was_stopped]
            if steps and not _was_watched(run, live):
                folder = (top or self.top).as_posix()
                record = record_of(*_identity(file, run), steps, folder, time.time())
                records.append(attrs.evolve(record, is_recorded=True))
            said = () if run.passed is False else run.said
            found = [p for text in said for p in part(text).proposals if not _is_echo(p, calls)]
            for proposal in found[:MAX_PROPOSALS]:
                proposals[QueuedProposal(digest(run.id, run.task, repr(proposal)))] = proposal
        if new := list(_unseen(records, memory.recent()[0])):
            counts = learn(memory, new, self._queue_fix, dry_run=self.dry_run, patience=PATIENCE)
            self._note_sighted(counts, new)
        if proposals:
            self._queue_proposals(memory, proposals)
        if not self.dry_run and (
            new or any(c.action is ChangeAction.QUEUED for c in self._changes)
        ):
            self._curate()
        return Report(tuple(self._changes))

    def _runs(
        self, sources: Sequence[Path], checkouts: Checkouts
    ) -> Iterator[tuple[Path, RecordedRun]]:
        """Yield each run with its file, and report progress in bytes."""
        found = [(s, one) for s in sources for one in self._recordings(s, checkouts)]
        done, total = 0, sum(one.size for _, one in found)
        tell = self.progress or (lambda done, total: None)
        idle: Counter[Path] = Counter()
        for source, recording in found:
            runs = self._read(recording, is_named=recording.file == source and not recording.origin)
            if recording.origin and runs and not any(run.calls for run in runs):
                idle[source] += 1
            for number, run in enumerate(runs):
                tell(done + recording.size * number // len(runs), total)
                yield recording.file, run
            tell(done := done + recording.size, total)
        for source, count in idle.items():
            why = f"no tool call was found in {_sessions(count)}"
            self._note(ChangeAction.SKIPPED, str(source), why)

    def _recordings(self, source: Path, checkouts: Checkouts) -> list[Recording]:
        """The recordings under a path, less a client's sessions of other repositories."""
        try:
            found = list(recordings_in(source))
        except (FormatError, OSError) as error:
            raise FormatError(f"{source} cannot be learned from: {describe(error)}") from None
        if not found:
            what = f"file that ends in {', '.join(SUFFIXES)}" if source.is_dir() else "session"
            raise FormatError(f"{source} has no {what}")
        foreign = {one.origin for one in found if one.origin and not checkouts.has(one.origin)}
        if count := len({origin.session for origin in foreign}):
            why = f"left out {_sessions(count)} that did not run in the repository {self.top}"
            self._note(ChangeAction.SKIPPED, str(source), why)
        return [one for one in found if one.origin not in foreign]

    def _read(self, recording: Recording, *, is_named: bool) -> list[RecordedRun]:
        """An unreadable recording is skipped, unless the user named that very file."""
        file = recording.file
        try:
            runs, problems = recording.read()
            if not (recording.origin or any(run.calls for run in runs)):
                if not any(part(text).proposals for run in runs for text in run.said):
                    raise FormatError("; ".join([_NO_CALLS, *problems[:1]]))
                problems = [_NO_CALLS, *problems]
        except (FormatError, OSError) as error:
            if is_named:
                raise FormatError(f"{file} cannot be learned from: {describe(error)}") from None
            runs, problems = [], [describe(error)]
        if (more := len(problems) - _MAX_PROBLEMS) > 0:
            problems = [*problems[:_MAX_PROBLEMS], f"{more:,} more records"]
        for problem in problems:
            self._note(ChangeAction.SKIPPED, str(file), problem)
        return runs

    def _note_sighted(self, counts: Counts, new: list[TaskRecord]) -> None:
        """Report each error that a new task got past with commands, and that has no recipe yet."""
        lines = (
            m.errors[0] for record in new for m in record.meetings if m.commands and m.is_first
        )
        by_key = {key_of(line): line for line in lines}
        learned = {key for g in counts.groups(by_key) if counts.ways(g[0]) for key in g}
        for key in (key for key in by_key if key not in learned):
            self._note(ChangeAction.SIGHTED, by_key[key], "it waits for more tasks to agree")

    def _queue_proposals(self, memory: Memory, proposals: dict[QueuedProposal, Proposal]) -> None:
        with nullcontext() if self.dry_run else memory.store.learning(patience=PATIENCE):
            had = memory.proposed()
            for mark, proposal in proposals.items():
                build = partial(from_proposal, proposal, _AUTHOR, 0, "")
                if mark not in had and self._queue(proposal.trigger, build) and not self.dry_run:
                    memory.keep(mark)

    def _queue_fix(self, news: News) -> bool:
        made = candidate(news, _AUTHOR, 0, "")
        scripts = " or ".join(way.script.replace("\n", "; ") for way in news.recipe.ways)
        return self._queue(made.trigger, lambda: made, scripts)

    def _queue(self, trigger: str, build: Callable[[], Candidate], why: str = "") -> bool:
        if not self.dry_run:
            store = self.store
            write = partial(Writer(store, Shield(Tally(store)), _CAPACITY).write, build, 0, "")
            if isinstance(result := write(), Dropped) and result.reason is Reason.QUEUE_FULL:
                self._curate()
                result = write()
            if isinstance(result, Dropped):
                self._note(ChangeAction.FAILED, trigger, result.detail)
                return False
        self._note(ChangeAction.QUEUED, trigger, why)
        return True

    def _curate(self) -> None:
        self._changes += self.curate().changes

    def _note(self, action: ChangeAction, name: str, why: str) -> None:
        self._changes.append(Change(action=action, name=redact(name), why=redact(why)))


def _sessions(count: int) -> str:
    return f"{count:,} session{'' if count == 1 else 's'}"


def _started_in(folder: str, call: ToolCall) -> ToolCall:
    """A shell's call with its whole folder, for a run that started below the top."""
    if not (call.command and isinstance(call.args, dict)):
        return call
    own = placed(folder_of(call.args), Path(folder).as_posix())
    return in_folder(call._replace(args={"command": call.command}), own)


def _was_watched(run: RecordedRun, live: set[str]) -> bool:
    """Whether the hook has counted a session's later prompts, as the tasks `ID:2` and so on.

    The recording has the id of only the first task, so it would count as a second witness.
    """
    return bool(live) and any(digest(f"{run.id}:{n}") in live for n in range(2, _MAX_PROMPTS))


def _unseen(records: list[TaskRecord], stored: list[TaskRecord]) -> Iterator[TaskRecord]:
    """The records that do not repeat one of the same task, or of a retry of it."""

    def names(record: TaskRecord) -> list[object]:
        return [
            ("id", record.task, record.meetings, record.routines),
            ("text", record.text, record.meetings, record.routines),
        ]

    had = {name for record in stored for name in names(record)}
    for record in records:
        if had.isdisjoint(names(record)):
            had.update(names(record))
            yield record


def _identity(file: Path, run: RecordedRun) -> tuple[str, str]:
    """A run's task id and task text, by which learning tells that it has seen the run before.

    If the recording lacks either, a hash stands in. The hash for the id stays the same when the
    file grows, and the hash for the text stays the same when the file is copied.
    """
    calls = [f"{call.args}{call.result}" for call in run.calls]
    id = run.id or digest(str(file.resolve()), run.task, *calls[:1])
    return id, run.task or run.id or digest(*calls)


def _is_echo(proposal: Proposal, calls: list[tuple[str, ToolCall]]) -> bool:
    """Whether the agent only repeated a block that a tool had shown it."""
    trigger = proposal.trigger
    return any(
        trigger in call.output
        and trigger not in str(call.args)
        and any(shown.trigger == trigger for shown in part(call.output).proposals)
        for _, call in calls
    )
