"""Which files a tool call edits."""

from collections.abc import Iterator, Mapping

from .._base.patterns import lazy
from .._base.redaction import redact
from .call import ToolCall
from .commands import ShellCommand
from .programs import Does
from .shell import placed

UNKNOWN_FILE = "?"
"""Stands for the files of an edit that does not name them, such as `git stash`."""

_EDIT_TOOL = lazy(
    r"(?i)(?<!todo)(?<!todo_)write(?!_stdin|_todo)|edit|replace|patch|insert|append"
    r"|(?:create|save|update|modify|delete|move)_?file"
)
_PATH_KEYS = ("path", "file_path", "filePath", "file", "filename", "notebook_path", "target_file")
_IN_PATCH = lazy(r"(?m)^(?:\*\*\* (?:Add|Update|Delete) File: |\+\+\+ (?:b/)?)([^\t\n]+)")
_CONTENT_KEYS = frozenset(
    {"content", "contents", "new_content", "code", "diff", "edits", "changes"}
)
_WRITES = lazy(
    r"""open\([^\n]{0,200}["'][wa]b?\+?["']|write_(?:text|bytes)\(|writeFile|File\.write|put_contents"""
)
_FILE_NAME = lazy(r"[\w./@+~-]++(?<=\w)")


def is_edit_tool(tool: str) -> bool:
    return _EDIT_TOOL.search(tool) is not None


def place_of(args: object) -> str:
    """The file or URL that a tool other than a shell is used on, redacted, if there is one."""
    given = args if isinstance(args, Mapping) else {}
    return next(
        (redact(str(given[key]))[-500:] for key in (*_PATH_KEYS, "url") if key in given), ""
    )


def edited_files(call: ToolCall) -> tuple[str, ...]:
    """The files that a call edits. A relative path starts at the folder where the call began."""
    tool, args, command = call.tool, call.args, call.command
    if command is not None and not is_edit_tool(tool):
        return tuple(
            file if file == UNKNOWN_FILE else placed(file, part.folder)
            for before, part in zip((None, *call.commands), call.commands, strict=False)
            for file in _edited_by(part, before)
        )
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


def files_of(editor: ShellCommand) -> list[str]:
    """The files that an editing command names. An editor's script or verb is not among them."""
    operands = [word for word in editor.arguments if word and not word.startswith("-")]
    if editor.program in ("patch", "apply_patch"):
        return _IN_PATCH.findall(editor.input or "\n".join(operands)) or operands[:1]
    if editor.program in ("set-content", "add-content", "out-file"):
        return operands[:1]
    if editor.program == "str_replace_editor":
        return operands[1:2]
    if editor.program == "sd":
        return operands[2:]
    if editor.program in ("git", "edit", "create", "insert"):  # The last three are SWE-agent's.
        return []
    named = [word for word in operands[1:] if _FILE_NAME.fullmatch(word) and "." in word]
    return named or operands[-1:]


def _edited_by(command: ShellCommand, before: ShellCommand | None) -> Iterator[str]:
    # A build or a test that is redirected only writes a log.
    if not (command.does_work or (before and before.does_work and command.joiner == "|")):
        files = command.writes + (command.objects if command.program == "tee" else [])
        yield from (file for file in files if not file.startswith("/dev/"))
    if command.does is Does.EDIT:
        yield from files_of(command) or [UNKNOWN_FILE]
    elif command.does is Does.SCRIPT:
        if _WRITES.search(command.input or "\n".join(command.arguments)):
            yield UNKNOWN_FILE
    elif command.does is Does.REVERT or (command.program == "git" and _moves_files(command)):
        yield UNKNOWN_FILE


def _moves_files(git: ShellCommand) -> bool:
    return git.does in (Does.MOVE, Does.DELETE) or "--hard" in git.arguments
