import subprocess
import sys
from pathlib import Path

import pytest

from ..support import write

USERS_TESTS = """
import pytest
from swarmscribe import Library

def test_it_is_strict(swarmscribe_run):
    with pytest.raises(TypeError):
        swarmscribe_run.scribe.propose(proposed_by="a", trigger="t", body=None)

@pytest.mark.parametrize("again", range(2))
def test_each_test_has_its_own_library(swarmscribe_run, again):
    assert Library().entries() == []
    with swarmscribe_run.task("t", agent="a") as task:
        task.finish({"trigger": "CI is red", "body": "Rerun it."})
    swarmscribe_run.end_wave(0)
    assert len(Library().entries()) == 1

@pytest.mark.swarmscribe(fingerprint="mine", require_approval=True)
def test_a_mark_gives_arguments(swarmscribe_run):
    swarmscribe_run.scribe.propose(proposed_by="a", trigger="CI is red", body="Rerun it.")
    Library().curate()
    assert len(swarmscribe_run.library.awaiting()) == 1

def test_other_tests_are_not_strict():
    assert Library().brief(None).text == ""
"""


def run_pytest(folder, *arguments):
    write(folder / "test_users.py", USERS_TESTS)
    command = [sys.executable, "-m", "pytest", "--strict-markers", "-Werror", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("conftest", "arguments"),
    [
        ("", ["-p", "swarmscribe.testing"]),
        ("import swarmscribe.testing\npytest_plugins = ['swarmscribe.testing']", []),
    ],
)
def test_the_fixture_gives_a_strict_run_on_a_temporary_root(
    tmp_path, conftest, arguments, monkeypatch
):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # Other plugins only cost time.
    write(Path.home() / ".config/swarmscribe/swarmscribe.toml", "require-approval = true")
    write(tmp_path / "conftest.py", conftest)
    assert " 5 passed in " in run_pytest(tmp_path, *arguments)
    assert not (Path.home() / ".swarmscribe").exists()


def test_the_plugin_is_off_until_it_is_asked_for(tmp_path):
    assert "'swarmscribe' not found in `markers`" in run_pytest(tmp_path)
