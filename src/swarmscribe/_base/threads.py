"""Calling a function in another thread, to bound the wait for it or to spare an event loop."""

import contextvars
import os
import queue
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import asyncio
    from concurrent.futures import Executor

T = TypeVar("T")

_MAX_THREADS = 16
_pools: "dict[int, Executor]" = {}


def within(seconds: float, function: Callable[[], T]) -> T | BaseException | None:
    """Call `function` in a thread. Return its result or its exception, or None after `seconds`.

    A thread cannot be stopped, so a late call goes on and its result is thrown away.
    """
    outcome: queue.SimpleQueue[T | BaseException] = queue.SimpleQueue()

    def call() -> None:
        try:
            outcome.put(function())
        except BaseException as error:
            outcome.put(error)

    threading.Thread(target=call, name="swarmscribe-call", daemon=True).start()
    try:
        return outcome.get(timeout=min(max(seconds, 0), threading.TIMEOUT_MAX))
    except queue.Empty:
        return None


def in_event_loop() -> bool:
    """Whether this thread is running an asyncio loop."""
    if "asyncio" not in sys.modules:  # It is slow to import, and no loop can run without it.
        return False
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def off_the_loop(function: Callable[[], T]) -> "asyncio.Future[T]":
    """Start `function` in a thread. It runs to its end even if its awaiter is cancelled."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    # The loop's own executor may be full of the agents' slow tools. A forked child needs its own.
    if (pool := _pools.get(os.getpid())) is None:
        pool = _pools.setdefault(os.getpid(), ThreadPoolExecutor(_MAX_THREADS, "swarmscribe"))
    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    return asyncio.shield(loop.run_in_executor(pool, context.run, function))
