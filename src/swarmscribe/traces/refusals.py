"""Recognising the messages that Claude Code and Codex give for a call that their rules refused.

Each pattern matches from the start of the message, because a command's own output may quote it.
"""

import re

_RAN = "Exit code "
"""The start of the error of a command that did run. The patterns are slow to compile, and such an
error, which is the usual one, seldom needs them."""

_REFUSED = (
    r"(?is)(?!.*(rejected by user\W*$|denied\. The tool use was rejected))"  # A person declined it.
    r"\s*(<tool_use_error>|error: )?("
    r"permission (to use .+ (has been|was) denied|for this .{1,40} (has been|was) denied)"
    r"|this (\w+ )?command [^\n]{0,200}requires? approval|(claude )?requested permissions to"
    r"|(`.+`|patch|exec command) rejected: |approval policy is \w+; reject"
    r"|rejected by configuration|automatic approval review denied"
    r"|this action was rejected due to unacceptable risk"
    r"|\w+ in '[^\n]+' (needs approval|was blocked)\."
    r"|exec_command failed.{0,4000}?Rejected\(.{0,4000}?(rejected: |approval|policy))"
)


def was_refused(text: str) -> bool:
    """Whether a call's error says that a policy or a permission rule denied it."""
    if text.startswith(_RAN):
        return False
    return re.match(_REFUSED, text) is not None


def without_envelope(text: str) -> str:
    """A call's error without the exit code or the tags that Claude Code puts around it."""
    return re.sub(r"\AExit code -?\d+(\n|\Z)|\A<tool_use_error>|</tool_use_error>\Z", "", text)
