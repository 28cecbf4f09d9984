"""A tool call that has ended, and what its tool, its arguments and its result say."""

import json
import re
import shlex
from collections.abc import Mapping, Set
from enum import StrEnum, auto
from typing import TYPE_CHECKING, NamedTuple

from .._base.redaction import redact
from .._base.text import lazy

if TYPE_CHECKING:
    from .errors import Error
    from .shell import ShellCommand

UNKNOWN_FILE = "?"
"""Stands for the files of an edit that does not name them, such as `git stash`."""

SIGINT = (130, -2)
ENDS = 300
"""How many characters at each end of an output are searched for a host's or a tool's message."""

# The keys that hosts use in a call's arguments and in its result.
COMMAND_KEYS = ("command", "cmd")
PATH_KEYS = ("path", "file_path", "filePath", "file", "filename", "notebook_path", "target_file")
_OUTPUT_KEYS = ("stdout", "stderr", "output", "content", "text", "result", "error", "message")

# What a tool does, by its name.
_SHELL_TOOL = lazy(r"(?i)bash|shell|terminal|^(z?sh|pwsh|cmd|exec\w*|run|run_?command)$")
_RUNNING_TOOL = lazy(
    r"(?i)(?<![a-z])(?:run|exec|eval|(?:py)?test|i?python|repl(?!a)|query|sql|curl|http|build|lint"
    r"|compile|make|install|code_?interpreter)|output|stdin"
)
_EDIT_TOOL = lazy(
    r"(?i)(?<!todo)(?<!todo_)write(?!_stdin|_todo)|edit|replace|patch|insert|append"
    r"|(?:create|save|update|modify|delete|move)_?file"
)
_FETCHING_VERBS = ("get", "read", "view", "list", "search", "find", "fetch", "show")

# What a host says of a call that it refused or stopped. These two match only from the start of the
# message, because a command's own output may quote one.
_REFUSED = lazy(
    r"(?is)(?!.*(rejected by user\W*$|denied\. The tool use was rejected))"  # A person declined it.
    r"\s*(<tool_use_error>|error: )?("
    r"permission (to use .+ (has been|was) denied|for this .{1,40} (has been|was) denied)"
    r"|this (\w+ )?command [^\n]{0,200}requires? approval|(claude )?requested permissions to"
    r"|(`.+`|patch|exec command) rejected: |approval policy is \w+; reject"
    r"|rejected by configuration|automatic approval review denied"
    r"|this action was rejected due to unacceptable risk"
    r"|\w+ in '[^\n]+' (needs approval|was blocked)\."
    r"|exec_command failed.{0,4000}?Rejected\(.{0,4000}?(rejected: |approval|policy))"
)

# The signs of an edit.
IN_PATCH = lazy(r"(?m)^(?:\*\*\* (?:Add|Update|Delete) File: |\+\+\+ (?:b/)?)([^\t\n]+)")


class CallOutcome(StrEnum):
    PASSED = auto()
    FAILED = auto()
    CANCELLED = auto()
    """A person or the host stopped it, or did not let it start."""
    UNKNOWN = auto()


class ToolCall(NamedTuple):
    tool: str
    args: object
    command: str | None
    """The command line, if the tool is a shell."""
    commands: tuple["ShellCommand", ...]
    text: str
    """The whole result."""
    output: str
    """What the tool printed."""
    outcome: CallOutcome = CallOutcome.UNKNOWN
    blocked: bool = False
    """Whether the host's safe mode refused it. Its outcome is then `CANCELLED`."""
    errors: tuple["Error", ...] = ()
    """The errors in its output, the likeliest cause first. A call that passed has none."""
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


# What a call's tool and arguments say.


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
    """A command line, from a text or from a list of words. It is None for anything else."""
    if isinstance(command, list | tuple):
        words = [str(word) for word in command]
        wrapped = (
            len(words) == 3 and words[0] in ("sh", "bash", "zsh") and words[1] in ("-c", "-lc")
        )
        return words[2] if wrapped else shlex.join(words)
    return command if isinstance(command, str) else None


def is_edit_tool(tool: str) -> bool:
    return _EDIT_TOOL.search(tool) is not None


def place_of(args: object) -> str:
    """The file or URL that a tool other than a shell is used on, redacted, if there is one."""
    given = args if isinstance(args, Mapping) else {}
    return next((redact(str(given[key]))[-500:] for key in (*PATH_KEYS, "url") if key in given), "")


def runs_code(tool: str) -> bool:
    """Whether a tool runs programs or queries, by its name. `get_build_logs` runs no build."""
    name = tool.rpartition("__")[2].lower()
    if name.startswith(_FETCHING_VERBS) and "output" not in name:
        return False
    return bool(_RUNNING_TOOL.search(tool) or _SHELL_TOOL.search(tool))


# A tool's result as text, whatever object a host gives for it.


def as_text(result: object) -> str:
    """All of a result. It is empty for a result with nothing in it."""
    if isinstance(result, str):
        return result
    if isinstance(result, bytes | bytearray):
        return result.decode(errors="backslashreplace")
    if result is None or (isinstance(result, list | tuple | dict | set) and not result):
        return ""
    try:
        return _encode(result)
    except (TypeError, ValueError):  # Keys that cannot be sorted, or a value that holds itself.
        return repr(result)


def printed(result: object, depth: int = 3) -> str:
    """What the tool printed, taken out of a record, a list of content blocks or an exception."""
    if isinstance(result, str | bytes | bytearray | None) or not depth:
        return as_text(result)
    if isinstance(result, list | tuple):
        return "\n".join(printed(part, depth - 1) for part in result)
    parts = [part for key in _OUTPUT_KEYS if (part := field_of(result, key))]
    if isinstance(result, BaseException):
        parts.append(_plain(result))
    return "\n".join(printed(part, depth - 1) for part in parts) if parts else as_text(result)


def was_refused(text: str) -> bool:
    """Whether a call's error says that a policy or a permission rule denied it."""
    return _REFUSED.match(text) is not None


def without_envelope(text: str) -> str:
    """A call's error without the exit code or the tags that Claude Code puts around it."""
    return re.sub(r"\AExit code -?\d+(\n|\Z)|\A<tool_use_error>|</tool_use_error>\Z", "", text)


def field_of(record: object, key: str) -> object:
    return record.get(key) if isinstance(record, Mapping) else getattr(record, key, None)


def _plain(value: object) -> object:
    if isinstance(value, Set):
        return sorted(map(repr, value))
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, BaseException):
        return f"{type(value).__name__}: {value}"
    if type(value).__repr__ is object.__repr__ and hasattr(value, "__dict__"):
        return vars(value)
    return str(value)


_encode = json.JSONEncoder(sort_keys=True, ensure_ascii=False, default=_plain).encode


def ends_of(output: str) -> str:
    return output if len(output) < 2 * ENDS else f"{output[:ENDS]}…\n…{output[-ENDS:]}"
