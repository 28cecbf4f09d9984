"""What `install` puts into each coding client's configuration, and reading that back."""

import json
import os
import re
import shlex
import shutil
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import pairwise, product
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

from .._base.disk import json_object, read_text
from .._base.failures import ConflictError, NotFoundError
from ..calls.shell import commands_in, is_closed
from ..recall.sources import PACKAGED, PACKAGED_NAMES
from ..store.location import ROOT_VARIABLE, is_server
from .edits import Edit, Updates, json_file, own_file, plain, toml_file
from .gemini import SUBAGENT_TOOL
from .hook import parse_options

GUARD = " || exit 0"
"""Ends a command whose failure to start would otherwise block the user's prompt."""

_NAME = "swarmscribe"
_INSTRUCTIONS = Path(__file__).with_name("instructions.md")
_PLUGIN = "plugins/swarmscribe.js"
_PLUGIN_COMMANDS = "const COMMANDS = "
"""The start of the plugin's line that says how to run swarmscribe."""
_CODEX_VARIABLES = [
    *(f"SWARMSCRIBE_{name}" for name in ("HOME", "FINGERPRINT", "LOCAL", "SETTINGS")),
    "XDG_CONFIG_HOME",
]
"""Codex starts a server with few variables, and these say where the library is."""
_TURN, _SUBAGENTS = ("UserPromptSubmit", "PostToolUse", "Stop"), ("SubagentStart", "SubagentStop")
_MATCHERS = {"SessionStart": "compact", "BeforeTool": SUBAGENT_TOOL}

_CALLS_OUR_HOOK = re.compile(r"""swarmscribe[^\s/\\]*\s+["']?hook(?![\w./-])""")
_VARIABLES = re.compile(r"""\A\s*((?:\w+=(?:[^\s'"]|'[^']*'|"[^"]*")*\s+)*)""")
_PLACEHOLDER = re.compile(r"\$\{\w+\}")
_PROJECT = re.compile(r"\$(\{)?(?:CLAUDE|GEMINI)_PROJECT_DIR(?(1)\}|\b)")


class CodingClient(NamedTuple):
    """Where a host keeps its configuration, and which of its events our hook serves."""

    program: str
    folder: str
    """Its configuration's folder in a project."""
    variable: str
    """The environment variable that overrides the location of the user's own folder."""
    hook_files: tuple[str, ...] = ()
    """The files that may hold hooks. The first one that has a setting decides it."""
    off_switch: tuple[str, bool] | None = None
    """The setting that can turn all hooks off, and the value that does so."""
    events: tuple[str, ...] = ()
    """The events without which briefing, advice and capture do not work."""
    more_events: tuple[str, ...] = ()
    """The events for subagents, compaction, rejected calls and the end of a session."""
    next_step: str = ""


HOSTS = {
    "claude-code": CodingClient(
        "claude",
        ".claude",
        "CLAUDE_CONFIG_DIR",
        hook_files=("settings.local.json", "settings.json"),
        off_switch=("disableAllHooks", True),
        events=(*_TURN, "PostToolUseFailure"),
        more_events=(*_SUBAGENTS, "PostToolBatch", "SessionStart", "SessionEnd"),
    ),
    "codex": CodingClient(
        "codex",
        ".codex",
        "CODEX_HOME",
        hook_files=("config.toml", "hooks.json"),
        off_switch=("features.hooks", False),
        events=_TURN,
        more_events=(*_SUBAGENTS, "SessionStart", "SessionEnd"),
        next_step="Codex runs a new or changed hook only after you trust it: start Codex, and "
        "enter /hooks.",
    ),
    "gemini": CodingClient(
        "gemini",
        ".gemini",
        "GEMINI_CLI_HOME",
        hook_files=("settings.json",),
        off_switch=("hooksConfig.enabled", False),
        events=("BeforeAgent", "AfterTool", "AfterAgent"),
        more_events=("BeforeTool", "SessionEnd"),
        next_step="Gemini CLI runs a project's hooks only in a folder that you trust.",
    ),
    "opencode": CodingClient("opencode", ".opencode", "XDG_CONFIG_HOME"),
}


class Commands(NamedTuple):
    """The words of the commands that a host is to run."""

    hook: Sequence[str]
    mcp: Sequence[str]
    has_launcher: bool
    """Whether another program, such as `uv`, starts ours."""


class InstalledHook(NamedTuple):
    path: Path
    event: str
    line: str


class HookCommand(NamedTuple):
    """What a hook's command line names. `root` and `repo` are None if it does not name them."""

    program: str | None
    """None if the line first runs something else, which may change where programs are found."""
    root: str | None
    repo: str | None


