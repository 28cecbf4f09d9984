"""Making changes so that each is one ledger line, and reversing them.

A change first moves files, and then writes files. Each write is a "put". A file that a put replaces
or an undo removes is kept under `history/`, so nothing is ever deleted and an undo is a change like
any other. A corroboration changes a few bytes, and may happen thousands of times, so its ledger
line holds those bytes in place of a copy of the entry.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Any, NamedTuple, Self

import attrs

from .._base.converter import structure
from .._base.disk import json_object
from .._base.failures import ConflictError, FormatError, NewerFormatError, NotFoundError
from .._base.reporting import log
from .._base.text import decode, digest, shorten
from ..candidates.document import as_dict, loads
from ..candidates.model import LEARNED_TAG
from ..entries.changes import Change, ChangeAction
from ..entries.entry import MAX_REFERENCE_BYTES
from ..store import paths
from ..store.interface import Replacement, Store

PATIENCE = 10.0
"""Seconds to wait for another editor that makes no progress."""

_FORMAT = 1
_PAGE = 2000
_BY_A_RECIPE = (
    *(ChangeAction.PROMOTED, ChangeAction.AWAITING, ChangeAction.PATCHED),
    *(ChangeAction.UPDATED, ChangeAction.QUARANTINED),
)
"""The changes that a learned recipe can make to an entry."""
_SPARES = f"{paths.HISTORY}/spare"
_MAX_DELTA_BYTES = 1024
_MAX_PIECES = 2000
_PIECE = re.compile(rb"[^,\s]*[,\s]|[^,\s]+")

_Delta = list[tuple[int, int, str]]
"""Each item is a start and an end in the source's bytes, and the text that takes their place."""


class Put(NamedTuple):
    key: str
    data: bytes
    replaces: bytes | None = None


@attrs.frozen
class Editor:
    """Commits changes in someone's name. Use it inside `store.editing`."""

    store: Store
    who: str
    dry_run: bool = False

    def commit(
        self,
        action: ChangeAction,
        name: str,
        why: str,
        *,
        retire: Sequence[str] = (),
        moves: Sequence[tuple[str, str]] = (),
        puts: Sequence[Put] = (),
        **more: object,
    ) -> Change:
        """Make one change, and write its ledger line, with `more` as further fields.

        The keys in `retire` move to `history/` before the other moves. Raises `ChangedError` if a
        document no longer has the content that a put expects to replace.
        """
        change = Change(action=action, name=name, why=shorten(why, 600), who=self.who)
        if self.dry_run:
            return change
        id, at = os.urandom(5).hex(), datetime.now(UTC)
        history = f"{paths.HISTORY}/{id}"
        moves = [*((key, f"{history}/{key}") for key in retire), *moves]
        replaced = [
            Replacement(key, _after(key, _reversed(moves)), old, f"{history}/replaced/{key}")
            for key, _, old in puts
            if old is not None
        ]
        is_small = action is ChangeAction.CORROBORATED and len(puts) == len(replaced) == 1
        if is_small and (delta := _delta_between(puts[0].data, replaced[0].expected)) is not None:
            self._delete_spares()
            spare = f"{_SPARES}/{id}-{digest(replaced[0].expected)}.md"
            replaced, more = [replaced[0]._replace(backup=spare)], more | {"delta": delta}
        record = {
            "format": _FORMAT,
            **attrs.asdict(change),
            "id": id,
            "at": at.isoformat(),
            **more,
            "moves": moves,
            "puts": [[put.key, digest(put.data), put.replaces is not None] for put in puts],
        }
        self.store.commit(moves, [put[:2] for put in puts], json.dumps(record), replaced)
        return attrs.evolve(change, id=id, at=at)

    def _delete_spares(self) -> None:
        """Delete the files that earlier corroborations replaced, unless a person has edited them.

        Such an edit may land just after the file is replaced, so each is kept until the next one.
        """
        for key in self.store.listing(_SPARES):
            with suppress(FormatError, NotFoundError):
                if key.endswith(f"-{digest(self.store.read(key, limit=MAX_REFERENCE_BYTES))}.md"):
                    self.store.delete([key])


@contextmanager
def editing(
    store: Store, who: str, *, dry_run: bool = False, on_full_disk: bool = False
) -> Iterator[Editor]:
    """Hold the library's write lock inside a `with` block. A dry run takes no lock."""
    with nullcontext() if dry_run else store.editing(patience=PATIENCE, on_full_disk=on_full_disk):
        yield Editor(store, who, dry_run)


