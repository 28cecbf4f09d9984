"""The loop across a conversation's events, each served by a real process."""

import json

import pytest
from hypothesis import given, strategies as st

from swarmscribe import Library, Run
from swarmscribe.hosts import claude_code as claude_code_events, conversation, state
from swarmscribe.hosts.events import Call, Event, Kind
from swarmscribe.trials.betting import MAX_CALLS

from ..observing import traceback
from ..strategies import fewer
from ..support import SLOW, TOKEN, TSC, block, files_under, git, write
from .hooks import SHELLS, claude_code, process

ERROR = "ModuleNotFoundError: No module named 'shop'"
FIX = "PYTHONPATH=src pytest"
FAILS = ("pytest", traceback(ERROR), 1)
LOOP = "Stop and restate the objective"


@pytest.fixture
def library(root, repo):
    return Library(root, repo=repo)


@pytest.fixture
def serve(root, repo):
    """Serves events in this process, for tests that need many."""

    def serve(kind, session="one", subagent="", flags=(), **more):
        def open_run(folder, **arguments):
            return Run(root, repo=folder, seed=1, **dict.fromkeys(flags, True) | arguments)

        event = Event(kind, "host", session, str(repo), subagent, "", **more)
        served = conversation.Conversation(event, state.StateFile(session), open_run, ())
        text = served.serve()
        if kind is Kind.END:
            served.run.curate()
        return text

    return serve


def shell(command, output="", failed=False):
    return {"calls": (Call("Bash", {"command": command}, output, failed),)}


@pytest.mark.parametrize("host", SHELLS)
def test_what_two_conversations_got_past_is_advised_to_a_third(hook, host, library):
    for session in ("one", "two"):  # These tool events follow no prompt.
        for call in (FAILS, ("ls", "src"), (FIX, "4 passed")):
            assert hook(host(*call), "--learn", session_id=session) is None
        hook("Stop", "--learn", session_id=session)
    assert len(library.entries()) == 1
    assert [FIX in (hook(host(*FAILS), session_id="three") or "") for _ in "12"] == [True, False]


@pytest.mark.parametrize("host", SHELLS)
def test_a_loop_is_named_also_when_the_library_is_broken(hook, host, tmp_path):
    broken = ["--root", str(write(tmp_path / "file", "") / "root")]
    assert [LOOP in (hook(host(*FAILS), *broken) or "") for _ in range(3)] == [False, False, True]


def test_the_users_settings_turn_learning_on(hook, library, tmp_path, monkeypatch):
    monkeypatch.setenv("SWARMSCRIBE_SETTINGS", str(write(tmp_path / "own.toml", "learn = true")))
    for prompt in (
        "Round the taxes",
        "Add a discount",
    ):  # The first is interrupted: it has no Stop.
        hook("UserPromptSubmit", prompt=prompt)
        hook(claude_code(*FAILS))
        hook(claude_code(FIX, "4 passed"))
    hook("SessionEnd")
    assert FIX in library.entries()[0].body


@pytest.mark.parametrize("flags", [[], ["--learn"]])
def test_the_state_has_commands_only_to_learn_and_only_until_the_task_ends(hook, temporary, flags):
    def kept():
        return b"".join(files_under(temporary).values()).decode()

    hook("UserPromptSubmit", *flags, prompt=f"Deploy with {TOKEN}")
    hook(claude_code(f"deploy --token {TOKEN}", f"fatal: bad token {TOKEN}", 1), *flags)
    hook(claude_code(f"login --token {TOKEN}", f"Welcome, {TOKEN}"), *flags)
    hook(claude_code("cat notes.txt", "My private notes"), *flags)
    found = [text in kept() for text in (TOKEN, "private notes", "deploy --", "login --")]
    assert found == [False, False, bool(flags), bool(flags)]
    hook("Stop", *flags)
    assert not any(text in kept() for text in ("Deploy", "deploy", "login"))


def test_trials_reach_a_verdict_on_recovery_with_no_verifier_and_no_wave(serve, teach, library):
    name = teach(ERROR, "Run the tests with PYTHONPATH=src.")
    for number in range(45):
        task = {"session": str(number), "flags": ["trials"]}
        serve(Kind.PROMPT, **task, text="Round the taxes")
        if not serve(Kind.CALLS, **task, **shell(*FAILS)):
            for command in ("ls", "ls src", "cat setup.cfg"):
                serve(Kind.CALLS, **task, **shell(command, "src"))
        serve(Kind.CALLS, **task, **shell(FIX, "4 passed"))
        serve(Kind.END, **task)
    evidence = library.evidence(name)
    assert (evidence.offered.mean_calls, evidence.withheld.mean_calls) == (1, 4)
    assert evidence.offered.missing + evidence.withheld.missing == 45
    assert library.log()[-1].action == "speeds_recovery"
    assert conversation._CALLS_TO_RECOVER == MAX_CALLS


