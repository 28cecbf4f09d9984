"""Writing candidates to the queue, which never raises, and reading them back."""

from collections.abc import Callable, MutableSequence, MutableSet, Sequence
from functools import partial
from itertools import compress
from typing import Any, Literal, NamedTuple

import attrs

from .._base.arguments import text
from .._base.failures import FormatError, NotFoundError, Reason, describe
from .._base.markdown import fences
from .._base.redaction import redact, redact_cut
from .._base.reporting import log
from .._base.text import decode, one_line
from .._base.waiting import MAX_WAIT, Patience
from ..candidates.document import dumps, loads
from ..candidates.model import (
    MAX_TRIGGER,
    MAX_WHOLE_TRIGGER,
    REPLACES_KEY,
    SCANNED_CHARACTERS,
    Candidate,
    find_kind,
    foreign_keys,
    known_kind,
    own_fields,
    redact_field,
    redacted_trigger,
    whole_trigger,
    without_whole_trigger,
)
from ..events import CandidateDropped, CandidateQueued
from ..store.interface import Spooled, Store
from ..store.paths import candidate_id, candidate_ids
from .proposals import Proposal, from_proposal
from .shield import QUEUED, Shield

MAX_PROPOSALS = 1000
"""The most proposals that are read from one answer."""
MAX_CANDIDATE_BYTES = 8 * 1024 * 1024

_MAX_BODY_BYTES = 5120
_TRUNCATION_NOTE = "> [truncated at 5KB by scribe]"


@attrs.frozen(kw_only=True)
class Written:
    """The result of a write that queued its candidate. It is truthy, whereas `Dropped` is falsy.

    Attributes:
        id: The candidate's id, which is the name of its file without `.md`.
        truncated: Whether the body was cut to 5,120 bytes, or the trigger to 120 characters. Up to
            2,000 characters of such a trigger are still stored and searched.
        redacted: Whether a credential was replaced by `[REDACTED]`.
        spooled: Whether the PostgreSQL server was unavailable, so that the candidate waits on this
            machine until the server is back.
    """

    id: str
    truncated: bool = False
    redacted: bool = False
    spooled: bool = False

    def __bool__(self) -> Literal[True]:
        return True


@attrs.frozen(kw_only=True)
class Dropped:
    """The result of a write that could not queue its candidate. It is falsy.

    Attributes:
        reason: Why the candidate was not queued, for your code to act on.
        detail: One line about the cause, for a person to read. Its wording may change.
    """

    reason: Reason
    detail: str = ""

    def __bool__(self) -> Literal[False]:
        return False


class Fitted(NamedTuple):
    candidate: Candidate
    truncated: bool
    redacted: bool


def fit(candidate: Candidate) -> Fitted:
    """Make a candidate fit to store: without credentials, and with a bounded body."""
    # Redaction comes first, because half a credential no longer looks like one.
    trigger, head = whole_trigger(candidate), candidate.body[:SCANNED_CHARACTERS]
    overlong = len(candidate.body) > SCANNED_CHARACTERS
    clean: dict[str, Any] = {
        "trigger": redacted_trigger(candidate),
        "body": redact_cut(head) if overlong else redact(head),
        # `Candidate` stores the whole trigger anew, now redacted, if it is still too long.
        "_foreign": without_whole_trigger(candidate),
    }
    redacted = (clean["trigger"], clean["body"]) != (trigger, head)
    clean["trigger"] = clean["trigger"][:MAX_WHOLE_TRIGGER]
    for field in own_fields(type(candidate)):
        value = getattr(candidate, field.name)
        if (masked := redact_field(field.alias, value)) is not value and masked != value:
            clean[field.alias], redacted = masked, True
    if truncated := overlong or len(clean["body"].encode()) > _MAX_BODY_BYTES:
        clean["body"] = f"{_cut(clean['body'])}\n\n{_TRUNCATION_NOTE}"
    if truncated or redacted or clean["_foreign"] != foreign_keys(candidate):
        candidate = attrs.evolve(candidate, **clean)
    return Fitted(candidate, truncated or len(clean["trigger"]) > MAX_TRIGGER, redacted)


def _cut(body: str) -> str:
    """The start of `body`, with any open fence closed, in at most `_MAX_BODY_BYTES`."""
    data, room = body.encode(), _MAX_BODY_BYTES
    while True:
        kept = data[:room].decode(errors="ignore")
        last = next(reversed(list(fences(kept))), None)
        closed = kept if last is None or last.closed else f"{kept}\n{last.closer}"
        excess = len(closed.encode()) - _MAX_BODY_BYTES
        if excess <= 0:
            return closed
        room = max(0, room - excess)


