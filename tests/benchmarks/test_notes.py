"""Standing notes: what real runs are told, how soon their trial decides, and what they cost."""

import json
import math
import random
import re
import runpy
import statistics
from collections import Counter, defaultdict
from functools import partial
from itertools import pairwise

import attrs
import pytest

from swarmscribe.fixes.records import Memory
from swarmscribe.trials.betting import Bets, TrialVerdict, play_losses

from ..cluster import programs
from ..noting import REMEDY, do, learner, trap, wander
from ..recovering import unaided
from ..support import git, python, write
from .conftest import CORPUS
from .measure import in_new_process, medians, report, seconds
from .test_scale import copies

RUNS = CORPUS.parent / "runs"
START = """import sys, swarmscribe
root, repo, trials, text, notes = sys.argv[1:]
options = {"trials": trials == "True", "standing_notes": notes == "on"}
run = swarmscribe.Run(root, repo=repo, fingerprint="fp", learn=True, **options)
assert bool(run.task(text, agent="a").briefing.standing_notes) == (notes == "on")
"""


@pytest.fixture
def sections(tmp_path):
    if not RUNS.is_dir():
        pytest.skip("the real runs, ../shared/runs, are not beside this checkout")

    def sections(name):
        """By repository, the section that each task was given."""
        replay, found = runpy.run_path(str(RUNS / "score.py"))["replay"], defaultdict(list)
        for record, prompt, _ in replay(RUNS / name, tmp_path, allow_installs=True):
            section = prompt.partition("\n\n")[0] if prompt.startswith("## What") else ""
            found[record["repo"]].append(section)
        changes = sum(a != b for given in found.values() for a, b in pairwise(given))
        tasks = sum(map(len, found.values()))
        report(f"changes of the section in {name}", f"{changes} in {tasks} tasks")
        assert max(len(section) for given in found.values() for section in given) <= 1200
        assert changes <= tasks / 5
        return found

    return sections


def test_the_conversations_end_with_their_projects_commands(sections):
    [given] = sections("conversations.jsonl").values()
    report("the last section of the conversations", given[-1])
    assert all(f"`mise run {job}`" in given[-1] for job in ("test", "lint", "fmt"))
    commands = re.findall("`(.+?)`", given[-1])
    assert all(re.match(r"mise run |go test <path>|go build \./\.\.\.$", one) for one in commands)


def test_tasks_are_told_their_projects_test_runner(sections):
    found = sections("runs.jsonl")
    for repo, runner in (("django__django", "runtests.py"), ("sympy__sympy", "bin/test")):
        told = [runner in section for section in found[repo][5:]]
        report(f"tasks of {repo} that were told {runner}", f"{sum(told)} of {len(told)}")
        assert statistics.mean(told) >= 0.9


def test_the_section_of_the_builders_changes_seldom(sections):
    sections("builders.jsonl")


@pytest.mark.parametrize("calls", [1, 3])
def test_tasks_that_a_verdict_needs(tmp_path, calls):
    """The tasks are counted from the first, before the lesson has been learned."""
    needed = []
    for seed in range(41):
        luck, run = (
            random.Random(seed),
            learner(tmp_path / str(seed), tmp_path, trials=True, seed=seed),
        )
        for number in range(1, 201):
            wander(run, number, luck, untold=0.6, told=0.2, calls=calls)
            if found := [change.action for change in run.end_wave(number).verdicts]:
                break
        needed.append(number if found == ["speeds_recovery"] else math.inf)
    median, most = statistics.median(needed), sorted(needed)[36]
    report(
        f"a note that cuts an error of {calls} calls from 60% to 20%",
        f"median {median} tasks, 90% within {most}",
    )
    assert median <= 50


@pytest.mark.parametrize("drifts", [False, True])
def test_a_note_that_changes_nothing(drifts):
    luck, verdicts = random.Random(drifts), Counter()
    for _ in range(1000):
        bets = Bets()
        for number in range(500):
            meets = luck.random() < (number / 500 if drifts else 0.6)
            bets = play_losses(bets, luck.random() < 0.5, 0.5, unaided(luck) * meets)
            if bets.verdict:
                break
        verdicts[bets.verdict] += 1
    shares = {v.value: verdicts[v] / 1000 for v in (TrialVerdict.HELPS, TrialVerdict.HARMS)}
    report(f"verdicts on a note that changes nothing, {drifts=}", shares)
    assert max(shares.values()) <= 0.05


@pytest.mark.parametrize(("trials", "told"), [(True, 0.2), (True, 0.0), (False, 0.0)])
def test_a_note_that_works_still_stands_after_500_tasks(tmp_path, trials, told):
    kept = []
    for seed in range(5):
        luck, run = (
            random.Random(seed),
            learner(tmp_path / str(seed), tmp_path, trials=trials, seed=seed),
        )
        for number in range(550):
            wander(run, number, luck, untold=0.6, told=told)
            if number % 10 == 9:
                run.end_wave(number)
        prompt = learner(tmp_path / str(seed), tmp_path).task("Look", agent="a").prompt
        has_lapsed = any(change.action == "lapsed" for change in run.library.log())
        kept.append("often fail" in prompt and REMEDY in prompt and not has_lapsed)
    report(f"notes that stand after 500 tasks, {trials=}, {told=}", f"{sum(kept)} of {len(kept)}")
    assert all(kept)


def seconds_to_start(runs, texts):
    """For each run, the seconds for each text. The runs take turns to go first."""
    times = [[] for _ in runs]
    for number, text in enumerate(texts):
        for place in sorted(range(len(runs)), reverse=number % 2 == 1):
            times[place].append(seconds(partial(runs[place].task, text, agent="a")))
    return times


@pytest.mark.parametrize("trials", [False, True])
@pytest.mark.parametrize("store", ["root", "url"])
def test_starting_a_task(corpus, tasks, store, trials, repo, tmp_path, request):
    if store == "url" and not programs():
        pytest.skip("PostgreSQL is not installed")
    root = request.getfixturevalue(store)
    write(repo / "Makefile", "lint:\n\ttrue\nbuild:\n\ttrue\n")
    write(repo / "AGENTS.md", "Keep each change small.\n" * 200)
    git(repo, "add", "--all")
    for name, text in copies(corpus, 1000):
        write(tmp_path / "skills" / name / "SKILL.md", f"{text}\n{name}")
    run = learner(root, repo, trials=trials)
    run.library.import_from(tmp_path / "skills")
    trap(learner(root, repo))
    do(run, "npm ci", "make build", "make lint", "ruff format .", "mypy src")
    records = Memory(run._store).latest(6)
    Memory(run._store).add(
        [attrs.evolve(records[n % len(records)], task=str(n), text=str(n)) for n in range(10_000)]
    )
    assert len(learner(root, repo).task("Look", agent="a").briefing.names) >= 6
    runs = [run, learner(root, repo, trials=trials, standing_notes=False)]
    texts = [task["task"] for task in tasks]
    short = [" ".join(text.split()[:8]) for text in texts]
    ratios = {}
    for size, some in (("long", texts), ("short", short)):
        on, off = in_new_process(seconds_to_start, runs, some)
        ratios[size] = statistics.median(on[10:]) / statistics.median(off[10:])

    def start(notes):
        python(START, root, repo, trials, texts[0], notes, check=True)

    times = medians(7, on=partial(start, "on"), off=partial(start, "off"))
    ratios["new process"] = times["on"] / times["off"]
    shown = json.dumps({name: round(ratio, 2) for name, ratio in ratios.items()})
    report(f"starting a task in a {store}, {trials=}, against no section", shown)
    assert max(ratios.values()) <= 1.5
