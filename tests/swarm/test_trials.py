import json
import pickle
import random
import shutil

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Library, Reason, Run

from ..strategies import fewer, phrases
from ..support import DATA, SLOW, TSC, files_under, skill_file, work
from .runs import concerns, edit, folder_of, fresh, totals


def harmful(offered):
    return not offered


def withheld_task(run, name, text=TSC[0]):
    tasks = (run.task(text, agent="a", id=f"w{n}") for n in range(100))
    return next(task for task in tasks if name not in task.briefing.names)


@fewer(10)
@given(st.integers() | st.text(), st.lists(st.text(min_size=1), min_size=6, unique=True), phrases)
def test_a_seed_and_ids_give_the_same_coins_in_any_order_text_or_process(seed, ids, more):
    def arms(run, ids, text):
        return {id: run.task(text, agent="a", id=id).briefing.names for id in ids}

    with fresh(TSC, seed=seed) as (run, _), fresh(TSC, seed=seed) as (other, _):
        copy = pickle.loads(pickle.dumps(other))
        assert arms(run, ids, TSC[0]) == arms(copy, ids[::-1], f"{more}: {TSC[0]}")


def test_another_seed_no_seed_or_no_id_gives_other_coins(root, repo, trial_run, name):
    def arms(seed):
        run = Run(root, repo=repo, fingerprint="fp", trials=True, seed=seed)
        return tuple(bool(run.task(TSC[0], agent="a", id=str(n)).briefing.names) for n in range(40))

    found = [arms(seed) for seed in (7, 8, None, None)]
    assert len(set(found)) == 4
    assert 8 < sum(found[0]) < 32
    copies = [pickle.loads(pickle.dumps(trial_run)) for _ in range(40)]
    assert {run.task(TSC[0], agent="a").briefing.names for run in copies} == {(), (name,)}


def test_nothing_is_withheld_with_trials_off_or_from_a_trusted_entry(run, trial_run, name):
    assert all(work(run, 30, bool).values())
    run.library.pin(name)
    assert all(work(trial_run, 30, bool).values())
    assert run.library.evidence(name).outside_trials.passed == 60


@fewer(10)
@given(st.text(), st.integers(5, 200))
def test_the_assignment_is_stored_before_the_task_starts_without_its_text(more, repeats):
    text = (
        f"{TSC[0]} in zanzibar " * repeats + more
    )  # It is also the id, as a careless caller's is.
    with fresh(TSC) as (run, _):
        task = run.task(text, agent="a", id=text)
        [line] = (folder_of(run) / "evidence.jsonl").read_text().splitlines()
        [entry] = json.loads(line)["entries"]
        assert (entry["offered"], entry["probability"]) == (bool(task.briefing.names), 0.5)
        task.finish("")
        assert run.record_outcome(text, passed=True)
        assert not any(b"zanzibar" in data for data in files_under(folder_of(run).parent).values())


def test_a_withheld_entry_is_hidden_from_the_tools_as_if_it_did_not_exist(root, repo, name):
    skill_file(repo / "copies", "copy", *TSC)
    run = Run(root, repo=repo, fingerprint="fp", trials=True, seed=1, sources=[repo / "copies"])
    [copy] = [hit.name for hit in run.library.search(TSC[0], source="local")]
    task = withheld_task(run, name)
    search, read = task.tools
    assert (task.prompt, search(TSC[0])) == ("", "No skill matches.")
    for hidden in (name, copy):
        assert read(hidden) == read("other").replace("other", hidden)
    assert read(name, "notes.md") == read(name)


def test_nothing_takes_the_place_of_a_withheld_entry(trial_run, library, tmp_path):
    for letter in "abcde":
        skill_file(tmp_path / "in", f"tsc-{letter}", f"{TSC[0]} {letter}", f"Try {letter}.")
    library.import_from(tmp_path / "in", trial=True)
    full = set(library.brief(TSC[0]).names)
    seen = {trial_run.task(TSC[0], agent="a", id=str(n)).briefing.names for n in range(80)}
    assert (len(full), len(seen)) == (3, 8)
    assert all(full.issuperset(names) for names in seen)


def test_nothing_is_withheld_where_the_assignment_cannot_be_stored(trial_run, name, root):
    (root / "fp/evidence.jsonl").mkdir()
    assert all(work(trial_run, 20, bool).values())
    assert trial_run.end_wave(0).failures[Reason.STORAGE] == 20


@fewer(10)
@given(st.lists(st.integers(0, 5), max_size=20))
@example([*range(6)] * 10)
def test_the_same_coins_tossed_again_are_no_new_evidence(numbers):
    with fresh(TSC) as (run, name):
        for number in numbers:
            task = run.task(TSC[0], agent="a", id=str(number))
            task.finish("", passed=bool(task.briefing.names))
        assert sum(totals(run, name)) == len(set(numbers))
        assert run.end_wave(1, curate=False).verdicts == ()


def test_a_helpful_entry_is_proven_and_keeps_a_holdout_that_catches_rot(trial_run, name):
    work(trial_run, 40, bool)
    assert "\ntrials: proven=1" in str(trial_run.end_wave(1))
    assert 5 < list(work(trial_run, 200, bool).values()).count(False) < 40
    assert trial_run.end_wave(2).verdicts == ()
    assert "unproven" not in trial_run.library.brief(TSC[0]).text
    work(trial_run, 300, harmful)
    [change] = trial_run.end_wave(3).verdicts
    assert (change.action, change.why[:28]) == ("quarantined", "it was proven, and now harms")


