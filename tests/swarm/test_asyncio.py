"""The forms that do their work off the event loop."""

import asyncio
import pickle
import threading
from contextlib import suppress

import pytest

from swarmscribe import Run

from ..support import SLOW, TSC, at_file_operation, block, evidence


def totals(library, name):
    known = evidence(library, name)
    return known.offered.plus(known.withheld)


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


@pytest.mark.parametrize(
    "use",
    [
        lambda task: task.id,
        lambda task: task.prompt,
        lambda task: task.briefing,
        lambda task: task.tools,
        lambda task: task.reflex,
        lambda task: task.finish(""),
        lambda task: task.__enter__(),
        pickle.dumps,
    ],
)
def test_inside_a_loop_any_use_starts_a_task_once(trial_run, name, use):
    async def main():
        task = trial_run.task(TSC[0], agent="worker")
        assert totals(trial_run.library, name).tasks == 0
        for _ in range(2):
            use(task)

    asyncio.run(main())
    assert totals(trial_run.library, name).tasks == 1


def test_an_exception_passes_through_and_counts_as_a_failure(trial_run, name):
    async def main():
        async with trial_run.task(TSC[0], agent="worker"):
            raise KeyError

    with pytest.raises(KeyError):
        asyncio.run(main())
    assert totals(trial_run.library, name).failed == 1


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
    arms = totals(run.library, name)
    assert (arms.passed, arms.cancelled, len(run.scribe.pending())) == (
        passed,
        cancelled,
        2 * passed,
    )
