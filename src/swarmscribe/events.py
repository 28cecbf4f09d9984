"""The events that a `Run` passes to its `hooks`. Later releases may add events and fields.

No event holds the text of a task, an answer or an error.
"""

from typing import ClassVar

import attrs

from ._base.failures import Reason
from .entries.changes import ChangeAction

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
    """The base class of all events. An event is a frozen record of something that a run did.

    Tell events apart by their class or their `name`, and ignore those that you do not know.

    Attributes:
        run_id: The id of the run in which it happened.
        wave: The wave in which it happened. It is 0 for an event that belongs to no wave.
    """

    name: ClassVar[str]
    """One word that identifies the event's class, such as `briefed`."""

    run_id: str
    wave: int


@attrs.frozen(kw_only=True)
class TaskBriefed(Event):
    """A task has started and got its briefing, which may be empty. The `name` is `briefed`.

    Attributes:
        task_id: The task's id. A very long id is replaced by its digest.
        agent: The name of the task's agent.
        offered: The names of the entries in the briefing.
        withheld: The names of the entries that fit the task, but that a trial kept from it.
    """

    name = "briefed"

    task_id: str
    agent: str
    offered: tuple[str, ...]
    withheld: tuple[str, ...]


@attrs.frozen(kw_only=True)
class TaskAdvised(Event):
    """Entries fit one of a task's errors, or a file that it edited. The `name` is `advised`.

    Attributes:
        task_id: The task's id. A very long id is replaced by its digest.
        agent: The name of the task's agent.
        offered: The names of the entries in the advice. It is empty if all were withheld.
        withheld: The names of the entries that fit the call, but that a trial kept from the task.
    """

    name = "advised"

    task_id: str
    agent: str
    offered: tuple[str, ...]
    withheld: tuple[str, ...]


@attrs.frozen(kw_only=True)
class CandidateQueued(Event):
    """A candidate has entered the queue. The `name` is `queued`.

    Attributes:
        candidate_id: The candidate's id, as in `Written.id`.
        kind: The tag of the candidate's kind. It is `unknown` if the kind is not registered, since
            an agent may write any text there.
        agent: The name of whoever proposed the candidate.
    """

    name = "queued"

    candidate_id: str
    kind: str
    agent: str


@attrs.frozen(kw_only=True)
class CandidateDropped(Event):
    """A candidate could not be queued. The `name` is `dropped`.

    Attributes:
        reason: Why it could not be queued.
    """

    name = "dropped"

    reason: Reason


@attrs.frozen(kw_only=True)
class CandidateCurated(Event):
    """Curation has added a line to the ledger. The `name` is `curated`.

    Curation has either changed an entry, or taken a candidate out of the queue without using it.

    Attributes:
        action: What curation did, such as `promoted` or `rejected`.
        subject: The name of the entry, or the id of the candidate.
        change_id: The id of the ledger's line, which `Library.undo` takes.
    """

    name = "curated"

    action: ChangeAction
    subject: str
    change_id: str


@attrs.frozen(kw_only=True)
class VerdictReached(Event):
    """The evidence of a trial has changed an entry. The `name` is `verdict`.

    Attributes:
        action: What happened to the entry, such as `proven`, `quarantined` or `speeds_recovery`.
        entry: The entry's name.
        change_id: The id of the ledger's line, which `Library.undo` takes.
    """

    name = "verdict"

    action: ChangeAction
    entry: str
    change_id: str


@attrs.frozen(kw_only=True)
class FailureAbsorbed(Event):
    """A call that never raises has absorbed an error. The `name` is `failure`.

    The error's message is in the log, and not in the event.

    Attributes:
        reason: The sort of failure.
        doing: What could not be done, such as `write a briefing`.
        error_type: The name of the exception's class.
    """

    name = "failure"

    reason: Reason
    doing: str
    error_type: str
