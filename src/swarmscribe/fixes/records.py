"""What each task leaves behind for counting, and the bounded logs that hold it."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from enum import StrEnum, auto
from functools import lru_cache
from typing import Any

import attrs

from .._base.converter import structure, to_json
from .._base.failures import BusyError, UnavailableError
from .._base.text import lazy
from ..calls.jobs import job_in
from ..calls.shell import commands_in, plain
from ..store import paths
from ..store.interface import Store
from .changes import changes_by, done_by

MAX_LINES = 500
"""When a log has this many lines, a new one begins."""
_LOGS_KEPT = 3
_LOG = lazy(rf"{paths.SIGHTINGS}/(\d{{8}})\.jsonl")


class Ending(StrEnum):
    """What became of an error in one task."""

    STUCK = auto()
    REFUSED = auto()
    """The host did not allow the call. No way round that is ever learned."""
    RETRY = auto()
    """The same job passed, although nothing had changed."""
    EDIT = auto()
    """The job passed after the task had edited a file."""
    PAST = auto()


@attrs.frozen(kw_only=True)
class Command:
    """A command that a task ran on its way past an error."""

    words: tuple[str, ...] = attrs.field(validator=attrs.validators.min_len(1))
    """Its words as they were written, with a placeholder for each of the task's own files."""
    folder: str = "."
    did: tuple[str, ...] = ()
    """What it did that the failed call had not, in the form in which tasks are compared."""
    named: tuple[str, ...] = ()
    """Those of these things which the error itself points to."""
    own: tuple[str, ...] = ()
    """The words that are taken for this task's own names, unless other tasks have them too."""
    is_context: bool = False
    """Whether it set up the shell of the job's own call, and so is quoted whatever the counts."""


@attrs.frozen(kw_only=True)
class Meeting:
    """One task's meeting with the errors that came, and went, together."""

    errors: tuple[str, ...]
    beside: tuple[str, ...] = ()
    """The other errors of the same call."""
    ending: Ending
    calls: int = 0
    """The calls that it cost, at all the times that the task met it."""
    is_first: bool = True
    """Whether it has the first error of its call."""
    is_own_bug: bool = False
    """Whether it seems to come from the code that the task was working on."""
    failed: str = ""
    """The command that failed."""
    commands: tuple[Command, ...] = ()
    """The commands that led to the job's success. The job itself is the last, if it is quoted."""
    has_passed: bool = True
    """False if the job then failed for another reason."""
    useless: tuple[str, ...] = ()
    """What the task did that left the error as it was."""
    rerun: str = ""
    """A digest of the failed command, if only its options and variables were then changed."""
    is_fickle: bool = False
    """Whether the error is of a sort that comes and goes, such as a timeout."""

    @property
    def did(self) -> set[str]:
        return {thing for command in self.commands for thing in command.did}


@attrs.frozen(kw_only=True)
class RoutineRun:
    """One task's use of a command that sets up, builds or checks the project."""

    purpose: str
    package: str = ""
    """As in `Subject`."""
    tool: str
    """The program with its launchers and its subcommand, in the form in which tasks agree."""
    steps: tuple[tuple[str, str], ...] = ()
    """The folder and the text of each command that prepared the shell for it."""
    folder: str = "."
    words: tuple[str, ...] = attrs.field(validator=attrs.validators.min_len(1))
    """Its variables and words as they were written, with a placeholder for the task's own files."""
    own: tuple[str, ...] = ()
    """The words that are taken for this task's own names, unless most tasks have them."""
    error: str = ""
    """A digest of its error, if the task never got it to work."""


@attrs.frozen(kw_only=True)
class TaskRecord:
    task: str
    """A digest of the task's id."""
    text: str
    """A digest of the task's text. A retry has the same id, or the same text."""
    at: float = 0.0
    """When it was counted, in seconds since 1970."""
    meetings: tuple[Meeting, ...]
    usual: tuple[str, ...] = ()
    """A digest of each thing that the task did while no error stood in its way."""
    prompted: tuple[str, ...] = ()
    """Those of these things that a lesson in its briefing had named."""
    told: tuple[str, ...] = ()
    """A digest of the name of each entry in its briefing."""
    is_recorded: bool = False
    """Whether it is from a recorded run, of which it is not known what it was told."""
    routines: tuple[RoutineRun, ...] = ()

    def __attrs_post_init__(self) -> None:
        if not all(meeting.errors for meeting in self.meetings):
            raise ValueError("a meeting has no error")


@attrs.frozen(kw_only=True)
class QueuedWay:
    lead: str
    """What all of its tasks did."""
    tasks: int = attrs.field(validator=attrs.validators.gt(0))
    script: str


