"""What is particular to Copilot CLI."""

import json

import pytest

from ..support import TSC, block, write
from .client import ADVICE, FAILS, LOOP, PASSES, only
from .copilot import Copilot

pytestmark = only(Copilot)

NO_SHOP = "ModuleNotFoundError: No module named 'shop'", "Run it with PYTHONPATH=src."
REQUEST = "Only if this task gave you a strong signal"


def tasks_in_trials(root):
    lines = (
        line for path in root.glob("*/evidence.jsonl") for line in path.read_text().splitlines()
    )
    return {record["task"] for record in map(json.loads, lines) if "task" in record}


def test_claude_codes_hooks_start_no_task_in_copilot(client, swarmscribe, teach, root):
    teach(*TSC)
    swarmscribe("install", "claude-code", "--trials", "--propose")
    client.subagent_script = [client.shell(FAILS), "Found."]
    client.converse(TSC[0], [client.shell(FAILS), *client.delegation(), "Done."])
    [transcript] = (client.home / client.data).glob("*/events.jsonl")
    assert '"hookType":"userPromptSubmitted"' in transcript.read_text()
    assert tasks_in_trials(root) == set()
    assert not list(client.home.glob("tmp/swarmscribe-hooks-*/*"))


def test_each_event_is_served_once_although_three_hooks_get_it(client, swarmscribe, teach, root):
    teach(*TSC)
    for where in (["claude-code"], ["copilot"], ["copilot", "--user"]):
        swarmscribe("install", *where, "--trials", "--propose")
    requests = client.converse(TSC[0], [*[client.shell(FAILS)] * 3, "Stuck."])
    assert [request.text.count(LOOP) for request in requests] == [0, 0, 0, 1]
    assert requests[0].text.count(REQUEST) == 1
    assert len(tasks_in_trials(root)) == 1


@pytest.mark.parametrize("where", [[], ["--user"]])
def test_the_instructions_and_the_server_reach_a_subfolder(client, swarmscribe, where):
    swarmscribe("install", "copilot", "--propose", *where)
    [request] = client.converse("Check it", ["Done."], folder=client.repo / "src")
    for text in (
        REQUEST,
        "keeps what its agents learn",
        "precise-edits",
        client.tool("skill_read"),
    ):
        assert text in request.text


@pytest.mark.parametrize("file", [".mcp.json", ".github/mcp.json"])
def test_the_projects_own_servers_stay_beside_ours(client, swarmscribe, file):
    own = {"command": "swarmscribe", "args": ["mcp"]}
    write(client.repo / file, json.dumps({"mcpServers": {"own": own}}))
    swarmscribe("install", "copilot")
    [request] = client.converse("Check it", ["Done."])
    assert ("own-skill_read" in request.text, client.tool("skill_read") in request.text) == (
        True,
    ) * 2


def test_an_error_at_the_end_of_a_long_output_is_advised(client, swarmscribe, teach):
    teach(*NO_SHOP)
    swarmscribe("install", "copilot")
    last = client.converse("Check it", [client.shell(f"seq 30000; {FAILS}"), "Done."])[-1]
    assert ("Output too large" in last.text, ADVICE in last.text) == (True, True)


@pytest.mark.parametrize("code", [0, 3])
def test_a_background_command_counts_when_its_end_is_read(client, swarmscribe, library, code):
    write(client.repo / "check.py", f"import shop\n\nraise SystemExit({code})\n")
    swarmscribe("install", "copilot", "--learn")
    script = []
    for id, command in enumerate((FAILS, PASSES)):
        tool, args = client.shell(command)
        script += [(tool, args | {"mode": "async", "shellId": f"s{id}"})]
        script += [("read_bash", {"shellId": f"s{id}", "delay": 60})]
    for prompt in ("Round the taxes", "Add a discount"):
        client.converse(prompt, [*script, "Done."])
    assert [PASSES in entry.body for entry in library.entries()] == [True] * (code == 0)


def test_a_failing_tool_is_watched_too(client, swarmscribe):
    swarmscribe("install", "copilot")
    view = "view", {"path": str(client.repo / "gone.txt")}
    assert LOOP in client.converse("Read it", [view, view, view, "Stuck."])[-1].messages[-1]


def test_a_task_lasts_until_its_background_subagent_has_finished(client, swarmscribe, teach, root):
    teach(*NO_SHOP)
    swarmscribe("install", "copilot", "--trials")
    has_stopped = f"grep -q 'hook.end.*sessionEnd' {client.home / client.data}/*/events.jsonl"
    wait = client.shell(f"until {has_stopped}; do sleep 0.1; done")
    client.subagent_script = [wait, client.shell(FAILS), "Found."]
    client.options = ["--allow-all-paths"]
    client.converse("Check it", [*client.delegation(mode="background"), "Waiting.", "Done."])
    [session] = (client.home / client.data).glob("*/events.jsonl")
    assert tasks_in_trials(root) == {session.parent.name}


def test_a_subagents_subagent_belongs_to_the_same_task(client, swarmscribe, teach, root):
    teach(*NO_SHOP)
    swarmscribe("install", "copilot", "--trials", "--propose")
    [(tool, args)] = client.delegation("explore")
    client.subagent_script = [(tool, args | {"prompt": "Go deeper"}), "Found."]
    script = [*client.delegation(), client.shell(FAILS), "It fails.", "Done."]
    assert REQUEST in client.converse("Check it", script)[1].text
    [session] = (client.home / client.data).glob("*/events.jsonl")
    assert tasks_in_trials(root) == {session.parent.name}


def test_the_briefing_is_given_again_after_a_compaction(client, swarmscribe, teach):
    name = teach(*TSC)
    swarmscribe("install", "copilot", "--propose")
    client.variables = {"COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "40000"}
    long, short = ([client.shell(f"seq {n} {end}") for n in range(3)] for end in (3000, 5))
    last = client.converse(TSC[0], [*long, *short, "Done."])[-1]
    assert "Untitled" in last.text  # The scripted model's summary.
    results = "".join(message for message in last.messages if '"role": "tool"' in message)
    assert (name in results, REQUEST in results) == (True, True)


def test_a_proposal_is_captured_in_autopilot(client, swarmscribe, library):
    swarmscribe("install", "copilot", "--propose")
    client.options = ["--autopilot"]
    summary = f"Fixed.\n\n{block(*TSC)}"
    client.converse(
        "Fix the build", ["Half.", ("task_complete", {"summary": summary})], shown="Half"
    )
    assert [entry.body for entry in library.entries()] == [TSC[1]]
