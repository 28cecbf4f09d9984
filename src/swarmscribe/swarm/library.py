"""The library, as its users see it."""

import getpass
import math
import os
import time
from collections.abc import Callable, Iterable
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from .._base import arguments
from .._base.budget import Budget
from .._base.failures import ModelError, NotFoundError, absorb
from .._base.files import StrPath, is_inside
from .._base.text import normalise
from ..entries.changes import Change, Report
from ..entries.entry import Entry, Status, evidence_key
from ..library import ledger, shelves
from ..recall import briefing
from ..recall.briefing import Briefing, Hit
from ..recall.cards import Card
from ..store import paths
from ..store.interface import AGENT_WAIT
from ..store.location import locate, not_a_url
from .curating import Curating
from .parts import Parts, assemble
from .settings_files import with_settings

if TYPE_CHECKING:
    from ..curation.curators import Curator
    from ..recall.meaning import Embedder
    from ..trials.figures import Evaluation, Evidence
    from .task import Task

# The modules that change the library are imported where they are used: they load YAML and cattrs,
# which would double the time to a new process's first briefing.


class Library:
    """One repository's curated skills. Safe to share among threads, and to pickle.

    The constructor raises on a wrong argument and touches no storage. An argument that is left
    out is taken from the settings files.

    Args:
        root: The folder, or PostgreSQL URL, that holds the libraries.
        repo: A folder of the repository.
        fingerprint: The library's name in the root, in place of the one that `repo` gives.
        require_approval: Make what curation promotes or patches wait for `approve`. A curator's
            change to a trusted entry always waits.
        sources: Other agents' skill folders to search too.
        curator: The one that `curate` uses when it is given none.
        embedder: A function from a list of texts to their vectors, with which searches and
            briefings go by meaning as well as by words.
    """

    @with_settings
    def __init__(
        self,
        root: StrPath | None = None,
        *,
        repo: StrPath = ".",
        fingerprint: str | None = None,
        require_approval: bool = False,
        sources: Iterable[StrPath] = (),
        curator: "Curator | None" = None,
        embedder: "Embedder | None" = None,
    ) -> None:
        location = locate(root, repo, fingerprint)
        self._parts = assemble(location, sources, embedder, require_approval=require_approval)
        self._curating = Curating(self._parts, arguments.flag("require_approval", require_approval))
        self._curator = _checked(curator)

    def __repr__(self) -> str:
        root, fingerprint = self._parts.location.shown, self._parts.location.fingerprint
        return f"Library({root!r}, {fingerprint=})"

    def entries(self) -> list[Entry]:
        """Those in canon and in quarantine, by name. An unreadable one is logged and left out."""
        return [
            s.entry for s in shelves.load_all(self._parts.store, (paths.CANON, paths.QUARANTINE))
        ]

    def awaiting(self) -> list[Entry]:
        """The new entries and versions that wait for `approve`.

        One with the status `quarantined` is a curator's request to quarantine a trusted entry.
        """
        return [s.entry for s in shelves.load_all(self._parts.store, (paths.AWAITING,))]

    def get(self, name: str) -> Entry:
        """One of `entries()`. `LookupError` if there is none of this name."""
        return shelves.find(self._parts.store, name, (paths.CANON, paths.QUARANTINE)).entry

    def read(self, name: str, reference: str | None = None) -> str:
        """The body, or one of the other files, of anything that `search` can find."""
        return self._parts.reader.read(name, reference).text

    def search(
        self, query: str, *, limit: int = 5, source: str | None = None, kind: str | None = None
    ) -> list[Hit]:
        """The best matches, however weak. Any text is a valid query."""

        def keep(card: Card) -> bool:
            return source in (None, card.source) and kind in (None, card.kind)

        if not arguments.count("limit", limit):
            return []
        matches = self._parts.catalog.search(
            arguments.text("query", query), limit=limit, keep=keep if source or kind else None
        )
        return [
            Hit(name=c.name, description=c.description, score=score, source=c.source, kind=c.kind)
            for c, score, *_ in matches
        ]

    def brief(
        self,
        task_text: str,
        *,
        tools: Iterable[str] | None = None,
        limit: int = briefing.DEFAULT_LIMIT,
        max_tokens: int = briefing.DEFAULT_TOKENS,
        inline: bool = False,
    ) -> Briefing:
        """The few skills that fit a task, as text for its prompt. Never raises.

        Given the names of the agent's `tools`, entries that require another are left out. With
        `inline`, bodies are included as far as the budget goes, for an agent with no tools.
        """
        try:
            limits = arguments.count("limit", limit), arguments.count("max_tokens", max_tokens)
            with Budget(AGENT_WAIT):
                draft = self._parts.reader.draft(
                    arguments.text("task_text", task_text), tools, *limits, inline
                )
            return briefing.render(draft)
        except Exception as error:
            absorb(error, "write a briefing")
            return Briefing()

    def curate(
        self,
        curator: "Curator | None" = None,
        *,
        dry_run: bool = False,
        timeout: float | None = None,
    ) -> Report:
        """Drain the queue. What is not reached within `timeout` seconds stays in it."""
        allowed = math.inf if timeout is None else arguments.seconds("timeout", timeout)
        chosen = self._curator if curator is None else _checked(curator)
        return self._curating.drain(chosen, allowed, dry_run=dry_run)

    def tidy(self, curator: "Curator | None" = None, *, dry_run: bool = False) -> Report:
        """Hold the existing entries to the rules for new ones. Nothing is deleted.

        It folds repeats, replaces contradicted lessons, retires junk, withholds risky lessons, and
        notes the files and targets that each lesson names.

        Args:
            curator: Decides on each cluster of like entries, in place of the built-in rules for
                repeats and contradictions. The default is the library's own.
            dry_run: Report what would be done, and change nothing.
        """
        chosen = self._curator if curator is None else _checked(curator)
        return self._curating.tidy(chosen, dry_run=arguments.flag("dry_run", dry_run))

    def evidence(self, name: str) -> "Evidence":
        """What the trials say of an entry's present text. `LookupError` if there is no entry."""
        from .verdicts import look

        key = evidence_key(shelves.find(self._parts.store, name).entry)
        return look(self._parts, lambda replay: replay.trial(key)).figures(name)

    def evaluate(
        self,
        name: str,
        tasks: Iterable[str],
        runner: "Callable[[Task], bool | None]",
        *,
        rounds: int | None = None,
        workers: int = 1,
        apply: bool = False,
        restart: bool = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> "Evaluation":
        """Run each task with and without an entry, until there is a verdict or the rounds are over.

        The runs learn nothing and add no trial evidence. The result goes in the ledger. If the
        evaluation is interrupted, the next one with the same entry and tasks resumes it.

        Args:
            name: The entry. It may be in quarantine, or await approval.
            tasks: The texts of the tasks.
            runner: It does a `Task` in a clean checkout, and gives True if that passed. It may
                give a cost, or the outcome too, to `Task.finish`. If it raises, the pair is
                missing.
            rounds: How often each task may be run in each arm. By default there are enough rounds
                for 300 runs, and at most 10.
            workers: How many threads call the runner.
            apply: Prove an entry on trial that helps, and quarantine any entry that harms.
            restart: Discard the runs of an interrupted evaluation.
            progress: It is told the number of runs done, and the most that there can be.
        """
        from .evaluating import Evaluator

        arguments.flag("apply", apply)
        arguments.flag("restart", restart)
        return Evaluator(
            parts=self._parts,
            tasks=tasks,
            runner=runner,
            rounds=rounds,
            workers=workers,
            progress=progress,
        ).run(name, person(), apply=apply, restart=restart)

    def import_from(
        self,
        path: StrPath,
        *,
        trial: bool = False,
        split: bool | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Report:
        """Copy in the skills under `path`. They are trusted, but our own exports keep their status.

        Args:
            path: A file, or a folder of skills and markdown files.
            trial: Put every entry on trial.
            split: With True, make an entry of each section of a loose file, such as an
                `AGENTS.md`. With False, keep every file whole. By default, only a file whose
                sections are separate lessons is split.
            progress: It is told the number of files done, and of all.
        """
        from ..exchange.importing import Import

        source = _existing(path, "import")
        split = None if split is None else arguments.flag("split", split)
        editor = ledger.Editor(self._parts.store, person())
        report = Import(editor, source, trial=trial, split=split).run(progress)
        self._prepare()
        return report

    def sync(self, folder: StrPath) -> Report:
        """Reconcile the library with a folder that a team shares through git, both ways.

        Every text that comes in is screened, and waits for `approve` if the library requires that.
        What goes out is redacted. The call makes no commit, and repeating it changes nothing.

        Args:
            folder: The shared folder. A relative path starts at the library's `repo`.

        Returns:
            What was done. An entry that both sides have changed has the action `conflict`.

        Raises:
            SwarmscribeError: If git cannot read the folder's repository.
            ValueError: If `folder` is a file, or is in the repository by a link that leads out.
        """
        from .sharing import sync

        parts, top = self._parts, self._parts.catalog.top
        path = Path(
            os.path.abspath(parts.location.repo / os.path.expanduser(not_a_url(folder, "folder")))
        )
        if path.is_relative_to(top) and not is_inside(path, top):
            raise ValueError(f"{path} is a link that leads out of the repository")
        if path.exists() and not path.is_dir():
            raise ValueError(f"{path} is a file: name the folder that the team shares")
        approval = self._curating.require_approval
        report = sync(parts.store, parts.catalog, path.resolve(), person(), approval)
        if any(change.id for change in report.changes):
            self._prepare()
        return report

    def _prepare(self) -> None:
        try:
            self._parts.catalog.prepare()
        except ModelError as error:
            absorb(error, "embed the new entries")

    def learn(
        self,
        path: StrPath,
        *,
        dry_run: bool = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> Report:
        """Queue the fixes and the proposals in recorded runs, and curate them.

        What an earlier call has learned is not learned again.

        Args:
            path: A file of recorded runs, or a folder of such files.
            dry_run: Report what would be queued, and store nothing.
            progress: It is told the number of bytes done, and of all.
        """
        from .recordings import Study

        study = Study(self._curating, self._curator, arguments.flag("dry_run", dry_run), progress)
        return study.run(_existing(path, "learn from"))

    def export(
        self, folder: StrPath, *, statuses: Iterable[str] = (Status.PROVEN, Status.TRUSTED)
    ) -> Report:
        """Make a host's skills folder hold the entries of these statuses, and no other of ours.

        With both `proven` and `trusted`, entries on trial that speed recovery are exported too.
        """
        from ..exchange.exporting import export

        wanted = {Status(s) for s in arguments.several(statuses)}
        owner = self._parts.location.fingerprint
        return export(
            self._parts.store, owner, Path(os.path.expanduser(not_a_url(folder, "folder"))), wanted
        )

    def approve(self, name: str, *, why: str = "") -> Change:
        """Accept what awaits approval, or keep an entry that is on hold or listed for review."""
        from .reviewing import approve

        with ledger.editing(self._parts.store, person()) as editor:
            return approve(self._parts, editor, name, _reason(why))

    def fold(self, name: str, into: str, *, why: str = "") -> Change:
        """Retire the entry `name` as a repeat of `into`, which gains its triggers and sources."""
        return self._change("fold", name, why, into)

    def pin(self, name: str, *, why: str = "") -> Change:
        """Make an entry trusted. If it is already, decline a change to it that awaits approval."""
        return self._change("pin", name, why)

    def quarantine(self, name: str, *, why: str = "") -> Change:
        """Keep an entry, and any repeat of it, out of every prompt."""
        return self._change("quarantine", name, why)

    def restore(self, name: str, *, why: str = "") -> Change:
        """Bring an entry back from quarantine: trusted if it was, otherwise on a fresh trial."""
        return self._change("restore", name, why)

    def log(self) -> list[Change]:
        """The ledger, oldest first."""
        return list(ledger.changes(self._parts.store))

    def undo(self, id: str | None = None) -> Change:
        """Reverse the change with this id in the ledger, or else the last one."""
        with ledger.editing(self._parts.store, person()) as editor:
            return ledger.undo(editor, id)

    def prune(
        self,
        *,
        older_than: timedelta = timedelta(days=30),
        quarantined: bool = False,
        dry_run: bool = False,
    ) -> Report:
        """Delete old processed candidates, replaced versions and wave counts, for good.

        With `quarantined`, also the entries that have been in quarantine for that long.
        """
        from ..library.lifecycle import prune

        before = time.time() - older_than.total_seconds()
        full = not (dry_run or self._parts.store.has_room())
        with ledger.editing(
            self._parts.store, person(), dry_run=dry_run, on_full_disk=full
        ) as editor:
            return prune(editor, before, with_quarantined=quarantined, disk_is_full=full)

    def _change(self, verb: str, name: str, why: str, *more: str) -> Change:
        from ..library import lifecycle

        why = _reason(why)
        with ledger.editing(self._parts.store, person()) as editor:
            change: Change = getattr(lifecycle, verb)(editor, name, why, *more)
            return change


class RunLibrary(Library):
    """A run's library, which is handed the run's own parts."""

    def __init__(self, parts: Parts, curating: Curating, curator: "Curator | None") -> None:
        self._parts, self._curating, self._curator = parts, curating, curator


def _existing(path: StrPath, verb: str) -> Path:
    source = Path(os.path.abspath(os.path.expanduser(not_a_url(path, "path"))))
    if not source.exists():
        raise NotFoundError(f"there is nothing to {verb} at {source}")
    return source


def _checked(curator: "Curator | None") -> "Curator | None":
    if curator is None:
        return None
    from ..curation.curators import check_curator

    return check_curator(curator)


def _reason(why: str) -> str:
    return normalise(arguments.text("why", why)) or "no reason given"


def person() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user often has no name.
        return "a person"
