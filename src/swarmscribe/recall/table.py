"""One process's in-memory view of an index, which is updated only for documents that changed."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar

from .cards import Card
from .database import Database, Row, card_of
from .globs import PathFinder
from .ranking import Postings, field_scales, mean_lengths, share

T = TypeVar("T")

_MAX_TERMS_KEPT = 20_000


class Ask(Protocol):
    def __call__(self, question: Callable[[Database], T], /) -> T: ...


class Table:
    """Implements `Searchable`. Use it under the index's lock.

    Each document has a place, which is its position in the table's lists. A place is never reused,
    so a new version of a document gets a new one.

    Args:
        ask: Runs a function on the database that the rows come from.
    """

    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self.rows: dict[str, Row] = {}
        self.in_use = 0
        self.is_in_use: list[bool] = []
        self.last_id = 0
        """The highest id that has been read from the database."""
        self._placed: list[Row] = []
        self._places: dict[int, int] = {}
        self._vacated: list[int] = []
        self._cards: dict[int, Card] = {}
        # The terms in each field, of the documents that are out of use and of those in use.
        self._lengths = [0, 0, 0], [0, 0, 0]
        self._means: tuple[float, ...] = ()
        self._scales: dict[int, tuple[int, float, float, float]] = {}
        self._postings: dict[str, tuple[Postings, tuple[int, int]]] = {}
        self._finder: PathFinder | None = None
        self._reached = 0, 0
        """`last_id` and the number of vacated places. Postings cached at other values are old."""

    def put(self, row: Row) -> None:
        self.drop(row.key)
        self.rows[row.key], self._places[row.id] = row, len(self._placed)
        self._placed.append(row)
        self.is_in_use.append(row.in_use)
        self._count(row, 1)

    def drop(self, key: str) -> Row | None:
        if row := self.rows.pop(key, None):
            self._vacated.append(place := self._places.pop(row.id))
            self.is_in_use[place] = False
            self._cards.pop(place, None)
            self._scales.pop(row.id, None)
            self._count(row, -1)
        return row

    def settle(self) -> None:
        """Call this after a round of `put` and `drop`."""
        if (reached := (self.last_id, len(self._vacated))) == self._reached:
            return
        means = mean_lengths(self._lengths[self.in_use > 0], self.in_use or len(self.rows))
        if means != self._means:
            self._means, self._scales, self._postings = means, {}, {}
        self._reached, self._finder = reached, None

    @property
    def unreadable(self) -> bool:
        """Whether the file of any document could not be read."""
        return not all(row.digest for row in self.rows.values())

    def card(self, place: int) -> Card:
        if (card := self._cards.get(place)) is None:
            # Through `ask`, so that a card which is damaged has the index rebuilt.
            card = self._cards[place] = self._ask(lambda _: card_of(self._placed[place]))
        return card

    def cards(self) -> list[Card]:
        return [self.card(self._places[self.rows[key].id]) for key in sorted(self.rows)]

    def find(self, key: str) -> Card | None:
        return self.card(self._places[row.id]) if (row := self.rows.get(key)) else None

    def listings(self, keys: Iterable[str]) -> dict[str, dict[str, Any]]:
        return self._ask(lambda database: database.listings(keys)) if self.rows else {}

    def about_file(self, path: str) -> list[Card]:
        """The documents in use whose `paths` match a file."""
        self._finder = self._finder or PathFinder(self.cards())
        return self._finder.find(path)

    def postings(self, term: str) -> Postings:
        known = self._postings.get(term)
        return known[0] if known and known[1] is self._reached else self._weigh(term)

    def _weigh(self, term: str) -> Postings:
        """Read a term's postings or, if it has been read before, only what is new."""
        if not self.rows:  # An empty index has no database.
            return Postings()
        if len(self._postings) > _MAX_TERMS_KEPT:
            self._postings = {}
        found, (after, vacated) = self._postings.get(term, (Postings(), (0, len(self._vacated))))
        used: dict[int, int] = {}
        for id, name, about, body in self._ask(lambda database: database.postings(term, after)):
            if known := self._scales.get(id) or self._scale(id):
                place, name_scale, about_scale, body_scale = known
                count = name * name_scale + about * about_scale + body * body_scale
                (used if self.is_in_use[place] else found.others)[place] = share(count)
        found.update(used, self._vacated[vacated:])
        self._postings[term] = found, self._reached
        return found

    def _scale(self, id: int) -> tuple[int, float, float, float] | None:
        if (place := self._places.get(id)) is None:
            return None
        name, about, body = field_scales(self._placed[place].lengths, self._means)
        return self._scales.setdefault(id, (place, name, about, body))

    def _count(self, row: Row, sign: int) -> None:
        self.in_use += sign * row.in_use
        totals = self._lengths[row.in_use]
        for field, length in enumerate(row.lengths):
            totals[field] += sign * length
