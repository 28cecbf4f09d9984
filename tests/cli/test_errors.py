"""The owner's view: `errors`, `why`, `add`, and what `status`, `report` and `review` show."""

import html
import json

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Run

from ..fixes.test_following import INSTALL, PATH, take, told
from ..fixes.test_learning import learner
from ..observing import MISSING, fixing, play, shell, traceback
from ..strategies import fewer
from ..support import TOKEN, files_under, git, write

NO_COMPILER = shell("make", "bash: gcc: command not found", error=True)
UNCHECKED = "a.go:3:1: Error return value of `f.Close` is not checked (errcheck)"
EDIT = {"tool": "Edit", "args": {"file_path": "a.go"}, "result": "Done.", "error": False}


@pytest.fixture
def run(root, repo):
    return Run(root, repo=repo, fingerprint="fp", learn=True)


def verdicts(cli, output=MISSING):
    return [e["verdict"] for e in json.loads(cli("why", "--json", input=output).stdout)["entries"]]


@fewer(5)
@given(st.lists(st.tuples(st.sampled_from(["gcc", "ld", "as"]), st.integers(1, 4)), max_size=7))
def test_errors_that_two_tasks_met_are_ranked_by_their_calls(tasks):
    with learner() as (run, _):
        for program, tries in tasks:
            play(run, [shell("make", f"bash: {program}: command not found", True)] * tries)
        found = run.library.errors()
    tries = {name: [n for program, n in tasks if program == name] for name, _ in tasks}
    assert {error.line.partition(":")[0]: (error.tasks, error.calls) for error in found} == {
        name: (len(each), sum(each)) for name, each in tries.items() if len(each) > 1
    }
    assert [error.calls for error in found] == sorted((e.calls for e in found), reverse=True)
    assert all((error.got_past, error.lesson) == (0, "") for error in found)


def test_each_error_says_how_tasks_got_past_it_and_why_it_has_no_lesson(run, cli):
    unread = EDIT | {"result": "File has not been read yet.", "error": True}
    own_bug = shell("pytest", traceback("ZeroDivisionError: division by zero"), error=True)
    for _ in range(2):
        play(run, [shell("make lint", UNCHECKED, True), EDIT, shell("make lint")])
        play(run, [unread, EDIT, own_bug, EDIT, shell("pytest", "1 passed"), NO_COMPILER])
        with run.task("", agent="a") as task:
            task.observe("shell", {"command": "curl x"}, "The policy forbids curl.", blocked=True)
    take(run, PATH, PATH, "python -m pytest {test}")
    found = {error["line"]: error for error in json.loads(cli("errors", "--json").stdout)}
    assert {line[:12]: (error["ways"], error["why"][:18]) for line, error in found.items()} == {
        "<file>: Erro": ({"an edit": 2}, "tasks get past it "),
        "File has not": ({"another try": 2}, "tasks get past it "),
        "gcc: command": ({}, "no task was seen t"),
        "The policy f": ({}, "the host refuses t"),
        MISSING[:12]: ({"PYTHONPATH=src pytest <file>": 2, "other ways": 1}, "on trial"),
    }
    assert found[MISSING]["lesson"] == run.library.entries()[0].name
    assert "2 by PYTHONPATH=src pytest <file>" in cli("errors").stdout


@pytest.mark.parametrize(
    ("meetings", "trend"),
    [
        ("x" * 8 + "." * 8, "rarer"),
        ("x" + "." * 8 + "x" * 8, "commoner"),
        ("x." * 8, "steady"),
        ("xxx", "steady"),
        ("xxx" + "." * 40, "rarer"),
        ("." * 20 + "xxxx", "commoner"),
    ],
)
def test_a_clear_change_in_how_often_it_is_met_is_its_trend(run, meetings, trend):
    for mark in meetings:
        play(run, [NO_COMPILER if mark == "x" else shell("make")])
    assert [error.trend for error in run.library.errors()] == [trend]


@fewer(8)
@given(st.integers(1, 5))
def test_each_rule_of_a_call_is_charged_each_time_that_it_comes_back(rounds):
    rules = "a.py:1:8: F401 `os` imported but unused\na.py:2:1: E501 Line too long (91 > 88)"
    with learner() as (run, _):
        for _ in range(2):
            play(run, [shell("ruff check", rules, True), EDIT, shell("ruff check")] * rounds)
        assert [(e.tasks, e.calls) for e in run.library.errors()] == [(2, 4 * rounds)] * 2


