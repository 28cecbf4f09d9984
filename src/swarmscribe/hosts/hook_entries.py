"""Our entries among a host's hooks. Claude Code, Codex and Gemini CLI list them in one shape."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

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
