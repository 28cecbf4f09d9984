"""One sync, which compares each entry with its folder and with the state that both last had."""

from itertools import chain
from pathlib import Path

import attrs

from ..._base.failures import ConflictError, FormatError, describe
from ..._base.redaction import redact
from ..._base.text import digest
from ...entries.changes import Change, ChangeAction, Report
from ...entries.entry import bookkeeping, full_text, is_held, text_digest
from ...library import shelves
from ...library.discovery import stored_files
from ...library.shelves import Shelved, quotes_a_credential, slug
from ...store import paths
from . import folder, versions
from .bases import Bases
from .history import History, folder_key
from .intake import Intake
from .memory import Agreement, Memory, Position
from .merging import Outcome, Side, merge
from .versions import State, Trust, Version, with_trust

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


class Sync:
    """One sync with the shared folder whose real path is `path`. Use it inside `store.editing`."""

    def __init__(self, intake: Intake, path: Path) -> None:
        self._intake, self._store, self._path = intake, intake.editor.store, path
        self._memory = Memory(self._store, folder_key(path))
        self._history = History(path, self._memory.position.tips)
        self._bases = Bases(self._history, self._memory, checkout=digest(str(path)))
        self._entries: dict[str, Shelved] = {}
        self._requests: dict[str, Shelved] = {}
        """The versions that an earlier sync has left for approval."""
        self._changes: list[Change] = []
        self._unsettled: set[str] = set()

    def run(self) -> Report:
        folder.remove_leftovers(self._path, self._history.git_folder)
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
        self._memory.save(Position(self._bases.checkout, history.head, history.tips(), unsettled))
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
        (names, misplaced), history, shared = folder.survey(self._path), self._history, {}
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
                    shared[name] = folder.load(folder.place_of(self._path, name))
                elif name == slug(name) and not (self._path / name).is_symlink():
                    raise FormatError(_MISSING)
            except (ConflictError, FormatError, OSError) as error:
                self._leave(name, error)
        return shared

    def _reconcile(self, name: str, old: Shelved | None, theirs: Version | None) -> None:
        agreed = self._memory.agreement(name)
        if agreed.asked and name not in self._requests:  # A person has approved or declined it.
            self._memory.note(name, agreed := Agreement(agreed.asked, agreed.stamp))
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

    def _outcome(self, name: str, old: Shelved, ours: Version, theirs: Version) -> Outcome:
        if self._would_retire_both(name, ours, theirs):
            return Outcome(Side.LIBRARY, ours.state.trust)
        base = self._bases.of(name, ours.state, theirs)
        # Version 0.1 made our own exports trusted on import, which was no person's decision.
        is_copy = old.entry.candidates and bookkeeping(old.entry).imported
        if base is None and ours.state.content == theirs.state.content and not is_copy:
            base = State(ours.state.content, Trust.TRIAL)
        # If both sides were retired with different texts, the file holds a teammate's text. After a
        # visit to an older branch it looks merely old, and must not be overwritten.
        are_retired = ours.state.trust is theirs.state.trust is Trust.RETIRED
        if are_retired and base == theirs.state != self._memory.agreement(name).state:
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
            self._memory.note(name, Agreement(retired, agreed.stamp, is_deleted=True))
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
            self._note(ChangeAction.UNCHANGED, name)
            return self._agree(name, theirs.state, theirs.stamp)
        if request := self._current_request(name, old, theirs):
            if (why := bookkeeping(request.entry).waits).startswith(_BOTH):
                return self._note(ChangeAction.CONFLICT, name, why)
            return self._note(ChangeAction.UNCHANGED, name, "a change to it awaits approval")
        side, trust, is_disputed = outcome = self._outcome(name, old, ours, theirs)
        is_retired = trust is Trust.RETIRED
        if side is None and not is_retired:
            return self._dispute(name, old, theirs)
        is_news = side is Side.FOLDER or trust != ours.state.trust
        if is_news and not self._take(name, old, theirs, outcome):
            return None
        if is_disputed and max(ours.state.trust, theirs.state.trust) is not Trust.RETIRED:
            self._note(ChangeAction.CONFLICT, name, f"{_BOTH}, and is now {trust.status}")
        if (new := _merged_file(ours, theirs, outcome)).state != theirs.state:
            if not (is_retired or _may_go_out(old)):
                return None
            self._send(old, new, theirs)
        kept = self._outgoing(shelves.find(self._store, old.entry.name)) if is_news else ours
        return self._agree(
            name, new.state, new.stamp, is_apart=is_retired and kept.state != new.state
        )

    def _take(self, name: str, old: Shelved, theirs: Version, outcome: Outcome) -> bool:
        """Change the library's entry. False if that waits for a person."""
        self._withdraw(name)
        change = self._intake.update(
            old, theirs, outcome.trust, with_text=outcome.text is Side.FOLDER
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
        return (
            request if is_current and self._memory.agreement(name).asked == theirs.state else None
        )

    def _asked(self, name: str, theirs: Version) -> None:
        agreed = self._memory.agreement(name)
        self._memory.note(name, attrs.evolve(agreed, stamp=theirs.stamp, asked=theirs.state))
        self._unsettled.add(name)

    def _agree(self, name: str, state: State, stamp: str, *, is_apart: bool = False) -> None:
        asked = self._memory.agreement(name).asked
        still_asked = asked if name in self._requests else None
        self._memory.note(name, Agreement(state, stamp, still_asked, is_apart))

    def _withdraw(self, name: str) -> None:
        if request := self._requests.pop(name, None):
            self._changes.append(self._intake.withdraw(request.entry.name))

    def _send(self, old: Shelved, new: Version, theirs: Version | None) -> None:
        name = new.entry.name
        if theirs is None and quotes_a_credential(name, old.entry.description):
            raise FormatError("its name holds a part of a credential: rename its folder")
        # Only a credential that an earlier sync leaked is taken out. A person may want any other.
        scrub = theirs is not None and theirs.leaks and _was_redacted_here(old)
        folder.save(self._path, new, theirs, self._history.git_folder, scrub=scrub)
        self._note(ChangeAction.EXPORTED, name, f"as {new.entry.status}")

    def _leave(self, name: str, error: Exception) -> None:
        is_conflict = isinstance(error, ConflictError)
        self._unsettled.add(name)
        self._note(
            ChangeAction.CONFLICT if is_conflict else ChangeAction.SKIPPED, name, describe(error)
        )

    def _note(self, action: ChangeAction, name: str, why: str = "") -> None:
        self._changes.append(Change(action=action, name=name, why=why))


def _merged_file(ours: Version, theirs: Version, outcome: Outcome) -> Version:
    """The version to write to the folder.

    If only the status changes, the file keeps its tags and triggers, so that git can merge it.
    """
    is_new_text = outcome.text is Side.LIBRARY and ours.state.content != theirs.state.content
    text = ours if is_new_text else theirs
    reason = theirs if outcome.trust == theirs.state.trust else ours
    entry = with_trust(text.entry, outcome.trust, reason.entry)
    stamp = ours.state.content if is_new_text else theirs.stamp
    return attrs.evolve(theirs, entry=entry, files=text.files, stamp=stamp)


def _was_redacted_here(old: Shelved) -> bool:
    """Whether an entry is this library's own lesson, and no longer holds a credential."""
    is_own = bool(old.entry.candidates) and not bookkeeping(old.entry).synced
    return is_own and redact(text := f"{old.entry.description}\n{full_text(old.entry)}") == text


def _may_go_out(old: Shelved) -> bool:
    return old.shelf != paths.AWAITING and not is_held(old.entry)
