"""A rough parser for command lines, used to describe them and never to decide what may run."""

import re
import shlex
from functools import lru_cache
from typing import NamedTuple

MAX_READ = 20_000

_HEREDOC = re.compile(r"""(?<!<)<<-? ?\\?(['"]?)(\w+)\1([^\n]*+)\n.*?(?:^\s*\2$|\Z)""", re.S | re.M)
_TOKEN = re.compile(
    r"""\#[^\n]*+|&&|\|\||\|&|[\d&]?>[>|]?(?:&[\d-])?|<++|[;&|\n()]"""
    r"""|(?:[^\s;&|()<>'"\\$]++|\$\([^()]*+\)|\\.|'[^']*+'|"(?:\\.|[^"\\])*+"|['"$])++""",
    re.S,
)
_JOINERS = frozenset({"&&", "||", "|", "|&", ";", "&", "\n", "(", ")"})
_REDIRECT = re.compile(r"[\d&]?>|<")
_VARIABLE = re.compile(r"[A-Za-z_]\w*=")
_PROJECTS_OWN = re.compile(r"(?!/(?:usr|bin|opt)/).*/")
_QUOTING = re.compile(r"""'([^']*)'|"((?:\\.|[^"\\])*)"|\\([ '"])""", re.S)
_SHELLS = frozenset({"sh", "bash", "zsh"})
_WRAPPERS = frozenset({"env", "time", "nohup", "exec", "do", "then", "else", "if", "!", "{"})
_CLOSERS = frozenset({"done", "fi", "}", "for", "esac"})

_READERS = frozenset(
    """cat bat head tail less more nl tac wc ls dir tree stat file du df pwd echo printf date
    grep egrep fgrep rg ag ack find fd sed awk cut sort uniq tr column jq yq xxd od strings diff
    cmp which whereis type printenv whoami id uname ps pgrep lsof ss netstat man zcat zgrep tee
    journalctl dmesg readlink realpath basename dirname test [ true : sleep command
    uptime free top vmstat nproc lscpu lsblk hostname groups nvidia-smi dig nslookup getent ldd
    get-content get-childitem select-string""".split()  # noqa: SIM905
)
_READING_VERBS = {
    "git": {"log", "diff", "show", "status", "grep", "blame", "ls-files", "reflog", "rev-parse"},
    "gh": {"view", "list", "diff"},
    **dict.fromkeys(
        ("docker", "docker-compose", "podman", "kubectl"), frozenset({"logs", "describe"})
    ),
}
_PREPARING = frozenset({"cd", "pushd", "popd", "export", "unset", "source", ".", "set"})


class Simple(NamedTuple):
    """One program of a command line. Its words keep their quotes."""

    joiner: str
    """The operator before it. A line break counts as a semicolon."""
    variables: tuple[str, ...]
    words: tuple[str, ...]
    writes: tuple[str, ...]
    """The targets of its redirections."""
    has_input: bool
    """Whether it is fed a here-document."""
    text: str
    """The command as a recipe shows it, without wrappers and without redirections to a log."""

    @property
    def program(self) -> str:
        return program_name(self.words[0]) if self.words else ""

    @property
    def only_reads(self) -> bool:
        """Whether its output is mostly the text of something else, such as a file or a log."""
        if (program := self.program) in ("xargs", "sudo"):
            rest = tuple(word for word in self.words[1:] if word[0] not in "-{0123456789")
            return self._replace(words=rest).only_reads
        if _PROJECTS_OWN.match(self.words[0] if self.words else ""):  # Such as `bin/test`.
            return False
        verbs = _READING_VERBS.get(program)
        return program in _READERS or bool(verbs and not verbs.isdisjoint(self.words[1:4]))

    @property
    def only_prepares(self) -> bool:
        """Whether it changes the shell's own folder or variables."""
        return not self.words or self.words[0] in _PREPARING

    @property
    def does_work(self) -> bool:
        return not (self.only_prepares or self.only_reads)


def unquoted(word: str) -> str:
    return _QUOTING.sub(lambda quoted: quoted[1] or quoted[2] or quoted[3] or "", word)


def program_name(word: str) -> str:
    """`pytest` for `/usr/bin/pytest` and for `PyTest.exe`."""
    return word.strip("\"'").replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe")


def is_variable(word: str) -> bool:
    return _VARIABLE.match(word) is not None


@lru_cache(maxsize=64)
def simple_commands(command: str) -> tuple[Simple, ...]:
    """The programs of a command line, in order, without wrappers such as `time` and `bash -c`."""
    if "<<" in command:
        command = _HEREDOC.sub(r" <<< _ \3", command)
    found: list[Simple] = []
    joiner, words = "", list[str]()
    for token in (*_TOKEN.findall(command[:MAX_READ].replace("\\\n", " ")), ";"):
        if token not in _JOINERS:
            words += [token] * (token[0] != "#")
            continue
        if words:
            found += _simple(joiner, words)
        if token not in "()" and (words or token != "\n"):
            joiner = {"\n": ";", "|&": "|"}.get(token, token)
        words = []
    return tuple(found)


def _simple(joiner: str, tokens: list[str]) -> tuple[Simple, ...]:
    variables, words, writes, redirections = list[str](), list[str](), list[str](), list[str]()
    remaining = iter(tokens)
    for token in remaining:
        if _REDIRECT.match(token):
            target = "" if ">&" in token else unquoted(next(remaining, ""))
            writes += [target] * (">" in token and bool(target))
            if target and token in ("<", ">", ">>") and not target.endswith(("/dev/null", ".log")):
                redirections += [token, shlex.quote(target)]
        elif words:
            words.append(token)
        elif is_variable(token):
            variables.append(token)
        elif token == "timeout":
            next((word for word in remaining if word[0].isdigit()), "")
        elif token not in _WRAPPERS:
            words.append(token)
    if len(words) == 3 and program_name(words[0]) in _SHELLS and words[1] in ("-c", "-lc"):
        inner = simple_commands(unquoted(words[2]))
        return (inner[0]._replace(joiner=joiner), *inner[1:]) if inner else ()
    if words and words[0] in _CLOSERS:
        words = []
    if not (variables or words or writes):
        return ()
    text = " ".join([*variables, *words, *redirections])
    return (Simple(joiner, tuple(variables), tuple(words), tuple(writes), "<<<" in tokens, text),)
