"""Bringing other people's skills into the library. Nothing in them is ever run."""

import os
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import attrs

from .._base import disk
from .._base.failures import ConflictError, FormatError, describe
from ..entries.changes import Change, ChangeAction, Report
from ..entries.entry import (
    MAX_DOCUMENT_BYTES,
    Entry,
    Status,
    bookkeeping,
    digest,
    text_digest,
    with_bookkeeping,
)
from ..entries.skill_file import parse, render
from ..library import lifecycle, shelves
from ..library.attachments import Files, read_files, stored_files, with_files
from ..library.discovery import Found, Passed, discover, retired
from ..library.ledger import PATIENCE, Editor
from ..library.names import slug, unique
from ..store import paths
from . import journals

_INSTRUCTIONS = re.compile(r"(?i)(?:agents|claude|gemini|copilot-instructions)(?:\.\w+)?")
OFFER = "`import --split` makes an entry of each of its sections"


def _stem(name: str) -> str:
    """A name without what this release or an earlier one may have added to it."""
    return re.sub(r"(?:-(?:instructions|prompt|chatmode|agent))?(?:-\d+)?$", "", slug(name))


class Import:
    """One import. An entry notes digests of the place it came from and of what was there.

    Args:
        editor: Commits the changes.
        path: The file or folder to import.
        trial: Whether every entry is put on trial.
        split: Whether a loose file is split into its sections. With None, only a journal is.
    """

    def __init__(self, editor: Editor, path: Path, *, trial: bool, split: bool | None) -> None:
        self._editor, self._store, self._path = editor, editor.store, path
        self._trial, self._split = trial, split
        self._changes: list[Change] = []
        self._by_place: dict[str, str] = {}
        self._by_content: dict[str, str] = {}
        self._by_text: dict[tuple[str, str], str] = {}
        """The entries that were there before, by the stem of their name and by their text."""

    def run(self, progress: Callable[[int, int], None] | None) -> Report:
        found = discover(self._path)
        with self._store.editing(patience=PATIENCE):
            for _, entry, _ in shelves.load_all(self._store):
                self._remember(entry)
                for text in (text_digest(entry), *bookkeeping(entry).imported.split()[2:]):
                    self._by_text[_stem(entry.name), text] = entry.name
            for done, item in enumerate(found, 1):
                if isinstance(item, Passed):
                    self._skip(*item)
                else:
                    try:
                        self._import(item)
                    except (ConflictError, FormatError) as error:
                        self._skip(item.file, describe(error))
                if progress:
                    progress(done, len(found))
        return Report(tuple(self._changes))

    def _import(self, found: Found) -> None:
        try:
            entry = parse(disk.read_file(str(found.file), MAX_DOCUMENT_BYTES), "")
        except OSError as error:
            raise FormatError(describe(error)) from None
        if why := retired(entry):
            raise FormatError(why)
        names_itself, files = bool(entry.name), read_files(found, self._skip)
        entry = with_files(attrs.evolve(entry, name=slug(entry.name or found.name)), files)
        place, note = os.path.realpath(found.file), ""
        if found.folder is None:  # In a rule, `paths` is no key of a skill.
            kept = tuple(key for key in bookkeeping(entry).host_keys if key != "paths")
            entry = with_bookkeeping(entry, host_keys=kept)
        if found.folder is None and self._split is not False:
            journal = journals.read_journal(entry.body)
            is_journal = not names_itself and journals.holds_many_lessons(entry, journal.sections)
            if is_journal or (self._split and journal.sections):
                return self._take_apart(found, entry, journal, place)
            note = f"; {OFFER}" if journal.sections and _INSTRUCTIONS.fullmatch(found.name) else ""
        return self._take(found, entry, files, digest(place), note)

    def _take_apart(
        self, found: Found, entry: Entry, journal: journals.Journal, place: str
    ) -> None:
        whole = self._by_place.get(digest(place)) or self._known(entry, {})
        in_use = whole and shelves.shelf_of(self._store, whole) == paths.CANON
        if whole and not self._split and not self._was_split(whole):
            return self._take(found, entry, {}, digest(place), f"; {OFFER}")
        parts = [journals.as_entry(entry, section) for section in journal.sections]
        headings = Counter(section.heading for section in journal.sections)
        for (heading, *_), part in zip(journal.sections, parts, strict=True):
            # A heading that is only a date may stand over several lessons.
            spot = digest(place, heading, part.body if headings[heading] > 1 else "")
            try:
                self._take(found, part, {}, spot)
            except (ConflictError, FormatError) as error:
                self._skip(found.file, f"{heading}: {describe(error)}")
        if journal.preamble and self._split:
            self._take(found, attrs.evolve(entry, body=journal.preamble), {}, digest(place, ""))
        elif journal.preamble:
            self._skip(found.file, "its introduction is no lesson; `import --split` keeps that too")
        if whole and in_use:
            old, first = shelves.find(self._store, whole), parts[0].name
            new, why = (
                lifecycle.quarantined(old.entry, replaced_by=first),
                "it is split into lessons",
            )
            self._changes.append(
                lifecycle.reshelve(
                    self._editor, ChangeAction.REPLACED, why, old, new, to=paths.QUARANTINE
                )
            )
        return None

    def _was_split(self, name: str) -> bool:
        return bool(bookkeeping(shelves.find(self._store, name).entry).replaced_by)

    def _take(self, found: Found, entry: Entry, files: Files, place: str, note: str = "") -> None:
        document = render(entry)
        parse(document, entry.name, stored=True)  # Escaping can take it past a limit.
        content = digest(document, *sorted(files), *(file.data for file in files.values()))
        earlier = self._by_place.get(place)
        if name := self._by_content.get(content) or (not earlier and self._known(entry, files)):
            why = note.removeprefix("; ")
            self._changes.append(Change(action=ChangeAction.UNCHANGED, name=name, why=why))
            return
        if self._trial and entry.status is not Status.QUARANTINED:
            entry = attrs.evolve(entry, status=Status.TRIAL)
            entry = with_bookkeeping(entry, speeds_recovery="", favoured=False)
        entry = with_bookkeeping(entry, imported=f"{place} {content} {text_digest(entry)}")
        old = shelves.find(self._store, earlier) if earlier else None
        if old is None:
            name = unique(entry.name, lambda name: bool(shelves.shelf_of(self._store, name)))
            entry = attrs.evolve(entry, name=name)
        elif old.shelf != paths.CANON:
            raise ConflictError(f"its entry {earlier} is in {old.shelf}")
        elif not bookkeeping(old.entry).imported.endswith(text_digest(old.entry)):
            raise ConflictError(f"both it and its entry {earlier} have changed: merge by hand")
        else:
            entry = attrs.evolve(entry, name=old.entry.name, version=old.entry.version + 1)
        shelf = paths.QUARANTINE if entry.status is Status.QUARANTINED else paths.CANON
        action = ChangeAction.UPDATED if old else ChangeAction.IMPORTED
        why = f"from {found.file}{note}"
        self._changes.append(lifecycle.put(self._editor, action, why, entry, files, shelf, old))
        self._remember(entry)

    def _known(self, entry: Entry, files: Files) -> str | None:
        """The entry of which this is an export, or that an earlier release made of a moved file."""
        if name := self._by_text.get((_stem(entry.name), text_digest(entry))):
            kept = stored_files(self._store, shelves.find(self._store, name))
            # An earlier release did not find the files of a skill that is a loose document.
            if all(path in files and files[path].data == file.data for path, file in kept.items()):
                return name
        return None

    def _remember(self, entry: Entry) -> None:
        if len(digests := bookkeeping(entry).imported.split()) == 3:
            self._by_place[digests[0]] = self._by_content[digests[1]] = entry.name

    def _skip(self, file: Path, why: str) -> None:
        self._changes.append(Change(action=ChangeAction.SKIPPED, name=str(file), why=why))
