"""Heuristics that classify shell commands. Only `read_only` decides what may run."""

import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from .._base.patterns import lazy
from ..calls.shell import Simple, program_name
from .capabilities import Capability

_SHELLS = frozenset({"sh", "bash", "zsh"})
_WRAPPERS = frozenset(
    {"sudo", "doas", "env", "time", "timeout", "nice", "nohup", "command", "exec", "xargs"}
    | {"do", "then", "else", "!", "{"}
)
_NOT_A_VERB = lazy(r"-.*|\d[\w.]*|\w+=.*|\{\}")
_SEPARATOR = lazy(r"[;&|\n()]+")
_MAX_READ = 20_000

_DESTRUCTIVE = lazy(
    r"rm|rmdir|rd|del|erase|unlink|shred|truncate|dd|mkfs.*|fdisk|wipefs|format|mv|move|rename"
    r"|chmod|chown|chgrp|kill|pkill|killall|taskkill|shutdown|reboot|halt|poweroff|dropdb|drop"
    r"|delete|destroy|userdel|(remove|move|rename|clear|stop|restart|format|uninstall)-\w+"
)
_DESTRUCTIVE_WORDS = frozenset(
    {"rm", "rmi", "mv", "move", "delete", "remove", "destroy", "drop", "prune", "purge", "kill"}
    | {"uninstall", "truncate", "flushall", "flushdb", "push"}
)
_DESTRUCTIVE_GIT = frozenset({"reset", "clean", "checkout", "restore", "rebase", "-D", "--delete"})
_DESTRUCTIVE_SQL = lazy(r"(?i)\b(drop\s+(table|database|schema)|delete\s+from|truncate\s)")
_READERS = frozenset({"rg", "grep", "ls", "cat", "head", "tail", "wc", "stat", "echo", "man"})

# These manage files, packages or jobs, or check a build, so their output rightly stays the same.
_CHORES = frozenset(
    """git hg svn jj gh rm rmdir mv cp mkdir touch chmod chown ln patch apply_patch kill pkill tar
    rsync scp pip pip3 apt apt-get brew systemctl service make cmake ninja gcc g++ cc clang clang++
    javac rustc tsc mypy pyright ruff black isort flake8 prettier rubocop shellcheck webpack vite
    pre-commit edit create insert str_replace_editor""".split()  # noqa: SIM905
)
_CHORE_WORD = (
    r"(?:^|[ :_-])(?:build|compile|install|generate|format|check|typecheck|vet|clippy|restart|sync"
    r"|deploy|validate|\w*lint|\w*fmt)(?:$|[ :])"
)


def verb(parts: Sequence[Simple]) -> str:
    """The first program that does the work: `pytest` in `cd app && CI=1 pytest -x`."""
    for part in parts:
        # In `cat > a.py <<EOF` and `sed -i`, before another program, the work is that program's.
        writes_for_next = part is not parts[-1] and (part.writes or "-i" in part.words)
        if part.only_prepares or (writes_for_next and part.only_reads):
            continue
        if (words := _unwrapped(part.words)) and words[0] != "sleep":
            return words[0]
    return parts[0].program if parts else ""


def shows_behaviour(part: Simple) -> bool:
    """Whether a program's output is likely to depend on what the code being edited does."""
    if not part.does_work or not (words := _unwrapped(part.words)):
        return False
    return words[0] not in _CHORES and not re.search(_CHORE_WORD, " ".join(words[:4]))


def words_of(command: str) -> list[str]:
    """Words without their quotes, and operators; or, if the quotes do not close, a rough split."""
    lexer = shlex.shlex(command[:_MAX_READ], posix=True, punctuation_chars=";&|()<>\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    with suppress(ValueError):
        return list(lexer)
    return re.findall(r"[;&|()<>\n]+|[^\s;&|()<>]+", command[:_MAX_READ])


def is_destructive(tool: str, command: str | None) -> bool:
    if command is None:
        parts = re.findall("[a-z]+", re.sub("(?=[A-Z][a-z])", " ", tool).lower())
        return not _DESTRUCTIVE_WORDS.isdisjoint(parts)
    return any(map(_destroys, _simple_commands(command)))


def capability_of(command: str) -> Capability:
    """The nearest capability for a command that is not read-only, used to look up its owner."""
    words = words_of(command)
    if "&" in words or "nohup" in words:
        return Capability.BACKGROUND
    for simple in _simple_commands(command):
        for capability, signs in _SIGNS:
            if signs.intersection(simple[:4]) and simple[0] not in _READERS:
                return capability
        if simple[0] == "git" and simple[1:2] in (["add"], ["reset"], ["update-index"]):
            return Capability.INDEX
    return Capability.EDIT if {">", ">>"}.intersection(words) else Capability.OTHER


_SIGNS = (
    (Capability.PUSH, {"push"}),
    (Capability.INSTALL, {"install", "uninstall", "install-module"}),
    (Capability.DELETE, {"rm", "rmdir", "del", "unlink", "-delete", "remove-item"}),
    (Capability.MOVE, {"mv", "move", "move-item", "rename-item"}),
    (Capability.INDEX, {"reindex"}),
    (Capability.EDIT, {"sed", "tee", "patch", "touch", "cp", "set-content", "out-file"}),
)


def _destroys(words: list[str]) -> bool:
    name, rest = words[0], words[1:]
    if _DESTRUCTIVE.fullmatch(name):
        return True
    if name in _READERS:
        return False
    if name in _SHELLS and len(rest) > 1:
        return is_destructive(name, rest[1])
    if name == "find":
        return "-delete" in rest or any(
            word.startswith(("-exec", "-ok")) and _DESTRUCTIVE.fullmatch(following)
            for word, following in pairwise(rest)
        )
    if name == "git":
        reads = {"log", "diff", "show", "status", "grep", "blame"}.intersection(rest[:3])
        return not reads and bool((_DESTRUCTIVE_GIT | _DESTRUCTIVE_WORDS).intersection(rest))
    words = [word.lower().removeprefix("--") for word in rest]
    return bool(_DESTRUCTIVE_WORDS.intersection(words) or any(map(_DESTRUCTIVE_SQL.search, rest)))


def _simple_commands(command: str) -> list[list[str]]:
    found: list[list[str]] = [[]]
    for word in words_of(command):
        if _SEPARATOR.fullmatch(word):
            found.append([])
        else:
            found[-1].append(word)
    return [words for words in map(_unwrapped, found) if words]


def _unwrapped(words: Sequence[str]) -> list[str]:
    for place, word in enumerate(words):
        if word not in _WRAPPERS and not _NOT_A_VERB.fullmatch(word):
            return [program_name(word), *words[place + 1 :]]
    return []
