"""Replaying the evidence log into a SQLite cache, so that a query reads only new lines."""

import json
import math
import threading
import time
from collections.abc import Callable, Container
from functools import reduce
from typing import Any, TypeVar

from .._base import waiting
from .._base.cache import Cache, Connection, Schema, transaction
from .._base.failures import BusyError, StorageError
from .._base.text import digest
from .._base.threads import hold_across_forks
from ..store import paths
from ..store.interface import Store
from ..store.location import Location
from . import records
from .betting import (
    MAX_CALLS,
    Bets,
    TrialVerdict,
    Turn,
    play,
    play_cancellations,
    play_losses,
    play_recovery,
)
from .evidence import CAPS, Counts, HoldoutComparison, Sums, Trial, compare
from .records import HOLDOUT, UNDER_WAY, Assignment, Stage, TaskOutcome, as_of, told

LOOKAHEAD = 1000
"""How many of an entry's tasks get provisional bets after one that awaits a verifier."""
MAX_STRAGGLERS = 0.2
"""The share of those tasks that may await a verifier too. They count as missing meanwhile."""

SCHEMA = (
    """CREATE TABLE tasks (
        number INTEGER PRIMARY KEY, token TEXT UNIQUE, id TEXT, run TEXT, entries TEXT,
        stage TEXT, deadline REAL, cost REAL, expired REAL)""",
    # Outcomes that were logged before their task, whose record was still in a machine's spool.
    "CREATE TABLE early (id TEXT, at REAL, stage TEXT, cost REAL)",
    "CREATE INDEX early_by_id ON early (id)",
    "CREATE INDEX tasks_by_id ON tasks (id, run)",
    "CREATE INDEX tasks_by_deadline ON tasks (deadline) WHERE deadline IS NOT NULL",
    # The tasks on which an entry's bets are not settled yet.
    """CREATE TABLE turns (
        key TEXT, toss INTEGER, number INTEGER, offered INTEGER, probability REAL, proven INTEGER,
        PRIMARY KEY (key, toss)) WITHOUT ROWID""",
    # The same for its errors. `calls` is null while the agent is still trying.
    """CREATE TABLE recoveries (
        place INTEGER PRIMARY KEY, key TEXT, number INTEGER,
        entry TEXT, calls INTEGER, share REAL, is_standing INTEGER)""",
    "CREATE INDEX recoveries_by_key ON recoveries (key)",
    "CREATE INDEX recoveries_by_task ON recoveries (number)",
    """CREATE TABLE holdout (
        number INTEGER PRIMARY KEY, share REAL, held_out INTEGER, calls REAL, failed_calls REAL)""",
    "CREATE TABLE proposals (candidate TEXT, token TEXT)",
    "CREATE TABLE coins (toss INTEGER PRIMARY KEY, coin TEXT, key TEXT, UNIQUE (coin, key))",
    "CREATE TABLE entries (key TEXT PRIMARY KEY, is_due INTEGER, evidence TEXT) WITHOUT ROWID",
    "CREATE TABLE place (start INTEGER, lines INTEGER, digest TEXT, cursor INTEGER)",
    "INSERT INTO place VALUES (0, 0, '', 0)",
)
_HARMFUL = (TrialVerdict.HARMS, TrialVerdict.ROTTED)
_TASK = "SELECT number, entries, stage, deadline, cost FROM tasks WHERE "
_MEASURES = {
    "passed": f"CASE stage WHEN '{Stage.PASSED}' THEN 1 WHEN '{Stage.FAILED}' THEN 0 END",
    "calls": "calls",
    "failed_calls": "failed_calls",
    "cost_usd": "cost",
}

TaskRow = tuple[int, str, str, float | None, float | None]

T = TypeVar("T")
VERSION = 7
"""Raise it with any change to the tables or to the bets, and old caches are rebuilt."""
PATIENCE = 10.0
_BATCH = 2000
_ANCHOR = 20


# No connection may be open across a fork, and threads gain nothing by queueing inside SQLite.
_lock = threading.Lock()
hold_across_forks(_lock)


