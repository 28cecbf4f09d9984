"""The public `Library`, with the methods that change it. The rest are in `library_reads`."""

import getpass
import math
import os
import time
from collections.abc import Callable, Iterable
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from .._base import arguments
from .._base.disk import StrPath, is_inside
from .._base.failures import ModelError, NotFoundError, absorb
from .._base.text import normalise
from ..entries.changes import Change, Report
from ..entries.entry import Status
from ..library import ledger
from ..store.location import locate, not_a_url
from .curating import Curating
from .library_reads import LibraryReads
from .parts import Parts, assemble
from .settings import with_settings

if TYPE_CHECKING:
    from ..curation.curators import Curator
    from ..recall.meaning import Embedder
    from ..trials.evidence import Evaluation
    from .task import Task

# The modules that change the library are imported where they are used: they load YAML and cattrs,
# which would double the time to a new process's first briefing.


class Library(LibraryReads):
    """The curated skills of one repository, with the calls that search and manage them.

    A library is safe to share among threads, and to pickle. The constructor touches no storage. An
    argument that is left out is taken from the settings files.

    Any method but `Library.brief` may raise `StorageError` or `OSError` if the root cannot be used,
    and `FormatError` if the entry that it is asked for cannot be read. A change raises `BusyError`
    if another writer holds the library's lock and makes no progress for 10 seconds.

    Args:
        root: The folder, or PostgreSQL URL, that holds the libraries. The default is
            `$SWARMSCRIBE_HOME`, then the settings, then `~/.swarmscribe/skills`.
        repo: Any folder of the repository.
        fingerprint: The library's name in the root, in place of the one derived from `repo`.
        require_approval: Make the entries that curation promotes or patches, or that a sync brings
            in, wait for `Library.approve`. A curator's change to a trusted entry always waits.
        allow_installs: Let lessons that install packages or change `PATH` go live without approval.
            It is meant for agents in disposable sandboxes.
        sources: Other agents' skills to search too. Each item is a folder, or one of the names
            `"claude-code"`, `"codex"`, `"opencode"` and `"agents"`.
        curator: The `Curator` that decides on candidates, in place of the built-in one.
        embedder: A function from a list of texts to their vectors. With it, searches and
            briefings match by meaning as well as by words.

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
        curator: "Curator | None" = None,
        embedder: "Embedder | None" = None,
    ) -> None:
        location = locate(root, repo, fingerprint)
        self._parts = assemble(
            location,
            sources,
            embedder,
            require_approval=require_approval,
            allow_installs=arguments.flag("allow_installs", allow_installs),
        )
        self._curating = Curating(self._parts, arguments.flag("require_approval", require_approval))
        self._curator = _checked(curator)

    def __repr__(self) -> str:
        root, fingerprint = self._parts.location.shown, self._parts.location.fingerprint
        return f"Library({root!r}, {fingerprint=})"

    def curate(
        self,
        curator: "Curator | None" = None,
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
        chosen = self._curator if curator is None else _checked(curator)
        return self._curating.drain(chosen, allowed, dry_run=arguments.flag("dry_run", dry_run))

    def tidy(self, curator: "Curator | None" = None, *, dry_run: bool = False) -> Report:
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
        chosen = self._curator if curator is None else _checked(curator)
        return self._curating.tidy(chosen, dry_run=arguments.flag("dry_run", dry_run))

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
        from ..exchange.importing import Import

        source = _existing(path, "import")
        split = None if split is None else arguments.flag("split", split)
        editor = ledger.Editor(self._parts.store, person())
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
        from ..exchange.sharing import sync

        parts, top = self._parts, self._parts.catalog.top
        path = Path(
            os.path.abspath(parts.location.repo / os.path.expanduser(not_a_url(folder, "folder")))
        )
        if path.is_relative_to(top) and not is_inside(path, top):
            raise ValueError(f"{path} is a link that leads out of the repository")
        if path.exists() and not path.is_dir():
            raise ValueError(f"{path} is a file: name the folder that the team shares")
        approval = self._curating.require_approval
        report = sync(
            parts.store, parts.catalog, path.resolve(), person(), approval, parts.gate.risks()
        )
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

        Args:
            path: A file of recorded runs, or a folder of them. Nothing is learned from it twice.
            dry_run: Report what would be queued, and store nothing.
            progress: A function that is called with the number of bytes done and the total.

        Returns:
            What was queued and curated, and the fixes that still wait for a second task.

        Raises:
            NotFoundError: If `path` does not exist.
            FormatError: If the file cannot be read or gives neither a call nor a proposal, or the
                folder has no file of recorded runs.
        """
        from .recordings import Study

        study = Study(self._curating, self._curator, arguments.flag("dry_run", dry_run), progress)
        return study.run(_existing(path, "learn from"))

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
        from ..exchange.exporting import export

        wanted = {Status(s) for s in arguments.several(statuses)}
        owner = self._parts.location.fingerprint
        return export(
            self._parts.store, owner, Path(os.path.expanduser(not_a_url(folder, "folder"))), wanted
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
        from .reviewing import approve

        with ledger.editing(self._parts.store, person()) as editor:
            return approve(self._parts, editor, name, _reason(why))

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
        return self._change("fold", name, why, into)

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
        return self._change("pin", name, why)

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
        return self._change("quarantine", name, why)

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
        return self._change("restore", name, why)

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

        Args:
            older_than: The age from which a file is deleted.
            quarantined: Also delete the entries that have been in quarantine for that long.
            dry_run: Report what would be deleted, and change nothing.

        Returns:
            One change for each folder, which says how many files were deleted from it.

        Raises:
            TypeError: If `older_than` is not a `timedelta`, or another argument is not a bool.
        """
        from ..library.lifecycle import prune

        if not isinstance(older_than, timedelta):
            raise TypeError(f"older_than must be a timedelta, not {type(older_than).__name__}")
        arguments.flag("quarantined", quarantined)
        arguments.flag("dry_run", dry_run)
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
    """The library of a `Run`. It shares the run's store and index, and builds none itself."""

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
