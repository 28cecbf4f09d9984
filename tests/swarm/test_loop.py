import inspect
import os
import pickle
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from unittest import mock

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import ModelCurator, Reason, Run
from swarmscribe.store.files import FileStore
from swarmscribe.swarm import waves

from ..strategies import fewer
from ..support import TSC, block, scratch, skill, skill_file, write


def test_what_one_agent_proposes_the_next_wave_is_briefed_on_and_can_read(run):
    run.task("Fix the build", agent="one", wave=1).finish(block(*TSC), passed=True)
    assert str(run.end_wave(1)) == (
        "scribe: candidates=2, queue=2, drops=0\n"
        "skills: promoted=1, corroborated=0, rejected=0, archived=1"
    )
    task = pickle.loads(pickle.dumps(run)).task(
        "tsc exits 2 with a clean dist", agent="two", wave=2
    )
    search, read = task.tools
    [name] = task.briefing.names
    assert task.prompt.startswith(task.briefing.text)
    assert name in search("tsbuildinfo")
    assert read(name) == TSC[1]


def propose(run, number):
    with run.task("t", agent=f"agent-{number}", wave=1) as task:
        task.finish(block(f"error E{number}", f"Apply patch {number}."))


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, ProcessPoolExecutor])
def test_a_wave_of_200_agents_loses_no_lesson(run, pool):
    with pool(16) as workers:
        list(workers.map(propose, [run] * 200, range(200)))
    report = run.end_wave(1)
    assert (report.candidates, report.drops, report.failures) == (201, 0, {})
    assert len(run.library.entries()) == report.skills.counts["promoted"] == 200


def test_a_stopped_curator_costs_a_drop_and_leaves_the_queue(root, repo, monkeypatch):
    monkeypatch.setattr(waves, "QUICK_SECONDS", 0.01)
    run = Run(root, repo=repo, capacity=1, curate_timeout=0.01)
    run.scribe.write(skill())
    with run.library._store.editing(patience=1):
        report = run.end_wave(1)
    assert (report.drops, report.skills, report.failures) == (1, None, {Reason.BUSY: 1})
    assert len(run.scribe.pending()) == 1


@fewer(15)
@given(st.lists(st.integers(1, 6), min_size=1, max_size=3))
@example([4, 4])
@pytest.mark.parametrize(("is_stopped", "seconds"), [(True, waves.QUICK_SECONDS), (False, 20)])
def test_a_call_waits_for_curators_only_so_long_however_many_proposals_it_has(
    is_stopped, seconds, answers
):
    def sleep(seconds):
        clock[0] += seconds
        if not is_stopped:  # Other curators take turns at the lock.
            os.utime(root / "fp/library.lock", (0, clock[0]))

    with scratch() as root:
        run, clock = Run(root, repo=root, fingerprint="fp", capacity=1, propose=True), [0.0]
        run.scribe.write(skill())
        faked = mock.patch.multiple(time, monotonic=lambda: clock[0], sleep=sleep)
        with faked, run.library._store.editing(patience=1):
            for proposals in answers:
                start = clock[0]
                run.task("t", agent="a").finish("".join(block(body=n) for n in range(proposals)))
                assert clock[0] - start == pytest.approx(seconds, abs=0.2)


def test_a_models_failure_is_counted_and_leaves_the_queue(root, repo):
    run = Run(root, repo=repo, curator=ModelCurator(lambda prompt: "I cannot say."))
    run.scribe.write(skill())
    assert run.end_wave(0).failures == {Reason.MODEL: 1}
    assert len(run.scribe.pending()) == 1


def test_the_tools_are_plain_typed_functions(run):
    assert [
        f"{tool.__name__}{inspect.signature(tool)}" for tool in run.task("t", agent="a").tools
    ] == [
        "skill_search(query: str) -> str",
        "skill_read(name: str, reference: str | None = None) -> str",
    ]


@fewer(6)
@given(st.integers(1, 8), st.lists(st.integers(0, 7), max_size=16))
@example(7, [7, 0, 1, 2, 3, 4, 0, 5])
def test_a_task_finds_five_and_reads_five_and_each_read_is_recorded(size, wanted):
    with scratch() as root:
        for number in range(size):
            skill_file(root / "fp/canon", f"s{number}", "Gardening", f"Body {number}")
        run, had = Run(root, repo=root, fingerprint="fp"), []
        search, read = run.task("t", agent="a").tools
        assert len(search("garden").splitlines()) == min(size, 5)
        for number in wanted:
            if number >= size:
                assert "no skill" in read(f"s{number}")
            elif len({*had, number}) > 5:
                assert "limit" in read(f"s{number}")
            else:
                assert read(f"s{number}") == f"Body {number}"
                had.append(number)
        for number in range(size):
            assert run.library.evidence(f"s{number}").reads == had.count(number)
        assert run.task("t", agent="a").tools[1](f"s{size - 1}") == f"Body {size - 1}"


def test_a_reference_is_read_inside_its_own_skill_only(run, root):
    skill_file(root / "fp/canon", "one")
    other = skill_file(root / "fp/quarantine", "two", body="Private.")
    write(root / "fp/canon/one/references/a.md", "Details.")
    write(root / "fp/canon/one/image.png", b"\x89PNG\0\0")
    (root / "fp/canon/one/link.md").symlink_to(other)
    read = run.task("t", agent="a").tools[1]
    assert "references/a.md" in read("one")
    assert read("one", "references/a.md") == "Details."
    for reference in ("../../quarantine/two/SKILL.md", str(other), "link.md", "image.png"):
        assert read("one", reference).startswith("That cannot be read")
    assert "no skill" in read("two")


def test_a_writer_whose_turn_to_curate_comes_late_still_makes_room(root, repo, monkeypatch):
    run = Run(root, repo=repo, capacity=1)
    assert run.scribe.write(skill())
    clock, editing = time.monotonic, FileStore.editing

    def after_others(store, **options):
        monkeypatch.setattr(time, "monotonic", lambda: clock() + waves.QUICK_SECONDS + 1)
        return editing(store, **options)

    monkeypatch.setattr(FileStore, "editing", after_others)
    assert run.scribe.write(skill(trigger="another", body="Another lesson."))
    assert len(run.library.entries()) == 1
