"""Bringing back the lessons that the rules of earlier versions hid on a guess.

The ledger says who made each decision, so those of a person or a model are left alone.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import attrs

from .._base.failures import FormatError, NotFoundError
from ..entries.changes import ChangeAction
from ..entries.entry import Entry, bookkeeping, with_bookkeeping
from ..library import ledger, shelves
from ..library.lifecycle import released
from ..library.shelves import Shelved
from ..library.succession import successor, with_text_of, without_repeat
from ..store import paths
from ..store.queue import read_candidate
from . import relations, rules
from .draining import Curation
from .workspace import BUILT_IN, Workspace

Record = dict[str, Any]

_REFUSED_FOR = re.compile(r"the later lesson (\S+) says|it repeats the quarantined entry (\S+)")
_WAITS_FOR = re.compile(
    r"it contradicts the \w+ entry (?P<target>\S+)|it repeats (?P<original>\S+), (?:which|whose) .*"
)
_GUESSED = "an earlier version hid it on a guess"


@attrs.frozen
class Mending:
    """One pass over the ledger. Use it inside `Workspace.editing`."""

    space: Workspace

    def run(self) -> None:
        undone, standing = ledger.undone_and_standing(self.space.store)
        # Nothing is mended twice, even if a person has undone the mending.
        mended = {record.get("mends") for record in (*undone, *standing)}

        def each(step: Callable[[Record], None], records: Iterable[Record], *actions: str) -> None:
            for record in records:
                is_due = record["action"] in actions and record["id"] not in mended
                if is_due and "rules" not in record:
                    with suppress(FormatError, NotFoundError):  # It is pruned, moved or damaged.
                        self.space.afresh(partial(step, record))

        retirements = {r["name"]: r for r in standing if _retires(r)}
        by_rule = [r for r in retirements.values() if r["who"] == BUILT_IN]
        each(self._restore, by_rule, ChangeAction.REPLACED, ChangeAction.FOLDED)
        waits = {r["name"]: r for r in standing if r["action"] == ChangeAction.AWAITING}
        each(self._release, waits.values(), ChangeAction.AWAITING)
        by_rule = [r for r in standing if r["who"] == BUILT_IN and len(r["moves"]) == 1]
        each(self._separate, by_rule, ChangeAction.CORROBORATED)
        each(self._let_in, by_rule, ChangeAction.REJECTED)

    def _restore(self, record: Record) -> None:
        """Bring back a replaced or folded entry, unless today's rules would have retired it too."""
        space, old = self.space, self.space.current(record["name"], (paths.QUARANTINE,))
        kept = bookkeeping(old.entry)
        if shelves.shelf_of(space.store, old.entry.name, (paths.CANON, paths.AWAITING)):
            return
        with suppress(NotFoundError):
            other = space.current(kept.replaced_by or kept.folded_into)
            if kept.replaced_by and relations.how_it_rejects(other.entry, old.entry):
                return
            if kept.folded_into and self._stays_a_repeat(old.entry, other, record):
                return
        shelf = record["moves"][0][0].partition("/")[0]
        new, step = released(old.entry), {"to": shelf, "mends": record["id"]}
        space.rewrite(ChangeAction.RESTORED, _GUESSED, old, new, **step)

    def _release(self, record: Record) -> None:
        """Take back the guess that a waiting entry contradicts others."""
        space, found = self.space, self.space.current(record["name"], (paths.AWAITING,))
        entry, kept = found.entry, bookkeeping(found.entry)

        def rejects(name: str) -> bool:
            return space.is_taken(name) and bool(
                relations.how_it_rejects(entry, space.current(name).entry)
            )

        reasons, replaces = [], tuple(filter(rejects, kept.replaces))
        for reason in filter(None, kept.waits.split("; ")):
            guess = _WAITS_FOR.fullmatch(reason)
            if not guess or (guess["target"] and rejects(guess["target"])):
                reasons.append(reason)
            elif guess["original"] and space.current(guess["original"]).shelf == paths.QUARANTINE:
                return  # It repeats an entry that was rightly replaced.
        new = with_bookkeeping(entry, waits="; ".join(reasons), replaces=replaces)
        if new != entry and not relations.is_request(entry):
            is_free = bool(kept.waits) and not (reasons or replaces or space.require_approval)
            step = {"to": paths.CANON if is_free else found.shelf, "mends": record["id"]}
            action = ChangeAction.PROMOTED if is_free else ChangeAction.NOTED
            space.rewrite(action, "it contradicts no entry by name", found, new, **step)

    def _separate(self, record: Record) -> None:
        """Make an entry of a candidate that was counted as a repeat, if it adds something."""
        queued = read_candidate(self.space.store, record["moves"][0][1])
        draft, original = rules.screened(queued), self.space.current(record["name"])
        if not isinstance(draft, Entry) or self._stays_a_repeat(draft, original, record):
            return
        name, doubt = original.entry.name, ""
        if original.shelf == paths.QUARANTINE and not successor(original.entry):
            doubt = f"it was counted as a repeat of {name}, which is quarantined"
        elif original.entry.version > 1 and self._first_text(original.entry) is None:
            doubt = f"it may repeat an earlier text of {name}"
        Curation(self.space, ()).promote(queued, draft, doubt=doubt, mends=record["id"])

    def _stays_a_repeat(self, lesson: Entry, original: Shelved, record: Record) -> bool:
        """Whether an old merge stands. If not, the original loses the lesson's trigger and id."""
        if self._repeats(lesson, original):
            stands = self._keep_text(lesson, original, record)
        else:  # It may repeat a text that someone has corrected since.
            first = self._first_text(original.entry)
            stands = first is not None and self._repeats(lesson, original._replace(entry=first))
        if not stands and (new := without_repeat(original.entry, lesson)) != original.entry:
            why = f"{lesson.name} is no repeat of {original.entry.name}"
            self.space.rewrite(ChangeAction.NOTED, why, original, new)
        return stands

    def _repeats(self, lesson: Entry, other: Shelved) -> bool:
        return relations.find_original(lesson, [other], self.space.closeness) is not None

    def _keep_text(self, repeat: Entry, original: Shelved, record: Record) -> bool:
        """Store a repeat's text with its entry. False if it cannot be, and would then be lost."""
        space, source = self.space, record["moves"][0][0]
        was_in_use = record["action"] == ChangeAction.FOLDED and source.startswith(paths.CANON)
        if original.shelf == paths.QUARANTINE:
            return True
        if space.is_closed(original) and not was_in_use:
            return relations.is_reworded(repeat, original.entry)
        if not space.may_merge(repeat, original):
            return False
        if (new := with_text_of(original.entry, repeat)) != original.entry:
            why = "it keeps a repeat's text"
            space.rewrite(ChangeAction.NOTED, why, original, new, mends=record["id"])
        return True

    def _first_text(self, entry: Entry) -> Entry | None:
        """An entry with the text that it was proposed with, if that has not been pruned."""
        with suppress(FormatError, NotFoundError):
            key = f"{paths.PROCESSED}/{''.join(entry.candidates[:1])}.md"
            if isinstance(first := rules.screened(read_candidate(self.space.store, key)), Entry):
                return first
        return None

    def _let_in(self, record: Record) -> None:
        """Make an entry of a candidate that was rejected for its likeness to another lesson."""
        if not (found := _REFUSED_FOR.match(record["why"])):
            return
        queued = read_candidate(self.space.store, record["moves"][0][1])
        draft, other = rules.screened(queued), self.space.current(found[1] or found[2])
        if not isinstance(draft, Entry) or relations.how_it_rejects(other.entry, draft):
            return
        if not self._repeats(draft, other):
            Curation(self.space, ()).promote(queued, draft, mends=record["id"])


def _retires(record: Record) -> bool:
    return any(target == f"{paths.QUARANTINE}/{record['name']}" for _, target in record["moves"])
