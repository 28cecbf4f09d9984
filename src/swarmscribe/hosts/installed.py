"""Reading which hooks are installed, and which library they use."""

import os
import re
import shlex
import tomllib
from contextlib import suppress
from functools import reduce
from itertools import pairwise
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

from .._base.files import json_object, read_text
from ..calls.commands import commands_in
from ..calls.shell import is_closed
from ..store.location import ROOT_VARIABLE, is_server
from . import hook_entries, install, jsonc
from .hook import parse_options

_PROJECT = re.compile(r"\$(\{)?(?:CLAUDE|GEMINI)_PROJECT_DIR(?(1)\}|\b)")
_OTHER_FILES = {"claude-code": ["settings.local.json"], "codex": ["config.toml"]}
# For each host: the setting that can turn its hooks off, and the value that does so.
_SWITCHES = {
    "claude-code": ("disableAllHooks", True),
    "codex": ("features.hooks", False),
    "gemini": ("hooksConfig.enabled", False),
}


class Reading(NamedTuple):
    """What a hook's command line names. `root` and `repo` are None if it does not name them."""

    program: str | None
    """None if the line first runs something else, which may change where programs are found."""
    root: str | None
    repo: str | None


class Hook(NamedTuple):
    path: Path
    event: str
    line: str


def hooks(name: str, top: Path) -> list[Hook]:
    """The entries that call our hook, in the project's files and the user's."""
    if not install.HOSTS[name].hook_file:
        plugins = filter(Path.exists, (folder / install.PLUGIN for folder in _folders(name, top)))
        return [Hook(path, "", _in_plugin(path)) for path in plugins]
    found = []
    for path in _files(name, top):
        if install.NAME in (text := read_text(path)):
            for event, groups in (_settings(path, text).get("hooks") or {}).items():
                if isinstance(groups, list):  # The hosts keep other settings there too.
                    found += [Hook(path, event, line) for line in hook_entries.commands(groups)]
    return found


def switched_off(name: str, top: Path) -> str | None:
    """The setting that turns all of a host's hooks off, and its file, if there is one."""
    if name not in _SWITCHES:
        return None
    keys, off = _SWITCHES[name]
    for path in _files(name, top):
        value: Any = None
        with suppress(ValueError, LookupError, TypeError, OSError):
            value = reduce(getitem, keys.split("."), _settings(path, read_text(path)))
        if isinstance(value, bool):  # The first file that has it wins.
            return f"{keys} in {path}" if value is off else None
    return None


def _folders(name: str, top: Path) -> list[Path]:
    return list(dict.fromkeys(install.folder_of(name, place) for place in (top, None)))


def _files(name: str, top: Path) -> list[Path]:
    names = [*_OTHER_FILES.get(name, ()), install.HOSTS[name].hook_file]
    return [path for f in _folders(name, top) for n in names if (path := f / n).exists()]


def _settings(path: Path, text: str) -> dict[str, Any]:
    return tomllib.loads(text) if path.suffix == ".toml" else json_object(jsonc.plain(text), path)


def read(line: str, top: Path) -> Reading:
    """Parse a hook's command line. Raises `ValueError` if its library cannot be told from it."""
    if not is_closed(line):
        raise ValueError("a quote is not closed")
    parts = commands_in(line)
    programs = (part.written[len(part.variables)] for part in parts if part.words)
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
        if not given or is_server(path := _expanded(given[-1], top)):
            return path if given else None
        if "cd" in before and not os.path.isabs(path):
            raise ValueError(f"it changes the folder, and {path} is relative")
        return str(top / path)

    program = None if before or "$(" in words[0] or "PATH=" in line else _expanded(words[0], top)
    return Reading(program, folder(options.get("--root", roots)), folder(options.get("--repo", [])))


def _arguments(words: list[str]) -> list[str] | None:
    """The words after `swarmscribe hook`, or None if the command is another."""
    for place, (program, command) in enumerate(pairwise(words)):
        if install.NAME in program and command == "hook":
            return words[place + 2 :]
    return None


def _expanded(word: str, top: Path) -> str:
    word = os.path.expanduser(os.path.expandvars(_PROJECT.sub(lambda _: str(top), word)))
    if re.search(r"\$[\w{(]|`", word):
        raise ValueError(f"{word} has a command, or a variable that is not set here")
    return word


def _in_plugin(path: Path) -> str:
    line = read_text(path).partition(install.PLUGIN_COMMANDS)[2].partition("\n")[0]
    return shlex.join(json_object(line, path)["hook"])
