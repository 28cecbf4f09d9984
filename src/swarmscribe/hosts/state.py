"""What the hook remembers of one conversation from one event to the next. All of it is bounded."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from .._base.failures import StorageError, describe, log
from . import state_files

MAX_AGENTS = 50
MAX_DIGESTS = 500
MAX_SERVED = 50
MAX_TASK_CHARACTERS = 4_000_000
"""A task whose export is longer is ended, and the next event starts another."""


class State:
    """A conversation's state, stored as JSON. Agents are keyed by id, and the main one's is ""."""

    def __init__(self) -> None:
        self.tasks = 0
        """How many tasks the conversation has started."""
        self.prompt = ""
        """The latest task's briefing, and the request for proposals."""
        self.told: list[str] = []
        """The agents that have been given `prompt`."""
        self.reflexes: dict[str, str] = {}
        self.unheard: dict[str, str] = {}
        """By agent, the text that waits for an event at which the model can be shown it."""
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
        self.backlog: list[list[Any]] = []
        """Successful calls that the task has yet to see, redacted, until it is next resumed."""

    def bound(self) -> None:
        for by_agent in (self.reflexes, self.unheard, self.wanted):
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

    def __init__(self, *key: str) -> None:
        self._key = "conversation", *key
        self._copy: State | None = None

    @contextmanager
    def open(self) -> Iterator[State]:
        """Lock and load the state, and save it after the block. Use no library call inside it."""
        with ExitStack() as stack:
            if self._copy is None:
                try:
                    stored = stack.enter_context(state_files.remembered(*self._key))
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

    def _read_without_lock(self) -> State:
        try:
            return _restored(state_files.recalled(*self._key))
        except (OSError, StorageError):
            return State()

    def _detach(self, state: State, error: Exception) -> None:
        log.warning("could not remember the conversation: %s", describe(error))
        self._copy = state


def _restored(stored: dict[str, Any]) -> State:
    fields = vars(state := State())
    # A state that is damaged, or that another version wrote, may have other fields or types.
    fields.update({k: stored[k] for k, v in fields.items() if type(stored.get(k)) is type(v)})
    return state
