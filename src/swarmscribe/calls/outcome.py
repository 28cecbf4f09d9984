"""Deciding how a call ended, although its exit code may be missing or misleading."""

import re
from collections.abc import Sequence
from itertools import dropwhile

from .._base.patterns import lazy
from .call import CallOutcome, ToolCall
from .commands import ShellCommand
from .edits import is_edit_tool
from .errors import ends_in_complaint, ends_in_success, shows_failure, shows_success
from .programs import Does

_STOPPED = lazy(
    r"""(?isx)\s*(?:<tool_use_error>|Error:\ |Wall\ time:\ [^\n]*\n)?\W?(?:
      The\ user\ doesn't\ want\ to\ (?:proceed\ with\ this\ tool|take\ this\ action)
    | Permission\ for\ this\ tool\ use\ was\ denied\.\ The\ tool\ use\ was\ rejected
    | exec_command\ failed.*rejected\ by\ user\W*$
    | Sibling\ tool\ call\ errored | Cancell?ed:\ parallel\ tool\ call | Operation\ Cancell?ed\]
    | (?:the\ )?user\ (?:rejected|cancell?ed|aborted|interrupted)\ [\w ]{0,40}(?:call|command)\b
    | (?:tool\ (?:call|execution)\ (?:was\ )?)?(?:aborted|cancell?ed|interrupted)\W*$
    | [\w ]{0,30}(?:aborted|cancell?ed|interrupted|rejected)\ by\ (?:the\ )?user\b[^\n]{0,80}$
    | (?:[\w ]{0,20}\ )?(?:was\ )?cancell?ed\ by\ user\b
    )"""
)
# These stand among the output of a command that had started.
_INTERRUPTED = lazy(
    r"(?m)^(?:\[Request interrupted by user|\^C|KeyboardInterrupt$|User aborted the command$"
    r"|!+ KeyboardInterrupt|aborted by user)"
)
_SIGNS_OF_A_STOP = ("ancel", "bort", "nterrupt", "^C", "reject", "doesn't want", "Sibling")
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


def outcome_of(call: ToolCall, error: bool | None, code: int | None) -> CallOutcome:
    """How a call ended. `error` is the host's verdict and `code` the exit code, where known."""
    if call.blocked or code in _SIGINT or _was_stopped(call, error):
        return CallOutcome.CANCELLED
    if call.command is None or is_edit_tool(call.tool):
        return CallOutcome.FAILED if _tool_failed(call, error) else CallOutcome.PASSED
    commands = call.commands
    is_an_answer = bool(commands) and commands[-1].does is Does.SEARCH
    if not any(command.does_work for command in commands):
        is_an_answer |= any(c.does is Does.SEARCH for c in commands) and not call.output.strip()
        has_failed = (error and not is_an_answer) or _complains(commands, call.output)
        return CallOutcome.FAILED if has_failed else CallOutcome.PASSED
    if error is None and (stated := _STATED_CODE.search(_ends(call.output))):
        error = stated[1] != "0"
    if error and not is_an_answer:
        return CallOutcome.FAILED
    hiding = _hiding_the_status(commands)
    if error is False and not hiding:
        return CallOutcome.PASSED
    return _by_output(call, hiding, has_status=error is not None)


def runs_code(tool: str) -> bool:
    """Whether a tool that is not a shell runs programs or queries, by its name."""
    return _RUNNING_TOOL.search(tool) is not None


def _was_stopped(call: ToolCall, error: bool | None) -> bool:
    ends = _ends(call.output)
    if not any(map(ends.__contains__, _SIGNS_OF_A_STOP)):
        return False
    does_work = any(command.does_work for command in call.commands)
    if not (error or does_work or error is None):  # A file's text may quote any of these.
        return False
    return bool(_STOPPED.match(ends) or ((error or does_work) and _INTERRUPTED.search(ends)))


