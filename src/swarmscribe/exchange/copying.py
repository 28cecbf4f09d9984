"""Copying one repository's store into another, in a way that can be repeated and resumed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from .._base.disk import OVERLONG_LINE, json_object
from .._base.failures import ConflictError, FormatError, NotFoundError, describe
from .._base.text import digest
from ..library.ledger import PATIENCE
from ..store import paths
from ..store.interface import Store

_MAX_DOCUMENT = 64 * 1024 * 1024
_BATCH_BYTES = 1024 * 1024
_BATCH = 500
_EDITED = "the target's differs, by a hand edit on one side, and is kept"


class Copied(NamedTuple):
    documents: int
    lines: int
    problems: list[str]


def copy(source: Store, target: Store) -> Copied:
    """Copy what the target lacks.

    The ledger is copied last. So after an interruption, the next copy can still tell from the
    missing ledger lines which documents it may replace.
    """
    with source.unchanging(patience=PATIENCE), target.editing(patience=PATIENCE):
        documents, logs = source.contents()
        lines = {log: source.tail(log)[0] for log in logs}
        unsent = {log: _unsent_lines(lines[log], target, log) for log in logs}
        present = target.contents()
        for log in {paths.LEDGER}.intersection(present.logs).difference(logs):
            _unsent_lines([], target, log)
        moved, written = _touched(unsent.get(paths.LEDGER, []))
        pair = _StorePair(source, target, documents, set(present.documents))
        copied = 0
        for batch in _batches(pair.differing(written)):
            target.load(batch, {})
            copied += len(batch)
        gone = sorted(pair.present.difference(documents))
        target.delete([key for key in gone if _is_among(key, moved) and pair.may_lose(key)])
        for log in sorted(unsent, key=lambda log: log == paths.LEDGER):
            for start in range(0, len(unsent[log]), _BATCH):
                target.load([], {log: unsent[log][start : start + _BATCH]})
    overlong = [
        f"{log}: {OVERLONG_LINE.strip('[]')}" for log in logs if OVERLONG_LINE in lines[log]
    ]
    return Copied(copied, sum(map(len, unsent.values())), pair.problems + overlong)


def _unsent_lines(ours: list[str], target: Store, log: str) -> list[str]:
    theirs = target.tail(log)[0]
    if _plain(ours[: len(theirs)]) != _plain(theirs):
        raise ConflictError(
            f"the target's {log} has lines that the source's lacks: copy into an empty root, or "
            "bring entries over with `export` and `import`"
        )
    return ours[len(theirs) :]


def _plain(lines: list[str]) -> list[str]:
    return [line.replace("\0", "\ufffd") for line in lines]


def _touched(records: Sequence[str]) -> tuple[set[str], set[str]]:
    """The keys and folders that these changes moved away, and those that they wrote."""
    moved: set[str] = set()
    written = {paths.REPOSITORY_FILE}
    for line in records:
        with suppress(ValueError, LookupError, TypeError):
            record = json_object(line, "the line")
            moved.update(move[0] for move in record["moves"])
            written.update(move[1] for move in record["moves"])
            written.update(put[0] for put in record["puts"])
    return moved, written


def _is_among(key: str, places: set[str]) -> bool:
    parts = key.split("/")
    return any("/".join(parts[:depth]) in places for depth in range(1, len(parts) + 1))


class _StorePair:
    def __init__(self, source: Store, target: Store, keys: list[str], present: set[str]) -> None:
        self._source, self._target, self._keys, self.present = source, target, keys, present
        self.problems: list[str] = []

    def differing(self, written: set[str]) -> Iterator[tuple[str, bytes]]:
        for key in self._keys:
            try:
                data = self._source.read(key, limit=_MAX_DOCUMENT)
                key.encode()
                if key not in self.present:
                    yield key, data
                elif self._target.read(key, limit=_MAX_DOCUMENT) != data:
                    if not _is_among(key, written):
                        self.problems.append(f"{key}: {_EDITED}")
                    elif key == paths.REPOSITORY_FILE or self.may_lose(key):
                        yield key, data
            except (FormatError, NotFoundError, UnicodeError) as error:
                self.problems.append(f"{key}: {describe(error)}")

    def may_lose(self, key: str) -> bool:
        """Whether the target's document may be replaced or deleted. If not, report a problem.

        The source keeps every file that it moves or replaces. So content that the source has
        nowhere is a hand edit in the target, and must be kept.
        """
        if not (kept := digest(self._target.read(key, limit=_MAX_DOCUMENT)) in self._digests):
            self.problems.append(f"{key}: {_EDITED}")
        return kept

    @cached_property
    def _digests(self) -> set[str]:
        found = set()
        for key in self._keys:
            with suppress(FormatError, NotFoundError):
                found.add(digest(self._source.read(key, limit=_MAX_DOCUMENT)))
        return found


def _batches(puts: Iterator[tuple[str, bytes]]) -> Iterator[list[tuple[str, bytes]]]:
    batch, size = [], 0
    for put in puts:
        batch.append(put)
        if (size := size + len(put[1])) >= _BATCH_BYTES or len(batch) == _BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
