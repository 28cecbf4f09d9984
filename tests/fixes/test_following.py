"""An error's one entry, as the counts across tasks change."""

import re
from collections import Counter
from datetime import timedelta

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Run
from swarmscribe.curation import Create, Reject

from ..observing import fixing, observe, play, shell, traceback
from ..strategies import fewer
from ..support import scratch, write
from .test_learning import learner

PATH, MODULE = "PYTHONPATH=src pytest {test}", "python -m pytest {test}"
INSTALL, RETRY = "pip install shop ;; pytest {test}", "pytest {test}"


@pytest.fixture
def run(root, repo):
    return Run(root, repo=repo, fingerprint="fp", learn=True, standing_notes=False)


def take(run, *ways, **options):
    """One task for each way, each curated before the next."""
    for way in ways:
        play(run, fixing("cart", way, **options))
        run.library.curate()


def told(run, failure=None):
    """The advice for the error, in a task that never ends and so is not counted."""
    task = run.task("Look", agent="reader")
    return observe(task, (failure or [shell("pytest", traceback(), error=True)])[0]).text


def modes(letters):
    return [f"MODE={letter} pytest {{test}}" for letter in letters]


@fewer(4)
@given(st.text("abcd", max_size=9))
@example("aabbb")
@example("aabbccdd")
def test_one_entry_has_the_commonest_ways_with_their_counts(letters):
    with learner() as (run, _):
        take(run, *modes(letters))
        entries = run.library.entries()
    agreed = sorted((n for n in Counter(letters).values() if n > 1), reverse=True)[:3]
    in_use = [entry.body for entry in entries if entry.status == "trial"]
    assert len(entries) <= 1
    if agreed and 4 * agreed[0] >= len(letters):
        [body] = in_use
        found = re.findall(r"MODE=(\w)", body)
        assert sorted(map(letters.count, found), reverse=True) == agreed
        if len(found) > 1 and agreed[0] < 6:
            assert list(map(int, re.findall(r"(?m)^(\d+) tasks", body))) == agreed


def test_each_change_is_in_the_ledger_and_a_count_alone_starts_no_new_trial(run):
    take(run, PATH, PATH, MODULE, MODULE)
    [entry] = run.library.entries()
    told(run)
    take(run, MODULE)
    tasks = run.library.evidence(entry.name).outside_trials.tasks
    take(run, MODULE)
    assert "4 tasks" in run.library.get(entry.name).body
    assert run.library.evidence(entry.name).outside_trials.tasks == tasks + 1
    assert [change.action for change in run.library.log()] == ["promoted", *["updated"] * 3]


def test_a_steady_stream_of_tasks_seldom_changes_an_entry(run):
    take(run, *[PATH, PATH, MODULE] * 20)
    changes = len(run.library.log())
    take(run, *[PATH, PATH, MODULE] * 10)
    assert len(run.library.log()) == changes < 20


@fewer(8)
@given(st.permutations([INSTALL, INSTALL, INSTALL, MODULE, MODULE]), st.booleans())
def test_a_way_that_waits_does_not_hold_back_another(ways, in_one_wave):
    with learner() as (run, _):
        for way in ways:
            play(run, fixing("cart", way)) if in_one_wave else take(run, way)
        run.library.curate()
        assert "python -m pytest" in told(run)
        assert "pip install" not in told(run)
        [entry], [request] = run.library.entries(), run.library.awaiting()
        run.library.approve(request.name)
        take(run, MODULE, MODULE)
        assert (request.name, run.library.awaiting()) == (entry.name, [])
        assert re.search(r"(?s)4 tasks.*python -m pytest.*3 tasks.*pip install", told(run))


def test_a_declined_way_is_not_asked_for_again(run):
    take(run, MODULE, MODULE, INSTALL, INSTALL)
    run.library.undo()
    take(run, INSTALL, INSTALL, MODULE)
    assert run.library.awaiting() == []
    assert "pip install" not in told(run)


def test_with_approval_required_no_new_way_reaches_an_agent(root, repo):
    run = Run(
        root, repo=repo, fingerprint="fp", learn=True, require_approval=True, standing_notes=False
    )
    take(run, PATH, PATH)
    assert told(run) == ""
    name = run.library.approve(run.library.awaiting()[0].name).name
    before = told(run)
    take(run, MODULE, MODULE, MODULE)
    assert told(run) == before
    run.library.approve(name)
    assert "python -m pytest" in told(run)


