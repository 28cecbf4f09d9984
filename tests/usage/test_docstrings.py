"""Every public name says what it is for, and explains what it takes, holds and returns."""

import enum
import inspect
import re

import attrs
import pytest

from swarmscribe import Run

from .public import is_ours, public_members, public_names


def section(docstring, title):
    """The names that a section such as `Args:` explains."""
    found = re.search(rf"(?m)^{title}:\n((?: +.*\n?)+)", docstring)
    return set(re.findall(r"(?m)^    \**(\w+): \S", found[1])) if found else set()


def compare(title, docstring, names):
    explained = section(docstring, title)
    yield from (f"{title}: lacks {name}" for name in sorted(names - explained))
    yield from (f"{title}: has {name}, which does not exist" for name in sorted(explained - names))


def parameters(function):
    return {name for name in inspect.signature(function).parameters if name not in ("self", "cls")}


def function_gaps(function):
    if not (docstring := inspect.getdoc(function)):
        yield "no docstring"
    elif not isinstance(function, property):
        yield from compare("Args", docstring, parameters(function))
        gives = inspect.signature(function).return_annotation not in (None, "None")
        if gives and not re.search(r"(?m)^(Returns|Yields):$", docstring):
            yield "no Returns:"


def own_fields(cls):
    """A record's fields, less those of a public base, or an enum's members. Otherwise None."""
    if issubclass(cls, enum.Enum):
        return set(cls.__members__)
    if attrs.has(cls):
        bases = [b for b in cls.__mro__[1:] if attrs.has(b) and b in public_names().values()]
        inherited = {field.name for base in bases for field in attrs.fields(base)}
        return {field.name for field in attrs.fields(cls) if field.name[0] != "_"} - inherited
    return set(cls._fields) if hasattr(cls, "_fields") else None


def gaps(value):
    if not inspect.isclass(value):
        yield from function_gaps(value)
        return
    if not (docstring := inspect.cleandoc(vars(value).get("__doc__") or "")):
        yield "no docstring"
    fields = own_fields(value)
    if "Each attribute is the argument of `Run`" in docstring:
        lacking = fields - section(inspect.getdoc(Run), "Args")
        yield from (f"Run: Args: lacks {name}" for name in sorted(lacking))
    elif fields is not None:
        yield from compare("Attributes", docstring, fields)
    elif is_ours(value.__init__) and not docstring.startswith("Made by `"):
        yield from compare("Args", docstring, parameters(value.__init__))
    for name, member in public_members(value):
        yield from (f"{name}: {gap}" for gap in function_gaps(member))


@pytest.mark.parametrize("name", public_names())
def test_a_public_name_is_explained(name):
    assert list(gaps(public_names()[name])) == []


def test_each_kind_of_gap_is_noticed():
    @attrs.frozen
    class Box:
        """A box.

        Attributes:
            colour: A field that was removed.
        """

        size: int

        def open(self, gently: bool) -> bool:
            """Open it."""

        def close(self) -> None: ...

    assert list(gaps(Box)) == [
        "Attributes: lacks size",
        "Attributes: has colour, which does not exist",
        "close: no docstring",
        "open: Args: lacks gently",
        "open: no Returns:",
    ]
