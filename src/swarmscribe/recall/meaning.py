"""How close in meaning a query is to each document, by the user's embedder."""

import inspect
import math
import operator
import os
import time
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, SupportsFloat
from weakref import WeakKeyDictionary

from .._base import waiting
from .._base.cache import Cache, Connection, Schema, transaction
from .._base.failures import ModelError, describe
from .._base.text import digest, normalise
from .._base.threads import within
from . import index, ranking
from .cards import Card
from .index import LOCK, Table

Embedder = Callable[[list[str]], Iterable[Iterable[SupportsFloat]]]
"""Gives one vector for each text. Lists of numbers serve, and so does a numpy array."""

_MAX_TEXT = 2000
_SAMPLE = "The build fails when a test cannot find its database, so install the package first."
_LARGEST_BATCH = 32
_QUICK_BATCH = 0.25
_LOOKED_UP = 500
_MARGIN = 1.0
_LEAST_WAIT = 0.5
_REST = 20
"""After a failure the embedder is left alone for this many times as long as the failure took."""
_LONGEST_REST = 60.0

_ONE = 1 << 15
"""The integer that stands for 1.0, chosen so that a product of unit vectors fits a 32-bit lane."""
_MIDDLE = 1 << 31
_BLOCK = 512
_SAME_MODEL = 0.999
_SCHEMA = Schema(
    1,
    (
        "CREATE TABLE models (name TEXT, sample BLOB)",
        "CREATE TABLE vectors (key TEXT PRIMARY KEY, vector BLOB)",
    ),
)

_matrices: WeakKeyDictionary[Table, dict[bytes, "Matrix"]] = WeakKeyDictionary()
_unpickled: dict[bytes, "Meaning"] = {}


def unit(vector: Sequence[float]) -> list[float]:
    length = math.hypot(*vector) or 1
    return [number / length for number in vector]


def stored(vector: Iterable[float]) -> bytes:
    """Encode a vector of length at most 1 in two bytes a number, offset so none is negative."""
    return array("H", [round(number * (_ONE - 1)) + _ONE for number in vector]).tobytes()


def _numbers(data: bytes) -> list[int]:
    return [number - _ONE for number in array("H", data)]


def _mean(vectors: list[list[float]]) -> bytes:
    """Average unit vectors. The result's product with a query is the mean of their cosines."""
    return stored(sum(numbers) / len(numbers) for numbers in zip(*vectors, strict=True))


class Matrix:
    """The vector of the document at each place of an index."""

    def __init__(self) -> None:
        self.vectors: list[bytes] = []
        self._columns: dict[int, tuple[int, list[int]]] = {}

    def cosines(self, query: bytes) -> list[float]:
        weights, found = _numbers(query), []
        for start in range(0, len(self.vectors), _BLOCK):
            count, columns = self._block(start, len(weights))
            offset = (_MIDDLE - _ONE * sum(weights)) * ranking.pack([1] * count)
            found += ranking.unpack(sum(map(operator.mul, weights, columns), offset), count)
        return [(product - _MIDDLE) / _ONE**2 for product in found]

    def _block(self, start: int, width: int) -> tuple[int, list[int]]:
        """The number of documents in the block at `start`, and each dimension's lanes."""
        count, columns = self._columns.get(start, (0, [0] * width))
        if new := self.vectors[start + count : start + _BLOCK]:
            numbers = array("H", b"".join(new))
            added = (ranking.pack(numbers[n::width]) << ranking.BITS * count for n in range(width))
            self._columns[start] = count + len(new), list(map(operator.add, columns, added))
        return self._columns[start]


