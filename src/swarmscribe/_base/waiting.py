"""Bounded waits: each call's time limit, and the locks that keep to it.

A call such as `finish` makes many requests. They share one budget, so that a stated wait holds for
the whole call.
"""

import math
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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


# An exclusive file lock that is released if its holder dies, and whose waits are bounded.

_open_locks: set[int] = set()

if sys.platform == "win32":
    import msvcrt

    def _try_lock(descriptor: int) -> bool:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def _unlock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _try_lock(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _unlock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)

    def _forget_inherited_locks() -> None:
        # A forked child would otherwise keep its parent's lock alive after the parent is killed.
        while _open_locks:
            with suppress(OSError):
                os.close(_open_locks.pop())

    os.register_at_fork(after_in_child=_forget_inherited_locks)


class Lock:
    """A context manager for the lock at `path`.

    Entering raises `BusyError` once `patience` seconds pass in which the lock does not change
    hands and the file or folder `progress` does not change, or at the time `until`, by
    `time.monotonic`. With `read_only`, the lock's file must exist already, and nothing is written.
    """

    def __init__(
        self,
        path: str,
        *,
        patience: float,
        progress: str | None = None,
        read_only: bool = False,
        until: float = math.inf,
    ) -> None:
        self._flags = os.O_RDONLY if read_only else os.O_RDWR | os.O_CREAT
        self._path, self._patience, self._progress = path, patience, progress or path
        self._until = until

    def __enter__(self) -> None:
        self._descriptor = descriptor = os.open(self._path, self._flags, 0o600)
        _open_locks.add(descriptor)
        try:
            if not _try_lock(descriptor):
                self._wait()
                if self._flags != os.O_RDONLY:
                    os.utime(self._path)  # Tells those who wait that the lock has changed hands.
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        # The work under the lock is done, so a failed unlock must not make it look as if it failed.
        try:
            try:
                _unlock(self._descriptor)
            finally:
                _open_locks.discard(self._descriptor)
                os.close(self._descriptor)
        except OSError:
            pass

    def _wait(self) -> None:
        patience, pause = Patience(self._path, self._patience), 0.0002
        while not _try_lock(self._descriptor):
            seen = os.fstat(self._descriptor).st_mtime_ns, os.stat(self._progress).st_mtime_ns
            patience.note(seen)
            if not patience.left or time.monotonic() >= self._until:
                raise BusyError(
                    f"{self._path} has been held for {patience.waited:.1f} s by another process or "
                    "thread; if that one is stopped, resume or end it"
                )
            time.sleep(pause)
            pause = min(pause * 1.5, 0.02)
