"""Which entries a task is offered. Pure functions."""

from typing import NamedTuple

from ..entries.entry import Status, digest

OFFER_CHANCES = {Status.TRIAL.value: 0.5, Status.PROVEN.value: 0.9}
"""An entry of any other status is always offered."""


class Assignment(NamedTuple):
    """One entry's part in one task."""

    key: str
    name: str
    status: str
    offered: bool = True
    probability: float = 1.0
    """The chance that it had of being offered."""

    @property
    def proven(self) -> bool:
        return self.status == Status.PROVEN


def coin_of(seed: str, task_id: str) -> str:
    """All of a task's luck. Two tasks with the same coin are no two experiments."""
    return digest(seed, task_id)


def toss(coin: str, entry: Assignment) -> Assignment:
    chance = OFFER_CHANCES.get(entry.status, 1.0)
    draw = int(digest(coin, entry.key), 16) >> 16  # 48 bits, which a float holds exactly.
    return entry._replace(offered=draw < chance * 2**48, probability=chance)
