"""Taking a version from the shared folder into the library, or making it await approval."""

from collections.abc import Callable

import attrs

from ..._base.failures import ConflictError
from ...entries.changes import Change, ChangeAction
from ...entries.entry import Entry, Status, bookkeeping, is_held, text_digest, with_bookkeeping
from ...library import lifecycle, shelves
from ...library.discovery import Files, stored_files
from ...library.ledger import Editor
from ...library.shelves import Shelved
from ...library.succession import superseding
from ...store import paths
from .originals import is_lost
from .versions import Trust, Version, as_entry, replacing, trust_of, with_trust

_MASKS = "it would put a mask over one of your credentials"

Screen = Callable[[Entry, Files], str]
"""Takes an incoming entry and its new files, and returns why it needs approval, if it does."""


@attrs.frozen
class Intake:
    """Makes a sync's changes to the library. `source` is the folder's name, for the ledger."""

    editor: Editor
    screen: Screen
    require_approval: bool
    source: str

    def add(self, theirs: Version) -> Change:
        """Store an entry that the library lacks."""
        entry, shelf, action = as_entry(theirs), paths.CANON, ChangeAction.IMPORTED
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
        entry, files = replacing(theirs, old.entry, own) if with_text else (old.entry, own)
        entry = with_trust(attrs.evolve(entry, name=old.entry.name), trust, theirs.entry)
        comes_back = old.shelf == paths.QUARANTINE and trust is not Trust.RETIRED
        unseen = {name: file for name, file in files.items() if comes_back or file != own.get(name)}
        reason = self.screen(entry, unseen) if with_text or comes_back else ""
        reason = reason or (_MASKS if with_text and is_lost(entry, files, old.entry, own) else "")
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
        return lifecycle.put(self.editor, action, why, entry, files, shelf, old)
