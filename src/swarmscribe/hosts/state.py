"""A conversation's or a task's state between processes: its file, and merging changes."""

import json
import os
import stat
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from .._base.disk import read_file, write_file
from .._base.failures import StorageError
from .._base.locks import Lock
from .._base.text import sha256

EXPIRY = 24 * 3600
"""The seconds after a conversation's last event at which its state is forgotten."""

_PATIENCE = 2.0
_RUN, _RUN_EXPIRY = ".ran", 90 * EXPIRY

MAX_AGENTS = 50
MAX_DIGESTS = 500
MAX_SERVED = 50
MAX_TASK_CHARACTERS = 4_000_000
"""A task whose export is longer is ended, and the next event starts another."""
_ABSENT = object()


@contextmanager
def remembered(*key: str, patience: float = _PATIENCE) -> Iterator[dict[str, Any]]:
    """Load the state for a key, and save it afterwards.

    It is locked meanwhile, and every other event of the conversation waits. So do nothing slow
    inside the block. A write that fails leaves the earlier state as it was.
    """
    path = os.path.join(_folder(), digest(*key))
    with Lock(f"{path}.lock", patience=patience):
        before = _read(path)
        yield (state := _parsed(before))
        if (after := json.dumps(state).encode()) != before:
            write_file(path, after, through=f"{path}.tmp")
        else:
            os.utime(path)  # It has been used, so its day starts again.
        os.utime(f"{path}.lock")


def recalled(*key: str) -> dict[str, Any]:
    """The state as it was last saved. Reading it needs no lock, since a save replaces the file."""
    return _parsed(_read(os.path.join(_folder(), digest(*key))))


def _read(path: str) -> bytes:
    with suppress(OSError), open(path, "rb") as file:
        if time.time() - os.fstat(file.fileno()).st_mtime < EXPIRY:
            return file.read()
    return b""


def _parsed(data: bytes) -> dict[str, Any]:
    with suppress(ValueError, TypeError):
        return dict(json.loads(data))
    return {}


def digest(*texts: str) -> str:
    """A short hash. State files are named by it, so it must not change between releases."""
    return sha256(json.dumps(texts).encode()).hexdigest()[:24]


def forget_expired() -> None:
    with os.scandir(_folder()) as files:
        for file in files:
            with suppress(OSError):
                expiry = _RUN_EXPIRY if file.name.endswith(_RUN) else EXPIRY
                if time.time() - file.stat().st_mtime >= expiry:
                    os.unlink(file)


def note_run(host: str, folder: str) -> None:
    """Record that a host's hook runs in a folder now."""
    path = os.path.join(_folder(), digest(host, folder) + _RUN)
    try:
        os.utime(path)
    except FileNotFoundError:
        write_file(path, json.dumps({"host": host, "folder": os.path.abspath(folder)}))


def runs_of(host: str) -> dict[str, float]:
    """By folder, the time at which a host's hook last ran there."""
    found = {}
    with os.scandir(_folder()) as files:
        for file in (file for file in files if file.name.endswith(_RUN)):
            with suppress(OSError, KeyError):
                if (run := _parsed(read_file(file.path)))["host"] == host:
                    found[str(run["folder"])] = file.stat().st_mtime
    return found


def _folder() -> str:
    # `tempfile` is avoided, since importing it would take a tenth of the hook's time.
    names = ("TMPDIR", "TEMP", "TMP")
    base = next((path for name in names if os.path.isdir(path := os.environ.get(name, ""))), "/tmp")
    user = os.getuid() if hasattr(os, "getuid") else None
    folder = os.path.join(base, f"swarmscribe-hooks-{user}")
    with suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    found = os.lstat(folder)
    if not stat.S_ISDIR(found.st_mode) or (
        user is not None and (found.st_uid != user or found.st_mode & 0o077)
    ):
        raise StorageError(f"{folder} is not a folder that is private to this user: remove it")
    return folder


# Merging what two processes did to one task at the same time.


def merged(base: str, ours: str, theirs: str) -> str:
    """Three-way merge of a task's exports. `theirs` was saved first, and wins where both differ.

    A process works on a task without any lock, so another may have saved the task meanwhile. An
    export holds only lists of what happened, counters and flags, so both sets of changes are kept.
    """
    # An export's first field is its format. If an older release saved the base, both processes have
    # rewritten all of it, and their own changes cannot be picked out. The first to save wins.
    if theirs != base and base.partition(",")[0] != ours.partition(",")[0]:
        return theirs
    return str(_merged(base, ours, theirs))


def _merged(base: Any, ours: Any, theirs: Any) -> Any:
    if ours == base or theirs == base:
        return theirs if ours == base else ours
    match ours, theirs:
        case dict(), dict():
            old = base if isinstance(base, dict) else {}
            both = ours.keys() & theirs.keys()
            changed = {k: _merged(old.get(k, _ABSENT), ours[k], theirs[k]) for k in both}
            return theirs | ours | changed
        case list(), list():
            return _merged_lists(base if isinstance(base, list) else [], ours, theirs)
        case str(), str() if _is_export(ours) and _is_export(theirs):  # Exports are nested as text.
            parsed = json.loads(base) if _is_export(base) else _ABSENT
            new = _merged(parsed, json.loads(ours), json.loads(theirs))
            return json.dumps(new, separators=(",", ":"))
        case int(), int() if type(ours) is int and base is not _ABSENT:
            return theirs + ours - (base or 0)
    return theirs


