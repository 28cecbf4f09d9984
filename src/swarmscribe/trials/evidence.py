"""What is known of one entry's text, and the figures that describe it. Pure functions.

The intervals are empirical Bernstein confidence sequences (Howard, Ramdas, McAuliffe and Sekhon,
2021) on differences that are weighted by each task's coin. They hold however often one looks, and
need only sums, so outcomes may arrive in any order.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple, Self, TypeAlias

import attrs

from .betting import MAX_CALLS, Bets, TrialVerdict, balanced, boundary, have_reached
from .records import FAIR, Assignment, Stage, TaskOutcome

EffectFound: TypeAlias = Literal["helps", "harms", ""]


class Interval(NamedTuple):
    """An estimate of the difference that an entry makes, with a confidence interval.

    The difference is the value with the entry minus the value without it. Each field that holds an
    interval states its unit and its confidence.

    Attributes:
        estimate: The difference that was observed.
        low: The lower end of the confidence interval.
        high: The upper end of the confidence interval.
    """

    estimate: float
    low: float
    high: float


@attrs.frozen(kw_only=True)
class Arm:
    """Made by `Library.evidence`. It counts the tasks that were offered an entry, or that were not.

    Attributes:
        tasks: The number of tasks in this group, including those that are still running.
        passed: The number of tasks that passed.
        failed: The number of tasks that failed.
        missing: The number of tasks that ended without an outcome. Such a task still awaits a
            verifier, was never reported, or was cancelled.
        cancelled: How many of the tasks with a missing outcome were cancelled.
        pass_rate: The share that passed, from 0 to 1, among the tasks that passed or failed. It is
            None if there are no such tasks.
        errors: The number of errors at which recovery was measured. While the entry is a standing
            note, each task counts as one, which took no calls if the task never met the error.
        mean_calls: The mean number of calls that an agent needed to get past one of those errors,
            where an error counts for at most 10. It is None if there are no such errors.
    """

    tasks: int
    passed: int
    failed: int
    missing: int
    cancelled: int
    pass_rate: float | None
    errors: int
    mean_calls: float | None


@attrs.frozen(kw_only=True)
class Evidence:
    """Made by `Library.evidence`. It holds what trials have measured of an entry's present text.

    Each difference is the value when the entry was offered minus the value when it was withheld.
    The intervals are ordinary 95% intervals. Unlike a verdict, they lose their guarantee if you
    keep checking them until one excludes zero.

    Attributes:
        name: The entry's name.
        verdict: Whether the entry `"helps"` or `"harms"` the pass rate. It is empty while the trial
            is undecided.
        recovery: Whether the entry `"helps"` or `"harms"` recovery, which is measured by the calls
            that an agent needs to get past an error. It is empty while that is undecided.
        offered: The tasks that a trial's coin offered the entry to.
        withheld: The tasks that a trial's coin withheld the entry from.
        outside_trials: The tasks that were offered the entry without a coin, for example because
            trials were off. They count in no verdict and no difference.
        effect: The difference in pass rate, from -1 to 1, with an Agresti-Caffo interval. It is
            None until both arms have an outcome.
        recovery_effect: The difference in the calls needed for each error. It is negative for an
            entry that helps, and None until both arms have had an error.
        calls_saved: An estimate of the calls that the entry has saved in all. It is the calls saved
            for each error, times the number of errors at which a coin offered the entry.
        cost_difference_usd: The difference in a task's mean `cost_usd`. It is None until both arms
            have a task with a cost.
        reads: How often agents have read the entry with the tool `skill_read`.
    """

    name: str
    verdict: EffectFound
    recovery: EffectFound
    offered: Arm
    withheld: Arm
    outside_trials: Arm
    effect: Interval | None
    recovery_effect: Interval | None
    calls_saved: float
    cost_difference_usd: float | None
    reads: int


@attrs.frozen(kw_only=True)
class Evaluation:
    """Made by `Library.evaluate`. It holds the result of running tasks with and without an entry.

    A run is one call of the runner. A pair is two runs of the same task, one with the entry and one
    without it. The `str()` of an evaluation gives the result in a few lines.

    Attributes:
        name: The entry's name.
        verdict: Whether the entry `"helps"` or `"harms"`. It is empty if the evaluation ended
            undecided, which does not show that the entry has no effect.
        why: The reason for the verdict, or for the lack of one, in a few sentences.
        rounds: The number of rounds that were begun. A round has one pair for each task.
        runs: The number of runs that were made, including those that crashed.
        resumed: How many of those runs were taken over from an interrupted evaluation.
        pairs: The number of pairs in which both runs gave a result.
        better: The number of pairs in which only the run with the entry passed.
        worse: The number of pairs in which only the run without the entry passed.
        missing: The number of pairs in which a run crashed. They are not counted in `pairs`.
        effect: The pass rate with the entry minus the pass rate without it, from -1 to 1. Each end
            of the interval holds with 95% confidence, wherever the evaluation stopped. It is None
            if no pair gave a result.
        cost_difference_usd: A task's mean cost with the entry minus its mean cost without it, with
            Student's ordinary 95% interval. It is None unless at least two pairs have a cost for
            both runs.
    """

    name: str
    verdict: EffectFound
    why: str
    rounds: int
    runs: int
    resumed: int = 0
    pairs: int
    better: int
    worse: int
    missing: int
    effect: Interval | None
    cost_difference_usd: Interval | None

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


# The counts and bets from which those figures are worked out.

COURSE = 600
"""The number of outcomes after which an undecided test of the pass rate is taken as finished.