def test_an_outcome_is_missing_unless_it_is_reported_by_the_tasks_id(
    hook, teach, library, command, later
):
    name = teach(*TSC)
    for _ in range(3):  # The client is closed during the last.
        hook("UserPromptSubmit", prompt=TSC[0])
    command("outcome", "one", "--passed")
    command("outcome", "one:2", "--failed")
    later(7)
    arm = library.evidence(name).outside_trials
    assert (arm.passed, arm.failed, arm.missing) == (1, 1, 1)


def test_a_subagent_is_briefed_asked_and_advised_by_itself(hook, teach, library):
    name, fix = teach(*TSC), teach(ERROR, "Run the tests with PYTHONPATH=src.")
    hook("UserPromptSubmit", "--propose", prompt=TSC[0])
    told = hook("SubagentStart", "--propose", agent_id="a", agent_type="Explore")
    assert (name in told, "SKILL CANDIDATE" in told) == (True, True)
    assert hook("UserPromptSubmit", "--propose", agent_id="a", prompt="Look") is None
    assert [fix in hook(claude_code(*FAILS), agent_id=who) for who in ("a", "")] == [True, True]
    hook("SubagentStop", agent_id="a", last_assistant_message=block(*SLOW))
    hook("UserPromptSubmit", prompt="Go on")
    hook("Stop", last_assistant_message=block(*SLOW))
    assert [change.action for change in library.log()] == ["promoted"] * 3


@pytest.mark.parametrize(
    "notice",
    [
        {"prompt": "<task-notification>\n<task-id>a</task-id>\n</task-notification>"},
        {"prompt": "Agent a has finished.", "source": "system"},
    ],
)
def test_a_subagents_completion_is_no_new_task(hook, teach, notice):
    teach(ERROR, "Run the tests with PYTHONPATH=src.")
    said = [hook(claude_code(*FAILS)), hook(claude_code(*FAILS))]
    hook("Stop", background_tasks=[{"id": "a", "type": "subagent", "status": "running"}])
    hook("SubagentStop", agent_id="a")
    assert hook("UserPromptSubmit", "--propose", **notice) is None
    third = hook(claude_code(*FAILS))
    assert ("PYTHONPATH" in said[0], "PYTHONPATH" in third, LOOP in third) == (True, False, True)


def test_compaction_repeats_the_briefing_the_request_and_any_advice(hook, teach):
    name, fix = teach(*TSC), teach(ERROR, "Run the tests with PYTHONPATH=src.")
    first = hook("UserPromptSubmit", "--propose", prompt=TSC[0])
    assert name in first
    assert fix in hook(claude_code(*FAILS))
    assert hook("SessionStart", source="resume") is None
    assert hook("SessionStart", source="compact") == first
    assert fix in hook(claude_code(*FAILS))


def test_opencode_hears_the_briefing_again_with_the_call_after_a_compaction(hook):
    first = hook("chat.message", "--propose", text="Fix it")
    assert hook("session.compacted") is None
    assert hook(SHELLS[3]("ls", "src")) == first


def test_gemini_is_asked_at_each_prompt_since_it_reports_no_compaction(hook):
    assert all("SKILL CANDIDATE" in hook("BeforeAgent", "--propose", prompt="Go") for _ in "12")


def test_a_batch_adds_the_rejected_calls_and_counts_no_other_twice(hook):
    def batch(*calls):
        return hook("PostToolBatch", tool_calls=list(calls))

    name, ran = claude_code("make", "Built.")
    hook(name, **ran, tool_use_id="a")
    assert batch(ran | {"tool_use_id": "a", "tool_response": "Built."}) is None
    said = [
        batch(
            {
                "tool_name": "Edit",
                "tool_input": {"file_path": "a.py", "old_string": old, "new_string": "x"},
                "tool_use_id": old,
                "tool_response": "<tool_use_error>String to replace not found.</tool_use_error>",
            }
        )
        for old in "bcd"
    ]
    assert [LOOP in (text or "") for text in said] == [False, False, True]
    denied = "Permission to use Bash with command make has been denied."
    assert "Safe mode" in batch(ran | {"tool_use_id": "e", "tool_response": denied})


@pytest.mark.parametrize("start", ["Exit code 1\n", ""])
@pytest.mark.parametrize(
    "output",
    [
        "FAILED tests/test_pay.py::test_limit - AssertionError: this refund requires approval",
        "E   assert 'This command requires approval' in text",
    ],
)
def test_a_failure_that_only_quotes_a_refusal_is_none(start, output):
    name, fields = claude_code("pytest", "", 1)
    [call] = claude_code_events.calls_in(
        fields | {"hook_event_name": name, "error": start + output}
    )
    assert (call.result, call.error, call.blocked) == (output, True, False)


