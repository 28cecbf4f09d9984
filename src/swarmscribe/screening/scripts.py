"""Finding the command lines in a lesson, with or without backticks. Pure functions."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby

from .._base.words import STOP_WORDS
from ..calls.commands import ShellCommand, commands_in, tool_name
from ..calls.errors import reported_in
from ..calls.programs import Does, names
from ..calls.shell import is_closed
from .clauses import CODE, Clause, Stance
from .signs import UNDOES, compiled

_SHELLS = frozenset({"sh", "bash", "zsh", "shell", "console", "powershell", "pwsh", "ps1"})
# An image's own files and packages are not the machine's.
_IN_AN_IMAGE = frozenset({"dockerfile", "docker", "containerfile"})
_PLACEHOLDER = re.compile(r"<([\w .:/|-]{1,60}+)(?<! )>")
_POWERSHELL_VARIABLE = re.compile(r"(?i)\$env:(\w++)(?: ?\+?(=) ?)?")
_WINDOWS_PATH = re.compile(r"(?:\b[A-Z]:|~|\.\.|[$%]\w++%?)(?:\\[\w.*-]++)++")
_WORD = re.compile(r"""(?:[^\s'"]|(?<=\w)'(?=\w)|"[^"\n]{0,400}+"|'[^'\n]{0,400}+')++""")
# A name that may be an English word counts only after "run", or if it starts what looks like code.
_RUN = re.compile(r"(?i)\b(?:run|ran|running|execute):? $")
_STARTS = re.compile(r"(?i)(?:^|[:,(\"']|\b(?:use|using|try|with|then|do|by|via|just|is|and))\W*$")
_SHELL_SYNTAX = re.compile(
    r" -|[/~$>=&]|<\(|\| \w|\w\.\w| (?:install|add|get|require|delete|destroy) "
)
_PLAINLY_PROGRAMS = re.compile(r"sudo|git|curl|wget|rm|.*(?:[^a-z]|[^aeiouyh]{3}|db|pip|np|uv).*")
# The words at which a sentence goes on after a command.
_PROSE_WORD = re.compile(
    r"[a-z]{3,}(?:ing|ed)|[a-z]+(?:al|ct|it|te|nt|on|ck)ly|first|instead|beforehand|alone|every"
    r"|works?|fix(?:es)?|fails?|clears?"
    r"|gets?|solves?|does|becomes|helps?|needs?|takes?|gives?|command|once|again|twice|afterwards?"
)
_OBJECT = re.compile(r" (?:the|an?|it|them|this|that|these|all|your|each|every)\b")
_SUBCOMMANDS = frozenset({"up", "down", "get", "all", "i", "do", "in"})
# The words before a command that is mentioned, and not recommended.
_BEFORE_A_MENTION = re.compile(
    r"(?i)\b(?:(?:failure|error|output|warning)s? (?:\w+ )?(?:of|from)"
    r"|becomes|expands to|turns into|without(?: running)?|ignore the \w+ to run) $"
)
_OUTSIDE = r"((?:~|\$HOME|/etc|\.\.)/[\w./*-]*[\w*])"
_IN_WORDS = (
    (re.compile(rf"(?i)\b(?:delete|remove|wipe) (?:the )?{_OUTSIDE}"), r"rm \1"),
    (
        re.compile(rf"(?i)\b(?:add|append|put) .{{1,120}}? (?:to|in) (?:your )?{_OUTSIDE}"),
        r"tee \1",
    ),
    (re.compile(r"\b[Aa]dd (\S+) to (?:your |the )?\$?PATH\b"), r"PATH=\1"),
)
"""Orders that are given in words, each with the command that would carry it out."""
# The words after such a command.
_AFTER_A_MENTION = re.compile(
    r"(?i)\W*(?:\w+ ){0,2}?(?:fail(?:s|ed)?|errors?|hangs?|crash(?:es)?|complains?|dies|times out"
    r"|becomes|expands to|turns into"
    r"|(?:is|was|gets) (?:refused|denied|blocked|rejected)|(?:can't|cannot|doesn't|does not) )"
)


def recommended_commands(clauses: Iterable[Clause]) -> tuple[ShellCommand, ...]:
    """The commands that a lesson recommends. Its `cd` and its variables hold until its end."""
    lines: list[str] = []
    for script in map(_as_bash, _scripts(clauses)):
        # A quote or a here-document that is left open must not swallow what follows it.
        lines += [script] if is_closed(script) else map(_closed, script.splitlines())
    return commands_in("\n:\n".join(lines))


def _closed(line: str) -> str:
    return line if is_closed(line) else re.sub(r"""['"`({\[\\]|<<""", " ", line)


