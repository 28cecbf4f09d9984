"""What `install` puts into each coding agent's configuration, and reading that back."""

import json
import os
import re
import shlex
import shutil
import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import pairwise, product
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

from .._base.disk import json_object, read_text
from .._base.failures import ConflictError, NotFoundError
from .._base.text import line_end
from ..calls.shell import commands_in, is_closed
from ..recall.sources import PACKAGED, PACKAGED_NAMES
from ..store.location import ROOT_VARIABLE, is_server
from . import edits
from .edits import Edit, json_file, own_file, text_file
from .gemini import SUBAGENT_TOOL
from .hook import parse_options

GUARD = " || exit 0"
"""Ends a command whose failure to start would otherwise block the user's prompt."""

_CALLS_OUR_HOOK = re.compile(r"""swarmscribe[^\s/\\]*\s+["']?hook(?![\w./-])""")
_VARIABLES = re.compile(r"""\A\s*((?:\w+=(?:[^\s'"]|'[^']*'|"[^"]*")*\s+)*)""")
_PLACEHOLDER = re.compile(r"\$\{\w+\}")


def commands(groups: object) -> list[str]:
    """The command lines that call our hook, among one event's groups."""
    lines = (_line(hook) for group in _list(groups) for hook in _hooks_of(group))
    return [line for line in lines if _CALLS_OUR_HOOK.search(line)]


def without_ours(groups: object, kept: object = None) -> list[Any]:
    """One event's groups without our hook, other than the entry `kept`."""
    left = []
    for group in _list(groups):
        hooks = _hooks_of(group)
        others = [hook for hook in hooks if hook is kept or not _is_only_ours(hook)]
        if others or not hooks:
            left.append(group if len(others) == len(hooks) else group | {"hooks": others})
    return left


def with_ours(groups: object, words: Sequence[str], guard: str, **defaults: Any) -> list[Any]:
    """One event's groups with our hook in them once. An entry that is there keeps its settings.

    `defaults` are the `timeout` and any `matcher` of a new entry.
    """
    own = next((h for g in _list(groups) for h in _hooks_of(g) if _is_only_ours(h)), None)
    if commands(others := without_ours(groups)):  # The user's own command already calls it.
        return others
    line = shlex.join(words) + guard
    if own is None:
        hook = {"type": "command", "command": line, "timeout": defaults.pop("timeout")}
        return [*others, {**defaults, "hooks": [hook]}]
    if "args" in own:
        own |= {"command": words[0], "args": list(words[1:])}
    else:  # The variables that the user sets before the command stay.
        own["command"] = "".join(_VARIABLES.findall(own["command"])) + line
    return without_ours(groups, own)


def _list(value: object) -> list[Any]:
    if not isinstance(value, list | None):
        raise TypeError(f"{value!r:.40} stands where an array should")
    return value or []


def _hooks_of(group: object) -> list[Any]:
    return _list(group.get("hooks")) if isinstance(group, dict) else []


def _line(hook: object) -> str:
    """A hook as a shell would be given it, also if it is a program with a list of `args`."""
    if not isinstance(hook, dict):
        return ""
    command, args = str(hook.get("command")), hook.get("args")
    if not isinstance(args, list):
        return command
    # The host fills in its placeholders, which a shell would not do between single quotes.
    return _PLACEHOLDER.sub(r"""'"\g<0>"'""", shlex.join([command, *map(str, args)]))


def _is_only_ours(hook: object) -> bool:
    """Whether an entry runs only our hook. One that runs something else too belongs to the user."""
    line = _line(hook).removesuffix(GUARD)
    unquoted_part = re.sub("'[^']*'", "", line)
    return bool(_CALLS_OUR_HOOK.search(line)) and not re.search("[;&|<>`]", unquoted_part)


# Our MCP server's table in Codex's `config.toml`. The rest of the file keeps its text.

