import json

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import FormatError, traces
from swarmscribe.calls.call import read_call
from swarmscribe.traces import read_trace

from ..strategies import fewer, in_any_case, nouns, phrases
from .writers import atif, chat, codex, headed, lines, mini, result, said, tagged, text, use


def read(*records):
    [run], problems = read_trace(lines(records).encode())
    assert problems == []
    return run


def outcomes(run):
    return [(call.result, call.error, call.blocked) for call in run.calls]


def claude_error(message, **more):
    return read(
        said("assistant", use("a", "make")), said("user", result("a", message, True), **more)
    )


def codex_output(output):
    call = {"type": "local_shell_call", "call_id": "a", "action": {"command": ["make"]}}
    done = {"type": "function_call_output", "call_id": "a", "output": output}
    return read(*({"type": "response_item", "payload": item} for item in (call, done)))


@pytest.mark.parametrize(
    ("host", "message"),
    [
        (claude_error, "The user doesn't want to proceed with this tool use. Wait."),
        (claude_error, "The user doesn't want to take this action right now."),
        (claude_error, "[Request interrupted by user for tool use]"),
        (claude_error, "Exit code 137\nhalf\n[Request interrupted by user for tool use]"),
        (claude_error, "Permission for this tool use was denied. The tool use was rejected."),
        (codex_output, "user rejected MCP tool call"),
        (codex_output, "exec command rejected by user"),
        (codex_output, "patch rejected by user"),
        (codex_output, "Wall time: 2.0 seconds\naborted by user"),
        (codex_output, "aborted by user after 2.0s"),
        (codex_output, 'exec_command failed: X { message: "Rejected(\\"rejected by user\\")" }'),
    ],
)
def test_a_persons_no_cancels_the_call(host, message):
    [call] = (read_call(*call[2:]) for call in host(message).calls)
    assert (call.outcome, call.blocked, call.errors) == ("cancelled", False, ())


DENIALS = [
    (claude_error, "Permission to use Bash with command a\nb has been denied."),
    (claude_error, "This command requires approval"),
    (claude_error, "This Bash command has two parts. The following parts require approval: a"),
    (claude_error, "Claude requested permissions to write to /a"),
    (claude_error, "touch in '/a' needs approval."),
    (claude_error, "Permission for this tool use was denied. It requires approval."),
    (codex_output, "rejected by configuration"),
    (codex_output, "`rm a` rejected: blocked by policy"),
    (codex_output, "patch rejected: outside the project; rejected by user approval settings"),
    (codex_output, 'exec_command failed: X { message: "Rejected(\\"approval failed\\")" }'),
]


@pytest.mark.parametrize(("host", "message"), DENIALS)
def test_a_policys_denial_is_blocked(host, message):
    assert outcomes(host(message)) == [(message, True, True)]


@given(phrases, st.sampled_from(["reject", "accept"]), st.sampled_from(["config", "user"]))
def test_claude_codes_own_mark_of_a_denial_counts_whatever_the_wording(words, verdict, source):
    decision = {"decision": verdict, "source": source}
    notes = [{"id": "a", "permission_decision": decision}]
    for mark in ({"permissionDecision": decision}, {"tool_result_meta": notes}):
        [call] = claude_error(words, **mark).calls
        assert call.blocked == ((verdict, source) == ("reject", "config"))


@given(st.sampled_from([message for _, message in DENIALS]), st.integers(1, 255), nouns)
@example("aborted by user", 1, "release")
def test_a_commands_own_output_is_no_refusal(output, code, noun):
    assert outcomes(claude_error(f"Exit code {code}\n{output}")) == [(output, True, False)]
    assert outcomes(codex_output(headed(output, code))) == [(output, True, False)]
    assert not claude_error(f"The {noun} requires approval").calls[0].blocked


@pytest.mark.parametrize(
    ("output", "plain", "error"),
    [
        ("Exit code: 2\nWall time: 1 seconds\nTotal output lines: 9\nOutput:\nno", "no", True),
        ("Wall time: 1 seconds\nProcess running with session ID 4\nOutput:\n", "", None),
        ({"content": "no", "success": False}, "no", True),
        ([text("a", "input_text"), text("b", "input_text")], "a\nb", None),
        ('{"stdout": "a", "stderr": "b", "returncode": 0}', "a\nb", False),
        ('{"output": "dist"}', '{"output": "dist"}', None),
        ("Error: no", "Error: no", None),
        (headed(tagged("a", 1), 0), tagged("a", 1), False),
        (
            "<returncode>1</returncode>\n<warning>Long.</warning>"
            "<output_head>\na\n</output_head><output_tail>\nz\n</output_tail>",
            "a\nz\n",
            True,
        ),
    ],
)
def test_one_envelope_is_taken_off(output, plain, error):
    assert outcomes(codex_output(output)) == [(plain, error, False)]


