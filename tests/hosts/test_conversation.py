"""The loop across a conversation's events. The fixture `hook` serves each by a real process."""

import io
import json
from collections import Counter
from functools import partial
from itertools import count

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Library, Run
from swarmscribe._base.reporting import absorb
from swarmscribe.hosts import claude_code as claude_code_events, conversation, state
from swarmscribe.hosts.events import HostEvent, Kind, ReportedCall
from swarmscribe.hosts.hook import main
from swarmscribe.trials.betting import MAX_CALLS

from ..observing import traceback
from ..strategies import fewer, line_ends, nouns
from ..support import SLOW, TOKEN, TSC, block, files_under, git, scratch, write
from ..swarm.runs import clock
from .hooks import SHELLS, claude_code, process

ERROR = "ModuleNotFoundError: No module named 'shop'"
FIX = "PYTHONPATH=src pytest"
FAILS = ("pytest", traceback(ERROR), 1)
LOOP = "Stop and restate the objective"
NOTICES = [
    ("Stop", {"background_tasks": [{"id": "a", "type": "subagent", "status": "running"}]}),
    ("SubagentStop", {"agent_id": "a"}),
    ("UserPromptSubmit", {"prompt": "<task-notification>\n<task-id>a</task-id>\n"}),
    ("UserPromptSubmit", {"prompt": "Agent a has finished.", "source": "system"}),
    ("SessionStart", {"source": "resume"}),
]
"""Events that neither end a task nor start one."""


@pytest.fixture
def library(root, repo):
    return Library(root, repo=repo)


@pytest.fixture
def serve(root, repo):
    """Serves events in this process, for tests that need many."""

    def serve(kind, session="one", subagent="", flags=(), **more):
        def open_run(folder, **arguments):
            return Run(root, repo=folder, seed=1, **dict.fromkeys(flags, True) | arguments)

        event = HostEvent(kind, "host", session, str(repo), subagent, "", **more)
        served = conversation.Conversation(
            event, state.StateFile(session, absorb=absorb), open_run, ()
        )
        text = served.serve()
        if kind is Kind.END:
            served.run.curate()
        return text

    return serve


@pytest.fixture
def converse(repo, monkeypatch, capfd):
    """Starts a new conversation, and gives a function like `hook` that needs no process."""

    def send(session, event, *arguments, **more):
        name, fields = (event, {}) if isinstance(event, str) else event
        fields = {"hook_event_name": name, "session_id": session, "cwd": str(repo)} | fields | more
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(fields).encode())))
        main(arguments)
        printed = capfd.readouterr().out
        return printed and json.loads(printed)["hookSpecificOutput"]["additionalContext"]

    sessions = count()
    return lambda: partial(send, f"session-{next(sessions)}")


@pytest.fixture
def fix(teach):
    """The name of a lesson for `FAILS`."""
    return teach(ERROR, "Run the tests with PYTHONPATH=src.")


@pytest.fixture
def name(teach):
    return teach(*TSC)


def shell(command, output="", failed=False):
    return {"calls": (ReportedCall("Bash", {"command": command}, output, failed),)}


@fewer(12)
@given(*[st.sampled_from(SHELLS)] * 3, st.lists(nouns, max_size=3, unique=True))
@example(*SHELLS[:3], ["src"])
@example(*SHELLS[2:], SHELLS[1], [])
@example(SHELLS[1], SHELLS[0], SHELLS[3], [])
def test_what_conversations_in_any_two_hosts_got_past_is_advised_in_a_third(
    converse, repo, first, second, third, folders
):
    looks = [(f"ls {folder}", "a.py") for folder in folders]
    with scratch() as root:
        for host in (first, second):  # These tool events follow no prompt.
            send = converse()
            for call in (FAILS, *looks, (FIX, "4 passed")):
                assert not send(host(*call), "--learn", f"--root={root}")
            send("Stop", "--learn", f"--root={root}")
        assert len(Library(root, repo=repo).entries()) == 1
        send = converse()
        assert [FIX in send(third(*FAILS), f"--root={root}") for _ in range(2)] == [True, False]


