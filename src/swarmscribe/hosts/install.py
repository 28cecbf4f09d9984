"""What `install` puts into each coding agent's configuration."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .._base.failures import NotFoundError
from ..recall.sources import PACKAGED, PACKAGED_NAMES
from .claude_code import EVENTS
from .edits import Edit, json_file, own_file

NAME = "swarmscribe"
HOSTS = ("claude-code", "opencode")

_INSTRUCTIONS = Path(__file__).with_name("instructions.md")
_CALLS_OUR_HOOK = re.compile(r"swarmscribe[^\s/\\]* hook( |$)")
_HOOK_SECONDS = 30
_ASK_FOR_LESSONS = """\
- Only if a task taught you something that was not obvious, and that will come up again, keep it
  with `skill_propose`.
"""


class Wanted(NamedTuple):
    program: Sequence[str]
    """The words that start `swarmscribe`."""
    options: Sequence[str]
    propose: bool


def claude_folder(top: Path | None) -> Path:
    """A project's or, with None, the user's."""
    return (
        top / ".claude"
        if top
        else Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()
    )


def plan(host: str, top: Path | None, wanted: Wanted | None) -> list[Edit]:
    """The edits that install or, with no `wanted`, uninstall. None is made yet."""
    edits = (_claude_code if host == "claude-code" else _opencode)(top, wanted)
    return [edit for edit in edits if edit.before != edit.after]


def hook_commands(groups: object) -> list[str]:
    """Ours, among one event's."""
    return [
        hook["command"] for group in _list(groups) for hook in _hooks_of(group) if _calls_ours(hook)
    ]


def _claude_code(top: Path | None, wanted: Wanted | None) -> list[Edit]:
    folder = claude_folder(top)
    user_servers = (
        folder if os.environ.get("CLAUDE_CONFIG_DIR") else folder.parent
    ) / ".claude.json"
    words = wanted and [*wanted.program, "mcp", *wanted.options]
    server = words and {"type": "stdio", "command": words[0], "args": words[1:]}

    def hooks(settings: dict[str, Any]) -> None:
        command = wanted and shlex.join(
            [*wanted.program, "hook", *wanted.options, *["--propose"] * wanted.propose]
        )
        for event in EVENTS:
            _at(settings, ("hooks", event), lambda groups: _with_hook(groups, command or None))

    return [
        json_file(folder / "settings.json", hooks),
        json_file(
            top / ".mcp.json" if top else user_servers, lambda c: _server(c, "mcpServers", server)
        ),
        *_texts(folder / "skills", folder / "rules" / f"{NAME}.md", wanted, ask=False),
    ]


def _opencode(top: Path | None, wanted: Wanted | None) -> list[Edit]:
    home = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser() / "opencode"
    ours = (top / ".opencode" if top else home) / NAME
    named = ours.relative_to(top).as_posix() if top else ours.as_posix()
    files = [(top or home) / f"opencode.{suffix}" for suffix in ("json", "jsonc")]
    words = wanted and [*wanted.program, "mcp", *wanted.options]

    def listing(item: str) -> Callable[[Any], list[Any]]:
        def change(items: Any) -> list[Any]:
            others = [other for other in _list(items) if other != item]
            return (
                others if not wanted else _list(items) if item in _list(items) else [*others, item]
            )

        return change

    def change(config: dict[str, Any]) -> None:
        _server(config, "mcp", words and {"type": "local", "command": words})
        _at(config, ("skills", "paths"), listing(f"{named}/skills"))
        _at(config, ("instructions",), listing(f"{named}/instructions.md"))

    return [
        json_file(next(filter(Path.exists, files), files[0]), change),
        *_texts(
            ours / "skills", ours / "instructions.md", wanted, ask=bool(wanted and wanted.propose)
        ),
    ]


def _texts(skills: Path, instructions: Path, wanted: Wanted | None, *, ask: bool) -> list[Edit]:
    def packaged(path: Path) -> str | None:
        try:
            return path.read_text(encoding="utf-8") if wanted else None
        except FileNotFoundError:
            raise NotFoundError(
                f"the packaged file {path} is missing: reinstall swarmscribe"
            ) from None

    text = packaged(_INSTRUCTIONS)
    return [
        own_file(instructions, text and text + _ASK_FOR_LESSONS * ask),
        *(
            own_file(skills / name / "SKILL.md", packaged(PACKAGED / name / "SKILL.md"))
            for name in PACKAGED_NAMES
        ),
    ]


def _server(config: dict[str, Any], key: str, server: Any) -> None:
    def change(old: Any) -> Any:
        if old is not None and not (
            isinstance(old, dict) and f"{NAME}" in str(old) and "'mcp'" in str(old)
        ):
            if server:
                raise TypeError(f"another MCP server has the name {NAME}")
            return old
        return server and (old or {}) | server  # The user may have added an `env`.

    _at(config, (key, NAME), change)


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


def _with_hook(groups: Any, command: str | None) -> list[Any]:
    if hook_commands(groups) == [command]:
        return _list(groups)
    kept = []
    for group in _list(groups):
        others = [hook for hook in _hooks_of(group) if not _is_ours(hook)]
        if len(others) == len(_hooks_of(group)):
            kept.append(group)
        elif others:
            kept.append(group | {"hooks": others})
    ours = {"hooks": [{"type": "command", "command": command, "timeout": _HOOK_SECONDS}]}
    return [*kept, ours] if command and not hook_commands(kept) else kept


def _hooks_of(group: object) -> list[Any]:
    return _list(group.get("hooks")) if isinstance(group, dict) else []


def _is_ours(hook: Any) -> bool:
    """A line that runs something else as well is the user's."""
    return _calls_ours(hook) and not re.search("[;&|<>`]", re.sub("'[^']*'", "", hook["command"]))


def _calls_ours(hook: object) -> bool:
    return isinstance(hook, dict) and _CALLS_OUR_HOOK.search(str(hook.get("command"))) is not None


def _list(value: object) -> list[Any]:
    if not isinstance(value, list | None):
        raise TypeError(f"{value!r:.40} stands where an array should")
    return value or []
