"""What an entry inherits from a repeat of it, or from the version before it. Pure functions."""

from collections.abc import Iterable

import attrs

from .._base.words import terms
from ..candidates.model import LEARNED_TAG
from ..entries.entry import (
    Entry,
    Status,
    bookkeeping,
    carried,
    evidence_key,
    speeds_recovery,
    text_digest,
    with_bookkeeping,
    with_carried,
)
from ..entries.host_keys import MANUAL_ONLY, host_keys

MAX_SOURCES = 20
"""How many candidates, agents or runs an entry lists. It keeps the first and the latest."""
MAX_TAGS = 10

_MAX_TRIGGERS = 20


def trigger_of(entry: Entry) -> str:
    return bookkeeping(entry).trigger or entry.description


def author(entry: Entry) -> str:
    """The id of the candidate that its text last came from, or an empty string."""
    return bookkeeping(entry).patched_by or "".join(entry.candidates[:1])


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
        merged = tuple(dict.fromkeys((*entry.tags, *gained)))[: max(MAX_TAGS, len(entry.tags))]
        entry = attrs.evolve(entry, tags=merged)
    triggers = [trigger_of(entry), *kept.also_for]
    for trigger in (trigger_of(repeat), *theirs.also_for):
        if set(terms(trigger)) not in [set(), *(set(terms(known)) for known in triggers)]:
            triggers.append(" ".join(trigger.split()))
    count = kept.corroborations + theirs.corroborations + 1
    also_for = tuple(triggers[1 : _MAX_TRIGGERS + 1])
    return with_bookkeeping(entry, corroborations=count, also_for=also_for)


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
        also_for=tuple(dict.fromkeys((*kept.also_for, *theirs.also_for)))[:_MAX_TRIGGERS],
        corroborations=kept.corroborations,
        restores=kept.restores + is_restored,
        imported=kept.imported,
        reviewed=kept.reviewed,
        held="",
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
