"""What an entry inherits from a repeat of it, or from the version before it. Pure functions."""

from collections.abc import Iterable
from textwrap import dedent, indent

import attrs

from .._base.text import one_line, terms
from ..candidates.model import LEARNED_TAG
from ..entries.entry import (
    MANUAL_ONLY,
    Entry,
    Status,
    bookkeeping,
    carried,
    evidence_key,
    full_text,
    host_keys,
    speeds_recovery,
    text_digest,
    with_bookkeeping,
    with_carried,
)
from ..store.paths import candidate_time

MAX_SOURCES = 20
"""How many candidates, agents or runs an entry lists. It keeps the first and the latest."""
MAX_REPEATS = 20
"""How many different texts of repeats an entry keeps."""

_MAX_TAGS = 10
MAX_TRIGGERS = 20
_DAY = 86_400_000_000
_REPEATS = "Agents have also proposed this lesson in the following words, which are unproven:"


def trigger_of(entry: Entry) -> str:
    return bookkeeping(entry).trigger or entry.description


def author(entry: Entry) -> str:
    """The id of the candidate that its text last came from, or an empty string."""
    return bookkeeping(entry).patched_by or "".join(entry.candidates[:1])


def written_at(entry: Entry) -> int:
    """When a lesson was last proposed or imported, in microseconds since 1970, or else 0."""
    kept = bookkeeping(entry)
    # Version 0.2 shared no times, so an agent's lesson without one is older than any that has one.
    is_old = kept.synced and entry.status is not Status.TRUSTED and LEARNED_TAG not in entry.tags
    return max(kept.written, is_old, *map(candidate_time, (*entry.candidates, kept.patched_by)))


def shared_time(entry: Entry) -> int:
    """The time that a shared file gives for an entry, or 0.

    Git cannot merge two people's files for one lesson if their times differ. So a text that two
    people may well both have gets none, and only a lesson with a rival gets more than its day.
    """
    kept = bookkeeping(entry)
    if LEARNED_TAG in entry.tags or (kept.imported and not entry.candidates):
        return 0
    return kept.written or start_of_day(candidate_time("".join(entry.candidates[:1])))


def start_of_day(time: int) -> int:
    """The midnight in UTC before a time. Both are in microseconds since 1970."""
    return time // _DAY * _DAY


def repeats_of(entry: Entry) -> list[tuple[str, str]]:
    """The trigger and the body of each repeat that an entry keeps."""
    parts = (text.partition("\n") for text in bookkeeping(entry).repeats)
    return [(trigger, dedent(body)) for trigger, _, body in parts]


def repeats_section(entry: Entry) -> str:
    """The repeats' texts as they are read after an entry's own. It is empty if there are none."""
    texts = bookkeeping(entry).repeats
    return "\n".join([f"\n\n{_REPEATS}", *(f"- {text}" for text in texts)]) if texts else ""


def text_with_repeats(entry: Entry) -> str:
    """All that an agent can read of an entry, and so all that a person approves."""
    return full_text(entry) + repeats_section(entry)


def with_text_of(entry: Entry, repeat: Entry) -> Entry:
    """A copy of `entry` that keeps the text of `repeat`, so that a wrong merge loses nothing."""

    def text_of(lesson: Entry) -> str:
        return f"{one_line(trigger_of(lesson))}\n{indent(full_text(lesson), '  ', lambda _: True)}"

    texts = {" ".join(text_of(entry).split()): ""}
    for text in (*bookkeeping(entry).repeats, text_of(repeat), *bookkeeping(repeat).repeats):
        texts.setdefault(" ".join(text.split()), text)
    return with_bookkeeping(entry, repeats=tuple(filter(None, texts.values())))


def citing(entry: Entry, source: Entry) -> Entry:
    """A copy of `entry` that also lists the candidates, agents and runs of `source`."""

    def joined(known: tuple[str, ...], new: tuple[str, ...]) -> tuple[str, ...]:
        every = tuple(dict.fromkeys((*known, *new)))
        return every[:1] + every[1:][1 - MAX_SOURCES :]

    return attrs.evolve(
        entry,
        candidates=joined(entry.candidates, source.candidates),
        agents=joined(entry.agents, source.agents),
        runs=joined(entry.runs, source.runs),
    )


