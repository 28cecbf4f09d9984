"""What a tool may do."""

from enum import StrEnum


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
