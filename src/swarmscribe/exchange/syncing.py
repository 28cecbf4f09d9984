"""Reconciling a library with a folder that a team shares through git.

A sync compares each entry with its folder, and with the state that both last had. `Sync` decides
what each side gets, `Intake` changes the library, and the functions at the end change the folder.
"""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from pathlib import Path

import attrs

from .._base import disk
from .._base.failures import ConflictError, FormatError, describe
from .._base.redaction import redact
from .._base.text import digest, lazy
from ..entries.changes import Change, ChangeAction, Report
from ..entries.entry import (
    MAX_DOCUMENT_BYTES,
    PREFIX,
    Entry,
    Grounds,
    Status,
    bookkeeping,
    full_text,
    is_held,
    stands,
    text_digest,
    with_bookkeeping,
)
from ..entries.skill_file import parse
from ..library import lifecycle, shelves
from ..library.discovery import File, Files, Found, discover, read_files, stored_files
from ..library.ledger import Editor
from ..library.shelves import Shelved, quotes_a_credential, slug
from ..library.succession import superseding
from ..store import paths
from . import versions
from .history import Agreement, FolderHistory, MergeBases, SyncLog, folder_key
from .versions import (
    MergeResult,
    SharedState,
    SyncSide,
    Trust,
    Version,
    masks_a_credential,
    merge,
    trust_of,
    with_trust,
)

_BOTH = "it was changed both here and in the folder"
_UNMERGED = "git has not finished merging it: resolve that, and sync again"
_MISSING = "its folder is missing: commit the deletion to retire it, or use `git restore`"
_SPARSE = "this sparse checkout leaves its files out: run `git sparse-checkout add {}`"
_SHALLOW = (
    "its folder is missing, and this shallow clone cannot show whether it was deleted: run "
    "`git fetch --unshallow` and sync again, or quarantine it"
)
_LEAKS = "it holds a credential, and your library no longer has this name: delete its folder"
_CHOOSE = f"{_BOTH}: `approve` takes the folder's version, and `review` can edit or decline it"
_MASKS = "it would put a mask over one of your credentials"

_TEMPORARY = ".swarmscribe-sync."
_STATUS_KEYS = "status|status-for|verdict|speeds-recovery|replaced-by|folded-into|standing"
_STATUS_LINE = lazy(rf"(?m)^[ \t]+({PREFIX}(?:{_STATUS_KEYS}):[^\r\n]*)\r?\n".encode())
_FRONTMATTER = lazy(rb"(?ms)\A((?:\xef\xbb\xbf)?)(?:(\s*---[ \t]*\r?\n)(.*?)^(?=---|\.\.\.))?")
_METADATA = lazy(rb"(?m)^metadata:[ \t]*(?:#[^\n]*)?\r?\n(?=(?:[ \t]*(?:#[^\n]*)?\r?\n)*([ \t]*))")


