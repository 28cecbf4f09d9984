"""The reflex on recorded runs of a coding agent."""

import json
import re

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
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|2>/dev/null|2>&1""")


@pytest.fixture(scope="module")
def runs():
    if not RUNS.is_file():
        pytest.skip("the recorded runs, ../shared/runs, are not beside this checkout")
    with RUNS.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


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
