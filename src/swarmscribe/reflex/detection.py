"""Noticing a loop, by rules over the digests of an agent's recent calls.

`summarize` reduces a call to a `CallSummary`, which `Recent.judge` compares with earlier ones.
`Attempts` is the way in: it does both for each call, and holds all that a reflex exports.
"""

import json
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from .._base.failures import FormatError, NewerFormatError
from .._base.text import import_later, lazy, one_line, sha256, visible, without_colour
from ..calls.call import UNKNOWN_FILE, ToolCall, as_text, is_edit_tool, runs_code
from .loops import Level, Loop, message

if TYPE_CHECKING:
    from ..calls.errors import reports_success, shows_success
    from ..calls.programs import Does
    from ..calls.shell import ShellCommand, is_path
    from .capabilities import is_destructive
else:  # Most of a hook's processes see neither a command nor a loop.
    import_later(globals(), "..calls.errors", "reports_success", "shows_success")
    import_later(globals(), "..calls.programs", "Does")
    import_later(globals(), "..calls.shell", "ShellCommand", "is_path")
    import_later(globals(), ".capabilities", "is_destructive")

_MORE_WHEN_APART = 2
"""An error that recurs among other results is a weaker sign, so it gets this many more repeats."""
_VARIED_CALLS = 8
"""Different calls may rightly have one result, so it takes this many in a row to get a warning."""


_MAX_FILES = 4
_ANY_FILE = "*"
"""Stands for the files of a call that does not name them, such as `git reset --hard`."""
_READ_LENGTH = 2000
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


class Limits(NamedTuple):
    """Those arguments of `Reflex` that its memory needs, with their defaults."""

    repeats: int = 3
    failures: int = 3
    polling: tuple[str, ...] = ()
    polling_repeats: int = 30
    max_cycles: int = 3

    @property
    def window(self) -> int:
        """How many calls to remember: enough to reach any limit in a loop that is 4 calls long."""
        return max(100, 4 * max(self.repeats, self.failures, self.polling_repeats))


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


class FoundLoop(NamedTuple):
    level: Level
    loop: Loop
    calls: int


class Recent:
    """The last calls, oldest first."""

    def __init__(self, window: int) -> None:
        self.calls: deque[CallSummary] = deque(maxlen=window)
        self._seen: Counter[object] = Counter()

    def add(self, call: CallSummary) -> None:
        if len(self.calls) == self.calls.maxlen:
            for key in _keys(self.calls[0]):
                self._seen[key] -= 1
                if not self._seen[key]:
                    self._seen.pop(key)
        self.calls.append(call)
        for key in _keys(call):
            self._seen[key] += 1

    def judge(self, call: CallSummary, limits: Limits) -> FoundLoop | None:
        """Remember a new call, and give the loop that it shows, if any."""
        if call.failed and call.action not in self._seen:
            # A new call that fails is no progress. An earlier call that now fails differently is.
            call = call._replace(useful=False)
        inverse = call.change.inverse
        if inverse and any(other.change.replacement == inverse for other in self.calls):
            call = call._replace(change=CallEdits(reverts=call.change.edits))
        self.add(call)
        count, limit = self._repeats(limits)
        if count > 1:
            self.calls[-1] = call._replace(repeats=count)
        if count >= limit:
            return FoundLoop(Level.TRIGGER, Loop.SAME_CALL, count)
        allowed = limits.polling_repeats if call.polling else limits.failures
        if call.failed and (failures := _same_errors(self.calls)) >= allowed:
            return FoundLoop(Level.TRIGGER, Loop.SAME_ERROR, failures)
        if (
            call.main_error
            and (failures := _lasting_errors(self.calls)) >= allowed + _MORE_WHEN_APART
        ):
            return FoundLoop(Level.TRIGGER, Loop.LASTING_ERROR, failures)
        reverts = max((_reverts_of(file, self.calls) for file in call.change.reverts), default=0)
        if reverts >= limits.repeats:
            return FoundLoop(Level.TRIGGER, Loop.REVERTS, reverts)
        often = not call.failed and self._seen[call.check, call.result] > limits.repeats
        if often and (outputs := _same_outputs(self.calls)) > limits.repeats:
            return FoundLoop(Level.TRIGGER, Loop.SAME_OUTPUT, outputs)
        if count == limit - 1 > 1:
            return FoundLoop(Level.WARN, Loop.SAME_CALL, count)
        if count == 1 and _same_results(self.calls) == _VARIED_CALLS:
            return FoundLoop(Level.WARN, Loop.SAME_RESULT, _VARIED_CALLS)
        return None

    def _repeats(self, limits: Limits) -> tuple[int, int]:
        """How often the last call was made with no progress between, and how often it may be."""
        call, count = self.calls[-1], 1
        polling, amid_polls, before = call.polling, False, 0
        for other in _earlier(self.calls) if self._seen[call.action] > 1 else ():
            if other.action == call.action:
                if other.result != call.result:
                    break
                count, polling = count + 1, polling or amid_polls
                before = before or other.repeats
            elif not call.failed:
                if other.useful and self._seen[other.action, other.result] == 1:
                    break
                amid_polls |= other.polling  # The sleep between two polls is part of the polling.
        else:
            count = max(count, before + 1)
        return count, limits.polling_repeats if polling else limits.repeats


