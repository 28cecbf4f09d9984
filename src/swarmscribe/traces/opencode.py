"""Reading OpenCode 2's sessions, from its database or as `opencode session export` prints them."""

import json
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from .._base.failures import FormatError
from ..calls.results import from_opencode
from .records import (
    Object,
    Placed,
    RecordedCall,
    RecordedRun,
    Recorder,
    Trace,
    at,
    listed,
    name_in,
    placed,
    plain,
)

if TYPE_CHECKING:
    import sqlite3

_SESSIONS = """
    SELECT session.id, directory, coalesce(worktree, '')
    FROM session_v2 AS session LEFT JOIN project ON project.id = project_id
    WHERE parent_id IS NULL ORDER BY session.time_created
"""
_MESSAGES = """
    WITH RECURSIVE family(id) AS (
        SELECT ? UNION SELECT child.id FROM session_v2 AS child, family WHERE parent_id = family.id
    )
    SELECT id, session_id, type, data FROM session_message
    WHERE session_id IN family ORDER BY time_created, seq
"""
_PARTS = "SELECT data FROM session_part WHERE message_id = ? ORDER BY ordinal"
_NOTE = "\n[swarmscribe] "
"""This starts what our plugin adds to a result, as a block of its own or after an error."""
_QUOTED = r'(?s)"((?:[^"\\]|\\.)*+)"'


class Session(NamedTuple):
    id: str
    folder: str
    project: str
    """The main work tree of the folder's repository."""


def is_record(record: object) -> bool:
    return bool(at(record, "info", "projectID")) and isinstance(at(record, "messages"), list)


def read(records: Placed, problems: list[str]) -> list[RecordedRun]:
    runs = []
    for place, record in records:
        if not is_record(record):
            problems.append(f"{place}: it is no session")
            continue
        info = record["info"]
        recorder = Recorder(problems, name_in(info, "parentID", "id"))
        recorder.folder = name_in(at(info, "location"), "directory")
        agent = name_in(info, "id") if name_in(info, "parentID") else ""
        for inner, message in placed(f"{place}, message", record["messages"]):
            _read_message(recorder, inner, message, agent)
        runs.append(recorder.run())
    return runs


def sessions_in(database: Path) -> list[Session]:
    """The sessions that a person started, oldest first."""
    with _opened(database) as connection:
        return [Session(*map(str, row)) for row in connection.execute(_SESSIONS)]


def read_session(database: Path, session: Session) -> Trace:
    """Read a session together with its subagents' sessions."""
    recorder = Recorder([], session.id)
    recorder.folder = session.folder
    with _opened(database) as connection:
        has_parts = connection.execute("PRAGMA table_info(session_part)").fetchall()
        for id, owner, kind, data in connection.execute(_MESSAGES, [session.id]):
            parts = connection.execute(_PARTS, [id]) if has_parts else ()
            try:
                message = {**json.loads(data), "type": kind}
                # The parts of a message that is still being written are in a table of their own.
                if content := [json.loads(part) for (part,) in parts]:
                    message["content"] = content
            except (ValueError, TypeError, RecursionError):
                recorder.skip(f"message {id}", "it is not a JSON object")
            else:
                agent = "" if owner == session.id else str(owner)
                _read_message(recorder, f"message {id}", message, agent)
    return Trace([recorder.run()], recorder.problems)


@contextmanager
def _opened(database: Path) -> "Iterator[sqlite3.Connection]":
    import sqlite3  # It is slow to import, and few programs read such a database.

    # Without a write-ahead log, OpenCode is not running. Even a reader would then create the log,
    # which fails in a read-only folder, unless it is told that the file does not change.
    database = database.resolve()
    options = "mode=ro" if Path(f"{database}-wal").exists() else "mode=ro&immutable=1"
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?{options}", uri=True)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            yield connection
    except sqlite3.Error as error:
        raise FormatError(f"it cannot be read as a database of OpenCode 2: {error}") from None


def _read_message(recorder: Recorder, place: str, message: object, agent: str) -> None:
    kind = name_in(message, "type")
    if not kind:
        recorder.skip(place, 'a message needs a "type"')
    elif kind == "user" and not agent:
        text = plain(at(message, "text"))
        quoted = re.fullmatch(_QUOTED, text)  # `opencode run` quotes an argument that has spaces.
        recorder.prompt(quoted[1].replace('\\"', '"') if quoted else text)
    elif kind == "assistant":
        recorder.say(at(message, "content"))
        for part in listed(at(message, "content")):
            tool, state = name_in(part, "name"), at(part, "state")
            if not isinstance(state, dict):
                continue
            if not tool:
                recorder.skip(place, "a call has no tool name")
            elif ending := _ending(state):
                recorder.calls.append(RecordedCall(place, agent, tool, state.get("input"), *ending))


def _ending(state: Object) -> tuple[str, bool | None, bool] | None:
    """A call's output, and whether it failed and was blocked. None if it did not reach its end."""
    if state.get("status") == "error":
        text, kind = plain(at(state, "error", "message")), at(state, "error", "type")
        text = text.partition(f"\n{_NOTE}")[0]
        # A person's refusal has the same type as a rule's, with the person's words as its text.
        is_blocked = kind == "permission.rejected" and text.startswith("Permission denied: ")
        if kind in ("aborted", "permission.rejected") and not is_blocked:
            return None
        return text, True, is_blocked
    facts = state["metadata"] if isinstance(state.get("metadata"), dict) else {}
    own = [block for block in listed(state.get("content")) if not plain(block).startswith(_NOTE)]
    result = from_opencode(plain(own), facts)
    if state.get("status") != "completed" or result.is_running:
        return None
    has_failed = any(facts.get(sign) for sign in ("error", "timeout", "signal"))
    return result.output, has_failed or result.error, False
