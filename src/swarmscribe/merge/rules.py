"""Applies every rule of the merge gate to one snapshot of a pull request. Pure functions."""

from collections.abc import Iterator

from .._base.failures import FormatError
from .._base.markdown import code
from . import ci, facts, review
from .section import CI, LABELS, PRODUCTION, THREADS, read_verification
from .settings import Settings
from .snapshot import Snapshot
from .status import Actor, Rule, Status, Unmet
from .threads import judge_thread

_MAX_THREADS_NAMED = 20


def judge(snapshot: Snapshot, settings: Settings, *, reviewer_done: bool) -> Status:
    return Status(
        head=snapshot.pull.head,
        unmet=tuple(_unmet(snapshot, settings, reviewer_done)),
        approved_at=review.approved_at(snapshot, settings),
        merged=snapshot.pull.state == "MERGED",
    )


def _unmet(snapshot: Snapshot, settings: Settings, reviewer_done: bool) -> Iterator[Unmet]:
    pull = snapshot.pull
    yield from (Unmet(Rule.DATA, Actor.GITHUB, gap, waits=True) for gap in pull.gaps)
    try:
        lines = read_verification(pull.body)
    except FormatError as error:
        lines = {}
        yield Unmet(Rule.SECTION, Actor.IMPLEMENTER, str(error))
    if pull.state == "MERGED":
        yield from facts.production(lines.get(PRODUCTION), pull.merge_commit)
        return
    if pull.state != "OPEN":
        yield Unmet(Rule.OPEN, Actor.ARCHITECT, "the pull request is closed")
        return
    if pull.mergeable == "CONFLICTING":
        yield Unmet(Rule.CONFLICT, Actor.IMPLEMENTER, "the branch conflicts with its base")
    elif pull.mergeable != "MERGEABLE":
        yield Unmet(
            Rule.CONFLICT, Actor.GITHUB, "whether it can merge is not known yet", waits=True
        )
    yield from ci.unmet(pull, settings)
    yield from facts.missing_proofs(lines)
    if pull.head not in snapshot.commits:
        yield Unmet(Rule.DATA, Actor.PERSON, "fetch the head and the base, with their history")
        return
    yield from facts.stale_proofs(lines, snapshot, settings)
    yield from facts.chain(lines, snapshot)
    yield from facts.fast_follow(lines)
    yield from _threads(snapshot, settings)
    late = list(facts.thermo(lines, snapshot, settings))
    steps = list(review.unmet(snapshot, settings, reviewer_done))
    # The simplify pass comes after the rounds of review, and before the final one.
    final = [unmet for unmet in steps if unmet.rule is Rule.APPROVAL and unmet.waits]
    yield from (*(unmet for unmet in steps if unmet not in final), *late, *final)
    if pull.draft:
        yield Unmet(Rule.OPEN, Actor.IMPLEMENTER, "the pull request is a draft", waits=True)


def _threads(snapshot: Snapshot, settings: Settings) -> Iterator[Unmet]:
    for thread in snapshot.pull.threads:
        if thread.resolved and review.still_stands(thread, settings.roles):
            yield Unmet(Rule.THREADS, Actor.IMPLEMENTER, f"a finding stands at {thread.url}")
    left = [thread for thread in snapshot.pull.threads if not thread.resolved]
    for thread in left[:_MAX_THREADS_NAMED]:
        judged = judge_thread(thread, settings.roles)
        if judged.resolve:
            why = f"{thread.url} is accepted: run `merge resolve-threads`"
            yield Unmet(Rule.THREADS, Actor.IMPLEMENTER, why, waits=True)
            continue
        actor = Actor.IMPLEMENTER
        if thread._replier != thread._opener and not settings.roles._is_reviewer(thread._replier):
            by_person = thread._opener is None or thread._opener.kind != "Bot"
            actor = Actor.PERSON if by_person else Actor.REVIEWER
        yield Unmet(Rule.THREADS, actor, f"{thread.url} is open: {judged.why}")
    if more := len(left[_MAX_THREADS_NAMED:]):
        yield Unmet(Rule.THREADS, Actor.IMPLEMENTER, f"{more} more threads are open", waits=True)


def ready_message(snapshot: Snapshot, settings: Settings, approved: str, key: str) -> str:
    pull = snapshot.pull
    above = ", ".join(map(code, snapshot.commits[approved].since or ()))
    lines = read_verification(pull.body) | {
        CI: ci.line(pull, settings),
        THREADS: facts.threads_line(pull.threads),
    }
    parts = [
        f"READY #{pull.number} at {pull.head} (approved at {approved}) for {key} ({pull.url})",
        f"Files changed above the approved head: {above}"
        if above
        else "no file changes above the approved head",
        *(str(lines[label]) for label in LABELS if label in lines),
    ]
    return "\n\n".join(parts)
