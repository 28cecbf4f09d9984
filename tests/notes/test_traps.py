"""Lessons that are given before their error, and the trial that judges them."""

import json
import random

import pytest

from swarmscribe import Run

from ..cli.commands import invoke
from ..noting import REMEDY, do, learner, notes, trap, wander
from ..observing import MISSING, observe, play, shell, traceback
from ..recovering import LESSON
from ..support import skill_file

LINE = f'- Tasks often fail with "{MISSING}". '
LINE += f"What works for running the tests: `{REMEDY} pytest <file>`"
NAME = "error-modulenotfounderror-no-module-named-shop"


def propose(run, trigger=LESSON[0], body=LESSON[1], **fields):
    run.scribe.propose(proposed_by="a", trigger=trigger, body=body, **fields)
    return run.library.curate().changes[0].name


def edits_past(run, error=MISSING, times=3):
    """Tasks that meet an error, and that teach no recipe."""
    do(run, ("python app.py", traceback(error), True), "sed -i s/a/b/ {n}.py", times=times)


def simulate(run, tasks, untold, told, *, start=0, **options):
    luck, arms = random.Random(start), []
    for number in range(start, start + tasks):
        arms.append(wander(run, number, luck, untold, told, **options))
        if number % 4 == 3:
            run.end_wave(number)
    return arms


def test_a_recipe_stands_and_is_still_advised(run):
    trap(run, times=2)
    assert notes(run) == []
    trap(run, times=1)
    task = run.task("Translate the footer", agent="a")
    assert task.prompt.splitlines()[2:] == [LINE]
    assert task.briefing.names == (NAME,)
    assert observe(task, shell("pytest", traceback(), error=True)).names == (NAME,)
    assert "stands" in [change.action for change in run.library.log()]


def test_a_proposed_lesson_stands(run):
    name = propose(run)
    edits_past(run)
    assert notes(run) == [
        f"- Tasks often meet this: {MISSING}. The lesson {name} says: {LESSON[1]}"
    ]


def test_a_long_lesson_is_cut_at_a_sentence_and_starts_at_its_remedy(run):
    story = "The package lives under src, which is not on the path in the spring. " * 8
    propose(run, body=f"{story}\n\nFix: run `make link. Then` once.\n\n# Orders\n{story}")
    edits_past(run)
    [line] = notes(run)
    assert "in part: Fix: run `make link. Then` once." in line
    assert "in the spring. (skill_read" in line
    assert len(line) < 450


def test_a_rare_error_does_not_stand(run):
    for _ in range(4):
        do(run, "ls", times=9)
        edits_past(run, times=1)
    propose(run)
    assert notes(run) == []


def test_a_note_that_works_is_kept_although_its_error_is_gone(run):
    exporting = f"export {REMEDY} && make prepare && pytest"
    trap(run, remedy=exporting)
    before = run.library.get(NAME).body
    do(run, exporting, times=60)
    assert "make prepare" in "".join(notes(run))
    assert run.library.get(NAME).body == before


def test_it_goes_when_tasks_that_are_not_told_stop_meeting_the_error(root, repo):
    run = learner(root, repo, trials=True, seed=1)
    simulate(run, 40, untold=0.8, told=0.0)
    assert "lapsed" not in [change.action for change in run.library.log()]
    simulate(run, 80, untold=0.0, told=0.0, start=40)
    assert [c.name for c in run.library.log() if c.action == "lapsed"] == [NAME]
    assert MISSING not in "".join(notes(learner(root, repo)))


def test_an_undone_decision_is_not_made_again(run):
    propose(run)
    edits_past(run)
    assert run.library.undo().why.startswith("reverses")
    edits_past(run)
    assert notes(run) == []


def test_no_routine_repeats_a_lesson_that_was_retired(run):
    trap(run)
    run.library.quarantine(NAME)
    assert notes(run) == []
    run.library.pin("routine-test")
    assert notes(run) == [f"- Running the tests: `{REMEDY} pytest <file>`"]


def test_a_correction_stands_at_once_and_no_routine_repeats_the_old_remedy(run):
    trap(run)
    do(run, f"{REMEDY} pytest tests/test_{{n}}.py", times=35)
    name = propose(run, body="Run `make link` first.", replaces=NAME)
    [line] = notes(run)
    assert line.endswith(f"{name} says: Run `make link` first.")


