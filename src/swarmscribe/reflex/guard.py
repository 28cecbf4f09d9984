"""The public `Reflex` class, which ties detection and the recovery cycle together."""

from __future__ import annotations

import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs

from .._base import arguments
from .._base.disk import StrPath, write_at_end
from .._base.reporting import absorb, log
from .._base.threads import hold_across_forks
from ..calls.call import ToolCall, read_call
from . import loops
from .capabilities import Capability
from .detection import Attempts, Limits
from .loops import Level, Loop, Trigger
from .settings import DEFAULT_TOOLS, SKILL_TOOLS, ReflexSettings
from .signals import OK, Signal, excerpt, signal_of

# What a recovery needs is imported when a cycle starts, since a hook's process starts none.
if TYPE_CHECKING:
    from .records import Action, Attempt, Cycle, Diagnosis
    from .recovery import Steps


Verified: TypeAlias = bool | str | None

_LIMITS = Limits()

# All reflexes share one lock, since one with its own could not be pickled. It is held very briefly.
_lock = threading.Lock()
hold_across_forks(_lock)


class Reflex:
    """Watches the tool calls of one agent's conversation, and notices when the agent is stuck.

    Give it each call with `observe`. When that returns a trigger, `recover` can try one safe action
    and verify it. Recent calls are kept in memory, as digests.

    Args:
        objective: What the agent is working toward. A cycle's message restates it to the model.
        repeats: The number of identical calls with identical results that makes a trigger. It must
            be at least 2, and also sets the limits for reverts and for unchanged output.
        failures: The number of failures in a row, of one tool or program and with one error, that
            makes a trigger. It must be at least 1.
        polling: The tools, programs or starts of command lines that are expected to repeat, such as
            a check on a job's status.
        polling_repeats: The limit for those calls, in place of `repeats` and `failures`. It must be
            at least 2.
        max_cycles: How many cycles the conversation gets. Later ones escalate, until a person
            allows more with `approve_cycles`.
        verify_mode: Whether a cycle may take an action at all. With False, it escalates instead.
        min_score_change: How far the score of a `Comparison` must move to count as a change.
        tools: The `Capability` of each of your tools, by name, as in `{"Bash": "shell"}`. It
            replaces the default names.
        also_allow: Further capabilities whose tools a cycle may call. This never admits a shell
            command that is not read-only.
        owners: Whom to hand a refused action to, by the name of its tool or of its capability.
        lessons_file: A file that gains one line when the same labels are diagnosed for the second
            time in a conversation.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If a number is out of range, or a capability is unknown.
    """

    def __init__(
        self,
        *,
        objective: str = "",
        repeats: int = _LIMITS.repeats,
        failures: int = _LIMITS.failures,
        polling: Iterable[str] = (),
        polling_repeats: int = _LIMITS.polling_repeats,
        max_cycles: int = _LIMITS.max_cycles,
        verify_mode: bool = True,
        min_score_change: float = 0.05,
        tools: Mapping[str, str] | None = None,
        also_allow: Iterable[str] = (),
        owners: Mapping[str, str] | None = None,
        lessons_file: StrPath | None = None,
    ) -> None:
        mapped = DEFAULT_TOOLS if tools is None else tools
        self._settings = ReflexSettings(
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
        self._attempts = Attempts(_limits_of(self._settings))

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
        """Record a tool call that has ended, and tell whether it shows a loop. It never raises.

        Args:
            tool: The tool's name.
            args: The call's arguments. A call with a `command` or `cmd` argument is a shell call.
            result: What the tool returned.
            error: Whether the call failed. With None, the output decides. The output also decides
                where a pipe may hide a command's exit code.
            blocked: Whether the host's safe mode refused the call.

        Returns:
            A signal. Unless its level is `Level.OK`, give its `message` to the model.
        """
        try:
            return self._observe(read_call(tool, args, result, error, blocked))
        except Exception as problem:
            self._absorb(problem, "observe a tool call")
            return OK

    def request(self, reason: str = "") -> Signal:
        """Make a trigger on request, when the agent, the host or a person wants a check.

        Args:
            reason: Why the check is wanted. The default diagnosis reads it as it would a result.

        Returns:
            A signal with `Trigger.REQUESTED`, to pass to `recover`.
        """
        return Signal(
            level=Level.TRIGGER,
            trigger=Trigger.REQUESTED,
            message=loops.message(Loop.REQUESTED, Level.TRIGGER, "", 0),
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
        """Run one recovery cycle: diagnose the trigger, take at most one action, and verify it.

        An exception from one of your functions is not raised here. It is recorded in the cycle.

        Args:
            signal: A trigger from `observe` or `request`.
            diagnose: A function that gets the signal. It returns a `Diagnosis`, or None to use the
                default one.
            act: A function that runs an `Action`, and returns the tool's output or an `Attempt`.
                Without it, a task's reflex can run only its skill tools, and any other reflex can
                run nothing.
            verify: A function that gets the `Attempt`, and says whether the action worked. It
                returns True or a text that starts with `READY`, or else False or a text that starts
                with `NOT READY`. Any other answer is no verdict.
            approved: An action that a person has agreed to. It takes the place of the diagnosis's
                actions, and need not be on the allowlist.

        Returns:
            The record of the cycle. Give its `message` to the model.

        Raises:
            ValueError: If `signal` is not a `Signal` whose level is `Level.TRIGGER`.
            TypeError: If `approved` is not an `Action`.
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
        """Run one recovery cycle as `recover` does, with functions that may be async.

        A `CommandVerifier` runs in a thread. Any other function that is not async is called on the
        event loop.

        Args:
            signal: A trigger from `observe` or `request`.
            diagnose: As for `recover`, but it may be async.
            act: As for `recover`, but it may be async.
            verify: As for `recover`, but it may be async.
            approved: An action that a person has agreed to, as for `recover`.

        Returns:
            The record of the cycle. Give its `message` to the model.

        Raises:
            ValueError: If `signal` is not a `Signal` whose level is `Level.TRIGGER`.
            TypeError: If `approved` is not an `Action`.
        """
        import asyncio

        from .recovery import CommandVerifier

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
        """Allow the conversation more cycles than `max_cycles`. A person should decide this.

        Args:
            count: How many more cycles to allow.

        Raises:
            TypeError: If `count` is not an integer.
            ValueError: If `count` is negative.
        """
        with _lock:
            attempts = self._attempts
            attempts.cap = max(attempts.cap, attempts.cycles) + arguments.count("count", count)

    def export(self) -> str:
        """Save what the reflex remembers, so that another process can `restore` it.

        Returns:
            A JSON text with the digests of the recent calls, the recoveries that were tried, and
            the numbers of cycles used and allowed. The other settings are not in it.
        """
        with _lock:
            return self._attempts.dumps()

    def restore(self, state: str) -> None:
        """Restore the state that `export` returned. After an error, the current state is kept.

        Args:
            state: The text from `export`.

        Raises:
            FormatError: If `state` is not such a text. This is a `ValueError`.
            NewerFormatError: If a later release exported it in a newer format.
        """
        self._attempts = Attempts.loads(state, _limits_of(self._settings))

    def _observe(self, call: ToolCall) -> Signal:
        alarm = self._attempts.observe(call, _lock)
        return signal_of(alarm, call) if alarm else OK

    def _begin(self, signal: Signal, approved: Action | None, *functions: Any) -> Steps:
        """Check the arguments and start a cycle. `functions` are `diagnose`, `act` and `verify`."""
        from .records import Action
        from .recovery import EarlierCycles, Host, steps

        diagnose, act, verify = functions
        host = Host(diagnose, act, verify, self._skill_tools())
        if not isinstance(signal, Signal) or signal.level is not Level.TRIGGER:
            raise ValueError("a cycle starts from a Signal whose level is trigger")
        if not isinstance(approved, Action | None):
            raise TypeError(f"approved must be an Action, not {type(approved).__name__}")
        with _lock:
            earlier = EarlierCycles(*self._attempts.begin())
        return steps(signal, host, self._settings, earlier, approved)

    def _end(self, cycle: Cycle) -> Cycle:
        from . import recovery
        from .records import Outcome

        action = cycle.decision.action if cycle.attempt is not None else None
        with _lock:
            times = self._attempts.end(
                recovery.recovery_digest(action.tool, action.args) if action else "",
                cycle.decision.diagnosis.labels,
                failed=cycle.outcome in (Outcome.ESCALATED, Outcome.BLOCKED),
                resolved=cycle.outcome is Outcome.RESOLVED,
            )
        detail = excerpt(cycle.verification.detail if cycle.verification else "")
        log.info("reflex cycle %d: %s. %s", cycle.number, cycle.outcome, detail)
        if times == 2 and self._settings.lessons_file:
            try:
                _append(self._settings.lessons_file, recovery.lesson_line(cycle))
            except OSError as error:
                self._absorb(error, "add to the lessons file")
        if cycle.crystallize_candidate:
            self._crystallize(*recovery.heuristic(cycle, self._objective))
        return attrs.evolve(
            cycle,
            message=recovery.message(cycle, self._objective),
            report=recovery.report(cycle, self._objective),
        )

    # A task's reflex overrides the next three methods.

    def _skill_tools(self) -> dict[str, Callable[..., str]]:
        return {}

    def _crystallize(self, trigger: str, body: str) -> None:
        pass

    def _absorb(self, error: Exception, doing: str) -> None:
        absorb(error, doing)


def _limits_of(settings: ReflexSettings) -> Limits:
    return Limits(*(getattr(settings, name) for name in Limits._fields))


def _append(path: str, line: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "a+b") as file:
        file.seek(0)
        before = file.read()
        end = b"\r\n" if b"\r\n" in before else b"\n"
        if line.encode() not in before:
            data = end * (before[-1:] not in b"\n") + line.encode() + end
            if write_at_end(file.fileno(), data) < len(data):
                raise OSError(f"only part of a line could be added to {path}; the disk may be full")


class TaskReflex(Reflex):
    """A reflex that belongs to a task, so that it can use the task's skill tools and its queue."""

    def __init__(
        self,
        like: Reflex | None,
        objective: str,
        tools: Callable[[], list[Callable[..., str]]],
        keep: Callable[[str, str], object],
        absorb: Callable[[Exception, str], object],
    ) -> None:
        settings = (like or _DEFAULT)._settings  # noqa: SLF001
        self._settings = attrs.evolve(settings, tools={**SKILL_TOOLS, **settings.tools})
        self._objective, self._attempts = objective, Attempts(_limits_of(self._settings))
        self._tools, self._keep, self._absorb_error = tools, keep, absorb

    def _skill_tools(self) -> dict[str, Callable[..., str]]:
        return {tool.__name__: tool for tool in self._tools()}

    def _crystallize(self, trigger: str, body: str) -> None:
        self._keep(trigger, body)

    def _absorb(self, error: Exception, doing: str) -> None:
        self._absorb_error(error, doing)


def signal_for(reflex: Reflex, call: ToolCall) -> Signal:
    """`Reflex.observe`, for a call that has been read already."""
    return reflex._observe(call)  # noqa: SLF001


_DEFAULT = Reflex()
