"""The log is the truth: no cache, crash or neighbour changes what it says."""

import json
import time
from codecs import BOM_UTF8
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from pathlib import Path

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Library, Reason, Run
from swarmscribe.trials import replay
from swarmscribe.trials.replay import look

from ..strategies import fewer
from ..support import TSC, killed_at, scratch, work
from ..swarm.runs import folder_of, fresh, totals

DAMAGED = '[]\n7\n{"format":1,"event":"ended","at":NaN}\n{"format":1,"event":"assig'
TO_THE_LOG = {
    "doubled": lambda data: data + b"\n" + data,
    "damaged": lambda data: data + DAMAGED.encode(),
    "resaved": lambda data: BOM_UTF8 + data.removeprefix(BOM_UTF8).replace(b"\n", b"\r\n\r\n"),
}
TO_THE_CACHES = {
    "deleted": lambda path: None,
    "garbled": lambda path: path.write_bytes(b"junk" * 2000),
    "folder": Path.mkdir,
}


@fewer(6)
@given(st.lists(st.sampled_from([*TO_THE_LOG, *TO_THE_CACHES, "cut back", "work"]), max_size=5))
@example(["deleted", "garbled", "folder"])
@example(["cut back", "resaved"])
@example(["doubled", "damaged", "work"])
def test_no_mishap_to_the_log_or_its_caches_changes_the_evidence(steps):
    with fresh(TSC) as (run, name):
        log, tasks = folder_of(run) / "evidence.jsonl", len(work(run, 6, bool))
        for step in steps:
            before, data = run.library.evidence(name), log.read_bytes()
            if step in TO_THE_LOG:
                log.write_bytes(TO_THE_LOG[step](data))
            elif step in TO_THE_CACHES:
                for path in filter(Path.is_file, list(log.parent.glob("*.sqlite"))):
                    path.unlink()
                    TO_THE_CACHES[step](path)
            else:
                work(run, 3, bool)
                assert sum(totals(run, name)) == tasks + 3
                if step == "work":
                    tasks += 3
                    continue
                log.write_bytes(data)
            assert run.library.evidence(name) == before
            assert sum(totals(run, name)) == tasks


def test_a_newer_record_is_refused_and_counted(trial_run, name, root):
    (root / "fp/evidence.jsonl").write_text(json.dumps({"format": 2}) + "\n")
    assert trial_run.end_wave(1).failures == {Reason.NEWER_FORMAT: 1}


def _worker(run, number):
    for index in range(25):
        with run.task(TSC[0], agent="worker", id=f"{number}-{index}") as task:
            task.finish("")
        assert run.record_outcome(task.id, passed=bool(task.briefing.names))
    return [change.action for change in run.end_wave(1).verdicts]


def test_concurrent_processes_lose_no_outcome_and_give_one_verdict(trial_run, name):
    with ProcessPoolExecutor(6) as pool:
        verdicts = [v for some in pool.map(_worker, [trial_run] * 6, range(6)) for v in some]
    assert verdicts == ["proven"]
    assert sum(totals(trial_run, name, ("passed", "failed"))) == 150


def test_kill_9_at_any_step_of_a_verdict_loses_and_doubles_nothing(repo):
    for step in count(0, 3):
        with scratch() as root:
            run = Run(root, repo=repo, fingerprint="fp", trials=True, seed=1)
            run.scribe.propose(proposed_by="a", trigger=TSC[0], body=TSC[1])
            [change] = run.library.curate().changes
            work(run, 30, lambda offered: not offered)
            killed = killed_at(step, lambda run=run: run.end_wave(1, curate=False))
            run.end_wave(2)
            assert [c.action for c in run.library.log()].count("quarantined") == 1
            assert sum(totals(run, change.name, ("passed", "failed"))) == 30
        if not killed:
            break
    assert step > 20


_steps = st.tuples(
    st.sampled_from(["assigned", "ended", "reported", "decided", "look"]),
    st.integers(0, 5),
    st.sampled_from(["passed", "failed", "awaited", "left", "cancelled"]),
)


@given(st.lists(_steps, max_size=40))
def test_when_anyone_looked_makes_no_difference(steps):
    with scratch() as root, pytest.MonkeyPatch.context() as patch:
        patch.setattr(replay, "_BATCH", 7)
        patch.setattr(replay, "_ANCHOR", 2)
        library = Library(root, fingerprint="fp")
        for event, number, stage in steps:
            if event == "look":
                look(library._store, library._location, lambda replay: None)
                continue
            entry = {"key": "k", "name": "n", "status": "trial", "probability": 0.5}
            fields = dict.fromkeys(("token", "task", "coin"), str(number)) | {"run": "", "key": "k"}
            entries = [entry | {"offered": number % 2 == 0}]
            head = {"format": 1, "event": event, "at": time.time(), "name": "n", "wave": 0}
            line = head | fields | {"entries": entries, "stage": stage, "deadline": 1e11}
            library._store.append("evidence.jsonl", json.dumps(line))
        gradual = look(library._store, library._location, lambda replay: replay.evidence())
        (root / "fp/evidence-v1.sqlite").unlink(missing_ok=True)
        assert look(library._store, library._location, lambda replay: replay.evidence()) == gradual


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (0, 2, 1)])
def test_lines_that_a_spool_held_back_count_as_if_they_had_come_in_time(
    trial_run, name, root, later, order
):
    [id] = work(trial_run, 1, lambda _: None)
    trial_run.record_outcome(id, passed=True)
    lines = (log := root / "fp/evidence.jsonl").read_text().splitlines(keepends=True)
    later(100)
    for known in range(1, 4):
        log.write_text("".join(lines[place] for place in order[:known]))
        [passed] = totals(trial_run, name, ["passed"])
    assert passed == 1
