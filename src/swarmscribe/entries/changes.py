"""What a change to the library says of itself."""

from collections import Counter
from datetime import datetime

import attrs

from .._base.text import one_line, visible

# These say that something did not go in, so their reasons are part of a report's text.
_EXPLAINED = ("skipped", "rejected", "set_aside", "failed")


@attrs.frozen(kw_only=True)
class Change:
    """One thing that was done, or that was not and why."""

    action: str
    """Such as `promoted` or `skipped`. Later releases may add others."""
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
    """The result of `curate`, `import_from`, `export` or `prune`."""

    changes: tuple[Change, ...] = ()

    @property
    def counts(self) -> Counter[str]:
        """How many changes have each action."""
        return Counter(change.action for change in self.changes)

    def __str__(self) -> str:
        counts = ", ".join(f"{action}={count}" for action, count in self.counts.items())
        explained = (str(change) for change in self.changes if change.action in _EXPLAINED)
        return "\n".join([counts or "nothing to do", *explained])
