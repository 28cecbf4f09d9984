"""What `install` puts into each coding agent's configuration."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from .._base.failures import ConflictError, NotFoundError
from ..recall.sources import PACKAGED, PACKAGED_NAMES
from . import codex_config, hook_entries
from .edits import Edit, json_file, own_file, text_file
from .gemini import SUBAGENT_TOOL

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
        if _is_taken(codex_config.servers(text).get(NAME), wanted):
            return text
        return codex_config.with_server(text, wanted and wanted.mcp)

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
            return hook_entries.without_ours(groups)
        # Gemini CLI blocks the prompt on any exit code above 1, such as that of a missing program.
        # The others block on 2, with which a launcher reports its own errors.
        guard = hook_entries.GUARD if name == "gemini" or wanted.has_launcher else ""
        seconds = 3 if (name, event) == ("codex", "SessionEnd") else 30  # Codex allows no more.
        timeout = seconds * 1000 if name == "gemini" else seconds
        only = {"matcher": _MATCHERS[event]} if event in _MATCHERS else {}
        return hook_entries.with_ours(groups, wanted.hook, guard, timeout=timeout, **only)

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
