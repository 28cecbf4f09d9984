"""Helpers for your own tests. `candidates` and `check_kind` need the extra `testing`.

This module is also a pytest plugin, with the fixture `swarmscribe_run`. The marker
PYTEST_DONT_REWRITE keeps pytest from warning if you import the module before pytest does.
"""

import os
from contextlib import AbstractContextManager, ExitStack

from .._base.reporting import STRICT_VARIABLE
from .kinds import candidates, check_kind

__all__ = ["candidates", "check_kind", "set_strict"]

pytest_plugins = ["swarmscribe.testing.plugin"]


def set_strict(strict: bool = True) -> AbstractContextManager[object]:
    """Turn on strict mode, in which the calls that normally absorb their errors raise them.

    Use it in tests, where a swallowed error would hide a mistake. It takes effect at once, in this
    process and in those that it starts afterwards. A full queue is not an error, and still gives
    `Dropped`.

    Args:
        strict: Pass False to turn strict mode off.

    Returns:
        A context manager that restores the previous mode at the end of a `with` block. Ignore it to
        keep the new mode.
    """
    restore = ExitStack()
    restore.callback(_set, os.environ.get(STRICT_VARIABLE) == "1")
    _set(strict)
    return restore


def _set(strict: bool) -> None:
    if strict:
        os.environ[STRICT_VARIABLE] = "1"
    else:
        os.environ.pop(STRICT_VARIABLE, None)
