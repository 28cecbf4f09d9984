"""The fixed rules of curation. Pure functions.

They build an entry from a candidate, say whether it may go into use, change its text, and find the
entries that it repeats or rejects.
"""

import json
import re
from collections.abc import Callable, Container, Iterable
from typing import NamedTuple

import attrs

from .._base import arguments
from .._base.failures import ConflictError, describe
from .._base.markdown import first_paragraph
from .._base.redaction import redact
from .._base.text import lazy, one_line, shorten, visible
from ..candidates.document import as_dict
from ..candidates.model import (
    AGREE,
    APPROVAL_KEY,
    LEARNED_TAG,
    MAX_TRIGGER,
    MAX_WHOLE_TRIGGER,
    Candidate,
    cut_trigger,
    find_kind,
    foreign_keys,
    own_fields,
    redacted_trigger,
)
from ..entries.changes import ChangeAction
from ..entries.entry import (
    HOOKS,
    MAX_CURATED_BYTES,
    MAX_DESCRIPTION,
    MAX_ENTRY_BODY_BYTES,
    Entry,
    Status,
    bookkeeping,
    full_text,
    host_keys,
    is_held,
    named_files,
    text_digest,
    with_bookkeeping,
)
from ..entries.recipes import without_headings
from ..entries.skill_file import render, tidy
from ..library.discovery import Files
from ..library.shelves import Shelved, name_for, slug
from ..library.succession import (
    MAX_REPEATS,
    citing,
    repeated,
    repeats_of,
    successor,
    trigger_of,
    with_text_of,
    written_at,
)
from ..screening.clauses import Stance, clauses
from ..screening.screen import Screen
from ..scribe.queue import Queued
from ..store import paths
from .curators import Create, Fold, Patch, Quarantine, Reject, fields_of, strings
from .junk import why_junk
from .lessons import Closeness, Lesson, is_repeat, read_lesson, rejected, same_wording

_PATH = lazy(r"(?<![\w/:.~-])(?:[\w.-]{1,60}+/){1,10}[\w-]{1,60}+\.[A-Za-z]\w{0,10}\b")
_ABSENT = lazy(r"(?i)missing|not found|no such|not exist|cannot find|has no|ENOENT")
# The rules read only so much of a text, so a long one is given to them in overlapping pieces.
_PIECE, _OVERLAP = 30_000, 2_000
_SHEBANG = lazy(r"#!.{0,40}\b(?:ba|z)?sh\b")
PREFERRED = (paths.CANON, paths.AWAITING, paths.QUARANTINE)


class Dismissal(NamedTuple):
    """What becomes of a candidate that makes no entry."""

    action: ChangeAction
    why: str


class UnchangedError(ConflictError):
    """A curator's new text for an entry is the text that it has."""


def screened(queued: Queued) -> Entry | Dismissal:
    """The entry that a candidate would make, or why it makes none."""
    candidate = queued.candidate
    if find_kind(candidate.kind) is None:
        why = (
            f"no class is registered for the kind {candidate.kind!r}; import it or install its "
            "entry point, and then undo this change"
        )
        return Dismissal(ChangeAction.SET_ASIDE, why)
    try:
        if not candidate.holds_a_lesson():
            return Dismissal(ChangeAction.ARCHIVED, cut_trigger(redacted_trigger(candidate)))
        if refused := _refusal(candidate):
            return Dismissal(ChangeAction.REJECTED, refused)
        draft = _drafted(queued)
    except Exception as error:  # A kind's own methods may raise anything.
        why = f"the kind {candidate.kind!r} failed on it: {describe(error)}"
        return Dismissal(ChangeAction.SET_ASIDE, why)
    problem = _objection(draft)
    return Dismissal(ChangeAction.REJECTED, problem) if problem else draft


