"""Markdown documents with YAML frontmatter, as we write them and as people save them.

Frontmatter is read into a tree in which a quoted scalar is a `str` and a sequence is a `tuple`.
Types are resolved only when a reader knows what it wants, so `run_id: 007` and `trigger: no` stay
text. Every call makes its own dumper or parser, since they are not thread-safe, and one that has
failed stays broken.
"""

import io
import math
import re
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import chain
from typing import Any, TypeAlias

import attrs

from .failures import FormatError
from .text import encodable, lazy, normalise

_MAX_DEPTH = 32
_MAX_VALUES = 10_000
_MAX_CHARACTERS = 1_048_576
_MAX_REPAIRS = 200
_MAX_SECOND_OPINION = 20_000
"""The longest text that the slow Python parser is given after the C parser has refused it."""
_NEVER_FOLD = 2**30
_NO_TAG = "!"

_WORDS = {"true": True, "false": False, ".inf": math.inf, "-.inf": -math.inf, ".nan": math.nan}
_INT = lazy(r"[-+]?[0-9]{1,4000}")
_FLOAT = lazy(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_SAFE_IN_FLOW = lazy(r"\w[\w.+/-]*")
_OPENING = lazy(r"[\s\ufeff]*+---+[^\S\n]*(?:\n|\Z)")
_CLOSING = lazy(r"^(?:---+|\.\.\.)[^\S\n]*(?:\n|\Z)", re.MULTILINE)
_KEY_LINE = lazy(r"^(?=[A-Za-z_][\w -]{0,80}:)", re.MULTILINE)
# To YAML, the end of "description: Fixes issue #12" is a comment. To its author it is not.
_PROSE_WITH_HASH = lazy(
    r"(?im)^((?:description|title|trigger): ++)([^\"'|>#&!\n].{0,2000}? #\w.*)$(?!\n[ \t]+\S)"
)
# Likewise, YAML takes the first word of "description: !important rules" for a tag, and a word that
# starts with & for an anchor.
_PROSE_WITH_SIGN = lazy(
    r"(?im)^((?:description|title|trigger): ++)([!&][^\s!]++ [^\"'|>\n].{0,2000})$(?!\n[ \t]+\S)"
)


class Plain(str):
    """An unquoted scalar."""

    __slots__ = ()


@attrs.frozen
class Pairs:
    """A mapping, in order."""

    items: tuple[tuple["Node", "Node"], ...]


@attrs.frozen
class Tagged:
    """A value with a tag, such as `!!str 5`."""

    tag: str
    node: "Node"


Node: TypeAlias = str | tuple["Node", ...] | Pairs | Tagged


class _YamlSyntaxError(FormatError):
    """Text that is not YAML, as opposed to YAML past a limit."""


def is_null(node: Node) -> bool:
    """Whether a value was left out, or is one of YAML's words for nothing."""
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
        if node.lower() in _WORDS:
            return _WORDS[node.lower()]
        if _INT.fullmatch(node):
            return int(node)
        if _FLOAT.fullmatch(node):
            return float(node)
    return str.__str__(node)


def dump(fields: Pairs) -> str:
    """The YAML of a mapping, with each value on one line and each string in double quotes."""
    text = io.StringIO()
    dumper = _dumper_class()(text, width=_NEVER_FOLD, allow_unicode=True)
    dumper.open()
    dumper.represent(fields)
    dumper.close()
    return text.getvalue()


def join(yaml: str, body: str) -> str:
    """The document that has this frontmatter, a blank line, and this body."""
    return f"---\n{yaml}---\n\n{body}\n"


def split(text: str) -> tuple[Pairs | None, str]:
    """A document's frontmatter, or None if it has none, and all that follows its closing line."""
    opening = _OPENING.match(text := normalise(text))
    if opening is None:
        return None, text.removeprefix("\ufeff")
    start = opening.end()
    closing = _CLOSING.search(text, start, start + _MAX_CHARACTERS + 100)
    if (closing.start() if closing else len(text)) - start > _MAX_CHARACTERS:
        raise FormatError(
            f"the frontmatter is not closed within the size limit of {_MAX_CHARACTERS:,} characters"
        )
    if closing is None:
        raise FormatError("the frontmatter is never closed: add a line of '---' after its last key")
    fields = _parse_as_typed(text[start : closing.start()], text.count("\n", 0, start) + 1)
    return fields, text[closing.end() :]


@cache
def _ruamel() -> Any:
    """ruamel.yaml is slow to import, and a process that only searches an index never needs it."""
    import ruamel.yaml

    return ruamel.yaml


@cache
def _dumper_class() -> Any:
    """A dumper for our trees. `YAML.dump` would make such a class anew for every document."""
    yaml = _ruamel()
    base = yaml.CBaseDumper if yaml.__with_libyaml__ else yaml.BaseDumper
    no_tag = yaml.Tag(suffix=_NO_TAG)

    class TreeDumper(base):  # type: ignore[misc, valid-type]
        def resolve(self, *_: object) -> str:
            """The tag that need not be written. Only a `Tagged` value has another."""
            return _NO_TAG

        def represent_data(self, node: Node, tag: object = no_tag) -> Any:
            if isinstance(node, Tagged):
                return self.represent_data(node.node, node.tag)
            if isinstance(node, Pairs):
                return self.represent_mapping(tag, node.items, flow_style=False)
            if isinstance(node, tuple):
                return self.represent_sequence(tag, node, all(map(_fits_in_brackets, node)))
            is_plain = isinstance(node, Plain) and node.isprintable() and node != ""
            return self.represent_scalar(tag, str(node), None if is_plain else '"')

    return TreeDumper


def _fits_in_brackets(item: Node) -> bool:
    """Whether an item reads the same in a list such as `[a, b]` as on a line of its own."""
    return bool(_SAFE_IN_FLOW.fullmatch(item)) if isinstance(item, Plain) else isinstance(item, str)


def _parse_as_typed(source: str, first_line: int) -> Pairs:
    """Parse YAML, or failing that, keys whose values are prose that YAML rejects."""
    if " #" in source:
        source = _PROSE_WITH_HASH.sub(_quoted, source)
    if ": !" in source or (": &" in source and ": *" not in source):
        source = _PROSE_WITH_SIGN.sub(_quoted, source)
    try:
        tree = _parse(source, first_line)
        if isinstance(tree, Tagged):
            tree = tree.node
        if isinstance(tree, Pairs):
            return tree
        raise _YamlSyntaxError("the frontmatter is not a list of 'key: value' lines")
    except _YamlSyntaxError:
        before, *entries = _KEY_LINE.split(source)
        if not 0 < len(entries) <= _MAX_REPAIRS or re.search(r"^[ \t]*[^\s#]", before, re.M):
            raise
        pairs = [_repaired_pair(entry) for entry in entries]
        if None in pairs:
            raise
        return Pairs(tuple(pair for pair in pairs if pair is not None))


def _quoted(prose: re.Match[str]) -> str:
    return prose[1] + "'" + prose[2].replace("'", "''") + "'"


def _repaired_pair(entry: str) -> tuple[Node, Node] | None:
    """One key with its value, which is taken for prose if it is not YAML."""
    entry = re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].replace("\t", "  "), entry)
    key, _, value = entry.partition(":")
    try:
        tree = _parse(key + ": " + value.lstrip(" \xa0"))
        if isinstance(tree, Pairs) and len(tree.items) == 1:
            return tree.items[0]
    except _YamlSyntaxError:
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


