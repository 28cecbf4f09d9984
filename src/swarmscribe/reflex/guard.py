"""The reflex, as its users see it."""

from __future__ import annotations

import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs

from .._base import arguments
from .._base.failures import absorb, log
from .._base.files import StrPath
from .._base.forks import hold_across_forks
from .._base.text import one_line, visible
from ..calls.call import ToolCall
from ..calls.reading import read_call
from . import commands, signals
from .attempts import Attempts
from .capabilities import Capability
from .detection import Finding
from .excerpts import call_text, excerpt
from .settings import DEFAULT_TOOLS, Settings
from .signals import Level, Loop, Signal, Trigger
from .summary import looks_wrong, summarize

# What a recovery needs is imported where it is used, since a hook's process only observes.
if TYPE_CHECKING:
    from .cycle import Steps
    from .records import Action, Attempt, Cycle, Diagnosis

Verified: TypeAlias = bool | str | None

_OK = Signal()

# One lock for all, so that a reflex pickles. It is held for microseconds.
_lock = threading.Lock()
hold_across_forks(_lock)


class Reflex:
    """Watches the tool calls of one agent's conversation. It keeps them in memory, as digests."""

    def __init__(
        self,
        *,
        objective: str = "",
        repeats: int = 3,
        failures: int = 3,
        polling: Iterable[str] = (),
        polling_repeats: int = 30,
        max_cycles: int = 3,
        verify_mode: bool = True,
        min_score_change: float = 0.05,
        tools: Mapping[str, str] | None = None,
        also_allow: Iterable[str] = (),
        owners: Mapping[str, str] | None = None,
        lessons_file: StrPath | None = None,
    ) -> None:
        mapped = DEFAULT_TOOLS if tools is None else tools
        self._settings = Settings(
            repeats=repeats,
            failures=failures,
            polling=arguments.several(polling),
            polling_repeats=polling_repeats,
            max_cycles=max_cycles,
            verify_mode=verify_mode,
            min_score_change=min_score_change,
            tools={name: Capability(capability) for name, capability in mapped.items()},
            also_allow=frozenset(map(Capability, arguments.several(also_allow))),
            owners=dict(owners or {}),
            lessons_file=None if lessons_file is None else os.path.abspath(lessons_file),
        )
        self._objective = arguments.text("objective", objective)
        self._attempts = Attempts(self._settings)

    def __repr__(self) -> str:
        return f"<Reflex, {self._attempts.cycles} of {self._attempts.cap} cycles used>"

    def observe(
        self,
        tool: str,
        args: object,
        result: object,
        *,
        error: bool | None = False,
        blocked: bool = False,
    ) -> Signal:
        """Take note of a tool call that has ended. Never raises.

        With `error=None`, the output decides whether the call failed.
        """
        try:
            return self._observe(read_call(tool, args, result, error, blocked))
        except Exception as problem:
            self._absorb(problem, "observe a tool call")
            return _OK

    def request(self, reason: str = "") -> Signal:
        """A trigger that the agent, the host or a person asked for."""
        return Signal(
            level=Level.TRIGGER,
            trigger=Trigger.REQUESTED,
            message=signals.message(Loop.REQUESTED, Level.TRIGGER, "", 0),
            result=excerpt(reason),
        )

    def recover(
        self,
        signal: Signal,
        *,
        diagnose: Callable[[Signal], Diagnosis | None] | None = None,
        act: Callable[[Action], object] | None = None,
        verify: Callable[[Attempt], Verified] | None = None,
        approved: Action | None = None,
    ) -> Cycle:
        """Run one cycle on a trigger. What the host's functions raise ends up in its records.

        `approved` is an action that a person agreed to, to take in place of the diagnosis's.
        """
        machine = self._begin(signal, approved, diagnose, act, verify)
        try:
            function, argument = next(machine)
            while True:
                try:
                    result = function(argument)
                    if inspect.isawaitable(result):
                        getattr(result, "close", lambda: None)()
                        raise TypeError("it is async, so use arecover")
                except Exception as error:
                    function, argument = machine.throw(error)
                else:
                    function, argument = machine.send(result)
        except StopIteration as end:
            return self._end(end.value)

    async def arecover(
        self,
        signal: Signal,
        *,
        diagnose: Callable[[Signal], Awaitable[Diagnosis | None] | Diagnosis | None] | None = None,
        act: Callable[[Action], object] | None = None,
        verify: Callable[[Attempt], Awaitable[Verified] | Verified] | None = None,
        approved: Action | None = None,
    ) -> Cycle:
        """`recover`, for functions of which any may be async."""
        import asyncio

        from .verifier import CommandVerifier

        machine = self._begin(signal, approved, diagnose, act, verify)
        try:
            function, argument = next(machine)
            while True:
                try:
                    slow = isinstance(function, CommandVerifier)
                    result = asyncio.to_thread(function, argument) if slow else function(argument)
                    result = await result if inspect.isawaitable(result) else result
                except Exception as error:
                    function, argument = machine.throw(error)
                else:
                    function, argument = machine.send(result)
        except StopIteration as end:
            return self._end(end.value)

    def approve_cycles(self, count: int = 1) -> None:
        """Allow this many more cycles. It is for a person to decide."""
        with _lock:
            attempts = self._attempts
            attempts.cap = max(attempts.cap, attempts.cycles) + arguments.count("count", count)

    def export(self) -> str:
        """The recent calls, the recoveries and the count of cycles, as JSON, without settings."""
        with _lock:
            return self._attempts.dumps()

    def restore(self, state: str) -> None:
        """Restore the state that `export()` returned.

        Raises `ValueError`, and keeps the current state, if `state` is not such a text.
        """
        self._attempts = Attempts.loads(state, self._settings)

    def _observe(self, call: ToolCall) -> Signal:
        group, summary = summarize(call, self._settings.polling)
        with _lock:
            found = self._attempts.recent.judge(summary, self._settings)
        if call.blocked and not commands.is_destructive(call.tool, call.command):
            found = Finding(Level.TRIGGER, Loop.REFUSED, 1)
        if found is None or (found.loop is Loop.SAME_OUTPUT and not looks_wrong(call)):
            return _OK
        level, loop, count = found
        if loop is Loop.SAME_CALL and level is Level.TRIGGER and not call.text.strip():
            loop = Loop.NO_OUTPUT
        return Signal(
            level=level,
            trigger=loop.trigger,
            message=signals.message(loop, level, one_line(visible(group or call.tool), 60), count),
            count=count,
            call=call_text(call.tool, call.args),
            result=excerpt(call.text),
            error=summary.failed,
        )

    def _begin(self, signal: Signal, approved: Action | None, *functions: Any) -> Steps:
        """`functions` are the host's `diagnose`, `act` and `verify`."""
        from .cycle import Host, steps
        from .records import Action

        diagnose, act, verify = functions
        host = Host(diagnose, act, verify, self._skill_tools())
        if not isinstance(signal, Signal) or signal.level is not Level.TRIGGER:
            raise ValueError("a cycle starts from a Signal whose level is trigger")
        if not isinstance(approved, Action | None):
            raise TypeError(f"approved must be an Action, not {type(approved).__name__}")
        with _lock:
            return steps(signal, host, self._settings, self._attempts.begin(), approved)

    def _end(self, cycle: Cycle) -> Cycle:
        from . import wording

        with _lock:
            times = self._attempts.end(cycle)
        detail = excerpt(cycle.verification.detail if cycle.verification else "")
        log.info("reflex cycle %d: %s. %s", cycle.number, cycle.outcome, detail)
        if times == 2 and self._settings.lessons_file:
            try:
                _append(self._settings.lessons_file, wording.lesson_line(cycle))
            except OSError as error:
                self._absorb(error, "add to the lessons file")
        if cycle.crystallize_candidate:
            self._crystallize(cycle)
        return attrs.evolve(
            cycle,
            message=wording.message(cycle, self._objective),
            report=wording.report(cycle, self._objective),
        )

    def _start_like(
        self, other: Reflex, objective: str, more_tools: Mapping[str, Capability]
    ) -> None:
        """Start afresh, with the settings of another reflex."""
        self._settings = attrs.evolve(
            other._settings, tools={**more_tools, **other._settings.tools}
        )
        self._objective, self._attempts = objective, Attempts(self._settings)

    # A task's reflex overrides these three.

    def _skill_tools(self) -> dict[str, Callable[..., str]]:
        return {}

    def _crystallize(self, cycle: Cycle) -> None:
        pass

    def _absorb(self, error: Exception, doing: str) -> None:
        absorb(error, doing)


def _append(path: str, line: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "a+b") as file:
        file.seek(0)
        before = file.read()
        end = b"\r\n" if b"\r\n" in before else b"\n"
        if line.encode() not in before:
            file.write(end * (before[-1:] not in b"\n") + line.encode() + end)
