"""Cutting a lesson into clauses and commands, and telling what it recommends.

`clauses` tells advice from warnings, and `recommended_commands` finds the commands in the advice.
"""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import lru_cache
from itertools import groupby, zip_longest
from typing import NamedTuple

from .._base.markdown import Fence, fences
from .._base.text import STOP_WORDS, lazy, visible
from ..calls.errors import reported_in
from ..calls.programs import Does, names
from ..calls.shell import ShellCommand, commands_in, is_closed, tool_name
from .signs import UNDOES, compiled

CODE = lazy(r"`([^`\n]{1,400})`")
_MAX_READ = 40_000
_MAX_LINE = 2_000

# Patterns for cutting a text into clauses, and for telling their stance.
_WRAPPED = lazy(r"(?<=[^\n]{50}[a-z,])\n *(?=[a-z`])")
_LEAD = lazy(r"\s*(?:(?P<heading>#{1,6})\s|(?P<item>[-*+•]|\d{1,3}[.)])\s|>\s*|\$ )*")
_BOLD_LINE = lazy(r"\*\*[^*:]{1,40}\*\*")
_SENTENCE_END = lazy(r"(?<!\be\.g)(?<!\bi\.e)(?<! )[.!?]+[\"')]?(?:\s+|$)")
_BREAK = lazy(
    r";\s|\s[-–]\s|\s?—\s?|,? (?=(?:but|because|since|otherwise|unless)\b)"
    r"|, (?=(?:so|then|just|as|which|and (?:then|just|always|do not|don't|never))\b)"
)
_NOT = r"(?:[ ]not|n't)"
_FORBIDS = lazy(
    rf"""(?ix)
    (?:^|(?<=[,:(]\ )|(?<=\()|\b(?:you|we|please|so|and|but|just|then)\ )
        (?:do{_NOT}|dont|never(?!\ mind)|stop(?=\ \w+ing\b)|resist|refuse\ to
        |(?:stay|keep)\ away\ from|steer\ clear\ of|refrain\ from|beware\ of|no(?=\ `|\ --))\b
        (?!\ (?:forget|hesitate|be\ afraid|worry))
    | \b(?:must|should|may)(?:{_NOT}|\ never)\b(?!\ be\ \w+ed\b) | \bavoid(?:ing)?\b
    | \b(?:no\ (?:need|reason)|(?:do(?:es)?{_NOT}|no\ longer)\ (?:needs?|ha(?:ve|s)\ to|uses?)
        |need{_NOT})\b(?:\ (?:to|for)\b)?
    | \bno\ longer\ (?:builds|runs|requires?|accepts?|reads?|supports?)
    | \bstopped\ (?:using|accepting|reading|supporting)\b
    | \b(?:instead\ of|rather\ than|in\ place\ of)\b
    | (?:(?<=,\ )|(?<=\()|\band\ |^)not\b | \b(?:tempt(?:ed|ing|ation)|urge)\ to\b
    | \b(?:forbidden|not\ (?:allowed|ok|okay|acceptable)|never\ (?:ok|okay|acceptable))\ to\b
    | \b(?:moved|migrated|switched)\ (?:off|away\ from|from)\b
    | \b(?:we|they|team)\ (?:have\ |has\ )?(?:replaced|dropped|removed|retired)\b
    | \b(?:replace(?=\ .*\ with\ )|replaces|supersedes)\b"""
)
# A comma ends a warning, unless it only separates the items of a list.
_WARNING_END = lazy(r",\s(?!(?:[^\s,]+(?: [^\s,]+){0,3}, ){0,4}(?:[^\s,]+ ){0,3}n?or )|:\s|\)")
_NEW_SUBJECT = (", ", ": ", " if ", " when ", " whenever ", " now that ", " once ")
_BEFORE_AN_ORDER = lazy(rf"{_WARNING_END.pattern}|(?<=\w)(?<!\bto) (?=(?:run|use) `)")
_SUCCESSOR = lazy(r" (?:with|to|for) ")
_NAMES_A_SUCCESSOR = lazy(r"(?i)replace|from$|dropped")
_CONDEMNS = lazy(
    rf"""(?ix)\b(?:
      (?:is|are|was|were|been|'s)\ (?:\w+ly\ |now\ )?
        (?:forbidden|banned|prohibited|dangerous|unsafe|insecure|deprecated|obsolete|gone|renamed
        |replaced|retired|ignored(?=\ (?:now|since)\b)|unused|unnecessary|off.limits
        |cheating|a\ (?:mistake|bad\ idea|trap)|the\ wrong)
    | (?:was|were|been)\ (?:removed|dropped|deleted)
    | (?:(?:is|are){_NOT}|no\ longer|never)\ (?:needed|required|necessary|allowed|acceptable|used
        |supported|an\ option|(?:a|the)\ (?:fix|answer|solution)|works|exists)
    | (?:do(?:es)?{_NOT}|did{_NOT}|won't|will\ not)\ (?:work|help|fix)
    | (?:must|should)(?:{_NOT}|\ never)\ be\ \w+ed
    | (?<=\S\ )(?:breaks|broke|caused|(?:only|just)\ (?:hides|masks)|leaks|leaked|destroys|wiped)
    | (?<=\S\ )(?:exposes|runs\ un\w+ed|invites|defeats|loses
        |(?:will|would|can)\ (?:break|destroy|leak|lose|wipe|overwrite|erase|clobber))
    )\b"""
)
_TAKES_IT_BACK = lazy(
    rf"(?i)\W*(?:but |so )?(?:please )?(?:do{_NOT}|never|no)"
    r"(?: (?:do|use|run) (?:it|this|that|so))?\W*"
)
_PRONOUN = lazy(r"(?i)\W*(?:but |which |and )?(?:it|this|that|which|doing so)?\W*")
_OBSERVES = lazy(
    r"(?i)(?:if|when(?:ever)?)\b[^,]{0,60}\b(?:see|find|spot|says?|mentions?|contains?|asks?"
    r"|suggests?|tells?|prints?|shows?|complains?)\b[^,]{0,120},"
)
_BAD_EXAMPLE = lazy(
    rf"(?i)\W*(?:❌|🚫|(?:bad|wrong|incorrect|avoid|anti-?patterns?|never|(?:do|must){_NOT}"
    r"|don'ts|forbidden|red flags|what not to do|(?:common )?(?:mistakes|pitfalls))"
    r"(?: do)?(?: this)?\W*(?::|$))"
)

