"""What can go wrong, and how to describe it."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import ClassVar

from .redaction import redact_ends
from .text import one_line

# By name, so that no framework has to be imported. Trio's is `Cancelled`.
_CANCELLATIONS = {
    "CancelledError",
    "Cancelled",
    "KeyboardInterrupt",
    "GeneratorExit",
    "GreenletExit",
}


class Reason(StrEnum):
    """Why a candidate was dropped, or why a call that never raises could not do its work.

    Each member is a string that equals its name in lower case. Later releases may add members.

    Attributes:
        QUEUE_FULL: The queue is at its capacity.
        BUSY: Another process or thread held a lock for too long. Trying again may work.
        INVALID: The arguments were unusable. Any error that fits no other reason has this one too.
        STORAGE: The root cannot be used. For example, the disk is full, permission is denied, there
            is no home folder, the root is a file, or the server is unavailable.
        NEWER_FORMAT: A later release of swarmscribe wrote this root.
        MODEL: A curator or its model failed, was late, or gave an unusable action.
    """

    QUEUE_FULL = "queue_full"
    BUSY = "busy"
    INVALID = "invalid"
    STORAGE = "storage"
    NEWER_FORMAT = "newer_format"
    MODEL = "model"


class SwarmscribeError(Exception):
    """The base class of swarmscribe's own errors.

    A call may also raise `OSError` for a fault of the disk, and `TypeError` or `ValueError` for a
    wrong argument.
    """

    reason: ClassVar[Reason] = Reason.INVALID
    """The `Reason` that is reported when a call that never raises absorbs this error."""


class FormatError(SwarmscribeError, ValueError):
    """A file or a text is not in the expected format. This is also a `ValueError`."""


class NotFoundError(SwarmscribeError, LookupError):
    """Nothing that is stored has the given name or id. This is also a `LookupError`."""


class ConflictError(SwarmscribeError):
    """A change was refused, because the current state of what is stored does not allow it."""


class ChangedError(ConflictError):
    """A document that was edited or moved by hand between being read and being replaced.

    Its one argument is the document's key.
    """

    def __str__(self) -> str:
        return f"{self.args[0]} was edited or moved by hand just now, and is left so: try again"


class ModelError(SwarmscribeError):
    """A model or a curator failed, did not reply in time, or gave no usable reply."""

    reason = Reason.MODEL


class StorageError(SwarmscribeError):
    """The root, which holds the libraries, cannot be used.

    Its subclasses are `BusyError`, `UnavailableError` and `NewerFormatError`. A fault of the disk
    itself is raised as an `OSError` instead.
    """

    reason = Reason.STORAGE


class BusyError(StorageError):
    """Another process or thread has held a lock for too long. Trying again may work."""

    reason = Reason.BUSY


class UnavailableError(StorageError):
    """The database server is down, restarting or too slow.

    The request that failed may or may not have taken effect.
    """


class NewerFormatError(StorageError):
    """A later release wrote this data. Upgrade swarmscribe to read it."""

    reason = Reason.NEWER_FORMAT


class MissingExtraError(SwarmscribeError, ImportError):
    """A feature needs an extra of swarmscribe that is not installed.

    The message names the extra. This is also an `ImportError`.
    """


def is_cancellation(error: BaseException) -> bool:
    """Whether an error means that the work was called off, and not that it failed."""
    if isinstance(error, BaseExceptionGroup):
        return all(map(is_cancellation, error.exceptions))
    return any(kind.__name__ in _CANCELLATIONS for kind in type(error).__mro__)


def describe(error: BaseException) -> str:
    """One line about an error, without credentials, even if its `__str__` is broken."""
    try:
        text = str(error)
    except Exception:
        text = ""
    return one_line(redact_ends(text, 600), 600) or type(error).__name__


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Turn a missing module in the `with` block into a `MissingExtraError` that names `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed: install swarmscribe with its extra [{extra}]"
        ) from None