def rewritten(draft: Entry, ruling: Create) -> Entry:
    """Apply a `Create` to a draft. Raises `ConflictError` if the result is no valid entry."""
    description = _description(ruling) or draft.description
    new = attrs.evolve(
        draft,
        name=slug(redact(ruling.name)) if ruling.name.strip() else name_for(description),
        description=description,
        tags=strings(ruling.tags) or draft.tags,
        required_tools=strings(ruling.required_tools) or draft.required_tools,
    )
    if description != draft.description:
        # Keep the original trigger, so that a search for its words still finds the entry.
        new = with_bookkeeping(new, trigger=trigger_of(draft))
    why = None
    if body := tidy(redact(ruling.body)):
        new = with_bookkeeping(attrs.evolve(new, body=body), fields_in_body=False)
        try:
            why = _refusal(attrs.evolve(ruling.candidate, body=body))
        except Exception as error:
            why = describe(error)
    if why := why or _objection(new):
        raise ConflictError(why)
    return new


def _description(ruling: Create) -> str:
    return shorten(redact(visible(ruling.description)), MAX_DESCRIPTION)


def _refusal(candidate: Candidate) -> str:
    """The reason for which a candidate's own kind refuses it, or an empty string."""
    return redact(arguments.text("the result of why_refused", candidate.why_refused() or ""))


def _objection(draft: Entry) -> str | None:
    return oversize(draft) if visible(draft.body).strip() else "its body is empty"


def _drafted(queued: Queued) -> Entry:
    """A candidate as an entry. It is redacted again, since a person may have written its file."""
    candidate = queued.candidate
    written = arguments.text("the result of entry_body", candidate.entry_body())
    body = tidy(redact(written))
    whole = one_line(redacted_trigger(candidate), MAX_WHOLE_TRIGGER)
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
        candidates=(queued.id,),
        agents=strings([candidate.proposed_by]),
        runs=strings([candidate.run_id]),
        fields=fields,
    )
    return with_bookkeeping(
        entry,
        trigger=whole if len(whole) > MAX_TRIGGER else "",  # So that its last words find it too.
        fields_in_body=bool(fields) and type(candidate).entry_body is not Candidate.entry_body,
    )


# What an entry says, and whether it may go into use.


def lesson_of(entry: Entry) -> Lesson:
    return read_lesson(trigger_of(entry), without_headings(entry.body))


def risk_in(entry: Entry, screen: Screen) -> str:
    """Why an entry's text needs a person's approval, or an empty string."""
    triggers = "\n".join(dict.fromkeys((entry.description, trigger_of(entry))))
    return screen.why_it_waits(triggers, full_text(entry))


def junk_in(entry: Entry, *, has_trigger: bool = False) -> str:
    """Why an entry holds no lesson, or an empty string. Fields may say what its body does not."""
    has_fields = full_text(entry) != entry.body
    # Without a trigger, the description is the start of the body.
    is_untitled = not has_trigger and entry.description.rstrip("…") in one_line(entry.body)
    return "" if has_fields else why_junk("" if is_untitled else trigger_of(entry), entry.body)


def recommended(entry: Entry) -> str:
    """An entry's text, less what it warns against and what it says may be missing."""
    trigger = trigger_of(entry)
    said = [c.text for c in clauses(entry.body) if c.stance is not Stance.AVOID]
    text = "\n".join([trigger, *said])
    for name in named_files(trigger) if _ABSENT.search(trigger) else ():
        text = text.replace(name, "")
    return text


def is_established(entry: Entry) -> bool:
    """Whether replacing this entry needs a person's approval."""
    return entry.status in (Status.PROVEN, Status.TRUSTED) or is_held(entry)


def why_it_cannot_replace(old: Entry) -> str:
    """Why a lesson that would replace this entry waits for a person, or an empty string."""
    return f"it contradicts the {old.status} entry {old.name}" if is_established(old) else ""


def why_it_waits(candidate: Candidate) -> str:
    """The candidate's own reason for a person's approval, or an empty string."""
    reasons = (value for key, value in foreign_keys(candidate) if key == APPROVAL_KEY)
    return one_line(redact(str(next(reasons, ""))), 200)


