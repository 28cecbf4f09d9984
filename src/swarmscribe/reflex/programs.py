"""The programs that only read, and the arguments with which they do. Pure functions.

A check gets the arguments without their quotes. Where a program has options that write or run
something, the check lists the harmless options, so that an unknown one is refused.
"""

import re
from collections.abc import Callable, Sequence
from getopt import GetoptError, getopt, gnu_getopt

ALWAYS_READ = frozenset(
    """ls cat head wc stat grep egrep fgrep nl tac rev cut tr paste comm fold expand column od
    hexdump strings jq diff cmp cksum md5sum sha1sum sha256sum sha512sum shasum du df basename
    dirname realpath readlink cd pwd echo true false which whereis type whoami id uname nproc
    printenv ps pgrep""".split()  # noqa: SIM905
)
"""Programs that write and run nothing, whatever their arguments."""

TAKE_PATTERNS = frozenset({"find", "rg", "tail", "git"})
"""Programs whose checks stay valid however many words a wildcard or braces expand to."""

TAKE_FILES = frozenset({"sed", "awk", "gawk", "sort", "file"})
"""Programs that only read any files that follow the arguments which their check accepted."""

_FIND_EFFECTS = re.compile(r"-(delete|exec|execdir|ok|okdir|fprint|fprint0|fprintf|fls)")
_RG_EFFECTS = re.compile(r"--(pre|hostname-bin|search-zip)(=.*)?|-[^-ABCEMTdefgjmrt]*z.*", re.S)

_GIT_EFFECTS = (
    *("--output", "--ext-diff", "--textconv", "--show-signature", "--help", "--exec"),
    *("--filters", "--open-files-in-pager"),
)
_GIT_READS = frozenset(
    """status diff log show blame grep ls-files ls-tree cat-file rev-parse rev-list merge-base
    show-ref shortlog describe""".split()  # noqa: SIM905
)
# Other arguments make each of these subcommands write.
_GIT_LISTS = re.compile(
    r"branch( (-[arv]+|--(all|remotes|list|verbose|show-current)))*|tag( -l| --list)?"
    r"|remote( -v)?|(stash|worktree) list|reflog( -\d+| -n \d+)?"
    r"|config( --global| --local)? (-l|--list|--get \w[\w.-]*)"
)

# Some versions of sed let a bracket expression hide the delimiter, so none may contain it.
_SED_PATTERN = (
    r"(?:(?!{0})(?:[^\\\[\n]|\\.|\[\^?+\]?+(?:\[:\w+:\]|(?!{0})[^\[\]\n])*+\]))*+{0}"
).format
_SED_ADDRESS = rf"(?:\d++(?:~\d++)?|\$|/{_SED_PATTERN('/')}I?)"
_SED_SCRIPT = re.compile(
    rf"(?:[ \n;]*+(?:{_SED_ADDRESS}(?: *+, *+(?:{_SED_ADDRESS}|[+~]\d++))?)? *+!? *+"
    rf"(?:\{{|(?:[pPdqQ=lnNgGhHx}}]|s(?P<end>[/|#,:@%!]){_SED_PATTERN('(?P=end)')}"
    r"(?:(?!(?P=end))(?:[^\\\n]|\\.))*+(?P=end)[gpiI\d]*+) *+(?=[;\n}]|\Z)))++[ \n;]*+"
)
# In awk, ">" and "|" redirect only after a print or before a getline. gawk opens /inet as a socket.
_AWK_EFFECTS = re.compile(r"system|getline|extension|ARGV|SYMTAB|@|/inet")


def reads(program: str, words: list[str]) -> bool:
    """Whether a program is known to write and run nothing when it gets exactly these arguments."""
    try:
        return program in _CHECKS and _CHECKS[program](words)
    except GetoptError:
        return False


def _are_files(words: Sequence[str]) -> bool:
    return all(word == "-" or not word.startswith("-") for word in words)


def _git(words: list[str]) -> bool:
    while words and words[0] in ("--no-pager", "-P", "--no-optional-locks", "-C"):
        if words[0] == "-C" and re.search(r"[*?\[{]", "".join(words[1:2])):
            return False  # A second folder would be taken for the subcommand.
        words = words[2 if words[0] == "-C" else 1 :]
    if not words or words[0] not in _GIT_READS:
        return _GIT_LISTS.fullmatch(" ".join(words)) is not None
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
    return plain and bool(command) and command[0] in ALWAYS_READ


def _with_options(short: str, *long: str) -> Callable[[list[str]], bool]:
    return lambda words: _are_files(gnu_getopt(words, short, list(long))[1])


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
    "file": _with_options("bhiL", "brief", "mime", "mime-type", "mime-encoding"),
    # tree takes an option's value from the next word, even within a group of options.
    "tree": _shaped(r"(\0(-[adfFhisL]+|-[IP]|--(dirsfirst|gitignore|noreport)|[^-\0][^\0]*))*"),
    "date": _shaped(r"(\0-u)?(\0\+[^\0]*)?"),
    "command": _shaped(r"\0-[vV](\0[^\0]+)+"),
    "env": _shaped(""),
    "hostname": _shaped(""),
    # In bash, `printf -v` and `%n` set a variable, and `test -v` evaluates an array's index.
    "printf": _shaped(r"\0(?!-)([^%\0]|%[-\d.]*[s%])*(\0[^\0]*)*"),
    "test": _shaped(r"(\0!)?\0-[defLrswx]\0[^\0]+"),
}
