"""What may become an entry, and what the entry then is. Pure functions."""

import json
import re
from typing import Any, NamedTuple

import attrs

from .._base import arguments
from .._base.failures import ConflictError, describe
from .._base.prose import first_paragraph
from .._base.redaction import redact
from .._base.text import one_line, shorten, visible
from .._base.words import terms
from ..candidates.document import as_dict, field_data
from ..candidates.model import (
    AGREE,
    APPROVAL_KEY,
    MAX_TRIGGER,
    Candidate,
    cut_trigger,
    foreign_keys,
    own_fields,
    redact_field,
    whole_trigger,
)
from ..candidates.registry import find_kind
from ..entries.changes import ChangeAction
from ..entries.entry import (
    MAX_CURATED_BYTES,
    MAX_DESCRIPTION,
    Entry,
    Status,
    bookkeeping,
    with_bookkeeping,
)
from ..entries.skill_file import render, tidy
from ..library.names import name_for, slug
from ..store.queue import Queued
from .curators import Create

MAX_SOURCES = 20
"""Of each of candidates, agents and runs, an entry names the first and the latest."""

_PATH = re.compile(r"(?<![\w/:.~-])(?:[\w.-]{1,60}+/){1,10}[\w-]{1,60}+\.[A-Za-z]\w{0,10}\b")

_MAX_ALSO_FOR = 5
_MAX_STRINGS = 10


class Refusal(NamedTuple):
    action: ChangeAction
    why: str


def screened(queued: Queued) -> Entry | Refusal:
    """The entry that a candidate would make, or why it makes none."""
    candidate = queued.candidate
    if find_kind(candidate.kind) is None:
        why = f"no class is registered for the kind {candidate.kind!r}"
        return Refusal(ChangeAction.SET_ASIDE, why)
    try:
        if not candidate.holds_a_lesson():
            return Refusal(ChangeAction.ARCHIVED, redact(candidate.trigger))
        if refused := refusal(candidate):
            return Refusal(ChangeAction.REJECTED, refused)
        draft = drafted(queued)
    except Exception as error:  # A kind's own methods may raise anything.
        why = f"the kind {candidate.kind!r} failed on it: {describe(error)}"
        return Refusal(ChangeAction.SET_ASIDE, why)
    problem = objection(draft)
    return Refusal(ChangeAction.REJECTED, problem) if problem else draft


def rewritten(draft: Entry, ruling: Create) -> Entry:
    """A candidate's entry in a curator's words. Raises `ConflictError` if it cannot be one."""
    description = shorten(redact(visible(ruling.description)), MAX_DESCRIPTION) or draft.description
    new = attrs.evolve(
        draft,
        name=slug(redact(ruling.name)) if ruling.name.strip() else name_for(description),
        description=description,
        tags=strings(ruling.tags) or draft.tags,
        required_tools=strings(ruling.required_tools) or draft.required_tools,
    )
    if description != draft.description:
        new = with_bookkeeping(new, trigger=trigger_of(draft))  # It is still found by these words.
    why = None
    if body := tidy(redact(ruling.body)):
        new = with_bookkeeping(attrs.evolve(new, body=body), fields_in_body=False)
        try:
            why = refusal(attrs.evolve(ruling.candidate, body=body))
        except Exception as error:
            why = describe(error)
    if why := why or objection(new):
        raise ConflictError(why)
    return new


def trigger_of(entry: Entry) -> str:
    return bookkeeping(entry).trigger or entry.description


def refusal(candidate: Candidate) -> str:
    """The reason for which a candidate's own kind refuses it, or an empty string."""
    return redact(arguments.text("the result of why_refused", candidate.why_refused() or ""))


def why_it_waits(candidate: Candidate) -> str:
    """The candidate's own reason for a person's approval, or an empty string."""
    reasons = (value for key, value in foreign_keys(candidate) if key == APPROVAL_KEY)
    return one_line(redact(str(next(reasons, ""))), 200)


def objection(draft: Entry) -> str | None:
    return oversize(draft) if visible(draft.body).strip() else "its body is empty"


def fields_of(candidate: Candidate) -> dict[str, Any]:
    """A kind's own fields as an entry keeps them."""
    fields: dict[str, Any] = json.loads(json.dumps(redact_field("", field_data(candidate))))
    return fields


