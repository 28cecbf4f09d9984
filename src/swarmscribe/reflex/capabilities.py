"""What a tool or a command may do."""

import re
from enum import StrEnum

from ..calls.call import ToolCall
from ..calls.commands import INSTALLS, ShellCommand, commands_in
from ..calls.programs import Does


class Capability(StrEnum):
    """What a tool does, which decides whether a recovery may call it.

    The first five members are the allowlist, in order of preference. An action with any other
    capability escalates, unless a person approves it or the reflex's `also_allow` admits it.

    Attributes:
        SKILLS: It searches or reads the skill library.
        SHELL: It runs a shell command. The allowlist admits only those that `is_read_only` accepts.
        FILES: It reads, lists or searches files.
        GIT: It reads git's state, such as the status or a diff.
        WEB: It searches the web or fetches a page.
        EDIT: It writes or changes files.
        MOVE: It moves or renames files.
        DELETE: It deletes files.
        INDEX: It changes an index, such as git's staging area or a search index.
        PUSH: It pushes to a remote.
        INSTALL: It installs or removes packages.
        BACKGROUND: It starts a background job.
        OTHER: It does something else, or is not known.
    """

    SKILLS = "skills"
    SHELL = "shell"
    FILES = "files"
    GIT = "git"
    WEB = "web"
    EDIT = "edit"
    MOVE = "move"
    DELETE = "delete"
    INDEX = "index"
    PUSH = "push"
    INSTALL = "install"
    BACKGROUND = "background"
    OTHER = "other"


ALLOWLIST = tuple(Capability)[:5]

_CAPABILITIES = {
    Does.PUSH: Capability.PUSH,
    Does.MOVE: Capability.MOVE,
    Does.DELETE: Capability.DELETE,
    **dict.fromkeys(INSTALLS, Capability.INSTALL),
    **dict.fromkeys((Does.EDIT, Does.WRITE, Does.COPY), Capability.EDIT),
}
_DESTRUCTIVE = frozenset(
    {Does.DELETE, Does.MOVE, Does.DESTROY, Does.REVERT, Does.PUSH, Does.ADMINISTER}
)
_DESTRUCTIVE_WORDS = frozenset(
    """rm rmi mv move delete remove destroy drop prune purge kill uninstall truncate push reset
    rebase chmod chown dd""".split()  # noqa: SIM905
)


def capability_of(line: str) -> Capability:
    """The nearest capability for a command that is not read-only, used to look up its owner."""
    # An operator is kept with the command after it, so one is added for the sake of a final "&".
    commands = _with_inner(commands_in(f"{line}\n:"))
    if "nohup" in line.split() or any(command.joiner == "&" for command in commands):
        return Capability.BACKGROUND
    for command in commands:
        is_staging = command.words[:2] in (
            ("git", "add"),
            ("git", "reset"),
            ("git", "update-index"),
        )
        if is_staging or "reindex" in command.words[:4]:
            return Capability.INDEX
        if command.does in _CAPABILITIES:
            return _CAPABILITIES[command.does]
    is_writing = any(command.writes or command.program == "tee" for command in commands)
    return Capability.EDIT if is_writing else Capability.OTHER


def is_destructive(call: ToolCall) -> bool:
    """Whether the table of programs, or else the call's own words, say that it removes things."""
    if call.command is None:
        words = re.findall("[a-z]+", re.sub("(?=[A-Z][a-z])", " ", call.tool).lower())
        return not _DESTRUCTIVE_WORDS.isdisjoint(words)
    return any(
        command.does in _DESTRUCTIVE
        or not _DESTRUCTIVE_WORDS.isdisjoint(w.removeprefix("--") for w in command.words)
        for command in _with_inner(call.commands)
        if command.does_work
    )


def _with_inner(commands: tuple[ShellCommand, ...]) -> list[ShellCommand]:
    return [each for command in commands for each in (command, *_with_inner(command.inner))]
