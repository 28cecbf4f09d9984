"""Clean control arms: twins, and the tasks that are held out of the whole library."""

import json

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe.events import TaskAdvised

from ..curation.test_tidying import put
from ..observing import MISSING, observe, shell, traceback
from ..recovering import LESSON, meet, run_with, struggle
from ..strategies import fewer
from ..support import TSC, block, work
from .runs import concerns, fresh, status

TWIN = (TSC[0], "The stale tsconfig.tsbuildinfo is to blame. Delete it, and run `npm run build`.")
OTHER = (TSC[0], "Run `npm ci`, since the compiler's version has changed.")


def stored(root):
    lines = map(json.loads, (root / "fp/evidence.jsonl").read_text().splitlines())
    return [entry for line in lines for entry in line.get("entries", ())]


def briefings(run, count=40):
    return [run.task(TSC[0], agent="a", id=str(n)).briefing.names for n in range(count)]


WAYS = {
    "error": lambda task, name: name in observe(task, shell("tox", MISSING, error=True)).names,
    "search": lambda task, name: name in task.tools[0](MISSING),
    "read": lambda task, name: LESSON[1] in task.tools[1](name),
}
"""Whether a task is shown the entry in each way, besides its briefing."""


@fewer(6)
@given(st.booleans(), st.lists(st.sampled_from([*WAYS]), min_size=1, unique=True))
@example(True, ["error", "search", "read"])
@example(False, ["error", "read"])
@example(False, ["search", "error", "read"])
@example(False, ["read", "error"])
def test_a_task_keeps_the_arm_that_it_got_where_the_entry_first_came_up(is_briefed, ways):
    events, arms = [], []
    with fresh(hooks=[events.append]) as (run, name):
        for number in range(8):
            with run.task(MISSING if is_briefed else "Tidy up", agent="a", id=str(number)) as task:
                shown = [name in task.briefing.names] * is_briefed
                [arm] = {*shown, *(WAYS[way](task, name) for way in ways)}
                assert "error" not in ways or not WAYS["error"](task, name)
                task.finish("", passed=arm)
            arms.append(arm)
        found = run.library.evidence(name)
    assert 0 < sum(arms) < 8
    assert (found.offered.tasks, found.offered.passed) == (sum(arms), sum(arms))
    assert (found.withheld.tasks, found.withheld.failed) == (8 - sum(arms), 8 - sum(arms))
    # A coin that took effect before the error would bias the measure of recovery.
    is_at_the_error = not is_briefed and ways[0] == "error"
    assert found.offered.errors + found.withheld.errors == 8 * is_at_the_error
    if is_at_the_error:
        advised = [(e.offered, e.withheld) for e in events if isinstance(e, TaskAdvised)]
        assert advised == [((name,), ()) if arm else ((), (name,)) for arm in arms]


@pytest.mark.parametrize(("standing", "chance"), [("trial", 0.5), ("proven", 0.9)])
def test_twins_share_a_coin_whose_true_probability_is_stored(root, trial_run, standing, chance):
    put(root, [TSC, TWIN, OTHER])
    if standing == "proven":
        trial_run.library.evaluate("e0", ["a"] * 8, lambda t: "e0" in t.briefing.names, apply=True)
    names = briefings(trial_run, 200)
    assert all(("e0" in some) == ("e1" in some) for some in names)
    assert any(("e0" in some) != ("e2" in some) for some in names)
    twins = [entry for entry in stored(root) if entry["name"] == "e1"]
    assert {entry["probability"] for entry in twins} == {chance}
    assert sum(entry["offered"] for entry in twins) / 200 == pytest.approx(chance, abs=0.08)


def test_a_twin_that_comes_up_later_goes_the_same_way_and_is_not_tested(root, trial_run):
    put(root, [("Setting up a checkout", "Export PYTHONPATH=src."), LESSON])
    for number in range(20):
        task = trial_run.task("Setting up a checkout", agent="a", id=str(number))
        task = trial_run.resume(task.export())
        assert meet(task, lambda _: 1) == bool(task.briefing.names)
        assert ("e1" in task.tools[0](MISSING)) == bool(task.briefing.names)
    found = trial_run.library.evidence("e1")
    assert found.offered.tasks == found.withheld.tasks == 0 < found.outside_trials.tasks < 20


@pytest.mark.parametrize("few", [100, 0])
def test_an_entry_whose_twin_is_trusted_is_untested_and_listed(root, trial_run, monkeypatch, few):
    monkeypatch.setattr("swarmscribe.trials.overview._FEW", few)
    put(root, [TSC, ("A rebuild emits nothing", TSC[1]), OTHER], ["trial", "trusted"])
    assert bool(concerns(root)) == bool(few)
    assert all("e0" in names for names in briefings(trial_run))
    chances = {entry["name"]: entry["probability"] for entry in stored(root)}
    assert (chances["e0"], chances["e2"]) == (1, 0.5)
    assert concerns(root).keys() == {"e0"}
    assert "twin e1 is trusted" in concerns(root)["e0"]


@pytest.mark.parametrize("trials", [True, False])
def test_a_held_out_task_gets_nothing_and_counts_in_no_trial(root, trials):
    run, name = run_with(root, holdout=1, trials=trials, propose=True)
    run.library.pin(name)
    with run.task(MISSING, agent="a") as task:
        search, read = task.tools
        assert not task.briefing.text
        assert not observe(task, shell("pytest", traceback(), error=True)).text
        assert name not in search(MISSING)
        assert LESSON[1] not in read(name)
        task.finish(block(*TSC), passed=True)
    assert (stored(root), len(run.scribe.pending())) == ([], 1)


def test_status_compares_the_two_groups(root, trial_run):
    run, name = run_with(root, holdout=0.3, trials=False)
    arms = struggle(run, 200, lambda offered: 1, passed=bool)
    work(trial_run, 5, bool, "A run without a holdout")
    found, groups = status(root)["holdout"], ("with_library", "held_out")
    assert [found["passed"][group] for group in groups] == [
        {"tasks": sum(arms), "mean": 1},
        {"tasks": 200 - sum(arms), "mean": 0},
    ]
    assert found["passed"]["difference"]["low"] > 0.5
    assert [found["failed_calls"][group]["mean"] for group in groups] == [1, 1]
    assert found["cost_usd"]["difference"] is None
    assert run.library.evidence(name).outside_trials.tasks == sum(arms)
    assert sum(arms) / 200 == pytest.approx(0.7, abs=0.1)


@pytest.mark.parametrize(
    ("one", "other", "are_twins"),
    [
        ("Run `pip install -e .`.", "Run `python -m pip install --editable .`.", True),
        ("The dev server listens on port 8000.", "The dev server listens on port 8080.", False),
        ("Keep pydantic below version 2 here.", "Keep SQLAlchemy below version 2 here.", False),
    ],
)
def test_what_makes_twins(root, trial_run, one, other, are_twins):
    put(root, [(TSC[0], one), (TSC[0], other)])
    assert (1 in map(len, briefings(trial_run))) != are_twins
