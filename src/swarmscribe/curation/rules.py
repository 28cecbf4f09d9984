"""What may become an entry, and what the entry then is. Pure functions."""

import re

import attrs

from .._base.failures import ConflictError
from .._base.prose import code_languages, first_paragraph
from .._base.redaction import redact
from .._base.text import one_line, shorten, visible
from .._base.words import terms
from ..candidates.document import as_dict
from ..candidates.kinds import ToolRecipe
from ..candidates.model import MAX_TRIGGER, Candidate, cut_trigger, whole_trigger
from ..entries.entry import MAX_CURATED_BYTES, MAX_DESCRIPTION, Entry, Status
from ..entries.skill_file import render, tidy
from ..library.names import name_for
from ..store.queue import Queued

MAX_SOURCES = 20
"""Of each of candidates, agents and runs, an entry names the first and the latest."""

_SAME_LANGUAGE = (
    {"sh", "bash", "shell", "zsh", "console"},
    {"python", "py", "python3"},
    {"javascript", "js", "node"},
    {"typescript", "ts"},
    {"powershell", "pwsh", "ps1"},
    {"yaml", "yml"},
)
_PATH = re.compile(r"(?<![\w/:.~-])(?:[\w.-]{1,60}+/){1,10}[\w-]{1,60}+\.[A-Za-z]\w{0,10}\b")

_MAX_ALSO_FOR = 5
_MAX_STRINGS = 10


def objection(candidate: Candidate, body: str) -> str | None:
    """Why a candidate with this body cannot be an entry."""
    if not visible(body).strip():
        return "its body is empty"
    if isinstance(candidate, ToolRecipe):
        wanted = (candidate.language or "").strip().lower()
        names = next((group for group in _SAME_LANGUAGE if wanted in group), {wanted})
        count = sum(not wanted or language in names for language in code_languages(body))
        if count != 1:
            of = wanted and f" of {wanted}"
            return f"a recipe needs exactly one fenced block{of}, and this has {count}"
    return None


def drafted(queued: Queued) -> Entry:
    """The entry that a candidate makes as it stands. A person may have put it in the queue."""
    candidate = queued.candidate
    body = tidy(redact(candidate.body))
    whole = redact(whole_trigger(candidate))
    description = cut_trigger(whole)
    if not visible(description).strip():
        description = shorten(first_paragraph(body) or body[:2000], 200)
    fields = as_dict(candidate)
    entry = Entry(
        name=name_for(description),
        description=description,
        body=body,
        status=Status.TRIAL,
        kind=candidate.kind,
        tags=strings(fields.get("tags")) + strings(fields.get("language")),
        paths=strings(fields.get("paths")) or strings(_PATH.findall(body[:MAX_CURATED_BYTES])),
        required_tools=strings(fields.get("required_tools")),
    )
    if len(whole) > MAX_TRIGGER:
        entry = entry._noting("trigger", whole)  # So that its last words find it too.
    if tested_with := strings(fields.get("tested_with")):
        entry = entry._noting("tested-with", ", ".join(tested_with))
    return citing(entry, queued)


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
    counted = entry._noting("corroborations", entry._number("corroborations") + 1)
    if entry.status is not Status.TRUSTED:  # A person chose a trusted entry's tags.
        tags = strings(as_dict(queued.candidate).get("tags"))
        merged = tuple(dict.fromkeys(entry.tags + tags))[: max(_MAX_STRINGS, len(entry.tags))]
        counted = attrs.evolve(counted, tags=merged)
    trigger, known = redact(whole_trigger(queued.candidate)), entry._note("also-for").splitlines()
    found_by = " ".join([entry.description, entry._note("trigger"), *known])
    if not set(terms(trigger)) <= set(terms(found_by)):
        # So that the entry is found from this situation too.
        counted = counted._noting("also-for", "\n".join([*known, trigger][:_MAX_ALSO_FOR]))
    # The ledger and `corroborations/` name the candidate even where the entry has no room to.
    for version in (citing(counted, queued), counted):
        if len(render(version)) <= MAX_CURATED_BYTES or len(render(entry)) > MAX_CURATED_BYTES:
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
    if (size := len(render(entry))) > MAX_CURATED_BYTES:
        return f"the entry would have {size:,} bytes, past the limit of {MAX_CURATED_BYTES:,}"
    return None


def described(text: str) -> str:
    return shorten(redact(visible(text)), MAX_DESCRIPTION)
