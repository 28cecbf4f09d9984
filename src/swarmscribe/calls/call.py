"""Reading a tool call that has ended: its command, its output, its outcome and its edits.

`read_call` is the way in. The exit code may be missing or misleading, so the output counts too.
"""

import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import suppress
from enum import StrEnum, auto
from itertools import dropwhile, pairwise
from typing import TYPE_CHECKING, NamedTuple

from .._base.redaction import redact
from .._base.text import import_later, lazy

if TYPE_CHECKING:
    from .errors import (
        Error,
        ends_in_complaint,
        ends_in_success,
        find_errors,
        shows_failure,
        shows_success,
    )
    from .powershell import as_bash
    from .programs import Does, cmdlets
    from .shell import CHECKS, ShellCommand, commands_in, is_source, last_pipe, placed, tool_name
else:  # Most of a hook's processes see neither a command nor an error.
    import_later(globals(), ".errors", "Error", "ends_in_complaint", "ends_in_success")
    import_later(globals(), ".errors", "find_errors", "shows_failure", "shows_success")
    import_later(globals(), ".powershell", "as_bash")
    import_later(globals(), ".programs", "Does", "cmdlets")
    import_later(globals(), ".shell", "CHECKS", "ShellCommand", "commands_in", "is_source")
    import_later(globals(), ".shell", "last_pipe", "placed", "tool_name")

UNKNOWN_FILE = "?"
"""Stands for the files of an edit that does not name them, such as `git stash`."""

_SIGINT = (130, -2)
_ENDS = 300
"""How many characters at each end of an output are searched for a host's or a tool's message."""

# The keys that hosts use in a call's arguments and in its result.
COMMAND_KEYS = ("command", "cmd")
_PATH_KEYS = ("path", "file_path", "filePath", "file", "filename", "notebook_path", "target_file")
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
_IN_PATCH = lazy(r"(?m)^(?:\*\*\* (?:Add|Update|Delete) File: |\+\+\+ (?:b/)?)([^\t\n]+)")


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
    commands: tuple[ShellCommand, ...]
    text: str
    """The whole result."""
    output: str
    """What the tool printed."""
    outcome: CallOutcome = CallOutcome.UNKNOWN
    blocked: bool = False
    """Whether the host's safe mode refused it. Its outcome is then `CANCELLED`."""
    errors: tuple[Error, ...] = ()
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
    return next(
        (redact(str(given[key]))[-500:] for key in (*_PATH_KEYS, "url") if key in given), ""
    )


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
    parts = [part for key in _OUTPUT_KEYS if (part := _field_of(result, key))]
    if isinstance(result, BaseException):
        parts.append(_plain(result))
    return "\n".join(printed(part, depth - 1) for part in parts) if parts else as_text(result)


def was_refused(text: str) -> bool:
    """Whether a call's error says that a policy or a permission rule denied it."""
    return _REFUSED.match(text) is not None


def without_envelope(text: str) -> str:
    """A call's error without the exit code or the tags that Claude Code puts around it."""
    return re.sub(r"\AExit code -?\d+(\n|\Z)|\A<tool_use_error>|</tool_use_error>\Z", "", text)


def _field_of(record: object, key: str) -> object:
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


def _ends_of(output: str) -> str:
    return output if len(output) < 2 * _ENDS else f"{output[:_ENDS]}…\n…{output[-_ENDS:]}"


# Reading a call.

_CONTENT_KEYS = ("content", "contents", "new_content", "code", "diff", "edits", "changes")
_CODE_KEYS = ("exit_code", "exitCode", "returncode", "return_code", "exit_status")
_SEARCH_TOOL = lazy(r"(?i)grep|glob|search(?!_?(?:and_?)?replace)|find|^rg$")
_READ_TOOL = lazy(
    r"(?i)read|view|open|list|fetch|show|diff|blame|todo|think|skill"
    r"|(?:^|_)(?:ls|cat|logs?|tail|head)(?:_|$)|file_?content|get_?file"
)
_STOPPED = lazy(
    r"""(?isx)\s*(?:<\w*error>|Error:\ |Wall\ time:\ [^\n]*\n)?\W?(?:
      The\ user\ doesn't\ want\ to\ (?:proceed\ with\ this\ tool|take\ this\ action)
    | Permission\ for\ this\ tool\ use\ was\ denied\.\ The\ tool\ use\ was\ rejected
    | exec_command\ failed.*rejected\ by\ user\W*$
    | Sibling\ tool\ call\ errored | Cancell?ed:\ parallel\ tool\ call | Operation\ Cancell?ed\]
    | (?:the\ )?user\ (?:has\ )?(?:rejected|cancell?ed|aborted|interrupted|denied|declined)\b
    | [\w ]{0,30}(?:aborted|cancell?ed|interrupted|rejected|denied|declined)\ by\ (?:the\ )?user\b
    | (?:the\ )?(?:tool|command)\ [\w -]{0,80}?(?:aborted|cancell?ed|interrupted)\b(?!\ with)
    | (?:aborted|cancell?ed|interrupted)\W*$
    )"""
)
# These stand among the output of a command that had started.
_INTERRUPTED = lazy(
    r"(?m)^(?:\[Request interrupted by user|\^C|KeyboardInterrupt$|User aborted the command$"
    r"|!+ KeyboardInterrupt|aborted by user)"
)
# Each of those messages has one of these pieces, so most output needs neither pattern.
_SIGNS_OF_A_STOP = (
    *("ancel", "bort", "nterrupt", "^C", "reject"),
    *("denied", "declin", "doesn't want", "Sibling"),
)

