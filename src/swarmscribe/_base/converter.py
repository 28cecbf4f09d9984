"""The cattrs converter for whatever is stored or exported, and its messages about bad data.

It coerces nothing: text is not a number, a number is not a flag, and text is not a list.
"""

import json
from collections.abc import Callable, Iterator
from types import GenericAlias
from typing import Any, TypeAlias, TypeVar, get_args, get_origin

import attrs
import cattrs
from cattrs.cols import list_structure_factory, mapping_structure_factory

from .failures import FormatError

T = TypeVar("T")

_Hook: TypeAlias = Callable[[Any, Any], Any]

converter = cattrs.Converter(unstruct_collection_overrides={set: sorted, frozenset: sorted})


def structure(data: object, cls: type[T], source: str = "") -> T:
    """Make a `cls` of JSON-like data, or raise a `FormatError` that names the first bad field."""
    try:
        return converter.structure(data, cls)
    except (cattrs.BaseValidationError, TypeError, ValueError) as error:
        field, problem = next(problems(error))
        raise FormatError(f"{source}{': ' * bool(source)}{field or 'it'} {problem}") from None


def to_json(value: object) -> str:
    return json.dumps(converter.unstructure(value), separators=(",", ":"))


def problems(error: BaseException, field: str = "") -> Iterator[tuple[str, str]]:
    """For each fault that cattrs found, the field's dotted path and what is wrong with it."""
    for note in getattr(error, "__notes__", ()):
        if isinstance(note, cattrs.AttributeValidationNote):
            field = f"{field}.{note.name}".removeprefix(".")
        elif isinstance(note, cattrs.IterableValidationNote):
            field = f"{field}[{note.index}]"
    if isinstance(error, cattrs.BaseValidationError):
        for inner in error.exceptions:
            yield from problems(inner, field)
    else:
        yield field, "is missing" if isinstance(error, KeyError) else str(error)


def _only(types: tuple[type, ...], called: str, hook: _Hook = lambda v, cls: cls(v)) -> _Hook:
    """A hook that lets only values of these types through to another."""

    def checked(value: Any, wanted: Any) -> Any:
        if type(value) not in types:
            raise TypeError(f"must be {called}")
        return hook(value, wanted)

    return checked


def _holds_many(wanted: Any) -> bool:
    origin = get_origin(wanted)
    return origin in (list, set, frozenset) or (origin is tuple and ... in get_args(wanted))


def _is_dict(wanted: Any) -> bool:
    return get_origin(wanted) is dict


def _collection(wanted: Any) -> _Hook:
    items = list_structure_factory(GenericAlias(list, get_args(wanted)[0]), converter)  # type: ignore[arg-type]
    return _only((list, tuple), "a list", lambda value, _: get_origin(wanted)(items(value, list)))


converter.register_structure_hook(str, _only((str,), "a string"))
converter.register_structure_hook(bool, _only((bool,), "true or false"))
converter.register_structure_hook(int, _only((int,), "a whole number"))
converter.register_structure_hook(float, _only((int, float), "a number"))
converter.register_structure_hook_factory(_holds_many, _collection)
converter.register_structure_hook_factory(
    attrs.has, lambda cls: _only((dict,), "an object", converter.gen_structure_attrs_fromdict(cls))
)
converter.register_structure_hook_factory(
    _is_dict,
    lambda wanted: _only((dict,), "an object", mapping_structure_factory(wanted, converter)),
)
