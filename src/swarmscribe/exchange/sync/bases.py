"""Finding the state from which an entry and its folder have both gone on.

The folder may be ahead of the library, behind it on an older branch, or beside it. Its content
cannot tell which, since an entry can return to an earlier state, so git's history decides.
"""

import attrs

from .history import History
from .memory import Memory
from .versions import State, Trust, Version


@attrs.frozen
class Bases:
    history: History
    memory: Memory
    checkout: str

    def of(self, name: str, ours: State | None, theirs: Version) -> State | None:
        """The base of a merge, if there is one. It is the folder's state if that is no news."""
        agreed, state = self.memory.agreement(name), theirs.state
        if state == ours:
            return state
        base = state if state == agreed.state else self._find(name, agreed.state or ours, theirs)
        if agreed.is_apart and (state == agreed.state or base != state):
            return State("", Trust.RETIRED)  # Neither text has taken the other's place.
        return base

    def before_deletion(self, name: str) -> State | None:
        """The base of a merge, if git shows that the entry was deleted since the last sync."""
        history = self.history
        if not (self.memory.seen(name) and self._has_news(name)):
            return None
        if not (history.committed or history.descends_from(self.memory.position.head)):
            return None  # This is another branch, which has no shared folder at all.
        return self._latest_agreed(name, self.memory.seen(name))

    def _find(self, name: str, last: State | None, theirs: Version) -> State | None:
        history, position, state = self.history, self.memory.position, theirs.state
        seen, is_here = self.memory.seen(name), self.checkout == position.checkout
        committed = history.state_at(history.head, name) if history.head else None
        is_edited = committed != state
        if seen and is_edited and is_here and history.head == position.head:
            # A person may have discarded what the last sync wrote, and edited the committed file.
            is_undone = committed and committed.trust == state.trust != seen[-1].trust
            if theirs.stamp == self.memory.agreement(name).stamp and not is_undone:
                return last
        # Another work tree may hold what an earlier sync wrote there.
        if not (self._has_news(name) or (is_edited and (is_here or state not in seen))):
            return state
        # What a sync wrote is in no commit if a person edited it before that, or in a review.
        stamped = State(theirs.stamp, state.trust)
        if base := self._latest_agreed(name, seen or ([last] if last else []), state, stamped):
            return base
        if last and last.content == theirs.stamp:
            return last._replace(trust=max(last.trust, Trust.TRIAL))
        return None

    def _has_news(self, name: str) -> bool:
        return name in self.memory.position.unsettled or self.history.has_news(name)

    def _latest_agreed(self, name: str, seen: list[State], *present: State) -> State | None:
        """Of the states that this branch has had since it was last synced, the latest of `seen`."""
        is_behind = name in self.memory.position.unsettled
        had = {*present, *(self.history.states if is_behind else self.history.recent_states)(name)}
        if (is_behind or None in had) and self.memory.agreement(name).is_deleted:
            return seen[-1]
        return next((state for state in reversed(seen) if state in had), None)