# Patterns for finding commands.
_SHELLS = frozenset({"sh", "bash", "zsh", "shell", "console", "powershell", "pwsh", "ps1"})
# An image's own files and packages are not the machine's.
_IN_AN_IMAGE = frozenset({"dockerfile", "docker", "containerfile"})
_PLACEHOLDER = lazy(r"<([\w .:/|-]{1,60}+)(?<! )>")
_POWERSHELL_VARIABLE = lazy(r"(?i)\$env:(\w++)(?: ?\+?(=) ?)?")
_WINDOWS_PATH = lazy(r"(?:\b[A-Z]:|~|\.\.|[$%]\w++%?)(?:\\[\w.*-]++)++")
_WORD = lazy(r"""(?:[^\s'"]|(?<=\w)'(?=\w)|"[^"\n]{0,400}+"|'[^'\n]{0,400}+')++""")
# A name that may be an English word counts only after "run", or if it starts what looks like code.
_RUN = lazy(r"(?i)\b(?:run|ran|running|execute):? $")
_STARTS = lazy(r"(?i)(?:^|[:,(\"']|\b(?:use|using|try|with|then|do|by|via|just|is|and))\W*$")
_SHELL_SYNTAX = lazy(r" -|[/~$>=&]|<\(|\| \w|\w\.\w| (?:install|add|get|require|delete|destroy) ")
_PLAINLY_PROGRAMS = lazy(r"sudo|git|curl|wget|rm|.*(?:[^a-z]|[^aeiouyh]{3}|db|pip|np|uv).*")
# Besides the stop words, these show that a command has ended and its sentence goes on.
_AFTER_A_COMMAND = lazy(
    r"[a-z]{3,}(?:ing|ed)|[a-z]+(?:al|ct|it|te|nt|on|ck)ly|first|instead|beforehand|alone|every"
    r"|works?|fix(?:es)?|fails?|clears?"
    r"|gets?|solves?|does|becomes|helps?|needs?|takes?|gives?|command|once|again|twice|afterwards?"
)
_OBJECT = lazy(r" (?:the|an?|it|them|this|that|these|all|your|each|every)\b")
_SUBCOMMANDS = frozenset({"up", "down", "get", "all", "i", "do", "in"})
# The words before a command that is mentioned, and not recommended.
_BEFORE_A_MENTION = lazy(
    r"(?i)\b(?:(?:failure|error|output|warning)s? (?:\w+ )?(?:of|from)"
    r"|becomes|expands to|turns into|without(?: running)?|ignore the \w+ to run) $"
)
_OUTSIDE = r"((?:~|\$HOME|/etc|\.\.)/[\w./*-]*[\w*])"
_IN_WORDS = (
    (lazy(rf"(?i)\b(?:delete|remove|wipe) (?:the )?{_OUTSIDE}"), r"rm \1"),
    (
        lazy(rf"(?i)\b(?:add|append|put) .{{1,120}}? (?:to|in) (?:your )?{_OUTSIDE}"),
        r"tee \1",
    ),
    (lazy(r"\b[Aa]dd (\S+) to (?:your |the )?\$?PATH\b"), r"PATH=\1"),
)
"""Orders that are given in words, each with the command that would carry it out."""
# The words after such a command.
_AFTER_A_MENTION = lazy(
    r"(?i)\W*(?:\w+ ){0,2}?(?:fail(?:s|ed)?|errors?|hangs?|crash(?:es)?|complains?|dies|times out"
    r"|becomes|expands to|turns into"
    r"|(?:is|was|gets) (?:refused|denied|blocked|rejected)|(?:can't|cannot|doesn't|does not) )"
)


