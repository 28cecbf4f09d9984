"""The section as a whole: what it leaves out, how it is explained, and how it is shared."""

import json

import pytest

from swarmscribe.recall.notes import MAX_CHARACTERS

from ..cli.commands import invoke
from ..exchange.team import FOLDER, new_team
from ..noting import REMEDY, do, learner, notes, trap
from ..observing import shell
from ..support import write
from .test_traps import NAME, edits_past, propose


def command(run, root, *words, **options):
    place = "--root", root, "--repo", run.settings.repo
    return invoke(*words, *place, env={"SWARMSCRIBE_FINGERPRINT": "fp"}, **options).stdout


@pytest.mark.parametrize("file", ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"])
@pytest.mark.parametrize(
    ("ran", "said", "is_given"),
    [
        ("mise run test", "```bash\nmise run test   # all of them\n```", False),
        ("npm run test", "- **Tests:** `npm test`.", False),
        ("python3 -m pytest -q tests/test_{n}.py", "Run python -m pytest.", False),
        ("./scripts/lint.sh", "Lint with scripts/lint.sh.", False),
        ("cd api && make test", "In `api/`, run `make test`.", False),
        ("pnpm exec vitest run", "`pnpm vitest run path/to/a.test.ts`", False),
        ("go test ./... -count=1", "Do NOT run `go test ./...`.", False),
        ("pytest --import-mode=importlib", "Run `pytest`.", True),
        ("mise run test", "`mise run test:ci`", True),
        ("make test", "We make sure to test everything.", True),
        ("TZ=UTC pytest", "Run `pytest`.", True),
        ("cd api && make test", "Run `make test`.", True),
    ],
)
def test_what_the_repositorys_instructions_say_is_left_out(run, repo, file, ran, said, is_given):
    do(run, ran)
    assert len(notes(run)) == 1
    write(repo / file, f"# Working here\n\n{said}\n")
    assert len(notes(run)) == is_given


def test_a_file_that_the_instructions_import_counts_too(run, repo):
    do(run, "make test")
    write(repo / "CLAUDE.md", "See @docs/dev.md and @../outside.md")
    write(repo.parent / "outside.md", "`make test`")
    assert len(notes(run)) == 1
    write(repo / "docs/dev.md", "`make test`")
    assert notes(run) == []


def test_a_packages_own_instructions_count_for_that_package(run, repo):
    do(run, "cd api && make test")
    do(run, "cd web && make test")
    write(repo / "api/AGENTS.md", "Run `make test`.")
    assert notes(run) == ["- Running the tests in ./web: `cd web && make test`"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_instructions_as_people_save_them(run, repo, encoding):
    propose(run)
    edits_past(run)
    (repo / "AGENTS.md").mkdir()
    assert len(notes(run)) == 1
    text = f"# Tests\r\n\r\nAlways run the tests\r\nwith `{REMEDY}`.\r\n"
    (repo / "CLAUDE.md").write_bytes(text.encode(encoding))
    assert notes(run) == []


def test_the_most_valuable_notes_get_the_room(run):
    names = [f"widget_{letter}" for letter in "abcdefgh"]
    errors = [f"ModuleNotFoundError: No module named '{name}'" for name in names]
    for name, error in zip(names, errors, strict=True):
        propose(
            run, error, f"Build it with `make {name}`. It is generated {'from protos, ' * 8}late."
        )
    failures = [
        (f"python {n}.py", f"Traceback:\n{e}", True) for n, e in zip(names, errors, strict=True)
    ]
    do(run, *failures, *[failures[-1]] * 3)
    task = run.task("Look", agent="a")
    assert MAX_CHARACTERS / 2 < len(task.prompt) <= MAX_CHARACTERS
    assert names[-1] in task.prompt.splitlines()[2]


def test_it_comes_first_and_is_the_same_for_any_task(root, repo):
    run = learner(root, repo, propose=True)
    trap(run)
    other = propose(run, "the database tests are slow", "Share one server.")
    plain, slow = (
        run.task(text, agent="a") for text in ("Hello", "Why are the database tests slow?")
    )
    assert slow.prompt.startswith(plain.briefing.text)
    assert plain.briefing.text == slow.briefing.standing_notes
    assert slow.briefing.names == (NAME, other)


def test_the_commands_show_and_explain_it(run, root, repo):
    trap(run)
    do(run, "make lint")
    write(repo / "AGENTS.md", "`make lint`")
    text = command(run, root, "brief", "--explain", "Hello")
    assert f"{REMEDY} pytest <file>" in text
    assert f"- {NAME}: 100% of the tasks that were not told met its error" in text
    assert "It is left out, since AGENTS.md says it already." in text
    listed = json.loads(command(run, root, "brief", "--explain", "--json", "Hello"))["standing"]
    assert [one["name"] for one in listed if one["briefed"]] == [NAME]
    assert "Standing notes (3):" in command(run, root, "status")
    started = json.loads(command(run, root, "task", "start", "--learn", input='{"text": "Hi"}'))
    assert (started["prompt"], started["names"]) == (run.task("Hi", agent="a").prompt, [NAME])
    write(repo / "swarmscribe.toml", "standing-notes = false")
    assert command(run, root, "brief", "Hello") == ""


def test_recorded_runs_give_routines_on_the_first_day(run, tmp_path):
    lines = (
        json.dumps({"task": f"Job {n}", "calls": [shell("make test", "ok")]}) for n in range(3)
    )
    run.library.learn(write(tmp_path / "runs.jsonl", "\n".join(lines)))
    assert notes(run) == ["- Running the tests: `make test`"]


def test_a_dry_run_changes_nothing(run):
    do(run, "make test", times=2)
    with run.task("A third", agent="a") as task:
        task.observe("shell", {"command": "make test"}, "ok", error=False)
    assert run.library.curate(dry_run=True).counts == {"promoted": 1}
    assert notes(run) == []
    assert run.curate().counts == {"promoted": 1}


def test_notes_are_shared_through_git():
    with new_team("ben", "cy") as (ana, ben, cy):
        ours, theirs = (learner(person.root, person.clone) for person in (ana, ben))
        trap(ours, times=2)
        ana.publish()
        ben.receive()
        trap(ours, times=1)
        do(ours, "make lint")
        assert ana.publish()[NAME] == "exported"
        assert ben.receive()[NAME] == "stands"
        assert sorted(notes(theirs)) == sorted(notes(ours)) != []

        cy.pull()
        write(cy.clone / "swarmscribe.toml", f'shared-folder = "{FOLDER}"')
        assert notes(learner(cy.root, cy.clone)) == notes(theirs)

        do(theirs, "just lint", times=25)
        assert ben.publish() == {"routine-lint": "exported"}
        ana.receive()
        ours.library.curate()
        assert "- Linting: `just lint`" in notes(ours)
        assert ana.sync() == {}


def test_two_people_who_learn_the_same_write_the_same_files():
    with new_team("ben") as (ana, ben):
        for person, times in ((ana, 3), (ben, 4)):
            do(learner(person.root, person.clone), "make lint", times=times)
            person.sync()
        assert ana.shared("routine-lint").read_text() == ben.shared("routine-lint").read_text()


def test_recorded_runs_do_not_end_a_trap_since_they_may_have_been_told(run, tmp_path):
    trap(run)
    calls = [shell(f"{REMEDY} pytest", "3 passed")]
    lines = (json.dumps({"task": f"Job {n}", "calls": calls}) for n in range(40))
    assert "lapsed" not in run.library.learn(write(tmp_path / "a.jsonl", "\n".join(lines))).counts


def test_a_prompt_loses_only_what_was_retired(run):
    do(run, "make lint", "make test", "make build")
    task = run.task("Tidy up", agent="reader")
    prompt, names = task.prompt, task.briefing.names
    assert run.library.without_retired(prompt, names) == prompt
    run.library.quarantine("routine-lint", why="Wrong.")
    assert (
        run.library.without_retired(prompt, names) == run.task("Tidy", agent="a").prompt != prompt
    )
    for name in ("routine-test", "routine-build"):
        run.library.quarantine(name, why="Wrong.")
    assert run.library.without_retired(prompt, names) == ""
