"""A tool call that has ended, as every part of the library sees it."""

import re
import shlex
from collections.abc import Mapping
from enum import StrEnum, auto
from typing import NamedTuple

from .commands import ShellCommand

COMMAND_KEYS = ("command", "cmd")

_SHELL_TOOL = re.compile(r"(?i)bash|shell|terminal|^(z?sh|pwsh|cmd|exec\w*|run|run_?command)$")


class CallOutcome(StrEnum):
    PASSED = auto()
    FAILED = auto()
    CANCELLED = auto()
    """A person or the host stopped it, or did not let it start."""
    UNKNOWN = auto()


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
    commands: tuple[ShellCommand, ...]
    text: str
    """The whole result."""
    output: str
    """What the tool printed."""
    outcome: CallOutcome = CallOutcome.UNKNOWN
    blocked: bool = False
    """Whether the host's safe mode refused it. Its outcome is then `CANCELLED`."""
    errors: tuple[Error, ...] = ()
    """The errors in its output, the most telling first. A call that passed has none."""
    edits: tuple[str, ...] = ()
    """The files that it edited."""

    @property
    def failed(self) -> bool:
        return self.outcome is CallOutcome.FAILED

    @property
    def does_work(self) -> bool:
        """Whether any of its commands does more than read, or change folders and variables."""
        return any(command.does_work for command in self.commands)

    @property
    def was_stopped(self) -> bool:
        """Whether it was cancelled other than by safe mode, and so says nothing of the agent."""
        return self.outcome is CallOutcome.CANCELLED and not self.blocked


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
        wrapped = (
            len(words) == 3 and words[0] in ("sh", "bash", "zsh") and words[1] in ("-c", "-lc")
        )
        return words[2] if wrapped else shlex.join(words)
    return command if isinstance(command, str) else None
