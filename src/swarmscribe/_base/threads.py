"""Threads: locks that a fork must respect, and calling a function in another thread."""

import logging  # noqa: F401
import os
import queue
import sys
import threading
from collections.abc import Callable
from contextvars import copy_context
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import asyncio
    from concurrent.futures import Executor

# Fork handlers run newest first. Ours must run before that of `logging`, or a thread that holds one
# of our locks and logs would wait for ever. That is why `logging` is imported here.

_locks: "list[threading.Lock | threading.RLock]" = []
_taken = threading.local()


def hold_across_forks(lock: "threading.Lock | threading.RLock", *, outer: bool = False) -> None:
    """Make a fork wait for `lock`, so that a child never inherits it held by another thread.

    A thread that holds an `outer` lock may take the others, so a fork takes that one first.
    """
    _locks.insert(0 if outer else len(_locks), lock)


loading = threading.RLock()
"""Held during a late import, since a forked child would hang on one that a thread had begun."""
hold_across_forks(loading, outer=True)


def _take_all() -> None:
    _taken.locks = []
    for lock in list(_locks):
        lock.acquire()
        _taken.locks.append(lock)


def _release_all() -> None:
    while _taken.locks:
        _taken.locks.pop().release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_take_all, after_in_parent=_release_all, after_in_child=_release_all)


# Calling a function in another thread, to bound the wait for it or to spare an event loop.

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
    loop, context = asyncio.get_running_loop(), copy_context()
    return asyncio.shield(loop.run_in_executor(pool, context.run, function))
