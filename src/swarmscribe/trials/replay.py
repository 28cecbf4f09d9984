"""Folding the evidence log into SQLite tables, so that a look costs only what is new."""

import json
from collections.abc import Iterable
from functools import reduce
from typing import TYPE_CHECKING

from .betting import Bets, Turn, Verdict, play, play_cancellations
from .coins import Assignment
from .evidence import Arm, Evidence
from .outcomes import Progress, Stage, as_of, told
from .records import Assigned, Decided, Ended, Event, Joined, Proposed, Read, Reported

if TYPE_CHECKING:
    import sqlite3

LOOKAHEAD = 1000
"""How many of an entry's tasks are tried past one whose outcome is awaited."""
MAX_STRAGGLERS = 0.2
"""Up to this share of those may lack an outcome, and are taken as missing for the time being."""

SCHEMA = (
    """CREATE TABLE tasks (
        number INTEGER PRIMARY KEY, token TEXT UNIQUE, id TEXT, run TEXT, entries TEXT,
        stage TEXT, deadline REAL, cost REAL, expired REAL)""",
    # Reports that came before their task, which another machine's spool was still holding.
    "CREATE TABLE early (id TEXT, at REAL, stage TEXT, cost REAL)",
    "CREATE INDEX early_by_id ON early (id)",
    "CREATE INDEX tasks_by_id ON tasks (id, run)",
    "CREATE INDEX tasks_by_deadline ON tasks (deadline) WHERE deadline IS NOT NULL",
    # The tasks on which an entry's bets are not settled yet.
    """CREATE TABLE turns (
        key TEXT, toss INTEGER, number INTEGER, offered INTEGER, probability REAL, proven INTEGER,
        PRIMARY KEY (key, toss)) WITHOUT ROWID""",
    "CREATE TABLE proposals (candidate TEXT, token TEXT)",
    "CREATE TABLE coins (toss INTEGER PRIMARY KEY, coin TEXT, key TEXT, UNIQUE (coin, key))",
    "CREATE TABLE entries (key TEXT PRIMARY KEY, verdict TEXT, evidence TEXT) WITHOUT ROWID",
)
_HARMFUL = (Verdict.HARMS, Verdict.ROTTED)
_TASK = "SELECT number, entries, stage, deadline, cost FROM tasks WHERE "

TaskRow = tuple[int, str, str, float | None, float | None]


