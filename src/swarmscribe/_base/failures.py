"""What can go wrong, and how the calls that never raise report it."""

import logging
import os
from enum import StrEnum
from typing import ClassVar

from .redaction import redact
from .text import one_line

STRICT_VARIABLE = "SWARMSCRIBE_STRICT"

log = logging.getLogger("swarmscribe")
log.addHandler(logging.NullHandler())

# By name, so that no framework has to be imported. Trio's is `Cancelled`.
_CANCELLATIONS = {
    "CancelledError",
    "Cancelled",
    "KeyboardInterrupt",
    "GeneratorExit",
    "GreenletExit",
}


class Reason(StrEnum):
    """Why something did not happen. Later releases may add members."""

    QUEUE_FULL = "queue_full"
    BUSY = "busy"
    INVALID = "invalid"
    STORAGE = "storage"
    NEWER_FORMAT = "newer_format"
    MODEL = "model"


class SwarmscribeError(Exception):
    """The base of swarmscribe's own errors."""

    reason: ClassVar[Reason] = Reason.INVALID


class FormatError(SwarmscribeError, ValueError):
    """Text that is not what its reader expects."""


class NotFoundError(SwarmscribeError, LookupError):
    """A name that nothing stored has."""


class ConflictError(SwarmscribeError):
    """A change that what is stored does not allow."""


class ChangedError(ConflictError):
    """A document that was edited or moved by hand between being read and being replaced.

    Its one argument is the document's key.
    """

    def __str__(self) -> str:
        return f"{self.args[0]} was edited or moved by hand just now, and is left so: try again"


class ModelError(SwarmscribeError):
    """A model or a curator failed, was late, or gave nothing usable."""

    reason = Reason.MODEL


class StorageError(SwarmscribeError):
    """The root cannot be used. A fault of the disk itself is an `OSError`."""

    reason = Reason.STORAGE


class BusyError(StorageError):
    """Another process or thread has held a lock for too long. Trying again may work."""

    reason = Reason.BUSY


class UnavailableError(StorageError):
    """The server is down, restarting or slow. What was asked of it may or may not be done."""


class NewerFormatError(StorageError):
    """A later release wrote this data. Upgrade swarmscribe to read it."""

    reason = Reason.NEWER_FORMAT


def is_cancellation(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return all(map(is_cancellation, error.exceptions))
    return any(kind.__name__ in _CANCELLATIONS for kind in type(error).__mro__)


def describe(error: BaseException) -> str:
    """One line about an error, without credentials, even if its `__str__` is broken."""
    try:
        text = str(error)
    except Exception:
        text = ""
    return one_line(redact(text[:4000]), 600) or type(error).__name__


def absorb(error: BaseException, doing: str) -> Reason:
    """Log an error that must not reach an agent, and give its reason. In strict mode, raise it."""
    if os.environ.get(STRICT_VARIABLE) == "1":
        raise error
    if isinstance(error, SwarmscribeError):
        reason = error.reason
    else:
        reason = Reason.STORAGE if isinstance(error, OSError) else Reason.INVALID
    log.warning("could not %s (%s): %s", doing, reason, describe(error))
    return reason