# What a tool or a command says of its own outcome.

# A tool that gives no status and runs no code has not failed unless one of these comes early.
_ALARMS = (
    *("err", "fail", "fatal", "exception", "traceback", "panic", "not ", "n't", "no ", "cannot"),
    *("denied", "invalid", "exit"),
)
_NO_MATCH = lazy(
    r"(?i)\W*(?:$|(?:found )?(?:no|0) (?:match(?:es|ing \w+)?|results?|files?|hits?)\b(?! or)"
    r"|exit code:? 1\W*$)"
)
_CANNOT_READ = lazy(
    r"(?i)no such file|not found|not exist|permission denied|is a directory|cannot (?:open|access)"
)
_OPENS_WITH_ERROR = lazy(
    r"(?i)\W*(?:tool_use_)?(?:[\w.]*(?:error|exception)|fatal|failed|traceback|no replacement"
    r"|string to replace not found|an error occurred)\b"
)


def read_call(
    tool: object, args: object, result: object, error: object = None, blocked: object = False
) -> ToolCall:
    """Analyse a call. `error` is whether the host says that it failed, or None if unknown."""
    name, args, text = str(tool), _parsed(args), as_text(result)
    command = command_of(name, args)
    output, code = printed(result), _exit_code(result)
    commands = _commands_in_any_shell(command, folder_of(args)) if command else ()
    call = ToolCall(name, args, command, commands, text, output, blocked=bool(blocked))
    if error is None and code is not None:
        error = code != 0
    elif error is None and any(_field_of(result, key) is True for key in ("is_error", "isError")):
        error = True
    outcome = _outcome_of(call, None if error is None else bool(error), code)
    if outcome is CallOutcome.CANCELLED:
        return call._replace(outcome=outcome)
    # A pipe may have left only the end of an error, which does not prove a failure.
    is_doubtful = outcome is CallOutcome.UNKNOWN and ends_in_complaint(output)
    if not (outcome is CallOutcome.FAILED or is_doubtful):
        return call._replace(outcome=outcome, edits=_edited_files(call))
    if command is None and not runs_code(name) and "Traceback" not in output:
        output = output.lstrip().partition("\n")[0]  # The rest quotes the tool's input.
    # A command line may have edited a file before a later part of it failed.
    edits = _edited_files(call) if command else ()
    # What a look at a file complains of is not why the work beside it failed.
    readers = tuple(f"{c.program}: " for c in commands if c.only_reads and call.does_work)
    errors = sorted(find_errors(output), key=lambda error: error.line.startswith(readers))
    return call._replace(outcome=outcome, errors=tuple(errors), edits=edits)


def _only_views(args: object) -> bool:
    """Whether an editor is only asked to show a file."""
    return isinstance(args, Mapping) and args.get("command") in ("view", "read")


def _parsed(args: object) -> object:
    """Some frameworks give a call's arguments as JSON text."""
    if isinstance(args, str) and args.lstrip().startswith("{"):
        with suppress(ValueError):
            return json.loads(args)
    return {} if args is None else args


def _exit_code(result: object) -> int | None:
    """The exit code in a record such as a `CompletedProcess`, if it has one."""
    codes = (_field_of(result, key) for key in _CODE_KEYS)
    return next((code for code in codes if isinstance(code, int)), None)


