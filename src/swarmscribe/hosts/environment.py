"""The variables that decide which library is used, which some hosts hide from what they start.

A host's configuration gets only their names. Their values differ among a team's machines, and may
hold a password.
"""

import os
import re
from collections.abc import Iterator
from typing import Any

from ..store.location import FINGERPRINT_VARIABLE, LOCAL_VARIABLE, ROOT_VARIABLE, is_server
from ..swarm.settings import SETTINGS_VARIABLE

_OWN = (ROOT_VARIABLE, FINGERPRINT_VARIABLE, LOCAL_VARIABLE, SETTINGS_VARIABLE)
_PASSWORD = "PGPASSWORD"
VARIABLES = (
    *_OWN,
    *("XDG_CONFIG_HOME", "APPDATA"),  # They lead to the user's settings and password file.
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "OPENCODE_CONFIG_DIR"),  # These lead to `sources`.
    *("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_ENDPOINT"),
    # With these, libpq chooses the server, logs in and protects the connection.
    *("PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGUSER", _PASSWORD, "PGPASSFILE"),
    *("PGSERVICE", "PGSERVICEFILE", "PGSYSCONFDIR", "PGOPTIONS", "PGCONNECT_TIMEOUT"),
    *("PGTARGETSESSIONATTRS", "PGLOADBALANCEHOSTS", "PGMINPROTOCOLVERSION", "PGMAXPROTOCOLVERSION"),
    *("PGREQUIREAUTH", "PGREQUIREPEER", "PGCHANNELBINDING", "PGSSLMODE", "PGSSLNEGOTIATION"),
    *("PGSSLCERT", "PGSSLCERTMODE", "PGSSLKEY", "PGSSLROOTCERT", "PGSSLCRL", "PGSSLCRLDIR"),
    *("PGSSLSNI", "PGSSLMINPROTOCOLVERSION", "PGSSLMAXPROTOCOLVERSION"),
    *("PGGSSENCMODE", "PGGSSLIB", "PGGSSDELEGATION", "PGKRBSRVNAME"),
)
GEMINI_KEYS = ("security", "environmentVariableRedaction")
"""Gemini CLI's setting with the lists `allowed` and `blocked`.

An entry's own `env` could name a variable as `${NAME}`, but `gemini mcp add` then writes its value
into the file.
"""


def for_codex(names: list[Any]) -> list[Any]:
    """The server's `env_vars` with ours. Codex gives those to no other program."""
    return [*names, *(name for name in VARIABLES if name not in names)]


def for_gemini(names: list[Any], blocked: list[Any]) -> list[Any]:
    """The allowed names with ours. These reach the agent's commands too, so none has a password."""
    left_out = {*_secrets(), _PASSWORD, *(str(name).upper() for name in blocked)}
    ours = [name for name in (LOCAL_VARIABLE, *VARIABLES) if name not in left_out]
    return [*without_ours(names), *dict.fromkeys(ours)]


def without_ours(names: list[Any]) -> list[Any]:
    """Gemini CLI's allowed names as they were. Ours start at `SWARMSCRIBE_LOCAL`."""
    start = max((n for n, name in enumerate(names) if name == LOCAL_VARIABLE), default=len(names))
    return names[:start] + [n for n in names[start:] if n not in VARIABLES or n == _PASSWORD]


def cautions(host: str, has_root: bool) -> Iterator[str]:
    """What the user must know of the variables that are set now."""
    own = [
        name for name in _OWN if os.environ.get(name) and (name != ROOT_VARIABLE or not has_root)
    ]
    if own:
        yield (
            f"The configuration does not hold the value of {' or '.join(own)}. Set the same "
            f"wherever {host} is started, or it will not use this library."
        )
    if host == "opencode" and (own or _secrets()):
        yield (
            "OpenCode's background service keeps the variables that it started with, for all "
            "projects. Run `opencode service restart` here, or give a folder as --root."
        )
    secrets = _secrets() if host == "gemini" else []
    if ROOT_VARIABLE in secrets:
        yield (
            f"{ROOT_VARIABLE} holds a password, so it is not among Gemini CLI's allowed variables, "
            "and in GitHub Actions another library would be used. Move the password to ~/.pgpass "
            "or the file that PGPASSFILE names, and install again."
        )
    if _PASSWORD in secrets:
        yield (
            f"Gemini CLI hides {_PASSWORD} from the MCP server, and in GitHub Actions from the "
            "hook. If the library needs it, put it in ~/.pgpass or the file that PGPASSFILE names."
        )


def _secrets() -> list[str]:
    """Those of the variables that hold a password now."""
    root = os.environ.get(ROOT_VARIABLE, "")
    is_in_root = is_server(root) and re.search(r"://[^/@]*:.*@|password=", root)
    return [ROOT_VARIABLE] * bool(is_in_root) + [_PASSWORD] * bool(os.environ.get(_PASSWORD))
