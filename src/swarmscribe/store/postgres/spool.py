"""Writes that could not be sent to the server yet, kept in order as files on this machine."""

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

# For each folder: how many items it has, the last item's number, and when it was listed. Listing
# the folder for every new item would be slow during a long outage.
_sizes: dict[str, tuple[int, int, float]] = {}


class Spool:
    """A folder of unsent items.

    Several processes may send the same item, so each item carries a token by which the server
    recognises a repeat.
    """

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
        """Send items until `send` returns a false value or time is up. True if none is left."""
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
