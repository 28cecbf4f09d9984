"""A reflex that belongs to a task, so that it can use the library and add to it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from ..calls.call import ToolCall
from .guard import Reflex
from .settings import SKILL_TOOLS
from .signals import Signal

if TYPE_CHECKING:
    from .records import Cycle


class Surroundings(Protocol):
    """What a task's reflex needs from the task: its skill tools, queue and error handling."""

    def functions(self) -> list[Callable[..., str]]: ...

    def keep(self, trigger: str, body: str) -> None: ...

    def absorb(self, error: Exception, doing: str) -> None: ...


class TaskReflex(Reflex):
    def __init__(self, like: Reflex | None, objective: str, surroundings: Surroundings) -> None:
        self._start_like(like or Reflex(), objective, SKILL_TOOLS)
        self._surroundings = surroundings

    def see(self, call: ToolCall) -> Signal:
        """`observe`, for a call that the task has read already."""
        return self._observe(call)

    def _skill_tools(self) -> dict[str, Callable[..., str]]:
        return {tool.__name__: tool for tool in self._surroundings.functions()}

    def _crystallize(self, cycle: "Cycle") -> None:
        from . import wording

        self._surroundings.keep(*wording.heuristic(cycle, self._objective))

    def _absorb(self, error: Exception, doing: str) -> None:
        self._surroundings.absorb(error, doing)
