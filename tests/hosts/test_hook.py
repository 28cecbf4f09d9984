"""Real hook processes."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from swarmscribe import Library

from ..support import TSC, block, write
from .hooks import claude_code, process

BASH = {
    "tool_name": "Bash",
    "tool_input": {"command": "ls"},
    "tool_response": {"stdout": "a", "stderr": ""},
}


def test_a_lesson_from_one_conversation_is_in_the_next_ones_briefing(hook, repo):
    assert hook("UserPromptSubmit", prompt=TSC[0]) is None
    asked = [hook("UserPromptSubmit", "--propose", prompt=TSC[0]) for _ in range(2)]
    assert ("SKILL CANDIDATE" in asked[0], asked[1]) == (True, None)
    for event in ("SubagentStop", "Stop", "Stop"):
        assert hook(event, last_assistant_message=f"Done.\n{block(*TSC)}") is None
    [change] = Library(repo=repo).log()
    briefing = hook("UserPromptSubmit", "--propose", session_id="two", prompt=TSC[0] * 9000)
    assert (change.name in briefing, "SKILL CANDIDATE" in briefing, len(briefing) < 10_000) == (
        True,
    ) * 3


def test_the_reflex_is_kept_by_conversation_and_agent_privately_until_it_expires(hook, temporary):
    others = [{}, {"agent_id": "a"}, {"session_id": "../two"}, {}, {}]
    said = [hook("PostToolUse", **BASH, **other) for other in others]
    assert [text and text[-20:] for text in said] == [None] * 3 + [
        " or try another way.",
        " that you are stuck.",
    ]
    files = list(temporary.glob("*/*"))
    assert {path.stat().st_mode & 0o077 for path in [*files, files[0].parent]} == {0}
    for path in files:
        os.utime(path, (0, 0))
    assert hook("PostToolUse", **BASH) is None
    hook("UserPromptSubmit", prompt="a")
    assert len(list(temporary.glob("*/*"))) == 3  # The new state, its lock, and the latest run.
    assert hook("PostToolUse", **BASH) is None


def test_parallel_calls_all_count_and_a_refusal_triggers_at_once(hook):
    with ThreadPoolExecutor(4) as pool:
        said = pool.map(lambda _: hook("PostToolUse", **BASH), range(4))
    assert sum("4 times" in (text or "") for text in said) == 1
    assert "Safe mode" in hook("PostToolUseFailure", **BASH, error="This command requires approval")


@pytest.mark.parametrize(
    ("data", "arguments"),
    [
        *((data, []) for data in (b"", b"\xff{", b"[]", b'{"hook_event_name": "PostToolUse"}')),
        (b"{}", ["--wrong"]),
        (b'{"hook_event_name": "UserPromptSubmit", "prompt": ["a"]}', []),
        (b'{"hook_event_name": "AfterTool", "tool_response": "text"}', []),
        (b'{"hook_event_name": "PostToolBatch", "tool_calls": [1]}', []),
        (b"{}", ["--root"]),
        (b'{"hook_event_name": "Stop"}', ["--repo", "/no/such/folder"]),
    ],
)
def test_it_exits_0_and_says_why_on_standard_error_alone(data, arguments):
    done = process(data, *arguments)
    assert (done.stdout, done.stderr.count(b"\n")) == (b"", 1)


def test_a_subagents_proposal_is_kept_from_its_handback(hook, repo):
    report = {"tool_name": "SubagentHandback", "tool_input": {"message": block(*TSC)}}
    hook("UserPromptSubmit", prompt="Fix the build")
    assert hook("PostToolUse", agent_id="a", tool_response={}, **report) is None
    hook("SubagentStop", agent_id="a", last_assistant_message="I have handed back.")
    hook("Stop", last_assistant_message="Done.")
    assert [entry.body for entry in Library(repo=repo).entries()] == [TSC[1]]


def test_a_stream_answers_each_line_with_one_line(repo):
    event = json.dumps({"hook_event_name": "PostToolUse", "cwd": str(repo), **BASH})
    done = process("\n".join([event, "junk", "", event]).encode(), "--stream")
    replies = [json.loads(line) for line in done.stdout.splitlines()]
    assert (replies[:3], "2 times" in str(replies[3:])) == ([{}] * 3, True)
    assert done.stderr.count(b"\n") == 2


def edit(path):
    call = {"tool_name": "Edit", "tool_input": {"file_path": str(path)}, "tool_response": {}}
    return "PostToolUse", call


def lesson_about(repo, name, pattern):
    text = f"---\nname: {name}\ndescription: Rules for {name}\npaths: ['{pattern}']\n---\n"
    Library(repo=repo).import_from(write(repo.parent / name / "SKILL.md", f"{text}Mind {name}."))


def test_an_uneventful_call_does_not_load_the_library(hook, repo):
    def loads(name, fields):
        event = json.dumps(
            {"hook_event_name": name, "session_id": "one", "cwd": str(repo)} | fields
        )
        command = [sys.executable, "-X", "importtime", "-m", "swarmscribe", "hook", "--learn"]
        said = subprocess.run(command, input=event, capture_output=True, text=True).stderr
        return any(f" swarmscribe.{module}\n" in said for module in ("events", "_base.reporting"))

    lesson_about(repo, "schemas", "db/*.sql")
    hook("UserPromptSubmit", "--learn", prompt="Round the taxes")
    read = {"tool_name": "Read", "tool_input": {"file_path": "a.py"}, "tool_response": "a = 1"}
    calls = [("PostToolUse", read), claude_code("make", "built"), edit(repo / "a.py")]
    assert [loads(*call) for call in calls] == [False] * 3
    assert loads(*edit(repo / "db/a.sql"))


def test_a_lesson_about_files_that_arrives_during_a_task_is_given_at_the_next_first_edit(
    hook, repo
):
    hook("UserPromptSubmit", prompt="Round the taxes")
    assert hook(edit(repo / "db/a.sql")) is None
    lesson_about(repo, "schemas", "db/*.sql")
    assert "Mind schemas." in hook(edit(repo / "db/b.sql"))


def test_without_learning_only_the_path_of_an_edit_is_kept(hook, temporary):
    hook("UserPromptSubmit", prompt="Round the taxes")
    hook(claude_code("cat > notes.txt <<'EOF'\nprivate words\nEOF", ""))
    kept = "".join(path.read_text() for path in temporary.glob("*/*"))
    assert ("notes.txt" in kept, "private words" in kept) == (True, False)
