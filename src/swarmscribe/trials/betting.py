"""Deciding whether an entry helps, by betting against "it makes no difference". Pure functions.

Each task is a bet on (arm - its probability) x (outcome - running mean). If the entry makes no
difference, only the coin decides the sign, so the bet is fair whatever the tasks are like. By
Ville's inequality, wealth that starts at 1 then reaches w with a chance of at most 1/w, ever.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

STAKES = (0.15, 0.3, 0.5, 0.7)
VERDICT_WEALTH = 20.0
HOLD_WEALTH = 100.0
"""The wealth that puts an entry on hold. It is high, since each false alarm needs a person."""
ALARM_WEALTH = 20_000.0
"""A Shiryaev-Roberts sum reaches this by chance within n tasks at most n in 20,000 times."""
MEMORY = 50
"""About how many tasks the running mean covers, so that it follows a drifting base rate."""
MAX_IMBALANCE = 1.96
"""In standard errors of the difference between the arms' shares of missing outcomes."""

_MAX_WEALTH = 1e12  # Wealth is capped far above every goal, so that no float overflows.

MAX_CALLS = 10
"""An error that takes more calls, or that the agent never gets past, counts as this many."""
RECOVERY_STAKES = (0.3, 0.5, 0.7, 0.9)
LOSS_STAKES = (0.15, 0.6, 0.8, 0.95)


class TrialVerdict(StrEnum):
    HELPS = "helps"
    HARMS = "harms"
    ROTTED = "rotted"
    """The entry was found to help, and has since come to harm."""
    CANCELLED = "cancelled"
    """Tasks that are offered the entry are cancelled more often."""


class Turn(NamedTuple):
    """One task, as one entry's trial sees it."""

    offered: bool
    probability: float
    proven: bool
    passed: float | None
    """The outcome, from 0 to 1, or None if it is missing."""
    cancelled: bool = False


class Bets(NamedTuple):
    """The state of one test. `helps`, `harms` and `rot` hold a bettor's wealth at each stake."""

    helps: tuple[float, ...] = (1.0,) * len(STAKES)
    harms: tuple[float, ...] = (1.0,) * len(STAKES)
    rot: tuple[float, ...] = (0.0,) * len(STAKES)
    mean: float = 0.5
    tasks: tuple[int, ...] = (0, 0)
    """The number of tasks in the withheld and the offered arm. `missing` has that order too."""
    missing: tuple[int, ...] = (0, 0)
    verdict: str = ""
    wealth: float = 0.0
    """The wealth at the moment when the verdict was reached."""
    losses: tuple[float, ...] = ()
    """For a standing note: the weight of the recent tasks that lost each number of calls."""


def play(
    bets: Bets, turn: Turn, goal: float = VERDICT_WEALTH, stakes: tuple[float, ...] = STAKES
) -> Bets:
    if turn.passed is None:
        return _bet(
            bets._replace(missing=_counting(bets.missing, turn.offered)), turn, 0, goal, stakes
        )
    mean = bets.mean + (turn.passed - bets.mean) / min(sum(bets.tasks) + 2, MEMORY)
    return _bet(bets._replace(mean=mean), turn, turn.passed - bets.mean, goal, stakes)


def _bet(bets: Bets, turn: Turn, surprise: float, goal: float, stakes: tuple[float, ...]) -> Bets:
    """`surprise` says how much better the task did than the earlier ones, from -1 to 1."""
    helps, harms, rot, mean, tasks, missing, verdict, wealth, losses = bets
    offered, chance, proven, *_ = turn
    tasks, gain = _counting(tasks, offered), (offered - chance) / max(chance, 1 - chance) * surprise
    if proven:
        # A new bettor joins at every task, so that a long good record cannot hide later harm.
        rot = _settled((held + 1 for held in rot), -gain, stakes)
        races = [(TrialVerdict.ROTTED, rot, ALARM_WEALTH)]
    else:
        helps, harms = _settled(helps, gain, stakes), _settled(harms, -gain, stakes)
        races = [(TrialVerdict.HELPS, helps, goal), (TrialVerdict.HARMS, harms, goal)]
    for side, holdings, needed in races:
        won = sum(holdings) / len(stakes)
        if won >= needed and side != verdict and balanced(tasks, missing):
            verdict, wealth = side, won
    return Bets(helps, harms, rot, mean, tasks, missing, verdict, wealth, losses)


def play_cancellations(bets: Bets, turn: Turn) -> Bets:
    """Bet on cancellations, by counting a task as passed unless it was cancelled."""
    return play(bets, turn._replace(passed=not turn.cancelled), HOLD_WEALTH)


def balanced(tasks: tuple[int, ...], missing: tuple[int, ...]) -> bool:
    """Whether chance can explain how the two arms differ in missing outcomes."""
    if not all(tasks):
        return not any(missing)
    share = sum(missing) / sum(tasks)
    error = math.sqrt(share * (1 - share) * (1 / tasks[0] + 1 / tasks[1]))
    return abs(missing[0] / tasks[0] - missing[1] / tasks[1]) <= MAX_IMBALANCE * error


def have_reached(log_wealths: Sequence[float], goal: float) -> bool:
    """Whether the mean wealth of some bettors, given as its logarithm for each, is at the goal."""
    return sum(math.exp(min(log, 50)) for log in log_wealths) >= goal * len(log_wealths)


def boundary(is_ruled_out: Callable[[float], bool]) -> float:
    """Bisect from -1 to 1 for the least effect that is not ruled out. All lower ones must be."""
    low, high = -1.0, 1.0
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (middle, high) if is_ruled_out(middle) else (low, middle)
    return low


def _counting(counts: tuple[int, ...], offered: bool) -> tuple[int, ...]:
    return counts[0] + (not offered), counts[1] + offered


def _settled(
    holdings: Iterable[float], gain: float, stakes: tuple[float, ...]
) -> tuple[float, ...]:
    return tuple(
        [
            min(held * (1 + stake * gain), _MAX_WEALTH)
            for held, stake in zip(holdings, stakes, strict=True)
        ]
    )


def play_recovery(bets: Bets, offered: bool, probability: float, calls: int) -> Bets:
    """Place the same bet as for the pass rate, with 1 / calls as the outcome.

    An entry that has been found to help is then watched for harm, as a proven one is.
    """
    turn = Turn(offered, probability, bets.verdict == TrialVerdict.HELPS, 1 / calls)
    return play(bets, turn, stakes=RECOVERY_STAKES)


def play_losses(bets: Bets, offered: bool, probability: float, calls: int) -> Bets:
    """Bet on the calls that a task lost to a standing note's error, which may be none.

    The task is ranked among the recent ones, so that avoiding a cheap error shows as soon as
    avoiding a costly one.
    """
    losses = bets.losses or (0.0,) * (MAX_CALLS + 1)
    surprise = (sum(losses[calls + 1 :]) - sum(losses[:calls])) / (sum(losses) + 1)
    losses = tuple(w * (1 - 1 / MEMORY) + (lost == calls) for lost, w in enumerate(losses))
    turn = Turn(offered, probability, bets.verdict == TrialVerdict.HELPS, None)
    return _bet(bets._replace(losses=losses), turn, surprise, VERDICT_WEALTH, LOSS_STAKES)
