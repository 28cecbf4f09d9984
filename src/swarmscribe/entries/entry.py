"""An entry of the library, and what swarmscribe records about it. All functions here are pure."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

import attrs

from .._base.text import digest, lazy, shorten, spelling
from .recipes import without_counts
from .routines import ROUTINE_TAG

PREFIX = "swarmscribe-"
"""The start of each of our keys under an entry's `metadata`."""
MAX_CURATED_BYTES = 15_360
MAX_ENTRY_BODY_BYTES = 1024 * 1024
MAX_DOCUMENT_BYTES = 6 * MAX_ENTRY_BODY_BYTES
"""The limit for a SKILL.md. It has room for the largest body and frontmatter, even in UTF-16."""
MAX_REFERENCE_BYTES = 16 * 1024 * 1024
MAX_DESCRIPTION = 1024

_MAX_FIELD_SHOWN = 1000


@attrs.frozen(kw_only=True)
class Bookkeeping:
    """The private fields of an entry.

    A "request" is a change to an existing entry, stored in `awaiting/` until a person approves it.
    """

    trigger: str = ""
    """The candidate's trigger, where the description is shorter or in other words."""
    also_for: tuple[str, ...] = ()
    """The triggers of repeats, by which the entry is found too."""
    repeats: tuple[str, ...] = ()
    """The repeats' own texts. Each is a trigger, and then a body whose lines are indented."""
    written: int = 0
    """When it was imported or proposed, in microseconds since 1970. See `succession.written_at`."""
    corroborations: int = 0
    restores: int = 0
    """How often the entry has left quarantine."""
    was: str = ""
    """The status that a quarantined entry gets back, if that is not `trial`."""
    proven_for: str = ""
    """The digest of the text that was proven."""
    speeds_recovery: str = ""
    """The evidence key of the text that was found to speed recovery."""
    favoured: bool = False
    """Whether that text is offered to most tasks while it is still on trial."""
    held: str = ""
    """The evidence key of the text that trials put on hold."""
    patches: str = ""
    """In a request that awaits approval: the digest of the text that it would change."""
    patches_file: str = ""
    """In such a request: the digest of that entry's whole file."""
    is_whole: bool = False
    """In such a request: whether it is a whole entry from a sync, with its own files and status."""
    patched_by: str = ""
    """The candidate from which a curator last changed the text."""
    retires: str = ""
    """In a request to quarantine an entry: the reason."""
    waits: str = ""
    """Why the entry awaits approval, unless the only reason is `require_approval`."""
    replaces: tuple[str, ...] = ()
    """The entries that approving this one retires."""
    replaced_by: str = ""
    """In a retired entry: the one that took its place."""
    folded_into: str = ""
    """In a retired entry: the one that it repeats."""
    needs: tuple[str, ...] = ()
    """The files and targets that the lesson names, and that the repository had at the time."""
    reviewed: str = ""
    """The digest of the text that a person has kept after it was listed for review."""
    imported: str = ""
    """Three digests from its import: of the source's path, of its content, and of the text."""
    part_of: str = ""
    """For a section of an imported journal: the digest of that file's path."""
    fields_in_body: bool = False
    """Whether its kind wrote the body, so that the fields are not listed again after it."""
    host_keys: tuple[str, ...] = ()
    """The keys for a coding client that its file had at the top of the frontmatter."""
    manual_only: bool = False
    """Whether one of its other files says that only a person may invoke the skill."""
    executable: tuple[str, ...] = ()
    """Its files that are executable although they do not begin with `#!`."""
    inert: tuple[str, ...] = ()
    """Its files that are not executable although they begin with `#!`."""
    harms: bool = False
    """In a retired entry: whether a trial or an evaluation is the reason."""
    counted: str = ""
    """In a recipe or a routine: the digest of the text that the counts last gave it."""
    lapsed: bool = False
    """In a retired recipe: whether the counts retired it, and so may bring it back."""
    synced: bool = False
    """Whether its text came from a folder that a team shares."""
    standing: int = 0
    """How often it has become a standing note or ceased to be one, so it stands while this is odd.

    A sync keeps the higher number. Two people who decide alike thus write the same line.
    """
    grounds: str = ""
    """The `Grounds` on which `standing` last changed in this library."""


