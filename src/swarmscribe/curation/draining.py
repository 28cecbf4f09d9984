"""Draining the queue into the library. Each candidate leaves it in the commit that decides it."""

import math
import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import TypeVar

import attrs

from .._base.failures import (
    ChangedError,
    ConflictError,
    FormatError,
    ModelError,
    NotFoundError,
    describe,
)
from .._base.redaction import redact
from .._base.text import shorten
from ..candidates.model import LEARNED_TAG
from ..entries.changes import Change, ChangeAction, Report
from ..entries.entry import Entry, Status, bookkeeping, is_held, shown_fields, with_bookkeeping
from ..entries.skill_file import render
from ..library import shelves
from ..library.ledger import PATIENCE, Editor, Put
from ..library.lifecycle import quarantined, requested, reshelve
from ..library.names import unique
from ..library.shelves import Shelved
from ..store import paths
from ..store.interface import Store
from ..store.queue import Queued, read_queue
from . import rules
from .curators import Create, Curator, Patch, Quarantine, Ruling, batch_size, consult
from .model_curator import ModelCurator
from .similarity import same_lesson, same_text

T = TypeVar("T")

_RELATED_SHOWN = 3
_ATTEMPTS = 3
_PREFERRED = (paths.CANON, paths.AWAITING, paths.QUARANTINE)
_MAX_UNSEARCHED = 100
"""New entries are compared one by one, until there are enough to be worth indexing."""


def _needs_a_person(entry: Entry) -> bool:
    """Whether a curator's change to this entry must wait for a person's approval."""
    return entry.status is Status.TRUSTED or is_held(entry)


