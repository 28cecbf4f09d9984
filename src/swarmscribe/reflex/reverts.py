"""Which files a tool call changes, and which it puts back as they were. Pure functions."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..calls.call import ToolCall
from ..calls.edits import UNKNOWN_FILE
from ..calls.shell import Simple, unquoted
from .digests import digest

MAX_FILES = 4
ANY_FILE = "*"
"""Stands for the files of a call that does not name them, such as `git reset --hard`."""

_MAY_REVERT = frozenset({"git", "hg", "svn", "jj", "patch", "cp", "mv"})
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


def change_of(call: ToolCall, parts: tuple[Simple, ...]) -> Change:
    """The files that a call edits or reverts. `parts` are the commands in its command line."""
    if call.blocked or (call.failed and not parts):
        return _NO_CHANGE
    edited = call.edits
    reverted = [path for part in parts if part.program in _MAY_REVERT for path in _restored(part)]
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


def _restored(part: Simple) -> list[str]:
    words = [unquoted(word) for word in part.words[1:]]
    if part.program == "git" and words[:1] == ["-C"]:
        words = words[2:]
    operands = [word for word in words if not word.startswith("-")]
    if part.program in ("cp", "mv"):
        from_backup = len(operands) == 2 and re.search(_BACKUP, operands[0])
        return operands[1:] if from_backup else []
    if part.program == "patch" or operands[:1] == ["apply"]:
        return [UNKNOWN_FILE] if {"-R", "--reverse"}.intersection(words) else []
    verb, paths = "".join(operands[:1]), operands[1:]
    if verb == "checkout" and part.program == "git":
        if "--" in words:
            return words[words.index("--") + 1 :]
        if {"-b", "-B", "--ours", "--theirs"}.intersection(words):
            return []
        # Without the two dashes, only its extension tells a file from a branch or a tag.
        return [path for path in paths if re.search(r"^\.$|/$|\w\.[A-Za-z]\w*$", path)]
    if verb == "reset":
        return [UNKNOWN_FILE] if "--hard" in words else []
    if verb == "revert" and part.program == "git":
        return [UNKNOWN_FILE]
    only_unstages = {"--staged", "-S"}.intersection(words) and "--worktree" not in words
    return (paths or [UNKNOWN_FILE]) if verb in ("restore", "revert") and not only_unstages else []
