"""The triggers, as rules over the digests of recent calls."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from .reverts import ANY_FILE, Change
from .settings import Settings
from .signals import Level, Loop

_MORE_WHEN_APART = 2
"""An error that recurs among other results is a weaker sign, so it gets this many more repeats."""
_VARIED_CALLS = 8
"""Different calls may rightly have one result, so it takes this many in a row to get a warning."""


class Call(NamedTuple):
    action: str
    group: str
    """The digest of the tool's name or, for a shell call, of its main program."""
    result: str
    failed: bool
    polling: bool
    useful: bool
    """Whether the call counts as progress, provided no other has the same action and result."""
    repeats: int = 1
    """Its repeat count when it was made, so that a long poll's count outlives the window."""
    error: str = ""
    """A digest of all the reasons why the call failed. It is empty if the call succeeded."""
    main_error: str = ""
    """A digest of its main error, which may stay the same while the other errors change.

    It is empty if the call ran no code, since no edit is then an attempt to mend the error.
    """
    check: str = ""
    """A digest of the programs that the call ran to see how the code behaves, if any."""
    change: Change = Change()


class Finding(NamedTuple):
    level: Level
    loop: Loop
    calls: int


class Recent:
    """The last calls, oldest first."""

    def __init__(self, window: int) -> None:
        self.calls: deque[Call] = deque(maxlen=window)
        self._seen: Counter[object] = Counter()

    def add(self, call: Call) -> None:
        if len(self.calls) == self.calls.maxlen:
            for key in _keys(self.calls[0]):
                self._seen[key] -= 1
                if not self._seen[key]:
                    self._seen.pop(key)
        self.calls.append(call)
        for key in _keys(call):
            self._seen[key] += 1

    def judge(self, call: Call, settings: Settings) -> Finding | None:
        """Remember a new call, and give the loop that it shows, if any."""
        if call.failed and call.action not in self._seen:
            # A new call that fails is no progress. An earlier call that now fails differently is.
            call = call._replace(useful=False)
        if call.change.inverse and undoes_an_edit(call, self.calls):
            call = call._replace(change=Change(reverts=call.change.edits))
        self.add(call)
        count, limit = self._repeats(settings)
        if count > 1:
            self.calls[-1] = call._replace(repeats=count)
        if count >= limit:
            return Finding(Level.TRIGGER, Loop.SAME_CALL, count)
        allowed = settings.polling_repeats if call.polling else settings.failures
        if call.failed and (failures := same_errors(self.calls)) >= allowed:
            return Finding(Level.TRIGGER, Loop.SAME_ERROR, failures)
        if (
            call.main_error
            and (failures := lasting_errors(self.calls)) >= allowed + _MORE_WHEN_APART
        ):
            return Finding(Level.TRIGGER, Loop.LASTING_ERROR, failures)
        if call.change.reverts and (reverts := reverted_attempts(self.calls)) >= settings.repeats:
            return Finding(Level.TRIGGER, Loop.REVERTS, reverts)
        often = not call.failed and self._seen[call.check, call.result] > settings.repeats
        if often and (outputs := same_outputs(self.calls)) > settings.repeats:
            return Finding(Level.TRIGGER, Loop.SAME_OUTPUT, outputs)
        if count == limit - 1 > 1:
            return Finding(Level.WARN, Loop.SAME_CALL, count)
        if count == 1 and same_results(self.calls) == _VARIED_CALLS:
            return Finding(Level.WARN, Loop.SAME_RESULT, _VARIED_CALLS)
        return None

    def _repeats(self, settings: Settings) -> tuple[int, int]:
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
        return count, settings.polling_repeats if polling else settings.repeats


def undoes_an_edit(call: Call, earlier: Sequence[Call]) -> bool:
    """Whether a call swaps back the text that an earlier call replaced."""
    return any(other.change.replacement == call.change.inverse for other in earlier)


def same_errors(calls: Sequence[Call]) -> int:
    """How many times in a row the last call's tool or verb has failed with the same error.

    Successful calls between two failures end the count, unless they include an edit, which was
    then a fix that did not work. A revert ends it too, as `reverted_attempts` counts those.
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


def lasting_errors(calls: Sequence[Call]) -> int:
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


def same_outputs(calls: Sequence[Call]) -> int:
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


def same_results(calls: Sequence[Call]) -> int:
    """How many calls in a row, of one tool or program and with no edit, have had one result."""
    last, count = calls[-1], 0
    for call in islice(reversed(calls), _VARIED_CALLS + 1):
        is_same = call.result == last.result and call.group == last.group
        if not is_same or call.polling or call.failed or call.change.edits:
            break
        count += 1
    return count


def reverted_attempts(calls: Sequence[Call]) -> int:
    """How often a file that the last call reverts has been reverted after something failed."""
    return max(_reverts_of(file, calls) for file in calls[-1].change.reverts)


def _reverts_of(file: str, calls: Sequence[Call]) -> int:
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


def _earlier(calls: Sequence[Call]) -> Iterator[Call]:
    """The calls before the last, newest first."""
    return islice(reversed(calls), 1, None)


def _keys(call: Call) -> tuple[object, ...]:
    """The keys under which a call is counted, so that most calls need no scan of earlier ones."""
    keys = call.action, (call.action, call.result)
    return (*keys, (call.check, call.result)) if call.check else keys