class Sync:
    """One sync with the shared folder whose real path is `path`. Use it inside `store.editing`."""

    def __init__(self, intake: "Intake", path: Path) -> None:
        self._intake, self._store, self._path = intake, intake.editor.store, path
        self._syncs = SyncLog(self._store, folder_key(path))
        self._history = FolderHistory(path, self._syncs.last.tips)
        self._bases = MergeBases(self._history, self._syncs, checkout=digest(str(path)))
        self._entries: dict[str, Shelved] = {}
        self._requests: dict[str, Shelved] = {}
        """The versions that an earlier sync has left for approval."""
        self._changes: list[Change] = []
        self._unsettled: set[str] = set()

    def run(self) -> Report:
        _remove_leftovers(self._path, self._history.git_folder)
        self._read_library()
        shared = self._read_folder()
        names = (self._entries.keys() | shared.keys()) - self._unsettled
        # Retirements go first, so that a new lesson is not held up by the one that it replaces.
        retired = {n for n in names if n not in shared or shared[n].entry.status == "quarantined"}
        for name in (*sorted(retired), *sorted(names - retired)):
            try:
                self._reconcile(name, self._entries.get(name), shared.get(name))
            except (ConflictError, FormatError, OSError) as error:
                self._leave(name, error)
        history, unsettled = self._history, tuple(sorted({*self._unsettled, *self._requests}))
        self._syncs.save(self._bases.checkout, history.head, history.tips(), unsettled)
        return Report(tuple(self._changes))

    def _read_library(self) -> None:
        unreadable: dict[str, str] = {}
        for found in shelves.load_all(self._store, problems=unreadable):
            name, kept = slug(found.entry.name), bookkeeping(found.entry)
            if found.shelf == paths.AWAITING and kept.patches:
                self._requests |= {name: found} if kept.is_whole else {}
            elif self._entries.setdefault(name, found) is not found:
                self._leave(name, FormatError("two entries have this name: rename one of them"))
        for name, why in unreadable.items():
            self._leave(slug(name), FormatError(why))

    def _read_folder(self) -> dict[str, Version]:
        (names, misplaced), history, shared = _survey(self._path), self._history, {}
        for file in misplaced:
            why = "an entry is NAME/SKILL.md, with a NAME of lower-case words and hyphens"
            self._note(ChangeAction.SKIPPED, str(file), why)
        for name in sorted(names | history.unmerged | history.committed):
            try:
                if name in history.unmerged:
                    raise ConflictError(_UNMERGED)
                if name in history.left_out:
                    raise FormatError(_SPARSE.format(folder_key(self._path)))
                if name in names:
                    shared[name] = load_version(_place_of(self._path, name))
                elif name == slug(name) and not (self._path / name).is_symlink():
                    raise FormatError(_MISSING)
            except (ConflictError, FormatError, OSError) as error:
                self._leave(name, error)
        return shared

    def _reconcile(self, name: str, old: Shelved | None, theirs: Version | None) -> None:
        agreed = self._syncs.agreement(name)
        if agreed.asked and name not in self._requests:  # A person has approved or declined it.
            self._syncs.note(name, agreed := Agreement(agreed.asked, agreed.stamp))
        if not agreed.asked:  # An `undo` has brought back a request that was decided.
            self._withdraw(name)
        if old is None:
            if theirs and theirs.leaks and agreed.state:  # `tidy` has renamed it.
                raise FormatError(_LEAKS)
            if theirs and self._is_wanted(name, theirs, agreed):
                self._changes.append(self._intake.add(theirs))
                self._agree(name, theirs.state, theirs.stamp)
        elif theirs is None:
            self._without_folder(name, old, agreed)
        else:
            self._merge(name, old, theirs, agreed)

    def _outgoing(self, old: Shelved) -> Version:
        """An entry as another library would read it from the folder."""
        version = versions.travelling(old.entry, stored_files(self._store, old))
        return versions.read(version.entry.name, versions.written(version), version.files)

    def _is_wanted(self, name: str, theirs: Version, agreed: Agreement) -> bool:
        """Whether to take in an entry that the library lacks. It may have been pruned here."""
        if theirs.state == agreed.state:
            return theirs.state.trust is not Trust.RETIRED
        return self._bases.of(name, None, theirs) != theirs.state

    def _merged(self, name: str, old: Shelved, ours: Version, theirs: Version) -> MergeResult:
        if self._would_retire_both(name, ours, theirs):
            return MergeResult(SyncSide.LIBRARY, ours.state.trust)
        base = self._bases.of(name, ours.state, theirs)
        # Version 0.1 made our own exports trusted on import, which was no person's decision.
        is_copy = old.entry.candidates and bookkeeping(old.entry).imported
        if base is None and ours.state.content == theirs.state.content and not is_copy:
            base = SharedState(ours.state.content, Trust.TRIAL)
        # If both sides were retired with different texts, the file holds a teammate's text. After a
        # visit to an older branch it looks merely old, and must not be overwritten.
        are_retired = ours.state.trust is theirs.state.trust is Trust.RETIRED
        if are_retired and base == theirs.state != self._syncs.agreement(name).state:
            base = None
        return merge(base, ours.state, theirs.state)

    def _without_folder(self, name: str, old: Shelved, agreed: Agreement) -> None:
        if base := self._bases.before_deletion(name):
            self._withdraw(name)
            if old.shelf != paths.QUARANTINE:
                if base != self._outgoing(old).state:
                    why = "it was changed here and its folder was deleted; `restore` brings it back"
                    self._note(ChangeAction.CONFLICT, name, why)
                self._changes.append(self._intake.retire_deleted(old))
            retired = base._replace(trust=Trust.RETIRED)
            self._syncs.note(name, Agreement(retired, agreed.stamp, is_deleted=True))
        # A retired entry gets no new file, so that quarantining a lesson never publishes it.
        elif old.shelf != paths.QUARANTINE and _may_go_out(old):
            if self._bases.may_hide_deletion(name):
                raise FormatError(_SHALLOW)
            ours = self._outgoing(old)
            is_known = agreed.state and agreed.state.content == ours.state.content
            new = attrs.evolve(ours, stamp=agreed.stamp if is_known else ours.state.content)
            self._send(old, new, None)
            self._agree(name, new.state, new.stamp)

    def _merge(self, name: str, old: Shelved, theirs: Version, agreed: Agreement) -> None:
        ours = self._outgoing(old)
        if ours.state == theirs.state:
            # The team may have taken back a change that waits. An older branch never had it.
            if agreed.asked and agreed.asked in chain([ours.state], self._history.states(name)):
                self._withdraw(name)
            if theirs.leaks and _was_redacted_here(old):
                new = attrs.evolve(theirs, stamp=theirs.state.content)
                self._send(old, new, theirs)
                return self._agree(name, new.state, new.stamp)
            self._share_standing(old, theirs)
            return self._agree(name, theirs.state, theirs.stamp)
        if request := self._current_request(name, old, theirs):
            if (why := bookkeeping(request.entry).waits).startswith(_BOTH):
                return self._note(ChangeAction.CONFLICT, name, why)
            return self._note(ChangeAction.UNCHANGED, name, "a change to it awaits approval")
        side, trust, is_disputed = merged = self._merged(name, old, ours, theirs)
        is_retired = trust is Trust.RETIRED
        if side is None and not is_retired:
            return self._dispute(name, old, theirs)
        is_news = side is SyncSide.FOLDER or trust != ours.state.trust
        if is_news and not self._take(name, old, theirs, merged):
            return None
        if is_disputed and max(ours.state.trust, theirs.state.trust) is not Trust.RETIRED:
            self._note(ChangeAction.CONFLICT, name, f"{_BOTH}, and is now {trust.status}")
        if (new := _merged_file(ours, theirs, merged)).state != theirs.state:
            if not (is_retired or _may_go_out(old)):
                return None
            self._send(old, new, theirs)
        kept = self._outgoing(shelves.find(self._store, old.entry.name)) if is_news else ours
        return self._agree(
            name, new.state, new.stamp, is_apart=is_retired and kept.state != new.state
        )

    def _share_standing(self, old: Shelved, theirs: Version) -> None:
        """Give two copies that otherwise agree the later decision on whether the entry stands."""
        here, there = (bookkeeping(one.entry).standing for one in (old, theirs))
        if here == there or old.shelf != paths.CANON:
            self._note(ChangeAction.UNCHANGED, theirs.entry.name)
        elif here > there:
            entry = with_bookkeeping(theirs.entry, standing=here)
            self._send(old, attrs.evolve(theirs, entry=entry), theirs)
        else:
            self._changes.append(self._intake.take_standing(old, there))

    def _take(self, name: str, old: Shelved, theirs: Version, merged: MergeResult) -> bool:
        """Change the library's entry. False if that waits for a person."""
        self._withdraw(name)
        change = self._intake.update(
            old, theirs, merged.trust, with_text=merged.text is SyncSide.FOLDER
        )
        self._changes.append(change)
        if waits := change.action is ChangeAction.AWAITING and old.shelf != paths.AWAITING:
            self._asked(name, theirs)
        return not waits

    def _would_retire_both(self, name: str, ours: Version, theirs: Version) -> bool:
        """Whether taking the folder's retirement would leave neither of two repeats in use.

        That happens if two people fold the repeats into each other. The first by name then stays.
        """
        kept = bookkeeping(theirs.entry)
        other = self._entries.get(successor := kept.folded_into or kept.replaced_by)
        if other is None or Trust.RETIRED is ours.state.trust or successor < name:
            return False
        back = bookkeeping(other.entry)
        return other.shelf == paths.QUARANTINE and name in (back.folded_into, back.replaced_by)

    def _dispute(self, name: str, old: Shelved, theirs: Version) -> None:
        if old.shelf == paths.AWAITING:
            raise ConflictError("another text of it awaits approval here: decide on that first")
        self._withdraw(name)
        trust = max(theirs.state.trust, Trust.TRIAL)
        entry, files = versions.replacing(theirs, old.entry, stored_files(self._store, old))
        entry, intake = with_trust(entry, trust), self._intake
        why = "; ".join(filter(None, (_CHOOSE, intake.screen(entry, theirs.files))))
        self._changes.append(intake.ask(old, entry, files, why, ChangeAction.CONFLICT))
        self._asked(name, theirs)

    def _current_request(self, name: str, old: Shelved, theirs: Version) -> Shelved | None:
        """The request for this very version, if neither side's text has changed since."""
        request = self._requests.get(name)
        is_current = request and bookkeeping(request.entry).patches == text_digest(old.entry)
        return request if is_current and self._syncs.agreement(name).asked == theirs.state else None

    def _asked(self, name: str, theirs: Version) -> None:
        agreed = self._syncs.agreement(name)
        self._syncs.note(name, agreed._replace(stamp=theirs.stamp, asked=theirs.state))
        self._unsettled.add(name)

    def _agree(self, name: str, state: SharedState, stamp: str, *, is_apart: bool = False) -> None:
        asked = self._syncs.agreement(name).asked
        still_asked = asked if name in self._requests else None
        self._syncs.note(name, Agreement(state, stamp, still_asked, is_apart))

    def _withdraw(self, name: str) -> None:
        if request := self._requests.pop(name, None):
            self._changes.append(self._intake.withdraw(request.entry.name))

    def _send(self, old: Shelved, new: Version, theirs: Version | None) -> None:
        name = new.entry.name
        if theirs is None and quotes_a_credential(name, old.entry.description):
            raise FormatError("its name holds a part of a credential: rename its folder")
        # Only a credential that an earlier sync leaked is taken out. A person may want any other.
        scrub = theirs is not None and theirs.leaks and _was_redacted_here(old)
        _save_version(self._path, new, theirs, self._history.git_folder, scrub=scrub)
        self._note(ChangeAction.EXPORTED, name, f"as {new.entry.status}")

    def _leave(self, name: str, error: Exception) -> None:
        is_conflict = isinstance(error, ConflictError)
        self._unsettled.add(name)
        self._note(
            ChangeAction.CONFLICT if is_conflict else ChangeAction.SKIPPED, name, describe(error)
        )

    def _note(self, action: ChangeAction, name: str, why: str = "") -> None:
        self._changes.append(Change(action=action, name=name, why=why))


