"""Reading markdown's fences and prose, and quoting other people's text in markdown."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING, NamedTuple

from .text import one_line, visible

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

FENCE_LINE = re.compile(
    r"^(?P<lead>[ \t]*+(?:(?:[-*+]|\d{1,9}[.)])[ \t]++|>[ \t]*+)*+)"
    r"(?P<mark>`{3,}+(?=[^`\n]*+$)|~{3,}+)(?P<info>.*)$",
    re.MULTILINE,
)
_LIST_ITEM = re.compile(r"[ \t]*(?:[-*+]|\d{1,9}[.)])[ \t]")
# A fence also ends where the list item or quotation that holds it does.
_AFTER_LIST = re.compile(r"\n(?= ?\S)")
_AFTER_QUOTE = re.compile(r"\n(?![ \t]*+>)")


class Fence(NamedTuple):
    """A fenced block, by offsets into its text."""

    start: int
    end: int
    language: str
    closed: bool
    closer: str
    """A line that closes this block, inside the same list item or quotation."""


def closes(opener: re.Match[str], line: re.Match[str]) -> bool:
    """Whether one `FENCE_LINE` match ends the block that another began."""
    lead, opener_lead = line["lead"], opener["lead"]
    return (
        line["mark"].startswith(opener["mark"])
        and not line["info"].strip()
        and not lead.strip(" \t>")
        and lead.count(">") == opener_lead.count(">")
        and len(lead.expandtabs(4)) <= len(opener_lead.expandtabs(4)) + 3
    )


def fences(text: str) -> Iterator[Fence]:
    """The fenced blocks of `text`, in order. Only the last can be unclosed."""
    opener, outside, checked = None, None, 0
    for line in FENCE_LINE.finditer(text):
        if opener and outside and (left := outside.search(text, checked, line.end())):
            yield _fence(opener, left.start(), closed=True)
            opener = None
        checked = line.end()
        if opener is None:
            lead = line["lead"].expandtabs(4)
            in_list = (
                bool(lead) and ">" not in lead and (bool(lead.strip()) or _in_list(text, line))
            )
            if len(lead) < 4 or in_list or ">" in lead:  # Otherwise it is indented code.
                opener = line
                outside = _AFTER_LIST if in_list else _AFTER_QUOTE if ">" in lead else None
        elif closes(opener, line):
            yield _fence(opener, line.end(), closed=True)
            opener = None
    if opener is not None:
        left = outside.search(text, checked) if outside else None
        yield _fence(opener, left.start() if left else len(text), closed=left is not None)


def _in_list(text: str, line: re.Match[str]) -> bool:
    for above in reversed(text[max(0, line.start() - 500) : line.start()].split("\n")):
        if _LIST_ITEM.match(above):
            return True
        if above[:1].strip():
            return False
    return line.start() > 500


def _fence(opener: re.Match[str], end: int, *, closed: bool) -> Fence:
    language = next(iter(opener["info"].split()), "").lower()
    closer = re.sub(r"[^>\t]", " ", opener["lead"]) + opener["mark"]
    return Fence(opener.start(), end, language, closed, closer)


# Finding what a markdown document is about. The text that is returned keeps its inline markup.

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


def code(text: str) -> str:
    """Format text as a one-line code span that no backtick in the text can close."""
    line = one_line(visible(text))
    ticks = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    pad = " " if line[:1] in "`" or line[-1:] in "`" else ""
    return f"{ticks}{pad}{line}{pad}{ticks}"


def prose(text: str) -> str:
    """Escape text as one line without markup. It must follow other text on its line."""
    return re.sub(r"([\\`*_\[\]<>&|~])", r"\\\1", one_line(visible(text)))
