"""Which files a tool call changes, and which it puts back as they were. Pure functions."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..calls.arguments import is_path
from ..calls.call import ToolCall
from ..calls.commands import ShellCommand
from ..calls.edits import UNKNOWN_FILE
from ..calls.programs import Does
from .digests import digest

MAX_FILES = 4
ANY_FILE = "*"
"""Stands for the files of a call that does not name them, such as `git reset --hard`."""

_BACKUP = r"(?i)[._-](?:bak|backup|orig|original|old|saved?)\b|~$"
_OLD_KEYS = ("old", "old_string", "old_str", "oldString", "old_text", "oldText", "search")
_NEW_KEYS = ("new", "new_string", "new_str", "newString", "new_text", "newText", "replace")


class Change(NamedTuple):
    """What a call does to files. Each file is the digest of its name."""

    edits: tuple[str, ...] = ()
    reverts: tuple[str, ...] = ()
    replacement: str = ""
    """The digest of the old and the new text, if an editor replaced one with the other."""
    inverse: str = ""
    """The `replacement` of the edit that this one would undo."""


_NO_CHANGE = Change()


def change_of(call: ToolCall) -> Change:
    """The files that a call edits or reverts."""
    if call.blocked or (call.failed and not call.commands):
        return _NO_CHANGE
    edited = call.edits
    reverted = [path for command in call.commands for path in _restored(command)]
    if reverted:
        return Change(_digests(p for p in edited if p != UNKNOWN_FILE), _digests(reverted))
    if not edited:
        return _NO_CHANGE
    args = call.args if isinstance(call.args, Mapping) else {}
    if args.get("command") == "undo_edit" or "undo" in call.tool.lower():
        return Change(reverts=_digests(edited))
    old, new = ([args[key] for key in keys if key in args] for keys in (_OLD_KEYS, _NEW_KEYS))
    if not (old and new):
        return Change(_digests(edited))
    forward, back = digest(repr((edited, old, new))), digest(repr((edited, new, old)))
    return Change(_digests(edited), (), forward, back)


def _digests(paths: Iterable[str]) -> tuple[str, ...]:
    """Digest each file's base name, since calls may mix relative and absolute paths."""
    names = (re.split(r"[/\\]", path)[-1] for path in paths)
    kept = list(dict.fromkeys(names))[:MAX_FILES]
    return tuple(ANY_FILE if name in (UNKNOWN_FILE, ".", "") else digest(name) for name in kept)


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
