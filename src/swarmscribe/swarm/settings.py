"""A run's settings, checked."""

import inspect
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from .._base import arguments
from .._base.text import normalise
from ..candidates.model import Candidate
from ..events import Event
from ..scribe.proposals import chosen_kinds

if TYPE_CHECKING:
    from ..curation.curators import Curator
    from ..recall.meaning import Embedder
    from ..reflex import Reflex


def _checked(check: Callable[[str, Any], object]) -> Any:
    return lambda _, field, value: check(field.name, value)


def _run_id(value: str | None) -> str:
    if value is None:
        return time.strftime("run-%Y%m%d-%H%M%S-", time.gmtime()) + os.urandom(4).hex()
    if not 0 < len(arguments.text("run_id", value)) <= 1000:
        raise ValueError("run_id must have 1 to 1,000 characters; leave it out to get one")
    return normalise(value)


def _seed(value: int | str | None) -> str:
    if not isinstance(value, int | str | None):
        raise TypeError(f"seed must be an int, a str or None, not {type(value).__name__}")
    return os.urandom(16).hex() if value is None else str(value)


def _hooks(value: Iterable[Callable[[Event], object]]) -> tuple[Callable[[Event], object], ...]:
    if not isinstance(value, Iterable):
        raise TypeError(f"hooks must be a list of functions, not {type(value).__name__}")
    for hook in (hooks := tuple(value)):
        if not callable(hook):
            raise TypeError(f"a hook must be a function, not {type(hook).__name__}")
        if inspect.iscoroutinefunction(hook) or inspect.iscoroutinefunction(type(hook).__call__):
            raise TypeError("a hook must not be async: it may be called in any thread")
    return hooks


def _curator(name: str, value: "Curator | None") -> None:
    if value is not None:
        from ..curation.curators import check_curator  # So that a run without one does not load it.

        check_curator(value)


def _reflex(name: str, value: object) -> None:
    if value is not None:
        from ..reflex import Reflex  # Here, so that a run that uses none does not load it.

        if not isinstance(value, Reflex):
            raise TypeError(f"{name} must be a Reflex or None, not {type(value).__name__}")


@attrs.frozen(kw_only=True)
class Settings:
    """Made by `Run`: what is in effect, from its arguments and the settings files.

    Each field is the argument of that name.
    """

    repo: Path
    run_id: str = attrs.field(converter=_run_id)
    propose: bool = attrs.field(validator=_checked(arguments.flag))
    learn: bool = attrs.field(validator=_checked(arguments.flag))
    kinds: tuple[type[Candidate], ...] = attrs.field(converter=chosen_kinds)
    capacity: int = attrs.field(validator=_checked(arguments.positive))
    curator: "Curator | None" = attrs.field(validator=_checked(_curator))
    require_approval: bool = attrs.field(validator=_checked(arguments.flag))
    trials: bool = attrs.field(validator=_checked(arguments.flag))
    holdout: float = attrs.field(validator=_checked(arguments.share))
    seed: str = attrs.field(converter=_seed)
    task_timeout: float = attrs.field(validator=_checked(arguments.seconds))
    outcome_timeout: float = attrs.field(validator=_checked(arguments.seconds))
    curate_timeout: float = attrs.field(validator=_checked(arguments.seconds))
    reflex: "Reflex | None" = attrs.field(validator=_checked(_reflex))
    hooks: tuple[Callable[[Event], object], ...] = attrs.field(converter=_hooks)
    embedder: "Embedder | None" = None
