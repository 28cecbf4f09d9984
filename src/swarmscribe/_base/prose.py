"""Finding what a markdown document is about. The text that is returned keeps its inline markup."""

from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING

from .text import one_line

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# Parsing is slow on hostile markdown, so only this many characters are read.
_MAX_DOCUMENT = 20_000
_MAX_BLOCK = 4_000


def title(markdown: str) -> str:
    """The first heading, or an empty string."""
    return next(filter(None, map(one_line, _texts(markdown, "heading_open"))), "")


def first_paragraph(markdown: str) -> str:
    """The first paragraph of prose, as one line: not a heading, list, table, quote or code."""
    for text in _texts(markdown, "paragraph_open"):
        if paragraph := one_line(" ".join(takewhile(_is_prose, text.split("\n")))):
            return paragraph
    return ""


def code_languages(markdown: str) -> list[str]:
    """The language of each fenced block, in lower case, or an empty string where none is named."""
    tokens = _parser().parse(markdown[:_MAX_DOCUMENT])
    return [next(iter(t.info.lower().split()), "") for t in tokens if t.type == "fence"]


def _texts(markdown: str, kind: str) -> Iterator[str]:
    """The text, without comments, of each block of one kind that is in no list or quotation."""
    parser = _parser()
    for opening, inline in pairwise(parser.parse(markdown[:_MAX_DOCUMENT])):
        if opening.type == kind and opening.level == 0:
            text = inline.content[:_MAX_BLOCK]
            if "<!--" in text:
                for token in parser.inline.parse(text, parser, {}, []):
                    if token.type == "html_inline" and token.content.startswith("<!--"):
                        text = text.replace(token.content, "", 1)
            yield text


def _is_prose(line: str) -> bool:
    """False for an image, a badge, a table's row or a tag, all of which a paragraph may hold."""
    line = line.lstrip()
    is_tag = line.startswith("<") and line[1:2].isalpha()
    return not (is_tag or line.startswith(("![", "[![", "|", "</")))


def _parser() -> "MarkdownIt":
    """A parser that finds blocks and, when asked about a block's text, code spans and HTML."""
    from markdown_it import MarkdownIt  # It is imported late because most programs never need it.

    parser = MarkdownIt().disable("inline")
    parser.inline.ruler.enableOnly(["text", "escape", "backticks", "html_inline"])
    return parser