class Replay:
    """Applies new events to the tables and answers queries, for one call of `look`."""

    def __init__(self, connection: Connection) -> None:
        self._execute = connection.execute
        self._touched: dict[str, Trial] = {}
        self._to_try: set[str] = set()

    def add(self, record: records.EvidenceRecord) -> None:
        match record:
            case records.Assigned():
                self._assign(record)
            case records.Joined():
                self._join(record)
            case records.Recovered():
                row = self._task(record.token)
                if row and self._at(row, record.at).stage in UNDER_WAY:
                    self._recover(
                        row[0], min(MAX_CALLS, record.calls), record.keys, record.moved_on
                    )
            case records.Ended():
                self._tell(row := self._task(record.token), record.outcome, record.at)
                if row and record.failed_calls is not None:
                    query = "UPDATE holdout SET calls = ?, failed_calls = ? WHERE number = ?"
                    self._execute(query, (record.calls, record.failed_calls, row[0]))
            case records.Reported():
                if (row := self._latest(record.task, record.run)) is None:
                    early = record.task, record.at, record.outcome.stage, record.cost_usd
                    self._execute("INSERT INTO early VALUES (?, ?, ?, ?)", early)
                self._tell(row, record.outcome, record.at)
            case records.Proposed():
                for candidate in record.candidates:
                    self._execute("INSERT INTO proposals VALUES (?, ?)", (candidate, record.token))
            case records.Read(key=key):
                self._change(key, reads=self.trial(key).reads + 1, last_used=record.at)
            case records.Decided(key=key, verdict=TrialVerdict.CANCELLED):
                self._change(key, was_held=True)
            case records.Decided(key=key):
                # The bets start again, so that a person's undo of the verdict stands.
                self._execute("DELETE FROM turns WHERE key = ?", (key,))
                self._change(key, bets=Bets(), cancellations=Bets(), decided=record.verdict)
            case records.RecoveryDecided(key=key):
                self._change(key, decided_recovery=record.verdict, was_favoured=record.favoured)

    def _change(self, key: str, **changes: Any) -> None:
        self._touched[key] = self.trial(key)._replace(**changes)

    def expire(self, now: float) -> None:
        for row in self._execute(_TASK + "deadline < ?", (now,)).fetchall():
            self._update(row, as_of(TaskOutcome(*row[2:]), now), now)
            self._execute("UPDATE tasks SET expired = ? WHERE number = ?", (row[3], row[0]))

    def save(self, *, caught_up: bool) -> None:
        """Update the bets of the entries that new events touched, and store their evidence.

        Bets on the tasks after an unsettled one are provisional, and are made again at every look.
        So they are left until `caught_up` says that the whole log has been read.
        """
        keys = self._touched.keys() | (self._to_try if caught_up else set())
        self._to_try = set() if caught_up else self._to_try | keys
        for key in keys:
            evidence = self._bet(key, self.trial(key), LOOKAHEAD if caught_up else 0)
            evidence = self._bet_on_recoveries(key, evidence)
            row = (key, evidence.is_due, json.dumps(evidence))
            self._execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", row)
        self._touched.clear()

    def progress(self, task: str, run: str) -> TaskOutcome | None:
        row = self._latest(task, run)
        return row and TaskOutcome(*row[2:])

    def evidence(self, *, due: bool = False) -> dict[str, Trial]:
        rows = self._execute("SELECT key, evidence FROM entries WHERE is_due OR NOT ?", (due,))
        return {key: _loaded(text) for key, text in rows}

    def holdout(self) -> dict[str, HoldoutComparison]:
        """Compare held-out tasks with the rest, by measure. It is empty if no run had a holdout."""
        found = {}
        for measure, cap in CAPS.items():
            query = f"""SELECT share, held_out, count(x), total(x), total(x * x) FROM (
                    SELECT share, held_out, min({_MEASURES[measure]}, ?) AS x
                    FROM holdout CROSS JOIN tasks USING (number)
                ) GROUP BY share, held_out"""
            if sums := [Sums(*row) for row in self._execute(query, (cap,))]:
                found[measure] = compare(sums, cap)
        return found

    def from_failed_tasks(self) -> set[str]:
        """The ids of the candidates whose task was said to have failed, and not just timed out."""
        query = """SELECT candidate FROM proposals JOIN tasks USING (token)
            WHERE stage = ? AND expired IS NULL"""
        return {id for (id,) in self._execute(query, (Stage.FAILED,))}

    def _assign(self, event: records.Assigned) -> None:
        if self._task(event.token):  # Two processes that had resumed the task both recorded it.
            self._join(event)
            return
        first = Stage.WATCHED if event.watched else Stage.RUNNING
        number = self._execute(
            "INSERT INTO tasks VALUES (NULL, ?, ?, ?, '[]', ?, ?, NULL, NULL)",
            (event.token, event.task, event.run, first, event.deadline),
        ).lastrowid
        if event.holdout and self._first_toss(event.coin, HOLDOUT):
            row = number, event.holdout, event.held_out
            self._execute("INSERT INTO holdout VALUES (?, ?, ?, NULL, NULL)", row)
        self._join(event)
        query = "SELECT at, stage, cost FROM early WHERE id = ? AND at >= ? ORDER BY rowid"
        for at, stage, cost in self._execute(query, (event.task, event.at)).fetchall():
            self._tell(self._latest(event.task, event.run), TaskOutcome(stage, None, cost), at)

    def _join(self, event: records.Joined) -> None:
        """Count a task for more entries, unless its outcome was settled before their coins."""
        if not (event.entries and (row := self._task(event.token))):
            return
        if self._at(row, event.at).passed is not None:
            return
        number, entries, task = row[0], json.loads(row[1]), TaskOutcome(*row[2:])
        share = 1 / max(1, sum(one.offered and one.probability < 1 for one in event.entries))
        for entry in event.entries:
            if any(entry.key == key for key, *_ in entries):
                continue
            if entry.probability < 1:
                if not (toss := self._first_toss(event.coin, entry.key)):
                    continue
                turn = (toss, number, entry.offered, entry.probability, entry.proven)
                self._execute("INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?)", (entry.key, *turn))
            is_standing = entry.key in event.standing
            if (event.at_failure or is_standing) and task.stage in UNDER_WAY:
                query = "INSERT INTO recoveries VALUES (NULL, ?, ?, ?, NULL, ?, ?)"
                own = 1 if is_standing else share
                self._execute(query, (entry.key, number, json.dumps(entry), own, is_standing))
            entries.append(entry)
            known = self.trial(entry.key).counting(entry, Counts.of(task))
            self._touched[entry.key] = known._replace(
                last_used=event.at, has_trusted_twin=entry.has_trusted_twin
            )
        query = "UPDATE tasks SET entries = ? WHERE number = ?"
        self._execute(query, (json.dumps(entries), number))

    def _first_toss(self, coin: str, key: str) -> int | None:
        """The toss's number, or None if an earlier task had the same coin."""
        toss = self._execute("INSERT OR IGNORE INTO coins VALUES (NULL, ?, ?)", (coin, key))
        return toss.lastrowid if toss.rowcount else None

    def _recover(
        self, number: int, calls: int, keys: Container[str] | None = None, moved_on: bool = False
    ) -> None:
        """Settle a task's open recoveries: those of these entries, or else all.

        A task that never says what it lost to a standing note's error is left out of that trial.
        """
        query = """SELECT place, key, entry, share, is_standing FROM recoveries
            WHERE number = ? AND calls IS NULL"""
        for place, key, entry, share, is_standing in self._execute(query, (number,)).fetchall():
            if keys is None and is_standing:
                self._execute("DELETE FROM recoveries WHERE place = ?", (place,))
            elif keys is None or key in keys:
                lost = max(calls, 0 if is_standing else 1)
                self._execute("UPDATE recoveries SET calls = ? WHERE place = ?", (lost, place))
                change = Counts(errors=1, calls=lost, calls_squared=lost**2, moved_on=moved_on)
                self._touched[key] = self.trial(key).counting(
                    Assignment(*json.loads(entry)),
                    change._replace(own_errors=share, from_the_start=is_standing),
                )

    def _task(self, token: str) -> TaskRow | None:
        row: TaskRow | None = self._execute(_TASK + "token = ?", (token,)).fetchone()
        return row

    def _at(self, row: TaskRow, at: float) -> TaskOutcome:
        """A task as it was when an event happened."""
        if self._execute(_TASK + "number = ? AND expired >= ?", (row[0], at)).fetchone():
            raise ValueError("news that was in time has come late")  # The cache is rebuilt.
        return as_of(TaskOutcome(*row[2:]), at)

    def _latest(self, task: str, run: str) -> TaskRow | None:
        """Of the tasks with this id, the run's own last one, or else anyone's."""
        query = _TASK + "id = ? ORDER BY run = ? DESC, number DESC LIMIT 1"
        row: TaskRow | None = self._execute(query, (task, run)).fetchone()
        return row

    def _tell(self, row: TaskRow | None, update: TaskOutcome, at: float) -> None:
        if row is not None:
            self._update(row, told(self._at(row, at), update, at), at)

    def _update(self, row: TaskRow, task: TaskOutcome, at: float) -> None:
        query = "UPDATE tasks SET stage = ?, deadline = ?, cost = ? WHERE number = ?"
        self._execute(query, (*task, row[0]))
        before = TaskOutcome(*row[2:])
        change = Counts.of(task).plus(Counts.of(before), -1)
        if before.passed is None and as_of(before, at).passed is False:
            change = change._replace(timed_out=1)
        if before.stage in UNDER_WAY:  # However it ends, it did not get past its open errors.
            self._recover(row[0], MAX_CALLS)
        for entry in map(Assignment._make, json.loads(row[1])):
            self._touched[entry.key] = self.trial(entry.key).counting(entry, change)

    def trial(self, key: str) -> Trial:
        if key in self._touched:
            return self._touched[key]
        row = self._execute("SELECT evidence FROM entries WHERE key = ?", (key,)).fetchone()
        return _loaded(row[0]) if row else Trial()

    def _bet(self, key: str, evidence: Trial, lookahead: int) -> Trial:
        """Bet on an entry's new outcomes, and work out which verdict is due.

        Bets go in the order of the tosses, since the order of finishing may depend on the arm.
        """
        rows = self._execute(
            """SELECT toss, offered, probability, proven, stage, deadline
            FROM turns JOIN tasks USING (number) WHERE key = ? ORDER BY toss""",
            (key,),
        )
        settled, cancellations, last_settled = evidence.bets, evidence.cancellations, 0
        ahead: list[Turn] = []
        tried = 0
        for toss, offered, probability, proven, stage, deadline in rows:
            # Most cancelled tasks never get an outcome, so they set no limit to what is tried.
            tried += bool(tried) or stage == Stage.AWAITED
            unsettled = bool(ahead) or deadline is not None
            if stage in (*UNDER_WAY, Stage.LEFT) or (unsettled and tried >= lookahead):
                break
            passed = TaskOutcome(stage, deadline).passed
            turn = Turn(bool(offered), probability, proven, passed, stage == Stage.CANCELLED)
            if unsettled:
                ahead.append(turn)
            else:
                settled, last_settled = play(settled, turn), toss
                cancellations = play_cancellations(cancellations, turn)
        rows.close()
        self._execute("DELETE FROM turns WHERE key = ? AND toss <= ?", (key, last_settled))
        alarm = reduce(play_cancellations, ahead, cancellations)
        ahead = _without_a_verifiers_backlog(ahead)
        bets = reduce(play, ahead, settled)
        verdict, wealth = bets.verdict if evidence.is_balanced else "", bets.wealth
        if alarm.verdict in _HARMFUL and verdict not in _HARMFUL and not evidence.was_held:
            verdict, wealth = TrialVerdict.CANCELLED, alarm.wealth
        [queued] = self._execute("SELECT count(*) FROM turns WHERE key = ?", (key,)).fetchone()
        return evidence._replace(
            bets=settled,
            cancellations=cancellations,
            verdict=verdict,
            wealth=wealth,
            held_up=queued - len(ahead),
        )

    def _bet_on_recoveries(self, key: str, evidence: Trial) -> Trial:
        """Bet in the order of the errors, since a quick recovery is known before a slow one."""
        query = (
            "SELECT place, entry, calls, is_standing FROM recoveries WHERE key = ? ORDER BY place"
        )
        rows, bets, last = self._execute(query, (key,)), evidence.recoveries, 0
        for place, stored, calls, is_standing in rows:
            entry = Assignment(*json.loads(stored))
            if calls is None:
                break
            if entry.probability < 1:
                bet = play_losses if is_standing else play_recovery
                bets = bet(bets, entry.offered, entry.probability, calls)
            last = place
        rows.close()
        if last:
            self._execute("DELETE FROM recoveries WHERE key = ? AND place <= ?", (key, last))
        return evidence._replace(recoveries=bets)