@attrs.frozen
class Writer:
    """Puts candidates into the queue. No method raises, except in strict mode."""

    store: Store
    shield: Shield
    capacity: int
    make_room: Callable[[int], bool] | None = None
    """Curates a full queue, given the wave. It returns False if a retry would not help."""

    def write(
        self, build: Callable[[], Candidate], wave: object, run_id: object
    ) -> Written | Dropped:
        """Queue the candidate that `build` makes, and count it in this wave of this run."""
        with self.shield.waiting():
            try:
                candidate, truncated, redacted = fit(build())
                id = self._enqueue(candidate)
            except Exception as error:
                return self.drop(error, wave, run_id)
            run, number = self.shield.count(
                Reason.QUEUE_FULL if id is None else QUEUED, wave, run_id
            )
        if id is None:
            detail = f"the queue is full, at its capacity of {self.capacity}"
            log.debug("dropped a candidate from %.80r: %s", candidate.proposed_by, detail)
            return self._dropped(Reason.QUEUE_FULL, detail, run, number)
        kind = candidate.kind if find_kind(candidate.kind) else "unknown"
        event = CandidateQueued(
            run_id=run, wave=number, candidate_id=str(id), kind=kind, agent=candidate.proposed_by
        )
        self.shield.hooks.emit(event)
        spooled = isinstance(id, Spooled)
        return Written(id=str(id), truncated=truncated, redacted=redacted, spooled=spooled)

    def propose(
        self, kind: str, /, *, wave: int, run_id: str = "", **fields: Any
    ) -> Written | Dropped:
        """Queue a candidate of the kind with this tag, whose constructor is given `fields`."""

        def build() -> Candidate:
            cls, given = known_kind(kind), dict(fields)
            is_own = any(field.alias == REPLACES_KEY for field in own_fields(cls))
            if not is_own and (name := given.pop(REPLACES_KEY, None)):
                replaced = one_line(redact(text("replaces", name)), 1000)
                given["_foreign"] = ((REPLACES_KEY, replaced),)
            return cls(wave=wave, run_id=self._run(run_id), **given)

        return self.write(build, wave, run_id)

    def propose_all(
        self,
        proposals: Sequence[Proposal],
        proposed_by: str,
        wave: int,
        run_id: str = "",
        seen: MutableSet[str] | MutableSequence[str] | None = None,
    ) -> tuple[Written | Dropped, ...]:
        """Queue the proposals that are not in `seen`, and add to it those that were queued."""
        if not isinstance(seen, MutableSet | MutableSequence | None):
            wrong = TypeError(f"seen must be a set, not {type(seen).__name__}")
            self.shield.absorb(wrong, "skip repeated proposals", wave, run_id)
            seen = None
        if seen is not None:
            proposals = list({key: p for p in proposals if (key := p.key) not in seen}.values())

        def build(proposal: Proposal) -> Candidate:
            return from_proposal(proposal, proposed_by, wave, self._run(run_id))

        with self.shield.waiting():
            results = [
                self.write(partial(build, p), wave, run_id) for p in proposals[:MAX_PROPOSALS]
            ]
        if seen is not None:
            note = seen.add if isinstance(seen, MutableSet) else seen.append
            for proposal in compress(proposals, results):
                note(proposal.key)
        if len(proposals) > MAX_PROPOSALS:
            problem = f"an answer has {len(proposals)} proposals; {MAX_PROPOSALS} are read"
            results.append(self.drop(ValueError(problem), wave, run_id))
        return tuple(results)

    def drop(self, error: Exception, wave: object, run_id: object) -> Dropped:
        reason = self.shield.absorb(error, "queue a candidate", wave, run_id)
        return self._dropped(reason, describe(error), *self.shield.place(wave, run_id))

    def _dropped(self, reason: Reason, detail: str, run_id: str, wave: int) -> Dropped:
        self.shield.hooks.emit(CandidateDropped(run_id=run_id, wave=wave, reason=reason))
        return Dropped(reason=reason, detail=detail)

    def _run(self, run_id: str) -> str:
        return self.shield.run_id if run_id == "" else run_id

    def _enqueue(self, candidate: Candidate) -> str | None:
        text = dumps(candidate)

        def attempt() -> str | None:
            ids = candidate_ids(candidate.created_at, candidate.proposed_by)
            return self.store.enqueue(ids, text, capacity=self.capacity)

        if (id := attempt()) is None and self.make_room is not None:
            # Other writers may fill the room that we make, so this can take several turns.
            patience, hopeful = Patience("room in the queue", MAX_WAIT), True
            while id is None and hopeful and patience.left:
                hopeful = self.make_room(candidate.wave)
                id = attempt()
                patience.note()
        return id


@attrs.frozen
class Queued:
    """A candidate, and the key under which the store has it."""

    key: str
    candidate: Candidate

    @property
    def id(self) -> str:
        return candidate_id(self.key)


@attrs.frozen
class Unreadable:
    """A queued file that cannot be read as a candidate."""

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
