"""The store's logs of sightings, which are bounded, and of what has been learned."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

import attrs

from .._base.failures import BusyError, UnavailableError
from ..candidates.converter import converter
from ..store import paths
from ..store.interface import Store
from .sightings import Learned, Sighting

T = TypeVar("T")

MAX_LINES = 1000
"""When a log of sightings has this many, a new one begins. The two latest are kept."""
_LOG = re.compile(rf"{paths.SIGHTINGS}/(\d{{8}})\.jsonl")


@attrs.frozen
class Proposed:
    """A record that a proposal from a recorded run was queued, so that it is not queued again."""

    proposal: str
    """Its digest."""


@attrs.frozen
class Memory:
    store: Store

    def sightings(self) -> list[Sighting]:
        return [one for number in self._logs() for one in self._read(_log(number), Sighting)]

    def learned(self) -> list[Learned]:
        return self._read(paths.LEARNED, Learned)

    def proposed(self) -> list[Proposed]:
        return self._read(paths.LEARNED, Proposed)

    def mark(self, mark: Learned | Proposed) -> None:
        self.store.append(paths.LEARNED, _line(mark))

    def add(self, sightings: Sequence[Sighting]) -> None:
        try:
            number = max([1, *self._logs()])
            count = len(self.store.tail(_log(number))[0])
        except UnavailableError:  # The lines are spooled for log 0, which is read like any other.
            number = count = 0
        for sighting in sightings:
            if count >= MAX_LINES:
                self._forget_before(number)
                number, count = number + 1, 0
            self.store.append(_log(number), _line(sighting))
            count += 1

    def _forget_before(self, number: int) -> None:
        if old := [_log(other) for other in self._logs() if other < number]:
            # If another process is editing, these are deleted when the next log is full.
            with suppress(BusyError), self.store.editing(patience=0.5):
                self.store.delete(old)

    def _logs(self) -> list[int]:
        found = map(_LOG.fullmatch, self.store.listing(paths.SIGHTINGS))
        return [int(name[1]) for name in found if name]

    def _read(self, log: str, kind: type[T]) -> list[T]:
        return list(_parsed(self.store.tail(log)[0], kind))


def _log(number: int) -> str:
    return f"{paths.SIGHTINGS}/{number:08}.jsonl"


def _line(record: object) -> str:
    return json.dumps(converter.unstructure(record))


def _parsed(lines: Iterable[str], kind: type[T]) -> Iterable[T]:
    for line in lines:
        with suppress(ValueError, TypeError, KeyError, AttributeError):  # Damaged, or another type.
            yield converter.structure(json.loads(line), kind)
