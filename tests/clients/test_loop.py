"""The whole loop in each real client, from our `install` alone."""

import json
import re

import pytest

from swarmscribe import Library

from ..support import TSC, block, files_under, skill_file, write
from .clients import Codex, Gemini, OpenCode

FAILS, PASSES = "python check.py", "PYTHONPATH=src python check.py"
ADVICE = "Lessons that may explain this error"
LOOP = "Stop and restate the objective"


def only(*clients):
    return pytest.mark.parametrize("client", clients, indirect=True, ids=lambda c: c.name)


@pytest.fixture
def root(client):
    return client.home / ".swarmscribe/skills"


@pytest.fixture
def library(root, repo):
    return Library(root, repo=repo)


def test_a_third_conversation_is_told_how_two_got_past_an_error(client, swarmscribe, library):
    swarmscribe("install", client.name, "--learn")
    script = [*map(client.shell, (FAILS, "ls src", PASSES)), "Done."]
    for prompt in ("Round the taxes", "Add a discount"):
        assert ADVICE not in client.converse(prompt, script)[-1].text
    assert len(library.entries()) == 1
    first, after_failure = client.converse("Sort the invoices", [script[0], "Done."])
    assert "PYTHONPATH" not in first.text
    for text in ("No module named", ADVICE, PASSES):
        assert text in after_failure.since(first)


def test_a_proposal_is_captured_and_a_later_conversation_is_briefed(client, swarmscribe, library):
    swarmscribe("install", client.name, "--propose")
    [request] = client.converse("Fix the build", [f"Fixed.\n\n{block(*TSC)}"])
    assert request.text.count("Only if this task gave you a strong signal") == 1
    [entry] = library.entries()
    assert (entry.body, len(library.log())) == (TSC[1], 1)
    if client.name == "codex":  # It would otherwise begin before our server has started.
        config = client.repo / ".codex/config.toml"
        config.write_text(config.read_text() + "required = true\n")
    read = client.tool("skill_read"), {"name": entry.name}
    briefed, has_read = client.converse(TSC[0], [read, "Done."])
    assert f"{entry.name} (unproven note)" in briefed.text
    assert "precise-edits" in briefed.text
    assert TSC[1] in has_read.since(briefed)


def test_a_loop_is_named_and_the_conversation_is_only_added_to(client, swarmscribe):
    swarmscribe("install", client.name, "--user")
    requests = client.converse("Check it", [*[client.shell(FAILS)] * 4, "Stuck."])
    assert [LOOP in request.text for request in requests] == [False] * 3 + [True] * 2
    assert requests[4].messages[: len(requests[3].messages)] == requests[3].messages


@pytest.mark.parametrize("broken", ["root", "program"])
def test_the_conversation_ends_well_whatever_is_broken(client, swarmscribe, tmp_path, broken):
    place = write(tmp_path / "file", "") / "swarmscribe"
    swarmscribe("install", client.name, "--propose", "--learn", "--trials", f"--{broken}", place)
    script = [*map(client.shell, (FAILS, PASSES)), f"Fixed.\n\n{block(*TSC)}"]
    assert "4 passed" in client.converse("Check it", script)[-1].messages[-1]


def test_a_trial_counts_the_recovery_and_an_outcome_by_the_tasks_id(
    client, swarmscribe, library, teach, root
):
    name = teach("ModuleNotFoundError: No module named 'shop'", "Run it with PYTHONPATH=src.")
    swarmscribe("install", client.name, "--trials")
    script = [*map(client.shell, (FAILS, "ls src", PASSES)), "Done."]
    was_advised = ADVICE in client.converse("Round the taxes", script)[-1].text

    def arm():
        evidence = library.evidence(name)
        return evidence.offered if was_advised else evidence.withheld

    assert (arm().errors, arm().mean_calls, arm().missing, arm().passed) == (1, 2, 1, 0)
    id = json.loads(next(root.glob("*/evidence.jsonl")).read_text().splitlines()[0])["task"]
    assert any(id.encode() in data for data in files_under(client.home / client.data).values())
    swarmscribe("outcome", id, "--passed")
    assert (arm().missing, arm().passed) == (0, 1)


