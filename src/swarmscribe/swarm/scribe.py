"""The class `Scribe`, which is the public way to put candidates in the queue."""

from collections.abc import MutableSet

from .._base import arguments
from .._base.disk import StrPath
from .._base.reporting import log
from ..candidates.model import Candidate
from ..scribe.answers import part
from ..scribe.queue import Dropped, Writer, Written, read_queue
from ..scribe.shield import Shield, Tally
from ..store import open_store
from ..store.location import Location, locate
from .settings import with_settings


class Scribe:
    """Puts candidates in one repository's queue, where they wait for curation.

    Use a scribe when your own code has a lesson to store, or has an agent's answer and no `Task`.
    Every `Run` has one as `Run.scribe`. You can share a scribe among threads, and pickle it.

    An argument that you leave out is taken from the settings files, if they set it. The constructor
    checks its arguments and touches no storage. `Scribe.write`, `Scribe.propose` and
    `Scribe.capture` never raise unless strict mode is on. They report a failure as `Dropped`.

    Args:
        root: The folder, or PostgreSQL URL, that holds the libraries, as for `Run`.
        repo: Any folder of the repository that the lessons are about. It decides which library in
            the root is used, and which settings files are read.
        fingerprint: The library's name within the root, in place of the one that `repo` gives.
        capacity: As for `Run`. A scribe that you construct never curates, so it drops any candidate
            that finds the queue full.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an argument has a wrong value, such as a `repo` that is not a folder.
        FormatError: If a settings file is not valid.
        MissingExtraError: If `root` is a PostgreSQL URL and the extra `postgres` is not installed.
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
        """Queue a candidate, with its credentials redacted and its body cut to 5,120 bytes.

        Args:
            candidate: A `Skill`, a `ToolRecipe`, a `Heuristic` or a candidate of your own kind.

        Returns:
            A `Written`, which is truthy, or a `Dropped`, which is falsy and gives the reason.
        """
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
        replaces: str | None = None,
        wave: int = 0,
        run_id: str = "",
        **kind_fields: object,
    ) -> Written | Dropped:
        """Build a candidate from these arguments, and queue it as `Scribe.write` does.

        Unlike a kind's constructor, this does not raise on a wrong value.

        Args:
            kind: The tag of a registered kind, such as `"tool-recipe"` or `"heuristic"`.
            proposed_by: The name of the agent or person that the lesson comes from.
            trigger: One line that says when the lesson applies. If it is about an error, quote it.
            body: What to do, as markdown.
            replaces: The name of an entry that this lesson corrects. Curation retires that entry.
            wave: The wave in which the candidate is counted.
            run_id: The run for which it is counted. If it is empty, `Run.scribe` uses its run's id.
            **kind_fields: The kind's own fields, such as `language` for a `ToolRecipe`.

        Returns:
            A `Written` or a `Dropped`. If the arguments make no valid candidate, the reason is
            `Reason.INVALID`.
        """
        texts = {"proposed_by": proposed_by, "trigger": trigger, "body": body}
        texts |= {} if replaces is None else {"replaces": replaces}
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
        """Find the proposals in an agent's answer, and queue each of them.

        In ordinary text, only a `SKILL CANDIDATE` block is a proposal.

        Args:
            answer: Text, a list of content blocks, a structured proposal, or None. Among content
                blocks, reasoning, tool calls and tool results are not read. A structured proposal
                is a mapping, an object or JSON text that follows `proposal_schema`.
            proposed_by: The name of the agent that gave the answer.
            wave: The wave in which the candidates are counted.
            run_id: The run for which they are counted. If it is empty, `Run.scribe` uses its run's
                id.
            seen: A set that you pass to several calls, so that a repeated proposal is queued only
                once. A short string is added to it for each proposal that is queued, and a proposal
                whose string is already in it is skipped. You may store the strings.

        Returns:
            One result for each proposal that is not skipped, in order. An answer that cannot be
            read gives a single `Dropped`.
        """
        try:
            proposals = part(answer).proposals
            return self._writer.propose_all(proposals, proposed_by, wave, run_id, seen)
        except Exception as error:
            return (self._writer.drop(error, wave, run_id),)

    def pending(self) -> list[Candidate]:
        """List the candidates that are waiting in the queue, from every run.

        A file that holds no valid candidate is logged by name and skipped.

        Returns:
            The candidates, oldest first.

        Raises:
            OSError: If the queue's folder cannot be read.
            StorageError: If the root cannot be used, or its server is unavailable.
        """
        queued, unreadable = read_queue(self._writer.store)
        for file in unreadable:
            log.warning("skipped %s: %s", file.key, file.problem)
        return [item.candidate for item in queued]


class RunScribe(Scribe):
    """A run's scribe. It shares the run's writer, and so its counts and its hooks."""

    def __init__(self, location: Location, writer: Writer) -> None:
        self._location, self._writer = location, writer
