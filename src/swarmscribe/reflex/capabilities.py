"""What a tool or a command may do, and whether a command line only reads.

The table of programs marks those that may be accepted. Some of them have options that write or run
something. Their checks here list the harmless options, so that an unknown one is refused.
"""

import re
from collections.abc import Callable, Sequence
from enum import StrEnum
from getopt import GetoptError, getopt, gnu_getopt

from .._base.text import lazy
from ..calls.call import ToolCall
from ..calls.programs import Does, look_up
from ..calls.shell import INSTALLS, ShellCommand, Statement, Word, commands_in, parse


class Capability(StrEnum):
    """What a tool does, which decides whether a recovery may call it.

    The first five members are the allowlist, in order of preference. An action with any other
    capability escalates, unless a person approves it or the reflex's `also_allow` admits it.

    Attributes:
        SKILLS: It searches or reads the skill library.
        SHELL: It runs a shell command. The allowlist admits only those that `is_read_only` accepts.
        FILES: It reads, lists or searches files.
        GIT: It reads git's state, such as the status or a diff.
        WEB: It searches the web or fetches a page.
        EDIT: It writes or changes files.
        MOVE: It moves or renames files.
        DELETE: It deletes files.
        INDEX: It changes an index, such as git's staging area or a search index.
        PUSH: It pushes to a remote.
        INSTALL: It installs or removes packages.
        BACKGROUND: It starts a background job.
        OTHER: It does something else, or is not known.
    """

    SKILLS = "skills"
    SHELL = "shell"
    FILES = "files"
    GIT = "git"
    WEB = "web"
    EDIT = "edit"
    MOVE = "move"
    DELETE = "delete"
    INDEX = "index"
    PUSH = "push"
    INSTALL = "install"
    BACKGROUND = "background"
    OTHER = "other"


ALLOWLIST = tuple(Capability)[:5]

_CAPABILITIES = {
    Does.PUSH: Capability.PUSH,
    Does.MOVE: Capability.MOVE,
    Does.DELETE: Capability.DELETE,
    **dict.fromkeys(INSTALLS, Capability.INSTALL),
    **dict.fromkeys((Does.EDIT, Does.WRITE, Does.COPY), Capability.EDIT),
}
_STAGING = (("git", "add"), ("git", "reset"), ("git", "update-index"))
_DESTRUCTIVE = frozenset(
    {Does.DELETE, Does.MOVE, Does.DESTROY, Does.REVERT, Does.PUSH, Does.ADMINISTER}
)
_DESTRUCTIVE_WORDS = frozenset(
    """rm rmi mv move delete remove destroy drop prune purge kill uninstall truncate push reset
    rebase chmod chown dd""".split()  # noqa: SIM905
)

_MAX_COMMAND = 20_000

_ODD_CHARACTER = lazy("[\x00-\x08\x0b-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")
_HARMLESS_SETTING = lazy(r"(LC_[A-Z]+|LANG|TZ|NO_COLOR)=[\w./-]*")
_EXPANDS = lazy(r".*(?:[*?\[]|\{(?!\}$))")
_EXPANDS_TO_FLAG = lazy(r"(?:[-_][^{]*+)?\{.*(?:,|\.\.)|-[^=]*[*?\[]")
_FILES_IN_FOLDER = lazy(r"[\w./][\w./-]*+[*?][\w./*?-]*")

_TAKE_PATTERNS = frozenset({"find", "rg", "tail", "git"})
"""Programs whose checks stay valid however many words a wildcard or braces expand to."""
_TAKE_FILES = frozenset({"sed", "awk", "gawk", "sort", "file"})
"""Programs that only read any files that follow the arguments which their check accepted."""

# To bash, `test-all` is some program, so in lower case only the common cmdlets are known.
_CMDLET = lazy(
    r"(?:Get|Test|GET|TEST)-[A-Za-z0-9]+|(?i:select-string|test-path|get-(?:childitem|content|date"
    r"|item|itemproperty|location|process|service|command|filehash))"
)
# PowerShell has aliases such as `sort` and `cat`, which run a script block that they are given.
_SCRIPT_BLOCK = lazy(r"[\s:,]\{(?!\}|[\w./-]+,)")
# To PowerShell, neither a backslash nor a typographic quote is what bash sees.
_POWERSHELL_DIFFERS = lazy("\\\\[;|&<>\"'#$`\n(){}@]|[`\u2018-\u201e]|<#")
_POWERSHELL_EFFECTS = lazy(
    r"(?i)-(rep(a|ai|air)?|onl\w*|asj\w*|wa|wait?|inst(a|al|all)?|download|showw\w*)(:.*)?"
)

_FIND_EFFECTS = lazy(r"-(delete|exec|execdir|ok|okdir|fprint|fprint0|fprintf|fls)")
_RG_EFFECTS = lazy(r"--(pre|hostname-bin|search-zip)(=.*)?|-[^-ABCEMTdefgjmrt]*z.*", re.S)
_GIT_EFFECTS = (
    *("--output", "--ext-diff", "--textconv", "--show-signature", "--help", "--exec"),
    *("--filters", "--open-files-in-pager"),
)

