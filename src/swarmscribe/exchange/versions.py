"""The parts of an entry that are shared, their form in the shared folder, and how two copies merge.

All of these functions are pure.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from enum import Enum, IntEnum, auto
from functools import cached_property
from typing import NamedTuple

import attrs

from .._base.failures import ConflictError
from .._base.redaction import MASK, redact, secrets_in
from .._base.text import decode, digest, lazy, shorten
from ..candidates.model import redact_field
from ..entries.entry import (
    MANUAL_ONLY,
    MAX_DESCRIPTION,
    PREFIX,
    Bookkeeping,
    Entry,
    Status,
    bookkeeping,
    carried,
    evidence_key,
    full_text,
    has_outdated_proof,
    host_keys,
    is_routine,
    speeds_recovery,
    standard_keys,
    text_digest,
    with_bookkeeping,
    with_carried,
)
from ..entries.skill_file import parse, render
from ..library.discovery import File, Files, public, with_files
from ..library.shelves import slug
from ..library.succession import shared_time

_STAMP, _STATUS_FOR = f"{PREFIX}stamp", f"{PREFIX}status-for"
_VERDICT, _MARKERS = f"{PREFIX}verdict", f"{PREFIX}quoted-markers"
_MARKER = lazy(r"(?m)^(?:<{7,}|>{7,})(?: |\r?$)")
_OUTSIDE = lazy(r"^[/\\~]|^[A-Za-z]:|\.\.")
_OTHER_KEYS = (MANUAL_ONLY, "author")
_CONTEXT = 200
"""How many characters on each side of a mask help to recognise it."""
_MASK = lazy(re.escape(MASK))


class Trust(IntEnum):
    """An entry's status and verdict, in the order of the trust that they give it."""

    RETIRED = 0
    TRIAL = 1
    SPEEDS_RECOVERY = 2
    PROVEN = 3
    TRUSTED = 4

    @property
    def status(self) -> Status:
        return _STATUSES[self]


_STATUSES = (Status.QUARANTINED, Status.TRIAL, Status.TRIAL, Status.PROVEN, Status.TRUSTED)
# The sentences have no figures, so that two people with the same verdict write the same line.
_VERDICTS = {
    Trust.SPEEDS_RECOVERY: "Agents that got it were past its error sooner.",
    Trust.PROVEN: "Tasks that got it passed more often.",
}
_HARMS = "Tasks that got it did worse."


class SharedState(NamedTuple):
    """What a sync compares. Two copies of an entry agree if their states are equal."""

    content: str
    """The digest of its text, its fields and its other files."""
    trust: Trust


@attrs.frozen(slots=False)
class Version:
    """An entry and its other files, in the form in which they are shared."""

    entry: Entry
    files: Files
    stamp: str = ""
    """The digest of the content that a sync last wrote. An edit by hand leaves that line alone,
    so it tells which version was edited."""
    foreign: tuple[tuple[str, str], ...] = ()
    """The keys that people or other tools have put in its file, which do not travel."""
    leaks: bool = False
    """Whether its files are as a sync wrote them, and hold a credential that the sync missed."""

    @cached_property
    def state(self) -> SharedState:
        """The state leaves out the tags, the repeats and the time, which any repeat changes."""
        entry, kept = self.entry, bookkeeping(self.entry)
        about = (entry.kind, entry.paths, entry.required_tools, kept.trigger, carried(entry))
        # Git may check a file out with either line end.
        files = (
            digest(name, data.replace(b"\r\n", b"\n"), str(runs))
            for name, (data, runs) in sorted(self.files.items())
        )
        described = json.dumps([about, standard_keys(entry)], sort_keys=True)
        return SharedState(digest(text_digest(entry), described, *files), trust_of(entry))


class SyncSide(Enum):
    LIBRARY = auto()
    FOLDER = auto()


class MergeResult(NamedTuple):
    text: SyncSide | None
    """Whose text both copies get. It is None if each side has a new text of its own."""
    trust: Trust
    is_disputed: bool = False
    """Whether both sides have changed the entry."""


