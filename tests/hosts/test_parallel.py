"""Events of one conversation that are served at the same time, or whose state cannot be saved."""

import json
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, strategies as st

from swarmscribe import Library, Run
from swarmscribe._base.locks import Lock
from swarmscribe._base.reporting import absorb
from swarmscribe.hosts import conversation, state
from swarmscribe.hosts.events import HostEvent, Kind, ReportedCall
from swarmscribe.hosts.state import merged

from ..observing import MISSING, observe, shell, traceback
from ..strategies import fewer
from ..support import SLOW, TSC, block, write
from .hooks import claude_code, codex

MODULES = ["shop", "ledger", "mailer", "invoices", "search", "billing"]


def failure(module):
    return "pytest", traceback(MISSING.replace("shop", module)), 1


@pytest.fixture
def library(root, repo):
    return Library(root, repo=repo)


@pytest.fixture
def lessons(teach):
    return [
        teach(MISSING.replace("shop", module), f"Run `bin/build-{module}` first.")
        for module in MODULES
    ]


def test_no_event_waits_for_another_that_is_using_the_library(hook, lessons, root, repo, library):
    def open_run(folder, **arguments):
        """The other events come while this one is resuming the task."""
        done = hook("SubagentStop", agent_id="a", last_assistant_message=block(*SLOW))
        said.extend([done, hook(claude_code(*failure("ledger")))])
        return Run(root, repo=folder, **arguments)

    hook("UserPromptSubmit", prompt="Go on with it")
    call, said = ReportedCall("Bash", {"command": "pytest"}, failure("shop")[1], True), []
    event = HostEvent(Kind.CALLS, "claude-code", "one", str(repo), "", "", calls=(call,))
    slow = conversation.Conversation(
        event, state.StateFile("one", str(root), absorb=absorb), open_run, ()
    )
    assert lessons[0] in slow.serve()
    assert lessons[1] in said[1]
    assert SLOW[1] in [entry.body for entry in library.entries()]
    # Each process's changes to the task were kept, so neither lesson is given again.
    assert [hook(claude_code(*failure(module))) for module in MODULES[:2]] == [None, None]


@pytest.mark.parametrize("has_a_prompt", [True, False])
def test_parallel_failures_all_get_advice_and_count_as_one_task(
    hook, lessons, repo, library, has_a_prompt
):
    if has_a_prompt:
        hook("UserPromptSubmit", prompt="Go on with it")
    with ThreadPoolExecutor(len(MODULES)) as pool:
        said = list(pool.map(lambda module: hook(claude_code(*failure(module))), MODULES))
    hook(claude_code("pytest", "4 passed"))
    hook("Stop")
    assert all(name in text for name, text in zip(lessons, said, strict=True))
    assert Run(repo=repo).record_outcome("one", passed=True)
    for arm in (library.evidence(name).outside_trials for name in lessons):
        assert (arm.tasks, arm.passed, arm.errors) == (1, 1, 1)
        assert arm.mean_calls <= len(MODULES)


def test_a_stuck_holder_of_the_state_costs_no_proposal_and_no_advice(
    hook, lessons, library, temporary
):
    hook("UserPromptSubmit", prompt="Go on with it")
    [lock] = temporary.glob("*/*.lock")
    with Lock(str(lock), patience=0):
        hook("SubagentStop", agent_id="a", last_assistant_message=block(*SLOW))
        assert lessons[0] in hook(claude_code(*failure("shop")))
    assert SLOW[1] in [entry.body for entry in library.entries()]


def on_a_full_disk(*arguments, given):
    return subprocess.run(
        [sys.executable, "-m", "swarmscribe", *map(str, arguments)],
        input=json.dumps(given),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )


def test_a_failed_write_leaves_a_conversations_task(hook, teach, repo):
    name = teach(*TSC)
    hook("UserPromptSubmit", prompt=TSC[0])
    event, fields = claude_code("ls", "src")
    done = on_a_full_disk("hook", given=fields | {"hook_event_name": event, "session_id": "one"})
    assert "could not remember" in done.stderr
    assert name in hook("SubagentStart", agent_id="a")


def test_a_failed_write_leaves_a_task_of_the_command_line(repo, root):
    def task(verb, **fields):
        command = [sys.executable, "-m", "swarmscribe", "task", verb, "--repo", repo]
        return subprocess.run(command, input=json.dumps({"id": "a"} | fields).encode()).returncode

    assert task("start", text="Fix it") == 0
    call = {"id": "a"} | shell("ls", "src")
    assert "File too large" in on_a_full_disk("task", "observe", "--repo", repo, given=call).stderr
    assert task("finish", passed=True) == 0


@fewer(20)
@given(
    st.lists(
        st.lists(st.sampled_from(["make", "ls", "pytest"]), max_size=3), min_size=3, max_size=3
    )
)
def test_a_merge_holds_the_calls_of_both_processes(root, repo, commands):
    run = Run(root, repo=repo, fingerprint="fp", learn=True)

    def after(export, made):
        task = run.resume(export)
        for command in made:
            observe(task, shell(command, "Error: no rule", error=command == "make"))
        return task.export()

    earlier, first, second = commands
    base = after(run.task("Fix it", agent="a").export(), earlier)
    both = json.loads(merged(base, after(base, second), after(base, first)))
    in_turn = json.loads(after(base, first + second))
    for part in ("steps", "trial"):
        assert both[part] == in_turn[part]
    assert run.resume(json.dumps(both))


@pytest.mark.parametrize(("code", "is_learned"), [(0, True), (2, False), (None, False)])
def test_codex_gives_the_exit_code_in_its_transcript(hook, library, tmp_path, code, is_learned):
    item = {"type": "CommandExecution", "id": "call_0", "exit_code": code}
    line = json.dumps({"type": "event_msg", "payload": {"type": "item_completed", "item": item}})
    path = str(write(tmp_path / "rollout.jsonl", f"{line}\n"))
    for session in ("one", "two"):
        hook(codex(*failure("shop")), "--learn", session_id=session)
        again = codex("PYTHONPATH=src pytest", "Giving up.")
        hook(again, "--learn", session_id=session, transcript_path=path)
        hook("Stop", "--learn", session_id=session)
    assert len(library.entries()) == is_learned


def test_parallel_calls_with_one_error_give_its_lesson_once(hook, lessons, repo):
    def task(verb, **fields):
        command = [sys.executable, "-m", "swarmscribe", "task", verb, "--repo", repo]
        return subprocess.check_output(command, input=json.dumps({"id": "a"} | fields), text=True)

    hook("UserPromptSubmit", prompt="Go on with it")
    task("start", text="Go on with it")
    for call in (
        lambda _: hook(claude_code(*failure("shop"))) or "",
        lambda _: task("observe", **shell(*failure("shop")[:2], error=True)),
    ):
        with ThreadPoolExecutor(4) as pool:
            assert sum(lessons[0] in text for text in pool.map(call, range(4))) == 1
