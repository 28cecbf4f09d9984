"""The commands, variables, flags and files in a clause, with or without backticks."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import takewhile
from typing import NamedTuple

from ..._base.words import STOP_WORDS
from ...calls.arguments import is_cosmetic, is_flag, is_path, plain
from ...calls.commands import ShellCommand, commands_in
from ...calls.programs import Does
from ...calls.shell import is_variable
from ...screening.clauses import CODE

# These names are not English words, so they are recognised as programs outside backticks too.
_PROGRAMS = """git gh npm npx pnpm yarn bun bunx deno nvm corepack pip pip3 pipx uv uvx poetry conda
    python python3 pytest tox nox cargo rustup mvn gradle dotnet composer php docker docker-compose
    podman kubectl helm minikube terraform tofu cmake bazel apt apt-get brew xcodebuild flutter sbt
    cp mv rm mkdir chmod ln ulimit sudo psql redis-cli rake rails ruff"""
_ALSO_WORDS = "go make mix bundle swift pod kind node gem just touch source export"
_WORD = r"""(?:[^\s`,;()'"]|"[^"\n]{0,80}"|'[^'\n]{0,80}')++"""
_BARE_COMMAND = re.compile(
    rf"(?<![\w./-])(?:[A-Z_]+=\S+ )*(?:(?:{'|'.join(_PROGRAMS.split())}|(?:\./|bin/)[\w./-]+)"
    rf"|(?:^|(?<=[Rr]un )|(?<=[Rr]an )|(?<=: )|(?<=with ))(?:{'|'.join(_ALSO_WORDS.split())})"
    r"|(?<=[Rr]un )\w+\.(?:py|rb|sh)"
    rf"|go(?= (?:mod|generate|clean|work)\b)|bundle(?= (?:exec|install|lock)\b))(?: {_WORD})+"
    r"|\b(?:CREATE|ALTER|DROP|VACUUM|EXPLAIN|REINDEX|REFRESH)(?: [A-Z]{2,}\b)+"
)
_PROSE_WORD = re.compile(
    r"[a-z]+(?:ed|ing|ly|(?<![su])s)|first|instead|beforehand|alone|every|works?|command|call"
)
_SUBCOMMANDS = frozenset({"up", "down", "get", "all", "i"})
_USES = {
    word: words.split()[0]
    for words in (
        "delete deleted deleting remove removed removing clear cleared wipe erase purge rm",
        "copy copied copying cp",
        "move moved moving rename renamed mv",
        "run ran running rerun execute executed invoke source",
        "create created creating touch mkdir",
        "edit edited editing change changed modify add added put set update in",
        "commit committed",
    )
    for word in words.split()
}
_FILE_PROGRAMS = ("rm", "cp", "mv", "touch", "mkdir", "source")
_SETS = re.compile(
    r"(?i)\b(?:set\w*|export\w*|point\w*|us(?:e|ing)|reads|through|via|with|overrid\w+)\b"
)
_INTRODUCES = re.compile(
    r"(?i)(?:^|[:,?(]|\b(?:run|ran|running|use|using|with|try|then|and|by|via|from|do|is|now|call"
    r"|execute|first|quick))\W*$"
)
_VARIABLE_NAME = re.compile(r"[A-Z][A-Z\d]*(?:_[A-Z\d]+)+|[A-Z]+PATH|GO[A-Z]{3,}")
_IDENTIFIER = re.compile(r"@?[A-Za-z_][\w.:-]*(?:_\w|[a-z][A-Z]|::|\(\)?)[\w.:()-]*|@[\w/-]+")
_FILE = re.compile(r"\.[a-z][\w.-]+|[A-Z]\w*file|node_modules|\w[\w.-]*/")
_PAIR = re.compile(r"""["']?([\w.-]+)["']?(?:: | ?= ?)(\W{0,4}\w\S*)""")
_LABELS = ("name", "id", "uses")
"""In a block of settings, these keys only show where the remedy goes."""
_ANY_VALUE = re.compile(r"[<$…{]|\.\.\.|^(?:my|your|some|new)[-_]|^(?:foo|bar|scratch|name)$")
_TRUTH = {"1": "true", "yes": "true", "on": "true", "0": "false", "no": "false", "off": "false"}


class Sort(Enum):
    VARIABLE = auto()
    """Any setting with a name, in the environment or in a file."""
    FLAG = auto()
    COMMAND = auto()
    FILE = auto()
    NAME = auto()


class Remedy(NamedTuple):
    sort: Sort
    words: tuple[str, ...]
    """What identifies it: a name, or a program with its operands."""
    value: str = ""
    """What a variable or a flag is set to, what is done to a file, or a command's purpose."""
    is_step: bool = True
    """Whether the lesson says to do this. A mere mention, or the job that failed, is no step."""
    command: str = ""
    """For a command and its flags: the command's text."""


def remedies(clause: str) -> Iterator[Remedy]:
    """The remedies in a clause, in the order in which they appear."""
    before = ""
    for number, piece in enumerate(CODE.split(clause)):
        if number % 2:
            yield from _in_code(piece.strip(), before)
        else:
            yield from _in_prose(piece, before)
        before += f"{piece} "


def _in_prose(text: str, before: str) -> Iterator[Remedy]:
    start = 0
    while True:
        found = _BARE_COMMAND.search(text, start)
        end = found.start() if found else len(text)
        for word in re.finditer(_WORD + r"(?:\(\))?", text[start:end]):
            if not word[0].islower() or not word[0].isalpha():
                after = text[start + word.end() :]
                lead = before + text[: start + word.start()]
                yield from _in_word(word[0].rstrip(".:!?"), lead, after, is_code=False)
        if not found:
            return
        command = _without_prose(found[0].split(" "))
        if " " in command:
            yield from _in_code(command, before + text[:end])
        else:
            yield from _in_word(command, before + text[:end], "", is_code=False)
        start = end + len(command)


def _without_prose(words: list[str]) -> str:
    """A command that stands in a sentence, up to the word at which the sentence goes on."""
    kept = words[: 1 + sum(1 for _ in takewhile(is_variable, words))]
    for place, written in enumerate(rest := words[len(kept) :], 1):
        word = written if written == "." else written.rstrip(".:!?")
        is_last = place == len(rest) or word != written
        is_prose = (word in STOP_WORDS and word not in _SUBCOMMANDS) or (
            _PROSE_WORD.fullmatch(word) and not (is_last and place == 1)
        )
        if is_prose or not word:
            break
        kept.append(word)
        if word != written:
            break
    return " ".join(kept)


def _in_code(code: str, before: str) -> Iterator[Remedy]:
    if (pair := _PAIR.fullmatch(code)) and not is_flag(code):
        is_set = pair[1] not in _LABELS
        yield Remedy(Sort.VARIABLE, (pair[1],), _value(pair[2].rstrip(",;")), is_set)
    elif " " not in code:
        yield from _in_word(code, before, "", is_code=True)
    elif is_flag(code):
        yield from _flags(code.split(), "", is_step=True)
    elif re.match(r"[\w./~$-]+(?:[ =]|$)", code) and not re.search(r"\w\(|[{}]$| = ", code):
        is_meant = _BARE_COMMAND.match(code) or _INTRODUCES.search(before)
        for simple in commands_in(re.sub(r"<[\w -]+>", "…", code)):
            for remedy in _in_command(simple):
                yield remedy if is_meant or is_variable(code) else remedy._replace(is_step=False)
    else:
        yield from (Remedy(Sort.NAME, (name,), is_step=False) for name in _names(code))


def _names(code: str) -> list[str]:
    return [name.strip(".()") for name in _IDENTIFIER.findall(code)]


def _in_word(word: str, before: str, after: str, *, is_code: bool) -> Iterator[Remedy]:
    word = word.replace("\\", "/")
    if is_flag(word) and re.match(r"--?[A-Za-z]", word):
        # In prose, the word after a flag is taken for its value only if it is a path.
        given = re.match(r" (\S*\w/[\w./-]*\w)", after)
        yield from _flags([word, *(given.groups() if given else ())], "", is_step=True)
    elif pair := re.fullmatch(r"([A-Za-z_][\w.-]*)=(.+)", word):
        yield Remedy(Sort.VARIABLE, (pair[1],), _value(pair[2]))
    elif _VARIABLE_NAME.fullmatch(name := word.lstrip("$")):
        given = re.match(r" to ([^\s,;]*[\d/_][^\s,;]*?|true|false)\.?(?:[\s,;]|$)", after)
        is_set = bool(given or _SETS.search(before[-30:]))
        yield Remedy(Sort.VARIABLE, (name,), _value(given[1]) if given else "", is_set)
    elif "(" not in word and (is_path(word) or _FILE.fullmatch(word)) and len(word) > 3:
        uses = (_USES.get(word) for word in reversed(before.lower().split()[-6:]))
        use = next(filter(None, uses), "")
        yield Remedy(Sort.FILE, (plain(word),), use, use not in ("", "edit", "commit"))
    elif is_code and word[:1].isalpha() and re.search(r"(?i)\br[au]n $", before):
        yield Remedy(Sort.COMMAND, (word,), command=word)
    elif is_code or _IDENTIFIER.fullmatch(word):
        yield Remedy(Sort.NAME, (word.partition("(")[0],), is_step=False)


def _in_command(simple: ShellCommand) -> Iterator[Remedy]:
    is_export = simple.program in ("export", "set", "setx") or simple.text.startswith("go env -w")
    for word in (*simple.variables, *filter(is_variable, simple.words if is_export else ())):
        name, _, value = word.partition("=")
        yield Remedy(Sort.VARIABLE, (name,), _value(value))
    if is_export or not simple.words or simple.program in ("cd", "pushd"):
        return
    command = simple.plainly()
    given = [word for word in command.arguments if not is_flag(word) and word not in ("run", ".")]
    operands = [word for word in given if not _ANY_VALUE.search(word)]
    program = command.words[command.start]
    if command.program in _FILE_PROGRAMS:
        yield from (Remedy(Sort.FILE, (file,), _USES[command.program]) for file in operands)
        return
    # In `VAR=1 make`, the variable is the remedy, not the command. Nor is a test run a remedy.
    is_step = not (simple.variables or command.purpose == Does.TEST or simple.only_reads)
    is_step = is_step and not (command.only_asks and command.program != "ulimit")
    if is_path(program) and not operands and command.program not in ("gradle", "mvn"):
        yield Remedy(Sort.FILE, (program,), "run", is_step)
    else:
        yield Remedy(
            Sort.COMMAND, (command.program, *operands), command.purpose or "", is_step, simple.text
        )
    flags = [word for word in command.arguments if not is_cosmetic("", word)]
    yield from _flags(flags, simple.text, is_step=not simple.variables)


def _flags(words: list[str], command: str, *, is_step: bool) -> Iterator[Remedy]:
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if is_flag(word):
            name, _, value = word.partition("=")
            if not (value or is_flag(following)) and (not command or re.search(r"\d", following)):
                value = following
            yield Remedy(Sort.FLAG, (name,), _value(value), is_step, command)


def _value(written: str) -> str:
    """The form in which two values are compared. One that stands for any value is empty."""
    value = plain(written.strip("'\"")).lower()
    return "" if _ANY_VALUE.search(written) else _TRUTH.get(value, value)
