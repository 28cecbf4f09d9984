"""Building a cache in short steps, so that a call can stop on time and the next one continue."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from .._base import budget
from .._base.failures import BusyError
from .._base.locks import Lock

RESERVE = 2.0
"""The seconds of a call's time budget that building leaves for the rest of the call."""
LEAST = 0.2
"""The seconds that a call builds even when its time budget is spent."""

_FIRST_STEP, _LONGEST_STEP = 0.25, 1.0
_PATIENCE = 2.0


def deadline() -> float:
    """When the call in progress must stop building, by `time.monotonic`."""
    return time.monotonic() + max(LEAST, budget.left() - RESERVE)


def in_steps(
    cache: Path | None, is_done: Callable[[], bool], step: Callable[[float], None], until: float
) -> bool:
    """Take steps until `is_done`, or return False at the time `until`.

    Threads and processes take turns, so that no two do the same work. The turns only save time,
    so a step goes ahead without one if the lock cannot be made or its holder has stopped.

    Args:
        cache: The file that is being built, if there is one.
        is_done: Takes in what others have built, and says whether the cache is complete.
        step: Builds until the time that it is given, and saves its work.
        until: A time by `time.monotonic`.
    """
    length = _FIRST_STEP
    while not is_done():
        if time.monotonic() >= until:
            return False
        with ExitStack() as turn:
            if cache is not None:
                with suppress(BusyError, OSError):
                    lock = Lock(
                        f"{cache}.lock", patience=_PATIENCE, progress=str(cache), until=until
                    )
                    turn.enter_context(lock)
            if not is_done() and (now := time.monotonic()) < until:
                step(min(until, now + length))
        length = min(2 * length, _LONGEST_STEP)
    return True
