"""Which files a tool call edits."""

import posixpath
import re
from collections.abc import Iterator, Mapping

from .._base.patterns import lazy
from .._base.redaction import redact
from .shell import Simple, simple_commands, unquoted

UNKNOWN_FILE = "?"
"""Stands for the files of an edit that does not name them, such as `git stash`."""

_EDIT_TOOL = lazy(
    r"(?i)(?<!todo)(?<!todo_)write(?!_stdin|_todo)|edit|replace|patch|insert|append"
    r"|(?:create|save|update|modify|delete|move)_?file"
)
_PATH_KEYS = ("path", "file_path", "filePath", "file", "filename", "notebook_path", "target_file")
_IN_PATCH = lazy(r"(?m)^(?:\*\*\* (?:Add|Update|Delete) File: |\+\+\+ (?:b/)?)([^\t\n]+)")
_MAY_EDIT = lazy(
    r">(?!&| ?/dev/null)|(?:sed|sd|perl|tee|patch|git|edit|create|insert|str_replace_editor)\b"
    r"|[wW]rite|put_contents"
)
_IN_PLACE = lazy(r"-[0-9Enrsuzplaw]*i|--in-place")
_GIT_EDITS = frozenset({"apply", "restore", "revert", "stash", "reset", "rm", "mv", "am"})
_GIT_MOVES = frozenset({"checkout", "switch", "merge", "rebase", "cherry-pick"})
_CONTENT_KEYS = frozenset(
    {"content", "contents", "new_content", "code", "diff", "edits", "changes"}
)
_INTERPRETER = lazy(r"python[\d.]*|node|ruby|php")
_WRITES = lazy(
    r"""open\([^\n]*["'][wa]b?\+?["']|write_(?:text|bytes)\(|writeFile|File\.write|put_contents"""
)
_FILE_NAME = lazy(r"[\w./@+-]*\w\.[A-Za-z]\w*")


def is_edit_tool(tool: str) -> bool:
    return _EDIT_TOOL.search(tool) is not None


def place_of(args: object) -> str:
    """The file or URL that a tool other than a shell is used on, redacted, if there is one."""
    given = args if isinstance(args, Mapping) else {}
    return next(
        (redact(str(given[key]))[-500:] for key in (*_PATH_KEYS, "url") if key in given), ""
    )


def edited_files(tool: str, args: object, command: str | None) -> tuple[str, ...]:
    """The paths of the files that a call edits, as the call spells them."""
    if command is not None and not is_edit_tool(tool):
        if not _MAY_EDIT.search(command):
            return ()
        return tuple(_edited_in_shell(command))
    given = args if isinstance(args, Mapping) else {"input": args}
    has_content = not (_CONTENT_KEYS.isdisjoint(given) or given.keys().isdisjoint(_PATH_KEYS))
    if not (is_edit_tool(tool) or has_content):
        return ()
    if given.get("command") in ("view", "read"):
        return ()
    if named := [str(given[key]) for key in _PATH_KEYS if given.get(key)]:
        return (named[0],)
    patches = "\n".join(value for value in given.values() if isinstance(value, str))
    return tuple(_IN_PATCH.findall(command or patches)) or (UNKNOWN_FILE,)


def _edited_in_shell(command: str) -> Iterator[str]:
    """Yield the files that a command line edits.

    A path is relative to the folder where the command began, or to its last absolute `cd`.
    """
    folder = ""
    for simple in simple_commands(command):
        if simple.program == "cd":
            target = unquoted(simple.words[-1])
            folder = posixpath.join(folder, target) if re.match(r"[\w.]", target) else ""
        for file in _edited_by(simple, command):
            yield file if file == UNKNOWN_FILE else posixpath.normpath(posixpath.join(folder, file))


def _edited_by(simple: Simple, command: str) -> Iterator[str]:
    program, words = simple.program, [unquoted(word) for word in simple.words[1:]]
    operands = [word for word in words if not word.startswith("-")]
    if not simple.does_work:  # A build or a test that is redirected only writes a log.
        yield from (target for target in simple.writes if not target.startswith("/dev/"))
    if program in ("sed", "perl") and any(map(_IN_PLACE.match, words)):
        yield from [word for word in operands[1:] if _FILE_NAME.fullmatch(word)] or operands[-1:]
    elif program == "sd":
        yield from operands[2:]
    elif _INTERPRETER.fullmatch(program):
        is_inline = simple.has_input or not {"-c", "-e", "-r"}.isdisjoint(words[:1])
        if is_inline and _WRITES.search(command):
            yield UNKNOWN_FILE
    elif program == "tee" and not command.partition("|")[0].rstrip().endswith("2>&1"):
        yield from operands
    elif program in ("patch", "apply_patch"):
        yield from _IN_PATCH.findall(command) or operands[:1] or [UNKNOWN_FILE]
    elif program == "str_replace_editor" and operands[:1] != ["view"]:
        yield from operands[1:2]
    elif program in ("edit", "create", "insert"):  # SWE-agent's commands.
        yield UNKNOWN_FILE
    elif program == "git" and operands:
        only_branches = not {"-b", "-B", "-c", "-C"}.isdisjoint(words) and len(operands) < 3
        if operands[0] in _GIT_EDITS or (operands[0] in _GIT_MOVES and not only_branches):
            yield UNKNOWN_FILE
