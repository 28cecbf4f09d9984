"""The library as one pass of a curator sees and changes it. A dry run changes only this view."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from typing import Any, TypeVar

import attrs

from .._base.failures import ChangedError, ConflictError, FormatError, ModelError, describe
from .._base.text import shorten
from ..candidates.model import Candidate
from ..entries.changes import Change, ChangeAction, Report
from ..entries.entry import (
    Entry,
    Status,
    bookkeeping,
    is_held,
    is_routine,
    needs_of,
    shown_fields,
    with_bookkeeping,
)
from ..entries.skill_file import render
from ..library import shelves
from ..library.checkout import Repository
from ..library.discovery import Files
from ..library.ledger import PATIENCE, Editor, Put
from ..library.lifecycle import Reshelving, folding, put, quarantined, requested, reshelve
from ..library.shelves import Shelved
from ..library.succession import citing
from ..screening.screen import Screen
from ..store import paths
from ..store.interface import Store
from . import rules
from .curators import Curator, ModelCurator, Rulings, consult
from .lessons import Closeness

T = TypeVar("T")

Search = Callable[[str], Sequence[str]]
"""From a text to the keys of the entries, on any shelf, that are most like it."""
Moves = Sequence[tuple[str, str]]
Shared = Callable[[str, Sequence[str]], list[tuple[str, Entry, Files]]]
"""From a text and some names to the matching entries of a shared folder, each with its id."""

BUILT_IN = "built-in curator"
_RULES = 3
"""Marks a ledger line that the rules of version 0.3 wrote. Tidying checks the unmarked ones."""

_ATTEMPTS = 3
_MAX_UNSEARCHED = 100
"""How many entries a pass may write, and compare one by one, before it has them indexed."""
_MAX_KEPT = 1000


@attrs.define
class Workspace:
    """The entries that one pass has read and written, with the ways to change them."""

    store: Store
    look_up: Callable[[float, bool], Search | None]
    """Gives a search of the library as it now is, or None if that takes more than these seconds.

    Its second argument says that a person has just changed an entry by hand.
    """
    shared: Shared
    repository: Repository
    closeness: Closeness
    curator: Curator | None
    require_approval: bool
    screen: Screen
    dry_run: bool
    deadline: float
    """By `time.monotonic`."""
    counts_waiting: bool = True
    """If False, time spent waiting for the write lock does not count towards the deadline."""

    _changes: list[Change] = attrs.field(factory=list, init=False)
    _search: Search | None = attrs.field(default=None, init=False)
    _saw_an_edit: bool = attrs.field(default=False, init=False)
    # What this pass has read, and what it has written that the search does not know of.
    _read: dict[str, Shelved] = attrs.field(factory=dict, init=False)
    _written: dict[str, Shelved] = attrs.field(factory=dict, init=False)

    @property
    def report(self) -> Report:
        return Report(tuple(self._changes))

    @property
    def curator_name(self) -> str:
        return "model" if isinstance(self.curator, ModelCurator) else "curator"

    @property
    def written(self) -> list[Shelved]:
        """The entries that a dry run has pretended to write. It is empty in a real run."""
        return list(self._written.values()) if self.dry_run else []

    def time_left(self) -> float:
        return self.deadline - time.monotonic()

    @contextmanager
    def editing(self) -> Iterator[None]:
        patience, arrived = max(0.1, min(PATIENCE, self.time_left())), time.monotonic()
        with nullcontext() if self.dry_run else self.store.editing(patience=patience):
            if not self.counts_waiting:
                self.deadline += time.monotonic() - arrived
            self.look_again()  # Others may have edited since we last held the lock.
            yield

    def look_again(self) -> None:
        self._search, self._read = None, {}
        if not self.dry_run:  # What a dry run has written exists nowhere else.
            self._written = {}

    def afresh(self, step: Callable[[], T]) -> T | None:
        """Take a step, and start it again if a person changes an entry that it has read.

        Returns None if that happens at every attempt.
        """
        if len(self._written) >= _MAX_UNSEARCHED or len(self._read) >= _MAX_KEPT:
            self.look_again()
        for _ in range(_ATTEMPTS):
            try:
                return step()
            except ChangedError:
                self._saw_an_edit = True
                self.look_again()
        return None

    def searcher(self, seconds: float) -> Search | None:
        if self._search is None:
            search, self._saw_an_edit = self.look_up(seconds, self._saw_an_edit), False
            # Several steps ask for one lesson's neighbours, by its text and by its remedy.
            self._search = search and lru_cache(maxsize=2)(search)
        return self._search

    def near(self, draft: Entry) -> list[Shelved]:
        """The entries that are most like a lesson, in its words or in its remedy."""
        search = self.searcher(math.inf)
        assert search is not None
        text = "\n".join([draft.description, draft.body, *shown_fields(draft.fields).values()])
        lesson = rules.lesson_of(draft)
        remedy = " ".join([*sorted(lesson.steps), lesson.warnings]).strip()
        keys = dict.fromkeys([*search(text), *(search(remedy) if remedy else ())])
        found = [self._load(key) for key in keys if key.split("/")[1] not in self._written]
        return [*found, *(one for one in self._written.values() if not is_routine(one.entry))]

    def last_seen(self, name: str) -> Shelved:
        """An entry as this pass last read or wrote it. A change to it fails if that is outdated."""
        if name not in self._written and name not in self._read:
            self._read[name] = self.current(name)
        return self._written.get(name) or self._read[name]

    def _load(self, key: str) -> Shelved:
        try:
            if key not in self._read:
                self._read[key] = shelves.load(self.store, key)
        except FormatError:  # Retry, since it may be in quarantine now, where it blocks repeats.
            raise ChangedError(key) from None
        return self._read[key]

    def current(self, name: str, among: tuple[str, ...] = paths.SHELVES) -> Shelved:
        if self.dry_run and name in self._written and self._written[name].shelf in among:
            return self._written[name]
        return shelves.find(self.store, name, among)

    def is_taken(self, name: str) -> bool:
        return name in self._written or shelves.shelf_of(self.store, name) is not None

    def consult(self, candidates: Sequence[Candidate], related: Sequence[Entry]) -> Rulings | None:
        """Ask the curator, or return None if it gives no reply. The caller must hold no lock."""
        assert self.curator is not None
        try:
            rulings = consult(self.curator, candidates, related, self.time_left())
        except ModelError as error:
            self.note(ChangeAction.FAILED, self.curator_name, describe(error))
            return None
        for problem in rulings.problems:
            self.note(ChangeAction.FAILED, self.curator_name, problem)
        return rulings

    def with_needs(self, entry: Entry) -> Entry:
        return with_bookkeeping(entry, needs=self.repository.needs(rules.recommended(entry)))

    def are_equally_stale(self, one: Entry, other: Entry) -> bool:
        """Whether both entries name every file and target that either of them lacks here.

        Otherwise, merging a working lesson into a stale one would hide both from agents.
        """
        lacking = tuple(self.repository.missing((*needs_of(one), *needs_of(other))))
        return all(needs_of(with_bookkeeping(x, needs=lacking)) == lacking for x in (one, other))

    def to_patch(self, name: str, *, is_risky: bool = False) -> tuple[Shelved, bool]:
        """The version that a patch applies to, and whether the result must wait for a person."""
        if not (self.require_approval or is_risky):
            old = self.current(name, (paths.CANON,))
            if old.entry.status is not Status.TRUSTED and not is_held(old.entry):
                return old, False
        return self.current(name, (paths.AWAITING, paths.CANON)), True

    def patch(
        self, name: str, change: Callable[[Entry], Entry], source: str, moves: Moves, risk: str = ""
    ) -> bool:
        """Carry out a curator's change to an entry's text. False if it waits for a person."""
        risk = risk or rules.risk_in(change(self.to_patch(name)[0].entry), self.screen)
        old, waits = self.to_patch(name, is_risky=bool(risk))
        if bookkeeping(old.entry).retires:
            raise ConflictError(f"the quarantine of {name} already awaits approval")
        new = self.with_needs(change(old.entry))
        if why := rules.oversize(new):
            raise ConflictError(why)
        why = f"version {new.version}, from {source}"
        if risk:
            new, why = with_bookkeeping(new, waits=risk), f"{why}; {risk}"
        if waits and old.shelf == paths.CANON:
            self.add(ChangeAction.AWAITING, why, requested(new, old), moves)
        else:
            self.rewrite(ChangeAction.PATCHED, why, old, new, moves=moves, by_rule=False)
        return not waits

    def retire(self, name: str, reason: str, source: Entry, moves: Moves, *, waits: bool) -> None:
        """Carry out a curator's quarantine of an entry or, if it `waits`, ask a person for it."""
        old = self.current(name, (paths.CANON,))
        if not (waits or old.entry.status is Status.TRUSTED or is_held(old.entry)):
            step = {"to": paths.QUARANTINE, "moves": moves, "by_rule": False}
            self.rewrite(ChangeAction.QUARANTINED, reason, old, quarantined(old.entry), **step)
            return
        why = f"to quarantine it: {reason}"
        waiting = self.current(name, (paths.AWAITING, paths.CANON))
        if waiting.shelf == paths.CANON:
            asked = with_bookkeeping(old.entry, retires=shorten(reason, 600))
            self.add(ChangeAction.AWAITING, why, requested(asked, old), moves)
        elif bookkeeping(waiting.entry).retires:
            new = citing(waiting.entry, source)
            self.rewrite(ChangeAction.AWAITING, why, waiting, new, moves=moves, by_rule=False)
        else:
            raise ConflictError(f"a patch of {name} already awaits approval")

    def replace(self, old: Shelved, successor: str, reason: str, *, by_rule: bool = True) -> None:
        new = quarantined(old.entry, replaced_by=successor)
        why = f"replaced by {successor}: {reason}"
        self.rewrite(ChangeAction.REPLACED, why, old, new, to=paths.QUARANTINE, by_rule=by_rule)

    def adopt(self, entry: Entry, files: Files) -> Shelved:
        """Store a shared entry as a sync would, so that a lesson can replace it."""
        why, editor = "from a shared folder, since a lesson corrects it", self._editor(True)
        self._changes.append(
            put(editor, ChangeAction.IMPORTED, why, entry, files, paths.CANON, None)
        )
        self._written[entry.name] = Shelved(paths.CANON, entry, render(entry))
        return self._written[entry.name]

    def may_merge(self, repeat: Entry, into: Shelved) -> bool:
        """Whether a merge would neither lose a repeat's text nor take it past the screen."""
        if into.shelf == paths.QUARANTINE:
            return True
        risks = {rules.risk_in(entry, self.screen) for entry in (repeat, into.entry)}
        # A person who approved a risky entry approved only its own words.
        is_approved = risks != {""} and into.shelf != paths.AWAITING
        is_seen = not is_approved or rules.is_reworded(repeat, into.entry)
        return len(risks) == 1 and is_seen and rules.has_room_for(into.entry, repeat)

    def is_closed(self, found: Shelved) -> bool:
        """Whether agents read this entry, and no new text may reach them without approval."""
        return self.require_approval and found.shelf == paths.CANON

    def fold(self, old: Shelved, into: Shelved, *, by_rule: bool = True) -> None:
        retiring, gaining = folding(old, into)
        why = f"folded into {into.entry.name}: it is the same lesson"
        step = {"to": retiring.shelf, "also": [gaining], "by_rule": by_rule}
        self.rewrite(ChangeAction.FOLDED, why, old, retiring.new, **step)
        self._keep(gaining)

    def add(self, action: ChangeAction, why: str, entry: Entry, moves: Moves, **more: str) -> None:
        shelf = paths.AWAITING if action == ChangeAction.AWAITING else paths.CANON
        new = Shelved(shelf, entry, render(entry))
        puts = [Put(new.key, new.data)]
        self.commit(action, entry.name, why, by_rule=False, moves=moves, puts=puts, **more)
        self._written[entry.name] = new

    def rewrite(
        self, action: ChangeAction, why: str, old: Shelved, new: Entry, /, **options: Any
    ) -> None:
        """The options are those of `reshelve`, and `by_rule` as in `commit`."""
        editor = self._editor(options.pop("by_rule", True))
        self._changes.append(reshelve(editor, action, why, old, new, rules=_RULES, **options))
        self._keep(Reshelving(old, new, options.get("to", old.shelf)))

    def commit(
        self, action: ChangeAction, name: str, why: str, *, by_rule: bool = True, **options: Any
    ) -> None:
        """Make a change. With `by_rule`, the ledger credits it to the built-in curator."""
        editor = self._editor(by_rule)
        self._changes.append(editor.commit(action, name, why, rules=_RULES, **options))

    def note(self, action: ChangeAction, name: str, why: str) -> None:
        """Report something that changed nothing."""
        self._changes.append(Change(action=action, name=name, why=why))

    def _keep(self, step: Reshelving) -> None:
        self._written[step.new.name] = Shelved(step.shelf, step.new, render(step.new))

    def _editor(self, by_rule: bool) -> Editor:
        who = BUILT_IN
        if self.curator is not None and not by_rule:
            is_model = isinstance(self.curator, ModelCurator)
            who = "model curator" if is_model else f"curator {type(self.curator).__name__}"
        return Editor(self.store, who, self.dry_run)