@pytest.mark.parametrize("host", SHELLS)
@fewer(15)
@given(st.lists(st.sampled_from(NOTICES), max_size=4), st.booleans())
@example(NOTICES, False)
@example([], True)
def test_a_loop_is_named_across_notices_also_when_the_library_is_broken(
    converse, tmp_path, host, notices, is_broken
):
    send, flags = converse(), ["--root", str(write(tmp_path / "file", "") / "root")] * is_broken
    said = [send(host(*FAILS), *flags) for _ in range(2)]
    assert not any(send(notice, "--propose", *flags) for notice in notices)
    said.append(send(host(*FAILS), *flags))
    assert [LOOP in text for text in said] == [False, False, True]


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


def test_trials_reach_a_verdict_on_recovery_with_no_verifier_and_no_wave(serve, fix, library):
    for number in range(45):
        task = {"session": str(number), "flags": ["trials"]}
        serve(Kind.PROMPT, **task, text="Round the taxes")
        if not serve(Kind.CALLS, **task, **shell(*FAILS)):
            for command in ("ls", "ls src", "cat setup.cfg"):
                serve(Kind.CALLS, **task, **shell(command, "src"))
        serve(Kind.CALLS, **task, **shell(FIX, "4 passed"))
        serve(Kind.END, **task)
    evidence = library.evidence(fix)
    assert (evidence.offered.mean_calls, evidence.withheld.mean_calls) == (1, 4)
    assert evidence.offered.missing + evidence.withheld.missing == 45
    assert library.log()[-1].action == "speeds_recovery"
    assert conversation._CALLS_TO_RECOVER == MAX_CALLS


@fewer(10)
@given(st.lists(st.sampled_from(["--passed", "--failed", None]), min_size=1, max_size=4))
@example(["--passed", "--failed", None])
def test_an_outcome_is_missing_unless_it_is_reported_by_the_tasks_id(
    converse, name, library, command, reports
):
    def counts():
        with clock() as wait:
            wait(7)
            arm = library.evidence(name).outside_trials
        return Counter({"--passed": arm.passed, "--failed": arm.failed, None: arm.missing})

    send, before = converse(), counts()
    for _ in reports:  # The client is closed during the last.
        send("UserPromptSubmit", prompt=TSC[0])
    for number, report in enumerate(reports, 1):
        if report:
            command("outcome", send.args[0] + f":{number}" * (number > 1), report)
    assert counts() - before == Counter(reports)


def test_a_proposal_that_an_agent_repeats_from_its_subagent_is_queued_once(hook, library):
    hook("UserPromptSubmit", "--propose", prompt="Fix the build")
    hook("SubagentStop", agent_id="a", last_assistant_message=block(*SLOW))
    hook("UserPromptSubmit", prompt="Go on")
    hook("Stop", last_assistant_message=block(*SLOW))
    assert [change.action for change in library.log()] == ["promoted"]


_steps = st.one_of(
    st.tuples(st.just("failure"), st.sampled_from(["", "a", "b"])),
    st.tuples(st.sampled_from(["SubagentStart", "UserPromptSubmit"]), st.sampled_from("ab")),
    st.tuples(st.sampled_from(["prompt", "compaction", *NOTICES]), st.just("")),
)