# Reading the ledger.


@attrs.frozen
class _Record:
    """What `undo` reads of a ledger line."""

    id: str
    action: str
    name: str
    moves: list[tuple[str, str]]
    puts: list[tuple[str, str, bool]]
    """The key and the digest of each document that was written, and whether it replaced one."""
    undoes: str = ""
    judged: str = ""
    """The candidate or entry that curation decided on."""
    delta: _Delta | None = None

    def __attrs_post_init__(self) -> None:
        if not all(0 <= start <= end for start, end, _ in self.delta or ()):
            raise ValueError("expected a range")

    def overlaps(self, other: Self) -> bool:
        """Whether two changes are about the same entry, or wrote the same document."""
        keys = {put[0] for put in self.puts}
        return other.name == self.name or any(put[0] in keys for put in other.puts)


def changes(store: Store) -> Iterator[Change]:
    """The ledger's changes, oldest first. Only one page is in memory at a time."""
    return (change for _, change, _ in filter(None, _read(store)))


def undone_and_standing(store: Store) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The fields of the changes that are undone, and of those that stand, each oldest first."""
    lines = list(filter(None, _read(store)))
    undone = _undone([record for record, _, _ in lines])
    return (
        [fields for record, _, fields in lines if record.id in undone],
        [fields for record, _, fields in lines if record.id not in undone and not record.undoes],
    )


def as_change(fields: dict[str, Any]) -> Change:
    """The change in a line of the ledger, or of a wave's log."""
    keys = ("action", "name", "why", "id", "who")
    action, name, why, id, who = structure([fields[key] for key in keys], list[str])
    return Change(action=action, name=name, why=why, id=id, who=who, at=time_of(fields))


def time_of(fields: dict[str, Any]) -> datetime:
    return datetime.fromisoformat(fields["at"]).astimezone(UTC)


def _read(store: Store) -> Iterator[tuple[_Record, Change, dict[str, Any]] | None]:
    """Each line as a record, as a change and as its bare fields, or None if it is damaged."""
    cursor = 0
    while (page := store.tail(paths.LEDGER, cursor, limit=_PAGE))[0]:
        lines, cursor = page
        for line in lines:
            try:
                fields = json_object(line, "the line")
                if fields["format"] > _FORMAT:
                    raise NewerFormatError(
                        f"the ledger has a record of format {fields['format']}, newer than the "
                        f"{_FORMAT} that this release reads: upgrade swarmscribe"
                    )
                yield structure(fields, _Record), as_change(fields), fields
            except (ValueError, LookupError, TypeError, OverflowError):
                log.warning("skipped a damaged line of the ledger: %.80r", line[:80])
                yield None


# Reversing a change.


def undo(editor: Editor, id: str | None) -> Change:
    """Reverse the change whose id starts with `id` or, with None, the last one that stands."""
    store, lines = editor.store, [line and line[0] for line in _read(editor.store)]
    if id is None and lines[-1:] == [None]:
        raise ConflictError(
            "the ledger's last line is damaged, so the last change is not known: mend that line, "
            "or give the id of a change"
        )
    every = list(filter(None, lines))
    record = _to_undo(every, id)
    what = f"{record.id} ({record.action} {record.name})"
    if record.action == ChangeAction.PRUNED:
        raise ConflictError(f"{what} deleted its files for good, so it cannot be undone")
    moves = _reversed(record.moves)
    if record.action in _BY_A_RECIPE:
        moves = [move for move in moves if not _requeues_a_fix(store, *move)]
    retire, puts = [], []
    try:
        for key, written, replaced in record.puts:
            current = _unchanged(store, key, written)
            if replaced:
                puts.append(Put(_after(key, moves), _before(store, record, key, current), current))
            else:
                retire.append(key)
        for key, written in _redone(record, every):
            _unchanged(store, key, written)
        vacated = set(retire)
        for source, target in moves:
            if not store.exists(source):
                raise NotFoundError(f"there is no {source}")
            if target not in vacated and store.exists(target):
                raise ConflictError(f"{target} is taken")
            vacated.add(source)
    except (ConflictError, NotFoundError) as error:
        later = list(filter(record.overlaps, _standing(every[every.index(record) + 1 :])))
        advice = f"undo {later[-1].id} first" if later else "it was edited by hand or pruned"
        raise ConflictError(f"cannot undo {what}: {error}; {advice}") from None
    if record.judged:  # Without this marker, curation would make the same decision again.
        puts.append(Put(f"{paths.OVERRULED}/{record.judged}", b""))
    action, why = ChangeAction.UNDONE, f"reverses {what}"
    return editor.commit(
        action, record.name, why, retire=retire, moves=moves, puts=puts, undoes=record.id
    )