def signs_of(name: str, top: Path) -> list[str]:
    """What shows that a host is in use: its program, and its folders."""
    folders = [str(path) for place in (top, None) if (path := _folder_of(name, place)).is_dir()]
    return list(filter(None, (shutil.which(HOSTS[name].program), *folders)))


def _folder_of(name: str, top: Path | None) -> Path:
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


# Planning an installation


def plan(name: str, top: Path, wanted: Commands | None, *, user: bool) -> list[Edit]:
    """The edits that install us or, if `wanted` is None, uninstall us. They are not applied.

    `top` is the project. With `user`, the edits are to the user's own configuration instead.
    """
    place = None if user else top
    edits = _effective(_configuration(name, place, wanted))
    skills = _effective(
        own_file(path, _packaged(PACKAGED / path.parent.name / path.name, wanted))
        for path in _skill_files(name, place)
    )
    if wanted is None:  # People link their hosts' skills to one place.
        needed = set(_skills_of_others(top, _real_paths(edits)))
        skills = [edit for edit in skills if os.path.realpath(edit.path) not in needed]
    return edits + skills


def _effective(edits: Iterable[Edit]) -> list[Edit]:
    return [edit for edit in edits if edit.before != edit.after]


def _real_paths(edits: list[Edit]) -> set[str]:
    return {os.path.realpath(edit.path) for edit in edits}


def _skill_files(name: str, top: Path | None) -> list[Path]:
    return [_folder_of(name, top) / "skills" / skill / "SKILL.md" for skill in PACKAGED_NAMES]


def _skills_of_others(top: Path, leaving: set[str]) -> Iterator[str]:
    """The real paths of our skills in each installation that has a file besides those `leaving`."""
    for name, place in product(HOSTS, (top, None)):
        with suppress(ConflictError, OSError):  # A host whose files cannot be read may need them.
            if _real_paths(_effective(_configuration(name, place, None))) <= leaving:
                continue
        yield from map(os.path.realpath, _skill_files(name, place))


def _configuration(name: str, top: Path | None, wanted: Commands | None) -> Iterator[Edit]:
    """The edits to all of a host's files but the skills."""
    folder, host = _folder_of(name, top), HOSTS[name]
    hooks: Updates = {
        ("hooks", event): partial(_with_our_hook, name, event, wanted) if wanted else _without_ours
        for event in (*host.events, *host.more_events)
    }
    server, server_keys = partial(_our_server, wanted), ("mcpServers", _NAME)
    if name == "claude-code":
        home = folder if os.environ.get("CLAUDE_CONFIG_DIR") else folder.parent
        servers = top / ".mcp.json" if top else home / ".claude.json"
        yield json_file(folder / "settings.json", hooks)
        yield json_file(servers, {server_keys: partial(server, type="stdio")})
        yield own_file(folder / "rules" / f"{_NAME}.md", _packaged(_INSTRUCTIONS, wanted))
    elif name == "codex":
        yield json_file(folder / "hooks.json", hooks)
        server = partial(server, defaults={"env_vars": _CODEX_VARIABLES})
        yield toml_file(folder / "config.toml", "mcp_servers", _NAME, server)
    elif name == "gemini":
        yield json_file(folder / "settings.json", {**hooks, server_keys: server}, has_comments=True)
    else:
        plugin = _packaged(Path(__file__).with_name("opencode.js"), wanted)
        if plugin and wanted:
            commands = json.dumps({"hook": wanted.hook, "mcp": wanted.mcp})
            plugin = plugin.replace(_PLUGIN_COMMANDS + "{}", _PLUGIN_COMMANDS + commands)
        yield own_file(folder / _PLUGIN, plugin)
        yield own_file(folder / _NAME / "instructions.md", _packaged(_INSTRUCTIONS, wanted))


def _packaged(path: Path, wanted: Commands | None) -> str | None:
    try:
        return path.read_text(encoding="utf-8") if wanted else None
    except FileNotFoundError:
        raise NotFoundError(f"the packaged file {path} is missing: reinstall swarmscribe") from None


def _our_server(
    wanted: Commands | None, old: Any, defaults: dict[str, Any] | None = None, **always: str
) -> Any:
    """The settings of our MCP server. What the user added to them, such as an `env`, stays."""
    if not (old is None or (isinstance(old, dict) and _NAME in str(old) and "'mcp'" in str(old))):
        if wanted:
            raise TypeError(f"another MCP server has the name {_NAME}")
        return old
    if wanted is None:
        return None
    own = {**always, "command": wanted.mcp[0], "args": list(wanted.mcp[1:])}
    return old | own if old else own | (defaults or {})


# Our hook among an event's groups of hooks


