"""A call or a result as one short line without credentials. Pure functions."""

from .._base.redaction import redact_ends, visible_after_redaction
from .._base.text import one_line, shorten
from ..calls.call import command_of
from ..calls.results import as_text

END_LENGTH = 300
"""How much of each end of a long text is kept."""


def excerpt(value: object) -> str:
    """One line with both ends of a text: an error may open a result, or close it."""
    text = visible_after_redaction(one_line(redact_ends(as_text(value).strip(), END_LENGTH)))
    return text if len(text) <= 2 * END_LENGTH else f"{text[:END_LENGTH]} … {text[-END_LENGTH:]}"


def call_text(tool: str, args: object) -> str:
    command = command_of(tool, args)
    return shorten(excerpt(f"{tool} {as_text(args)}" if command is None else command), 200)