def _to_undo(every: list[_Record], id: str | None) -> _Record:
    if id is None:
        for record in reversed(_standing(every)):
            # Every wave archives a summary, which is never what a person means by the last change.
            if record.action not in (ChangeAction.ARCHIVED, ChangeAction.PRUNED):
                return record
        raise NotFoundError("there is no change to undo")
    found = [record for record in every if id and record.id.startswith(id)]
    if len(found) != 1:
        raise NotFoundError(f"{len(found)} changes have the id {id!r:.40}; see `swarmscribe log`")
    if found[0].id in _undone(every):
        raise ConflictError(f"{found[0].id} is already undone")
    return found[0]


def _undone(every: list[_Record]) -> set[str]:
    undone: set[str] = set()
    for record in reversed(every):
        if record.undoes and record.id not in undone:
            undone.add(record.undoes)
    return undone


def _standing(every: list[_Record]) -> list[_Record]:
    undone = _undone(every)
    return [record for record in every if record.id not in undone and not record.undoes]


def _requeues_a_fix(store: Store, source: str, target: str) -> bool:
    """Whether a move puts a learned fix back in the queue, from where it would come in again."""
    if not target.startswith(f"{paths.CANDIDATES}/"):
        return False
    with suppress(ValueError, NotFoundError):
        candidate = loads(decode(store.read(source, limit=MAX_REFERENCE_BYTES)))
        return as_dict(candidate).get("tags") == [LEARNED_TAG]
    return False


def _unchanged(store: Store, key: str, written: str) -> bytes:
    """Read a document, which must still have the digest with which it was written."""
    if digest(current := store.read(key, limit=MAX_REFERENCE_BYTES)) != written:
        raise ConflictError(f"{key} has changed since")
    return current


def _before(store: Store, record: _Record, key: str, current: bytes) -> bytes:
    """The content of a document before this change. `current` is its content after the change."""
    backup = f"{paths.HISTORY}/{record.id}/replaced/{key}"
    if record.delta is not None:
        old = _with_delta(record.delta, current)
        if not store.exists(backup := f"{_SPARES}/{record.id}-{digest(old)}.md"):
            return old
    return store.read(backup, limit=MAX_REFERENCE_BYTES)


def _redone(record: _Record, every: list[_Record]) -> list[tuple[str, str]]:
    """The keys and digests of the documents that `record` brought back, if it reverses an undo.

    They came back by moves, which record no digest, so the digests are the original change's.
    """
    first, undos = record, 0
    for earlier in reversed(every):
        if earlier.id == first.undoes:
            first, undos = earlier, undos + 1
    if undos == 0 or undos % 2:
        return []
    return [(key, written) for key, written, replaced in first.puts if not replaced]


def _reversed(moves: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(target, source) for source, target in reversed(moves)]


def _after(key: str, moves: list[tuple[str, str]]) -> str:
    for source, target in moves:
        if key == source or key.startswith(f"{source}/"):
            key = target + key.removeprefix(source)
    return key


# The few bytes that a corroboration changes.


def _delta_between(source: bytes, target: bytes) -> _Delta | None:
    """The delta that turns `source` into `target`, or None if it would be large."""
    old, new = source.splitlines(keepends=True), target.splitlines(keepends=True)
    while old and new and old[-1] == new[-1]:
        del old[-1], new[-1]
    old, new = _PIECE.findall(b"".join(old)), _PIECE.findall(b"".join(new))
    if max(len(old), len(new)) > _MAX_PIECES:
        return None
    offsets = [0, *accumulate(map(len, old))]
    delta = [
        # Latin-1 gives each byte a character, so a file in any encoding comes back whole.
        (offsets[start], offsets[end], b"".join(new[first:last]).decode("latin-1"))
        for tag, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes()
        if tag != "equal"
    ]
    return delta if len(ascii(delta)) <= _MAX_DELTA_BYTES else None


def _with_delta(delta: _Delta, source: bytes) -> bytes:
    for start, end, text in reversed(delta):
        source = source[:start] + text.encode("latin-1") + source[end:]
    return source
