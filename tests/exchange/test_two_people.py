"""Two people learn, edit, retire, sync, commit and pull in any order, with real clones.

Every edit adds a line with a new token, and every conflict is resolved by keeping the lines of both
sides. So a token that is found nowhere is a text that a sync has lost.
"""

import re
import shutil
import tempfile
from itertools import count
from pathlib import Path

import skills_ref
from hypothesis import Phase, settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from swarmscribe.library.ledger import editing
from swarmscribe.library.lifecycle import decline

from ..support import files_under, write
from .team import FOLDER, Person, add_line, make_remote

TRIGGERS = ["the beaver cache is stale", "uploading the pelican bundle times out"]
NAMES = ["beaver-cache-stale", "uploading-pelican-bundle-times-out"]

people = st.sampled_from([0, 1])
names = st.sampled_from([*NAMES, *NAMES[:1] * 3])


def tokens(text):
    return set(re.findall(r"tool\d+", text))


def lines_of(*texts):
    """A body with the tokens of all these texts."""
    return "\n".join(f"Run `./{token}.sh`." for token in sorted(tokens(" ".join(texts))))


def with_body(path, body, head=None):
    head = head or path.read_text().split("\n---\n")[0]
    write(path, f"{head}\n---\n\n{body}\n")


class Team(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.numbers, self.written = count(), set()
        self.pinned, self.deleted = set(), set()

    @initialize(approval=st.booleans(), shares=st.booleans())
    def start(self, approval, shares):
        make_remote(self.folder)
        self.people = Person(self.folder, "a"), Person(self.folder, "b", require_approval=approval)
        if shares:
            self.learn(0, NAMES[0])
            self.people[0].publish()
            self.people[1].receive()
            self.decide(1, True)

    def teardown(self):
        try:
            if hasattr(self, "people"):
                self.come_to_agree()
        finally:
            shutil.rmtree(self.folder)

    def new_line(self):
        self.written.add(token := f"tool{next(self.numbers)}")
        return lines_of(token)

    @rule(who=people, name=names)
    def learn(self, who, name):
        person = self.people[who]
        if not list(person.root.glob(f"fp/*/{name}/SKILL.md")):
            assert person.learn(TRIGGERS[NAMES.index(name)], self.new_line()) == name
            if person.stored(name, "awaiting").exists():
                person.library.approve(name)

    @rule(who=people, name=names, in_folder=st.booleans())
    def edit(self, who, name, in_folder):
        person = self.people[who]
        path = person.shared(name) if in_folder else person.stored(name)
        if path.exists() and "<<<<<<<" not in path.read_text():
            was_trusted = not in_folder and person.library.get(name).status == "trusted"
            add_line(path, self.new_line())
            if was_trusted:  # A person's own edit of a trusted entry is trusted.
                self.pinned.add(frozenset(tokens(path.read_text())))

    @rule(who=people, name=names, verb=st.sampled_from(["pin", "quarantine", "restore"]))
    def change_status(self, who, name, verb):
        person = self.people[who]
        is_there = person.stored(name, "quarantine" if verb == "restore" else "canon").exists()
        # With a change that waits, these would decline it, which drops its text on purpose.
        if is_there and not person.stored(name, "awaiting").exists():
            getattr(person.library, verb)(name)
            if verb == "pin":
                self.pinned.add(frozenset(tokens(person.library.read(name))))

    @rule(who=people, name=names)
    def delete_folder(self, who, name):
        person = self.people[who]
        if person.shared(name).exists() and not self.is_merging(person):
            person.commit()
            self.deleted |= tokens(person.shared(name).read_text())
            shutil.rmtree(person.folder / name)
            person.commit()

    @rule(who=people)
    def sync(self, who):
        self.checked_sync(who)

    def checked_sync(self, who):
        person = self.people[who]
        before = {entry.name: entry.status for entry in person.library.entries()}
        claims = {name: data.decode() for name, data in files_under(person.folder).items()}
        named = person.sync()
        for entry in person.library.entries():
            if entry.status != before.get(entry.name) and entry.status != "quarantined":
                claimed = claims[f"{entry.name}/SKILL.md"]
                assert entry.status == "trial" or f'status: "{entry.status}"' in claimed
        return named

    @rule(who=people, push=st.booleans())
    def commit(self, who, push):
        person = self.people[who]
        self.finish_merge(person)
        person.commit()
        if push:
            self.pull(who)
            self.finish_merge(person)
            person.push()

    @rule(who=people)
    def pull(self, who):
        person = self.people[who]
        if not self.is_merging(person):
            person.commit()
            person.pull()

    @rule(who=people)
    def publish(self, who):
        self.sync(who)
        self.commit(who, push=True)

    @rule(who=people, back=st.integers(0, 5))
    def visit_an_older_commit(self, who, back):
        person = self.people[who]
        if self.is_merging(person):
            return
        person.commit()
        if {"conflict", "awaiting"} & set(
            self.checked_sync(who).values()
        ) or person.library.awaiting():
            return
        person.commit()
        self.sync(who)
        before, commits = person.view(), person.git("rev-list", "HEAD").split()
        person.git("checkout", "--quiet", commits[min(back + 1, len(commits) - 1)])
        person.sync()
        person.git("checkout", "--quiet", "--force", "main")
        person.git("clean", "--quiet", "-fd")
        person.sync()
        assert person.view() == before

    @rule(who=people, approves=st.booleans())
    def decide(self, who, approves):
        """Merge each waiting version with the entry, and then approve or decline it."""
        person = self.people[who]
        for entry in person.library.awaiting():
            waiting = person.stored(entry.name, "awaiting")
            own = [
                p for s in ("canon", "quarantine") if (p := person.stored(entry.name, s)).exists()
            ]
            if not own:
                person.library.approve(entry.name)
                continue
            person.sync()  # It renews a request for an entry that has changed since.
            if not waiting.exists() or not own[0].exists():
                continue
            merged = lines_of(waiting.read_text(), own[0].read_text())
            if 'status: "trusted"' in (waiting if approves else own[0]).read_text():
                self.pinned.add(frozenset(tokens(merged)))
            if approves:
                with_body(waiting, merged)
                person.library.approve(entry.name)
            else:
                with editing(person.library._store, person.name) as editor:
                    decline(editor, entry.name, "as `review` does")
                with_body(own[0], merged)

    def is_merging(self, person):
        return (person.clone / ".git/MERGE_HEAD").exists()

    def finish_merge(self, person):
        if not self.is_merging(person):
            return
        for row in set(person.git("diff", "--name-only", "--diff-filter=U").split()):
            stages = [line.split()[1] for line in person.git("ls-files", "-u", row).splitlines()]
            texts = [person.git("cat-file", "blob", blob) for blob in stages]
            now = (person.clone / row).read_text()
            with_body(person.clone / row, lines_of(now, *texts), texts[-1].split("\n---\n")[0])
        person.commit()

    @invariant()
    def no_text_is_lost(self):
        found = set()
        for person in self.people:
            folders = [person.root / "fp" / shelf for shelf in ("canon", "quarantine", "awaiting")]
            for folder in (*folders, person.folder):
                found |= tokens(b" ".join(files_under(folder).values()).decode())
        assert self.written - self.deleted <= found

    @invariant()
    def no_text_is_trusted_that_no_one_has_pinned(self):
        for person in self.people:
            for entry in person.library.entries():
                assert entry.status != "trusted" or tokens(entry.body) in self.pinned

    def come_to_agree(self):
        def in_use(person):
            return {name: kept for name, kept in person.view().items() if kept[0] != "quarantined"}

        for turn in range(6):
            named = {}
            for who in (0, 1):
                self.commit(who, push=True)
                named |= self.checked_sync(who)
                self.decide(who, approves=True)
                self.commit(who, push=True)
            self.no_text_is_lost()
            if turn and not named:  # In the first turn, a commit may be on its way.
                break
        first, second = self.people
        assert not named
        assert in_use(first) == in_use(second)
        assert files_under(first.folder) == files_under(second.folder)
        assert in_use(first).keys() <= {path.name for path in first.clone.glob(f"{FOLDER}/*")}
        assert not any(map(skills_ref.validate, first.clone.glob(f"{FOLDER}/*")))


TestTeam = Team.TestCase
TestTeam.settings = settings(
    max_examples=max(1, settings().max_examples // 5),
    stateful_step_count=25,
    phases=[Phase.generate],
)