By then an effect of 15 points has usually shown.
"""

_Z95 = 1.96
_LEAST_SPREAD = 9.0
"""It is added to an arm's squared deviations, so that a few equal recoveries look uncertain."""
_FINDINGS: dict[str, EffectFound] = {
    TrialVerdict.HELPS: "helps",
    TrialVerdict.HARMS: "harms",
    TrialVerdict.ROTTED: "harms",
}


class Counts(NamedTuple):
    tasks: int = 0
    passed: int = 0
    failed: int = 0
    missing: int = 0
    """Awaited from a verifier, or never reported, or cancelled."""
    costed: int = 0
    cost: float = 0.0
    cancelled: int = 0
    timed_out: int = 0
    """Those of the failed tasks for which nobody gave an outcome."""
    errors: int = 0
    calls: int = 0
    """The calls that it took to get past those errors, in all."""
    calls_squared: int = 0
    moved_on: int = 0
    """The errors after which the agent did other work, and never tried the failed job again."""
    own_errors: float = 0.0
    """Like `errors`, but an error at which three entries were offered counts as a third."""
    from_the_start: int = 0
    """How many of `errors` are whole tasks of a standing note's trial, met or not."""

    @classmethod
    def of(cls, task: TaskOutcome) -> Self:
        return cls(
            1,
            task.stage == Stage.PASSED,
            task.stage == Stage.FAILED,
            task.stage in (Stage.AWAITED, Stage.MISSING, Stage.CANCELLED),
            task.cost is not None,
            task.cost or 0.0,
            task.stage == Stage.CANCELLED,
        )

    def plus(self, other: "Counts", times: int = 1) -> "Counts":
        return Counts._make([mine + times * more for mine, more in zip(self, other, strict=True)])

    @property
    def settled(self) -> int:
        return self.passed + self.failed

    @property
    def pass_rate(self) -> float | None:
        return self.passed / self.settled if self.settled else None

    def figures(self) -> Arm:
        return Arm(
            tasks=self.tasks,
            passed=self.passed,
            failed=self.failed,
            missing=self.missing,
            cancelled=self.cancelled,
            pass_rate=self.pass_rate,
            errors=self.errors,
            mean_calls=self.calls / self.errors if self.errors else None,
        )


