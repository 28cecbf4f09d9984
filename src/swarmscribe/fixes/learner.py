"""Storing each task's fixes as sightings, and queueing a fix once two tasks have made it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext

from .._base.failures import UnavailableError
from ..entries.entry import digest
from .memory import Memory
from .mining import find_fixes
from .sightings import Confirmed, Known, Sighting, confirmed, unseen
from .steps import Step

PATIENCE = 2.0
"""Seconds that a task waits for another that is queueing a fix."""


def sighted(task_id: str, text: str, steps: Sequence[Step], top: str = "") -> list[Sighting]:
    """The fixes that one task made."""
    task, words = digest(task_id), " ".join(text.casefold().split())
    return [
        Sighting(task=task, text=digest(words) if words else task, fix=fix)
        for fix in find_fixes(steps, top)
    ]


def learn(
    memory: Memory,
    sightings: Sequence[Sighting],
    queue: Callable[[Confirmed], bool],
    *,
    dry_run: bool = False,
    patience: float = PATIENCE,
) -> list[Sighting]:
    """Keep sightings, and `queue` each fix that two tasks have now made.

    `queue` returns False if it could not, and the fix is then tried again after a later task.
    Raises `BusyError` if another task that is queueing a fix stalls for `patience` seconds.
    Returns the new sightings that still wait for a second task.
    """
    try:
        known, stored = Known(memory.learned()), memory.sightings()
    except UnavailableError:
        if not dry_run:
            memory.add(sightings)
        raise
    new = [one for one in unseen(sightings, stored) if not known.has(one.fix)]
    if new and not dry_run:
        memory.add(new)
        stored = memory.sightings()  # Another task may have added its own at the same moment.
    every = dict.fromkeys([*stored, *new])
    if any(confirmed(every, known)):  # Most tasks confirm nothing, and so need no lock.
        with nullcontext() if dry_run else memory.store.learning(patience=patience):
            known = _queue_confirmed(memory, every, queue, dry_run=dry_run)
    return [one for one in new if not known.has(one.fix)]


def _queue_confirmed(
    memory: Memory,
    sightings: Iterable[Sighting],
    queue: Callable[[Confirmed], bool],
    *,
    dry_run: bool,
) -> Known:
    """Queue each confirmed fix that no task has queued yet, and return all that are now known."""
    known = Known(memory.learned())  # Read again, since the lock's last holder may have added some.
    for fix in confirmed(sightings, known):
        if not queue(fix):
            break
        known.add(fix.mark)
        if not dry_run:
            memory.mark(fix.mark)
    return known