def _without_a_verifiers_backlog(turns: list[Turn]) -> list[Turn]:
    """If many outcomes are awaited, stop at the first, since their delay may depend on the arm."""
    awaited = [n for n, turn in enumerate(turns) if turn.passed is None and not turn.cancelled]
    finished = awaited and sum(not turn.cancelled for turn in turns[awaited[0] :])
    return turns[: awaited[0]] if finished and len(awaited) > MAX_STRAGGLERS * finished else turns


def _loaded(text: str) -> Trial:
    arms, reads, last_used, *rest = json.loads(text)
    passes, cancellations, recoveries = (
        Bets._make(tuple(value) if isinstance(value, list) else value for value in stored)
        for stored in rest[:3]
    )
    return Trial(
        tuple(map(Counts._make, arms)),
        reads,
        last_used,
        passes,
        cancellations,
        recoveries,
        *rest[3:],
    )


def look(
    store: Store, location: Location, question: Callable[[Replay], T], until: float = math.inf
) -> T:
    """Bring the cache up to date with the log, and return `question`'s result on it.

    Raises `BusyError` if part of the log is still unread when `time.monotonic` passes `until`.
    """
    path = paths.evidence_cache(location.usable_root, location.fingerprint)
    file = path if store.exists(records.LOG) else None
    with waiting.turn(_lock):
        patience = max(0.0, min(PATIENCE, waiting.left()))
        cache = Cache(
            file, Schema(VERSION, SCHEMA), patience=patience, before_fallback=_raise_if_busy
        )
        return cache.use(lambda connection: question(_caught_up(store, connection, until)))


