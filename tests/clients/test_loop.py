"""The whole loop in each real client, from our `install` alone."""

import json
import shlex

import pytest

from ..support import TSC, block, files_under, write
from .client import ADVICE, FAILS, LOOP, PASSES, only
from .codex import Codex
from .copilot import Copilot
from .opencode import OpenCode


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


@only(Codex, OpenCode, Copilot)
def test_a_subagent_is_briefed_and_its_proposal_is_captured(client, swarmscribe, library, teach):
    name = teach(*TSC)
    swarmscribe("install", client.name, "--propose")
    lesson = "the linter hangs on generated files", "Pass --exclude gen to ruff."
    client.subagent_script = [client.shell("ls"), f"Found.\n\n{block(*lesson)}"]
    client.converse(TSC[0], [*client.delegation(), f"Done.\n\n{block(*lesson)}"])
    for text in (name, "SKILL CANDIDATE"):
        assert text in client.subagent_requests[0].text
    assert [change.action for change in library.log()] == ["promoted", "promoted"]


def test_install_ends_with_the_command_that_learns_from_the_history(client, swarmscribe, library):
    for prompt in ("Round the taxes", "Add a discount"):
        client.converse(prompt, [*map(client.shell, (FAILS, PASSES)), "Done."])
    program, *arguments = shlex.split(swarmscribe("install", client.name).splitlines()[-1])
    assert (program, arguments[0], library.entries()) == ("swarmscribe", "learn", [])
    swarmscribe(*arguments)
    assert [PASSES in entry.body for entry in library.entries()] == [True]
