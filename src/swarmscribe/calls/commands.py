"""The commands in a command line, each with its folder and with what it does. Pure functions."""

import re
import shlex
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from .._base.patterns import lazy
from .arguments import is_flag, is_path, is_source, pairs, plain, takes_value
from .programs import STARTS, Does, Found, destroys, is_option, look_up, purpose_of
from .shell import MAX_DEPTH, Statement, Word, is_variable, parse, placed

READS = frozenset({Does.READ, Does.SEARCH, Does.LOOK})
CHECKS = frozenset({Does.TEST, Does.LINT, Does.TYPES})
PURPOSES = CHECKS | {Does.FORMAT, Does.BUILD}
INSTALLS = frozenset({Does.SETUP, Does.INSTALL, Does.PROVIDE})
HANDLES_FILES = frozenset({Does.WRITE, Does.COPY, Does.MOVE, Does.DELETE})

_OF_THE_SYSTEM = READS | HANDLES_FILES | {Does.EDIT, Does.PREPARE}
_MAX_NAME = 200
_ENDING = re.compile(
    r"\.(?:exe|py|sh|[cm]?js|rb|bat|cmd)$|(?<=gradle)w$|(?<=mvn)w$|(?<=mkfs)\..*"
    r"|(?:(?<=python)|(?<=pip)|(?<=php)|(?<=ruby)|(?<=[a-z+]{2})-)[\d.]+$"
)
_LOCAL_PACKAGE = lazy(
    r"[./~]|\$PWD|file:|(?![@\w.-]*[.@:])[\w-]+/[\w./\[\],*-]*(?:/|\]|\.whl|\.t?gz)$"
)
_PREPARES = lazy(
    r"[-_:](?:prepare|set-?up|init|seed|migrate|reset)$|^(?:build|prepare|setup)[-_:]test"
)


class ShellCommand(NamedTuple):
    """One program of a command line, without wrappers such as `time` and `bash -c`."""

    joiner: str
    """The operator before it. A line break counts as a semicolon."""
    folder: str
    """The folder that it works in, as `shell.placed` gives it."""
    variables: tuple[str, ...]
    words: tuple[str, ...]
    written: tuple[str, ...]
    """Each of the variables and words as the agent wrote it."""
    start: int
    """The place of the program among the words, after launchers such as `npx` and `python -m`."""
    program: str
    """Its name, from `tool_name`."""
    does: Does
    launchers: tuple[Does, ...] = ()
    """What each launcher does."""
    subcommand: int = 0
    """The number of arguments up to the end of its subcommand, which is 2 in `uv pip install`."""
    redirections: tuple[tuple[str, str], ...] = ()
    input: str | None = None
    """The text of its here-document."""
    inner: "tuple[ShellCommand, ...]" = ()
    """The commands that run as part of it, as in `$(...)` and `find -exec`."""

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.words[self.start + 1 :]

    @property
    def operands(self) -> list[str]:
        """The arguments that are not flags, and that are unlikely to be a flag's value."""
        return [
            word
            for before, word in pairs(self.arguments)
            if not (is_flag(word) or is_variable(word))
            and (not takes_value(before) or is_source(word) or self.does is Does.SCRIPT)
        ]

    @property
    def objects(self) -> list[str]:
        """What it acts on: the arguments after the subcommand, less options and their values."""
        return [
            word
            for before, word in list(pairs(self.arguments))[self.subcommand :]
            if not is_flag(word) and not is_option(self.program, before, "value", "folder")
        ]

    @property
    def packages(self) -> list[str]:
        """The packages that an installer is asked for by name, and not by a path."""
        return [word for word in self.objects if not (_LOCAL_PACKAGE.match(word) or word.isdigit())]

    @property
    def writes(self) -> list[str]:
        """The files that its output is redirected to."""
        return [
            target
            for operator, target in self.redirections
            if ">" in operator and not (operator.endswith("&") and target in ("1", "2", "-"))
        ]

    @property
    def text(self) -> str:
        """The command as it was written, without wrappers and without redirections to a log."""
        kept = (
            f"{operator} {target if target[0] in '~$' else shlex.quote(target)}"
            for operator, target in self.redirections
            if operator in ("<", ">", ">>") and not f"/{target}".endswith(("/", "/null", ".log"))
        )
        return " ".join(filter(None, (*self.written, *kept)))

    @property
    def only_reads(self) -> bool:
        return self.does in READS

    @property
    def does_work(self) -> bool:
        return self.does not in READS and self.does is not Does.PREPARE

    @property
    def only_asks(self) -> bool:
        """Whether it prints facts or runs a throwaway script, and so sets nothing up."""
        if self.does is Does.CONNECT and self.program in ("curl", "nc"):
            return not any(re.fullmatch(r"-\w*[oOX]", word) for word in self.arguments)
        return self.does in (Does.ASK, Does.SCRIPT)

    @property
    def purpose(self) -> Does | None:
        """The check or the build that it is, if it is one."""
        return self.does if self.does in PURPOSES else None

    def plainly(self) -> "ShellCommand":
        """The form in which two commands are compared, with any input file as an argument."""
        fed = [word for pair in self.redirections if pair[0] == "<" for word in pair]
        return self._replace(
            variables=tuple(map(plain, self.variables)),
            words=tuple(map(plain, (*self.words, *fed))),
            written=(*self.written, *fed),
        )


@lru_cache(maxsize=64)
def commands_in(line: str, folder: str = ".") -> tuple[ShellCommand, ...]:
    """The commands of a command line that starts in `folder`, in order."""
    return _read_all(parse(line, folder).statements, 0)


