"""Reducing a tool call to the digests and flags that the triggers read. Pure functions."""

import re
from collections.abc import Mapping

from .._base.patterns import lazy
from .._base.text import one_line
from ..calls.arguments import is_path
from ..calls.call import ToolCall
from ..calls.edits import is_edit_tool
from ..calls.errors import reports_success, shows_success
from ..calls.outcome import runs_code
from ..calls.programs import Does
from .detection import Call
from .digests import action_digest, digest, result_digest
from .reverts import change_of

_MAX_NAMES = 40
_MAX_NAME = 200
_END = 2000

_IDLING = re.compile(r"(?i)sleep|think|todo|(^|_)wait(_|$)")
# The output of other commands, such as a build's, rightly stays the same when code is edited.
_SHOWS_BEHAVIOUR = frozenset({Does.RUN, Does.TEST, Does.SCRIPT, Does.CONNECT, Does.ASK, Does.SHELL})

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

_TALLY = lazy(
    r"(?i)\b\d+ (?:tests? )?(?:fail|pass|error|problem|offen[cs]e)|(?:fail|pass|error)\w*[:= ] *\d+"
)
# The name of a test that failed, or a file's name before a line number.
_WHERE = lazy(
    r"(?m)^[^\w\n]*(?:FAIL(?:ED)?:?|[✕●]|not ok \d+) +(\S.{0,200}?)(?= - | \(|$)"
    r"|(?<![\w.-])([\w-]++\.[a-z]{1,5})[:(]\d"
)
_LINE_NUMBER = lazy(r"(?<=\w)(?::\d+)+|(?<=\w)\(\d+,\d+\)|\bline \d+")
_DONE = lazy(
    r"(?i)\b(?:ok(?:ay)?|pass(?:ed|es|ing)?|success|done|complete[d]?|finished|valid|clean|good"
    r"|healthy|ready|built|compiled|generated|applied|patched|updated|modified|replaced|written"
    r"|wrote|saved|created|(?:re)?started|(?:re)?loaded|(?:re)?formatted|nothing to \w+)\b"
    r"|[✓✔√✅]|\[100%\]"
)
_WRONG_VALUE = lazy(r"(?i)\b(?:nan|undefined|wrong|incorrect|mismatch|not ok)\b")


def summarize(call: ToolCall, polling: tuple[str, ...]) -> tuple[str, Call]:
    """The call's tool or main program, and what is remembered of it.

    `polling` holds the names that the user listed.
    """
    group = _main_program(call) if call.command else call.tool
    failed = call.failed or call.blocked
    error, main_error = _error_digests(call) if failed else ("", "")
    if failed and not _runs_code(call):
        main_error = ""
    change = change_of(call)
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
        check="" if polls or (change.edits and not call.commands) else _check(call),
        change=change,
    )


def looks_wrong(call: ToolCall) -> bool:
    """Whether a successful call's output may be a wrong value, and is not a success message."""
    # A package manager echoes the script that it runs, after a ">" or a "$".
    ending = call.output[-_END:].splitlines()
    lines = [line for line in ending if line.strip() and line[0] not in ">$"]
    if not lines or shows_success(call.output):
        return False
    is_done = _DONE.search(lines[-1]) or reports_success(lines[-1])
    return not is_done or _WRONG_VALUE.search(lines[-1]) is not None


def is_a_wrong_guess(call: ToolCall) -> bool:
    """Whether a failed call only looked for a file, and its error names that file."""
    if is_edit_tool(call.tool) or _runs_code(call):
        return False
    return any(is_path(name) and name in call.output[:_END] for name in _names(call))


def _runs_code(call: ToolCall) -> bool:
    return runs_code(call.tool) if call.command is None else call.does_work


def _main_program(call: ToolCall) -> str:
    """The program that does the work, as it was typed: `python` in `cd app && python a.py`."""
    for command in call.commands:
        # In `cat > a.py <<EOF` and `sed -i`, before another program, the work is that program's.
        is_an_edit = command.does is Does.EDIT or (command.only_reads and command.writes)
        is_last = command is call.commands[-1]
        is_idle = command.does is Does.PREPARE or command.program == "sleep"
        if not is_idle and (is_last or not is_an_edit):
            start = command.start if Does.ELEVATE in command.launchers else 0
            return command.words[start].rpartition("/")[2]
    return call.commands[0].program if call.commands else ""


def _check(call: ToolCall) -> str:
    if call.command is None:
        return action_digest(call.tool, call.args, None) if runs_code(call.tool) else ""
    programs = [command.words for command in call.commands if command.does in _SHOWS_BEHAVIOUR]
    return digest(repr(programs)) if programs else ""


def _error_digests(call: ToolCall) -> tuple[str, str]:
    """A digest of all the reasons why a call failed, and a digest of the main one.

    Both leave out line numbers, and the call's own arguments, which an error often quotes. Both
    keep the failed tests, the files with errors and their counts, since a change there is progress.
    """
    ending = call.output[-_END:].strip()
    errors = [error.line for error in call.errors]
    last, tally = ending.rpartition("\n")[2], _TALLY.findall(ending)
    places = sorted(test or file for test, file in _WHERE.findall(ending))
    names = _names(call)

    def without_names(*lines: str) -> str:
        text = _LINE_NUMBER.sub("", "\n".join(lines))
        for name in names:
            if name in text:
                text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "", text)
        return result_digest("\n".join([text, *tally]))

    return without_names(*errors, *places, last), without_names(*(errors[:1] or [last]), *places)


def _names(call: ToolCall) -> list[str]:
    """The call's arguments and their pieces, longest first."""
    if call.commands:
        words = [word for command in call.commands for word in command.words]
    else:
        values = call.args.values() if isinstance(call.args, Mapping) else [call.args]
        words = [str(value) for value in values if isinstance(value, str | int)]
    words = [word for word in words if len(word) <= _MAX_NAME][-_MAX_NAMES:]
    pieces = [piece for word in words for piece in re.split(r"[/\\=@:]+", word)]
    return sorted({*words, *pieces} - {""}, key=lambda name: (-len(name), name))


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
