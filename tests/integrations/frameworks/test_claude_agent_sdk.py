import asyncio
import json

import pytest
from claude_agent_sdk import ClaudeAgentOptions, HookMatcher
from mcp import Client

from swarmscribe.integrations.claude_agent_sdk import attach

from ...observing import MISSING
from ...support import TSC, block, write
from .claude import call, fire

MAKE = "Bash", {"command": "make"}
REQUEST = "### SKILL CANDIDATE"


def test_what_one_agent_proposes_the_next_is_briefed_on_and_reads(run):
    first = attach(run, "Fix the build")
    for event in ("SubagentStop", "Stop", "Stop"):
        assert fire(first, event, last_assistant_message=block(*TSC)) == ""
    assert run.end_wave(0).candidates == 2
    [entry] = run.library.entries()
    own = ClaudeAgentOptions(
        system_prompt={"type": "preset", "preset": "claude_code", "append": "Be brief."},
        hooks={"Stop": [HookMatcher()]},
        allowed_tools=["Read"],
    )
    options = attach(run, TSC[0], own)
    assert options.system_prompt["append"].startswith(
        f"Be brief.\n\n## Skills that may fit this task\n- {entry.name}"
    )
    assert (len(options.hooks["Stop"]), len(own.hooks["Stop"]), own.allowed_tools) == (
        2,
        1,
        ["Read"],
    )
    assert "mcp__swarmscribe__skill_read" in options.allowed_tools

    async def read():
        async with Client(options.mcp_servers["swarmscribe"]["instance"]) as client:
            return await client.call_tool("skill_read", {"name": entry.name})

    assert asyncio.run(read()).content[0].text == TSC[1]


def test_each_subagent_has_its_own_reflex_and_a_bad_event_fails_nothing(run):
    options = attach(run, "Try")
    said = [call(options, *MAKE, OSError("no"), agent_id=who) for who in ("", "a", "", "")]
    assert [bool(text) for text in said] == [False, False, True, True]
    assert fire(options, "PostToolUse") == ""


@pytest.mark.parametrize(
    "fields",
    [
        {"error": "The user doesn't want to proceed with this tool use."},
        {"error": "Exit code 130", "is_interrupt": True},
    ],
)
def test_a_call_that_a_person_stopped_is_no_failure(run, fields):
    options, made = attach(run, "Try"), {"tool_name": "Bash", "tool_input": {"command": "make"}}
    assert [fire(options, "PostToolUseFailure", **made, **fields) for _ in range(3)] == [""] * 3


@pytest.mark.parametrize(
    "system", [None, "Own.", {"type": "custom", "prompt": "Own."}, {"type": "file", "path": "a"}]
)
def test_any_kind_of_system_prompt_gets_the_briefing_once(run, name, system, tmp_path):
    servers = write(tmp_path / "mcp.json", json.dumps({"mcpServers": {"own": {"command": "x"}}}))
    options = attach(run, TSC[0], ClaudeAgentOptions(system_prompt=system, mcp_servers=servers))
    said = [options.system_prompt, *(fire(options, "UserPromptSubmit") for _ in range(2))]
    assert (str(said).count(name), list(options.mcp_servers)) == (1, ["own", "swarmscribe"])


def test_claude_codes_own_shell_is_advised_only_when_it_fails(run, learn):
    learn(MISSING, "Set PYTHONPATH=src.")
    options = attach(run, "Job")
    printed = {"stdout": MISSING, "stderr": "", "interrupted": False, "isImage": False}
    assert call(options, *MAKE, printed) == ""
    assert "Set PYTHONPATH=src." in call(options, *MAKE, OSError(f"Exit code 1\n{MISSING}"))


@pytest.mark.parametrize(
    "resuming",
    [
        {"resume": "one"},
        {"continue_conversation": True},
        {"resume": "one", "fork_session": True},
        {"extra_args": {"resume": "one"}},
        {"extra_args": {"continue": None}},
    ],
    ids=str,
)
@pytest.mark.parametrize("system", [None, "Own.", {"type": "preset", "preset": "claude_code"}])
def test_a_resumed_conversation_is_briefed_once_by_a_hook(run, name, resuming, system):
    options = attach(run, TSC[0], ClaudeAgentOptions(system_prompt=system, **resuming))
    first, second = (fire(options, "UserPromptSubmit", prompt=TSC[0]) for _ in range(2))
    assert (options.system_prompt, second) == (system, "")
    assert name in first
    assert REQUEST in first


def test_a_conversation_that_resumes_with_a_tool_call_is_briefed_beside_its_result(run, name):
    options = attach(run, TSC[0], ClaudeAgentOptions(resume="one"))
    said = [call(options, "Read", {"file_path": path}, "text") for path in "ab"]
    assert [name in text for text in said] == [True, False]


def test_what_was_retired_meanwhile_is_not_passed_on(run, name):
    options = attach(run, TSC[0], ClaudeAgentOptions(resume="one"))
    assert name in fire(options, "UserPromptSubmit", prompt=TSC[0])
    run.library.quarantine(name, why="Wrong.")
    fire(options, "PreCompact")
    for said in (fire(options, "SubagentStart", agent_id="a"), call(options, *MAKE, "built")):
        assert (name in said, REQUEST in said) == (False, True)


def test_each_subagent_is_briefed_and_asked_for_proposals(run, name):
    options = attach(run, TSC[0], ClaudeAgentOptions(resume="one"))
    for who in "ab":
        said = fire(options, "SubagentStart", agent_id=who, agent_type="Explore")
        assert (name in said, REQUEST in said) == (True, True)
        assert call(options, *MAKE, "built", agent_id=who) == ""
    assert name in fire(options, "UserPromptSubmit", prompt=TSC[0])


@pytest.mark.parametrize(
    ("resume", "who", "again"),
    [(None, {}, False), ("one", {}, True), (None, {"agent_id": "a"}, True)],
)
def test_a_briefing_that_a_hook_gave_is_given_again_after_compaction(run, name, resume, who, again):
    options = attach(run, TSC[0], ClaudeAgentOptions(resume=resume))
    fire(options, "UserPromptSubmit", prompt=TSC[0])
    assert fire(options, "PreCompact", trigger="auto", custom_instructions=None, **who) == ""
    said = [call(options, "Read", {"file_path": path}, "text", **who) for path in "ab"]
    assert [name in text for text in said] == [again, False]


def test_the_task_ends_at_the_first_stop_with_no_subagent_running(run):
    verified = []
    options = attach(run, "Fix the build", verify=lambda task, answer: not verified.append(answer))
    running = [{"id": "a", "type": "subagent", "status": "running"}]
    fire(options, "Stop", last_assistant_message="It is under way.", background_tasks=running)
    assert call(options, "SubagentHandback", {"message": block(*TSC)}, {}, agent_id="a") == ""
    fire(options, "SubagentStop", last_assistant_message="Handed back.", agent_id="a")
    assert verified == []
    server = [{"id": "b", "type": "shell", "status": "running"}]
    fire(options, "Stop", last_assistant_message="Done.", background_tasks=server)
    run.end_wave(0)
    assert (verified, [entry.body for entry in run.library.entries()]) == (["Done."], [TSC[1]])