# Some versions of sed let a bracket expression hide the delimiter, so none may contain it.
_SED_PATTERN = (
    r"(?:(?!{0})(?:[^\\\[\n]|\\.|\[\^?+\]?+(?:\[:\w+:\]|(?!{0})[^\[\]\n])*+\]))*+{0}"
).format
_SED_ADDRESS = rf"(?:\d++(?:~\d++)?|\$|/{_SED_PATTERN('/')}I?)"
_SED_SCRIPT = lazy(
    rf"(?:[ \n;]*+(?:{_SED_ADDRESS}(?: *+, *+(?:{_SED_ADDRESS}|[+~]\d++))?)? *+!? *+"
    rf"(?:\{{|(?:[pPdqQ=lnNgGhHx}}]|s(?P<end>[/|#,:@%!]){_SED_PATTERN('(?P=end)')}"
    r"(?:(?!(?P=end))(?:[^\\\n]|\\.))*+(?P=end)[gpiI\d]*+) *+(?=[;\n}]|\Z)))++[ \n;]*+"
)
# In awk, ">" and "|" redirect only after a print or before a getline. gawk opens /inet as a socket.
_AWK_EFFECTS = lazy(r"system|getline|extension|ARGV|SYMTAB|@|/inet")


def capability_of(line: str) -> Capability:
    """The nearest capability for a command that is not read-only, used to look up its owner."""
    # An operator is kept with the command after it, so one is added for the sake of a final "&".
    commands = _with_inner(commands_in(f"{line}\n:"))
    if "nohup" in line.split() or any(command.joiner == "&" for command in commands):
        return Capability.BACKGROUND
    for command in commands:
        if command.words[:2] in _STAGING or "reindex" in command.words[:4]:
            return Capability.INDEX
        if command.does in _CAPABILITIES:
            return _CAPABILITIES[command.does]
    is_writing = any(command.writes or command.program == "tee" for command in commands)
    return Capability.EDIT if is_writing else Capability.OTHER


def is_destructive(call: ToolCall) -> bool:
    """Whether the table of programs, or else the call's own words, say that it removes things."""
    if call.command is None:
        words = re.findall("[a-z]+", re.sub("(?=[A-Z][a-z])", " ", call.tool).lower())
        return not _DESTRUCTIVE_WORDS.isdisjoint(words)
    return any(
        command.does in _DESTRUCTIVE
        or not _DESTRUCTIVE_WORDS.isdisjoint(w.removeprefix("--") for w in command.words)
        for command in _with_inner(call.commands)
        if command.does_work
    )


def is_read_only(command: str) -> bool:
    """Tell whether a bash or PowerShell command line is known to only read.

    This is a guard rail, not a sandbox: it cannot see aliases, `PATH` or git's configuration.

    Args:
        command: The command line, which may have pipes and lists. It is parsed, and never run.

    Returns:
        True if every part is known to write nothing and to run no unchecked program. False for
        anything that is not understood, and for a line of over 20,000 characters.
    """
    if (
        not isinstance(command, str)
        or len(command) > _MAX_COMMAND
        or _ODD_CHARACTER.search(command)
    ):
        return False
    statements, is_plain = parse(command)
    powershell = any(_CMDLET.fullmatch(word.written) for s in statements for word in s.words[:1])
    if powershell and _POWERSHELL_DIFFERS.search(command):
        return False
    return is_plain and bool(statements) and all(_reads(s, powershell) for s in statements)


def _with_inner(commands: tuple[ShellCommand, ...]) -> list[ShellCommand]:
    return [each for command in commands for each in (command, *_with_inner(command.inner))]


def _reads(statement: Statement, powershell: bool) -> bool:
    if not (
        statement.words
        and all(_HARMLESS_SETTING.fullmatch(word.written) for word in statement.variables)
        and all(_is_harmless(*redirection, powershell) for redirection in statement.redirections)
    ):
        return False
    name, words = statement.words[0].written, list(statement.words[1:])
    shapes = "".join(f" {word.shape}" for word in words)
    if "`" in shapes or _SCRIPT_BLOCK.search(shapes) or (powershell and "{" in shapes):
        return False
    if _CMDLET.fullmatch(name):
        return "@" not in shapes and not any(_POWERSHELL_EFFECTS.fullmatch(w.text) for w in words)
    if not look_up(name, [] if name == "xargs" else [word.text for word in words]).is_harmless:
        return False
    if name not in _CHECKS:  # No value of a variable makes these write.
        return True
    while name in _TAKE_FILES and words and _FILES_IN_FOLDER.fullmatch(words[-1].written):
        words.pop()
    # A variable, braces or a wildcard could spell a flag or a script that the check would not see.
    expands = _EXPANDS_TO_FLAG if name in _TAKE_PATTERNS else _EXPANDS
    # A quoted dash counts as one, and hides its own place in the word.
    forms = ("-" * word.text.startswith("-") + word.shape for word in words)
    if "$" in shapes or any(map(expands.match, forms)):
        return False
    try:
        return _CHECKS[name]([word.text for word in words])
    except GetoptError:
        return False


