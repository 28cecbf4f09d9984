"""Recording the outcomes that verifiers report, and applying the trials' verdicts to entries."""

import math
import time

from .._base.failures import (
    ChangedError,
    ConflictError,
    FormatError,
    NewerFormatError,
    NotFoundError,
    StorageError,
    describe,
)
from .._base.reporting import log
from ..entries.changes import Change, ChangeAction
from ..entries.entry import Entry, Status, evidence_key, is_held, speeds_recovery, with_bookkeeping
from ..library import lifecycle, shelves
from ..library.ledger import Editor, editing
from ..library.shelves import Shelved
from ..recall.cards import Card
from ..recall.catalog import Catalog
from ..store import paths
from ..store.interface import AGENT_WAIT, Store
from ..store.location import Location
from . import records
from .betting import TrialVerdict
from .evidence import Trial
from .records import FAIR, MOSTLY, Stage, TaskOutcome
from .replay import look

_CANCELS = "tasks that get it are cancelled more often"
_FINDINGS = {
    (Status.TRIAL.value, TrialVerdict.HELPS.value): "it helps",
    (Status.TRIAL.value, TrialVerdict.HARMS.value): "it harms",
    (Status.PROVEN.value, TrialVerdict.ROTTED.value): "it was proven, and now harms",
    (Status.TRIAL.value, TrialVerdict.CANCELLED.value): _CANCELS,
    (Status.PROVEN.value, TrialVerdict.CANCELLED.value): _CANCELS,
}


def report_outcome(
    store: Store, location: Location, task_id: str, run_id: str, passed: bool, cost: float | None
) -> None:
    """Record a task's outcome. Raises if the task is unknown, or the outcome would not count."""
    task = records.stored_id(task_id)
    try:
        # Flush first, or spooled evidence could reach the store just after the query missed it.
        if not store.flush():
            raise StorageError("this machine has evidence that the store has yet to receive")
        until = time.monotonic() + AGENT_WAIT
        known = look(store, location, lambda replay: replay.progress(task, run_id), until)
    except NewerFormatError:
        raise
    except StorageError as error:
        log.warning("recording an outcome unchecked: %s", describe(error))
        known = TaskOutcome(Stage.AWAITED, math.inf)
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
        records.append(store, records.Reported(task=task, run=run_id, stage=stage, cost_usd=cost))


def finding(status: str, evidence: Trial) -> str:
    """The verdict that is due on an entry of this status, in words, if there is one."""
    return _FINDINGS.get((status, evidence.verdict), "")


def cancellations(evidence: Trial) -> str:
    """Why an entry is on hold, in words."""
    on, off = evidence.offered, evidence.withheld
    return (
        f"{_CANCELS}: {on.cancelled} of {on.tasks} when it was offered, "
        f"{off.cancelled} of {off.tasks} when withheld"
    )


def slowing(evidence: Trial) -> str:
    """A message that says that an entry slows recovery or seems to, or else an empty string."""
    if evidence.is_unclear:
        return (
            f"after {evidence.offered.moved_on} of {evidence.offered.errors} errors with its "
            "advice, the agent never tried the failed job again: pin it if its way round is good"
        )
    return f"it slows recovery: {_calls(evidence)}" if evidence.recovery == "harms" else ""


def _calls(evidence: Trial) -> str:
    on, off = evidence.offered, evidence.withheld
    if on.from_the_start or off.from_the_start:
        return (
            f"{on.errors} tasks lost {on.calls} calls to its error when it was offered, "
            f"{off.errors} lost {off.calls} when withheld"
        )
    return (
        f"{on.errors} errors took {on.calls} calls when it was offered, "
        f"{off.errors} took {off.calls} when withheld"
    )


def carry_out(store: Store, catalog: Catalog, *, dry_run: bool = False) -> tuple[Change, ...]:
    """Change each entry on which the evidence has decided."""
    if not store.exists(records.LOG):
        return ()
    if not (decided := look(store, catalog.location, lambda replay: replay.evidence(due=True))):
        return ()
    due = [
        (card, evidence)
        for card in catalog.cards()
        if card.in_use and (evidence := decided.get(card.evidence_key))
        if finding(card.status, evidence) or _recovery_step(card.status, evidence)
    ]
    with editing(store, "trials", dry_run=dry_run or not due) as editor:
        return tuple(change for pair in due for change in _apply(editor, *pair))


