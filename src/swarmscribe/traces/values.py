"""Taking JSON values apart without trusting their shape."""

import json
from typing import Any

from .._base.text import encodable

Object = dict[str, Any]
Placed = list[tuple[str, Any]]
"""JSON values, each with the place in the file where it was found."""


def at(value: object, *keys: str) -> Any:
    """The value under a path of keys, or None if there is no such path."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def placed(prefix: str, value: object) -> Placed:
    return [(f"{prefix} {number}", item) for number, item in enumerate(listed(value), 1)]


def name_in(record: object, *keys: str) -> str:
    """The first of the fields that holds a name or a number, as text."""
    values = (at(record, key) for key in keys)
    return next((encodable(str(v)) for v in values if type(v) in (str, int) and v != ""), "")


def parsed(value: object) -> Any:
    """The object that a text holds as JSON. Any other value is returned as it is."""
    try:
        return json.loads(value) if isinstance(value, str) and "{" in value[:20] else value
    except (ValueError, RecursionError):
        return value


def texts(content: object) -> list[str]:
    """The visible parts of a message's content, without thinking, images and tool blocks."""
    kinds = (None, "text", "input_text", "output_text")
    parts = content if isinstance(content, list) else [content]
    found = (at(p, "text") if isinstance(p, dict) and p.get("type") in kinds else p for p in parts)
    return [encodable(text) for text in found if isinstance(text, str)]
