"""Finding twins (entries that say the same), so that a task denied one does not get the other."""

from collections.abc import Sequence
from functools import lru_cache

from ..entries.entry import Status
from ..recall.cards import LIBRARY, Card
from ..recall.catalog import Catalog

_COMPARED = 8


def are_twins(one: Card, other: Card) -> bool:
    if one.digest == other.digest:
        return True
    texts = sorted((card.description, card.opening) for card in (one, other))
    if one.gist and texts[0] == texts[1]:
        return False  # They differ in a field, and so their kind takes them for two lessons.
    return _are_twins(texts[0], texts[1], not (one.gist or other.gist))


@lru_cache(maxsize=4096)
def _are_twins(one: tuple[str, str], other: tuple[str, str], are_guides: bool) -> bool:
    # These compile many patterns, which a task with a single entry never needs.
    from ..curation import lessons
    from ..curation.lessons import read_lesson

    return lessons.are_twins(read_lesson(*one), read_lesson(*other), are_guides=are_guides)


def in_groups(cards: Sequence[Card]) -> list[list[Card]]:
    """Group the cards so that each is with its twins, and with the twins of those."""
    groups: list[list[Card]] = []
    for card in cards:
        joined = [group for group in groups if any(are_twins(card, other) for other in group)]
        groups = [group for group in groups if group not in joined]
        groups.append([*(other for group in joined for other in group), card])
    return groups


def trusted_twin(catalog: Catalog, card: Card) -> Card | None:
    """A trusted entry that says the same as `card`, if there is one.

    No task is denied a trusted entry, so a trial of `card` would have no control arm.
    """
    query = f"{card.description}\n{card.gist}"
    matches = catalog.search_to_give(query, limit=_COMPARED, with_learnings=False, by_meaning=False)
    trusted = (match.card for match in matches if is_trusted(match.card))
    return next((other for other in trusted if are_twins(card, other)), None)


def is_trusted(card: Card) -> bool:
    return card.source == LIBRARY and card.status == Status.TRUSTED
