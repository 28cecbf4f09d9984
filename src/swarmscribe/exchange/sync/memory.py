"""What a library remembers of its syncs with one folder. It is a log that stays in the root."""

import json
from typing import Any

import attrs

from ..._base.disk import json_object
from ..._base.failures import NewerFormatError, log
from ...store import paths
from ...store.interface import Store
from .versions import State, Trust

_FORMAT = 1


@attrs.frozen
class Agreement:
    """What is remembered of one entry."""

    state: State | None = None
    """The state that the folder had when the two last agreed."""
    stamp: str = ""
    asked: State | None = None
    """A later state of the folder's, which a person has been asked to approve."""
    is_apart: bool = False
    """Whether both copies were retired with texts that differ."""
    is_deleted: bool = False
    """Whether the entry was retired because git showed that its folder was deleted."""


@attrs.frozen
class Position:
    """Where a sync took place."""

    checkout: str = ""
    """The digest of the folder's path, which tells work trees and clones apart."""
    head: str = ""
    tips: tuple[str, ...] = ()
    """The commits whose history has been synced."""
    unsettled: tuple[str, ...] = ()
    """The entries that this sync could not settle. The next one reads their whole history."""


class Memory:
    """The records in `synced.jsonl` for one shared folder. Use it inside `store.editing`."""

    def __init__(self, store: Store, folder: str) -> None:
        self._store, self._folder = store, folder
        self._news: dict[str, Agreement] = {}
        self.position = Position()
        self._agreements: dict[str, Agreement] = {}
        self._seen: dict[str, list[State]] = {}
        for line in store.tail(paths.SYNCED)[0]:
            try:
                self._replay(json_object(line, "the line"))
            except (ValueError, LookupError, TypeError, AttributeError):
                log.warning("skipped a damaged line of %s: %.80r", paths.SYNCED, line[:80])

    def _replay(self, record: dict[str, Any]) -> None:
        if record["format"] > _FORMAT:
            raise NewerFormatError(f"{paths.SYNCED} is of a newer format: upgrade swarmscribe")
        if record["folder"] == self._folder:
            lists = (tuple(map(str, record[key])) for key in ("tips", "unsettled"))
            self.position = Position(str(record["checkout"]), str(record["head"]), *lists)
            for name, (state, stamp, asked, *flags) in record["entries"].items():
                self._keep(
                    name, Agreement(_state(state), str(stamp), _state(asked), *map(bool, flags))
                )

    def _keep(self, name: str, agreement: Agreement) -> None:
        self._agreements[name] = agreement
        if agreement.state:
            self._seen.setdefault(name, []).append(agreement.state)

    def agreement(self, name: str) -> Agreement:
        return self._agreements.get(name, Agreement())

    def seen(self, name: str) -> list[State]:
        """Every state on which the library and the folder have agreed, the latest last."""
        return self._seen.get(name, [])

    def note(self, name: str, agreement: Agreement) -> None:
        if agreement != self._agreements.get(name):
            self._keep(name, agreement)
            self._news[name] = agreement

    def save(self, position: Position) -> None:
        """Add one line with all that has been noted, unless nothing is new."""
        if self._news or position != self.position:
            entries = {name: attrs.astuple(a) for name, a in self._news.items()}
            record = {"format": _FORMAT, "folder": self._folder, **attrs.asdict(position)}
            self._store.load([], {paths.SYNCED: [json.dumps(record | {"entries": entries})]})


def _state(stored: list[Any] | None) -> State | None:
    return None if stored is None else State(str(stored[0]), Trust(stored[1]))
