"""What is particular to the sessions of Codex, Gemini CLI, OpenCode and Copilot CLI."""

import json

import pytest
from hypothesis import given, strategies as st

from swarmscribe.calls.call import read_call
from swarmscribe.traces import read_trace

from .test_examples import outcomes, read
from .writers import (
    copilot,
    copilot_call,
    early_gemini,
    event,
    executed,
    gemini,
    gemini_call,
    headed,
    opencode,
    rollout,
    running,
    script,
    scripted_codex,
    text,
)

CODEX = scripted_codex("a", "Build", [])
DENIED = "mkdir: /cache: Read-only file system"


def commands(run):
    return [(call.args["command"], call.result, call.error) for call in run.calls]


def test_codexs_long_command_counts_once_with_all_of_its_output():
    poll = script("b", "text(await tools.write_stdin({session_id: 1}))", "b")
    end = rollout(executed("make", "ab", 2))
    run = read(*CODEX, *script("a", running("make"), "a"), poll[0], *end, poll[1])
    assert commands(run) == [("make", "ab", True)]


def test_without_a_script_codexs_item_replaces_the_call_and_its_polls():
    def call(id, name, output):
        return (
            {"type": "function_call", "call_id": id, "name": name, "arguments": '{"cmd": "make"}'},
            {"type": "function_call_output", "call_id": id, "output": output},
        )

    start, poll = call("a", "exec_command", "a"), call("b", "write_stdin", headed("b", 2))
    records = rollout(*start, poll[0], executed("make", "ab", 2, id="a"), poll[1])
    assert commands(read(*CODEX, *records)) == [("make", "ab", True)]


def test_a_command_that_codexs_sandbox_refused_stays_when_it_is_run_again():
    refused = script("a", running("make"), json.dumps({"exit_code": 1, "output": DENIED}))
    again = script("b", running("make"), "ok", items=[executed("make", "ok", 0)])
    assert commands(read(*CODEX, *refused, *again)) == [
        ("make", DENIED, True),
        ("make", "ok", False),
    ]


@given(line=st.text("a '\"`\\{}$,\né😀", min_size=1), quote=st.sampled_from("'\"`"))
def test_a_scripts_command_is_read_in_any_of_javascripts_quotes(line, quote):
    escaped = "".join(f"\\{c}" if c in f"\\${quote}" else c for c in line).replace("\n", "\\n")
    source = f"await tools.exec_command({{ workdir: 'web', cmd: {quote}{escaped}{quote}, tty: 1 }})"
    [call] = read(*CODEX, *script("a", source, DENIED)).calls
    assert (call.args, call.error) == ({"command": line, "cwd": "web"}, None)


@pytest.mark.parametrize(
    "source",
    [
        "tools.exec_command({cmd: `make ${target}`})",
        'tools.exec_command({cmd: "make " + target})',
        "tools.exec_command({cmd})",
        running("make") + running("make test"),
    ],
)
def test_no_guess_is_made_at_a_scripts_command_or_at_whose_output_it_printed(source):
    assert read(*CODEX, *script("a", source, DENIED)).calls == []


def test_a_script_of_several_commands_gives_each_once():
    source, done = running("ls") + running("make"), [executed("ls", "x", 0)]
    run = read(*CODEX, *script("a", source, "x", DENIED, items=done))
    assert commands(run) == [("ls", "x", False), ("make", DENIED, None)]


def test_codexs_edits_mcp_calls_folders_and_refusals():
    def item(**fields):
        return {"type": "item_completed", "item": {"id": "exec-2", **fields}}

    done = [
        item(type="FileChange", changes={"/app/a.py": {}, "/app/b.py": {}}, status="completed"),
        item(type="McpToolCall", server="s", tool="t", status="failed", error={"message": "No."}),
        executed("make", "", 0, cwd="file:///app/my%20web"),
        executed("serve", "", -1),
        executed("whoami", "", 0, source="user_shell"),
    ]
    refusal = 'Script error:\nexec_command failed: X { message: "Rejected(\\"policy\\")" }'
    records = script("a", "work()", items=done) + script(
        "b", running("rm x"), refusal, end="failed"
    )
    edit, mcp, make, refused = read(*CODEX, *records).calls
    assert read_call(*edit[2:]).edits == ("/app/a.py", "/app/b.py")
    assert (mcp.tool, mcp.result, mcp.error) == ("mcp__s__t", "No.", True)
    assert make.args == {"cwd": "my web", "command": "make"}
    assert (refused.args, refused.blocked) == ({"command": "rm x"}, True)


