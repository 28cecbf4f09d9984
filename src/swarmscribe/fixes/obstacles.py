"""Whether a call shows that an agent is past an earlier error. Pure functions.

Only the calls decide, and never any advice, so that both arms of a trial are measured alike.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ..calls.call import ToolCall
from ..calls.commands import TEST, Command, is_path, read_command, stem
from ..calls.errors import shows_success
from ..calls.shell import simple_commands
from ..calls.signatures import missing_program, signature, steady
from .differences import difference, handles_files
from .steps import MAX_COMMAND

_MANAGES_PACKAGES = frozenset({"install", "add", "get", "i", "require", "uninstall", "remove"})


class Obstacle(NamedTuple):
    """A call that has failed, and the errors in it for which there was a lesson."""

    tool: str
    command: str
    """It is empty for another tool than a shell."""
    errors: tuple[str, ...]


def obstacle(call: ToolCall, errors: Iterable[str]) -> Obstacle:
    return Obstacle(call.tool, (call.command or "")[:MAX_COMMAND], tuple(errors))


def is_past(failed: Obstacle, call: ToolCall) -> bool:
    """Whether `call` does the job that failed, and succeeds or at least gets its tests to run."""
    if call.blocked or {*map(_key, failed.errors)} & {_key(error.line) for error in call.errors}:
        return False
    if not failed.command:
        return call.tool == failed.tool and not call.failed
    parts, later = simple_commands(failed.command), simple_commands(call.command or "")
    if not (jobs := [read_command(p) for p in parts if p.does_work and p.joiner != "||"]):
        readers = {part.program for part in parts if part.only_reads}
        return not call.failed and any(part.program in readers for part in later)
    error = "".join(failed.errors[:1])
    job = max(jobs[::-1], key=lambda job: (job.tool == missing_program(error), bool(_purpose(job))))
    if call.failed and not (_purpose(job) == TEST and shows_success(call.output)):
        return False
    return any(_is_same_job(job, read_command(part), error) for part in later if part.does_work)


def _key(line: str) -> str:
    return signature(line) or steady(line)


def _is_same_job(failed: Command, later: Command, error: str) -> bool:
    if later.only_asks and not failed.only_asks:
        return False
    if _purpose(failed) and _purpose(later):
        return _purpose(failed) == _purpose(later)
    if later.tool == failed.tool and later.operands == failed.operands:
        return True
    if _manages_packages(later) and not _manages_packages(failed):
        return False
    if difference(failed, later, error) is not None:
        return True
    # As in `make seed` and `python -m shop.seed`.
    is_other_tool = later.tool != failed.tool and not handles_files(later)
    return is_other_tool and _subject(failed) == _subject(later)


def _purpose(command: Command) -> str:
    """`pip install pytest` runs no tests."""
    return "" if _manages_packages(command) else command.purpose


def _manages_packages(command: Command) -> bool:
    return not _MANAGES_PACKAGES.isdisjoint(command.operands[:2])


def _subject(command: Command) -> str:
    """The word that names what a command is for."""
    if not command.operands:
        return command.tool.rpartition(".")[2]
    last = command.operands[-1]
    return stem(last) if is_path(last) else re.split("[:.]", last)[-1]
