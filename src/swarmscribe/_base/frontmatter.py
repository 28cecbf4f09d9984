"""Markdown documents with YAML frontmatter, as we write them and as people save them.

A quoted scalar is a `str` and a sequence a `tuple`. Types are resolved only when a reader knows
what it wants, so `run_id: 007` and `trigger: no` stay text.

Events skip its slow representers and let a reader stop at a limit. Every call makes its own
emitter or parser: they are not thread-safe, and one that has failed stays broken.
"""

import io
import math
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import attrs
from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError
from ruamel.yaml.tag import Tag

from .failures import FormatError
from .text import encodable, normalise


class Plain(str):
    """An unquoted scalar."""

    __slots__ = ()


@attrs.frozen
class Pairs:
    """A mapping, in order."""

    items: tuple[tuple["Node", "Node"], ...]


@attrs.frozen
class Tagged:
    tag: str
    node: "Node"


Node: TypeAlias = str | tuple["Node", ...] | Pairs | Tagged

_WORDS = {"null": None, "~": None, "true": True, "false": False}
_FLOAT_WORDS = {".inf": math.inf, "-.inf": -math.inf, ".nan": math.nan}
_INT = re.compile(r"[-+]?[0-9]{1,4000}")
_FLOAT = re.compile(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def is_null(node: Node) -> bool:
    return isinstance(node, Plain) and node.lower() in ("", "null", "~")


def to_node(value: object) -> Node:
    """The tree of JSON-like data, spelled so that YAML 1.1 and 1.2 readers agree on it."""
    if isinstance(value, str):
        return str.__str__(value)
    if value is None:
        return Plain("null")
    if isinstance(value, int):
        return Plain(str(value).lower())
    if isinstance(value, float):
        if not math.isfinite(value):
            return Plain(repr(value).replace("inf", ".inf").replace("nan", ".nan"))
        return Plain(re.sub(r"^(-?\d+)e", r"\1.0e", repr(value)))
    if isinstance(value, Mapping):
        return Pairs(tuple((to_node(key), to_node(item)) for key, item in value.items()))
    if isinstance(value, set | frozenset):
        return tuple(sorted((to_node(item) for item in value), key=repr))
    if isinstance(value, list | tuple):
        return tuple(to_node(item) for item in value)
    raise TypeError(f"a {type(value).__name__} cannot be stored in frontmatter")


def to_data(node: Node, *, as_text: bool = False) -> Any:
    """The JSON-like data of a tree. With `as_text`, numbers and booleans stay as written."""
    if isinstance(node, Tagged):
        return to_data(node.node, as_text=as_text or node.tag.endswith(":str"))
    if isinstance(node, Pairs):
        return {
            to_data(key) if isinstance(key, str) else repr(key): to_data(item, as_text=as_text)
            for key, item in node.items
        }
    if isinstance(node, tuple):
        return [to_data(item, as_text=as_text) for item in node]
    if is_null(node):
        return None
    if isinstance(node, Plain) and not as_text:
        for words in (_WORDS, _FLOAT_WORDS):
            if node.lower() in words:
                return words[node.lower()]
        if _INT.fullmatch(node):
            return int(node)
        if _FLOAT.fullmatch(node):
            return float(node)
    return str.__str__(node)


# Trees to YAML text and back, through ruamel.yaml's event layer.

try:
    import _ruamel_yaml as libyaml
except ImportError:
    libyaml = None

MAX_DEPTH = 32
MAX_VALUES = 10_000
MAX_CHARACTERS = 1_048_576

_START = (events.StreamStartEvent(), events.DocumentStartEvent(explicit=False))
_END = (events.DocumentEndEvent(explicit=False), events.StreamEndEvent())
_MAPPING_END = events.MappingEndEvent()
_SHORT = 24
_NEVER_FOLD = 2**30
_MAX_SECOND_OPINION = 20_000
_SAFE_IN_FLOW = re.compile(r"\w[\w.+/-]*")


class YamlSyntaxError(FormatError):
    """Text that is not YAML, as opposed to YAML past a limit."""


def emit(mapping: Pairs) -> str:
    lines = []
    for key, value in mapping.items:
        if not (type(key) is Plain and type(value) is str and _needs_no_escape(key, value)):
            return _emitted(mapping)
        lines.append(f'{key}: "{value}"\n')
    return "".join(lines) or _emitted(mapping)


def _needs_no_escape(key: str, value: str) -> bool:
    """Whether a pair can be written without the emitter, as most candidates' fields can.

    The emitter would take a tenth of the time that writing a candidate takes.
    """
    if not (key.isascii() and key.isidentifier() and len(key) <= _SHORT):
        return False
    return value.isascii() and value.isprintable() and '"' not in value and "\\" not in value


def _emitted(mapping: Pairs) -> str:
    stream: list[Any] = [*_START]
    _add_events(mapping, stream)
    stream += _END
    text = io.StringIO()
    if libyaml is None:
        yaml = YAML(typ="safe", pure=True)
        yaml.width = _NEVER_FOLD
        yaml.emit(stream, text)
    else:
        emitter = libyaml.CEmitter(text, allow_unicode=True, width=_NEVER_FOLD)
        for event in stream:
            emitter.emit(event)
    return text.getvalue()


def _add_events(node: Node, stream: list[Any], tag: str | None = None) -> None:
    untagged = tag is None
    if isinstance(node, str):
        stream.append(_scalar(node, tag))
    elif isinstance(node, Tagged):
        _add_events(node.node, stream, node.tag)
    elif isinstance(node, Pairs):
        stream.append(_mapping_start(tag))
        for pair in node.items:
            for part in pair:
                if isinstance(part, str) and len(part) <= _SHORT:
                    stream.append(_short_scalar(part, None))
                else:
                    _add_events(part, stream)
        stream.append(_MAPPING_END)
    else:
        flow = all(
            type(i) is str or (isinstance(i, str) and _SAFE_IN_FLOW.fullmatch(i)) for i in node
        )
        stream.append(events.SequenceStartEvent(None, tag, untagged, flow_style=flow))
        for item in node:
            _add_events(item, stream)
        stream.append(events.SequenceEndEvent())


@lru_cache(maxsize=8)
def _mapping_start(tag: str | None) -> Any:
    return events.MappingStartEvent(None, tag, tag is None, flow_style=False)


def _scalar(node: str, tag: str | None) -> Any:
    plain = isinstance(node, Plain) and node.isprintable() and node != ""
    implicit = (tag is None and plain, tag is None, tag is None)
    # The pure emitter inspects an empty string's tag, even one that it will not write.
    known = Tag(suffix="tag:yaml.org,2002:str") if tag is None and not node else tag
    return events.ScalarEvent(None, known, implicit, str(node), style=None if plain else '"')


# Keys and short values recur in every document, and building events is most of the cost of one.
_short_scalar = lru_cache(maxsize=256, typed=True)(_scalar)


def parse(text: str, *, first_line: int = 1) -> Node:
    """The tree of one YAML document, which starts at `first_line` of its file."""
    try:
        if libyaml is not None:
            try:
                return _Builder(iter(libyaml.CParser(text).get_event, None)).document()
            except YAMLError:
                # The C parser is YAML 1.1, and refuses `[a:b]` and JSON's surrogate pairs.
                if len(text) > _MAX_SECOND_OPINION or not re.search(r"[\[{]|\\u[dD]", text):
                    raise
        return _Builder(YAML(typ="safe", pure=True).parse(text)).document()
    except (
        YAMLError,
        OverflowError,
        AssertionError,
        UnicodeError,
    ) as error:  # ruamel.yaml raises each of these on bad input.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + first_line}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise YamlSyntaxError(f"the frontmatter is not valid YAML{where}: {problem}") from None


class _Builder:
    """Builds a tree from events, counting what each alias stands for against the limits."""

    def __init__(self, stream: Iterator[Any]) -> None:
        self._stream = stream
        self._anchors: dict[str, tuple[Node, int, int, int]] = {}
        self._values = self._characters = self._deepest = 0

    def document(self) -> Node:
        roots = [self._node(e, 1) for e in self._stream if isinstance(e, events.NodeEvent)]
        if len(roots) > 1:
            raise YamlSyntaxError("the frontmatter holds more than one YAML document")
        return roots[0] if roots else Pairs(())

    def _node(self, event: Any, depth: int) -> Node:
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise YamlSyntaxError(f"the frontmatter has an undefined alias, *{event.anchor}")
            node, values, characters, height = self._anchors[event.anchor]
            self._count(values, characters, depth + height)
            return node
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = 0
        self._count(1, len(getattr(event, "value", "")), depth)
        node = self._content(event, depth)
        if event.tag not in (None, "!"):
            node = Tagged(event.tag, node)
        if event.anchor:
            size = (self._values - values, self._characters - characters, self._deepest - depth)
            self._anchors[event.anchor] = (node, *size)
        self._deepest = max(deepest, self._deepest)
        return node

    def _content(self, event: Any, depth: int) -> Node:
        if isinstance(event, events.ScalarEvent):
            return encodable(event.value) if event.style else Plain(event.value or "null")
        items = []
        while not isinstance(inner := next(self._stream), events.CollectionEndEvent):
            items.append(self._node(inner, depth + 1))
        if isinstance(event, events.SequenceStartEvent):
            return tuple(items)
        return Pairs(tuple(zip(items[::2], items[1::2], strict=True)))

    def _count(self, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise FormatError(f"the frontmatter is nested past the limit of {MAX_DEPTH} levels")
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise FormatError(
                f"the frontmatter is past the size limit of {MAX_VALUES:,} values or "
                f"{MAX_CHARACTERS:,} characters, with its aliases expanded"
            )


# Markdown documents with YAML frontmatter, as we write them and as people save them.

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
