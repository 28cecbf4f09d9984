"""The class `Library`, which searches and manages one repository's skills."""

import getpass
import math
import os
import time
from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from .._base import arguments
from .._base.disk import StrPath, is_inside
from .._base.failures import ModelError, NotFoundError
from .._base.reporting import absorb
from .._base.text import normalise
from .._base.waiting import Budget
from ..curation import reviewing
from ..curation.curators import Curator, check_curator
from ..entries.changes import Change, Report
from ..entries.entry import Entry, Status, evidence_key
from ..exchange.exporting import export
from ..exchange.importing import Import
from ..exchange.sharing import sync
from ..fixes.costs import RecurringError, costs
from ..fixes.recordings import Study
from ..library import ledger, lifecycle, shelves
from ..recall import briefing
from ..recall.briefing import Briefing, Hit
from ..recall.cards import Card
from ..recall.catalog import Catalog
from ..recall.meaning import Embedder
from ..store import open_store, paths
from ..store.interface import AGENT_WAIT, Store
from ..store.location import locate, not_a_url
from ..trials.evidence import Evaluation, Evidence
from ..trials.replay import from_failed_tasks, look
from .curating import Curating
from .evaluating import Evaluator
from .settings import new_catalog, with_settings
from .task import Task


class Library:
    """The curated skills of one repository, with the calls that search and manage them.

    A library is safe to share among threads, and to pickle. The constructor touches no storage. An
    argument that is left out is taken from the settings files.

    Any method but `Library.brief` may raise `StorageError` or `OSError` if the root cannot be used,
    and `FormatError` if the entry that it is asked for cannot be read. A change raises `BusyError`
    if another writer holds the library's lock and makes no progress for 10 seconds.

    Args:
        root: The folder, or PostgreSQL URL, that holds the libraries, as for `Run`.
        repo: Any folder of the repository, as for `Run`.
        fingerprint: The library's name in the root, as for `Run`.
        require_approval: As for `Run`. It also holds back what a sync brings in. A curator's change
            to a trusted entry always waits.
        allow_installs: As for `Run`.
        sources: Other agents' skills to search too, as for `Run`.
        curator: The `Curator` that decides on candidates, in place of the built-in one.
        embedder: A function from texts to their vectors, to search by meaning too, as for `Run`.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an argument or a settings file is not valid, or `repo` is not a folder.
    """

    @with_settings
    def __init__(
        self,
        root: StrPath | None = None,
        *,
        repo: StrPath = ".",
        fingerprint: str | None = None,
        require_approval: bool = False,
        allow_installs: bool = False,
        sources: Iterable[StrPath] = (),
        curator: Curator | None = None,
        embedder: Embedder | None = None,
    ) -> None:
        location = locate(root, repo, fingerprint)
        arguments.flag("require_approval", require_approval)
        arguments.flag("allow_installs", allow_installs)
        store = open_store(location)
        catalog = new_catalog(store, location, sources, embedder, require_approval, allow_installs)
        self._use(
            Curating(store, catalog, require_approval, allow_installs), check_curator(curator)
        )

    def _use(self, curating: Curating, curator: Curator | None) -> None:
        self._curating, self._curator = curating, curator
        self._store, self._catalog = curating.store, curating.catalog
        self._location = curating.catalog.location

    def __repr__(self) -> str:
        root, fingerprint = self._location.shown, self._location.fingerprint
        return f"Library({root!r}, {fingerprint=})"

    def entries(self) -> list[Entry]:
        """List the entries that are in use or in quarantine.

        Returns:
            The entries, sorted by name. One that cannot be read is logged and left out.
        """
        return [s.entry for s in shelves.load_all(self._store, (paths.CANON, paths.QUARANTINE))]

    def awaiting(self) -> list[Entry]:
        """List the new entries, and the changes to entries, that wait for `Library.approve`.

        Returns:
            The waiting versions, sorted by name. One with the status `quarantined` is a curator's
            request to quarantine the entry of that name.
        """
        return [s.entry for s in shelves.load_all(self._store, (paths.AWAITING,))]

    def get(self, name: str) -> Entry:
        """Look up one entry that is in use or in quarantine.

        Args:
            name: The entry's name.

        Returns:
            The entry as it is now.

        Raises:
            NotFoundError: If `Library.entries` has no entry of this name.
            FormatError: If the entry's file cannot be read.
        """
        return shelves.find(self._store, name, (paths.CANON, paths.QUARANTINE)).entry

    def read(self, name: str, reference: str | None = None) -> str:
        """Read the body, or one of the other files, of anything that `Library.search` can find.

        Args:
            name: The name that a search or a briefing gave.
            reference: The path of a file inside the skill, to read in place of the body. A leading
                `references/` may be left out.

        Returns:
            The text.

        Raises:
            NotFoundError: If there is no such skill or file, or if the entry is in quarantine, is
                on hold, or is new and awaits approval.
            FormatError: If the file cannot be read, is not text, or has over 1 MiB.
        """
        return self._catalog.read(name, reference).text

    def search(
        self, query: str, *, limit: int = 5, source: str | None = None, kind: str | None = None
    ) -> list[Hit]:
        """Search the entries in use, the repository's learnings and the other `sources`.

        Unlike a briefing, a search waits until the whole index is built, and keeps weak matches.

        Args:
            query: The words to look for. Any text is a valid query.
            limit: The largest number of results.
            source: Keep only the results with this `Hit.source`, such as `"library"`. With
                `"swarmscribe"`, only the skills that come with this package are searched.
            kind: Keep only the results with this `Hit.kind`, such as `"skill"`.

        Returns:
            The matches, best first.

        Raises:
            ValueError: If `limit` is negative.
        """

        def keep(card: Card) -> bool:
            return source in (None, card.source) and kind in (None, card.kind)

        if not arguments.count("limit", limit):
            return []
        matches = self._catalog.search(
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
        """Write a briefing, which offers an agent the few skills that fit its task.

        This call never raises. If it fails, it logs the error and returns an empty briefing.

        Args:
            task_text: The task that the agent is about to do.
            tools: The names of the agent's tools. An entry that requires any other tool is left
                out. With None, no entry is left out for that reason.
            limit: The largest number of skills. The repository's learnings do not count.
            max_tokens: The budget for the text, in which three UTF-8 bytes count as one token. A
                line that does not fit is left out whole.
            inline: Also quote each skill's body that fits the budget. Use this for an agent that
                has no tool with which to read a skill.

        Returns:
            The text for the agent's prompt, and the names in it. Both are empty if nothing fits.
        """
        try:
            limits = arguments.count("limit", limit), arguments.count("max_tokens", max_tokens)
            with Budget(AGENT_WAIT):
                draft = briefing.draft(
                    self._catalog, arguments.text("task_text", task_text), tools, *limits, inline
                )
            return briefing.render(draft)
        except Exception as error:
            absorb(error, "write a briefing")
            return Briefing()

    def without_retired(self, prompt: str, names: Iterable[str]) -> str:
        """Remove from an earlier prompt the entries that are no longer in use.

        Call it before you give the prompt again, such as to a subagent or after a compaction. It
        adds nothing, and does not rewrite the line of an entry that has been edited.

        This call never raises. If it fails, it logs the error and returns the prompt as it is.

        Args:
            prompt: An earlier `Task.prompt` or `Briefing.text`.
            names: The `Briefing.names` that go with it.

        Returns:
            The prompt without the notes and skills that have been retired, held or removed since.
        """
        try:
            with Budget(AGENT_WAIT):
                return briefing.without_retired(prompt, arguments.several(names), self._catalog)
        except Exception as error:
            absorb(error, "check a briefing")
            return prompt

    def evidence(self, name: str) -> Evidence:
        """Report what the trials have found about an entry's present text.

        The results of `Library.evaluate` are not part of the evidence.

        Args:
            name: The entry's name. The entry may be in quarantine, or await approval.

        Returns:
            The figures for the tasks that were and were not offered the entry, and any verdict.

        Raises:
            NotFoundError: If there is no entry of this name.
        """
        key = evidence_key(shelves.find(self._store, name).entry)
        return look(self._store, self._location, lambda replay: replay.trial(key)).figures(name)

    def errors(self) -> list[RecurringError]:
        """List the errors that at least two of the latest tasks have met, costliest first.

        The tasks are those of runs with `learn` on, and of `Library.learn`. An error in the code
        that a task was itself working on is left out.

        Returns:
            Each error with its cost, the ways past it, and its lesson or why it has none.
        """
        return [cost.error for cost in costs(self._store, self._catalog)]

    def log(self) -> list[Change]:
        """Read the ledger, which lists every change to the library.

        Returns:
            The changes, oldest first. A damaged line is logged and left out.

        Raises:
            NewerFormatError: If a later release of swarmscribe wrote one of the lines.
        """
        return list(ledger.changes(self._store))

    def curate(
        self,
        curator: Curator | None = None,
        *,
        dry_run: bool = False,
        timeout: float | None = None,
    ) -> Report:
        """Decide on each candidate in the queue, and make entries of the new lessons.

        Args:
            curator: The curator for this call. The default is the library's own.
            dry_run: Report what would be done, and change nothing.
            timeout: The most seconds to spend. Candidates that are not reached stay queued.

        Returns:
            What became of each candidate. A curator's failure is reported here, and not raised.

        Raises:
            TypeError: If `curator` is not a `Curator`, `dry_run` is not a bool, or `timeout` is
                not a number.
            ValueError: If `timeout` is not more than 0.
        """
        allowed = math.inf if timeout is None else arguments.seconds("timeout", timeout)
        chosen = self._curator if curator is None else check_curator(curator)
        return self._curating.drain(chosen, allowed, dry_run=arguments.flag("dry_run", dry_run))

    def tidy(self, curator: Curator | None = None, *, dry_run: bool = False) -> Report:
        """Apply the rules for new lessons to the existing entries. Nothing is deleted.

        It redacts agents' lessons, folds repeats, replaces a lesson whose remedy a later one
        rejects, retires junk, withholds risky lessons, and notes the files and targets that each
        lesson names. It also brings back what an earlier version replaced or merged on a guess.

        Args:
            curator: The curator that decides on each cluster of similar entries, in place of the
                built-in rules for repeats and replacements. The default is the library's own.
            dry_run: Report what would be done, and change nothing.

        Returns:
            What was done, and which entries were skipped and why.

        Raises:
            TypeError: If `curator` is not a `Curator`, or `dry_run` is not a bool.
        """
        chosen = self._curator if curator is None else check_curator(curator)
        return self._curating.tidy(chosen, dry_run=arguments.flag("dry_run", dry_run))

    def evaluate(
        self,
        name: str,
        tasks: Iterable[str],
        runner: Callable[[Task], bool | None],
        *,
        rounds: int | None = None,
        workers: int = 1,
        apply: bool = False,
        restart: bool = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> Evaluation:
        """Test whether an entry helps, by running each of your tasks with and without it.

        It stops at a verdict, or after the last round. The runs learn nothing, queue nothing and
        add no trial evidence. After an interruption, a call with the same entry and tasks resumes.

        Args:
            name: The entry's name. The entry may be in quarantine, or await approval.
            tasks: The texts of 1 to 10,000 tasks.
            runner: A function that does a `Task` in a clean checkout, and returns True if the work
                passed and False if not. It may give `Task.finish` a `cost_usd`, or give it the
                outcome and return None. If it raises, that pair of runs counts as missing.
            rounds: How often each task may be run in each arm. By default there are enough rounds
                for 300 runs, and at most 10.
            workers: How many threads call the runner.
            apply: Prove an entry on trial that helps, and quarantine an entry in use that harms.
            restart: Discard the runs of an interrupted evaluation. Use it if the runner or the
                code has changed since.
            progress: A function that is called with the runs done and the most that there can be.

        Returns:
            The verdict and its figures, which are also written to the ledger.

        Raises:
            NotFoundError: If there is no entry of this name.
            TypeError: If `tasks` is a single text, or `runner` is async or is not callable.
            ValueError: If the number of tasks, `rounds` or `workers` is out of range.
        """
        arguments.flag("apply", apply)
        arguments.flag("restart", restart)
        return Evaluator(
            store=self._store,
            catalog=self._catalog,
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
        """Copy skills and markdown files into the library. Nothing in them is run.

        The new entries are trusted, except that swarmscribe's own exports keep their status.

        Args:
            path: A file, or a folder of skills and markdown files.
            trial: Put the entries on trial instead. A quarantined export stays quarantined.
            split: With True, make an entry of each section of a loose file, such as an
                `AGENTS.md`. With False, keep every file whole. By default, a new file is split if
                its sections are separate lessons, and a known one stays as it was imported.
            progress: A function that is called with the number of files done and the total.

        Returns:
            What became of each file, with the reason for each one that was skipped.

        Raises:
            NotFoundError: If `path` does not exist.
            FormatError: If the folder has over 100,000 files.
        """
        source = _existing(path, "import")
        split = None if split is None else arguments.flag("split", split)
        editor = ledger.Editor(self._store, person())
        trial = arguments.flag("trial", trial)
        report = Import(editor, source, trial=trial, split=split).run(progress)
        self._prepare()
        return report

    def sync(self, folder: StrPath) -> Report:
        """Reconcile the library with a folder that a team shares through git, in both directions.

        Every text that comes in is screened, and waits for approval if the library requires that.
        What goes out is redacted. The call makes no commit, and repeating it changes nothing.

        Args:
            folder: The shared folder. A relative path starts at the library's `repo`.

        Returns:
            What was done. An entry that both sides have changed has the action `conflict`.

        Raises:
            GitError: If git cannot read the folder's repository.
            ValueError: If `folder` is a file, or is a link that leads out of the repository.
        """
        top = self._catalog.top
        path = Path(
            os.path.abspath(self._location.repo / os.path.expanduser(not_a_url(folder, "folder")))
        )
        if path.is_relative_to(top) and not is_inside(path, top):
            raise ValueError(f"{path} is a link that leads out of the repository")
        if path.exists() and not path.is_dir():
            raise ValueError(f"{path} is a file: name the folder that the team shares")
        approval = self._curating.require_approval
        report = sync(
            self._store, self._catalog, path.resolve(), person(), approval, self._curating.screen()
        )
        if any(change.id for change in report.changes):
            self._prepare()
        return report

    def _prepare(self) -> None:
        try:
            self._catalog.prepare()
        except ModelError as error:
            absorb(error, "embed the new entries")

    def learn(
        self,
        path: StrPath,
        *more: StrPath,
        dry_run: bool = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> Report:
        """Count the errors in recorded runs, queue their recipes and proposals, and curate those.

        Args:
            path: A file of recorded runs, or a folder of them. Nothing is learned from it twice.
            *more: Further files or folders, whose runs are counted together with those.
            dry_run: Report what would be queued, and store nothing.
            progress: A function that is called with the number of bytes done and the total.

        Returns:
            What was queued and curated, and the errors that wait for more tasks to agree on a way.

        Raises:
            NotFoundError: If `path` does not exist.
            FormatError: If the file cannot be read or gives neither a call nor a proposal, or the
                folder has no file of recorded runs.
        """
        curate = partial(self._curating.drain, self._curator, math.inf)
        dry_run = arguments.flag("dry_run", dry_run)
        study = Study(self._store, self._catalog.top, curate, dry_run, progress)
        return study.run(*(_existing(each, "learn from") for each in (path, *more)))

    def export(
        self, folder: StrPath, *, statuses: Iterable[str] = (Status.PROVEN, Status.TRUSTED)
    ) -> Report:
        """Write entries to a host's skills folder, and withdraw exports that no longer qualify.

        A skill that this library did not write, or that has been edited since, is never touched.

        Args:
            folder: The folder, such as `.claude/skills`. It is created if it is missing.
            statuses: The statuses to export. With both `proven` and `trusted`, entries on trial
                that speed recovery are exported too. An entry on hold is never exported.

        Returns:
            Which entries were exported, unchanged, withdrawn or skipped.

        Raises:
            ValueError: If one of `statuses` is not a `Status`.
        """
        wanted = {Status(s) for s in arguments.several(statuses)}
        owner = self._location.fingerprint
        return export(
            self._store, owner, Path(os.path.expanduser(not_a_url(folder, "folder"))), wanted
        )

    def approve(self, name: str, *, why: str = "") -> Change:
        """Accept a new entry, or a change to an entry, that awaits approval.

        If nothing waits, keep an entry that is on hold, is stale or came from a failed task.

        Args:
            name: The entry's name.
            why: The reason, for the ledger.

        Returns:
            The change.

        Raises:
            NotFoundError: If there is nothing to approve under this name.
            ConflictError: If the text has changed since the request, or the name is now taken.
        """
        with ledger.editing(self._store, person()) as editor:
            failed = partial(from_failed_tasks, self._store, self._location)
            return reviewing.approve(editor, self._catalog.top, failed, name, _reason(why))

    def fold(self, name: str, into: str, *, why: str = "") -> Change:
        """Retire an entry as a repeat of another, which gains its triggers and sources.

        Args:
            name: The entry to quarantine.
            into: The entry to keep.
            why: The reason, for the ledger.

        Returns:
            The change.

        Raises:
            NotFoundError: If either entry does not exist, or is in quarantine.
            ConflictError: If the two names are the same.
        """
        return self._change(lifecycle.fold, name, why, into)

    def pin(self, name: str, *, why: str = "") -> Change:
        """Make an entry trusted. If it already is, decline any change that awaits approval.

        Args:
            name: The entry's name.
            why: The reason, for the ledger.

        Returns:
            The change, whose action is `unchanged` if there was nothing to do.

        Raises:
            NotFoundError: If the entry does not exist, is in quarantine, or is not yet approved.
        """
        return self._change(lifecycle.pin, name, why)

    def quarantine(self, name: str, *, why: str = "") -> Change:
        """Retire an entry, so that no agent gets it and curation rejects its repeats.

        Args:
            name: The entry's name. Quarantining a new entry that awaits approval declines it.
            why: The reason, for the ledger.

        Returns:
            The change.

        Raises:
            NotFoundError: If the entry does not exist, or is already in quarantine.
        """
        return self._change(lifecycle.quarantine, name, why)

    def restore(self, name: str, *, why: str = "") -> Change:
        """Bring an entry back from quarantine, or release one that is on hold.

        An entry that was trusted before its quarantine is trusted again. Others start a new trial.

        Args:
            name: The entry's name.
            why: The reason, for the ledger.

        Returns:
            The change.

        Raises:
            NotFoundError: If no entry of this name is in quarantine or on hold.
            ConflictError: If an entry in use has the same name.
        """
        return self._change(lifecycle.restore, name, why)

    def undo(self, id: str | None = None) -> Change:
        """Reverse one change in the ledger.

        Args:
            id: The change's id, or a prefix that no other id has. The default is the last change
                that is not undone, and is not itself an undo, a pruning or an archived summary.

        Returns:
            The reversal, which is a change that you can undo too.

        Raises:
            NotFoundError: If there is no change to undo, or `id` does not match exactly one.
            ConflictError: If the change is already undone, is a pruning or has had its files
                pruned, or if later work would be lost. The message names any change to undo first.
        """
        with ledger.editing(self._store, person()) as editor:
            return ledger.undo(editor, id)

    def prune(
        self,
        *,
        older_than: timedelta = timedelta(days=30),
        quarantined: bool = False,
        dry_run: bool = False,
    ) -> Report:
        """Delete old processed candidates, replaced versions and wave counts, for good.

        Args:
            older_than: The age from which a file is deleted.
            quarantined: Also delete the entries that have been in quarantine for that long.
            dry_run: Report what would be deleted, and change nothing.

        Returns:
            One change for each folder, which says how many files were deleted from it.

        Raises:
            TypeError: If `older_than` is not a `timedelta`, or another argument is not a bool.
        """
        if not isinstance(older_than, timedelta):
            raise TypeError(f"older_than must be a timedelta, not {type(older_than).__name__}")
        arguments.flag("quarantined", quarantined)
        arguments.flag("dry_run", dry_run)
        before = time.time() - older_than.total_seconds()
        full = not (dry_run or self._store.has_room())
        with ledger.editing(self._store, person(), dry_run=dry_run, on_full_disk=full) as editor:
            return lifecycle.prune(editor, before, with_quarantined=quarantined, disk_is_full=full)

    def _change(self, step: Callable[..., Change], name: str, why: str, *more: str) -> Change:
        why = _reason(why)
        with ledger.editing(self._store, person()) as editor:
            return step(editor, name, why, *more)


def library_of(curating: Curating, curator: Curator | None) -> Library:
    """The library of a `Run`, which shares the run's store and index."""
    library = Library.__new__(Library)
    library._use(curating, curator)  # noqa: SLF001
    return library


def open_library(root: StrPath | None, **arguments: Any) -> tuple[Store, Catalog]:
    """For the command line: the store and the catalog of `Library(root, **arguments)`."""
    library = Library(root, **arguments)
    return library._store, library._catalog  # noqa: SLF001


def _existing(path: StrPath, verb: str) -> Path:
    source = Path(os.path.abspath(os.path.expanduser(not_a_url(path, "path"))))
    if not source.exists():
        raise NotFoundError(f"there is nothing to {verb} at {source}")
    return source


def _reason(why: str) -> str:
    return normalise(arguments.text("why", why)) or "no reason given"


def person() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user often has no name.
        return "a person"
