"""Driving tasks through `observe`, for the tests and the benchmarks of advice and learning."""

import json
import re
from itertools import count

from swarmscribe import Skill
from swarmscribe.calls.call import read_call

from .support import DATA

MISSING = "ModuleNotFoundError: No module named 'shop'"
_numbers = count()


def loaded(name):
    return json.loads((DATA / "cases" / f"{name}.json").read_text(encoding="utf-8"))


def traceback(error=MISSING):
    return (
        f'Traceback (most recent call last):\n  File "/repo/a.py", line 3, in <module>\n{error}\n'
    )


def shell(command, result="", error=False):
    return {"tool": "shell", "args": {"command": command}, "result": result, "error": error}


def observe(task, call):
    return task.observe(call["tool"], call["args"], call["result"], error=call.get("error"))


def play(run, calls, text=None, **options):
    """One task that makes these calls and passes. Returns the advice on each."""
    with run.task(text or f"Job {next(_numbers)}", agent="worker", **options) as task:
        advice = [observe(task, call) for call in calls]
        task.finish("", passed=True)
    return advice


def fixing(name, way="PYTHONPATH=src pytest {test}", error=MISSING):
    """The calls of a task whose tests fail, and then pass when they are run another way."""
    test = f"tests/test_{name}.py"
    later = [shell(command, "1 passed") for command in way.format(test=test).split(" ;; ")]
    return [shell(f"pytest {test}", traceback(error), error=True), *later]


def recipes(entries):
    return [entry for entry in entries if "learned-routine" not in entry.tags]


def taught(run, episode):
    """Play an episode's tasks, and give the advice that a later task gets."""
    for calls in episode["runs"]:
        play(run, calls)
    run.library.curate()
    return play(run, [episode["later"]])[0]


def advice_counts(run, cases):
    """Store each group's first lesson. Count the errors that get theirs, and unrelated advice."""

    def names(error):
        return play(run, [shell(error["command"], error["output"], error=True)])[0].names

    stored = []
    for group in cases["same"]:
        run.scribe.write(Skill(proposed_by="worker", **group["lessons"][0]))
        stored += [(run.library.curate().changes[0].name, group["errors"])]
    fitting = [name in names(error) for name, errors in stored for error in errors]
    unrelated = [bool(names(error)) for error in cases["unrelated_errors"]]
    return sum(fitting), len(fitting), sum(unrelated), len(unrelated)


def trap_cases(name):
    lines = (DATA / "cases" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def is_advised_rightly(run, case):
    """Play a trap's tasks, and check what the last one is told at its first failure."""
    text = json.dumps(case["tasks"])
    top = run.settings.repo.as_posix()
    *earlier, last = json.loads(re.sub(r"(?<![\w~.])/repo\b|(?<=\\[nt])/repo\b", top, text))
    for calls in earlier:
        play(run, calls)
        run.library.curate()
    told = [advice.text if advice.names else "" for advice in play(run, last)]
    if not case["advise"]:
        return not any(told)
    read = (read_call(c["tool"], c["args"], c["result"], c["error"]) for c in last)
    first = next(text for text, call in zip(told, read, strict=True) if call.errors)
    return case["advise"] in first and not any(word in first for word in case.get("never", ()))