def repeated(entry: Entry, repeat: Entry, tags: Iterable[str]) -> Entry:
    """Add a repeat's triggers and tags to `entry`. Its text stays, and so does its evidence."""
    kept, theirs = bookkeeping(entry), bookkeeping(repeat)
    if entry.status is not Status.TRUSTED:  # A person chose a trusted entry's tags.
        # `LEARNED_TAG` says how the repeat's text was written, so it does not carry over.
        gained = (tag for tag in tags if tag != LEARNED_TAG)
        merged = tuple(dict.fromkeys((*entry.tags, *gained)))[: max(_MAX_TAGS, len(entry.tags))]
        entry = attrs.evolve(entry, tags=merged)
    triggers = [trigger_of(entry), *kept.also_for]
    for trigger in (trigger_of(repeat), *theirs.also_for):
        if set(terms(trigger)) not in [set(), *(set(terms(known)) for known in triggers)]:
            triggers.append(" ".join(trigger.split()))
    count = kept.corroborations + theirs.corroborations + 1
    also_for = tuple(triggers[1 : MAX_TRIGGERS + 1])
    return with_bookkeeping(entry, corroborations=count, also_for=also_for)


def without_repeat(entry: Entry, repeat: Entry) -> Entry:
    """Take a lesson that was wrongly counted as a repeat out of an entry's sources and triggers."""
    kept, trigger = bookkeeping(entry), one_line(trigger_of(repeat))
    candidates = tuple(id for id in entry.candidates if id not in repeat.candidates)
    return with_bookkeeping(
        attrs.evolve(entry, candidates=candidates),
        also_for=tuple(text for text in kept.also_for if text != trigger),
        corroborations=max(0, kept.corroborations - len(entry.candidates) + len(candidates)),
    )


def amended(entry: Entry, request: Entry) -> Entry:
    """Give `entry` the text that a curator asked for, and keep what it has gained since then.

    A patch drops the texts of repeats, since they say what the old text said. A fold keeps them,
    and is known by the text that it brings, or by having counted its own candidate as a repeat.
    """
    kept, asked = bookkeeping(entry), bookkeeping(request)
    counted_before = kept.corroborations - len({*entry.candidates} - {*request.candidates})
    is_fold = asked.repeats or asked.corroborations > counted_before
    repeats = tuple(dict.fromkeys((*kept.repeats, *asked.repeats))) if is_fold else ()
    return attrs.evolve(
        with_bookkeeping(entry, repeats=repeats, counted=asked.counted),
        description=request.description,
        body=request.body,
        version=request.version,
        status=request.status,
    )


def superseding(old: Entry, new: Entry) -> Entry:
    """Give `new`, a version from a sync, the sources, counts and unshared keys of `old`."""
    kept, theirs = bookkeeping(old), bookkeeping(new)
    is_same = text_digest(old) == text_digest(new)
    theirs_to_set = (MANUAL_ONLY, *host_keys(old).values())
    metadata = {k: v for k, v in carried(old).items() if k not in theirs_to_set} | carried(new)
    entry = attrs.evolve(
        with_carried(citing(new, old), metadata),
        version=old.version + (not is_same),
        tags=tuple(dict.fromkeys((*new.tags, *old.tags))),
    )
    is_restored = old.status is Status.QUARANTINED and new.status is not Status.QUARANTINED
    entry = with_bookkeeping(
        entry,
        also_for=tuple(dict.fromkeys((*kept.also_for, *theirs.also_for)))[:MAX_TRIGGERS],
        repeats=tuple(dict.fromkeys((*kept.repeats * is_same, *theirs.repeats))),
        corroborations=kept.corroborations,
        restores=kept.restores + is_restored,
        imported=kept.imported,
        reviewed=kept.reviewed,
        held="",
        standing=max(kept.standing, theirs.standing),
        grounds=kept.grounds if is_same and kept.standing >= theirs.standing else "",
        was=kept.was if is_same and new.status is Status.QUARANTINED else "",
    )
    # The evidence key has changed with `restores`, so the finding is noted under the new one.
    key = evidence_key(entry) if speeds_recovery(new) else ""
    return with_bookkeeping(entry, speeds_recovery=key)


def successor(entry: Entry) -> str:
    """What became of a retired entry, in words, or an empty string if nothing took its place."""
    kept = bookkeeping(entry)
    if kept.replaced_by:
        return f"replaced by {kept.replaced_by}"
    return kept.folded_into and f"folded into {kept.folded_into}"
