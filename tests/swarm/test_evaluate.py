"""Running a user's tasks with and without an entry."""

import threading

import pytest

from swarmscribe import Library, NotFoundError

from ..curation.test_tidying import put
from ..observing import fixing, observe
from ..support import SLOW, TSC, block, files_under
from .test_arms import TWIN

TASKS = [f"Job {number}" for number in range(30)]


def number(task):
    return int(task.text.split()[1])


def fixes_eight(task):
    return number(task) >= 8 or TSC[1] in task.prompt


@pytest.mark.parametrize("workers", [1, 4])
def test_a_skill_that_fixes_8_of_30_is_decided_in_one_round(library, name, workers):
    told = []
    found = library.evaluate(
        name, TASKS, fixes_eight, workers=workers, progress=lambda *a: told.append(a)
    )
    assert (found.verdict, found.rounds, found.worse) == ("helps", 1, 0)
    assert 0 < found.effect.low < found.effect.estimate < found.effect.high
    assert found.runs <= 60
    assert told[0] == (2, 300)
    assert [(c.action, c.why[:5]) for c in library.log()[1:]] == [("evaluated", "helps")]
    assert library.get(name).status == "trial"


@pytest.mark.parametrize(("helps", "status"), [(True, "proven"), (False, "quarantined")])
def test_the_status_changes_if_asked_and_undo_reverses_that(library, name, helps, status):
    library.evaluate(name, TASKS, lambda task: bool(task.briefing.names) == helps, apply=True)
    assert library.get(name).status == status
    library.undo()
    assert library.get(name).status == "trial"


def test_an_undecided_one_says_so_and_uses_its_rounds_in_random_order(library, name):
    runs = []

    def runner(task):
        runs.append((task.text, bool(task.briefing.names)))
        task.finish("", passed=True, cost_usd=(1 + number(task)) / (2 if runs[-1][1] else 1))

    found = library.evaluate(name, TASKS, runner, rounds=2, apply=True)
    assert (found.verdict, found.runs, found.pairs) == ("", 120, 60)
    assert "undecided" in str(found)
    assert found.cost_difference_usd.low < -7.75 == found.cost_difference_usd.estimate
    assert sorted(runs) == sorted([(task, arm) for task in TASKS for arm in (True, False)] * 2)
    assert all(a[0] == b[0] for a, b in zip(runs[::2], runs[1::2], strict=True))
    assert {arm for _, arm in runs[::2]} == {True, False}
    assert [text for text, _ in runs[:60:2]] not in (TASKS, [text for text, _ in runs[60::2]])


def test_the_runs_leave_no_trace_whatever_the_settings(root, repo, name):
    (repo / "swarmscribe.toml").write_text("propose = true\ntrials = true\nholdout = 1\n")

    def runner(task):
        for call in fixing(f"part{number(task)}"):
            observe(task, call)
        task.tools[1](name)
        task.finish(block(*SLOW), passed=True)

    before = files_under(root).keys()
    Library(root, repo=repo, fingerprint="fp").evaluate(name, TASKS, runner, rounds=1)
    assert {path for path in files_under(root).keys() - before if "sqlite" not in path} == set()
    assert "Job" not in (root / "fp/ledger.jsonl").read_text()


def test_only_the_entry_differs_between_the_arms(root, library):
    put(root, [TSC, TWIN, SLOW], ["trial", "trusted"])
    seen = set()

    def runner(task):
        found = task.tools[0](TSC[0])
        seen.add((task.briefing.names, "e0" in found, "e1" in found))
        return True

    library.evaluate("e0", [f"{TSC[0]}, and {SLOW[0]}"], runner)
    assert seen == {(("e0", "e2"), True, False), (("e2",), False, False)}


def test_an_entry_that_is_not_in_use_can_be_evaluated(library, name):
    library.quarantine(name)
    assert library.evaluate(name, TASKS, fixes_eight, apply=True).verdict == "helps"
    assert library.get(name).status == "quarantined"


@pytest.mark.parametrize("workers", [1, 3])
def test_an_interrupted_one_resumes_and_a_finished_one_starts_afresh(library, name, workers):
    runs, lock = [], threading.Lock()

    def runner(task, limit=None):
        with lock:
            if len(runs) == limit:
                raise KeyboardInterrupt
            runs.append((task.text, bool(task.briefing.names)))
        return True

    with pytest.raises(KeyboardInterrupt):
        library.evaluate(name, TASKS, lambda task: runner(task, 25), rounds=1, workers=workers)
    assert len(library.log()) == 1
    found = library.evaluate(name, TASKS, runner, rounds=1, workers=workers)
    assert (found.pairs, len(set(runs))) == (30, 60)
    assert 25 - workers < found.resumed == 60 - len(runs[25:])
    assert library.evaluate(name, TASKS, runner, rounds=1).resumed == 0


@pytest.mark.parametrize(
    ("arms", "verdict"), [({True}, ""), ({False}, ""), ({True, False}, "helps")]
)
def test_crashes_give_missing_pairs_and_block_a_verdict_on_one_arm(library, name, arms, verdict):
    def runner(task):
        if number(task) >= 18 and bool(task.briefing.names) in arms:
            raise RuntimeError("the sandbox is gone")
        return fixes_eight(task)

    found = library.evaluate(name, TASKS, runner, rounds=2)
    assert found.verdict == verdict
    assert found.missing > 0
    assert "the sandbox is gone" in found.why
    assert ("blocks a verdict" in found.why) == (not verdict)


@pytest.mark.parametrize("answer", [None, "false", 0])
def test_a_runner_that_never_gives_an_outcome_ends_it_early(library, name, answer):
    found = library.evaluate(name, TASKS, lambda task: answer)
    assert (found.verdict, found.runs, found.effect) == ("", 10, None)
    assert "not True or False" in found.why


@pytest.mark.parametrize(
    "wrong",
    [{"tasks": "one"}, {"tasks": []}, {"tasks": [1]}, {"runner": 1}, {"rounds": 0}, {"workers": 0}],
)
def test_a_wrong_argument_is_refused(library, name, wrong):
    with pytest.raises((TypeError, ValueError), match=next(iter(wrong))[:4]):
        library.evaluate(name, **{"tasks": TASKS, "runner": fixes_eight} | wrong)
    with pytest.raises(NotFoundError):
        library.evaluate("unknown", TASKS, fixes_eight)
