"""The class `Settings`, and the checks of a run's arguments."""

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
    """Made by `Run`. It holds the values in effect, from the arguments and the settings files.

    Read it from `Run.settings`. `Run` explains each value under the argument of the same name.

    Attributes:
        repo: The absolute path of the folder that the agents work in.
        run_id: The run's id, whether it was given or generated.
        propose: Whether agents are asked for lessons.
        learn: Whether fixes are learned from tool calls.
        kinds: The classes of the kinds that agents are offered in addition to a plain skill.
        capacity: The number of candidates that the queue holds.
        curator: The curator for the end of a wave, or None for the built-in rules.
        require_approval: Whether new and patched entries wait for a person.
        allow_installs: Whether lessons that install packages go live without approval.
        trials: Whether entries are withheld from some tasks, to measure their effect.
        holdout: The share of tasks that get nothing from the library.
        seed: The seed of the trials, as text. It is random if none was given.
        task_timeout: The seconds after which an unfinished task counts as failed.
        outcome_timeout: The seconds for which a task waits for `Run.record_outcome`.
        curate_timeout: The seconds that curation may take at the end of a wave.
        reflex: The template for each task's reflex, or None for the default settings.
        hooks: The functions that are called with each event.
        embedder: The function that turns texts into vectors, or None to search by words alone.
    """

    repo: Path
    run_id: str = attrs.field(converter=_run_id)
    propose: bool = attrs.field(validator=_checked(arguments.flag))
    learn: bool = attrs.field(validator=_checked(arguments.flag))
    kinds: tuple[type[Candidate], ...] = attrs.field(converter=chosen_kinds)
    capacity: int = attrs.field(validator=_checked(arguments.positive))
    curator: "Curator | None" = attrs.field(validator=_checked(_curator))
    require_approval: bool = attrs.field(validator=_checked(arguments.flag))
    allow_installs: bool = attrs.field(validator=_checked(arguments.flag))
    trials: bool = attrs.field(validator=_checked(arguments.flag))
    holdout: float = attrs.field(validator=_checked(arguments.share))
    seed: str = attrs.field(converter=_seed)
    task_timeout: float = attrs.field(validator=_checked(arguments.seconds))
    outcome_timeout: float = attrs.field(validator=_checked(arguments.seconds))
    curate_timeout: float = attrs.field(validator=_checked(arguments.seconds))
    reflex: "Reflex | None" = attrs.field(validator=_checked(_reflex))
    hooks: tuple[Callable[[Event], object], ...] = attrs.field(converter=_hooks)
    embedder: "Embedder | None" = None