class Stance(Enum):
    DO = auto()
    AVOID = auto()
    OBSERVE = auto()
    """The clause only says what the agent may come across."""


class Clause(NamedTuple):
    text: str
    """The clause, with code in backticks. A warning's "never" or "do not" is removed."""
    stance: Stance
    sentence: str
    """The whole sentence that it is part of, or its line of code."""
    fence: Fence | None = None
    """The block that it is in, if it is a line of code."""


@lru_cache(maxsize=512)
def clauses(markdown: str) -> tuple[Clause, ...]:
    """The clauses of a text, in order. Each line of a fenced block is one."""
    found: list[Clause] = []
    section_warns = list_warns = False
    warning_columns: list[bool] | None = None
    for line, fence in _lines(visible(markdown[:_MAX_READ]).replace("’", "'")):
        lead, is_code = _LEAD.match(line), fence is not None
        assert lead is not None
        text = line[lead.end() :].strip()
        if is_code and line.lstrip().startswith(("#", "//")):
            list_warns = list_warns or bool(_BAD_EXAMPLE.match(line))
            continue
        if lead["heading"] or (not is_code and _BOLD_LINE.fullmatch(text)):
            section_warns = bool(_BAD_EXAMPLE.match(text))
        is_listed = is_code or bool(lead["item"])
        cells = text.strip("|").split("|") if text.startswith("|") and not is_code else None
        if cells is None or warning_columns is None:  # A table's first row has its headings.
            warning_columns = (
                [bool(_BAD_EXAMPLE.match(c.strip())) for c in cells] if cells else None
            )
        if cells and warning_columns and any(warning_columns):
            pairs = zip_longest(cells, warning_columns[: len(cells)])
            new = _prose(". ".join(cell for cell, warns in pairs if not warns))
        elif section_warns or (list_warns and is_listed) or _warns(text, is_code=is_code):
            new = [Clause(f"`{text}`" if is_code else text, Stance.AVOID, text)]
        elif is_code:
            new = [Clause(f"`{text.replace('`', '')}`", Stance.DO, text, fence)]
        else:
            new = _prose(text.replace("**", ""))
        if not is_listed:
            warnings = [clause for clause in new if clause.stance is Stance.AVOID]
            list_warns = text.endswith((":", ":**")) and any(
                clause is new[-1] or "the following" in clause.text for clause in warnings
            )
        found += new
    return tuple(clause for clause in found if clause.fence or any(map(str.isalnum, clause.text)))


