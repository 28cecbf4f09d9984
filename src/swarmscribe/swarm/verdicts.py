"""Where the evidence meets the library: late outcomes come in, and verdicts are carried out."""

import math
from collections.abc import Callable
from typing import TypeVar

from .._base.failures import (
    ChangedError,
    ConflictError,
    FormatError,
    NewerFormatError,
    NotFoundError,
    StorageError,
    describe,
    log,
)
from ..entries.changes import Change, ChangeAction
from ..entries.entry import Status, evidence_key, is_held
from ..library import lifecycle, shelves
from ..library.ledger import Editor, editing
from ..recall.cards import Card
from ..store import paths
from ..trials import cache, records
from ..trials.betting import Verdict
from ..trials.evidence import Evidence
from ..trials.outcomes import Progress, Stage
from ..trials.replay import Replay
from .parts import Parts

T = TypeVar("T")

_CANCELS = "tasks that get it are cancelled more often"
_FINDINGS = {
    (Status.TRIAL.value, Verdict.HELPS.value): "it helps",
    (Status.TRIAL.value, Verdict.HARMS.value): "it harms",
    (Status.PROVEN.value, Verdict.ROTTED.value): "it was proven, and now harms",
    (Status.TRIAL.value, Verdict.CANCELLED.value): _CANCELS,
    (Status.PROVEN.value, Verdict.CANCELLED.value): _CANCELS,
}


def look(parts: Parts, question: Callable[[Replay], T]) -> T:
    location = parts.location
    path = paths.evidence_cache(location.usable_root, location.fingerprint)
    return cache.look(parts.store, path, question)


def from_failed_tasks(parts: Parts) -> set[str]:
    """The ids of the candidates whose task turned out to have failed."""
    return look(parts, Replay.from_failed_tasks) if parts.store.exists(records.LOG) else set()


def report_outcome(
    parts: Parts, task_id: str, run_id: str, passed: bool, cost: float | None
) -> None:
    """Raises if the outcome would not count."""
    task = records.stored_id(task_id)
    try:
        if not parts.store.flush():  # Before the look, as the rest may arrive during it.
            raise StorageError("this machine has evidence that the store has yet to receive")
        known = look(parts, lambda replay: replay.progress(task, run_id))
    except NewerFormatError:
        raise
    except StorageError as error:
        log.warning("recording an outcome unchecked: %s", describe(error))
        known = Progress(Stage.AWAITED, math.inf)
    if known is None:
        raise NotFoundError(
            f"no task {task!r} is recorded: check the id, the root and the repository. With "
            "trials off, only tasks that were briefed on an entry or proposed one are recorded"
        )
    stage = Stage.PASSED if passed else Stage.FAILED
    if known.deadline is None and known.passed is None:
        raise ConflictError(f"the outcome of {task!r} comes too late: raise outcome_timeout")
    if known.deadline is None and known.stage != stage:
        raise ConflictError(f"task {task!r} already counts as {known.stage}")
    if known.deadline is not None or (known.cost is None and cost is not None):
        news = records.news_fields(Progress(stage, None, cost))
        records.record(parts.store, "reported", task=task, run=run_id, **news)


def finding(status: str, evidence: Evidence) -> str:
    """The verdict that is due on an entry of this status, in words, if there is one."""
    return _FINDINGS.get((status, evidence.verdict), "")


def cancellations(evidence: Evidence) -> str:
    """Why an entry is on hold, in words."""
    on, off = evidence.offered, evidence.withheld
    return (
        f"{_CANCELS}: {on.cancelled} of {on.tasks} when it was offered, "
        f"{off.cancelled} of {off.tasks} when withheld"
    )


def carry_out(parts: Parts, *, dry_run: bool = False) -> tuple[Change, ...]:
    """Prove, quarantine or put on hold each entry on which the evidence has decided."""
    store = parts.store
    if not store.exists(records.LOG):
        return ()
    if not (decided := look(parts, lambda replay: replay.evidence(decided=True))):
        return ()
    due = [
        (card, decided[card.evidence_key])
        for card in parts.catalog.cards()
        if card.in_use and finding(card.status, decided.get(card.evidence_key, Evidence()))
    ]
    with editing(store, "trials", dry_run=dry_run or not due) as editor:
        return tuple(change for pair in due for change in _apply(editor, *pair))


def _apply(editor: Editor, card: Card, evidence: Evidence) -> list[Change]:
    try:
        old = shelves.load(editor.store, card.key)
    except FormatError:
        return []  # Another process got here first, or a person is editing it.
    key, found = evidence_key(old.entry), finding(old.entry.status, evidence)
    if key != card.evidence_key or not found or is_held(old.entry):
        return []
    on, off = evidence.offered, evidence.withheld
    why = (
        f"{found}: {on.passed} of {on.settled} tasks passed when it was offered, "
        f"{off.passed} of {off.settled} when withheld (wealth {evidence.wealth:,.0f})"
    )
    figures = {
        "key": key,
        "wealth": evidence.wealth,
        "offered": on._asdict(),
        "withheld": off._asdict(),
    }
    if evidence.verdict == Verdict.HELPS:
        action, new, shelf = ChangeAction.PROVEN, lifecycle.proven(old.entry), paths.CANON
    elif evidence.verdict == Verdict.CANCELLED:
        action, new, shelf = ChangeAction.HELD, lifecycle.held(old.entry), paths.CANON
        why = f"{cancellations(evidence)} (wealth {evidence.wealth:,.0f})"
    else:
        action, new, shelf = (
            ChangeAction.QUARANTINED,
            lifecycle.quarantined(old.entry),
            paths.QUARANTINE,
        )
    try:
        change = lifecycle.reshelve(editor, action, why, old, new, to=shelf, evidence=figures)
    except ChangedError:
        return []
    if not editor.dry_run:
        records.record(editor.store, "decided", key=key, name=new.name, verdict=evidence.verdict)
    return [change]
