"""The methods of `Library` that only read."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from .._base import arguments
from .._base.failures import absorb
from .._base.waiting import Budget
from ..entries.changes import Change
from ..entries.entry import Entry, evidence_key
from ..library import ledger, shelves
from ..recall import briefing
from ..recall.briefing import Briefing, Hit
from ..recall.cards import Card
from ..store import paths
from ..store.interface import AGENT_WAIT
from .parts import Parts

if TYPE_CHECKING:
    from ..trials.evidence import Evidence


class LibraryReads:
    """The private base class of `Library`, whose constructor sets `_parts`."""

    _parts: Parts

    def entries(self) -> list[Entry]:
        """List the entries that are in use or in quarantine.

        Returns:
            The entries, sorted by name. One that cannot be read is logged and left out.
        """
        return [
            s.entry for s in shelves.load_all(self._parts.store, (paths.CANON, paths.QUARANTINE))
        ]

    def awaiting(self) -> list[Entry]:
        """List the new entries, and the changes to entries, that wait for `Library.approve`.

        Returns:
            The waiting versions, sorted by name. One with the status `quarantined` is a curator's
            request to quarantine the entry of that name.
        """
        return [s.entry for s in shelves.load_all(self._parts.store, (paths.AWAITING,))]

    def get(self, name: str) -> Entry:
        """Look up one entry that is in use or in quarantine.

        Args:
            name: The entry's name.

        Returns:
            The entry as it is now.

        Raises:
            NotFoundError: If `Library.entries` has no entry of this name.
            FormatError: If the entry's file cannot be read.
        """
        return shelves.find(self._parts.store, name, (paths.CANON, paths.QUARANTINE)).entry

    def read(self, name: str, reference: str | None = None) -> str:
        """Read the body, or one of the other files, of anything that `Library.search` can find.

        Args:
            name: The name that a search or a briefing gave.
            reference: The path of a file inside the skill, to read in place of the body. A leading
                `references/` may be left out.

        Returns:
            The text.

        Raises:
            NotFoundError: If there is no such skill or file, or if the entry is in quarantine, is
                on hold, or is new and awaits approval.
            FormatError: If the file cannot be read, is not text, or has over 1 MiB.
        """
        return self._parts.reader.read(name, reference).text

    def search(
        self, query: str, *, limit: int = 5, source: str | None = None, kind: str | None = None
    ) -> list[Hit]:
        """Search the entries in use, the repository's learnings and the other `sources`.

        Unlike a briefing, a search waits until the whole index is built, and keeps weak matches.

        Args:
            query: The words to look for. Any text is a valid query.
            limit: The largest number of results.
            source: Keep only the results with this `Hit.source`, such as `"library"`. With
                `"swarmscribe"`, only the skills that come with this package are searched.
            kind: Keep only the results with this `Hit.kind`, such as `"skill"`.

        Returns:
            The matches, best first.

        Raises:
            ValueError: If `limit` is negative.
        """

        def keep(card: Card) -> bool:
            return source in (None, card.source) and kind in (None, card.kind)

        if not arguments.count("limit", limit):
            return []
        matches = self._parts.catalog.search(
            arguments.text("query", query), limit=limit, keep=keep if source or kind else None
        )
        return [
            Hit(name=c.name, description=c.description, score=score, source=c.source, kind=c.kind)
            for c, score, *_ in matches
        ]

    def brief(
        self,
        task_text: str,
        *,
        tools: Iterable[str] | None = None,
        limit: int = briefing.DEFAULT_LIMIT,
        max_tokens: int = briefing.DEFAULT_TOKENS,
        inline: bool = False,
    ) -> Briefing:
        """Write a briefing, which offers an agent the few skills that fit its task.

        This call never raises. If it fails, it logs the error and returns an empty briefing.

        Args:
            task_text: The task that the agent is about to do.
            tools: The names of the agent's tools. An entry that requires any other tool is left
                out. With None, no entry is left out for that reason.
            limit: The largest number of skills. The repository's learnings do not count.
            max_tokens: The budget for the text, in which three UTF-8 bytes count as one token. A
                line that does not fit is left out whole.
            inline: Also quote each skill's body that fits the budget. Use this for an agent that
                has no tool with which to read a skill.

        Returns:
            The text for the agent's prompt, and the names in it. Both are empty if nothing fits.
        """
        try:
            limits = arguments.count("limit", limit), arguments.count("max_tokens", max_tokens)
            with Budget(AGENT_WAIT):
                draft = self._parts.reader.draft(
                    arguments.text("task_text", task_text), tools, *limits, inline
                )
            return briefing.render(draft)
        except Exception as error:
            absorb(error, "write a briefing")
            return Briefing()

    def evidence(self, name: str) -> "Evidence":
        """Report what the trials have found about an entry's present text.

        The results of `Library.evaluate` are not part of the evidence.

        Args:
            name: The entry's name. The entry may be in quarantine, or await approval.

        Returns:
            The figures for the tasks that were and were not offered the entry, and any verdict.

        Raises:
            NotFoundError: If there is no entry of this name.
        """
        from .verdicts import look

        key = evidence_key(shelves.find(self._parts.store, name).entry)
        return look(self._parts, lambda replay: replay.trial(key)).figures(name)

    def log(self) -> list[Change]:
        """Read the ledger, which lists every change to the library.

        Returns:
            The changes, oldest first. A damaged line is logged and left out.

        Raises:
            NewerFormatError: If a later release of swarmscribe wrote one of the lines.
        """
        return list(ledger.changes(self._parts.store))