def merge(base: SharedState | None, ours: SharedState, theirs: SharedState) -> MergeResult:
    """Merge the library's state and the folder's, which last agreed on `base`.

    If both have changed, the entry gets the lower trust, so that no text gains any. If one side has
    restored the entry, it is on trial.
    """
    if theirs in (base, ours):
        return MergeResult(SyncSide.LIBRARY, ours.trust)
    if base == ours:
        is_same_text = ours.content == theirs.content
        return MergeResult(SyncSide.LIBRARY if is_same_text else SyncSide.FOLDER, theirs.trust)
    earlier, side = base and base.content, None
    if theirs.content in (earlier, ours.content):
        side = SyncSide.LIBRARY
    elif ours.content == earlier:
        side = SyncSide.FOLDER
    trust = min(ours.trust, theirs.trust)
    was_retired = base is not None and base.trust is Trust.RETIRED
    if was_retired and max(ours.trust, theirs.trust) is not Trust.RETIRED:
        trust = max(trust, Trust.TRIAL)
    return MergeResult(side, trust, is_disputed=True)


def trust_of(entry: Entry) -> Trust:
    if entry.status is Status.TRIAL or has_outdated_proof(entry):
        return Trust.SPEEDS_RECOVERY if speeds_recovery(entry) else Trust.TRIAL
    return Trust(_STATUSES.index(entry.status))


def with_trust(entry: Entry, trust: Trust, retired: Entry | None = None) -> Entry:
    """An entry with this status and verdict. A retirement's reason is taken from `retired`."""
    reason = bookkeeping(retired or entry) if trust is Trust.RETIRED else Bookkeeping()
    return with_bookkeeping(
        attrs.evolve(entry, status=trust.status),
        proven_for=text_digest(entry) if trust is Trust.PROVEN else "",
        speeds_recovery=evidence_key(entry) if trust is Trust.SPEEDS_RECOVERY else "",
        replaced_by=reason.replaced_by and slug(reason.replaced_by),
        folded_into=reason.folded_into and slug(reason.folded_into),
        harms=reason.harms,
    )


# The form in the shared folder.


def travelling(entry: Entry, files: Files) -> Version:
    """The parts of an entry that are shared, redacted. Anything not named here stays private."""
    kept, keys, metadata = bookkeeping(entry), host_keys(entry), carried(entry)

    def each(texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(redact, texts))

    if len(description := redact(entry.description)) > MAX_DESCRIPTION:
        description = shorten(description, MAX_DESCRIPTION)
    bare = attrs.evolve(
        entry,
        name=slug(entry.name),
        description=description,
        body=redact(entry.body),
        version=1,
        kind=redact(entry.kind),
        tags=each(entry.tags),
        paths=each(entry.paths),
        required_tools=each(entry.required_tools),
        candidates=(),
        agents=(),
        runs=(),
        fields=redact_field("", dict(entry.fields)),
        _standard=tuple((key, redact(text)) for key, text in standard_keys(entry).items()),
        _bookkeeping=Bookkeeping(
            trigger=redact(kept.trigger),
            also_for=each(kept.also_for),
            repeats=each(kept.repeats),
            written=shared_time(entry),
            needs=tuple(need for need in each(kept.needs) if not _OUTSIDE.search(need)),
            fields_in_body=kept.fields_in_body,
            host_keys=tuple(keys),
            standing=kept.standing,
            counted=kept.counted if is_routine(entry) else "",  # Anyone's counts may update it.
        ),
    )
    shared = {k: redact(v) for k, v in metadata.items() if k in (*keys.values(), *_OTHER_KEYS)}
    bare = with_trust(with_carried(bare, shared), trust_of(entry), entry)
    return Version(bare, {name: _redacted(file) for name, file in public(files).items()})


def _redacted(file: File) -> File:
    text = file.text
    return file if (clean := redact(text)) == text else file._replace(data=clean.encode())


