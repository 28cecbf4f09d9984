"""What the functions of `Run(hooks=[...])` are told. Later releases may add events and fields.

No event holds the text of a task, an answer or an error.
"""

from typing import ClassVar

import attrs

from .._base.failures import Reason
from ..entries.changes import ChangeAction

__all__ = [
    "CandidateCurated",
    "CandidateDropped",
    "CandidateQueued",
    "Event",
    "FailureAbsorbed",
    "TaskAdvised",
    "TaskBriefed",
    "VerdictReached",
]


@attrs.frozen(kw_only=True)
class Event:
    """Something that happened in a run."""

    name: ClassVar[str]
    """One word for the sort of event, such as `briefed`."""

    run_id: str
    wave: int


@attrs.frozen(kw_only=True)
class TaskBriefed(Event):
    """A task has started. Its briefing may be empty."""

    name = "briefed"

    task_id: str
    agent: str
    offered: tuple[str, ...]
    """The names in its briefing."""
    withheld: tuple[str, ...]
    """The entries that fit, and that a trial kept from it."""


@attrs.frozen(kw_only=True)
class TaskAdvised(Event):
    """Entries fit one of a task's errors, or a file that it edited."""

    name = "advised"

    task_id: str
    agent: str
    offered: tuple[str, ...]
    """The names in the advice."""
    withheld: tuple[str, ...]
    """The entries that fit, and that a trial kept from it."""


@attrs.frozen(kw_only=True)
class CandidateQueued(Event):
    """A candidate is in the queue."""

    name = "queued"

    candidate_id: str
    kind: str
    """The word `unknown` if it is not registered, since an agent may write anything there."""
    agent: str


@attrs.frozen(kw_only=True)
class CandidateDropped(Event):
    """A candidate could not be queued."""

    name = "dropped"

    reason: Reason


@attrs.frozen(kw_only=True)
class CandidateCurated(Event):
    """Curation has changed the library, or filed a candidate away."""

    name = "curated"

    action: ChangeAction
    subject: str
    """The name of the entry, or the id of the candidate."""
    change_id: str


@attrs.frozen(kw_only=True)
class VerdictReached(Event):
    """Trials have changed an entry, as by proving it or finding that it speeds recovery."""

    name = "verdict"

    action: ChangeAction
    entry: str
    change_id: str


@attrs.frozen(kw_only=True)
class FailureAbsorbed(Event):
    """Something went wrong in a call that never raises. The log has the error's message."""

    name = "failure"

    reason: Reason
    doing: str
    """What could not be done, such as `write a briefing`."""
    error_type: str