def _edited_files(call: ToolCall) -> tuple[str, ...]:
    """The files that a call edits. A relative path starts at the folder where the call began."""
    tool, args, command = call.tool, call.args, call.command
    if command is not None and not is_edit_tool(tool):
        return _edits_of(call.commands)
    given = args if isinstance(args, Mapping) else {"input": args}
    has_content = given.keys() & _CONTENT_KEYS and given.keys() & _PATH_KEYS
    if not (is_edit_tool(tool) or has_content) or _only_views(args):
        return ()
    if named := [str(given[key]) for key in _PATH_KEYS if given.get(key)]:
        return (named[0],)
    patches = "\n".join(value for value in given.values() if isinstance(value, str))
    return tuple(_IN_PATCH.findall(command or patches)) or (UNKNOWN_FILE,)


def _outcome_of(call: ToolCall, error: bool | None, code: int | None) -> CallOutcome:
    """How a call ended. `error` is the host's verdict and `code` the exit code, where known."""
    if call.blocked or code in _SIGINT or _was_stopped(call, error):
        return CallOutcome.CANCELLED
    if call.command is None or is_edit_tool(call.tool):
        return CallOutcome.FAILED if _tool_failed(call, error) else CallOutcome.PASSED
    return _outcome_of_commands(call, error)


def _was_stopped(call: ToolCall, error: bool | None) -> bool:
    ends = _ends_of(call.output)
    if not any(map(ends.__contains__, _SIGNS_OF_A_STOP)):
        return False
    if error or call.does_work:
        return bool(_STOPPED.match(ends) or _INTERRUPTED.search(ends))
    # The call may only have read a file, whose text can quote any of these messages.
    return error is None and _STOPPED.match(ends) is not None


def _tool_failed(call: ToolCall, error: bool | None) -> bool:
    """Whether a call to a tool other than a shell failed."""
    tool, output = call.tool, call.output.strip()
    if error is not None:
        return error and not (_SEARCH_TOOL.search(tool) and _NO_MATCH.match(output[:_ENDS]))
    if not is_edit_tool(tool) and runs_code(tool):
        return shows_failure(output)
    if not any(map(output[:_ENDS].lower().__contains__, _ALARMS)):
        return False
    reads = (_READ_TOOL.search(tool) or _SEARCH_TOOL.search(tool)) and not is_edit_tool(tool)
    if reads or _only_views(call.args):
        values = call.args.values() if isinstance(call.args, dict) else [call.args]
        named = any(isinstance(v, str) and "." in v[1:] and v in output for v in values)
        return named and "\n" not in output and _CANNOT_READ.search(output) is not None
    # An editor may show the text that it wrote, and a subagent's report may quote any error.
    return _OPENS_WITH_ERROR.match(output[:_ENDS]) is not None


# What a shell's commands did: the files that they edited, and how they ended.

_FOLDER_KEYS = ("workdir", "cwd", "dir_path", "directory", "working_directory")

_TEES = ("tee", "tee-object")
_MAX_ECHOES = 20
_STATED_CODE = lazy(
    r"(?im)^\W{0,2}(?:(?:process|command) )?(?:exit(?:ed with)?[ _](?:code|status)|returncode)"
    r"[>:= ]+(-?\d{1,9})(?:</\w+>|\W{0,2})$"
)
_ASKS_FOR_A_COMMAND = lazy(r"(?im)\bto [^.\n]{3,60}, run:")
_STATUS = lazy(r"\$(?:\?|\{?PIPESTATUS(?:\[0\]\})?)")
_LIMIT = lazy(r"(?:^| )-(?:(?P<bytes>c|-bytes)|n|-lines)?[ =]?(?P<count>-?\d{1,9})")
_WRITES = lazy(
    r"""open\([^\n]{0,200}["'][wa]b?\+?["']|write_(?:text|bytes)\(|writeFile|File\.write|put_contents"""
)
_FILE_NAME = lazy(r"[\w./@+~-]++(?<=\w)")


# Which files a tool call edits.


def files_of(editor: ShellCommand) -> list[str]:
    """The files that an editing command names. An editor's script or verb is not among them."""
    operands = [word for word in editor.arguments if word and not word.startswith("-")]
    if editor.program in ("patch", "apply_patch"):
        return _IN_PATCH.findall(editor.input or "\n".join(operands)) or operands[:1]
    if editor.program in cmdlets():
        return editor.objects
    if editor.program == "str_replace_editor":
        return operands[1:2]
    if editor.program == "sd":
        return operands[2:]
    if editor.program in ("git", "edit", "create", "insert"):  # The last three are SWE-agent's.
        return []
    named = [word for word in operands[1:] if _FILE_NAME.fullmatch(word) and "." in word]
    return named or operands[-1:]


