"""Comparing the tasks that had the library with those that were held out. Pure functions.

The intervals are empirical Bernstein confidence sequences (Howard, Ramdas, McAuliffe and Sekhon,
2021) on differences that are weighted by each task's coin. They hold however often one looks, and
need only sums, so outcomes may arrive in any order.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .betting import boundary, have_reached
from .figures import Interval

CAPS = {"passed": 1.0, "failed_calls": 20.0, "cost_usd": 10.0}
"""For each measure, the most that one task counts for."""

_WEALTH = 40.0  # A chance of 2.5% at each end.
_STAKES = (0.01, 0.02, 0.04, 0.08, 0.15, 0.3, 0.5, 0.75)
_CENTRES = (0.01, 0.03, 0.08, 0.2, 0.35, 0.5, 0.7, 0.9)
"""Guesses at the mean, as shares of the cap. Each gives a valid bet, and the nearest wins most."""


class Sums(NamedTuple):
    """The sums of one measure, over the tasks with one holdout share that are in one group."""

    share: float
    is_held_out: bool
    tasks: int
    total: float
    squares: float


class Comparison(NamedTuple):
    tasks: tuple[int, int]
    """The number of tasks with the library, and the number held out. `means` has that order too."""
    means: tuple[float | None, float | None]
    difference: Interval | None


def compare(sums: Sequence[Sums], cap: float) -> Comparison:
    sums = [some for some in sums if some.tasks]
    (on, on_mean), (off, off_mean) = (
        _mean(some for some in sums if some.is_held_out == side) for side in (False, True)
    )
    tossed, difference = [some for some in sums if some.share < 1], None
    if (estimate := _estimate(tossed)) is not None:
        low, high = (cap * sign * _lowest(tossed, cap, sign) for sign in (1, -1))
        difference = Interval(estimate, min(low, estimate), max(high, estimate))
    return Comparison((on, off), (on_mean, off_mean), difference)


def _mean(sums: Iterable[Sums]) -> tuple[int, float | None]:
    listed = list(sums)
    tasks = sum(some.tasks for some in listed)
    return tasks, sum(some.total for some in listed) / tasks if tasks else None


def _estimate(sums: Sequence[Sums]) -> float | None:
    """Estimate the difference within each holdout share, as the swarm may have changed too."""
    parts = [
        (on.tasks + off.tasks, on.total / on.tasks - off.total / off.tasks)
        for on in sums
        for off in sums
        if on.share == off.share and off.is_held_out and not on.is_held_out
    ]
    return sum(n * gap for n, gap in parts) / sum(n for n, _ in parts) if parts else None


def _lowest(sums: Sequence[Sums], cap: float, sign: int) -> float:
    """The least value of `sign` times the difference, in caps, that the bets have not ruled out."""
    tasks = sum(some.tasks for some in sums)
    weights = [sign * (-1 / s.share if s.is_held_out else 1 / (1 - s.share)) for s in sums]
    largest = max(map(abs, weights))
    bettors = []
    for centre in _CENTRES:
        total = squares = 0.0
        for weight, (_, _, count, first, second) in zip(weights, sums, strict=True):
            first, second = first / cap, second / cap**2
            total += weight * (first - count * centre)
            squares += weight**2 * (second - 2 * centre * first + count * centre**2)
        reach = largest * max(centre, 1 - centre)
        for stake in _STAKES:
            penalty = (-math.log1p(-stake) - stake) * squares / reach**2
            bettors.append((stake / reach, total, penalty))

    def is_ruled_out(value: float) -> bool:
        logs = [rate * (total - tasks * value) - penalty for rate, total, penalty in bettors]
        return have_reached(logs, _WEALTH)

    return boundary(is_ruled_out)
