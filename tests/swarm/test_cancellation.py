"""A cancelled task has no outcome, and a skill cannot hide behind that."""

import asyncio
import concurrent.futures
import json
import random
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from swarmscribe import ModelCurator
from swarmscribe.trials import replay
from swarmscribe.trials.overview import overview

from ..support import TSC, evidence, skill, work
from .test_trials import edit, totals


def cancel(run, error=asyncio.CancelledError):
    with suppress(BaseException), run.task(TSC[0], agent="a") as task:
        raise error
    return task


def race(run, tasks, cancelled, passed, *, timeouts=False):
    """`cancelled` and `passed` give the chances of a task, by whether it got the skill."""
    luck, earlier = random.Random(1), len(run.library.log())
    for number in range(tasks):
        try:
            with run.task(TSC[0], agent="a", id=f"{earlier}-{number}") as task:
                offered = bool(task.briefing.names)
                if luck.random() < cancelled(offered):
                    raise asyncio.CancelledError
                task.finish("", passed=luck.random() < passed(offered))
        except asyncio.CancelledError:
            assert not timeouts or run.record_outcome(task.id, passed=False)
        if number % 20 == 19:
            run.end_wave(number)
    return [change.action for change in run.library.log() if change.who == "trials"]


@pytest.mark.parametrize(
    "error",
    [
        *(asyncio.CancelledError, concurrent.futures.CancelledError, KeyboardInterrupt),
        BaseExceptionGroup("", [asyncio.CancelledError(), KeyboardInterrupt()]),
    ],
)
def test_a_cancelled_task_is_missing_for_good(trial_run, name, later, error):
    task = cancel(trial_run, error)
    assert totals(trial_run, name) == (0, 0, 1)
    later(49)
    assert not trial_run.record_outcome(task.id, passed=False)
    assert totals(trial_run, name) == (0, 0, 1)


def test_a_group_with_a_real_error_is_a_failure(trial_run, name):
    cancel(trial_run, BaseExceptionGroup("", [asyncio.CancelledError(), KeyError()]))
    assert totals(trial_run, name) == (0, 1, 0)


def test_a_cancelled_task_can_still_be_marked_failed(trial_run, name):
    assert trial_run.record_outcome(cancel(trial_run).id, passed=False)
    cancel(trial_run).finish("", passed=False)
    assert totals(trial_run, name) == (0, 2, 0)
    assert sum(arm.cancelled for arm in evidence(trial_run.library, name).arms) == 0


def test_a_slower_skill_that_loses_races_is_not_quarantined(trial_run, name):
    done = race(trial_run, 400, lambda on: 0.9 if on else 0.6, lambda on: 0.9 if on else 0.5)
    assert done == ["held"]
    assert trial_run.library.get(name).status == "trial"


def test_even_cancellations_hold_up_no_verdict(trial_run, name):
    assert race(trial_run, 400, lambda _: 0.6, lambda on: 0.9 if on else 0.3) == ["proven"]


def test_a_cancelled_task_holds_up_no_verdict_however_many_follow(trial_run, name, monkeypatch):
    monkeypatch.setattr(replay, "LOOKAHEAD", 5)
    monkeypatch.setattr(replay, "_BATCH", 9)
    cancel(trial_run)
    work(trial_run, 60, lambda offered: not offered)
    assert [change.action for change in trial_run.end_wave(0).verdicts] == ["quarantined"]


def test_timeouts_that_are_marked_failed_quarantine_a_skill_that_hangs(trial_run, name):
    assert race(trial_run, 100, lambda on: 0.8 * on, lambda _: 0.9, timeouts=True) == [
        "quarantined"
    ]


def test_a_proven_skill_that_comes_to_hang_is_held(trial_run, name, tmp_path):
    work(trial_run, 40, bool)
    trial_run.end_wave(0)
    assert trial_run.library.export(tmp_path / "out").counts == {"exported": 1}
    assert race(trial_run, 600, lambda on: 0.6 * on, lambda _: 1) == ["proven", "held"]
    assert trial_run.library.export(tmp_path / "out").counts == {"withdrawn": 1}


@pytest.fixture
def held(trial_run, name):
    assert race(trial_run, 100, lambda on: 0.7 * on, lambda _: 0.5) == ["held"]
    return name


def test_a_held_entry_is_listed_for_review_and_reaches_no_agent(held, run):
    [concern] = overview(run.library._store, run.library._catalog, datetime.now(UTC)).concerns
    assert concern.name == held
    assert concern.why.startswith("it is on hold, as tasks that get it are cancelled more often")
    task = run.task(TSC[0], agent="a")
    search, read = task.tools
    assert (task.briefing.names, search(TSC[0])) == ((), "No skill matches.")
    assert "no skill" in read(held)


@pytest.mark.parametrize("action", ["patch", "quarantine"])
def test_neither_a_repeat_nor_a_model_ends_a_hold(held, run, learn, action):
    assert learn(*TSC).action == "corroborated"
    run.scribe.write(skill(trigger=TSC[0], body="It needs -b."))
    patch = json.dumps(
        {"action": action, "name": held, "find": "then", "replace": "x", "reason": "y"}
    )
    assert run.library.curate(ModelCurator(lambda _: patch)).counts == {"awaiting": 1}
    assert run.library.brief(TSC[0]).names == ()


@pytest.mark.parametrize("decision", ["approve", "restore", "pin", "undo"])
def test_a_persons_decision_ends_a_hold_and_stands(held, trial_run, decision):
    library = trial_run.library
    library.undo() if decision == "undo" else getattr(library, decision)(held)
    assert race(trial_run, 100, lambda on: 0.7 * on, lambda _: 0.5) == ["held"]
    assert library.brief(TSC[0]).names == (held,)


def test_an_edit_ends_a_hold(held, root, trial_run):
    edit(root, held, "then rebuild", "then rebuild with a timeout")
    trial_run.end_wave(0)
    assert trial_run.library.brief(TSC[0]).names == (held,)
