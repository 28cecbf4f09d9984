"""What a command did, in a form in which tasks agree however they spelled it. Pure functions."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache

from .._base.text import digest, lazy, terms
from ..calls.errors import FILE, missing_program, without_variable_parts
from ..calls.jobs import (
    action_of,
    dropped_flags,
    is_blamed,
    targets_of,
    verb_of,
)
from ..calls.programs import Does
from ..calls.shell import (
    HANDLES_FILES,
    ShellCommand,
    is_cosmetic,
    is_flag,
    is_path,
    is_source,
    is_test,
    is_variable,
    pairs,
    placed,
    plain,
    takes_value,
)

_PACKAGE = lazy(r"(@?[\w./+-]+)(?:\[.*\])?(.*)")
_OF_THE_TOOL = frozenset(terms("install run in via with without set write pin python npm make git"))


def done_by(command: ShellCommand, error: str = "") -> Iterator[str]:
    """What a command does as a step before the job."""
    if command.does is Does.PREPARE:
        yield from _variables(command, error)
        if command.program in ("source", ".", "unset"):
            yield f"{command.program.replace('.', 'source')} {posixpath.basename(verb_of(command))}"
    elif command.does in (Does.INSTALL, Does.PROVIDE) and (packages := _packages(command)):
        for name, version in packages:
            yield f"install {name}"
            yield from [f"pin {name}"] * bool(version)
    elif command.does in (Does.SETUP, Does.INSTALL):
        yield f"install with {command.program}"
    elif "venv" in command.words or command.program == "virtualenv":
        yield "venv"
    elif command.does in HANDLES_FILES and command.program != "find":
        files = command.objects if command.does is Does.DELETE else command.objects[-1:]
        yield from (f"{command.does} {posixpath.basename(plain(file))}" for file in files)
    elif (command.does is Does.EDIT and command.program != "git") or not command.does_work:
        words = [word for word in (*command.arguments, *command.writes) if not is_flag(word)]
        yield " ".join(["write", *map(plain, words)])
    else:
        verb = verb_of(command)
        action = action_of(command).removesuffix(verb).strip() if is_source(verb) else ""
        yield _general(action or action_of(command))


def changes_by(failed: ShellCommand, later: ShellCommand, error: str) -> Iterator[str]:
    """How a later run of a job differs from the one that failed."""
    had = {plain(word) for word in failed.variables}
    added = tuple(word for word in later.variables if plain(word) not in had)
    yield from _variables(later._replace(variables=added), error)
    if later.folder != failed.folder:
        yield f"in {later.folder}"
    if later.does is Does.SCRIPT or failed.does is Does.SCRIPT:
        is_same_tool = later.does is failed.does
    elif not (is_same_tool := _tool(later) == _tool(failed)):
        yield f"run {_tool(later)}"
    if not is_same_tool:
        return
    if (launcher := _launcher(later, error)) != _launcher(failed, error):
        # `uv run pytest` and `uv run python -m pytest` agree.
        new = [word for word in launcher if word not in _launcher(failed, error)]
        yield f"via {''.join(new[:1]) or 'nothing'}"
    if later.does is Does.SCRIPT:
        return
    old = {piece for word in failed.words for piece in _pieces(word)}
    for before, word in pairs(later.arguments):
        if not (is_cosmetic(before, word) or _is_a_subject(before, word, failed, later, error)):
            yield from (_general(piece) for piece in _pieces(word) if piece not in old)
            if is_path(word) and takes_value(before) and (folder := posixpath.dirname(word)):
                yield from [f"in {placed(folder, later.folder)}"] * (plain(word) not in old)
    for flag in dropped_flags(failed, later):
        if re.search(rf"(?<![\w-])-*{re.escape(flag.lstrip('-'))}(?![\w-])", error):
            yield f"without {flag}"


def is_named(done: str, command: ShellCommand, output: str) -> bool:
    """Whether an error's own words point to something that a task then did."""
    said = _terms(output.replace("reformat", "format"))
    words = _terms(done.partition("=")[0]) - _OF_THE_TOOL
    return (bool(words) and words <= said) or (command.does is Does.FORMAT and "format" in said)


def is_said(done: str, text: str) -> bool:
    """Whether a text names something that a task did."""
    words = _terms(done.partition("=")[0])
    return bool(words) and ((words - _OF_THE_TOOL) or words - _terms("with")) <= _terms(text)


@lru_cache(maxsize=64)
def _terms(text: str) -> frozenset[str]:
    return frozenset(terms(re.sub(r"[_/.-]", " ", text)))


def short_digest(done: str) -> str:
    return digest(done)[:8]


def _packages(command: ShellCommand) -> list[tuple[str, str]]:
    found = filter(None, map(_PACKAGE.fullmatch, command.packages))
    return [(package[1].lower().replace("_", "-"), package[2]) for package in found]


def _variables(command: ShellCommand, error: str) -> Iterator[str]:
    """The variables that a command sets. If the error asks for one, any value will agree."""
    exported = command.arguments if command.does is Does.PREPARE else ()
    for word in map(plain, filter(is_variable, (*command.variables, *exported))):
        name = word.partition("=")[0]
        if is_cosmetic("", word) and name not in error:
            continue
        yield f"set {name if name in re.findall(r'[A-Za-z0-9_]+', error) else _general(word)}"


def _tool(command: ShellCommand) -> str:
    """The program, by its path from the top if it is one of the project's own."""
    word = command.words[command.start]
    if word.startswith(("/", "~", "$")) or "/bin/" in word or not is_path(word):
        return command.program
    return FILE if is_test(word) else placed(word, command.folder)


def _launcher(command: ShellCommand, error: str) -> list[str]:
    """The words that choose which copy of the program runs: its launchers, and its own spelling."""
    *words, tool = command.words[: command.start + 1]
    words += [tool] * (_tool(command) == command.program)
    if not missing_program(error).endswith(("python", "pip")):
        words = [re.sub(r"(python|pip)3$", r"\1", word) for word in words]
    # Tasks give their environments different names and places.
    return [re.sub(r".*/bin/", "bin/", word) for word in words]


def _is_a_subject(
    before: str, word: str, failed: ShellCommand, later: ShellCommand, error: str
) -> bool:
    """Whether a word only says which files, tests or packages this task happens to work on."""
    if is_flag(word) or is_variable(word) or any(is_blamed(old, error) for old in failed.operands):
        return False
    if " " in word or is_test(word) or (takes_value(before) and before in failed.words):
        return " " in word or is_test(word) or before == "-m"
    is_operand = word in later.operands
    return is_operand and bool(
        targets_of(failed) & {*re.split(r"[/.:]+", posixpath.splitext(word)[0])}
    )


def _pieces(word: str) -> list[str]:
    return word.split("=", 1) if is_flag(word) else [plain(word)]


def _general(text: str) -> str:
    """The text without what differs between machines, or between two choices of a size."""
    return re.sub(r"(?<![\w.])\d{3,}(?![\d.])", "#", without_variable_parts(text))
