"""Ranking matches by BM25F, and putting the later of two rivals first. Pure functions.

`rank` scores the documents, and `fits` says whether a match is good enough to show. Tidying a large
library searches it once for each entry, so to keep that quick, a frequent term's shares are packed
into one large integer, in which each has a lane of 32 bits. Multiplying and adding such integers
then works on all their lanes at once. Only the final result must fit its lanes, and none of its
numbers may be negative.

Two lessons on one subject are rivals. No rule can tell whether they disagree, so the agent gets
both, and is told which is later.
"""

import heapq
import math
import re
import sys
from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

from .._base.text import common_terms, term_counts, terms
from ..entries.entry import Status
from ..library.succession import start_of_day
from .cards import Card

_FIELD_WEIGHTS = (10.0, 7.0, 0.8)
"""The weights of a document's name, description and body, in that order."""
_LENGTH_NORMS = (0.75, 0.4, 0.6)
_K1 = 12.0
_PRIOR_ENTRIES = 6
"""IDF counts this many imaginary entries that match nothing, so that it suits a small library."""
_TYPICAL_BODY = 500
"""The number of terms in the body of each imaginary entry."""

_PROVEN_BONUS = 1.03
"""The factor on a proven entry's score. It breaks near-ties, and does not affect the fit."""

MIN_FIT = 0.26
MIN_COVERAGE = 0.5
MIN_SUM = 0.55
"""With an embedder, a document also fits if its fit and its closeness add up to this."""
MAX_QUERY_CHARACTERS = 200_000
_MAX_QUERY_TERMS = 512

_COMMON_WEIGHT = 0.4
"""The factor on a common term's weight in the fit. IDF cannot discount it in a small library."""

BITS = 32
"""The width of a lane."""
# Shares and weights are fixed-point integers on these scales, so that sums are exact in any order.
# A query's weights add up to about `_WEIGHT_PARTS`, which keeps every score within a 32-bit lane.
_SHARE_PARTS = 1 << 13
_WEIGHT_PARTS = (1 << BITS) // _SHARE_PARTS - _MAX_QUERY_TERMS - 1
_WORDS_BESIDE_MEANING = 0.9
_MEAN_STEP = 1.01
_DENSE = 25
"""A term is added up in lanes if one in this many documents has it."""

POOL = 20
"""How many further matches are searched for the later rivals of the best ones."""

_OPENING = 500
_MIN_SHARED = 0.3
"""The share of two triggers' terms, or of the shorter lesson's, that the other must have."""
_NEARLY_AS_GOOD = 0.75
"""A later rival with this share of an entry's score may take that entry's place."""


class Postings:
    """For one term: its share in each document that has it, by the document's place."""

    __slots__ = ("_packed", "in_use", "others")

    def __init__(self) -> None:
        self.in_use: dict[int, int] = {}
        self.others: dict[int, int] = {}
        self._packed = 0

    def update(self, in_use: dict[int, int], gone: Sequence[int]) -> None:
        changes = in_use | {place: 0 for place in gone if place in self.in_use}
        if self._packed and len(changes) < _DENSE:
            for place, new in changes.items():
                self._packed += (new - self.in_use.get(place, 0)) << BITS * place
        else:
            self._packed = 0
        self.in_use.update(in_use)
        for place in gone:
            self.in_use.pop(place, None)
            self.others.pop(place, None)

    def packed(self, places: int) -> int:
        """The shares of the documents in use, in lanes."""
        if not self._packed:
            shares = [0] * places
            for place, value in self.in_use.items():
                shares[place] = value
            self._packed = pack(shares)
        return self._packed


class Searchable(Protocol):
    in_use: int
    is_in_use: list[bool]
    """Whether agents may get the document at each place. A place is a position in the index."""

    def card(self, place: int) -> Card: ...

    def postings(self, term: str) -> Postings: ...


class Match(NamedTuple):
    card: Card
    score: float
    terms: dict[str, tuple[float, float]] | None = None
    """With `with_terms`: each query term, with its weight and its share in this document."""
    closeness: float | None = None
    """With an embedder: the cosine between the query and this document."""


def pack(numbers: Iterable[int]) -> int:
    return int.from_bytes(_little_endian(array("I", numbers)), "little")