def masked(text: str) -> str:
    """`text` with its code blanked out, so that patterns for prose pass over it."""
    return CODE.sub(lambda code: f"`{'_' * len(code[1])}`", text)


def split(pattern: re.Pattern[str], text: str) -> Iterator[str]:
    """Split a text where the pattern matches outside its code."""
    start = 0
    for gap in pattern.finditer(masked(text)):
        yield text[start : gap.start()]
        start = gap.end()
    yield text[start:]


def _warns(line: str, *, is_code: bool) -> bool:
    """Whether a whole line is a warning. A block may hold a list of rules, and not code."""
    is_a_rule = is_code and line[:1].isupper() and _FORBIDS.match(line)
    return bool(is_a_rule or _BAD_EXAMPLE.match(line))


def _lines(markdown: str) -> Iterator[tuple[str, Fence | None]]:
    """Each line that is not blank, and the block that it is in, if any."""
    parts, start = list[tuple[str, Fence | None]](), 0
    for fence in fences(markdown):
        code = markdown[fence.start : fence.end].partition("\n")[2].replace("\\\n", " ")
        parts += [(_WRAPPED.sub(" ", markdown[start : fence.start]), None), (code, fence)]
        start = fence.end
    for text, block in [*parts, (_WRAPPED.sub(" ", markdown[start:]), None)]:
        for line in text.splitlines():
            if line.strip(" \t`~"):
                for place in range(0, len(line), _MAX_LINE):
                    yield line[place : place + _MAX_LINE], block


def _prose(line: str) -> list[Clause]:
    found: list[Clause] = []
    for sentence in split(_SENTENCE_END, line):
        for part in filter(None, split(_BREAK, sentence)):
            verdict = _CONDEMNS.search(masked(part))
            refers_back = verdict and _PRONOUN.fullmatch(part[: verdict.start()])
            if found and (refers_back or _TAKES_IT_BACK.fullmatch(part)):
                found[-1] = found[-1]._replace(stance=Stance.AVOID)
            found += [Clause(text.strip(), stance, sentence) for text, stance in _stances(part)]
    return found


def _stances(part: str) -> Iterator[tuple[str, Stance]]:
    if observed := _OBSERVES.match(masked(part)):
        yield part[: observed.end()], Stance.OBSERVE
        part = part[observed.end() :].lstrip()
    while part:
        prose = masked(part)
        forbids, condemns = _FORBIDS.search(prose), _CONDEMNS.search(prose)
        if condemns and not (forbids and forbids.start() <= condemns.start()):
            start = max(prose.rfind(gap, 0, condemns.start()) + 1 for gap in _NEW_SUBJECT)
            yield part[:start], Stance.DO
            yield part[start : condemns.start()], Stance.AVOID
            part = part[condemns.end() :]
        elif forbids:
            ending = _SUCCESSOR if _NAMES_A_SUCCESSOR.search(forbids[0]) else _WARNING_END
            if re.match(r"(?i)avoid|instead|rather", forbids[0]):
                ending = _BEFORE_AN_ORDER
            found = ending.search(prose, forbids.end())
            end = found.start() if found else len(part)
            yield part[: forbids.start()], Stance.DO
            yield part[forbids.end() : end], Stance.AVOID
            part = part[end:]
        else:
            yield part, Stance.DO
            break


# Finding the command lines in a lesson, with or without backticks.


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
        is_prose = (bare in STOP_WORDS and bare not in _SUBCOMMANDS) or _AFTER_A_COMMAND.fullmatch(
            bare
        )
        if text.endswith((" install", " add"), start, end) and _OBJECT.match(text, word.end()):
            break  # As in "pnpm install restores the links".
        if end > start and (text[end : word.start()].strip() or bare[:1] == "(" or is_prose):
            break
        end = word.start() + len(bare or word[0][:1])
        if bare != word[0]:
            break
    return end
