"""Running a user's tasks with and without an entry."""

import threading
from functools import partial

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Library, NotFoundError

from ..curation.test_tidying import put
from ..observing import fixing, observe
from ..strategies import fewer, json_values
from ..support import SLOW, TSC, block, files_under
from .runs import fresh
from .test_arms import TWIN

TASKS = [f"Job {number}" for number in range(30)]


def number(task):
    return int(task.text.split()[1])


def fixes_eight(task):
    return number(task) >= 8 or TSC[1] in task.prompt


@fewer(15)
@given(st.integers(8, 30), st.booleans(), st.booleans(), st.booleans(), st.integers(1, 4))
@example(8, True, False, True, 4)
@example(30, True, True, True, 1)
@example(30, False, True, True, 1)
@example(8, True, True, False, 1)
def test_a_skill_that_decides_8_of_30_tasks_gets_a_verdict_in_one_round_which_applies_if_asked(
    affected, helps, apply, is_in_use, workers
):
    def runner(task):
        return number(task) >= affected or (TSC[1] in task.prompt) == helps

    told, verdict = [], "helps" if helps else "harms"
    with fresh(TSC) as (run, name):
        library = run.library
        if not is_in_use:
            library.quarantine(name)
        before, logged = library.get(name).status, len(library.log())
        found = library.evaluate(
            name, TASKS, runner, apply=apply, workers=workers, progress=lambda *a: told.append(a)
        )
        assert (found.verdict, found.rounds, min(found.better, found.worse)) == (verdict, 1, 0)
        assert found.effect.low <= found.effect.estimate <= found.effect.high
        assert found.effect.low > 0 if helps else found.effect.high < 0
        assert (found.runs <= 60, told[0]) == (True, (2, 300))
        if apply and is_in_use:
            assert library.get(name).status == ("proven" if helps else "quarantined")
            library.undo()
        else:
            assert [(c.action, c.why[:5]) for c in library.log()[logged:]] == [
                ("evaluated", verdict)
            ]
        assert library.get(name).status == before


@fewer(15)
@given(st.integers(3, 12), st.integers(1, 3))
@example(30, 2)
def test_an_undecided_one_says_so_and_uses_its_rounds_in_random_order(library, name, size, rounds):
    runs, tasks = [], TASKS[:size]

    def runner(task):
        runs.append((task.text, bool(task.briefing.names)))
        task.finish("", passed=True, cost_usd=(1 + number(task)) / (2 if runs[-1][1] else 1))

    found = library.evaluate(name, tasks, runner, rounds=rounds, apply=True)
    assert (found.verdict, found.runs, found.pairs) == ("", 2 * size * rounds, size * rounds)
    assert "undecided" in str(found)
    assert found.cost_difference_usd.low < -(size + 1) / 4 == found.cost_difference_usd.estimate
    assert sorted(runs) == sorted([(task, arm) for task in tasks for arm in (True, False)] * rounds)
    texts = [text for text, _ in runs[::2]]
    assert texts == [text for text, _ in runs[1::2]]
    if size == 30:  # With fewer tasks, chance could leave them in order.
        assert {arm for _, arm in runs[::2]} == {True, False}
        assert texts[:size] not in (tasks, texts[size:])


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


@fewer(12)
@given(
    st.integers(2, 12).flatmap(lambda n: st.tuples(st.just(n), st.integers(0, 2 * n - 1))),
    st.integers(1, 3),
)
@example((30, 25), 3)
def test_wherever_one_is_interrupted_it_resumes_and_a_finished_one_starts_afresh(sizes, workers):
    (size, done), runs, lock = sizes, [], threading.Lock()

    def runner(task, limit=None):
        with lock:
            if len(runs) == limit:
                raise KeyboardInterrupt
            runs.append((task.text, bool(task.briefing.names)))
        return True

    with fresh(TSC) as (run, name):
        evaluate = partial(run.library.evaluate, name, TASKS[:size], rounds=1, workers=workers)
        with pytest.raises(KeyboardInterrupt):
            evaluate(partial(runner, limit=done))
        assert len(run.library.log()) == 1
        found = evaluate(runner)
        assert (found.pairs, len(set(runs))) == (size, 2 * size)
        assert done - workers < found.resumed == 2 * size - len(runs[done:])
        assert evaluate(runner).resumed == 0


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


@fewer(10)
@given(json_values.filter(lambda value: not isinstance(value, bool)))
@example(None)
@example("false")
@example(0)
def test_a_runner_that_never_gives_true_or_false_ends_it_early(library, name, answer):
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
