"""Reducing a tool call to digests, which ignore what makes no difference."""

import re
from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import NamedTuple

from .._base.text import lazy, one_line, sha256, without_colour
from ..calls.call import UNKNOWN_FILE, ToolCall, as_text, runs_code

MAX_FILES = 4
ANY_FILE = "*"
"""Stands for the files of a call that does not name them, such as `git reset --hard`."""
READ_LENGTH = 2000
"""How many characters of an output, at one end, the rules read."""
_MAX_NAMES = 40
_MAX_NAME = 200

# The arguments in which a model explains a command. Their wording changes from call to call.
_REMARKS = frozenset({"description", "explanation", "justification"})
_OLD_KEYS = ("old", "old_string", "old_str", "oldString", "old_text", "oldText", "search")
_NEW_KEYS = ("new", "new_string", "new_str", "newString", "new_text", "newText", "replace")

_IDLING = lazy(r"(?i)sleep|think|todo|(^|_)wait(_|$)")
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

_HERE = lazy(r"(?<=/)(?:\./)++|(?<=/)\.(?!\S)")
"""The steps of a path that stay in the same folder."""

_CLOCK = r":[0-5]\d(?::\d\d)?(?:[.,]\d++)?(?:Z|[+-]\d\d:?\d\d| ?[AP]M)?"
_UNIT = (
    r" ?(?:[nµum]s|(?:milli|micro|nano)?seconds?|m?secs?|minutes?|mins?|hours?|hrs?|days?|[smhd])"
    r"(?![A-Za-z])"
)
# Every branch starts after one digit, which lets the engine skip from number to number.
_TIMES = lazy(
    r"[0-9](?<![0-9A-Za-z_.].)(?=[0-9.,]*+ ?+[-/:TZnµumshd]|[0-9.]{4})(?:"
    rf"\d\d\d[-/]\d\d[-/]\d\d(?:[T _]\d\d(?:{_CLOCK}|(?:[-_]\d++){{2,3}}Z?))?"
    r"|\d?[/.]\d\d?[/.]20\d\d\b"
    r"|\d{7}T\d{6}Z?"
    rf"|\d?(?=:\d\d:\d\d\b){_CLOCK}"
    # Something like 12:34 may be a line and a column, and not a time.
    rf"|(?<!:\d)\d?{_CLOCK}(?![\d:]|\s++(?:error|warning))"
    rf"|\d*+(?:[.,]\d++)?{_UNIT}(?:,? ?\d++(?:\.\d++)?{_UNIT})*+(?!\d)"
    r"|\d(?<=1[5-9]|2[01])\d{8}(?:\d{3}){0,3}(?:\.\d++)?\b(?! ?(?:bytes|B\b|/)))",
    re.ASCII,
)
# A bare number is a time where one of these stands before it.
_TIME_AFTER = {
    key: lazy(
        key + r"(?:_?(?:[mM]s|[mM]illis|[sS]ec)[a-z]*+|_s|s?(?<=secs)|onds|stamp)?"
        r"\\?[\"']?[ :=]{1,3}[\"']?\d[\d.]*+(?:e-\d++)?(?![-:/\w]| ?[a-zµ]+s\b)"
    )
    for key in (
        *("elapsed", "Elapsed", "duration", "Duration", "took", "Took", "latency", "time", "Time"),
        *("_ms", "_sec", "Seconds", "Millis"),
    )
}
# Each starts with fixed text, which is quick to look for.
_NOISE = {" at 0x": "[0-9a-fA-F]++", "/pytest-": r"\d++", "/tmp/tmp": r"[\w.]++", "===": "=*+"}