def unpack(packed: int, count: int) -> list[int]:
    return _little_endian(array("I", packed.to_bytes(count * BITS // 8, "little"))).tolist()


def _little_endian(numbers: "array[int]") -> "array[int]":
    if sys.byteorder == "big":
        numbers.byteswap()
    return numbers


def mean_lengths(totals: Sequence[int], documents: int) -> tuple[float, ...]:
    """The mean length of each field, rounded to steps of 1% so that cached shares stay valid."""
    name, about, body = totals
    # Without the prior, a library's only entry would be of average length, however long it is.
    usual_body = (body + _PRIOR_ENTRIES * _TYPICAL_BODY) / (documents + _PRIOR_ENTRIES)
    means = name / max(1, documents), about / max(1, documents), usual_body
    return tuple(_MEAN_STEP ** round(math.log(max(1, mean), _MEAN_STEP)) for mean in means)


def field_scales(lengths: Sequence[int], means: Sequence[float]) -> list[float]:
    """What one occurrence counts for in each field of a document."""
    fields = zip(lengths, _FIELD_WEIGHTS, _LENGTH_NORMS, means, strict=True)
    return [weight / (1 - norm + norm * length / mean) for length, weight, norm, mean in fields]


def share(count: float) -> int:
    """How much of a document is about a term, given the term's scaled count."""
    return int(_SHARE_PARTS * count / (_K1 + count)) or 1


def query_terms(query: str) -> dict[str, int]:
    """How often each term occurs in a query. Only some of a very long query's terms are kept."""
    counts = term_counts(query[:MAX_QUERY_CHARACTERS])
    if len(counts) <= _MAX_QUERY_TERMS:
        return counts
    # A long task says what it is about at its two ends, and in what it repeats.
    ordered, part = list(counts), _MAX_QUERY_TERMS // 3
    often = heapq.nlargest(part, counts, key=counts.__getitem__)
    return {term: counts[term] for term in ordered[:part] + ordered[-part:] + often}


def rank(
    indexes: Sequence[Searchable],
    counts: dict[str, int],
    *,
    limit: int,
    keep: Callable[[Card], bool] | None = None,
    everywhere: bool = False,
    with_terms: bool = False,
    closeness: Sequence[Sequence[float]] | None = None,
) -> list[Match]:
    """The best documents, best first.

    Args:
        indexes: Where to search.
        counts: The query's terms.
        limit: The most matches to give.
        keep: Says whether a document may be one of them.
        everywhere: Search the documents that are out of use too.
        with_terms: Fill in each match's `terms`.
        closeness: For each index, the cosine between the query and the document at each place.
    """
    postings = [[index.postings(term) for term in counts] for index in indexes]
    total = sum(index.in_use for index in indexes) + _PRIOR_ENTRIES
    holders = map(sum, zip(*([len(p.in_use) for p in found] for found in postings), strict=True))
    weights = [
        math.log(1 + (total - held + 0.5) / (held + 0.5)) * 2 * count / (count + 1)
        for held, count in zip(holders, counts.values(), strict=False)
    ]
    part = (sum(weights) or 1) / _WEIGHT_PARTS
    whole, unit = [math.ceil(weight / part) for weight in weights], part / _SHARE_PARTS
    if closeness:  # The words' score is scaled like a cosine, to count the same in any query.
        unit *= _WORDS_BESIDE_MEANING / (math.hypot(*weights) or 1)
    best = []
    for number, index in enumerate(indexes):
        row = _sums(len(index.is_in_use), postings[number], whole, everywhere)
        if closeness:
            parts = zip(row, closeness[number], index.is_in_use, strict=True)
            row = [(words + int(cosine / unit)) * used for words, cosine, used in parts]
        for score, card, place in _best(index, row, limit, keep):
            best.append((-score * unit, card.name, card, number, place))

    def terms(number: int, place: int) -> dict[str, tuple[float, float]]:
        found = zip(counts, weights, postings[number], strict=True)
        return {term: (w, p.in_use.get(place, 0) / _SHARE_PARTS) for term, w, p in found}

    return [
        Match(
            card,
            -negated,
            terms(number, place) if with_terms else None,
            closeness[number][place] if closeness else None,
        )
        for negated, _, card, number, place in sorted(best)[:limit]
    ]


def _sums(places: int, postings: list[Postings], weights: list[int], everywhere: bool) -> list[int]:
    """The score of the document at each place, as a fixed-point integer."""
    packed, rare = 0, []
    for found, parts in zip(postings, weights, strict=True):
        if len(found.in_use) * _DENSE > places:
            packed += parts * found.packed(places)
        else:
            rare.append((parts, found.in_use))
        if everywhere:
            rare.append((parts, found.others))
    sums = unpack(packed, places) if packed else [0] * places
    for parts, shares in rare:
        for place, value in shares.items():
            sums[place] += parts * value
    return sums


def _best(
    index: Searchable, row: list[int], limit: int, keep: Callable[[Card], bool] | None
) -> list[tuple[float, Card, int]]:
    """The documents that may be among the `limit` best, once the proven ones have their bonus."""
    last = 0 if keep or len(row) <= limit else heapq.nlargest(limit, row)[-1]
    floor = max(1, int(last / _PROVEN_BONUS))
    places = [place for place, score in enumerate(row) if score >= floor]
    found: list[tuple[float, Card, int]] = []
    for place in sorted(places, key=row.__getitem__, reverse=True):
        if len(found) >= limit and row[place] * _PROVEN_BONUS < row[found[limit - 1][2]]:
            break
        card = index.card(place)
        if keep is None or keep(card):
            bonus = _PROVEN_BONUS if card.status == Status.PROVEN else 1.0
            found.append((row[place] * bonus, card, place))
    return found


def fit(match: Match) -> float:
    """How much of the task a document is about, for any length of task and size of library."""
    terms = [
        (weight * _COMMON_WEIGHT if term in common_terms() else weight, share)
        for term, (weight, share) in (match.terms or {}).items()
    ]
    # The power favours a few central words over many that the body mentions in passing.
    matched: float = sum(weight * share**1.5 for weight, share in terms)
    return matched and matched / math.hypot(*(weight for weight, _ in terms))


def coverage(match: Match) -> float:
    """The largest share of a description or trigger that the task has. It takes two terms."""

    def share_of(text: str) -> float:
        wanted = term_counts(text).keys() - common_terms()
        shared = len(wanted & (match.terms or {}).keys())
        return shared / len(wanted) if shared >= 2 else 0.0

    return max(map(share_of, (match.card.description, *match.card.triggers)))


def fits(match: Match) -> bool:
    """Whether a match is good enough for a briefing.

    Coverage counts as well as fit, since a lesson may be about one small part of a long task.
    """
    by_words = fit(match)
    if match.closeness is not None and by_words + match.closeness >= MIN_SUM:
        return True
    return by_words >= MIN_FIT or coverage(match) >= MIN_COVERAGE


# Putting the later of two lessons on one subject first.


class Topic(NamedTuple):
    asks: frozenset[str]
    """The terms of a lesson's description."""
    things: frozenset[str]
    """Those of them that are not verbs in -ing, which writers vary most."""
    says: frozenset[str]
    """The terms of the description and of the start of the body."""
    phrases: frozenset[tuple[str, ...]]
    """Each run of four terms in the start of the body, by which a quoted error is recognised."""


@lru_cache(maxsize=1024)
def topic(description: str, body: str) -> Topic:
    every = frozenset(term_counts(description))
    asks = every - common_terms() or every
    things = asks.intersection(term_counts(re.sub(r"\b\w+ing\b", "", description)))
    said = terms(body[:_OPENING])
    phrases = zip(said, said[1:], said[2:], said[3:], strict=False)
    return Topic(asks, things, every.union(said), frozenset(phrases))


def are_rivals(one: Topic, other: Topic) -> bool:
    """Whether two lessons are on one subject."""
    # "No module named yaml" and "No module named toml" are one sentence about two things.
    own = len(one.things - other.says), len(other.things - one.says)
    if min(own) and len(one.asks & other.asks) >= 2 * max(own):
        return False
    shared = len(one.asks & other.says) + len(other.asks & one.says)
    common = len(one.says & other.says - common_terms())
    is_asked_alike = shared >= _MIN_SHARED * (len(one.asks) + len(other.asks))
    is_said_alike = common >= max(2, _MIN_SHARED * min(len(one.says), len(other.says)))
    return shared > 0 and (is_asked_alike or is_said_alike or bool(one.phrases & other.phrases))


def is_later(card: Card, other: Card) -> bool:
    """Whether `card` is a later lesson on the subject of `other`."""
    if other.written == start_of_day(card.written) and not card.knew_a_rival:
        return False  # A shared file gives only the day, so either may be the later one.
    return card.written > other.written > 0 and are_rivals(_topic_of(card), _topic_of(other))


def _asks_again(card: Card, other: Card) -> bool:
    """Whether `card` is a later rival, and one of the two covers all of the other's trigger."""
    if not is_later(card, other):
        return False
    ours, theirs = _topic_of(card), _topic_of(other)
    return ours.things <= theirs.says or theirs.things <= ours.says


def are_close_rivals(one: Card, other: Card) -> bool:
    """Whether one card is later than the other, and they answer the very same question."""
    return _asks_again(one, other) or _asks_again(other, one)


def comes_along(score: float, card: Card, given: tuple[float, Card]) -> bool:
    """Whether a card that does not fit a task is given all the same, as a later rival."""
    return _asks_again(card, given[1]) or (2 * score >= given[0] and is_later(card, given[1]))


def best(scored: Sequence[tuple[float, Card]], limit: int) -> list[Card]:
    """Choose from cards that are given best first. Each comes before its earlier rivals.

    A later rival is not left out for lack of room, if it is nearly as good.
    """
    chosen = list(scored[:limit])
    for score, card in scored[limit:]:
        earlier = [p for p in chosen if score >= _NEARLY_AS_GOOD * p[0] and _asks_again(card, p[1])]
        if earlier:
            chosen[chosen.index(min(earlier, key=lambda pair: pair[1].written))] = score, card
    cards, ordered = [card for _, card in chosen], dict[str, Card]()
    latest_first = sorted(cards, key=lambda card: -card.written)

    def place(card: Card) -> None:
        for rival in latest_first:
            if rival.name not in ordered and is_later(rival, card):
                place(rival)
        ordered.setdefault(card.name, card)

    for card in cards:
        place(card)
    return list(ordered.values())


def _topic_of(card: Card) -> Topic:
    return topic(card.description, card.opening)