# Our table, or one inside it, with its settings. Comments after them belong to the next table.
_TABLE = re.compile(
    r"""(?m)^[ \t]*\[[ \t]*mcp_servers\.["']?swarmscribe["']?(\.[^\]\n]+)?[ \t]*\][^\n]*(?:\n|\Z)"""
    r"""(?:(?:[ \t]*(?:#.*)?\r?\n)*[ \t]*[^\s#\[].*(?:\n|\Z))*"""
)
_STRING = r'"(?:\\.|[^"\\\n])*"' + r"|'[^'\n]*'"
# The start of the line that sets `command` or `args`, and then its value without any comment.
_OWN_VALUE = re.compile(
    rf"(?m)^([ \t]*(command|args)[ \t]*=[ \t]*)(?:{_STRING}|\[(?:{_STRING}|#.*|[^\]\"'#])*\])"
)
# Codex starts a server with few variables, and these say where the library is.
_MCP_VARIABLES = [f"SWARMSCRIBE_{name}" for name in ("HOME", "FINGERPRINT", "LOCAL", "SETTINGS")]


def servers(text: str) -> dict[str, Any]:
    if not isinstance(found := tomllib.loads(text).get("mcp_servers", {}), dict):
        raise TypeError("mcp_servers is not a table")
    return found


def with_server(text: str, words: Sequence[str] | None) -> str:
    """Add, update or, with None, remove the table. Raises `ValueError` if that is not safe."""
    old, end = servers(text).get("swarmscribe"), line_end(text)
    own = {"command": words[0], "args": list(words[1:])} if words else {}
    wanted = (old or {"env_vars": [*_MCP_VARIABLES, "XDG_CONFIG_HOME"]}) | own if words else None
    if wanted == old:
        return text

    def lines(values: dict[str, Any]) -> str:
        return "".join(f"{key} = {_toml(value)}{end}" for key, value in values.items())

    def updated(table: re.Match[str]) -> str:
        if table[1]:  # A table inside ours, such as `env`.
            return table[0]
        return _OWN_VALUE.sub(lambda line: line[1] + _toml(own[line[2]]), table[0])

    if wanted is None:
        new = _TABLE.sub("", text)
        new = new.removesuffix(end) if new.endswith(end * 2) else new
    elif old is None:
        gap = end * (not text.endswith("\n")) + end if text else ""
        new = f"{text}{gap}[mcp_servers.swarmscribe]{end}{lines(own | wanted)}"
    else:
        new = _TABLE.sub(updated, text)
    if servers(new).get("swarmscribe") != wanted or _rest(new) != _rest(text):
        raise ValueError("write mcp_servers.swarmscribe as a table of its own, or remove it")
    return new


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _rest(text: str) -> dict[str, Any]:
    """All the settings but our server."""
    others = {name: server for name, server in servers(text).items() if name != "swarmscribe"}
    return tomllib.loads(text) | {"mcp_servers": others}


# What `install` puts into each coding agent's configuration.

NAME = "swarmscribe"
INSTRUCTIONS = Path(__file__).with_name("instructions.md")
PLUGIN = "plugins/swarmscribe.js"
PLUGIN_COMMANDS = "const COMMANDS = "
"""The start of the plugin's line that says how to run swarmscribe."""


class Host(NamedTuple):
    program: str
    folder: str
    """Its configuration's folder in a project."""
    variable: str
    """The environment variable that overrides the location of the user's own folder."""
    hook_file: str = ""
    events: tuple[str, ...] = ()
    """The events without which briefing, advice and capture do not work."""
    more_events: tuple[str, ...] = ()
    """The events for subagents, compaction, rejected calls and the end of a session."""
    next_step: str = ""


_TURN, _SUBAGENTS = ("UserPromptSubmit", "PostToolUse", "Stop"), ("SubagentStart", "SubagentStop")
_MATCHERS = {"SessionStart": "compact", "BeforeTool": SUBAGENT_TOOL}
HOSTS = {
    "claude-code": Host(
        "claude",
        ".claude",
        "CLAUDE_CONFIG_DIR",
        "settings.json",
        (*_TURN, "PostToolUseFailure"),
        (*_SUBAGENTS, "PostToolBatch", "SessionStart", "SessionEnd"),
    ),
    "codex": Host(
        "codex",
        ".codex",
        "CODEX_HOME",
        "hooks.json",
        _TURN,
        (*_SUBAGENTS, "SessionStart", "SessionEnd"),
        "Codex runs a new or changed hook only after you trust it: start Codex, and enter /hooks.",
    ),
    "gemini": Host(
        "gemini",
        ".gemini",
        "GEMINI_CLI_HOME",
        "settings.json",
        ("BeforeAgent", "AfterTool", "AfterAgent"),
        ("BeforeTool", "SessionEnd"),
        "Gemini CLI runs a project's hooks only in a folder that you trust.",
    ),
    "opencode": Host("opencode", ".opencode", "XDG_CONFIG_HOME"),
}


