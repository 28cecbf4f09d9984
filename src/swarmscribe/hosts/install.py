"""What `install` puts into each coding client's configuration, and `uninstall` takes away."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from .._base.failures import ConflictError, NotFoundError
from ..recall.sources import PACKAGED, PACKAGED_NAMES
from . import environment, installed, shells
from .clients import COPILOT_HOOKS, HOSTS, NAME, PLUGIN, PLUGIN_COMMANDS, folder_of, server_files
from .edits import Edit, Updates, json_file, own_file, toml_file
from .gemini import SUBAGENT_TOOL
from .installed import all_hooks, as_list, hooks_of, is_only_ours, our_lines

_INSTRUCTIONS = Path(__file__).with_name("instructions.md")
_SERVER = ("mcpServers", NAME)
_MATCHERS = {"SessionStart": "compact", "BeforeTool": SUBAGENT_TOOL}
_VARIABLES = re.compile(r"""\A\s*((?:\w+=(?:[^\s'"]|'[^']*'|"[^"]*")*\s+)*)""")
_PRECAUTIONS = ("--require-approval", "--trials")


class Commands(NamedTuple):
    """The words of the commands that a host is to run."""

    hook: Sequence[str]
    mcp: Sequence[str]
    has_launcher: bool
    """Whether another program, such as `uv`, starts ours."""


def plan(name: str, top: Path, wanted: Commands | None, *, user: bool) -> list[Edit]:
    """The edits that install us or, if `wanted` is None, uninstall us. They are not applied.

    `top` is the project. With `user`, the edits are to the user's own configuration instead.
    """
    place = None if user else top
    edits = _effective(_configuration(name, top, user, wanted))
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
    return [folder_of(name, top) / "skills" / skill / "SKILL.md" for skill in PACKAGED_NAMES]


def _skills_of_others(top: Path, leaving: set[str]) -> Iterator[str]:
    """The real paths of our skills in each installation that has a file besides those `leaving`."""
    for name, user in product(HOSTS, (False, True)):
        with suppress(ConflictError, OSError):  # A host whose files cannot be read may need them.
            if _real_paths(_effective(_configuration(name, top, user, None))) <= leaving:
                continue
        yield from map(os.path.realpath, _skill_files(name, None if user else top))


def _configuration(name: str, top: Path, user: bool, wanted: Commands | None) -> Iterator[Edit]:
    """The edits to all of a host's files but the skills."""
    folder, host = folder_of(name, None if user else top), HOSTS[name]
    hooks: Updates = {
        ("hooks", event): partial(_with_our_hook, name, event, wanted) if wanted else _without_ours
        for event in (*host.events, *host.more_events)
    }
    instructions = _packaged(_INSTRUCTIONS, wanted)
    if name == "claude-code":
        yield json_file(folder / "settings.json", hooks)
        yield from _server_files(name, None if user else top, wanted)
        yield own_file(folder / "rules" / f"{NAME}.md", instructions)
    elif name == "copilot":
        edit = json_file(folder / COPILOT_HOOKS, {("version",): lambda old: old or 1, **hooks})
        has_no_hooks = json.loads((edit.after or "").removeprefix("\ufeff")) == {"version": 1}
        yield edit._replace(after=None) if has_no_hooks else edit
        yield from _server_files(name, None if user else top, wanted)
        instructions = instructions and f'---\napplyTo: "**"\n---\n{instructions}'
        yield own_file(folder / "instructions" / f"{NAME}.instructions.md", instructions)
    elif name == "codex":
        yield json_file(folder / "hooks.json", hooks)
        yield toml_file(folder / "config.toml", "mcp_servers", NAME, partial(_codex_server, wanted))
    elif name == "gemini":
        more: Updates = {
            _SERVER: partial(_our_server, wanted),
            (*environment.GEMINI_KEYS, "allowed"): partial(_allowed_variables, top, wanted),
        }
        yield json_file(folder / "settings.json", {**hooks, **more}, has_comments=True)
    else:
        plugin = _packaged(Path(__file__).with_name("opencode.js"), wanted)
        if plugin and wanted:
            commands = json.dumps({"hook": wanted.hook, "mcp": wanted.mcp})
            plugin = plugin.replace(PLUGIN_COMMANDS + "{}", PLUGIN_COMMANDS + commands)
        yield own_file(folder / PLUGIN, plugin)
        yield own_file(folder / NAME / "instructions.md", instructions)


def _packaged(path: Path, wanted: Commands | None) -> str | None:
    try:
        return path.read_text(encoding="utf-8") if wanted else None
    except FileNotFoundError:
        raise NotFoundError(f"the packaged file {path} is missing: reinstall swarmscribe") from None


# Our MCP server, and the variables that it needs


def _server_files(name: str, top: Path | None, wanted: Commands | None) -> Iterator[Edit]:
    """The edits for Claude Code or Copilot CLI, which share a project's `.mcp.json`."""
    paths = server_files(name, top)
    other = "copilot" if name == "claude-code" else "claude-code"
    is_shared = top is not None and _has_hooks_in(top, other)
    if wanted:
        paths = [next(filter(Path.exists, paths), paths[-1])]
        if top and is_shared and paths[0] == top / ".mcp.json":
            wanted = wanted._replace(mcp=_for_both(wanted.mcp, other, top))
    elif is_shared:
        paths = paths[1:]
    for path in paths:
        yield json_file(path, {_SERVER: partial(_our_server, wanted, type="stdio")})


def _for_both(words: Sequence[str], other: str, top: Path) -> list[str]:
    """A shared server's command, with the precautions that the other host's hooks have too."""
    theirs = {word for hook in installed.hooks(other, top) for word in re.split("[ ;]", hook.line)}
    start = [word for word in words if word not in _PRECAUTIONS]
    return [*start, *(flag for flag in _PRECAUTIONS if flag in theirs or flag in words)]


def _has_hooks_in(top: Path, name: str) -> bool:
    folder = folder_of(name, top)
    with suppress(ValueError, TypeError, AttributeError, OSError):
        return any(folder in hook.path.parents for hook in installed.hooks(name, top))
    return True  # A host whose files cannot be read may need the server.


def _our_server(wanted: Commands | None, old: Any, **always: str) -> Any:
    """The settings of our MCP server. What the user added to them, such as an `env`, stays."""
    if not (old is None or installed.is_our_server(old)):
        if wanted:
            raise TypeError(f"another MCP server has the name {NAME}")
        return old
    if wanted is None:
        return None
    return (old or {}) | always | {"command": wanted.mcp[0], "args": list(wanted.mcp[1:])}


def _codex_server(wanted: Commands | None, old: Any) -> Any:
    new = _our_server(wanted, old)
    return (
        new | {"env_vars": environment.for_codex(as_list(new.get("env_vars")))} if wanted else new
    )


def _allowed_variables(top: Path, wanted: Commands | None, old: object) -> list[Any]:
    if wanted is None:
        return environment.without_ours(as_list(old))
    # In Gemini CLI, a name that is allowed would no longer be blocked.
    lists = installed.values_of("gemini", top, (*environment.GEMINI_KEYS, "blocked"))
    return environment.for_gemini(as_list(old), [n for _, names in lists for n in as_list(names)])


# Our hook among an event's groups of hooks


def _with_our_hook(name: str, event: str, wanted: Commands, groups: object) -> list[Any]:
    """The groups with our hook in them once. An entry that is there keeps its settings."""
    if our_lines(others := _without_ours(groups)):  # The user's own command already calls it.
        return others
    if own := next(filter(is_only_ours, all_hooks(groups)), None):
        own |= _command(name, wanted, own)
        _pass_on_root(name, wanted, own)
        return _without_ours(groups, own)
    hook: dict[str, Any] = {"type": "command", **_command(name, wanted, {})}
    if name == "copilot":
        return [*others, hook | {"timeoutSec": 30}]
    seconds = 3 if (name, event) == ("codex", "SessionEnd") else 30  # Codex allows no more.
    hook["timeout"] = seconds * 1000 if name == "gemini" else seconds
    _pass_on_root(name, wanted, hook)
    matcher = {"matcher": _MATCHERS[event]} if event in _MATCHERS else {}
    return [*others, {**matcher, "hooks": [hook]}]


def _pass_on_root(name: str, wanted: Commands, hook: dict[str, Any]) -> None:
    if name == "gemini":
        if not isinstance(old := hook.pop("env", {}), dict):
            raise TypeError("our hook's env is not an object")
        if new := environment.for_geminis_hook(old, has_root="--root" in wanted.hook):
            hook["env"] = new


def _command(name: str, wanted: Commands, old: dict[str, Any]) -> dict[str, Any]:
    """The keys of an entry that say what to run. The `old` entry's form and variables stay."""
    # Gemini CLI blocks the prompt on any exit code above 1, such as that of a missing program.
    # The others block on 2, with which a launcher reports its own errors.
    guard = shells.GUARD if name == "gemini" or wanted.has_launcher else ""
    posix, powershell = shlex.join(wanted.hook) + guard, shells.for_powershell(wanted.hook) + guard
    key = "bash" if name == "copilot" and ("bash" in old or "command" not in old) else "command"
    variables = "".join(_VARIABLES.findall(str(old.get(key, ""))))
    windows_key = {"codex": "commandWindows", "copilot": "powershell"}.get(name)
    needs_own_form = shells.ON_WINDOWS and powershell != posix and not variables
    # On Windows, Claude Code uses Git Bash or else PowerShell, and with `args` it needs neither.
    if "args" in old or (needs_own_form and name == "claude-code"):
        return {"exec" if "exec" in old else "command": wanted.hook[0], "args": [*wanted.hook[1:]]}
    # A new line for Windows would lack the user's variables, and so might use another library.
    if windows_key and (windows_key in old or not variables):
        return {key: variables + posix, windows_key: powershell}
    return {key: powershell if needs_own_form else variables + posix}


def _without_ours(groups: object, kept: object = None) -> list[Any]:
    """The groups without our hook, other than the entry `kept`."""
    left = []
    for group in as_list(groups):
        hooks = hooks_of(group)
        others = [hook for hook in hooks if hook is kept or not is_only_ours(hook)]
        if others or not hooks:
            left.append(group if len(others) == len(hooks) else group | {"hooks": others})
    return left
