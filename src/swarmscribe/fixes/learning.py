"""Storing tasks' records, and queueing an error's recipe whenever the counts have changed it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import NamedTuple

from .._base.frontmatter import Plain
from .._base.redaction import redact
from .._base.text import digest
from ..calls.errors import key_of
from ..candidates.model import (
    ALSO_KEY,
    APPROVAL_KEY,
    FOLLOWS_KEY,
    GONE_KEY,
    LEARNED_TAG,
    ToolRecipe,
)
from ..curation.following import learned_errors
from ..entries.recipes import Way, body_for, trigger_for
from ..screening.passwords import may_hold_secret
from ..scribe.queue import Writer, Written
from .changes import short_digest
from .counting import Counts
from .records import Memory, QueuedRecipe, QueuedWay, TaskRecord

PATIENCE = 2.0
"""Seconds that a task waits for another that is queueing a recipe."""
_RECOUNTED = 5
"""The errors of this many earlier tasks are counted again, in case one could not queue a recipe."""
_MAX_LINES = 8
_DRIFT, _DRIFT_ALONE = 0.25, 1.5
"""The share by which a way's count must change before its recipe is rewritten.

The second figure applies if the recipe has only one way.
"""


class News(NamedTuple):
    """A recipe that differs from the last one that was queued for its error."""

    recipe: QueuedRecipe
    before: Sequence[QueuedWay]
    failed: str
    is_first: bool = False


def candidate(news: News, proposed_by: str, wave: int, run_id: str) -> ToolRecipe:
    """The candidate for a recipe. The error is the only tool output that it quotes."""
    (error, *others), ways = news.recipe.errors, news.recipe.ways
    foreign: list[tuple[Plain, object]] = [(Plain("tags"), (LEARNED_TAG,))]
    if others:
        foreign.append((ALSO_KEY, tuple(map(trigger_for, others))))
    if not news.is_first:
        foreign.append((FOLLOWS_KEY, tuple(digest(way.script) for way in news.before)))
    if gone := [w for w in news.before if w.lead not in {way.lead for way in ways}]:
        foreign.append((GONE_KEY, tuple(digest(way.script) for way in gone)))
    if any(may_hold_secret(redact(way.script), error, news.failed) for way in ways):
        foreign.append((APPROVAL_KEY, "it may hold a secret"))
    return ToolRecipe(
        proposed_by=proposed_by,
        wave=wave,
        run_id=run_id,
        trigger=trigger_for(error),
        body=body_for([Way(way.tasks, way.script) for way in ways]),
        _foreign=tuple(foreign),
    )


def learn_from_task(writer: Writer, record: TaskRecord, agent: str, wave: int) -> None:
    def queue(news: News) -> bool:
        made = candidate(news, agent, wave, writer.shield.run_id)
        return isinstance(writer.write(lambda: made, wave, ""), Written)

    learn(Memory(writer.store), [record], queue)


def learn(
    memory: Memory,
    new: Sequence[TaskRecord],
    queue: Callable[[News], bool],
    *,
    dry_run: bool = False,
    patience: float = PATIENCE,
) -> Counts:
    """Keep tasks' records, `queue` each recipe that they change, and return the counts.

    `queue` returns False if it could not, and the recipe is then tried again after a later task.
    Raises `BusyError` if another task that is queueing a recipe stalls for `patience` seconds.
    """

    def count() -> tuple[Counts, Iterator[News]]:
        stored, queued = memory.recent()
        added = {(record.task, record.at) for record in new}
        counts = Counts([*(r for r in stored if (r.task, r.at) not in added), *new])
        return counts, _news(counts, new, queued)

    if not dry_run:
        memory.add(new)
    counts, news = count()
    if any(news):  # Most tasks change no recipe, and so need no lock.
        with nullcontext() if dry_run else memory.store.learning(patience=patience):
            counts, news = count()  # The lock's last holder may have queued the same news.
            _queue_all(memory, counts, news, queue, dry_run=dry_run)
    return counts


def _news(
    counts: Counts, changed: Sequence[TaskRecord], queued: Sequence[QueuedRecipe]
) -> Iterator[News]:
    """The recipes that these tasks bear on, and that are no longer as they were last queued."""
    last = {key_of(line): recipe for recipe in queued for line in recipe.errors}
    usual = {thing for record in changed for thing in record.usual}
    keys = [key_of(line) for record in changed for m in record.meetings for line in m.errors]
    earlier = counts.records[-len(changed) - _RECOUNTED :]
    lines = [m.errors[0] for record in earlier for m in record.meetings if m.commands]
    keys += [key for key in map(key_of, lines) if key not in last]
    keys += [k for k, r in last.items() if any(short_digest(w.lead) in usual for w in r.ways)]
    for group in counts.groups(keys):
        old = next((last[key] for key in group if key in last), QueuedRecipe(errors=(), ways=()))
        # The main line stays, unless it has turned out to be a rare companion of another.
        most = len(counts.sightings(group[0]))
        main = [line for line in old.errors[:1] if 2 * len(counts.sightings(key_of(line))) >= most]
        if main and key_of(main[0]) not in group:
            continue
        lines = [counts.lines(key)[0] for key in (counts.cause(group), *group)]
        by_key: dict[str, str] = {}
        for line in (*(main or lines[:1]), *old.errors, *lines):
            by_key.setdefault(key_of(line), line)
        errors, ways = tuple(by_key.values())[:_MAX_LINES], counts.ways(group[0], old.ways)
        if _differ(old.ways, ways) or (ways and errors != old.errors):
            failed = "\n".join(one.meeting.failed for one in counts.sightings(group[0])[-5:])
            yield News(QueuedRecipe(errors=errors, ways=tuple(ways)), old.ways, failed)


def _differ(old: Sequence[QueuedWay], new: Sequence[QueuedWay]) -> bool:
    before = {way.script: way.tasks for way in old}
    if before.keys() != {way.script for way in new}:
        return True
    drifts = (abs(way.tasks - before[way.script]) / before[way.script] for way in new)
    return max(drifts, default=0) >= (_DRIFT if len(new) > 1 else _DRIFT_ALONE)


def _queue_all(
    memory: Memory,
    counts: Counts,
    every: Iterable[News],
    queue: Callable[[News], bool],
    *,
    dry_run: bool,
) -> None:
    learned = learned_errors(memory.store)
    # Version 0.2 left no note of the ways that it queued, but its sightings show them.
    sighted = Counts([record for record in counts.records if not record.at])
    for news in every:
        keys = [key_of(line) for line in news.recipe.errors]
        is_first = learned.isdisjoint(keys) and not news.before
        before = news.before or ([] if is_first else sighted.ways(keys[0]))
        is_new = news.before or _differ(before, news.recipe.ways)
        if is_new and not queue(news._replace(before=before, is_first=is_first)):
            return
        if not dry_run:
            memory.add([news.recipe])
