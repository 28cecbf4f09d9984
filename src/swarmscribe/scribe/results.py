"""What became of a candidate."""

from typing import Literal

import attrs

from .._base.failures import Reason


@attrs.frozen(kw_only=True)
class Written:
    """The candidate is in the queue. Truthy."""

    id: str
    """The file's name, less `.md`."""
    truncated: bool = False
    """The body was cut to 5,120 bytes, or the trigger to 120 characters. Such a trigger is also
    stored whole, and all of it finds the entry."""
    redacted: bool = False
    spooled: bool = False
    """The server was unavailable, so it waits on this machine."""

    def __bool__(self) -> Literal[True]:
        return True


@attrs.frozen(kw_only=True)
class Dropped:
    """The candidate is not in the queue. Falsy."""

    reason: Reason
    detail: str = ""
    """One line for a person; its wording may change."""

    def __bool__(self) -> Literal[False]:
        return False
