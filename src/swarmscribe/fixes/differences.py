"""Whether two commands do the same job, and how the second differs. Pure functions."""

import re
from typing import NamedTuple

from ..calls.arguments import (
    is_cosmetic,
    is_flag,
    is_path,
    is_source,
    is_test,
    pairs,
    stem,
    takes_value,
)
from ..calls.commands import HANDLES_FILES, ShellCommand
from ..calls.programs import Does
from ..calls.signatures import missing_program
from .hiding import is_strict, skips_work

_ASKS_FOR_MORE = re.compile(r"(?i)requir|missing|specify|usage|no (?:input|target|go files)")
_IS_UNKNOWN = re.compile(
    r"(?i)unknown|unrecogni|invalid|missing|no (?:such|rule|module)|(?:not|n't) "
    r"(?:an? |be |find|found|open|exist|match|support)|renamed|moved|deprecated"
)
_FAMILIES = tuple(
    frozenset(line.split())
    for line in """gcc g++ cc c++ clang clang++
        npm pnpm yarn bun
        node tsx ts-node deno bun
        make gmake
        docker podman docker-compose podman-compose
        terraform tofu
        pip uv
        apt apt-get""".splitlines()
)
"""Programs that can stand in for each other."""
_GENERIC = frozenset({"test", "tests", "spec", "src", "lib", "py", "js", "ts", "run", "exec"})


class Difference(NamedTuple):
    changes: frozenset[str]
    """What the second command has that the first lacks. It is empty for a plain retry."""
    subjects: frozenset[str]
    """The second command's words that only name this task's files or tests, and are no fix."""
    is_other_tool: bool


def difference(failed: ShellCommand, later: ShellCommand, error: str) -> Difference | None:
    """Compare two commands. Returns None if `later` does another job, or only part of this one."""
    later = _unwrapped(failed, later)
    is_other_tool = failed.program != later.program
    if is_other_tool and not _does_the_same(failed, later, error):
        return None
    old = {*failed.variables, *failed.words}
    subjects = _subjects(failed, later) if is_other_tool else _same_operands(failed, later, error)
    if subjects is None:
        return None
    changes = _runner_changes(failed, later)
    for before, word in [*pairs(later.variables), *pairs(later.arguments)]:
        is_value = takes_value(before) and not is_flag(word) and not is_source(word)
        if word in old or word in subjects:
            continue
        if skips_work(later, word) or (is_value and skips_work(later, before)):
            if not (is_other_tool and missing_program(error)):
                return None
            subjects.add(word)  # No test has failed yet, so choosing among them hides nothing.
        elif not is_cosmetic(before, word):
            changes.update(word.split("=", 1) if is_flag(word) else [word])
    for flag in () if is_other_tool else _dropped_flags(failed, later):
        if is_strict(flag):
            return None
        if re.search(rf"(?<![\w-])-*{re.escape(flag.lstrip('-'))}(?![\w-])", error):
            changes.add(f"without {flag}")
    return Difference(frozenset(changes), frozenset(subjects), is_other_tool)


def _unwrapped(failed: ShellCommand, later: ShellCommand) -> ShellCommand:
    """Treat what precedes the failed command in `later` as a launcher, like `nix develop -c`."""
    wanted = failed.words[failed.start :]
    for place in range(later.start + 1, len(later.words) - len(wanted) + 1):
        is_wrapped = later.words[place : place + len(wanted)] == wanted
        is_package = not {"install", "add", "get", "i", "show"}.isdisjoint(later.words[:place])
        if is_wrapped and not (
            later.program == failed.program or is_package or handles_files(later)
        ):
            return later._replace(start=place, program=failed.program, does=failed.does)
    return later


def handles_files(command: ShellCommand) -> bool:
    return command.program == "git" or command.does in HANDLES_FILES


def _does_the_same(failed: ShellCommand, later: ShellCommand, error: str) -> bool:
    """Whether another tool was asked for the same thing."""
    if handles_files(later) or later.only_asks:
        return False
    if is_test(later.words[later.start]) and not missing_program(error):
        return False  # One file of tests is run in place of another.
    ours, theirs = _targets(failed), _targets(later)
    if failed.purpose and later.purpose:
        if failed.purpose != later.purpose:
            return False
        is_missing = bool(missing_program(error))
        return not theirs or bool(ours & theirs) or (not ours and is_missing)
    if any({failed.program, later.program} <= family for family in _FAMILIES):
        return ours == theirs or (bool(ours) and ours < theirs and "compose" in theirs)
    is_absent = missing_program(error) == failed.program or failed.words[failed.start] in error
    has_verb = any(not is_path(word) for word in failed.operands)
    if failed.purpose and not later.purpose:  # As in `make check`, or a script of the project's.
        return (
            is_absent and "check" in (*later.operands, later.program) and theirs - {"check"} <= ours
        )
    return is_absent and has_verb and failed.operands == later.operands


