"""Review threads: which may be resolved, and the reviewer's replies. Pure functions."""

import re
from collections.abc import Mapping
from typing import Any, Self

import attrs

from .._base.text import one_line, visible
from .settings import Account, Roles

ACCEPTED = "Accepted:"
STILL_OPEN = "Still open:"


@attrs.frozen(kw_only=True)
class Thread:
    """A review thread of a pull request. Make one with `Thread.from_graphql`.

    Attributes:
        id: The thread's id in GitHub's GraphQL API.
        url: The address of its first comment, or the id if GitHub gave no address.
        resolved: Whether GitHub shows it as resolved.
    """

    id: str
    url: str
    resolved: bool
    _opener: Account | None = attrs.field(alias="_opener")
    _replier: Account | None = attrs.field(alias="_replier")
    _reply: str = attrs.field(alias="_reply")
    """The newest comment, without its leading blank space; empty if it is not submitted."""

    @classmethod
    def from_graphql(cls, node: Mapping[str, Any]) -> Self:
        """Read a thread from an answer of GitHub's GraphQL API.

        Args:
            node: A `PullRequestReviewThread` with `id`, `isResolved`, and the aliases
                `opener: comments(first: 1)` and `newest: comments(last: 1)`. The first comment
                needs `url`, the newest needs `body` and `state`, and both need
                `author { __typename login }`.

        Returns:
            The thread, which you can give to `judge_thread`.

        Raises:
            KeyError: The node has no `id`.
        """
        first, last = (
            ((node.get(alias) or {}).get("nodes") or [None])[place] or {}
            for alias, place in (("opener", 0), ("newest", -1))
        )
        submitted = last.get("state") == "SUBMITTED"
        return cls(
            id=node["id"],
            url=first.get("url") or node["id"],
            resolved=node.get("isResolved") is True,
            _opener=Account.of(first.get("author")),
            _replier=Account.of(last.get("author")),
            _reply=(last.get("body") or "").lstrip(" \t\r\n") if submitted else "",
        )


@attrs.frozen
class Judgement:
    """The decision of `judge_thread` on one review thread.

    Attributes:
        resolve: Whether the thread may be resolved now.
        why: The reason, for a person to read.
    """

    resolve: bool
    why: str


def judge_thread(thread: Thread, roles: Roles | None = None) -> Judgement:
    """Decide whether an open review thread may be resolved. It never raises.

    The thread's newest comment must be submitted and start with `Accepted:`. Its author must be the
    account that opened the thread, or the reviewer if a bot with no role opened it.

    Args:
        thread: The thread.
        roles: The GitHub Apps of the roles. Without them, only a thread's opener can accept it.

    Returns:
        The decision and its reason.
    """
    roles, opener, replier = roles or Roles(), thread._opener, thread._replier
    if thread.resolved:
        return Judgement(False, "it is already resolved")
    if not thread._reply:
        return Judgement(False, "its newest comment is not submitted")
    if not thread._reply.startswith(ACCEPTED):
        return Judgement(False, f"its newest comment does not start with {ACCEPTED}")
    if replier is None:
        return Judgement(False, "the acceptance is by a deleted account")
    if replier == opener:
        return Judgement(True, f"accepted by its opener, {replier.login}")
    if roles._is_reviewer(replier) and roles._is_outside_bot(opener):
        return Judgement(True, f"accepted by the reviewer, {replier.login}, for an outside bot")
    return Judgement(False, f"the acceptance is by {replier.login}, who did not open it")


@attrs.frozen
class Reply:
    """One of the reviewer's three answers to a review thread, for `Gate.reply`.

    Make one with `Reply.fixed`, `Reply.not_a_defect` or `Reply.still_open`. Its `str()` is the text
    of the comment.
    """

    _text: str = attrs.field(alias="_text")

    @classmethod
    def fixed(cls, commit: str, note: str) -> Self:
        """Accept a thread because its finding has been fixed.

        Args:
            commit: The SHA of the commit that fixed it, with at least 7 digits.
            note: How it was fixed.

        Returns:
            A reply that lets the thread be resolved.

        Raises:
            ValueError: `commit` is not a SHA, or the note is blank.
        """
        if not re.fullmatch("[0-9a-f]{7,64}", commit):
            raise ValueError(f"{commit!r:.80} is not a commit's SHA")
        return cls(f"{ACCEPTED} fixed in {commit} — {_note(note)}")

    @classmethod
    def not_a_defect(cls, note: str) -> Self:
        """Accept a thread because its finding needs no fix.

        Args:
            note: Why it is not a defect.

        Returns:
            A reply that lets the thread be resolved.

        Raises:
            ValueError: The note is blank.
        """
        return cls(f"{ACCEPTED} not a defect — {_note(note)}")

    @classmethod
    def still_open(cls, note: str) -> Self:
        """Say that a thread's finding still stands.

        Args:
            note: What remains to be fixed.

        Returns:
            A reply that blocks the approval, even if someone marks the thread as resolved.

        Raises:
            ValueError: The note is blank.
        """
        return cls(f"{STILL_OPEN} {_note(note)}")

    def __str__(self) -> str:
        return self._text


def _note(text: str) -> str:
    if not (note := one_line(visible(text))):
        raise ValueError("a reply needs a note that says why")
    return note
