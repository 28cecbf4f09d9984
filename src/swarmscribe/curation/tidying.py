"""Applying the rules for new lessons to the entries that a library already has."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import attrs

from .._base.failures import ChangedError, ConflictError, FormatError, NotFoundError, describe
from ..candidates.kinds import Skill
from ..entries.changes import ChangeAction, Report
from ..entries.entry import (
    Entry,
    Status,
    bookkeeping,
    full_text,
    text_digest,
    with_bookkeeping,
)
from ..entries.needs import in_words, needs_of
from ..library import ledger, shelves
from ..library.attachments import stored_files
from ..library.lifecycle import quarantined
from ..library.names import name_for, quotes_a_credential, unique
from ..library.shelves import Shelved
from ..library.succession import trigger_of, written_at
from ..screening.screen import are_all_from_the_screen
from ..store import paths
from ..store.queue import read_candidate
from . import relations, rules
from .curators import Create, Fold, Patch, Quarantine, Ruling, batch_size, in_order
from .lessons.lesson import Lesson
from .lessons.rejections import rejected
from .lessons.repeats import is_repeat, same_subject
from .lessons.twins import are_twins
from .mending import Mending
from .neighbours import Neighbours
from .redacting import redacted
from .sharing import why_at_odds, why_withheld
from .workspace import BUILT_IN, Workspace

_IN_PLAY = (paths.CANON, paths.AWAITING)
_SETTLED = (paths.CANON, paths.QUARANTINE)
_JUDGEMENTS = (
    ChangeAction.FOLDED,
    ChangeAction.REPLACED,
    ChangeAction.QUARANTINED,
    ChangeAction.AWAITING,
)


@attrs.define
class Tidying:
    """One pass over the entries, oldest first."""

    space: Workspace

    _came: dict[str, float] = attrs.field(factory=dict, init=False)
    """When each entry came into the library, oldest first."""
    _overruled: set[str] = attrs.field(factory=set, init=False)
    """The entries, and their candidates, on which a person has reversed a curator's decision."""
    _approved: set[str] = attrs.field(factory=set, init=False)
    _judged: set[str] = attrs.field(factory=set, init=False)
    """The entries that a person or a model has let in beside the earlier ones."""
    _unnoted: set[str] = attrs.field(factory=set, init=False)
    """The entries for which a person has undone the noting of their needs."""
    _earlier: Neighbours = attrs.field(factory=Neighbours, init=False)
    """The entries that have been compared so far, and are not retired."""

    def run(self) -> Report:
        space = self.space
        if not space.store.entry_stamps():
            return Report()
        with space.editing():
            curator, space.curator = space.curator, None  # So that the ledger credits the rules.
            Mending(space).run()
            space.curator = curator
            self._redact_all()
            space.look_again()
            self._read_history()
            for step in (self._note_needs, self._screen, self._compare):
                self._each(step)
        if space.curator is not None:
            for cluster in self._clusters(batch_size(space.curator)):
                if not self._consult(*cluster):
                    break
        return space.report

    def _redact_all(self) -> None:
        """Redact the entries on every shelf, since the report shows the retired ones too."""
        space = self.space
        undone, _ = ledger.undone_and_standing(space.store)
        # If a person has undone the redaction of an entry, it is left as it is.
        spared = {r.get("judged") for r in undone if r["action"] == ChangeAction.REDACTED}
        names, digests = dict[str, str](), dict[str, str]()
        # A change that awaits approval comes last, since it must follow its entry's name and text.
        for shelf in (paths.CANON, paths.QUARANTINE, paths.AWAITING):
            for old in shelves.load_all(space.store, (shelf,)):
                name, new = old.entry.name, redacted(old.entry)
                if (patched := bookkeeping(new).patches) in digests:
                    new = with_bookkeeping(new, patches=digests[patched])
                if name in spared or new == old.entry:
                    continue
                if name not in names and quotes_a_credential(name, trigger_of(old.entry)):
                    names[name] = unique(name_for(new.description), space.is_taken)
                digests[text_digest(old.entry)] = text_digest(new)
                self._replace_text(old, attrs.evolve(new, name=names.get(name, name)))

    def _replace_text(self, old: Shelved, new: Entry) -> None:
        name, why, moves = old.entry.name, "it held a credential", []
        if new.name != name:
            why += ", and so did its name; if you share it, delete its old folder there"
            moves = [
                (f"{folder}/{name}", f"{folder}/{new.name}")
                for folder in (old.shelf, paths.CORROBORATIONS)
                if self.space.store.exists(f"{folder}/{name}")
            ]
        try:
            self.space.rewrite(ChangeAction.REDACTED, why, old, new, moves=moves, judged=name)
        except ChangedError as error:
            self.space.note(ChangeAction.SKIPPED, new.name, describe(error))

    def _read_history(self) -> None:
        store = self.space.store
        undone, standing = ledger.undone_and_standing(store)
        self._approved = {r["name"] for r in standing if r["action"] == ChangeAction.APPROVED}
        promoted = (r for r in standing if r["action"] == ChangeAction.PROMOTED)
        self._judged = self._approved | {r["name"] for r in promoted if r["who"] != BUILT_IN}
        self._unnoted = {r["name"] for r in undone if r["action"] == ChangeAction.NOTED}
        self._overruled = {
            *(
                r["name"]
                for r in standing
                if r["action"] == ChangeAction.RESTORED and r["who"] != BUILT_IN
            ),
            *(r["name"] for r in undone if r["action"] in _JUDGEMENTS),
            *(r["judged"] for r in undone if "judged" in r),
        }
        # An entry that a person put in its folder is in no ledger, and goes by its file's time.
        came = {key.split("/")[1]: at for s in _IN_PLAY for key, at in store.listing(s).items()}
        came |= {s.entry.name: came.get(s.entry.name, time.time()) for s in self.space.written}
        for record in reversed(standing):
            if record["name"] in came:
                came[record["name"]] = ledger.time_of(record).timestamp()
        self._came = dict(sorted(came.items(), key=lambda item: (item[1], item[0])))

    def _order(self, entry: Entry) -> tuple[float, str]:
        return self._came[entry.name], entry.name

    def _each(self, step: Callable[[Shelved], None]) -> None:
        def take(name: str) -> None:
            if found := self._open_to_change(name):
                step(found)

        for name in self._came:
            self.space.afresh(partial(take, name))

    def _open_to_change(self, name: str) -> Shelved | None:
        try:
            found = self.space.current(name)
        except (FormatError, NotFoundError):  # `status` lists an entry that cannot be read.
            return None
        return found if self._is_open(found) else None

    def _is_open(self, found: Shelved) -> bool:
        return (
            found.shelf in _IN_PLAY
            and not relations.is_request(found.entry)
            and self._overruled.isdisjoint((found.entry.name, *found.entry.candidates[:1]))
        )

    def _note_needs(self, found: Shelved) -> None:
        entry, known = found.entry, needs_of(found.entry)
        if bookkeeping(entry).reviewed == text_digest(entry) or entry.name in self._unnoted:
            return
        # An imported skill may name a deleted file by chance, so git's history is not used for it.
        is_ours = bool(entry.candidates) or entry.status is not Status.TRUSTED
        since = self._came[entry.name] if is_ours else None
        needs = self.space.repository.needs(rules.recommended(entry), since=since)
        if new := [need for need in needs if need not in known]:
            why = f"it names {', '.join(map(in_words, new))}"
            noted = with_bookkeeping(entry, needs=(*known, *new))
            self.space.rewrite(ChangeAction.NOTED, why, found, noted)

    def _screen(self, found: Shelved) -> None:
        """Retire junk, withhold what is risky, and release what no longer is."""
        space, entry = self.space, found.entry
        if bookkeeping(entry).waits:
            self._release(found)
        if entry.name in self._approved or bookkeeping(entry).waits:
            return
        junk = rules.junk_in(entry, has_trigger=self._had_trigger(entry))
        risk = rules.risk_in(entry, space.screen)
        if junk and not rules.is_established(entry):
            new = quarantined(entry)
            space.rewrite(ChangeAction.QUARANTINED, junk, found, new, to=paths.QUARANTINE)
        elif risk and entry.status is not Status.TRUSTED:
            self._withhold(found, risk)
        elif risk or junk:
            why = f"it is {entry.status}, so it stays, but {risk or junk}"
            space.note(ChangeAction.SKIPPED, entry.name, why)

    def _release(self, found: Shelved) -> None:
        """Put an entry in use if only the screen held it, and the screen now lets it pass."""
        space, entry = self.space, found.entry
        if space.require_approval or not are_all_from_the_screen(bookkeeping(entry).waits):
            return
        if found.shelf != paths.AWAITING or shelves.shelf_of(space.store, entry.name, _SETTLED):
            return
        files = stored_files(space.store, found)
        if not (why_withheld(entry, files, space.screen) or why_at_odds(entry, space.near(entry))):
            new, why = with_bookkeeping(entry, waits="", replaces=()), "it passes the screen now"
            step = {"to": paths.CANON, "judged": entry.name}
            space.rewrite(ChangeAction.PROMOTED, why, found, new, **step)

    def _had_trigger(self, entry: Entry) -> bool:
        """Whether the entry's candidate had a trigger, where the entry itself does not show that.

        A description that is part of the body may be a trigger that the body only repeats, or it
        may have been taken from the body because there was no trigger.
        """
        if entry.candidates and entry.description in entry.body:
            with suppress(FormatError, NotFoundError):
                key = f"{paths.PROCESSED}/{entry.candidates[0]}.md"
                return bool(read_candidate(self.space.store, key).candidate.trigger.strip())
        return False

    def _withhold(self, found: Shelved, why: str, replaces: tuple[str, ...] = ()) -> None:
        new = with_bookkeeping(found.entry, waits=why, replaces=replaces)
        self.space.rewrite(ChangeAction.AWAITING, why, found, new, to=paths.AWAITING)

    def _compare(self, found: Shelved) -> None:
        """Fold an entry and an earlier one that says the same, or replace those that it rejects."""
        space, entry, lesson = self.space, found.entry, rules.lesson_of(found.entry)
        earlier = [] if entry.name in self._judged else self._earlier_like(lesson)
        alike = [old for old in earlier if space.are_equally_stale(entry, old.entry)]
        exactly, fits = space.curator is not None, partial(space.may_merge, entry)
        original = relations.find_original(
            entry, alike, space.closeness, exactly=exactly, fits=fits
        )
        if original:
            self._fold(found, original)
        elif not space.curator:
            self._replace(found, earlier)
            # `Mending` adds old lessons last, so an entry that came earlier may be the later one.
            for later in (old for old in earlier if written_at(old.entry) > written_at(entry) > 0):
                self._replace(later, [space.current(entry.name)])
        self._earlier.add(entry.name, lesson)
        for old in (*earlier, found) if earlier else ():
            if space.last_seen(old.entry.name).shelf == paths.QUARANTINE:
                self._earlier.remove(old.entry.name)

    def _earlier_like(self, lesson: Lesson) -> list[Shelved]:
        """The earlier entries that a lesson may repeat or reject, or that may reject it."""
        space, found = self.space, []
        for name, old in self._earlier.near(lesson).items():
            if (
                is_repeat(lesson, old, space.closeness)
                or rejected(lesson, old)
                or rejected(old, lesson)
            ):
                with suppress(FormatError, NotFoundError):  # A person has just moved or broken it.
                    found.append(space.last_seen(name))
        return list(filter(self._is_open, found))

    def _replace(self, found: Shelved, earlier: list[Shelved]) -> None:
        space, entry = self.space, found.entry
        replaced = relations.rejected_by(entry, earlier) if found.shelf == paths.CANON else []
        targets = [old.entry for old, _ in replaced]
        waits = "; ".join(filter(None, map(rules.why_it_cannot_replace, targets)))
        if waits and (rules.is_established(entry) or entry.name in self._judged):
            space.note(ChangeAction.SKIPPED, entry.name, f"{waits}; quarantine one of the two")
        elif waits:
            self._withhold(found, waits, tuple(target.name for target in targets))
        else:
            for old, how in replaced:
                space.replace(old, entry.name, how)

    def _near(self, entry: Entry) -> list[Shelved]:
        found = self.space.near(entry)
        return [n for n in found if n.entry.name in self._came and self._is_open(n)]

    def _fold(self, later: Shelved, earlier: Shelved) -> None:
        def rank(found: Shelved) -> tuple[bool, bool, bool]:
            waits = bool(bookkeeping(found.entry).waits)  # A repeat must not end the wait.
            is_settled = rules.is_established(found.entry) or found.entry.name in self._approved
            return is_settled, waits, found.shelf == paths.CANON

        kept, folded = (later, earlier) if rank(later) > rank(earlier) else (earlier, later)
        if rules.is_established(folded.entry):
            why = (
                f"it repeats {kept.entry.name}; it is {folded.entry.status}, so `fold` it yourself"
            )
            self.space.note(ChangeAction.SKIPPED, folded.entry.name, why)
        elif self._loses_nothing(folded, kept):
            self.space.fold(folded, kept)

    def _loses_nothing(self, folded: Shelved, kept: Shelved) -> bool:
        """Whether agents can still read all that the folded entry says, as far as they could."""
        if folded.shelf == kept.shelf:
            return self.space.may_merge(folded.entry, kept)
        return relations.is_reworded(folded.entry, kept.entry)

    def _clusters(self, size: int) -> Iterator[tuple[Entry, list[Entry]]]:
        """Each entry in use that has later ones like it, with up to `size` of them at a time."""
        seen: set[str] = set()
        for name in self._came:
            found = None if name in seen else self._open_to_change(name)
            seen.add(name)
            if found and found.shelf == paths.CANON:
                near = self.space.afresh(partial(self._near, found.entry)) or []
                alike = [
                    other
                    for shelf, other, _ in near
                    if shelf == paths.CANON and other.name not in seen
                    if self._are_alike(other, found.entry)
                ]
                seen.update(other.name for other in alike)
                alike.sort(key=self._order)
                for start in range(0, len(alike), size):
                    if first := self._open_to_change(name):
                        yield first.entry, alike[start : start + size]

    def _are_alike(self, one: Entry, other: Entry) -> bool:
        lessons = rules.lesson_of(one), rules.lesson_of(other)
        return rules.same_fields(one, other) and (same_subject(*lessons) or are_twins(*lessons))

    def _consult(self, first: Entry, later: list[Entry]) -> bool:
        """Offer the later entries as candidates beside the first. False if no reply came."""
        space = self.space
        candidates = [
            Skill(proposed_by="".join(e.agents[:1]), trigger=trigger_of(e), body=full_text(e))
            for e in later
        ]
        if (rulings := space.consult(candidates, [first])) is None:
            return False
        with space.editing():
            for entry, candidate in zip(later, candidates, strict=True):
                try:
                    for ruling in in_order(rulings, candidate):
                        self._apply(entry, ruling)
                except (ConflictError, FormatError, NotFoundError) as error:
                    space.note(ChangeAction.FAILED, entry.name, describe(error))
                    space.look_again()
        return True

    def _apply(self, entry: Entry, ruling: Ruling) -> None:
        space, found = self.space, self.space.current(entry.name, (paths.CANON,))
        if text_digest(found.entry) != text_digest(entry):
            raise ConflictError("it has changed since the curator saw it")
        if isinstance(ruling, Create):
            with suppress(rules.UnchangedError):
                space.patch(entry.name, partial(rules.revised, ruling=ruling), "tidying", [])
        elif isinstance(ruling, Fold | Patch):
            with suppress(rules.UnchangedError):
                change = partial(rules.revised, ruling=ruling)
                if not space.patch(ruling.name, change, entry.name, []):
                    return  # The merged text awaits approval, so this entry stays in use.
            if rules.is_established(entry):
                space.retire(entry.name, f"it repeats {ruling.name}", entry, [], waits=True)
            else:
                space.fold(found, space.current(ruling.name, (paths.CANON,)), by_rule=False)
        else:
            name = ruling.name if isinstance(ruling, Quarantine) else entry.name
            old = space.current(name, (paths.CANON,))
            if name == entry.name or rules.is_established(old.entry):
                waits = rules.is_established(old.entry)
                space.retire(name, rules.reason_of(ruling), entry, [], waits=waits)
            else:
                space.replace(old, entry.name, rules.reason_of(ruling), by_rule=False)
