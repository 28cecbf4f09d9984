"""Keeping the library's standing notes in step with the counts: its routines, and its traps."""

import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial

import attrs

from .._base.failures import ChangedError, ConflictError, FormatError, NotFoundError
from .._base.text import digest
from ..calls import programs
from ..calls.errors import Error, key_of
from ..curation import rules
from ..curation.workspace import Workspace
from ..entries.changes import ChangeAction
from ..entries.entry import (
    Entry,
    Grounds,
    Status,
    bookkeeping,
    full_text,
    is_routine,
    stands,
    text_digest,
    with_bookkeeping,
    with_standing,
)
from ..entries.routines import ROUTINE_TAG, Subject, body_for, scripts_in, subject_of
from ..library.checkout import Repository
from ..library.shelves import Shelved, slug
from ..recall import ranking
from ..recall.advice import MetError, fit, fitting
from ..recall.cards import LIBRARY, Card
from ..recall.catalog import Catalog
from ..recall.instructions import commands_quoted
from ..recall.notes import words_in_commands
from ..screening.passwords import may_hold_secret
from ..store import paths
from .changes import short_digest
from .records import Meeting, Memory, QueuedProposal, TaskRecord
from .routines import SEVERAL, Usage, has_stopped

_READ = 400
"""How many of the latest records are looked at."""
_LATEST, _SHARE = 30, 0.15
"""A lesson stands if this share of this many tasks that were not told have met its error."""
_SILENCE, _CHANCE = (15, 30), 1e-5
"""A wrong lapse costs many failures, so an error must be absent for long."""
_MAX_REMEDY = 12
_HISTORY = 180 * 24 * 3600
"""For how many seconds a deleted file is remembered, since the counts may be older than that."""

_Step = Callable[[], None]