NOISE = [
    said("user", text("A summary."), isCompactSummary=True),
    said("user", text("<command-name>/clear</command-name>")),
    said("user", text("Search for it."), parent_tool_use_id="helper"),
    said("assistant", text("Overloaded."), isApiErrorMessage=True),
]


@given(st.permutations(NOISE), st.lists(phrases, min_size=1), st.integers(1, 3))
def test_a_transcript_gives_only_the_agents_own_words_once(noise, pieces, resumptions):
    spoken = [
        {"type": "assistant", "uuid": number, "message": {"id": "m", "content": words}}
        for number, words in enumerate(pieces)
    ]
    run = read(
        said("user", text("Local commands follow."), isMeta=True),
        *noise,
        said("user", text(task := "Explain the <system-reminder> tag")),
        *[*spoken, *noise] * resumptions,
        said("assistant", use("a", "ls"), parent_tool_use_id="helper"),
        said("user", result("a", "(Bash completed with no output)", False)),
        {"type": "result", "subtype": "success", "session_id": "", "result": pieces[-1]},
    )
    assert (run.task, run.said) == (task, ["\n".join(pieces)])
    assert [(call.agent, call.result) for call in run.calls] == [("helper", "")]


@fewer(3)
@given(st.lists(nouns, min_size=2), st.sampled_from(["image", "input_image", "document"]))
def test_attachments_are_short_results_that_differ_as_they_do(images, kind):
    results = {codex_output([{"type": kind, "url": i * 999}]).calls[0].result for i in images}
    assert len(results) == len(set(images))
    assert max(map(len, results)) < 40


@given(st.lists(phrases, min_size=1), st.booleans())
def test_codexs_compaction_summary_is_not_said(remarks, is_summary):
    records = codex("a", "Fix it", [(remark, "ls", "", 0) for remark in remarks])[:-2]
    summary = f"So far:\n{remarks[-1] if is_summary else 'Nothing.'}"
    run = read(*records, {"type": "compacted", "payload": {"message": summary}})
    assert run.said == (remarks[:-1] if is_summary else remarks)


def test_the_other_kinds_of_call_in_a_bare_list():
    exited = {"stdout": "", "stderr": "no", "outcome": {"type": "exit", "exit_code": 1}}
    run = read(
        [
            {"type": "custom_tool_call", "call_id": "a", "name": "apply_patch", "input": "+x"},
            {"type": "shell_call", "call_id": "b", "action": {"commands": ["cd a", "make"]}},
            {"type": "apply_patch_call", "call_id": "c", "operation": {"path": "a"}},
            {"type": "custom_tool_call_output", "call_id": "a", "output": "Done"},
            {"type": "shell_call_output", "call_id": "b", "output": [exited]},
            {"type": "apply_patch_call_output", "call_id": "c", "status": "failed"},
            {"role": "assistant", "function_call": {"name": "find", "arguments": "{torn"}},
            {"role": "function", "name": "find", "content": "none"},
        ]
    )
    assert [call[2:6] for call in run.calls] == [
        ("apply_patch", {"input": "+x"}, "Done", None),
        ("shell", {"command": "cd a\nmake"}, "no", True),
        ("apply_patch", {"path": "a"}, "", True),
        ("find", "{torn", "none", None),
    ]


def test_mini_swe_agent_keeps_a_timeout_and_leaves_out_what_never_ran():
    command = {"role": "assistant", "content": "```bash\nmake\n```"}
    replies = ["Command not executed.", "The last command <command>make</command> hung", "A patch."]
    messages = [m for reply in replies for m in (command, {"role": "user", "content": reply})]
    assert outcomes(read(*mini("a", messages))) == [("The command timed out.", True, False)]
    messages = chat("a", "Fix it", [("Go.", "make", "", -1)])[0]["messages"]
    messages[-1]["extra"] = {"returncode": -1, "exception_info": "action was not executed"}
    assert read(*mini("a", messages)).calls == []


def test_swe_agents_edits_are_no_shell_calls_and_a_demonstration_is_no_task():
    actions = ["str_replace_editor view /a --view_range 1 9 --note 'b c'", "edit 1:1\nx"]
    history = [{"role": "user", "content": c, "is_demo": c == "Demo"} for c in ("Demo", "Fix it")]
    run = read({"trajectory": [{"action": action} for action in actions], "history": history})
    assert run.task == "Fix it"
    assert [(call.tool, call.args) for call in run.calls] == [
        (
            "str_replace_editor",
            {"command": "view", "path": "/a", "view_range": "1 9", "note": "b c"},
        ),
        ("edit", {"input": "1:1\nx"}),
    ]


