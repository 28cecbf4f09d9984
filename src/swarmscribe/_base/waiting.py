"""Bounded waits: each call's time limit, and how much of it is left for a lock.

A call such as `finish` makes many requests. They share one budget, so that a stated wait holds for
the whole call.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from .failures import BusyError

if TYPE_CHECKING:
    import threading

MAX_WAIT = 20.0
"""Seconds that one call waits for a lock in all, however often the lock changes hands."""


class _Wait:
    """The time that one call has spent behind one lock."""

    total = stalled = 0.0
    progress: object = None


class Budget:
    """A context manager around one call, which may wait `seconds` for the server in all.

    Inside another budget it has no effect, and the outer one goes on.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.waits: dict[object, _Wait] = {}

    def __enter__(self) -> None:
        self._token = _current.set(self) if _current.get() is None else None

    def __exit__(self, *_: object) -> None:
        if self._token is not None:
            _current.reset(self._token)


_current: ContextVar[Budget | None] = ContextVar("swarmscribe_budget", default=None)


def left() -> float:
    """The seconds that the call may still wait for the server."""
    return budget.seconds if (budget := _current.get()) else math.inf


@contextmanager
def spending() -> Iterator[None]:
    """Count the time inside this block as a wait for the server."""
    started = time.monotonic()
    try:
        yield
    finally:
        if budget := _current.get():
            budget.seconds -= time.monotonic() - started


@contextmanager
def turn(lock: "threading.Lock") -> Iterator[None]:
    """Hold a thread lock whose holders talk to the server. Waiting for it spends the budget too.

    Raises `BusyError` after `MAX_WAIT` seconds, or when the budget is spent.
    """
    with spending():
        if not lock.acquire(timeout=max(0.0, min(MAX_WAIT, left()))):
            raise BusyError("other threads have been waiting for the store for too long")
    try:
        yield
    finally:
        lock.release()


class Patience:
    """Tracks how long a call may still wait for a lock.

    The wait ends once `seconds` pass without progress. Even with progress, it ends after `MAX_WAIT`
    or `seconds` in all, whichever is longer. Time that the same call has already spent waiting for
    the same `lock` counts too.
    """

    def __init__(self, lock: object, seconds: float) -> None:
        budget = _current.get()
        self._wait = budget.waits.setdefault(lock, _Wait()) if budget else _Wait()
        self._seconds, self._looked = seconds, time.monotonic()

    @property
    def waited(self) -> float:
        return self._wait.total

    @property
    def left(self) -> float:
        """The seconds until it runs out, if there is no progress."""
        overall = max(MAX_WAIT, self._seconds) - self._wait.total
        return max(0.0, min(self._seconds - self._wait.stalled, overall))

    def note(self, progress: object = None) -> None:
        """Count the time since the last note. A new value of `progress` ends a stall."""
        wait, before, self._looked = self._wait, self._looked, time.monotonic()
        wait.total += self._looked - before
        wait.stalled = wait.stalled + self._looked - before if progress == wait.progress else 0.0
        wait.progress = progress
