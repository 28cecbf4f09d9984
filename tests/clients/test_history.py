"""`learn` on the history that each real client has saved."""

import pytest

from swarmscribe.hosts.history import history_of
from swarmscribe.traces.stores import recordings_in

from ..support import TSC, block, make_repo, write
from .client import FAILS, LOOP, PASSES, only
from .codex import Codex
from .copilot import Copilot
from .opencode import OpenCode


@pytest.fixture
def history(client, monkeypatch):
    monkeypatch.setenv("HOME", str(client.home))
    return lambda: history_of(client.name, client.repo)


def runs_in(paths):
    traces = [recording.read() for path in paths for recording in recordings_in(path)]
    assert [problem for trace in traces for problem in trace.problems] == []
    return [run for trace in traces for run in trace.runs]


def commands(*runs):
    calls = [call for run in runs for call in run.calls if "command" in call.args]
    return [(call.args["command"], call.error, call.result.strip()[-22:]) for call in calls]


def test_two_sessions_teach_a_fix_and_another_repositorys_is_left_out(
    client, swarmscribe, library, history, tmp_path
):
    script = [*map(client.shell, (FAILS, "true", PASSES)), "Done."]
    other = type(client)(client.home, make_repo(tmp_path / "other"))
    other.converse("Say hello", [client.shell("echo hello"), f"Done.\n\n{block(*TSC)}"])
    assert history() == []
    for prompt in ("Round the taxes", "Add a discount"):
        client.converse(prompt, script)
    [run] = (run for run in runs_in(history()) if run.task == "Round the taxes")
    assert run.said == ["Done."]
    assert commands(run) == [
        (FAILS, True, "No module named 'shop'"),
        ("true", False, ""),
        (PASSES, False, "4 passed"),
    ]
    assert "left out 1 session that did not run in" in swarmscribe("learn", *history())
    [entry] = library.entries()
    assert f"\n{PASSES}\n" in entry.body
    assert "\nskipped=1\n" in swarmscribe("learn", *history())
    assert [error.tasks for error in library.errors()] == [2]


def test_what_our_hook_told_the_model_is_neither_the_task_nor_output(
    client, swarmscribe, history, teach
):
    teach(*TSC)
    name = teach("ModuleNotFoundError: No module named 'shop'", "Run it with PYTHONPATH=src.")
    swarmscribe("install", client.name, "--propose")
    assert name in client.converse(TSC[0], [client.shell(FAILS), "Done."])[-1].text
    [run] = runs_in(history())
    assert (run.task, run.said) == (TSC[0], ["Done."])
    assert commands(run) == [(FAILS, True, "No module named 'shop'")]


@only(OpenCode, Copilot)
def test_a_warning_on_a_failing_tool_is_not_part_of_its_error(client, swarmscribe, history):
    swarmscribe("install", client.name)
    read = "view" if client.name == "copilot" else "read", {"path": str(client.repo / "absent.py")}
    assert LOOP in client.converse("Check it", [read] * 3 + ["Stuck."])[-1].text
    [run] = runs_in(history())
    assert [(call.error, call.result) for call in run.calls] == [(True, run.calls[0].result)] * 3


@only(Codex, OpenCode, Copilot)
def test_a_subagents_commands_belong_to_its_parents_session(client, history):
    client.subagent_script = [client.shell(PASSES), "Found."]
    client.converse("Check it", [client.shell(FAILS), *client.delegation(), "Done."])
    runs = runs_in(history())
    assert len({run.id for run in runs}) == 1
    by = {call.args.get("command"): call.agent for run in runs for call in run.calls}
    assert (by[FAILS], bool(by[PASSES]), len(commands(*runs))) == ("", True, 2)


@only(Codex)
def test_codexs_long_command_and_one_that_its_sandbox_refused(client, history):
    write(client.repo / "slow.sh", "echo early; sleep 1; echo late; exit 3\n")
    slow = client.shell("sh slow.sh", yield_time_ms=250)
    client.converse("Check it", [slow, *map(client.shell, ("sleep 3", "touch .git/x")), "Done."])
    assert commands(*runs_in(history())) == [
        ("sh slow.sh", True, "early\nlate"),
        ("sleep 3", False, ""),
        ("touch .git/x", True, " Read-only file system"),
    ]
