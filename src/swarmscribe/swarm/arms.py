"""Deciding, once for each task and entry, whether the task is offered that entry."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ..recall.cards import LIBRARY, Card
from ..trials.records import Assignment, chance_of, toss
from .twins import are_twins, in_groups, is_trusted


class Decision(NamedTuple):
    card: Card
    offered: bool = True
    probability: float = 1.0
    """The chance that the card had of being offered. It is 1 if no coin was tossed for it."""
    has_trusted_twin: bool = False

    @property
    def assignment(self) -> Assignment:
        card = self.card
        return Assignment(card.evidence_key, card.name, card.status, *self[1:])


def decide(
    coin: str,
    cards: Sequence[Card],
    earlier: Iterable[Decision],
    has_trusted_twin: Callable[[Card], bool],
) -> Iterator[Decision]:
    """Toss the coins for cards that come up together. Twins among them share one.

    The twin of a card that came up earlier goes the same way, and is in no trial for this task:
    that it comes up at all may depend on the earlier coin.
    """
    earlier = list(earlier)
    for group in in_groups(cards):
        entries = [card for card in group if card.source == LIBRARY]
        if before := [d.offered for d in earlier if any(are_twins(d.card, c) for c in group)]:
            yield from (Decision(card, all(before) or is_trusted(card)) for card in group)
        elif all(map(is_trusted, entries)):
            yield from map(Decision, group)
        elif any(map(is_trusted, entries)) or any(map(has_trusted_twin, entries)):
            yield from (Decision(card, has_trusted_twin=not is_trusted(card)) for card in group)
        else:
            chances = {c.evidence_key: chance_of(c.status, c.is_favoured) for c in entries}
            tossed = toss(coin, chances)
            yield from (Decision(card, tossed.offered, tossed.probability) for card in group)
