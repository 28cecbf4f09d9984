"""The reviewer's work: threads, findings, and rounds of review. Pure functions."""

import hashlib
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import Self

import attrs

from .._base.markdown import code
from .._base.text import one_line, shorten, visible
from .records import (
    SHA,
    Actor,
    Refusal,
    Review,
    Roles,
    Rule,
    Settings,
    ShownLines,
    Snapshot,
    Thread,
    Unmet,
    shas_in,
)
from .section import THREADS, Line

_ACCEPTED = "Accepted:"
_STILL_OPEN = "Still open:"
_MAX_THREADS_NAMED = 20
_MAX_THREAD_LINES = 40_000
"""The most characters under the Threads line, so that the body stays within GitHub's limit."""
_LINE_NUMBER = attrs.validators.and_(attrs.validators.instance_of(int), attrs.validators.ge(1))
_DECISIVE = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")
"""The states of a review that replace its author's earlier verdict."""

# Threads: which may be resolved, and the reviewer's replies.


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
    if not thread._reply.startswith(_ACCEPTED):
        return Judgement(False, f"its newest comment does not start with {_ACCEPTED}")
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
        if not re.fullmatch(SHA, commit):
            raise ValueError(f"{commit!r:.80} is not a commit's SHA")
        return cls(f"{_ACCEPTED} fixed in {commit} — {_note(note)}")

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
        return cls(f"{_ACCEPTED} not a defect — {_note(note)}")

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
        return cls(f"{_STILL_OPEN} {_note(note)}")

    def __str__(self) -> str:
        return self._text


def _note(text: str) -> str:
    if not (note := one_line(visible(text))):
        raise ValueError("a reply needs a note that says why")
    return note


def unmet_threads(threads: Sequence[Thread], roles: Roles) -> Iterator[Unmet]:
    for thread in threads:
        if thread.resolved and _still_stands(thread, roles):
            yield Unmet(Rule.THREADS, Actor.IMPLEMENTER, f"a finding stands at {thread.url}")
    left = [thread for thread in threads if not thread.resolved]
    for thread in left[:_MAX_THREADS_NAMED]:
        judged = judge_thread(thread, roles)
        if judged.resolve:
            why = f"{thread.url} is accepted: run `merge resolve-threads`"
            yield Unmet(Rule.THREADS, Actor.IMPLEMENTER, why, waits=True)
            continue
        actor = Actor.IMPLEMENTER
        if not _judge_spoke_last(thread, roles):
            by_bot = thread._opener and thread._opener.kind == "Bot"
            actor = Actor.REVIEWER if by_bot else Actor.PERSON
        yield Unmet(Rule.THREADS, actor, f"{thread.url} is open: {judged.why}")
    if more := len(left[_MAX_THREADS_NAMED:]):
        yield Unmet(Rule.THREADS, Actor.IMPLEMENTER, f"{more} more threads are open", waits=True)