def same_fields(draft: Entry, old: Entry) -> bool:
    kinds = filter(None, map(find_kind, (old.kind, draft.kind)))
    tests = {field.alias: field.metadata.get(AGREE) for kind in kinds for field in own_fields(kind)}

    def agree(name: str) -> bool:
        values = draft.fields.get(name), old.fields.get(name)
        if test := tests.get(name):
            return bool(test(*values))
        return len({json.dumps(value, sort_keys=True) for value in values}) == 1

    return all(map(agree, {*draft.fields, *old.fields}))


# Changing an entry's text, or counting a repeat of it.


def has_room_for(entry: Entry, repeat: Entry) -> bool:
    """Whether an entry can keep a repeat's text. If it cannot, the repeat becomes an entry."""
    texts = bookkeeping(with_text_of(entry, repeat)).repeats
    is_within = len(texts) <= MAX_REPEATS and sum(map(len, texts)) <= MAX_CURATED_BYTES
    return is_within or texts == bookkeeping(entry).repeats


def corroborated(entry: Entry, queued: Queued, draft: Entry) -> Entry:
    counted = repeated(entry, draft, strings(as_dict(queued.candidate).get("tags")))
    # If the entry would grow too large, only the ledger and `corroborations/` name the candidate.
    for version in (citing(counted, draft), counted):
        if not oversize(version) or oversize(entry):
            return version
    return entry


def _patched(entry: Entry, find: str, replace: str, *, replace_all: bool) -> Entry:
    """Replace text in an entry's body. The result is on trial, whatever the old status was."""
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
    corrected = with_bookkeeping(entry, repeats=())  # They say what the old text said.
    return attrs.evolve(corrected, body=body, version=entry.version + 1, status=Status.TRIAL)


def revised(entry: Entry, ruling: Create | Fold | Patch) -> Entry:
    """Apply a curator's new text to an entry. Raises `UnchangedError` if the text is the same."""
    if isinstance(ruling, Patch):
        return _patched(entry, ruling.find, ruling.replace, replace_all=ruling.replace_all)
    new = attrs.evolve(entry, body=tidy(redact(ruling.body)) or entry.body)
    if isinstance(ruling, Create) and (description := _description(ruling)):
        new = attrs.evolve(
            with_bookkeeping(new, trigger=trigger_of(entry)), description=description
        )
    if text_digest(new) == text_digest(entry):
        raise UnchangedError(f"the new text would leave {entry.name} as it is")
    return attrs.evolve(new, version=entry.version + 1, status=Status.TRIAL)


def reason_of(ruling: Quarantine | Reject) -> str:
    return redact(ruling.reason).strip() or "no reason given"


def oversize(entry: Entry) -> str | None:
    """Why an entry is too large. Its fields and its repeats have limits of their own."""
    bare = with_bookkeeping(attrs.evolve(entry, fields={}), repeats=())
    if (size := len(render(bare))) > MAX_CURATED_BYTES:
        return f"the entry would have {size:,} bytes, past the limit of {MAX_CURATED_BYTES:,}"
    return None


# Whether a lesson repeats or rejects the entries that are most like it.


def find_original(
    draft: Entry,
    near: Iterable[Shelved],
    closeness: Closeness | None,
    *,
    exactly: bool = False,
    replacing: Container[str] = (),
    fits: Callable[[Shelved], bool] = lambda found: True,
) -> Shelved | None:
    """The entry that already says all of this, preferring one in use to one that is not.

    Args:
        draft: The lesson.
        near: The entries to compare it with.
        closeness: With None, only the wording counts, and not the remedy.
        exactly: Only the very same body counts, or the same wording as a quarantined entry.
        replacing: The quarantined entries that this lesson corrects.
        fits: Says whether such an entry can take the repeat.
    """

    def is_original(found: Shelved) -> bool:
        shelf, old, _ = found
        # A quarantined text is blocked whatever its fields are, unless this lesson corrects it.
        is_banned = shelf == paths.QUARANTINE and old.name not in replacing and not successor(old)
        if not (is_banned or same_fields(draft, old)):
            return False
        # Each error has its own recipe, even if another error has the same way past it.
        if is_learned(draft) and is_learned(old) and trigger_of(draft) != trigger_of(old):
            return False
        # Learned recipes differ only in their commands, where every character matters.
        if exactly or (is_learned(draft) and is_learned(old)):
            has_same_body = draft.body.casefold().split() == old.body.casefold().split()
            return is_reworded(draft, old) and (is_banned or has_same_body)
        if closeness is None:
            return is_reworded(draft, old)
        return is_repeat(lesson_of(draft), lesson_of(old), closeness)

    def preference(found: Shelved) -> tuple[int, bool]:
        return PREFERRED.index(found.shelf), bool(successor(found.entry))

    return next(filter(fits, filter(is_original, sorted(near, key=preference))), None)


