"""Simulated skills: how often the trials are right, how soon, and what they cost."""

import json
import math
import os
import random
import shutil
import statistics
from collections import Counter
from itertools import count

import pytest

from swarmscribe import Run
from swarmscribe.trials.betting import Bets, TrialVerdict, Turn, play, play_cancellations

from ..support import TSC, block, python
from .measure import medians, report, seconds

TASKS, WAVE, SKILLS, THROUGH_API = 300, 20, 2000, 10


def drifting(number):
    return 0.5 - 0.35 * math.cos(math.pi * number / TASKS)


# Each has its base rate by task number, its effect, and whether it saves time.
ROWS = {
    "+25 from 50%": (lambda _: 0.5, 0.25, False),
    "+25 from 15%": (lambda _: 0.15, 0.25, False),
    "-25 from 50%": (lambda _: 0.5, -0.25, False),
    "-25 from 90%": (lambda _: 0.9, -0.25, False),
    "none at 50%": (lambda _: 0.5, 0, False),
    "none at 20%": (lambda _: 0.2, 0, False),
    "none, drifting": (drifting, 0, False),
    "none, only faster": (lambda _: 0.5, 0, True),
}
STATUSES = {
    TrialVerdict.HELPS: "proven",
    TrialVerdict.HARMS: "quarantined",
    TrialVerdict.ROTTED: "quarantined",
}


def decided(luck, base, effect, tasks=TASKS, *, proven=False, bets=Bets()):  # noqa: B008
    """The decision code's verdict and the tasks that it took."""
    chance = 0.9 if proven else 0.5
    for number in range(tasks):
        offered = luck.random() < chance
        passed = luck.random() < base(number) + effect * offered
        bets = play(bets, Turn(offered, chance, proven, passed))
        if bets.verdict:
            return STATUSES[bets.verdict], number + 1
    return "undecided", math.inf


def win_rate_rule(luck, base, effect, tasks=TASKS):
    wins = 0
    for uses in range(1, tasks + 1):
        wins += luck.random() < base(uses) + effect
        if uses >= 10 and wins < 0.3 * uses:
            return True
    return False


def new_run(root, seed):
    run = Run(root, fingerprint="fp", trials=True, seed=seed)
    run.scribe.propose(proposed_by="a", trigger=TSC[0], body=TSC[1])
    run.library.curate()
    return run