def _targets(command: ShellCommand) -> set[str]:
    """The files and names that a command is run on, split into their parts."""
    parts = {part for word in command.operands for part in re.split(r"[/.:]+", word) if part}
    if command.purpose:
        parts -= {word for word in command.operands[:2] if not is_path(word) and _is_verb(word)}
    return parts - _GENERIC


def _is_verb(word: str) -> bool:
    return (
        re.match(r"(?:test|spec|lint|check|build|format|fmt|type|nextest|unit|vet)", word)
        is not None
    )


def _subjects(failed: ShellCommand, later: ShellCommand) -> set[str]:
    """The words of `later` that name the same tests or files, perhaps in another spelling."""
    ours = _targets(failed)
    named = {
        word
        for word in later.arguments
        if word not in failed.words and not is_flag(word) and ours & set(re.split(r"[/.:]+", word))
    }
    if later.purpose == Does.TEST:
        named |= {word for word in later.operands if is_path(word) and word not in failed.words}
    return named


def _same_operands(failed: ShellCommand, later: ShellCommand, error: str) -> set[str] | None:
    """Check that both commands run on the same things, which may have moved or been renamed.

    Returns None if they do not. Otherwise it returns the operands for `Difference.subjects`.
    """
    if failed.purpose and later.purpose and failed.purpose != later.purpose:
        return None
    added = [word for word in later.operands if word not in failed.words]
    subjects = set()
    for word in (word for word in failed.operands if word not in later.words):
        is_blamed = word in error and _IS_UNKNOWN.search(error) is not None
        if moved := [new for new in added if _is_moved(word, new)]:
            added.remove(moved[0])
            # After a `cd`, the same file is reached by a shorter or a longer path.
            if word.endswith(f"/{moved[0]}") or not is_blamed:
                subjects.add(moved[0])
        elif is_blamed and added and not (is_source(word) and later.purpose == Does.TEST):
            added.pop(0)
        elif not (_is_moved(word, later.words[later.start]) or _is_flags_value(word, later)):
            return None
    kept = [later.words.index(word) for word in failed.operands if word in later.words]
    narrows = any(later.words.index(word) > max(kept, default=0) for word in added)
    if narrows and not (_ASKS_FOR_MORE.search(error) or _follows_new_flag(failed, later, added)):
        return None
    return subjects


def _is_moved(old: str, new: str) -> bool:
    if not (is_path(old) or is_path(new)) or new.startswith((f"{old}::", f"{old}:", f"{old}/")):
        return False
    module = old.rpartition(".")[0].replace("/", ".")
    return bool(stem(old)) and (stem(old) == stem(new) or (bool(module) and module.endswith(new)))


def _is_flags_value(old: str, later: ShellCommand) -> bool:
    """Whether an operand has become a flag's value, as the folder does in `make -C web`."""
    return any(_is_moved(old, word) for before, word in pairs(later.words) if takes_value(before))


def _follows_new_flag(failed: ShellCommand, later: ShellCommand, added: list[str]) -> bool:
    """Whether the added operands belong to a new flag, as in `git push -u origin HEAD`."""
    flags = [
        n for n, word in enumerate(later.words) if takes_value(word) and word not in failed.words
    ]
    is_after = bool(flags) and all(later.words.index(word) > flags[0] for word in added)
    return is_after and later.purpose != Does.TEST


def _runner_changes(failed: ShellCommand, later: ShellCommand) -> set[str]:
    """How the program or its launcher has changed.

    A switch to `bin/test` and one to `python bin/test` count as the same change. The interpreter
    counts only if the program itself has stayed the same.
    """
    tool, launcher = later.words[later.start], later.words[: later.start]
    if tool != failed.words[failed.start]:
        return {f"run {tool}", *(word for word in launcher if is_flag(word) and word != "-m")}
    if launcher == failed.words[: failed.start]:
        return set()
    if added := [word for word in launcher if word not in failed.words]:
        line = " ".join(added)
        return {f"run {line if len(launcher) == 1 else line.replace('python3 -m', 'python -m')}"}
    return {f"run {' '.join((*launcher, tool))}"}


def _dropped_flags(failed: ShellCommand, later: ShellCommand) -> list[str]:
    kept = {word.partition("=")[0] for word in later.words}
    flags = (word.partition("=")[0] for word in failed.arguments if is_flag(word))
    return [flag for flag in flags if flag not in kept and not is_cosmetic("", flag)]
