"""In a real terminal, on a real repository."""

import json
import shutil
import sys

import pexpect
import pytest
from click.testing import CliRunner

from swarmscribe.cli.main import cli

from ..comprehension.conftest import commit, rows, shop  # noqa: F401
from ..support import DATA, write

MODEL = """import json, sys
if "Score a developer" in sys.stdin.read():
    print(json.dumps({"scores": [2, 2], "confidence": 5}))
else:
    print(json.dumps([{"question": f"On {d}?", "dimension": d} for d in ("FLOW", "PREDICTION")]))
"""


@pytest.fixture
def repo_with_change(shop):  # noqa: F811
    return shop


def terminal(repo, *arguments, says=(), exit_code=0):
    command = ["-m", "swarmscribe", "comprehend", *arguments]
    child = pexpect.spawn(sys.executable, command, cwd=repo, encoding="utf-8", timeout=60)
    child.delaybeforesend, seen = None, ""
    for prompt, reply in says:
        child.expect(f"{prompt}[^\n]*: $")
        seen += child.before
        child.sendintr() if reply is None else child.sendline(reply)
    seen += child.read()
    child.close()
    assert child.exitstatus == exit_code, seen
    return seen


ANSWERS = [
    ("Answer 1", "It floors"),
    ("Answer 2", "No debts"),
    ("How sure", "9"),
    ("How sure", "4"),
]


@pytest.mark.parametrize("with_model", [True, False])
def test_the_gate_and_then_a_recall(repo_with_change, tmp_path, with_model):
    repo = repo_with_change
    model = [
        "--model-command",
        f"{sys.executable} {write(tmp_path / 'model.py', MODEL)}",
    ] * with_model
    says = ANSWERS + [("Score yourself", "2")] * (0 if with_model else 2)
    seen = terminal(repo, "--plan", "0004", *model, says=says)
    assert f"PASS DCI=4/4 evaluator_conf={5 if with_model else 'n/a'}" in seen
    assert ("self-scored" in seen, "On FLOW?" in seen) == (not with_model, with_model)
    commit(repo, {}, "plan=0004")
    seen = terminal(repo, "recall", *model, says=[("Which one", "1"), *says])
    assert (
        seen.index("1. plan=0004 evaluation_id=ev-") < seen.index("No debts") < seen.index("max(0")
    )
    assert [row.count("outcome=PASS") for row in rows(repo)] == [1, 1]


@pytest.mark.parametrize("step", range(5))
def test_ctrl_c_at_any_prompt_leaves_no_file(repo_with_change, step):
    says = [*ANSWERS, ("Score yourself", "2")]
    terminal(
        repo_with_change, "--plan", "1", says=[*says[:step], (says[step][0], None)], exit_code=1
    )
    assert not (repo_with_change / ".context").exists()


def run(repo, *arguments, input=None, exit_code=0):
    result = CliRunner().invoke(cli, ["comprehend", "--repo", str(repo), *arguments], input=input)
    assert result.exit_code == exit_code, result.output
    return result


@pytest.mark.parametrize("before", ["", "a\n", "a\nb\n", "a\nb\n3\n", "a\nb\n3\n0\n0\n"])
def test_a_skip_works_at_any_prompt(repo_with_change, before):
    assert "=SKIPPED" in run(repo_with_change, input=f"{before}Skip Comprehension\n").stdout
    assert len(rows(repo_with_change)) == 1


def test_a_fail_exits_3_after_one_hint(repo_with_change):
    result = run(repo_with_change, input="a\nb\n3\n0\n0\na\nb\n0\n0\n", exit_code=3)
    assert result.stdout.count("Hint:") == 1


def test_stats_read_both_shapes_and_only_a_malformed_row_can_be_repaired(repo):
    good = "2026-01-02T03:04:05.000Z mode=LIGHT DCI=2/4 evaluator_conf=4 outcome=FAIL user_conf=5"
    old = "2026-01-01T00:00:00Z mode=DEEP DCI=8/8 conf=4 outcome=PASS"
    again = "2026-02-01 | plan=0004 | type=dci1 | src=stored | retry=0 | user_conf=2"
    again += " | evaluator_conf=n/a | DCI=2/4 | outcome=FAIL"
    text = "\r\n".join(
        ["\ufeff# comprehension telemetry", good, good.replace("2/4", "2/5"), old, again]
    )
    log = write(repo / ".context/comprehension-log.md", text)
    write(
        repo / ".context/comprehension/0004/res-1.md",
        "plan: 0004\ndci: 8/8\noutcome: PASS\ndate: 2026-01-01",
    )
    result = run(repo, "stats", "--json")
    assert "line 3 of the log" in result.stderr
    figures = {"pass_rate": 0.5, "mean_calibration_gap": 2, "retention": 0.5}
    assert figures.items() <= json.loads(result.stdout).items()
    assert "not a malformed row" in run(repo, "repair", "2", good, exit_code=1).stderr
    assert "malformed too" in run(repo, "repair", "3", "nonsense", exit_code=1).stderr
    run(repo, "repair", "3", good)
    assert log.read_bytes() == text.replace("2/5", "2/4").encode()


def test_stats_count_a_verdict_that_has_no_score(repo):
    shutil.copytree(DATA / "cases/field/unscored-log-row", repo, dirs_exist_ok=True)
    result = run(repo, "stats", "--json")
    figures = {"evaluations": 2, "skipped": 0, "pass_rate": 0.5, "recalls": 1}
    assert figures.items() <= json.loads(result.stdout).items()
    assert result.stderr == ""


def test_records_and_plans_are_listed_and_one_is_recalled_by_its_number(repo):
    write(repo / "plan/complete/0005-fees.md", "## Goal\nTake one fee.")
    record = "plan: 0004\nevaluation_id: ev-1\ndci: 2/4\noutcome: FAIL\ndate: 2026-01-01"
    write(repo / ".context/comprehension/ev-1.md", record)
    write(repo / ".context/comprehension/ev-2.md", record.replace("date", "day"))
    result = run(repo, "recall", input="2\n" + "a\n" * 4 + "3\n" + "2\n" * 4)
    assert result.stdout.splitlines()[:2] == [
        "1. plan=0004 evaluation_id=ev-1 research_id=n/a outcome=FAIL date=2026-01-01",
        "2. plan=0005 evaluation_id=n/a research_id=n/a outcome=n/a date=n/a",
    ]
    assert "ev-2.md cannot be read: it has no date" in result.stderr
    assert "plan=0005 | type=dci1 | src=reconstructed" in rows(repo)[0]
    assert "pass rate: n/a\nmean calibration gap: n/a\nrecalls: 1\n" in run(repo, "stats").stdout