def through_api(run, luck, base, effect, faster=False, tasks=TASKS, until=("quarantined",)):
    """Tasks overlap, and finish in the order of their simulated ends; each wave is a look."""
    running, prefix = [], luck.random()
    for number in range(tasks):
        task = run.task(TSC[0], agent="a", id=f"{prefix}-{number}")
        offered = bool(task.briefing.names)
        passed = luck.random() < base(number) + effect * offered
        duration = luck.uniform(10, 30) * (1 if passed else 3) * (0.3 if faster and offered else 1)
        running.append((number + duration, number, passed, task))
        running.sort(reverse=True)
        while running and (running[-1][0] <= number or number == tasks - 1):
            _, _, passed, task = running.pop()
            task.finish("", passed=passed)
        if number % WAVE == WAVE - 1:
            run.end_wave(number // WAVE, curate=False)
            if run.library.entries()[0].status in until:
                break
    for _, _, passed, task in running:
        task.finish("", passed=passed)
    return run.library.entries()[0].status.value, number + 1


def at_most(share, runs):
    """`share`, within sampling error."""
    return share * runs + 2.33 * math.sqrt(runs * share * (1 - share))


@pytest.mark.parametrize("row", ROWS)
def test_verdicts(row, tmp_path):
    base, effect, faster = ROWS[row]
    luck = random.Random(row)
    results = [decided(luck, base, effect) for _ in range(SKILLS)]
    found = Counter(status for status, _ in results)
    naive = sum(win_rate_rule(luck, base, effect) for _ in range(SKILLS))
    real = Counter(
        through_api(new_run(tmp_path / str(n), n), luck, base, effect, faster)[0]
        for n in range(THROUGH_API)
    )
    report(
        f"simulated, {row}",
        f"proven {found['proven'] / SKILLS:.1%}, quarantined {found['quarantined'] / SKILLS:.1%}, "
        f"median tasks {statistics.median(tasks for _, tasks in results)}; through the API "
        f"{dict(real)}; the win-rate rule quarantines {naive / SKILLS:.1%}",
    )
    for tally, runs in ((found, SKILLS), (real, THROUGH_API)):
        if effect:
            right, wrong = ("proven", "quarantined")[:: 1 if effect > 0 else -1]
            assert runs - tally[right] <= (0.1 * runs if runs == SKILLS else at_most(0.1, runs))
            assert tally[wrong] <= 0.01 * runs
        else:
            assert max(tally["proven"], tally["quarantined"]) <= at_most(0.05, runs)


@pytest.mark.parametrize("points", [10, 15, 25, 40])
def test_tasks_that_a_verdict_needs(points):
    luck = random.Random(points)
    needed = sorted(decided(luck, lambda _: 0.5, points / 100, 5000)[1] for _ in range(500))
    report(f"simulated, {points} points", f"median {needed[250]} tasks, 90% within {needed[450]}")
    assert needed[450] < 5000


@pytest.mark.parametrize(
    ("row", "base", "effect", "tasks"),
    [("-25", lambda _: 0.5, -0.25, 4000), ("neutral under drift", drifting, 0, 1000)],
)
def test_rot(row, base, effect, tasks, tmp_path):
    luck, delays, real = random.Random(row), [], []
    for _ in range(500):
        good = Bets()
        for _ in range(TASKS):  # Past wins, which must not hide what follows.
            offered = luck.random() < 0.9
            good = play(good, Turn(offered, 0.9, True, luck.random() < 0.5 + offered / 4))
        delays.append(decided(luck, base, effect, tasks, proven=True, bets=good)[1])
    for n in range(THROUGH_API):
        run = new_run(tmp_path / str(n), n)
        assert through_api(run, luck, lambda _: 0.3, 0.5, until=("proven",))[0] == "proven"
        status, taken = through_api(run, luck, base, effect, tasks=tasks)
        real += [taken] * (status == "quarantined")
    delays.sort()
    alarms = sum(delay <= tasks for delay in delays) / len(delays)
    naive = sum(
        win_rate_rule(luck, lambda n: 0.75 if n < TASKS else base(n) + effect, 0, TASKS + tasks)
        for _ in delays
    )
    report(
        f"simulated, proven then {row}",
        f"{alarms:.1%} caught within {tasks} tasks, median {delays[250]}, 90% within "
        f"{delays[450]}; through the API after {sorted(real)}; the win-rate rule {naive / 500:.1%}",
    )
    assert alarms >= 0.95 if effect else alarms <= 0.05
    assert len(real) >= 9 if effect else len(real) <= at_most(0.05, THROUGH_API)


def stop_hook(root):
    event = {"hook_event_name": "Stop", "last_assistant_message": block(*TSC)}
    program = "from swarmscribe.__main__ import main; main()"
    env = os.environ | {"SWARMSCRIBE_FINGERPRINT": "fp"}
    done = python(program, "hook", "--trials", "--root", root, input=json.dumps(event), env=env)
    assert done.stderr == ""


def test_overhead_does_not_grow_with_the_evidence(corpus, tasks, tmp_path):
    luck, numbers = random.Random(0), count()
    large = Run(tmp_path / "source", fingerprint="fp", trials=True, seed=0)
    large.library.import_from(corpus / "skills", trial=True)
    texts = [task["task"] for task in tasks]

    def work(run, many, choices=texts):
        for _ in range(many):
            with run.task(choices[next(numbers) % len(choices)], agent="a") as task:
                task.finish("", passed=luck.random() < 0.5, cost_usd=0.1)

    report(
        "a task with a new text",
        f"{seconds(lambda: work(large, len(texts))) / len(texts) * 1e3:.1f} ms",
    )
    work(large, 10_000 - len(texts))
    large.end_wave(0)
    shutil.copytree(tmp_path / "source", tmp_path / "small")
    small = Run(tmp_path / "small", fingerprint="fp", trials=True, seed=0)
    work(large, 90_000, sorted(texts, key=len)[:120])
    shutil.copytree(
        tmp_path / "source", tmp_path / "hook", ignore=shutil.ignore_patterns("evidence-*")
    )
    stop = seconds(lambda: stop_hook(tmp_path / "hook"))
    report("a Stop hook, with 100,000 tasks of unread evidence", f"{stop:.1f} s")
    catching_up = seconds(lambda: large.end_wave(0))
    # A copy too, so that neither has an index that was built in this process's older memory.
    shutil.copytree(tmp_path / "source", tmp_path / "large")
    large = Run(tmp_path / "large", fingerprint="fp", trials=True, seed=0)
    small.end_wave(0), large.end_wave(0)
    each = medians(9, small=lambda: work(small, len(texts)), large=lambda: work(large, len(texts)))
    waves = {small: [], large: []}
    for number in range(1, 16):
        for run, times in waves.items():
            work(run, 50)
            times.append(seconds(lambda run=run, number=number: run.end_wave(number)))
    wave_small, wave_large = map(statistics.median, waves.values())
    fresh = "import sys, swarmscribe; swarmscribe.Run(sys.argv[1], fingerprint='fp').end_wave(0)"
    cold = medians(
        7, **{size: lambda size=size: python(fresh, tmp_path / size, check=True) for size in each}
    )
    growth = each["large"] / each["small"], wave_large / wave_small, cold["large"] / cold["small"]
    report("end_wave after 50 tasks", f"{wave_large * 1000:.0f} ms")
    report("end_wave after 90,000 tasks", f"{catching_up:.1f} s")
    report("at 10 times the tasks: task, end_wave, in a new process", [round(g, 2) for g in growth])
    assert max(growth) < 1.6


def held_after(luck, base, extra, tasks, proven):
    """The tasks until a skill that adds `extra` to the share that is cancelled is put on hold."""
    bets, chance = Bets(), 0.9 if proven else 0.5
    for number in range(tasks):
        offered = luck.random() < chance
        cancelled = luck.random() < base + extra * offered
        bets = play_cancellations(bets, Turn(offered, chance, proven, None, cancelled))
        if bets.verdict in (TrialVerdict.HARMS, TrialVerdict.ROTTED):
            return number + 1
    return math.inf


@pytest.mark.parametrize("proven", [False, True])
@pytest.mark.parametrize(("base", "extra"), [(0, 0.5), (0, 0.2), (0.75, 0)])
def test_holds(base, extra, proven):
    luck = random.Random(1)
    after = [held_after(luck, base, extra, 1000, proven) for _ in range(500)]
    held = sum(map(math.isfinite, after)) / len(after)
    report(
        f"cancelled {base} + {extra}, {proven=}",
        f"{held:.1%} held, median {statistics.median(after)}",
    )
    assert held >= 0.9 if extra else held <= (0.05 if proven else 0.01)
