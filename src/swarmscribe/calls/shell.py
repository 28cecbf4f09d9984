"""The parser for bash command lines, which says what each command does. It runs nothing.

`parse` gives the statements of a line, and `commands_in` gives the programs that they start.

Both follow `cd` and assignments as if every command ran and succeeded. A value that only the shell
can know stays as it was written, such as `$CI`. The home folder is `~`, and the folder in which the
line starts is `$PWD` in a word and `.` as a statement's folder.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import compress
from operator import not_
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from .._base.text import lazy
from .programs import (
    STARTS,
    Classification,
    Does,
    destroys,
    is_option,
    look_up,
    paths_given,
    purpose_of,
)

_READS = frozenset({Does.READ, Does.SEARCH, Does.LOOK})
CHECKS = frozenset({Does.TEST, Does.LINT, Does.TYPES})
PURPOSES = CHECKS | {Does.FORMAT, Does.BUILD}
INSTALLS = frozenset({Does.SETUP, Does.INSTALL, Does.PROVIDE})
HANDLES_FILES = frozenset({Does.WRITE, Does.COPY, Does.MOVE, Does.DELETE})
_OF_THE_SYSTEM = _READS | HANDLES_FILES | {Does.EDIT, Does.PREPARE}

_CONTAINERS = ("docker", "podman", "docker-compose", "kubectl")
_RUN_TARGETS = ("make", "gmake", "ninja", "just", "task", "mise", "mvn", "gradle", "rake", "bazel")
"""These take targets, which may follow any option that the table does not list with a value."""

MAX_COMMAND = 4000
"""Learning and the trials read no longer a command than this."""
MAX_SCRIPT = 200_000
"""The text after this many characters is not read."""
_MAX_DEPTH = 20
"""What is nested more deeply than this is not read."""
_START = "$PWD"
_MAX_VALUE = 1000
_MAX_VARIABLES = 200
_MAX_NAME = 200

# The grammar.
_TOKEN = lazy(
    r"""(?:[ \t]|\\\n)*+(?:(?P<comment>\#[^\n]*+)"""
    r"""|(?P<redirection>(?:\d*+(?:<<<|<<-?|<[&>]?|>[>&|]?)|&>>?)(?!\())"""
    r"""|(?P<operator>&&|\|[|&]?|;;&?|;&|[;&\n()])"""
    r"""|(?P<plain>[^ \t\n;&|()<>'"\\$`]++(?![<>]?\(|['"\\$`]))|(?P<word>)(?=.)|\Z)""",
    re.S,
)
_PIECE = lazy(
    r"""[^ \t\n;&|()<>'"\\$`]++|'[^']*+'?|\\.?|\$'(?:[^'\\]|\\.)*+'?|[<>]\(|["$`]""", re.S
)
_QUOTED_PIECE = lazy(r"""[^"\\$`]++|\\[$`"\\\n]|.""", re.S)
_PARAMETER = lazy(
    r"([A-Za-z_]\w*+|[\d@*#?$!-])|\{([A-Za-z_]\w*+)(?:(:?[-=?])([^{}'\"`\\]*+))?\}", re.A
)
_BRACKETS = lazy(r"\\.|[(){}\[\]]", re.S)
_ARITHMETIC = lazy(r"\(\((?:[^()`]{1,200}+|(?<!\$)\([^()`]{0,200}+\)){0,20}+\)\)")
_BACKTICKS = lazy(r"((?:[^`\\]|\\.)*+)`?", re.S)
_CASE_PATTERN = lazy(r"(?:\s|#[^\n]*+)*+(?:(?=esac\b)|[^)\n]*+\)?)")
_ASSIGNMENT = lazy(r"[A-Za-z_]\w*+\+?=", re.A)
_KEYWORDS = frozenset(
    {"if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac", "!", "{", "}"}
)
_DECLARES = frozenset({"export", "local", "declare", "readonly", "typeset"})

# What a word means to the program that gets it.
_COSMETIC = lazy(
    r"-(?:v+|q+|s|x|[xsvq]{2,4}|r[aAfE]+)$|--(?:no-)?(?:verbose|verbosity|quiet|silent|colou?rs?|tb"
    r"|durations|header|summary|progress|exitfirst|maxfail|bail|nocapture|capture|failfast|info"
    r"|debug|stacktrace|console|reporter|disable-warnings|(?:full-|back)?trace|log-?(?:cli-)?level"
    r"|show-?locals|format)(?:=|$)|--$"
    r"|(?:\w+_)?(?:BACKTRACE|LOG|LOG_?LEVEL|DEBUG|VERBOSE|COLOR|TRACE)=|PYTHON(?:UNBUFFERED|FAULT\w+)="
)
_PATH = lazy(r"/|\w\.[A-Za-z]")
_SOURCE = lazy(
    r"\.(?:pyi?|pyx|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|rb|php|[cf]s|swift|exs?|erl|hs"
    r"|c|cc|[ch]pp|cxx|h|m|dart|lua|zig|clj|ml|r|jl|pl|tf|sql|proto|sh)(?:$|:)"
)
_A_TEST = lazy(
    r"(?:^|/)test_[^/]++$|[_.-](?:test|spec)s?\.\w+(?:$|:)|[a-z](?:Tests?|Spec)(?:\.\w+)?$"
)
_ENDING = lazy(
    r"\.(?:exe|py|sh|[cm]?js|rb|bat|cmd)$|(?<=gradle)w$|(?<=mvn)w$|(?<=mkfs)\..*"
    r"|(?:(?<=python)|(?<=pip)|(?<=php)|(?<=ruby)|(?<=[a-z+]{2})-)[\d.]+$"
)
_LOCAL_PACKAGE = lazy(
    r"[./~]|\$PWD|file:|(?![@\w.-]*[.@:])[\w-]+/[\w./\[\],*-]*(?:/|\]|\.whl|\.t?gz)$"
)
_PREPARES = lazy(
    r"[-_:](?:prepare|set-?up|init|seed|migrate|reset)$|^(?:build|prepare|setup)[-_:]test"
)


class Word(NamedTuple):
    text: str
    """What the program is given."""
    written: str
    shape: str
    """The word with `_` for quoted text, `$` for a variable and a backtick for other expansions."""


class Statement(NamedTuple):
    """One simple command, in the shell's own terms."""

    joiner: str
    """The operator before it. A line break counts as a semicolon."""
    variables: tuple[Word, ...]
    words: tuple[Word, ...]
    redirections: tuple[tuple[str, Word], ...]
    folder: str
    input: str | None = None
    """The text of its here-document or here-string."""
    substitutions: tuple["Statement", ...] = ()


class Script(NamedTuple):
    statements: tuple[Statement, ...]
    is_plain: bool
    """Whether it is valid, and has only simple commands in pipes and lists, in the foreground."""


@lru_cache(maxsize=64)
def parse(text: str, folder: str = ".") -> Script:
    """The statements of any text, valid or not, for a shell that starts in `folder`."""
    parser = _Parser(text[:MAX_SCRIPT], {"HOME": "~", "PWD": folder}, 0)
    statements = parser.statements()
    return Script(statements, parser.is_plain and len(text) <= MAX_SCRIPT)


def is_closed(text: str) -> bool:
    """Whether a text leaves no quote, bracket or here-document open."""
    last = parse(f"{text}\n\n\0").statements[-1:]
    return [word.written for statement in last for word in statement.words] == ["\0"]


def is_variable(word: str) -> bool:
    """Whether a word sets a variable, as `CI=1` does."""
    return _ASSIGNMENT.match(word) is not None


def placed(path: str, folder: str) -> str:
    """Where a path leads from a folder.

    The result starts with `/`, `~`, `$` or a drive, or else at the folder in which the line starts.
    """
    if path == _START or path.startswith(f"{_START}/"):
        path, folder = f".{path[len(_START) :]}", "."
    elif path.startswith(("/", "~", "$")):
        folder = ""
    elif path[1:3] in (":/", ":\\"):  # One place on Windows must have one spelling.
        path, folder = path[0].upper() + path[1:].replace("\\", "/"), ""
    path = posixpath.join(folder, path)
    if path.startswith(("~", "$")):  # A `..` must not cancel a folder whose parent is unknown.
        top, _, rest = path.partition("/")
        return f"{top}/{posixpath.normpath(rest.lstrip('/'))}".removesuffix("/.")
    return posixpath.normpath(path)


class _Parser:
    def __init__(self, text: str, scope: dict[str, str], depth: int) -> None:
        self.text, self.place, self.scope, self.depth = text, 0, scope, depth
        self.is_plain = True
        self._substitutions: list[Statement] = []

    def statements(self, *, is_nested: bool = False) -> tuple[Statement, ...]:
        """Read to the end of the text or, if `is_nested`, to the closing parenthesis."""
        found: list[Statement] = []
        subshells: list[dict[str, str]] = []
        documents: list[tuple[int, str, Word]] = []
        joiner = ""
        while True:
            statement, operator = self._statement(joiner)
            if statement:
                documents += [(len(found), *r) for r in statement.redirections if "<<" in r[0]]
                found.append(statement)
                if joiner != "|" and operator not in ("|", "|&", "&"):  # Those run in subshells.
                    self._follow(statement)
            if operator in ("\n", ""):
                for number, kind, word in documents:
                    found[number] = found[number]._replace(input=self._document(kind, word))
                documents = []
            if not statement and operator != "\n":
                self.is_plain &= not operator and joiner in ("", ";")
            if operator == "(" and len(subshells) < _MAX_DEPTH:
                subshells.append(self.scope)
                self.scope = dict(self.scope)
            elif operator == ")" and subshells:
                self.scope = subshells.pop()
            elif not operator or (operator == ")" and is_nested):
                return tuple(found)
            elif operator in (";;", ";;&", ";&"):
                self._skip(_CASE_PATTERN)
            if operator in ("&&", "||", "|", "|&"):
                joiner = operator.replace("|&", "|")
            elif operator != "(" and (statement or operator not in "\n)"):
                joiner = "&" if operator == "&" else ";"
            self.is_plain &= operator in ("&&", "||", "|", "|&", ";", "\n")

    def _statement(self, joiner: str) -> tuple[Statement | None, str]:
        """Read one statement, and the operator after it, which is empty at the end of the text."""
        variables, words, redirections = list[Word](), list[Word](), list[tuple[str, Word]]()
        outer, self._substitutions, redirection = self._substitutions, [], ""
        while (token := self._skip(_TOKEN)).lastgroup:
            kind, text = token.lastgroup, token[token.lastgroup]
            is_test = bool(words) and words[0].written == "[[" and words[-1].written != "]]"
            if kind == "comment":
                continue
            if kind == "operator" and (text == "\n" or not is_test):
                if text != "(" or not self._skip_parentheses(words):
                    break
            elif kind == "redirection" and not is_test:
                self.is_plain &= not redirection
                redirection = text
            else:
                is_value = not words or words[0].written in _DECLARES
                new = self._words(is_value) if kind == "word" else [Word(text, text, text)]
                if redirection:
                    redirections += [(redirection, word) for word in new[:1]]
                    redirection = ""
                elif not words and new and is_variable(new[0].written):
                    variables += new
                elif not (words or variables) and text in _KEYWORDS:
                    self.is_plain = False
                else:
                    words += new
                    if self._is_heading(words):
                        words = []
        self.is_plain &= not redirection
        inner, self._substitutions = tuple(self._substitutions), outer
        operator = token["operator"] or ""
        if not (variables or words or redirections or inner):
            return None, operator
        parts = tuple(variables), tuple(words), tuple(redirections)
        return Statement(joiner, *parts, self.scope["PWD"], None, inner), operator

    def _skip_parentheses(self, words: list[Word]) -> bool:
        """Skip `((1 + 1))` or the `()` after a function's name. False if `(` opens a subshell."""
        is_a_function = words and words[0].text != "for" and self.text.startswith(")", self.place)
        if not (is_a_function or _ARITHMETIC.match(self.text, self.place - 1)):
            return False
        self.place -= 1
        self._skip_brackets()
        words.clear()
        return True

    def _is_heading(self, words: list[Word]) -> bool:
        """Whether these words open a `case` or a function, and so are no command."""
        if words[0].written == "case" and len(words) == 3:
            self._skip(_CASE_PATTERN)
        elif not (words[0].written == "function" and len(words) == 2):
            return False
        self.is_plain = False
        return True

    def _follow(self, statement: Statement) -> None:
        """Apply a statement's effect on the folder and the variables."""
        name, *given = [word.text for word in statement.words] or [""]
        operands = [word for word in given if word == "-" or not word.startswith("-")]
        if name in ("cd", "pushd", "popd"):
            here, target = self.scope["PWD"], (operands or ["~"])[0]
            stack = self.scope.get("DIRSTACK", "")
            if name == "popd":
                folder, _, self.scope["DIRSTACK"] = stack.partition("\0")
            else:
                folder = self.scope.get("OLDPWD", "") if target == "-" else placed(target, here)
            if name == "pushd":
                self._set("DIRSTACK", f"{here}\0{stack}")
            self.scope.update(OLDPWD=here, PWD=folder[:_MAX_VALUE] or "$OLDPWD")
        elif name == "for" and len(given) > 2:
            # One item stands for all. It is one that leaves the folder, if there is such an item.
            self._set(given[0], max(given[2:], key=lambda item: item.startswith(("/", "~", ".."))))
        elif name in ("unset", "read"):
            for variable in {*operands} - {"PWD"}:
                self.scope.pop(variable, None)
        elif not name or name in _DECLARES:
            for word in (*(word.text for word in statement.variables), *operands):
                if is_variable(word):
                    variable, _, value = word.partition("=")
                    before = self.scope.get(variable[:-1], "") if variable.endswith("+") else ""
                    self._set(variable.rstrip("+"), before + value)

    def _set(self, name: str, value: str) -> None:
        if len(value) <= _MAX_VALUE and (name in self.scope or len(self.scope) < _MAX_VARIABLES):
            self.scope[name] = value
        elif name != "PWD":
            self.scope.pop(name, None)

    def _words(self, may_assign: bool) -> list[Word]:
        """Read one written word. An unquoted variable may make it several, or none."""
        start, fields, shape = self.place, [list[str]()], list[str]()
        splits = not (may_assign and _ASSIGNMENT.match(self.text, start))
        while piece := _PIECE.match(self.text, self.place):
            self.place, text = piece.end(), piece[0]
            if text == '"':
                text, mark = self._quoted()
            elif text == "$" and self.text.startswith('"', self.place):  # A string to translate.
                continue
            elif text in ("$", "`", "<(", ">("):
                text, mark = self._expansion(text)
                if splits and mark == "$":
                    first, *more = re.split(r"[ \t\n]+", text)
                    fields[-1] += [first] * bool(first)
                    fields += [[part] * bool(part) for part in more]
                    shape.append(mark)
                    continue
            elif text == "\\\n":
                continue
            elif text[0] == "\\":
                text, mark = text[-1], "_"
            elif text[0] in "$'":
                self.is_plain &= len(text) > 1 and text[-1] == "'"
                text, mark = text.partition("'")[2].removesuffix("'"), "`_"[text[0] == "'"]
            else:
                mark = text
            fields[-1].append(text)
            shape.append(mark)
        if self.text.startswith("=(", self.place - 1):  # An array.
            fields[-1].append(self._skip_brackets())
        written, whole = self.text[start : self.place], "".join(shape)
        texts = ["".join(field) for field in fields if field]
        return [Word(text, "" if n else written, whole) for n, text in enumerate(texts)]

    def _quoted(self) -> tuple[str, str]:
        """Read to the closing double quote, and return the text and its shape."""
        texts, shape = [], ["_"]
        while piece := _QUOTED_PIECE.match(self.text, self.place):
            self.place, text = piece.end(), piece[0]
            if text == '"':
                break
            if text in "$`":
                text, mark = self._expansion(text)
                shape.append(mark)
            elif text[0] == "\\":
                text = text[-1].strip("\n")
            texts.append(text)
        else:
            self.is_plain = False
        return "".join(texts), "".join(shape)

    def _expansion(self, opening: str) -> tuple[str, str]:
        """Read what follows a `$`, a backtick or `<(`, and return its value and its shape."""
        start, ahead = self.place - len(opening), self.text[self.place : self.place + 2]
        if opening == "$" and (found := _PARAMETER.match(self.text, self.place)):
            self.place, name, how = found.end(), found[1] or found[2], found[3] or ""
            value = self.scope.get(name, found[4] if how.endswith(("-", "=")) else f"${name}")
            if name in ("PWD", "OLDPWD"):
                value = _as_a_word(value)
            return re.sub(r"^\$HOME\b", "~", value), "`" if how else "$"
        if opening == "$" and not ahead.startswith(("(", "{", "[")):
            return "$", "`" if ahead == "\\\n" else "_"
        if opening == "$" and (ahead[0] != "(" or _ARITHMETIC.match(self.text, self.place)):
            return f"${self._skip_brackets()}", "`"
        self.is_plain = False
        if self.depth >= _MAX_DEPTH:
            self.place = len(self.text)
            return opening, "`"
        inner = _Parser(self.text, dict(self.scope), self.depth + 1)
        if opening == "`":
            inner.text = self._skip(_BACKTICKS)[1]
        else:
            inner.place = self.place + (opening == "$")
        statements = inner.statements(is_nested=True)
        self.place = self.place if opening == "`" else inner.place
        self._substitutions += statements
        return _printed_by(statements) or self.text[start : self.place], "`"

    def _document(self, operator: str, word: Word) -> str:
        if operator.endswith("<<<"):
            return word.text
        start = end = self.place
        while self.place < len(self.text):
            line_end = self.text.find("\n", self.place) + 1 or len(self.text)
            line, self.place = self.text[self.place : line_end], line_end
            if line.strip() == word.text:  # A script in a list or a quotation is indented.
                break
            end = line_end
        return self.text[start:end]

    def _skip_brackets(self) -> str:
        self.is_plain, start, depth = False, self.place, 0
        for bracket in _BRACKETS.finditer(self.text, start):
            self.place = bracket.end()
            if not (depth := depth + (bracket[0] in "({[") - (bracket[0] in ")}]")):
                break
        else:
            self.place = len(self.text)
        return self.text[start : self.place]

    def _skip(self, pattern: re.Pattern[str]) -> re.Match[str]:
        found = pattern.match(self.text, self.place)
        assert found is not None  # Each of these patterns can match an empty text.
        self.place = found.end()
        return found


def _as_a_word(folder: str) -> str:
    """A folder in a form that names the same place after any later `cd`."""
    return folder if folder.startswith(("/", "~", "$")) else f"{_START}/{folder}".removesuffix("/.")


def _printed_by(statements: tuple[Statement, ...]) -> str:
    """The folder that a substitution prints, if that can be told without running it."""
    words = [word.text for statement in statements[-1:] for word in statement.words]
    if words == ["pwd"]:
        return _as_a_word(statements[-1].folder)
    if words[-1:] == ["--show-toplevel"]:
        return _START
    return "$TMPDIR/new" if words[:1] == ["mktemp"] else ""


# Looking at a command's arguments.


def plain(word: str) -> str:
    """A word without the ways of saying "in this folder"."""
    word = re.sub(r"(?<![^=:])\./(?=\w)|(?<=\w)/$", "", re.sub(r"\$PWD\b", ".", word))
    if is_variable(word):  # Keeping the old value, too, is the same change.
        name, _, value = word.partition("=")
        word = f"{name}={value.removesuffix(f':${name}').removeprefix(f'${name}:')}"
    return word


def pairs(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each word with the one before it."""
    return zip(("", *words), words, strict=False)


def is_flag(word: str) -> bool:
    return word.startswith("-") and len(word) > 1


def is_cosmetic(before: str, word: str) -> bool:
    """Whether a word only changes how much is printed."""
    is_level = before in ("--tb", "--verbosity", "--reporter", "--format", "--log-level") or (
        before == "-v" and word.isdigit()
    )
    return is_level or _COSMETIC.match(word) is not None


def takes_value(word: str) -> bool:
    return is_flag(word) and "=" not in word and not _COSMETIC.match(word)


def is_path(word: str) -> bool:
    return not (is_flag(word) or re.search(r"[\s=]", word)) and bool(_PATH.search(word))


def is_source(word: str) -> bool:
    return is_path(word) and _SOURCE.search(word) is not None


def is_test(word: str) -> bool:
    return not is_flag(word) and " " not in word and _A_TEST.search(word) is not None


def stem(path: str) -> str:
    """A file's name without folder or suffix: `test_cart` for `tests/test_cart.py::test_total`."""
    return path.partition("::")[0].rpartition("/")[2].partition(".")[0]


# The commands in a command line, each with its folder and with what it does.


if TYPE_CHECKING:
    _Outer: TypeAlias = "ShellCommand | None"
else:
    _Outer = object  # `NamedTuple` would compile a quoted type, which slows the start of the hook.


class ShellCommand(NamedTuple):
    """One program of a command line, without wrappers such as `time` and `bash -c`."""

    joiner: str
    """The operator before it. A line break counts as a semicolon."""
    folder: str
    """The folder that it works in, as `placed` gives it."""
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
    inner: tuple["ShellCommand", ...] = ()
    """The commands that run as part of it, as in `$(...)` and `find -exec`."""
    shell_folder: str = "."
    """The folder that its shell is in. An option such as `make -C` makes `folder` another."""
    outer: _Outer = None
    """The shell that runs it, if a launcher starts that, as in `docker exec web sh -c ...`."""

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
        if self.program.endswith(("-item", "-content", "out-file", "tee-object")):
            return paths_given(self.program, self.arguments)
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
        return self.does in _READS

    @property
    def does_work(self) -> bool:
        return self.does not in _READS and self.does is not Does.PREPARE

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
    if depth > _MAX_DEPTH:
        return ()
    return tuple([command for statement in statements for command in _read(statement, depth)])


def _read(statement: Statement, depth: int) -> tuple[ShellCommand, ...]:
    """One statement's command, or the commands of the script that it gives to a shell."""
    variables, words = list(statement.variables), list(statement.words)
    start, launchers, folder = 0, list[Does](), statement.folder
    program, found, is_contained = "", Classification(Does.PREPARE), False
    for _ in range(_MAX_DEPTH if words else 0):
        program, arguments = tool_name(words[start].text), [w.text for w in words[start + 1 :]]
        found = _look_up(words[start].text, program, arguments)
        own = arguments[: found.used] if found.does in STARTS else arguments
        for flag, value in pairs(own) if found.does not in _READS or program == "git" else ():
            if is_flag(flag) and is_option(program, flag, "folder"):
                folder = placed(value, folder)
        if found.does not in STARTS:
            break
        end = start + 1 + found.used
        kept = words[start:end]
        # What follows a container's launcher is set inside it, and so must stay in its place.
        if not (is_contained := is_contained or program in _CONTAINERS):
            sets = [
                is_variable(word) and not is_option(program, before, "value")
                for before, word in pairs([word.text for word in kept])
            ]
            variables += compress(kept, sets)
            kept = [] if found.does == Does.WRAP else [*compress(kept, map(not_, sets))]
        launchers += [found.does] * (bool(kept) and found.does != Does.WRAP)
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
        statement.folder,
    )
    if command.does is Does.RUN:
        if command.input and destroys(program, [command.input]):
            return (command._replace(does=Does.DESTROY),)
        return (command._replace(does=_by_name(command) or Does.RUN),)
    if program in ("tox", "nox"):  # The session's name says what it is for.
        named = (w for flag, w in pairs(command.arguments) if flag in ("-e", "-s", "--session"))
        return (command._replace(does=purpose_of(next(named, "")) or command.does),)
    inner = _script_of(command, depth) if command.does is Does.SHELL else ()
    return inner or (command,)


def _look_up(path: str, program: str, arguments: list[str]) -> Classification:
    found = look_up(program, arguments)
    # A project's own `bin/test` or `install.sh` is not the system's program of that name.
    is_own = "/" in path and not path.startswith(("/usr/", "/bin/", "/opt/"))
    is_own = is_own or path.endswith((".sh", ".py", ".js", ".rb"))
    return look_up("", arguments) if is_own and found.does in _OF_THE_SYSTEM else found


def _by_name(command: ShellCommand) -> Does | None:
    """What a project's script or target is for, by its name."""
    given = command.objects[:3] if command.program in _RUN_TARGETS else command.operands[:2]
    verbs = [word for word in given if not is_path(word) and len(word) < _MAX_NAME]
    if any(map(_PREPARES.search, verbs)):
        return None
    # In `unit-test` the last word says what it is for, and in `test:unit` the first.
    # Gradle puts a module first, as in `:app:test`.
    verbs = [re.sub("^:(.+:)?", "", verb).replace("type-check", "typecheck") for verb in verbs]
    names = [re.split(r"[-_]|:(?=\w+:)", verb)[-1].partition(":")[0] for verb in verbs]
    if command.program == "gradle":  # As in `testDebugUnitTest`.
        names = [re.sub("[A-Z].*", "", name) for name in names]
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
    if shell.launchers:
        inner = [one._replace(outer=shell, shell_folder=shell.shell_folder) for one in inner]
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