class Grounds(NamedTuple):
    """When an entry came to stand or ceased to, and the counts behind that."""

    since: int = 0
    """In microseconds since 1970. Only later tasks can reverse the decision."""
    share: int = 0
    """The percentage of tasks that met its error or ran its routine, or 0 if that is not known."""
    calls: int = 0
    """The calls that its error cost such a task."""
    remedy: tuple[str, ...] = ()
    """The words of its text that a command has only if it follows the lesson."""

    def __str__(self) -> str:
        return " ".join(map(str, (self.since, self.share, self.calls, *self.remedy)))

    @classmethod
    def parse(cls, text: str) -> "Grounds":
        found = re.fullmatch(r"(\d{1,20}) (\d{1,3}) (\d{1,9})(.*)", text, re.S)
        if not found:
            return cls()
        return cls(int(found[1]), int(found[2]), int(found[3]), tuple(found[4].split()))


class Status(StrEnum):
    """How far an entry is trusted. Each member equals its name in lower case.

    Attributes:
        TRIAL: The entry has not yet been shown to raise the pass rate. Every promoted candidate
            starts with this status.
        PROVEN: A trial or an evaluation has shown that the entry raises the pass rate.
        TRUSTED: A person imported the entry, pinned it, or put it in the `canon/` folder.
        QUARANTINED: The entry is retired. It is kept, but is in no prompt, search or default
            export.
    """

    TRIAL = "trial"
    PROVEN = "proven"
    TRUSTED = "trusted"
    QUARANTINED = "quarantined"


@attrs.frozen(kw_only=True)
class Entry:
    """A skill in the library, as it was when it was read.

    Attributes:
        name: The entry's name, which is also that of its folder.
        description: When the entry applies. For a promoted candidate, this is usually its trigger.
        body: The lesson itself, in markdown.
        status: How far the entry is trusted.
        version: A number that starts at 1, and goes up when a curator, a review, an import or a
            sync rewrites the entry. Editing the file by hand does not change it.
        kind: The kind of the candidate that the entry was made from, such as `"tool-recipe"`.
        tags: Further words by which a search finds the entry.
        paths: The files, or glob patterns, that the entry is about. It is found by these too.
        required_tools: The tools that an agent must have to be briefed on the entry.
        candidates: The ids of the candidates that proposed, repeated or patched the entry. The
            first and the latest 19 are kept, here and in `agents` and `runs`.
        agents: The agents that proposed those candidates.
        runs: The ids of the runs in which those candidates were proposed.
        fields: The values of the fields that the candidate's kind adds, as JSON-like data.
    """

    name: str
    description: str
    body: str
    status: Status
    version: int = 1
    kind: str = "skill"
    tags: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    required_tools: tuple[str, ...] = ()
    candidates: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    runs: tuple[str, ...] = ()
    fields: Mapping[str, Any] = attrs.field(factory=dict, hash=False)
    _bookkeeping: Bookkeeping = attrs.field(default=Bookkeeping(), repr=False, alias="_bookkeeping")
    # The Agent Skills keys that are kept but not used, and other tools' keys under `metadata`.
    _standard: tuple[tuple[str, str], ...] = attrs.field(default=(), repr=False, alias="_standard")
    _metadata: tuple[tuple[str, str], ...] = attrs.field(default=(), repr=False, alias="_metadata")


# These are functions, because a member of `Entry` would be public for ever.


def bookkeeping(entry: Entry) -> Bookkeeping:
    return entry._bookkeeping


def with_bookkeeping(entry: Entry, **changes: Any) -> Entry:
    return attrs.evolve(entry, _bookkeeping=attrs.evolve(entry._bookkeeping, **changes))


def carried(entry: Entry) -> dict[str, str]:
    """The keys of an entry's file that swarmscribe keeps but does not manage."""
    return dict(entry._metadata)


def with_carried(entry: Entry, keys: Mapping[str, str]) -> Entry:
    return attrs.evolve(entry, _metadata=tuple(keys.items()))


def standard_keys(entry: Entry) -> dict[str, str]:
    """The Agent Skills keys of an entry's file other than its name, description and metadata."""
    return dict(entry._standard)


