"""Whether a call shows that an agent is past an earlier error. Pure functions.

Only the calls decide, and never any advice, so that both arms of a trial are measured alike.
"""

import re
from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from .._base.redaction import redact
from ..calls.call import ToolCall
from ..calls.commands import BUILD, TEST, Command, is_path, plain, read_command, stem
from ..calls.edits import place_of
from ..calls.errors import shows_success
from ..calls.failure import is_unknown
from ..calls.shell import Simple, simple_commands
from ..calls.signatures import missing_program, signature, steady
from .differences import difference, handles_files
from .steps import MAX_COMMAND

_MANAGES_PACKAGES = frozenset({"install", "add", "get", "i", "require", "uninstall", "remove"})
# The ways of doing one job that share no word, each as a pattern for a tool and its operands.
_JOBS = {
    "dependencies": r"yarn$|(?:npm|pnpm|yarn|bun|pip|uv|poetry|pipenv|pdm|bundle|composer)"
    r"(?: pip)? (?:install|ci|i|sync)(?: \.\S*| \S+\.txt)?$",
    TEST: r"(?:make|just) check$|mvn (?:\S+ )*verify$",
    BUILD: r"(?:make|ninja)(?: all)?$",
    "types": r".* type-?check$",
    "switch": r"git (?:checkout|switch)\b",
    "update": r"git (?:pull|rebase|merge)\b",
}
_LOOKS_UP = ("ls", "wc", "which", "stat", "file", "echo")
"""These programs tell of a file without reading its content."""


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
    parts, later = simple_commands(failed.command), simple_commands(redact(call.command or ""))
    jobs = [read_command(part) for part in parts if part.does_work and part.joiner != "||"]
    is_work, has_worked = True, not (call.failed or call.blocked or is_unknown(call))
    if jobs:
        error = "".join(failed.errors[:1])
        job = max(jobs[::-1], key=lambda j: (j.tool == missing_program(error), bool(_purpose(j))))
        others = [read_command(part) for part in later if part.does_work]
        is_same = any(_is_same_job(job, other, error) for other in others)
        is_work = any(not other.only_asks for other in others)
        has_worked |= _purpose(job) == TEST and shows_success(call.output)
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


def _read(parts: Iterable[Simple]) -> set[str]:
    """The names, without folder or suffix, of the files that these programs read."""
    readers = (part for part in parts if part.only_reads and part.joiner != "|")
    return {stem(plain(part.words[-1])) for part in readers if part.program not in _LOOKS_UP}


def _key(line: str) -> str:
    return signature(line) or steady(line)


def _is_same_job(failed: Command, later: Command, error: str) -> bool:
    if later.only_asks and not failed.only_asks:
        return False
    if _purpose(failed) and _purpose(later):
        verbs = [[word for word in c.operands if not is_path(word)] for c in (failed, later)]
        # As in `npm run build` and `npm run build:proto`.
        is_a_part = failed.tool == later.tool and verbs[0] != verbs[1] and _purpose(later) == BUILD
        return _purpose(failed) == _purpose(later) and not is_a_part
    if later.tool == failed.tool and later.operands == failed.operands:
        return True
    if _manages_packages(later) and not _manages_packages(failed):
        return False
    if later.tool != failed.tool and later.purpose:  # It only checks the script that failed.
        return False
    if difference(failed, later, error) is not None:
        return True
    # As in `make seed` and `python -m shop.seed`.
    is_other_tool = later.tool != failed.tool and not handles_files(later)
    return is_other_tool and _subject(failed) == _subject(later)


def _purpose(command: Command) -> str:
    line = " ".join((command.tool, *command.operands))
    named = (job for job, pattern in _JOBS.items() if re.match(pattern, line))
    # `pip install pytest` runs no tests.
    return next(named, "" if _manages_packages(command) else command.purpose)


def _manages_packages(command: Command) -> bool:
    return not _MANAGES_PACKAGES.isdisjoint(command.operands[:2])


def _subject(command: Command) -> str:
    """The word that names what a command is for."""
    if not command.operands:
        return command.tool.rpartition(".")[2]
    last = command.operands[-1]
    return stem(last) if is_path(last) else re.split("[:.]", last)[-1]
