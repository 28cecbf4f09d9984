"""The two tools through which an agent looks into the library during one task."""

import threading
from collections.abc import Callable

import attrs

from .._base.failures import FormatError, NotFoundError, describe
from .._base.text import one_line, visible
from .._base.threads import hold_across_forks
from ..entries.entry import evidence_key
from ..library.succession import text_with_repeats
from ..recall import ranking
from ..recall.briefing import skill_lines
from ..recall.cards import Card, indexable
from ..recall.catalog import Catalog, NoReferenceError
from ..scribe.shield import Shield
from ..trials.enrolment import Enrolment, Occasion

MAX_FOUND = 5
MAX_READ = 5

UNAVAILABLE = "The skill library is unavailable. Go on without it."

_counting = threading.Lock()
hold_across_forks(_counting)


@attrs.frozen(eq=False)
class Tools:
    catalog: Catalog
    enrolment: Enrolment
    shield: Shield
    wave: int
    read: set[str]
    """The names of the skills that the task has read."""

    def functions(self) -> list[Callable[..., str]]:
        """Plain functions, since frameworks build a tool from its name, types and docstring."""

        def skill_search(query: str) -> str:
            """Search the skills learned in this repository. Gives up to 5 names and descriptions.

            Args:
                query: A few words on what you are trying to do, or on the error you see.
            """
            return self._answer("search for skills", lambda: self._search(query))

        def skill_read(name: str, reference: str | None = None) -> str:
            """Read a skill in full. A task may read up to 5 skills.

            Args:
                name: The skill's name, from the briefing or from skill_search.
                reference: The path of one of the skill's other files, to read that instead.
            """
            return self._answer("read a skill", lambda: self._open(name, reference))

        return [skill_search, skill_read]

    def _answer(self, doing: str, tool: Callable[[], str]) -> str:
        return self.shield.attempt(doing, self.wave, UNAVAILABLE, tool)

    def _search(self, query: str) -> str:
        matches = self.catalog.search_to_give(str(query), limit=MAX_FOUND + ranking.POOL)
        cards = ranking.best([(match.score, match.card) for match in matches], MAX_FOUND)
        return "\n".join(skill_lines(self._shown(cards))) or "No skill matches."

    def _shown(self, cards: list[Card]) -> list[Card]:
        enrolment = self.enrolment
        enrolment.join(cards, Occasion.LOOKUP)
        return [c for c in cards if not (enrolment.hides(c) or enrolment.hides_name(c.name))]

    def _open(self, name: str, reference: str | None) -> str:
        name = str(name).strip()
        try:
            if self.enrolment.hides_name(name):
                raise NotFoundError(name)
            text, entry, references, source = self.catalog.read(name)
            card = indexable(entry, key="", name=name, source=source, in_use=True).card
            if card.is_manual or not self._shown([card]):
                raise NotFoundError(name)
            if reference:  # Only now, since an error about it would reveal a withheld entry.
                text, entry, references, _ = self.catalog.read(name, reference)
        except (FormatError, NoReferenceError) as error:
            return one_line(visible(f"That cannot be read: {describe(error)}"))
        except NotFoundError:
            return one_line(visible(f"There is no skill {name!r:.120}. skill_search gives names."))
        with _counting:
            if name not in self.read and len(self.read) >= MAX_READ:
                return (
                    f"This task has read {MAX_READ} skills, which is the limit. Go on with those."
                )
            self.read.add(name)
        self.enrolment.record_read(name, evidence_key(entry))
        if text is entry.body:
            text = text_with_repeats(entry)
        if references and not reference:
            text += f"\n\nOther files, to read as `reference`: {', '.join(references[:50])}"
        return visible(text)