def written(version: Version) -> bytes:
    """The SKILL.md of a version that `travelling` or `read` gave."""
    entry, trust = version.entry, trust_of(version.entry)
    notes = {
        _VERDICT: _HARMS if bookkeeping(entry).harms else _VERDICTS.get(trust, ""),
        _MARKERS: str(_markers(entry.body, version.files) or ""),
        _STATUS_FOR: text_digest(entry) if trust >= Trust.PROVEN else "",
    }
    metadata = dict(version.foreign) | carried(entry) | {k: v for k, v in notes.items() if v}
    entry = with_bookkeeping(with_carried(entry, metadata), harms=False, proven_for="")
    return render(entry, for_team=version.stamp)


def read(name: str, document: bytes, files: Files) -> Version:
    """The version in a folder. A file that claims no status is on trial.

    Raises `ConflictError` if git has left conflict markers in it, or else `FormatError`.
    """
    text = decode(document)
    # A lesson on merging may quote such lines, and its file then says how many.
    quoted = re.search(rf"(?m)^ +{_MARKERS}: \W?(\d{{1,6}})", text)
    if _markers(text, files) > int(quoted[1] if quoted else 0):
        raise ConflictError("its folder has conflict markers: resolve them, and sync again")
    entry = parse(document, name, for_team=True)
    metadata = carried(entry)
    # A status holds only for the text that it was given to, since git can merge one person's pin
    # with another's edit.
    is_edited = metadata.get(_STATUS_FOR, "") not in ("", text_digest(entry))
    if is_edited and entry.status is not Status.QUARANTINED:
        entry = attrs.evolve(entry, status=Status.TRIAL)
    entry = with_bookkeeping(entry, harms=metadata.get(_VERDICT) == _HARMS)
    version = travelling(attrs.evolve(entry, name=name), files)
    taken = carried(version.entry)
    foreign = ((k, v) for k, v in metadata.items() if k not in taken and not k.startswith(PREFIX))
    stamp = metadata.get(_STAMP, "")
    leaks = stamp != version.state.content and stamp == over(version, entry, files).state.content
    return attrs.evolve(version, stamp=stamp, foreign=tuple(foreign), leaks=leaks)


def over(version: Version, entry: Entry, files: Files) -> Version:
    """A version as it is to replace this entry and these files, whose credentials it keeps."""
    whole = with_trust(_unmasked_entry(version.entry, entry), trust_of(version.entry))
    private = {name: files[name] for name in files.keys() - public(files).keys()}
    return attrs.evolve(version, entry=whole, files=_unmasked_files(version.files, files) | private)


def as_entry(version: Version) -> Entry:
    """A version as the library stores it."""
    return with_bookkeeping(with_files(version.entry, version.files), synced=True)


def replacing(version: Version, entry: Entry, files: Files) -> tuple[Entry, Files]:
    """A version as the library stores it in the place of this entry and these files."""
    whole = over(version, entry, files)
    # `tidy` redacts synced entries, so a person's own entry that keeps its credentials is not
    # marked as synced.
    keeps_credentials = text_digest(whole.entry) != text_digest(version.entry)
    synced = bookkeeping(entry).synced or not keeps_credentials
    return with_bookkeeping(as_entry(whole), synced=synced), whole.files


def _markers(text: str, files: Files) -> int:
    return sum(len(_MARKER.findall(t)) for t in (text, *(file.text for file in files.values())))


# A sync compares and exchanges redacted copies. Either side may hold the original, such as a script
# with a local database's password, and writing a copy over it must not put a mask in its place.


def _unmasked_entry(copy: Entry, original: Entry) -> Entry:
    """`copy`, with what the original has in the place of each mask."""

    def each(texts: dict[str, str], old: dict[str, str]) -> tuple[tuple[str, str], ...]:
        return tuple((key, unmasked(text, old.get(key, ""))) for key, text in texts.items())

    same = {k: v for k, v in original.fields.items() if redact_field(k, v) == copy.fields.get(k)}
    new = attrs.evolve(
        copy,
        description=unmasked(copy.description, original.description),
        body=unmasked(copy.body, original.body),
        fields={name: same.get(name, value) for name, value in copy.fields.items()},
        _standard=each(standard_keys(copy), standard_keys(original)),
        _metadata=each(carried(copy), carried(original)),
    )
    trigger = unmasked(bookkeeping(copy).trigger, bookkeeping(original).trigger)
    return with_bookkeeping(new, trigger=trigger)


