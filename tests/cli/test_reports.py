"""Inputs in the shape of public bug reports, each through the commands that a user would run."""

import json

import pytest

from ..hosts.hooks import process
from ..support import DATA
from .commands import invoke

REPORTS = DATA / "cases/reports"


@pytest.fixture
def told(cli, root, repo):
    """Import a report's lessons, and give what the hook replies to each of its events."""

    def replies(name):
        cli("import", REPORTS / name / "lessons")
        events = (REPORTS / name / "events.jsonl").read_text().splitlines()
        return [process(e.encode(), "--root", root, "--repo", repo).stdout.decode() for e in events]

    return replies


@pytest.mark.parametrize(
    ("name", "fixes"),
    [
        ("hyphenated-error-never-advised", ["python3 -m venv .venv"]),
        ("quoted-error-not-advised", ["npm config set prefix"]),
        ("advice-cut-before-the-fix", ["Set TMPDIR=build/tmp.", "Run make clean-exports."]),
    ],
)
def test_the_advice_holds_the_fix(told, name, fixes):
    [reply] = told(name)
    assert all(fix in reply for fix in fixes)


def test_a_tool_that_succeeded_does_not_use_up_the_advice(told):
    replies = told("successful-tool-uses-up-advice")
    assert ["PYTHONPATH=src" in reply for reply in replies] == [False, True]


@pytest.mark.parametrize(
    ("command", "path", "count"),
    [
        ("learn", "cancelled-call-learned-as-error/runs.jsonl", 0),
        ("learn", "branch-name-splits-fix/runs.jsonl", 1),
        ("import", "memory-index-imported-as-lessons/memory", 3),
    ],
)
def test_the_entries_that_are_made(cli, library, command, path, count):
    cli(command, REPORTS / path)
    assert len(library.entries()) == count


@pytest.mark.parametrize(
    ("name", "is_warned"),
    [("cancelled-calls-trigger-reflex", False), ("loop-with-varied-arguments", True)],
)
def test_what_the_reflex_says(name, is_warned):
    done = invoke("reflex", "replay", REPORTS / name / "runs.jsonl", "--json")
    levels = {signal["level"] for signal in json.loads(done.stdout)["signals"]}
    assert "warn" in levels if is_warned else not levels


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("careful-lesson-held-as-risky", 1),
        ("further-lesson-retires-earlier", 2),
        ("amendment-counted-as-repeat", 2),
        ("different-lessons-merged", 2),
    ],
)
def test_every_lesson_of_an_answer_goes_live(cli, library, name, count):
    cli("capture", "--agent", "worker", input=(REPORTS / name / "answer.md").read_text())
    assert library.curate().counts == {"promoted": count}


def test_a_troubleshooting_page_of_one_problem_is_one_entry(cli, library):
    cli("import", REPORTS / "troubleshooting-split-at-bullets/TROUBLESHOOTING.md")
    [entry] = library.entries()
    assert library.brief("Sign-in returns a 500").names == (entry.name,)