class Wanted(NamedTuple):
    hook: Sequence[str]
    """The words of the command that serves an event."""
    mcp: Sequence[str]
    has_launcher: bool
    """Whether another program, such as `uv`, starts ours."""


def folder_of(name: str, top: Path | None) -> Path:
    """A host's folder in a project or, with None, the user's own."""
    host = HOSTS[name]
    if top:
        return top / host.folder
    moved = os.environ.get(host.variable)
    if name == "opencode":
        return Path(moved or "~/.config", name).expanduser()
    if moved and name != "gemini":
        return Path(moved).expanduser()
    return Path(moved or "~", host.folder).expanduser()


def signs_of(name: str, top: Path) -> list[str]:
    """What shows that a host is in use: its program, and its folders."""
    folders = [str(path) for place in (top, None) if (path := folder_of(name, place)).is_dir()]
    return list(filter(None, (shutil.which(HOSTS[name].program), *folders)))


def plan(name: str, top: Path, wanted: Wanted | None, *, user: bool) -> list[Edit]:
    """The edits that install us or, if `wanted` is None, uninstall us. They are not applied.

    `top` is the project. With `user`, the edits are to the user's own configuration instead.
    """
    place = None if user else top
    folder = folder_of(name, place)
    edits = _changes(_PLANS[name](folder, place, wanted))
    skills = _changes(_skills(folder / "skills", wanted))
    if wanted is None:  # People link their hosts' skills to one place.
        needed = set(_skills_of_others(top, {os.path.realpath(edit.path) for edit in edits}))
        skills = [edit for edit in skills if os.path.realpath(edit.path) not in needed]
    return edits + skills


def _changes(edits: Iterable[Edit]) -> list[Edit]:
    return [edit for edit in edits if edit.before != edit.after]


def _skills_of_others(top: Path, leaving: set[str]) -> Iterator[str]:
    """The real paths of our skills in each installation that has a file besides those `leaving`."""
    for name, place in product(HOSTS, (top, None)):
        folder = folder_of(name, place)
        with suppress(ConflictError, OSError):  # A host whose files cannot be read may need them.
            if all(
                os.path.realpath(e.path) in leaving
                for e in _changes(_PLANS[name](folder, place, None))
            ):
                continue
        yield from (os.path.realpath(folder / "skills" / n / "SKILL.md") for n in PACKAGED_NAMES)


def _claude_code(folder: Path, top: Path | None, wanted: Wanted | None) -> Iterator[Edit]:
    yield json_file(folder / "settings.json", partial(_hooks, "claude-code", wanted))
    home = folder if os.environ.get("CLAUDE_CONFIG_DIR") else folder.parent
    servers = top / ".mcp.json" if top else home / ".claude.json"
    yield json_file(servers, partial(_server, wanted, type="stdio"))
    yield own_file(folder / "rules" / f"{NAME}.md", _packaged(INSTRUCTIONS, wanted))


def _codex(folder: Path, top: Path | None, wanted: Wanted | None) -> Iterator[Edit]:
    def server(text: str) -> str:
        if _is_taken(servers(text).get(NAME), wanted):
            return text
        return with_server(text, wanted and wanted.mcp)

    yield json_file(folder / "hooks.json", partial(_hooks, "codex", wanted))
    yield text_file(folder / "config.toml", server)


def _gemini(folder: Path, top: Path | None, wanted: Wanted | None) -> Iterator[Edit]:
    def change(settings: dict[str, Any]) -> None:
        _hooks("gemini", wanted, settings)
        _server(wanted, settings)

    yield json_file(folder / "settings.json", change, has_comments=True)


def _opencode(folder: Path, top: Path | None, wanted: Wanted | None) -> Iterator[Edit]:
    plugin = _packaged(Path(__file__).with_name("opencode.js"), wanted)
    if plugin and wanted:
        commands = json.dumps({"hook": wanted.hook, "mcp": wanted.mcp})
        plugin = plugin.replace(PLUGIN_COMMANDS + "{}", PLUGIN_COMMANDS + commands)
    yield own_file(folder / PLUGIN, plugin)
    yield own_file(folder / NAME / "instructions.md", _packaged(INSTRUCTIONS, wanted))


