"""A conversation gets its standing notes once, after compaction, and for each subagent."""

import pytest

from swarmscribe import Run

from ..noting import REMEDY, do, trap
from ..support import TSC
from .hooks import claude_code

NOTE = "`make lint`"


@pytest.fixture
def run(root, repo):
    return Run(root, repo=repo, learn=True)


def test_once_after_compaction_and_for_each_subagent(run, hook):
    do(run, "make lint")
    assert NOTE in hook("UserPromptSubmit", "--learn", prompt="Fix the footer please")
    hook("Stop", "--learn", last_assistant_message="Done.")
    assert hook("UserPromptSubmit", "--learn", prompt="Now fix the header") is None
    assert NOTE in hook("SubagentStart", "--learn", agent_id="helper")
    assert NOTE in hook("SessionStart", "--learn", source="compact")
    assert NOTE in hook("UserPromptSubmit", "--learn", prompt="Hello", session_id="two")
    assert hook("UserPromptSubmit", prompt="Hello", session_id="three") is None


def test_a_long_conversation_passes_on_the_notes_that_came_later(run, hook):
    do(run, "make lint")
    hook("UserPromptSubmit", "--learn", prompt="Fix the footer please")
    do(run, "make test")
    assert hook("UserPromptSubmit", "--learn", prompt="Now fix the header") is None
    assert "`make test`" in hook("SubagentStart", "--learn", agent_id="helper")
    assert "`make test`" in hook("SessionStart", "--learn", source="compact")


def test_a_conversation_learns_them_and_then_gets_them_once(hook):
    told = []
    for number in range(5):
        prompt = f"Fix the page number {number}"
        told.append(NOTE in (hook("UserPromptSubmit", "--learn", "--propose", prompt=prompt) or ""))
        hook(claude_code("make lint", "Clean."), "--learn")
        hook("Stop", "--learn", last_assistant_message="Done.")
    assert told == [False, False, False, True, False]


def test_gemini_gets_them_again_only_after_ten_prompts(run, hook):
    do(run, "make lint")
    replies = [hook("BeforeAgent", "--learn", prompt=f"Fix page {n} now") for n in range(11)]
    assert [number for number, reply in enumerate(replies) if reply] == [0, 10]


def test_only_the_task_that_gave_a_note_is_in_its_trial(run, hook):
    trap(run)
    options, replies = ("--learn", "--trials"), []
    while not any(replies):
        replies.append(hook("UserPromptSubmit", *options, prompt="Fix the footer please"))
    assert REMEDY in replies[-1]
    for _ in range(2):
        assert hook("UserPromptSubmit", *options, prompt="Fix the header please") is None
    evidence = run.library.evidence(run.library.entries()[0].name)
    assert (evidence.offered.tasks, evidence.withheld.tasks) == (1, len(replies) - 1)


@pytest.mark.parametrize("has_ended", [False, True])
def test_what_was_retired_meanwhile_is_not_passed_on(run, hook, teach, has_ended):
    do(run, "make lint", "make test")
    skill = teach(*TSC)
    first = hook("UserPromptSubmit", "--learn", "--propose", prompt=TSC[0])
    assert NOTE in first
    assert skill in first
    assert hook("SubagentStart", "--learn", agent_id="early") == first
    if has_ended:
        hook("Stop", "--learn", last_assistant_message="Done.")
    run.library.quarantine("routine-lint", why="Wrong.")
    run.library.quarantine(skill, why="Wrong.")
    later = hook("SubagentStart", "--learn", agent_id="late")
    assert later == hook("SessionStart", "--learn", source="compact")
    dropped = [line for line in first.splitlines() if line not in later.splitlines()]
    assert [line.split()[1] for line in dropped] == ["Linting:", "Skills", skill]
