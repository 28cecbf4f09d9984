"""Storing embeddings as integers in a cache file, and computing their cosines."""

import math
import operator
from array import array
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .._base.cache import Cache, Schema
from . import database, lanes

if TYPE_CHECKING:
    from sqlite3 import Connection

_SCHEMA = Schema(
    1,
    (
        "CREATE TABLE models (name TEXT, sample BLOB)",
        "CREATE TABLE vectors (key TEXT PRIMARY KEY, vector BLOB)",
    ),
)
_ONE = 1 << 15
"""The integer that stands for 1.0, chosen so that a product of unit vectors fits a 32-bit lane."""
_MIDDLE = 1 << 31
_BLOCK = 512
_SAME_MODEL = 0.999


def unit(vector: Sequence[float]) -> list[float]:
    length = math.hypot(*vector) or 1
    return [number / length for number in vector]


def stored(vector: Iterable[float]) -> bytes:
    """Encode a vector of length at most 1 in two bytes a number, offset so none is negative."""
    return array("H", [round(number * (_ONE - 1)) + _ONE for number in vector]).tobytes()


def _numbers(data: bytes) -> list[int]:
    return [number - _ONE for number in array("H", data)]


class Matrix:
    """The vector of the document at each place of an index."""

    def __init__(self) -> None:
        self.vectors: list[bytes] = []
        self._columns: dict[int, tuple[int, list[int]]] = {}

    def cosines(self, query: bytes) -> list[float]:
        weights, found = _numbers(query), []
        for start in range(0, len(self.vectors), _BLOCK):
            count, columns = self._block(start, len(weights))
            offset = (_MIDDLE - _ONE * sum(weights)) * lanes.pack([1] * count)
            found += lanes.unpack(sum(map(operator.mul, weights, columns), offset), count)
        return [(product - _MIDDLE) / _ONE**2 for product in found]

    def _block(self, start: int, width: int) -> tuple[int, list[int]]:
        """The number of documents in the block at `start`, and each dimension's lanes."""
        count, columns = self._columns.get(start, (0, [0] * width))
        if new := self.vectors[start + count : start + _BLOCK]:
            numbers = array("H", b"".join(new))
            added = (lanes.pack(numbers[n::width]) << lanes.BITS * count for n in range(width))
            self._columns[start] = count + len(new), list(map(operator.add, columns, added))
        return self._columns[start]


class VectorCache:
    """The file that caches vectors by model and text. Use it under the indexes' lock."""

    def __init__(self, path: Path | None) -> None:
        self._cache = Cache(path, _SCHEMA, patience=database.PATIENCE)

    def model(self, name: str, sample: bytes) -> bytes:
        """What identifies the model that has this name, and gives `sample` for a fixed text.

        A hosted model's numbers vary a little from call to call, so the first sample is kept.
        """

        def find(connection: "Connection") -> bytes:
            for (known,) in connection.execute("SELECT sample FROM models WHERE name = ?", (name,)):
                product = sum(map(operator.mul, _numbers(known), _numbers(sample)))
                if known == sample or (
                    len(known) == len(sample) and product > _SAME_MODEL * _ONE**2
                ):
                    return bytes(known)
            connection.execute("INSERT INTO models VALUES (?, ?)", (name, sample))
            return sample

        return name.encode() + self._cache.use(find)

    def get(self, keys: Iterable[str], size: int) -> dict[str, bytes]:
        """The cached vectors for these keys, apart from any that does not have `size` bytes."""
        query, keys = (
            "SELECT key, vector FROM vectors WHERE key = ? AND length(vector) = ?",
            [*keys],
        )

        def find(connection: "Connection") -> dict[str, bytes]:
            return {k: bytes(v) for key in keys for k, v in connection.execute(query, (key, size))}

        return self._cache.use(find)

    def put(self, vectors: Mapping[str, bytes]) -> None:
        def save(connection: "Connection") -> None:
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                connection.executemany("REPLACE INTO vectors VALUES (?, ?)", vectors.items())

        self._cache.use(save)

    def discard(self) -> None:
        self._cache.discard()
