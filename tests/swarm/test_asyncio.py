"""The forms that do their work off the event loop."""

import asyncio
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from operator import attrgetter, methodcaller

import pytest
from hypothesis import given, strategies as st

from swarmscribe import Run

from ..strategies import fewer
from ..support import SLOW, TSC, at_file_operation, block
from .runs import totals


def test_the_loops_own_thread_touches_no_file(run, name):
    threads = set()

    async def wave():
        async with run.task(TSC[0], agent="worker", wave=1) as task:
            assert (task.briefing.names, len(task.tools)) == ((name,), 2)
            assert await task.afinish(f"Done.\n{block(*SLOW)}", passed=True) == "Done."
        async with run.task(TSC[0], agent="worker", wave=1):
            pass
        return await run.aend_wave(1, objective="Green", passed=True)

    with at_file_operation(0, lambda: threads.add(threading.current_thread()), onwards=True):
        report = asyncio.run(wave())
    assert threads
    assert threading.current_thread() not in threads
    assert report.skills.counts == {"promoted": 1, "archived": 1}


USES = {
    **{name: attrgetter(name) for name in ("prompt", "briefing", "tools", "reflex")},
    "finish": methodcaller("finish", ""),
    "enter": methodcaller("__enter__"),
    "pickle": pickle.dumps,
    "export": methodcaller("export"),
}


@pytest.mark.parametrize("first", USES)
@fewer(20)
@given(st.lists(st.sampled_from([*USES]), max_size=5))
def test_inside_a_loop_any_use_starts_a_task_once(root, repo, name, first, others):
    async def main():
        task = run.task(TSC[0], agent="worker")
        assert events == []
        for use in (first, first, *others):
            USES[use](task)
            assert [event.name for event in events] == ["briefed"]

    events = []
    run = Run(root, repo=repo, fingerprint="fp", trials=True, hooks=[events.append])
    [before] = totals(run, name, ["tasks"])
    asyncio.run(main())
    assert totals(run, name, ["tasks"]) == (before + 1,)


@pytest.mark.parametrize(
    ("pause_at", "passed", "cancelled"), [("briefed", 0, 1), ("body", 0, 1), ("queued", 1, 0)]
)
def test_a_cancellation_at_any_point_loses_no_work(root, repo, name, pause_at, passed, cancelled):
    reached, go_on = threading.Event(), threading.Event()

    def pause(event):
        if event.name == pause_at:
            reached.set()
            go_on.wait(30)

    run = Run(root, repo=repo, fingerprint="fp", propose=True, trials=True, hooks=[pause])

    async def agent():
        async with run.task(TSC[0], agent="worker") as task:
            if pause_at == "body":
                reached.set()
                await asyncio.Event().wait()
            await task.afinish(block(*SLOW) + block("another", "lesson"), passed=True)

    async def main():
        working = asyncio.create_task(agent())
        await asyncio.to_thread(reached.wait, 30)
        working.cancel()
        with suppress(asyncio.CancelledError):
            await working
        go_on.set()
        return working.cancelled()

    assert asyncio.run(main())
    for _ in range(600):  # The work goes on in its thread.
        found = *totals(run, name, ("passed", "cancelled")), len(run.scribe.pending())
        if found == (passed, cancelled, 2 * passed):
            break
        time.sleep(0.05)
    assert found == (passed, cancelled, 2 * passed)


def test_a_task_that_is_never_used_still_starts_before_its_outcome_or_its_waves_end(
    trial_run, name
):
    async def main():
        trial_run.task(TSC[0], agent="worker", id="one")
        assert trial_run.record_outcome("one", passed=True)
        late = trial_run.task(SLOW[0], agent="worker")
        pickle.dumps(trial_run)
        trial_run.library.pin(name)
        trial_run.scribe.propose(proposed_by="worker", trigger=SLOW[0], body=SLOW[1])
        trial_run.library.pin(trial_run.end_wave(0).skills.changes[0].name)
        return late.briefing.names

    assert asyncio.run(main()) == ()
    assert totals(trial_run, name) == (1, 0, 0)


def test_a_hook_may_use_the_task_that_is_starting(root, repo):
    root.write_text("A file where the root should be, so that the briefing fails.")
    tasks, prompts = [], []
    run = Run(root, repo=repo, trials=True, hooks=[lambda _: prompts.append(tasks[0].prompt)])

    async def main():
        tasks.append(run.task("t", agent="worker"))
        async with asyncio.timeout(30), tasks[0]:
            pass

    asyncio.run(main())
    assert set(prompts) == {""}


def test_the_agents_slow_tools_do_not_hold_it_up(run):
    release = threading.Event()

    async def main():
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(1))
        tool = loop.run_in_executor(None, release.wait, 30)
        async with run.task("t", agent="worker") as task:
            await task.afinish("")
        release.set()
        return await tool

    assert asyncio.run(main())


def test_work_that_a_hook_schedules_is_told_like_any_other(root, repo):
    seen, follow_ups = [], []

    async def follow_up():
        run.scribe.propose(proposed_by="helper", trigger="t", body="b")

    def hook(event):
        seen.append(event.name)
        if event.name == "briefed":
            follow_ups.append(asyncio.create_task(follow_up()))
            raise asyncio.CancelledError

    async def main():
        with run.task("t", agent="worker"):
            await follow_ups[0]

    run = Run(root, repo=repo, hooks=[hook])
    asyncio.run(main())
    assert seen == ["briefed", "queued"]
