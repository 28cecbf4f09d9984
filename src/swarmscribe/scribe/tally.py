"""Counting what happened in a run's wave, across processes."""

import hashlib
from collections import Counter
from functools import lru_cache

from .._base.failures import SwarmscribeError
from ..store.interface import Store
from ..store.paths import WAVES

QUEUED = "queued"
"""The line for a candidate that was written. The others are values of `Reason`."""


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
