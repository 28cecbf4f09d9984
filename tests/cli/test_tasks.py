"""A swarm in another language: a process for each call."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ..observing import MISSING, fixing, shell, traceback
from ..recovering import LESSON, run_with, struggle
from ..support import TOKEN, TSC, block, write

FAILURE = shell("pytest", traceback(), error=True)


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.fixture
def ask(cli):
    def ask(command, **fields):
        return json.loads(cli(*command.split(), input=json.dumps(fields)).stdout)

    return ask


def test_two_tasks_teach_a_fix_and_the_third_is_advised(ask):
    for name in ("cart", "stock"):
        id = ask("task start --learn", text=f"Fix {name}", wave=1)["id"]
        for call in fixing(name):
            assert ask("task observe", id=id, **call)["text"] == ""
        ask("task finish", id=id, passed=True)
    report = ask("wave end", wave=1.0)
    assert [change["action"] for change in report["skills"]] == ["promoted", "archived"]
    id = ask("task start", text="Another job")["id"]
    assert "PYTHONPATH=src" in ask("task observe", id=id, **FAILURE)["text"]
    assert ask("task observe", id=id, **FAILURE)["names"] == []


def test_a_task_keeps_its_coin_its_recovery_and_its_reflex(ask, learn, library):
    name, arms = learn(*LESSON).name, []
    for number in range(8):
        id = ask("task start --trials --seed 1", text="Tidy up", id=str(number))["id"]
        arms.append(ask("task observe", id=id, **FAILURE)["names"] == [name])
        assert (name in ask("task search", id=id, query=MISSING)["text"]) == arms[-1]
        assert (LESSON[1] in ask("task read", id=id, name=name)["text"]) == arms[-1]
        levels = [ask("task observe", id=id, **FAILURE)["signal"]["level"] for _ in range(2)]
        ask("task observe", id=id, **shell("pytest", "1 passed"))
        ask("task finish", id=id, passed=True, cost_usd=1)
    found = library.evidence(name)
    assert levels[-1] == "trigger"
    assert 0 < found.offered.passed == sum(arms) == 8 - found.withheld.errors < 8
    assert found.offered.mean_calls == found.withheld.mean_calls == 3


def test_a_lesson_is_queued_once(ask, scribe):
    started = ask("task start --propose", text="Fix it", agent="w")
    assert "SKILL CANDIDATE" in started["prompt"]
    for _ in range(2):
        answer = ask("task finish", id=started["id"], answer=f"Done.\n\n{block(*TSC)}")["answer"]
        assert answer.strip() == "Done."
    assert [candidate.proposed_by for candidate in scribe.pending()] == ["w"]


def test_the_state_is_private_and_has_no_credentials(ask, temporary):
    id = ask("task start --learn", text=f"Use the token {TOKEN}")["id"]
    ask("task observe", id=id, **shell(f"deploy --token {TOKEN}", f"Error: bad {TOKEN}", True))
    files = [path for path in temporary.rglob("*") if path.is_file()]
    assert any("deploy" in path.read_text() for path in files)
    assert not any(TOKEN in path.read_text() or path.stat().st_mode & 0o077 for path in files)


def test_processes_that_observe_at_once_lose_no_call(ask, cli, root, repo):
    id = ask("task start --holdout 0.5", text="Fix it")["id"]

    def observe(number):
        subprocess.run(
            [sys.executable, "-m", "swarmscribe", "task", "observe", "--repo", repo],
            input=json.dumps({"id": id} | shell(f"make part{number}", "Error: no", True)).encode(),
            env=os.environ | {"SWARMSCRIBE_HOME": str(root), "SWARMSCRIBE_FINGERPRINT": "fp"},
            check=True,
        )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(observe, range(4)))
    ask("task finish", id=id, passed=True)
    groups = json.loads(cli("status", "--json").stdout)["holdout"]["failed_calls"]
    assert {groups["with_library"]["mean"], groups["held_out"]["mean"]} == {4, None}


@pytest.mark.parametrize(
    ("command", "given", "cause"),
    [
        ("task start", "", "text is missing"),
        ("task start", "[]", "JSON object"),
        ("task start", '{"text": "a", "wvae": 1}', "'wvae' is no field"),
        ("task finish", '{"id": "a", "passed": "false"}', "true or false"),
        ("task finish", '{"id": "a", "cost_usd": NaN}', "from 0 to"),
        ("task observe", '{"id": "unknown", "tool": "shell"}', "no task 'unknown'"),
    ],
)
def test_bad_input_is_one_line_that_names_the_cause(cli, command, given, cause):
    assert cause in cli(*command.split(), input=given, exit_code=1).stderr


@pytest.mark.parametrize("state", ["", "[]", '{"format": 1}', '{"format": 2}', None])
def test_a_bad_state_resumes_nothing(run, state):
    assert run.resume(state) is None


def test_status_and_the_report_show_recovery_and_the_holdout(cli, root):
    run, _ = run_with(root, holdout=0.2)
    saved = 3 * sum(struggle(run, 60, lambda offered: 1 if offered else 4))
    for text in (cli("status").stdout, cli("report", "-").stdout):
        for shown in (
            "speeds recovery",
            "-3.0 (",
            f"in all: about {saved},",
            "failed calls, up to 20",
        ):
            assert shown in text


def test_twins_save_their_calls_once(cli, root):
    run, *names = run_with(root)
    shutil.copytree(root / "fp/canon" / names[0], twin := root / "fp/canon/twin")
    write(twin / "SKILL.md", (twin / "SKILL.md").read_text().replace("Run the tests", "Run tests"))
    cli("reindex")
    errors = sum(struggle(run, 40, lambda offered: 1 if offered else 4))
    assert run.library.evidence("twin").calls_saved == 3 * errors
    assert f"in all: about {3 * errors}, at {errors} errors" in cli("status").stdout
