"""Deciding whether a call failed, when its exit code is missing or misleading."""

import re

from .._base.patterns import lazy
from .call import ToolCall
from .edits import is_edit_tool
from .errors import ends_in_success, shows_failure
from .shell import Simple, simple_commands, unquoted

_READ_TOOL = lazy(
    r"(?i)read|view|open|grep|glob|search|find|list|fetch|show|diff|blame|todo|think|skill"
    r"|(?:^|_)(?:ls|cat|logs?|tail|head)(?:_|$)|file_?content|get_?file"
)
_CANNOT_READ = lazy(
    r"(?i)no such file|not found|not exist|permission denied|is a directory|cannot (?:open|access)"
)
_OPENS_WITH_ERROR = lazy(
    r"(?i)\W*(?:tool_use_)?(?:\w*error|fatal|failed|no replacement|string to replace not found)\b"
)
_STATED_CODE = lazy(
    r"(?im)^\W{0,2}(?:(?:process|command) )?(?:exit(?:ed with)?[ _](?:code|status)|returncode)"
    r"[>:= ]+(-?\d+)(?:</\w+>|\W{0,2})$"
)
_ANSWERS_BY_STATUS = frozenset(
    """grep egrep fgrep zgrep rg ag ack pgrep pidof lsof which command type diff cmp test
    [""".split()  # noqa: SIM905
)
_PRINTS_FILES = frozenset({"cat", "head", "tail", "sed", "grep"})
_ENDS = 300


def has_failed(call: ToolCall, error: bool | None) -> bool:
    """Whether a call failed. `error` is the host's own verdict, or None if it does not know."""
    if call.command is None or is_edit_tool(call.tool):
        return _tool_failed(call) if error is None else error
    parts = simple_commands(call.command)
    if not any(part.does_work for part in parts):
        return _complains(parts, call.output) or bool(error and not _only_answers(parts))
    if error is None and (stated := _STATED_CODE.search(_ends(call.output))):
        error = stated[1] != "0"
    if error and not _only_answers(parts):
        return True
    if error is False and all(part.joiner in ("", "&&") for part in parts):
        return False
    return not _ends_by_reading(parts) and shows_failure(call.output)


def is_unknown(call: ToolCall) -> bool:
    """Whether a command ran a program, and nothing shows if that failed or succeeded."""
    if call.has_status or call.failed or not call.command or is_edit_tool(call.tool):
        return False
    if _STATED_CODE.search(_ends(call.output)) or ends_in_success(call.output):
        return False
    return any(part.does_work for part in simple_commands(call.command))


def _ends_by_reading(parts: tuple[Simple, ...]) -> bool:
    """Whether a command line ends by printing a file that it did not write.

    An error in such a file says nothing about whether the command failed.
    """
    *others, last = parts
    if last.joiner == "|" or last.writes or last.program not in _PRINTS_FILES:
        return False
    return not any(unquoted(last.words[-1]) in (*part.writes, *part.words) for part in others)


def _ends(output: str) -> str:
    return output if len(output) < 2 * _ENDS else f"{output[:_ENDS]}…\n…{output[-_ENDS:]}"


def _only_answers(parts: tuple[Simple, ...]) -> bool:
    """Whether the exit code is that of a search or a comparison, for which 1 only means "no"."""
    words = [word for word in parts[-1].words if word[0] != "-"] if parts else []
    through = words[:1] in (["git"], ["xargs"])
    return bool(words) and (words[-len(words) + through :][0] in _ANSWERS_BY_STATUS)


def _complains(parts: tuple[Simple, ...], output: str) -> bool:
    """Whether a program that only reads reports an error of its own, at the start."""
    first = output.lstrip()[:_ENDS].partition("\n")[0]
    for part in parts:
        if re.match(
            rf"(?:\S*sh: (?:line )?(?:\d+: )?)?(?:\S*/)?{re.escape(part.program)}: ", first
        ):
            return part.program not in ("echo", "")
        if part.program == "git" and first.startswith("fatal: "):
            return True
    return False


def _tool_failed(call: ToolCall) -> bool:
    output = call.output.strip()
    if is_edit_tool(call.tool):  # An editor may show the text that it wrote.
        return _OPENS_WITH_ERROR.match(output) is not None and not _views(call)
    if _READ_TOOL.search(call.tool):
        values = call.args.values() if isinstance(call.args, dict) else [call.args]
        named = any(isinstance(v, str) and "." in v[1:] and v in output for v in values)
        return named and "\n" not in output and _CANNOT_READ.search(output) is not None
    return shows_failure(output)


def _views(call: ToolCall) -> bool:
    return isinstance(call.args, dict) and call.args.get("command") in ("view", "read")
