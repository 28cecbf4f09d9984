"""What a task does with each tool call: it records the call, and chooses the advice for it."""

from typing import Any

from ..calls.call import UNKNOWN_FILE, ToolCall
from ..events import TaskAdvised
from ..fixes.steps import MAX_STEPS, StepLog
from ..recall.advice import ON_EDIT, ON_ERROR, Advice, advice
from ..recall.briefing import Offer
from ..reflex import Signal
from ..scribe.shield import Shield
from ..trials.records import stored_id
from .advising import Adviser
from .enrolment import Enrolment
from .job import Job
from .parts import Parts
from .recovering import Recoveries


class Observer:
    nothing = Advice(signal=Signal())

    def __init__(
        self,
        job: Job,
        parts: Parts,
        shield: Shield,
        enrolment: Enrolment,
        history: StepLog | None,
        *,
        may_correct: bool,
    ) -> None:
        self._job, self._shield, self._enrolment, self._history = job, shield, enrolment, history
        self._recoveries, self._may_correct = Recoveries(enrolment), may_correct
        self._adviser = Adviser(parts, enrolment, self._recoveries, job.tools)
        self._edited: set[tuple[str, str]] = set()

    def export(self) -> dict[str, Any]:
        """What `restore` needs, as JSON data."""
        return {
            "edited": sorted(self._edited)[:MAX_STEPS],
            "decided": sorted(self._adviser.decided),
            "recoveries": self._recoveries.export(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._edited.update(map(tuple, state["edited"]))
        self._adviser.decided.update(map(tuple, state["decided"]))
        self._recoveries.restore(state["recoveries"])

    def advise_again(self, agent: str) -> None:
        for told in (self._edited, self._adviser.decided):
            told.difference_update([pair for pair in told.copy() if pair[0] == agent])

    def end(self) -> None:
        self._recoveries.end()

    def observe(self, agent: str, call: ToolCall, signal: Signal) -> Advice:
        if call.was_stopped:
            return self.nothing
        if self._history is not None:
            self._history.add(agent, call)
        self._enrolment.count_call(call.failed)
        if self._recoveries:
            with self._shield.around("measure a recovery", self._job.wave):
                self._recoveries.see(agent, call)
        new = [f for f in call.edits if f != UNKNOWN_FILE and (agent, f) not in self._edited]
        if (call.errors or new) and not self._enrolment.is_held_out:
            with self._shield.around("give advice", self._job.wave):
                return advice(
                    *self._offers(agent, call, new), signal, may_correct=self._may_correct
                )
        return advice("", (), signal) if signal.message else self.nothing

    def _offers(self, agent: str, call: ToolCall, files: list[str]) -> tuple[str, list[Offer]]:
        """Choose a heading and the lessons for a call. Those for its error take priority."""
        already, decided = len(self._enrolment.withheld), len(self._adviser.decided)
        heading, offers = ON_ERROR, self._adviser.on_error(agent, call) if call.errors else []
        # If a trial withheld the error's lesson, no lesson on the edit may take its place.
        if files and len(self._adviser.decided) == decided:
            self._edited.update((agent, file) for file in files)
            heading, offers = ON_EDIT, self._adviser.on_edit(agent, files)
        if (withheld := self._enrolment.withheld[already:]) or offers:
            self._shield.hooks.emit(
                TaskAdvised(
                    run_id=self._shield.run_id,
                    wave=self._job.wave,
                    task_id=stored_id(self._job.id),
                    agent=self._job.agent,
                    offered=tuple(offer.card.name for offer in offers),
                    withheld=tuple(card.name for card in withheld),
                )
            )
        return heading, offers