def threads_line(threads: Sequence[Thread], output: Sequence[str] = ()) -> Line:
    """The Threads line of the Verification section, with `output` listed under the threads."""

    def entry(thread: Thread, room: int) -> str:
        said = thread._reply.removeprefix(_ACCEPTED) if thread._reply.startswith(_ACCEPTED) else ""
        text = (said or "resolved by hand.") if thread.resolved else "open."
        return f"- Thread {thread.id}: {shorten(text, room)}"

    resolved = sum(thread.resolved for thread in threads)
    room = max(24, min(300, _MAX_THREAD_LINES // (len(threads) or 1) - 100))
    details, size = [], 0
    for text in (*(entry(thread, room) for thread in threads), *(f"- {line}" for line in output)):
        if (size := size + len(text) + 2) > _MAX_THREAD_LINES:
            details.append("- More is left out, for room.")
            break
        details.append(text)
    return Line(THREADS, f"{resolved} resolved, {len(threads) - resolved} unresolved.", details)


def _judge_spoke_last(thread: Thread, roles: Roles) -> bool:
    """Whether the newest comment is by the thread's opener or by the reviewer."""
    return thread._replier == thread._opener or roles._is_reviewer(thread._replier)


def _still_stands(thread: Thread, roles: Roles) -> bool:
    """Whether the finding was last said to be still open, even if the thread is resolved."""
    return _judge_spoke_last(thread, roles) and thread._reply.startswith(_STILL_OPEN)


def _holds_up_approval(thread: Thread, roles: Roles) -> bool:
    if not roles._is_reviewer(thread._opener):
        return not (roles.reviewer or thread.resolved)
    return not (thread.resolved and judge_thread(attrs.evolve(thread, resolved=False)).resolve)


# Findings, and where each can be shown.


@attrs.frozen(kw_only=True)
class Finding:
    """A reviewer's comment on one line, or on a range of lines, of a pull request.

    It becomes an inline comment if the diff shows those lines. Otherwise it is quoted in the
    review's body.

    Attributes:
        path: The file's path from the top of the repository.
        line: The line's number at the head commit, counted from 1. For a range, it is the last
            line.
        body: The text of the comment.
        correctness: Whether the comment reports a defect. One such finding makes the review a
            request for changes, wherever it is shown.
        start_line: The first line of a range, or None for a single line.

    Raises:
        ValueError: The path or the body is blank, a line number is under 1, or `start_line` is
            after `line`.
        TypeError: A field has the wrong type.
    """

    path: str
    line: int = attrs.field(validator=_LINE_NUMBER)
    body: str
    correctness: bool = attrs.field(default=True, validator=attrs.validators.instance_of(bool))
    start_line: int | None = attrs.field(
        default=None, validator=attrs.validators.optional(_LINE_NUMBER)
    )

    def __attrs_post_init__(self) -> None:
        for name, pattern in (("path", r"\S.*"), ("body", r"(?s)\s*\S.*")):
            if not re.fullmatch(pattern, text := getattr(self, name)):
                raise ValueError(f"{name} must not be {text!r:.80}")
        if self._first > self.line:
            raise ValueError(f"start_line {self.start_line} is after line {self.line}")

    @property
    def _first(self) -> int:
        return self.start_line or self.line

    @property
    def _place(self) -> str:
        lines = f"{self._first}-{self.line}" if self._first < self.line else self.line
        return code(f"{self.path}:{lines}")


def as_thread(finding: Finding, shown: ShownLines) -> dict[str, object] | None:
    """The finding as GitHub takes an inline comment, or None if no one hunk shows its lines."""
    path, first = posixpath.normpath(finding.path), finding._first
    if not any(first in span and finding.line in span for span in shown.get(path, ())):
        return None
    thread: dict[str, object] = {"path": path, "line": finding.line, "body": finding.body}
    if first < finding.line:
        thread |= {"startLine": first, "startSide": "RIGHT", "side": "RIGHT"}
    return thread


def as_text(findings: Iterable[Finding], shown: ShownLines) -> str:
    """The findings that cannot be inline, as markdown for the review's body.

    Each is in a code fence, so that markup in one cannot hide the next.
    """
    parts = []
    for finding in findings:
        if as_thread(finding, shown) is None:
            text = visible(finding.body).strip("\n")
            fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
            parts.append(f"At {finding._place}:\n\n{fence}text\n{text}\n{fence}")
    return "\n\n".join(["### Findings that cannot be shown in the diff", *parts]) if parts else ""


# Rounds of review: what the reviewer submits, and which approval stands.


class Verdict(StrEnum):
    """The kind of review that `Gate.review` submits.

    Attributes:
        REQUEST_CHANGES: Something must be fixed, such as a defect, a missing proof or a failed
            check.
        COMMENT: Nothing has to be fixed, but there are minor findings or the head still has the
            handoff folder.
        APPROVE: The reviewer approves the head commit.
    """

    REQUEST_CHANGES = "REQUEST_CHANGES"
    COMMENT = "COMMENT"
    APPROVE = "APPROVE"


@attrs.frozen(kw_only=True)
class Submission:
    """The review that `Gate.review` built for one round.

    Attributes:
        event: The review's verdict.
        head: The SHA of the commit that the review is for.
        body: The review's text, in markdown.
        findings: All the findings, whether they are inline comments or are quoted in the body.
    """

    event: Verdict
    head: str
    body: str
    findings: tuple[Finding, ...] = ()


def submission(
    snapshot: Snapshot,
    settings: Settings,
    reviewed: str,
    findings: Sequence[Finding],
    summary: str,
    faults: Sequence[Unmet],
    awaited: Sequence[Unmet],
    shown: ShownLines,
) -> Submission:
    """Build a round's review. Raises `Refusal` if the change differs or an approval has to wait.

    The other rules supply the `faults` that call for changes, and what is `awaited` by an approval.
    """
    pull, roles = snapshot.pull, settings.roles
    if not snapshot.same_change(reviewed):
        why = f"the change at {pull.head[:7]} is not that at {reviewed[:7]}: it needs a full round"
        raise Refusal([Unmet(Rule.ROUND, Actor.REVIEWER, why)])
    objections = [
        *(f"- A correctness finding stands at {f._place}." for f in findings if f.correctness),
        *(f"- A finding stands: {t.url}" for t in pull.threads if _still_stands(t, roles)),
        *(f"- {fault.why[0].upper()}{fault.why[1:]}." for fault in faults),
    ]
    unresolved = [
        Unmet(Rule.THREADS, Actor.REVIEWER, f"{thread.url} is not accepted and resolved")
        for thread in pull.threads
        if _holds_up_approval(thread, roles)
    ]
    if objections:
        event = Verdict.REQUEST_CHANGES
    elif snapshot.has_handoff or findings:
        event = Verdict.COMMENT
    elif waiting := [*awaited, *unresolved]:
        raise Refusal(waiting)
    else:
        event = Verdict.APPROVE
    notes = [f"Review of {pull.head}, fingerprint {snapshot.commits[pull.head].fingerprint}."]
    approved = [r.commit for r in _verdicts(snapshot, settings) if r.state == "APPROVED"]
    before = [sha for sha in approved if sha != pull.head and snapshot.same_change(sha)]
    earlier = dict.fromkeys([snapshot.commits[reviewed].sha, *before[-1:]])
    notes += [f"It is the change reviewed at {sha}." for sha in earlier if sha != pull.head]
    if findings:  # So that a review with other findings is never taken for this one.
        notes.append(f"<!-- findings {hashlib.sha256(repr(findings).encode()).hexdigest()[:6]} -->")
    parts = (
        " ".join(notes),
        "\n".join(objections),
        as_text(findings, shown),
        visible(summary).strip(),
    )
    body = "\n\n".join(filter(None, parts))
    return Submission(event=event, head=pull.head, body=body, findings=tuple(findings))


def approved_at(snapshot: Snapshot, settings: Settings) -> str | None:
    """The approved commit, while its approval stands."""
    approval = _last_approval(snapshot, settings)
    if approval is None or snapshot.has_handoff:
        return None
    if not snapshot.only_changed_in(approval.commit, (settings.learnings_folder,)):
        return None
    stands = _approves_this_change(approval, snapshot) and not _unconfirmed(snapshot, settings)
    return approval.commit if stands else None


def unmet_round(snapshot: Snapshot, settings: Settings, reviewer_done: bool) -> Iterator[Unmet]:
    """What keeps the current round of review from ending."""
    pull = snapshot.pull
    # Only a review of the current head ends a round, even if the last push only changed a handoff.
    in_this_round = [r for r in _rounds(snapshot, settings) if r.commit == pull.head]
    standing = {r.author or r.url: r for r in pull.reviews if r.state in _DECISIVE}
    for review in standing.values():
        by_reviewer = settings.roles._is_reviewer(review.author)
        if by_reviewer and in_this_round and review.commit != pull.head:
            continue  # The reviewer's later review, of this head, replaces this one.
        if review.state == "CHANGES_REQUESTED" and (review.can_push or by_reviewer):
            who = review.author.login if review.author else "a deleted account"
            actor = Actor.IMPLEMENTER if review.commit == pull.head else Actor.REVIEWER
            yield Unmet(Rule.APPROVAL, actor, f"{who} has requested changes")
    if (in_this_round or approved_at(snapshot, settings)) and not reviewer_done:
        why = "the review is in, and the reviewer's completion is not"
        yield Unmet(Rule.ROUND, Actor.REVIEWER, why, waits=True)
    if snapshot.has_handoff:
        if not in_this_round:
            why = f"no review names the head {pull.head[:7]}"
            yield Unmet(Rule.ROUND, Actor.REVIEWER, why, waits=True)
        why = f"the head has {settings.handoff_folder}: after the review, push its deletion"
        yield Unmet(Rule.HANDOFF, Actor.IMPLEMENTER, why, waits=True)


def unmet_approval(snapshot: Snapshot, settings: Settings) -> Iterator[Unmet]:
    if approved_at(snapshot, settings):
        return
    head, approval = snapshot.pull.head[:7], _last_approval(snapshot, settings)
    if approval is None or approval.commit is None:
        why = f"no approval names the head {head}"
    elif _approves_this_change(approval, snapshot):
        why = (
            f"the fingerprint is as when it was approved: confirm {head} with an approval that "
            "names both SHAs and the fingerprint; retro does not run again"
        )
    else:
        why = f"a change since {approval.commit[:7]} voided its approval: {head} needs a full round"
    yield Unmet(Rule.APPROVAL, Actor.REVIEWER, why, waits=True)


def _rounds(snapshot: Snapshot, settings: Settings) -> list[Review]:
    """The reviews that count as the reviewer's rounds.

    GitHub also lists a reply to a thread as a review. Such a reply is left out, since its body does
    not name the commit.
    """
    pull, roles = snapshot.pull, settings.roles
    submitted = [r for r in pull.reviews if r.state != "PENDING" and r.author is not None]
    if roles.reviewer:
        return [r for r in submitted if roles._is_reviewer(r.author) and _names_its_head(r)]
    return [
        r
        for r in submitted
        if r.can_push and r.author != pull.author and (r.state in _DECISIVE or _names_its_head(r))
    ]


def _names_its_head(review: Review) -> bool:
    return any((review.commit or "").startswith(sha) for sha in shas_in(review.body))


def _verdicts(snapshot: Snapshot, settings: Settings) -> list[Review]:
    return [review for review in _rounds(snapshot, settings) if review.state in _DECISIVE]


def _last_approval(snapshot: Snapshot, settings: Settings) -> Review | None:
    verdicts = _verdicts(snapshot, settings)
    return verdicts[-1] if verdicts and verdicts[-1].state == "APPROVED" else None


def _approves_this_change(approval: Review, snapshot: Snapshot) -> bool:
    """Whether the approval is of the current diff, which a new base branch can alter."""
    if not snapshot.same_change(approval.commit):
        return False
    if named := re.search(r"(?i)\bfingerprint `?([0-9a-f]{12,64})", approval.body):
        return snapshot.commits[snapshot.pull.head].fingerprint.startswith(named[1])
    return approval.submitted_at >= snapshot.pull.retargeted_at


def _unconfirmed(snapshot: Snapshot, settings: Settings) -> bool:
    """Whether the reviewer App approved after a rebase, without the old SHA or the fingerprint."""
    verdicts = _verdicts(snapshot, settings)
    if not settings.roles.reviewer or [r.state for r in verdicts[-2:]] != ["APPROVED"] * 2:
        return False
    old, new = verdicts[-2:]
    if not snapshot.same_change(old.commit) or snapshot.only_changed_in(
        old.commit, settings._folders
    ):
        return False
    needed = old.commit or "", snapshot.commits[snapshot.pull.head].fingerprint
    return not all(any(map(fact.startswith, shas_in(new.body))) for fact in needed)
