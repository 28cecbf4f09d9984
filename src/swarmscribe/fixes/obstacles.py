"""Whether a call shows that an agent is past an earlier error. Pure functions.

Only the calls decide, and never any advice, so that both arms of a trial are measured alike.
"""

import re
from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from .._base.redaction import redact
from ..calls.arguments import is_path, plain, stem
from ..calls.call import CallOutcome, ToolCall
from ..calls.commands import INSTALLS, ShellCommand, commands_in
from ..calls.edits import place_of
from ..calls.errors import shows_success
from ..calls.programs import Does
from ..calls.signatures import missing_program, signature, steady
from .differences import difference, handles_files
from .steps import MAX_COMMAND

_GIT_JOBS = {
    **dict.fromkeys(("checkout", "switch"), "switch"),
    **dict.fromkeys(("pull", "rebase", "merge"), "update"),
}
"""The ways of doing one job that share no word."""


class Obstacle(NamedTuple):
    """A call that has failed, and the errors in it for which there was a lesson, redacted."""

    tool: str
    command: str
    """The command line. It is empty if the tool is not a shell."""
    place: str
    """The file or URL that a tool other than a shell was used on, if any."""
    errors: tuple[str, ...]


class Headway(Enum):
    """What a later call shows about whether the agent is past an obstacle."""

    NONE = auto()
    OTHER_WORK = auto()
    """Something else has succeeded, which may be a way round that is not recognised."""
    RETRY = auto()
    PAST = auto()


def obstacle(call: ToolCall, errors: Iterable[str]) -> Obstacle:
    return Obstacle(
        call.tool, redact(call.command or "")[:MAX_COMMAND], _place(call), tuple(errors)
    )


def headway(failed: Obstacle, call: ToolCall) -> Headway:
    """What a later call shows. It is `PAST` if the failed job succeeds, or some tests pass."""
    parts, later = commands_in(failed.command), commands_in(redact(call.command or ""))
    jobs = [part.plainly() for part in parts if part.does_work and part.joiner != "||"]
    is_work, has_worked = True, call.outcome is CallOutcome.PASSED
    if jobs:
        error = "".join(failed.errors[:1])
        job = max(
            jobs[::-1], key=lambda j: (j.program == missing_program(error), bool(_purpose(j)))
        )
        others = [part.plainly() for part in later if part.does_work]
        is_same = any(_is_same_job(job, other, error) for other in others)
        is_work = any(not other.only_asks for other in others)
        has_worked |= _purpose(job) == Does.TEST and shows_success(call.output)
    elif parts:  # It only read something, and any program may read that in its place.
        is_same = bool(_read(parts) & _read(later)) or (
            not _read(parts) and any(part.program == parts[-1].program for part in later)
        )
    else:
        is_same = call.tool == failed.tool and stem(_place(call)) == stem(failed.place)
    if {*map(_key, failed.errors)} & {_key(error.line) for error in call.errors}:
        return Headway.RETRY
    if is_same:  # A pipe may hide the exit code, so the error's line counts even without a failure.
        is_repeated = bool(jobs) and any(line in call.output for line in failed.errors)
        return Headway.PAST if has_worked and not is_repeated else Headway.RETRY
    return Headway.OTHER_WORK if has_worked and is_work else Headway.NONE


def _place(call: ToolCall) -> str:
    return "" if call.command else place_of(call.args)


def _read(parts: Iterable[ShellCommand]) -> set[str]:
    """The names, without folder or suffix, of the files that these programs read."""
    readers = (p for p in parts if p.does in (Does.READ, Does.SEARCH) and p.joiner != "|")
    return {stem(plain(part.words[-1])) for part in readers if part.program != "which"}


def _key(line: str) -> str:
    return signature(line) or steady(line)


def _is_same_job(failed: ShellCommand, later: ShellCommand, error: str) -> bool:
    if later.only_asks and not failed.only_asks:
        return False
    if _purpose(failed) and _purpose(later):
        verbs = [[word for word in c.operands if not is_path(word)] for c in (failed, later)]
        # As in `npm run build` and `npm run build:proto`.
        is_a_part = (
            failed.program == later.program
            and verbs[0] != verbs[1]
            and _purpose(later) == Does.BUILD
        )
        return _purpose(failed) == _purpose(later) and not is_a_part
    if later.program == failed.program and later.operands == failed.operands:
        return True
    if later.does in INSTALLS and failed.does not in INSTALLS:
        return False
    if later.program != failed.program and later.purpose:  # It only checks the script that failed.
        return False
    if difference(failed, later, error) is not None:
        return True
    # As in `make seed` and `python -m shop.seed`.
    is_other_tool = later.program != failed.program and not handles_files(later)
    return is_other_tool and _subject(failed) == _subject(later)


def _purpose(command: ShellCommand) -> str:
    if command.does is Does.SETUP or (command.does is Does.INSTALL and not command.packages):
        return Does.SETUP
    verb = "".join(command.operands[:1]) if command.program == "git" else ""
    return _GIT_JOBS.get(verb) or command.purpose or ""


def _subject(command: ShellCommand) -> str:
    """The word that names what a command is for."""
    if not command.operands:
        return command.program.rpartition(".")[2]
    last = command.operands[-1]
    return stem(last) if is_path(last) else re.split("[:.]", last)[-1]
