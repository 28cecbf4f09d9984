"""The scribe, as its users see it."""

from collections.abc import MutableSet

from .._base import arguments
from .._base.failures import log
from .._base.files import StrPath
from ..candidates.model import Candidate
from ..scribe.results import Dropped, Written
from ..scribe.shield import Shield
from ..scribe.tally import Tally
from ..scribe.writer import Writer
from ..store import open_store
from ..store.location import Location, locate
from .settings_files import with_settings


class Scribe:
    """Queues candidates for one repository. Safe to share among threads, and to pickle.

    The constructor raises on a wrong argument and touches no storage. `write`, `propose` and
    `capture` never raise.
    """

    @with_settings
    def __init__(
        self,
        root: StrPath | None = None,
        *,
        repo: StrPath = ".",
        fingerprint: str | None = None,
        capacity: int = 50,
    ) -> None:
        arguments.positive("capacity", capacity)
        self._location = locate(root, repo, fingerprint)
        store = open_store(self._location)
        self._writer = Writer(store, Shield(Tally(store)), capacity)

    def __repr__(self) -> str:
        root, fingerprint = self._location.shown, self._location.fingerprint
        return f"Scribe({root!r}, {fingerprint=}, capacity={self._writer.capacity})"

    def write(self, candidate: Candidate) -> Written | Dropped:
        """Queue a candidate, with credentials redacted and its body cut to 5,120 bytes."""
        if issubclass(type(candidate), Candidate):
            where = getattr(candidate, "wave", 0), getattr(candidate, "run_id", "")
            return self._writer.write(lambda: candidate, *where)
        error = TypeError(f"expected a Candidate, not {type(candidate).__name__}")
        return self._writer.drop(error, 0, "")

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
        texts = {"proposed_by": proposed_by, "trigger": trigger, "body": body}
        return self._writer.propose(kind, wave=wave, run_id=run_id, **texts, **kind_fields)

    def capture(
        self,
        answer: object,
        *,
        proposed_by: str,
        wave: int = 0,
        run_id: str = "",
        seen: MutableSet[str] | None = None,
    ) -> tuple[Written | Dropped, ...]:
        """Queue each proposal in an answer: text, content blocks, a structured proposal or None.

        To queue a repeated proposal only once, pass the same set as `seen` to each call. It gets a
        short digest of each proposal that is queued, and a proposal that it has is passed over.
        """
        try:
            from ..scribe.answers import part  # So that a process that only briefs loads no parser.

            proposals = part(answer).proposals
            if seen is None:
                return self._writer.propose_all(proposals, proposed_by, wave, run_id)
            new = {key: p for p in proposals if (key := p.key) not in seen}
            results = self._writer.propose_all(list(new.values()), proposed_by, wave, run_id)
            for key, result in zip(new, results, strict=False):
                if result:
                    seen.add(key)
        except Exception as error:
            return (self._writer.drop(error, wave, run_id),)
        return results

    def pending(self) -> list[Candidate]:
        """The queue, oldest first. A file that holds no candidate is logged by name and skipped."""
        from ..store.queue import read_queue

        queued, unreadable = read_queue(self._writer.store)
        for file in unreadable:
            log.warning("skipped %s: %s", file.key, file.problem)
        return [item.candidate for item in queued]


class RunScribe(Scribe):
    """A run's scribe, which is handed the run's own writer."""

    def __init__(self, location: Location, writer: Writer) -> None:
        self._location, self._writer = location, writer
