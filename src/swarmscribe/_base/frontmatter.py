"""Markdown documents with YAML frontmatter, as we write them and as people save them."""

import re
from typing import NamedTuple

from .failures import FormatError
from .nodes import Node, Pairs, Tagged
from .text import normalise
from .yaml_events import MAX_CHARACTERS, YamlSyntaxError, parse

_OPENING = re.compile(r"[\s\ufeff]*+---+[^\S\n]*(?:\n|\Z)")
_CLOSING = re.compile(r"^(?:---+|\.\.\.)[^\S\n]*(?:\n|\Z)", re.MULTILINE)
_KEY_LINE = re.compile(r"^(?=[A-Za-z_][\w -]{0,80}:)", re.MULTILINE)
# To YAML, the end of "description: Fixes issue #12" is a comment. To its author it is not.
_PROSE_WITH_HASH = re.compile(
    r"(?im)^((?:description|title|trigger): ++)([^\"'|>#&!\n].{0,2000}? #\w.*)$(?!\n[ \t]+\S)"
)
# Likewise, YAML takes the first word of "description: !important rules" for a tag, and a word that
# starts with & for an anchor.
_PROSE_WITH_SIGN = re.compile(
    r"(?im)^((?:description|title|trigger): ++)([!&][^\s!]++ [^\"'|>\n].{0,2000})$(?!\n[ \t]+\S)"
)
_MAX_REPAIRS = 200


class Document(NamedTuple):
    fields: Pairs | None
    """None where the text has no frontmatter."""
    rest: str
    """Everything after the frontmatter's closing line."""


def join(yaml: str, rest: str) -> str:
    return f"---\n{yaml}---\n{rest}"


def split(text: str) -> Document:
    opening = _OPENING.match(text := normalise(text))
    if opening is None:
        return Document(None, text.removeprefix("\ufeff"))
    start = opening.end()
    closing = _CLOSING.search(text, start, start + MAX_CHARACTERS + 100)
    if (closing.start() if closing else len(text)) - start > MAX_CHARACTERS:
        raise FormatError(
            f"the frontmatter is not closed within the size limit of {MAX_CHARACTERS:,} characters"
        )
    if closing is None:
        raise FormatError("the frontmatter is never closed: add a line of '---' after its last key")
    fields = _parse_as_typed(text[start : closing.start()], text.count("\n", 0, start) + 1)
    return Document(fields, text[closing.end() :])


def _parse_as_typed(source: str, first_line: int) -> Pairs:
    """Parse YAML, or failing that, keys whose values are prose that YAML rejects."""
    if " #" in source:
        source = _PROSE_WITH_HASH.sub(_quoted, source)
    if ": !" in source or (": &" in source and ": *" not in source):
        source = _PROSE_WITH_SIGN.sub(_quoted, source)
    try:
        tree = parse(source, first_line=first_line)
        if isinstance(tree, Tagged):
            tree = tree.node
        if isinstance(tree, Pairs):
            return tree
        raise YamlSyntaxError("the frontmatter is not a list of 'key: value' lines")
    except YamlSyntaxError:
        before, *entries = _KEY_LINE.split(source)
        if not 0 < len(entries) <= _MAX_REPAIRS or re.search(r"^[ \t]*[^\s#]", before, re.M):
            raise
        pairs = [_one_entry(entry) for entry in entries]
        if None in pairs:
            raise
        return Pairs(tuple(pair for pair in pairs if pair is not None))


def _quoted(prose: re.Match[str]) -> str:
    return prose[1] + "'" + prose[2].replace("'", "''") + "'"


def _one_entry(entry: str) -> tuple[Node, Node] | None:
    entry = re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].replace("\t", "  "), entry)
    key, _, value = entry.partition(":")
    try:
        tree = parse(key + ": " + value.lstrip(" \xa0"))
        if isinstance(tree, Pairs) and len(tree.items) == 1:
            return tree.items[0]
    except YamlSyntaxError:
        pass
    lines = [line.strip() for line in value.split("\n") if not line.startswith("#")]
    prose = " ".join(line for line in lines if line)
    if prose[:1] in ("'", '"'):
        if prose.count(prose[0]) == 1:
            return None  # A quote that never closes is a file cut short, not prose.
        if prose[-1] == prose[0]:
            prose = prose[1:-1]
    elif prose[:1] in ("[", "{") and not re.search(r"[\]}]", prose):
        return None
    return key.strip(), prose
