"""The examples in the README and under docs/ run, and the links between pages lead somewhere."""

import re
import sys
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

from swarmscribe import Scribe, repo_fingerprint

from ..exchange.team import NAME, Person, claim, make_remote
from ..pages import blocks, pages_of, run_in, run_page
from ..support import SLOW, TSC, make_repo

PROJECT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", pages_of(PROJECT), ids=lambda page: page.name)
def test_a_pages_python_then_its_console_commands_run(page, repo):
    run_page(page, repo)
    html = MarkdownIt().render(page.read_text(encoding="utf-8"))
    for target in re.findall(r'(?:href|src)="(?!http)([^"#]+)', html):
        assert (page.parent / target).exists()


@pytest.mark.parametrize(
    "example", sorted(PROJECT.glob("docs/examples/*.py")), ids=lambda p: p.name
)
def test_an_example_runs_and_leaves_the_home_folder_alone(example, tmp_path):
    assert "scripted" in run_in(tmp_path, sys.executable, example)
    assert not (Path.home() / ".swarmscribe").exists()


def test_the_readme_shows_the_real_output_of_its_first_command(tmp_path):
    [shown] = blocks(PROJECT / "README.md", "text")
    assert run_in(tmp_path, sys.executable, PROJECT / "docs/examples/swarm.py") == shown


@pytest.mark.parametrize("console", ["$ echo one\ntwo\n$ echo two", "$ false && true\n$ true"])
def test_a_wrong_example_is_noticed(console, tmp_path, repo):
    (page := tmp_path / "page.md").write_text(f"```console\n{console}\n```\n")
    with pytest.raises(AssertionError):
        run_page(page, repo)


def test_the_nightly_job_leaves_the_nights_lessons_on_a_branch(tmp_path, monkeypatch):
    [job] = blocks(PROJECT / "docs/sharing.md", "sh")
    make_remote(tmp_path)
    night, reviewer = Person(tmp_path, "night"), Person(tmp_path, "reviewer")
    monkeypatch.setenv("SWARMSCRIBE_HOME", str(night.root))
    monkeypatch.setenv("SWARMSCRIBE_FINGERPRINT", "fp")
    run_in(night.clone, "sh", "-c", job)
    for trigger, body in (TSC, SLOW):
        Scribe().propose(proposed_by="worker", trigger=trigger, body=body)
        run_in(night.clone, "sh", "-c", job)
    reviewer.pull()
    assert not reviewer.folder.exists()
    reviewer.git("fetch")
    reviewer.git("merge", "--squash", "origin/lessons/nightly")
    claim(reviewer.shared(NAME), "quarantined")
    reviewer.publish()
    run_in(night.clone, "sh", "-c", job)
    assert [status for status, _ in night.view().values()] == ["trial", "quarantined"]
    assert night.view() == reviewer.view()
    assert night.git("rev-parse", "HEAD") == reviewer.git("rev-parse", "HEAD")


def test_ci_runs_the_readmes_test_command():
    [command] = [text for text in blocks(PROJECT / "README.md", "sh") if "nox" in text]
    assert f"\n{command}" in (PROJECT / ".ci/run").read_text()


def test_the_workflow_runs_the_same_sessions_as_ci():
    workflow = yaml.safe_load((PROJECT / ".github/workflows/ci.yml").read_text())
    [sessions] = re.findall(r"nox -s (.*)", (PROJECT / ".ci/run").read_text())
    matrix = workflow["jobs"]["nox"]["strategy"]["matrix"]
    assert matrix["session"] == ["lint", "tests", *sessions.split()]


def test_the_files_on_the_path_of_a_lesson_exist():
    guide = (PROJECT / ".github/CONTRIBUTING.md").read_text(encoding="utf-8")
    named = re.findall(r"`((?!tests/)\w+/[\w/]+\.py)`", guide)
    assert named
    assert [name for name in named if not (PROJECT / "src/swarmscribe" / name).exists()] == []


def test_the_documented_fingerprints_are_right(tmp_path):
    page = (PROJECT / "docs/storage.md").read_text(encoding="utf-8")
    vectors = re.findall(r"\| `(\S+)` \| `https\S+` \| `([0-9a-f]{12})` \|", page)
    assert vectors
    for number, (origin, fingerprint) in enumerate(vectors):
        assert repo_fingerprint(make_repo(tmp_path / str(number), origin)) == fingerprint
