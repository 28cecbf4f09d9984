"""A cancelled task has no outcome, and a skill cannot hide behind that."""

import asyncio
import json
import random

import pytest

from swarmscribe import ModelCurator
from swarmscribe.trials import replay

from ..support import TSC, skill, work
from .runs import concerns, edit


def race(run, tasks, cancelled, passed, *, timeouts=False):
    """`cancelled` and `passed` are each a task's chances without the skill and with it."""
    luck, earlier = random.Random(1), len(run.library.log())
    for number in range(tasks):
        try:
            with run.task(TSC[0], agent="a", id=f"{earlier}-{number}") as task:
                offered = bool(task.briefing.names)
                if luck.random() < cancelled[offered]:
                    raise asyncio.CancelledError
                task.finish("", passed=luck.random() < passed[offered])
        except asyncio.CancelledError:
            assert not timeouts or run.record_outcome(task.id, passed=False)
        if number % 20 == 19:
            run.end_wave(number)
    return [change.action for change in run.library.log() if change.who == "trials"]


@pytest.mark.parametrize(
    ("tasks", "cancelled", "passed", "timeouts", "action", "status"),
    [
        pytest.param(400, (0.6, 0.9), (0.5, 0.9), False, "held", "trial", id="better but slower"),
        pytest.param(400, (0.6, 0.6), (0.3, 0.9), False, "proven", "proven", id="cancelled evenly"),
        pytest.param(100, (0, 0.8), (0.9, 0.9), True, "quarantined", "quarantined", id="hangs"),
    ],
)
def test_cancellations_count_against_a_skill_only_if_they_are_reported_as_failures(
    trial_run, name, tasks, cancelled, passed, timeouts, action, status
):
    assert race(trial_run, tasks, cancelled, passed, timeouts=timeouts) == [action]
    assert trial_run.library.get(name).status == status


def test_a_cancelled_task_holds_up_no_verdict_however_many_follow(trial_run, name, monkeypatch):
    monkeypatch.setattr(replay, "LOOKAHEAD", 5)
    monkeypatch.setattr(replay, "_BATCH", 9)
    trial_run.task(TSC[0], agent="a").fail(asyncio.CancelledError())
    work(trial_run, 60, lambda offered: not offered)
    assert [change.action for change in trial_run.end_wave(0).verdicts] == ["quarantined"]


def test_a_proven_skill_that_comes_to_hang_is_held(trial_run, name, tmp_path):
    work(trial_run, 40, bool)
    trial_run.end_wave(0)
    assert trial_run.library.export(tmp_path / "out").counts == {"exported": 1}
    assert race(trial_run, 600, (0, 0.6), (1, 1)) == ["proven", "held"]
    assert trial_run.library.export(tmp_path / "out").counts == {"withdrawn": 1}


@pytest.fixture
def held(trial_run, name):
    assert race(trial_run, 100, (0, 0.7), (0.5, 0.5)) == ["held"]
    return name


def test_a_held_entry_is_listed_for_review_and_reaches_no_agent(held, run, root):
    [(name, why)] = concerns(root).items()
    assert name == held
    assert why.startswith("it is on hold, as tasks that get it are cancelled more often")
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
    assert race(trial_run, 100, (0, 0.7), (0.5, 0.5)) == ["held"]
    assert library.brief(TSC[0]).names == (held,)


def test_an_edit_ends_a_hold(held, root, trial_run):
    edit(root, held, "then rebuild", "then rebuild with a timeout")
    trial_run.end_wave(0)
    assert trial_run.library.brief(TSC[0]).names == (held,)
