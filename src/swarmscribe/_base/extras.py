"""Importing what only an extra installs."""

from collections.abc import Iterator
from contextlib import contextmanager

from .failures import SwarmscribeError


class MissingExtraError(SwarmscribeError, ImportError):
    """A feature needs an extra that is not installed. The message names it."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed: install swarmscribe with its extra [{extra}]"
        ) from None
