"""Bringing other people's skills into the library. Nothing in them is ever run."""

import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import attrs

from .._base import disk
from .._base.failures import ConflictError, FormatError, describe
from .._base.text import digest, lazy
from ..entries.changes import Change, ChangeAction, Report
from ..entries.entry import (
    MAX_DOCUMENT_BYTES,
    PREFIX,
    Entry,
    Status,
    bookkeeping,
    text_digest,
    with_bookkeeping,
)
from ..entries.skill_file import parse, render
from ..library import lifecycle, shelves
from ..library.discovery import (
    Files,
    Found,
    Passed,
    discover,
    read_files,
    retired,
    stored_files,
    with_files,
)
from ..library.ledger import PATIENCE, Editor
from ..library.shelves import slug, unique
from ..library.succession import written_at
from ..store import paths
from . import journals

_INSTRUCTIONS = lazy(r"(?i)(?:agents|claude|gemini|copilot-instructions)(?:\.\w+)?")
OFFER = "`import --split` makes an entry of each of its sections"
SPLIT = "`import --whole` makes one entry of the file"
_INDEX = "it only lists other notes, which an import of its folder takes"
_INTRODUCTION = "its introduction is no lesson; `import --split` keeps that too"


class _SourceFile(NamedTuple):
    file: Path
    place: str
    """The digest by which a later import knows this file, or this section of it."""
    is_ours: bool
    """Whether it is one of our exports, and so says what its status is."""
    note: str = ""
    journal: str = ""
    """For a section: the place of its file."""


def _place(file: Path) -> str:
    return digest(os.path.realpath(file))


def _is_beside(file: Path, note: str) -> bool:
    """Whether a file's link leads to a note. Some write the link from the folder above."""
    return any(os.path.isfile(folder / note) for folder in file.parents[:2])


def _updated(old: shelves.Shelved, new: Entry, *, keeps_status: bool) -> Entry:
    """The next version of an entry whose source file has changed.

    With `keeps_status`, the entry keeps its status and verdicts if its text is still the same.
    """
    name, kept = old.entry.name, bookkeeping(old.entry)
    if old.shelf != paths.CANON:
        raise ConflictError(f"its entry {name} is in {old.shelf}")
    if not kept.imported.endswith(text_digest(old.entry)):
        raise ConflictError(f"both it and its entry {name} have changed: merge by hand")
    if keeps_status and text_digest(new) == text_digest(old.entry):
        standing = ("restores", "proven_for", "speeds_recovery", "favoured", "held")
        new = with_bookkeeping(new, **{field: getattr(kept, field) for field in standing})
        new = attrs.evolve(new, status=old.entry.status)
    return attrs.evolve(new, name=name, version=old.entry.version + 1)


def _stem(name: str) -> str:
    """A name without the suffixes that an import may have added, such as `-2` or `-prompt`."""
    return re.sub(r"(?:-(?:instructions|prompt|chatmode|agent))?(?:-\d+)?$", "", slug(name))