def _recovery_step(status: str, evidence: Trial) -> ChangeAction | None:
    """The change that an entry's effect on recovery calls for. A proven one is left to a person."""
    if status != Status.TRIAL:
        return None
    if evidence.recovery and evidence.recovery != evidence.decided_recovery:
        is_good = evidence.recovery == "helps"
        return ChangeAction.SPEEDS_RECOVERY if is_good else ChangeAction.QUARANTINED
    return ChangeAction.NOTED if evidence.deserves_favour != evidence.was_favoured else None


def _apply(editor: Editor, card: Card, evidence: Trial) -> list[Change]:
    try:
        old = shelves.load(editor.store, card.key)
        if evidence_key(old.entry) != card.evidence_key or is_held(old.entry):
            return []
        if finding(old.entry.status, evidence):
            return [_on_passes(editor, old, evidence)]
        return _on_recovery(editor, old, evidence)
    except (ChangedError, FormatError):
        return []  # Another process got here first, or a person is editing it.


def _on_passes(editor: Editor, old: Shelved, evidence: Trial) -> Change:
    on, off = evidence.offered, evidence.withheld
    why = (
        f"{finding(old.entry.status, evidence)}: {on.passed} of {on.settled} tasks passed when it "
        f"was offered, {off.passed} of {off.settled} when withheld"
    )
    action, new = ChangeAction.QUARANTINED, lifecycle.quarantined(old.entry, harms=True)
    if evidence.verdict == TrialVerdict.HELPS:
        action, new = ChangeAction.PROVEN, lifecycle.proven(old.entry)
    elif evidence.verdict == TrialVerdict.CANCELLED:
        action, new, why = ChangeAction.HELD, lifecycle.held(old.entry), cancellations(evidence)
    change = _commit(editor, action, why, old, new, evidence, evidence.wealth)
    _record(editor, records.Decided(key=evidence_key(new), name=new.name, verdict=evidence.verdict))
    return change


def _on_recovery(editor: Editor, old: Shelved, evidence: Trial) -> list[Change]:
    entry, is_favoured = old.entry, evidence.deserves_favour
    if (action := _recovery_step(entry.status, evidence)) is None:
        return []
    why = f"it is offered to {MOSTLY if is_favoured else FAIR:.0%} of tasks"
    new = with_bookkeeping(entry, favoured=is_favoured)
    if action is ChangeAction.QUARANTINED:
        why, new = slowing(evidence), lifecycle.quarantined(entry, harms=True)
    elif action is ChangeAction.SPEEDS_RECOVERY:
        why = f"{_calls(evidence)}; {why}"
        new = with_bookkeeping(new, speeds_recovery=evidence_key(entry))
    elif not speeds_recovery(entry):  # A person has undone that finding.
        new = entry
    wealth = evidence.recoveries.wealth
    changes = [] if new == entry else [_commit(editor, action, why, old, new, evidence, wealth)]
    decided = records.RecoveryDecided(
        key=evidence_key(new), name=new.name, verdict=evidence.recovery, favoured=is_favoured
    )
    _record(editor, decided)
    return changes


def _commit(
    editor: Editor,
    action: ChangeAction,
    why: str,
    old: Shelved,
    new: Entry,
    evidence: Trial,
    wealth: float,
) -> Change:
    figures = {
        "key": evidence_key(old.entry),
        "wealth": wealth,
        "offered": evidence.offered._asdict(),
        "withheld": evidence.withheld._asdict(),
    }
    shelf = paths.QUARANTINE if action is ChangeAction.QUARANTINED else paths.CANON
    if action is not ChangeAction.NOTED:
        why += f" (wealth {wealth:,.0f})"
    return lifecycle.reshelve(editor, action, why, old, new, to=shelf, evidence=figures)


def _record(editor: Editor, decision: records.EvidenceRecord) -> None:
    """Log a decision in the evidence, so that it is not made again after a person undoes it."""
    if not editor.dry_run:
        records.append(editor.store, decision)
