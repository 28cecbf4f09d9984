"""Deciding what two copies of an entry become. Pure functions."""

from enum import Enum, auto
from typing import NamedTuple

from .versions import State, Trust


class Side(Enum):
    LIBRARY = auto()
    FOLDER = auto()


class Outcome(NamedTuple):
    text: Side | None
    """Whose text both copies get. It is None if each side has a new text of its own."""
    trust: Trust
    is_disputed: bool = False
    """Whether both sides have changed the entry."""


def merge(base: State | None, ours: State, theirs: State) -> Outcome:
    """Merge the library's state and the folder's, which last agreed on `base`.

    If both have changed, the entry gets the lower trust, so that no text gains any. If one side has
    restored the entry, it is on trial.
    """
    if theirs in (base, ours):
        return Outcome(Side.LIBRARY, ours.trust)
    if base == ours:
        is_same_text = ours.content == theirs.content
        return Outcome(Side.LIBRARY if is_same_text else Side.FOLDER, theirs.trust)
    earlier, side = base and base.content, None
    if theirs.content in (earlier, ours.content):
        side = Side.LIBRARY
    elif ours.content == earlier:
        side = Side.FOLDER
    trust = min(ours.trust, theirs.trust)
    was_retired = base is not None and base.trust is Trust.RETIRED
    if was_retired and max(ours.trust, theirs.trust) is not Trust.RETIRED:
        trust = max(trust, Trust.TRIAL)
    return Outcome(side, trust, is_disputed=True)
