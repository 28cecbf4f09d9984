"""Reading the queue as candidates."""

import attrs

from .._base.failures import FormatError, NotFoundError, describe
from .._base.text import decode
from ..candidates.document import loads
from ..candidates.model import Candidate
from . import paths
from .interface import Store

MAX_CANDIDATE_BYTES = 8 * 1024 * 1024


@attrs.frozen
class Queued:
    key: str
    candidate: Candidate

    @property
    def id(self) -> str:
        return paths.candidate_id(self.key)


@attrs.frozen
class Unreadable:
    key: str
    problem: str
    lasting: bool
    """Whether the file itself is bad. It is False after a disk error, when the file may be fine."""


def read_queue(store: Store) -> tuple[list[Queued], list[Unreadable]]:
    """The queue's candidates, oldest first, and the queued files that cannot be read as one."""
    good, bad = [], []
    for key in store.queued():
        try:
            good.append(read_candidate(store, key))
        except NotFoundError:
            continue  # A curator took it since we listed it.
        except (FormatError, OSError) as error:
            bad.append(Unreadable(key, describe(error), isinstance(error, FormatError)))
    return sorted(good, key=lambda queued: queued.candidate.created_at), bad


def read_candidate(store: Store, key: str) -> Queued:
    """Read one candidate, in any folder. Raises `FormatError` or `NotFoundError`."""
    return Queued(key, loads(decode(_read(store, key), stored=True)))


def _read(store: Store, key: str) -> bytes:
    for _ in range(2):  # An editor may save by removing a file and writing it again.
        try:
            return store.read(key, limit=MAX_CANDIDATE_BYTES)
        except NotFoundError:
            if not store.exists(key):
                raise
    raise FormatError("it is a link to nothing")