def last_pipe(commands: Sequence[ShellCommand]) -> Sequence[ShellCommand]:
    """The last command, with those that are piped into it."""
    start = max((n for n, command in enumerate(commands) if command.joiner != "|"), default=0)
    return commands[start:]


def tool_name(word: str) -> str:
    """A program's usual name: `gradle` for `./gradlew`, and `pip` for `/usr/bin/pip3`."""
    return _ENDING.sub("", word[-_MAX_NAME:].replace("\\", "/").rpartition("/")[2].lower())


def _read_all(statements: tuple[Statement, ...], depth: int) -> tuple[ShellCommand, ...]:
    if depth > MAX_DEPTH:
        return ()
    return tuple([command for statement in statements for command in _read(statement, depth)])


def _read(statement: Statement, depth: int) -> tuple[ShellCommand, ...]:
    """One statement's command, or the commands of the script that it gives to a shell."""
    variables, words = list(statement.variables), list(statement.words)
    start, launchers, folder = 0, list[Does](), statement.folder
    program, found = "", Found(Does.PREPARE)
    for _ in range(MAX_DEPTH if words else 0):
        program, arguments = tool_name(words[start].text), [w.text for w in words[start + 1 :]]
        found = _look_up(words[start].text, program, arguments)
        own = arguments[: found.used] if found.does in STARTS else arguments
        for flag, value in pairs(own) if found.does not in READS or program == "git" else ():
            if is_flag(flag) and is_option(program, flag, "folder"):
                folder = placed(value, folder)
        if found.does not in STARTS:
            break
        end = start + 1 + found.used
        variables += [word for word in words[start:end] if is_variable(word.text)]
        kept = [w for w in words[start:end] if found.does != Does.WRAP and not is_variable(w.text)]
        launchers += [found.does] * bool(kept)
        words[start:end], start = kept, start + len(kept)
    texts = tuple([word.text for word in words])
    command = ShellCommand(
        statement.joiner,
        folder,
        tuple([word.text for word in variables]),
        texts,
        tuple([word.written for word in (*variables, *words)]),
        start,
        program,
        found.does,
        tuple(launchers),
        found.used,
        tuple([(operator, word.text) for operator, word in statement.redirections]),
        statement.input,
        _read_all((*statement.substitutions, *_executed(statement, program)), depth + 1),
    )
    if command.does is Does.RUN:
        if command.input and destroys(program, [command.input]):
            return (command._replace(does=Does.DESTROY),)
        return (command._replace(does=_by_name(command) or Does.RUN),)
    inner = _script_of(command, depth) if command.does is Does.SHELL else ()
    return inner or (command,)


def _look_up(path: str, program: str, arguments: list[str]) -> Found:
    found = look_up(program, arguments)
    # A project's own `bin/test` or `install.sh` is not the system's program of that name.
    is_own = "/" in path and not path.startswith(("/usr/", "/bin/", "/opt/"))
    is_own = is_own or path.endswith((".sh", ".py", ".js", ".rb"))
    return look_up("", arguments) if is_own and found.does in _OF_THE_SYSTEM else found


def _by_name(command: ShellCommand) -> Does | None:
    """What a project's script or target is for, by its name."""
    verbs = [word for word in command.operands[:2] if not is_path(word) and len(word) < _MAX_NAME]
    if any(map(_PREPARES.search, verbs)):
        return None
    # In `unit-test` the last word says what it is for, and in `test:unit` the first.
    verbs = [verb.replace("type-check", "typecheck") for verb in verbs]
    names = [re.split(r"[-_]|:(?=\w+:)", verb)[-1].partition(":")[0] for verb in verbs]
    return next(
        filter(None, map(purpose_of, [*names, re.split("[-_.]", command.program)[-1]])), None
    )


def _executed(statement: Statement, program: str) -> list[Statement]:
    """The command that `find` runs on what it finds, with the first folder in place of `{}`."""
    texts = [word.text for word in statement.words] if program == "find" else []
    start = next((n for n, text in enumerate(texts) if text in ("-exec", "-execdir")), None)
    if start is None:
        return []
    place = next(text for before, text in pairs(texts) if tool_name(before) == "find")
    words = (
        Word(word.text.replace("{}", f"{place[:_MAX_NAME]}/<file>"), word.written, word.shape)
        for word in statement.words[start + 1 :]
        if word.text not in (";", "+")
    )
    return [Statement("", (), tuple(words), (), statement.folder)]


def _script_of(shell: ShellCommand, depth: int) -> tuple[ShellCommand, ...]:
    """The commands that a shell is given. They take over its place, launchers and redirections."""
    given = shell.arguments[shell.subcommand :]
    script = " ".join(given if shell.program == "eval" else given[:1]) or shell.input or ""
    if script.startswith(("$", "`")):  # The script is another command's output, so it is unknown.
        return ()
    inner = [
        command._replace(launchers=(*shell.launchers, *command.launchers))
        for command in _read_all(parse(script, shell.folder).statements, depth + 1)
    ]
    if inner:
        first = inner[0]
        inner[0] = first._replace(
            joiner=shell.joiner,
            variables=(*shell.variables, *first.variables),
            written=(*shell.written[: len(shell.variables)], *first.written),
            inner=(*shell.inner, *first.inner),
        )
        outputs = [pair for pair in shell.redirections if ">" in pair[0]]
        inner[-1] = inner[-1]._replace(redirections=(*inner[-1].redirections, *outputs))
    return tuple(inner)
