"""Which entries a task is offered. Pure functions."""

from collections.abc import Mapping
from typing import NamedTuple

from ..entries.entry import Status, digest

FAIR = 0.5
MOSTLY = 0.9
HOLDOUT = "holdout"
"""The key of the coin that keeps the whole library from a task."""


class Assignment(NamedTuple):
    """The record of whether one task was offered one entry."""

    key: str
    name: str
    status: str
    offered: bool = True
    probability: float = 1.0
    """The chance that the entry had of being offered."""
    has_trusted_twin: bool = False

    @property
    def proven(self) -> bool:
        return self.status == Status.PROVEN


class Toss(NamedTuple):
    offered: bool
    probability: float


def chance_of(status: str, is_favoured: bool = False) -> float:
    """The share of tasks that are offered an entry."""
    if status == Status.TRIAL:
        return MOSTLY if is_favoured else FAIR
    return MOSTLY if status == Status.PROVEN else 1.0


def coin_of(seed: str, task_id: str) -> str:
    """The random value that decides a task's arms.

    Tasks that share it count once, since they are not independent.
    """
    return digest(seed, task_id)


def comes_up(coin: str, key: str, chance: float) -> bool:
    draw = int(digest(coin, key), 16) >> 16  # 48 bits, which a float holds exactly.
    return draw < chance * 2**48


def toss(coin: str, chances: Mapping[str, float]) -> Toss:
    """Toss once for a group of twins, at their highest chance. `chances` is by evidence key."""
    chance = max(chances.values())
    return Toss(comes_up(coin, min(chances), chance), chance)
