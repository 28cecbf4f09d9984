"""The switch that turns absorbed failures into exceptions."""

import os
from contextlib import AbstractContextManager, ExitStack

from .._base.failures import STRICT_VARIABLE


def set_strict(strict: bool = True) -> AbstractContextManager[object]:
    """Make the calls that never raise do so, here and in processes started from now on.

    It takes effect at once. Used in a `with` statement, it is undone at the block's end. A full
    queue is not a failure, and still gives `Dropped`.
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
