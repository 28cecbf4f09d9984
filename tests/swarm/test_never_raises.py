import errno
import os
import pwd
from itertools import count, cycle
from unittest import mock

import pytest
from hypothesis import given, strategies as st

from swarmscribe import Dropped, Reason, Run, Scribe, WaveReport, Written

from ..strategies import fewer, joined
from ..support import at_file_operation, block, python, scratch, skill


class Hostile:
    def _refuse(self, *arguments):
        raise RuntimeError(self)

    __str__ = __bool__ = __iter__ = __eq__ = __index__ = __fspath__ = __hash__ = _refuse
    text = trigger = property(_refuse)


ANYTHING = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.binary()
    | st.text(st.characters())
    | st.sampled_from([block(), "skill", "\ud800"])
    | st.builds(Hostile)
    | st.builds(skill),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["text", "type", "trigger", "body", "kind", 1]), inner)
    ),
    max_leaves=5,
)


def arguments(**usual):
    return st.fixed_dictionaries({name: st.just(v) | ANYTHING for name, v in usual.items()})


@given(
    ANYTHING,
    arguments(proposed_by="a", wave=1, run_id="r"),
    arguments(kind="skill", trigger="t", body="b"),
    st.dictionaries(
        st.sampled_from(["self", "status", "created_at", "other"]), ANYTHING, max_size=1
    ),
)
def test_the_scribe_takes_any_arguments(value, who, what, more):
    with scratch() as root:
        scribe = Scribe(root, repo=root, fingerprint="fp")
        results = [
            scribe.write(value),
            scribe.propose(**who, **what, **more),
            *scribe.capture(value, **who),
        ]
        assert all(isinstance(result, Written | Dropped) for result in results)
        assert len(scribe.pending()) == sum(map(bool, results))


@given(
    arguments(text="t", agent="a", wave=1, role="worker", id=None, tools=None, inline=False),
    arguments(answer=block(), passed=True, cost_usd=0.1),
    arguments(wave=1, objective="o", files_changed=["f"], passed=None, curate=True),
)
def test_a_run_takes_any_arguments(start, finish, end):
    with scratch() as root:
        run = Run(root, repo=root, fingerprint="fp", propose=True)
        with run.task(**start) as task:
            assert isinstance(task.prompt, str)
            assert all(isinstance(tool(finish["answer"]), str) for tool in task.tools)
            task.finish(**finish)
        assert run.end_wave(**end).candidates >= 1


@pytest.mark.parametrize("onwards", [False, True])
@pytest.mark.parametrize("code", [errno.ENOSPC, errno.ENOENT])
def test_a_fault_at_any_file_operation_is_absorbed_and_results_stay_true(code, onwards):
    def fail():
        raise OSError(code, os.strerror(code))

    for step in count():
        with scratch() as root:
            run = Run(root, repo=root, fingerprint="fp", propose=True)
            with at_file_operation(step, fail, onwards=onwards) as seen:
                result = run.scribe.write(skill(trigger="direct"))
                with run.task("t", agent="a") as task:
                    assert task.finish(f"Done.\n{block()}") == "Done."
                assert isinstance(run.end_wave(0), WaveReport)
            run.library.curate()
            assert [entry.name for entry in run.library.entries()].count("direct") == bool(result)
            assert run.scribe.pending() == []
            assert run.scribe.write(skill())
        if len(seen) <= step:
            break
    assert step > 50


@fewer(6)
@given(st.lists(st.integers(1, 99), min_size=1), joined(["é", "語", "a"], min_size=1))
def test_short_writes_are_completed_wherever_they_end(sizes, body):
    real, limits, candidate = os.write, cycle(sizes), skill(body=body)
    with scratch() as root:
        scribe = Scribe(root, repo=root, fingerprint="fp")
        with mock.patch(
            "os.write", lambda descriptor, data: real(descriptor, data[: next(limits)])
        ):
            assert scribe.write(candidate)
        assert scribe.pending() == [candidate]


def test_a_root_that_is_a_file_is_counted_in_the_report(run, root):
    root.write_text("")
    run.task("t", agent="a", wave=1).finish(block())
    report = run.end_wave(1)
    assert report.failures[Reason.STORAGE] >= 2
    assert str(report).startswith("scribe: candidates=0, queue=0, drops=0\nfailures: storage=")


def test_with_no_home_and_no_git_a_write_is_dropped_with_advice(tmp_path, monkeypatch):
    monkeypatch.delenv("HOME")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(pwd, "getpwuid", lambda uid: {}[uid])
    monkeypatch.chdir(tmp_path)
    assert "SWARMSCRIBE_HOME" in Scribe().write(skill()).detail
    assert os.listdir(tmp_path) == []


def test_failures_print_nothing(root):
    root.write_text("")
    done = python("import swarmscribe, sys; swarmscribe.Run(sys.argv[1]).end_wave(1)", root)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
