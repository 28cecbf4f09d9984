"""The index's SQLite tables. They are only ever a cache."""

import json
import os
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from .._base.cache import Schema
from .._base.words import term_counts
from .cards import Card, Indexable

if TYPE_CHECKING:
    from sqlite3 import Connection

VERSION = 3
"""Raise it with any change to the schema, to cards or to terms, and old caches are rebuilt."""
PATIENCE = 5.0

_BATCH = 10_000
_TABLES = (
    # Ids are never reused, so the postings of a document that is gone are simply not found.
    """CREATE TABLE documents (
        id INTEGER PRIMARY KEY AUTOINCREMENT, key BLOB UNIQUE, stamp TEXT, card TEXT,
        name_terms INTEGER, description_terms INTEGER, body_terms INTEGER)""",
    # Each row has four integers a document: its id, and the term's count in each field.
    """CREATE TABLE postings (
        term TEXT, batch INTEGER, counts BLOB, PRIMARY KEY (term, batch)) WITHOUT ROWID""",
    "CREATE TABLE waste (documents INTEGER)",
    "INSERT INTO waste VALUES (0)",
)
SCHEMA = Schema(VERSION, _TABLES)


class Row(NamedTuple):
    id: int
    stamp: str
    card: Card
    lengths: tuple[int, int, int]


def _card(*fields: Any) -> Card:
    return Card._make([tuple(field) if type(field) is list else field for field in fields])


class Database:
    """Raises `sqlite3.Error`, or a built-in error for damage that SQLite cannot see."""

    def __init__(self, connection: "Connection") -> None:
        self._connection = connection

    def rows(self) -> list[Row]:
        found = self._connection.execute("SELECT * FROM documents ORDER BY key").fetchall()
        cards = json.loads(f"[{','.join(row[3] for row in found)}]")
        return [
            Row(row[0], row[2], _card(*card), row[4:])
            for row, card in zip(found, cards, strict=True)
        ]

    def postings(self, term: str) -> Iterator[tuple[int, int, int, int]]:
        query = "SELECT counts FROM postings WHERE term = ?"
        counts = array("I", b"".join(row[0] for row in self._connection.execute(query, (term,))))
        return zip(counts[::4], counts[1::4], counts[2::4], counts[3::4], strict=True)

    def update(self, stamps: dict[str, str], read: Callable[[str], Indexable]) -> None:
        """Make the documents those of `stamps`, reading only what no process has read before."""
        execute = self._connection.execute
        execute("BEGIN IMMEDIATE")
        try:
            known = {os.fsdecode(k): s for k, s in execute("SELECT key, stamp FROM documents")}
            gone = [(os.fsencode(key),) for key in known if stamps.get(key) != known[key]]
            self._connection.executemany("DELETE FROM documents WHERE key = ?", gone)
            execute("UPDATE waste SET documents = documents + ?", (len(gone),))
            new = sorted(key for key in stamps if known.get(key) != stamps[key])
            for start in range(0, len(new), _BATCH):
                self._add({key: stamps[key] for key in new[start : start + _BATCH]}, read)
            if execute("SELECT documents FROM waste").fetchone()[0] > len(stamps) + 100:
                self._compact()
            execute("COMMIT")
        finally:
            self._connection.rollback()

    def _add(self, stamps: dict[str, str], read: Callable[[str], Indexable]) -> None:
        postings: defaultdict[str, array[int]] = defaultdict(lambda: array("I"))
        for key, stamp in stamps.items():
            card, fields = read(key)
            name, about, body = counts = [term_counts(text) for text in fields]
            id = self._connection.execute(
                "INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                (os.fsencode(key), stamp, json.dumps(card), *(sum(c.values()) for c in counts)),
            ).lastrowid
            assert id is not None
            for term in name | about | body:
                postings[term].extend(
                    (id, name.get(term, 0), about.get(term, 0), body.get(term, 0))
                )
        self._connection.executemany(
            "INSERT INTO postings VALUES (?, ?, ?)",
            ((term, id, postings[term].tobytes()) for term in sorted(postings)),
        )

    def _compact(self) -> None:
        execute = self._connection.execute
        live = {id for (id,) in execute("SELECT id FROM documents")}
        for (term,) in execute("SELECT DISTINCT term FROM postings").fetchall():
            kept = array("I", (n for row in self.postings(term) if row[0] in live for n in row))
            execute("DELETE FROM postings WHERE term = ?", (term,))
            if kept:
                execute("INSERT INTO postings VALUES (?, 0, ?)", (term, kept.tobytes()))
        execute("UPDATE waste SET documents = 0")
