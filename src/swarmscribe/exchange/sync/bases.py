"""Finding the base of a three-way merge: the last state that an entry and its folder shared.

The folder may be ahead of the library, behind it on an older branch, or diverged. Its content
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
        """The base of the merge, or None if the two sides have no state in common.

        If the folder is unchanged or merely old, the base is the folder's state, so the library's
        version wins.
        """
        agreed, state = self.memory.agreement(name), theirs.state
        # An unchanged file reads differently once redaction knows a credential that it used to
        # miss. The file's stamp still gives the content that was written.
        is_same = agreed.state == state or (
            theirs.leaks and agreed.state == State(theirs.stamp, state.trust)
        )
        base = state if is_same else self._find(name, agreed.state or ours, theirs)
        if agreed.is_apart and (state == agreed.state or base != state):
            # Each side was retired with its own text. A base that matches neither protects both.
            return State("", Trust.RETIRED)
        return base

    def before_deletion(self, name: str) -> State | None:
        """The base of a merge, if git shows that the entry was deleted since the last sync."""
        history = self.history
        if not (self.memory.seen(name) and self._has_news(name)):
            return None
        if not (history.committed or history.descends_from(self.memory.position.head)):
            return None  # This is another branch, which has no shared folder at all.
        return self._latest_agreed(name, self.memory.seen(name))

    def may_hide_deletion(self, name: str) -> bool:
        """Whether an entry was shared before, and commits since then are cut from this clone."""
        if not self.memory.seen(name) or self.memory.agreement(name).is_deleted:
            return False
        return self.history.is_cut(since_last_sync=name not in self.memory.position.unsettled)

    def _find(self, name: str, last: State | None, theirs: Version) -> State | None:
        """Find the base if the folder differs from `last`, the state on which both last agreed."""
        history, position, state = self.history, self.memory.position, theirs.state
        seen, is_here = self.memory.seen(name), self.checkout == position.checkout
        committed = history.state_at(history.head, name) if history.head else None
        is_edited = committed != state
        if seen and is_edited and is_here and history.head == position.head:
            # An uncommitted edit since the last sync is made on top of `last`, unless the person
            # first discarded what that sync wrote. The stamp or the status then shows it.
            is_undone = committed and committed.trust == state.trust != seen[-1].trust
            if theirs.stamp == self.memory.agreement(name).stamp and not is_undone:
                return last
        # With no new commit and no edit, the folder is merely old. In another work tree, an
        # uncommitted state that was once agreed is an earlier sync's output, and not an edit.
        if not (self._has_news(name) or (is_edited and (is_here or state not in seen))):
            return state
        # No commit has the version that a sync wrote if it was edited before the commit, or before
        # a squash merge. The stamp still names it.
        stamped = State(theirs.stamp, state.trust)
        if base := self._latest_agreed(name, seen or ([last] if last else []), state, stamped):
            return base
        if last and last.content == theirs.stamp:
            return last._replace(trust=max(last.trust, Trust.TRIAL))
        return None

    def _has_news(self, name: str) -> bool:
        return name in self.memory.position.unsettled or self.history.has_news(name)

    def _latest_agreed(self, name: str, seen: list[State], *present: State) -> State | None:
        """The latest state in `seen` that this branch has had since it was last synced."""
        is_behind = name in self.memory.position.unsettled
        had = {*present, *(self.history.states if is_behind else self.history.recent_states)(name)}
        if (is_behind or None in had) and self.memory.agreement(name).is_deleted:
            return seen[-1]
        return next((state for state in reversed(seen) if state in had), None)
