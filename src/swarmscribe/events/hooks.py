"""Telling a run's hooks of its events."""

import threading
from collections.abc import Callable
from typing import TypeAlias

import attrs

from .._base.failures import absorb
from . import Event

Hook: TypeAlias = Callable[[Event], object]

_thread = threading.local()


@attrs.frozen
class Hooks:
    functions: tuple[Hook, ...] = ()

    def emit(self, event: Event) -> None:
        """Call each hook, except one that caused this event, since it could recurse for ever."""
        running: list[Hook] = vars(_thread).setdefault("running", [])
        for hook in self.functions:
            if hook not in running:
                running.append(hook)
                try:
                    hook(event)
                except (KeyboardInterrupt, SystemExit):
                    raise
                except BaseException as error:  # A hook that reads a cancelled future raises one.
                    absorb(error, f"tell a hook of the event {event.name!r}")
                finally:
                    running.pop()
