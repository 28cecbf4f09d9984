"""Keeping failures from agents, by limiting waits and by absorbing and counting errors."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import attrs

from .._base.budget import Budget
from .._base.failures import Reason, absorb
from .._base.text import normalise
from ..candidates.model import as_wave
from ..events import FailureAbsorbed
from ..events.hooks import Hooks
from ..store.interface import AGENT_WAIT
from .tally import Tally

T = TypeVar("T")


@attrs.frozen
class Shield:
    tally: Tally
    run_id: str = ""
    """Empty for a scribe that belongs to no run."""
    hooks: Hooks = attrs.field(factory=Hooks)

    def waiting(self, more: float = 0) -> Budget:
        """Make all the calls inside a `with` block share one time limit for the store."""
        return Budget(AGENT_WAIT + more)

    @contextmanager
    def around(self, doing: str, wave: int) -> Iterator[None]:
        """Like `waiting`, but also absorb an error that ends the block."""
        with self.waiting():
            try:
                yield
            except Exception as error:
                self.absorb(error, doing, wave)

    def attempt(self, doing: str, wave: int, fallback: T, step: Callable[[], T]) -> T:
        """The result of `step`, or `fallback` if that raises."""
        with self.around(doing, wave):
            return step()
        return fallback

    def absorb(self, error: Exception, doing: str, wave: object, run_id: object = "") -> Reason:
        """`report` an error, and count it in its wave."""
        reason = self.report(error, doing, wave, run_id)
        self.count(reason, wave, run_id)
        return reason

    def report(self, error: Exception, doing: str, wave: object, run_id: object = "") -> Reason:
        """Log an error and tell the hooks of it. In strict mode, raise it."""
        reason, name = absorb(error, doing), type(error).__name__
        run, number = self.place(wave, run_id)
        self.hooks.emit(
            FailureAbsorbed(run_id=run, wave=number, reason=reason, doing=doing, error_type=name)
        )
        return reason

    def count(self, line: str, wave: Any, run_id: Any = "") -> tuple[str, int]:
        """Add a line to a wave's tally, and return the run and the wave that it was counted in."""
        run, number = self.place(wave, run_id)
        if run:
            self.tally.count(run, number, line)
        return run, number

    def place(self, wave: Any, run_id: Any) -> tuple[str, int]:
        """The run and wave to count something in. Unusable values give this run and wave 0."""
        run = (normalise(run_id) if issubclass(type(run_id), str) else "") or self.run_id
        try:
            return run, as_wave(wave)
        except Exception:
            return run, 0