def _edits_of(commands: Sequence[ShellCommand]) -> tuple[str, ...]:
    """The files that a command line edits, from the folder in which it began."""
    return tuple(
        file if file == UNKNOWN_FILE else placed(file, part.folder)
        for before, part in zip((None, *commands), commands, strict=False)
        for file in _edited_by(part, before)
    )


def _edited_by(command: ShellCommand, before: "ShellCommand | None") -> Iterator[str]:
    # A build or a test that is redirected only writes a log.
    keeps_a_log = bool(before and before.does_work and command.joiner == "|")
    if not (command.does_work or keeps_a_log):
        files = command.writes + (command.objects if command.program in _TEES else [])
        yield from (file for file in files if not file.startswith("/dev/"))
    if command.does is Does.EDIT:
        if not (keeps_a_log and command.program in cmdlets()):
            yield from files_of(command) or [UNKNOWN_FILE]
    elif command.does is Does.SCRIPT:
        if _WRITES.search(command.input or "\n".join(command.arguments)):
            yield UNKNOWN_FILE
    elif command.does is Does.REVERT or (
        command.program == "git"
        and (command.does in (Does.MOVE, Does.DELETE) or "--hard" in command.arguments)
    ):
        yield UNKNOWN_FILE


def _outcome_of_commands(call: ToolCall, error: bool | None) -> CallOutcome:
    """How a shell's call ended. `error` is the host's verdict, where known."""
    # What runs in `out=$(make)` counts as a command before it.
    commands = [each for command in call.commands for each in (*command.inner, command)]
    # The exit code 1 of a search or a comparison is only its answer "no".
    is_an_answer = bool(commands) and commands[-1].does is Does.SEARCH
    if not any(command.does_work for command in commands):
        is_an_answer |= any(c.does is Does.SEARCH for c in commands) and not call.output.strip()
        has_failed = (error and not is_an_answer) or _complains(commands, call.output)
        return CallOutcome.FAILED if has_failed else CallOutcome.PASSED
    if error is None and (stated := _STATED_CODE.search(_ends_of(call.output))):
        error = stated[1] != "0"
    if error and (not is_an_answer or shows_failure(call.output)):
        return CallOutcome.FAILED
    _, *later = dropwhile(lambda command: not command.does_work, commands)
    # In `source .venv/bin/activate; pytest`, the exit code does not show a missing file.
    may_lack_set_up = any(
        c.joiner != "&&" and b.program in ("source", ".") for b, c in pairwise(commands)
    )
    if error is False and not may_lack_set_up and all(command.joiner == "&&" for command in later):
        return CallOutcome.PASSED
    return _by_output(commands, later, call.output, has_status=error is not None)


def _by_output(
    commands: Sequence[ShellCommand],
    later: Sequence[ShellCommand],
    output: str,
    *,
    has_status: bool,
) -> CallOutcome:
    """The outcome where the exit code, if any, may be that of one of the `later` commands."""
    working = [command for command in commands if command.does_work]
    if any(echoed := echoed_codes(commands, output)):
        return CallOutcome.CANCELLED if echoed[-1] in _SIGINT else CallOutcome.FAILED
    if len(echoed) >= len(working):
        return CallOutcome.PASSED
    has_a_script = any(command.does in (Does.RUN, Does.SCRIPT) for command in working)
    if not _ends_by_reading(commands) and shows_failure(
        output, of_several=len(working) > 1, of_a_script=has_a_script
    ):
        return CallOutcome.FAILED
    if echoed or (shows_success(output) if has_status else ends_in_success(output)):
        return CallOutcome.PASSED
    if working[-1].does is Does.TEST and _ASKS_FOR_A_COMMAND.search(output[-_ENDS * 10 :]):
        return CallOutcome.FAILED  # No test has passed, and the runner says what must come first.
    options = " ".join(word for c in commands if c.program == "set" for word in c.arguments)
    passes_on = ("&&", "|") if "pipefail" in options else ("&&",)
    is_hidden = any("/dev/null" in command.writes for command in working) or not all(
        command.joiner in passes_on or _shows_errors(command, output) for command in later
    )
    if is_hidden or not has_status or ends_in_complaint(output):
        return CallOutcome.UNKNOWN
    return CallOutcome.PASSED


def _shows_errors(command: ShellCommand, output: str) -> bool:
    """Whether an earlier command's error would be seen, in spite of this one."""
    if command.joiner == "||" or command.program in ("true", ":"):
        return False
    if command.joiner != "|":
        return True
    if command.program == "head":
        limit = _LIMIT.search(" ".join(command.arguments))
        shown = output.encode(errors="replace") if limit and limit["bytes"] else output.splitlines()
        return len(shown) < (int(limit["count"]) if limit else 10)
    return command.program in ("tail", "cat", *_TEES)