def _parse(text: str, first_line: int = 1) -> Node:
    """The tree of one YAML document, which starts at `first_line` of its file."""
    yaml = _ruamel()
    try:
        if yaml.__with_libyaml__:
            try:
                return _TreeBuilder(iter(yaml.cyaml.CParser(text).get_event, None)).document()
            except yaml.YAMLError:
                # The C parser is YAML 1.1, and refuses `[a:b]` and JSON's surrogate pairs.
                if len(text) > _MAX_SECOND_OPINION or not re.search(r"[\[{]|\\u[dD]", text):
                    raise
        return _TreeBuilder(yaml.YAML(typ="safe", pure=True).parse(text)).document()
    # ruamel.yaml raises each of these on bad input.
    except (yaml.YAMLError, OverflowError, AssertionError, UnicodeError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + first_line}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise _YamlSyntaxError(f"the frontmatter is not valid YAML{where}: {problem}") from None


class _TreeBuilder:
    """Builds a tree from a parser's events, and stops as soon as it is past a limit.

    ruamel.yaml's own loaders have no limit on size, and the one in C has none on depth.
    """

    def __init__(self, events: Iterator[Any]) -> None:
        self._events, self._yaml = events, _ruamel()
        self._anchors: dict[str, Node] = {}
        self._values = self._characters = 0

    def document(self) -> Node:
        roots = [self._node(e, 1) for e in self._events if isinstance(e, self._yaml.NodeEvent)]
        if len(roots) > 1:
            raise _YamlSyntaxError("the frontmatter holds more than one YAML document")
        return roots[0] if roots else Pairs(())

    def _node(self, event: Any, depth: int) -> Node:
        if isinstance(event, self._yaml.AliasEvent):
            if (node := self._anchors.get(event.anchor)) is None:
                raise _YamlSyntaxError(f"the frontmatter has an undefined alias, *{event.anchor}")
            self._count(node, depth)
            return node
        self._count(getattr(event, "value", ""), depth)
        if isinstance(event, self._yaml.ScalarEvent):
            node = encodable(event.value) if event.style else Plain(event.value or "null")
        else:
            items = []
            while not isinstance(inner := next(self._events), self._yaml.CollectionEndEvent):
                items.append(self._node(inner, depth + 1))
            node = tuple(items)
            if isinstance(event, self._yaml.MappingStartEvent):
                node = Pairs(tuple(zip(items[::2], items[1::2], strict=True)))
        if event.tag not in (None, _NO_TAG):
            node = Tagged(event.tag, node)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _count(self, node: Node, depth: int) -> None:
        """Count a value against the limits, with all that it holds."""
        while isinstance(node, Tagged):
            node = node.node
        self._values += 1
        if isinstance(node, str):
            self._characters += len(node)
        else:
            for part in chain(*node.items) if isinstance(node, Pairs) else node:
                self._count(part, depth + 1)
        if depth > _MAX_DEPTH:
            raise FormatError(f"the frontmatter is nested past the limit of {_MAX_DEPTH} levels")
        if self._values > _MAX_VALUES or self._characters > _MAX_CHARACTERS:
            raise FormatError(
                f"the frontmatter is past the size limit of {_MAX_VALUES:,} values or "
                f"{_MAX_CHARACTERS:,} characters, with its aliases expanded"
            )