def _merged_file(ours: Version, theirs: Version, merged: MergeResult) -> Version:
    """The version to write to the folder.

    If only the status changes, the file keeps its tags and triggers, so that git can merge it.
    """
    is_new_text = merged.text is SyncSide.LIBRARY and ours.state.content != theirs.state.content
    text = ours if is_new_text else theirs
    reason = theirs if merged.trust == theirs.state.trust else ours
    entry = with_trust(text.entry, merged.trust, reason.entry)
    stamp = ours.state.content if is_new_text else theirs.stamp
    return attrs.evolve(theirs, entry=entry, files=text.files, stamp=stamp)


def _was_redacted_here(old: Shelved) -> bool:
    """Whether an entry is this library's own lesson, and no longer holds a credential."""
    is_own = bool(old.entry.candidates) and not bookkeeping(old.entry).synced
    return is_own and redact(text := f"{old.entry.description}\n{full_text(old.entry)}") == text


def _may_go_out(old: Shelved) -> bool:
    return old.shelf != paths.AWAITING and not is_held(old.entry)


@attrs.frozen
class Intake:
    """Makes a sync's changes to the library. `source` is the folder's name, for the ledger."""

    editor: Editor
    screen: Callable[[Entry, Files], str]
    """Takes an incoming entry and its new files, and returns why it needs approval, if it does."""
    require_approval: bool
    source: str

    def add(self, theirs: Version) -> Change:
        """Store an entry that the library lacks."""
        entry, shelf, action = versions.as_entry(theirs), paths.CANON, ChangeAction.IMPORTED
        reason = self.screen(entry, theirs.files)
        if entry.status is Status.QUARANTINED:
            shelf, action = paths.QUARANTINE, ChangeAction.QUARANTINED
        elif reason or self.require_approval:
            shelf, action = paths.AWAITING, ChangeAction.AWAITING
            entry = with_bookkeeping(entry, waits=reason)
        return self._put(action, reason, entry, theirs.files, shelf, None)

    def update(self, old: Shelved, theirs: Version, trust: Trust, *, with_text: bool) -> Change:
        """Give an entry this trust and, if `with_text` is set, the folder's text."""
        own = stored_files(self.editor.store, old)
        entry, files = versions.replacing(theirs, old.entry, own) if with_text else (old.entry, own)
        entry = with_trust(attrs.evolve(entry, name=old.entry.name), trust, theirs.entry)
        comes_back = old.shelf == paths.QUARANTINE and trust is not Trust.RETIRED
        unseen = {name: file for name, file in files.items() if comes_back or file != own.get(name)}
        reason = self.screen(entry, unseen) if with_text or comes_back else ""
        reason = reason or (
            _MASKS if with_text and masks_a_credential(entry, files, old.entry, own) else ""
        )
        is_more = with_text or trust > trust_of(old.entry)
        reason = reason or ("it is on hold" if is_more and is_held(old.entry) else "")
        waits = bool(reason) or (is_more and self.require_approval)
        if trust is Trust.RETIRED:
            # A retirement never waits, so if the new text needs approval, the old text is kept.
            entry, files = (old.entry, own) if waits else (entry, files)
            return self._retire(old, entry, files, theirs.entry)
        if old.shelf == paths.AWAITING:
            kept = bookkeeping(old.entry)
            entry = with_bookkeeping(superseding(old.entry, entry), waits=reason or kept.waits)
            return self._put(ChangeAction.AWAITING, reason, entry, files, old.shelf, old)
        if waits:
            return self.ask(old, entry, files, reason)
        action = ChangeAction.RESTORED if comes_back else ChangeAction.UPDATED
        return self._put(action, "", superseding(old.entry, entry), files, paths.CANON, old)

    def take_standing(self, old: Shelved, standing: int) -> Change:
        new = _dated(with_bookkeeping(old.entry, standing=standing, grounds=""))
        action = ChangeAction.STANDS if stands(new) else ChangeAction.LAPSED
        return lifecycle.reshelve(self.editor, action, f"from {self.source}", old, new)

    def retire_deleted(self, old: Shelved) -> Change:
        why, new = f"it was deleted from {self.source}", lifecycle.quarantined(old.entry)
        return lifecycle.reshelve(
            self.editor, ChangeAction.QUARANTINED, why, old, new, to=paths.QUARANTINE
        )

    def _retire(self, old: Shelved, entry: Entry, files: Files, theirs: Entry) -> Change:
        why = bookkeeping(theirs)
        new = superseding(old.entry, entry)
        if old.shelf != paths.QUARANTINE:
            # A person who restores it gets back the trust that they gave this very text.
            is_same = text_digest(new) == text_digest(old.entry)
            new = lifecycle.quarantined(
                attrs.evolve(new, status=old.entry.status if is_same else Status.TRIAL),
                replaced_by=why.replaced_by,
                folded_into=why.folded_into,
                harms=why.harms,
            )
        action = ChangeAction.UPDATED if old.shelf == paths.QUARANTINE else ChangeAction.QUARANTINED
        return self._put(action, "", new, files, paths.QUARANTINE, old)

    def ask(
        self,
        old: Shelved,
        entry: Entry,
        files: Files,
        reason: str,
        action: ChangeAction = ChangeAction.AWAITING,
    ) -> Change:
        """Make a version wait for `approve`, and leave the entry as it is meanwhile."""
        if shelves.shelf_of(self.editor.store, old.entry.name, (paths.AWAITING,)):
            raise ConflictError("the folder has changed it, and another change awaits approval")
        entry = lifecycle.requested(attrs.evolve(entry, name=old.entry.name), old)
        entry = with_bookkeeping(entry, waits=reason, is_whole=True)
        return self._put(action, reason, entry, files, paths.AWAITING, None)

    def withdraw(self, name: str) -> Change:
        return lifecycle.decline(
            self.editor, name, f"it has changed since, here or in {self.source}"
        )

    def _put(
        self,
        action: ChangeAction,
        reason: str,
        entry: Entry,
        files: Files,
        shelf: str,
        old: Shelved | None,
    ) -> Change:
        why = "; ".join(filter(None, (f"from {self.source}, as {entry.status}", reason)))
        return lifecycle.put(self.editor, action, why, _dated(entry), files, shelf, old)


