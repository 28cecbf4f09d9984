"""Where each coding client keeps the sessions of all repositories on this machine."""

import os
from pathlib import Path


def stores() -> dict[str, list[Path]]:
    """Each client's folders or database, whether or not they exist."""

    def home(variable: str, default: str) -> Path:
        return Path(os.environ.get(variable) or os.path.expanduser(default)).absolute()

    codex, opencode = home("CODEX_HOME", "~/.codex"), home("XDG_DATA_HOME", "~/.local/share")
    return {
        "claude-code": [home("CLAUDE_CONFIG_DIR", "~/.claude") / "projects"],
        "codex": [codex / "sessions", codex / "archived_sessions"],
        "gemini": [home("GEMINI_CLI_HOME", "~") / ".gemini/tmp"],
        "opencode": [opencode / "opencode" / (os.environ.get("OPENCODE_DB") or "opencode.db")],
        "copilot": [home("COPILOT_HOME", "~/.copilot") / "session-state"],
    }