def echoed_codes(commands: Sequence[ShellCommand], output: str) -> list[int]:
    """The exit codes of commands that do work, as printed by commands such as `echo rc=$?`."""
    patterns = set[str]()
    for before, command in pairwise(command for command in commands if command.words):
        label, *rest = _STATUS.split(" ".join(command.arguments)[:_ENDS])
        # After a pipe, `$?` is the code of the filter.
        if (
            command.program == "echo"
            and rest
            and (before.does_work or "PIPESTATUS" in command.text)
        ):
            patterns.add(rf"(?m)^{re.escape(label)}(\d{{1,3}}){re.escape(rest[0])}\r?$")
    found = (re.findall(pattern, output) for pattern in sorted(patterns)[:_MAX_ECHOES])
    return [int(code) for codes in found for code in codes]


def _ends_by_reading(commands: Sequence[ShellCommand]) -> bool:
    """Whether a command line ends by printing a file that it did not write.

    An error in such a file says nothing about whether the command failed. Source code that is
    printed after a check does not count, since it is not where a failure is kept.
    """
    pipe = last_pipe(commands)
    reader, earlier = pipe[0], commands[: -len(pipe)]
    if reader.does not in (Does.READ, Does.SEARCH) or reader.program == "git":
        return False
    if any(command.writes or command.does_work for command in pipe):
        return False
    if is_source(reader.words[-1]) and any(other.does in CHECKS for other in earlier):
        return False
    return not any(reader.words[-1] in (*other.writes, *other.words) for other in earlier)


def _complains(commands: Sequence[ShellCommand], output: str) -> bool:
    """Whether a program that only reads reports an error of its own, or is not installed."""
    first, last = output[:_ENDS].lstrip().partition("\n")[0], output[-_ENDS:].rstrip()
    if last.endswith(": command not found") and any(f" {c.program}: c" in last for c in commands):
        return True
    if ": " not in first or first.endswith("binary file matches"):
        return False
    said = re.sub(r"^\S*sh: (?:line )?(?:\d+: )?", "", first).partition(": ")[0].rpartition("/")[2]
    programs = {command.program for command in commands} - {"echo", ""}
    return said in programs or (said == "fatal" and "git" in programs)


def in_folder(call: ToolCall, folder: str) -> ToolCall:
    """A shell's call with the folder that it started in, unless its arguments already give one."""
    if not (call.command and isinstance(call.args, Mapping)) or folder_of(call.args) != ".":
        return call
    commands = _commands_in_any_shell(call.command, folder)
    return call._replace(args={**call.args, "cwd": folder}, commands=commands)


def folder_of(args: object) -> str:
    """The folder in which a shell tool was told to start."""
    given = (args[key] for key in _FOLDER_KEYS if key in args) if isinstance(args, Mapping) else ()
    return next((placed(path, ".") for path in given if isinstance(path, str)), ".")


# Hosts do not say which shell ran a call, so PowerShell is known by its cmdlets and its syntax.

_HERE_STRING = lazy(r"""(?s)(?:(?!<<).)*?(?<![^\s=(])@['"]\r?\n""")
"""The start of a PowerShell here-string. After a bash here-document, it is only quoted text."""


def _commands_in_any_shell(line: str, folder: str) -> tuple[ShellCommand, ...]:
    """Like `commands_in`, for a line that may be PowerShell's or may give a script to it."""
    commands = commands_in(line, folder)
    has_a_here_string = ("@'" in line or '@"' in line) and _HERE_STRING.match(line)
    if has_a_here_string or any(map(_is_powershell, commands)):
        commands = commands_in(as_bash(line), folder)
    return tuple(inner for command in commands for inner in _unwrapped(command))


def _is_powershell(command: ShellCommand) -> bool:
    first, second, *_ = *command.words, "", ""
    is_an_assignment = first.startswith("$") and second == "="
    return first.lower() in cmdlets() or "]::" in first or is_an_assignment


def _unwrapped(command: ShellCommand) -> tuple[ShellCommand, ...]:
    """The commands in `pwsh -Command ...`. Any other command is given back as it is."""
    if command.words and tool_name(command.words[0]) in ("pwsh", "powershell"):
        for place, word in enumerate(command.words, 1):
            if len(word) > 1 and "-command".startswith(word.lower()):
                inner = commands_in(as_bash(" ".join(command.words[place:])), command.folder)
                first = [one._replace(joiner=command.joiner) for one in inner[:1]]
                return (*first, *inner[1:]) or (command,)
    return (command,)
