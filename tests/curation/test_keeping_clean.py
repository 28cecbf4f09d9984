"""Repeats, contradictions, junk, risks and failed tasks, as they go through a library."""

import json
from datetime import UTC, datetime

import pytest

from swarmscribe import Library, ModelCurator, Run
from swarmscribe.trials.overview import overview

from ..curating import in_use
from ..observing import fixing, loaded, play, shell, traceback
from ..support import TSC, block, evidence, work

NPM = ("Installing dependencies", "Use npm.")
PNPM = ("Installing dependencies", "Use pnpm, not npm.")
PATH = ("tests cannot import the package", "Run them with PYTHONPATH=src.")
PATH_AGAIN = ("collection stops early", "## Fix\n```sh\nexport PYTHONPATH=src\npytest\n```")
RISKY = ("the hook rejects a commit", "Use `git commit --no-verify`.")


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


def test_a_lesson_that_was_held_back_does_not_replace_a_later_one(teach, scribe, library):
    [later] = teach(("Installing dependencies", "Use npm, not pnpm."))
    earlier = {"body": PNPM[1], "created_at": datetime(2020, 1, 1, tzinfo=UTC)}
    scribe.propose(proposed_by="worker", trigger=PNPM[0], **earlier)
    assert library.curate().counts == {"promoted": 1}
    assert library.brief(NPM[0]).names[0] == later.name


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


def test_a_risky_newcomer_replaces_nothing_while_it_waits(teach, library):
    teach(NPM)
    teach((PNPM[0], f"{PNPM[1]} Set strict-ssl=false."))
    assert bodies(library) == [NPM[1]]


@pytest.mark.parametrize("pair", [(NPM, PNPM), (PATH, PATH_AGAIN)])
def test_with_a_model_merges_and_replacements_are_the_models(teach, library, pair):
    for lesson in pair:
        teach(lesson, model({"action": "create"}))
    assert len(in_use(library)) == 2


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


@pytest.mark.parametrize(
    "action",
    [
        {"action": "patch", "find": "Never use", "replace": "Use"},
        {"action": "fold", "body": RISKY[1]},
        {"action": "create", "body": "Skip the failing tests."},
    ],
)
def test_a_models_risky_text_waits(teach, library, action):
    safe = "Never use `--no-verify`."
    [first] = teach((RISKY[0], safe))
    [change] = teach(TSC, model(action | {"name": first.name}))
    assert (change.action, bodies(library)) == ("awaiting", [safe])


def test_a_queued_lesson_of_a_task_that_is_reported_failed_is_rejected(run):
    for id, lesson in (("bad", NPM), ("good", TSC)):
        with run.task("Any job", agent="worker", id=id) as task:
            task.finish(block(*lesson))
        assert run.record_outcome(id, passed=id == "good")
    assert "the task that proposed it failed" in str(run.library.curate())
    assert bodies(run.library) == [TSC[1]]


def test_so_is_a_subagents_lesson_when_its_task_then_fails(run):
    with run.task("Any job", agent="worker") as task:
        task.capture(block(*TSC))
        task.finish("", passed=False)
    assert run.library.curate().counts == {"rejected": 1}


def test_a_task_that_only_timed_out_keeps_its_lesson(root, repo):
    run = Run(root, repo=repo, propose=True, task_timeout=1e-6)
    run.task("Any job", agent="worker").capture(block(*TSC))
    assert run.library.curate().counts == {"promoted": 1}


def test_a_promoted_lesson_of_such_a_task_is_listed_until_a_person_keeps_it(run):
    run.task("Any job", agent="worker", id="late").finish(block(*TSC))
    [change] = run.library.curate().changes
    assert not concerns(run.library)
    assert run.record_outcome("late", passed=False)
    assert "reported as failed" in concerns(run.library)[change.name]
    run.library.approve(change.name)
    assert (concerns(run.library), bodies(run.library)) == ({}, [TSC[1]])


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


@pytest.mark.parametrize("how", ["waiting", "patched"])
def test_a_late_failure_also_reaches_a_waiting_lesson_and_a_patch(run, teach, how):
    [old] = teach(NPM)
    task = run.task("Fix it", agent="a")
    task.finish(block(*RISKY) if how == "waiting" else block(*PNPM))
    patch = {"action": "patch", "name": old.name, "find": "npm", "replace": "pnpm"}
    [change] = run.library.curate(model(patch) if how == "patched" else None).changes
    run.record_outcome(task.id, passed=False)
    assert "reported as failed" in concerns(run.library)[change.name]
