"""How close in meaning a query is to each document, by the user's embedder."""

import inspect
import math
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, SupportsFloat
from weakref import WeakKeyDictionary

from .._base import budget
from .._base.failures import ModelError, describe
from .._base.text import normalise
from .._base.threads import within
from ..entries.entry import digest
from . import steps
from .cards import Card
from .index import LOCK
from .table import Table
from .vectors import Matrix, VectorCache, stored, unit

Embedder = Callable[[list[str]], Iterable[Iterable[SupportsFloat]]]
"""Gives one vector for each text. Lists of numbers serve, and so does a numpy array."""

MAX_TEXT = 2000

_SAMPLE = "The build fails when a test cannot find its database, so install the package first."
_LARGEST_BATCH = 32
_QUICK_BATCH = 0.25
_LOOKED_UP = 500
_MARGIN = 0.5
_REST = 20
"""After a failure the embedder is left alone for this many times as long as the failure took."""
_LONGEST_REST = 60.0

_matrices: WeakKeyDictionary[Table, dict[bytes, Matrix]] = WeakKeyDictionary()


def _checked(embedder: Embedder) -> Embedder:
    if not callable(embedder) or isinstance(embedder, type):
        raise TypeError(
            "embedder must be a function from a list of texts to their vectors, such as "
            f"swarmscribe.semantic.LocalEmbedder(), not {type(embedder).__name__}"
        )
    if any(map(inspect.iscoroutinefunction, (embedder, type(embedder).__call__))):
        raise TypeError("embedder must not be async: it may be called in any thread")
    return embedder


def texts_of(card: Card) -> tuple[str, ...]:
    """What is embedded of a document: what it is for, and how its body begins if that is long.

    A long body opens with its subject. A short one is a remedy, which rarely resembles the task.
    """
    purposes = " ".join(dict.fromkeys((card.description, *card.triggers)))
    head = f"{card.title}: {purposes}"[:MAX_TEXT]
    return (head,) if card.gist == card.opening else (head, card.opening)


class Meaning:
    """Safe to share among threads, and to pickle.

    Args:
        embedder: The user's function.
        path: The file that caches vectors.
        report: Is told of the embedder's first failure, and of what could not be done.
    """

    def __init__(
        self, embedder: Embedder, path: Path | None, report: Callable[[Exception, str], object]
    ) -> None:
        self.embedder, self._path, self._report = _checked(embedder), path, report
        self._cache = VectorCache(path)
        self._model = b""
        self._size = 0
        """That of each of the model's vectors, in bytes."""
        self._last = "", b""
        self._batch, self._resting_until, self._has_reported = 1, -math.inf, False

    def __reduce__(self) -> tuple[Any, ...]:
        return Meaning, (self.embedder, self._path, self._report)

    def closeness(self, query: str, tables: Sequence[Table]) -> list[list[float]] | None:
        """For each table, the cosine at each place. None if ranking must go by words alone."""
        started, text = time.monotonic(), normalise(query[:MAX_TEXT]).strip()
        if not (text and any(table.in_use for table in tables)) or started < self._resting_until:
            return None
        try:
            matrices, latest = self.prepare(tables), _latest()
            if matrices is None:
                return None
            if (last := self._last)[0] != text:  # A briefing asks twice.
                with budget.spending():
                    last = self._last = text, stored(self._embed([text], latest)[0])
        except ModelError as error:
            now = time.monotonic()
            self._resting_until = now + min(_LONGEST_REST, _REST * (now - started))
            with LOCK:
                is_news, self._has_reported = not self._has_reported, True
            if is_news:
                self._report(error, "rank by meaning")
            return None
        with LOCK:
            return [matrix.cosines(last[1]) for matrix in matrices]

    def prepare(self, tables: Sequence[Table]) -> list[Matrix] | None:
        """Give each document its vector, or return None if the call's time runs out first.

        Raises `ModelError` if the embedder fails.
        """
        until, latest = steps.deadline(), _latest()
        with budget.spending():
            if not self._model:
                self._identify(latest)
            with LOCK:
                known = [_matrices.setdefault(table, {}) for table in tables]
                matrices = [by_model.setdefault(self._model, Matrix()) for by_model in known]
            for pair in zip(tables, matrices, strict=True):
                is_done, step = partial(self._look_up, *pair), partial(self._step, *pair, latest)
                if not steps.in_steps(self._path, is_done, step, until):
                    return None
        return matrices

    def discard(self) -> None:
        with LOCK:
            self._cache.discard()

    def _identify(self, latest: float) -> None:
        """A function's name says little, so a model is also known by its vector for one text."""
        embedder = self.embedder
        names = getattr(embedder, "__qualname__", type(embedder)), getattr(embedder, "name", "")
        sample = stored(self._embed([_SAMPLE], latest)[0])
        with LOCK:
            self._size, self._model = len(sample), self._cache.model(ascii(names), sample)

    def _wanted(self, table: Table, matrix: Matrix, count: int) -> list[tuple[str, Sequence[str]]]:
        """The cache's key and the texts for each of the next places. Those out of use have none."""
        places = range(len(matrix.vectors), len(table.is_in_use))[:count]
        texts = [texts_of(table.card(place)) if table.is_in_use[place] else () for place in places]
        return [(digest(self._model, *some), some) for some in texts]

    def _look_up(self, table: Table, matrix: Matrix) -> bool:
        """Extend the matrix from the cache, up to the first vector that the cache lacks."""
        with LOCK:
            while wanted := self._wanted(table, matrix, _LOOKED_UP):
                found = self._cache.get((key for key, _ in wanted), self._size)
                for key, texts in wanted:
                    if texts and key not in found:
                        return False
                    matrix.vectors.append(found[key] if texts else stored([0] * (self._size // 2)))
        return True

    def _step(self, table: Table, matrix: Matrix, latest: float, until: float) -> None:
        with LOCK:
            wanted = dict(self._wanted(table, matrix, _LOOKED_UP))
            found = self._cache.get(wanted, self._size)
        missing = [(key, texts) for key, texts in wanted.items() if texts and key not in found]
        while missing:
            batch, missing = missing[: self._batch], missing[self._batch :]
            started = time.monotonic()
            vectors = iter(self._embed([text for _, texts in batch for text in texts], latest))
            new = {key: _mean([next(vectors) for _ in texts]) for key, texts in batch}
            is_quick = time.monotonic() - started < _QUICK_BATCH
            self._batch = min(2 * self._batch, _LARGEST_BATCH) if is_quick else len(batch)
            with LOCK:
                self._cache.put(new)
            if time.monotonic() >= until:
                return

    def _embed(self, texts: list[str], latest: float) -> list[list[float]]:
        """Unit vectors. Raises `ModelError` if they are not sound, or not ready by `latest`."""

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


def _latest() -> float:
    """When the call in progress must give up on the embedder, by `time.monotonic`."""
    return time.monotonic() + max(_MARGIN, budget.left() - _MARGIN)


def _mean(vectors: list[list[float]]) -> bytes:
    """Its product with a query is the mean of their cosines with that query."""
    return stored(sum(numbers) / len(numbers) for numbers in zip(*vectors, strict=True))
