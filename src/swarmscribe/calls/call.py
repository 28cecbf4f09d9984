"""A tool call that has ended, and whether it failed."""

import json
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from .results import as_text, exit_code, printed

COMMAND_KEYS = ("command", "cmd")

_SHELL_TOOL = re.compile(r"(?i)bash|shell|terminal|^(z?sh|pwsh|cmd|exec\w*|run|run_?command)$")
_SHELLS = frozenset({"sh", "bash", "zsh"})
_HIDES_STATUS = re.compile(r"[|;\n]")

ALARMS = (
    *("err", "fail", "fatal", "exception", "traceback", "panic", "not ", "n't", "no ", "cannot"),
    *("unable", "denied", "refused", "invalid", "unknown", "unrecogni", "undefined", "missing"),
    *("unexpected", "unsupported", "timed out", "fault", "abort", "killed", "conflict", "exit"),
    *("***", "wrong", "reject", "illegal", "forbidden", "unauthori", "already", "require", "must"),
)
"""Every line that reports an error has one of these, which is quick to rule out."""


class ToolCall(NamedTuple):
    tool: str
    args: object
    command: str | None
    """The command line, if the tool is a shell."""
    text: str
    """The whole result."""
    output: str
    """What the tool printed."""
    failed: bool
    blocked: bool


def read_call(
    tool: object, args: object, result: object, error: object = None, blocked: object = False
) -> ToolCall:
    """`error` is what the host says of the call, or None if it does not know."""
    name, args, text = str(tool), _parsed(args), as_text(result)
    command = command_of(name, args)
    output = text if text is result else printed(result)
    if error is None and (code := exit_code(result)) is not None:
        error = code != 0
    call = ToolCall(name, args, command, text, output, bool(error), bool(blocked))
    in_doubt = error is None or (not error and command and _HIDES_STATUS.search(command))
    if (error and command) or (in_doubt and any(map(output.lower().__contains__, ALARMS))):
        from .failure import has_failed  # Its patterns are slow to compile, and most calls pass.

        return call._replace(failed=has_failed(call, None if error is None else bool(error)))
    return call


def command_of(tool: str, args: object) -> str | None:
    """The command line in a call, if the call is to a shell."""
    if isinstance(args, Mapping):
        command = next((args[key] for key in COMMAND_KEYS if key in args), None)
        if "path" in args and not _SHELL_TOOL.search(tool):
            return None  # An editor, whose "command" is view or create.
    else:
        command = args if _SHELL_TOOL.search(tool) else None
    return as_line(command)


def as_line(command: object) -> str | None:
    if isinstance(command, list | tuple):
        words = [str(word) for word in command]
        wrapped = len(words) == 3 and words[0] in _SHELLS and words[1] in ("-c", "-lc")
        return words[2] if wrapped else shlex.join(words)
    return command if isinstance(command, str) else None


def _parsed(args: object) -> object:
    """Some frameworks give a call's arguments as JSON text."""
    if isinstance(args, str) and args.lstrip().startswith("{"):
        with suppress(ValueError):
            return json.loads(args)
    return {} if args is None else args
