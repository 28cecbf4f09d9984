"""A fix that one task has made, and when two tasks have made the same one. Pure functions."""

from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

import attrs

from ..calls.signatures import signature

_MAX_COMPARED = 50
"""Only this many of the latest sightings of one error are compared with each other."""


@attrs.frozen(kw_only=True)
class Fix:
    errors: tuple[str, ...]
    """The error's line, then any form without the command's paths, then the call's other errors."""
    failed: tuple[str, ...]
    """The words of the command that failed."""
    worked: tuple[str, ...]
    setup: dict[str, str] = attrs.field(hash=False)
    """The commands that came before `worked`. Each key is the normalised form in `changes`."""
    changes: tuple[str, ...]
    """All that was done differently, in the form in which it is compared."""


@attrs.frozen(kw_only=True)
class Sighting:
    task: str
    """A digest of the task's id."""
    text: str
    """A digest of the task's text. A retry has the same id, or the same text."""
    fix: Fix


@attrs.frozen
class Learned:
    """A record that a fix has been queued, so that it is not queued again."""

    error: str
    changes: tuple[str, ...]


class Confirmed(NamedTuple):
    error: str
    least: Fix
    """Of the two fixes, the one that changed less."""
    other: Fix

    @property
    def mark(self) -> Learned:
        return Learned(self.error, self.least.changes)


class Known:
    """The fixes that have been queued, by their errors."""

    def __init__(self, marks: Iterable[Learned]) -> None:
        self._changes: dict[str, list[set[str]]] = {}
        for mark in marks:
            self.add(mark)

    def add(self, mark: Learned) -> None:
        self._changes.setdefault(signature(mark.error), []).append(set(mark.changes))

    def has(self, fix: Fix) -> bool:
        """Whether a fix does all that a known one does, and so adds nothing."""
        known = (old for error in fix.errors for old in self._changes.get(signature(error), ()))
        return any(old.issubset(fix.changes) for old in known)


def unseen(sightings: Iterable[Sighting], stored: Iterable[Sighting]) -> Iterator[Sighting]:
    """The sightings that do not repeat a fix of the same task, or of a retry of it."""

    def keys(one: Sighting) -> list[tuple[str, str, Fix]]:
        return [("id", one.task, one.fix), ("text", one.text, one.fix)]

    had = {key for one in stored for key in keys(one)}
    for one in sightings:
        if had.isdisjoint(keys(one)):
            had.update(keys(one))
            yield one


def confirmed(sightings: Iterable[Sighting], known: Known) -> Iterator[Confirmed]:
    """The fixes that two different tasks have made. Add each to `known` before taking the next."""
    by_error: dict[str, list[tuple[str, Sighting]]] = {}
    every = [sighting for sighting in sightings if not known.has(sighting.fix)]
    levels = max((len(sighting.fix.errors) for sighting in every), default=0)
    for level in range(levels):  # The more exact form of an error is tried first.
        for sighting in every:
            for error in sighting.fix.errors[level : level + 1]:
                by_error.setdefault(signature(error), []).append((error, sighting))
    for same in by_error.values():
        latest = sorted(same[-_MAX_COMPARED:], key=lambda pair: _size(pair[1].fix))
        for (error, one), (_, other) in combinations(latest, 2):
            is_other_task = one.task != other.task and one.text != other.text
            agree = set(one.fix.changes) <= set(other.fix.changes)
            if is_other_task and agree and not known.has(one.fix):
                yield Confirmed(error, one.fix, other.fix)


def _size(fix: Fix) -> tuple[int, int]:
    return len(fix.changes), len(fix.worked)
