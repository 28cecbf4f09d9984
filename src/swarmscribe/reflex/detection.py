"""Noticing a loop, by rules over the digests of an agent's recent calls.

`summarize` reduces a call to a `CallSummary`, which `Recent.judge` compares with earlier ones.
"""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from .loops import Level, Loop
from .summaries import ANY_FILE, CallEdits, CallSummary

_MORE_WHEN_APART = 2
"""An error that recurs among other results is a weaker sign, so it gets this many more repeats."""
_VARIED_CALLS = 8
"""Different calls may rightly have one result, so it takes this many in a row to get a warning."""


class Limits(NamedTuple):
    """Those arguments of `Reflex` that its memory needs, with their defaults."""

    repeats: int = 3
    failures: int = 3
    polling: tuple[str, ...] = ()
    polling_repeats: int = 30
    max_cycles: int = 3

    @property
    def window(self) -> int:
        """How many calls to remember: enough to reach any limit in a loop that is 4 calls long."""
        return max(100, 4 * max(self.repeats, self.failures, self.polling_repeats))


class FoundLoop(NamedTuple):
    level: Level
    loop: Loop
    calls: int


class Recent:
    """The last calls, oldest first."""

    def __init__(self, window: int) -> None:
        self.calls: deque[CallSummary] = deque(maxlen=window)
        self._seen: Counter[object] = Counter()

    def add(self, call: CallSummary) -> None:
        if len(self.calls) == self.calls.maxlen:
            for key in _keys(self.calls[0]):
                self._seen[key] -= 1
                if not self._seen[key]:
                    self._seen.pop(key)
        self.calls.append(call)
        for key in _keys(call):
            self._seen[key] += 1

    def judge(self, call: CallSummary, limits: Limits) -> FoundLoop | None:
        """Remember a new call, and give the loop that it shows, if any."""
        if call.failed and call.action not in self._seen:
            # A new call that fails is no progress. An earlier call that now fails differently is.
            call = call._replace(useful=False)
        inverse = call.change.inverse
        if inverse and any(other.change.replacement == inverse for other in self.calls):
            call = call._replace(change=CallEdits(reverts=call.change.edits))
        self.add(call)
        count, limit = self._repeats(limits)
        if count > 1:
            self.calls[-1] = call._replace(repeats=count)
        if count >= limit:
            return FoundLoop(Level.TRIGGER, Loop.SAME_CALL, count)
        allowed = limits.polling_repeats if call.polling else limits.failures
        if call.failed and (failures := _same_errors(self.calls)) >= allowed:
            return FoundLoop(Level.TRIGGER, Loop.SAME_ERROR, failures)
        if (
            call.main_error
            and (failures := _lasting_errors(self.calls)) >= allowed + _MORE_WHEN_APART
        ):
            return FoundLoop(Level.TRIGGER, Loop.LASTING_ERROR, failures)
        reverts = max((_reverts_of(file, self.calls) for file in call.change.reverts), default=0)
        if reverts >= limits.repeats:
            return FoundLoop(Level.TRIGGER, Loop.REVERTS, reverts)
        often = not call.failed and self._seen[call.check, call.result] > limits.repeats
        if often and (outputs := _same_outputs(self.calls)) > limits.repeats:
            return FoundLoop(Level.TRIGGER, Loop.SAME_OUTPUT, outputs)
        if count == limit - 1 > 1:
            return FoundLoop(Level.WARN, Loop.SAME_CALL, count)
        if count == 1 and _same_results(self.calls) == _VARIED_CALLS:
            return FoundLoop(Level.WARN, Loop.SAME_RESULT, _VARIED_CALLS)
        return None

    def _repeats(self, limits: Limits) -> tuple[int, int]:
        """How often the last call was made with no progress between, and how often it may be."""
        call, count = self.calls[-1], 1
        polling, amid_polls, before = call.polling, False, 0
        for other in _earlier(self.calls) if self._seen[call.action] > 1 else ():
            if other.action == call.action:
                if other.result != call.result:
                    break
                count, polling = count + 1, polling or amid_polls
                before = before or other.repeats
            elif not call.failed:
                if other.useful and self._seen[other.action, other.result] == 1:
                    break
                amid_polls |= other.polling  # The sleep between two polls is part of the polling.
        else:
            count = max(count, before + 1)
        return count, limits.polling_repeats if polling else limits.repeats


def _same_errors(calls: Sequence[CallSummary]) -> int:
    """How many times in a row the last call's tool or verb has failed with the same error.

    Successful calls between two failures end the count, unless they include an edit, which was
    then a fix that did not work. A revert ends it too, as `_reverts_of` counts those.
    """
    call = calls[-1]
    count, succeeded, edited = 1, False, bool(call.change.edits)
    for other in _earlier(calls):
        if other.change.reverts:
            break
        if other.group == call.group and other.failed:
            if other.error != call.error or (succeeded and not (edited and call.main_error)):
                break
            count, succeeded, edited = count + 1, False, False
        elif other.group == call.group and (other.check or not other.change.edits):
            break
        succeeded |= not other.failed
        edited |= bool(other.change.edits)
    return count


def _lasting_errors(calls: Sequence[CallSummary]) -> int:
    """How often the last call's main error has come, with edits between, since its check passed."""
    call = calls[-1]
    count, edited = 1, bool(call.change.edits)
    for other in _earlier(calls):
        if (other.group, other.main_error) == (call.group, call.main_error):
            count, edited = count + edited, False
        elif not other.failed and (other.group, other.check) == (call.group, call.check):
            break
        edited |= bool(other.change.edits)
    return count


def _same_outputs(calls: Sequence[CallSummary]) -> int:
    """How many times in a row the last call's check has given one output, with edits between.

    The count is 1 unless some file was edited more than once. An agent that edits a different file
    each time is probably doing work that the check does not cover.
    """
    call = calls[-1]
    rounds, edits = list[set[str]](), set(call.change.edits)
    for other in _earlier(calls):
        if other.check == call.check:
            if other.result != call.result:
                break
            if edits:
                rounds.append(edits)
            edits = set()
        edits.update(other.change.edits)
    files = [file for edited in rounds for file in edited]
    return len(rounds) + 1 if len(files) > len(set(files)) else 1


def _same_results(calls: Sequence[CallSummary]) -> int:
    """How many calls in a row, of one tool or program and with no edit, have had one result."""
    last, count = calls[-1], 0
    for call in islice(reversed(calls), _VARIED_CALLS + 1):
        is_same = call.result == last.result and call.group == last.group
        if not is_same or call.polling or call.failed or call.change.edits:
            break
        count += 1
    return count


def _reverts_of(file: str, calls: Sequence[CallSummary]) -> int:
    """How often a file was reverted while a call was still failing, or 0 if it last was not.

    Once the failing call has passed, a revert only tidies up, or shows that a new test can fail.
    """
    count, counted, failing = 0, False, set[str]()
    for call in calls:
        if file in call.change.reverts or ANY_FILE in call.change.reverts:
            count, counted, failing = count + bool(failing), bool(failing), set()
        elif call.failed:
            failing.add(call.group)
        elif call.check:
            failing.discard(call.group)
    return count if counted else 0


def _earlier(calls: Sequence[CallSummary]) -> Iterator[CallSummary]:
    """The calls before the last, newest first."""
    return islice(reversed(calls), 1, None)


def _keys(call: CallSummary) -> set[object]:
    """The keys under which a call is counted, so that most calls need no scan of earlier ones."""
    return {call.action, (call.action, call.result), (call.check or call.action, call.result)}
