import inspect
import json
import os
import pickle
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from swarmscribe import ModelCurator, Reason, Run
from swarmscribe.store.files import FileStore
from swarmscribe.swarm import waves

from ..support import TSC, block, skill, skill_file, write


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


def test_one_call_waits_for_a_stopped_curator_once_however_many_proposals_it_has(
    root, repo, monkeypatch
):
    run, clock = Run(root, repo=repo, capacity=1, propose=True), [0.0]
    run.scribe.write(skill())
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.append(clock.pop() + seconds))
    with run.library._store.editing(patience=1):
        for calls in (1, 2):
            run.task("t", agent="a").finish("".join(block(body=n) for n in "abcd"))
            assert clock[0] == pytest.approx(calls * waves.QUICK_SECONDS, abs=0.2)


def test_one_call_waits_for_busy_curators_only_so_long_in_all(root, repo, monkeypatch):
    run, clock = Run(root, repo=repo, fingerprint="fp", capacity=1, propose=True), [0.0]
    run.scribe.write(skill())

    def others_take_turns(seconds):
        clock[0] += seconds
        os.utime(root / "fp/library.lock", (0, clock[0]))

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", others_take_turns)
    with run.library._store.editing(patience=1):
        run.task("t", agent="a").finish("".join(block(body=n) for n in "abcd"))
    assert clock[0] == pytest.approx(20, abs=0.2)


def test_a_models_failure_is_counted_and_leaves_the_queue(root, repo):
    run = Run(root, repo=repo, curator=ModelCurator(lambda prompt: "I cannot say."))
    run.scribe.write(skill())
    assert run.end_wave(0).failures == {Reason.MODEL: 1}
    assert len(run.scribe.pending()) == 1


def test_a_bare_model_is_no_curator():
    with pytest.raises(TypeError, match=r"ModelCurator\(model\)"):
        Run(curator=str.upper)


def test_the_tools_are_plain_typed_functions(run):
    assert [
        f"{tool.__name__}{inspect.signature(tool)}" for tool in run.task("t", agent="a").tools
    ] == [
        "skill_search(query: str) -> str",
        "skill_read(name: str, reference: str | None = None) -> str",
    ]


def test_a_task_finds_five_and_reads_five_and_each_read_is_recorded(run, root):
    for number in range(7):
        skill_file(root / "fp/canon", f"s{number}", "Gardening", f"Body {number}")
    search, read = run.task("secret task", agent="a", id="t1").tools
    assert len(search("garden").splitlines()) == 5
    assert "no skill" in read("absent")
    assert [read(f"s{n}") for n in (0, 1, 2, 3, 4, 0)] == [f"Body {n}" for n in (0, 1, 2, 3, 4, 0)]
    assert "limit" in read("s5")
    assert run.task("t", agent="a").tools[1]("s5") == "Body 5"
    events = [json.loads(line) for line in (root / "fp/evidence.jsonl").read_text().splitlines()]
    assert sum(event["event"] == "read" and event["task"] == "t1" for event in events) == 6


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
