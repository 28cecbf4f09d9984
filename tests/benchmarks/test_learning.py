"""Learning by counting: what it teaches on real runs, and what it costs to end a task."""

import json
import statistics
import subprocess
import sys
from functools import partial

import attrs
import pytest

from swarmscribe import Run
from swarmscribe.calls.call import read_call
from swarmscribe.fixes.meetings import record_of
from swarmscribe.fixes.records import Memory
from swarmscribe.fixes.steps import step_of

from ..cluster import programs
from ..observing import is_advised_rightly, observe, trap_cases
from .conftest import CORPUS
from .measure import in_new_process, report, seconds

RUNS = CORPUS.parent / "runs"


@pytest.fixture(scope="module")
def score():
    if not RUNS.is_dir():
        pytest.skip("the real runs, ../shared/runs, are not beside this checkout")

    def score(name, *options):
        command = [sys.executable, RUNS / "score.py", RUNS / name, RUNS / "traps.json", *options]
        figures = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        report(" ".join([name, *options]), figures)
        return figures

    return score


def test_builders_are_told_the_remedy(score):
    score("builders.jsonl")
    figures = score("builders.jsonl", "allow_installs=true")
    assert figures["told before it"] >= 0.65
    assert figures["told by the first failure"] >= 0.75
    assert figures["the same, each trap counting once"] >= 0.55
    assert figures["given only another lesson"] <= 0.05
    assert figures["share of all calls advised elsewhere"] <= 0.01


def test_conversations_get_no_stray_advice(score):
    score("conversations.jsonl")
    figures = score("conversations.jsonl", "allow_installs=true")
    assert figures["given only another lesson"] <= 0.05
    assert figures["share of all calls advised elsewhere"] <= 0.003


def test_the_traps_of_a_monorepo(tmp_path):
    right = {True: [], False: []}
    for number, case in enumerate(trap_cases("traps")):
        run = Run(tmp_path / "root", repo=tmp_path, fingerprint=f"f{number}", learn=True)
        right[bool(case["advise"])].append(is_advised_rightly(run, case))
    report("traps advised; others left alone", [f"{sum(r)}/{len(r)}" for r in right.values()])
    assert sum(right[True]) >= 10
    assert all(right[False])


def seconds_to_end(run, tasks):
    """How long each task takes to end. The first is what a hook's new process pays."""
    times = []
    for calls in tasks:
        task = run.task("", agent="worker")
        for call in calls:
            observe(task, call)
        times.append(seconds(partial(task.finish, "", passed=True)))
    return times


@pytest.mark.parametrize("store", ["root", "url"])
def test_ending_a_task_costs_the_same_after_many(score, store, repo, request):
    if store == "url" and not programs():
        pytest.skip("PostgreSQL is not installed")
    root = request.getfixturevalue(store)
    lines = (RUNS / "builders.jsonl").read_text(encoding="utf-8").splitlines()
    tasks = [json.loads(line)["calls"] for line in lines]
    records = [
        record_of("", "", [step_of("", read_call(*call.values())) for call in calls], "/repo", 1)
        for calls in tasks[:200]
    ]
    costs = {}
    for count in (1000, 10_000):
        run = Run(root, repo=repo, fingerprint=f"f{count}", learn=True, capacity=1000)
        for start in range(0, count, len(records)):
            names = map(str, range(start, count))
            named = zip(records, names, strict=False)
            Memory(run._store).add([attrs.evolve(r, task=name, text=name) for r, name in named])
        seconds_to_end(run, tasks[200:220])  # These queue the recipes, which is done only once.
        rows = [in_new_process(seconds_to_end, run, tasks[n : n + 20]) for n in (220, 240, 260)]
        later = statistics.median(time for row in rows for time in row[1:])
        costs[count] = statistics.median(row[0] for row in rows), later
    first, later = (costs[10_000][n] / costs[1000][n] for n in (0, 1))
    report(
        f"ending a task after 10,000, against 1,000, in a {store}",
        f"{costs[10_000][1] * 1e3:.0f} ms, {later:.2f} x; "
        f"in a new process {costs[10_000][0] * 1e3:.0f} ms, {first:.2f} x",
    )
    assert max(first, later) <= 2
