"""Counting across tasks: which errors recur, and which ways get past each. Pure functions."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ..calls.errors import key_of, rule_of
from .changes import short_digest
from .quoting import script_for
from .records import Ending, Meeting, QueuedWay, TaskRecord

_MAX_WAYS = 5
"""This is more than an entry shows, since curation may hold some of them back."""
_LATEST = 40
"""The ways past an error are those of this many of the latest tasks that met it."""
_AGREEING, _AGAINST_CHANCE = 2, 4
"""How many tasks a way needs, and how many it needs if the error may have gone by itself."""
_FIRST_SHARE, _OTHER_SHARE = 0.25, 0.1
"""Of the tasks that got past an error, the share that its first way needs, and any other way."""
_KEPT = 0.7
"""A way that is already in the recipe needs only this much of its share."""
_TRIES = 5
"""A way must have worked in at least half of this many of the latest tasks that tried it."""

_WITHOUT_COMMANDS = (Ending.EDIT, Ending.RETRY)
"""The ways past an error that compete with those that can be quoted."""


class Sighting(NamedTuple):
    """One task's meeting with one error."""

    number: int
    """The task's place among the records."""
    line: str
    meeting: Meeting


class Counts:
    """The errors in some tasks' records, which are oldest first."""

    def __init__(self, records: Sequence[TaskRecord]) -> None:
        self.records = records
        self._distinct: dict[str, list[Sighting]] = {}
        self._subjects: dict[str, bool] = {}

    @cached_property
    def by_error(self) -> dict[str, list[Sighting]]:
        """All the sightings, by their error's key."""
        found: dict[str, list[Sighting]] = {}
        for number, record in enumerate(self.records):
            for meeting in record.meetings:
                for line in meeting.errors:
                    found.setdefault(key_of(line), []).append(Sighting(number, line, meeting))
        return found

    def sightings(self, key: str) -> list[Sighting]:
        """One sighting for each task, oldest first. Of a task's retries, one with a way counts."""
        if key not in self._distinct:
            every, had, kept = self.by_error.get(key, []), set[tuple[str, str]](), []
            for one in sorted(every, key=lambda s: (not s.meeting.commands, -s.number)):
                record = self.records[one.number]
                if had.isdisjoint(names := (("id", record.task), ("text", record.text))):
                    kept.append(one)
                had.update(names)
            self._distinct[key] = sorted(kept, key=lambda one: one.number)
        return self._distinct[key]

    def lines(self, key: str) -> list[str]:
        """The ways in which an error was written, the commonest first."""
        return [line for line, _ in Counter(s.line for s in self.sightings(key)).most_common()]

    def _is_a_subject(self, key: str) -> bool:
        """Whether an error recurs, and is a linter's rule or the first such line of some call."""

        def leads(one: Sighting) -> bool:
            keys = map(key_of, one.meeting.errors if one.meeting.is_first else ())
            first = next((k for k in keys if len(self.sightings(k)) >= _AGREEING), "")
            return first == key or bool(rule_of(one.line))

        if key not in self._subjects:
            every = self.sightings(key)
            self._subjects[key] = len(every) >= _AGREEING and any(map(leads, reversed(every)))
        return self._subjects[key]

    def groups(self, keys: Iterable[str]) -> Iterator[list[str]]:
        """The traps to which these errors belong, if they recur. Each has its commonest line first.

        A tool prints several lines for one cause, and a pipe may leave any of them. A line belongs
        to a commoner one if that nearly always comes with it, and tasks get past both alike.
        """
        done: set[str] = set()
        for key in dict.fromkeys(keys):
            if key in done or not self._is_a_subject(key) or (head := self._head(key)) in done:
                continue
            others = (k for k in self._companions(head) if k not in done and self._head(k) == head)
            done.update(group := list(dict.fromkeys((head, *others))))
            yield group

    def cause(self, group: Sequence[str]) -> str:
        """Of a group's common lines, the one that most often comes first, and so says most."""

        def trails(key: str) -> float:
            meetings = [one.meeting for one in self.sightings(key)]
            later = [m for m in meetings if not m.is_first or key_of(m.errors[0]) != key]
            return len(later) / len(meetings)

        least = len(self.sightings(group[0])) / 2
        return min((key for key in group if len(self.sightings(key)) >= least), key=trails)

    def _head(self, key: str) -> str:
        mine, companions = self.sightings(key)[-_LATEST:], self._companions(key)
        close = [other for other, count in companions.items() if count >= 0.8 * len(mine)]
        close.sort(key=lambda other: -len(self.sightings(other)))
        return next((other for other in close if other == key or self._agree(key, other)), key)

    def _companions(self, key: str) -> Counter[str]:
        together = (
            dict.fromkeys(map(key_of, (*s.meeting.errors, *s.meeting.beside)))
            for s in self.sightings(key)[-_LATEST:]
        )
        counts = Counter(other for keys in together for other in keys)
        return Counter({other: n for other, n in counts.items() if self._is_a_subject(other)})

    def _agree(self, key: str, other: str) -> bool:
        """Whether most tasks that got past one error with commands took a way past the other."""
        leads = {way.lead for way in self.ways(other)}
        done = [one.meeting.did for one in self.sightings(key)[-_LATEST:] if one.meeting.commands]
        return bool(leads) and 2 * sum(not leads.isdisjoint(did) for did in done) >= len(done)

    def ways(self, key: str, before: Sequence[QueuedWay] = ()) -> list[QueuedWay]:
        """The commonest ways past an error. Those from `before` stay while the counts allow it."""
        every = self.sightings(key)
        meetings = [one.meeting for one in every[-_LATEST:]]
        past = [
            meeting
            for meeting in meetings
            if meeting.commands or meeting.ending in _WITHOUT_COMMANDS
        ]
        met, known = {one.number for one in every}, {way.lead: way.script for way in before}
        left, ways = [meeting for meeting in past if meeting.commands], list[QueuedWay]()
        named = {thing for meeting in past for c in meeting.commands for thing in c.named}
        counts = Counter(thing for meeting in left for thing in meeting.did)
        taught = {thing for m in left if not known.keys().isdisjoint(m.did) for thing in m.did}
        anyway = {
            thing
            for thing in counts.keys() - named
            if self._usual_share(thing, met, thing in taught) >= counts[thing] / len(past) / 2
        }
        shared = {thing for thing, count in counts.items() if count >= _AGREEING} - anyway
        while len(ways) < _MAX_WAYS:
            groups = {thing: [m for m in left if thing in m.did] for thing in sorted(shared)}
            least = (_OTHER_SHARE if ways else _FIRST_SHARE) * len(past)
            leads = [
                thing
                for thing, group in groups.items()
                if len(group) >= least * (_KEPT if thing in known else 1)
                and self._is_borne_out(thing, group, meetings, is_named=thing in named)
            ]
            if not leads:
                break
            lead = max(leads, key=lambda t: (len(groups[t]), t in known, t in named))
            group, left = groups[lead], [meeting for meeting in left if lead not in meeting.did]
            if script := script_for(group, anyway, known.get(lead, "")):
                ways.append(QueuedWay(lead=lead, tasks=len(group), script=script))
        return ways

    def _is_borne_out(
        self, thing: str, group: Sequence[Meeting], meetings: Sequence[Meeting], *, is_named: bool
    ) -> bool:
        """Whether these tasks got past an error by doing this, and not by luck or an edit."""
        tries = [thing in m.did for m in meetings if thing in m.did or thing in m.useless][-_TRIES:]
        if len(group) < _AGREEING or 2 * sum(tries) < len(tries):
            return False
        if is_named:
            return True
        unedited = sum(meeting.ending is not Ending.EDIT for meeting in group)
        has_edited = unedited < max(min(_AGREEING, len(group) / 2), len(group) / 4)
        is_flaky = 2 * sum(meeting.ending is Ending.RETRY for meeting in meetings) >= len(group)
        # A new option may be idle if the error comes and goes, or if others pass without it.
        is_doubtful = all(m.rerun and (m.is_fickle or m.rerun in self._doers) for m in group)
        may_be_chance = is_doubtful and len(group) < _AGAINST_CHANCE
        return not (has_edited or is_flaky or may_be_chance)

    def _usual_share(self, thing: str, met: Collection[int], is_taught: bool) -> float:
        """The share of the tasks that never met an error, but did this all the same.

        If the error's recipe teaches it, a task that was told of it may just have followed that.
        """
        key = short_digest(thing)
        others = (self.records[number] for number in self._doers.get(key, ()) if number not in met)
        doers = sum(not (is_taught and key in record.prompted) for record in others)
        return doers / (len(self.records) - len(met)) if doers >= _AGREEING else 0.0

    @cached_property
    def _doers(self) -> dict[str, list[int]]:
        doers: dict[str, list[int]] = {}
        for number, record in enumerate(self.records):
            for thing in record.usual:
                doers.setdefault(thing, []).append(number)
        return doers