@fewer(3)
@given(st.lists(_steps, min_size=3, max_size=10))
@example([("SubagentStart", "a"), ("UserPromptSubmit", "a"), ("failure", "a"), ("failure", "")])
@example([("failure", ""), *((notice, "") for notice in NOTICES), ("failure", "")])
@example([("failure", ""), ("failure", "a"), ("compaction", ""), ("failure", "a"), ("failure", "")])
def test_each_agent_is_asked_once_and_advised_once_a_task_until_a_compaction(
    converse, name, fix, steps
):
    send, asked, advised = converse(), set(), set()
    first = send("UserPromptSubmit", "--propose", prompt=TSC[0])
    assert (name in first, "SKILL CANDIDATE" in first) == (True, True)
    for step, who in steps:
        if step == "failure":
            assert (fix in send(claude_code(*FAILS), agent_id=who)) == (who not in advised)
            advised.add(who)
        elif step == "prompt":
            said = send("UserPromptSubmit", "--propose", prompt=TSC[0])
            assert (name in said, "SKILL CANDIDATE" in said) == (True, False)
            advised.clear()
        elif step == "compaction":
            assert send("SessionStart", source="compact") == first
            advised.discard("")
        elif who:
            assert send(step, "--propose", agent_id=who, prompt="Look") == first * (
                who not in asked
            )
            asked.add(who)
        else:
            assert not send(step, "--propose")


@pytest.mark.parametrize(
    ("event", "key"), [("Stop", "transcript_path"), ("SubagentStop", "agent_transcript_path")]
)
@fewer(10)
@given(st.lists(st.sampled_from(["user", "system", "lesson", "silence"]), max_size=6), line_ends)
@example(["lesson", "user", "lesson", "silence", "system"], "\r\n")
def test_without_the_message_the_transcripts_last_answer_serves(
    converse, repo, event, key, records, end
):
    def line(number, record):
        text = block(f"error E{number}", f"Pass --fix-{number}.") * (record == "lesson")
        said = {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}}
        return json.dumps({"type": record} if record in ("user", "system") else said) + end

    with scratch() as root:
        path = write(root / "transcript", "".join(map(line, count(), records)) + '{"cut')
        converse()(event, f"--root={root}", **{key: str(path)})
        found = {entry.description for entry in Library(root, repo=repo).entries()}
    lessons = [number for number, record in enumerate(records) if record == "lesson"]
    assert found == {f"error E{number}" for number in lessons if "user" not in records[number:]}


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


@fewer(4)
@given(
    st.sampled_from([None, *vars(state.ConversationState())]),
    st.text(max_size=3) | st.none() | st.integers(0, 9),
)
@example(None, "{")
@example("tasks", "x")
@example("task", "x")
def test_a_damaged_state_is_replaced(converse, fix, temporary, field, value):
    send, others = converse(), set(temporary.glob("*/*"))
    send("UserPromptSubmit", prompt="Go")
    [path] = [path for path in set(temporary.glob("*/*")) - others if not path.suffix]
    write(path, json.dumps(json.loads(path.read_text()) | {field: value}) if field else str(value))
    assert [fix in send(claude_code(*FAILS)) for _ in range(2)] == [True, False]


def test_advice_needs_no_state(hook, fix, temporary):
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
def test_the_backlog_changes_nothing_that_a_task_would_record(serve, fix, root, repo, steps):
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


def test_a_recipe_has_the_folders_of_a_shell_that_keeps_them(hook, repo, root, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(repo))
    calls = (
        (("cd web && npm test", "Error: the bindings are stale", 1), "web"),
        (("cd ../proto && make gen", ""), "proto"),
        (("cd ../web", ""), "web"),
        (("npm test", "4 passed"), "web"),
    )
    for session in ("one", "two"):
        for call, folder in calls:
            hook(claude_code(*call), "--learn", session_id=session, cwd=str(repo / folder))
        hook("Stop", "--learn", session_id=session)
    [entry] = Library(root, repo=repo).entries()
    assert "(cd proto && make gen)\ncd web && npm test\n" in entry.body


def test_a_conversation_without_an_error_is_counted_too(hook, repo, root):
    hook("UserPromptSubmit", "--learn", prompt="Tidy the imports of the cart")
    hook(claude_code("make tidy", ""), "--learn")
    hook("Stop", "--learn")
    [log] = root.glob("*/sightings/*")
    assert len(json.loads(log.read_text())["usual"]) == 1
