"""Deciding which lessons agents get straight from a shared folder or an export, with no sync."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from .._base import disk
from ..entries.entry import Entry, Status, digest
from ..library.discovery import Found
from ..library.names import slug
from ..recall.sources import Document, claim
from ..store import paths
from ..store.interface import Shelves

if TYPE_CHECKING:
    from ..library.shelves import Shelved
    from ..screening.screen import Screen

# `sharing` is imported where it is used, since it loads curation, which a warm index never needs.


@attrs.frozen
class Gatekeeper:
    """Decides which shared lessons agents may get. It implements `sources.Gate`.

    A shared lesson is ignored if the library has an entry of the same name.
    """

    entries: Shelves
    top: Path
    require_approval: bool
    allow_installs: bool

    def risks(self) -> "Screen":
        """The screen for lessons, as the work tree and the settings now make it."""
        from ..screening.screen import Screen

        return Screen.of(self.top, allow_installs=self.allow_installs)

    def revision(self) -> int:
        return self.entries.revision()

    def unknown(self, documents: list[Document]) -> list[Document]:
        if self.require_approval:
            return []
        known = {slug(key.split("/")[1]) for key in self.entries.entry_stamps()}
        return [document for document in documents if slug(document.found.name) not in known]

    def screen(self, documents: list[Document]) -> "_Admission":
        places = {document.found: str(document.found.file) for document in documents}
        claims = {found: claim(file, disk.stamp(file)) for found, file in places.items()}
        files = {f: text for f, (status, text) in claims.items() if status == Status.QUARANTINED}
        names = sorted({key.split("/")[1] for key in self.entries.listing(paths.QUARANTINE)})
        rules = f"{self.top} {self.allow_installs} {disk.stamp(str(self.top / 'package.json'))}"
        return _Admission(digest(rules, *names, *sorted(files.values())), self, list(files))


@attrs.frozen(slots=False)
class _Admission:
    key: str
    gate: Gatekeeper
    retired_files: list[Found]

    @cached_property
    def _retired(self) -> "list[Shelved]":
        from .sharing import retired_lessons

        return retired_lessons(self.gate.entries, self.retired_files)

    @cached_property
    def _risks(self) -> "Screen":
        return self.gate.risks()

    def admit(self, found: Found) -> Entry | None:
        from .sharing import admitted

        return admitted(found, self._retired, self._risks)
