"""A task's state: what an export keeps, and how little code one call runs."""

import json
import pickle

import pytest
from hypothesis import given, settings, strategies as st

from swarmscribe import Run
from swarmscribe.recall.briefing import DEFAULT_TOKENS, HOW_TO_CORRECT, tokens
from swarmscribe.trials import replay, verdicts

from ..observing import MISSING, observe, shell, traceback
from ..support import TSC, block, python, scratch, skill_file, work

CALLS = st.sampled_from(
    [
        shell("pytest", traceback(), error=True),
        shell("PYTHONPATH=src pytest", "1 passed"),
        shell("tsc", f"error: {TSC[0]}", error=True),
        shell("ls", "a.py"),
        {"tool": "Edit", "args": {"file_path": "a.py"}, "result": "ok"},
    ]
)
CARRIERS = {
    "stay": lambda run, task: task,
    "export": lambda run, task: run.resume(task.export()),
    "pickle": lambda run, task: pickle.loads(pickle.dumps(task)),
}


@settings(max_examples=30)
@given(
    st.lists(st.tuples(CALLS, st.sampled_from([*CARRIERS])), max_size=12),
    st.sampled_from(["Other work", MISSING]),
    st.sampled_from([True, False, None]),
    st.integers(0, 9),
)
def test_a_task_goes_the_same_way_wherever_it_is_carried(steps, text, passed, seed):
    def course(is_carried):
        with scratch() as root:
            for name, lesson in (("path", (f'"{MISSING}"', "Set PYTHONPATH.")), ("tsc", TSC)):
                skill_file(root / "skills", name, *lesson)
            on = {"propose": True, "learn": True, "trials": True}
            run = Run(root, repo=root, fingerprint="fp", run_id="run", seed=seed, **on)
            run.library.import_from(root / "skills", trial=True)
            task, told = run.task(text, agent="a", id="task"), []
            for call, way in steps:
                told.append(observe(task, call))
                task = CARRIERS[way if is_carried else "stay"](run, task)
            task.finish(block(), passed=passed)
            lines = map(json.loads, (root / "fp/evidence.jsonl").read_text().splitlines())
            varying = dict.fromkeys(("at", "token", "deadline", "candidates"))
            sightings = [
                json.loads(log.read_text()) | varying for log in root.glob("fp/sightings/*")
            ]
            return task.prompt, told, sorted(str(line | varying) for line in lines), sightings

    assert course(True) == course(False)


def test_a_run_that_does_not_learn_keeps_no_commands_of_a_task_that_it_resumes(root, repo):
    task = Run(root, repo=repo, learn=True).task("Work", agent="a")
    observe(task, shell("make frobnicate"))
    assert "frobnicate" in task.export()
    assert "frobnicate" not in Run(root, repo=repo).resume(task.export()).export()


class NoTruth:
    def __bool__(self):
        raise RuntimeError


@pytest.mark.parametrize("flag", ["inline", "timeout_fails"])
def test_a_flag_that_is_neither_true_nor_false_stops_no_task(run, flag):
    assert run.resume(run.task("Work", agent="a", **{flag: NoTruth()}).export()).text == "Work"


FORK = """import os, signal, sys, threading, time, swarmscribe
run = swarmscribe.Run(sys.argv[1], repo=sys.argv[1], fingerprint="fp")
threading.Thread(target=lambda: run.library).start()
while "swarmscribe.swarm.library" not in sys.modules:
    time.sleep(0)
if not os.fork():
    signal.alarm(30)
    os._exit(len(run.library.entries()))
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))"""


def test_a_child_that_is_forked_while_the_library_loads_can_use_it(tmp_path):
    assert python(FORK, tmp_path).returncode == 0


FILES_RUN = """import sys, swarmscribe
run = swarmscribe.Run(sys.argv[1], repo=sys.argv[1], fingerprint="fp", learn=True, trials=True)
task, files = run.task("Other work", agent="a"), set()
sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
advice = task.observe("shell", {"command": "cd api && pytest -x"}, sys.argv[2], error=True)
sys.setprofile(None)
print(advice.names or task.export().count(sys.argv[3]), *files, sep="\\n")"""


def test_a_failed_call_passes_through_at_most_25_files(root, learn):
    name = learn(MISSING, "Set PYTHONPATH=src.").name
    found, *files = python(FILES_RUN, root, traceback(), name, check=True).stdout.splitlines()
    ours = [file for file in files if "/swarmscribe/" in file]
    assert found != "0", "the lesson was neither given nor withheld"
    assert 10 < len(ours) <= 25, sorted(ours)


@settings(max_examples=25)
@given(st.integers(3 * DEFAULT_TOKENS - 300, 3 * DEFAULT_TOKENS))
def test_a_tasks_briefing_keeps_its_budget_with_the_line_on_corrections(size):
    with scratch() as root:
        skill_file(root / "fp/canon", "tsc", TSC[0], "x" * size)
        run = Run(root, repo=root, fingerprint="fp", propose=True)
        text = run.task(TSC[0], agent="a", inline=True).briefing.text
    assert text.endswith(HOW_TO_CORRECT)
    assert tokens(text) <= DEFAULT_TOKENS


def test_a_quick_curation_reads_long_evidence_a_part_at_a_time(trial_run, name, root, monkeypatch):
    work(trial_run, 60, bool)
    monkeypatch.setattr(replay, "_BATCH", 50)
    hurried = Run(root, fingerprint="fp", trials=True, curate_timeout=1e-9)
    assert [len(hurried.curate().changes) for _ in range(3)] == [0, 0, 1]
    assert hurried.library.get(name).status == "proven"


def test_an_outcome_is_stored_unchecked_if_the_evidence_takes_too_long(
    trial_run, name, monkeypatch, caplog
):
    *_, last = work(trial_run, 60, lambda _: None)
    monkeypatch.setattr(replay, "_BATCH", 50)
    monkeypatch.setattr(verdicts, "AGENT_WAIT", 0)
    assert trial_run.record_outcome(last, passed=True)
    assert "unchecked" in caplog.text
    evidence = trial_run.library.evidence(name)
    assert evidence.offered.passed + evidence.withheld.passed == 1