@pytest.mark.parametrize("way", ["restore", "hand", "undo"])
def test_a_harmful_entry_is_quarantined_until_a_person_says_otherwise(trial_run, name, root, way):
    offered = sum(work(trial_run, 40, harmful).values())
    assert concerns(root)[name].startswith("it harms; the next end_wave")
    [change] = trial_run.end_wave(1, curate=False).verdicts
    assert f"0 of {offered} tasks passed when it was offered" in change.why
    record = json.loads((root / "fp/ledger.jsonl").read_text().splitlines()[-1])
    assert (record["who"], record["evidence"]["offered"]["failed"]) == ("trials", offered)
    assert totals(trial_run, name) == (40 - offered, offered, 0)
    if way == "hand":
        (root / "fp/quarantine" / name).rename(root / "fp/canon" / name)
    else:
        trial_run.library.restore(name) if way == "restore" else trial_run.library.undo()
    assert sum(totals(trial_run, name)) == (40 if way == "undo" else 0)
    assert trial_run.end_wave(2).verdicts == ()
    assert trial_run.library.get(name).status == "trial"
    work(trial_run, 40, harmful)
    assert [change.action for change in trial_run.end_wave(3).verdicts] == ["quarantined"]


def test_an_edit_starts_afresh_and_a_corroboration_does_not(trial_run, name, learn, root):
    work(trial_run, 40, bool)
    trial_run.end_wave(1)
    assert learn(*TSC).action == "corroborated"
    assert (trial_run.library.get(name).status, sum(totals(trial_run, name))) == ("proven", 40)
    edit(root, name, "then rebuild", "then pray")
    assert (trial_run.library.get(name).status, sum(totals(trial_run, name))) == ("trial", 0)


@pytest.mark.parametrize("change", ["edit", "pin"])
def test_a_verdict_spares_an_entry_that_changed_meanwhile(trial_run, name, root, change):
    work(trial_run, 40, harmful)
    edit(root, name, "rebuild", "retry") if change == "edit" else trial_run.library.pin(name)
    assert trial_run.end_wave(1).verdicts == ()


def test_no_verdict_passes_a_task_that_is_still_running(trial_run, name, root):
    first = trial_run.task(TSC[0], agent="a")
    work(trial_run, 60, bool)
    assert trial_run.end_wave(1).verdicts == ()
    assert concerns(root)[name].startswith("61 tasks count only when")
    first.finish("", passed=True)
    assert len(trial_run.end_wave(2).verdicts) == 1


def test_a_few_unreported_outcomes_hold_up_no_clear_verdict(trial_run, name):
    luck = random.Random(1)
    work(trial_run, 300, lambda on: None if luck.random() < 0.1 else luck.random() < 0.5 + on / 4)
    assert len(trial_run.end_wave(1).verdicts) == 1


def test_the_order_in_which_a_verifier_reports_cannot_make_a_verdict(trial_run, name):
    arms = work(trial_run, 200, lambda _: None)
    outcomes = {id: number % 2 == 0 for number, id in enumerate(arms)}
    for agreeing in (True, False):
        for id, passed in outcomes.items():
            if (passed == arms[id]) == agreeing:
                assert trial_run.record_outcome(id, passed=passed)
        assert trial_run.end_wave(1).verdicts == ()


def test_no_verdict_is_given_while_one_arm_hides_its_failures(trial_run, name, root, later):
    luck = random.Random(1)
    work(trial_run, 300, lambda offered: luck.random() < 0.5 or (None if offered else False))
    later(49)
    assert trial_run.end_wave(1).verdicts == ()
    assert trial_run.library.evidence(name).effect.low > 0.3
    assert "missing unevenly" in concerns(root)[name]


def test_undecided_and_unused_entries_are_listed_for_review(trial_run, name, root, learn, later):
    unused = learn(*SLOW).name
    later(31 * 24)
    work(trial_run, 600, lambda _: True)
    assert concerns(root) == {name: "undecided after 600 tasks", unused: "unused for 31 days"}


def test_proof_breaks_a_tie_and_does_not_outrank_relevance(library, tmp_path, root):
    for name, about in (("aa", "rotate keys"), ("bb", "rotate keys"), ("cc", "rotate logs")):
        skill_file(tmp_path / "in", name, about)
    library.import_from(tmp_path / "in", trial=True)
    for name in ("bb", "cc"):
        edit(root, name, '"trial"', '"proven"')
    fresh = Library(root, fingerprint="fp")
    assert [hit.name for hit in fresh.search("rotate keys")] == ["bb", "aa", "cc"]


def test_the_evidence_of_format_1_keeps_its_counts(root):
    run = Run(shutil.copytree(DATA / "store-v1", root), fingerprint="sample")
    log = (root / "sample/evidence.jsonl").read_text().splitlines()
    assigned = [entry for line in log for entry in json.loads(line).get("entries", ())]
    found = [run.library.evidence(entry.name) for entry in run.library.entries()]
    tasks = sum(e.offered.tasks + e.withheld.tasks + e.outside_trials.tasks for e in found)
    assert tasks == len(assigned)
    assert not any(e.recovery for e in found)
    slow = run.library.evidence("database-tests-slow")
    assert totals(run, slow.name, ("tasks", "passed", "failed", "missing")) == (6, 2, 3, 1)
    assert (slow.reads, slow.outside_trials.tasks) == (1, 1)
