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
from operator import index
from typing import Any, NamedTuple

import attrs

from .._base.disk import json_object
from .._base.failures import ConflictError, FormatError, NewerFormatError, NotFoundError, log
from .._base.text import decode, digest, shorten
from ..candidates.model import LEARNED_TAG
from ..entries.changes import Change, ChangeAction
from ..entries.entry import MAX_REFERENCE_BYTES
from ..store import paths
from ..store.interface import Replacement, Store

Delta = list[tuple[int, int, str]]
"""Each item is a start and an end in the source's bytes, and the text that takes their place."""

_MAX_DELTA_BYTES = 1024

_PIECE = re.compile(rb"[^,\s]*[,\s]|[^,\s]+")
_MAX_PIECES = 2000


def _delta_between(source: bytes, target: bytes) -> Delta | None:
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


def _with_delta(delta: Delta, source: bytes) -> bytes:
    for start, end, text in reversed(delta):
        source = source[:start] + text.encode("latin-1") + source[end:]
    return source


# Making changes so that each is one ledger line, and reversing them.

RECORD_FORMAT = 1
PATIENCE = 10.0
"""Seconds to wait for another editor that makes no progress."""

_PAGE = 2000
_LET_IN = (ChangeAction.PROMOTED, ChangeAction.AWAITING, ChangeAction.PATCHED)
_SPARES = f"{paths.HISTORY}/spare"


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
            "format": RECORD_FORMAT,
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


def changes(store: Store) -> Iterator[Change]:
    """The ledger's changes, oldest first. Only one page is in memory at a time."""
    return (change for change, _ in _read(store))


def records(store: Store) -> list[dict[str, Any]]:
    return [record for _, record in _read(store)]


def _lines(store: Store) -> Iterator[str]:
    lines, cursor = store.tail(paths.LEDGER, limit=_PAGE)
    while lines:
        yield from lines
        lines, cursor = store.tail(paths.LEDGER, cursor, limit=_PAGE)


def _read(store: Store) -> Iterator[tuple[Change, dict[str, Any]]]:
    return filter(None, _read_each(store))


def _read_each(store: Store) -> Iterator[tuple[Change, dict[str, Any]] | None]:
    """Each line's change and record, or None for a damaged line."""
    for line in _lines(store):
        try:
            record = json_object(line, "the line")
            if record["format"] > RECORD_FORMAT:
                raise NewerFormatError(
                    f"the ledger has a record of format {record['format']}, newer than the "
                    f"{RECORD_FORMAT} that this release reads: upgrade swarmscribe"
                )
            change = as_change(record)
            _check(record)
        except (ValueError, LookupError, TypeError, OverflowError):
            log.warning("skipped a damaged line of the ledger: %.80r", line[:80])
            yield None
        else:
            yield change, record


def as_change(record: dict[str, Any]) -> Change:
    fields = {key: record[key] for key in ("action", "name", "why", "id", "who")}
    _require_text(*fields.values())
    return Change(**fields, at=time_of(record))


def time_of(record: dict[str, Any]) -> datetime:
    return datetime.fromisoformat(record["at"]).astimezone(UTC)


def _check(record: dict[str, Any]) -> None:
    """Raise unless the record has all that `undo` reads, each of the right type."""
    _require_text(record.get("undoes", ""), record.get("judged", ""))
    for source, target in record["moves"]:
        _require_text(source, target)
    for key, written, _ in record["puts"]:
        _require_text(key, written)
    for start, end, text in record.get("delta", ()):
        _require_text(text)
        if not 0 <= index(start) <= index(end):
            raise ValueError("expected a range")


def _require_text(*values: object) -> None:
    if not all(isinstance(value, str) for value in values):
        raise TypeError("expected text")


