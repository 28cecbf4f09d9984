"""The coding clients that we install into: where each keeps its files, and what its events are."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

NAME = "swarmscribe"
"""The name of our MCP server, and of our own files."""
PLUGIN = "plugins/swarmscribe.js"
PLUGIN_COMMANDS = "const COMMANDS = "
"""The start of the line in OpenCode's plugin that says how to run swarmscribe."""
COPILOT_HOOKS = "hooks/swarmscribe.json"

_TURN, _SUBAGENTS = ("UserPromptSubmit", "PostToolUse", "Stop"), ("SubagentStart", "SubagentStop")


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
    tested: str = ""
    """The version that `nox -s clients` runs."""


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
        tested="0.177.4",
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
        tested="0.72.0",
    ),
    "opencode": CodingClient("opencode", ".opencode", "XDG_CONFIG_HOME", tested="2.2.5"),
    "copilot": CodingClient(
        "copilot",
        ".github",
        "COPILOT_HOME",
        hook_files=(
            *("copilot/settings.local.json", "copilot/settings.json", "settings.json"),
            *(COPILOT_HOOKS, "hooks/*.json"),
        ),
        off_switch=("disableAllHooks", True),
        events=("userPromptTransformed", "postToolUse", "postToolUseFailure", "agentStop"),
        more_events=("subagentStop", "preCompact", "sessionEnd"),
        next_step="Copilot CLI runs a project's hooks only in a folder that you trust.",
        tested="1.0.102",
    ),
}


def signs_of(name: str, top: Path) -> list[str]:
    """What shows that a host is in use: its program, and its folders."""
    places = (None,) if name == "copilot" else (top, None)  # Most projects have a `.github`.
    folders = [str(path) for place in places if (path := folder_of(name, place)).is_dir()]
    return list(filter(None, (shutil.which(HOSTS[name].program), *folders)))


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
    return Path(moved or "~", f".{host.program}").expanduser()


def server_files(name: str, top: Path | None) -> list[Path]:
    """The files that may hold a host's MCP servers. It reads only the first one that exists."""
    folder = folder_of(name, top)
    if name == "claude-code":
        home = folder if os.environ.get("CLAUDE_CONFIG_DIR") else folder.parent
        return [top / ".mcp.json" if top else home / ".claude.json"]
    if name == "copilot":
        return [top / ".mcp.json", folder / "mcp.json"] if top else [folder / "mcp-config.json"]
    return [folder / {"codex": "config.toml", "gemini": "settings.json", "opencode": PLUGIN}[name]]
