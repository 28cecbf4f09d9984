"""Curating one library's queue, and telling the hooks what came of it."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

import attrs

from .._base.failures import StorageError
from ..entries.changes import ChangeAction, Report
from .parts import Parts

if TYPE_CHECKING:
    from ..curation.curators import Curator
    from ..scribe.shield import Shield


@attrs.frozen
class Curating:
    parts: Parts
    require_approval: bool
    shield: "Shield | None" = None
    """That of the run whose hooks are told, if there is one."""

    def drain(
        self,
        curator: "Curator | None",
        seconds: float,
        *,
        wave: int = 0,
        dry_run: bool = False,
        counts_waiting: bool = True,
    ) -> Report:
        # Curation loads YAML and cattrs, which would double the time to a first briefing.
        from ..curation.draining import Curation
        from ..events import CandidateCurated

        deadline = time.monotonic() + seconds
        report = Curation(
            self.parts.store,
            self.parts.catalog.nearest,
            curator,
            self.require_approval,
            dry_run,
            deadline,
            counts_waiting,
        ).run()
        if any(change.id and change.action != ChangeAction.ARCHIVED for change in report.changes):
            with suppress(OSError, StorageError):  # The next task will try again, and report it.
                self.parts.catalog.catch_up(deadline)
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