@pytest.mark.parametrize(
    ("failure", "later", "ways"),
    [
        (
            shell("python r.py", traceback("IndentationError: unexpected indent"), True),
            "python r.py",
            None,
        ),
        (shell("pytest", traceback("AssertionError: the totals differ"), True), "ls", None),
        (shell("make", "DeprecationWarning: distutils is going away", True), "ls", None),
        (
            shell("git merge main", "CONFLICT (content): Merge conflict in a.go", True),
            "git commit",
            {"an edit": 2},
        ),
        (shell("make", "Exit code 137\nKilled", True), "ls", {}),
    ],
)
def test_what_is_listed(run, failure, later, ways):
    for _ in range(2):
        play(run, [EDIT, failure, EDIT, shell(later)])
    assert [error.ways for error in run.library.errors()] == ([] if ways is None else [ways])


def test_without_errors_nothing_is_shown_or_stored(cli, root):
    assert cli("errors").stdout.startswith("No error has recurred.")
    assert cli("errors", "--json").stdout == "[]\n"
    assert not root.exists()


def test_status_and_the_page_show_the_errors_as_text_and_what_a_waiting_lesson_costs(run, cli):
    hostile = "gadget <script>alert(1)</script> is \x1b[2Jmissing"
    take(run, INSTALL, INSTALL)
    assert "meanwhile" not in cli("status").stdout
    for _ in range(2):
        play(run, [*fixing("cart")[:1] * 3, shell("make", f"Error: {hostile}", True)])
    status, page = cli("status").stdout, cli("report", "-").stdout
    assert all("in 4 tasks, and 6 of those calls came meanwhile" in text for text in (status, page))
    assert all(
        "It cost 10 calls in 4 tasks, of which 2 got past it." in text for text in (status, page)
    )
    assert html.escape("<script>alert") in page
    assert "<script>" not in page
    assert "\x1b" not in status
    assert len(json.loads(cli("status", "--json").stdout)["errors"]) == 2


def test_why_follows_an_entry_through_its_states(run, cli, repo):
    assert verdicts(cli) == []
    assert "No entry fits" in cli("why", input=traceback()).stdout
    git(repo, "add", write(repo / "scripts/env.sh", ""))
    take(run, *["pip install shop ;; scripts/env.sh ;; pytest {test}"] * 2)
    assert verdicts(cli) == ["waiting"]
    name = run.library.approve(run.library.awaiting()[0].name).name
    assert verdicts(cli, traceback()) == ["on trial"]
    assert verdicts(cli, MISSING.replace("shop", "yaml")) == ["no fit"]
    run.library.pin(name)
    assert verdicts(cli) == ["given"]
    (repo / "scripts/env.sh").unlink()
    assert (
        f"{name} (stale): it fits, but this checkout lacks scripts/env.sh"
        in cli("why", input=MISSING).stdout
    )
    run.library.quarantine(name)
    assert verdicts(cli) == ["quarantined"]


@fewer(4)
@given(st.binary() | st.text().map(str.encode))
@example(b"")
@example(f"Error: bad token {TOKEN}".encode("utf-16"))
def test_why_reads_any_output_and_shows_no_credential(cli, data):
    assert TOKEN not in cli("why", input=data).stdout


def test_an_added_lesson_is_trusted_given_at_once_redacted_and_can_be_undone(run, cli, root):
    arguments = "gcc: command not found", f"Run `sudo apt-get install gcc` with {TOKEN}."
    assert cli("add", *arguments).stdout.startswith("added gcc-command-not-found (change ")
    assert cli("add", *arguments).stdout == "unchanged gcc-command-not-found\n"
    assert "apt-get install gcc" in told(run, [NO_COMPILER])
    assert not any(TOKEN.encode() in data for data in files_under(root).values())
    cli("add", arguments[0], "Use clang.")
    assert [entry.status for entry in run.library.entries()] == ["trusted"] * 2
    run.library.undo()
    assert len(run.library.entries()) == 1


@pytest.mark.parametrize(
    ("trigger", "body"), [("", "Do it."), ("It fails", " "), ("It fails", "word " * 9000)]
)
def test_a_lesson_that_is_empty_or_too_long_is_refused(cli, library, trigger, body):
    assert "Error: " in cli("add", trigger, body, exit_code=1).stderr
    assert library.entries() == []


@pytest.mark.parametrize("keys", ["a{}\ns", "a\n{}\ns\n"])
def test_review_adds_a_lesson_for_a_recurring_error_with_one_key(run, cli, keys):
    for _ in range(2):
        play(run, [shell("make lint", UNCHECKED, True)] * 2 + [NO_COMPILER])
    shown = cli("review", input=keys.format("Assign the result to `_`.")).stdout
    assert "[2/2] This error keeps coming back:\n  gcc: command not found" in shown
    other = shell(
        "make lint", UNCHECKED.replace("f.Close", "os.Remove").replace("a.go", "b.go"), True
    )
    assert "Assign the result" in told(run, [other])
    assert [error.why for error in run.library.errors()][:1] == ["given"]
    assert "[1/1]" in cli("review", input="q").stdout
