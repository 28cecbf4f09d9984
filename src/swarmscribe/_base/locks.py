"""An exclusive file lock that is released if its holder dies, and whose waits are bounded."""

import os
import sys
import time
from contextlib import suppress

from .failures import BusyError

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
        until: float = float("inf"),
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
        from .waiting import Patience  # A hook seldom waits, and starts sooner without this.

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
