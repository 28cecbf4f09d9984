"""Reading back which hooks and MCP servers of ours a host has, and which library they use."""

import os
import re
import shlex
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import pairwise
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

from .._base.disk import json_object, read_text
from ..calls.shell import commands_in, is_closed
from ..store.location import ROOT_VARIABLE, is_server
from . import shells
from .clients import HOSTS, NAME, PLUGIN, PLUGIN_COMMANDS, folder_of, server_files
from .edits import plain
from .hook import parse_options

WINDOWS_KEYS = ("commandWindows", "powershell")
"""The keys under which Codex and Copilot CLI take a hook's line for Windows."""

_CALLS_OUR_HOOK = re.compile(r"""swarmscribe[^\s/\\]*\s+["']?hook(?![\w./-])""")
_QUOTED = re.compile("'[^']*'|\"'\"")
_PLACEHOLDER = re.compile(r"\$\{\w+\}")
_PROJECT = re.compile(r"\$(\{)?(?:CLAUDE|GEMINI)_PROJECT_DIR(?(1)\}|\b)")


class InstalledHook(NamedTuple):
    path: Path
    event: str
    line: str
    """What the host runs on this system, written as for a POSIX shell."""


class InstalledServer(NamedTuple):
    path: Path
    words: list[str]
    entry: dict[str, Any]
    """All of its settings."""


class HookCommand(NamedTuple):
    """What a hook's command line names. `root` and `repo` are None if it does not name them."""

    program: str | None
    """None if the line first runs something else, which may change where programs are found."""
    root: str | None
    repo: str | None


def hooks(name: str, top: Path) -> list[InstalledHook]:
    """The entries that call our hook, in the project's files and the user's."""
    if name == "opencode":
        plugins = files(name, top, [PLUGIN])
        return [InstalledHook(path, "", shlex.join(_in_plugin(path, "hook"))) for path in plugins]
    found = []
    for path in files(name, top, HOSTS[name].hook_files):
        if NAME in read_text(path):
            for event, groups in (_settings(path).get("hooks") or {}).items():
                if isinstance(groups, list):  # The hosts keep other settings there too.
                    found += [InstalledHook(path, event, line) for line in our_lines(groups)]
    return found


def servers(name: str, top: Path) -> list[InstalledServer]:
    """The entries that start our MCP server, first the project's and then the user's."""
    found = []
    for place in (top, None):
        path = next(filter(Path.exists, server_files(name, place)), None)
        if path and name == "opencode":
            found.append(InstalledServer(path, _in_plugin(path, "mcp"), {}))
        elif path and NAME in read_text(path):
            entries = _settings(path).get("mcp_servers" if name == "codex" else "mcpServers")
            if isinstance(entries, dict) and is_our_server(entry := entries.get(NAME, {})):
                words = [entry.get("command", ""), *as_list(entry.get("args"))]
                found.append(InstalledServer(path, list(map(str, words)), entry))
    return found


def is_our_server(entry: object) -> bool:
    return isinstance(entry, dict) and NAME in str(entry) and "'mcp'" in str(entry)


def switched_off(name: str, top: Path) -> str | None:
    """The setting that turns all of a host's hooks off, and its file, if there is one."""
    if (switch := HOSTS[name].off_switch) is None:
        return None
    keys, off = switch
    for path, value in values_of(name, top, keys.split(".")):
        if isinstance(value, bool):
            return f"{keys} in {path}" if value is off else None
    return None


def values_of(name: str, top: Path, keys: Sequence[str]) -> Iterator[tuple[Path, Any]]:
    """Each of a host's settings files that has a value under the keys, and that value."""
    for path in files(name, top, [file for file in HOSTS[name].hook_files if "*" not in file]):
        with suppress(ValueError, LookupError, TypeError, OSError):
            yield path, reduce(getitem, keys, _settings(path))


def files(name: str, top: Path, patterns: Sequence[str]) -> list[Path]:
    """Those of a host's files that exist, first in the project and then in the user's folder."""
    folders = (folder_of(name, place) for place in (top, None))
    found = (path for folder in folders for one in patterns for path in sorted(folder.glob(one)))
    return list(filter(Path.exists, dict.fromkeys(found)))


def _settings(path: Path) -> dict[str, Any]:
    text = read_text(path)
    return tomllib.loads(text) if path.suffix == ".toml" else json_object(plain(text), path)


def _in_plugin(path: Path, command: str) -> list[str]:
    line = read_text(path).partition(PLUGIN_COMMANDS)[2].partition("\n")[0]
    return list(json_object(line, path)[command])


