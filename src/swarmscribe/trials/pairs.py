"""Judging an entry by pairs of runs of one task, with it and without it. Pure functions.

If the entry makes no difference, a pair in which only one run passes is as likely to favour either
arm. So a bet on those pairs is fair, and the evaluation may stop as soon as one has won.
"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from .betting import MAX_IMBALANCE, VERDICT_WEALTH, boundary, have_reached
from .evidence import Evaluation, Finding, Interval

STAKES = (0.35, 0.5, 0.65, 0.8)
HOPELESS = 5
"""An evaluation gives up once it has this many pairs, if every run so far has crashed."""


class Result(NamedTuple):
    """The outcome and cost of one run."""

    passed: bool | None
    """None if the runner crashed."""
    cost: float | None = None


class Score(NamedTuple):
    """The number of pairs so far that ended in each way."""

    better: int = 0
    worse: int = 0
    same: int = 0
    crashed_with: int = 0
    """The pairs in which only the run with the entry crashed."""
    crashed_without: int = 0
    crashed_both: int = 0

    def counting(self, with_it: Result, without: Result) -> "Score":
        field = _FIELDS.get((with_it.passed, without.passed), "same")
        return self._replace(**{field: getattr(self, field) + 1})

    @property
    def missing(self) -> int:
        return self.crashed_with + self.crashed_without + self.crashed_both

    @property
    def is_hopeless(self) -> bool:
        return self.crashed_both == sum(self) >= HOPELESS

    @property
    def excess_crashes(self) -> int:
        return abs(self.crashed_with - self.crashed_without)

    @property
    def is_balanced(self) -> bool:
        error = math.sqrt(self.crashed_with + self.crashed_without)
        return self.excess_crashes <= MAX_IMBALANCE * error


_FIELDS: dict[tuple[bool | None, bool | None], str] = {
    (True, False): "better",
    (False, True): "worse",
    **dict.fromkeys([(None, True), (None, False)], "crashed_with"),
    **dict.fromkeys([(True, None), (False, None)], "crashed_without"),
    (None, None): "crashed_both",
}


def verdict(score: Score) -> Finding:
    """Each crash that one arm has beyond the other's counts as a pair against the verdict."""
    if not score.is_balanced:
        return ""
    if _has_won(score.better, score.worse + score.excess_crashes, 0, 0):
        return "helps"
    return "harms" if _has_won(score.worse, score.better + score.excess_crashes, 0, 0) else ""


def _has_won(wins: int, losses: int, ties: int, effect: float) -> bool:
    """Whether a bettor who says that the effect is more than `effect` has reached the goal."""
    counts = {1: wins, -1: losses, 0: ties}
    logs = [
        sum(n * math.log1p(stake * (d - effect) / (1 + abs(effect))) for d, n in counts.items())
        for stake in STAKES
    ]
    return have_reached(logs, VERDICT_WEALTH)


def summary(
    name: str, pairs: Sequence[tuple[Result, Result]], tasks: int, runs: int, problem: str
) -> Evaluation:
    """`tasks` is the size of a round, and `problem` is the latest crash in words."""
    score = Score()
    for pair in pairs:
        score = score.counting(*pair)
    costs = [a.cost - b.cost for a, b in pairs if a.cost is not None and b.cost is not None]
    return Evaluation(
        name=name,
        verdict=verdict(score),
        why=_why(score, any(result.passed for pair in pairs for result in pair), problem),
        rounds=math.ceil(len(pairs) / tasks),
        runs=runs,
        pairs=len(pairs) - score.missing,
        better=score.better,
        worse=score.worse,
        missing=score.missing,
        effect=_effect(score.better, score.worse, score.same),
        cost_difference_usd=_mean(costs),
    )


def _why(score: Score, has_a_pass: bool, problem: str) -> str:
    why = (
        f"Of {sum(score) - score.missing} pairs, {score.better} passed only with it and "
        f"{score.worse} only without it."
    )
    if score.missing:
        with_it, without = (
            score.crashed_both + n for n in (score.crashed_with, score.crashed_without)
        )
        why += f" The runner crashed {with_it} times with it and {without} times without it"
        why += "." if score.is_balanced else ", which blocks a verdict."
        why += problem and f" The last crash was: {problem}"
    elif not has_a_pass:
        why += " No run passed at all, so check the runner."
    elif not verdict(score):
        why += " That could be chance. It does not show that the entry has no effect."
    return why


def _effect(better: int, worse: int, same: int) -> Interval | None:
    if not (pairs := better + worse + same):
        return None
    estimate = (better - worse) / pairs
    low = boundary(lambda effect: _has_won(better, worse, same, effect))
    high = -boundary(lambda effect: _has_won(worse, better, same, effect))
    return Interval(estimate, min(low, estimate), max(high, estimate))


def _mean(values: Sequence[float]) -> Interval | None:
    if (freedom := len(values) - 1) < 1:
        return None
    # Student's t at 97.5%, to within 2%.
    quantile = 1.96 + 2.4 / freedom + 2.6 / freedom**2 + 5.75 / freedom**4
    mean, error = statistics.fmean(values), statistics.stdev(values) / math.sqrt(len(values))
    return Interval(mean, mean - quantile * error, mean + quantile * error)
