"""The owner's view of the counts: the errors that keep costing calls, and their lessons."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

import attrs

from ..calls.errors import Error
from ..entries.recipes import error_in, trigger_for
from ..recall.advice import MetError
from ..recall.catalog import Catalog
from ..recall.explaining import Explainer, Explanation, Verdict
from ..store.interface import Store
from .counting import Counts, Sighting
from .meetings import WARNS
from .records import Ending, Memory

_SURE = 2.0
"""How many standard errors away from chance a result must be to count as a trend."""
_WITHOUT_COMMANDS = {
    Ending.EDIT: "an edit",
    Ending.RETRY: "another try",
    Ending.PAST: "other ways",
}


@attrs.frozen(kw_only=True)
class RecurringError:
    """An error that several tasks have met, as `Library.errors` lists it.

    Attributes:
        line: The error's line, redacted, with a placeholder for each part that varies.
        tasks: The number of tasks that met it.
        calls: The number of calls that it cost them, from each failure to the next try that worked.
        got_past: The number of those tasks that got past it.
        ways: How they did so, with the number of tasks for each way. A way is a script that
            several tasks agree on, `"an edit"`, `"another try"` or `"other ways"`.
        trend: Whether later tasks clearly met it less or more often than earlier ones.
        lesson: The name of the entry for this error, even if no agent gets it, or an empty string.
        why: Whether agents get that entry or, if there is none, why not. Its wording may change.
    """

    line: str
    tasks: int
    calls: int
    got_past: int
    ways: dict[str, int] = attrs.field(hash=False)
    trend: Literal["rarer", "steady", "commoner"]
    lesson: str
    why: str


class Cost(NamedTuple):
    error: RecurringError
    charges: list[tuple[float, int]]
    """For each task that met the error: when it ended, and the calls that it lost."""
    entries: list[Explanation]


def costs(store: Store, catalog: Catalog) -> list[Cost]:
    """The recurring errors of the latest tasks, costliest first."""
    counts = Counts(Memory(store).recent()[0])
    if not (
        groups := [g for g in counts.groups(counts.by_error) if _is_worth_listing(counts, g[0])]
    ):
        return []
    explainer = Explainer(catalog)
    found = (_cost(counts, group, explainer) for group in groups)
    return sorted(found, key=lambda cost: (-cost.error.calls, -cost.error.tasks, cost.error.line))


def _is_worth_listing(counts: Counts, key: str) -> bool:
    sightings = counts.sightings(key)
    is_own = 2 * sum(one.meeting.is_own_bug for one in sightings) > len(sightings)
    return not (is_own or WARNS.match(sightings[0].line)) or bool(counts.ways(key))


def _cost(counts: Counts, group: Sequence[str], explainer: Explainer) -> Cost:
    line = counts.lines(counts.cause(group))[0]
    by_task = {one.number: one for key in reversed(group) for one in counts.sightings(key)}
    ways = _ways(counts, group[0], list(by_task.values()))
    met = MetError(Error(error_in(trigger_for(line)), ""), "")
    entries = [one for one in explainer.explain([met]) if one.verdict is not Verdict.NO_FIT]
    error = RecurringError(
        line=line,
        tasks=len(by_task),
        calls=sum(one.meeting.calls for one in by_task.values()),
        got_past=sum(ways.values()),
        ways=ways,
        trend=_trend(sorted(by_task), len(counts.records)),
        lesson=entries[0].card.name if entries else "",
        why=entries[0].verdict.value if entries else _why_none(ways, list(by_task.values())),
    )
    return Cost(
        error, [(counts.records[n].at, one.meeting.calls) for n, one in by_task.items()], entries
    )


def _ways(counts: Counts, key: str, sightings: Sequence[Sighting]) -> dict[str, int]:
    scripts = {way.lead: way.script for way in counts.ways(key)}
    past = (one.meeting for one in sightings if one.meeting.ending in _WITHOUT_COMMANDS)
    found = Counter(
        next((scripts[lead] for lead in scripts if lead in m.did), _WITHOUT_COMMANDS[m.ending])
        for m in past
    )
    return dict(found.most_common())


def _why_none(ways: dict[str, int], sightings: Sequence[Sighting]) -> str:
    if all(one.meeting.ending is Ending.REFUSED for one in sightings):
        return "the host refuses the call, and its settings may be able to allow it"
    if not ways:
        return "no task was seen to get past it"
    if not ways.keys() <= {*_WITHOUT_COMMANDS.values()}:
        return "its recipe is still in the queue, or was rejected or removed"
    return {
        "an edit": "tasks get past it by editing, which no command does for them",
        "another try": "tasks get past it by trying again, with no command in between",
    }.get(next(iter(ways)), "too few tasks have got past it with the same commands")


def _trend(numbers: Sequence[int], tasks: int) -> Literal["rarer", "steady", "commoner"]:
    """Whether the tasks that met an error came earlier or later than chance would explain.

    `numbers` gives their places, from 0, among all `tasks`. This is a rank-sum test.
    """
    met = len(numbers)
    lateness = sum(numbers) - met * (tasks - 1) / 2
    margin = _SURE * math.sqrt(met * (tasks - met) * (tasks + 1) / 12)
    return "rarer" if lateness < -margin else "commoner" if lateness > margin else "steady"
