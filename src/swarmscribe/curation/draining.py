"""Draining the queue into the library. Each candidate leaves it in the commit that decides it."""

from collections.abc import Container, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import attrs

from .._base.failures import ChangedError, ConflictError, FormatError, NotFoundError, describe
from .._base.redaction import redact
from .._base.text import visible
from ..entries.changes import ChangeAction, Report
from ..entries.entry import Entry, bookkeeping, with_bookkeeping
from ..library.shelves import Shelved, distinct, slug
from ..library.succession import citing, trigger_of, with_text_of, written_at
from ..recall.ranking import are_rivals, topic
from ..scribe.queue import Queued, read_queue
from ..store import paths
from . import curators, rules
from .curators import Create, Fold, Patch, Quarantine, Ruling, batch_size, in_order
from .following import Following, is_for_the_same
from .workspace import Moves, Workspace

_RELATED_SHOWN = 3
_MAX_SUCCESSORS = 20
_NAMED = "its proposal names that entry"

Replaced = list[tuple[Shelved, str]]
"""The entries that a lesson replaces, each with the reason."""


@attrs.define
class Curation:
    """One pass over the queue."""

    space: Workspace
    from_failed_tasks: Container[str]
    """The ids of the candidates whose task turned out to have failed."""

    _drafts: dict[str, Entry] = attrs.field(factory=dict, init=False)
    """The draft entry of each candidate that is left for the curator, by the candidate's key."""

    def run(self) -> Report:
        space = self.space
        if not space.store.exists(paths.CANDIDATES):
            return Report()
        with space.editing():
            queue, unreadable = read_queue(space.store)
            for file in unreadable:
                if file.lasting:
                    self._file_away(ChangeAction.SET_ASIDE, file.key, file.problem)
                else:
                    space.note(ChangeAction.SKIPPED, paths.candidate_id(file.key), file.problem)
            undecided = [q for q in queue if not space.afresh(partial(self._decide, q))]
        unreached = [queued for queued in undecided if queued.key not in self._drafts]
        undecided = [self._as_shown(q) for q in undecided if q.key in self._drafts]
        size = 0 if space.curator is None else batch_size(space.curator)
        while undecided and space.time_left() > 0 and self._consult(undecided[:size]):
            undecided = undecided[size:]
        for queued in undecided + unreached:
            space.note(ChangeAction.SKIPPED, queued.id, "it stays queued for the next time")
        return space.report

    def _decide(self, queued: Queued) -> bool:
        """Apply the fixed rules. False if the candidate is left for the curator, or for later."""
        space = self.space
        if space.time_left() <= 0:
            return False
        if isinstance(draft := rules.screened(queued), rules.Dismissal):
            self._file_away(draft.action, queued.key, draft.why)
            return True
        if rules.is_learned(draft):
            # The recipes for one error are decided in their order.
            is_behind = any(is_for_the_same(draft, first) for first in self._drafts.values())
            if is_behind or not space.searcher(space.time_left()):
                return False
            moves = [self._move(queued.key, paths.PROCESSED)]
            if (recipe := Following(space, queued, draft).settle(moves)) is None:
                return True
            draft = recipe
        is_overruled = space.store.exists(f"{paths.OVERRULED}/{queued.id}")
        if not is_overruled and (why := self._unwanted(queued, draft)):
            self._file_away(ChangeAction.REJECTED, queued.key, why, judged=queued.id)
            return True
        if not space.searcher(space.time_left()):
            return False
        near, is_built_in = space.near(draft), space.curator is None
        guesses = is_built_in and not is_overruled
        # If this lesson is in use already, someone has chosen to keep the entry that it rejects.
        is_known = any(o.shelf == paths.CANON and rules.is_reworded(draft, o.entry) for o in near)
        replaced = self._replaced(queued, draft, near if guesses and not is_known else None)
        alike = [old for old in near if self._may_repeat(draft, old, replaced)]
        closeness = space.closeness if guesses else None
        fits = partial(self._may_merge, queued, draft)
        if original := rules.find_original(
            draft, alike, closeness, exactly=not is_built_in, fits=fits
        ):
            self._repeat(queued, draft, original)
        elif is_built_in:
            self.promote(queued, draft, replaced)
        else:
            self._drafts[queued.key] = draft
            return False
        return True

    def _as_shown(self, queued: Queued) -> Queued:
        """A candidate for the curator. A recipe loses the ways that it has rejected before."""
        if not rules.is_learned(draft := self._drafts[queued.key]):
            return queued
        return Queued(queued.key, attrs.evolve(queued.candidate, body=draft.body))

    def _replaced(self, queued: Queued, draft: Entry, near: list[Shelved] | None) -> Replaced:
        """The entries that a proposal names, and those whose remedy it rejects in words.

        With `near` as None, only the names count.
        """
        space, names = self.space, curators.replaced_names(queued.candidate)
        found = rules.rejected_by(draft, near or ())
        for name in names:
            with suppress(FormatError, NotFoundError):
                old, was_replaced = self._successor(
                    space.current(name if space.is_taken(name) else slug(name))
                )
                if not (was_replaced or old.shelf == paths.QUARANTINE):
                    found.append((old, _NAMED))
        if names or (near is not None and rules.lesson_of(draft).warnings):
            for id, entry, files in space.shared(f"{draft.description}\n{draft.body}", names):
                how = "" if near is None else rules.how_it_rejects(draft, entry)
                how = _NAMED if {id, entry.name}.intersection(names) else how
                if how and not space.is_taken(entry.name):
                    found.append((space.adopt(entry, files), how))
        # A lesson that only says what an entry says does not correct it.
        others = {old.entry.name: (old, how) for old, how in found}.values()
        return [pair for pair in others if not rules.is_the_same(draft, pair[0].entry)]

    def _may_repeat(self, draft: Entry, old: Shelved, replaced: Replaced) -> bool:
        """Whether nothing would be lost if the candidate were counted as a repeat of this entry."""
        if old.shelf == paths.QUARANTINE:
            return not (replaced and bookkeeping(old.entry).replaced_by)
        if any(target.entry.name not in bookkeeping(old.entry).replaces for target, _ in replaced):
            return False
        return self.space.are_equally_stale(draft, old.entry)

    def _may_merge(self, queued: Queued, draft: Entry, into: Shelved) -> bool:
        """Whether the entry can keep the repeat's text, or has the same wording anyway."""
        is_kept = self._keeps_text(queued, into) or rules.is_reworded(draft, into.entry)
        return is_kept and self.space.may_merge(draft, into)

    def _keeps_text(self, queued: Queued, into: Shelved) -> bool:
        """Whether the entry may keep the repeat's text. Agents must read none that has to wait."""
        waits = into.shelf == paths.CANON and rules.why_it_waits(queued.candidate)
        return not (waits or self.space.is_closed(into))

    def _unwanted(self, queued: Queued, draft: Entry) -> str:
        if queued.id in self.from_failed_tasks:
            return "the task that proposed it failed"
        return rules.junk_in(draft, has_trigger=bool(visible(queued.candidate.trigger).strip()))

    def promote(
        self,
        queued: Queued,
        draft: Entry,
        replaced: Sequence[tuple[Shelved, str]] = (),
        doubt: str = "",
        **more: str,
    ) -> None:
        """Make an entry, which takes the place of those in `replaced` unless it has to wait.

        `more` has further fields for the ledger.
        """
        space, targets = self.space, [old.entry for old, _ in replaced]
        is_filed = queued.key.startswith(f"{paths.PROCESSED}/")
        moves = [] if is_filed else [self._move(queued.key, paths.PROCESSED)]
        recipe = Following(space, queued, draft)
        is_counted = bool(bookkeeping(draft).counted) and recipe.is_counted(draft)
        if is_counted and (found := recipe.entries()):
            return recipe.update(found, moves)
        own = rules.why_it_waits(queued.candidate), rules.risk_in(draft, space.screen)
        draft, *doubts = recipe.first_entry() if is_counted else (draft, *own)
        entry = space.with_needs(self._named_and_dated(draft))
        doubts += [doubt, *map(rules.why_it_cannot_replace, targets)]
        waits = "; ".join(filter(None, doubts))
        why = f"proposed by {queued.candidate.proposed_by} as {queued.id}"
        if not targets and (names := curators.replaced_names(queued.candidate)):
            why += f"; it replaces nothing, as no entry {names[0]} is in use"
        if rules.is_learned(draft):
            recipe.note_entry()
        if waits or space.require_approval:
            entry = with_bookkeeping(entry, waits=waits, replaces=tuple(t.name for t in targets))
            space.add(ChangeAction.AWAITING, why + (waits and f"; {waits}"), entry, moves, **more)
            return None
        space.add(ChangeAction.PROMOTED, why, entry, moves, **more)
        if is_counted:
            recipe.ask(entry.name, is_new=True)
        for old, how in replaced:
            try:
                space.replace(old, entry.name, how)
            except ChangedError:  # The candidate has left the queue, so this cannot start again.
                space.note(ChangeAction.SKIPPED, old.entry.name, "a person is editing it")
        return None

    def _named_and_dated(self, draft: Entry) -> Entry:
        """Give a draft a free name and, if it has a rival, the exact time for a shared file."""
        space, text = self.space, f"{draft.description}\n{draft.body}"
        shared = {entry.name: entry for _, entry, _ in space.shared(text, [draft.name])}
        ours = topic(draft.description, draft.body)
        others = [old.entry for old in space.near(draft)]
        # The library's entry hides a shared one of its name, so only the same lesson may take that.
        shared = {name: e for name, e in shared.items() if not rules.is_reworded(draft, e)}
        if any(are_rivals(ours, topic(e.description, e.body)) for e in (*others, *shared.values())):
            draft = with_bookkeeping(draft, written=written_at(draft))

        def is_taken(name: str) -> bool:
            return name in shared or space.is_taken(name)

        if not is_taken(draft.name):
            return draft
        holder = shared.get(draft.name, draft)
        with suppress(FormatError, NotFoundError):
            holder = space.current(draft.name).entry
        theirs = f"{trigger_of(holder)}\n{holder.body}"
        return attrs.evolve(
            draft, name=distinct(draft.name, trigger_of(draft), draft.body, theirs, is_taken)
        )

    def _repeat(
        self, queued: Queued, draft: Entry, original: Shelved, *, by_rule: bool = True
    ) -> None:
        # Only a merge of different wordings is a guess, which a person's `undo` can overrule.
        judged = {} if rules.is_reworded(draft, original.entry) else {"judged": queued.id}
        latest, was_replaced = self._successor(original)
        name = latest.entry.name
        if latest.shelf == paths.QUARANTINE and was_replaced:
            doubt = f"it repeats {original.entry.name}, whose successor is no longer in use"
            self.promote(queued, draft, doubt=doubt)
        elif latest.shelf == paths.QUARANTINE:
            why = f"it repeats the quarantined entry {original.entry.name}"
            self._file_away(ChangeAction.REJECTED, queued.key, why, **judged)
        elif was_replaced:  # Either the agent is out of date, or things have changed back.
            doubt = f"it repeats {original.entry.name}, which {name} has replaced"
            self.promote(queued, draft, [(latest, "")], doubt)
        elif not self._may_merge(queued, draft, latest):
            self.promote(queued, draft)
        else:
            why = f"repeated by {queued.candidate.proposed_by} as {queued.id}"
            moves = [self._move(queued.key, f"{paths.CORROBORATIONS}/{name}")]
            new = rules.corroborated(latest.entry, queued, draft)
            new = with_text_of(new, draft) if self._keeps_text(queued, latest) else new
            step = {"moves": moves, "by_rule": by_rule, **judged}
            self.space.rewrite(ChangeAction.CORROBORATED, why, latest, new, **step)

    def _successor(self, found: Shelved) -> tuple[Shelved, bool]:
        """The entry that took a retired one's place, and whether a replacement led to that."""
        was_replaced = False
        with suppress(FormatError, NotFoundError):
            for _ in range(_MAX_SUCCESSORS):
                kept = bookkeeping(found.entry)
                if found.shelf != paths.QUARANTINE or not (kept.replaced_by or kept.folded_into):
                    break
                was_replaced = was_replaced or bool(kept.replaced_by)
                found = self.space.current(kept.replaced_by or kept.folded_into)
        return found, was_replaced

    def _consult(self, batch: list[Queued]) -> bool:
        """Have the curator decide, and act on that. False if it gave no reply."""
        related = self.space.afresh(partial(self._related, batch)) or []
        rulings = self.space.consult([queued.candidate for queued in batch], related)
        if rulings is None:
            return False
        with self.space.editing():
            for queued in batch:
                if self.space.store.exists(queued.key):  # Another curator may have taken it.
                    self._act_on(queued, in_order(rulings, queued.candidate))
        return True

    def _related(self, batch: list[Queued]) -> list[Entry]:
        """The entries in use that are nearest to each candidate. Each one's best comes first."""
        nearest = [
            [n.entry for n in self._named_and_near(queued) if n.shelf == paths.CANON]
            for queued in batch
        ]
        ranked = (e for rank in range(_RELATED_SHOWN) for some in nearest for e in some[rank:][:1])
        shown = []
        for name in dict.fromkeys(entry.name for entry in ranked):
            with suppress(FormatError, NotFoundError):  # A person has just moved or broken it.
                shown.append(self.space.to_patch(name)[0].entry)
        return shown

    def _named_and_near(self, queued: Queued) -> list[Shelved]:
        names = filter(self.space.is_taken, curators.replaced_names(queued.candidate))
        return [*map(self.space.current, names), *self.space.near(self._drafts[queued.key])]

    def _act_on(self, queued: Queued, steps: list[Ruling]) -> None:
        why = f"the {self.space.curator_name} gave no usable action for it"
        for ruling in steps:
            try:
                self._apply(queued, ruling, steps)
            except (ConflictError, FormatError, NotFoundError) as error:
                self.space.note(ChangeAction.FAILED, queued.id, describe(error))
                self.space.look_again()
                why = "its action failed"
            else:
                if ruling is steps[-1]:
                    return
        self.space.note(ChangeAction.SKIPPED, queued.id, f"{why}, so it stays queued")

    def _apply(self, queued: Queued, ruling: Ruling, steps: list[Ruling]) -> None:
        # Only the last step takes the candidate from the queue, so that no failure loses it.
        moves = [self._move(queued.key, paths.PROCESSED)] if ruling is steps[-1] else []
        draft = self._drafts[queued.key]
        if isinstance(ruling, Create):
            self._create(queued, ruling, [s.name for s in steps if isinstance(s, Quarantine)])
        elif isinstance(ruling, Patch | Fold):
            try:
                self._patch(queued, ruling, moves)
            except rules.UnchangedError:  # A fold without a new body.
                original = self.space.current(ruling.name, (paths.CANON,))
                self._repeat(queued, draft, original, by_rule=False)
        elif isinstance(ruling, Quarantine):
            old = self.space.current(ruling.name, (paths.CANON,)).entry
            waits = rules.is_established(old) and any(isinstance(s, Create) for s in steps)
            self.space.retire(ruling.name, rules.reason_of(ruling), draft, moves, waits=waits)
        else:
            why = redact(ruling.reason)
            self.space.commit(ChangeAction.REJECTED, queued.id, why, moves=moves, by_rule=False)

    def _create(self, queued: Queued, ruling: Create, replacing: Container[str]) -> None:
        own = self._drafts[queued.key]
        draft = rules.rewritten(own, ruling)
        for text in (own, draft):
            if original := rules.find_original(
                text, self.space.near(text), None, replacing=replacing
            ):
                return self._repeat(queued, own, original)
        self.promote(queued, draft, self._replaced(queued, own, None))
        return None

    def _patch(self, queued: Queued, ruling: Patch | Fold, moves: Moves) -> None:
        draft = self._drafts[queued.key]

        def change(entry: Entry) -> Entry:
            new = with_bookkeeping(rules.revised(entry, ruling), patched_by=queued.id)
            is_fold = isinstance(ruling, Fold)
            if is_fold and self.space.may_merge(draft, Shelved(paths.CANON, new, b"")):
                new = with_text_of(new, draft)
            return rules.corroborated(new, queued, draft) if is_fold else citing(new, draft)

        self.space.patch(
            ruling.name, change, queued.id, moves, rules.why_it_waits(queued.candidate)
        )

    def _file_away(self, action: ChangeAction, key: str, why: str, **more: Any) -> None:
        folder = paths.SET_ASIDE if action is ChangeAction.SET_ASIDE else paths.PROCESSED
        moves = [self._move(key, folder)]
        self.space.commit(action, paths.candidate_id(key), why, moves=moves, **more)

    def _move(self, key: str, folder: str) -> tuple[str, str]:
        stem = paths.candidate_id(key)
        number, target = 1, f"{folder}/{stem}.md"
        while self.space.store.exists(target):
            target = f"{folder}/{stem}-{(number := number + 1)}.md"
        return key, target