def is_reworded(new: Entry, old: Entry) -> bool:
    return same_wording(lesson_of(new), lesson_of(old))


def is_the_same(new: Entry, old: Entry) -> bool:
    """Whether two lessons have the same wording, and triggers with the same terms."""
    return is_reworded(new, old) and lesson_of(new).situation == lesson_of(old).situation


def rejected_by(draft: Entry, near: Iterable[Shelved]) -> list[tuple[Shelved, str]]:
    """The entries, in use or waiting, whose remedy a lesson rejects by name, with its words."""
    found = (
        (old, how_it_rejects(draft, old.entry))
        for old in near
        if old.shelf != paths.QUARANTINE and not is_request(old.entry)
    )
    return [(old, how) for old, how in found if how]


def how_it_rejects(new: Entry, old: Entry) -> str:
    """The reason for which `new` replaces `old` without naming it, or an empty string."""
    # A learned fix shows one way past an error, and rules out no other.
    if is_learned(new) or 0 < written_at(new) < written_at(old):
        return ""
    words = rejected(lesson_of(new), lesson_of(old))
    return f'it says "{words}"' if words and same_fields(new, old) else ""


def is_request(entry: Entry) -> bool:
    """Whether it is a change to another entry, which awaits approval."""
    return bool(bookkeeping(entry).patches)


def is_learned(entry: Entry) -> bool:
    return LEARNED_TAG in entry.tags and entry.kind == "tool-recipe"


# Whether an entry that comes from elsewhere may go into use.


def why_withheld(entry: Entry, files: Files, screen: Screen) -> str:
    """Why an entry or one of these files needs a person's approval, or an empty string."""
    if reason := junk_in(entry, has_trigger=True) or risk_in(entry, screen):
        return reason
    for trigger, body in repeats_of(entry):
        if risk := screen.why_it_waits(trigger, body[:_PIECE]):
            return f"in one of its repeats, {risk}"
        if len(body) > _PIECE:
            return "in one of its repeats, it has too much text to screen"
    if HOOKS in host_keys(entry):
        return "it has hooks, which a coding client runs"
    texts = {name: file.text for name, file in files.items()}
    if sum(map(len, texts.values())) > MAX_ENTRY_BODY_BYTES:
        return "its files have too much text to screen"
    for name, text in {"its text": full_text(entry)[_PIECE:], **texts}.items():
        # The screen reads markdown, so a shell script is given to it as a fenced block.
        is_script = name.endswith((".sh", ".bash", ".zsh", ".ps1")) or _SHEBANG.match(text)
        for start in range(0, len(text), _PIECE):
            piece = text[start : start + _PIECE + _OVERLAP]
            if risk := screen.why_it_waits("", f"~~~~sh\n{piece}" if is_script else piece):
                return f"in {name}, {risk}"
    return ""


def why_at_odds(entry: Entry, near: Iterable[Shelved]) -> str:
    """Why an entry conflicts with a quarantined or established one, or an empty string."""
    others = [old for old in near if old.entry.name != entry.name]
    banned = [old for old in others if old.shelf == paths.QUARANTINE and not successor(old.entry)]
    if original := find_original(entry, banned, lambda one, other: 0.0):
        return f"it repeats the quarantined entry {original.entry.name}"
    # A shared file may give only the day, which would make the entry look earlier than it is.
    undated = with_bookkeeping(entry, written=0, synced=False)
    targets = (old.entry for old, _ in rejected_by(undated, others))
    return "; ".join(filter(None, map(why_it_cannot_replace, targets)))