_PLANS = {"claude-code": _claude_code, "codex": _codex, "gemini": _gemini, "opencode": _opencode}


def _skills(folder: Path, wanted: Wanted | None) -> Iterator[Edit]:
    for name in PACKAGED_NAMES:
        yield own_file(folder / name / "SKILL.md", _packaged(PACKAGED / name / "SKILL.md", wanted))


def _packaged(path: Path, wanted: Wanted | None) -> str | None:
    try:
        return path.read_text(encoding="utf-8") if wanted else None
    except FileNotFoundError:
        raise NotFoundError(f"the packaged file {path} is missing: reinstall swarmscribe") from None


def _hooks(name: str, wanted: Wanted | None, settings: dict[str, Any]) -> None:
    def change(event: str, groups: object) -> list[Any]:
        if wanted is None:
            return without_ours(groups)
        # Gemini CLI blocks the prompt on any exit code above 1, such as that of a missing program.
        # The others block on 2, with which a launcher reports its own errors.
        guard = GUARD if name == "gemini" or wanted.has_launcher else ""
        seconds = 3 if (name, event) == ("codex", "SessionEnd") else 30  # Codex allows no more.
        timeout = seconds * 1000 if name == "gemini" else seconds
        only = {"matcher": _MATCHERS[event]} if event in _MATCHERS else {}
        return with_ours(groups, wanted.hook, guard, timeout=timeout, **only)

    for event in (*HOSTS[name].events, *HOSTS[name].more_events):
        _at(settings, ("hooks", event), partial(change, event))


def _server(wanted: Wanted | None, config: dict[str, Any], **more: str) -> None:
    def change(old: Any) -> Any:
        if _is_taken(old, wanted):
            return old
        own = wanted and {**more, "command": wanted.mcp[0], "args": list(wanted.mcp[1:])}
        return own and (old or {}) | own  # The user may have added an `env`.

    _at(config, ("mcpServers", NAME), change)


def _is_taken(server: object, wanted: Wanted | None) -> bool:
    """Whether another MCP server has our name. That stops an installation."""
    if server is None or (
        isinstance(server, dict) and NAME in str(server) and "'mcp'" in str(server)
    ):
        return False
    if wanted:
        raise TypeError(f"another MCP server has the name {NAME}")
    return True


def _at(config: Any, path: Sequence[str], change: Callable[[Any], Any]) -> None:
    """Change one value, and drop whatever that leaves empty."""
    if not isinstance(config, dict):
        raise TypeError(f"what should hold {path[0]} is not an object")
    old = config.get(path[0])
    if len(path) == 1:
        had, new = bool(old), change(old)
    else:
        had, new = bool(old), {} if old is None else old
        _at(new, path[1:], change)
    if new:
        config[path[0]] = new
    elif had:
        del config[path[0]]


# Reading which hooks are installed, and which library they use.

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
    if not HOSTS[name].hook_file:
        plugins = filter(Path.exists, (folder / PLUGIN for folder in _folders(name, top)))
        return [Hook(path, "", _in_plugin(path)) for path in plugins]
    found = []
    for path in _files(name, top):
        if NAME in (text := read_text(path)):
            for event, groups in (_settings(path, text).get("hooks") or {}).items():
                if isinstance(groups, list):  # The hosts keep other settings there too.
                    found += [Hook(path, event, line) for line in commands(groups)]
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
    return list(dict.fromkeys(folder_of(name, place) for place in (top, None)))


def _files(name: str, top: Path) -> list[Path]:
    names = [*_OTHER_FILES.get(name, ()), HOSTS[name].hook_file]
    return [path for f in _folders(name, top) for n in names if (path := f / n).exists()]


def _settings(path: Path, text: str) -> dict[str, Any]:
    return tomllib.loads(text) if path.suffix == ".toml" else json_object(edits.plain(text), path)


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
        if NAME in program and command == "hook":
            return words[place + 2 :]
    return None


def _expanded(word: str, top: Path) -> str:
    word = os.path.expanduser(os.path.expandvars(_PROJECT.sub(lambda _: str(top), word)))
    if re.search(r"\$[\w{(]|`", word):
        raise ValueError(f"{word} has a command, or a variable that is not set here")
    return word


def _in_plugin(path: Path) -> str:
    line = read_text(path).partition(PLUGIN_COMMANDS)[2].partition("\n")[0]
    return shlex.join(json_object(line, path)["hook"])
