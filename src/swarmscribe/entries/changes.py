"""What a change to the library says of itself."""

from collections import Counter
from datetime import datetime
from enum import StrEnum, auto
from typing import Any, Self

import attrs

from .._base.text import one_line, visible


class ChangeAction(StrEnum):
    """What a change did. Each member equals, and prints as, its name in lower case.

    Later releases may add members. An action that this release does not know keeps its text.
    """

    PROMOTED = auto()
    AWAITING = auto()
    CORROBORATED = auto()
    PATCHED = auto()
    REJECTED = auto()
    ARCHIVED = auto()
    SET_ASIDE = auto()
    APPROVED = auto()
    DECLINED = auto()
    PINNED = auto()
    QUARANTINED = auto()
    RESTORED = auto()
    PROVEN = auto()
    HELD = auto()
    IMPORTED = auto()
    UPDATED = auto()
    EXPORTED = auto()
    WITHDRAWN = auto()
    PRUNED = auto()
    UNDONE = auto()
    QUEUED = auto()
    SIGHTED = auto()
    REPLACED = auto()
    FOLDED = auto()
    EDITED = auto()
    NOTED = auto()
    SPEEDS_RECOVERY = auto()
    EVALUATED = auto()
    CONFLICT = auto()
    UNCHANGED = auto()
    SKIPPED = auto()
    FAILED = auto()

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        if not isinstance(value, str):
            return None
        unknown = str.__new__(cls, value)
        unknown._name_, unknown._value_ = value.upper(), value
        return unknown

    def __repr__(self) -> str:
        return repr(self.value)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return ChangeAction, (self.value,)


# These say that something did not go in, so their reasons are part of a report's text.
_EXPLAINED = (
    ChangeAction.CONFLICT,
    ChangeAction.SKIPPED,
    ChangeAction.REJECTED,
    ChangeAction.SET_ASIDE,
    ChangeAction.FAILED,
)


def _action(value: str) -> ChangeAction:
    return ChangeAction(value)


@attrs.frozen(kw_only=True)
class Change:
    """One thing that was done, or that was not and why."""

    action: ChangeAction = attrs.field(converter=_action)
    name: str
    """The entry, candidate or file."""
    why: str = ""
    id: str = ""
    """Its id in the ledger; empty if nothing was changed there."""
    who: str = ""
    at: datetime | None = None

    def __str__(self) -> str:
        return one_line(visible(f"{self.action} {self.name}" + (self.why and f": {self.why}")))


@attrs.frozen
class Report:
    """The result of `curate`, `tidy`, `learn`, `import_from`, `export`, `sync` or `prune`."""

    changes: tuple[Change, ...] = ()

    @property
    def counts(self) -> Counter[str]:
        """How many changes have each action."""
        return Counter(change.action.value for change in self.changes)

    def __str__(self) -> str:
        counts = ", ".join(f"{action}={count}" for action, count in self.counts.items())
        explained = (str(change) for change in self.changes if change.action in _EXPLAINED)
        return "\n".join([counts or "nothing to do", *explained])
