"""YAML as a frozen tree that remembers which scalars were unquoted.

A quoted scalar is a `str` and a sequence a `tuple`. Types are resolved only when a reader knows
what it wants, so `run_id: 007` and `trigger: no` stay text.
"""

import math
import re
from collections.abc import Mapping
from typing import Any, TypeAlias

import attrs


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