class Import:
    """One import. Each entry records digests of its source, by which later imports know it.

    Args:
        editor: Commits the changes.
        path: The file or folder to import.
        trial: Whether every entry is put on trial.
        split: Whether a loose file is split into its sections. With None, only a journal is.
    """

    def __init__(self, editor: Editor, path: Path, *, trial: bool, split: bool | None) -> None:
        self._editor, self._store, self._path = editor, editor.store, path
        self._trial, self._split = trial, split
        self._started = time.time_ns() // 1000
        self._changes: list[Change] = []
        self._by_place: dict[str, str] = {}
        self._by_content: dict[str, str] = {}
        self._parts: dict[str, list[str]] = {}
        """The entries that earlier imports made of each journal, by its place."""
        self._by_text: dict[tuple[str, str], str] = {}
        """The entries that were there before, by the stem of their name and by their text."""

    def run(self, progress: Callable[[int, int], None] | None) -> Report:
        found = discover(self._path)
        with self._store.editing(patience=PATIENCE):
            for _, entry, _ in shelves.load_all(self._store):
                self._remember(entry)
                self._parts.setdefault(bookkeeping(entry).part_of, []).append(entry.name)
                for text in (text_digest(entry), *bookkeeping(entry).imported.split()[2:]):
                    self._by_text[_stem(entry.name), text] = entry.name
            for done, item in enumerate(found, 1):
                if isinstance(item, Passed):
                    self._pass_over(*item)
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
            data = disk.read_file(str(found.file), MAX_DOCUMENT_BYTES)
        except OSError as error:
            raise FormatError(describe(error)) from None
        if why := retired(entry := parse(data, "")):
            raise FormatError(why)
        names_itself, files = bool(entry.name), read_files(found, self._skip)
        entry = with_files(attrs.evolve(entry, name=slug(entry.name or found.name)), files)
        source = _SourceFile(found.file, _place(found.file), f"{PREFIX}status".encode() in data)
        if found.folder is not None:
            self._take(source, entry, files)
            return
        kept = tuple(key for key in bookkeeping(entry).host_keys if key != "paths")
        entry = with_bookkeeping(entry, host_keys=kept)  # A rule's `paths` is no key of a skill.
        if self._split is not False and not names_itself:
            rest = journals.without_index(entry.body, found.name, partial(_is_beside, found.file))
            if not rest and entry.body:
                self._pass_over(found.file, _INDEX)
                return
            if rest != entry.body:
                self._skip(found.file, "its links to other notes are left out")
                entry = attrs.evolve(
                    parse(rest.encode(), entry.name), _bookkeeping=bookkeeping(entry)
                )
        journal = journals.read_journal(entry.body)
        is_journal = not names_itself and journals.holds_many_lessons(entry, journal)
        whole = self._by_place.get(source.place) or self._known(entry, {})
        parts = self._in_use(self._parts.get(source.place, []))
        # Unless a person says otherwise, a file stays as an earlier import has left it.
        split = bool(parts or (is_journal and not whole)) if self._split is None else self._split
        if split and journal.sections:
            self._replace(self._in_use([whole]), self._take_apart(source, entry, journal))
            return
        is_worth_it = is_journal or (journal.sections and _INSTRUCTIONS.fullmatch(found.name))
        note = OFFER if is_worth_it and self._split is None else ""
        self._replace(
            parts, [self._take(source._replace(note=note), journals.described(entry, journal), {})]
        )

    def _take_apart(
        self, source: _SourceFile, whole: Entry, journal: journals.Journal
    ) -> list[str]:
        """Import each section of a journal as an entry, and return the entries' names."""
        earlier = [shelves.find(self._store, n).entry for n in self._parts.get(source.place, [])]
        parts = {s.text: s for s in journal.sections}.values()  # A section may be there twice.
        headings = Counter(section.heading for section in parts)
        # A heading that is only a date may stand over several lessons.
        places = {
            digest(source.place, s.heading, s.text if headings[s.heading] > 1 else ""): (
                journals.as_entry(whole, s)
            )
            for s in parts
        }
        if journal.preamble and self._split:
            places[digest(source.place, "")] = attrs.evolve(whole, body=journal.preamble)
        elif journal.preamble and not any(old.body == journal.preamble for old in earlier):
            self._skip(source.file, _INTRODUCTION)
        bodies = {journal.preamble, *(part.body for part in places.values())}
        placed = set(map(self._by_place.get, places))
        gone = {e.name: e.body for e in earlier if e.name not in placed and e.body not in bodies}
        names = []
        for place, part in places.items():
            for renamed in [n for n in gone if journals.say_the_same(gone[n], part.body)][:1]:
                self._by_place.setdefault(place, renamed)
                del gone[renamed]
            try:
                spot = source._replace(place=place, note=SPLIT, journal=source.place)
                names.append(self._take(spot, part, {}))
            except (ConflictError, FormatError) as error:
                self._skip(source.file, describe(error))
        for name in self._in_use(gone):
            self._skip(source.file, f"the section of {name} is gone: quarantine it if it is wrong")
        return names

    def _replace(self, old: list[str], new: list[str]) -> None:
        """Retire a file's old entries when a person switches it between split and whole."""
        if not (old := [name for name in old if new and name not in new]):
            return
        why = "its file is imported in another form"
        for found in (shelves.find(self._store, name) for name in new):
            if found.shelf == paths.QUARANTINE and bookkeeping(found.entry).replaced_by in old:
                self._changes.append(lifecycle.restore(self._editor, found.entry.name, why))
        for found in (shelves.find(self._store, name) for name in old):
            entry = lifecycle.quarantined(found.entry, replaced_by=new[0])
            step = (self._editor, ChangeAction.REPLACED, why, found, entry)
            self._changes.append(lifecycle.reshelve(*step, to=paths.QUARANTINE))

    def _in_use(self, names: Iterable[str | None]) -> list[str]:
        return [n for n in names if n and shelves.shelf_of(self._store, n) == paths.CANON]

    def _take(self, source: _SourceFile, entry: Entry, files: Files) -> str:
        """Store an entry, unless the library has it. Returns its name there."""
        document = render(entry)
        parse(document, entry.name, stored=True)  # Escaping can take it past a limit.
        content = digest(document, *sorted(files), *(file.data for file in files.values()))
        earlier = self._by_place.get(source.place)
        if name := self._by_content.get(content) or (not earlier and self._known(entry, files)):
            self._changes.append(Change(action=ChangeAction.UNCHANGED, name=name, why=source.note))
            return name
        old = shelves.find(self._store, earlier) if earlier else None
        if old is None:
            name = unique(entry.name, lambda name: bool(shelves.shelf_of(self._store, name)))
            entry = attrs.evolve(entry, name=name)
        else:
            entry = _updated(old, entry, keeps_status=not source.is_ours)
        if self._trial and entry.status is not Status.QUARANTINED:
            entry = attrs.evolve(entry, status=Status.TRIAL)
            entry = with_bookkeeping(entry, speeds_recovery="", favoured=False)
        imported = f"{source.place} {content} {text_digest(entry)}"
        written = written_at(entry) or self._started
        entry = with_bookkeeping(entry, imported=imported, part_of=source.journal, written=written)
        shelf = paths.QUARANTINE if entry.status is Status.QUARANTINED else paths.CANON
        action = ChangeAction.UPDATED if old else ChangeAction.IMPORTED
        why = "; ".join(filter(None, (f"from {source.file}", source.note)))
        self._changes.append(lifecycle.put(self._editor, action, why, entry, files, shelf, old))
        self._remember(entry)
        return entry.name

    def _pass_over(self, file: Path, why: str) -> None:
        """Report what is not imported, with any entries that an earlier import made of it."""
        inside = (file / name for name, _ in disk.walk(str(file)) if name.endswith(".md"))
        places = map(_place, chain([file], inside)) if self._by_place else ()
        made = (n for p in places for n in (self._by_place.get(p), *self._parts.get(p, ())))
        with suppress(OSError):  # It may be passed over because it cannot be listed.
            if names := ", ".join(self._in_use(made)):
                why += f"; an earlier import made {names} of it, which you may quarantine"
        self._skip(file, why)

    def _known(self, entry: Entry, files: Files) -> str | None:
        """The name of an existing entry with this text and a similar name, if there is one.

        The file may be an export of that entry, or may have moved since an earlier import.
        """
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
