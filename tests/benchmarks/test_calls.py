"""How well, and how quickly, a tool call is read."""

import json
import re
from itertools import count

import pytest

from swarmscribe import Run
from swarmscribe.calls.call import read_call

from ..observing import loaded
from .measure import medians, report
from .test_reflex_runs import RUNS, recorded

CALLS = {
    "a path in a command": lambda size: ("shell", {"command": "touch " + "/a" * size}, "", False),
    "a path in an error": lambda size: ("shell", {"command": "make"}, f"{'/a' * size}: no", True),
    "an edited path": lambda size: ("Edit", {"file_path": "/a" * size}, "ok", False),
    "a script": lambda size: (
        "shell",
        {"command": "cd a; A=$A:a; make | tail\n" * (size // 10)},
        "",
        False,
    ),
    "nested quotes": lambda size: ("shell", {"command": 'a "$(' * (size // 2)}, "", False),
}


@pytest.mark.parametrize("kind", CALLS)
def test_time_is_in_proportion_to_size(tmp_path, kind):
    task, numbers = Run(tmp_path, repo=tmp_path, learn=True).task("Work", agent="a"), count()

    def observe(size):
        *call, error = CALLS[kind](size + 10 * next(numbers))  # No cache has seen this size.
        task.observe(*call, error=error)

    times = medians(5, small=lambda: observe(5_000), large=lambda: observe(20_000))
    growth = times["large"] / times["small"]
    report(f"{kind}, four times as long", f"{growth:.1f} times, {times['large'] * 1e3:.1f} ms")
    assert growth < 10  # A cost that grows with the square would be 16.


def test_the_errors_of_labelled_traps_are_found():
    runs = recorded("builders") + recorded("conversations")
    traps, found = json.loads(RUNS.with_name("traps.json").read_text()), []
    for run in runs:
        signs = [trap["failure"] for trap in traps if run["repo"] in trap["repos"]]
        for call in run["calls"]:
            for sign in (sign for sign in signs if re.search(sign, call["result"])):
                errors = read_call(call["tool"], call["args"], call["result"], call["error"]).errors
                found.append(any(re.search(sign, error.line) for error in errors))
    report("calls that show a trap, and have its error", f"{sum(found)} of {len(found)}")
    assert sum(found) >= 0.9 * len(found)


def test_the_outcomes_of_the_second_set_of_calls():
    cases = loaded("calls-unseen")["calls"]
    right = sum(
        read_call("shell", {"command": c["command"]}, c["output"], c["error"]).outcome
        == c["outcome"]
        for c in cases
    )
    report("calls whose outcome is as labelled", f"{right} of {len(cases)}")
    assert right >= 0.9 * len(cases)
