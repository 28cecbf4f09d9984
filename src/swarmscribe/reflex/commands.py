"""What the reflex needs to know of a shell's commands."""

import re
from collections.abc import Sequence

from ..calls.call import UNKNOWN_FILE, ToolCall
from ..calls.programs import Does
from ..calls.shell import ShellCommand, is_path

# The output of other commands, such as a build's, rightly stays the same when code is edited.
_SHOWS_BEHAVIOUR = frozenset({Does.RUN, Does.TEST, Does.SCRIPT, Does.CONNECT, Does.ASK, Does.SHELL})
_BACKUP = r"(?i)[._-](?:bak|backup|orig|original|old|saved?)\b|~$"


def main_program(call: ToolCall) -> str:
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


def restored(command: ShellCommand) -> list[str]:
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


def showing_behaviour(commands: Sequence[ShellCommand]) -> list[tuple[str, ...]]:
    """The words of the commands whose output shows how the code behaves."""
    return [command.words for command in commands if command.does in _SHOWS_BEHAVIOUR]
