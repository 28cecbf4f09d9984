import asyncio
import logging
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from swarmscribe import ModelCurator, Run
from swarmscribe.swarm.waves import summary

from ..support import TOKEN, block, git, scratch, skill


def work(run, number, wave=1):
    with run.task(f"task {number}", agent=f"worker-{number}", wave=wave) as task:
        return task.finish(f"Done.\n\n{block(body=f'lesson {number}')}", passed=True)


@pytest.mark.parametrize("role", ["worker", "planner", "steerer", "verifier"])
def test_every_role_is_asked_for_proposals(run, role):
    prompt = run.task("t", agent="a", role=role).prompt
    assert "\n### SKILL CANDIDATE\ntrigger: " in prompt
    assert "\n\n" not in prompt


def test_without_the_opt_in_nothing_is_asked_or_queued(root, repo):
    run = Run(root, repo=repo)
    assert run.task("t", agent="a").prompt == ""
    assert work(run, 1) == "Done."
    assert run.scribe.pending() == []


def test_finish_queues_under_the_tasks_names_once(run):
    with run.task("t", agent="worker-3", wave=2, id="mine") as task:
        assert task.finish(f"Done.\r\nAll.\r\n{block()}") == "Done.\r\nAll."
        task.finish(block())
    [candidate] = run.scribe.pending()
    assert (candidate.proposed_by, candidate.wave, candidate.run_id) == ("worker-3", 2, run.run_id)
    assert task.id == "mine"


def test_an_answer_of_the_users_own_type_comes_back_and_is_no_failure(run):
    answer = {"files": 3}
    assert run.task("t", agent="a").finish(answer) is answer
    assert run.end_wave(0).failures == {}


def test_the_users_exception_passes_through(run):
    with pytest.raises(KeyError, match="mine"), run.task("t", agent="a"):
        raise KeyError("mine")


def test_a_wave_ends_with_one_provenance_heuristic(root, repo):
    run = Run(root, repo=repo)
    files = [Path("a.py"), "b"]
    report = run.end_wave(3, objective="Green\nCI", files_changed=files, passed=True, curate=False)
    assert str(report) == "scribe: candidates=1, queue=1, drops=0"
    [note] = run.scribe.pending()
    assert (note.kind, note.provenance, note.trigger) == ("heuristic", True, "wave-3 passed")
    assert note.body == "Objective: Green CI | Files changed (2): a.py, b | Verifier: passed"


@given(st.text() | st.just(f"{TOKEN} " * 99), st.lists(st.text(min_size=1)), st.integers(1, 300))
def test_a_summary_is_one_line_that_always_has_its_three_parts(objective, files, repeats):
    line = summary(objective * repeats, files * repeats, False)
    assert len(line) <= 800
    assert len(line.splitlines()) == 1
    assert f" | Files changed ({len(files) * repeats}): " in line
    assert line.endswith("Verifier: failed")


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_counts_are_right_across_processes_and_the_repository_stays_clean(
    root, repo, method, caplog
):
    run = Run(root, repo=repo, propose=True, capacity=5, curator=ModelCurator(str))
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        assert set(pool.map(work, [run] * 8, range(8))) == {"Done."}
    assert str(run.end_wave(1, curate=False)) == "scribe: candidates=5, queue=5, drops=4"
    [warning] = [record for record in caplog.records if record.levelno >= logging.WARNING]
    assert "capacity" in warning.getMessage()
    assert git(repo, "status", "--porcelain", "--ignored") == ""


def test_counts_are_per_run_and_wave(root, repo):
    one, other = (Run(root, repo=repo, propose=True) for _ in range(2))
    work(one, 1), work(one, 2, wave=2), work(other, 3)
    one.scribe.write(skill(wave=1))
    assert str(one.end_wave(1, curate=False)) == "scribe: candidates=3, queue=5, drops=0"


def test_tasks_run_under_asyncio(run):
    async def agent(number):
        with run.task("t", agent=str(number)) as task:
            await asyncio.sleep(0)
            task.finish(block())

    async def wave():
        await asyncio.gather(*map(agent, range(5)))

    asyncio.run(wave())
    assert sorted(candidate.proposed_by for candidate in run.scribe.pending()) == list("01234")


@pytest.mark.parametrize("wrong", [{"run_id": 5}, {"run_id": ""}, {"propose": "yes"}])
def test_a_wrong_argument_is_refused_by_name(wrong):
    with pytest.raises((TypeError, ValueError), match=next(iter(wrong))):
        Run(**wrong)


@given(st.lists(st.lists(st.integers(0, 4), max_size=3), max_size=4))
def test_answers_that_repeat_each_other_queue_each_proposal_once(answers):
    with scratch() as root:
        run, seen = Run(root, repo=root, fingerprint="fp", propose=True), set()
        task = run.task("t", agent="task")
        for numbers in answers:
            blocks = (block(f"case {number}") for number in dict.fromkeys(numbers))
            text = "\n".join(["Done.", *blocks])
            assert task.capture(text) == "Done."
            run.scribe.capture(text, proposed_by="scribe", seen=seen)
        task.finish("", passed=False)
        task.capture(block("after the failure"))
        queued = sorted((c.proposed_by, c.trigger) for c in run.scribe.pending())
    cases = sorted({f"case {number}" for numbers in answers for number in numbers})
    assert queued == [(who, case) for who in ("scribe", "task") for case in cases]


@given(st.lists(st.sampled_from([True, False, None, "raises"]), min_size=1, max_size=4))
def test_no_proposal_is_queued_once_a_task_has_failed(repo, endings):
    with scratch() as root:
        run = Run(root, repo=repo, fingerprint="fp", propose=True)
        task, first, has_failed, expected = run.task("Fix it", agent="a"), None, False, []
        for number, ending in enumerate(endings):
            first = ending if first is None else first
            has_failed |= ending is False or first == "raises"
            if ending == "raises":
                task.fail(KeyError())
            else:
                task.finish(block(f"case {number}"), passed=ending)
                expected += [f"case {number}"] * (not has_failed)
        assert [candidate.trigger for candidate in run.scribe.pending()] == expected


@pytest.mark.parametrize(("seen", "queued"), [(set(), 1), ([], 1), (7, 3), (frozenset(), 3)])
def test_seen_may_be_a_list_and_a_wrong_one_loses_nothing(run, seen, queued):
    for _ in range(2):
        assert run.task("Fix it", agent="a").capture(f"Done.\n{block()}", seen=seen) == "Done."
    assert all(run.scribe.capture(block(), proposed_by="a", seen=seen))
    assert len(run.scribe.pending()) == queued
