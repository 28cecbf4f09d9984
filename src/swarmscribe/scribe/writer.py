"""The scribe."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .._base.budget import MAX_WAIT, Budget, Patience
from .._base.failures import Reason, absorb, describe, log
from .._base.files import StrPath
from .._base.nodes import Node, Plain, to_node
from .._base.redaction import redact
from .._base.text import normalise, spelling
from ..candidates.document import dumps, structure
from ..candidates.model import Candidate, UnknownKind, as_wave, own_fields
from ..candidates.registry import all_kinds, find_kind
from ..store import open_store
from ..store.interface import AGENT_WAIT, Spooled
from ..store.location import Location, locate
from ..store.paths import candidate_ids
from ..store.queue import read_queue
from .answers import part
from .block import read_tags
from .limits import fit
from .proposals import Proposal
from .results import Dropped, Written
from .tally import QUEUED, Tally

MAX_PROPOSALS = 1000
"""From one answer."""


class Scribe:
    """Queues candidates for one repository. Safe to share among threads, and to pickle.

    The constructor raises on a wrong argument and touches no storage. `write`, `propose` and
    `capture` never raise.
    """

    def __init__(
        self,
        root: StrPath | None = None,
        *,
        repo: StrPath = ".",
        fingerprint: str | None = None,
        capacity: int = 50,
    ) -> None:
        if not isinstance(capacity, int) or isinstance(capacity, bool):
            raise TypeError(f"capacity must be an int, not {type(capacity).__name__}")
        if capacity < 1:
            raise ValueError(f"capacity must be at least 1, not {capacity}")
        self._location: Location = locate(root, repo, fingerprint)
        self._capacity = capacity
        self._store = open_store(self._location)
        self._tally = Tally(self._store)
        # A Run sets these two for its own scribe.
        self._run_id = ""
        self._make_room: Callable[[int], bool] | None = None

    def __repr__(self) -> str:
        root, fingerprint = self._location.shown, self._location.fingerprint
        return f"Scribe({root!r}, {fingerprint=}, capacity={self._capacity})"

    def write(self, candidate: Candidate) -> Written | Dropped:
        """Queue a candidate, with credentials redacted and its body cut to 5,120 bytes."""
        if issubclass(type(candidate), Candidate):
            where = getattr(candidate, "run_id", ""), getattr(candidate, "wave", 0)
            return self._queue(lambda: candidate, *where)
        error = TypeError(f"expected a Candidate, not {type(candidate).__name__}")
        return self._drop(error, "", 0)

    def propose(
        self,
        /,
        *,
        kind: str = "skill",
        proposed_by: str,
        trigger: str,
        body: str,
        wave: int = 0,
        run_id: str = "",
        **kind_fields: object,
    ) -> Written | Dropped:
        """Build a candidate and `write` it. Arguments that build none give `Dropped`."""

        def build() -> Candidate:
            cls = find_kind(kind) if isinstance(kind, str) else None
            if cls is None:
                known = ", ".join(other.kind for other in all_kinds())
                raise ValueError(f"{kind!r:.80} is not a kind; the kinds are {known}")
            return self._build(cls, trigger, body, proposed_by, wave, run_id, kind_fields)

        return self._queue(build, run_id, wave)

    def capture(
        self, answer: object, *, proposed_by: str, wave: int = 0, run_id: str = ""
    ) -> tuple[Written | Dropped, ...]:
        """Queue each proposal in an answer: text, content blocks, a structured proposal or None."""
        try:
            proposals = part(answer).proposals
        except Exception as error:
            return (self._drop(error, run_id, wave),)
        return self._queue_all(proposals, proposed_by, wave, run_id)

    def pending(self) -> list[Candidate]:
        """The queue, oldest first. A file that holds no candidate is logged by name and skipped."""
        queued, unreadable = read_queue(self._store)
        for file in unreadable:
            log.warning("skipped %s: %s", file.key, file.problem)
        return [item.candidate for item in queued]

    def _queue_all(
        self, proposals: Sequence[Proposal], proposed_by: str, wave: int, run_id: str
    ) -> tuple[Written | Dropped, ...]:
        def build(proposal: Proposal) -> Candidate:
            cls, fields = _kind_and_fields(proposal)
            text = proposal.trigger, proposal.body
            return self._build(cls, *text, proposed_by, wave, run_id, fields)

        with Budget(AGENT_WAIT):
            results = [
                self._queue(partial(build, p), run_id, wave) for p in proposals[:MAX_PROPOSALS]
            ]
        if len(proposals) > MAX_PROPOSALS:
            error = ValueError(
                f"an answer has {len(proposals)} proposals; {MAX_PROPOSALS} are read"
            )
            results.append(self._drop(error, run_id, wave))
        return tuple(results)

    def _build(
        self,
        cls: type[Candidate],
        trigger: str,
        body: str,
        proposed_by: str,
        wave: int,
        run_id: str,
        fields: dict[str, Any],
    ) -> Candidate:
        common: dict[str, Any] = {"wave": wave, "run_id": self._run_id if run_id == "" else run_id}
        return cls(proposed_by=proposed_by, trigger=trigger, body=body, **common, **fields)

    def _queue(
        self, build: Callable[[], Candidate], run_id: object, wave: object
    ) -> Written | Dropped:
        with Budget(AGENT_WAIT):
            try:
                candidate, truncated, redacted = fit(build())
                written_as = self._enqueue(candidate)
            except Exception as error:
                return self._drop(error, run_id, wave)
            self._count(run_id, wave, Reason.QUEUE_FULL if written_as is None else QUEUED)
        if written_as is None:
            detail = f"the queue is full, at its capacity of {self._capacity}"
            log.debug("dropped a candidate from %.80r: %s", candidate.proposed_by, detail)
            return Dropped(reason=Reason.QUEUE_FULL, detail=detail)
        return Written(
            id=str(written_as),
            truncated=truncated,
            redacted=redacted,
            spooled=isinstance(written_as, Spooled),
        )

    def _enqueue(self, candidate: Candidate) -> str | None:
        text = dumps(candidate)

        def attempt() -> str | None:
            ids = candidate_ids(candidate.created_at, candidate.proposed_by)
            return self._store.enqueue(ids, text, capacity=self._capacity)

        if (written_as := attempt()) is None and self._make_room is not None:
            # Other writers may fill the room that we make, so this can take several turns.
            patience, hopeful = Patience("room in the queue", MAX_WAIT), True
            while written_as is None and hopeful and patience.left:
                hopeful = self._make_room(candidate.wave)
                written_as = attempt()
                patience.note()
        return written_as

    def _drop(self, error: Exception, run_id: object, wave: object) -> Dropped:
        reason = absorb(error, "queue a candidate")
        self._count(run_id, wave, reason)
        return Dropped(reason=reason, detail=describe(error))

    def _count(self, run_id: Any, wave: Any, event: str) -> None:
        """Count an event in its wave, or as near to it as unusable arguments allow."""
        run = (normalise(run_id) if issubclass(type(run_id), str) else "") or self._run_id
        if not run:
            return
        try:
            wave = as_wave(wave)
        except Exception:
            wave = 0
        self._tally.count(run, wave, event)


def _kind_and_fields(proposal: Proposal) -> tuple[type[Candidate], dict[str, Any]]:
    """A kind that this process lacks is kept under its tag: a curator's process may have it."""
    given = {
        spelling(key): (key, Plain(value) if isinstance(value, str) else value)
        for key, value in proposal.fields
        if isinstance(key, str) and spelling(key) not in _NOT_THE_AGENTS
    }
    cls = find_kind(proposal.kind)
    fields: dict[str, Any] = {}
    if cls is not None:
        for field in own_fields(cls):
            if (pair := given.pop(spelling(field.alias), None)) is not None:
                node = pair[1] if isinstance(pair[1], Plain) else to_node(pair[1])
                fields[field.alias] = structure(cls, field, node)
    foreign: list[tuple[Node, Node]] = []
    if "tags" in given and (tags := read_tags(given.pop("tags")[1])):
        foreign.append((Plain("tags"), tuple(map(redact, tags))))
    if cls is None:
        cls, fields = UnknownKind, {"tag": proposal.kind}
        foreign += [
            (Plain(key.replace("-", "_")), redact(value))
            for key, value in given.values()
            if isinstance(value, str)
        ]
    if foreign:
        fields["_foreign"] = tuple(foreign)
    return cls, fields


_NOT_THE_AGENTS = (
    "kind",
    "trigger",
    "body",
    "proposed-by",
    "wave",
    "run-id",
    "status",
    "created-at",
)
