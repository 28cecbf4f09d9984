"""Reading the structure of markdown, and quoting other people's text in markdown.

markdown-it-py does the reading, and only `parser` imports it. The exception is `fences`, which runs
on every answer and on every entry that is indexed, where the parser would be too slow.
"""

import re
from collections.abc import Iterator
from itertools import accumulate, islice, pairwise, takewhile
from typing import TYPE_CHECKING, NamedTuple

from .text import lazy, one_line, visible

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

FENCE_LINE = lazy(
    r"^(?P<lead>[ \t]*+(?:(?:[-*+]|\d{1,9}[.)])[ \t]++|>[ \t]*+)*+)"
    r"(?P<mark>`{3,}+(?=[^`\n]*+$)|~{3,}+)(?P<info>.*)$",
    re.MULTILINE,
)
_LIST_ITEM = lazy(r"[ \t]*(?:[-*+]|\d{1,9}[.)])[ \t]")
# A fence also ends where the list item or quotation that holds it does.
_AFTER_LIST = lazy(r"\n(?= ?\S)")
_AFTER_QUOTE = lazy(r"\n(?![ \t]*+>)")
_TAG = lazy(r"<(?!!--)")
_MAX_NESTING = 100  # A list counts twice. The parser skips the rest of a text that goes deeper.
_BLOCK_KINDS = {"heading_open": "heading", "fence": "fence", "html_block": "comment"}

# Parsing is slow on hostile markdown, so only this many characters are read for a summary.
_MAX_DOCUMENT = 20_000
_MAX_BLOCK = 4_000
_MAX_QUOTED_LINES = 100  # For each quotation, the parser may read all of the lines after it.
_QUOTED_LINE = lazy(r"(?m)^[-*+\d.) \t]*+>")


class Fence(NamedTuple):
    """A fenced block, by offsets into its text."""

    start: int
    end: int
    language: str
    closed: bool
    closer: str
    """A line that closes this block, inside the same list item or quotation."""


class Block(NamedTuple):
    """A `heading`, `fence` or `comment`, by the offsets of the lines that it takes up."""

    kind: str
    start: int
    end: int


def parser() -> "MarkdownIt":
    """A parser that finds blocks and, when asked about a block's text, code spans and HTML."""
    from markdown_it import MarkdownIt  # It is imported late because most programs never need it.

    reader = MarkdownIt().disable("inline")
    reader.inline.ruler.enableOnly(["text", "escape", "backticks", "html_inline"])
    return reader


def blocks(markdown: str) -> list[Block]:
    """The `#` headings, fenced blocks and comments of a whole text with LF line ends, in order.

    Unlike in CommonMark, a no-break space may follow a `#`, and a tag does not hide the lines under
    it. Quotations are read as plain text.
    """
    # The rules for quotations and link definitions take quadratic time on hostile text.
    reader = parser().disable(["blockquote", "reference", "lheading"])
    reader.options["maxNesting"] = _MAX_NESTING
    tokens = reader.parse(_TAG.sub("?", markdown).replace("#\xa0", "# "))
    starts = [0, *accumulate(len(line) + 1 for line in markdown.split("\n"))]
    return [
        Block(_BLOCK_KINDS[token.type], starts[token.map[0]], starts[token.map[1]] - 1)
        for token in tokens
        if token.type in _BLOCK_KINDS and token.map
    ]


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
    tokens = parser().parse(_opening(markdown))
    return [next(iter(t.info.lower().split()), "") for t in tokens if t.type == "fence"]


def _opening(markdown: str) -> str:
    """As much of a document as is read for a summary."""
    quoted = _QUOTED_LINE.finditer(markdown, 0, _MAX_DOCUMENT)
    too_many = next(islice(quoted, _MAX_QUOTED_LINES, None), None)
    return markdown[: too_many.start() if too_many else _MAX_DOCUMENT]


def _texts(markdown: str, kind: str) -> Iterator[str]:
    """The text, without comments, of each block of one kind that is in no list or quotation."""
    reader = parser()
    for opening, inline in pairwise(reader.parse(_opening(markdown))):
        if opening.type == kind and opening.level == 0:
            text = inline.content[:_MAX_BLOCK]
            if "<!--" in text:
                for token in reader.inline.parse(text, reader, {}, []):
                    if token.type == "html_inline" and token.content.startswith("<!--"):
                        text = text.replace(token.content, "", 1)
            yield text


def _is_prose(line: str) -> bool:
    """False for an image, a badge, a table's row or a tag, all of which a paragraph may hold."""
    line = line.lstrip()
    is_tag = line.startswith("<") and line[1:2].isalpha()
    return not (is_tag or line.startswith(("![", "[![", "|", "</")))


# Finding fenced blocks without the parser.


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


# Quoting text.


def code(text: str) -> str:
    """Format text as a one-line code span that no backtick in the text can close."""
    line = one_line(visible(text))
    ticks = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    pad = " " if line[:1] in "`" or line[-1:] in "`" else ""
    return f"{ticks}{pad}{line}{pad}{ticks}"


def fenced(script: str) -> str:
    """Format a shell script as a block that no backticks in the script can close."""
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", script)))
    return f"{fence}sh\n{script}\n{fence}"


def prose(text: str) -> str:
    """Escape text as one line without markup. It must follow other text on its line."""
    return re.sub(r"([\\`*_\[\]<>&|~])", r"\\\1", one_line(visible(text)))