def _by_output(call: ToolCall, hiding: Sequence[ShellCommand], *, has_status: bool) -> CallOutcome:
    """The outcome of a command line whose exit code, if there is one, is a later command's."""
    output, echoed = call.output, _echoed_codes(call)
    if any(echoed):
        return CallOutcome.CANCELLED if echoed[-1] in _SIGINT else CallOutcome.FAILED
    programs = sum(command.does_work for command in call.commands)
    if echoed and programs <= len(echoed):
        return CallOutcome.PASSED
    if not _ends_by_reading(call.commands) and shows_failure(output, of_several=programs > 1):
        return CallOutcome.FAILED
    if echoed or (shows_success(output) if has_status else ends_in_success(output)):
        return CallOutcome.PASSED
    is_silenced = any("/dev/null" in c.writes for c in call.commands if c.does_work)
    is_hidden = is_silenced or not all(_shows_errors(command, output) for command in hiding)
    if is_hidden or not has_status or ends_in_complaint(output):
        return CallOutcome.UNKNOWN
    return CallOutcome.PASSED


def _hiding_the_status(commands: Sequence[ShellCommand]) -> list[ShellCommand]:
    """The commands that run even if an earlier one that does work has failed."""
    options = " ".join(w for c in commands if c.program == "set" for w in c.arguments)
    fatal = {"&&", "|" * ("pipefail" in options), ";" * bool(re.search(r"-[a-z]*e", options))}
    _, *later = dropwhile(lambda command: not command.does_work, commands)
    return [command for command in later if command.joiner not in fatal]


def _shows_errors(command: ShellCommand, output: str) -> bool:
    """Whether an earlier command's error would be seen, in spite of this one."""
    if command.joiner == "||" or command.program in ("true", ":"):
        return False
    if command.program == "head":
        limit = _LIMIT.search(" ".join(command.arguments))
        shown = output.encode(errors="replace") if limit and limit["bytes"] else output.splitlines()
        return command.joiner != "|" or len(shown) < (int(limit["count"]) if limit else 10)
    return command.joiner != "|" or command.program in ("tail", "tee", "cat")


def _echoed_codes(call: ToolCall) -> list[int]:
    """The exit codes of commands that do work, as printed by commands such as `echo rc=$?`."""
    codes, last = list[int](), None
    for command in call.commands:
        label, *rest = _STATUS.split(" ".join(command.arguments)[:_ENDS])
        if command.program == "echo" and rest and last:
            # After a pipe, `$?` is the code of the filter.
            if last.does_work or "PIPESTATUS" in command.text:
                line = rf"(?m)^{re.escape(label)}(\d{{1,3}}){re.escape(rest[0])}\r?$"
                codes += map(int, re.findall(line, call.output[-20 * _ENDS :])[-1:])
            if len(codes) > 20:
                break
        last = command if command.words else last
    return codes


def _ends_by_reading(commands: Sequence[ShellCommand]) -> bool:
    """Whether a command line ends by printing a file that it did not write.

    An error in such a file says nothing about whether the command failed.
    """
    *others, last = commands
    if last.joiner == "|" or last.writes or last.does not in (Does.READ, Does.SEARCH):
        return False
    return last.program != "git" and not any(
        last.words[-1] in (*other.writes, *other.words) for other in others
    )


def _ends(output: str) -> str:
    return output if len(output) < 2 * _ENDS else f"{output[:_ENDS]}…\n…{output[-_ENDS:]}"


def _complains(commands: Sequence[ShellCommand], output: str) -> bool:
    """Whether a program that only reads reports an error of its own, at the start."""
    first = output[:_ENDS].lstrip().partition("\n")[0]
    if ": " not in first or first.endswith("binary file matches"):
        return False
    said = re.sub(r"^\S*sh: (?:line )?(?:\d+: )?", "", first).partition(": ")[0].rpartition("/")[2]
    programs = {command.program for command in commands} - {"echo", ""}
    return said in programs or (said == "fatal" and "git" in programs)


def _tool_failed(call: ToolCall, error: bool | None) -> bool:
    output = call.output.strip()
    if error is not None:
        return error and not (_SEARCH_TOOL.search(call.tool) and _NO_MATCH.match(output[:_ENDS]))
    if not is_edit_tool(call.tool) and runs_code(call.tool) and not _READ_TOOL.match(call.tool):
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
