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
    id: str
    url: str
    resolved: bool
    _opener: Account | None = attrs.field(alias="_opener")
    _replier: Account | None = attrs.field(alias="_replier")
    _reply: str = attrs.field(alias="_reply")
    """The newest comment, without its leading blank space; empty if it is not submitted."""

    @classmethod
    def from_graphql(cls, node: Mapping[str, Any]) -> Self:
        """From a thread with `opener: comments(first: 1)` and `newest: comments(last: 1)`."""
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
    resolve: bool
    why: str


def judge_thread(thread: Thread, roles: Roles | None = None) -> Judgement:
    """Whether an open thread has been accepted by someone who may accept it."""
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
    """One of the reviewer's three answers to a thread. Its `str()` is the comment."""

    _text: str = attrs.field(alias="_text")

    @classmethod
    def fixed(cls, commit: str, note: str) -> Self:
        if not re.fullmatch("[0-9a-f]{7,64}", commit):
            raise ValueError(f"{commit!r:.80} is not a commit's SHA")
        return cls(f"{ACCEPTED} fixed in {commit} — {_note(note)}")

    @classmethod
    def not_a_defect(cls, note: str) -> Self:
        return cls(f"{ACCEPTED} not a defect — {_note(note)}")

    @classmethod
    def still_open(cls, note: str) -> Self:
        return cls(f"{STILL_OPEN} {_note(note)}")

    def __str__(self) -> str:
        return self._text


def _note(text: str) -> str:
    if not (note := one_line(visible(text))):
        raise ValueError("a reply needs a note that says why")
    return note
