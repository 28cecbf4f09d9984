"""Reading a tool call that has ended: its command, its output, its outcome and its edits.

The exit code may be missing or misleading, so the output counts too. The rules for commands and for
errors are imported where they are needed, since most of a hook's processes meet neither.
"""

import json
from collections.abc import Mapping
from contextlib import suppress

from .._base.text import lazy
from .call import (
    ENDS,
    IN_PATCH,
    PATH_KEYS,
    SIGINT,
    UNKNOWN_FILE,
    CallOutcome,
    ToolCall,
    as_text,
    command_of,
    ends_of,
    field_of,
    is_edit_tool,
    printed,
    runs_code,
)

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
    call = ToolCall(name, args, command, (), text, output, blocked=bool(blocked))
    if command:
        from .commands import with_commands

        call = with_commands(call)
    if error is None and code is not None:
        error = code != 0
    elif error is None and any(field_of(result, key) is True for key in ("is_error", "isError")):
        error = True
    outcome = _outcome_of(call, None if error is None else bool(error), code)
    if outcome is CallOutcome.CANCELLED:
        return call._replace(outcome=outcome)
    if outcome is CallOutcome.PASSED:
        return call._replace(outcome=outcome, edits=_edited_files(call))
    from .errors import ends_in_complaint, find_errors

    # A pipe may have left only the end of an error, which does not prove a failure.
    if outcome is CallOutcome.UNKNOWN and not ends_in_complaint(output):
        return call._replace(outcome=outcome, edits=_edited_files(call))
    if command is None and not runs_code(name) and "Traceback" not in output:
        output = output.lstrip().partition("\n")[0]  # The rest quotes the tool's input.
    # A command line may have edited a file before a later part of it failed.
    edits = _edited_files(call) if command else ()
    # What a look at a file complains of is not why the work beside it failed.
    readers = tuple(f"{c.program}: " for c in call.commands if c.only_reads and call.does_work)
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
    codes = (field_of(result, key) for key in _CODE_KEYS)
    return next((code for code in codes if isinstance(code, int)), None)


def _edited_files(call: ToolCall) -> tuple[str, ...]:
    """The files that a call edits. A relative path starts at the folder where the call began."""
    tool, args, command = call.tool, call.args, call.command
    if command is not None and not is_edit_tool(tool):
        from .commands import edits_of

        return edits_of(call.commands)
    given = args if isinstance(args, Mapping) else {"input": args}
    has_content = given.keys() & _CONTENT_KEYS and given.keys() & PATH_KEYS
    if not (is_edit_tool(tool) or has_content) or _only_views(args):
        return ()
    if named := [str(given[key]) for key in PATH_KEYS if given.get(key)]:
        return (named[0],)
    patches = "\n".join(value for value in given.values() if isinstance(value, str))
    return tuple(IN_PATCH.findall(command or patches)) or (UNKNOWN_FILE,)


def _outcome_of(call: ToolCall, error: bool | None, code: int | None) -> CallOutcome:
    """How a call ended. `error` is the host's verdict and `code` the exit code, where known."""
    if call.blocked or code in SIGINT or _was_stopped(call, error):
        return CallOutcome.CANCELLED
    if call.command is None or is_edit_tool(call.tool):
        return CallOutcome.FAILED if _tool_failed(call, error) else CallOutcome.PASSED
    from .commands import outcome_of

    return outcome_of(call, error)


def _was_stopped(call: ToolCall, error: bool | None) -> bool:
    ends = ends_of(call.output)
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
        return error and not (_SEARCH_TOOL.search(tool) and _NO_MATCH.match(output[:ENDS]))
    if not is_edit_tool(tool) and runs_code(tool):
        from .errors import shows_failure

        return shows_failure(output)
    if not any(map(output[:ENDS].lower().__contains__, _ALARMS)):
        return False
    reads = (_READ_TOOL.search(tool) or _SEARCH_TOOL.search(tool)) and not is_edit_tool(tool)
    if reads or _only_views(call.args):
        values = call.args.values() if isinstance(call.args, dict) else [call.args]
        named = any(isinstance(v, str) and "." in v[1:] and v in output for v in values)
        return named and "\n" not in output and _CANNOT_READ.search(output) is not None
    # An editor may show the text that it wrote, and a subagent's report may quote any error.
    return _OPENS_WITH_ERROR.match(output[:ENDS]) is not None
