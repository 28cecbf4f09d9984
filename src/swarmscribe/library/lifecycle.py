"""Changes of status, and pruning. Each runs inside `store.editing`."""

from collections.abc import Sequence
from contextlib import suppress

import attrs

from .._base.failures import ConflictError, FormatError, NotFoundError, describe
from ..entries.changes import Change, ChangeAction, Report
from ..entries.entry import (
    Entry,
    Status,
    bookkeeping,
    digest,
    evidence_key,
    is_held,
    restored,
    text_digest,
    with_bookkeeping,
)
from ..entries.skill_file import render
from ..store import paths
from .ledger import Editor, Put
from .shelves import Shelved, find, shelf_of


def reshelve(
    editor: Editor,
    action: ChangeAction,
    why: str,
    old: Shelved,
    new: Entry,
    *,
    to: str | None = None,
    moves: list[tuple[str, str]] | None = None,
    retire: Sequence[str] = (),
    **more: object,
) -> Change:
    """Rewrite an entry, on its own shelf or another."""
    shelf, moves = to or old.shelf, moves or []
    if shelf != old.shelf:
        target = f"{shelf}/{new.name}"
        moves = [*moves, (old.folder, target)]
        retire = [*retire, target] if editor.store.exists(target) else retire
    puts = [Put(paths.entry_key(shelf, new.name), render(new), old.data)]
    return editor.commit(action, new.name, why, retire=retire, moves=moves, puts=puts, **more)


def proven(entry: Entry) -> Entry:
    return attrs.evolve(
        with_bookkeeping(entry, proven_for=text_digest(entry)), status=Status.PROVEN
    )


def requested(new: Entry, old: Shelved) -> Entry:
    """A version that awaits approval, which notes what it would replace."""
    return with_bookkeeping(new, patches=text_digest(old.entry), patches_file=digest(old.data))


def held(entry: Entry) -> Entry:
    return with_bookkeeping(entry, held=evidence_key(entry))


def quarantined(entry: Entry) -> Entry:
    entry = with_bookkeeping(entry, was="trusted" if entry.status is Status.TRUSTED else "")
    return attrs.evolve(with_bookkeeping(entry, held=""), status=Status.QUARANTINED)


def quarantine(editor: Editor, name: str, why: str) -> Change:
    old = find(editor.store, name, (paths.CANON, paths.AWAITING))
    request = _request(editor, name) if old.shelf == paths.CANON else None
    retire = [request.key] if request else []
    new = quarantined(old.entry)
    return reshelve(
        editor, ChangeAction.QUARANTINED, why, old, new, to=paths.QUARANTINE, retire=retire
    )


def restore(editor: Editor, name: str, why: str) -> Change:
    if not shelf_of(editor.store, name, (paths.QUARANTINE,)) and (old := _on_hold(editor, name)):
        return reshelve(
            editor, ChangeAction.RESTORED, why, old, with_bookkeeping(old.entry, held="")
        )
    old = find(editor.store, name, (paths.QUARANTINE,))
    if shelf_of(editor.store, name, (paths.CANON,)):
        raise ConflictError(f"canon already has an entry {name!r}: rename one of the two folders")
    status = Status.TRUSTED if bookkeeping(old.entry).was == "trusted" else Status.TRIAL
    new = restored(with_bookkeeping(old.entry, was=""), status)
    return reshelve(editor, ChangeAction.RESTORED, why, old, new, to=paths.CANON)


def pin(editor: Editor, name: str, why: str) -> Change:
    old = find(editor.store, name, (paths.CANON,))
    if old.entry.status is not Status.TRUSTED:
        new = attrs.evolve(with_bookkeeping(old.entry, held=""), status=Status.TRUSTED)
        return reshelve(editor, ChangeAction.PINNED, why, old, new)
    if request := _request(editor, name):
        return editor.commit(ChangeAction.DECLINED, name, why, retire=[request.key])
    return Change(action=ChangeAction.UNCHANGED, name=name, why="it is already trusted")


def approve(editor: Editor, name: str, why: str) -> Change:
    if not shelf_of(editor.store, name, (paths.AWAITING,)) and (old := _on_hold(editor, name)):
        return reshelve(
            editor, ChangeAction.APPROVED, why, old, with_bookkeeping(old.entry, held="")
        )
    waiting = find(editor.store, name, (paths.AWAITING,))
    if not (base := bookkeeping(waiting.entry).patches):
        if other := shelf_of(editor.store, name, (paths.CANON, paths.QUARANTINE)):
            raise ConflictError(f"{other} already has an entry {name!r}: rename one of the two")
        moves = [(waiting.folder, f"{paths.CANON}/{name}")]
        return editor.commit(ChangeAction.APPROVED, name, why, moves=moves)
    old = find(editor.store, name, (paths.CANON,))
    if text_digest(old.entry) != base:
        raise ConflictError(
            f"{name!r} has changed since the model asked for this: undo its request"
        )
    if reason := bookkeeping(waiting.entry).retires:
        return quarantine(editor, name, f"{reason} (approved: {why})")
    new = waiting.entry
    if bookkeeping(new).patches_file not in ("", digest(old.data)):
        # Its text is the same, but it has gained something else, such as a tag or a repeat.
        patched = attrs.evolve(old.entry, description=new.description, body=new.body)
        new = attrs.evolve(patched, version=new.version, status=new.status)
    put = Put(old.key, render(with_bookkeeping(new, patches="", patches_file="")), old.data)
    return editor.commit(ChangeAction.APPROVED, name, why, retire=[waiting.key], puts=[put])


def _request(editor: Editor, name: str) -> Shelved | None:
    """The change to an existing entry that a model has asked for, if one awaits approval."""
    with suppress(FormatError, NotFoundError):
        waiting = find(editor.store, name, (paths.AWAITING,))
        return waiting if bookkeeping(waiting.entry).patches else None
    return None


def _on_hold(editor: Editor, name: str) -> Shelved | None:
    if not shelf_of(editor.store, name, (paths.CANON,)):
        return None
    found = find(editor.store, name, (paths.CANON,))
    return found if is_held(found.entry) else None


def prune(editor: Editor, before: float, *, with_quarantined: bool, disk_is_full: bool) -> Report:
    store = editor.store
    doomed = {
        folder: [key for key, changed in store.listing(folder).items() if changed <= before]
        for folder in (paths.PROCESSED, paths.HISTORY, paths.WAVES)
    }
    if with_quarantined:
        for name in sorted({key.split("/")[1] for key in store.listing(paths.QUARANTINE)}):
            files = store.listing(folder := f"{paths.QUARANTINE}/{name}")
            if files and max(files.values()) <= before:
                doomed[folder] = [*files, *store.listing(f"{paths.CORROBORATIONS}/{name}")]
    doomed = {folder: keys for folder, keys in doomed.items() if keys}
    if disk_is_full:  # The ledger's lines need the room, so here they follow the deletion.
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