class Trial(NamedTuple):
    arms: tuple[Counts, ...] = (Counts(),) * 5
    """Five groups: withheld and offered at 50%, the same two at 90%, and offered without a coin."""
    reads: int = 0
    last_used: float = 0.0
    bets: Bets = Bets()
    """The bets on the pass rate, for the tasks before the first one whose outcome is still open."""
    cancellations: Bets = Bets()
    """The bets on whether those same tasks are cancelled."""
    recoveries: Bets = Bets()
    """The bets on the errors, up to the first that an agent is still trying to get past."""
    verdict: str = ""
    """The verdict on the pass rate that has yet to be carried out."""
    wealth: float = 0.0
    held_up: int = 0
    """Tasks that the bets have not reached, as an earlier one is not settled."""
    was_held: bool = False
    """A text is put on hold only once, so that a person's decision on it stands."""
    decided: str = ""
    """The last verdict on the pass rate that was carried out."""
    decided_recovery: str = ""
    was_favoured: bool = False
    """Whether the last decision on its coin was to offer it to most tasks."""
    has_trusted_twin: bool = False
    """Whether a trusted twin kept the entry out of the trial for its last task."""

    def counting(self, assignment: Assignment, change: Counts) -> Self:
        arms = list(self.arms)
        chance = assignment.probability
        place = 2 * (chance > FAIR) + assignment.offered if chance < 1 else 4
        arms[place] = arms[place].plus(change)
        return self._replace(arms=tuple(arms))

    @property
    def withheld(self) -> Counts:
        return self.arms[0].plus(self.arms[2])

    @property
    def offered(self) -> Counts:
        return self.arms[1].plus(self.arms[3])

    @property
    def outside_trials(self) -> Counts:
        return self.arms[4]

    @property
    def is_balanced(self) -> bool:
        both = self.withheld, self.offered
        return balanced(
            tuple(arm.settled + arm.missing for arm in both), tuple(arm.missing for arm in both)
        )

    @property
    def recovery(self) -> EffectFound:
        return "" if self.is_unclear else _FINDINGS.get(self.recoveries.verdict, "")

    @property
    def is_unclear(self) -> bool:
        """Whether the entry seems to slow recovery, but may teach an unrecognised workaround."""
        on, off = (arm.moved_on / max(arm.errors, 1) for arm in (self.offered, self.withheld))
        is_open = self.decided_recovery != "harms"
        return is_open and _FINDINGS.get(self.recoveries.verdict) == "harms" and on - off > 0.25

    @property
    def deserves_favour(self) -> bool:
        """Whether to offer the entry to most tasks.

        That is so if it speeds recovery, and a fair coin can tell no more about the pass rate.
        """
        both = self.offered.plus(self.withheld)
        reported, tasks = both.settled - both.timed_out, both.tasks - both.cancelled
        # Two thresholds, so that a share near one of them does not change the coin at every wave.
        has_no_outcomes = reported < (0.25 if self.was_favoured else 0.1) * tasks
        return self.recovery == "helps" and (reported >= COURSE or has_no_outcomes)

    @property
    def is_due(self) -> bool:
        """Whether the evidence calls for a change to the entry that has not been made yet."""
        decided = self.decided_recovery, self.was_favoured
        return bool(self.verdict) or decided != (self.recovery, self.deserves_favour)

    @property
    def effect(self) -> Interval | None:
        if not (phases := self._phases(lambda arm: arm.settled)):
            return None
        estimate = centre = variance = 0.0
        for weight, *both in phases:
            estimate += weight * (
                both[1].passed / both[1].settled - both[0].passed / both[0].settled
            )
            # Agresti and Caffo add a pass and a failure to each arm, which suits small samples.
            for sign, arm in zip((-1, 1), both, strict=True):
                rate = (arm.passed + 1) / (arm.settled + 2)
                centre += sign * weight * rate
                variance += weight**2 * rate * (1 - rate) / (arm.settled + 2)
        margin = _Z95 * math.sqrt(variance)
        low, high = min(centre - margin, estimate), max(centre + margin, estimate)
        return Interval(estimate, max(low, -1.0), min(high, 1.0))

    @property
    def recovery_effect(self) -> Interval | None:
        if not (phases := self._phases(lambda arm: arm.errors)):
            return None
        estimate = variance = 0.0
        for weight, off, on in phases:
            estimate += weight * (on.calls / on.errors - off.calls / off.errors)
            for arm in (off, on):
                spread = arm.calls_squared - arm.calls**2 / arm.errors + _LEAST_SPREAD
                variance += weight**2 * spread / arm.errors**2
        least = 0 if any(arm.from_the_start for arm in self.arms) else 1
        margin, most = _Z95 * math.sqrt(variance), MAX_CALLS - least
        return Interval(estimate, max(estimate - margin, -most), min(estimate + margin, most))

    @property
    def calls_saved(self) -> float:
        effect = self.recovery_effect
        return 0.0 - effect.estimate * self.offered.errors if effect else 0.0

    @property
    def cost_difference(self) -> float | None:
        """The mean cost of a task when offered, less that when withheld."""
        phases = self._phases(lambda arm: arm.costed)
        parts = [w * (on.cost / on.costed - off.cost / off.costed) for w, off, on in phases]
        return sum(parts) if parts else None

    def figures(self, name: str) -> Evidence:
        return Evidence(
            name=name,
            verdict=_FINDINGS.get(self.verdict) or _FINDINGS.get(self.decided, ""),
            recovery=self.recovery,
            offered=self.offered.figures(),
            withheld=self.withheld.figures(),
            outside_trials=self.outside_trials.figures(),
            effect=self.effect,
            recovery_effect=self.recovery_effect,
            calls_saved=self.calls_saved,
            cost_difference_usd=self.cost_difference,
            reads=self.reads,
        )

    def _phases(self, size: Callable[[Counts], int]) -> list[tuple[float, Counts, Counts]]:
        """The Mantel-Haenszel weight, withheld arm and offered arm for each coin, 50% and 90%.

        The two are not pooled, since a drift in the base rate would then look like an effect.
        """
        pairs = [pair for pair in (self.arms[0:2], self.arms[2:4]) if all(map(size, pair))]
        weights = [1 / (1 / size(off) + 1 / size(on)) for off, on in pairs]
        return [(w / sum(weights), off, on) for w, (off, on) in zip(weights, pairs, strict=True)]


# Comparing the tasks that had the library with those that were held out.

CAPS = {"passed": 1.0, "calls": 100.0, "failed_calls": 20.0, "cost_usd": 10.0}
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


class HoldoutComparison(NamedTuple):
    tasks: tuple[int, int]
    """The number of tasks with the library, and the number held out. `means` has that order too."""
    means: tuple[float | None, float | None]
    difference: Interval | None


def compare(sums: Sequence[Sums], cap: float) -> HoldoutComparison:
    sums = [some for some in sums if some.tasks]
    (on, on_mean), (off, off_mean) = (
        _mean(some for some in sums if some.is_held_out == side) for side in (False, True)
    )
    tossed, difference = [some for some in sums if some.share < 1], None
    if (estimate := _estimate(tossed)) is not None:
        low, high = (cap * sign * _lowest(tossed, cap, sign) for sign in (1, -1))
        difference = Interval(estimate, min(low, estimate), max(high, estimate))
    return HoldoutComparison((on, off), (on_mean, off_mean), difference)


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
