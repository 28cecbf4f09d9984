"""Deciding how a call ended, although its exit code may be missing or misleading."""

import re
from collections.abc import Sequence
from itertools import dropwhile, pairwise

from .._base.patterns import lazy
from .call import CallOutcome, ToolCall
from .commands import ShellCommand, last_pipe
from .edits import is_edit_tool
from .errors import ends_in_complaint, ends_in_success, shows_failure, shows_success
from .programs import Does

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
    "ancel",
    "bort",
    "nterrupt",
    "^C",
    "reject",
    "denied",
    "declin",
    "doesn't want",
    "Sibling",
)
# A tool that gives no status and runs no code has not failed unless one of these comes early.
_ALARMS = (
    *("err", "fail", "fatal", "exception", "traceback", "panic", "not ", "n't", "no ", "cannot"),
    *("denied", "invalid", "exit"),
)
_SIGINT = (130, -2)

_READ_TOOL = lazy(
    r"(?i)read|view|open|grep|glob|search|find|list|fetch|show|diff|blame|todo|think|skill"
    r"|(?:^|_)(?:ls|cat|logs?|tail|head)(?:_|$)|file_?content|get_?file"
)
_RUNNING_TOOL = lazy(
    r"(?i)(?<![a-z])(?:run|exec|eval|(?:py)?test|i?python|repl(?!a)|query|sql|curl|http|build|lint"
    r"|compile|make|install|shell|bash|terminal|code_?interpreter)|output|stdin"
)
_FETCHES = lazy(r"(?i)(?:get|read|view|list|search|find|fetch|show)(?!.*output)")
_SEARCH_TOOL = lazy(r"(?i)grep|glob|search(?!_?(?:and_?)?replace)|find|^rg$")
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
_STATED_CODE = lazy(
    r"(?im)^\W{0,2}(?:(?:process|command) )?(?:exit(?:ed with)?[ _](?:code|status)|returncode)"
    r"[>:= ]+(-?\d{1,9})(?:</\w+>|\W{0,2})$"
)
_STATUS = lazy(r"\$(?:\?|\{?PIPESTATUS(?:\[0\]\})?)")
_LIMIT = lazy(r"(?:^| )-(?:(?P<bytes>c|-bytes)|n|-lines)?[ =]?(?P<count>-?\d{1,9})")
_ENDS = 300
_MAX_ECHOES = 20


def outcome_of(call: ToolCall, error: bool | None, code: int | None) -> CallOutcome:
    """How a call ended. `error` is the host's verdict and `code` the exit code, where known."""
    if call.blocked or code in _SIGINT or _was_stopped(call, error):
        return CallOutcome.CANCELLED
    if call.command is None or is_edit_tool(call.tool):
        return CallOutcome.FAILED if _tool_failed(call, error) else CallOutcome.PASSED
    # What runs in `out=$(make)` counts as a command before it.
    commands = [each for command in call.commands for each in (*command.inner, command)]
    # The exit code 1 of a search or a comparison is only its answer "no".
    is_an_answer = bool(commands) and commands[-1].does is Does.SEARCH
    if not any(command.does_work for command in commands):
        is_an_answer |= any(c.does is Does.SEARCH for c in commands) and not call.output.strip()
        has_failed = (error and not is_an_answer) or _complains(commands, call.output)
        return CallOutcome.FAILED if has_failed else CallOutcome.PASSED
    if error is None and (stated := _STATED_CODE.search(_ends(call.output))):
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


def runs_code(tool: str) -> bool:
    """Whether a tool that is not a shell runs programs or queries, by its name."""
    return _RUNNING_TOOL.search(tool) is not None


def _was_stopped(call: ToolCall, error: bool | None) -> bool:
    ends = _ends(call.output)
    if not any(map(ends.__contains__, _SIGNS_OF_A_STOP)):
        return False
    if error or call.does_work:
        return bool(_STOPPED.match(ends) or _INTERRUPTED.search(ends))
    # The call may only have read a file, whose text can quote any of these messages.
    return error is None and _STOPPED.match(ends) is not None


def _by_output(
    commands: Sequence[ShellCommand],
    later: Sequence[ShellCommand],
    output: str,
    *,
    has_status: bool,
) -> CallOutcome:
    """The outcome where the exit code, if any, may be that of one of the `later` commands."""
    working = [command for command in commands if command.does_work]
    if any(echoed := _echoed_codes(commands, output)):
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
    return command.program in ("tail", "tee", "cat")


def _echoed_codes(commands: Sequence[ShellCommand], output: str) -> list[int]:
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

    An error in such a file says nothing about whether the command failed.
    """
    pipe = last_pipe(commands)
    reader, earlier = pipe[0], commands[: -len(pipe)]
    if reader.does not in (Does.READ, Does.SEARCH) or reader.program == "git":
        return False
    if any(command.writes or command.does_work for command in pipe):
        return False
    return not any(reader.words[-1] in (*other.writes, *other.words) for other in earlier)


def _ends(output: str) -> str:
    return output if len(output) < 2 * _ENDS else f"{output[:_ENDS]}…\n…{output[-_ENDS:]}"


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


def _tool_failed(call: ToolCall, error: bool | None) -> bool:
    output = call.output.strip()
    if error is not None:
        return error and not (_SEARCH_TOOL.search(call.tool) and _NO_MATCH.match(output[:_ENDS]))
    only_fetches = _FETCHES.match(call.tool.rpartition("__")[2])
    if runs_code(call.tool) and not (is_edit_tool(call.tool) or only_fetches):
        return shows_failure(output)
    if not any(map(output[:_ENDS].lower().__contains__, _ALARMS)):
        return False
    is_view = isinstance(call.args, dict) and call.args.get("command") in ("view", "read")
    if is_view or (_READ_TOOL.search(call.tool) and not is_edit_tool(call.tool)):
        values = call.args.values() if isinstance(call.args, dict) else [call.args]
        named = any(isinstance(v, str) and "." in v[1:] and v in output for v in values)
        return named and "\n" not in output and _CANNOT_READ.search(output) is not None
    # An editor may show the text that it wrote, and a subagent's report may quote any error.
    return _OPENS_WITH_ERROR.match(output[:_ENDS]) is not None