def _with_our_hook(name: str, event: str, wanted: Commands, groups: object) -> list[Any]:
    """The groups with our hook in them once. An entry that is there keeps its settings."""
    if _our_lines(others := _without_ours(groups)):  # The user's own command already calls it.
        return others
    # Gemini CLI blocks the prompt on any exit code above 1, such as that of a missing program.
    # The others block on 2, with which a launcher reports its own errors.
    line = shlex.join(wanted.hook) + (GUARD if name == "gemini" or wanted.has_launcher else "")
    own = next(filter(_is_only_ours, _all_hooks(groups)), None)
    if own is None:
        seconds = 3 if (name, event) == ("codex", "SessionEnd") else 30  # Codex allows no more.
        timeout = seconds * 1000 if name == "gemini" else seconds
        matcher = {"matcher": _MATCHERS[event]} if event in _MATCHERS else {}
        hook = {"type": "command", "command": line, "timeout": timeout}
        return [*others, {**matcher, "hooks": [hook]}]
    if "args" in own:
        own |= {"command": wanted.hook[0], "args": list(wanted.hook[1:])}
    else:  # The variables that the user sets before the command stay.
        own["command"] = "".join(_VARIABLES.findall(own["command"])) + line
    return _without_ours(groups, own)


def _without_ours(groups: object, kept: object = None) -> list[Any]:
    """The groups without our hook, other than the entry `kept`."""
    left = []
    for group in _list(groups):
        hooks = _hooks_of(group)
        others = [hook for hook in hooks if hook is kept or not _is_only_ours(hook)]
        if others or not hooks:
            left.append(group if len(others) == len(hooks) else group | {"hooks": others})
    return left


def _our_lines(groups: object) -> list[str]:
    """The command lines that call our hook."""
    return list(filter(_CALLS_OUR_HOOK.search, map(_line, _all_hooks(groups))))


def _all_hooks(groups: object) -> list[Any]:
    return [hook for group in _list(groups) for hook in _hooks_of(group)]


def _hooks_of(group: object) -> list[Any]:
    return _list(group.get("hooks")) if isinstance(group, dict) else []


def _list(value: object) -> list[Any]:
    if not isinstance(value, list | None):
        raise TypeError(f"{value!r:.40} stands where an array should")
    return value or []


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


# Reading which hooks are installed, and which library they use


def hooks(name: str, top: Path) -> list[InstalledHook]:
    """The entries that call our hook, in the project's files and the user's."""
    if name == "opencode":
        return [InstalledHook(path, "", _in_plugin(path)) for path in _files(name, top, [_PLUGIN])]
    found = []
    for path in _files(name, top, HOSTS[name].hook_files):
        if _NAME in (text := read_text(path)):
            for event, groups in (_settings(path, text).get("hooks") or {}).items():
                if isinstance(groups, list):  # The hosts keep other settings there too.
                    found += [InstalledHook(path, event, line) for line in _our_lines(groups)]
    return found


def switched_off(name: str, top: Path) -> str | None:
    """The setting that turns all of a host's hooks off, and its file, if there is one."""
    if (switch := HOSTS[name].off_switch) is None:
        return None
    keys, off = switch
    for path in _files(name, top, HOSTS[name].hook_files):
        with suppress(ValueError, LookupError, TypeError, OSError):
            value: Any = reduce(getitem, keys.split("."), _settings(path, read_text(path)))
            if isinstance(value, bool):
                return f"{keys} in {path}" if value is off else None
    return None


def _files(name: str, top: Path, names: Sequence[str]) -> list[Path]:
    """Those of a host's files that exist, first in the project and then in the user's folder."""
    folders = dict.fromkeys(_folder_of(name, place) for place in (top, None))
    return [path for folder in folders for file in names if (path := folder / file).exists()]


def _settings(path: Path, text: str) -> dict[str, Any]:
    return tomllib.loads(text) if path.suffix == ".toml" else json_object(plain(text), path)


def read(line: str, top: Path) -> HookCommand:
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
    return HookCommand(
        program, folder(options.get("--root", roots)), folder(options.get("--repo", []))
    )


def _arguments(words: list[str]) -> list[str] | None:
    """The words after `swarmscribe hook`, or None if the command is another."""
    for place, (program, command) in enumerate(pairwise(words)):
        if _NAME in program and command == "hook":
            return words[place + 2 :]
    return None


def _expanded(word: str, top: Path) -> str:
    word = os.path.expanduser(os.path.expandvars(_PROJECT.sub(lambda _: str(top), word)))
    if re.search(r"\$[\w{(]|`", word):
        raise ValueError(f"{word} has a command, or a variable that is not set here")
    return word


def _in_plugin(path: Path) -> str:
    line = read_text(path).partition(_PLUGIN_COMMANDS)[2].partition("\n")[0]
    return shlex.join(json_object(line, path)["hook"])
