"""What a shell's commands did: the files that they edited, and how they ended."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import dropwhile, pairwise

from .._base.text import lazy
from .call import ENDS, IN_PATCH, SIGINT, UNKNOWN_FILE, CallOutcome, ToolCall, ends_of
from .errors import ends_in_complaint, ends_in_success, shows_failure, shows_success
from .powershell import commands_in_any_shell
from .programs import Does, cmdlets
from .shell import CHECKS, ShellCommand, is_source, last_pipe, placed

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
        return IN_PATCH.findall(editor.input or "\n".join(operands)) or operands[:1]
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


def edits_of(commands: Sequence[ShellCommand]) -> tuple[str, ...]:
    """The files that a command line edits, from the folder in which it began."""
    return tuple(
        file if file == UNKNOWN_FILE else placed(file, part.folder)
        for before, part in zip((None, *commands), commands, strict=False)
        for file in _edited_by(part, before)
    )


def _edited_by(command: ShellCommand, before: ShellCommand | None) -> Iterator[str]:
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


def outcome_of(call: ToolCall, error: bool | None) -> CallOutcome:
    """How a shell's call ended. `error` is the host's verdict, where known."""
    # What runs in `out=$(make)` counts as a command before it.
    commands = [each for command in call.commands for each in (*command.inner, command)]
    # The exit code 1 of a search or a comparison is only its answer "no".
    is_an_answer = bool(commands) and commands[-1].does is Does.SEARCH
    if not any(command.does_work for command in commands):
        is_an_answer |= any(c.does is Does.SEARCH for c in commands) and not call.output.strip()
        has_failed = (error and not is_an_answer) or _complains(commands, call.output)
        return CallOutcome.FAILED if has_failed else CallOutcome.PASSED
    if error is None and (stated := _STATED_CODE.search(ends_of(call.output))):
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
        return CallOutcome.CANCELLED if echoed[-1] in SIGINT else CallOutcome.FAILED
    if len(echoed) >= len(working):
        return CallOutcome.PASSED
    has_a_script = any(command.does in (Does.RUN, Does.SCRIPT) for command in working)
    if not _ends_by_reading(commands) and shows_failure(
        output, of_several=len(working) > 1, of_a_script=has_a_script
    ):
        return CallOutcome.FAILED
    if echoed or (shows_success(output) if has_status else ends_in_success(output)):
        return CallOutcome.PASSED
    if working[-1].does is Does.TEST and _ASKS_FOR_A_COMMAND.search(output[-ENDS * 10 :]):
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
        label, *rest = _STATUS.split(" ".join(command.arguments)[:ENDS])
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
    first, last = output[:ENDS].lstrip().partition("\n")[0], output[-ENDS:].rstrip()
    if last.endswith(": command not found") and any(f" {c.program}: c" in last for c in commands):
        return True
    if ": " not in first or first.endswith("binary file matches"):
        return False
    said = re.sub(r"^\S*sh: (?:line )?(?:\d+: )?", "", first).partition(": ")[0].rpartition("/")[2]
    programs = {command.program for command in commands} - {"echo", ""}
    return said in programs or (said == "fatal" and "git" in programs)


def with_commands(call: ToolCall) -> ToolCall:
    """A shell's call with its command line parsed."""
    return call._replace(commands=commands_in_any_shell(call.command or "", folder_of(call.args)))


def in_folder(call: ToolCall, folder: str) -> ToolCall:
    """A shell's call with the folder that it started in, unless its arguments already give one."""
    if not (call.command and isinstance(call.args, Mapping)) or folder_of(call.args) != ".":
        return call
    commands = commands_in_any_shell(call.command, folder)
    return call._replace(args={**call.args, "cwd": folder}, commands=commands)


def folder_of(args: object) -> str:
    """The folder in which a shell tool was told to start."""
    given = (args[key] for key in _FOLDER_KEYS if key in args) if isinstance(args, Mapping) else ()
    return next((placed(path, ".") for path in given if isinstance(path, str)), ".")
