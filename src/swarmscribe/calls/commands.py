"""What one program of a command line is for, and which of its words matter. Pure functions."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._base.patterns import lazy
from .shell import Simple, is_variable, program_name, unquoted
from .signatures import FILE

NAME = "<name>"
TEST, FORMAT, BUILD = "test", "format", "build"
CHECKS = (TEST, "lint", "types")

# What starts another program, with the flags that it takes first.
_LAUNCHER = lazy(
    r"""(?x)(?:
      (?:sudo|xvfb-run|npx|bunx|uvx|pnpx|nice|winpty)(?:\ -\S+)*
    | (?:uv|poetry|pipenv|pdm|hatch|pipx|rye|pixi)\ run(?:\ --with\ \S+|\ -\S+)*
    | (?:conda|mamba|micromamba)\ run(?:\ -[np]\ \S+|\ -\S+)*
    | (?:bundle|pnpm|npm|yarn|composer|rbenv|pyenv|asdf)\ (?:exec|dlx)(?:\ -\S*)*
    | (?:python[\d.]*|py|coverage\ run)(?:\ -[XW]\ \S+|\ -[^cm\ ]\S*)*(?:\ -m)?
    | (?:node|php|ruby|perl|bash|sh|zsh|pwsh)(?:\ -[drI]\ \S+|\ -[^cep\ ]\S*)*
    )\ (?=[^-])"""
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
_PURPOSES = {
    word: purpose
    for purpose, words in {
        TEST: """test tests pytest unittest runtests nose nosetests tox nox jest vitest mocha ava
            rspec phpunit pest ctest nextest gotestsum karma doctest spec trial""",
        "lint": """lint flake8 pylint pyflakes ruff eslint biome clippy vet staticcheck rubocop
            phpcs shellcheck stylelint checkstyle ktlint swiftlint credo""",
        "types": "mypy pyright pyre tsc typecheck phpstan psalm",
        FORMAT: "format fmt black isort prettier gofmt rustfmt spotless",
        BUILD: "build compile assemble",
    }.items()
    for word in words.split()
}
_PREPARES = lazy(
    r"[-_:](?:prepare|set-?up|init|seed|migrate|reset)$|^(?:build|prepare|setup)[-_:]test"
)
_ASKING = lazy(
    r"(?:--?(?:help|version|status|dry-run)|-[hV]|help|version|list|ls|show|info|status|ps|freeze|inspect|view"
    r"|why|outdated|search|images|tasks|tree|doctor|get(?= \w+s\b)|--list\S*|--get\S*"
    r"|ping|env$|audit(?! fix)|checks|stats|top)(?: |$)"
)
_QUERY = lazy(r"(?i)(?:select|show|explain|describe|ping|info|keys|--version|-l)\b|\\[dl]|\.[ts]")
_COSMETIC = lazy(
    r"-(?:v+|q+|s|x|[xsvq]{2,4}|r[aAfE]+)$|--(?:no-)?(?:verbose|verbosity|quiet|silent|colou?rs?|tb"
    r"|durations|header|summary|progress|exitfirst|maxfail|bail|nocapture|capture|failfast|info"
    r"|debug|stacktrace|console|reporter|disable-warnings)(?:=|$)|--$"
)
_SOURCE = lazy(
    r"\.(?:pyi?|pyx|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|rb|php|[cf]s|swift|exs?|erl|hs"
    r"|c|cc|[ch]pp|cxx|h|m|dart|lua|zig|clj|ml|r|jl|pl|tf|sql|proto|sh)(?:$|:)"
)
_A_TEST = lazy(
    r"(?:^|/)test_[^/]+$|[_.-](?:test|spec)s?\.\w+(?:$|:)|[a-z](?:Tests?|Spec)(?:\.\w+)?$"
)


class Command(NamedTuple):
    """A program with its arguments, in the form in which two are compared."""

    variables: tuple[str, ...]
    words: tuple[str, ...]
    start: int
    """The place of the tool's name, after launchers such as `npx` and `python -m`."""
    written: dict[str, str]
    """Each word as the agent wrote it."""

    @property
    def tool(self) -> str:
        """The program's normalised name, so that `./gradlew` is `gradle` and `pip3` is `pip`."""
        name = re.sub(r"\.(?:py|sh|[cm]?js|rb|bat|cmd)$", "", program_name(self.words[self.start]))
        return re.sub(r"(?<=gradle)w$|(?<=mvn)w$|(?<=[a-z]{3})-?[\d.]+$", "", name)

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
            and (not takes_value(before) or is_source(word) or _is_script(before, word))
        ]

    @property
    def purpose(self) -> str:
        """What the command is for, such as `TEST`. It is empty if its words do not tell."""
        verbs = [word for word in self.operands[:2] if not is_path(word)]
        if self.tool in ("git", "mkdir", "rm", "cp", "mv", "touch", "chmod", "ln", "createdb"):
            return ""
        if any(map(_PREPARES.search, verbs)):
            return ""
        # In `unit-test` the last word says what it is for, and in `test:unit` the first.
        names = [re.split(r"[-_]|:(?=\w+:)", name)[-1].partition(":")[0] for name in verbs]
        names += [re.split("[-_.]", self.tool)[-1]]
        return next((_PURPOSES[name] for name in names if name in _PURPOSES), "")

    @property
    def only_asks(self) -> bool:
        """Whether it prints facts or runs a throwaway script, and so sets nothing up."""
        if self.tool in ("python", "node", "ruby", "php", "perl"):
            return True
        if self.tool in ("curl", "wget", "nc", "ping", "pg_isready"):
            return not re.search(r" -\w*[oOX]\b|^wget", " ".join(self.words))
        if self.tool in ("psql", "mysql", "sqlite3", "redis-cli"):  # A query comes after any flags.
            return _QUERY.match(self.words[-1]) is not None
        if self.tool == "ulimit":
            return len(self.arguments) < 2
        places = range(min(3, len(self.arguments)))
        return any(_ASKING.match(" ".join(self.arguments[place:])) for place in places)


