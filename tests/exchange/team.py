"""People who share lessons, each with a clone of one repository and a root of their own."""

import re
import subprocess
from contextlib import contextmanager

from swarmscribe import Library, Scribe

from ..support import TSC, files_under, git, scratch, write

FOLDER = "lessons"
NAME = "tsc-exits-2-after-dist-cleaned"
"""That of the lesson `TSC`."""


def make_remote(folder):
    git(folder, "init", "--quiet", "--bare", "--initial-branch=main", "remote.git")
    first = Person(folder, "first")
    write(first.clone / "README.md", "A shop.")
    first.commit()
    first.push()


@contextmanager
def new_library():
    """An empty library and a folder for its inputs, for one example of a property."""
    with scratch() as folder:
        yield Library(folder / "root", repo=folder, fingerprint="fp"), folder


@contextmanager
def new_team(*others, **settings):
    """Ana, who has shared the lesson `TSC`, and others with these settings who have not synced."""
    with scratch() as folder:
        make_remote(folder)
        (ana := Person(folder, "ana")).learn(*TSC)
        ana.publish()
        yield ana, *(Person(folder, name, **settings) for name in others)


class Person:
    def __init__(self, folder, name, **settings):
        git(folder, "clone", "--quiet", "remote.git", name)
        self.clone, self.root = folder / name, folder / f"{name}-root"
        self.folder, self.name = self.clone / FOLDER, name
        self.library = Library(self.root, repo=self.clone, fingerprint="fp", **settings)

    def git(self, *arguments):
        return git(self.clone, *arguments)

    def learn(self, trigger, body, **fields):
        scribe = Scribe(self.root, repo=self.clone, fingerprint="fp")
        assert scribe.propose(**{"proposed_by": self.name} | fields, trigger=trigger, body=body)
        return self.library.curate().changes[0].name

    def stored(self, name, shelf="canon"):
        return self.root / "fp" / shelf / name / "SKILL.md"

    def shared(self, name):
        return self.folder / name / "SKILL.md"

    def sync(self):
        """The actions, by name, other than `unchanged`. A second sync must change nothing."""
        report = self.library.sync(FOLDER)
        before = self._snapshot()
        again = self.library.sync(FOLDER)
        assert again.counts.keys() <= {"unchanged", "conflict", "skipped"}, again.changes
        assert self._snapshot() == before
        return {c.name: c.action for c in report.changes if c.action != "unchanged"}

    def _snapshot(self):
        kept = {k: data for k, data in files_under(self.root).items() if ".sqlite" not in k}
        return kept, files_under(self.folder)

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", f"Work of {self.name}")

    def push(self):
        self.git("push", "--quiet", "origin", "HEAD:main")

    def pull(self, *options):
        """False if git stops at a conflict."""
        try:
            self.git(
                "pull", "--quiet", "--no-edit", *(options or ["--no-rebase"]), "origin", "main"
            )
        except subprocess.CalledProcessError:
            assert self.git("ls-files", "--unmerged")
            return False
        return True

    def publish(self):
        """Sync, commit, pull and push."""
        done = self.sync()
        self.commit()
        assert self.pull()
        self.push()
        return done

    def receive(self):
        assert self.pull()
        return self.sync()

    def view(self):
        return {entry.name: (entry.status, entry.body) for entry in self.library.entries()}


def add_line(path, line):
    write(path, f"{path.read_text().rstrip()}\n{line}\n")


def claim(path, status):
    write(path, re.sub(r'(swarmscribe-status: )"\w+"', rf'\1"{status}"', path.read_text()))
