"""Putting candidates into the queue. Nothing here raises, except in strict mode."""

from collections.abc import Callable, MutableSequence, MutableSet, Sequence
from functools import partial
from itertools import compress
from typing import Any

import attrs

from .._base.arguments import text
from .._base.budget import MAX_WAIT, Patience
from .._base.failures import Reason, describe, log
from .._base.redaction import redact
from .._base.text import one_line
from ..candidates.model import REPLACES_KEY, Candidate, own_fields
from ..candidates.registry import find_kind, known_kind
from ..events import CandidateDropped, CandidateQueued
from ..store.interface import Spooled, Store
from ..store.paths import candidate_ids
from .limits import fit
from .proposals import Proposal
from .results import Dropped, Written
from .shield import Shield
from .tally import QUEUED

MAX_PROPOSALS = 1000
"""The most proposals that are read from one answer."""


@attrs.frozen
class Writer:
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
        if self.shield.hooks.functions:
            self.shield.hooks.emit(
                CandidateQueued(
                    run_id=run,
                    wave=number,
                    candidate_id=str(id),
                    kind=candidate.kind if find_kind(candidate.kind) else "unknown",
                    agent=candidate.proposed_by,
                )
            )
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
                given["_foreign"] = (
                    (REPLACES_KEY, one_line(redact(text("replaces", name)), 1000)),
                )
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
            from .building import from_proposal  # Imported late, since it loads cattrs.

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
        from ..candidates.document import dumps  # Imported late, since it loads YAML.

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
