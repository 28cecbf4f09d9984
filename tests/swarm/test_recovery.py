"""Measuring how soon agents get past an error, with a lesson and without it."""

import json

import attrs
import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Library
from swarmscribe.trials import evidence
from swarmscribe.trials.betting import MAX_CALLS

from ..observing import MISSING, observe, shell, traceback
from ..recovering import LESSON, meet, run_with, struggle
from ..strategies import fewer
from .runs import carried, clock, concerns, fresh


def quick(offered):
    return 1 if offered else 4


def slow(offered):
    return 6 if offered else 1


def last_probability(root):
    lines = map(json.loads, (root / "fp/evidence.jsonl").read_text().splitlines())
    return [line for line in lines if line.get("entries")][-1]["entries"][0]["probability"]


def test_an_entry_that_speeds_recovery_says_so_and_is_exported_but_not_proven(root, tmp_path):
    run, name = run_with(root)
    offered = sum(struggle(run, 40, quick))
    found = run.library.evidence(name)
    assert (found.recovery, found.verdict, found.calls_saved) == ("helps", "", 3 * offered)
    assert found.recovery_effect.low < found.recovery_effect.estimate == -3
    assert "unproven note" in run.library.brief(MISSING).text
    assert [change.action for change in run.end_wave(1).verdicts] == ["speeds_recovery"]
    assert "(speeds recovery)" in run.library.brief(MISSING).text
    assert run.library.get(name).status == "trial"
    assert run.library.export(tmp_path / "out").counts == {"exported": 1}
    assert run.library.export(tmp_path / "only", statuses=["proven"]).counts == {}
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        found.recovery = ""
    other = Library(tmp_path / "other", fingerprint="fp")
    other.import_from(tmp_path / "out", trial=True)
    assert "unproven note" in other.brief(MISSING).text


@pytest.mark.parametrize("calls", [quick, slow])
def test_an_undone_finding_is_not_carried_out_again(root, calls):
    run, _ = run_with(root)
    struggle(run, 40, calls)
    run.end_wave(1)
    run.library.undo()
    struggle(run, 10, calls)
    assert not run.end_wave(2).verdicts
    assert "unproven note" in run.library.brief(MISSING).text


def test_an_entry_on_trial_that_slows_recovery_is_quarantined(root):
    run, name = run_with(root)
    struggle(run, 40, slow)
    [change] = run.end_wave(1).verdicts
    assert (change.action, change.why[:17]) == ("quarantined", "it slows recovery")
    assert run.library.evidence(name).recovery == "harms"


def test_a_proven_entry_that_slows_recovery_is_listed_for_review(root):
    run, name = run_with(root)
    struggle(run, 40, slow, passed=bool)
    assert [change.action for change in run.end_wave(1).verdicts] == ["proven"]
    assert not run.end_wave(2).verdicts
    assert "it slows recovery" in concerns(root)[name]
    assert run.library.evidence(name).verdict == "helps"


def test_the_pass_rate_can_still_retire_it(root):
    run, name = run_with(root)
    struggle(run, 40, quick)
    run.end_wave(1)
    struggle(run, 60, quick, passed=lambda offered: not offered)
    assert last_probability(root) == 0.5
    assert [change.action for change in run.end_wave(2).verdicts] == ["quarantined"]
    found = run.library.evidence(name)
    assert (found.verdict, found.recovery) == ("harms", "helps")


def test_it_is_offered_to_most_tasks_once_the_pass_test_has_run_its_course(root, monkeypatch):
    monkeypatch.setattr(evidence, "COURSE", 60)
    run, _ = run_with(root)
    chances = []
    for wave in range(3):
        struggle(run, 40, quick)
        chances.append(last_probability(root))
        run.end_wave(wave)
    assert chances == [0.5, 0.5, 0.9]


@pytest.mark.parametrize("how", ["awaited", "timed out"])
def test_the_same_holds_while_no_outcomes_are_reported(root, later, how):
    run, _ = run_with(root)
    for number in range(40):
        with run.task("Tidy up", agent="a", id=str(number)) as task:
            meet(task, quick)
            if how == "awaited":
                task.finish("")
    later(7)
    run.end_wave(1)
    struggle(run, 20, quick)
    assert last_probability(root) == 0.9
    run.end_wave(2)
    struggle(run, 1, quick)
    assert last_probability(root) == 0.5