def test_no_routine_repeats_a_remedy_that_a_person_edited_out(run, root, repo):
    trap(run)
    [file] = root.glob(f"*/canon/{NAME}/SKILL.md")
    file.write_text(file.read_text().replace(f"{REMEDY} pytest", "uv run pytest"))
    [line] = notes(learner(root, repo))
    assert line.endswith("`uv run pytest <file>`")


def test_it_goes_when_tasks_pass_only_without_its_remedy(run):
    trap(run)
    failure = f"{REMEDY} pytest", traceback("ImportError: src shadows the installed shop"), True
    do(run, failure, "pytest", times=2)
    assert MISSING in "".join(notes(run))
    do(run, failure, "pytest", times=1)
    assert MISSING not in "".join(notes(run))


def test_it_stays_when_every_way_fails_for_a_while(run):
    trap(run)
    do(run, (f"{REMEDY} pytest", traceback("OSError: the database is down"), True), times=5)
    assert MISSING in "".join(notes(run))


@pytest.mark.parametrize("tasks_before", [0, 3])
def test_a_trusted_lesson_stands_although_there_is_a_recipe(run, root, repo, tasks_before):
    trap(run, times=tasks_before)
    place = "--root", root, "--repo", repo
    invoke("add", MISSING, "Run `make link` first.", *place, env={"SWARMSCRIBE_FINGERPRINT": "fp"})
    trap(run)
    assert any(line.endswith("says: Run `make link` first.") for line in notes(run))


@pytest.mark.parametrize(
    ("body", "is_given"),
    [("Start the service named db before `npm test`.", True), ("Try `make db-up`.", False)],
)
def test_instructions_that_have_only_the_failing_command_do_not_say_it(run, repo, body, is_given):
    (repo / "AGENTS.md").write_text("Test with `npm test`. `make db-up` starts the database.")
    propose(run, error := "Error: connect ECONNREFUSED 127.0.0.1:5432", body)
    do(run, ("npm test", error, True))
    assert len(notes(run)) == is_given


def test_a_routine_of_the_same_program_is_not_withheld_with_a_lesson(run, root, repo):
    do(run, ("pytest", traceback(), True), "make link", "pytest", "make lint")
    given = ["".join(notes(learner(root, repo, trials=True, seed=seed))) for seed in range(12)]
    assert {("make link" in one, "make lint" in one) for one in given} == {(0, 1), (1, 1)}


@pytest.mark.parametrize(
    "script", ["cat > .env <<EOF\nPORT=1\nEOF", "until pg_isready; do\n  sleep 1\ndone"]
)
def test_a_script_whose_lines_cannot_run_alone_is_not_cut_into_lines(run, script):
    name = propose(run, body=f"```sh\n{script}\n```")
    edits_past(run)
    [line] = notes(run)
    assert line.endswith(f"{name} says what to do. skill_read or `swarmscribe show NAME` gives it.")


def test_a_line_with_a_part_of_a_lesson_says_where_the_rest_is(run):
    propose(run, body="Write the settings first:\n```sh\ncat > .env <<EOF\nPORT=1\nEOF\n```")
    edits_past(run)
    [line] = notes(run)
    assert line.endswith("first: (skill_read or `swarmscribe show NAME` gives the rest.)")


def test_an_agent_without_the_required_tool_does_not_get_it(run, tmp_path):
    more = "required_tools: [docker]\n"
    skill_file(tmp_path / "skills", "shop", json.dumps(MISSING), LESSON[1], more)
    run.library.import_from(tmp_path / "skills")
    edits_past(run)
    assert (len(notes(run, tools=["shell"])), len(notes(run, tools=["docker"]))) == (0, 1)


@pytest.mark.parametrize("calls", [1, 4])
@pytest.mark.parametrize("is_proposed", [False, True])
def test_the_trial_finds_that_it_saves_calls(root, repo, calls, is_proposed):
    run = learner(root, repo, trials=True, seed=1)
    if is_proposed:
        propose(run)
    arms = simulate(run, 60, untold=0.8, told=0.1, calls=calls)
    [name] = [change.name for change in run.library.log() if change.action == "stands"]
    evidence = run.library.evidence(name)
    assert 15 < sum(arms) < 45  # No routine has given the remedy away.
    assert evidence.recovery == "helps"
    assert evidence.recovery_effect.high < 0
    assert evidence.offered.mean_calls < calls / 2
    assert min(evidence.offered.passed, evidence.withheld.passed) > 5


