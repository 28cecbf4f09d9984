"""A tool call that has ended."""

import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple

COMMAND_KEYS = ("command", "cmd")

_SHELL_TOOL = re.compile(r"(?i)bash|shell|terminal|^(z?sh|pwsh|cmd|exec\w*|run|run_?command)$")
_SHELLS = frozenset({"sh", "bash", "zsh"})

ALARMS = (
    *("err", "fail", "fatal", "exception", "traceback", "panic", "not ", "n't", "no ", "cannot"),
    *("unable", "denied", "refused", "invalid", "unknown", "unrecogni", "undefined", "missing"),
    *("unexpected", "unsupported", "timed out", "fault", "abort", "killed", "conflict", "exit"),
    *("***", "wrong", "reject", "illegal", "forbidden", "unauthori", "already", "require", "must"),
    *("match", "usage", "sh: ", "expect", "status"),
)
"""Every error line contains one of these, so output without any of them needs no closer look."""


class Error(NamedTuple):
    line: str
    """The message, without the time, the place and the program that reported it."""
    context: str
    """The lines around it."""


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
    errors: tuple[Error, ...] = ()
    """The errors in its output, if it ran and failed. The most telling one is first."""
    edits: tuple[str, ...] = ()
    """The files that it edited."""
    has_status: bool = True
    """Whether the host, or an exit code in the result, said if the call failed."""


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
