"""The variables that decide which library is used, which some hosts hide from what they start.

A host's configuration gets only their names. Their values differ among a team's machines, and may
hold a password.
"""

import os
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

What is allowed reaches the agent's commands too. An entry's own `env` can name a variable as
`${NAME}`, but not the MCP server's, since `gemini mcp add` would write the value into the file.
"""
_SECRETS = (ROOT_VARIABLE, _PASSWORD)
_IN_ACTIONS, _HAS_NO_ROOT = "GITHUB_SHA", "GITHUB_RUN_ATTEMPT"
_SIGNS = (_IN_ACTIONS, f"${{{ROOT_VARIABLE}:-{_HAS_NO_ROOT}}}")
"""Two entries for `allowed`, by which `hidden_root` tells a hidden root from an unset one.

The first shows that we run in GitHub Actions. Gemini CLI expands the second as it loads its
settings. If no root is set, that gives the name GITHUB_RUN_ATTEMPT, which every job in Actions has.
So a server that sees GITHUB_SHA without GITHUB_RUN_ATTEMPT knows that a root is set and hidden.
"""
_GEMINI_NAMES = (*(name for name in VARIABLES if name not in _SECRETS), *_SIGNS)
_WITHOUT_ROOT = (
    f"In GitHub Actions, Gemini CLI gives {ROOT_VARIABLE} to the hook alone, so the skill tools do "
    "not work there while it is set. Install with a folder as --root, or set `root` in the file "
    f"that {SETTINGS_VARIABLE} names instead."
)


def for_codex(names: list[Any]) -> list[Any]:
    """The server's `env_vars` with ours. Codex gives those to no other program."""
    return [*names, *(name for name in VARIABLES if name not in names)]


def for_gemini(names: list[Any], blocked: list[Any]) -> list[Any]:
    """The allowed names with ours, none of which may hold a password."""
    left_out = {str(name).upper() for name in blocked}
    ours = [name for name in (LOCAL_VARIABLE, *_GEMINI_NAMES) if name not in left_out]
    return [*without_ours(names), *dict.fromkeys(ours)]


def without_ours(names: list[Any]) -> list[Any]:
    """Gemini CLI's allowed names, without those that `for_gemini` added.

    It adds `SWARMSCRIBE_LOCAL` first, so any of our names that stands before that is the user's.
    """
    start = max((n for n, name in enumerate(names) if name == LOCAL_VARIABLE), default=len(names))
    return names[:start] + [name for name in names[start:] if name not in _GEMINI_NAMES]


def for_geminis_hook(old: dict[str, Any], has_root: bool) -> dict[str, Any]:
    """A hook's `env`, with the root's variable unless the command or the user names a root."""
    ours = {ROOT_VARIABLE: f"${{{ROOT_VARIABLE}}}"}
    return ({} if has_root else ours) | {k: v for k, v in old.items() if {k: v} != ours}


def hidden_root() -> str | None:
    """What to say if Gemini CLI started this process, and hides the root's variable from it."""
    get = os.environ.get
    is_hidden = get(_IN_ACTIONS) and not (get(_HAS_NO_ROOT) or ROOT_VARIABLE in os.environ)
    return _WITHOUT_ROOT if get("GEMINI_CLI") and is_hidden else None


def folder_to_keep(host: str) -> str | None:
    """The folder that the root's variable names, if the host may not pass the variable on."""
    root = os.environ.get(ROOT_VARIABLE, "").strip()
    return root if root and "://" not in root and host in ("gemini", "opencode") else None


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
    if host == "opencode" and (own or os.environ.get(_PASSWORD)):
        yield (
            "OpenCode's background service keeps the variables that it started with, for all "
            "projects. Run `opencode service restart` here, or give a folder as --root."
        )
    if host == "gemini" and ROOT_VARIABLE in own:
        yield _WITHOUT_ROOT
        if is_server(os.environ[ROOT_VARIABLE]):
            yield (
                f"Unset {ROOT_VARIABLE} before you run `gemini hooks migrate`, which would write "
                "the URL, with any password, into the project's settings."
            )
    if host == "gemini" and os.environ.get(_PASSWORD):
        yield (
            f"Gemini CLI hides {_PASSWORD} from the MCP server, and in GitHub Actions from the "
            "hook. If the library needs it, put it in ~/.pgpass or the file that PGPASSFILE names."
        )