def test_the_trial_retires_a_note_that_leads_tasks_into_its_error(root, repo):
    run = learner(root, repo, trials=True, seed=1)
    simulate(run, 80, untold=0.35, told=1.0)
    assert run.library.get(NAME).status == "quarantined"
    assert "tasks lost" in next(c.why for c in run.library.log() if c.action == "quarantined")


def one_task(run, calls, name):
    """What the trial counts for one task, which is exported and resumed at every call."""
    before, task = run.library.evidence(name), run.task("Look", agent="a")
    for call in calls:
        observe(task := run.resume(task.export()), call)
    run.resume(task.export()).finish("", passed=True)
    after = run.library.evidence(name)
    arms = [
        (sign, arm) for sign, e in ((-1, before), (1, after)) for arm in (e.offered, e.withheld)
    ]
    lost = sum(sign * arm.errors * (arm.mean_calls or 0) for sign, arm in arms)
    return sum(sign * arm.errors for sign, arm in arms), round(lost)


def test_every_meeting_of_a_task_counts_and_none_counts_as_no_calls(run, root, repo):
    trap(run)
    tried = learner(root, repo, trials=True)
    fails, passes = shell("pytest", traceback(), error=True), shell(f"{REMEDY} pytest", "3 passed")
    assert one_task(tried, [passes], NAME) == (1, 0)
    assert one_task(tried, [fails, shell("ls"), passes, fails, passes], NAME) == (1, 3)
    assert one_task(tried, [fails], NAME) == (1, 10)


def test_a_task_that_never_ends_is_left_out(run, root, repo, later):
    trap(run)
    learner(root, repo, trials=True, task_timeout=60).task("Look", agent="a")
    later(1)
    evidence = run.library.evidence(NAME)
    assert evidence.offered.errors + evidence.withheld.errors == 0


def test_routines_have_no_coin(run, root, repo):
    do(run, "make lint")
    tried = learner(root, repo, trials=True, seed=1)
    for _ in range(12):
        task = tried.task("Look", agent="a")
        assert "`make lint`" in task.prompt
        assert "make lint" in task.tools[1]("routine-lint")


def test_a_later_task_of_a_conversation_keeps_its_notes_and_tosses_no_coin(run, root, repo):
    trap(run)
    do(run, "make lint", times=4)
    tried = learner(root, repo, trials=True, seed=1)
    assert {tuple(notes(tried, known_notes=[NAME])) for _ in range(12)} == {
        (LINE.replace(" for running the tests", ""),)
    }
    evidence = run.library.evidence(NAME)
    assert evidence.offered.tasks + evidence.withheld.tasks == 0


def test_a_holdout_withholds_the_section_and_compares_all_calls(run, root, repo):
    do(run, "make test")
    held = learner(root, repo, holdout=0.5, seed=1)
    for number in range(20):
        with held.task(f"Job {number}", agent="a", id=str(number)) as task:
            for command in ["ls"] * (0 if task.prompt else 2) + ["make test"]:
                observe(task, shell(command))
            task.finish("", passed=True)
    place = "--root", root, "--repo", repo
    shown = invoke("status", "--json", *place, env={"SWARMSCRIBE_FINGERPRINT": "fp"}).stdout
    calls = json.loads(shown)["holdout"]["calls"]
    assert (calls["with_library"]["mean"], calls["held_out"]["mean"]) == (1, 3)


def test_only_a_run_that_learns_gives_the_section(run, root, repo):
    trap(run)
    assert Run(root, repo=repo, fingerprint="fp").task("Look", agent="a").prompt == ""
    assert notes(learner(root, repo, standing_notes=False)) == []
    (repo / "swarmscribe.toml").write_text("standing-notes = false")
    assert notes(learner(root, repo)) == []
    assert play(learner(root, repo), [shell("pytest", traceback(), error=True)])[0].names == (NAME,)


@pytest.mark.parametrize(
    ("between", "error", "codes"),
    [("; ", "KeyError: 'REGION'", ""), ("; echo rc=$?; ", "fatal: REGION is unset", "\nrc=2")],
)
def test_a_trap_names_the_command_that_failed_and_not_the_last(run, between, error, codes):
    ending = "; echo lint=$?" * bool(codes)
    failed = f"pytest{between}make lint{ending}", f"{error}{codes}\nlint=0", not codes
    do(run, failed, ". conf/dev.env && pytest && make lint")
    assert any(line.endswith(": `. conf/dev.env && pytest`") for line in notes(run))
