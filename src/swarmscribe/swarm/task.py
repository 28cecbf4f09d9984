"""One agent's turn at one piece of work."""

from collections.abc import Callable
from types import TracebackType
from typing import TYPE_CHECKING, Self, TypeVar, cast

from .._base import arguments
from .._base.failures import is_cancellation
from ..recall.briefing import Briefing
from ..scribe.answers import UnknownShapeError, part
from ..scribe.proposals import PROPOSAL_PARAGRAPH, Proposal
from ..scribe.writer import MAX_PROPOSALS
from ..trials.outcomes import Stage
from .tools import Tools
from .trial import Trial

if TYPE_CHECKING:
    from ..reflex import Reflex
    from .run import Run

A = TypeVar("A")


class Task:
    """Made by `Run.task`. No method raises, and exceptions inside its `with` block pass through."""

    def __init__(
        self,
        run: "Run",
        *,
        id: str,
        text: str,
        agent: str,
        wave: int,
        role: str,
        briefing: Briefing,
        trial: Trial,
    ) -> None:
        self._run = run
        self._id, self._text, self._agent, self._wave, self._role = id, text, agent, wave, role
        self._briefing = briefing
        self._trial = trial
        self._tools = Tools(run, trial, wave)
        self._offered: list[Proposal] = []
        self._lazy: dict[str, Reflex] = {}

    def __repr__(self) -> str:
        return f"<Task {self._id!r} of {self._role} {self._agent!r} in wave {self._wave}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is not None and is_cancellation(error):
            self._trial.end(Stage.CANCELLED)
        else:
            self._trial.end(Stage.LEFT if kind is None else Stage.FAILED)

    @property
    def id(self) -> str:
        return self._id

    @property
    def text(self) -> str:
        return self._text

    @property
    def prompt(self) -> str:
        """The briefing and the request for proposals, for the system prompt. It may be empty."""
        parts = (self._briefing.text, PROPOSAL_PARAGRAPH if self._run._propose else "")
        return "\n\n".join(filter(None, parts))

    @property
    def briefing(self) -> Briefing:
        return self._briefing

    @property
    def tools(self) -> list[Callable[..., str]]:
        """`skill_search` and `skill_read`, as plain functions that never raise."""
        return self._tools.functions()

    @property
    def reflex(self) -> "Reflex":
        """This task's own, with the settings of the run's `reflex`."""
        if not self._lazy:
            from .reflex import TaskReflex  # Here, so that a run that uses none does not load it.

            self._lazy.setdefault("reflex", TaskReflex(self))  # Atomic, for parallel tool calls.
        return self._lazy["reflex"]

    def finish(self, answer: A, *, passed: bool | None = None, cost_usd: float | None = None) -> A:
        """Record the outcome, give back the answer without its proposals, and queue them.

        The first outcome stands; with `passed=None`, `Run.record_outcome` gives it later.
        Nothing is queued if the run did not opt in or if `passed` is False, and nothing twice.
        """
        run = self._run
        with run._waiting():
            passed = run._verdict(passed, self._wave)
            cost = run._attempt(
                "read a cost", self._wave, None, lambda: arguments.dollars("cost_usd", cost_usd)
            )
            self._trial.end(
                Stage.AWAITED if passed is None else Stage.PASSED if passed else Stage.FAILED, cost
            )
            return self._capture(answer, passed)

    def _capture(self, answer: A, passed: bool | None = None) -> A:
        run = self._run
        try:
            proposals, rest = part(answer)
        except UnknownShapeError:
            return answer  # An agent's result may be any object of the user's.
        except Exception as error:
            run._absorb(error, "read an answer", self._wave)
            return answer
        if run._propose and passed is not False:
            new = [proposal for proposal in proposals if proposal not in self._offered]
            self._offered += new[:MAX_PROPOSALS]
            run.scribe._queue_all(new, self._agent, self._wave, run.run_id)
        return cast(A, rest)
