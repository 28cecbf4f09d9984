"""Reading the values of a kind's own fields in a SKILL CANDIDATE block."""

import json
import re
import textwrap
from typing import Any

from .._base.text import spelling
from ..candidates.annotations import field_type, is_list, without_none
from ..candidates.model import own_fields
from ..candidates.registry import find_kind

# Labels that models add, which are no part of the body.
LABELS = ("name", "title", "id", "tags", "category", "type", "language", "tested-with")
_LIST_ITEM = re.compile(r"[ \t]*+(?:[-*+•]|\d{1,2}[.)])[ \t]++")


def type_of(key: str, tag: str) -> Any:
    """The type of the field `key` of the kind `tag`, or None if it has no such field."""
    if (kind := find_kind(tag) if key else None) is None:
        return None
    names = (field.name for field in own_fields(kind) if spelling(field.alias) == key)
    return next((field_type(kind, name) for name in names), None)


def may_be_field(key: str, tag: str) -> bool:
    """Whether `key` could be a field of a kind that this process has no class for."""
    return key not in ("", "tags") and find_kind(tag) is None


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def is_item_of(first_line: str, line: str, key: str) -> bool:
    return not first_line and key not in LABELS and _LIST_ITEM.match(line) is not None


def joined(first: str, more: list[str], annotation: Any) -> str:
    """A field's value from all of its lines. A list with one item a line is given as JSON."""
    filled = [line for line in more if line.strip()]
    may_be_list = annotation is None or is_list(without_none(annotation))
    if filled and not first and may_be_list and all(map(_LIST_ITEM.match, filled)):
        items = [bare(_LIST_ITEM.sub("", line, count=1).strip()) for line in filled]
        return json.dumps(items, ensure_ascii=False)
    if first:
        return " ".join([first, *(line.strip() for line in filled)])
    return textwrap.dedent("\n".join(more)).strip()


def bare(value: str) -> str:
    """A value without the quotes or emphasis around the whole of it."""
    for mark in ('"', "'", "**", "*"):
        inner = value[len(mark) : -len(mark)]
        if value.startswith(mark) and value.endswith(mark) and inner and mark not in inner:
            return inner.strip()
    return value
