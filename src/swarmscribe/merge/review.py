"""Rounds of review: what the reviewer submits, and which approval stands. Pure functions."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from enum import StrEnum

import attrs

from .._base.text import visible
from . import ci, facts
from .findings import Finding, Shown, as_text
from .settings import Roles, Settings
from .snapshot import Review, Snapshot, shas_in
from .status import Actor, Refusal, Rule, Unmet
from .threads import STILL_OPEN, Thread, judge_thread

_VERDICTS = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")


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


def rounds(snapshot: Snapshot, settings: Settings) -> list[Review]:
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
        if r.can_push and r.author != pull.author and (r.state in _VERDICTS or _names_its_head(r))
    ]


def last_approval(snapshot: Snapshot, settings: Settings) -> Review | None:
    verdicts = [review for review in rounds(snapshot, settings) if review.state in _VERDICTS]
    return verdicts[-1] if verdicts and verdicts[-1].state == "APPROVED" else None


def approved_at(snapshot: Snapshot, settings: Settings) -> str | None:
    """The approved commit, while its approval stands."""
    approval = last_approval(snapshot, settings)
    if approval is None or snapshot.has_handoff:
        return None
    if not snapshot.confined(approval.commit, (settings.learnings_folder,)):
        return None
    stands = _approves_this_change(approval, snapshot) and not _unconfirmed(snapshot, settings)
    return approval.commit if stands else None


def _approves_this_change(approval: Review, snapshot: Snapshot) -> bool:
    """Whether the approval is of the current diff, which a new base branch can alter."""
    if not snapshot.same_change(approval.commit):
        return False
    if named := re.search(r"(?i)\bfingerprint `?([0-9a-f]{12,64})", approval.body):
        return snapshot.commits[snapshot.pull.head].fingerprint.startswith(named[1])
    return approval.at >= snapshot.pull.retargeted_at


def _unconfirmed(snapshot: Snapshot, settings: Settings) -> bool:
    """Whether the reviewer App approved after a rebase, without the old SHA or the fingerprint."""
    verdicts = [review for review in rounds(snapshot, settings) if review.state in _VERDICTS]
    if not settings.roles.reviewer or [r.state for r in verdicts[-2:]] != ["APPROVED"] * 2:
        return False
    old, new = verdicts[-2:]
    if not snapshot.same_change(old.commit) or snapshot.confined(old.commit, settings._folders):
        return False
    needed = old.commit or "", snapshot.commits[snapshot.pull.head].fingerprint
    return not all(any(map(fact.startswith, shas_in(new.body))) for fact in needed)


def unmet(snapshot: Snapshot, settings: Settings, reviewer_done: bool) -> Iterator[Unmet]:
    head, pull = snapshot.pull.head[:7], snapshot.pull
    # Only a review of the current head ends a round, even if the last push only changed a handoff.
    in_this_round = [r for r in rounds(snapshot, settings) if r.commit == pull.head]
    approved, approval = approved_at(snapshot, settings), last_approval(snapshot, settings)
    standing = {r.author or r.url: r for r in pull.reviews if r.state in _VERDICTS}
    for review in standing.values():
        again = review.commit != pull.head and any(r.author == review.author for r in in_this_round)
        if again and settings.roles._is_reviewer(review.author):
            continue  # The reviewer's later review, of this head, replaces this one.
        if review.state == "CHANGES_REQUESTED" and (
            review.can_push or settings.roles._is_reviewer(review.author)
        ):
            who = review.author.login if review.author else "a deleted account"
            actor = Actor.IMPLEMENTER if review.commit == pull.head else Actor.REVIEWER
            yield Unmet(Rule.APPROVAL, actor, f"{who} has requested changes")
    if (approved or in_this_round) and not reviewer_done:
        why = "the review is in, and the reviewer's completion is not"
        yield Unmet(Rule.ROUND, Actor.REVIEWER, why, waits=True)
    if snapshot.has_handoff:
        if not in_this_round:
            yield Unmet(Rule.ROUND, Actor.REVIEWER, f"no review names the head {head}", waits=True)
        why = f"the head has {settings.handoff_folder}: after the review, push its deletion"
        yield Unmet(Rule.HANDOFF, Actor.IMPLEMENTER, why, waits=True)
    if approved:
        return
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


def build(
    snapshot: Snapshot,
    settings: Settings,
    lines: facts.Lines,
    reviewed: str,
    findings: Sequence[Finding],
    summary: str,
    shown: Shown,
) -> Submission:
    """Build a round's review. Raises `Refusal` if the change differs or an approval has to wait."""
    pull, roles = snapshot.pull, settings.roles
    if not snapshot.same_change(reviewed):
        why = f"the change at {pull.head[:7]} is not that at {reviewed[:7]}: it needs a full round"
        raise Refusal([Unmet(Rule.ROUND, Actor.REVIEWER, why)])
    checks = ci.unmet(pull, settings)
    threads = [thread for thread in pull.threads if _holds_up_approval(thread, roles)]
    objections = [
        *(f"A correctness finding stands at {f._place}." for f in findings if f.correctness),
        *(f"A finding stands: {t.url}" for t in pull.threads if still_stands(t, roles)),
        *(
            f"{u.why[0].upper()}{u.why[1:]}."
            for u in (*facts.missing_proofs(lines), *checks)
            if not u.waits
        ),
    ]
    notes = [f"Review of {pull.head}, fingerprint {snapshot.commits[pull.head].fingerprint}."]
    verdicts = [r for r in rounds(snapshot, settings) if r.state == "APPROVED" and r.commit]
    before = [
        r.commit for r in verdicts if r.commit != pull.head and snapshot.same_change(r.commit)
    ]
    for earlier in dict.fromkeys([snapshot.commits[reviewed].sha, *before[-1:]]):
        notes += [f"It is the change reviewed at {earlier}."] * (earlier != pull.head)
    if findings:  # So that a review with other findings is never taken for this one.
        notes.append(f"<!-- findings {hashlib.sha256(repr(findings).encode()).hexdigest()[:6]} -->")
    if objections:
        event = Verdict.REQUEST_CHANGES
    elif snapshot.has_handoff or findings:
        event = Verdict.COMMENT
    else:
        waiting = [
            *(Unmet(Rule.DATA, Actor.GITHUB, gap, waits=True) for gap in pull.gaps),
            *checks,
            *(u for u in facts.stale_proofs(lines, snapshot, settings) if u.rule is Rule.PROOF),
            *(
                Unmet(Rule.THREADS, Actor.REVIEWER, f"{t.url} is not accepted and resolved")
                for t in threads
            ),
        ]
        if waiting:
            raise Refusal(waiting)
        event = Verdict.APPROVE
    parts = [
        " ".join(notes),
        "\n".join(f"- {text}" for text in objections),
        as_text(findings, shown),
        visible(summary).strip(),
    ]
    body = "\n\n".join(filter(None, parts))
    return Submission(event=event, head=pull.head, body=body, findings=tuple(findings))


def still_stands(thread: Thread, roles: Roles) -> bool:
    """Whether the opener or reviewer last said `Still open:`, even if the thread is resolved."""
    may_judge = thread._replier == thread._opener or roles._is_reviewer(thread._replier)
    return may_judge and thread._reply.startswith(STILL_OPEN)


def _holds_up_approval(thread: Thread, roles: Roles) -> bool:
    if not roles._is_reviewer(thread._opener):
        return not (roles.reviewer or thread.resolved)
    return not (thread.resolved and judge_thread(attrs.evolve(thread, resolved=False)).resolve)


def _names_its_head(review: Review) -> bool:
    return any((review.commit or "").startswith(sha) for sha in shas_in(review.body))
