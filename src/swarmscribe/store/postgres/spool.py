"""What could not be sent yet, as files on this machine, oldest first."""

import json
import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..._base import disk
from ..._base.failures import StorageError, log

_RECOUNT_SECONDS = 1.0

# For each folder: its items, the number of the last, and when it was listed. A listing for every
# item would make a long outage slow.
_sizes: dict[str, tuple[int, int, float]] = {}


class Spool:
    """Several processes may send one item, so each must carry a token that the server knows."""

    def __init__(self, folder: str, bound: int) -> None:
        self._folder, self._bound = folder, bound

    def names(self) -> list[str]:
        try:
            return sorted(name for name in os.listdir(self._folder) if name.endswith(".json"))
        except OSError:
            return []

    def add(self, item: list[Any]) -> None:
        """Store an item. No lock is taken, so that threads and processes do not wait in turn."""
        count, last, listed = _sizes.get(self._folder, (0, 0, -math.inf))
        if count >= self._bound or time.monotonic() - listed >= _RECOUNT_SECONDS:
            disk.make_folder(self._folder)
            names, listed = self.names(), time.monotonic()
            count, last = len(names), int(names[-1][:20]) if names else 0
        if count >= self._bound:
            raise StorageError(
                f"the server is unavailable, and {self._folder} has its {self._bound:,} items"
            )
        number = max(time.time_ns(), last + 1)
        _sizes[self._folder] = count + 1, number, listed
        path = f"{self._folder}/{number:020}-{os.urandom(4).hex()}.json"
        disk.write_file(path, json.dumps(item).encode(), through=f"{path}.tmp")

    def drain(self, send: Callable[..., object], deadline: float) -> bool:
        """Until `send` gives something false, or time is up. True if nothing is left."""
        for name in self.names():
            if time.monotonic() >= deadline:
                return False
            path = f"{self._folder}/{name}"
            with suppress(FileNotFoundError):
                try:
                    if not send(*json.loads(disk.read_file(path))):
                        return False
                except (ValueError, TypeError, RecursionError):
                    log.warning("set %s aside, as it is damaged", path)
                    os.replace(path, f"{path}.damaged")
                else:
                    os.unlink(path)
        return True