def _same_errors(calls: Sequence[CallSummary]) -> int:
    """How many times in a row the last call's tool or verb has failed with the same error.

    Successful calls between two failures end the count, unless they include an edit, which was
    then a fix that did not work. A revert ends it too, as `_reverts_of` counts those.
    """
    call = calls[-1]
    count, succeeded, edited = 1, False, bool(call.change.edits)
    for other in _earlier(calls):
        if other.change.reverts:
            break
        if other.group == call.group and other.failed:
            if other.error != call.error or (succeeded and not (edited and call.main_error)):
                break
            count, succeeded, edited = count + 1, False, False
        elif other.group == call.group and (other.check or not other.change.edits):
            break
        succeeded |= not other.failed
        edited |= bool(other.change.edits)
    return count


def _lasting_errors(calls: Sequence[CallSummary]) -> int:
    """How often the last call's main error has come, with edits between, since its check passed."""
    call = calls[-1]
    count, edited = 1, bool(call.change.edits)
    for other in _earlier(calls):
        if (other.group, other.main_error) == (call.group, call.main_error):
            count, edited = count + edited, False
        elif not other.failed and (other.group, other.check) == (call.group, call.check):
            break
        edited |= bool(other.change.edits)
    return count


def _same_outputs(calls: Sequence[CallSummary]) -> int:
    """How many times in a row the last call's check has given one output, with edits between.

    The count is 1 unless some file was edited more than once. An agent that edits a different file
    each time is probably doing work that the check does not cover.
    """
    call = calls[-1]
    rounds, edits = list[set[str]](), set(call.change.edits)
    for other in _earlier(calls):
        if other.check == call.check:
            if other.result != call.result:
                break
            if edits:
                rounds.append(edits)
            edits = set()
        edits.update(other.change.edits)
    files = [file for edited in rounds for file in edited]
    return len(rounds) + 1 if len(files) > len(set(files)) else 1


def _same_results(calls: Sequence[CallSummary]) -> int:
    """How many calls in a row, of one tool or program and with no edit, have had one result."""
    last, count = calls[-1], 0
    for call in islice(reversed(calls), _VARIED_CALLS + 1):
        is_same = call.result == last.result and call.group == last.group
        if not is_same or call.polling or call.failed or call.change.edits:
            break
        count += 1
    return count


def _reverts_of(file: str, calls: Sequence[CallSummary]) -> int:
    """How often a file was reverted while a call was still failing, or 0 if it last was not.

    Once the failing call has passed, a revert only tidies up, or shows that a new test can fail.
    """
    count, counted, failing = 0, False, set[str]()
    for call in calls:
        if file in call.change.reverts or _ANY_FILE in call.change.reverts:
            count, counted, failing = count + bool(failing), bool(failing), set()
        elif call.failed:
            failing.add(call.group)
        elif call.check:
            failing.discard(call.group)
    return count if counted else 0


def _earlier(calls: Sequence[CallSummary]) -> Iterator[CallSummary]:
    """The calls before the last, newest first."""
    return islice(reversed(calls), 1, None)


def _keys(call: CallSummary) -> set[object]:
    """The keys under which a call is counted, so that most calls need no scan of earlier ones."""
    return {call.action, (call.action, call.result), (call.check or call.action, call.result)}


# Reducing a tool call to digests, which ignore what makes no difference.


def summarize(call: ToolCall, polling: tuple[str, ...]) -> tuple[str, CallSummary]:
    """The call's tool or main program, and what is remembered of it.

    `polling` holds the names that the user listed.
    """
    group = _main_program(call) if call.command else call.tool
    failed = call.failed or call.blocked
    error, main_error = _error_digests(call) if failed else ("", "")
    if failed and not _ran_code(call):
        main_error = ""
    change = _change_of(call)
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
        check="" if polls or (change.edits and not call.commands) else _check_of(call),
        change=change,
    )


