"""The two results of an attempt to queue a candidate."""

from typing import Literal

import attrs

from .._base.failures import Reason


@attrs.frozen(kw_only=True)
class Written:
    """The result of a write that queued its candidate. It is truthy, whereas `Dropped` is falsy.

    Attributes:
        id: The candidate's id, which is the name of its file without `.md`.
        truncated: Whether the body was cut to 5,120 bytes, or the trigger to 120 characters. Up to
            2,000 characters of such a trigger are still stored and searched.
        redacted: Whether a credential was replaced by `[REDACTED]`.
        spooled: Whether the PostgreSQL server was unavailable, so that the candidate waits on this
            machine until the server is back.
    """

    id: str
    truncated: bool = False
    redacted: bool = False
    spooled: bool = False

    def __bool__(self) -> Literal[True]:
        return True


@attrs.frozen(kw_only=True)
class Dropped:
    """The result of a write that could not queue its candidate. It is falsy.

    Attributes:
        reason: Why the candidate was not queued, for your code to act on.
        detail: One line about the cause, for a person to read. Its wording may change.
    """

    reason: Reason
    detail: str = ""

    def __bool__(self) -> Literal[False]:
        return False
