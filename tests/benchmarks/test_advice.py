import statistics
from collections import Counter
from functools import partial
from itertools import count

import pytest

from swarmscribe import Run
from swarmscribe.calls.call import read_call
from swarmscribe.calls.errors import missing_program
from swarmscribe.reflex import Reflex
from swarmscribe.traces import read_trace

from ..curation.test_tidying import put
from ..observing import advice_counts, loaded, recipes, taught
from .conftest import CORPUS
from .measure import in_new_process, report, seconds

RUNS = CORPUS.parent / "runs/runs.jsonl"


@pytest.fixture(scope="module")
def recorded():
    if not RUNS.is_file():
        pytest.skip("the real runs, ../shared/runs, are not beside this checkout")
    return read_trace(RUNS.read_bytes()).runs


@pytest.fixture
def fresh(tmp_path, numbers=count()):  # noqa: B008
    return lambda: Run(
        tmp_path / "root", repo=tmp_path, fingerprint=f"f{next(numbers)}", learn=True
    )


def test_lessons_reach_their_errors(fresh):
    fitting, errors, wrong, unrelated = advice_counts(fresh(), loaded("lessons"))
    report("advised: fitting errors, unrelated ones", f"{fitting}/{errors}, {wrong}/{unrelated}")
    more = [advice_counts(fresh(), cases) for cases in loaded("more-lessons")]
    report("in other languages", "{}/{}, {}/{}".format(*map(sum, zip(*more, strict=True))))
    assert fitting >= 13
    assert wrong <= 2


def test_fixes_are_learned(fresh):
    results = Counter()
    for episode in loaded("episodes"):
        advice = taught(run := fresh(), episode)
        wanted, learned = episode["advice"], recipes(run.library.entries())
        results[bool(wanted), wanted in advice.text if wanted else bool(learned)] += 1
    report("learned: of 7 fixes, of 5 others", [results[True, True], results[False, True]])
    assert results[True, True] >= 6
    assert results[False, True] == 0


def calls_until_done(advice, later):
    """How many calls it took the recorded agent to run an advised program, or None."""
    recipes = [line.split() for line in advice.text.splitlines() if line.endswith((">", "> "))]
    programs = [words[1].removeprefix("./") for words in recipes if len(words) > 2]
    for number, call in enumerate(later, 1):
        words = [word.removeprefix("./") for word in call.args["command"].split()[:2]]
        if words[0] in programs or (words[0].startswith("python") and words[-1] in programs):
            return number
    return None


def test_real_runs_in_order(recorded, fresh):
    libraries, told, delays = {}, [], []
    for one in recorded:
        repository = one.id.rpartition("-")[0]
        run = libraries[repository] = libraries.get(repository) or fresh()
        at_missing_pytest = []
        with run.task(one.task, agent="worker", id=one.id) as task:
            for number, call in enumerate(one.calls, 1):
                advice = task.observe(call.tool, call.args, call.result, error=call.error)
                if advice.names:
                    delays.append(calls_until_done(advice, one.calls[number:]))
                errors = read_call(*call[2:]).errors
                if "sympy" in repository and "pytest" in [missing_program(e.line) for e in errors]:
                    at_missing_pytest.append("bin/test" in advice.text)
            task.finish("", passed=one.passed)
        run.end_wave(0)
        told += at_missing_pytest[:1]
    calls = sum(len(one.calls) for one in recorded)
    entries = sum(len(r.library.entries() + r.library.awaiting()) for r in libraries.values())
    done = [delay for delay in delays if delay]
    report("sympy runs told of bin/test at their first failure", f"{sum(told)}/{len(told)}")
    report("calls with advice; entries", f"{len(delays)}/{calls}; {entries}")
    report(
        "the recorded agent later did as advised",
        f"{len(done)}/{len(delays)}, after {statistics.median(done)} calls (median), "
        f"{statistics.mean(done):.1f} (mean), {max(done)} (most)",
    )
    assert sum(told) >= 0.7 * len(told)
    assert len(delays) <= 0.01 * calls
    assert entries <= 25


@pytest.fixture(scope="module")
def thousand(tmp_path_factory):
    folder = tmp_path_factory.mktemp("thousand")
    run = Run(folder / "root", repo=folder, fingerprint="fp", learn=True)
    lessons = [group["lessons"][0] for cases in loaded("more-lessons") for group in cases["same"]]
    entries = []
    for number in range(1000):
        lesson = lessons[number % len(lessons)]
        trigger = f"{lesson['trigger']} in service_{number}"
        body = f"{lesson['body']} See services/s{number}/setup.py."
        entries.append((trigger, body))
    put(folder / "root", entries)  # Curation would merge those that have one remedy.
    assert len(run.library.entries()) == 1000
    return run


def seconds_a_call(run, way, calls):
    task, reflex = run.task("Work", agent="worker"), Reflex()
    step = {
        "task": lambda *call: task.observe(*call[:3], error=call[3]),
        "reflex": lambda *call: reflex.observe(*call[:3], error=call[3]),
        "search": lambda *call: run.library.search(call[2]),
    }[way]
    step(
        "shell", {"command": "make"}, "make: *** No rule to make target", True
    )  # It loads the code.
    return statistics.median(seconds(partial(step, *call)) for call in calls)


def costs(run, calls, *ways):
    """The median seconds of a call. Each way sees each call once, in a process of its own."""
    rows = [[in_new_process(seconds_a_call, run, way, calls) for way in ways] for _ in range(3)]
    return map(statistics.median, zip(*rows, strict=True))


def test_a_real_success_costs_little_more_than_the_reflex(thousand, recorded):
    calls = [call[2:6] for one in recorded for call in one.calls if call.error is False][:600]
    task, reflex = costs(thousand, calls, "task", "reflex")
    report("observe, a success", f"{task * 1e6:.0f} µs, {task / reflex:.2f} x the bare reflex")
    assert task <= 2 * reflex


def test_a_failure_costs_a_few_searches(thousand):
    sets = loaded("more-lessons")
    errors = [e for cases in sets for e in cases["unrelated_errors"]]
    errors += [e for cases in sets for group in cases["same"] for e in group["errors"]]
    calls = list({e["output"]: e["command"] for e in errors}.items())
    calls = [("shell", {"command": command}, output, True) for output, command in calls]
    task, search = costs(thousand, calls, "task", "search")
    report("observe, a failure", f"{task * 1e3:.1f} ms, {task / search:.1f} x a search")
    assert task <= 9 * search
