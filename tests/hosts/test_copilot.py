"""Real hook processes, with Copilot CLI's events in the shapes that 1.0.102 sends."""

import json
from itertools import count

import pytest

from swarmscribe import Library
from swarmscribe.hosts import copilot
from swarmscribe.hosts.events import Kind

from ..support import TSC, block, write
from .hooks import process

_times = count(1_799_000_000_000)
PROMPT = {"prompt": TSC[0], "transformedPrompt": f"<now>\n\n{TSC[0]}"}
STOP = {"stopReason": "end_turn"}
SUBAGENT = {"sessionId": "a", "agentId": "a", "agentType": "explore", "parentAgentId": "one"}


def event(fields):
    return {"sessionId": "one", "timestamp": next(_times)} | fields


def result(text, tool="bash", **args):
    given = {"resultType": "success", "textResultForLlm": text}
    return {"toolName": tool, "toolArgs": args or {"command": "make"}, "toolResult": given}


def record(type, agent=None, **data):
    return {"type": type, "data": data} | ({"agentId": agent} if agent else {})


def with_transcript(path, fields, *records):
    """The event, after Copilot has recorded it."""
    fields = event(fields | {"transcriptPath": str(path)})
    records = *records, record("hook.start", input=fields)
    write(path, "".join(json.dumps(one, separators=(",", ":")) + "\n" for one in records))
    return fields


@pytest.fixture
def send(repo):
    def send(fields, *options):
        done = process(json.dumps(event({"cwd": str(repo)} | fields)).encode(), *options)
        assert done.stderr == b""
        return json.loads(done.stdout or "{}")

    return send


def test_a_briefing_follows_the_prompt_and_returns_after_a_compaction(send, repo, tmp_path):
    assert send(PROMPT) == {}
    answer = record("assistant.message", content=block(*TSC))
    assert send(with_transcript(tmp_path / "events.jsonl", STOP, answer)) == {}
    [entry] = Library(repo=repo).entries()
    prompt, _, briefing = send(PROMPT)["modifiedTransformedPrompt"].partition(f"{TSC[0]}\n\n")
    assert (prompt, entry.name in briefing) == ("<now>\n\n", True)
    assert entry.name in send(PROMPT | SUBAGENT)["modifiedTransformedPrompt"]
    assert send({"trigger": "auto"}) == {}
    assert entry.name in send(result("a", "view", path="a"))["additionalContext"]


@pytest.mark.parametrize(
    "fields",
    [
        {"hook_event_name": "UserPromptSubmit", "prompt": TSC[0]},
        {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_result": {}},
        {"hook_event_name": "PostToolUseFailure", "tool_name": "Read", "error": "Error: gone"},
        {"hook_event_name": "Stop", "transcript_path": "/a", "stop_reason": "end_turn"},
        {"hook_event_name": "SessionEnd", "reason": "complete"},
        {"sessionId": "one", "transcriptPath": "/a", "agentName": "explore", "agent_id": "a"},
    ],
)
def test_what_copilot_sends_to_claude_codes_hook_leaves_no_trace(repo, root, temporary, fields):
    fields = {"session_id": "one", "timestamp": "2027-01-04T10:37:43Z", "cwd": str(repo)} | fields
    done = process(json.dumps(fields).encode(), "--propose", "--trials", "--learn")
    assert (done.stdout, done.stderr) == (b"", b"")
    assert not [*temporary.glob("*/*"), *root.glob("*")]


def test_claude_code_is_served_when_copilots_agent_starts_it(hook, monkeypatch):
    monkeypatch.setenv("COPILOT_CLI", "1")
    assert hook("UserPromptSubmit", "--propose", prompt="a", transcript_path="/a", timestamp="1")


@pytest.mark.parametrize("shell", ["bash", "powershell"])
@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("a\n<shellId: 0 completed with exit code 3>", ("a", True, False)),
        ("\n<shellId: my shell completed with exit code 0>", ("", False, False)),
        ("<command started in detached background with shellId: 1>", ("", None, True)),
        ("a\n<command with shellId: 2 is still running after 30 seconds.>", ("a", None, True)),
        (
            "<shellId: 0 completed with exit code 1>\n<shellId: 1 completed with exit code 0>",
            ("<shellId: 0 completed with exit code 1>", False, False),
        ),
        ("Something new", ("Something new", None, False)),
    ],
)
def test_a_commands_outcome_is_in_its_last_line(shell, text, read):
    [call] = copilot.translate(event(result(text, shell))).calls
    assert (call.result, call.error, call.is_running) == read


def test_the_end_of_a_background_command_is_reported_as_that_command(tmp_path):
    records = []
    for id, command in (("1", "make"), ("12", "make docs")):
        added = 'Tool "bash" succeeded. Additional guidance from postToolUse hooks:\nMine.'
        said = {"content": f"<command started in background with shellId: {id}>\n\n{added}"}
        start = {"toolName": "bash", "arguments": {"command": command}}
        records += [record("tool.execution_start", toolCallId=id, **start)]
        records += [record("tool.execution_complete", toolCallId=id, result=said)]
    ended = result("a\n<shellId: 1 completed with exit code 2>", "read_bash", shellId="1")
    [call] = copilot.translate(with_transcript(tmp_path / "events.jsonl", ended, *records)).calls
    assert call[:4] == ("bash", {"command": "make"}, "a", True)


@pytest.mark.parametrize(
    ("last", "kind"),
    [
        ("assistant.message", Kind.ANSWER),
        ("subagent.failed", Kind.END),
        ("session.resume", Kind.END),
    ],
)
def test_a_task_ends_with_the_main_agents_answer_once_no_subagent_works(tmp_path, last, kind):
    records = record("subagent.started", "a"), record("assistant.message", content="Waiting.")
    stop = with_transcript(
        tmp_path / "events.jsonl", STOP, *records, record(last, "a", content="b")
    )
    read = copilot.translate(stop)
    assert (read.kind, read.text) == (kind, "Waiting.")


@pytest.mark.parametrize("text", [None, "", '{"type": "a"\n[1]\n{"type": "b", "data": 1}\n'])
def test_a_task_ends_although_its_transcript_is_missing_or_damaged(tmp_path, text):
    path = tmp_path / "events.jsonl"
    if text is not None:
        write(path, text)
    read = copilot.translate(event(STOP | {"transcriptPath": str(path)}))
    assert (read.kind, read.text) == (Kind.END, "")


@pytest.mark.parametrize(("reason", "ends"), [("complete", False), ("user_exit", True)])
def test_a_session_that_is_left_ends_its_task(reason, ends):
    read = copilot.translate(event({"reason": reason}))
    assert (read is not None and read.kind is Kind.END) == ends


def test_a_shared_server_keeps_the_other_hosts_precautions(command, repo):
    def arguments():
        return json.loads((repo / ".mcp.json").read_text())["mcpServers"]["swarmscribe"]["args"]

    command("install", "claude-code", "--require-approval", "--trials")
    assert "other options than you gave" in command("install", "copilot")
    assert arguments()[-2:] == ["--require-approval", "--trials"]
    command("install", "claude-code")
    assert arguments()[-1] == "mcp"
