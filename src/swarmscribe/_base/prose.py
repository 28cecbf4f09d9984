"""Finding what a markdown document is about."""

import re

from .fences import fences
from .text import one_line

_OPENING = 20_000
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_HEADING = re.compile(
    r"^ {0,3}#{1,6}[ \t]+(.*)$|^(\S.*)\n {0,3}(?:={2,}|-{2,})[ \t]*$", re.MULTILINE
)
_NOT_PROSE = re.compile(r" {4}|\t|\s*(?:[|>]|<[/a-zA-Z]|\[?!\[|[-*+]\s|\d+[.)]\s|[-*_=\s]{3,}$)")


def title(markdown: str) -> str:
    """The first heading, or an empty string."""
    heading = _HEADING.search(_without_code(markdown))
    return one_line((heading[1] or heading[2] or "").rstrip("# ")) if heading else ""


def first_paragraph(markdown: str) -> str:
    """The first paragraph of prose, as one line: not a heading, list, table, quote or code."""
    for block in re.split(r"\n[ \t]*\n", _HEADING.sub("\n", _without_code(markdown))):
        lines: list[str] = []
        for line in block.strip("\n").split("\n"):
            if _NOT_PROSE.match(line.lstrip() if lines else line):
                break
            lines.append(line)
        if paragraph := one_line(" ".join(lines)):
            return paragraph
    return ""


def code_languages(markdown: str) -> list[str]:
    """The language of each fenced block, in lower case, or an empty string where none is named."""
    return [fence.language for fence in fences(markdown)]


def _without_code(markdown: str) -> str:
    text, kept, position = markdown[:_OPENING], [], 0
    for fence in fences(text):
        kept.append(text[position : fence.start])
        position = fence.end
    return _COMMENT.sub("", "\n".join([*kept, text[position:]]))