def read_command(simple: Simple) -> Command:
    """Normalise one program of a command line. `simple` must have at least one word."""
    variables, written = list(simple.variables), list(simple.words)
    while len(written) > 2 and written[0] == "sudo" and is_variable(written[1]):
        variables.append(written.pop(1))
    if fed := re.search(r" < (\S+)(?: >>? \S+)?$", simple.text):
        written += ["<", fed[1]]
    words = tuple(map(plain, written))
    names = [program_name(word) if place == 0 else word for place, word in enumerate(words)]
    line, end = " ".join(name.replace(" ", "_") or "_" for name in names), 0
    while launcher := _LAUNCHER.match(line, end):
        end = launcher.end()
    as_written = {plain(word): word for word in (*variables, *written)}
    return Command(tuple(map(plain, variables)), words, line.count(" ", 0, end), as_written)


def plain(word: str) -> str:
    """A word without quotes, and without the ways of saying "in this folder"."""
    word = re.sub(r"\$(?:\(pwd\)|\{PWD\}|PWD\b)|`pwd`", ".", unquoted(word))
    word = re.sub(r"(?<![^=:])\./(?=\w)|(?<=\w)/$", "", word)
    if is_variable(word):  # Keeping the old value, too, is the same change.
        name = word.partition("=")[0]
        word = re.sub(rf":\$\{{?{name}\}}?$|(?<==)\$\{{?{name}\}}?:", "", word)
    return word


def pairs(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each word with the one before it."""
    return zip(("", *words), words, strict=False)


def are_related_tools(one: str, other: str) -> bool:
    return any({one, other} <= family for family in _FAMILIES)


def is_flag(word: str) -> bool:
    return word.startswith("-") and len(word) > 1


def is_cosmetic(before: str, word: str) -> bool:
    """Whether a word only changes how much is printed."""
    is_level = before in ("--tb", "--verbosity", "--reporter") or (
        before == "-v" and word.isdigit()
    )
    return is_level or _COSMETIC.match(word) is not None


def takes_value(word: str) -> bool:
    return is_flag(word) and "=" not in word and not _COSMETIC.match(word)


def _is_script(flag: str, word: str) -> bool:
    return flag in ("-c", "-e", "-r", "--eval") and re.search(r"[\s(;]", word) is not None


def is_path(word: str) -> bool:
    return not is_flag(word) and re.fullmatch(r"[^\s=]*(?:/|\w\.[A-Za-z])[^\s=]*", word) is not None


def is_source(word: str) -> bool:
    return is_path(word) and _SOURCE.search(word) is not None


def is_test(word: str) -> bool:
    return not is_flag(word) and " " not in word and _A_TEST.search(word) is not None


def placeholder(word: str) -> str:
    """What stands in a recipe for a word that belongs to one task."""
    return FILE if "/" in word or is_source(word) else NAME


def stem(path: str) -> str:
    """A file's name without folder or suffix: `test_cart` for `tests/test_cart.py::test_total`."""
    return path.partition("::")[0].rpartition("/")[2].partition(".")[0]