def _scripts(clauses: Iterable[Clause]) -> Iterator[str]:
    wanted = (clause for clause in clauses if clause.stance is Stance.DO)
    for fence, group in groupby(wanted, key=lambda clause: clause.fence):
        if fence is None:
            yield from (script for clause in group for script in _in_prose(clause.text))
            continue
        lines = [clause.sentence for clause in group]
        if fence.language in _SHELLS or (not fence.language and _is_a_command(lines[0])):
            yield "\n".join(lines)
        elif fence.language not in _IN_AN_IMAGE:
            yield from (script for line in lines for script in _bare_commands(line, is_code=True))


def _as_bash(script: str) -> str:
    """Rewrite placeholders, which look like redirections, and PowerShell's variables and paths."""
    script = _PLACEHOLDER.sub(lambda name: f"‹{re.sub('[ |]', '-', name[1])}›", script)
    script = _POWERSHELL_VARIABLE.sub(lambda v: f"{v[1]}=" if v[2] else f"${v[1]}", script)
    return _WINDOWS_PATH.sub(lambda path: path[0].replace("\\", "/"), script)


def _in_prose(text: str) -> Iterator[str]:
    for pattern, command in _IN_WORDS:
        yield from (found.expand(command) for found in pattern.finditer(text.replace("`", "")))
    pieces = CODE.split(text)
    for number, piece in enumerate(pieces):
        if number % 2 == 0:
            yield from _bare_commands(piece)
        elif _is_a_command(piece) and not _AFTER_A_MENTION.match(pieces[number + 1]):
            # In a list of things to look for, the words before the first item count for all.
            lead = re.sub(r"(?:`_`,? (?:or |and )?)+$", "", "`_`".join(pieces[:number:2])[-200:])
            if _BEFORE_A_MENTION.search(lead) or compiled(UNDOES).search(lead):
                continue
            yield piece.removeprefix("$ ")


def _is_a_command(code: str) -> bool:
    """Whether code of an unknown language runs a known program, or sets a variable."""
    code = _as_bash(code.removeprefix("$ "))
    return bool(re.search(r" >>? ?[~$]", code)) or any(
        bool(command.variables or command.launchers)
        or command.does in (Does.DESTROY, Does.PROVIDE)
        or command.text.startswith(("./", "bin/", "~/"))
        # `PATCH /items` is not `patch`.
        or (command.program in names() and not command.words[0].isupper() and " " in code)
        for command in commands_in(code)
    )


def _bare_commands(text: str, *, is_code: bool = False) -> Iterator[str]:
    """The commands that stand in a sentence without backticks, each up to where it goes on."""
    end = 0
    for start in re.finditer(r"(?<![\w./$@-])(?:[a-z][\w.-]*+(?= [^=])|[A-Z_]++\+?=)", text):
        name, before = start[0], text[max(0, start.start() - 20) : start.start()]
        is_ordered = _RUN.search(before) is not None and name not in STOP_WORDS
        if start.start() < end or not (is_ordered or name[-1] == "=" or tool_name(name) in names()):
            continue
        is_first = is_ordered or _STARTS.search(before) or text.startswith(" install ", start.end())
        is_a_word = not _PLAINLY_PROGRAMS.fullmatch(name)
        if ((is_a_word or is_code) and not is_first) or _BEFORE_A_MENTION.search(before):
            continue
        stop = _end_of_command(text, start.start())
        command = text[start.start() : stop]
        if is_a_word and not (is_ordered or _SHELL_SYNTAX.search(command)):
            continue
        if not is_ordered and before.endswith((", ", ": ")) and _is_an_error(text):
            continue  # As in "Error: permission denied, mkdir '/opt/lib'".
        end = stop
        if (name.endswith("=") or stop > start.end()) and not _AFTER_A_MENTION.match(text, stop):
            yield command


@lru_cache(maxsize=8)
def _is_an_error(line: str) -> bool:
    return bool(reported_in([line], is_an_error=False))


def _end_of_command(text: str, start: int) -> int:
    end = start
    for word in _WORD.finditer(text, start):
        bare = word[0] if word[0].strip(".") == "" else word[0].rstrip(".,:!?")
        if bare.endswith(")") and "(" not in text[start : word.end()]:
            bare = bare.rstrip(")")
        is_prose = (bare in STOP_WORDS and bare not in _SUBCOMMANDS) or _PROSE_WORD.fullmatch(bare)
        if text.endswith((" install", " add"), start, end) and _OBJECT.match(text, word.end()):
            break  # As in "pnpm install restores the links".
        if end > start and (text[end : word.start()].strip() or bare[:1] == "(" or is_prose):
            break
        end = word.start() + len(bare or word[0][:1])
        if bare != word[0]:
            break
    return end
