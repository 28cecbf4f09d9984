"""What the type annotation of a kind's field says. Pure functions."""

from collections.abc import Collection, Mapping
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

import attrs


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
