"""What a user is told of an entry's trial and of its evaluation."""

from typing import Literal, NamedTuple, TypeAlias

import attrs

Finding: TypeAlias = Literal["helps", "harms", ""]


class Interval(NamedTuple):
    """An estimated difference, with an entry minus without it, and the ends of its interval."""

    estimate: float
    low: float
    high: float


@attrs.frozen(kw_only=True)
class Arm:
    """Made by `Library.evidence`: the tasks that were offered an entry, or those that were not."""

    tasks: int
    passed: int
    failed: int
    missing: int
    """Awaited from a verifier, never reported, or cancelled."""
    cancelled: int
    pass_rate: float | None
    errors: int
    """The errors at which a recovery was measured."""
    mean_calls: float | None
    """The mean number of calls that it took to get past one of those errors."""


@attrs.frozen(kw_only=True)
class Evidence:
    """Made by `Library.evidence`: all the figures for an entry's present text."""

    name: str
    verdict: Finding
    """What the trial has found of the pass rate. It is empty while that is undecided."""
    recovery: Finding
    """The same for the calls that an agent needs to get past an error."""
    offered: Arm
    withheld: Arm
    outside_trials: Arm
    """The tasks that were offered it without a coin."""
    effect: Interval | None
    """The difference in pass rate, from -1 to 1. It is None until both arms have an outcome."""
    recovery_effect: Interval | None
    """The difference in calls for each error. It is negative for an entry that helps."""
    calls_saved: float
    """An estimate of the calls saved, over all the errors at which a coin offered the entry."""
    cost_difference_usd: float | None
    reads: int


@attrs.frozen(kw_only=True)
class Evaluation:
    """Made by `Library.evaluate`. Its `str()` says the result in a few lines."""

    name: str
    verdict: Finding
    """It is empty if the evaluation ended undecided."""
    why: str
    rounds: int
    """How many were begun."""
    runs: int
    resumed: int = 0
    """How many of those were taken over from an interrupted evaluation."""
    pairs: int
    """Those in which both runs gave a result."""
    better: int
    """The pairs that passed only with the entry."""
    worse: int
    """The pairs that passed only without it."""
    missing: int
    """The pairs in which a run crashed."""
    effect: Interval | None
    """The difference in pass rate, from -1 to 1. Each end holds with 95% confidence."""
    cost_difference_usd: Interval | None
    """The difference in a task's cost, with an ordinary 95% interval.

    It is None unless at least two pairs have a cost for both runs.
    """

    def __str__(self) -> str:
        lines = [f"{self.name}: {self.verdict or 'undecided'}. {self.why}"]
        if self.effect:
            lines.append(f"Pass rate: {in_points(self.effect)} points.")
        if self.cost_difference_usd:
            lines.append(f"Cost: {in_decimals(self.cost_difference_usd, 4)} USD a task.")
        counts = f"Rounds: {self.rounds}. Runs: {self.runs}. Missing pairs: {self.missing}."
        if self.resumed:
            counts += f" It was resumed after {self.resumed} runs."
        return "\n".join([*lines, counts])


def in_points(shares: Interval) -> str:
    return in_decimals(shares, 0, scale=100)


def in_decimals(interval: Interval, places: int, *, scale: float = 1) -> str:
    return "{} ({} to {})".format(*(f"{scale * end:+z.{places}f}" for end in interval))
