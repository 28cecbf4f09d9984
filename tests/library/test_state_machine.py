"""Whatever agents, curators and people do to a library, in any order, it agrees with a model.

The model is one dictionary, from an entry's name to its `Shelved` and from a candidate's id to its
folder. A change remembers what it replaced there, which is all that the model needs to undo it.
"""

import shutil
import tempfile
from collections import Counter
from itertools import count
from pathlib import Path

import attrs
import pytest
from hypothesis import settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from swarmscribe import Library, Scribe, SwarmscribeError

from ..support import SLOW, TSC, files_under, skill_file

# The third has the trigger of the first, and so wants its name. The last is rejected.
LESSONS = [TSC, SLOW, (TSC[0], "Pass --force to the compiler."), ("the linter hangs", "")]
EVERY_TRIGGER = f"{TSC[0]}, and {SLOW[0]}"

lessons = st.sampled_from(LESSONS)
picks = st.integers(0, 11)


@attrs.frozen
class Shelved:
    shelf: str
    trigger: str
    body: str
    trusted: bool = False
    was_trusted: bool = False
    """When `quarantine` took it, which `restore` goes by."""
    cites: tuple[str, ...] = ()
    writing: object = attrs.field(factory=object, eq=False, repr=False)
    """Stands for the file's exact bytes, which include bookkeeping that the model leaves out."""

    @property
    def status(self):
        return "quarantined" if self.shelf == "quarantine" else ("trial", "trusted")[self.trusted]

    def moved(self, shelf):
        return attrs.evolve(self, shelf=shelf)

    def rewritten(self, **fields):
        return attrs.evolve(self, writing=object(), **fields)


@attrs.frozen(eq=False)
class Logged:
    id: str
    action: str
    name: str
    before: dict
    after: dict
    undoes: "Logged | None" = None
    only_moves: bool = False
    """It took an entry to another shelf without writing its file."""


def pick(items, number):
    return items[number % len(items)]


class LibraryMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.root, self.stored = self.folder / "root", self.folder / "root/fp"
        self.scribe = Scribe(self.root, repo=self.folder, fingerprint="fp", capacity=1000)
        self.model, self.proposed, self.ledger, self.numbers = {}, {}, [], count()
        self.start_new_processes()

    def teardown(self):
        shutil.rmtree(self.folder)

    def start_new_processes(self):
        """One that is already running may take 2 seconds to see a hand edit."""
        self.library, self.cautious = (
            Library(self.root, repo=self.folder, fingerprint="fp", require_approval=approval)
            for approval in (False, True)
        )

    def entries(self, *shelves):
        return {
            name: held
            for name, held in sorted(self.model.items())
            if isinstance(held, Shelved) and (not shelves or held.shelf in shelves)
        }

    def queue(self):
        return [id for id in self.proposed if self.model[id] == "candidates"]

    def files(self):
        found = files_under(self.stored)
        return {k: v for k, v in found.items() if ".sqlite" not in k and not k.endswith(".lock")}

    def refuses(self, call, *arguments):
        before = self.files()
        with pytest.raises(SwarmscribeError):
            call(*arguments)
        assert self.files() == before

    def record(self, change, action, after, **more):
        assert change.action == action
        before = {key: self.model.get(key) for key in after}
        self.ledger.append(Logged(change.id, action, change.name, before, after, **more))
        self.model |= after

    # Agents and curators

    @initialize(first=st.lists(lessons, max_size=2), approval=st.booleans())
    def start(self, first, approval):
        self.propose([TSC, *first])
        self.curate(approval)

    @rule(batch=st.lists(lessons, min_size=1, max_size=2))
    def propose(self, batch):
        for trigger, body in batch:
            written = self.scribe.propose(proposed_by="worker", trigger=trigger, body=body)
            assert written.id not in self.model
            self.proposed[written.id], self.model[written.id] = (trigger, body), "candidates"

    @precondition(lambda self: self.queue())
    @rule(approval=st.booleans())
    def curate(self, approval):
        library, before = self.cautious if approval else self.library, self.files()
        foreseen = library.curate(dry_run=True)
        assert self.files() == before
        report = library.curate()
        assert list(map(str, foreseen.changes)) == list(map(str, report.changes))
        for id, change in zip(self.queue(), report.changes, strict=True):
            trigger, body = self.proposed[id]
            twins = [held for held in self.entries().values() if held.body == body]
            if not body or (twins and all(twin.shelf == "quarantine" for twin in twins)):
                self.record(change, "rejected", {id: "processed"})
            elif twins:
                twin = self.entries("canon", "awaiting")[change.name]
                assert twin in twins
                cited = twin.rewritten(cites=tuple(dict.fromkeys([*twin.cites, id])))
                self.record(change, "corroborated", {id: "corroborations", change.name: cited})
            else:
                assert change.name not in self.entries()
                new = Shelved("awaiting" if approval else "canon", trigger, body, cites=(id,))
                action = "awaiting" if approval else "promoted"
                self.record(change, action, {id: "processed", change.name: new})

    # A person's commands, each on any entry, whether or not it applies

    def any_entry(self, number):
        return pick(list(self.entries().items()) or [("absent", Shelved("", "", ""))], number)

    @rule(number=picks)
    def approve(self, number):
        name, held = self.any_entry(number)
        if held.shelf == "awaiting":
            after = {name: held.moved("canon")}
            self.record(self.library.approve(name), "approved", after, only_moves=True)
        else:
            self.refuses(self.library.approve, name)

    @rule(number=picks)
    def pin(self, number):
        name, held = self.any_entry(number)
        if held.shelf != "canon":
            self.refuses(self.library.pin, name)
        elif held.trusted:
            assert self.library.pin(name).action == "unchanged"
        else:
            self.record(self.library.pin(name), "pinned", {name: held.rewritten(trusted=True)})

    @rule(number=picks)
    def quarantine(self, number):
        name, held = self.any_entry(number)
        if held.shelf in ("canon", "awaiting"):
            new = held.rewritten(shelf="quarantine", trusted=False, was_trusted=held.trusted)
            self.record(self.library.quarantine(name), "quarantined", {name: new})
        else:
            self.refuses(self.library.quarantine, name)

    @rule(number=picks)
    def restore(self, number):
        name, held = self.any_entry(number)
        if held.shelf == "quarantine":
            new = held.rewritten(shelf="canon", trusted=held.was_trusted, was_trusted=False)
            self.record(self.library.restore(name), "restored", {name: new})
        else:
            self.refuses(self.library.restore, name)

    # A person's editor and file manager

    @precondition(lambda self: self.entries())
    @rule(number=picks)
    def edit_by_hand(self, number):
        name, held = self.any_entry(number)
        path, body = self.stored / held.shelf / name / "SKILL.md", self.own_words()
        path.write_text(path.read_text().replace(held.body, body))
        self.model[name] = held.rewritten(body=body)
        self.start_new_processes()

    @precondition(lambda self: self.entries())
    @rule(number=picks)
    def move_by_hand(self, number):
        name, held = self.any_entry(number)
        shelf = "quarantine" if held.shelf == "canon" else "canon"
        (self.stored / shelf).mkdir(exist_ok=True)
        (self.stored / held.shelf / name).rename(self.stored / shelf / name)
        self.model[name] = held.moved(shelf)
        self.start_new_processes()

    @rule(number=picks)
    def add_or_remove_by_hand(self, number):
        if number % 2 and self.entries():
            name, held = self.any_entry(number // 2)
            shutil.rmtree(self.stored / held.shelf / name)
            self.model[name] = None
        elif "mine" not in self.entries():
            skill_file(self.stored / "canon", "mine", SLOW[0], body := self.own_words())
            self.model["mine"] = Shelved("canon", SLOW[0], body, trusted=True)
        self.start_new_processes()

    def own_words(self):
        return f"Ask Maria about ticket {next(self.numbers)}."

    # Undo

    def is_undone(self, logged):
        return any(other.undoes is logged and not self.is_undone(other) for other in self.ledger)

    @rule()
    def undo_the_last_change(self):
        standing = [each for each in self.ledger if not (each.undoes or self.is_undone(each))]
        if standing:
            self.undo(standing[-1], None)
        else:
            self.refuses(self.library.undo)

    @rule(number=picks)
    def undo_by_id(self, number):
        logged = pick(self.ledger[::-1], number)
        if self.is_undone(logged):
            self.refuses(self.library.undo, logged.id)
        else:
            self.undo(logged, logged.id)

    def undo(self, logged, id):
        """It must refuse to lose later work, and must succeed if there is none."""
        before, after = logged.before, logged.after
        now = {key: self.model.get(key) for key in after}
        if logged.only_moves and (held := now[logged.name]):  # Later edits move with the file.
            before, after = (
                {logged.name: held.moved(s[logged.name].shelf)} for s in (before, after)
            )
        if now != after:
            self.refuses(self.library.undo, id)
            return
        files = self.files()
        try:
            change = self.library.undo(id)
        except SwarmscribeError:
            # Later changes that cancel each other out may still have left their bookkeeping.
            held = now[logged.name]
            assert held.writing is not after[logged.name].writing if held else logged.undoes
            assert self.files() == files
        else:
            assert change.name == logged.name
            self.record(change, "undone", before, undoes=logged, only_moves=logged.only_moves)

    # What holds after every step

    @invariant()
    def entries_have_the_models_statuses_bodies_and_sources(self):
        for found, expected in (
            (self.library.entries(), self.entries("canon", "quarantine")),
            (self.library.awaiting(), self.entries("awaiting")),
        ):
            assert [(e.name, e.status, e.description, e.body, e.candidates) for e in found] == [
                (name, e.status, e.trigger, e.body, e.cites) for name, e in expected.items()
            ]

    @invariant()
    def agents_get_all_of_canon_and_nothing_else(self):
        canon = self.entries("canon")
        assert {hit.name for hit in self.library.search(EVERY_TRIGGER, limit=99)} == set(canon)
        briefing = self.library.brief(EVERY_TRIGGER, limit=99, inline=True)
        assert set(briefing.names) == set(canon)
        for name, held in self.entries().items():
            if name in canon:
                assert held.body in briefing.text
                assert (f"- {name} (unproven note)" in briefing.text) == (not held.trusted)
            else:
                with pytest.raises(LookupError):
                    self.library.read(name)

    @invariant()
    def no_candidate_is_lost_or_doubled(self):
        folders = ("candidates", "processed", "corroborations")
        found = Counter((p.stem, f) for f in folders for p in (self.stored / f).rglob("*.md"))
        assert found == Counter((id, self.model[id]) for id in self.proposed)
        pending = [(candidate.trigger, candidate.body) for candidate in self.scribe.pending()]
        assert pending == [self.proposed[id] for id in self.queue()]

    @invariant()
    def each_change_is_one_line_of_the_ledger(self):
        assert [(change.id, change.action, change.name) for change in self.library.log()] == [
            (logged.id, logged.action, logged.name) for logged in self.ledger
        ]


LibraryMachine.TestCase.settings = settings(stateful_step_count=30)
TestLibrary = pytest.mark.hypothesis(LibraryMachine.TestCase)