@attrs.define(slots=False)
class Noting:
    """One pass over the latest tasks' records."""

    space: Workspace
    catalog: Catalog

    def run(self) -> None:
        # Most passes change nothing, and so need no lock.
        if self.space.time_left() > 0 and len(self._records) >= SEVERAL and any(self._steps()):
            with self.space.editing():
                for step in list(self._steps()):  # The lock's last holder may have taken them.
                    with suppress(ChangedError, ConflictError):  # A person is editing the entry.
                        step()

    @cached_property
    def _records(self) -> list[TaskRecord]:
        return Memory(self.space.store).latest(_READ)

    @cached_property
    def _usage(self) -> Usage:
        return Usage(self._records)

    def _steps(self) -> Iterator[_Step]:
        own = [card for card in self.catalog.standing() if card.source == LIBRARY]
        cards = [card for card in own if card.in_use]
        routines = {card.name: card for card in cards if card.is_routine}
        for subject in self._usage.by_subject:
            yield from self._of_routine(subject, routines.get(_name_of(subject)))
        traps = [card for card in cards if not card.is_routine]
        for card in own:
            if card.heir and all(trap.name != card.heir for trap in traps):
                yield from self._of_replaced(card)
        for card in (*traps, *self._lessons_for_common_errors(traps)):
            yield from self._of_trap(card)

    # Routines.

    def _of_routine(self, subject: Subject, card: Card | None) -> Iterator[_Step]:
        name, usage, before = (
            _name_of(subject),
            self._usage,
            scripts_in(card.opening) if card else [],
        )
        if usage.scripts(subject, before) == before:
            return
        if not self.space.is_taken(name):
            if QueuedProposal(digest(name)) not in Memory(self.space.store).proposed():
                yield partial(self._add_routine, subject, usage.scripts(subject, []))
            return
        old = self._open_to_change(name, (paths.CANON, paths.AWAITING))
        if not (old and is_routine(old.entry) and subject_of(old.entry.description) == subject):
            return
        since = Grounds.parse(bookkeeping(old.entry).grounds).since / 1e6
        if sum(use.at >= since for use in usage.by_subject[subject]) < SEVERAL:
            return
        before = scripts_in(old.entry.body)
        scripts, entry = usage.scripts(subject, before), old.entry
        is_ours = bookkeeping(entry).counted == text_digest(entry) and not rules.is_established(
            entry
        )
        if is_ours and scripts and scripts != before:
            yield partial(self._rewrite_routine, old, subject, scripts)
        elif (works := not before or not {*scripts}.isdisjoint(before)) != stands(entry):
            why = "tasks use it again" if works else "it fails, or tasks no longer use it"
            yield partial(self._mark, old, works, self._grounds(subject), why)

    def _add_routine(self, subject: Subject, scripts: list[str]) -> None:
        first = Entry(
            name=_name_of(subject),
            description=subject.description,
            body="",
            status=Status.TRIAL,
            tags=(ROUTINE_TAG,),
        )
        entry, waits = self._with_scripts(first, subject, scripts)
        action = ChangeAction.AWAITING if waits else ChangeAction.PROMOTED
        why = "; ".join(filter(None, ("several tasks have run it", bookkeeping(entry).waits)))
        self.space.add(action, why, entry, ())
        if not self.space.dry_run:  # A routine that a person removes must not return.
            Memory(self.space.store).keep(QueuedProposal(digest(entry.name)))

    def _rewrite_routine(self, old: Shelved, subject: Subject, scripts: list[str]) -> None:
        entry = attrs.evolve(old.entry, version=old.entry.version + 1)
        entry, waits = self._with_scripts(entry, subject, scripts)
        action = ChangeAction.AWAITING if waits else ChangeAction.UPDATED
        why = "; ".join(filter(None, ("tasks now do it another way", bookkeeping(entry).waits)))
        shelf, judged = paths.AWAITING if waits else paths.CANON, _marker(entry.name)
        self.space.rewrite(action, why, old, entry, to=shelf, judged=judged)

    def _with_scripts(self, old: Entry, subject: Subject, scripts: list[str]) -> tuple[Entry, bool]:
        """A routine with these scripts, and whether it has to wait for a person."""
        entry, top = attrs.evolve(old, body=body_for(scripts)), self.catalog.top
        doubt = "it may hold a secret" if any(map(self._may_hold_secret, scripts)) else ""
        waits = "; ".join(filter(None, (doubt, rules.risk_in(entry, self.space.screen))))
        since = time.time() - _HISTORY
        needs = Repository(top, since).needs(f"{entry.description}\n{entry.body}", since=since)
        if subject.package.startswith("./") and (top / subject.package).is_dir():
            needs += (subject.package[2:],)
        entry = with_bookkeeping(entry, counted=text_digest(entry), needs=needs, waits=waits)
        return with_standing(entry, True, self._grounds(subject)), bool(
            waits
        ) or self.space.require_approval

    def _may_hold_secret(self, script: str) -> bool:
        """A value is also suspect if tasks came to it in answer to an error about signing in."""
        words, meetings = words_in_commands(script), (m for r in self._records for m in r.meetings)
        causes = {(m.errors[0], m.failed) for m in meetings if words & _new_words([m])}
        return any(may_hold_secret(script, *cause) for cause in (("", ""), *causes))

    def _grounds(self, subject: Subject) -> Grounds:
        return Grounds(time.time_ns() // 1000, round(100 * self._usage.share(subject)))

    # Traps.

    def _lessons_for_common_errors(self, standing: Sequence[Card]) -> list[Card]:
        """The best entry for each error that several tasks have met, unless one stands for it.

        A trusted entry is the best, and also joins one that is still on trial.
        """
        latest = [record.meetings for record in self._records[-_LATEST:]]
        by_key = {key_of(m.errors[0]): m for meetings in latest for m in meetings}
        counts = Counter(
            k for meetings in latest for k in {key_of(m.errors[0]): 0 for m in meetings}
        )
        found: list[Card] = []
        for key, tasks in counts.most_common():
            errors = _errors_of(by_key[key])
            given = {card.status for card in (*standing, *found) if tasks > 1 and fit(card, errors)}
            if tasks > 1 and Status.TRUSTED not in given:
                own = [pair for pair in fitting(self.catalog, errors) if pair[1].source == LIBRARY]
                trusted = [pair for pair in own if pair[1].status == Status.TRUSTED]
                found += ranking.best(trusted if trusted or given else own, 1)
        return found

    def _of_trap(self, card: Card) -> Iterator[_Step]:
        grounds, name = Grounds.parse(card.grounds), short_digest(card.name)
        later = {r.task: r for r in self._records if r.at >= grounds.since / 1e6}
        untold = [record for record in later.values() if name not in record.told]
        untold = [record for record in untold if not (card.stands and record.is_recorded)]
        met = [[m for m in r.meetings if fit(card, _errors_of(m))] for r in untold[-2 * _LATEST :]]
        is_gone, met = has_stopped(list(map(bool, met)), _SILENCE, _CHANCE), met[-_LATEST:]
        tasks = list(filter(None, met))
        if card.stands:
            is_due = is_gone or self._usage.is_in_the_way(
                words_in_commands(card.opening).intersection(grounds.remedy)
            )
        else:
            is_due = len(tasks) >= max(SEVERAL, _SHARE * len(met)) and not is_gone
        if not (is_due and (old := self._open_to_change(card.name, (paths.CANON,)))):
            return
        if card.stands:
            why = "the tasks that are not told no longer meet its error"
            why = why if is_gone else "the tasks that follow it pass only once they stop doing so"
            yield partial(self._mark, old, False, Grounds(), why)
            return
        remedy = self._remedy(old.entry, _new_words([m for some in tasks for m in some]))
        if not self._usage.is_in_the_way({*remedy}):
            calls = round(statistics.mean(max(m.calls for m in some) for some in tasks))
            grounds = Grounds(0, round(100 * len(tasks) / len(met)), calls, remedy)
            why = f"{len(tasks)} of the latest {len(met)} tasks met its error"
            yield partial(self._mark, old, True, grounds, why)

    def _of_replaced(self, card: Card) -> Iterator[_Step]:
        """A correction stands at once, since the note that it replaces has kept the error away."""
        heir = self._open_to_change(card.heir, (paths.CANON,))
        if heir and not bookkeeping(heir.entry).standing:
            grounds = Grounds.parse(card.grounds)
            grounds = grounds._replace(remedy=self._remedy(heir.entry, frozenset(grounds.remedy)))
            yield partial(self._mark, heir, True, grounds, f"it replaces {card.name}, which stood")

    def _remedy(self, entry: Entry, used: frozenset[str]) -> tuple[str, ...]:
        """The words that show a command to follow a lesson.

        They are those of its words that tasks `used` to get past the error or, if there are none,
        those of its commands that no task has run as a routine.
        """
        quoted = words_in_commands(" ".join(commands_quoted(entry.body)))
        usual = (word for r in self._records for run in r.routines for word in run.words)
        words = used & words_in_commands(full_text(entry))
        words = words or quoted - words_in_commands(" ".join({*usual}))
        # A program such as make has other uses too.
        return tuple(sorted(words - programs.names() or words))[:_MAX_REMEDY]

    def _mark(self, old: Shelved, is_standing: bool, grounds: Grounds, why: str) -> None:
        action = ChangeAction.STANDS if is_standing else ChangeAction.LAPSED
        new = with_standing(old.entry, is_standing, grounds._replace(since=time.time_ns() // 1000))
        self.space.rewrite(action, why, old, new, judged=_marker(new.name))

    def _open_to_change(self, name: str, among: tuple[str, ...]) -> Shelved | None:
        """An entry, unless a person has undone such a change to it."""
        if not self.space.store.exists(f"{paths.OVERRULED}/{_marker(name)}"):
            with suppress(FormatError, NotFoundError):
                return self.space.current(name, among)
        return None


def _name_of(subject: Subject) -> str:
    package = subject.package.replace("*", "any package")
    name = slug(f"routine {subject.purpose} {package}", 50)
    # A name that has lost a part of its package might be that of another.
    is_whole = package.isascii() and len(package) < 30
    return name if is_whole else f"{name}-{short_digest(package)}"


def _marker(name: str) -> str:
    return f"{paths.BY_COUNTS}standing-{name}"


def _errors_of(meeting: Meeting) -> list[MetError]:
    return [MetError(Error(line, ""), meeting.failed) for line in meeting.errors]


def _new_words(meetings: Sequence[Meeting]) -> frozenset[str]:
    """The words that tasks used to get past an error, and had not used when they failed."""
    failed = words_in_commands(" ".join(meeting.failed for meeting in meetings))
    commands = (command for meeting in meetings for command in meeting.commands if command.did)
    return words_in_commands(" ".join(" ".join((c.folder, *c.words)) for c in commands)) - failed