# Our hook among an event's hooks


def our_lines(groups: object) -> list[str]:
    """The command lines that call our hook, one for each entry."""
    ours = ([*filter(_CALLS_OUR_HOOK.search, _lines(hook))] for hook in all_hooks(groups))
    return [lines[0] for lines in ours if lines]


def is_only_ours(hook: object) -> bool:
    """Whether an entry runs only our hook. One that runs something else too belongs to the user."""
    lines = [shells.without_guard(line) for line in _lines(hook)]
    return bool(lines) and all(
        _CALLS_OUR_HOOK.search(line) and not re.search("[;&|<>`]", _QUOTED.sub("", line))
        for line in lines
    )


def all_hooks(groups: object) -> list[Any]:
    return [hook for group in as_list(groups) for hook in hooks_of(group)]


def hooks_of(group: object) -> list[Any]:
    """A group's entries. In Copilot CLI's files, an entry stands in the place of a group."""
    return as_list(group["hooks"]) if isinstance(group, dict) and "hooks" in group else [group]


def as_list(value: object) -> list[Any]:
    if not isinstance(value, list | None):
        raise TypeError(f"{value!r:.40} stands where an array should")
    return value or []


def _lines(hook: object) -> list[str]:
    """An entry's lines as a POSIX shell would be given them, with this system's line first."""
    if not isinstance(hook, dict):
        return []
    if isinstance(args := hook.get("args"), list):
        words = map(str, [hook.get("exec") or hook.get("command"), *args])
        # The host fills in its placeholders, which a shell would not do between single quotes.
        return [_PLACEHOLDER.sub(r"""'"\g<0>"'""", shlex.join(words))]
    keys = [*WINDOWS_KEYS, "command", "bash"]
    ordered = keys if shells.ON_WINDOWS else reversed(keys)
    return [shells.as_posix(str(hook[key])) for key in ordered if key in hook]


# Which library a hook's line uses


def read(line: str, top: Path) -> HookCommand:
    """Parse a hook's command line. Raises `ValueError` if its library cannot be told from it."""
    line = shells.as_posix(line)
    if "$env:" in line.lower():
        raise ValueError("it uses PowerShell's variables")
    if not is_closed(line):
        raise ValueError("a quote is not closed")
    parts = commands_in(line)
    unknown = (part for part in parts if part.words and not os.path.isfile(part.words[0]))
    programs = (part.written[len(part.variables)] for part in unknown)
    if any(re.search(r"^'(~|[^']*\$[\w{])", word) for word in programs):
        raise ValueError("its program has ~ or a variable in single quotes, which no shell expands")
    lists = [list(part.words) for part in parts]
    place = next((n for n, words in enumerate(lists) if _arguments(words) is not None), None)
    if place is None:
        raise ValueError("it does not run `swarmscribe hook` directly")
    words, before = lists[place], {part.program for part in parts[:place]}
    options = parse_options(_arguments(words) or ())
    if not (before.isdisjoint({"source", "."}) or "--root" in options):
        raise ValueError(f"it first reads a file, which may set {ROOT_VARIABLE}")
    said = (word for part in parts[: place + 1] for word in part.variables + part.words)
    roots = [word.partition("=")[2] for word in said if word.startswith(f"{ROOT_VARIABLE}=")]

    def folder(given: list[str]) -> str | None:
        if not given or is_server(path := _expanded(given[-1], line, top)):
            return path if given else None
        if "cd" in before and not os.path.isabs(path):
            raise ValueError(f"it changes the folder, and {path} is relative")
        return str(top / path)

    is_unknown = before or "$(" in words[0] or "PATH=" in line
    program = None if is_unknown else _expanded(words[0], line, top)
    return HookCommand(
        program, folder(options.get("--root", roots)), folder(options.get("--repo", []))
    )


def _arguments(words: list[str]) -> list[str] | None:
    """The words after `swarmscribe hook`, or None if the command is another."""
    for place, (program, command) in enumerate(pairwise(words)):
        if NAME in program and command == "hook":
            return words[place + 2 :]
    return None


def _expanded(word: str, line: str, top: Path) -> str:
    if shlex.quote(word) in line:  # It has no variable, or stands between single quotes.
        return os.path.expanduser(word)
    word = os.path.expanduser(os.path.expandvars(_PROJECT.sub(lambda _: str(top), word)))
    if re.search(r"\$[\w{(]|`", word):
        raise ValueError(f"{word} has a command, or a variable that is not set here")
    return word
