"""Which class each kind's tag stands for."""

import re
from collections.abc import Callable
from functools import cache, wraps
from typing import TypeVar

import attrs

from .._base.failures import describe, log
from .._base.text import spelling
from .model import KIND_CLASSES, Candidate, own_fields

ENTRY_POINT_GROUP = "swarmscribe.kinds"

K = TypeVar("K", bound=Candidate)

_kinds: dict[str, type[Candidate]] = {}


def candidate_kind(tag: str) -> Callable[[type[K]], type[K]]:
    """Make a class decorator that registers a subclass of `Candidate` as a new kind.

    Put it above `@attrs.frozen(kw_only=True)`. A class that is not yet an attrs class is made a
    frozen, keyword-only one, but type checkers then do not see its fields. If a run offers the
    kind, the first paragraph of the class's docstring describes it to agents.

    Args:
        tag: The kind's name in files and prompts. It starts with a letter, and has up to 64
            lower-case letters, digits, hyphens and underscores.

    Returns:
        The decorator, which sets the class's `kind` to `tag`.

    Raises:
        TypeError: If `tag` is not a string. The decorator raises it if the class is not a subclass
            of `Candidate`, or has a field named `kind`.
        ValueError: If `tag` is not valid. The decorator raises it if another class has the tag, or
            the class already has another tag.
    """
    if not isinstance(tag, str):
        raise TypeError('candidate_kind takes the tag: write @candidate_kind("my-kind")')
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,63}", tag):
        raise ValueError(
            f"{tag!r} is not a valid kind: use up to 64 lower-case letters, digits, '-' and '_', "
            "starting with a letter"
        )

    def register(cls: type[K]) -> type[K]:
        if not (isinstance(cls, type) and issubclass(cls, Candidate)) or cls is Candidate:
            raise TypeError(f"kind {tag!r} must be a subclass of swarmscribe.Candidate")
        if cls in KIND_CLASSES and cls.kind != tag:
            raise ValueError(f"{cls.__name__} is already the kind {cls.kind!r}")
        if "__attrs_attrs__" not in vars(cls):
            cls = attrs.frozen(kw_only=True)(cls)
        if any(spelling(field.alias) == "kind" for field in own_fields(cls)):
            raise TypeError(f"{cls.__name__} cannot have a field named 'kind'")
        taken = _kinds.get(spelling(tag))
        # The same class again is a module reloaded or a notebook cell run twice.
        if taken is not None and _full_name(taken) != _full_name(cls):
            raise ValueError(f"kind {tag!r} is already {_full_name(taken)}; choose another tag")
        _keep_normalising(cls)
        cls.kind = tag
        KIND_CLASSES[cls] = own_fields(cls)
        _kinds[spelling(tag)] = cls
        return cls

    return register


def find_kind(tag: str) -> type[Candidate] | None:
    if spelling(tag) not in _kinds:
        _load_entry_points()
    return _kinds.get(spelling(tag))


def known_kind(tag: object) -> type[Candidate]:
    """The class of a tag. Raises `ValueError`, naming the kinds that there are, if it has none."""
    if (cls := find_kind(tag) if isinstance(tag, str) else None) is None:
        known = ", ".join(other.kind for other in all_kinds())
        raise ValueError(f"{tag!r:.80} is not a kind; the kinds are {known}")
    return cls


def all_kinds() -> tuple[type[Candidate], ...]:
    _load_entry_points()
    return tuple(_kinds[tag] for tag in sorted(_kinds))


def _full_name(cls: type) -> str:
    # multiprocessing imports a script a second time, under this name.
    return f"{cls.__module__.replace('__mp_main__', '__main__')}.{cls.__qualname__}"


def _keep_normalising(cls: type[Candidate]) -> None:
    """Run the base class's checks even if the kind's own post-init hook does not call them."""
    own = cls.__attrs_post_init__
    if own is Candidate.__attrs_post_init__:
        return

    @wraps(own)
    def both(self: Candidate) -> None:
        own(self)
        Candidate.__attrs_post_init__(self)

    cls.__attrs_post_init__ = both  # type: ignore[method-assign]


@cache
def _load_entry_points() -> None:
    from importlib.metadata import entry_points  # Slow to import, and seldom needed.

    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        try:
            entry_point.load()
        except Exception as error:
            log.warning("could not load the kind %s: %s", entry_point.value, describe(error))
