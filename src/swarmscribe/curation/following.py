"""Keeping an error's one entry in step with the recipes that the counts send for it."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress

import attrs

from .._base.converter import structure, to_json
from .._base.failures import FormatError, NotFoundError
from .._base.text import digest
from ..calls.errors import key_of
from ..candidates.document import as_dict
from ..candidates.model import ALSO_KEY, FOLLOWS_KEY, GONE_KEY, MAX_WHOLE_TRIGGER
from ..entries.changes import ChangeAction
from ..entries.entry import Entry, Status, bookkeeping, text_digest, with_bookkeeping
from ..entries.recipes import Way, body_for, error_in, ways_in
from ..entries.skill_file import render
from ..library.ledger import Put
from ..library.lifecycle import quarantined, released, requested
from ..library.shelves import Shelved
from ..library.succession import MAX_TRIGGERS, citing, trigger_of
from ..screening.passwords import may_hold_secret
from ..scribe.queue import Queued, read_candidate
from ..store import paths
from ..store.interface import Store
from . import rules
from .curators import strings
from .workspace import Moves, Workspace

MAX_WAYS = 3


@attrs.frozen
class Learned:
    """A lasting note that an error has an entry, so that one which is removed does not return."""

    error: str
    lapsed: bool = False
    """Whether the counts have since retired that entry."""


def learned_errors(store: Store) -> set[str]:
    """The keys of the errors that have had an entry, unless the counts have retired it."""
    notes = {}
    for line in store.tail(paths.LEARNED)[0]:
        with suppress(ValueError, RecursionError):  # It is damaged, or is another kind of note.
            note = structure(json.loads(line), Learned)
            notes[key_of(note.error)] = note
    return {key for key, note in notes.items() if not note.lapsed}


def is_for_the_same(draft: Entry, other: Entry) -> bool:
    return rules.is_learned(other) and not _errors(draft).keys().isdisjoint(_errors(other))


def _errors(entry: Entry) -> dict[str, str]:
    lines = map(error_in, (trigger_of(entry), *bookkeeping(entry).also_for))
    return {key_of(line): line for line in lines if key_of(line)}


def _scripts(entry: Entry) -> set[str]:
    return {way.script for way in ways_in(entry.body)}


@attrs.frozen
class Following:
    """One recipe from the queue, and what it does to the library."""

    space: Workspace
    queued: Queued
    draft: Entry

    def settle(self, moves: Moves) -> Entry | None:
        """Apply the recipe, unless it is to be decided like a new lesson, whose draft is returned.

        That is so for an error's first recipe, and for a new way if there is a curator to ask.
        `moves` take the candidate from the queue.
        """
        space, keys = self.space, as_dict(self.queued.candidate)
        draft = with_bookkeeping(
            self.draft, also_for=strings(keys.get(ALSO_KEY), MAX_WHOLE_TRIGGER)
        )
        found, ways = attrs.evolve(self, draft=draft).entries(), ways_in(draft.body)
        held = [*found[:1], *filter(None, (self._request(old.entry.name) for old in found[:1]))]
        accepted = {script for old in held for script in _scripts(old.entry)}
        if space.curator:  # A way that was queued before, and is nowhere, has been rejected.
            ways = [way for way in ways if way.script in accepted or self._is_new(way)]
        draft = attrs.evolve(draft, body=body_for(ways), paths=())
        draft = with_bookkeeping(draft, counted=text_digest(draft))
        if found:
            why = self._why_it_stands(found[0])
            why = why and f"{found[0].entry.name} is left as it is, since {why}"
        elif FOLLOWS_KEY in keys and learned_errors(space.store) & _errors(draft).keys():
            why = "the entry for its error was removed"
        else:
            why = "" if ways else "it has no way that could make an entry"
        if why:
            space.commit(ChangeAction.REJECTED, self.queued.id, why, moves=moves)
        elif not found or (space.curator and _scripts(draft) - accepted):
            return draft
        else:
            attrs.evolve(self, draft=draft).update(found, moves)
        return None

    def entries(self) -> list[Shelved]:
        """The learned entries for any of the recipe's errors, those in use first."""
        found = (old for old in self.space.near(self.draft) if not rules.is_request(old.entry))
        same = (old for old in found if is_for_the_same(self.draft, old.entry))
        return sorted(same, key=lambda old: rules.PREFERRED.index(old.shelf))

    def first_entry(self) -> tuple[Entry, str]:
        """The first entry for an error, and the risks of the ways that it holds.

        Ways that need a person's approval are left out, unless every way needs it.
        """
        ways = ways_in(self.draft.body)
        ways = [
            way for way in ways if not self._risk(way) and not self.space.require_approval
        ] or ways
        return self._with(self.draft, ways), self._risks(ways[:MAX_WAYS])

    def note_entry(self, *, lapsed: bool = False) -> None:
        for error in () if self.space.dry_run else _errors(self.draft).values():
            self.space.store.append(paths.LEARNED, to_json(Learned(error, lapsed)))

    def update(self, found: Sequence[Shelved], moves: Moves) -> None:
        """Give the first of an error's entries the recipe's ways, and retire any others."""
        space, (old, *others), ways = self.space, found, ways_in(self.draft.body)
        name, is_in_use = old.entry.name, old.shelf == paths.CANON
        # The ways in use need no new approval, unless the trigger that comes with them would.
        is_seen = old.entry.description == self.draft.description or not self._risk(Way(0, ":"))
        approved = _scripts(old.entry) if is_in_use and is_seen else set()
        is_closed = space.require_approval or rules.is_established(old.entry)
        free = [] if is_closed else [w for w in ways if w.script in approved or not self._risk(w)]
        gone = strings(as_dict(self.queued.candidate).get(GONE_KEY))
        still_works = not all(digest(one) in gone for one in _scripts(old.entry))
        new = self._with(
            released(old.entry) if old.shelf == paths.QUARANTINE else old.entry, free or ways
        )
        if free:
            action = ChangeAction.UPDATED if is_in_use else ChangeAction.PROMOTED
            new, shelf = with_bookkeeping(new, waits="", lapsed=False), paths.CANON
        elif is_in_use and (is_closed or (ways and still_works)):
            new, shelf, action = old.entry, old.shelf, ChangeAction.ARCHIVED
        elif ways:
            new = with_bookkeeping(new, waits=self._risks(ways[:MAX_WAYS]), lapsed=False)
            shelf, action = paths.AWAITING, ChangeAction.AWAITING
        else:
            new = with_bookkeeping(quarantined(old.entry), lapsed=True)
            shelf, action = paths.QUARANTINE, ChangeAction.QUARANTINED
        if (new, shelf) == (old.entry, old.shelf):
            why = f"the text of {name} stays as it is"
            space.commit(ChangeAction.ARCHIVED, self.queued.id, why, moves=moves)
        else:
            why = "the counts have changed" if ways else "no way past its error works any more"
            step = {"to": shelf, "moves": moves, "judged": f"{paths.BY_COUNTS}{name}"}
            space.rewrite(
                action, f"{why}, as {self.queued.id} shows", old, citing(new, self.draft), **step
            )
        if paths.QUARANTINE in (shelf, old.shelf):
            self.note_entry(lapsed=shelf == paths.QUARANTINE)
        for other in others if free else ():
            if other.shelf != paths.QUARANTINE and not self._why_it_stands(other):
                space.replace(other, name, "it is for the same error")
        if shelf == paths.CANON:
            self.ask(name, is_new=not is_in_use)

    def ask(self, name: str, *, is_new: bool) -> None:
        """Have a person decide on the ways that an entry in use still lacks, or withdraw that."""
        space, ways = self.space, ways_in(self.draft.body)[:MAX_WAYS]
        old, pending = space.current(name, (paths.CANON,)), self._request(name)
        lacking = [way for way in ways if way.script not in _scripts(old.entry)]
        # A way that was queued before, and neither is in use nor waits, has been declined.
        if lacking and (is_new or pending or any(map(self._is_new, lacking))):
            waits = self._risks(lacking)
            asked = requested(with_bookkeeping(self._with(old.entry, ways), waits=waits), old)
            key, before = paths.entry_key(paths.AWAITING, name), pending.data if pending else None
            why = "tasks have another way past its error" + (waits and f"; {waits}")
            space.commit(ChangeAction.AWAITING, name, why, puts=[Put(key, render(asked), before)])
        elif pending:
            why = "tasks no longer take the way that waited"
            space.commit(ChangeAction.DECLINED, name, why, retire=[pending.folder])

    def _with(self, entry: Entry, ways: Sequence[Way]) -> Entry:
        """An entry with the first of these ways, and with the recipe's errors beside its own."""
        main, *others = trigger_of(self.draft), *bookkeeping(self.draft).also_for
        triggers = dict.fromkeys((*others, trigger_of(entry), *bookkeeping(entry).also_for))
        body = body_for(ways[:MAX_WAYS])
        new = attrs.evolve(entry, description=self.draft.description, body=body)
        if text_digest(new) != text_digest(entry) and entry is not self.draft:
            new = attrs.evolve(new, version=entry.version + 1, status=Status.TRIAL)
        also_for = tuple(trigger for trigger in triggers if trigger != main)[:MAX_TRIGGERS]
        kept = {"trigger": bookkeeping(self.draft).trigger, "counted": text_digest(new)}
        return self.space.with_needs(with_bookkeeping(new, also_for=also_for, **kept))

    def _is_new(self, way: Way) -> bool:
        return digest(way.script) not in strings(as_dict(self.queued.candidate).get(FOLLOWS_KEY))

    def _risk(self, way: Way) -> str:
        """Why one way needs a person's approval, or an empty string."""
        is_alone = len(ways_in(self.queued.candidate.body)) == 1
        is_suspect = is_alone or may_hold_secret(way.script, self.draft.description)
        doubt = rules.why_it_waits(self.queued.candidate) if is_suspect else ""
        risk = rules.risk_in(attrs.evolve(self.draft, body=body_for([way])), self.space.screen)
        return "; ".join(filter(None, (doubt, risk)))

    def _risks(self, ways: Iterable[Way]) -> str:
        return "; ".join(dict.fromkeys(filter(None, map(self._risk, ways))))

    def _why_it_stands(self, old: Shelved) -> str:
        """Why the counts may not change an entry, or an empty string."""
        entry, request = old.entry, self._request(old.entry.name)
        if old.shelf == paths.QUARANTINE and not bookkeeping(entry).lapsed:
            return "it was retired"
        if entry.status is Status.TRUSTED:
            return "it is trusted"
        if self.space.store.exists(f"{paths.OVERRULED}/{paths.BY_COUNTS}{entry.name}"):
            return "a person has undone a change to it"
        if request and (bookkeeping(request.entry).retires or not self.is_counted(request.entry)):
            return "another change to it awaits approval"
        return "" if self.is_counted(entry) else "its text was edited, or came from elsewhere"

    def is_counted(self, entry: Entry) -> bool:
        """Whether an entry has just the text that this library's counts gave it."""
        if counted := bookkeeping(entry).counted:
            return counted == text_digest(entry)
        # Version 0.2 kept no digest, so the candidate that made the entry has to show it.
        with suppress(FormatError, NotFoundError):
            key = f"{paths.PROCESSED}/{''.join(entry.candidates[:1])}.md"
            first = rules.screened(read_candidate(self.space.store, key))
            return isinstance(first, Entry) and text_digest(first) == text_digest(entry)
        return False

    def _request(self, name: str) -> Shelved | None:
        with suppress(FormatError, NotFoundError):
            waiting = self.space.current(name, (paths.AWAITING,))
            return waiting if rules.is_request(waiting.entry) else None
        return None
