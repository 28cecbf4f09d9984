"""What a tool may do."""

from enum import StrEnum


class Capability(StrEnum):
    """What a tool does. The first five are the allowlist, in order of preference."""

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