@pytest.mark.parametrize("step", ["edit", "pin", "quarantine", "undo", "delete", "undo an update"])
def test_a_persons_decision_stands(run, root, step):
    take(run, PATH, PATH, *[MODULE] * 2 * (step == "undo an update"))
    [entry] = run.library.entries()
    file = root / "fp/canon" / entry.name / "SKILL.md"
    if step == "edit":
        write(file, file.read_text().replace("PYTHONPATH=src", "PYTHONPATH=lib"))
    elif step == "delete":
        file.unlink()
        file.parent.rmdir()
    else:
        getattr(run.library, step.split()[0])(*[entry.name] * (step in ("pin", "quarantine")))
    run.library.prune(older_than=timedelta(0))
    before = run.library.entries()
    take(run, *modes("aaaa"))
    assert (run.library.entries(), run.library.awaiting()) == (before, [])


@pytest.mark.parametrize("is_pruned", [False, True])
def test_a_way_that_stops_working_is_retired_and_a_new_one_brings_the_entry_back(run, is_pruned):
    take(run, PATH, PATH)
    failure, again = fixing("cart")
    for _ in range(3):
        play(run, [failure, failure | {"args": again["args"]}])
    run.library.curate()
    assert told(run) == ""
    run.library.prune(older_than=timedelta(0), quarantined=is_pruned)
    take(run, MODULE, MODULE)
    [entry] = run.library.entries()
    assert (entry.status, "PYTHONPATH" in told(run), "python -m" in told(run)) == (
        "trial",
        False,
        True,
    )


@fewer(8)
@given(st.permutations([True, True, False, False, False]), st.permutations(["make tidy", "pytest"]))
def test_what_agents_run_anyway_is_no_remedy(meets_it, routine):
    with learner() as (run, _):
        for has_failed in meets_it:
            quiet = [shell(command, "1 passed") for command in routine]
            play(run, fixing("cart", "make tidy ;; pytest {test}") if has_failed else quiet)
            run.library.curate()
        assert told(run) == ""


def test_a_step_that_others_take_first_to_avoid_the_error_is_still_its_remedy(run):
    for _ in range(5):
        play(run, [shell("npm ci"), shell("pytest", "1 passed")])
    take(run, *["npm ci ;; pytest {test}"] * 2)
    assert "npm ci" in told(run)


@pytest.mark.parametrize(
    ("flagged", "retried", "is_learned"), [(3, 0, False), (4, 2, False), (4, 0, True)]
)
def test_a_flag_on_the_rerun_of_a_timeout_needs_more_tasks(run, flagged, retried, is_learned):
    ways = [*[RETRY] * retried, *["pytest -p no:xdist {test}"] * flagged]
    take(run, *ways, error="TimeoutError: the webhook never came")
    assert bool(run.library.entries()) == is_learned


def test_the_lines_of_one_failure_share_one_entry_whichever_a_pipe_leaves(run):
    cause, hint = "error: externally-managed-environment", "hint: See PEP 668 for the details."
    for output in (f"{cause}\n{hint}", hint, f"{cause}\n{hint}", hint, hint):
        play(run, [shell("make env", output, True), shell("make env VENV=1")])
        run.library.curate()
    assert len(run.library.entries()) == len(run.library.errors()) == 1
    assert all("VENV=1" in told(run, [shell("make env", line, True)]) for line in (cause, hint))


def test_a_recipe_is_not_given_for_an_error_about_another_name(run):
    take(run, PATH, PATH)
    assert not told(
        run, [shell("pytest", traceback("ModuleNotFoundError: No module named 'yaml'"), True)]
    )