_TALLY = lazy(
    r"(?i)\b\d+ (?:tests? )?(?:fail|pass|error|problem|offen[cs]e)|(?:fail|pass|error)\w*[:= ] *\d+"
)
# The name of a test that failed, or a file's name before a line number.
_WHERE = lazy(
    r"(?m)^[^\w\n]*(?:FAIL(?:ED)?:?|[✕●]|not ok \d+) +(\S.{0,200}?)(?= - | \(|$)"
    r"|(?<![\w.-])([\w-]++\.[a-z]{1,5})[:(]\d"
)
_LINE_NUMBER = lazy(r"(?<=\w)(?::\d+)+|(?<=\w)\(\d+,\d+\)|\bline \d+")


class CallEdits(NamedTuple):
    """What a call does to files. Each file is the digest of its name."""

    edits: tuple[str, ...] = ()
    reverts: tuple[str, ...] = ()
    replacement: str = ""
    """The digest of the old and the new text, if an editor replaced one with the other."""
    inverse: str = ""
    """The `replacement` of the edit that this one would undo."""


class CallSummary(NamedTuple):
    """What is remembered of a tool call: digests and flags, and none of its text."""

    action: str
    """The digest of the tool and its arguments."""
    group: str
    """The digest of the tool's name or, for a shell call, of its main program."""
    result: str
    failed: bool
    polling: bool
    useful: bool
    """Whether the call counts as progress, provided no other has the same action and result."""
    repeats: int = 1
    """Its repeat count when it was made, so that a long poll's count outlives the window."""
    error: str = ""
    """A digest of all the reasons why the call failed. It is empty if the call succeeded."""
    main_error: str = ""
    """A digest of its main error, which may stay the same while the other errors change.

    It is empty if the call ran no code, since no edit is then an attempt to mend the error.
    """
    check: str = ""
    """A digest of the programs that the call ran to see how the code behaves, if any."""
    change: CallEdits = CallEdits()


# Reading one tool call.


def summarize(call: ToolCall, polling: tuple[str, ...]) -> tuple[str, CallSummary]:
    """The call's tool or main program, and what is remembered of it.

    `polling` holds the names that the user listed.
    """
    group, reverted, programs = call.tool, list[str](), list[tuple[str, ...]]()
    if call.command:
        # Most of a hook's processes see no command, and are spared this import.
        from .commands import main_program, restored, showing_behaviour

        group, programs = main_program(call), showing_behaviour(call.commands)
        reverted = [path for command in call.commands for path in restored(command)]
    failed = call.failed or call.blocked
    error, main_error = _error_digests(call) if failed else ("", "")
    if failed and not ran_code(call):
        main_error = ""
    change = _change_of(call, reverted)
    listed = bool(polling) and _is_listed(call, group, polling)
    polls = listed or (not (failed or call.command) and _is_hosts_poll(call))
    return group, CallSummary(
        action=action_digest(call.tool, call.args, call.command),
        group=_text_digest(group),
        result=_result_digest(call.text),
        failed=failed,
        polling=polls,
        useful=not _IDLING.search(group),
        error=error,
        main_error=main_error,
        check="" if polls or (change.edits and not call.commands) else _check_of(call, programs),
        change=change,
    )


def ran_code(call: ToolCall) -> bool:
    return runs_code(call.tool) if call.command is None else call.does_work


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


def _change_of(call: ToolCall, reverted: list[str]) -> CallEdits:
    """The files that a call edits or reverts."""
    if call.blocked or (call.failed and not call.commands):
        return CallEdits()
    edited = call.edits
    if reverted:
        return CallEdits(
            _file_digests(p for p in edited if p != UNKNOWN_FILE), _file_digests(reverted)
        )
    if not edited:
        return CallEdits()
    args = call.args if isinstance(call.args, Mapping) else {}
    if args.get("command") == "undo_edit" or "undo" in call.tool.lower():
        return CallEdits(reverts=_file_digests(edited))
    old, new = ([args[key] for key in keys if key in args] for keys in (_OLD_KEYS, _NEW_KEYS))
    if not (old and new):
        return CallEdits(_file_digests(edited))
    forward, back = _text_digest(repr((edited, old, new))), _text_digest(repr((edited, new, old)))
    return CallEdits(_file_digests(edited), (), forward, back)


