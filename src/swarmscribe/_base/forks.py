"""Locks that stay usable in a forked child."""

# Fork handlers run newest first. Ours must run before that of `logging`, or a thread that holds one
# of our locks and logs would wait for ever.
import logging  # noqa: F401
import os
import threading

_locks: "list[threading.Lock | threading.RLock]" = []
_taken = threading.local()


def hold_across_forks(lock: "threading.Lock | threading.RLock", *, outer: bool = False) -> None:
    """Make a fork wait for `lock`, so that a child never inherits it held by another thread.

    A thread that holds an `outer` lock may take the others, so a fork takes that one first.
    """
    _locks.insert(0 if outer else len(_locks), lock)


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
