"""Simulated agents that meet an error, for the tests and the benchmarks of recovery."""

from collections import defaultdict
from itertools import count

from swarmscribe import Run

from .observing import MISSING, observe, shell, traceback

LESSON = (MISSING, "Run the tests with PYTHONPATH=src.")
# The shares of recorded agents that needed 1 to 6 calls to get past an error.
SHARES = (20, 29, 13, 4, 2, 5)
_numbers = defaultdict(count)
"""By root, so that a test has the same coins whichever tests ran before it."""


def run_with(root, *lessons, **options):
    run = Run(root, repo=root.parent, fingerprint="fp", **{"trials": True, "seed": 1} | options)
    for trigger, body in lessons or [LESSON]:
        run.scribe.propose(proposed_by="a", trigger=trigger, body=body)
    return run, *(change.name for change in run.library.curate().changes)


def unaided(luck):
    return luck.choices(range(1, 7), SHARES)[0]


def advised(luck, offered):
    """The calls of an agent that follows good advice 4 times in 5."""
    return 1 if offered and luck.random() < 0.8 else unaided(luck)


def meet(task, calls, error=MISSING):
    """Fail, and get past that in `calls(offered)` calls, or never for None. Gives `offered`."""
    offered = bool(observe(task, shell("pytest", traceback(error), error=True)).names)
    if (needed := calls(offered)) is not None:
        for number in range(needed - 1):
            observe(task, shell(f"ls folder{number}", "a.py"))
        observe(task, shell("PYTHONPATH=src pytest", "3 passed"))
    return offered


def struggle(run, tasks, calls, passed=lambda offered: True, error=MISSING):
    """Tasks that are briefed on nothing, and that each meet the error. Gives their arms."""
    arms, numbers = [], _numbers[repr(run.library)]
    for _ in range(tasks):
        with run.task("Tidy up", agent="a", id=f"struggle-{next(numbers)}") as task:
            arms.append(meet(task, calls, error))
            task.finish("", passed=passed(arms[-1]))
    return arms
