"""The reflex on recorded runs of a coding agent."""

import json
import re
from itertools import count

import pytest

from swarmscribe.reflex import Reflex, is_read_only

from .conftest import CORPUS
from .measure import report

RUNS = CORPUS.parent / "runs/runs.jsonl"

# A label that owes nothing to the code under test. Quoted text is taken out before it is applied.
_READER = (
    r"(?:ls|cat|head|tail|wc|grep|nl|find|pwd|cd|echo|which|cut|uniq|od|sed -n|xargs grep"
    r"|sort(?! -o)|git (?:status|diff|log|show))\b(?:(?!-exec|-delete)[^;&|<>\n$`])*"
)
_READING = re.compile(rf"{_READER}(?:(?:&&|\|\|?|;|\n)\s*{_READER})*")
_LEFT_OUT = re.compile(r"\b(?:git|gh|cat|grep|rg|sed|head|tail|ls|find|wc)\b")
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|2>/dev/null|2>&1""")


@pytest.fixture(scope="module")
def runs():
    return recorded("runs")


def is_flagged(run):
    reflex = Reflex()
    return any(
        reflex.observe(call["tool"], call["args"], call["result"], error=call["error"]).level
        == "trigger"
        for call in run["calls"]
    )


def share(what, flags):
    report(what, f"{sum(flags)} of {len(flags)} ({sum(flags) / len(flags):.1%})")
    return sum(flags) / len(flags)


def test_it_flags_7_percent_of_failed_runs_and_at_most_2_percent_of_passed_ones(runs):
    failed = share("failed runs flagged", [is_flagged(run) for run in runs if not run["passed"]])
    passed = share("passed runs flagged", [is_flagged(run) for run in runs if run["passed"]])
    assert failed >= 0.07
    assert passed <= 0.02


def test_real_read_only_commands_are_accepted(runs):
    commands = [call["args"]["command"] for run in runs for call in run["calls"]]
    reading = [command for command in commands if _READING.fullmatch(_QUOTED.sub("", command))]
    assert share("read-only commands refused", [not is_read_only(c) for c in reading]) <= 0.02


def recorded(name):
    if not (file := RUNS.with_name(f"{name}.jsonl")).is_file():
        pytest.skip("the recorded runs, ../shared/runs, are not beside this checkout")
    with file.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def filled(call, number):
    """These sets leave out what calls read and wrote, which would make different calls alike."""
    command = call["args"].get("command")
    if call["result"] or call["error"] or not (command is None or _LEFT_OUT.search(command)):
        return call
    args = call["args"] | ({} if command else {"left_out": number})
    return call | {"args": args, "result": f"left out #{number}"}


@pytest.mark.parametrize("name", ["builders", "conversations"])
def test_few_other_runs_are_flagged(name):
    runs = [{"calls": list(map(filled, run["calls"], count()))} for run in recorded(name)]
    assert share(f"{name} flagged", list(map(is_flagged, runs))) <= 0.03
