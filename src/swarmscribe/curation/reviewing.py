"""Finding the entries that need a person, and carrying out what that person decides."""

import time
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import NamedTuple

import attrs

from .._base.failures import ConflictError, FormatError
from .._base.redaction import redact
from .._base.text import shorten, visible
from ..entries.changes import Change, ChangeAction
from ..entries.entry import (
    MAX_DESCRIPTION,
    Entry,
    Status,
    bookkeeping,
    in_words,
    is_held,
    needs_of,
    text_digest,
    with_bookkeeping,
)
from ..entries.skill_file import tidy
from ..library import checkout, lifecycle, shelves
from ..library.ledger import Editor
from ..library.succession import author
from ..recall.cards import Card
from ..store import paths
from ..store.interface import Store
from .rules import oversize, recommended

_MAX_RENAMES_SOUGHT = 50
_FAILED = "the task that proposed it was later reported as failed"


class Matter(Enum):
    ENTRY = auto()
    """A new entry awaits approval."""
    CHANGE = auto()
    """A curator's change to an entry awaits approval."""
    DOUBT = auto()
    """An entry in canon is stale, is on hold, or came from a failed task."""
    NOTICE = auto()
    """An entry has a problem that `approve` would not solve, such as an unreadable file."""


class Concern(NamedTuple):
    """Why one entry needs a person."""

    key: str
    name: str
    why: str
    matter: Matter


def awaiting(store: Store, cards: Iterable[Card], failed: Container[str]) -> Iterator[Concern]:
    """A concern for each entry that awaits approval.

    `failed` has the ids of the candidates whose task was reported as failed.
    """
    for card in cards:
        if card.key.startswith(f"{paths.AWAITING}/"):
            try:
                kept = bookkeeping(shelves.load(store, card.key).entry)
            except FormatError as error:
                yield Concern(card.key, card.name, str(error), Matter.NOTICE)
                continue
            what = "its quarantine" if kept.retires else "a change to it" if kept.patches else "it"
            why = f"{what} awaits approval"
            if kept.is_whole or (kept.synced and not kept.patches):
                why += f", and the shared folder gives it the status {card.status}"
            why += f": {reason}" if (reason := kept.retires or kept.waits) else ""
            why += f"; approving it retires {', '.join(kept.replaces)}" if kept.replaces else ""
            why += f"; {_FAILED}" if card.origin in failed else ""
            yield Concern(card.key, card.name, why, Matter.CHANGE if kept.patches else Matter.ENTRY)


class Doubts:
    """Finds the entries that are stale in this checkout, or that a failed task proposed."""

    def __init__(self, top: Path, failed: Container[str]) -> None:
        self._top, self._failed = top, failed
        self._new_names: dict[str, str] = {}

    def of(self, card: Card) -> list[str]:
        if not card.key.startswith(f"{paths.CANON}/"):
            return []
        reasons = []
        if missing := checkout.missing(self._top, card.needs):
            lacking = ", ".join(in_words(need) + self._renamed(need) for need in missing)
            reasons.append(f"it is stale, so no agent here gets it: this checkout lacks {lacking}")
        if card.origin in self._failed:
            reasons.append(_FAILED)
        return reasons

    def _renamed(self, need: str) -> str:
        known = self._new_names
        if "#" not in need and need not in known and len(known) < _MAX_RENAMES_SOUGHT:
            known[need] = checkout.new_name(self._top, need)
        return f" (renamed to {known[need]})" if known.get(need) else ""


def approve(
    editor: Editor, top: Path, failed: Callable[[], Container[str]], name: str, why: str
) -> Change:
    """Approve a waiting version or, if there is none, keep a doubted entry as it is."""
    if shelves.shelf_of(editor.store, name, (paths.AWAITING, paths.CANON)) == paths.CANON:
        old = shelves.find(editor.store, name, (paths.CANON,))
        needs, digest = needs_of(old.entry), text_digest(old.entry)
        missing = checkout.missing(top, needs)
        has_failed = author(old.entry) in failed()
        is_new = has_failed and bookkeeping(old.entry).reviewed != digest
        if (missing or is_new) and not is_held(old.entry):
            kept = tuple(need for need in needs if need not in missing)
            new = with_bookkeeping(old.entry, needs=kept, reviewed=digest)
            return lifecycle.reshelve(editor, ChangeAction.APPROVED, why, old, new)
    return lifecycle.approve(editor, name, why)


def add(editor: Editor, top: Path, trigger: str, body: str) -> Change:
    """Store a lesson that a person has written, as a trusted entry."""
    trigger, body = shorten(redact(visible(trigger)), MAX_DESCRIPTION), tidy(redact(body))
    if not (trigger and visible(body).strip()):
        raise ConflictError("an entry needs a trigger, which says when it applies, and a body")
    store, name = editor.store, shelves.name_for(trigger)
    if shelves.shelf_of(store, name, (paths.CANON,)):
        old = shelves.find(store, name, (paths.CANON,)).entry
        if (old.description, old.body, old.status) == (trigger, body, Status.TRUSTED):
            return Change(action=ChangeAction.UNCHANGED, name=name, why="it is already there")
    name = (
        shelves.distinct(name, trigger, body, trigger, partial(_is_taken, store))
        if _is_taken(store, name)
        else name
    )
    entry = Entry(name=name, description=trigger, body=body, status=Status.TRUSTED)
    if why := oversize(entry):
        raise ConflictError(why)
    needs = checkout.Repository(top).needs(recommended(entry))
    entry = with_bookkeeping(entry, needs=needs, written=time.time_ns() // 1000)
    return lifecycle.put(
        editor, ChangeAction.ADDED, "a person wrote it", entry, {}, paths.CANON, None
    )


def _is_taken(store: Store, name: str) -> bool:
    return shelves.shelf_of(store, name) is not None


def edit(editor: Editor, top: Path, key: str, description: str, body: str) -> Change:
    """Store a person's new text for an entry. One that awaits approval still does."""
    old = shelves.load(editor.store, key)
    description, body = shorten(redact(description), MAX_DESCRIPTION), tidy(redact(body))
    if not (description and body):
        raise ConflictError("an entry needs a trigger on the first line, and a body below it")
    new = attrs.evolve(old.entry, description=description, body=body)
    if new == old.entry:
        return Change(action=ChangeAction.UNCHANGED, name=new.name, why="its text is the same")
    status = Status.TRIAL if new.status is Status.PROVEN else new.status
    new = attrs.evolve(new, version=new.version + 1, status=status)
    needs = checkout.Repository(top).needs(recommended(new))
    # The old needs are kept, so that the entry stays stale if it still names a missing file.
    needs = tuple(dict.fromkeys((*needs_of(new), *needs)))
    new = with_bookkeeping(new, needs=needs, reviewed=text_digest(new), repeats=())
    return lifecycle.reshelve(editor, ChangeAction.EDITED, f"version {new.version}", old, new)


def load(store: Store, key: str) -> Entry | None:
    with suppress(FormatError):
        return shelves.load(store, key).entry
    return None
