"""Reading which hooks are installed, and which library they use."""

import os
import re
import shlex
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from .._base.files import json_object, read_text
from ..calls.shell import simple_commands, unquoted
from ..store.location import ROOT_VARIABLE, is_server
from . import hook_entries, install, jsonc
from .hook import parse_options

_PROJECT = re.compile(r"\$(\{)?(?:CLAUDE|GEMINI)_PROJECT_DIR(?(1)\}|\b)")


class Reading(NamedTuple):
    program: str | None
    """None if the line does something before it, which may change where programs are found."""
    root: str | None
    repo: str | None


def commands(name: str, top: Path) -> dict[str, list[str]]:
    """By event, the command lines that call our hook, in the project's files and the user's."""
    host = install.HOSTS[name]
    folders = dict.fromkeys(install.folder_of(name, place) for place in (top, None))
    if not host.hook_file:
        plugins = filter(Path.exists, (folder / install.PLUGIN for folder in folders))
        return {"the plugin": list(map(_in_plugin, plugins))}
    files = [folder / host.hook_file for folder in folders]
    files += [top / host.folder / "settings.local.json"] * (name == "claude-code")
    found: dict[str, list[str]] = {event: [] for event in (*host.events, *host.more_events)}
    for path in filter(Path.exists, files):
        if install.NAME in (text := read_text(path)):
            hooks = json_object(jsonc.plain(text), path).get("hooks") or {}
            for event, lines in found.items():
                lines += hook_entries.commands(hooks.get(event))
    return found


def read(line: str, top: Path) -> Reading:
    """Raises `ValueError` if it cannot be told, without running the line, which library it uses."""
    try:
        shlex.split(line)
    except ValueError:
        raise ValueError("a quote is not closed") from None
    parts = simple_commands(line)
    lists = [list(map(unquoted, part.words)) for part in parts]
    place = next((n for n, words in enumerate(lists) if _arguments(words) is not None), None)
    if place is None:
        raise ValueError("it does not run `swarmscribe hook` directly")
    words, before = lists[place], {part.program for part in parts[:place]}
    options = parse_options(_arguments(words) or ())
    if not (before.isdisjoint({"source", "."}) or "--root" in options):
        raise ValueError(f"it first reads a file, which may set {ROOT_VARIABLE}")
    said = (unquoted(word) for part in parts[: place + 1] for word in part.variables + part.words)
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