@attrs.define
class Curation:
    """One pass over the queue."""

    store: Store
    look_up: Callable[[float], Callable[[str], Sequence[str]] | None]
    """Gives a search of the library as it now is: from a text, to keys of entries on any shelf.

    It gives None if that search cannot be ready within the seconds that it is given.
    """
    curator: Curator | None
    require_approval: bool
    dry_run: bool
    deadline: float
    """By `time.monotonic`."""
    counts_waiting: bool = True
    """If False, the deadline moves on by the time spent behind other editors."""

    _changes: list[Change] = attrs.field(factory=list, init=False)
    _search: Callable[[str], Sequence[str]] | None = attrs.field(default=None, init=False)
    _drafts: dict[str, Entry] = attrs.field(factory=dict, init=False)
    """By key: the entry that each candidate which is left for the curator would make."""
    # What this pass has read, and what it has written that the search does not know of.
    _read: dict[str, Shelved] = attrs.field(factory=dict, init=False)
    _written: dict[str, Shelved] = attrs.field(factory=dict, init=False)

    def run(self) -> Report:
        if not self.store.exists(paths.CANDIDATES):
            return Report()
        with self._editing():
            queue, unreadable = read_queue(self.store)
            for file in unreadable:
                if file.lasting:
                    self._file_away(ChangeAction.SET_ASIDE, file.key, paths.SET_ASIDE, file.problem)
                else:
                    self._note(ChangeAction.SKIPPED, paths.candidate_id(file.key), file.problem)
            undecided = [
                queued for queued in queue if not self._afresh(partial(self._decide, queued))
            ]
        unreached = [queued for queued in undecided if queued.key not in self._drafts]
        undecided = [queued for queued in undecided if queued.key in self._drafts]
        size = 0 if self.curator is None else batch_size(self.curator)
        while self.curator is not None and undecided and self._time_left() > 0:
            if not self._consult(self.curator, undecided[:size]):
                break
            undecided = undecided[size:]
        for queued in undecided + unreached:
            self._note(ChangeAction.SKIPPED, queued.id, "it stays queued for the next time")
        return Report(tuple(self._changes))

    def _afresh(self, step: Callable[[], T]) -> T | None:
        """Take a step, and start it again if a person changes an entry that it has read.

        Returns None if that happens at every attempt.
        """
        for _ in range(_ATTEMPTS):
            try:
                return step()
            except ChangedError:
                self._look_again()
        return None

    def _decide(self, queued: Queued) -> bool:
        """Apply the fixed rules. False if the candidate is left for the curator, or for later."""
        if self._time_left() <= 0:
            return False
        if len(self._written) >= _MAX_UNSEARCHED:
            self._look_again()
        if isinstance(draft := rules.screened(queued), rules.Refusal):
            folder = paths.SET_ASIDE if draft.action is ChangeAction.SET_ASIDE else paths.PROCESSED
            self._file_away(draft.action, queued.key, folder, draft.why)
        elif not self._searcher(self._time_left()):
            return False
        # Learned recipes share all their words but the command, in which no difference is small.
        elif twin := self._twin(
            draft, exactly=self.curator is not None or LEARNED_TAG in draft.tags
        ):
            self._repeat(queued, twin)
        elif self.curator is None:
            self._promote(queued, draft)
        else:
            self._drafts[queued.key] = draft
            return False
        return True

    def _consult(self, curator: Curator, batch: list[Queued]) -> bool:
        """Have the curator decide. No lock is held while it thinks. False if it gave no reply."""
        related = self._afresh(partial(self._related, batch)) or []
        candidates = [queued.candidate for queued in batch]
        name = "model" if isinstance(curator, ModelCurator) else "curator"
        try:
            rulings = consult(curator, candidates, related, self._time_left())
        except ModelError as error:
            self._note(ChangeAction.FAILED, name, describe(error))
            return False
        for problem in rulings.problems:
            self._note(ChangeAction.FAILED, name, problem)
        with self._editing():
            for queued in batch:
                if self.store.exists(queued.key):  # Or another curator took it meanwhile.
                    own = [ruling for ruling in rulings if ruling.candidate is queued.candidate]
                    self._act_on(queued, own, name)
        return True

    def _related(self, batch: list[Queued]) -> list[Entry]:
        """The entries in use that are nearest to each candidate. Each one's best comes first."""
        nearest = [
            [
                near.entry
                for near in self._near(self._drafts[queued.key])
                if near.shelf == paths.CANON
            ]
            for queued in batch
        ]
        ranked = (e for rank in range(_RELATED_SHOWN) for some in nearest for e in some[rank:][:1])
        shown = []
        for name in dict.fromkeys(entry.name for entry in ranked):
            with suppress(FormatError, NotFoundError):  # A person has just moved or broken it.
                shown.append(self._to_patch(name)[0].entry)
        return shown

    def _act_on(self, queued: Queued, rulings: list[Ruling], who: str) -> None:
        # A candidate may retire an entry and also take its place. Only the last step takes it
        # from the queue, so that no failure on the way loses it.
        steps = sorted(rulings, key=lambda ruling: not isinstance(ruling, Quarantine))
        if sum(not isinstance(ruling, Quarantine) for ruling in rulings) > 1:
            steps = rulings[:1]  # Small models go on through the whole list of actions.
        why = f"the {who} gave no usable action for it"
        for ruling in steps:
            try:
                self._apply(queued, ruling, steps)
            except (ConflictError, FormatError, NotFoundError) as error:
                self._note(ChangeAction.FAILED, queued.id, describe(error))
                self._look_again()
                why = "its action failed"
            else:
                if ruling is steps[-1]:
                    return
        self._note(ChangeAction.SKIPPED, queued.id, f"{why}, so it stays queued")

    def _apply(self, queued: Queued, ruling: Ruling, steps: list[Ruling]) -> None:
        moves = [self._move(queued.key, paths.PROCESSED)] if ruling is steps[-1] else []
        if isinstance(ruling, Create):
            self._create(
                queued, ruling, [step.name for step in steps if isinstance(step, Quarantine)]
            )
        elif isinstance(ruling, Patch):
            self._patch(queued, ruling, moves)
        elif isinstance(ruling, Quarantine):
            self._quarantine(queued, ruling, moves)
        else:
            why = redact(ruling.reason)
            self._file_away(
                ChangeAction.REJECTED, queued.key, paths.PROCESSED, why, by_curator=True
            )

    def _create(self, queued: Queued, ruling: Create, replacing: Container[str]) -> None:
        own = self._drafts[queued.key]
        draft = rules.rewritten(own, ruling)
        if twin := self._twin(own, replacing=replacing) or self._twin(draft, replacing=replacing):
            self._repeat(queued, twin)
        else:
            self._promote(queued, draft)

    def _quarantine(self, queued: Queued, ruling: Quarantine, moves: list[tuple[str, str]]) -> None:
        reason = redact(ruling.reason).strip() or "no reason given"
        old = self._current(ruling.name, (paths.CANON,))
        if not _needs_a_person(old.entry):
            new = quarantined(old.entry)
            self._rewrite(ChangeAction.QUARANTINED, reason, old, new, moves, to=paths.QUARANTINE)
            return
        why = f"to quarantine it: {reason}"
        waiting = self._current(ruling.name, (paths.AWAITING, paths.CANON))
        if waiting.shelf == paths.CANON:
            asked = with_bookkeeping(old.entry, retires=shorten(reason, 600))
            self._add(ChangeAction.AWAITING, why, requested(asked, old), moves)
        elif bookkeeping(waiting.entry).retires:
            self._rewrite(
                ChangeAction.AWAITING,
                why,
                waiting,
                rules.citing(waiting.entry, queued),
                moves,
            )
        else:
            raise ConflictError(f"a patch of {ruling.name} already awaits approval")

    def _to_patch(self, name: str, *, is_risky: bool = False) -> tuple[Shelved, bool]:
        """The version that a patch applies to, and whether the result must wait for a person."""
        if not (self.require_approval or is_risky):
            old = self._current(name, (paths.CANON,))
            if not _needs_a_person(old.entry):
                return old, False
        return self._current(name, (paths.AWAITING, paths.CANON)), True

    def _patch(self, queued: Queued, ruling: Patch, moves: list[tuple[str, str]]) -> None:
        old, waits = self._to_patch(
            ruling.name, is_risky=bool(rules.why_it_waits(queued.candidate))
        )
        if bookkeeping(old.entry).retires:
            raise ConflictError(f"the quarantine of {ruling.name} already awaits approval")
        new = rules.patched(old.entry, ruling.find, ruling.replace, replace_all=ruling.replace_all)
        new = rules.citing(new, queued)
        if why := rules.oversize(new):
            raise ConflictError(why)
        why = f"version {new.version}, from {queued.id}"
        if waits and old.shelf == paths.CANON:
            self._add(ChangeAction.AWAITING, why, requested(new, old), moves)
        else:
            self._rewrite(ChangeAction.PATCHED, why, old, new, moves)

    def _promote(self, queued: Queued, draft: Entry) -> None:
        entry = attrs.evolve(draft, name=unique(draft.name, self._is_taken))
        why = f"proposed by {queued.candidate.proposed_by} as {queued.id}"
        if risk := rules.why_it_waits(queued.candidate):
            why += f"; {risk}"
        action = ChangeAction.AWAITING if self.require_approval or risk else ChangeAction.PROMOTED
        self._add(action, why, entry, [self._move(queued.key, paths.PROCESSED)])

    def _repeat(self, queued: Queued, twin: Shelved) -> None:
        name = twin.entry.name
        if twin.shelf == paths.QUARANTINE:
            why = f"it repeats the quarantined entry {name}"
            self._file_away(ChangeAction.REJECTED, queued.key, paths.PROCESSED, why)
        else:
            why = f"repeated by {queued.candidate.proposed_by} as {queued.id}"
            move = self._move(queued.key, f"{paths.CORROBORATIONS}/{name}")
            self._rewrite(
                ChangeAction.CORROBORATED, why, twin, rules.corroborated(twin.entry, queued), [move]
            )

    def _twin(
        self, draft: Entry, *, exactly: bool = False, replacing: Container[str] = ()
    ) -> Shelved | None:
        """The entry that already says this, preferring one in use to one that is not."""
        twins = [
            near
            for near in self._near(draft)
            if same_lesson(
                rules.trigger_of(draft), draft.body, rules.trigger_of(near.entry), near.entry.body
            )
            and (
                # No change of a field brings a quarantined text back, unless it corrects that one.
                (near.shelf == paths.QUARANTINE and near.entry.name not in replacing)
                or (
                    rules.same_fields(draft, near.entry)
                    and (not exactly or same_text(draft.body, near.entry.body))
                )
            )
        ]
        return min(twins, key=lambda twin: _PREFERRED.index(twin.shelf), default=None)

    def _searcher(self, seconds: float) -> Callable[[str], Sequence[str]] | None:
        self._search = self._search or self.look_up(seconds)
        return self._search

    def _near(self, draft: Entry) -> Iterator[Shelved]:
        search = self._searcher(math.inf)
        assert search is not None
        for key in search(
            "\n".join([draft.description, draft.body, *shown_fields(draft.fields).values()])
        ):
            if key.split("/")[1] not in self._written:
                try:
                    if key not in self._read:
                        self._read[key] = shelves.load(self.store, key)
                except FormatError:  # It may be in quarantine now, where it still blocks repeats.
                    raise ChangedError(key) from None
                yield self._read[key]
        yield from self._written.values()

    def _current(self, name: str, among: tuple[str, ...]) -> Shelved:
        if self.dry_run and name in self._written and self._written[name].shelf in among:
            return self._written[name]
        return shelves.find(self.store, name, among)

    def _is_taken(self, name: str) -> bool:
        return name in self._written or shelves.shelf_of(self.store, name) is not None

    def _add(
        self, action: ChangeAction, why: str, entry: Entry, moves: list[tuple[str, str]]
    ) -> None:
        new = Shelved(
            paths.AWAITING if action == ChangeAction.AWAITING else paths.CANON, entry, render(entry)
        )
        puts = [Put(new.key, new.data)]
        self._changes.append(self._editor().commit(action, entry.name, why, moves=moves, puts=puts))
        self._written[entry.name] = new

    def _rewrite(
        self,
        action: ChangeAction,
        why: str,
        old: Shelved,
        new: Entry,
        moves: list[tuple[str, str]],
        to: str | None = None,
    ) -> None:
        editor = self._editor(by_curator=action != ChangeAction.CORROBORATED)
        self._changes.append(reshelve(editor, action, why, old, new, to=to, moves=moves))
        self._written[new.name] = Shelved(to or old.shelf, new, render(new))

    def _file_away(
        self, action: ChangeAction, key: str, folder: str, why: str, *, by_curator: bool = False
    ) -> None:
        moves = [self._move(key, folder)]
        name = paths.candidate_id(key)
        self._changes.append(
            self._editor(by_curator=by_curator).commit(action, name, why, moves=moves)
        )

    def _move(self, key: str, folder: str) -> tuple[str, str]:
        stem = paths.candidate_id(key)
        number, target = 1, f"{folder}/{stem}.md"
        while self.store.exists(target):
            target = f"{folder}/{stem}-{(number := number + 1)}.md"
        return key, target

    def _editor(self, *, by_curator: bool = True) -> Editor:
        who = "built-in curator"
        if by_curator and self.curator is not None:
            is_model = isinstance(self.curator, ModelCurator)
            who = "model curator" if is_model else f"curator {type(self.curator).__name__}"
        return Editor(self.store, who, self.dry_run)

    def _note(self, action: ChangeAction, name: str, why: str) -> None:
        self._changes.append(Change(action=action, name=name, why=why))

    def _time_left(self) -> float:
        return self.deadline - time.monotonic()

    @contextmanager
    def _editing(self) -> Iterator[None]:
        patience, arrived = max(0.1, min(PATIENCE, self._time_left())), time.monotonic()
        with nullcontext() if self.dry_run else self.store.editing(patience=patience):
            if not self.counts_waiting:
                self.deadline += time.monotonic() - arrived
            self._look_again()  # Others may have edited since we last held the lock.
            yield

    def _look_again(self) -> None:
        self._search, self._read = None, {}
        if not self.dry_run:  # What a dry run has written exists nowhere else.
            self._written = {}