def catches_up(store: Store, location: Location, until: float) -> bool:
    """Read the log until `time.monotonic` passes `until`, and say whether all of it is read."""
    try:
        return not store.exists(records.LOG) or look(store, location, lambda _: True, until)
    except _BehindError:
        return False
    except (OSError, StorageError):
        return True  # More time would not help, and the caller's own look meets the same error.


def from_failed_tasks(store: Store, location: Location) -> set[str]:
    """The ids of the candidates whose task turned out to have failed."""
    return look(store, location, Replay.from_failed_tasks) if store.exists(records.LOG) else set()


class _BehindError(BusyError):
    """The time for reading the log has run out. The next look goes on where this one stopped."""


def _raise_if_busy(reason: Exception) -> None:
    """Give up on a locked file, since replaying the whole log in memory could take far longer."""
    if isinstance(reason, BusyError):
        raise reason from None


def _caught_up(store: Store, connection: Connection, until: float) -> Replay:
    replay, more = Replay(connection), True
    while more:  # Each batch is committed, so that a killed rebuild keeps what it had done.
        with transaction(connection):
            more = _read_a_batch(store, connection, replay)
        if more and time.monotonic() > until:
            raise _BehindError("there is more new evidence than can be read in time")
    return replay


def _read_a_batch(store: Store, connection: Connection, replay: Replay) -> bool:
    """Replay the log's next lines, and return whether there may be more."""
    # The clock is read before the log, so that an outcome that came in time never seems late.
    now = time.time()
    cursor = _cursor(store, connection)
    lines, end = store.tail(records.LOG, cursor, limit=_BATCH)
    for record in records.parse_all(lines):
        replay.add(record)
    if not (more := len(lines) == _BATCH):
        replay.expire(now)
    replay.save(caught_up=not more)
    if lines:
        if len(lines) > _ANCHOR:
            cursor = store.tail(records.LOG, cursor, limit=len(lines) - _ANCHOR)[1]
        anchor = lines[-_ANCHOR:]
        place = (cursor, len(anchor), digest(*anchor), end)
        connection.execute("UPDATE place SET start = ?, lines = ?, digest = ?, cursor = ?", place)
    return more


def _cursor(store: Store, connection: Connection) -> int:
    """The position from which to read the log. Raises if the lines last read have changed."""
    start, count, expected, cursor = connection.execute("SELECT * FROM place").fetchone()
    if count and digest(*store.tail(records.LOG, start, limit=count)[0]) != expected:
        raise ValueError("the log was edited or replaced")
    return int(cursor)
