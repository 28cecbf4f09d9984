"""Simulated agents that read their standing notes, for the tests and the benchmarks."""

from itertools import count

from swarmscribe import Run

from .observing import MISSING, observe, play, shell, traceback

REMEDY = "PYTHONPATH=src"
_names = count()


def learner(root, repo, **options):
    return Run(root, repo=repo, fingerprint="fp", learn=True, **options)


def do(run, *commands, times=3):
    """Tasks that run these commands, each curated before the next.

    A command is a text that passes, or the arguments of `shell`. `{n}` is a task's own name.
    """
    for _ in range(times):
        name = f"part{'abcdefghij'[(number := next(_names)) % 10]}{number}"
        given = [(one, "3 passed") if isinstance(one, str) else one for one in commands]
        play(run, [shell(text.replace("{n}", name), *rest) for text, *rest in given])
        run.library.curate()


def trap(run, times=3, error=MISSING, remedy=f"{REMEDY} pytest tests/test_{{n}}.py"):
    do(run, ("pytest tests/test_{n}.py", traceback(error), True), remedy, times=times)


def notes(run, text="Tidy up", **options):
    """The lines of the section, in a task that never ends and so is not counted."""
    return run.task(text, agent="reader", **options).briefing.standing_notes.splitlines()[2:]


def wander(run, number, luck, untold, told, calls=1, passes=0.7):
    """One task that meets the error with the chance `told` if its prompt has the remedy.

    Gives whether it was told.
    """
    with run.task(f"Job {number}", agent="a", id=f"job-{number}") as task:
        is_told, test = REMEDY in task.prompt, f"pytest tests/test_{number}.py"
        if luck.random() < (told if is_told else untold):
            observe(task, shell(test, traceback(), error=True))
            for look in range(calls - 1):
                observe(task, shell(f"ls folder{look}", "a.py"))
            observe(task, shell(f"{REMEDY} {test}", "3 passed"))
        elif is_told or untold:
            observe(task, shell(f"{REMEDY} {test}", "3 passed"))
        else:  # The cause is gone.
            observe(task, shell(test, "3 passed"))
        task.finish("", passed=luck.random() < passes)
    return is_told