def test_atif_keystrokes_subagents_and_copied_steps():
    def step(seen, *arguments):
        calls = [{"tool_call_id": "c", "function_name": "f", "arguments": a} for a in arguments]
        return {"source": "agent", "tool_calls": calls, "observation": {"results": [seen]}}

    screen = {"content": "New Terminal Output:\nok"}
    typed = step(screen, {"keystrokes": "cd a\n"}, {"keystrokes": "make\n"})
    original = {"tool_result_metadata": {"raw_tool_result": result("c", "Exit code 1\nno", True)}}
    handoff = {"results": [{"subagent_trajectory_ref": [{"trajectory_id": "summary"}]}]}
    steps = [
        typed | {"is_copied_context": True},
        typed,
        {"source": "system", "observation": handoff},
    ]
    inner = [
        {"trajectory_id": "helper", "steps": [step({"content": "x", "extra": original}, {})]},
        {"trajectory_id": "summary", "steps": [{"source": "agent", "message": "A summary."}]},
    ]
    run = read({"schema_version": "ATIF-v1.7", "steps": steps, "subagent_trajectories": inner})
    assert run.said == []
    assert [call[:6] for call in run.calls] == [
        ("step 2", "", "shell", {"command": "cd a\nmake"}, "ok", None),
        ("subagent 1, step 1", "helper", "f", {}, "no", True),
    ]


FLAGS = [(word, False) for word in ("No", "false", " 0", 0, False, "")]
FLAGS += [("yes", True), ("True", True), (1, True), (None, None)]


@given(in_any_case("tool"), st.sampled_from(FLAGS), st.sampled_from(FLAGS))
def test_our_own_fields_may_be_words_and_bad_calls_are_named(key, error, passed):
    calls = [{key: "ls", "result": 1, "error": error[0]}, {key: "ls", "result": 1}, {key: "ls"}]
    data = lines([{"id": 7, "passed": passed[0], "calls": calls}, 3]).encode()
    [run], problems = read_trace(data)
    assert (run.id, run.passed, [c.error for c in run.calls]) == ("7", passed[1], [error[1], None])
    assert [problem.partition(":")[0] for problem in problems] == ["line 1, item 3", "line 2"]
    assert [call[1:] for call in read(*calls[:2]).calls] == [call[1:] for call in run.calls]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"[]", "it is empty"),
        (b'{"messages": ["a"]}', "no call, message or run"),
        (json.dumps(chat("a", "b", [])[0], indent=1).encode()[:-9], "not JSON: .* line 1[01]"),
        (b"[" * 100_000, "not JSON"),
    ],
    ids=["empty", "other", "torn", "deep"],
)
def test_a_file_that_cannot_be_read_names_the_cause(data, cause):
    with pytest.raises(FormatError, match=cause):
        read_trace(data)


def test_a_file_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(traces, "MAX_TRACE_BYTES", 3)
    with pytest.raises(FormatError, match="limit of 3 bytes"):
        read_trace(b"1234")


@given(in_any_case("user"), st.lists(nouns | st.sampled_from(["system", "developer"])))
def test_each_message_with_an_unknown_role_is_named(user, roles):
    messages = [{"role": role, "content": role} for role in (user, *roles)]
    [run], problems = read_trace(json.dumps(messages).encode())
    unknown = [(n, role) for n, role in enumerate(roles, 2) if role not in ("system", "developer")]
    assert run.task == user
    assert problems == [f"message {n}: the role {role!r} is not known" for n, role in unknown]


@given(st.sampled_from(["open a.log", "scroll_down", "goto 9", "search_file bad"]), phrases)
def test_swe_agents_own_tools_say_whether_they_failed(view, words):
    steps = {
        view: f"[File: a.log (1 lines total)]\nValueError: {words}",
        f"edit 1:1\n{words}": "Your proposed edit has introduced new syntax error(s).",
        "python a.py": f"ValueError: {words}",
    }
    run = read({"trajectory": [{"action": a, "observation": seen} for a, seen in steps.items()]})
    assert [read_call(*call[2:]).failed for call in run.calls] == [False, True, True]


@given(st.integers(-2, 3), st.booleans())
def test_atif_keeps_codexs_exit_code_on_the_step(code, by_call):
    [document] = atif("a", "Fix it", [("Go.", "make", "", 0)])
    seen, kept = {"results": [{"source_call_id": "c", "content": "no"}]}, {"exit_code": code}
    extra = {"tool_call_details": {"c": {"metadata": kept}}} if by_call else {"tool_metadata": kept}
    document["steps"][-1] |= {"observation": seen, "extra": extra}
    assert outcomes(read(document)) == [("no", code != 0, False)]