def _is_export(value: object) -> bool:
    return isinstance(value, str) and value.startswith('{"format":')


def _merged_lists(base: list[Any], ours: list[Any], theirs: list[Any]) -> list[Any]:
    """Their items without those that we removed, and then those that we added."""
    old, new, saved = ([json.dumps(item) for item in items] for items in (base, ours, theirs))
    removed, added = _without(old, new), _without(new, old)
    return [json.loads(item) for item in (*_without(saved, removed), *added)]


def _without(items: list[str], others: list[str]) -> list[str]:
    """Each of `others` cancels the first equal item that is left."""
    counts, left = Counter(others), []
    for item in items:
        counts[item] -= 1
        if counts[item] < 0:
            left.append(item)
    return left


# What the hook remembers of one conversation from one event to the next. All of it is bounded.


class ConversationState:
    """A conversation's state, stored as JSON. Agents are keyed by id, and the main one's is ""."""

    def __init__(self) -> None:
        self.tasks = 0
        """How many tasks the conversation has started."""
        self.prompt = ""
        """The latest task's briefing, and the request for proposals."""
        self.names: list[str] = []
        """The names in that briefing."""
        self.told: list[str] = []
        """The agents that have been given `prompt`."""
        self.notes: list[str] = []
        """The names in the briefing that gave the main agent its standing notes, if one has."""
        self.reflexes: dict[str, str] = {}
        self.unheard: dict[str, str] = {}
        """By agent, the text that waits for an event at which the model can be shown it."""
        self.folders: dict[str, str] = {}
        """By agent, the folder that its shell was in after its last call."""
        self.calls: list[str] = []
        """The digests of the latest calls' ids, so that a later batch does not count them again."""
        self.captured: list[str] = []
        """The digests of the proposals that are queued. An agent often repeats its subagent's."""
        self.served: list[list[Any]] = []
        """For each of the latest events: its digest, a digest of the command that served it, and
        the time at which that was done. A second hook that gets the same event looks here."""
        self.close_task()

    def close_task(self) -> None:
        self.is_open = False
        """Whether a task is under way. It is started in the library only when that is needed."""
        self.task = ""
        """The task's export, once it has been started."""
        self.repo = ""
        self.advised: list[str] = []
        """For each agent, digests of the lessons given to it and of the files looked up for it."""
        self.wanted: dict[str, int] = {}
        """By agent, how many more calls the task needs to see, even if they succeed."""
        self.learns = False
        """Whether the task learns, and so needs to see every call that does some work."""
        self.backlog: list[list[Any]] = []
        """Successful calls that the task has yet to see, redacted, until it is next resumed."""
        self.file_patterns: list[Any] = []
        """The patterns of the files that have lessons, then the library's ledger and its stamp at
        that time. It is empty if they are not known."""

    def bound(self) -> None:
        for by_agent in (self.reflexes, self.unheard, self.wanted, self.folders):
            for agent in [agent for agent in by_agent if agent][:-MAX_AGENTS]:
                del by_agent[agent]
        del self.served[:-MAX_SERVED]
        for digests in (self.told, self.calls, self.captured, self.advised):
            del digests[:-MAX_DIGESTS]


class StateFile:
    """One process's access to a conversation's state.

    If the file cannot be locked or written, the process goes on with a copy of its own, since
    neither a proposal nor the model's reply may depend on the state being saved.
    """

    def __init__(self, *key: str, absorb: Callable[[Exception, str], object]) -> None:
        self._key, self.absorb = ("conversation", *key), absorb
        self._copy: ConversationState | None = None
        self._held: ConversationState | None = None
        self._holding = ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep the state open during the block or until `release`, so that it is loaded once."""
        with self._holding:
            self._held = self._holding.enter_context(self.open())
            self._holding.callback(setattr, self, "_held", None)
            yield

    def release(self) -> None:
        self._holding.close()

    @contextmanager
    def open(self) -> Iterator[ConversationState]:
        """Lock and load the state, and save it after the block. Use no library call inside it."""
        if self._held:
            yield self._held
            return
        with ExitStack() as stack:
            if self._copy is None:
                try:
                    stored = stack.enter_context(remembered(*self._key))
                except (OSError, StorageError) as error:
                    self._detach(self._read_without_lock(), error)
            yield (state := self._copy or _restored(stored))
            if self._copy is None:
                state.bound()
                stored.clear()
                stored.update(vars(state))
                try:
                    stack.close()
                except OSError as error:
                    self._detach(state, error)

    def _read_without_lock(self) -> ConversationState:
        try:
            return _restored(recalled(*self._key))
        except (OSError, StorageError):
            return ConversationState()

    def _detach(self, state: ConversationState, error: Exception) -> None:
        self._copy = state
        with suppress(type(error)):  # Even in strict mode, the event goes on.
            self.absorb(error, "remember the conversation")


def _restored(stored: dict[str, Any]) -> ConversationState:
    fields = vars(state := ConversationState())
    # A state that is damaged, or that another version wrote, may have other fields or types.
    fields.update({k: stored[k] for k, v in fields.items() if type(stored.get(k)) is type(v)})
    return state