@pytest.mark.parametrize(
    ("folder", "edited", "is_given"),
    [
        ("crates/ledger", "crates/search/src/lib.rs", False),
        ("crates/ledger", "crates/ledger/src/lib.rs", True),
        ("crates/ledger", "crates/search/README.md", True),
        ("crates/ledger", "proto/order.proto", True),
        ("crates/ledger", "tools/cli/src/main.rs", False),
        ("ledger", "search/src/lib.rs", False),
        ("tests", "search/src/lib.rs", True),
    ],
)
@pytest.mark.parametrize("way", ["cd {} && cargo test", "cargo test --manifest-path {}/Cargo.toml"])
def test_a_recipe_for_another_package_is_not_given(run, repo, way, folder, edited, is_given):
    for package in ("crates/ledger", "ledger", "search", "tools/cli", "tests"):
        write(repo / package / "Cargo.toml", "")
    failure = shell("cargo test", "error: could not find `Cargo.toml` in this directory", True)
    for _ in range(2):
        play(run, [failure, shell(way.format(folder), "1 passed")])
    run.library.curate()
    with run.task("Mend it", agent="a") as task:
        task.observe("Edit", {"file_path": str(repo / edited)}, "Done.")
        task.advise_again()
        assert bool(observe(task, failure).names) == is_given


def test_a_new_way_is_learned_after_the_first_was_merged_into_an_agents_lesson():
    with scratch() as root:
        run = Run(root, repo=root, fingerprint="fp", learn=True)
        lesson = {
            "trigger": "tests cannot import the package",
            "body": "Run them with PYTHONPATH=src.",
        }
        run.scribe.propose(proposed_by="a", **lesson)
        take(run, PATH, PATH)
        assert len(run.library.entries()) == 1
        take(run, MODULE, MODULE)
        assert "python -m pytest" in told(run)


def test_a_dead_way_is_withdrawn_even_if_its_successor_has_to_wait(run):
    take(run, "make gen ;; pytest {test}", "make gen ;; pytest {test}")
    failure, *later = fixing("cart", INSTALL)
    for _ in range(3):
        play(
            run,
            [failure, shell("make gen", "make: *** No rule to make target 'gen'.", True), *later],
        )
    run.library.curate()
    [waiting] = run.library.awaiting()
    assert (told(run), "make gen" in waiting.body) == ("", False)


def test_a_way_that_need_not_wait_is_given_however_many_commoner_ones_do(run):
    take(
        run,
        *[f"pip install {name} ;; pytest {{test}}" for name in ("ab", "cd", "ef")] * 3,
        PATH,
        PATH,
    )
    assert re.findall("pip|PYTHONPATH", told(run)) == ["PYTHONPATH"]


@pytest.mark.parametrize("ways", [(PATH, MODULE), (MODULE, PATH)])
def test_a_curator_decides_on_each_new_way(root, repo, ways):
    class NoPath:
        def decide(self, candidates, related):
            return [
                Reject(c, reason="no") if "PYTHONPATH" in c.body else Create(c) for c in candidates
            ]

    run = Run(root, repo=repo, fingerprint="fp", learn=True, curator=NoPath(), standing_notes=False)
    for way in (*[ways[0]] * 2, *[ways[1]] * 3, *ways):
        play(run, fixing("cart", way))
        run.end_wave(0)
    assert re.findall("python -m|PYTHONPATH", told(run)) == ["python -m"]
    assert len(run.library.entries()) == 1


@pytest.mark.parametrize(
    ("edited", "is_given"),
    [("packages/search/a.ts", False), ("packages/ledger/a.ts", True), ("proto/a.proto", True)],
)
def test_a_recipe_that_chooses_another_package_by_name_gets_a_placeholder(run, edited, is_given):
    failure = shell("npm test", 'npm error Missing script: "test"', True)
    for _ in range(2):
        play(run, [failure, shell("npm test --workspace=ledger", "1 passed")])
    run.library.curate()
    assert (
        f"--workspace={'ledger' if is_given else '<name>'}"
        in play(run, [shell(f"sed -i s/a/b/ {edited}"), failure])[1].text
    )


def test_a_recipe_that_a_person_has_edited_is_given_as_they_wrote_it(run, root):
    failure = shell("npm test", 'npm error Missing script: "test"', True)
    for _ in range(2):
        play(run, [failure, shell("npm test --workspace=ledger", "1 passed")])
    run.library.curate()
    [file] = root.glob("fp/canon/*/SKILL.md")
    write(file, f"{file.read_text()}\nAll tests live in that package.\n")
    reader = Run(root, repo=run.settings.repo, fingerprint="fp")
    text = play(reader, [shell("sed -i s/a/b/ packages/search/a.ts"), failure])[1].text
    assert "--workspace=ledger" in text
    assert "All tests live" in text
