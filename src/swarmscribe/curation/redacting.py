"""Redacting an entry whose credential an earlier release did not recognise. Pure functions."""

import attrs

from .._base.redaction import redact
from ..candidates.model import redact_field
from ..entries.entry import Entry, bookkeeping, evidence_key, text_digest, with_bookkeeping
from ..library.succession import MAX_SOURCES


def redacted(entry: Entry) -> Entry:
    """An entry without the credentials that agents wrote in it. Its status and verdicts stay."""
    kept = bookkeeping(entry)
    new = with_bookkeeping(
        entry,
        also_for=_each(kept.also_for),
        repeats=_each(kept.repeats),
        waits=redact(kept.waits),
        retires=redact(kept.retires),
    )
    if _is_a_persons(entry):
        return new
    new = attrs.evolve(
        with_bookkeeping(new, trigger=redact(kept.trigger)),
        description=redact(entry.description),
        body=redact(entry.body),
        tags=_each(entry.tags),
        paths=_each(entry.paths),
        fields=redact_field("", dict(entry.fields)),
    )
    # These fields name the text that they hold for, and would lapse with any change to it.
    keys = {text_digest(entry): text_digest(new), evidence_key(entry): evidence_key(new)}
    marks = {
        name: getattr(kept, name) for name in ("proven_for", "speeds_recovery", "held", "reviewed")
    }
    return with_bookkeeping(new, **{name: keys.get(key, key) for name, key in marks.items()})


def _is_a_persons(entry: Entry) -> bool:
    """Whether a person imported or wrote the text here, so that any password in it is meant."""
    kept = bookkeeping(entry)
    if kept.imported:  # Agents that only repeated it are among its candidates too.
        return len(entry.candidates) <= min(kept.corroborations, MAX_SOURCES)
    return not (entry.candidates or kept.synced)


def _each(texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(redact, texts))
