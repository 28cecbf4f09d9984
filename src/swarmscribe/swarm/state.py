"""All that a task knows, as one class that cattrs saves and restores."""

from typing import Any

import attrs

from .._base.converter import structure
from .._base.disk import json_object
from .._base.failures import FormatError
from .._base.redaction import redact
from .._base.text import digest
from ..fixes.steps import MAX_STEPS, TaskStep, redacted
from ..recall.briefing import Briefing
from ..trials.enrolment import TrialState

STATE_FORMAT = 2

_MAX_EXPORTED_TEXT = 2000
_MAX_EXPORTED_STEPS = 300


@attrs.frozen(kw_only=True)
class Job:
    """The arguments of `Run.task`."""

    id: str
    text: str
    agent: str
    role: str = "worker"
    wave: int = 0
    tools: tuple[str, ...] | None = None
    inline: bool = False
    timeout_fails: bool = True
    known_notes: tuple[str, ...] | None = None


@attrs.define(kw_only=True)
class TaskState:
    """All that a task knows. `Task.export` saves it, and `Run.resume` restores it."""

    format: int = STATE_FORMAT
    job: Job
    trial: TrialState
    briefing: Briefing | None = None
    """None until the task has started."""
    advised: set[tuple[str, str]] = attrs.Factory(set)
    """An (agent, digest) pair for each entry that was given to an agent or withheld from it."""
    edited: set[tuple[str, str]] = attrs.Factory(set)
    """An (agent, file) pair for each edited file whose lessons were looked up."""
    read: set[str] = attrs.Factory(set)
    """The names of the skills that the agent has read."""
    steps: list[TaskStep] = attrs.Factory(list)
    """The latest calls, if the run learns. They are never stored in the library."""
    reflexes: dict[str, str] = attrs.Factory(dict)
    """By agent, what `Reflex.export` gave when the task was last exported."""
    proposed: list[str] = attrs.Factory(list)
    """The digests of the proposals that the task has sent to the queue."""
    has_failed: bool = False

    def redacted(self) -> "TaskState":
        """A copy that may be written down, without credentials and of a bounded size."""
        text = redact(self.job.text)
        if len(text) > _MAX_EXPORTED_TEXT:  # The digest lets learning tell two long texts apart.
            text = f"{text[: _MAX_EXPORTED_TEXT - 20]}… {digest(text)}"
        return attrs.evolve(
            self,
            job=attrs.evolve(self.job, text=text),
            trial=self.trial.redacted(),
            advised=self.advised.copy(),
            edited=set(sorted(self.edited)[:MAX_STEPS]),
            read=self.read.copy(),
            steps=list(map(redacted, self.steps[-_MAX_EXPORTED_STEPS:])),
        )

    @classmethod
    def from_json(cls, text: str) -> "TaskState":
        fields, problem = json_object(text, "the state"), "this is not what Task.export gives"
        try:
            if fields["format"] not in (1, STATE_FORMAT):
                raise FormatError("another version of swarmscribe exported this task")
            return structure(_upgraded(fields) if fields["format"] == 1 else fields, cls, problem)
        except (LookupError, TypeError) as error:
            raise FormatError(f"{problem}: {error!r:.100}") from None


def _upgraded(old: dict[str, Any]) -> dict[str, Any]:
    """Convert a state that version 0.2 exported to today's fields.

    Its rows are shorter. A decision gains a probability of 1 and no trusted twin, and a step is
    marked as having a known outcome, as already redacted, and as of no known tool or folder.
    """
    trial, seen = old["enrolment"], dict(old["observer"] or {})
    trial["ending"], trial["cost"] = trial["news"] or (None, None)
    trial["decisions"] = [[*row, 1.0, False] for row in trial["decisions"]]
    trial["recoveries"] = [
        [agent, [*error[:3], error[3:]], *rest]
        for agent, error, *rest in seen.get("recoveries", ())
    ]
    return old | {
        "format": STATE_FORMAT,
        "trial": trial,
        "advised": seen.get("decided", ()),
        "edited": seen.get("edited", ()),
        "steps": [[*step, False, True, "", "", False] for step in old["history"]],
        "proposed": old["offered"],
        "has_failed": old["failed"],
    }
