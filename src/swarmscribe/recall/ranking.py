"""BM25F, and the judgement of whether a match is good enough to show. Pure functions."""

import heapq
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple, Protocol

from .._base.words import term_counts
from ..entries.entry import Status
from .cards import Card

FIELD_WEIGHTS = (10.0, 7.0, 0.8)
"""Name, description, body."""
LENGTH_NORMS = (0.75, 0.4, 0.6)
K1 = 12.0
PRIOR_ENTRIES = 6
"""IDF counts this many more entries that have no term, or it says nothing in a small library."""
TYPICAL_BODY = 500
"""The number of terms in the body of each of those."""

PROVEN_BONUS = 1.03
"""Enough to break a near-tie. Whether an entry fits at all does not depend on it."""

MIN_FIT = 0.26
MIN_COVERAGE = 0.5
MAX_QUERY_CHARACTERS = 200_000
MAX_QUERY_TERMS = 512

# Words of any request. A small library cannot learn from its own entries that they say little.
_GENERIC = """able actually add already based best better change check code create current
    different example existing file find first fix following generate give going good help include
    issue keep know look make new next one output problem project provide put read really result
    return right run save see set show something specific start sure take task tell thing think
    time try two update use way well without work write"""
_GENERIC_WEIGHT = 0.4


class Postings(NamedTuple):
    """For one term: its share, from 0 to 1, in each document that has it, by place in `cards`."""

    in_use: dict[int, float]
    others: dict[int, float]


class Searchable(Protocol):
    cards: list[Card]
    in_use: int

    def postings(self, term: str) -> Postings: ...


class Match(NamedTuple):
    card: Card
    score: float
    terms: dict[str, tuple[float, float]] | None = None
    """Where asked for: each term of the query, with its weight and its share in this document."""


def field_scales(
    lengths: Sequence[tuple[int, int, int]], in_use: Sequence[bool]
) -> list[tuple[float, ...]]:
    """What one occurrence counts for in each field of each document."""
    counted = [row for row, used in zip(lengths, in_use, strict=True) if used] or lengths
    means = [max(1, sum(column) / len(counted)) for column in zip(*counted, strict=True)]
    if counted:  # Or a library's only entry would be of average length, however long it is.
        typical = PRIOR_ENTRIES * TYPICAL_BODY
        means[2] = (means[2] * len(counted) + typical) / (len(counted) + PRIOR_ENTRIES)
    rules = list(zip(FIELD_WEIGHTS, LENGTH_NORMS, means, strict=True)) if lengths else []
    return [
        tuple([w / (1 - b + b * n / mean) for n, (w, b, mean) in zip(row, rules, strict=True)])
        for row in lengths
    ]


def saturated(count: float) -> float:
    return count / (K1 + count)


def query_terms(query: str) -> dict[str, int]:
    counts = term_counts(query[:MAX_QUERY_CHARACTERS])
    if len(counts) <= MAX_QUERY_TERMS:
        return counts
    # A long task says what it is about at its two ends, and in what it repeats.
    ordered, part = list(counts), MAX_QUERY_TERMS // 3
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
) -> list[Match]:
    """The best documents in use, or with `everywhere` on any shelf, best first."""
    indexes = [index for index in indexes if index.cards]
    total = sum(index.in_use for index in indexes) + PRIOR_ENTRIES
    scores = [[0.0] * len(index.cards) for index in indexes]
    weights = {}
    for term, count in counts.items():
        found = [index.postings(term) for index in indexes]
        holders = sum([len(postings.in_use) for postings in found])
        weight = math.log(1 + (total - holders + 0.5) / (holders + 0.5)) * 2 * count / (count + 1)
        weights[term] = weight
        for row, (in_use, others) in zip(scores, found, strict=True):
            for place, share in (in_use | others if everywhere else in_use).items():
                row[place] += weight * share
    best = []
    for index, row in zip(indexes, scores, strict=True):
        floor = 0.0 if keep or len(row) <= limit else heapq.nlargest(limit, row)[-1] / PROVEN_BONUS
        for place in [place for place, score in enumerate(row) if score >= floor and score]:
            card = index.cards[place]
            if keep is None or keep(card):
                bonus = PROVEN_BONUS if card.status == Status.PROVEN else 1.0
                best.append((-row[place] * bonus, card.name, place, index))
    return [
        Match(
            index.cards[place],
            -negated,
            {t: (w, index.postings(t).in_use.get(place, 0.0)) for t, w in weights.items()}
            if with_terms
            else None,
        )
        for negated, _, place, index in heapq.nsmallest(limit, best, key=lambda found: found[:2])
    ]


def fit(match: Match) -> float:
    """How much of the task a document is about, for any length of task and size of library."""
    terms = [
        (weight * _GENERIC_WEIGHT if term in _generic() else weight, share)
        for term, (weight, share) in (match.terms or {}).items()
    ]
    # The power favours a few central words over many that the body mentions in passing.
    matched: float = sum(weight * share**1.5 for weight, share in terms)
    return matched and matched / math.hypot(*(weight for weight, _ in terms))


def coverage(match: Match) -> float:
    """How much of a document's description the task contains, if that is at least two terms."""
    wanted = term_counts(match.card.description).keys() - _generic()
    shared = len(wanted & (match.terms or {}).keys())
    return shared / len(wanted) if shared >= 2 else 0.0


def fits(match: Match) -> bool:
    """A lesson may fit a small part of a long task, if that part is just what it describes."""
    return fit(match) >= MIN_FIT or coverage(match) >= MIN_COVERAGE


@cache
def _generic() -> frozenset[str]:
    return frozenset(term_counts(_GENERIC))
