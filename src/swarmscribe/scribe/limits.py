"""Making a candidate fit to store: no credentials, and a bounded body."""

from typing import Any, NamedTuple

import attrs

from .._base.fences import fences
from .._base.redaction import redact, redact_cut
from ..candidates.model import (
    MAX_TRIGGER,
    MAX_WHOLE_TRIGGER,
    SCANNED_CHARACTERS,
    Candidate,
    foreign_keys,
    own_fields,
    redact_field,
    redacted_trigger,
    whole_trigger,
    without_whole_trigger,
)

MAX_QUEUED_BODY_BYTES = 5120
TRUNCATION_NOTE = "> [truncated at 5KB by scribe]"


class Fitted(NamedTuple):
    candidate: Candidate
    truncated: bool
    redacted: bool


def fit(candidate: Candidate) -> Fitted:
    # Redaction comes first, because half a credential no longer looks like one.
    trigger, head = whole_trigger(candidate), candidate.body[:SCANNED_CHARACTERS]
    # This is a fast path, since most candidates are short and hold no credential.
    if len(head) * 4 <= MAX_QUEUED_BODY_BYTES and not foreign_keys(candidate):
        both = f"{trigger}\n{head}"
        if not own_fields(type(candidate)) and redact(both) == both:
            return Fitted(candidate, False, False)
    overlong = len(candidate.body) > SCANNED_CHARACTERS
    clean: dict[str, Any] = {
        "trigger": redacted_trigger(candidate),
        "body": redact_cut(head) if overlong else redact(head),
        # `Candidate` stores the whole trigger anew, now redacted, if it is still too long.
        "_foreign": without_whole_trigger(candidate),
    }
    redacted = (clean["trigger"], clean["body"]) != (trigger, head)
    clean["trigger"] = clean["trigger"][:MAX_WHOLE_TRIGGER]
    for field in own_fields(type(candidate)):
        value = getattr(candidate, field.name)
        if (masked := redact_field(field.alias, value)) is not value and masked != value:
            clean[field.alias], redacted = masked, True
    if truncated := overlong or len(clean["body"].encode()) > MAX_QUEUED_BODY_BYTES:
        clean["body"] = f"{cut(clean['body'])}\n\n{TRUNCATION_NOTE}"
    if truncated or redacted or clean["_foreign"] != foreign_keys(candidate):
        candidate = attrs.evolve(candidate, **clean)
    return Fitted(candidate, truncated or len(clean["trigger"]) > MAX_TRIGGER, redacted)


def cut(body: str) -> str:
    """The start of `body`, with any open fence closed, in at most `MAX_QUEUED_BODY_BYTES`."""
    data, room = body.encode(), MAX_QUEUED_BODY_BYTES
    while True:
        kept = data[:room].decode(errors="ignore")
        last = next(reversed(list(fences(kept))), None)
        closed = kept if last is None or last.closed else f"{kept}\n{last.closer}"
        excess = len(closed.encode()) - MAX_QUEUED_BODY_BYTES
        if excess <= 0:
            return closed
        room = max(0, room - excess)