def _dated(entry: Entry) -> Entry:
    """Note when a teammate's decision on a standing note came, so that older tasks leave it be."""
    if (kept := bookkeeping(entry)).grounds or not kept.standing:
        return entry
    return with_bookkeeping(entry, grounds=str(Grounds(time.time_ns() // 1000)))


# Reading and writing the shared folder's files.


def _survey(folder: Path) -> tuple[set[str], list[Path]]:
    """The names of the entries in the folder, and the documents that are in the wrong place."""
    files = [f.file for f in discover(folder) if isinstance(f, Found)] if folder.is_dir() else []
    names = {f.parent.name for f in files if f == folder / slug(f.parent.name) / paths.SKILL_FILE}
    return names, [f for f in files if f.relative_to(folder).parts[0] not in names]


def load_version(found: Found) -> Version:
    """Read one entry from the folder. Raises `ConflictError`, `FormatError` or `OSError`."""
    return versions.read(found.name, *_contents(found))


def _contents(found: Found) -> tuple[bytes, Files]:
    return disk.read_file(str(found.file), MAX_DOCUMENT_BYTES), read_files(found)


def _place_of(folder: Path, name: str) -> Found:
    """An entry's paths. A link is refused, since anyone may commit one that leads elsewhere."""
    found = Found(folder / name / paths.SKILL_FILE, name, folder / name)
    if (folder / name).is_symlink() or found.file.is_symlink():
        raise FormatError(f"{folder / name} is a link, or its {paths.SKILL_FILE} is")
    return found


def _save_version(
    folder: Path, new: Version, old: Version | None, git_folder: Path | None, *, scrub: bool
) -> None:
    """Write the files that differ. The SKILL.md is last, since that makes the folder an entry.

    Credentials that the folder's files hold stay in them, unless `scrub` is set.
    """
    found, target = _place_of(folder, new.entry.name), folder / new.entry.name
    document, before = _contents(found) if old else (b"", {})
    text, files = versions.written(new), new.files
    if old and not scrub:
        entry = parse(document, found.name, for_team=True)
        whole = versions.over(new, entry, before)
        if masks_a_credential(whole.entry, whole.files, entry, before):
            raise ConflictError(
                "its new text would put a mask over a credential in the folder: make the same edit "
                "there by hand"
            )
        text, files = versions.written(whole), whole.files
        if old.state.content == new.state.content and document != versions.written(old):
            with suppress(ConflictError, FormatError):  # Its layout is unusual, so it is rewritten.
                edited = _with_status_of(text, document)
                if versions.read(found.name, edited, files).state == new.state:
                    text = edited
    changed = {name: file for name, file in files.items() if file != before.get(name)}
    changed |= {paths.SKILL_FILE: File(text)} if text != document else {}
    gone = before.keys() - files.keys()
    for name in (*changed, *gone):
        if not disk.is_inside(target / name, target):
            raise FormatError(f"{target / name} is a link that leads out of its skill")
    for name in gone:
        (target / name).unlink()
        with suppress(OSError):  # It stops at the first folder that is not empty.
            os.removedirs((target / name).parent)
    for name, file in changed.items():
        _write(target / name, file, git_folder)


def _with_status_of(model: bytes, document: bytes) -> bytes:
    """A person's file with the status lines of `model`, and with no other byte changed."""
    end = b"\r\n" if b"\r\n" in document else b"\n"
    parts, wanted = _FRONTMATTER.match(document), _FRONTMATTER.match(model)
    assert parts is not None and wanted is not None  # noqa: PT018
    bom, opening, keys = parts.groups(b"")
    if not _METADATA.search(keys):
        if re.search(rb"(?mi)^\W{0,9}metadata\W?\s*:|\A\s*\{", keys):
            raise FormatError("its metadata is not a block to which a line can be added")
        keys += b"metadata:" + end
    [metadata, *_] = _METADATA.finditer(keys)
    place = next((line.start() for line in _STATUS_LINE.finditer(keys)), metadata.end())
    lines = [(metadata[1] or b"  ") + line + end for line in _STATUS_LINE.findall(wanted[3])]
    keys = b"".join([keys[:place], *lines, _STATUS_LINE.sub(b"", keys[place:])])
    rule = b"" if opening else b"---" + end
    return bom + (opening or rule) + keys + rule + document[parts.end() :]


def _write(path: Path, file: File, git_folder: Path | None) -> None:
    """The temporary file goes in git's own folder, so that a kill leaves none to be committed."""
    name = f"{_TEMPORARY}{os.urandom(4).hex()}.tmp"
    try:
        through = str((git_folder or path.parent) / name)
        disk.write_file(path, file.data, through=through, private=False)
    except OSError:  # That folder may be read-only, or on another disk.
        disk.write_file(path, file.data, through=str(path.parent / name), private=False)
    disk.set_executable(path, file.is_executable)


def _remove_leftovers(folder: Path, git_folder: Path | None) -> None:
    """Delete the temporary files of syncs that were killed."""
    found = [folder / name for name, _ in disk.walk(str(folder))]
    for path in (*found, *(git_folder.glob(f"{_TEMPORARY}*") if git_folder else ())):
        if disk.is_temporary(path.name):
            with suppress(OSError):
                path.unlink()
