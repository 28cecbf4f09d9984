"""The records that describe changes to the library, in the ledger and in reports."""

from collections import Counter
from datetime import datetime
from enum import StrEnum, auto
from typing import Any, Self

import attrs

from .._base.text import one_line, visible


class ChangeAction(StrEnum):
    """The action of a `Change`, which says what was done.

    Each member equals, and prints as, its name in lower case, as in `change.action == "promoted"`.
    Later releases may add members. An action that this release does not know keeps its text.

    Attributes:
        PROMOTED: A candidate or a routine became an entry.
        AWAITING: An entry, or a change to one, now waits for a person's approval.
        CORROBORATED: A candidate repeated an entry, and was counted for it.
        PATCHED: A curator changed an entry's text.
        REJECTED: A candidate was kept out of the library.
        ARCHIVED: A candidate that holds no lesson, such as a wave's summary, left the queue.
        SET_ASIDE: A candidate could not be read or processed. Undo the change to queue it again.
        APPROVED: A person accepted what awaited approval, or kept an entry that was in doubt.
        DECLINED: A change that awaited approval was dropped, and the entry stayed as it was.
        PINNED: A person made an entry trusted.
        QUARANTINED: An entry was retired.
        RESTORED: An entry came back from quarantine, or was released from a hold.
        PROVEN: A trial or an evaluation found that an entry helps, and it became proven.
        HELD: An entry was put on hold, because the tasks that get it are cancelled more often.
        ADDED: A person wrote an entry with `swarmscribe add`, or in `swarmscribe review`.
        IMPORTED: An import or a sync added an entry.
        UPDATED: An import or a sync changed an entry, or the counts changed a recipe or a routine.
        EXPORTED: An entry was written to a host's skills folder, or to a shared folder.
        WITHDRAWN: An earlier export was removed, because its entry no longer qualifies.
        PRUNED: Old files were deleted for good.
        UNDONE: An earlier change was reversed.
        QUEUED: `Library.learn` put a recipe or a proposal in the queue.
        SIGHTED: `Library.learn` found a way past an error, on which more tasks must agree.
        REPLACED: An entry was retired because another took its place, usually one that
            corrects it.
        FOLDED: An entry was retired as a repeat of another.
        EDITED: A person changed an entry's text in `swarmscribe review`.
        NOTED: `Library.tidy` updated what an entry records, such as the files that it names.
        REDACTED: `Library.tidy` took a credential out of an entry.
        SPEEDS_RECOVERY: A recovery trial found that an entry gets agents past an error sooner.
        STANDS: An entry became a standing note, which tasks get whatever their wording.
        LAPSED: An entry ceased to be a standing note.
        EVALUATED: The result of `Library.evaluate` was recorded.
        CONFLICT: A sync found that both sides had changed an entry, or that git had not finished
            merging it.
        UNCHANGED: There was nothing to do for an entry.
        SKIPPED: An entry, a candidate or a file was left alone, for the reason in `Change.why`.
        FAILED: A curator or one of its decisions failed, or a candidate could not be queued.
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
    ADDED = auto()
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
    REDACTED = auto()
    SPEEDS_RECOVERY = auto()
    STANDS = auto()
    LAPSED = auto()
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


# These actions mean that something was not accepted, so a report's text gives their reasons.
_EXPLAINED = (
    ChangeAction.CONFLICT,
    ChangeAction.SKIPPED,
    ChangeAction.REJECTED,
    ChangeAction.SET_ASIDE,
    ChangeAction.FAILED,
)


def _action(value: str) -> ChangeAction:
    """A named function, because type checkers take an argument's type from its converter."""
    return ChangeAction(value)


@attrs.frozen(kw_only=True)
class Change:
    """One thing that was done to the library, or that was left undone and why.

    Its `str()` is one line with the action, the name and the reason.

    Attributes:
        action: What was done.
        name: The entry, candidate, file or folder that it concerns, or the curator that failed.
        why: The reason, which may be empty.
        id: The id in the ledger, which `Library.undo` takes. It is empty if no ledger line was
            written, as in a dry run or an export.
        who: The user, curator or other part that made the change. It may be empty if `id` is.
        at: The time of the change in UTC, or None if no ledger line was written.
    """

    action: ChangeAction = attrs.field(converter=_action)
    name: str
    why: str = ""
    id: str = ""
    who: str = ""
    at: datetime | None = None

    def __str__(self) -> str:
        return one_line(visible(f"{self.action} {self.name}" + (self.why and f": {self.why}")))


@attrs.frozen
class Report:
    """The result of a call that may make many changes, such as `Library.curate`.

    The methods `tidy`, `learn`, `import_from`, `export`, `sync` and `prune` return one too. Its
    `str()` is a line of counts, and then a line for each change that conflicted, failed, or was
    skipped, rejected or set aside.

    Attributes:
        changes: What was done or left undone, in order.
    """

    changes: tuple[Change, ...] = ()

    @property
    def counts(self) -> Counter[str]:
        """The number of changes for each action, such as `counts["promoted"]`."""
        return Counter(change.action.value for change in self.changes)

    def __str__(self) -> str:
        counts = ", ".join(f"{action}={count}" for action, count in self.counts.items())
        explained = (str(change) for change in self.changes if change.action in _EXPLAINED)
        return "\n".join([counts or "nothing to do", *explained])