def _field_text(value: object) -> str:
    """A field's value as one would write it in a sentence."""
    if isinstance(value, list) and not any(isinstance(item, list | dict) for item in value):
        return ", ".join(map(_field_text, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def shown_fields(fields: Mapping[str, Any]) -> dict[str, str]:
    """Each field that has a value, as one line of bounded length."""
    lines = {
        name: shorten(_field_text(value), _MAX_FIELD_SHOWN)
        for name, value in fields.items()
        if value is not None
    }
    return {name: line for name, line in lines.items() if line}


def full_text(entry: Entry) -> str:
    """What an agent reads: the body, and then a line for each field."""
    fields = {} if entry._bookkeeping.fields_in_body else shown_fields(entry.fields)
    lines = "\n".join(f"{name}: {line}" for name, line in fields.items())
    return f"{entry.body}\n\n{lines}" if lines else entry.body


def text_digest(entry: Entry) -> str:
    """A hash of the description, the body and the fields, which are all that an agent reads."""
    fields = [json.dumps(dict(entry.fields), sort_keys=True)] if entry.fields else []
    return digest(entry.description, without_counts(entry.body), *fields)


def evidence_key(entry: Entry) -> str:
    """The key under which trials record an entry's outcomes.

    It changes with the text and each time that the entry leaves quarantine, so a new trial starts.
    """
    restores = entry._bookkeeping.restores
    return text_digest(entry) + (f".{restores}" if restores else "")


def is_held(entry: Entry) -> bool:
    """Whether trials keep this text from agents until a person decides on it."""
    key = entry._bookkeeping.held
    return bool(key) and key == evidence_key(entry) and entry.status is not Status.TRUSTED


def has_outdated_proof(entry: Entry) -> bool:
    """Whether an entry is marked as proven, and its text has been edited since the proof."""
    proven_for = entry._bookkeeping.proven_for
    return entry.status is Status.PROVEN and proven_for not in ("", text_digest(entry))


def speeds_recovery(entry: Entry) -> bool:
    """Whether trials have found that this text gets agents past an error sooner."""
    key = entry._bookkeeping.speeds_recovery
    return bool(key) and key == evidence_key(entry)


def is_routine(entry: Entry) -> bool:
    return ROUTINE_TAG in entry.tags


def stands(entry: Entry) -> bool:
    """Whether the entry is a standing note, which tasks get whatever their wording."""
    return entry._bookkeeping.standing % 2 == 1


def with_standing(entry: Entry, is_standing: bool, grounds: Grounds) -> Entry:
    turns = entry._bookkeeping.standing + (is_standing != stands(entry))
    return with_bookkeeping(entry, standing=turns, grounds=str(grounds))


def restored(entry: Entry, status: Status) -> Entry:
    """An entry as it leaves quarantine."""
    counted = with_bookkeeping(entry, restores=entry._bookkeeping.restores + 1)
    return attrs.evolve(counted, status=status)


# The keys that change how a coding client treats a skill, and that the Agent Skills format lacks.
# An entry keeps them under `metadata`, so that it stays a valid skill. A client reads them only at
# the top of the frontmatter, which is where an export puts them back.

HOOKS = "hooks"
MANUAL_ONLY = "disable-model-invocation"

# Version 0.1 did not note which keys it had moved. These are hardly ever meant as plain metadata.
_UNMISTAKABLE = (MANUAL_ONLY, HOOKS, "user-invocable", "argument-hint")
_ALL = frozenset(
    {*_UNMISTAKABLE, "arguments", "when-to-use", "paths", "disallowed-tools", "shell"}
    | {"model", "effort", "context", "agent", "background"}
    | {"command-dispatch", "command-tool", "command-arg-mode"}
)
_NONE = "none"
_FLAGS = (MANUAL_ONLY, "user-invocable", "background")
_WORDS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


def is_host_key(key: str) -> bool:
    return spelling(key) in _ALL


def to_note(at_the_top: Iterable[str], in_metadata: Iterable[str]) -> tuple[str, ...]:
    """The value of `Bookkeeping.host_keys` for another tool's file that has these keys.

    An empty value means an entry of version 0.1, whose keys are guessed. So where that guess would
    be wrong, the value is a placeholder that names no key.
    """
    if keys := tuple(filter(is_host_key, at_the_top)):
        return keys
    return () if set(in_metadata).isdisjoint(_UNMISTAKABLE) else (_NONE,)


def host_keys(entry: Entry) -> dict[str, str]:
    """Map each host key, as the imported file spelled it, to its key under `metadata`."""
    metadata = carried(entry)
    return {
        name: key
        for name in bookkeeping(entry).host_keys or _UNMISTAKABLE
        for key in (spelling(name), f"top-level-{spelling(name)}")
        if is_host_key(name) and key in metadata
    }


def is_manual(entry: Entry) -> bool:
    """Whether only a person may invoke this skill, so that no agent is offered it."""
    metadata = carried(entry)
    value = metadata.get(f"top-level-{MANUAL_ONLY}", metadata.get(MANUAL_ONLY, ""))
    return bookkeeping(entry).manual_only or as_meant(MANUAL_ONLY, value) is True


def as_meant(key: str, value: object) -> object:
    """A flag as a boolean, in whichever way it was written. Any other value stays as it is."""
    word = str(value).strip("\"' ").lower()
    return _WORDS.get(word, value) if spelling(key) in _FLAGS else value


# The files and targets that a lesson names, and that it needs a checkout to have. A need is a
# file's path from the top of the repository, or `path#target` for a target, such as one of make,
# that the file defines.

_FILE = lazy(r"(?<![\w/:.~$@-])(\./|\$\{?(?!HOME)\w+\}?/)?([\w.@-]++(?:/[\w.@\[\]-]++)*)")
_OPTIONS = r"(?: (?:-[Cfjw]|--(?:prefix|filter|cwd|dir|workspace)) [^\s-]\S*| -\S+| \w+=\S+)*"
_NAMES = r"((?: [\w][\w:./-]*){1,4})"
# After these words, "make" is the English verb, and not the program.
_NO_VERB = "".join(
    rf"(?<!\b{word} )" for word in ("to", "will", "can", "should", "must", "that", "they", "not")
)
_A_COMMAND = r"(?m)(?:^|`|&& )"
"""What comes before a program whose name is also an ordinary word."""
_CALLS = {
    r"(?:GNUm|M|m)akefile|.*\.mk": lazy(rf"{_NO_VERB}\bmake{_OPTIONS}{_NAMES}"),
    r"package\.json": lazy(
        rf"\b(?:npm|pnpm|yarn|bun){_OPTIONS}(?: run(?:-script)?{_OPTIONS})?( \w[\w:./-]*)"
    ),
    r"composer\.json": lazy(rf"\bcomposer{_OPTIONS}(?: run(?:-script)?)?( \w[\w:.-]*)"),
    r"noxfile\.py": lazy(rf"\bnox(?: -\S+)*? (?:-[rR]?[se]|--sessions?)=?{_NAMES}"),
    r"\.?[Jj]ustfile": lazy(rf"{_A_COMMAND}just( \w[\w:-]*)"),
    r"[Tt]askfile\.ya?ml": lazy(rf"{_A_COMMAND}task( \w[\w:-]*)"),
    r"\.?mise\.toml": lazy(r"\bmise run( \w[\w:-]*)"),
}
_PYTHON = lazy(r"-[23]\.\d+$")
"""nox adds a session's Python to its name."""
_RULE = lazy(r"(?m)^([^\s:#=][^:#=\n]*)::?(?!:?=)")
_TASK = lazy(r"""(?m)^[ \t]*+(?:\[tasks\.)?["']?(\w[\w:-]*)["']?(?:\]|:(?!\S)| ?=)""")
_SESSION = lazy(r"(?m)^(?:async )?def (\w+)\(|\bname=[\"']([\w.-]+)")


def named_files(text: str) -> set[str]:
    """Every word that may be a file's name or path."""
    words = ((top, word.rstrip(".")) for top, word in _FILE.findall(text.replace("\\", "/")))
    return {word for top, word in words if top or re.search("[./]|file$", word)}


def named_targets(text: str) -> Iterator[tuple[str, str]]:
    """Pairs of a pattern for the files that could define a target, and that target's name."""
    for files, call in _CALLS.items():
        for names in call.findall(text):
            yield from ((files, _PYTHON.sub("", name.rstrip(".:"))) for name in names.split())


def targets_in(path: str, text: str) -> set[str]:
    """The targets that one of the files in `_CALLS` defines."""
    if path.endswith(".json"):
        try:
            return set(json.loads(text)["scripts"])
        except (ValueError, LookupError, TypeError, RecursionError):
            return set()
    if path.endswith(".py"):
        return {function or name for function, name in _SESSION.findall(text)}
    if path.endswith((".toml", ".yml", ".yaml")):
        return set(_TASK.findall(text))
    return {name.lstrip("@") for names in _RULE.findall(text) for name in names.split()} - {
        ".PHONY"
    }


def needs_of(entry: Entry) -> tuple[str, ...]:
    """An entry's needs, less those that a person has since edited out of its text."""
    if not (noted := bookkeeping(entry).needs):
        return ()
    text = f"{entry.description}\n{bookkeeping(entry).trigger}\n{entry.body[:MAX_CURATED_BYTES]}"
    files, targets = named_files(text), {name for _, name in named_targets(text)}

    def is_named(need: str) -> bool:
        path, _, target = need.partition("#")
        return target in targets if target else any(f"/{path}".endswith(f"/{f}") for f in files)

    return tuple(filter(is_named, noted))


def in_words(need: str) -> str:
    path, _, target = need.partition("#")
    return f"the target {target} of {path}" if target else path
