"""What an agent did between a failure and its next attempt. Pure functions."""

import re
from collections.abc import Collection, Iterable, Sequence

from ..calls.arguments import is_flag, is_source, is_test, plain
from ..calls.commands import CHECKS, ShellCommand, last_pipe
from ..calls.programs import Does
from ..calls.shell import is_variable

_PROSE = re.compile(r"(?i)\.(?:md|rst|adoc|log|patch|diff)$|(?:^|/)(?:CHANGE|NEWS|README)[^/]*$")
_TEMPLATE = re.compile(r"(?i)example|sample|template|default|\.dist\b|\.in$")
_MARKER = re.compile(r"(?:__init__|conftest)\.py$")
_SETS_UP = ("cd", "pushd", "unset", "source", ".")
_GIT_SETUP = frozenset(
    """submodule lfs config fetch pull sparse-checkout remote update-index worktree
    clean clone""".split()  # noqa: SIM905
)


def is_prose(path: str) -> bool:
    """Whether a file is a document, log or patch, so that editing it cannot make a command pass."""
    return _PROSE.search(path) is not None


def is_config_written(part: ShellCommand) -> bool:
    """Whether a command writes a line to a file that is not code, as `echo A=1 > .env` does."""
    files = [file for file in part.writes if not file.startswith("/dev/")]
    return (
        part.program in ("echo", "printf")
        and bool(files)
        and not any(is_source(file) or is_prose(file) or "ignore" in file for file in files)
    )


def handles_code(part: ShellCommand, operands: Collection[str], own_files: Collection[str]) -> bool:
    """Whether a command deletes, replaces or adds code, or changes the failed job's input file."""
    files = [plain(word) for word in part.words[1:] if not is_flag(word)]
    if part.program == "touch":  # An empty file that marks a package is set-up for any task.
        is_own_script = any(word in own_files and not is_test(word) for word in operands)
        return any(is_source(f) and (is_own_script or not _MARKER.search(f)) for f in files)
    if part.program not in ("rm", "mv", "cp", "unlink") or any(map(_TEMPLATE.search, files[:1])):
        return False
    return any(is_source(file) or is_test(file) or file in operands for file in files)


def as_setup(parts: Sequence[ShellCommand], own_files: Collection[str]) -> Iterable[str]:
    """The recipe's lines for the last of `parts`, or none if that command sets nothing up."""
    part = parts[-1]
    if part.joiner == "|":  # Keep the whole pipeline, as in `cat schema.sql | psql`.
        return [" | ".join(piped.text for piped in last_pipe(parts))] * part.does_work
    words = part.written[len(part.variables) :]
    if not words or words[0] == "export":
        return [f"export {word}" for word in part.written if is_variable(word)]
    if is_config_written(part):
        return [part.text]
    if part.does is Does.PREPARE:
        is_plain = words[0] not in _SETS_UP or words[1:] in ((), (".",), ("$PWD",))
        return (
            [] if is_plain else [" ".join(("source" if words[0] == "." else words[0], *words[1:]))]
        )
    if not part.does_work or part.input is not None:
        return []
    command = part.plainly()
    if command.program == "git" and _GIT_SETUP.isdisjoint(command.operands[:1]):
        return []
    is_check = command.purpose in CHECKS and not any(w.startswith("--fix") for w in words)
    tool = command.words[command.start]
    if is_check or command.only_asks or tool in own_files or is_test(tool):
        return []
    return [part.text]
