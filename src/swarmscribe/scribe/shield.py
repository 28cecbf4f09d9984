"""Keeping failures from agents, counting what happens in a wave, and telling the hooks."""

import hashlib
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

import attrs

from .._base.failures import Reason, SwarmscribeError
from .._base.reporting import absorb
from .._base.text import normalise
from .._base.waiting import Budget
from ..candidates.model import as_wave
from ..events import Event, FailureAbsorbed
from ..store.interface import AGENT_WAIT, Store
from ..store.paths import WAVES

Hook: TypeAlias = Callable[[Event], object]

_thread = threading.local()

T = TypeVar("T")
QUEUED = "queued"
"""The line for a candidate that was written. The others are values of `Reason`."""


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


class Tally:
    """A log per run and wave, with one word a line."""

    def __init__(self, store: Store) -> None:
        self._store = store
        # What could not be logged is still known to this process, though to no other.
        self._unlogged: dict[tuple[str, int], list[str]] = {}

    def __reduce__(self) -> tuple[type["Tally"], tuple[Store]]:
        return Tally, (self._store,)

    def count(self, run_id: str, wave: int, line: str) -> None:
        try:
            self._store.append(_log(run_id, wave), line)
        except (OSError, SwarmscribeError):
            self.count_here(run_id, wave, line)

    def count_here(self, run_id: str, wave: int, line: str) -> None:
        self._unlogged.setdefault((run_id, wave), []).append(line)

    def logged(self, run_id: str, wave: int) -> Counter[str]:
        return Counter(self._store.tail(_log(run_id, wave))[0])

    def unlogged(self, run_id: str, wave: int) -> Counter[str]:
        return Counter(self._unlogged.get((run_id, wave), ()))


@lru_cache(maxsize=64)
def _log(run_id: str, wave: int) -> str:
    run = hashlib.sha256(run_id.encode(errors="replace")).hexdigest()[:24]
    return f"{WAVES}/{run}-{wave}.log"


@attrs.frozen
class Shield:
    tally: Tally
    run_id: str = ""
    """Empty for a scribe that belongs to no run."""
    hooks: Hooks = attrs.field(factory=Hooks)

    def waiting(self, more: float = 0) -> Budget:
        """Make all the calls inside a `with` block share one time limit for the store."""
        return Budget(AGENT_WAIT + more)

    @contextmanager
    def around(self, doing: str, wave: int) -> Iterator[None]:
        """Like `waiting`, but also absorb an error that ends the block."""
        with self.waiting():
            try:
                yield
            except Exception as error:
                self.absorb(error, doing, wave)

    def attempt(self, doing: str, wave: int, fallback: T, step: Callable[[], T]) -> T:
        """The result of `step`, or `fallback` if that raises."""
        with self.around(doing, wave):
            return step()
        return fallback

    def absorb(self, error: Exception, doing: str, wave: object, run_id: object = "") -> Reason:
        """`report` an error, and count it in its wave."""
        reason = self.report(error, doing, wave, run_id)
        self.count(reason, wave, run_id)
        return reason

    def report(self, error: Exception, doing: str, wave: object, run_id: object = "") -> Reason:
        """Log an error and tell the hooks of it. In strict mode, raise it."""
        reason, name = absorb(error, doing), type(error).__name__
        run, number = self.place(wave, run_id)
        self.hooks.emit(
            FailureAbsorbed(run_id=run, wave=number, reason=reason, doing=doing, error_type=name)
        )
        return reason

    def count(self, line: str, wave: Any, run_id: Any = "") -> tuple[str, int]:
        """Add a line to a wave's tally, and return the run and the wave that it was counted in."""
        run, number = self.place(wave, run_id)
        if run:
            self.tally.count(run, number, line)
        return run, number

    def place(self, wave: Any, run_id: Any) -> tuple[str, int]:
        """The run and wave to count something in. Unusable values give this run and wave 0."""
        run = (normalise(run_id) if issubclass(type(run_id), str) else "") or self.run_id
        try:
            return run, as_wave(wave)
        except Exception:
            return run, 0