def test_an_event_in_copilots_shape_gets_no_reply(hook):
    result = {"result_type": "success", "text_result_for_llm": "ok"}
    call = {"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_result": result}
    assert [hook("PostToolUse", **call) for _ in range(4)] == [None] * 4
    done = process(b'{"hook_event_name": "Notification"}')
    assert (done.stdout, done.stderr) == (b"", b"")


@pytest.mark.parametrize("damage", ["{", '{"tasks": "x"}', "task"])
def test_a_damaged_state_is_replaced(hook, teach, temporary, damage):
    fix = teach(ERROR, "Run the tests with PYTHONPATH=src.")
    hook("UserPromptSubmit", prompt="Go")
    [path] = [path for path in temporary.glob("*/*") if not path.suffix]
    path.write_text(
        json.dumps(json.loads(path.read_text()) | {"task": "x"}) if damage == "task" else damage
    )
    assert fix in hook(claude_code(*FAILS))


def test_advice_needs_no_state(hook, teach, temporary):
    fix = teach(ERROR, "Run the tests with PYTHONPATH=src.")
    hook("Stop")
    next(temporary.iterdir()).chmod(0o777)
    assert fix in hook(claude_code(*FAILS))


def test_the_state_stops_growing(serve, temporary):
    def size_after(numbers):
        for number in numbers:
            serve(Kind.CALLS, flags=["learn"], **shell(f"make t{number:04}", "Built. " * 1000))
            serve(Kind.CALLS, subagent=f"{number:04}", **shell("ls"))
        return sum(map(len, files_under(temporary).values()))

    serve(Kind.CALLS, flags=["learn"], **shell(*FAILS))
    assert size_after(range(300)) * 1.01 > size_after(range(300, 600))


STEPS = [FAILS, (FIX, "4 passed"), ("ls", "src"), ("pytest", "4 passed"), ("echo a > b.py",)]


@fewer(15)
@given(st.lists(st.sampled_from(STEPS), max_size=14))
def test_the_backlog_changes_nothing_that_a_task_would_record(
    serve, teach, root, repo, library, steps
):
    if not library.entries():
        teach(ERROR, "Run the tests with PYTHONPATH=src.")

    def recorded(job):
        log = next(root.glob("*/ledger.jsonl")).with_name("evidence.jsonl")
        log.write_text("")
        said, lines = job(), list(map(json.loads, log.read_text().splitlines()))
        return said, [line["calls"] for line in lines if line["event"] == "recovered"]

    def in_hooks():
        serve(Kind.PROMPT, text="Go")
        said = [serve(Kind.CALLS, **shell(*step)) for step in steps]
        serve(Kind.END)
        return said

    def in_one_task():
        with Run(root, repo=repo).task("Go", agent="worker") as task:
            calls = (shell(*step)["calls"][0] for step in steps)
            return [task.observe(*call[:3], error=call.error).text.strip() for call in calls]

    assert recorded(in_hooks) == recorded(in_one_task)


def changed(event, **fields):
    return event[0], event[1] | fields


@pytest.mark.parametrize(
    "event",
    [
        changed(claude_code(FIX, ""), tool_response={"stdout": "", "backgroundTaskId": "b1"}),
        changed(claude_code(FIX, ""), tool_response={"stdout": "", "interrupted": True}),
        changed(SHELLS[2](FIX, ""), tool_response={"llmContent": "Command moved to background"}),
        changed(
            SHELLS[2](FIX, ""), tool_response={"llmContent": "Command was automatically cancelled"}
        ),
        SHELLS[3](FIX, "", None),
    ],
)
def test_a_command_that_did_not_finish_is_no_fix(hook, library, event):
    for session in ("one", "two"):
        hook(claude_code(*FAILS), "--learn", session_id=session)
        hook(event, "--learn", session_id=session)
        hook("Stop", "--learn", session_id=session)
    assert library.entries() == []


def test_work_that_follows_the_same_short_reply_is_no_retry(serve, library):
    for session in ("Round the taxes", "Add a discount"):
        task = {"session": session, "flags": ["learn"]}
        serve(Kind.PROMPT, **task, text=session)
        serve(Kind.PROMPT, **task, text="Go ahead")
        serve(Kind.CALLS, **task, **shell(*FAILS))
        serve(Kind.CALLS, **task, **shell(FIX, "4 passed"))
        serve(Kind.END, **task)
    assert len(library.entries()) == 1


def test_a_proposal_outlives_its_tasks_work_tree(hook, library, repo, tmp_path):
    git(repo, "worktree", "add", "--detach", tmp_path / "tree")
    hook("UserPromptSubmit", prompt="Fix it", cwd=str(tmp_path / "tree"))
    git(repo, "worktree", "remove", tmp_path / "tree")
    hook("Stop", last_assistant_message=block(*TSC))
    assert len(library.entries()) == 1
