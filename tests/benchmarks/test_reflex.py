import gc
import json
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from itertools import count

import pytest

from swarmscribe.reflex import Reflex

from .measure import medians, report

RESULTS = {
    "prose": "The quick build finished, and nothing at all was wrong with it. " * 16,
    "a log": "2026-03-01T10:00:00.123Z INFO worker 12 built 31 of 90 targets in 0.42s\n" * 15,
    "JSON": json.dumps([{"id": 1000 + n, "size": 3.25, "elapsed": 1.5} for n in range(24)]),
    "numbers": "12 7.5 431 " * 94,
}


def feed(reflex, calls, result, numbers=count()):  # noqa: B008
    for _ in range(calls):
        name = f"src/module_{next(numbers)}.py"
        reflex.observe("shell", {"command": f"cat {name}"}, f"{name}\n{result}")


@pytest.mark.parametrize("kind", RESULTS)
def test_observe_grows_with_the_result(kind):
    reflex, result = Reflex(), RESULTS[kind][:1024]
    took = medians(
        15, small=lambda: feed(reflex, 200, result), large=lambda: feed(reflex, 200, result * 10)
    )
    growth = took["large"] / took["small"]
    report(f"observe, 1 KB of {kind}", f"{took['small'] * 5e3:.0f} µs; {growth:.1f} x for 10 KB")
    assert growth <= 15


def memory_after(*batches):
    reflex, memory = Reflex(), []
    tracemalloc.start()
    for calls in batches:
        feed(reflex, calls, RESULTS["prose"])
        gc.collect()
        memory.append(tracemalloc.get_traced_memory()[0])
    return memory


def test_time_and_memory_are_flat():
    # Tracing counts the allocations of every thread, so it needs a process of its own.
    with ProcessPoolExecutor(1) as pool:
        memory = pool.submit(memory_after, 10_000, 90_000).result()
    young, old, result = Reflex(), Reflex(), RESULTS["prose"]
    feed(old, 100_000, result)
    feed(young, 10_000, result)
    times = medians(21, young=lambda: feed(young, 200, result), old=lambda: feed(old, 200, result))
    growth = times["old"] / times["young"], memory[1] / memory[0]
    report("at 100,000 calls against 10,000: time, memory", [round(g, 2) for g in growth])
    report("memory", f"{memory[1] / 1024:.0f} KiB")
    assert max(growth) < 1.4