def drafted(queued: Queued) -> Entry:
    """The entry that a candidate makes as it stands. A person may have put it in the queue."""
    candidate = queued.candidate
    written = arguments.text("the result of entry_body", candidate.entry_body())
    body = tidy(redact(written))
    whole = redact(whole_trigger(candidate))
    description = cut_trigger(whole)
    if not visible(description).strip():
        description = shorten(first_paragraph(body) or body[:2000], 200)
    keys, fields = as_dict(candidate), fields_of(candidate)
    entry = Entry(
        name=name_for(description),
        description=description,
        body=body,
        status=Status.TRIAL,
        kind=candidate.kind,
        tags=strings(keys.get("tags")) + strings(keys.get("language")),
        paths=strings(keys.get("paths")) or strings(_PATH.findall(body[:MAX_CURATED_BYTES])),
        required_tools=strings(keys.get("required_tools")),
        fields=fields,
    )
    entry = with_bookkeeping(
        entry,
        trigger=whole if len(whole) > MAX_TRIGGER else "",  # So that its last words find it too.
        fields_in_body=bool(fields) and type(candidate).entry_body is not Candidate.entry_body,
    )
    return citing(entry, queued)


def same_fields(draft: Entry, old: Entry) -> bool:
    kind = find_kind(draft.kind)
    tests = {field.alias: field.metadata.get(AGREE) for field in own_fields(kind)} if kind else {}

    def agree(name: str) -> bool:
        values = draft.fields.get(name), old.fields.get(name)
        if test := tests.get(name):
            return bool(test(*values))
        return len({json.dumps(value, sort_keys=True) for value in values}) == 1

    return all(map(agree, {*draft.fields, *old.fields}))


def strings(value: object) -> tuple[str, ...]:
    """A short list of short strings, from what a file or a model offered as one."""
    items = value.split(",") if isinstance(value, str) else value
    if not isinstance(items, list | tuple):
        return ()
    cleaned = (one_line(redact(visible(item)), 100) for item in items if isinstance(item, str))
    return tuple(dict.fromkeys(filter(None, cleaned)))[:_MAX_STRINGS]


def citing(entry: Entry, queued: Queued) -> Entry:
    def adding(known: tuple[str, ...], new: str) -> tuple[str, ...]:
        every = tuple(dict.fromkeys(filter(None, (*known, one_line(new, 100)))))
        return every[:1] + every[1:][1 - MAX_SOURCES :]

    return attrs.evolve(
        entry,
        candidates=adding(entry.candidates, queued.id),
        agents=adding(entry.agents, queued.candidate.proposed_by),
        runs=adding(entry.runs, queued.candidate.run_id),
    )


def corroborated(entry: Entry, queued: Queued) -> Entry:
    kept = bookkeeping(entry)
    counted = with_bookkeeping(entry, corroborations=kept.corroborations + 1)
    if entry.status is not Status.TRUSTED:  # A person chose a trusted entry's tags.
        tags = strings(as_dict(queued.candidate).get("tags"))
        merged = tuple(dict.fromkeys(entry.tags + tags))[: max(_MAX_STRINGS, len(entry.tags))]
        counted = attrs.evolve(counted, tags=merged)
    trigger = redact(whole_trigger(queued.candidate))
    found_by = " ".join([entry.description, kept.trigger, *kept.also_for])
    if not set(terms(trigger)) <= set(terms(found_by)):
        # So that the entry is found from this situation too.
        counted = with_bookkeeping(counted, also_for=(*kept.also_for, trigger)[:_MAX_ALSO_FOR])
    # The ledger and `corroborations/` name the candidate even where the entry has no room to.
    for version in (citing(counted, queued), counted):
        if not oversize(version) or oversize(entry):
            return version
    return entry


def patched(entry: Entry, find: str, replace: str, *, replace_all: bool) -> Entry:
    """An edited entry is unproven again, whatever it was."""
    if not find:
        raise ConflictError("a patch needs the text to find")
    # Overlapping matches count, since either could be the one that was meant.
    count = len(re.findall(f"(?={re.escape(find)})", entry.body))
    if count == 0 or (count > 1 and not replace_all):
        raise ConflictError(
            f"the text to find matches {count} times in {entry.name}, and must match once"
            + (", unless replace_all is set" if count else "")
        )
    if len(replace) * count > 10 * MAX_CURATED_BYTES:
        raise ConflictError(f"the patch would take {entry.name} past {MAX_CURATED_BYTES:,} bytes")
    body = tidy(entry.body.replace(find, redact(replace)))
    if body == entry.body or not body:
        raise ConflictError(f"the patch would leave {entry.name} {'as it is' if body else 'empty'}")
    return attrs.evolve(entry, body=body, version=entry.version + 1, status=Status.TRIAL)


def oversize(entry: Entry) -> str | None:
    """Why an entry is too large. Its fields have limits of their own, and do not count."""
    if (size := len(render(attrs.evolve(entry, fields={})))) > MAX_CURATED_BYTES:
        return f"the entry would have {size:,} bytes, past the limit of {MAX_CURATED_BYTES:,}"
    return None
