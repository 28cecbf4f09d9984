"""A swarm in another language: a process for each call."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import assume, example, given, strategies as st

from ..observing import MISSING, fixing, shell, traceback
from ..recovering import LESSON, run_with, struggle
from ..strategies import fewer, json_values, nouns
from ..support import TOKEN, TSC, block, write
from .commands import sandbox

FAILURE = shell("pytest", traceback(), error=True)
REQUESTS = {
    "task start": {
        "text": "a",
        "agent": "a",
        "id": "a",
        "wave": 1,
        "role": "a",
        "tools": [],
        "inline": True,
    },
    "task observe": {
        "id": "a",
        "tool": "a",
        "args": {},
        "result": {},
        "error": True,
        "blocked": True,
        "subagent": "a",
    },
    "task search": {"id": "a", "query": "a"},
    "task read": {"id": "a", "name": "a", "reference": "a"},
    "task finish": {"id": "a", "answer": {}, "passed": True, "cost_usd": 0.5},
    "wave end": {"wave": 1, "objective": "a", "files_changed": [], "passed": True, "curate": True},
}
"""Each command's fields with valid values. A field that takes any value has an object."""
CALLED = {str: "a string", int: "a whole", float: "a number", bool: "true or false", list: "a list"}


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


@fewer(10)
@given(st.none() | nouns, st.sets(st.sampled_from(list(REQUESTS["task start"]))), st.integers(1, 3))
def test_a_lesson_is_queued_once_and_a_null_counts_as_left_out(agent, nulls, finishes):
    with sandbox() as box:
        fields = dict.fromkeys(nulls) | {"text": "Fix it", "agent": agent}
        started = json.loads(box.cli("task", "start", "--propose", input=json.dumps(fields)).stdout)
        assert "SKILL CANDIDATE" in started["prompt"]
        fields = {"id": started["id"], "answer": f"Done.\n\n{block(*TSC)}"}
        for _ in range(finishes):
            reply = json.loads(box.cli("task", "finish", input=json.dumps(fields)).stdout)
            assert reply["answer"].strip() == "Done."
        assert [candidate.proposed_by for candidate in box.scribe.pending()] == [agent or "agent"]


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
    ("command", "text", "cause"),
    [
        ("task start", "", "the field text is missing"),
        ("task start", "[]", "JSON object"),
        ("task observe", '{"id": "unknown", "tool": "shell"}', "no task 'unknown'"),
    ],
)
def test_bad_input_is_one_line_that_names_the_cause(cli, command, text, cause):
    assert cause in cli(*command.split(), input=text, exit_code=1).stderr


def refusal(command, fields):
    with sandbox() as box:
        return box.cli(*command.split(), input=json.dumps(fields), exit_code=1).stderr


@fewer(3)
@given(st.sampled_from(list(REQUESTS)), nouns, json_values)
def test_an_unknown_field_is_named_with_the_list_of_fields(command, name, value):
    said = refusal(command, REQUESTS[command] | {name: value})
    assert f"{name!r} is no field here; the fields are {', '.join(REQUESTS[command])}\n" in said


@given(st.sampled_from([(c, name) for c in REQUESTS for name in REQUESTS[c]]), st.data())
def test_a_field_of_the_wrong_type_is_named(field, data):
    command, name = field
    right = type(REQUESTS[command][name])
    assume(right is not dict)
    fitting = (type(None), right, int) if right is float else (type(None), right)
    wrong = data.draw(json_values.filter(lambda value: type(value) not in fitting))
    said = refusal(command, REQUESTS[command] | {name: wrong})
    assert f"{name} must be {CALLED[right]}" in said


@fewer(3)
@given(st.integers() | st.floats())
@example(3.0)
@example(float("nan"))
@example(10**12 + 1)
def test_numbers_are_bounded_and_any_whole_one_is_a_wave(number):
    if not 0 <= number <= 1e12:
        assert "from 0 to 1e12" in refusal("task finish", {"id": "a", "cost_usd": number})
    if not (0 <= number <= 1e12 and number == int(number)):
        assert "wave must be a" in refusal("wave end", {"wave": number})
        return
    with sandbox() as box:
        said = box.cli("wave", "end", input=json.dumps({"wave": number})).stdout
    assert said.startswith(f'{{"wave": {int(number)},')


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