def undo(editor: Editor, id: str | None) -> Change:
    store, lines = editor.store, list(_read_each(editor.store))
    if id is None and lines[-1:] == [None]:
        raise ConflictError(
            "the ledger's last line is damaged, so the last change is not known: mend that line, "
            "or give the id of a change"
        )
    every = [record for _, record in filter(None, lines)]
    record = _to_undo(every, id)
    what = f"{record['id']} ({record['action']} {record['name']})"
    if record["action"] == ChangeAction.PRUNED:
        raise ConflictError(f"{what} deleted its files for good, so it cannot be undone")
    moves = _reversed(record["moves"])
    if record["action"] in _LET_IN:
        moves = [move for move in moves if not _requeues_a_fix(store, *move)]
    retire, puts = [], []
    try:
        for key, written, replaced in record["puts"]:
            current = store.read(key, limit=MAX_REFERENCE_BYTES)
            if digest(current) != written:
                raise ConflictError(f"{key} has changed since")
            if replaced:
                old = _replaced(store, record, key, current)
                puts.append(Put(_after(key, moves), old, current))
            else:
                retire.append(key)
        for key, written in _redone(record, every):
            if digest(store.read(key, limit=MAX_REFERENCE_BYTES)) != written:
                raise ConflictError(f"{key} has changed since")
        vacated = set(retire)
        for source, target in moves:
            if not store.exists(source):
                raise NotFoundError(f"there is no {source}")
            if target not in vacated and store.exists(target):
                raise ConflictError(f"{target} is taken")
            vacated.add(source)
    except (ConflictError, NotFoundError) as error:
        later = [
            r["id"]
            for r in _standing(every[every.index(record) + 1 :])
            if r["name"] == record["name"] or _written(r) & _written(record)
        ]
        advice = f"undo {later[-1]} first" if later else "it was edited by hand or pruned"
        raise ConflictError(f"cannot undo {what}: {error}; {advice}") from None
    if "judged" in record:  # Without this marker, curation would make the same decision again.
        puts.append(Put(f"{paths.OVERRULED}/{record['judged']}", b""))
    return editor.commit(
        ChangeAction.UNDONE,
        record["name"],
        f"reverses {what}",
        retire=retire,
        moves=moves,
        puts=puts,
        undoes=record["id"],
    )


def _requeues_a_fix(store: Store, source: str, target: str) -> bool:
    """Whether a move puts a learned fix back in the queue, from where it would come in again."""
    if not target.startswith(f"{paths.CANDIDATES}/"):
        return False
    from ..candidates.document import as_dict, loads  # They load YAML, which the log never needs.

    with suppress(ValueError, NotFoundError):
        candidate = loads(decode(store.read(source, limit=MAX_REFERENCE_BYTES)))
        return as_dict(candidate).get("tags") == [LEARNED_TAG]
    return False


def _written(record: dict[str, Any]) -> set[str]:
    return {key for key, *_ in record["puts"]}


def _replaced(store: Store, record: dict[str, Any], key: str, current: bytes) -> bytes:
    """The content of a document before this change. `current` is its content after the change."""

    backup = f"{paths.HISTORY}/{record['id']}/replaced/{key}"
    if "delta" in record:
        old = _with_delta(record["delta"], current)
        if not store.exists(backup := f"{_SPARES}/{record['id']}-{digest(old)}.md"):
            return old
    return store.read(backup, limit=MAX_REFERENCE_BYTES)


def _redone(record: dict[str, Any], every: list[dict[str, Any]]) -> list[tuple[str, str]]:
    """The keys and digests of the documents that `record` brought back, if it reverses an undo.

    They came back by moves, which record no digest, so the digests are the original change's.
    """
    first, undos = record, 0
    for earlier in reversed(every):
        if earlier["id"] == first.get("undoes"):
            first, undos = earlier, undos + 1
    if undos == 0 or undos % 2:
        return []
    return [(key, written) for key, written, replaced in first["puts"] if not replaced]


def _to_undo(every: list[dict[str, Any]], id: str | None) -> dict[str, Any]:
    if id is None:
        # Every wave archives a summary, which is never what a person means by the last change.
        standing = [
            r
            for r in _standing(every)
            if r["action"] not in (ChangeAction.ARCHIVED, ChangeAction.PRUNED)
        ]
        if not standing:
            raise NotFoundError("there is no change to undo")
        return standing[-1]
    found = [record for record in every if id and record["id"].startswith(id)]
    if len(found) != 1:
        raise NotFoundError(f"{len(found)} changes have the id {id!r:.40}; see `swarmscribe log`")
    if found[0]["id"] in _undone(every):
        raise ConflictError(f"{found[0]['id']} is already undone")
    return found[0]


def undone_and_standing(store: Store) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The records of the changes that are undone, and of those that stand, each oldest first."""
    undone = _undone(every := records(store))
    return [record for record in every if record["id"] in undone], _standing(every)


def _undone(every: list[dict[str, Any]]) -> set[str]:
    undone: set[str] = set()
    for record in reversed(every):
        if "undoes" in record and record["id"] not in undone:
            undone.add(record["undoes"])
    return undone


def _standing(every: list[dict[str, Any]]) -> list[dict[str, Any]]:
    undone = _undone(every)
    return [record for record in every if record["id"] not in undone and "undoes" not in record]


def _reversed(moves: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(target, source) for source, target in reversed(moves)]


def _after(key: str, moves: list[tuple[str, str]]) -> str:
    for source, target in moves:
        if key == source or key.startswith(f"{source}/"):
            key = target + key.removeprefix(source)
    return key
