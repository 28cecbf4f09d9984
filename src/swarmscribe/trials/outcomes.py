"""The stages through which a task reaches its final outcome. Pure functions."""

from enum import StrEnum
from typing import NamedTuple


class Stage(StrEnum):
    RUNNING = "running"
    WATCHED = "watched"
    """Running in a host that may never say that it has ended. A timeout is then no failure."""
    LEFT = "left"
    """Its `with` block ended without `finish`."""
    AWAITED = "awaited"
    """Finished, with the outcome left to a verifier."""
    CANCELLED = "cancelled"
    """Stopped from outside. Its outcome is missing, unless one is reported in time."""
    PASSED = "passed"
    FAILED = "failed"
    MISSING = "missing"


class Progress(NamedTuple):
    stage: str
    deadline: float | None
    """When this stage times out. It is None once the outcome is final."""
    cost: float | None = None

    @property
    def passed(self) -> bool | None:
        return _RESULTS.get(self.stage)


_RESULTS: dict[str, bool] = {Stage.PASSED: True, Stage.FAILED: False}
_EXPIRED: dict[str, str] = {
    Stage.WATCHED: Stage.MISSING,
    Stage.AWAITED: Stage.MISSING,
    Stage.CANCELLED: Stage.CANCELLED,
}
UNDER_WAY = (Stage.RUNNING, Stage.WATCHED)


def as_of(task: Progress, now: float) -> Progress:
    if task.deadline is None or now <= task.deadline:
        return task
    return Progress(_EXPIRED.get(task.stage, Stage.FAILED), None, task.cost)


def told(task: Progress, news: Progress, at: float) -> Progress:
    """Apply news to a task. The first outcome before the deadline stands, and the first cost."""
    task = as_of(task, at)
    cost = news.cost if task.cost is None else task.cost
    finished = task.stage == Stage.AWAITED and news.passed is None
    if (
        task.deadline is None
        or finished
        or (task.stage, news.stage) == (Stage.CANCELLED, Stage.LEFT)
    ):
        return task._replace(cost=cost)
    if news.stage == Stage.LEFT:
        return Progress(
            Stage.AWAITED if task.stage == Stage.WATCHED else Stage.LEFT, task.deadline, cost
        )
    return Progress(news.stage, news.deadline, cost)