class Meaning:
    """Embeds queries and documents, and compares them. It is thread-safe, and can be pickled.

    Args:
        embedder: The user's function.
        path: The file that caches vectors.
        report: Called at the embedder's first failure, with the error and what was being done.
    """

    def __init__(
        self, embedder: Embedder, path: Path | None, report: Callable[[Exception, str], object]
    ) -> None:
        self.embedder, self._path, self._report = _checked(embedder), path, report
        self._cache = Cache(path, _SCHEMA, patience=index.PATIENCE)
        """The vectors by model and text. Use it under `LOCK`."""
        self._token = os.urandom(8)
        self._model = b""
        self._size = 0
        """The size of each of the model's vectors, in bytes."""
        self._last = "", b""
        self._batch, self._resting_until, self._has_reported = 1, -math.inf, False

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._token, self.embedder, self._path, self._report)

    def query(self, query: str, tables: Sequence[Table]) -> bytes | None:
        """Embed a query, and any documents that lack a vector. None means ranking by words."""
        started, text = time.monotonic(), normalise(query[:_MAX_TEXT]).strip()
        if not (text and any(table.in_use for table in tables)) or started < self._resting_until:
            return None
        until, latest = index.deadline(), _latest()
        try:
            with waiting.spending():
                self._identify(latest)
                if (last := self._last)[0] != text:  # A briefing ranks twice for one query.
                    last = self._last = text, stored(self._embed([text], latest)[0])
                return last[1] if self._complete(tables, until, latest) else None
        except ModelError as error:
            self._rest(error, started, "rank by meaning")
            return None

    def comparer(self, until: float) -> Callable[[str, str], float]:
        """A function that gives the cosine between two texts, or 0 while the embedder fails."""

        @lru_cache(maxsize=_LOOKED_UP)
        def vector(text: str) -> list[float]:
            return self._embed([text[:_MAX_TEXT]], min(until, _latest()))[0]

        def cosine(one: str, other: str) -> float:
            if (started := time.monotonic()) < self._resting_until:
                return 0.0
            try:
                return sum(a * b for a, b in zip(vector(one), vector(other), strict=False))
            except ModelError as error:
                self._rest(error, started, "compare lessons by meaning")
                return 0.0

        return cosine

    def _rest(self, error: ModelError, started: float, doing: str) -> None:
        now = time.monotonic()
        self._resting_until = now + min(_LONGEST_REST, _REST * (now - started))
        with LOCK:
            is_news, self._has_reported = not self._has_reported, True
        if is_news:
            self._report(error, doing)

    def closeness(self, query: bytes, table: Table) -> list[float]:
        """The cosine between the query and the document at each place of the table.

        Hold `LOCK` until the result has been used, or another thread may add places to the table.
        """
        self._look_up(table, matrix := self._matrix(table))
        cosines = matrix.cosines(query)
        return cosines + [0] * (len(table.is_in_use) - len(cosines))

    def prepare(self, tables: Sequence[Table]) -> None:
        """Give each document its vector. Raises `ModelError` if the embedder fails."""
        self._identify(math.inf)
        self._complete(tables, math.inf, math.inf)

    def discard(self) -> None:
        with LOCK:
            self._cache.discard()

    def _identify(self, latest: float) -> None:
        """Identify the model by its name and its vector for a fixed text, since names may clash."""
        if self._model:
            return
        embedder = self.embedder
        names = getattr(embedder, "__qualname__", type(embedder)), getattr(embedder, "name", "")
        sample = stored(self._embed([_SAMPLE], latest)[0])
        with LOCK:
            first = self._cache.use(partial(_first_sample, ascii(names), sample))
            self._size, self._model = len(sample), ascii(names).encode() + first

    def _matrix(self, table: Table) -> Matrix:
        with LOCK:
            return _matrices.setdefault(table, {}).setdefault(self._model, Matrix())

    def _complete(self, tables: Sequence[Table], until: float, latest: float) -> bool:
        """Embed the documents that have no vector. False if that is not done by `until`."""
        for table in tables:
            is_done = partial(self._look_up, table, matrix := self._matrix(table))
            step = partial(self._step, table, matrix, latest)
            if not index.in_steps(self._path, is_done, step, until):
                return False
        return True

    def _wanted(self, table: Table, matrix: Matrix) -> list[tuple[str, Sequence[str]]]:
        """The cache key and texts of each next document. A document out of use has no texts."""
        places = range(len(matrix.vectors), len(table.is_in_use))[:_LOOKED_UP]
        texts = [_texts_of(table.card(place)) if table.is_in_use[place] else () for place in places]
        return [(digest(self._model, *some), some) for some in texts]

    def _look_up(self, table: Table, matrix: Matrix) -> bool:
        """Extend the matrix from the cache, up to the first vector that the cache lacks."""
        with LOCK:
            while wanted := self._wanted(table, matrix):
                found = self._cache.use(partial(_cached, [key for key, _ in wanted], self._size))
                for key, texts in wanted:
                    if texts and key not in found:
                        return False
                    matrix.vectors.append(found[key] if texts else stored([0] * (self._size // 2)))
        return True

    def _step(self, table: Table, matrix: Matrix, latest: float, until: float) -> None:
        with LOCK:
            wanted = dict(self._wanted(table, matrix))
            found = self._cache.use(partial(_cached, list(wanted), self._size))
        missing = [(key, texts) for key, texts in wanted.items() if texts and key not in found]
        while missing:
            batch, missing = missing[: self._batch], missing[self._batch :]
            started = time.monotonic()
            vectors = iter(self._embed([text for _, texts in batch for text in texts], latest))
            new = {key: _mean([next(vectors) for _ in texts]) for key, texts in batch}
            is_quick = time.monotonic() - started < _QUICK_BATCH
            self._batch = min(2 * self._batch, _LARGEST_BATCH) if is_quick else len(batch)
            with LOCK:
                self._cache.use(partial(_save, new))
            if time.monotonic() >= until:
                return

    def _embed(self, texts: list[str], latest: float) -> list[list[float]]:
        """Get unit vectors. Raises `ModelError` if they are malformed, or not ready by `latest`."""

        def call() -> list[list[float]]:
            return [[float(number) for number in vector] for vector in self.embedder([*texts])]

        try:
            vectors = call() if latest == math.inf else within(latest - time.monotonic(), call)
        except Exception as error:
            vectors = error
        if vectors is None:
            self._batch = 1
            raise ModelError("the embedder is taking too long")
        if isinstance(vectors, BaseException):
            raise ModelError(f"the embedder failed: {describe(vectors)}") from vectors
        if len(vectors) != len(texts):
            raise ModelError(f"the embedder gave {len(vectors)} vectors for {len(texts)} texts")
        if {len(vector) for vector in vectors} != {self._size // 2 or len(vectors[0]) or 1}:
            raise ModelError("the embedder's vectors are empty, or differ in length")
        if not all(math.isfinite(math.hypot(*vector)) for vector in vectors):
            raise ModelError("the embedder gave a number that is not finite")
        return list(map(unit, vectors))


def _checked(embedder: Embedder) -> Embedder:
    if not callable(embedder) or isinstance(embedder, type):
        raise TypeError(
            "embedder must be a function from a list of texts to their vectors, such as "
            f"swarmscribe.semantic.LocalEmbedder(), not {type(embedder).__name__}"
        )
    if any(map(inspect.iscoroutinefunction, (embedder, type(embedder).__call__))):
        raise TypeError("embedder must not be async: it may be called in any thread")
    return embedder


def _texts_of(card: Card) -> tuple[str, ...]:
    """The texts to embed for a document: what it is for and, if its body is long, how that begins.

    A long body opens with its subject. A short one is a remedy, which rarely resembles the task.
    """
    purposes = " ".join(dict.fromkeys((card.description, *card.triggers)))
    head = f"{card.title}: {purposes}"[:_MAX_TEXT]
    return (head,) if card.gist == card.opening else (head, card.opening)


def _unpickle(token: bytes, *arguments: Any) -> Meaning:
    """Reuse one `Meaning` for all copies, since a process pool unpickles its run for each task."""
    return index.recently_used(_unpickled, token, partial(Meaning, *arguments))


def _latest() -> float:
    """When the call in progress must give up on the embedder, by `time.monotonic`."""
    return time.monotonic() + max(_LEAST_WAIT, waiting.left() - _MARGIN)


# The jobs on the file that caches vectors.


def _first_sample(name: str, sample: bytes, connection: Connection) -> bytes:
    """The first vector for `_SAMPLE` that was stored for the model that now gives `sample`.

    A hosted model's numbers vary a little from call to call, so only that one identifies it.
    """
    for (known,) in connection.execute("SELECT sample FROM models WHERE name = ?", (name,)):
        product = sum(map(operator.mul, _numbers(known), _numbers(sample)))
        if known == sample or (len(known) == len(sample) and product > _SAME_MODEL * _ONE**2):
            return bytes(known)
    connection.execute("INSERT INTO models VALUES (?, ?)", (name, sample))
    return sample


def _cached(keys: Sequence[str], size: int, connection: Connection) -> dict[str, bytes]:
    """The vectors for these keys, apart from any that does not have `size` bytes."""
    query = "SELECT key, vector FROM vectors WHERE key = ? AND length(vector) = ?"
    return {k: bytes(v) for key in keys for k, v in connection.execute(query, (key, size))}


def _save(vectors: Mapping[str, bytes], connection: Connection) -> None:
    with transaction(connection):
        connection.executemany("REPLACE INTO vectors VALUES (?, ?)", vectors.items())
