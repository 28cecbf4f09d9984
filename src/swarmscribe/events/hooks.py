"""Telling a run's hooks of its events."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeAlias

import attrs

from .._base.failures import absorb
from . import Event

Hook: TypeAlias = Callable[[Event], object]

_in_a_hook = ContextVar("swarmscribe_in_a_hook", default=False)


@attrs.frozen
class Hooks:
    functions: tuple[Hook, ...] = ()

    def emit(self, event: Event) -> None:
        """Call each hook. What a hook itself causes is not told, or it could go on for ever."""
        if _in_a_hook.get():
            return
        token = _in_a_hook.set(True)
        try:
            for hook in self.functions:
                try:
                    hook(event)
                except Exception as error:
                    absorb(error, f"tell a hook of the event {event.name!r}")
        finally:
            _in_a_hook.reset(token)
