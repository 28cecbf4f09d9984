"""Sending candidates and log lines exactly once, now or when the server is back."""

import atexit
import json
import math
import os
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

import attrs

from ..._base import disk
from ..._base.failures import StorageError, UnavailableError, describe
from ..._base.reporting import log
from ..interface import Spooled
from ..location import Address
from .server import server_at

MAX_CANDIDATES = 1000
DELIVERY_SECONDS = 1.0
"""How long one call may spend sending the items that earlier calls spooled."""

_MAX_LINES = 20_000
_IDS_A_TIME = 16
_RETRY_SECONDS = 0.5
_RECOUNT_SECONDS = 1.0

_couriers: dict[tuple[int, "Outbox"], threading.Thread] = {}
_known: set["Outbox"] = set()
# For each folder: how many items it has, the last item's number, and when it was listed. Listing
# the folder for every new item would be slow during a long outage.
_sizes: dict[str, tuple[int, int, float]] = {}


@attrs.frozen
class Outbox:
    """Sends one repository's writes, and keeps those that it cannot send in `folder`."""

    address: Address
    repo: str
    folder: str

    def __attrs_post_init__(self) -> None:
        _known.add(self)

    def enqueue(self, ids: Iterable[str], text: str, capacity: int) -> str | None:
        token, rest = os.urandom(16).hex(), iter(ids)
        offered = list(islice(rest, _IDS_A_TIME))
        try:
            self._check_worth_trying()
            self.deliver()
            while (taken := self._send_candidate(token, offered, text, capacity)) == "":
                if not (offered := list(islice(rest, 4 * len(offered)))):
                    raise ValueError("every id offered is taken")
        except UnavailableError as error:
            # Others may take all the offered ids before this is sent, so a unique one is added.
            self._candidates.add([token, [*offered, f"{offered[0]}-{token[:8]}"], text, capacity])
            log.warning("kept a candidate on this machine for now: %s", describe(error))
            self._send_later()
            return Spooled(offered[0])
        return taken

    def append(self, name: str, line: str) -> None:
        item = [os.urandom(16).hex(), name, line]
        with suppress(UnavailableError):
            self._check_worth_trying()
            if self._lines.drain(self._send_line, _soon()):  # No line may overtake an earlier one.
                self._send_line(*item)
                return
        self._lines.add(item)
        self._send_later()

    def deliver(self, *, candidates: bool = True) -> bool:
        """Send spooled items for a short time, and return whether none is left."""
        deadline = _soon()
        emptied = not candidates or self._candidates.drain(self._send_candidate, deadline)
        return self._lines.drain(self._send_line, deadline) and emptied

    def waiting(self) -> int:
        return len(self._candidates.names()) + len(self._lines.names())

    @property
    def _candidates(self) -> "_Spool":
        return _Spool(f"{self.folder}/candidates", MAX_CANDIDATES)

    @property
    def _lines(self) -> "_Spool":
        return _Spool(f"{self.folder}/lines", _MAX_LINES)

    def _check_worth_trying(self) -> None:
        """While the server is silent, only the background thread keeps asking it."""
        if (os.getpid(), self) in _couriers and server_at(self.address).is_silent:
            raise UnavailableError(f"{self.address.shown} is not answering")

    def _send_candidate(self, token: str, ids: list[str], text: str, capacity: int) -> str | None:
        query = "SELECT swarmscribe.enqueue(%s, %s, %s, %s, %s)"
        values = self.repo, token, ids, text.encode(), min(capacity, 2**62)
        taken: str | None = server_at(self.address).ask(query, values)[0][0]
        return taken

    def _send_line(self, token: str, name: str, line: str) -> bool:
        query = "SELECT swarmscribe.append(%s, %s, %s, %s)"
        server_at(self.address).ask(query, (self.repo, name, token, [line]))
        return True

    def _send_later(self) -> None:
        """Start a background thread that sends the spool, in case no further call does."""
        key = os.getpid(), self
        _known.add(self)  # An outbox that was unpickled has not registered itself.
        courier = threading.Thread(target=self._keep_trying, name="swarmscribe-spool", daemon=True)
        if _couriers.setdefault(key, courier) is courier:
            with suppress(RuntimeError):  # The interpreter is exiting; the next process delivers.
                courier.start()

    def _keep_trying(self) -> None:
        done = False
        while not done:
            time.sleep(_RETRY_SECONDS)
            with suppress(StorageError, OSError):
                done = self.deliver()
        del _couriers[os.getpid(), self]
        if self.waiting():
            self._send_later()


@attrs.frozen
class _Spool:
    """A folder of unsent items.

    Several processes may send the same item, so each item carries a token by which the server
    recognises a repeat.
    """

    _folder: str
    _bound: int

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


def _soon() -> float:
    return time.monotonic() + DELIVERY_SECONDS


@atexit.register
def _last_chance() -> None:
    """Try to send the spool at exit, since a container's spool is lost with the container.

    The workers of a process pool do not run exit hooks, so they cannot rely on this.
    """
    for outbox in list(_known):
        if outbox.waiting():
            with suppress(StorageError, OSError, RuntimeError):
                outbox.deliver()
            if left := outbox.waiting():
                log.warning(
                    "%d items wait in %s for the next run on this machine", left, outbox.folder
                )
