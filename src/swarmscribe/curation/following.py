"""Keeping an error's one entry in step with the recipes that the counts send for it."""

from collections.abc import Iterable
from contextlib import suppress

import attrs

from .._base.failures import FormatError, NotFoundError
from .._base.text import digest
from ..calls.errors import key_of
from ..candidates.document import as_dict
from ..candidates.model import ALSO_KEY, FOLLOWS_KEY
from ..entries.changes import ChangeAction
from ..entries.entry import Entry, Status, bookkeeping, text_digest, with_bookkeeping
from ..entries.recipes import Way, body_for, error_in, ways_in
from ..entries.skill_file import render
from ..library.ledger import Put
from ..library.lifecycle import quarantined, released, requested
from ..library.shelves import Shelved
from ..library.succession import citing, trigger_of
from ..screening.passwords import may_hold_secret
from ..scribe.queue import Queued, read_candidate
from ..store import paths
from . import rules
from .curators import strings
from .workspace import Moves, Workspace


def as_recipe(queued: Queued, draft: Entry) -> Entry:
    """A learned draft with all of its errors. It has no paths, since it is not about any file."""
    also_for = strings(as_dict(queued.candidate).get(ALSO_KEY))
    return with_bookkeeping(
        attrs.evolve(draft, paths=()), also_for=also_for, counted=text_digest(draft)
    )


def is_an_update(queued: Queued) -> bool:
    return FOLLOWS_KEY in as_dict(queued.candidate)


def entries_for(draft: Entry, near: Iterable[Shelved]) -> list[Shelved]:
    """The learned entries for any of a draft's errors, those in use first."""
    found = (old for old in near if is_for_the_same(draft, old.entry))
    kept = (old for old in found if not rules.is_request(old.entry))
    return sorted(kept, key=lambda old: (old.shelf != paths.CANON, old.shelf != paths.AWAITING))


def is_for_the_same(draft: Entry, other: Entry) -> bool:
    def errors(entry: Entry) -> set[str]:
        triggers = trigger_of(entry), *bookkeeping(entry).also_for
        return {key_of(error_in(trigger)) for trigger in triggers} - {""}

    return rules.is_learned(other) and not errors(draft).isdisjoint(errors(other))


