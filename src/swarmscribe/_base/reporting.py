"""The package's logger, and how the calls that never raise report a failure."""

import logging
import os
from functools import cache

from .failures import Reason, SwarmscribeError, describe

STRICT_VARIABLE = "SWARMSCRIBE_STRICT"

log = logging.getLogger("swarmscribe")
log.addHandler(logging.NullHandler())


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


@cache
def show_warnings(prefix: str) -> None:
    """From now on, show each warning on a line of standard error, after `prefix`."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter(f"{prefix}%(message)s"))
    handler.setLevel(logging.WARNING)
    log.addHandler(handler)
