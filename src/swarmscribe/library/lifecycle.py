"""Changes of status, and pruning. Whatever takes an `Editor` runs inside `ledger.editing`."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import attrs

from .._base.failures import ConflictError, FormatError, NotFoundError, describe
from .._base.text import digest
from ..entries.changes import Change, ChangeAction, Report
from ..entries.entry import (
    MAX_REFERENCE_BYTES,
    Entry,
    Status,
    bookkeeping,
    evidence_key,
    is_held,
    restored,
    text_digest,
    with_bookkeeping,
)
from ..entries.skill_file import render
from ..store import paths
from .discovery import Files, documents
from .ledger import Editor, Put
from .shelves import Shelved, find, shelf_of
from .succession import amended, citing, repeated, superseding, with_text_of

# What an entry is after a change of status.


def proven(entry: Entry) -> Entry:
    return attrs.evolve(
        with_bookkeeping(entry, proven_for=text_digest(entry)), status=Status.PROVEN
    )


def requested(new: Entry, old: Shelved) -> Entry:
    """`new` as a change that awaits approval, with the digests of the version it would replace."""
    return with_bookkeeping(new, patches=text_digest(old.entry), patches_file=digest(old.data))


def held(entry: Entry) -> Entry:
    return with_bookkeeping(entry, held=evidence_key(entry))


def quarantined(
    entry: Entry, *, replaced_by: str = "", folded_into: str = "", harms: bool = False
) -> Entry:
    was = "trusted" if entry.status is Status.TRUSTED else ""
    entry = with_bookkeeping(_decided(entry), was=was, held="", harms=harms, lapsed=False)
    entry = with_bookkeeping(entry, replaced_by=replaced_by, folded_into=folded_into)
    return attrs.evolve(entry, status=Status.QUARANTINED)


def released(entry: Entry) -> Entry:
    """A quarantined entry as it is when it comes back."""
    status = Status.TRUSTED if bookkeeping(entry).was == "trusted" else Status.TRIAL
    cleared = with_bookkeeping(entry, was="", replaced_by="", folded_into="", harms=False)
    return restored(cleared, status)


def _decided(entry: Entry) -> Entry:
    return with_bookkeeping(
        entry, waits="", replaces=(), patches="", patches_file="", is_whole=False
    )


# Writing entries to their shelves.


class Reshelving(NamedTuple):
    """An entry as it is stored, and what it is to become."""

    old: Shelved
    new: Entry
    shelf: str


def reshelve(
    editor: Editor,
    action: ChangeAction,
    why: str,
    old: Shelved,
    new: Entry,
    *,
    to: str | None = None,
    moves: Sequence[tuple[str, str]] = (),
    also: Sequence[Reshelving] = (),
    **more: object,
) -> Change:
    """Rewrite an entry, and move it if `to` is given. `also` changes others in the same commit."""
    moves, retire, puts = list(moves), [], []
    for before, after, shelf in (Reshelving(old, new, to or old.shelf), *also):
        if shelf != before.shelf:
            moves.append((before.folder, f"{shelf}/{after.name}"))
            retire += _displaced(editor, before, shelf)
        puts.append(Put(paths.entry_key(shelf, after.name), render(after), before.data))
    return editor.commit(action, new.name, why, retire=retire, moves=moves, puts=puts, **more)


def put(
    editor: Editor,
    action: ChangeAction,
    why: str,
    entry: Entry,
    files: Files,
    shelf: str,
    old: Shelved | None,
) -> Change:
    """Store an entry with all its files, in place of `old` and its files."""
    store, folder = editor.store, f"{shelf}/{entry.name}"
    new, before, retire, moves = documents(folder, render(entry), files), {}, [], []
    if old is not None:
        for key in store.listing(old.folder):
            if (moved := folder + key.removeprefix(old.folder)) in new:
                before[moved] = store.read(key, limit=MAX_REFERENCE_BYTES)
            else:
                retire.append(key)
        before[paths.entry_key(shelf, entry.name)] = old.data
        if old.shelf != shelf:
            moves.append((old.folder, folder))
            retire += _displaced(editor, old, shelf)
    puts = [Put(key, data, before.get(key)) for key, data in new.items() if data != before.get(key)]
    return editor.commit(action, entry.name, why, retire=retire, moves=moves, puts=puts)


def _displaced(editor: Editor, old: Shelved, shelf: str) -> list[str]:
    """The folders that go to `history/` when an entry moves to another shelf.

    These are any folder at the destination and, if the entry leaves canon, a waiting change to it.
    """
    name = old.entry.name
    request = _request(editor, name) if old.shelf == paths.CANON else None
    folders = [request.folder] if request else []
    if editor.store.exists(target := f"{shelf}/{name}"):
        folders.append(target)
    return folders


def folding(old: Shelved, into: Shelved) -> tuple[Reshelving, Reshelving]:
    """The two steps by which one entry is retired, and another gains its text and sources."""
    if old.entry.name == into.entry.name:
        raise ConflictError(f"{old.entry.name!r} cannot be folded into itself")
    gained = citing(repeated(into.entry, old.entry, old.entry.tags), old.entry)
    if old.shelf == paths.CANON or into.shelf == paths.AWAITING:  # No unapproved text goes live.
        gained = with_text_of(gained, old.entry)
    retired = quarantined(old.entry, folded_into=into.entry.name)
    return Reshelving(old, retired, paths.QUARANTINE), Reshelving(into, gained, into.shelf)


# The changes that a person or a trial asks for.


def quarantine(editor: Editor, name: str, why: str, *, harms: bool = False) -> Change:
    old = find(editor.store, name, (paths.CANON, paths.AWAITING))
    new = quarantined(old.entry, harms=harms)
    return reshelve(editor, ChangeAction.QUARANTINED, why, old, new, to=paths.QUARANTINE)


def fold(editor: Editor, name: str, why: str, into: str) -> Change:
    old, target = (find(editor.store, n, (paths.CANON, paths.AWAITING)) for n in (name, into))
    retiring, gaining = folding(old, target)
    why = f"folded into {into}: {why}"
    return reshelve(
        editor, ChangeAction.FOLDED, why, old, retiring.new, to=retiring.shelf, also=[gaining]
    )


def decline(editor: Editor, name: str, why: str) -> Change:
    """Drop the change to an entry that awaits approval, and leave the entry as it is."""
    if not (request := _request(editor, name)):
        raise NotFoundError(f"no change to {name!r} awaits approval")
    return editor.commit(ChangeAction.DECLINED, name, why, retire=[request.folder])


def restore(editor: Editor, name: str, why: str) -> Change:
    if change := _end_hold(editor, ChangeAction.RESTORED, name, why, unless_in=paths.QUARANTINE):
        return change
    old = find(editor.store, name, (paths.QUARANTINE,))
    if shelf_of(editor.store, name, (paths.CANON,)):
        raise ConflictError(f"canon already has an entry {name!r}: rename one of the two folders")
    return reshelve(editor, ChangeAction.RESTORED, why, old, released(old.entry), to=paths.CANON)


def pin(editor: Editor, name: str, why: str) -> Change:
    old = find(editor.store, name, (paths.CANON,))
    if old.entry.status is not Status.TRUSTED:
        new = attrs.evolve(with_bookkeeping(old.entry, held=""), status=Status.TRUSTED)
        return reshelve(editor, ChangeAction.PINNED, why, old, new)
    if _request(editor, name):
        return decline(editor, name, why)
    return Change(action=ChangeAction.UNCHANGED, name=name, why="it is already trusted")


def approve(editor: Editor, name: str, why: str) -> Change:
    if change := _end_hold(editor, ChangeAction.APPROVED, name, why, unless_in=paths.AWAITING):
        return change
    waiting = find(editor.store, name, (paths.AWAITING,))
    if not (base := bookkeeping(waiting.entry).patches):
        if other := shelf_of(editor.store, name, (paths.CANON, paths.QUARANTINE)):
            raise ConflictError(f"{other} already has an entry {name!r}: rename one of the two")
        return _let_in(editor, waiting, why)
    if bookkeeping(waiting.entry).is_whole:
        return _swap_in(editor, waiting, why)
    old = find(editor.store, name, (paths.CANON,))
    if text_digest(old.entry) != base:
        raise ConflictError(
            f"{name!r} has changed since the model asked for this: undo its request"
        )
    if reason := bookkeeping(waiting.entry).retires:
        return quarantine(editor, name, f"{reason} (approved: {why})")
    new = waiting.entry
    if bookkeeping(new).patches_file not in ("", digest(old.data)):
        new = amended(old.entry, new)
    puts = [Put(old.key, render(_decided(new)), old.data)]
    return editor.commit(ChangeAction.APPROVED, name, why, retire=[waiting.key], puts=puts)


def _swap_in(editor: Editor, waiting: Shelved, why: str) -> Change:
    """Put a team's version, with its files, in the place of the library's own."""
    name = waiting.entry.name
    old = find(editor.store, name, (paths.CANON, paths.QUARANTINE))
    if text_digest(old.entry) != bookkeeping(waiting.entry).patches:
        raise ConflictError(f"{name!r} has changed since this version came: sync again")
    new = superseding(old.entry, _decided(waiting.entry))
    return editor.commit(
        ChangeAction.APPROVED,
        name,
        why,
        retire=[old.folder],
        moves=[(waiting.folder, f"{paths.CANON}/{name}")],
        puts=[Put(paths.entry_key(paths.CANON, name), render(new), waiting.data)],
    )


def _let_in(editor: Editor, waiting: Shelved, why: str) -> Change:
    """Move a new entry to canon, and retire the entries that it replaces."""
    name, new, retiring = waiting.entry.name, _decided(waiting.entry), []
    if new == waiting.entry:
        moves = [(waiting.folder, f"{paths.CANON}/{name}")]
        return editor.commit(ChangeAction.APPROVED, name, why, moves=moves)
    for earlier in bookkeeping(waiting.entry).replaces:
        if shelf_of(editor.store, earlier, (paths.CANON, paths.AWAITING)):
            old = find(editor.store, earlier, (paths.CANON, paths.AWAITING))
            retiring.append(
                Reshelving(old, quarantined(old.entry, replaced_by=name), paths.QUARANTINE)
            )
            why += f"; {earlier} is replaced by {name}"
    return reshelve(editor, ChangeAction.APPROVED, why, waiting, new, to=paths.CANON, also=retiring)


def _request(editor: Editor, name: str) -> Shelved | None:
    """The change to an existing entry that awaits approval, from a model or a sync."""
    with suppress(FormatError, NotFoundError):
        waiting = find(editor.store, name, (paths.AWAITING,))
        return waiting if bookkeeping(waiting.entry).patches else None
    return None


def _end_hold(
    editor: Editor, action: ChangeAction, name: str, why: str, *, unless_in: str
) -> Change | None:
    """Release an entry that is on hold, unless the name also means one on the other shelf."""
    if shelf_of(editor.store, name, (unless_in, paths.CANON)) == paths.CANON:
        old = find(editor.store, name, (paths.CANON,))
        if is_held(old.entry):
            return reshelve(editor, action, why, old, with_bookkeeping(old.entry, held=""))
    return None


def prune(editor: Editor, before: float, *, with_quarantined: bool, disk_is_full: bool) -> Report:
    store = editor.store
    doomed = {
        folder: [key for key, changed in store.listing(folder).items() if changed <= before]
        for folder in (paths.PROCESSED, paths.HISTORY, paths.WAVES)
    }
    lasting = f"{paths.OVERRULED}/{paths.BY_COUNTS}"
    doomed[paths.HISTORY] = [key for key in doomed[paths.HISTORY] if not key.startswith(lasting)]
    if with_quarantined:
        for name in sorted({key.split("/")[1] for key in store.listing(paths.QUARANTINE)}):
            files = store.listing(folder := f"{paths.QUARANTINE}/{name}")
            if files and max(files.values()) <= before:
                doomed[folder] = [*files, *store.listing(f"{paths.CORROBORATIONS}/{name}")]
    doomed = {folder: keys for folder, keys in doomed.items() if keys}
    if disk_is_full:  # Delete first, to make room for the ledger's lines.
        store.delete(key for keys in doomed.values() for key in keys)
    changes = []
    for folder, keys in doomed.items():
        why = f"deleted {len(keys)} files"
        try:
            changes.append(editor.commit(ChangeAction.PRUNED, folder, why))
        except OSError as error:
            if not disk_is_full:
                raise
            why += f", but could not write that in the ledger: {describe(error)}"
            changes.append(Change(action=ChangeAction.PRUNED, name=folder, why=why))
        if not (editor.dry_run or disk_is_full):
            store.delete(keys)
    return Report(tuple(changes))
