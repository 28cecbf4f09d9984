"""Real hook processes."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from swarmscribe import Library

from ..support import TSC, block
from .hooks import process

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
