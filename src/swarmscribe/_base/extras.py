"""Importing what only an extra installs."""

from collections.abc import Iterator
from contextlib import contextmanager

from .failures import SwarmscribeError


class MissingExtraError(SwarmscribeError, ImportError):
    """A feature needs an extra of swarmscribe that is not installed.

    The message names the extra. This is also an `ImportError`.
    """


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Turn a missing module in the `with` block into a `MissingExtraError` that names `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed: install swarmscribe with its extra [{extra}]"
        ) from None
