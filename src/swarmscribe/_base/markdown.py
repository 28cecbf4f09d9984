"""Putting other people's text into markdown so that it stays text."""

import re

from .text import one_line, visible


def code(text: str) -> str:
    """One line as a code span, which nothing in it can end."""
    line = one_line(visible(text))
    ticks = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    pad = " " if line[:1] in "`" or line[-1:] in "`" else ""
    return f"{ticks}{pad}{line}{pad}{ticks}"


def prose(text: str) -> str:
    """One line in which no character is markup, when it follows other text."""
    return re.sub(r"([\\`*_\[\]<>&|~])", r"\\\1", one_line(visible(text)))
