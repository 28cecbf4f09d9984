"""The public records that report an entry's trial and its evaluation."""

from typing import Literal, NamedTuple, TypeAlias

import attrs

Finding: TypeAlias = Literal["helps", "harms", ""]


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
        errors: The number of errors at which recovery was measured.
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
    verdict: Finding
    recovery: Finding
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
    verdict: Finding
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
