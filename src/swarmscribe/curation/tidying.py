"""Applying the rules for new lessons to the entries that a library already has.

The ledger says who made each decision, so those of a person or a model are left alone.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import attrs

from .._base.failures import ChangedError, ConflictError, FormatError, NotFoundError, describe
from .._base.redaction import redact
from .._base.text import lazy
from ..candidates.model import Skill, redact_field
from ..entries.changes import ChangeAction, Report
from ..entries.entry import (
    Entry,
    Status,
    bookkeeping,
    evidence_key,
    full_text,
    in_words,
    is_routine,
    needs_of,
    text_digest,
    with_bookkeeping,
)
from ..library import ledger, shelves
from ..library.discovery import stored_files
from ..library.lifecycle import quarantined, released
from ..library.shelves import Shelved, name_for, quotes_a_credential, unique
from ..library.succession import (
    MAX_SOURCES,
    successor,
    trigger_of,
    with_text_of,
    without_repeat,
    written_at,
)
from ..screening.screen import are_all_from_the_screen
from ..scribe.queue import read_candidate
from ..store import paths
from . import rules
from .curators import Create, Fold, Patch, Quarantine, Ruling, batch_size, in_order
from .draining import Curation
from .lessons import Lesson, are_twins, is_repeat, rejected, same_subject
from .workspace import BUILT_IN, Workspace

_Record = dict[str, Any]

_NEAREST = 10
_MAX_VISITS = 300
_IN_PLAY = (paths.CANON, paths.AWAITING)
_SETTLED = (paths.CANON, paths.QUARANTINE)
_JUDGEMENTS = (
    ChangeAction.FOLDED,
    ChangeAction.REPLACED,
    ChangeAction.QUARANTINED,
    ChangeAction.AWAITING,
)

# The reasons that earlier versions wrote in the ledger.
_REFUSED_FOR = lazy(r"the later lesson (\S+) says|it repeats the quarantined entry (\S+)")
_WAITS_FOR = lazy(
    r"it contradicts the \w+ entry (?P<target>\S+)|it repeats (?P<original>\S+), (?:which|whose) .*"
)
_GUESSED = "an earlier version hid it on a guess"


class _Neighbours:
    """An index in memory that looks only at a lesson's rarest terms, and at the latest holders."""

    def __init__(self) -> None:
        self._holders: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._lessons: dict[str, Lesson] = {}

    def add(self, name: str, lesson: Lesson) -> None:
        self._lessons[name] = lesson
        for key in _keys(lesson):
            self._holders[key][name] = None

    def remove(self, name: str) -> None:
        if lesson := self._lessons.pop(name, None):
            for key in _keys(lesson):
                del self._holders[key][name]

    def near(self, lesson: Lesson) -> dict[str, Lesson]:
        """By name, the lessons that share the most rare terms with this one."""
        scores, visits = Counter[str](), _MAX_VISITS
        held = filter(None, map(self._holders.get, sorted(_keys(lesson))))
        for holders in sorted(held, key=len):
            for name in islice(reversed(holders), min(visits, _MAX_VISITS // 3)):
                scores[name] += 1 + _MAX_VISITS // (_NEAREST + len(holders))
                visits -= 1
        return {name: self._lessons[name] for name, _ in scores.most_common(_NEAREST)}


def _keys(lesson: Lesson) -> set[str]:
    """A whole trigger or body is a key too, since each of its terms may be common."""
    wholes = (" ".join(sorted(part)) for part in (lesson.situation, lesson.said, lesson.steps))
    return {*lesson.words, *wholes}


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
    _earlier: _Neighbours = attrs.field(factory=_Neighbours, init=False)
    """The entries that have been compared so far, and are not retired."""

    def run(self) -> Report:
        space = self.space
        if not space.store.entry_stamps():
            return Report()
        with space.editing():
            curator, space.curator = space.curator, None  # So that the ledger credits the rules.
            _Mending(space).run()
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
                name, new = old.entry.name, _redacted(old.entry)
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
        restored = (r for r in standing if r["action"] == ChangeAction.RESTORED)
        self._overruled = {
            *(r["name"] for r in restored if r["who"] != BUILT_IN),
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
            and not rules.is_request(found.entry)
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
        is_withheld = rules.why_withheld(entry, files, space.screen)
        if not (is_withheld or rules.why_at_odds(entry, space.near(entry))):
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
        if is_routine(entry):  # Two packages may have the same command.
            return
        earlier = [] if entry.name in self._judged else self._earlier_like(lesson)
        alike = [old for old in earlier if space.are_equally_stale(entry, old.entry)]
        exactly, fits = space.curator is not None, partial(space.may_merge, entry)
        original = rules.find_original(entry, alike, space.closeness, exactly=exactly, fits=fits)
        if original:
            self._fold(found, original)
        elif not space.curator:
            self._replace(found, earlier)
            # Mending adds old lessons last, so an entry that came earlier may be the later one.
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
        replaced = rules.rejected_by(entry, earlier) if found.shelf == paths.CANON else []
        targets = [old.entry for old, _ in replaced]
        waits = "; ".join(filter(None, map(rules.why_it_cannot_replace, targets)))
        if waits and (rules.is_established(entry) or entry.name in self._judged):
            space.note(ChangeAction.SKIPPED, entry.name, f"{waits}; quarantine one of the two")
        elif waits:
            self._withhold(found, waits, tuple(target.name for target in targets))
        else:
            for old, how in replaced:
                space.replace(old, entry.name, how)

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
        return rules.is_reworded(folded.entry, kept.entry)

    def _clusters(self, size: int) -> Iterator[tuple[Entry, list[Entry]]]:
        """Each entry in use that has later ones like it, with up to `size` of them at a time."""
        seen: set[str] = set()
        for name in self._came:
            found = None if name in seen else self._open_to_change(name)
            seen.add(name)
            if found and found.shelf == paths.CANON and not is_routine(found.entry):
                near = self.space.afresh(partial(self.space.near, found.entry)) or []
                others = [n.entry for n in near if n.shelf == paths.CANON and self._is_open(n)]
                unseen = (e for e in others if e.name in self._came and e.name not in seen)
                alike = [other for other in unseen if self._are_alike(other, found.entry)]
                seen.update(other.name for other in alike)
                alike.sort(key=lambda entry: (self._came[entry.name], entry.name))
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


def _redacted(entry: Entry) -> Entry:
    """An entry without the credentials that agents wrote in it. Its status and verdicts stay."""
    kept = bookkeeping(entry)
    new = with_bookkeeping(
        entry,
        also_for=_each(kept.also_for),
        repeats=_each(kept.repeats),
        waits=redact(kept.waits),
        retires=redact(kept.retires),
    )
    if _is_a_persons(entry):
        return new
    new = attrs.evolve(
        with_bookkeeping(new, trigger=redact(kept.trigger)),
        description=redact(entry.description),
        body=redact(entry.body),
        tags=_each(entry.tags),
        paths=_each(entry.paths),
        fields=redact_field("", dict(entry.fields)),
    )
    # These fields name the text that they hold for, and would lapse with any change to it.
    keys = {text_digest(entry): text_digest(new), evidence_key(entry): evidence_key(new)}
    marks = {
        name: getattr(kept, name) for name in ("proven_for", "speeds_recovery", "held", "reviewed")
    }
    return with_bookkeeping(new, **{name: keys.get(key, key) for name, key in marks.items()})


def _is_a_persons(entry: Entry) -> bool:
    """Whether a person imported or wrote the text here, so that any password in it is meant."""
    kept = bookkeeping(entry)
    if kept.imported:  # Agents that only repeated it are among its candidates too.
        return len(entry.candidates) <= min(kept.corroborations, MAX_SOURCES)
    return not (entry.candidates or kept.synced)


def _each(texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(redact, texts))


@attrs.frozen
class _Mending:
    """One pass over the ledger, which brings back what earlier versions hid on a guess.

    Use it inside `Workspace.editing`.
    """

    space: Workspace

    def run(self) -> None:
        undone, standing = ledger.undone_and_standing(self.space.store)
        # Nothing is mended twice, even if a person has undone the mending.
        mended = {record.get("mends") for record in (*undone, *standing)}

        def each(
            step: Callable[[_Record], None], records: Iterable[_Record], *actions: str
        ) -> None:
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

    def _restore(self, record: _Record) -> None:
        """Bring back a replaced or folded entry, unless today's rules would have retired it too."""
        space, old = self.space, self.space.current(record["name"], (paths.QUARANTINE,))
        kept = bookkeeping(old.entry)
        if shelves.shelf_of(space.store, old.entry.name, (paths.CANON, paths.AWAITING)):
            return
        with suppress(NotFoundError):
            other = space.current(kept.replaced_by or kept.folded_into)
            if kept.replaced_by and rules.how_it_rejects(other.entry, old.entry):
                return
            if kept.folded_into and self._stays_a_repeat(old.entry, other, record):
                return
        shelf = record["moves"][0][0].partition("/")[0]
        new, step = released(old.entry), {"to": shelf, "mends": record["id"]}
        space.rewrite(ChangeAction.RESTORED, _GUESSED, old, new, **step)

    def _release(self, record: _Record) -> None:
        """Take back the guess that a waiting entry contradicts others."""
        space, found = self.space, self.space.current(record["name"], (paths.AWAITING,))
        entry, kept = found.entry, bookkeeping(found.entry)

        def rejects(name: str) -> bool:
            return space.is_taken(name) and bool(
                rules.how_it_rejects(entry, space.current(name).entry)
            )

        reasons, replaces = [], tuple(filter(rejects, kept.replaces))
        for reason in filter(None, kept.waits.split("; ")):
            guess = _WAITS_FOR.fullmatch(reason)
            if not guess or (guess["target"] and rejects(guess["target"])):
                reasons.append(reason)
            elif guess["original"] and space.current(guess["original"]).shelf == paths.QUARANTINE:
                return  # It repeats an entry that was rightly replaced.
        new = with_bookkeeping(entry, waits="; ".join(reasons), replaces=replaces)
        if new != entry and not rules.is_request(entry):
            is_free = bool(kept.waits) and not (reasons or replaces or space.require_approval)
            step = {"to": paths.CANON if is_free else found.shelf, "mends": record["id"]}
            action = ChangeAction.PROMOTED if is_free else ChangeAction.NOTED
            space.rewrite(action, "it contradicts no entry by name", found, new, **step)

    def _separate(self, record: _Record) -> None:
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

    def _stays_a_repeat(self, lesson: Entry, original: Shelved, record: _Record) -> bool:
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
        return rules.find_original(lesson, [other], self.space.closeness) is not None

    def _keep_text(self, repeat: Entry, original: Shelved, record: _Record) -> bool:
        """Store a repeat's text with its entry. False if it cannot be, and would then be lost."""
        space, source = self.space, record["moves"][0][0]
        was_in_use = record["action"] == ChangeAction.FOLDED and source.startswith(paths.CANON)
        if original.shelf == paths.QUARANTINE:
            return True
        if space.is_closed(original) and not was_in_use:
            return rules.is_reworded(repeat, original.entry)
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

    def _let_in(self, record: _Record) -> None:
        """Make an entry of a candidate that was rejected for its likeness to another lesson."""
        if not (found := _REFUSED_FOR.match(record["why"])):
            return
        queued = read_candidate(self.space.store, record["moves"][0][1])
        draft, other = rules.screened(queued), self.space.current(found[1] or found[2])
        if not isinstance(draft, Entry) or rules.how_it_rejects(other.entry, draft):
            return
        if not self._repeats(draft, other):
            Curation(self.space, ()).promote(queued, draft, mends=record["id"])


def _retires(record: _Record) -> bool:
    return any(target == f"{paths.QUARANTINE}/{record['name']}" for _, target in record["moves"])
