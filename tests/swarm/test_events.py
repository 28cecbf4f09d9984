"""What a run tells its hooks."""

from collections import Counter

import attrs
import pytest
from hypothesis import example, given, settings, strategies as st

from swarmscribe import Reason, Run
from swarmscribe.testing import set_strict

from ..strategies import fewer
from ..support import TSC, block, scratch, skill, work

SECRET = "zanzibar"
TASKS = st.lists(
    st.tuples(st.integers(0, 2), st.integers(0, 3), st.sampled_from([True, False, None, SECRET])),
    max_size=4,
)


def broken(event):
    raise RuntimeError("the collector is down")


def swarm(root, tasks, hooks, curate=True):
    """Run tasks, each a wave, a count of proposals and an outcome. Gives the three reports."""
    run = Run(root, repo=root, fingerprint="fp", run_id="r", propose=True, capacity=3, hooks=hooks)
    for number, (wave, count, passed) in enumerate(tasks):
        with run.task(f"Go to {SECRET}", agent="a", wave=wave) as task:
            blocks = [
                block(f"error E{number}{n}", f"Pass --fix-{number}{n}.") for n in range(count)
            ]
            task.finish("\n".join([f"In {SECRET}.", *blocks]), passed=passed)
    return [run.end_wave(wave, objective=SECRET, curate=curate) for wave in range(3)]


def figures(report):
    skills = report.skills.counts if report.skills else {}
    return report.candidates, report.drops, report.failures, skills


@settings(max_examples=settings.default.max_examples // 3)
@given(TASKS, st.booleans())
def test_events_add_up_to_the_reports_and_hold_no_task_text(tasks, curate):
    seen = []
    with scratch() as root:
        reports = swarm(root, tasks, [seen.append], curate)
    assert [event.wave for event in seen if event.name == "briefed"] == [t[0] for t in tasks]
    for report in reports:
        own = [event for event in seen if event.wave == report.wave]
        assert figures(report) == (
            sum(event.name == "queued" for event in own),
            sum(event.name == "dropped" for event in own),
            Counter(event.reason for event in own if event.name == "failure"),
            Counter(event.action for event in own if event.name == "curated"),
        )
    assert SECRET not in repr(seen)
    assert {event.run_id for event in seen} == {"r"}
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        seen[0].wave = 9


@settings(max_examples=settings.default.max_examples // 6)
@given(TASKS)
def test_a_hook_that_raises_changes_nothing(tasks):
    plain, troubled = [], []
    with scratch() as one, scratch() as other:
        expected = swarm(one, tasks, [plain.append])
        actual = swarm(other, tasks, [broken, troubled.append])
    assert list(map(figures, actual)) == list(map(figures, expected))
    assert [event.name for event in troubled] == [event.name for event in plain]


def test_a_trial_tells_what_it_withheld_and_its_verdict(root, repo, name):
    seen = []
    run = Run(root, repo=repo, fingerprint="fp", trials=True, seed=1, hooks=[seen.append])
    arms = work(run, 60, lambda offered: offered)
    told = {event.task_id: (event.offered, event.withheld) for event in seen}
    assert told == {id: ((name,), ()) if on else ((), (name,)) for id, on in arms.items()}
    [change] = run.end_wave(4).verdicts
    [event] = [event for event in seen if event.name == "verdict"]
    assert (event.action, event.entry, event.change_id, event.wave) == (
        "proven",
        name,
        change.id,
        4,
    )


def test_a_hook_that_uses_the_run_does_not_call_itself(root, repo):
    run = Run(root, repo=repo, hooks=[lambda event: run.scribe.write(skill())])
    assert run.scribe.write(skill())
    assert len(run.scribe.pending()) == 2


def test_an_integrations_own_failure_is_absorbed_counted_and_told(root, repo):
    seen = []
    run = Run(root, repo=repo, hooks=[seen.append])
    with run.shield("verify", wave=2):
        raise KeyError(TSC[0])
    [event] = seen
    assert (event.doing, event.error_type, event.reason) == ("verify", "KeyError", Reason.INVALID)
    assert run.end_wave(2).failures == {Reason.INVALID: 1}
    with pytest.raises(KeyboardInterrupt), run.shield("verify"):
        raise KeyboardInterrupt
    with set_strict(), pytest.raises(KeyError), run.shield("verify"):
        raise KeyError


@fewer(6)
@given(st.text(max_size=9), st.text(max_size=9))
@example("about ", "")
def test_what_an_agent_writes_as_a_kind_is_not_passed_on(root, repo, before, after):
    seen = []
    run = Run(root, repo=repo, fingerprint="fp", capacity=10_000, hooks=[seen.append])
    for kind in ("heuristic", f"{before}{SECRET}{after}"):
        run.scribe.capture({"kind": kind, "trigger": "t", "body": "b"}, proposed_by="a")
    assert [event.kind for event in seen] == ["heuristic", "unknown"]