ENDS = {
    "finish": lambda task, wait: task.finish("", passed=True),
    "leave": lambda task, wait: task.__exit__(None, None, None),
    "raise": lambda task, wait: task.fail(ValueError()),
    "cancel": lambda task, wait: task.fail(KeyboardInterrupt()),
    "timeout": lambda task, wait: wait(7),
}
CALLS = {"look": shell("ls"), "retry": shell("pytest", traceback(), error=True)}
CALLS["pass"] = shell("pytest", "1 passed")


@pytest.mark.parametrize("end", ENDS)
@fewer(12)
@given(
    st.lists(st.sampled_from([*CALLS, "helper", "pickle", "export"]), max_size=16), st.booleans()
)
@example([], True)
@example(["helper", "pickle", "look", "export", "pass"], True)
@example(["look"] * 14 + ["pass"], False)
def test_a_recovery_counts_the_agents_own_calls_up_to_a_success_or_the_cap(end, steps, trials):
    def measured():
        found = run.library.evidence(name)
        arms = (found.offered, found.withheld) if trials else (found.outside_trials,)
        assert trials or (found.recovery, found.recovery_effect) == ("", None)
        return [(arm.errors, arm.mean_calls) for arm in arms if arm.errors]

    with fresh(trials=trials) as (run, name), clock() as wait:
        observe(task := run.task("Tidy up", agent="a"), CALLS["retry"])
        for step in steps:
            if step in CALLS:
                observe(task, CALLS[step])
            elif step == "helper":
                task.observe("shell", {"command": "pytest"}, "1 passed", subagent="helper")
            else:
                task = carried(run, task, step)
        own = [step for step in steps if step in CALLS][:MAX_CALLS]
        expected = [(1, own.index("pass") + 1 if "pass" in own else MAX_CALLS)]
        assert measured() == (expected if "pass" in own or len(own) == MAX_CALLS else [])
        ENDS[end](task, wait)
        assert measured() == expected


def test_no_bet_is_made_past_an_error_that_is_still_open(root):
    run, name = run_with(root)
    meet(stuck := run.task("Tidy up", agent="a"), lambda _: None)
    struggle(run, 40, quick)
    assert not run.library.evidence(name).recovery
    stuck.finish("")
    assert run.library.evidence(name).recovery == "helps"


def test_the_evidence_holds_no_text_and_survives_its_cache(root):
    run, name = run_with(root)
    struggle(run, 30, quick)
    before = run.library.evidence(name)
    (root / "fp/evidence-v1.sqlite").unlink()
    assert run.library.evidence(name) == before
    stored = (root / "fp/evidence.jsonl").read_text().replace(name, "")
    assert not any(word in stored for word in ("Tidy", "pytest", "shop", "Traceback"))


@pytest.mark.parametrize("retries", [False, True])
def test_a_way_round_that_is_not_recognised_is_listed_and_not_quarantined(root, retries):
    run, name = run_with(root)
    for number in range(40):
        with run.task("Tidy up", agent="a", id=str(number)) as task:
            if meet(task, lambda offered: None if offered else 2):
                observe(task, shell("./do everything", "Done."))
                observe(task, shell("pytest", traceback(), error=True) if retries else shell("ls"))
            task.finish("", passed=True)
    run.end_wave(1)
    assert run.library.get(name).status == ("quarantined" if retries else "trial")
    assert ("never tried the failed job again" in concerns(root).get(name, "")) == (not retries)


def test_a_lesson_about_a_file_does_not_replace_a_withheld_one(root):
    run, name, _ = run_with(root, LESSON, ("Totals", "Keep src/cart.py free of floats."))
    call = shell("sed -i s/a/b/ src/cart.py && pytest", traceback(), error=True)
    given = {observe(run.task("Tidy", agent="a", id=str(n)), call).names for n in range(20)}
    assert given == {(), (name,)}