def _ran_code(call: ToolCall) -> bool:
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


def _change_of(call: ToolCall) -> CallEdits:
    """The files that a call edits or reverts."""
    if call.blocked or (call.failed and not call.commands):
        return CallEdits()
    edited = call.edits
    if reverted := [path for command in call.commands for path in _restored(command)]:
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


def _argument_names(call: ToolCall) -> list[str]:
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
    if any(map(text.__contains__, "0123456789")):  # The pattern is slow to compile.
        text = _TIMES.sub("", text)
    # Padding and brackets come and go with the times that they surround.
    return _text_digest(text.replace(" ", "").replace("()", "").strip())


def _check_of(call: ToolCall) -> str:
    if call.command is None:
        return action_digest(call.tool, call.args, None) if runs_code(call.tool) else ""
    # The output of other commands, such as a build's, rightly stays the same when code is edited.
    shows_behaviour = (Does.RUN, Does.TEST, Does.SCRIPT, Does.CONNECT, Does.ASK, Does.SHELL)
    programs = [command.words for command in call.commands if command.does in shows_behaviour]
    return _text_digest(repr(programs)) if programs else ""


def _error_digests(call: ToolCall) -> tuple[str, str]:
    """A digest of all the reasons why a call failed, and a digest of the main one.

    Both leave out line numbers, and the call's own arguments, which an error often quotes. Both
    keep the failed tests, the files with errors and their counts, since a change there is progress.
    """
    ending = call.output[-_READ_LENGTH:].strip()
    errors = [error.line for error in call.errors]
    last, tally = ending.rpartition("\n")[2], _TALLY.findall(ending)
    places = sorted(test or file for test, file in _WHERE.findall(ending))
    names = _argument_names(call)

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
    kept = list(dict.fromkeys(names))[:_MAX_FILES]
    return tuple(
        _ANY_FILE if name in (UNKNOWN_FILE, ".", "") else _text_digest(name) for name in kept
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


# What is read from a shell's commands.

_BACKUP = r"(?i)[._-](?:bak|backup|orig|original|old|saved?)\b|~$"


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


def _restored(command: ShellCommand) -> list[str]:
    if command.does in (Does.COPY, Does.MOVE):
        paths = command.objects
        return paths[1:] if len(paths) == 2 and re.search(_BACKUP, paths[0]) else []
    if command.does is not Does.REVERT:
        return [UNKNOWN_FILE] * (command.does is Does.DESTROY and "--hard" in command.words)
    words = command.arguments
    if "--" in words:
        return list(words[words.index("--") + 1 :])
    # Without the two dashes, only its form tells a file from a branch or a commit.
    is_patch = command.program == "patch" or "apply" in words
    paths = [word for word in command.operands[1:] if word == "." or is_path(word)]
    return paths if paths and not is_patch else [UNKNOWN_FILE]


# Whether a loop that the counts suggest is real.

_DONE = lazy(
    r"(?i)\b(?:ok(?:ay)?|pass(?:ed|es|ing)?|success|done|complete[d]?|finished|valid|clean|good"
    r"|healthy|ready|built|compiled|generated|applied|patched|updated|modified|replaced|written"
    r"|wrote|saved|created|(?:re)?started|(?:re)?loaded|(?:re)?formatted|nothing to \w+)\b"
    r"|[✓✔√✅]|\[100%\]"
)
_WRONG_VALUE = lazy(r"(?i)\b(?:nan|undefined|wrong|incorrect|mismatch|not ok)\b")

_BY_OUTPUT = (Loop.SAME_OUTPUT, Loop.SAME_RESULT)


class Alarm(NamedTuple):
    """A loop that the model is told of. `Signal` is its public form, which needs attrs."""

    level: Level
    loop: Loop
    calls: int
    message: str


def _alarm_for(call: ToolCall, group: str, found: FoundLoop | None, limits: Limits) -> Alarm | None:
    """The alarm, if any, for a call to the tool or program `group`."""
    if call.blocked and not is_destructive(call):
        found = FoundLoop(Level.TRIGGER, Loop.REFUSED, 1)
    if found is None or (found.loop in _BY_OUTPUT and not _looks_wrong(call)):
        return None
    level, loop, count = found
    # Agents look at several files at once, so one wrong idea of the layout fails many calls.
    is_few = loop is Loop.SAME_ERROR and count < 2 * limits.failures
    if is_few and _is_a_wrong_guess(call):
        return None
    if loop is Loop.SAME_CALL and level is Level.TRIGGER and not call.text.strip():
        loop = Loop.NO_OUTPUT
    tool = one_line(visible(group or call.tool), 60)
    return Alarm(level, loop, count, message(loop, level, tool, count))


def _looks_wrong(call: ToolCall) -> bool:
    """Whether a successful call's output may be a wrong value, and is not a success message."""
    # A package manager echoes the script that it runs, after a ">" or a "$".
    ending = call.output[-_READ_LENGTH:].splitlines()
    lines = [line for line in ending if line.strip() and line[0] not in ">$"]
    if not lines or shows_success(call.output):
        return False
    is_done = _DONE.search(lines[-1]) or reports_success(lines[-1])
    return not is_done or _WRONG_VALUE.search(lines[-1]) is not None


def _is_a_wrong_guess(call: ToolCall) -> bool:
    """Whether a failed call only looked for a file, and its error names that file."""
    if is_edit_tool(call.tool) or _ran_code(call):
        return False
    return any(
        is_path(name) and name in call.output[:_READ_LENGTH] for name in _argument_names(call)
    )


# What a reflex remembers of one conversation, and its export.

STATE_FORMAT = 2

_MAX_KEPT = 256


class Attempts:
    """What a reflex remembers of one conversation: digests and counts, within fixed bounds."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self.recent = limits, Recent(limits.window)
        self.cycles, self.cap = 0, limits.max_cycles
        self._recoveries: dict[str, int] = {}
        """By the digest of each action that was tried, 1 if it failed and 0 otherwise."""
        self._patterns: dict[str, int] = {}

    def observe(
        self, call: ToolCall, lock: AbstractContextManager[object] | None = None
    ) -> Alarm | None:
        """Remember a call, and give the alarm if it shows a loop."""
        if call.was_stopped:
            return None
        group, summary = summarize(call, self._limits.polling)
        with lock or nullcontext():
            found = self.recent.judge(summary, self._limits)
        return _alarm_for(call, group, found, self._limits)

    def begin(self) -> tuple[int, int, frozenset[str], frozenset[str]]:
        """Count a new cycle, and return the fields of `EarlierCycles`."""
        self.cycles += 1
        failed = frozenset(key for key, has in self._recoveries.items() if has)
        return self.cycles, self.cap, failed, frozenset(self._recoveries)

    def end(self, tried: str, labels: Iterable[str], *, failed: bool, resolved: bool) -> int:
        """Record a finished cycle, and return how often its set of labels has now been seen.

        `tried` is the digest of its action, or empty if it took none.
        """
        if tried:
            _keep(self._recoveries, tried, int(failed))
        if resolved:
            self.recent = Recent(self._limits.window)
        pattern = " ".join(sorted(labels))
        _keep(self._patterns, pattern, self._patterns.get(pattern, 0) + 1)
        return self._patterns[pattern]

    def dumps(self) -> str:
        state = {
            "format": STATE_FORMAT,
            "calls": list(self.recent.calls),
            "cycles": self.cycles,
            "cap": self.cap,
            "recoveries": self._recoveries,
            "patterns": self._patterns,
        }
        return json.dumps(state, separators=(",", ":"))

    @classmethod
    def loads(cls, text: str, limits: Limits) -> Self:
        attempts = cls(limits)
        try:
            state = json.loads(text)
            if state["format"] > STATE_FORMAT:
                raise NewerFormatError("a later release exported this state: upgrade swarmscribe")
            if state["format"] < STATE_FORMAT:
                raise ValueError("its format is no longer read, so start a new Reflex")
            for row in state["calls"]:
                attempts.recent.add(_call(row))
            attempts.cycles, attempts.cap = int(state["cycles"]), int(state["cap"])
            for name, counts in (
                ("recoveries", attempts._recoveries),
                ("patterns", attempts._patterns),
            ):
                for key, count in dict(state[name]).items():
                    _keep(counts, key, int(count))
        except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
            raise FormatError(f"this is not what Reflex.export gives: {error!r:.100}") from None
        return attempts


def _call(row: list[Any]) -> CallSummary:
    action, group, result, failed, polling, useful, repeats, error, main_error, check, changed = row
    edits, reverts, replacement, inverse = changed
    edits, reverts = (tuple(map(str, files[:_MAX_FILES])) for files in (edits, reverts))
    change = CallEdits(edits, reverts, str(replacement), str(inverse))
    flags = bool(failed), bool(polling), bool(useful)
    digests = str(error), str(main_error), str(check)
    return CallSummary(str(action), str(group), str(result), *flags, int(repeats), *digests, change)


def _keep(counts: dict[str, int], key: str, count: int) -> None:
    counts[key] = count
    if len(counts) > _MAX_KEPT:
        del counts[next(iter(counts))]
