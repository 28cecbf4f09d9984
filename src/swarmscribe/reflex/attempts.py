"""What a reflex remembers of one conversation, and its export."""

import json
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, Self

from .._base.failures import FormatError, NewerFormatError
from ..calls.call import ToolCall
from .detection import Limits, Recent
from .summaries import MAX_FILES, CallEdits, CallSummary, summarize

if TYPE_CHECKING:
    from .alarms import Alarm
    from .records import Cycle

STATE_FORMAT = 2

_MAX_KEPT = 256


class Attempts:
    """What a reflex remembers of one conversation: digests and counts, within fixed bounds."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self.recent = limits, Recent(limits.window)
        self.cycles, self.cap = 0, limits.max_cycles
        self._recoveries: dict[str, int] = {}
        """By the digest of each action that was tried, 1 if it failed and 0 otherwise."""
        self._patterns: dict[str, int] = {}

    def observe(
        self, call: ToolCall, lock: AbstractContextManager[object] | None = None
    ) -> "Alarm | None":
        """Remember a call, and give the alarm if it shows a loop."""
        if call.was_stopped:
            return None
        group, summary = summarize(call, self._limits.polling)
        with lock or nullcontext():
            found = self.recent.judge(summary, self._limits)
        if not (found or call.blocked):
            return None
        from .alarms import alarm_for  # Most of a hook's processes are spared this.

        return alarm_for(call, group, found, self._limits)

    def begin(self) -> tuple[int, int, frozenset[str], frozenset[str]]:
        """Count a new cycle, and return the fields of `EarlierCycles`."""
        self.cycles += 1
        failed = frozenset(key for key, has in self._recoveries.items() if has)
        return self.cycles, self.cap, failed, frozenset(self._recoveries)

    def end(self, cycle: "Cycle") -> int:
        """Record a finished cycle, and return how often its set of labels has now been seen."""
        from .records import Outcome
        from .recovery import recovery_digest

        if cycle.attempt is not None and (action := cycle.decision.action):
            failed = cycle.outcome in (Outcome.ESCALATED, Outcome.BLOCKED)
            _keep(self._recoveries, recovery_digest(action.tool, action.args), int(failed))
        if cycle.outcome is Outcome.RESOLVED:
            self.recent = Recent(self._limits.window)
        pattern = " ".join(sorted(cycle.decision.diagnosis.labels))
        _keep(self._patterns, pattern, self._patterns.get(pattern, 0) + 1)
        return self._patterns[pattern]

    def dumps(self) -> str:
        state = {
            "format": STATE_FORMAT,
            "calls": list(self.recent.calls),
            "cycles": self.cycles,
            "cap": self.cap,
            "recoveries": self._recoveries,
            "patterns": self._patterns,
        }
        return json.dumps(state, separators=(",", ":"))

    @classmethod
    def loads(cls, text: str, limits: Limits) -> Self:
        attempts = cls(limits)
        try:
            state = json.loads(text)
            if state["format"] > STATE_FORMAT:
                raise NewerFormatError("a later release exported this state: upgrade swarmscribe")
            if state["format"] < STATE_FORMAT:
                raise ValueError("its format is no longer read, so start a new Reflex")
            for row in state["calls"]:
                attempts.recent.add(_call(row))
            attempts.cycles, attempts.cap = int(state["cycles"]), int(state["cap"])
            for name, counts in (
                ("recoveries", attempts._recoveries),
                ("patterns", attempts._patterns),
            ):
                for key, count in dict(state[name]).items():
                    _keep(counts, key, int(count))
        except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
            raise FormatError(f"this is not what Reflex.export gives: {error!r:.100}") from None
        return attempts


def _call(row: list[Any]) -> CallSummary:
    action, group, result, failed, polling, useful, repeats, error, main_error, check, changed = row
    edits, reverts, replacement, inverse = changed
    edits, reverts = (tuple(map(str, files[:MAX_FILES])) for files in (edits, reverts))
    change = CallEdits(edits, reverts, str(replacement), str(inverse))
    flags = bool(failed), bool(polling), bool(useful)
    digests = str(error), str(main_error), str(check)
    return CallSummary(str(action), str(group), str(result), *flags, int(repeats), *digests, change)


def _keep(counts: dict[str, int], key: str, count: int) -> None:
    counts[key] = count
    if len(counts) > _MAX_KEPT:
        del counts[next(iter(counts))]