def test_a_codex_subagent_is_of_its_parents_session_and_repeats_none_of_its_calls():
    parent = scripted_codex("a", "Build", [("Go.", "make", "no rule", 2)])
    header = {"id": "b", "session_id": "a", "subagent_history_start_ordinal": len(parent) + 1}
    own = script("s", running("ls"), "x", items=[executed("ls", "x", 0)])
    records = [{"type": "session_meta", "payload": header}, *parent, *own]
    child = [record | {"ordinal": number} for number, record in enumerate(records)]
    assert (read(*child).id, commands(read(*child))) == ("a", [("ls", "x", False)])
    assert [call.agent for call in read(*parent, *child).calls] == ["", "b"]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (gemini_call("x: not found\nExit Code: 127"), [("x: not found", True, False)]),
        (gemini_call("Output: a\nSignal: SIGKILL"), [("a", True, False)]),
        (gemini_call("No file", "error", "read_file", "error"), [("No file", True, False)]),
        (gemini_call("a\nExit Code: 1", name="read_file"), [("a\nExit Code: 1", None, False)]),
        (
            gemini_call("Tool execution denied by policy.", "error", key="error"),
            [("Tool execution denied by policy.", True, True)],
        ),
        (gemini_call("User denied execution.", "cancelled", key="error"), []),
        (gemini_call("Command was cancelled by user before it could complete."), []),
        (gemini_call("Command moved to background (PID: 7)."), []),
    ],
)
def test_how_a_call_ends_in_gemini(call, expected):
    message = {"id": "m", "type": "gemini", "toolCalls": [call]}
    assert outcomes(read(*gemini("a", "Build", []), message)) == expected


def test_geminis_compaction_and_rewind_lose_and_add_nothing():
    records = gemini("a", "Build", [("Go.", "make", "no rule", 2)])
    later = [
        {"id": "s", "type": "gemini", "content": [{"text": "Got it."}]},
        {"$set": {"messages": [{"id": 0, "type": "gemini", "content": ""}]}},
        {"$rewindTo": "b"},
    ]
    assert read(*records, *later) == read(*records)


@pytest.mark.parametrize("write", [early_gemini, opencode])
def test_a_call_without_a_name_is_reported(write):
    saved = json.dumps(write("a", "Build", [("Go.", "make", "no rule", 2)]))
    [run], [problem] = read_trace(saved.replace('"name"', '"label"').encode())
    assert (run.calls, problem.endswith("a call has no tool name")) == ([], True)


def failed(kind, message):
    return {"status": "error", "error": {"type": kind, "message": message}}


def returned(**metadata):
    return {"status": "completed", "content": [text("a")], "metadata": metadata}


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        (failed("tool.execution", "No file\n\n[swarmscribe] Advice."), [("No file", True, False)]),
        (
            failed("permission.rejected", "Permission denied: shell"),
            [("Permission denied: shell", True, True)],
        ),
        (failed("permission.rejected", "Use make instead."), []),
        (failed("aborted", "Tool execution interrupted"), []),
        (returned(timeout=True), [("a", True, False)]),
        (returned(), [("a", None, False)]),
        (returned(status="running"), []),
        ({"status": "running"}, []),
    ],
)
def test_how_a_call_ends_in_opencode(state, expected):
    [session] = opencode("a", '"Say \\"hi\\""', [])
    call = {"type": "tool", "name": "shell", "state": state}
    session["messages"].append({"type": "assistant", "content": [call]})
    assert (read(session).task, outcomes(read(session))) == ('Say "hi"', expected)


def test_copilots_long_command_counts_once_in_the_folder_where_it_started():
    end = "b\n<shellId: 3 completed with exit code 2>"
    goes_on = "a\n\n<command with shellId: 3 is still running after 30 seconds.>"
    run = read(
        *copilot("a", "Build", []),
        event("session.context_changed", cwd="/app/web"),
        *copilot_call("bash", {"command": "make"}, goes_on),
        *copilot_call(
            "bash", {"command": "serve"}, "<command started in background with shellId: 4>"
        ),
        *copilot_call("read_bash", {"shellId": "3"}, end) * 2,
    )
    assert (commands(run), run.calls[0].args["cwd"]) == ([("make", "a\nb", True)], "web")


@pytest.mark.parametrize(
    ("code", "expected"),
    [("failure", [("No.", True, False)]), ("denied", [("No.", True, True)]), ("rejected", [])],
)
def test_how_a_call_fails_in_copilot(code, expected):
    call = copilot_call("edit", {}, success=False, error={"message": "No.", "code": code})
    assert outcomes(read(*copilot("a", "Build", []), *call)) == expected
