"""Bringing other people's skills into the library. Nothing in them is ever run."""

import os
from collections.abc import Callable
from pathlib import Path

import attrs

from .._base import disk
from .._base.failures import ConflictError, FormatError, describe
from ..entries.changes import Change, ChangeAction, Report
from ..entries.entry import (
    MAX_DOCUMENT_BYTES,
    MAX_REFERENCE_BYTES,
    Entry,
    Status,
    bookkeeping,
    digest,
    text_digest,
    with_bookkeeping,
)
from ..entries.skill_file import parse, render
from ..library import shelves
from ..library.discovery import Found, Passed, attachments, discover, retired
from ..library.ledger import PATIENCE, Editor, Put
from ..library.names import slug, unique
from ..store import paths

MAX_ATTACHMENTS = 1000
MAX_SKILL_BYTES = 64 * 1024 * 1024


class Import:
    """One import. An entry notes digests of the place it came from and of what was there."""

    def __init__(self, editor: Editor, path: Path, status: Status) -> None:
        self._editor, self._store, self._path, self._status = editor, editor.store, path, status
        self._changes: list[Change] = []
        self._by_place: dict[str, str] = {}
        self._by_content: dict[str, str] = {}

    def run(self, progress: Callable[[int, int], None] | None) -> Report:
        found = discover(self._path)
        with self._store.editing(patience=PATIENCE):
            for shelved in shelves.load_all(self._store):
                self._remember(shelved.entry)
            for done, item in enumerate(found, 1):
                if isinstance(item, Passed):
                    self._skip(*item)
                else:
                    self._import(item)
                if progress:
                    progress(done, len(found))
        return Report(tuple(self._changes))

    def _import(self, found: Found) -> None:
        try:
            entry = parse(disk.read_file(str(found.file), MAX_DOCUMENT_BYTES), found.name)
            if why := retired(entry):
                raise FormatError(why)
            files = self._attachments(found)
            entry = attrs.evolve(entry, name=slug(entry.name), status=Status.TRUSTED)
            document = render(entry)
            parse(document, entry.name, stored=True)  # Escaping can take it past a limit.
        except (FormatError, OSError) as error:
            self._skip(found.file, describe(error))
            return
        content = digest(document, *sorted(files), *files.values())
        place = digest(os.path.realpath(found.file))
        try:
            if content in self._by_content or self._is_own_export(entry):
                name = self._by_content.get(content, entry.name)
                self._changes.append(Change(action=ChangeAction.UNCHANGED, name=name))
            else:
                entry = attrs.evolve(entry, status=self._status)
                entry = with_bookkeeping(entry, speeds_recovery="", favoured=False)
                entry = with_bookkeeping(entry, imported=f"{place} {content} {text_digest(entry)}")
                self._store_entry(entry, files, self._by_place.get(place), found)
        except (ConflictError, FormatError) as error:
            self._skip(found.file, describe(error))

    def _is_own_export(self, entry: Entry) -> bool:
        if not (entry.candidates or bookkeeping(entry).imported):
            return False
        if not shelves.shelf_of(self._store, entry.name):
            return False
        return text_digest(shelves.find(self._store, entry.name).entry) == text_digest(entry)

    def _store_entry(
        self, entry: Entry, files: dict[str, bytes], earlier: str | None, found: Found
    ) -> None:
        old_files: dict[str, bytes] = {}
        if earlier is None:
            name = unique(entry.name, lambda name: bool(shelves.shelf_of(self._store, name)))
            entry = attrs.evolve(entry, name=name)
        else:
            old = shelves.find(self._store, earlier)
            if old.shelf != paths.CANON:
                raise ConflictError(f"its entry {earlier} is in {old.shelf}")
            if not bookkeeping(old.entry).imported.endswith(text_digest(old.entry)):
                raise ConflictError(f"both it and its entry {earlier} have changed: merge by hand")
            entry = attrs.evolve(entry, name=earlier, version=old.entry.version + 1)
            for key in self._store.listing(old.folder):
                old_files[key] = self._store.read(key, limit=MAX_REFERENCE_BYTES)
        folder = f"{paths.CANON}/{entry.name}"
        new_files = {f"{folder}/{name}": data for name, data in files.items()}
        new_files[f"{folder}/{paths.SKILL_FILE}"] = render(entry)  # Last, as it makes the entry.
        change = self._editor.commit(
            ChangeAction.UPDATED if earlier else ChangeAction.IMPORTED,
            entry.name,
            f"from {found.file}",
            retire=[key for key in old_files if key not in new_files],
            puts=[
                Put(k, data, old_files.get(k))
                for k, data in new_files.items()
                if data != old_files.get(k)
            ],
        )
        self._changes.append(change)
        self._remember(entry)

    def _attachments(self, found: Found) -> dict[str, bytes]:
        files: dict[str, bytes] = {}
        size = 0
        for item in attachments(found):
            if isinstance(item, Passed):
                self._skip(*item)
                continue
            path = found.file.parent / item
            try:
                files[item] = disk.read_file(str(path), MAX_REFERENCE_BYTES)
            except (FormatError, OSError) as error:
                self._skip(path, describe(error))
                continue
            size += len(files[item])
            if len(files) > MAX_ATTACHMENTS or size > MAX_SKILL_BYTES:
                raise FormatError(
                    f"its folder is past the limit of {MAX_ATTACHMENTS:,} files or "
                    f"{MAX_SKILL_BYTES:,} bytes"
                )
        return files

    def _remember(self, entry: Entry) -> None:
        if len(digests := bookkeeping(entry).imported.split()) == 3:
            self._by_place[digests[0]] = self._by_content[digests[1]] = entry.name

    def _skip(self, file: Path, why: str) -> None:
        self._changes.append(Change(action=ChangeAction.SKIPPED, name=str(file), why=why))
