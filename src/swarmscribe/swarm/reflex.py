"""A task's own reflex, which can use the library and add to it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import attrs

from ..reflex import Cycle, Reflex, wording
from ..reflex.attempts import Attempts
from ..reflex.settings import SKILL_TOOLS

if TYPE_CHECKING:
    from .task import Task


class TaskReflex(Reflex):
    def __init__(self, task: "Task") -> None:
        settings = (task._run._reflex or Reflex())._settings
        self._settings = attrs.evolve(settings, tools={**SKILL_TOOLS, **settings.tools})
        self._objective, self._attempts, self._task = task.text, Attempts(settings), task

    def _skill_tools(self) -> dict[str, Callable[..., str]]:
        return {tool.__name__: tool for tool in self._task.tools}

    def _crystallize(self, cycle: Cycle) -> None:
        task = self._task
        if task._run._propose:
            trigger, body = wording.heuristic(cycle, self._objective)
            task._run.scribe.propose(
                kind="heuristic",
                proposed_by=task._agent,
                wave=task._wave,
                trigger=trigger,
                body=body,
            )

    def _absorb(self, error: Exception, doing: str) -> None:
        self._task._run._absorb(error, doing, self._task._wave)
