"""Putting the later of two lessons on one subject first. Pure functions.

Such lessons are rivals. No rule can tell whether they disagree, so the agent gets both, and is told
which is later.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from .._base.words import term_counts, terms
from ..library.succession import start_of_day
from .cards import Card
from .ranking import generic_terms

POOL = 20
"""How many further matches are searched for the later rivals of the best ones."""

_OPENING = 500
_MIN_SHARED = 0.3
"""The share of two triggers' terms, or of the shorter lesson's, that the other must have."""
_NEARLY_AS_GOOD = 0.75
"""A later rival with this share of an entry's score may take that entry's place."""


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
    asks = every - generic_terms() or every
    things = asks.intersection(term_counts(re.sub(r"\b\w+ing\b", "", description)))
    said = terms(body[:_OPENING])
    phrases = zip(said, said[1:], said[2:], said[3:], strict=False)
    return Topic(asks, things, every.union(said), frozenset(phrases))


def are_rivals(one: Topic, other: Topic) -> bool:
    # "No module named yaml" and "No module named toml" are one sentence about two things.
    own = len(one.things - other.says), len(other.things - one.says)
    if min(own) and len(one.asks & other.asks) >= 2 * max(own):
        return False
    shared = len(one.asks & other.says) + len(other.asks & one.says)
    common = len(one.says & other.says - generic_terms())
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
