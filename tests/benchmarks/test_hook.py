import json
import os
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from swarmscribe import Library, repo_fingerprint

from ..curation.test_tidying import put
from ..observing import loaded, traceback
from ..support import make_repo
from .measure import medians, report

ERROR = "ModuleNotFoundError: No module named 'shop'"
FAILURE = {"tool_input": {"command": "pytest"}, "error": f"Exit code 1\n{traceback(ERROR)}"}


def success(number):
    return {
        "tool_input": {"command": f"make target{number}"},
        "tool_response": {"stdout": "text " * 200},
    }


def edit(number):
    return {"tool_name": "Edit", "tool_input": {"file_path": f"{number}.py"}, "tool_response": {}}


# For each: the calls that come before it in its task, the call that is timed, and the bound.
CASES = {
    "a success": ([], success, 2),
    "a success that is kept for learning": ([FAILURE], success, 2),
    "a failure that has a lesson": ([], lambda _: FAILURE, 5),
    "a failure that has none": ([], lambda _: FAILURE | {"error": "fatal: bad object 1f"}, 5),
    "the first edit of a file": ([], edit, 5),
}


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hook")
    lessons = [group["lessons"][0] for cases in loaded("more-lessons") for group in cases["same"]]
    entries = [
        (f"{lesson['trigger']} in service_{n}", f"{lesson['body']} See services/s{n}/setup.py.")
        for n, lesson in zip(range(999), lessons * 999, strict=False)
    ]
    body = "Run the tests with PYTHONPATH=src." + "\n\nThe package is not installed." * 100
    put(folder / "root", [(ERROR, body), *entries], ["trusted"])
    repo = make_repo(folder / "repo", "https://example.com/shop.git")
    (folder / "root/fp").rename(folder / "root" / repo_fingerprint(repo))
    assert len(Library(folder / "root", repo=repo).search(ERROR)) > 1
    return folder


@pytest.mark.parametrize("case", CASES)
def test_a_tool_event_costs_little_more_than_importing_the_dependencies(place, case):
    env = os.environ | {"TMPDIR": str(place)}
    before, timed, bound = CASES[case]
    rounds, numbers = 31, count()

    def send(session, name, **fields):
        event = {"hook_event_name": name, "session_id": f"{case} {session}", "tool_name": "Bash"}
        done = subprocess.run(
            [Path(sys.executable).with_name("swarmscribe"), "hook", "--learn", "--trials"],
            input=json.dumps(event | fields).encode(),
            env=env | {"SWARMSCRIBE_HOME": str(place / "root")},
            cwd=place / "repo",
            capture_output=True,
            check=True,
        )
        assert done.stderr == b""
        return done.stdout

    def call(session, fields):
        return send(session, "PostToolUseFailure" if "error" in fields else "PostToolUse", **fields)

    for session in range(rounds):  # A lesson is given once in a task, so each round has its own.
        send(session, "UserPromptSubmit", prompt="Round the taxes")
        for fields in before:
            call(session, fields)

    def hook():
        said = call(number := next(numbers), timed(number))
        assert (b"PYTHONPATH=src" in said) == (case == "a failure that has a lesson")

    def imports():
        subprocess.run([sys.executable, "-c", "import attrs, cattrs"], env=env, check=True)

    times = medians(rounds, hook=hook, imports=imports)
    ratio = times["hook"] / times["imports"]
    report(f"the hook on {case}", f"{times['hook'] * 1000:.0f} ms, {ratio:.2f} times the imports")
    assert ratio <= bound