@attrs.frozen
class Following:
    """One recipe from the queue, and what it does to the library."""

    space: Workspace
    queued: Queued
    draft: Entry

    def without_waiting_ways(self) -> Entry | None:
        """The draft with only the ways that need no approval, if that is some and not all."""
        ways = ways_in(self.draft.body) if self._is_as_counted(self.draft) else []
        free = [way for way in ways if not self._risk(way)]
        is_split = 0 < len(free) < len(ways) and not self.space.require_approval
        return self._with(self.draft, free) if is_split else None

    def update(self, old: Shelved, others: Iterable[Shelved], moves: Moves) -> None:
        """Give an entry the recipe's ways. `moves` take the candidate from the queue."""
        space, name, ways = self.space, old.entry.name, ways_in(self.draft.body)
        if why := self._why_it_stands(old):
            why = f"{name} is left as it is, since {why}"
            return space.commit(ChangeAction.REJECTED, self.queued.id, why, moves=moves)
        # The ways in use need no new approval, unless the trigger that comes with them would.
        is_seen = old.entry.description == self.draft.description or not self._risk(Way(0, ":"))
        had = {
            way.script for way in ways_in(old.entry.body) if old.shelf == paths.CANON and is_seen
        }
        is_closed = space.require_approval or rules.is_established(old.entry)
        free = [] if is_closed else [w for w in ways if w.script in had or not self._risk(w)]
        new, shelf, action = self._with(old.entry, free or ways), old.shelf, ChangeAction.UPDATED
        if shelf == paths.QUARANTINE:
            new = with_bookkeeping(released(new), lapsed=False)
        if not ways:
            new, shelf = with_bookkeeping(quarantined(old.entry), lapsed=True), paths.QUARANTINE
            action = ChangeAction.QUARANTINED
        elif free and shelf != paths.CANON:
            new, shelf, action = with_bookkeeping(new, waits=""), paths.CANON, ChangeAction.PROMOTED
        elif shelf != paths.CANON:
            new, shelf = with_bookkeeping(new, waits=self._risks(ways)), paths.AWAITING
        is_kept = old.shelf == paths.CANON and not free and (bool(ways) or is_closed)
        if is_kept or (new, shelf) == (old.entry, old.shelf):
            why = f"the text of {name} stays as it is"
            space.commit(ChangeAction.ARCHIVED, self.queued.id, why, moves=moves)
        else:
            why = f"the counts have changed, as {self.queued.id} shows"
            step = {"to": shelf, "moves": moves, "judged": f"counts-{name}"}
            space.rewrite(action, why, old, citing(new, self.draft), **step)
        for other in others if free else ():
            if other.shelf != paths.QUARANTINE and not self._why_it_stands(other):
                space.replace(other, name, "it is for the same error")
        if space.current(name).shelf == paths.CANON:
            self.ask(name, is_new=old.shelf != paths.CANON)
        return None

    def ask(self, name: str, *, is_new: bool = True) -> None:
        """Have a person decide on the ways that an entry in use still lacks, or withdraw that."""
        space, ways = self.space, ways_in(self.draft.body)
        old, pending = space.current(name, (paths.CANON,)), self._request(name)
        had = {way.script for way in ways_in(old.entry.body)}
        lacking = [way for way in ways if way.script not in had]
        # A way that was queued before, and neither is in use nor waits, has been declined.
        known = strings(as_dict(self.queued.candidate).get(FOLLOWS_KEY))
        if lacking and (
            is_new or pending or any(digest(way.script) not in known for way in lacking)
        ):
            waits = self._risks(lacking)
            asked = requested(with_bookkeeping(self._with(old.entry, ways), waits=waits), old)
            put = Put(
                paths.entry_key(paths.AWAITING, name), render(asked), pending and pending.data
            )
            why = "tasks have another way past its error" + (waits and f"; {waits}")
            space.commit(ChangeAction.AWAITING, name, why, puts=[put])
        elif pending:
            why = "tasks no longer take the way that waited"
            space.commit(ChangeAction.DECLINED, name, why, retire=[pending.folder])

    def _with(self, entry: Entry, ways: list[Way]) -> Entry:
        """An entry with these ways, and with the recipe's errors as well as its own."""
        main, *others = trigger_of(self.draft), *bookkeeping(self.draft).also_for
        triggers = (*others, trigger_of(entry), *bookkeeping(entry).also_for)
        also_for = tuple(trigger for trigger in dict.fromkeys(triggers) if trigger != main)
        # A recipe of version 0.2 keeps its wording, and so its evidence, while its way stays.
        body = entry.body if body_for(ways_in(entry.body)) == body_for(ways) else body_for(ways)
        new = attrs.evolve(entry, description=self.draft.description, body=body)
        new = with_bookkeeping(new, trigger=bookkeeping(self.draft).trigger)
        if text_digest(new) != text_digest(entry) and entry is not self.draft:
            new = attrs.evolve(new, version=entry.version + 1)
            new = attrs.evolve(new, status=Status.TRIAL) if new.status is Status.PROVEN else new
        new = with_bookkeeping(new, also_for=also_for, counted=text_digest(new))
        return self.space.with_needs(new)

    def _risk(self, way: Way) -> str:
        doubt = rules.why_it_waits(self.queued.candidate)
        if len(ways_in(self.draft.body)) > 1 and not may_hold_secret(
            way.script, self.draft.description
        ):
            doubt = ""
        alone = attrs.evolve(self.draft, body=body_for([way]))
        return "; ".join(filter(None, (doubt, rules.risk_in(alone, self.space.screen))))

    def _risks(self, ways: Iterable[Way]) -> str:
        return "; ".join(dict.fromkeys(filter(None, map(self._risk, ways))))

    def _why_it_stands(self, old: Shelved) -> str:
        """Why the counts may not change an entry, or an empty string."""
        entry, request = old.entry, self._request(old.entry.name)
        if old.shelf == paths.QUARANTINE and not bookkeeping(entry).lapsed:
            return "it was retired"
        if entry.status is Status.TRUSTED:
            return "it is trusted"
        if self.space.store.exists(f"{paths.OVERRULED}/counts-{entry.name}"):
            return "a person has undone a change to it"
        if request and (
            bookkeeping(request.entry).retires or not self._is_as_counted(request.entry)
        ):
            return "another change to it awaits approval"
        return "" if self._is_as_counted(entry) else "its text has been edited"

    def _is_as_counted(self, entry: Entry) -> bool:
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
