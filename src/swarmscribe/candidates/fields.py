"""Reading a kind's fields from data as people and models write it."""

import json
import re
from collections.abc import (
    Callable,
    Collection,
    Mapping,
    MutableSequence,
    MutableSet,
    Sequence,
    Set,
)
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from enum import EnumType
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin
from uuid import UUID

import attrs
import cattrs

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_UNSET = re.compile(r"(?i)|none|null|n/a|unknown|[-~]")
_SCALARS = (str, int, float, bool, NoneType)

converter = cattrs.Converter(detailed_validation=False)
"""The converter between fields and JSON-like data. Its hooks are at the end of this file."""


def is_list(annotation: Any) -> bool:
    """Whether a field holds any number of values: a list, a set, a sequence or an open tuple."""
    origin = get_origin(annotation) or annotation
    if origin is tuple:
        return get_args(annotation)[1:] == (...,) or not get_args(annotation)
    return (
        isinstance(origin, type)
        and origin.__module__ in ("builtins", "collections", "collections.abc")
        and issubclass(origin, Collection)
        and not issubclass(origin, str | bytes | bytearray | Mapping)
    )


def without_none(annotation: Any) -> Any:
    """The type that an optional field holds when it is set."""
    members = [member for member in get_args(annotation) if member is not NoneType]
    is_optional = get_origin(annotation) in (Union, UnionType) and len(members) == 1
    return members[0] if is_optional else annotation


def field_type(cls: type, name: str) -> Any:
    """A field's type, even where its annotation is a string."""
    if isinstance(getattr(attrs.fields(cls), name).type, str):
        attrs.resolve_types(cls)
    return getattr(attrs.fields(cls), name).type or Any


def is_unset(value: Any) -> bool:
    """Whether a value is one of those that people and models write for "nothing"."""
    return value is None or (isinstance(value, str) and bool(_UNSET.fullmatch(value.strip(" .`*"))))


def choices(annotation: Any) -> list[Any]:
    """The stored values of an enum or a `Literal`. Any other type has none."""
    annotation = without_none(annotation)
    if isinstance(annotation, EnumType) or get_origin(annotation) is Literal:
        return [converter.unstructure(value) for value in get_args(annotation) or annotation]
    return []


def respelled(value: Any, annotation: Any) -> Any:
    """What a value that does not fit its type probably stands for.

    It may be in backticks or quotes, be a choice in another letter case, or be JSON within text.
    """
    if is_list(inner := without_none(annotation)) and get_args(inner):
        with suppress(ValueError):
            return [respelled(item, get_args(inner)[0]) for item in _items(value)]
    text = str(value).strip(" .`*\"'")
    for choice in choices(annotation):
        if str(choice).casefold() == text.casefold():
            return choice
    if not isinstance(value, str):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(text) if text.startswith(("{", "[")) else text
    return text


def holds_only_text(annotation: Any) -> bool:
    """Whether a field's scalars are all strings, so that an unquoted `3.10` is one too."""
    if parts := get_args(annotation):
        return all(part is ... or holds_only_text(part) for part in parts)
    return annotation in (str, NoneType, datetime, date)


def _iso(moment: datetime) -> str:
    return moment.isoformat("T", "microseconds").replace("+00:00", "Z")


def _parse_time(text: str) -> datetime:
    """An ISO 8601 or YAML timestamp. It is naive if it names no offset."""
    text = re.sub(r"(?i)\s*(?:z|utc|gmt)$", "Z", text.strip())
    offset = re.search(r"(?<=:\d\d)(\.\d+)?\s*([-+])(\d\d?)(?::?(\d\d))?$", text)
    if offset:
        fraction, sign, hours, minutes = offset.groups("")
        text = f"{text[: offset.start()]}{fraction}{sign}{hours:0>2}:{minutes or '00'}"
    return datetime.fromisoformat(text)


def _text(value: Any, _: Any) -> str:
    if isinstance(value, list | dict) or value is None:
        raise ValueError("expected text")
    return str(value)


def _whole_number(value: Any, _: Any) -> int:
    if isinstance(value, bool) or (isinstance(value, float) and not value.is_integer()):
        raise ValueError("expected a whole number")
    return int(value)


def _truth(value: Any, _: Any) -> bool:
    if value in (0, 1):
        return bool(value)
    if str(value).lower() not in _TRUTH:
        raise ValueError("expected true or false")
    return _TRUTH[str(value).lower()]


def _is_choice(annotation: Any) -> bool:
    """Whether a type is a union with a scalar member, which cattrs cannot structure by itself."""
    members = [member for member in get_args(annotation) if member is not NoneType]
    return (
        get_origin(annotation) in (Union, UnionType)
        and len(members) > 1
        and any(member in _SCALARS for member in members)
    )


def _choose(value: Any, annotation: Any) -> Any:
    if type(value) in get_args(annotation):
        return value
    others = [member for member in get_args(annotation) if member not in _SCALARS]
    if len(others) != 1:
        raise ValueError(f"expected {annotation}")
    return converter.structure(value, others[0])


def _items(value: Any) -> list[Any]:
    """The items of a list as people and models write one: also `core`, `a, b` or `[a, b]`."""
    if isinstance(value, list):
        return value
    if isinstance(value, dict):
        raise ValueError("expected a list")
    if not isinstance(value, str):
        return [] if value is None else [value]
    if (text := value.strip()).startswith("[") and text.endswith("]"):
        with suppress(ValueError, RecursionError):
            return list(json.loads(text))
        text = text[1:-1]
    items = (
        item.strip() for item in re.findall(r"""\s*(?:"[^"]*"|'[^']*')\s*(?=,|$)|[^,]+""", text)
    )
    return [re.sub(r"""(?s)^(["'`])(.*)\1$""", r"\2", item) for item in items if item]


def _list_reader(annotation: Any) -> Callable[[Any, Any], Any]:
    origin, parts = get_origin(annotation) or annotation, get_args(annotation)
    # An abstract type gets the concrete one that cattrs would choose.
    build = {
        Collection: tuple,
        Sequence: tuple,
        MutableSequence: list,
        Set: frozenset,
        MutableSet: set,
    }.get(origin, origin)
    item_type = parts[0] if parts else Any
    return lambda value, _: build(converter.structure(item, item_type) for item in _items(value))


converter.register_structure_hook_factory(is_list, _list_reader)
converter.register_structure_hook(bool, _truth)
converter.register_structure_hook(int, _whole_number)
converter.register_structure_hook(str, _text)
converter.register_structure_hook(datetime, lambda value, _: _parse_time(str(value)))
converter.register_unstructure_hook(datetime, _iso)
converter.register_structure_hook(date, lambda value, _: date.fromisoformat(str(value)))
converter.register_unstructure_hook(date, date.isoformat)
converter.register_structure_hook(time, lambda value, _: time.fromisoformat(str(value)))
converter.register_unstructure_hook(time, time.isoformat)
for _spelled in (Decimal, UUID):
    converter.register_structure_hook(_spelled, lambda value, cls: cls(str(value)))
    converter.register_unstructure_hook(_spelled, str)
converter.register_structure_hook_func(_is_choice, _choose)
