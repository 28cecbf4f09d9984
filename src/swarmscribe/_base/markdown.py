"""Putting other people's text into markdown so that it stays text."""

import re

from .text import one_line, visible


def code(text: str) -> str:
    """Format text as a one-line code span that no backtick in the text can close."""
    line = one_line(visible(text))
    ticks = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    pad = " " if line[:1] in "`" or line[-1:] in "`" else ""
    return f"{ticks}{pad}{line}{pad}{ticks}"


def prose(text: str) -> str:
    """Escape text as one line without markup. It must follow other text on its line."""
    return re.sub(r"([\\`*_\[\]<>&|~])", r"\\\1", one_line(visible(text)))