@attrs.frozen(kw_only=True)
class QueuedRecipe:
    """A note of what was last queued for an error, so that only a change is queued again."""

    errors: tuple[str, ...]
    ways: tuple[QueuedWay, ...]


@attrs.frozen
class QueuedProposal:
    """A lasting note of a routine or a recorded run's proposal, so that it comes in only once."""

    proposal: str
    """Its digest."""


@attrs.frozen
class Memory:
    """The logs of one library in which learning keeps what it has seen and queued."""

    store: Store

    def recent(self) -> tuple[list[TaskRecord], list[QueuedRecipe]]:
        """The latest tasks, and what was queued meanwhile, each oldest first."""
        read = [_parsed(line) for n in self._logs() for line in self.store.tail(_log(n))[0]]
        return (
            [one for one in read if isinstance(one, TaskRecord)],
            [one for one in read if isinstance(one, QueuedRecipe)],
        )

    def latest(self, count: int) -> list[TaskRecord]:
        """The tasks in the last `count` lines, oldest first."""
        lines: list[str] = []
        for number in reversed(self._logs()):
            if len(lines) < count:
                lines[:0] = self.store.tail(_log(number))[0]
        return [one for one in map(_parsed, lines[-count:]) if isinstance(one, TaskRecord)]

    def proposed(self) -> set[object]:
        return set(map(_parsed, self.store.tail(paths.LEARNED)[0]))

    def keep(self, note: QueuedProposal) -> None:
        self.store.append(paths.LEARNED, to_json(note))

    def add(self, records: Sequence[TaskRecord | QueuedRecipe]) -> None:
        try:
            number = max([1, *self._logs()])
            count = len(self.store.tail(_log(number))[0])
        except UnavailableError:  # The lines are spooled for log 0, which is read like any other.
            number = count = 0
        for record in records[-MAX_LINES * _LOGS_KEPT :]:
            if count >= MAX_LINES:
                number, count = number + 1, 0
                self._forget(other for other in self._logs() if other <= number - _LOGS_KEPT)
            self.store.append(_log(number), to_json(record))
            count += 1

    def _forget(self, numbers: Iterable[int]) -> None:
        if old := list(map(_log, numbers)):
            # If another process is editing, these are deleted when the next log is full.
            with suppress(BusyError), self.store.editing(patience=0.5):
                self.store.delete(old)

    def _logs(self) -> list[int]:
        found = map(_LOG.fullmatch, self.store.listing(paths.SIGHTINGS))
        return [int(name[1]) for name in found if name]


def _log(number: int) -> str:
    return f"{paths.SIGHTINGS}/{number:08}.jsonl"


_KINDS = {
    "meetings": TaskRecord,
    "ways": QueuedRecipe,
    "proposal": QueuedProposal,
}
"""Each kind of line, by a key that only it has."""


@lru_cache(maxsize=4096)
def _parsed(line: str) -> object:
    """The record in a line, or None if the line is damaged."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        fields = json.loads(line)
        if "fix" in fields:
            return _from_sighting(fields)
        return next(
            (structure(fields, kind) for key, kind in _KINDS.items() if key in fields), None
        )
    return None


@attrs.frozen
class _Fix:
    errors: tuple[str, ...]
    failed: tuple[str, ...]
    worked: tuple[str, ...]
    setup: dict[str, str]


def _from_sighting(fields: dict[str, Any]) -> TaskRecord:
    """Convert a line of version 0.2, which held one fix of one task."""
    fix = structure(fields["fix"], _Fix)

    def read(text: str) -> tuple[Any, ...]:  # A shell would take `<file>` for two redirections.
        return commands_in(text.replace("<file>", "'<file>'").replace("<name>", "'<name>'"))

    failed, worked, error = read(" ".join(fix.failed)), read(" ".join(fix.worked)), fix.errors[0]
    commands, folder = [], "."
    for text in fix.setup.values():
        if (part := read(text)[-1]).program == "cd":
            folder = plain(part.arguments[0])
        else:
            commands.append(Command(words=(text,), folder=folder, did=tuple(done_by(part, error))))
    job = worked[job_in(worked, error) or 0]._replace(folder=folder)
    did = tuple(changes_by(failed[job_in(failed, error) or 0], job, error))
    commands.append(Command(words=fix.worked, folder=folder, did=did, own=tuple(job.operands[1:])))
    meeting = Meeting(
        errors=fix.errors,
        ending=Ending.PAST,
        calls=1,
        failed=" ".join(fix.failed),
        commands=tuple(commands),
    )
    task, text = structure([fields["task"], fields["text"]], list[str])
    return TaskRecord(task=task, text=text, meetings=(meeting,))
