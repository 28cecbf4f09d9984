"""Repeats, contradictions, junk, risks and failed tasks, as they go through a library."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Library, ModelCurator, Run
from swarmscribe.trials.overview import overview

from ..curating import in_use
from ..observing import fixing, loaded, play, shell, traceback
from ..support import SLOW, TSC, block, evidence, work
from .libraries import FEW, new_run, taught
from .test_lessons import RISKY_DEEDS

NPM = ("Installing dependencies", "Use npm.")
PNPM = ("Installing dependencies", "Use pnpm, not npm.")
PATH = ("tests cannot import the package", "Run them with PYTHONPATH=src.")
PATH_AGAIN = ("collection stops early", "## Fix\n```sh\nexport PYTHONPATH=src\npytest\n```")
RISKY = ("the hook rejects a commit", "Use `git commit --no-verify`.")
ENDINGS = [
    *((how, passed) for how in ("is reported", "has a subagent") for passed in (False, True)),
    ("times out", None),
]


@pytest.fixture
def teach(scribe, library):
    def teach(lesson, curator=None):
        scribe.propose(proposed_by="worker", trigger=lesson[0], body=lesson[1])
        return library.curate(curator).changes

    return teach


def bodies(library):
    return [entry.body for entry in in_use(library)]


def model(*actions):
    return ModelCurator(lambda prompt: json.dumps([{"candidate": 1} | a for a in actions]))


def concerns(library):
    return {
        c.name: c.why
        for c in overview(library._store, library._catalog, datetime.now(UTC)).concerns
    }


def test_a_repeats_trigger_finds_the_entry_and_its_evidence_stays(learn, trial_run, run):
    name = learn(*PATH).name
    work(trial_run, 10, bool, PATH[0])
    before = evidence(run.library, name)
    error = "FixtureLookupError: warehouse plugin is unavailable"
    assert learn(error, PATH_AGAIN[1]).action == learn(*PATH_AGAIN).action == "corroborated"
    assert evidence(run.library, name) == before
    assert run.library.brief("Find out why collection stops early in CI").names == (name,)
    assert play(run, [shell("pytest", traceback(error), error=True)])[0].names == (name,)


@pytest.mark.parametrize("mined_first", [True, False])
def test_a_mined_fix_and_an_agents_lesson_are_one(root, repo, learn, mined_first):
    run = Run(root, repo=repo, fingerprint="fp", learn=True)
    if not mined_first:
        learn(*PATH)
    for name in ("cart", "stock"):
        play(run, fixing(name))
    run.library.curate()
    if mined_first:
        learn(*PATH)
    assert [change.action for change in run.library.log()] == ["promoted", "corroborated"]


def test_a_repeat_is_found_by_its_remedy_among_many_entries_with_its_trigger(scribe, learn):
    name = learn(*PATH).name
    for number in range(15):
        learn(
            f"{PATH_AGAIN[0]} with an error", f"Fix the export of pytest with `make part{number}`."
        )
    assert learn(*PATH_AGAIN).name == name


def test_an_embedder_joins_prose_and_its_failure_loses_nothing(root, repo, scribe):
    def broken(texts):
        raise RuntimeError("no model")

    money = loaded("lessons")["same"][-1]["lessons"]
    for embedder, action in ((broken, "promoted"), (lambda ts: [[1]] * len(ts), "corroborated")):
        for lesson in (money[0], money[3]):
            scribe.propose(proposed_by="worker", **lesson)
        library = Library(root, repo=repo, fingerprint="fp", embedder=embedder)
        assert library.curate(dry_run=True).changes[1].action == action


def test_the_later_lesson_replaces_the_earlier_and_undo_brings_that_back(teach, library):
    [old] = teach(NPM)
    new, replaced = teach(PNPM)
    assert (replaced.action, replaced.name) == ("replaced", old.name)
    assert f"replaced by {new.name}" in replaced.why
    assert library.brief(NPM[0]).names == (new.name,)
    library.undo()
    assert bodies(library) == [NPM[1], PNPM[1]]
    assert not library.tidy().changes


def test_a_replaced_lesson_comes_back_only_through_a_person(teach, library):
    teach(NPM), teach(PNPM)
    [again] = teach(NPM)
    assert (again.action, bodies(library)) == ("awaiting", [PNPM[1]])
    library.quarantine(again.name)
    assert teach(NPM)[0].action == "rejected"
    library.undo(), library.undo(), library.approve(again.name)
    assert bodies(library) == [NPM[1]]


@FEW
@given(st.datetimes(datetime(2000, 1, 1), datetime(2024, 1, 1), timezones=st.just(UTC)))
def test_a_lesson_that_was_held_back_does_not_replace_a_later_one(written):
    with new_run() as run:
        [later] = taught(run, ("Installing dependencies", "Use npm, not pnpm."))
        assert [change.action for change in taught(run, PNPM, created_at=written)] == ["promoted"]
        assert run.library.brief(NPM[0]).names[0] == later.name


@pytest.mark.parametrize("status", ["trusted", "proven"])
def test_against_an_established_entry_the_newcomer_waits(teach, library, trial_run, status):
    [old] = teach(NPM)
    if status == "trusted":
        library.pin(old.name)
    else:
        work(trial_run, 40, bool, NPM[0])
        trial_run.end_wave(1)
    [new] = teach(PNPM)
    assert f"contradicts the {status} entry {old.name}" in new.why
    assert (new.action, bodies(library)) == ("awaiting", [NPM[1]])
    library.approve(new.name)
    assert bodies(library) == [PNPM[1]]
    library.undo()
    assert (bodies(library), library.get(old.name).status) == ([NPM[1]], status)


@FEW
@given(RISKY_DEEDS, st.booleans())
@example("set strict-ssl=false", False)
def test_a_risky_newcomer_replaces_nothing_while_it_waits(deed, names_it):
    with new_run() as run:
        [old] = taught(run, NPM)
        [new] = taught(run, (PNPM[0], f"{PNPM[1]} Then {deed}."), replaces=old.name * names_it)
        assert (new.action, bodies(run.library)) == ("awaiting", [NPM[1]])


@FEW
@given(st.lists(st.sampled_from([NPM, PNPM, PATH, PATH_AGAIN, TSC, SLOW]), max_size=4))
@example([NPM, PNPM, PATH, PATH_AGAIN])
def test_with_a_model_only_exact_repeats_are_merged_and_nothing_is_replaced(lessons):
    with new_run() as run:
        for lesson in lessons:
            taught(run, lesson, model({"action": "create"}))
        assert sorted(bodies(run.library)) == sorted(body for _, body in set(lessons))


@pytest.mark.parametrize("body", ["", "Export PYTHONPATH=src once."])
def test_a_model_may_fold_a_candidate_into_an_entry(teach, library, body):
    [first] = teach(PATH)
    teach(PATH_AGAIN, model({"action": "fold", "name": first.name, "body": body}))
    assert bodies(library) == [body or PATH[1]]
    assert library.brief(PATH_AGAIN[0]).names == (first.name,)


@pytest.mark.parametrize("second", [PATH_AGAIN, ("Task done", "Fixed the bug. All tests pass.")])
def test_a_guess_that_a_person_has_undone_is_not_made_again(teach, library, second):
    teach(PATH), teach(second)
    assert bodies(library) == [PATH[1]]
    library.undo()
    assert library.curate().counts == {"promoted": 1}
    assert not library.tidy().changes


def test_a_risky_lesson_waits_with_its_reason_and_a_repeat_does_not_release_it(teach, library):
    [change] = teach(RISKY)
    assert 'bypasses hooks or review ("--no-verify")' in change.why
    assert teach(("commits are slow", "Run `git commit --no-verify`."))[0].action == "corroborated"
    assert (library.entries(), len(library.awaiting())) == ([], 1)
    assert "bypasses hooks" in concerns(library)[change.name]
    library.approve(change.name)
    assert (library.tidy().changes, bodies(library)) == ((), [RISKY[1]])


def test_a_mined_fix_that_is_risky_waits(root, repo):
    run = Run(root, repo=repo, fingerprint="fp", learn=True)
    for name in ("cart", "stock"):
        play(
            run,
            fixing(
                name, "git config core.hooksPath /dev/null ;; pytest {test}", "OSError: bad chain"
            ),
        )
    [change] = run.library.curate().changes
    assert (change.action, "hooks" in change.why) == ("awaiting", True)


@FEW
@given(st.builds(dict, action=st.sampled_from(["fold", "create"]), body=RISKY_DEEDS))
@example({"action": "patch", "find": "Never use", "replace": "Use"})
@example({"action": "fold", "body": RISKY[1]})
@example({"action": "create", "body": "Skip the failing tests."})
def test_a_models_risky_text_waits(action):
    safe = "Never use `--no-verify`."
    with new_run() as run:
        [first] = taught(run, (RISKY[0], safe))
        [change] = taught(run, TSC, model(action | {"name": first.name}))
        assert (change.action, bodies(run.library)) == ("awaiting", [safe])


@FEW
@given(st.lists(st.sampled_from(ENDINGS), min_size=1, max_size=4))
@example(ENDINGS)
def test_a_queued_lesson_is_rejected_only_if_its_task_is_known_to_have_failed(endings):
    with new_run(propose=True) as run:
        root, repo = run.settings.repo / "root", run.settings.repo
        hasty = Run(root, repo=repo, fingerprint="fp", propose=True, task_timeout=1e-6)
        for number, (how, passed) in enumerate(endings):
            task = (hasty if how == "times out" else run).task("Any job", agent="worker")
            answer = block(f"error E{number}", f"Apply patch {number}.")
            if how == "is reported":
                task.finish(answer)
                assert run.record_outcome(task.id, passed=passed)
            else:
                task.capture(answer)
            if how == "has a subagent":
                task.finish("", passed=passed)
        report, kept = run.library.curate(), bodies(run.library)
    assert kept == [f"Apply patch {n}." for n, end in enumerate(endings) if end[1] is not False]
    assert str(report).count("the task that proposed it failed") == len(endings) - len(kept)


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_waiting_lessons_that_disagree_only_the_later_goes_live(root, repo, scribe, order):
    library = Library(root, repo=repo, fingerprint="fp", require_approval=True)
    for trigger, body in (NPM, PNPM):
        scribe.propose(proposed_by="worker", trigger=trigger, body=body)
    for change in library.curate().changes[::order]:
        if change.name in concerns(library):
            library.approve(change.name)
    assert bodies(library) == [PNPM[1]]


def test_a_replaced_lesson_can_come_back_once_its_successor_is_retired(teach, library):
    teach(NPM)
    library.quarantine(teach(PNPM)[0].name)
    [change] = teach(NPM)
    assert "successor is no longer in use" in concerns(library)[change.name]


def test_a_model_does_not_replace_a_proven_entry_by_itself(teach, library, trial_run):
    [change] = teach(NPM)
    work(trial_run, 40, bool, NPM[0])
    trial_run.end_wave(1)
    retire = {"action": "quarantine", "name": change.name, "reason": "outdated"}
    teach(PNPM, model(retire, {"action": "create"}))
    assert library.get(change.name).status == "proven"
    assert "its quarantine awaits approval" in concerns(library)[change.name]


@pytest.mark.parametrize(("lesson", "is_patch"), [(TSC, False), (RISKY, False), (PNPM, True)])
def test_after_a_late_failure_a_lesson_is_listed_until_a_person_keeps_it(
    run, teach, lesson, is_patch
):
    [old] = teach(NPM)
    run.task("Fix it", agent="a", id="late").finish(block(*lesson))
    patch = {"action": "patch", "name": old.name, "find": "npm", "replace": "pnpm"}
    [change] = run.library.curate(model(patch) if is_patch else None).changes
    assert bool(concerns(run.library)) == (lesson == RISKY)
    assert run.record_outcome("late", passed=False)
    assert "reported as failed" in concerns(run.library)[change.name]
    for _ in range(1 + (lesson == RISKY)):  # The first approval only ends a risky lesson's wait.
        run.library.approve(change.name)
    assert concerns(run.library) == {}
    assert ("Use pnpm." if is_patch else lesson[1]) in bodies(run.library)