def _unmasked_files(copies: Files, originals: Files) -> Files:
    """The copies, each with its original's very bytes unless someone has edited it."""

    def restored(copy: File, original: File) -> File:
        if copy.data == original.data or not (text := original.text):
            return copy
        # Git may check a file out with either line end.
        if copy.text.replace("\r\n", "\n") == redact(text).replace("\r\n", "\n"):
            return copy._replace(data=original.data)
        new = unmasked(copy.text, text)
        return copy if new == copy.text else copy._replace(data=new.encode())

    gone = [file for name, file in public(originals).items() if name not in copies]

    def with_original(name: str, copy: File) -> File:
        if name in originals:
            return restored(copy, originals[name])
        if MASK.encode() not in copy.data:
            return copy
        # A new file with a mask in it may be one of the missing originals under a new name.
        return next((new for old in gone if (new := restored(copy, old)) != copy), copy)

    return {name: with_original(name, copy) for name, copy in copies.items()}


def masks_a_credential(new: Entry, new_files: Files, old: Entry, old_files: Files) -> bool:
    """Whether the new version has a mask that may stand for a credential of the old one."""
    after, before = (
        "\n".join([entry.description, full_text(entry), *(f.text for f in public(files).values())])
        for entry, files in ((new, new_files), (old, old_files))
    )
    if after.count(MASK) <= before.count(MASK):
        return False
    had, has = (
        Counter(text[slice(*span)] for span in secrets_in(text)) for text in (before, after)
    )
    return bool(had - has)


def unmasked(copy: str, original: str) -> str:
    """Put the original's credentials back in a copy, which may have been edited.

    A mask is recognised by its line or, if that was edited, by the word before it.
    """
    if MASK not in copy or (masked := redact(original)) == original:
        return copy
    if copy == masked:
        return original
    hidden, found = _hidden(original), dict[int, str]()
    for surroundings in (_word_around, lambda before, after: (before, after)):
        ours, theirs = (_grouped(text, surroundings) for text in (masked, copy))
        for key, places in theirs.items():
            values = [hidden[number] for number in ours.get(key, ())]
            if len(values) == len(places) or len(set(values)) == 1:
                found.update(zip(places, values, strict=False))
    first, *rest = copy.split(MASK)
    new = first + "".join(found.get(number, MASK) + text for number, text in enumerate(rest))
    # An edit may have removed what gave a credential away, and the next sync would then send it.
    return new if redact(new) == copy else copy


def _hidden(original: str) -> list[str]:
    """What each mask of the redacted text stands for. The original may have masks of its own."""
    values, position = [], 0
    for start, end in secrets_in(original):
        values += [*[MASK] * original.count(MASK, position, start), original[start:end]]
        position = end
    return values + [MASK] * original.count(MASK, position)


def _grouped(
    text: str, surroundings: Callable[[str, str], Iterable[str]]
) -> dict[tuple[str, ...], list[int]]:
    """The numbers of a text's masks, by what surrounds them."""
    groups = defaultdict(list)
    for number, mask in enumerate(_MASK.finditer(text)):
        before = text[max(0, mask.start() - _CONTEXT) : mask.start()].rpartition("\n")[2]
        after = text[mask.end() : mask.end() + _CONTEXT].partition("\n")[0].rstrip()
        groups[tuple(surroundings(before, after))].append(number)
    return groups


def _word_around(before: str, after: str) -> Iterable[str]:
    """What names the credential and, in a URL, the host to which it is sent."""
    name = "".join(before.split()[-1:]).lstrip("`'\"(<[*")
    return name, *re.findall(r"^@[\w-]+(?:\.[\w-]+)*", after)
