"""Our MCP server's table in Codex's `config.toml`. The rest of the file keeps its text."""

import json
import re
import tomllib
from collections.abc import Sequence
from typing import Any

from .._base.text import line_end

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
_VARIABLES = [f"SWARMSCRIBE_{name}" for name in ("HOME", "FINGERPRINT", "LOCAL", "SETTINGS")]


def servers(text: str) -> dict[str, Any]:
    if not isinstance(found := tomllib.loads(text).get("mcp_servers", {}), dict):
        raise TypeError("mcp_servers is not a table")
    return found


def with_server(text: str, words: Sequence[str] | None) -> str:
    """Add, update or, with None, remove the table. Raises `ValueError` if that is not safe."""
    old, end = servers(text).get("swarmscribe"), line_end(text)
    own = {"command": words[0], "args": list(words[1:])} if words else {}
    wanted = (old or {"env_vars": [*_VARIABLES, "XDG_CONFIG_HOME"]}) | own if words else None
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
