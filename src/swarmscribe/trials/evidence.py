"""What is known of one entry's text, and the figures that describe it. Pure functions."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

from .betting import Bets, Verdict, balanced
from .coins import FAIR, Assignment
from .figures import Arm, Evidence, Finding, Interval
from .outcomes import Progress, Stage
from .recovery import MAX_CALLS

COURSE = 600
"""The number of outcomes after which an undecided test of the pass rate is taken as finished.

By then an effect of 15 points has usually shown.
"""

_Z95 = 1.96
_LEAST_SPREAD = 9.0
"""It is added to an arm's squared deviations, so that a few equal recoveries look uncertain."""
_FINDINGS: dict[str, Finding] = {
    Verdict.HELPS: "helps",
    Verdict.HARMS: "harms",
    Verdict.ROTTED: "harms",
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

    @classmethod
    def of(cls, task: Progress) -> Self:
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
    def recovery(self) -> Finding:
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
        margin, most = _Z95 * math.sqrt(variance), MAX_CALLS - 1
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
