"""What a task counts as, however it ends and whoever reports on it."""

import asyncio
import concurrent.futures
import math

import attrs
import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Reason, Run

from ..strategies import fewer
from ..support import TSC
from .runs import clock, fresh, totals

ERRORS = [
    *(ValueError(), TimeoutError(), SystemExit()),
    BaseExceptionGroup("", [asyncio.CancelledError(), KeyError()]),
]
CANCELLATIONS = [
    *(asyncio.CancelledError(), concurrent.futures.CancelledError(), KeyboardInterrupt()),
    BaseExceptionGroup("", [asyncio.CancelledError(), KeyboardInterrupt()]),
]
LEAVE = ("leave", None)
STEPS = st.one_of(
    st.tuples(st.just("finish"), st.sampled_from([None, True, False])),
    st.tuples(st.just("raise"), st.sampled_from(ERRORS + CANCELLATIONS)),
    st.just(LEAVE),
    st.tuples(st.just("report"), st.booleans()),
    st.tuples(st.just("wait"), st.sampled_from([5, 7, 25, 49])),  # No sum is exactly a timeout.
)


@attrs.define
class Life:
    """The manual's rules for a task's outcome, with the default timeouts in hours."""

    timeout_fails: bool
    stage: str = "running"
    deadline: float = 6
    is_final: bool = False

    def take(self, step, value, now):
        if now > self.deadline and not self.is_final:
            self.is_final = True
            if self.stage == "running":
                self.stage = "failed" if self.timeout_fails else "missing"
        if self.is_final or step == "wait":
            return
        if isinstance(value, bool) or value in ERRORS:
            self.stage, self.is_final = "passed" if value is True else "failed", True
        elif step == "finish" and self.stage != "missing":
            self.stage, self.deadline = "missing", now + 48
        elif step == "raise" and self.stage == "running":
            self.stage, self.deadline = "cancelled", now + 48
        elif step == "leave" and self.stage == "running" and not self.timeout_fails:
            self.stage = "missing"

    @property
    def counts(self):
        """The tasks that passed, failed, are missing, and were cancelled."""
        is_missing = self.stage in ("missing", "cancelled")
        return self.stage == "passed", self.stage == "failed", is_missing, self.stage == "cancelled"


@fewer(2)
@given(st.lists(STEPS, min_size=1, max_size=6), st.booleans())
@example([("finish", True), ("finish", False), ("raise", ERRORS[0]), ("report", False)], True)
@example([LEAVE, ("finish", True), ("report", True)], True)
@example([LEAVE, ("wait", 7), ("finish", True)], True)
@example([("wait", 7), ("finish", True)], True)
@example([("finish", None), ("wait", 25), ("report", False)], True)
@example([("finish", None), ("wait", 49), ("report", True)], True)
@example([("raise", CANCELLATIONS[0]), ("wait", 49), ("report", False)], True)
@example([("raise", CANCELLATIONS[0]), ("report", False)], True)
@example([("raise", CANCELLATIONS[0]), ("finish", False)], True)
def test_the_first_outcome_that_comes_in_time_stands(steps, timeout_fails):
    with fresh(TSC) as (run, name), clock() as wait:
        task, life = run.task(TSC[0], agent="a", timeout_fails=timeout_fails), Life(timeout_fails)
        verifier = Run(run.settings.repo / "root", fingerprint="fp")
        for step, value in steps:
            life.take(step, value, now=wait(value if step == "wait" else 0))
            if step == "finish":
                task.finish("", passed=value)
            elif step == "report":
                counts = life.stage == ("passed" if value else "failed")
                assert verifier.record_outcome(task.id, passed=value) == counts
            elif step == "raise":
                with pytest.raises(type(value)), task:
                    raise value
            elif step == "leave":
                with task:
                    pass
            assert totals(run, name, ("passed", "failed", "missing", "cancelled")) == life.counts


@fewer(8)
@given(st.lists(st.sampled_from([None, *ERRORS, *CANCELLATIONS]), max_size=6), st.booleans())
@example(ERRORS + CANCELLATIONS, False)
@example(ERRORS + CANCELLATIONS, True)
def test_tasks_that_share_a_loop_each_count_by_how_their_own_block_ended(endings, is_async):
    async def work(task, error):
        await asyncio.sleep(0)
        if error:
            raise error
        task.finish("", passed=True)

    async def agent(run, error):
        task = run.task(TSC[0], agent="a")
        try:
            if is_async:
                async with task:
                    await work(task, error)
            else:
                with task:
                    await work(task, error)
        except BaseException as raised:
            return raised

    async def wave(run):
        return await asyncio.gather(*(agent(run, error) for error in endings))

    with fresh(TSC) as (run, name):
        assert asyncio.run(wave(run)) == endings
        assert totals(run, name, ("passed", "failed", "cancelled")) == tuple(
            sum(error in sort for error in endings) for sort in ([None], ERRORS, CANCELLATIONS)
        )


_tasks = st.tuples(st.integers(0, 2), st.sampled_from("ab"))


@fewer(6)
@given(st.lists(_tasks, unique=True), st.lists(st.tuples(_tasks, st.booleans()), max_size=5))
@example([(0, "a"), (1, "a")], [((0, "a"), True), ((1, "a"), False), ((0, "b"), True)])
def test_a_report_goes_to_the_runs_own_task_of_that_id_or_else_to_the_latest(tasks, reports):
    with fresh(TSC) as (first, name):
        root, outcomes = first.settings.repo / "root", {}
        runs = [Run(root, repo=root, fingerprint="fp", trials=True) for _ in range(3)]
        for number, id in tasks:
            runs[number].task(TSC[0], agent="a", id=id).finish("")
        for (number, id), passed in reports:
            latest = next((task for task in tasks[::-1] if task[1] == id), None)
            meant = (number, id) if (number, id) in tasks else latest
            counts = meant is not None and outcomes.setdefault(meant, passed) == passed
            assert not runs[number].record_outcome(id, passed=str(passed))
            assert runs[number].record_outcome(id, passed=passed) == counts
        passes = sum(outcomes.values())
        assert totals(first, name) == (passes, len(outcomes) - passes, len(tasks) - len(outcomes))


@fewer(10)
@given(st.floats(-9, 9) | st.text(max_size=3))
@example(math.nan)
@example(-1)
@example("1")
@example(object())
def test_an_unusable_cost_is_counted_and_no_cost_loses_the_outcome(cost):
    with fresh(TSC) as (run, name):
        run.task(TSC[0], agent="a").finish("", passed=True, cost_usd=cost)
        assert totals(run, name) == (1, 0, 0)
        is_usable = isinstance(cost, float) and cost >= 0
        assert run.end_wave(0, curate=False).failures == ({} if is_usable else {Reason.INVALID: 1})