class Replay:
    """One look's work on the tables."""

    def __init__(self, connection: "sqlite3.Connection") -> None:
        self._execute = connection.execute
        self._touched: dict[str, Evidence] = {}
        self._to_try: set[str] = set()

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            match event:
                case Assigned():
                    self._assign(event)
                case Joined():
                    self._join(event)
                case Ended(at, token, news):
                    self._tell(self._execute(_TASK + "token = ?", (token,)).fetchone(), news, at)
                case Reported(at, task, run, news):
                    if (row := self._latest(task, run)) is None:
                        early = task, at, news.stage, news.cost
                        self._execute("INSERT INTO early VALUES (?, ?, ?, ?)", early)
                    self._tell(row, news, at)
                case Proposed(token, candidates):
                    for candidate in candidates:
                        self._execute("INSERT INTO proposals VALUES (?, ?)", (candidate, token))
                case Read(at, key):
                    known = self._of(key)
                    self._touched[key] = known._replace(reads=known.reads + 1, last_used=at)
                case Decided(key, Verdict.CANCELLED):
                    self._touched[key] = self._of(key)._replace(was_held=True)
                case Decided(key):
                    # The bets start again, so that a person's undo of the verdict stands.
                    self._execute("DELETE FROM turns WHERE key = ?", (key,))
                    self._touched[key] = self._of(key)._replace(bets=Bets(), cancellations=Bets())

    def expire(self, now: float) -> None:
        for row in self._execute(_TASK + "deadline < ?", (now,)).fetchall():
            self._update(row, as_of(Progress(*row[2:]), now))
            self._execute("UPDATE tasks SET expired = ? WHERE number = ?", (row[3], row[0]))

    def save(self, *, caught_up: bool) -> None:
        """Update the bets of the entries that new events touched, and store their evidence.

        Bets on the tasks after an unsettled one are provisional, and are made again at every look.
        So they are left until `caught_up` says that the whole log has been read.
        """
        keys = self._touched.keys() | (self._to_try if caught_up else set())
        self._to_try = set() if caught_up else self._to_try | keys
        for key in keys:
            evidence = self._bet(key, self._of(key), LOOKAHEAD if caught_up else 0)
            row = (key, evidence.verdict, json.dumps(evidence))
            self._execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", row)
        self._touched.clear()

    def progress(self, task: str, run: str) -> Progress | None:
        row = self._latest(task, run)
        return row and Progress(*row[2:])

    def evidence(self, *, decided: bool = False) -> dict[str, Evidence]:
        rows = self._execute(
            "SELECT key, evidence FROM entries WHERE verdict != '' OR NOT ?", (decided,)
        )
        return {key: _loaded(text) for key, text in rows}

    def from_failed_tasks(self) -> set[str]:
        """The ids of the candidates whose task was said to have failed, and not just timed out."""
        query = """SELECT candidate FROM proposals JOIN tasks USING (token)
            WHERE stage = ? AND expired IS NULL"""
        return {id for (id,) in self._execute(query, (Stage.FAILED,))}

    def _assign(self, event: Assigned) -> None:
        if self._execute(_TASK + "token = ?", (event.token,)).fetchone():
            return
        self._execute(
            "INSERT INTO tasks VALUES (NULL, ?, ?, ?, '[]', ?, ?, NULL, NULL)",
            (event.token, event.task, event.run, Stage.RUNNING, event.deadline),
        )
        self._join(event)
        query = "SELECT at, stage, cost FROM early WHERE id = ? AND at >= ? ORDER BY rowid"
        for at, stage, cost in self._execute(query, (event.task, event.at)).fetchall():
            self._tell(self._latest(event.task, event.run), Progress(stage, None, cost), at)

    def _join(self, event: Assigned | Joined) -> None:
        """Count a task for more entries, unless its outcome was settled before their coins."""
        row = self._execute(_TASK + "token = ?", (event.token,)).fetchone()
        if not (event.entries and row) or row[2] in (Stage.PASSED, Stage.FAILED):
            return
        number, entries, task = row[0], json.loads(row[1]), Progress(*row[2:])
        for entry in event.entries:
            if any(entry.key == key for key, *_ in entries):
                continue
            if entry.probability < 1:
                query = "INSERT OR IGNORE INTO coins VALUES (NULL, ?, ?)"
                if not (toss := self._execute(query, (event.coin, entry.key))).rowcount:
                    continue
                turn = (toss.lastrowid, number, entry.offered, entry.probability, entry.proven)
                self._execute("INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?)", (entry.key, *turn))
            entries.append(entry)
            known = self._of(entry.key).counting(entry, Arm.of(task))
            self._touched[entry.key] = known._replace(last_used=event.at)
        query = "UPDATE tasks SET entries = ? WHERE number = ?"
        self._execute(query, (json.dumps(entries), number))

    def _latest(self, task: str, run: str) -> TaskRow | None:
        """Of the tasks with this id, the run's own last one, or else anyone's."""
        query = _TASK + "id = ? ORDER BY run = ? DESC, number DESC LIMIT 1"
        row: TaskRow | None = self._execute(query, (task, run)).fetchone()
        return row

    def _tell(self, row: TaskRow | None, news: Progress, at: float) -> None:
        if row is not None:
            if self._execute(_TASK + "number = ? AND expired >= ?", (row[0], at)).fetchone():
                raise ValueError("news that was in time has come late")  # The cache is rebuilt.
            self._update(row, told(Progress(*row[2:]), news, at))

    def _update(self, row: TaskRow, task: Progress) -> None:
        query = "UPDATE tasks SET stage = ?, deadline = ?, cost = ? WHERE number = ?"
        self._execute(query, (*task, row[0]))
        change = Arm.of(task).plus(Arm.of(Progress(*row[2:])), -1)
        for entry in map(Assignment._make, json.loads(row[1])):
            self._touched[entry.key] = self._of(entry.key).counting(entry, change)

    def _of(self, key: str) -> Evidence:
        if key in self._touched:
            return self._touched[key]
        row = self._execute("SELECT evidence FROM entries WHERE key = ?", (key,)).fetchone()
        return _loaded(row[0]) if row else Evidence()

    def _bet(self, key: str, evidence: Evidence, lookahead: int) -> Evidence:
        """In the order of the tosses, since the order of finishing may depend on the arm."""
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
            if stage in (Stage.RUNNING, Stage.LEFT) or (unsettled and tried >= lookahead):
                break
            passed = Progress(stage, deadline).passed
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
            verdict, wealth = Verdict.CANCELLED, alarm.wealth
        [queued] = self._execute("SELECT count(*) FROM turns WHERE key = ?", (key,)).fetchone()
        return evidence._replace(
            bets=settled,
            cancellations=cancellations,
            verdict=verdict,
            wealth=wealth,
            held_up=queued - len(ahead),
        )


def _without_a_verifiers_backlog(turns: list[Turn]) -> list[Turn]:
    """Stop at the first awaited outcome if many are, since their order may depend on the arm."""
    awaited = [n for n, turn in enumerate(turns) if turn.passed is None and not turn.cancelled]
    finished = awaited and sum(not turn.cancelled for turn in turns[awaited[0] :])
    return turns[: awaited[0]] if finished and len(awaited) > MAX_STRAGGLERS * finished else turns


def _loaded(text: str) -> Evidence:
    arms, reads, last_used, *rest = json.loads(text)
    bets, cancellations = (
        Bets._make(tuple(value) if isinstance(value, list) else value for value in stored)
        for stored in rest[:2]
    )
    return Evidence(tuple(map(Arm._make, arms)), reads, last_used, bets, cancellations, *rest[2:])
