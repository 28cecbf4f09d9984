"""The index's SQLite tables. They are only ever a cache."""

import json
import os
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from .._base.cache import Schema
from .._base.words import term_counts
from .cards import Card, Indexable

if TYPE_CHECKING:
    from sqlite3 import Connection

VERSION = 11
"""Raise it with any change to the schema, to cards or to terms, and old caches are rebuilt."""
PATIENCE = 2.0

_SPARE_WASTE = 100
_TERMS_AT_ONCE = 500
_TABLES = (
    # Ids are never reused, so the postings of a document that is gone are simply not found.
    """CREATE TABLE documents (
        id INTEGER PRIMARY KEY AUTOINCREMENT, key BLOB UNIQUE, stamp TEXT, digest TEXT,
        in_use INTEGER, name_terms INTEGER, description_terms INTEGER, body_terms INTEGER,
        card TEXT)""",
    "CREATE TABLE listings (key BLOB PRIMARY KEY, listing TEXT)",
    # `counts` has four integers a document: its id, and the term's count in each field. `batch` is
    # at least the highest of those ids.
    "CREATE TABLE postings (term TEXT, batch INTEGER, counts BLOB)",
    "CREATE INDEX by_term ON postings (term, batch)",
    "CREATE TABLE upkeep (waste INTEGER, compactions INTEGER)",
    "INSERT INTO upkeep VALUES (0, 0)",
)
SCHEMA = Schema(VERSION, _TABLES)


class Row(NamedTuple):
    id: int
    key: str
    stamp: str
    digest: str
    in_use: bool
    lengths: tuple[int, int, int]
    card: str
    """The card as JSON. It is parsed only when needed, since a search looks at few cards."""


class Counted(NamedTuple):
    """A document whose terms have been counted, so that it is ready to be saved."""

    stamp: str
    document: Indexable
    counts: list[dict[str, int]]


def counted(stamp: str, document: Indexable) -> Counted:
    return Counted(stamp, document, [term_counts(text) for text in document.fields])


def card_of(row: Row) -> Card:
    fields: list[Any] = [tuple(f) if type(f) is list else f for f in json.loads(row.card)]
    return Card._make(fields)


class Database:
    """The queries on an index's file.

    Each may raise `sqlite3.Error`, or a built-in error for damage that SQLite cannot see.
    """

    def __init__(self, connection: "Connection") -> None:
        self._execute, self._connection = connection.execute, connection

    def rows(self, after: int) -> list[Row]:
        found = self._execute("SELECT * FROM documents WHERE id > ? ORDER BY id", (after,))
        return [
            Row(id, os.fsdecode(key), stamp, digest, bool(used), (+name, +about, +body), card)
            for id, key, stamp, digest, used, name, about, body, card in found
        ]

    def postings(self, term: str, after: int = 0) -> Iterator[tuple[int, int, int, int]]:
        """A term's counts in each document with an id above `after`, and perhaps in older ones."""
        found = self._execute(
            "SELECT counts FROM postings WHERE term = ? AND batch > ?", (term, after)
        )
        counts = array("I", b"".join([row[0] for row in found]))
        return zip(counts[::4], counts[1::4], counts[2::4], counts[3::4], strict=True)

    def listings(self, keys: Iterable[str]) -> dict[str, dict[str, Any]]:
        query = "SELECT listing FROM listings WHERE key = ?"
        return {
            key: dict(json.loads(listing))
            for key in keys
            for (listing,) in self._execute(query, (os.fsencode(key),))
        }

    def upkeep(self) -> tuple[int, int]:
        """How many documents that are gone still have postings, and how often those were purged."""
        [(waste, compactions)] = self._execute("SELECT * FROM upkeep")
        return +waste, compactions

    def is_wasteful(self, documents: int) -> bool:
        return self.upkeep()[0] > documents + _SPARE_WASTE

    def save(self, new: Sequence[Counted], restamped: Iterable[Row], gone: Iterable[Row]) -> None:
        with self._transaction():
            self._connection.executemany(
                "UPDATE documents SET stamp = ? WHERE id = ?", [(r.stamp, r.id) for r in restamped]
            )
            waste = 0
            for row in gone:
                if self._execute("DELETE FROM documents WHERE id = ?", (row.id,)).rowcount:
                    self._execute("DELETE FROM listings WHERE key = ?", (os.fsencode(row.key),))
                    waste += 1
            waste += self._add(new)
            self._execute("UPDATE upkeep SET waste = waste + ?", (waste,))

    def compact(self) -> None:
        """Purge the postings of documents that are gone, without keeping readers out for long."""
        with self._transaction():
            self._execute("UPDATE upkeep SET waste = 0, compactions = compactions + 1")
            [(last,)] = self._execute("SELECT seq FROM sqlite_sequence")
            gone = set(range(last + 1)) - {
                id for (id,) in self._execute("SELECT id FROM documents")
            }
        terms = [term for (term,) in self._execute("SELECT DISTINCT term FROM postings")]
        for start in range(0, len(terms), _TERMS_AT_ONCE):
            with self._transaction():
                [(last,)] = self._execute("SELECT seq FROM sqlite_sequence")
                for term in terms[start : start + _TERMS_AT_ONCE]:
                    rows = (row for row in self.postings(term) if row[0] not in gone)
                    kept = array("I", chain.from_iterable(rows))
                    self._execute("DELETE FROM postings WHERE term = ?", (term,))
                    if kept:
                        self._execute("INSERT INTO postings VALUES (?, ?, ?)", (term, last, kept))

    def _add(self, new: Sequence[Counted]) -> int:
        """Insert documents, and return the number of older versions that they replace."""
        postings: defaultdict[str, array[int]] = defaultdict(lambda: array("I"))
        replaced = 0
        for stamp, (card, _, digest, listing), counts in new:
            key, lengths = os.fsencode(card.key), [sum(c.values()) for c in counts]
            replaced += self._execute("DELETE FROM documents WHERE key = ?", (key,)).rowcount
            self._execute("REPLACE INTO listings VALUES (?, ?)", (key, json.dumps(listing or {})))
            id = self._execute(
                "INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                (key, stamp, digest, card.in_use, *lengths, json.dumps(card)),
            ).lastrowid
            assert id is not None
            name, about, body = counts
            for term in name | about | body:
                postings[term].extend(
                    (id, name.get(term, 0), about.get(term, 0), body.get(term, 0))
                )
        self._connection.executemany(
            "INSERT INTO postings VALUES (?, ?, ?)",
            ((term, id, postings[term]) for term in sorted(postings)),
        )
        return replaced

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._execute("BEGIN IMMEDIATE")
        try:
            yield
            self._execute("COMMIT")
        finally:
            self._connection.rollback()