def argument_names(call: ToolCall) -> list[str]:
    """The call's arguments and their pieces, longest first."""
    if call.commands:
        words = [word for command in call.commands for word in command.words]
    else:
        values = call.args.values() if isinstance(call.args, Mapping) else [call.args]
        words = [str(value) for value in values if isinstance(value, str | int)]
    words = [word for word in words if len(word) <= _MAX_NAME][-_MAX_NAMES:]
    pieces = [piece for word in words for piece in re.split(r"[/\\=@:]+", word)]
    return sorted({*words, *pieces} - {""}, key=lambda name: (-len(name), name))


def action_digest(tool: str, args: object, command: str | None) -> str:
    if command is not None and isinstance(args, Mapping):
        args = {key: value for key, value in args.items() if key not in _REMARKS}
    return _text_digest(f"{tool.strip()}\0{_tidied(args)!r}")


def _result_digest(text: str) -> str:
    text = without_colour(text)
    for start, rest in _NOISE.items():
        if start in text:
            text = re.sub(start + rest, "", text)
    for key, time in _TIME_AFTER.items():
        if key in text:
            text = time.sub(key, text)
    if any(map(text.__contains__, "0123456789")):
        text = _TIMES.sub("", text)
    # Padding and brackets come and go with the times that they surround.
    return _text_digest(text.replace(" ", "").replace("()", "").strip())


def _check_of(call: ToolCall, programs: list[tuple[str, ...]]) -> str:
    if call.command is None:
        return action_digest(call.tool, call.args, None) if runs_code(call.tool) else ""
    return _text_digest(repr(programs)) if programs else ""


def _error_digests(call: ToolCall) -> tuple[str, str]:
    """A digest of all the reasons why a call failed, and a digest of the main one.

    Both leave out line numbers, and the call's own arguments, which an error often quotes. Both
    keep the failed tests, the files with errors and their counts, since a change there is progress.
    """
    ending = call.output[-READ_LENGTH:].strip()
    errors = [error.line for error in call.errors]
    last, tally = ending.rpartition("\n")[2], _TALLY.findall(ending)
    places = sorted(test or file for test, file in _WHERE.findall(ending))
    names = argument_names(call)

    def without_names(*lines: str) -> str:
        text = _LINE_NUMBER.sub("", "\n".join(lines))
        for name in names:
            if name in text:
                text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "", text)
        return _result_digest("\n".join([text, *tally]))

    return without_names(*errors, *places, last), without_names(*(errors[:1] or [last]), *places)


def _file_digests(paths: Iterable[str]) -> tuple[str, ...]:
    """Digest each file's base name, since calls may mix relative and absolute paths."""
    names = (path.replace("\\", "/").rpartition("/")[2] for path in paths)
    kept = list(dict.fromkeys(names))[:MAX_FILES]
    return tuple(
        ANY_FILE if name in (UNKNOWN_FILE, ".", "") else _text_digest(name) for name in kept
    )


def _text_digest(text: str) -> str:
    """Exported states hold these digests, so `_base.text.digest`, which differs, cannot serve."""
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def _tidied(value: object) -> object:
    if isinstance(value, str):
        if "\n" not in (value := value.strip()):
            value = _HERE.sub("", value) if "./" in value or "/." in value else value
            return " ".join(value.split())
        return "\n".join([line.rstrip() for line in value.splitlines()])  # Indentation counts.
    if isinstance(value, int | float | None):
        return value
    if isinstance(value, Mapping):
        pairs = [(str(key).strip(), _tidied(item)) for key, item in value.items()]
        return dict(sorted(pairs, key=itemgetter(0)))
    if isinstance(value, list | tuple):
        return [_tidied(item) for item in value]
    return as_text(value)
