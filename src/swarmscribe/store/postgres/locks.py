"""A repository's locks on the server. Across all machines, one thread holds each at a time."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

import attrs

from ..._base.failures import BusyError
from ..._base.waiting import Patience
from ..location import Address
from .server import server_at

_PROGRESS_SECONDS = 1.0


@attrs.define
class _Turn:
    """Lets one thread of a process poll for the lock at a time, so other requests get through."""

    lock: threading.Lock = attrs.field(factory=threading.Lock)
    handovers: int = 0
    """How often this process has got the lock. Its waiting threads count a change as progress."""


_turns: dict[tuple[int, "RepositoryLock"], _Turn] = {}


@attrs.frozen
class RepositoryLock:
    address: Address
    repo: str
    purpose: Literal["library", "learning"]

    @property
    def is_held(self) -> bool:
        """Whether this thread holds the lock."""
        return server_at(self.address).holds(self._name)

    @contextmanager
    def held(self, seconds: float, revision: Callable[[], int]) -> Iterator[None]:
        """Hold the lock. Raises `BusyError` after `seconds` with no new revision or handover."""
        turn, server = _turns.setdefault((os.getpid(), self), _Turn()), server_at(self.address)
        patience, pause = Patience(self, seconds), 0.002
        patience.note((revision(), turn.handovers))

        def check_progress() -> None:
            patience.note((revision(), turn.handovers))
            if not patience.left:
                raise BusyError(
                    f"the {self.purpose} lock of {self.repo} on {self.address.shown} has been held "
                    f"for {patience.waited:.1f} s by another process or thread; "
                    "if that one is stopped, resume or end it"
                )

        while not turn.lock.acquire(timeout=min(patience.left, _PROGRESS_SECONDS)):
            check_progress()
        try:
            while not server.try_lock(self._name):
                check_progress()
                time.sleep(pause := min(pause * 1.5, 0.1))
            turn.handovers += 1
            yield
        finally:
            try:
                if self.is_held:  # False if taking the lock failed, and in a forked child.
                    server.unlock(self._name)
            finally:
                turn.lock.release()

    @property
    def _name(self) -> str:
        return f"swarmscribe {self.purpose} {self.repo}"
