"""Trees to YAML text and back, through ruamel.yaml's event layer.

Events skip its slow representers and let a reader stop at a limit. Every call makes its own
emitter or parser: they are not thread-safe, and one that has failed stays broken.
"""

import io
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError
from ruamel.yaml.tag import Tag

from .failures import FormatError
from .nodes import Node, Pairs, Plain, Tagged
from .text import encodable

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
