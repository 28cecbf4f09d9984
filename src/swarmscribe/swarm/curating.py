"""Running curation on one library's queue or entries, and sending the results to the hooks."""

import math
import time
from contextlib import suppress
from functools import partial

import attrs

from .._base.failures import StorageError
from ..curation.curators import Curator
from ..curation.draining import Curation
from ..curation.tidying import Tidying
from ..curation.workspace import Workspace
from ..entries.changes import ChangeAction, Report
from ..events import CandidateCurated
from ..exchange.sharing import shared_lessons
from ..fixes.standing import Noting
from ..library.checkout import Repository
from ..recall.catalog import Catalog
from ..screening.screen import Screen
from ..scribe.shield import Shield
from ..store import paths
from ..store.interface import Store
from ..trials.replay import from_failed_tasks


@attrs.frozen
class Curating:
    store: Store
    catalog: Catalog
    require_approval: bool
    allow_installs: bool
    shield: Shield | None = None
    """The shield of the run whose hooks get the events. It is None outside a run."""
    has_notes: bool = True

    def drain(
        self,
        curator: Curator | None,
        seconds: float,
        *,
        wave: int = 0,
        dry_run: bool = False,
        counts_waiting: bool = True,
        with_notes: bool = True,
    ) -> Report:
        """Curate the queue and then, `with_notes`, bring the standing notes up to date."""
        deadline, failed = time.monotonic() + seconds, set[str]()
        # If the evidence cannot be read, a failed task's lessons get in, and are listed for review.
        with suppress(OSError, StorageError):
            failed = from_failed_tasks(self.store, self.catalog.location)
        report = Curation(self._workspace(curator, dry_run, deadline, counts_waiting), failed).run()
        self._index(report, deadline)
        if with_notes:
            report = Report(report.changes + self._note(deadline, dry_run).changes)
        return self._announced(report, wave)

    def update_notes(self, seconds: float) -> Report:
        return self._announced(self._note(time.monotonic() + seconds, False), 0)

    def _note(self, deadline: float, dry_run: bool) -> Report:
        if not (self.has_notes and self.store.exists(paths.SIGHTINGS)):
            return Report()
        Noting(space := self._workspace(None, dry_run, deadline, True), self.catalog).run()
        self._index(space.report, deadline)
        return space.report

    def _announced(self, report: Report, wave: int) -> Report:
        for change in report.changes:
            if self.shield and change.id:
                self.shield.hooks.emit(
                    CandidateCurated(
                        run_id=self.shield.run_id,
                        wave=wave,
                        action=change.action,
                        subject=change.name,
                        change_id=change.id,
                    )
                )
        return report

    def tidy(self, curator: Curator | None, *, dry_run: bool) -> Report:
        self.catalog.nearest(math.inf, True)
        report = Tidying(self._workspace(curator, dry_run, math.inf, True)).run()
        self._index(report, math.inf)
        return report

    def screen(self) -> Screen:
        """The screen for lessons, as the work tree now makes it."""
        return Screen.of(self.catalog.top, allow_installs=self.allow_installs)

    def _workspace(
        self, curator: Curator | None, dry_run: bool, deadline: float, counts_waiting: bool
    ) -> Workspace:
        catalog = self.catalog
        return Workspace(
            self.store,
            catalog.nearest,
            partial(shared_lessons, catalog),
            Repository(catalog.top),
            catalog.meaning.comparer(deadline) if catalog.meaning else lambda one, other: 0.0,
            curator,
            self.require_approval,
            self.screen(),
            dry_run,
            deadline,
            counts_waiting,
        )

    def _index(self, report: Report, deadline: float) -> None:
        if any(change.id and change.action != ChangeAction.ARCHIVED for change in report.changes):
            with suppress(OSError, StorageError):  # The next task will try again, and report it.
                self.catalog.catch_up(deadline)
