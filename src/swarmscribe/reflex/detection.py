"""The triggers, as rules over the digests of recent calls."""

from collections import Counter, deque
from itertools import islice
from typing import NamedTuple

from .settings import Settings
from .signals import Level, Trigger


class Call(NamedTuple):
    action: str
    group: str
    """Its action class: the tool, or the shell verb."""
    result: str
    failed: bool
    polling: bool
    useful: bool
    """Whether it is progress, for as long as no other call has its action and result."""
    repeats: int = 1
    """Its count when it was made, which carries a long poll past the calls that are kept."""


class Finding(NamedTuple):
    level: Level
    trigger: Trigger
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

    def has(self, action: str) -> bool:
        return action in self._seen

    def judge(self, settings: Settings, *, blank: bool) -> Finding | None:
        """What the last call shows."""
        call = self.calls[-1]
        if blank:
            count, limit = self._repeats(settings, any_result=True)
            if count >= limit:
                return Finding(Level.TRIGGER, Trigger.EMPTY, count)
        count, limit = self._repeats(settings, any_result=False)
        self.calls[-1] = call._replace(repeats=count)
        if count >= limit:
            return Finding(Level.TRIGGER, Trigger.REPEATED, count)
        allowed = settings.polling_repeats if call.polling else settings.failures
        if (failures := self._failures()) >= allowed:
            return Finding(Level.TRIGGER, Trigger.FAILING, failures)
        return Finding(Level.WARN, Trigger.REPEATED, count) if count == limit - 1 > 1 else None

    def _repeats(self, settings: Settings, *, any_result: bool) -> tuple[int, int]:
        """How often the last call was made with no progress between, and how often it may be."""
        call, count = self.calls[-1], 1
        polling, amid_polls, before = call.polling, False, 0
        earlier = islice(reversed(self.calls), 1, None)
        for other in earlier if self._seen[call.action] > 1 else ():
            if other.action == call.action:
                if other.result != call.result and not any_result:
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

    def _failures(self) -> int:
        count, group = 0, self.calls[-1].group
        for call in reversed(self.calls):
            if not call.failed:
                break
            count += call.group == group
        return count


def _keys(call: Call) -> tuple[object, object]:
    return call.action, (call.action, call.result)