def _is_harmless(operator: str, target: Word, powershell: bool) -> bool:
    """Whether a redirection writes to no file, and connects to nothing."""
    if operator == "<":  # bash connects to an address under /dev/tcp/.
        return not re.search(r"[$`*?\[{]", target.shape) and "dev/" not in target.text
    if re.fullmatch(r"\d?>&", operator):
        return target.written in ("1", "2", "-")
    nowhere = ("/dev/null", "$null") if powershell else ("/dev/null",)
    return re.fullmatch(r"(\d?|&)>>?", operator) is not None and target.written in nowhere


# Checks of the arguments of programs that only read, unless an option or a script says otherwise.


def _are_files(words: Sequence[str]) -> bool:
    return all(word == "-" or not word.startswith("-") for word in words)


def _git(words: list[str]) -> bool:
    while words and words[0] in ("--no-pager", "-P", "--no-optional-locks", "-C"):
        if words[0] == "-C" and re.search(r"[*?\[{]", "".join(words[1:2])):
            return False  # A second folder would be taken for the subcommand.
        words = words[2 if words[0] == "-C" else 1 :]
    if not words or words[0].startswith("-"):
        return False
    if words[0] == "grep" and any(re.match(r"-\w*O", word) for word in words):
        return False
    flags = [word.partition("=")[0] for word in words if word.startswith("--")]
    return not any(
        effect.startswith(flag)  # Git takes any abbreviation.
        for flag in flags
        if flag not in ("--", "--text")
        for effect in _GIT_EFFECTS
    )


def _sed(words: list[str]) -> bool:
    options, files = getopt(
        words, "nErsuze:", ["quiet", "silent", "regexp-extended", "expression="]
    )
    scripts = [value for name, value in options if name in ("-e", "--expression")]
    if not scripts:
        scripts, files = files[:1], files[1:]
    return bool(scripts) and all(map(_SED_SCRIPT.fullmatch, scripts)) and _are_files(files)


def _awk(words: list[str]) -> bool:
    _, operands = getopt(words, "F:v:")
    if not operands or not _are_files(operands) or any(map(_AWK_EFFECTS.search, words)):
        return False
    return re.search("[>|]", operands[0].partition("print")[2]) is None


def _sort(words: list[str]) -> bool:
    long = ["reverse", "unique", "numeric-sort", "version-sort", "key=", "field-separator="]
    _, files = gnu_getopt(words, "bcCdfghiMnrRsuVzk:t:", long)
    # The sort of Windows writes to the file that follows /O.
    return _are_files(files) and not any(re.fullmatch(r"(?i)/o\w*", file) for file in files)


def _uniq(words: list[str]) -> bool:
    _, files = getopt(words, "cdDiuzf:s:w:", ["count", "repeated", "unique", "ignore-case"])
    return len(files) < 2  # A second file is the output.


def _xargs(words: list[str]) -> bool:
    options, command = getopt(words, "0rd:n:L:I:", ["null", "no-run-if-empty"])
    # Any other placeholder might be part of the program's name.
    plain = all(value in ("{}", "%") for name, value in options if name == "-I")
    return (
        plain
        and bool(command)
        and command[0] not in _CHECKS
        and look_up(command[0], []).is_harmless
    )


def _file(words: list[str]) -> bool:
    _, files = gnu_getopt(words, "bhiL", ["brief", "mime", "mime-type", "mime-encoding"])
    return _are_files(files)


def _shaped(pattern: str) -> Callable[[list[str]], bool]:
    """A check that the arguments, each after a null character, match a pattern."""
    return lambda words: bool(re.fullmatch(pattern, "".join(f"\0{word}" for word in words)))


_CHECKS: dict[str, Callable[[list[str]], bool]] = {
    "find": lambda words: not any(map(_FIND_EFFECTS.fullmatch, words)),
    "rg": lambda words: not any(map(_RG_EFFECTS.fullmatch, words)),
    "tail": lambda words: not any(re.match(r"--f|[-+]\w*[fF]", word) for word in words),
    "git": _git,
    "sed": _sed,
    "awk": _awk,
    "gawk": _awk,
    "sort": _sort,
    "uniq": _uniq,
    "xargs": _xargs,
    "file": _file,
    # tree takes an option's value from the next word, even within a group of options.
    "tree": _shaped(r"(\0(-[adfFhisL]+|-[IP]|--(dirsfirst|gitignore|noreport)|[^-\0][^\0]*))*"),
    "date": _shaped(r"(\0-u)?(\0\+[^\0]*)?"),
    "command": _shaped(r"\0-[vV](\0[^\0]+)+"),
    "env": _shaped(""),
    "hostname": _shaped(""),
    # In bash, `printf -v` and `%n` set a variable, and `test -v` evaluates an array's index.
    "printf": _shaped(r"\0(?!-)([^%\0]|%[-\d.]*[s%])*(\0[^\0]*)*"),
    "[": _shaped(r"(\0!)?\0-[defLrswx]\0[^\0]+\0\]"),
    "test": _shaped(r"(\0!)?\0-[defLrswx]\0[^\0]+"),
}