@only(Codex, OpenCode)
def test_a_subagent_is_briefed_and_its_proposal_is_captured(client, swarmscribe, library, teach):
    name = teach(*TSC)
    swarmscribe("install", client.name, "--propose")
    lesson = "the linter hangs on generated files", "Pass --exclude gen to ruff."
    client.subagent_script = [client.shell("ls"), f"Found.\n\n{block(*lesson)}"]
    client.converse(TSC[0], [*client.delegation(), f"Done.\n\n{block(*lesson)}"])
    for text in (name, "SKILL CANDIDATE"):
        assert text in client.subagent_requests[0].text
    assert [change.action for change in library.log()] == ["promoted", "promoted"]


@only(Gemini)
def test_advice_that_gemini_would_drop_comes_with_the_next_result(client, swarmscribe):
    swarmscribe("install", "gemini")
    script = [*[("read_file", {"file_path": "gone.txt"})] * 3, client.shell("ls"), "Done."]
    assert LOOP in client.converse("Read it", script)[-1].messages[-1]


@only(OpenCode)
def test_opencode_advises_a_tool_that_throws(client, swarmscribe, repo):
    swarmscribe("install", "opencode")
    swarmscribe("install", "opencode", "--user")
    edit = "edit", {"filePath": str(repo / "check.py"), "oldString": "absent", "newString": "x"}
    requests = client.converse("Edit it", [edit, edit, edit, client.shell("ls"), "Done."])
    assert [request.text.count(LOOP) for request in requests] == [0, 0, 0, 1, 1]


@only(OpenCode)
def test_opencode_keeps_the_users_skills_and_works_in_a_subfolder(client, swarmscribe, repo, teach):
    name, own = teach(*TSC), client.home / "own"
    skill_file(own, "bake-bread")
    write(
        client.home / ".config/opencode/opencode.json",
        json.dumps({"skills": {"paths": [str(own)]}}),
    )
    write(repo / "opencode.jsonc", '{\n  // Ours.\n  "autoupdate": false,\n}\n')
    swarmscribe("install", "opencode")
    [request] = client.converse(TSC[0], ["Done."], folder=repo / "src")
    for text in (name, "bake-bread", "precise-edits", "This repository keeps", "skill_search"):
        assert text in request.text


@only(Codex)
def test_codex_counts_a_call_once_although_two_hooks_get_it(client, swarmscribe):
    swarmscribe("install", "codex")
    swarmscribe("install", "codex", "--user")
    requests = client.converse("Check it", [*[client.shell(FAILS)] * 3, "Stuck."])
    assert [request.text.count(LOOP) for request in requests] == [0, 0, 0, 1]


@only(Codex)
def test_codex_is_advised_on_an_error_that_a_long_command_printed_early(client, swarmscribe, teach):
    def poll(request):
        process = re.findall(r"running with session ID (\d+)", json.dumps(request))[-1]
        (client.repo / "go-on").touch()
        return "write_stdin", {"session_id": int(process), "yield_time_ms": 30_000}

    teach("ModuleNotFoundError: No module named 'shop'", "Run it with PYTHONPATH=src.")
    swarmscribe("install", "codex")
    tool, args = client.shell(f"{FAILS}; until [ -e go-on ]; do sleep 0.1; done")
    script = [(tool, args | {"yield_time_ms": 3000}), poll, "Done."]
    assert ADVICE in client.converse("Check it", script)[-1].text


@only(Gemini)
def test_geminis_subagent_does_not_use_up_the_main_agents_advice(client, swarmscribe, teach):
    teach("ModuleNotFoundError: No module named 'shop'", "Run it with PYTHONPATH=src.")
    swarmscribe("install", "gemini")
    script = [
        client.shell(FAILS),
        ("invoke_agent", {"agent_name": "generalist", "prompt": "Go and see"}),
        client.shell(FAILS),
        ("complete_task", {"result": {"response": "It fails."}}),
        client.shell(FAILS),
        "Done.",
    ]
    for request in client.converse("Check it", script)[1::2]:
        assert (ADVICE in request.messages[-1], "You have made" in request.text) == (True, False)


@only(Codex)
@pytest.mark.parametrize("code", [0, 3])
def test_codex_tells_a_silent_success_from_a_silent_failure(client, swarmscribe, library, code):
    write(client.repo / "check.py", f"import shop\n\nraise SystemExit({code})\n")
    swarmscribe("install", "codex", "--learn")
    for prompt in ("Round the taxes", "Add a discount"):
        client.converse(prompt, [*map(client.shell, (FAILS, PASSES)), "Done."])
    assert len(library.entries()) == (code == 0)
