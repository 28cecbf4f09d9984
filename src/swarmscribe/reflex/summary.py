"""Reducing a tool call to the digests and flags that the triggers read. Pure functions."""

import re
from collections.abc import Mapping

from .._base.text import one_line
from ..calls.call import ToolCall
from ..calls.shell import Simple, simple_commands
from . import commands
from .detection import Call
from .digests import action_digest, digest, result_digest
from .reverts import change_of

_IDLING = re.compile(r"(?i)sleep|think|todo|(^|_)wait(_|$)")
_RUNNING_TOOL = r"(?i)(?<![a-z])(?:run|exec|eval|test|i?python|repl(?!a)|query|sql|curl|http)"

# The tools with which coding agents wait for a background job, without case and underscores.
_HOST_POLLING = frozenset(
    {"bashoutput", "taskoutput", "agentoutput", "agentoutputtool"}  # Claude Code
    | {"writestdin", "wait", "waitagent"}  # Codex
    | {"readbackgroundoutput", "listbackgroundprocesses"}  # Gemini CLI
    | {"backgroundoutput", "ptyread", "taskstatus"}  # OpenCode and its plugins
    | {"await", "awaitshell", "awaittask", "shelloutput"}  # Cursor
    | {"readbash", "readpowershell", "readshell", "readagent", "getterminaloutput"}  # Copilot
    | {"commandstatus", "readterminal", "readprocessoutput", "getprocessoutput"}  # Other hosts
)


def summarize(call: ToolCall, polling: tuple[str, ...]) -> tuple[str, Call]:
    """The call's tool or shell verb, and what is remembered of it.

    `polling` holds the names that the user listed.
    """
    parts = simple_commands(call.command) if call.command else ()
    group = commands.verb(parts) if call.command else call.tool
    failed, error, main_error = call.failed or call.blocked, "", ""
    if failed:
        from .outputs import error_digests, found_nothing

        failed = call.blocked or not found_nothing(call, parts)
        if failed:
            error, main_error = error_digests(call, parts)
    change = change_of(call, parts)
    listed = bool(polling) and _is_listed(call, group, polling)
    polls = listed or (not (failed or call.command) and _is_hosts_poll(call))
    return group, Call(
        action=action_digest(call.tool, call.args, call.command),
        group=digest(group),
        result=result_digest(call.text),
        failed=failed,
        polling=polls,
        useful=not _IDLING.search(group),
        error=error,
        main_error=main_error,
        check="" if polls or (change.edits and not parts) else _check(call, parts),
        change=change,
    )


def looks_wrong(call: ToolCall) -> bool:
    """Whether a successful call's output may be a wrong value, and is not a success message."""
    from .outputs import is_reassuring

    return not is_reassuring(call.output)


def _check(call: ToolCall, parts: tuple[Simple, ...]) -> str:
    if call.command is None:
        runs = re.search(_RUNNING_TOOL, call.tool)
        return action_digest(call.tool, call.args, None) if runs else ""
    programs = [part.words for part in parts if commands.shows_behaviour(part)]
    return digest(repr(programs)) if programs else ""


def _is_listed(call: ToolCall, group: str, polling: tuple[str, ...]) -> bool:
    return any(
        name in (call.tool, group) or f"{one_line(call.command or '')} ".startswith(f"{name} ")
        for name in polling
    )


def _is_hosts_poll(call: ToolCall) -> bool:
    if call.command == "" and call.tool == "execute_bash":  # OpenHands polls by an empty command.
        return True
    name = call.tool.rpartition("__")[2].rpartition(".")[2]
    if name.lower().replace("_", "").replace("-", "") not in _HOST_POLLING:
        return False
    # Codex polls by writing nothing to the job's input. Writing something is an ordinary call.
    return not (isinstance(call.args, Mapping) and call.args.get("chars"))
