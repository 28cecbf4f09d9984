"""The base class `Candidate`, its built-in kinds, and the registry of kinds."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from enum import Enum
from functools import cache, wraps
from pathlib import PurePath
from typing import Any, ClassVar, Protocol, TypeVar

import attrs
from attrs.validators import instance_of, optional

from .._base import arguments
from .._base.failures import describe
from .._base.frontmatter import Plain
from .._base.markdown import code_languages
from .._base.redaction import redact, redact_cut, redact_named
from .._base.reporting import log
from .._base.text import encodable, normalise, one_line, spelling

MAX_TRIGGER = 120
MAX_WHOLE_TRIGGER = 2_000
SCANNED_CHARACTERS = 100_000
"""Only this much of a trigger or a body is searched for credentials, since the rest is cut."""
_WHOLE_TRIGGER_KEY = Plain("trigger_in_full")
"""The key under which a trigger that was cut is kept as it was given."""
APPROVAL_KEY = Plain("needs_approval")
"""The key under which a candidate says why a person must approve it."""
REPLACES_KEY = Plain("replaces")
"""The key under which a candidate names the entries that it corrects."""
ALSO_KEY = Plain("also_for")
"""The key under which a learned recipe has the triggers for the other lines of its error."""
FOLLOWS_KEY = Plain("follows")
"""The key that marks a recipe as an update. It holds a digest of each way of the one before."""
GONE_KEY = Plain("gone")
"""The key for the digests of those earlier ways that the counts no longer support."""
LEARNED_TAG = "learned-fix"
"""The tag of a recipe that was learned from tool calls, and that no agent wrote."""
# Together these keep any candidate's frontmatter within what `loads` accepts.
_MAX_FIELD_CHARACTERS = 80_000
_MAX_FIELD_VALUES = 2_000
_MAX_FIELD_DEPTH = 16

NOT_FOR_AGENTS = "swarmscribe.not_for_agents"
"""The key of a field's metadata that keeps it out of the request for proposals."""

AGREE = "swarmscribe.agree"
"""The metadata key for a function that tells whether two values of a field mean the same."""

_LOADS_AS_TUPLE = re.compile(r"[\w.]*\b(?:[Tt]uple|Sequence)\b")


def _string(value: str, name: str) -> str:
    return normalise(arguments.text(name, value))


# Named functions, because type checkers take an argument's type from its converter.
def _proposed_by(value: str) -> str:
    return _string(value, "proposed_by")


def _trigger(value: str) -> str:
    return one_line(_string(value, "trigger"), SCANNED_CHARACTERS)  # `Candidate` cuts it further.


def _tag(value: str) -> str:
    return one_line(_string(value, "kind"), MAX_TRIGGER)


def _body(value: str) -> str:
    return _string(value, "body")


def _run_id(value: str) -> str:
    return _string(value, "run_id")


def _status(value: str) -> str:
    return _string(value, "status")


def as_wave(value: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"wave must be an int, not {type(value).__name__}")
    if abs(value) >= 10**100:
        raise ValueError("wave must have at most 100 digits")
    return int(value)


def _utc(value: datetime) -> datetime:
    if not isinstance(value, datetime):
        raise TypeError(f"created_at must be a datetime, not {type(value).__name__}")
    try:
        return value.astimezone(UTC)
    except (OverflowError, ValueError) as error:
        raise ValueError(f"created_at {value} is out of range in UTC") from error


@attrs.frozen(kw_only=True)
class Candidate:
    """A lesson that an agent has proposed, and that curation has not yet decided on.

    This is the base class of all kinds. Build a `Skill`, a `ToolRecipe` or a `Heuristic`, or add
    your own kind with `candidate_kind`. A candidate is frozen, and takes only keyword arguments.

    In the fields below, the constructor turns line ends into LF and lone surrogates into U+FFFD.
    Curation calls `Candidate.holds_a_lesson`, `Candidate.why_refused` and `Candidate.entry_body`,
    which a kind may override. If one of them raises, the candidate is set aside, and `Library.undo`
    queues it again.

    Attributes:
        proposed_by: The name of the agent or person that the lesson comes from.
        trigger: When the lesson applies, such as an error message. It is made one line, and cut
            between words to at most 120 characters. The scribe still stores up to 2,000 characters
            of a longer trigger, and they are searched.
        body: What to do, as markdown.
        wave: The wave in which the lesson was proposed.
        run_id: The id of the run in which it was proposed. It is empty if there was none.
        status: A label that is stored in the candidate's file. Curation does not act on it.
        created_at: When the candidate was made, which by default is now. It is converted to UTC,
            and a naive time is taken as local, as elsewhere in Python.

    Raises:
        TypeError: If a field has the wrong type, or the class is not a registered kind.
        ValueError: If a value is out of range, or the fields other than the body are too large.
    """

    kind: ClassVar[str]
    """The tag of the candidate's kind, such as `skill`. `candidate_kind` sets it."""

    proposed_by: str = attrs.field(converter=_proposed_by)
    trigger: str = attrs.field(converter=_trigger)
    body: str = attrs.field(converter=_body)
    wave: int = attrs.field(default=0, converter=as_wave)
    run_id: str = attrs.field(default="", converter=_run_id)
    status: str = attrs.field(default="new", converter=_status)
    created_at: datetime = attrs.field(factory=lambda: datetime.now(UTC), converter=_utc)
    # Keys that the file had and the kind does not, carried so that `dumps` gives them back.
    _foreign: tuple[tuple[Any, Any], ...] = attrs.field(default=(), repr=False, alias="_foreign")

    def __attrs_post_init__(self) -> None:
        if type(self) not in _registered:
            raise TypeError(
                f"{type(self).__name__} is not a kind of candidate: build a Skill, ToolRecipe or "
                "Heuristic, or put @candidate_kind on the class, above @attrs.frozen"
            )
        if len(whole := self.trigger) > MAX_TRIGGER:
            others = without_whole_trigger(self)
            object.__setattr__(self, "trigger", cut_trigger(whole))
            object.__setattr__(self, "_foreign", (*others, (_WHOLE_TRIGGER_KEY, whole)))
        sizes = [len(self.proposed_by), len(self.run_id), len(self.status)]

        def measured(text: str, _: str) -> str:
            sizes.append(len(text))
            return encodable(text)

        for field in own_fields(type(self)):
            value = getattr(self, field.name)
            value = _map_strings(value, measured, field.name, on_other=sizes.append)
            if isinstance(value, list) and _LOADS_AS_TUPLE.match(str(field.type)):
                value = tuple(value)
            object.__setattr__(self, field.name, value)
        if sum(sizes) > _MAX_FIELD_CHARACTERS or len(sizes) > _MAX_FIELD_VALUES:
            raise ValueError(
                f"the fields beside the body may hold {_MAX_FIELD_CHARACTERS:,} characters in "
                f"{_MAX_FIELD_VALUES:,} values; put long text in the body"
            )

    def holds_a_lesson(self) -> bool:
        """Tell curation whether this candidate is a lesson, or only a record.

        Override this for a kind that should not always become an entry, as `Heuristic` does.

        Returns:
            False to have the candidate archived. The default is True.
        """
        return True

    def why_refused(self) -> str | None:
        """Tell curation whether it must reject this candidate, and why.

        Override this to enforce a kind's own rules, as `ToolRecipe` does.

        Returns:
            The reason for the rejection, which goes into the ledger. The default is None, which
            leaves the decision to the rest of curation.
        """
        return None

    def entry_body(self) -> str:
        """Write the body of the entry that this candidate becomes.

        By default, agents read the body and then a line for each of the kind's own fields. If you
        override this, no such lines are added, so include the fields that agents need.

        Returns:
            The entry's body, as markdown. The default is the candidate's `body`.
        """
        return self.body


def cut_trigger(trigger: str) -> str:
    """Shorten a trigger between words, or at the limit if that would leave too little of it."""
    if len(trigger) <= MAX_TRIGGER:
        return trigger
    words = trigger[: MAX_TRIGGER + 1].rpartition(" ")[0]
    return words if len(words) >= MAX_TRIGGER // 3 else trigger[:MAX_TRIGGER].rstrip()


def whole_trigger(candidate: Candidate) -> str:
    """A candidate's trigger as it was given, unless someone has changed the trigger since."""
    for key, value in candidate._foreign:
        if key == _WHOLE_TRIGGER_KEY and isinstance(value, str):
            whole = one_line(value, SCANNED_CHARACTERS)
            if len(whole) > MAX_TRIGGER and cut_trigger(whole) == candidate.trigger:
                return whole
    return candidate.trigger


def redacted_trigger(candidate: Candidate) -> str:
    """A candidate's whole trigger without credentials. Cut it only after this."""
    whole = whole_trigger(candidate)
    return redact(whole) if len(whole) < SCANNED_CHARACTERS - 1 else redact_cut(whole)


def foreign_keys(candidate: Candidate) -> tuple[tuple[Any, Any], ...]:
    """The keys that a candidate's file has and its kind lacks, with their values."""
    return candidate._foreign


def without_whole_trigger(candidate: Candidate) -> tuple[tuple[Any, Any], ...]:
    """A candidate's extra keys and their values, apart from the whole trigger."""
    return tuple(pair for pair in candidate._foreign if pair[0] != _WHOLE_TRIGGER_KEY)


COMMON_FIELDS = frozenset(field.name for field in attrs.fields(Candidate))


class Field(Protocol):
    """An `attrs.Attribute` of a finished class, whose alias is never None."""

    name: str
    alias: str
    default: Any
    validator: Any
    type: Any
    metadata: Mapping[str, Any]


def own_fields(kind: type[Candidate]) -> tuple[Field, ...]:
    """The fields that a kind adds and that its constructor takes."""
    if kind in _registered:
        return _registered[kind]
    return tuple(f for f in attrs.fields(kind) if f.name not in COMMON_FIELDS and f.init)


def _map_strings(
    value: Any,
    change: Callable[[str, str], str],
    name: str,
    *,
    on_other: Callable[[int], None] = lambda size: None,
    depth: int = 0,
) -> Any:
    """`value` with each string or path in it replaced by `change(text, its name or key)`.

    `on_other` is called with 1 for every other part, so that the caller can count the values.
    """
    if isinstance(value, str) and not isinstance(value, Enum):
        return change(str.__str__(value), name)
    if depth > _MAX_FIELD_DEPTH:
        raise ValueError(f"a field may be nested {_MAX_FIELD_DEPTH} deep")
    if isinstance(value, PurePath):
        return type(value)(change(str(value), name))
    on_other(1)

    def within(part: Any, under: object = name) -> Any:
        return _map_strings(part, change, str(under), on_other=on_other, depth=depth + 1)

    if type(value) in (tuple, list, set, frozenset):
        return type(value)(within(item) for item in value)
    if type(value) is dict:
        return {within(key, ""): within(item, key) for key, item in value.items()}
    if attrs.has(type(value)):
        old = {f.alias: getattr(value, f.name) for f in attrs.fields(type(value)) if f.init}
        new = {alias: within(part, alias) for alias, part in old.items()}
        return value if new == old else type(value)(**new)
    return value


def redact_field(name: str, value: Any) -> Any:
    """A field's value without credentials, also those that only their name or key gives away."""
    return _map_strings(value, redact_named, name)


@attrs.frozen(kw_only=True)
class UnknownKind(Candidate):
    """A candidate of a kind that this process has no class for."""

    tag: str = attrs.field(converter=_tag)

    @property
    def kind(self) -> str:  # type: ignore[override]
        return self.tag


# The registry of kinds.

K = TypeVar("K", bound=Candidate)

_kinds: dict[str, type[Candidate]] = {}
"""The class that each tag stands for."""
_registered: dict[type[Candidate], tuple[Field, ...]] = {}
"""Each kind, with its own fields. No other class can be loaded, so none may be built."""
_registered[UnknownKind] = own_fields(UnknownKind)


def candidate_kind(tag: str) -> Callable[[type[K]], type[K]]:
    """Make a class decorator that registers a subclass of `Candidate` as a new kind.

    Put it above `@attrs.frozen(kw_only=True)`. A class that is not yet an attrs class is made a
    frozen, keyword-only one, but type checkers then do not see its fields. If a run offers the
    kind, the first paragraph of the class's docstring describes it to agents.

    Args:
        tag: The kind's name in files and prompts. It starts with a letter, and has up to 64
            lower-case letters, digits, hyphens and underscores.

    Returns:
        The decorator, which sets the class's `kind` to `tag`.

    Raises:
        TypeError: If `tag` is not a string. The decorator raises it if the class is not a subclass
            of `Candidate`, or has a field named `kind`.
        ValueError: If `tag` is not valid. The decorator raises it if another class has the tag, or
            the class already has another tag.
    """
    if not isinstance(tag, str):
        raise TypeError('candidate_kind takes the tag: write @candidate_kind("my-kind")')
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,63}", tag):
        raise ValueError(
            f"{tag!r} is not a valid kind: use up to 64 lower-case letters, digits, '-' and '_', "
            "starting with a letter"
        )

    def register(cls: type[K]) -> type[K]:
        if not (isinstance(cls, type) and issubclass(cls, Candidate)) or cls is Candidate:
            raise TypeError(f"kind {tag!r} must be a subclass of swarmscribe.Candidate")
        if cls in _registered and cls.kind != tag:
            raise ValueError(f"{cls.__name__} is already the kind {cls.kind!r}")
        if "__attrs_attrs__" not in vars(cls):
            cls = attrs.frozen(kw_only=True)(cls)
        if any(spelling(field.alias) == "kind" for field in own_fields(cls)):
            raise TypeError(f"{cls.__name__} cannot have a field named 'kind'")
        taken = _kinds.get(spelling(tag))
        # The same class again is a module reloaded or a notebook cell run twice.
        if taken is not None and _full_name(taken) != _full_name(cls):
            raise ValueError(f"kind {tag!r} is already {_full_name(taken)}; choose another tag")
        _keep_normalising(cls)
        cls.kind = tag
        _registered[cls] = own_fields(cls)
        _kinds[spelling(tag)] = cls
        return cls

    return register


def find_kind(tag: str) -> type[Candidate] | None:
    """The class of a tag in any spelling, or None if this process has none."""
    if spelling(tag) not in _kinds:
        _load_entry_points()
    return _kinds.get(spelling(tag))


def known_kind(tag: object) -> type[Candidate]:
    """The class of a tag. Raises `ValueError`, naming the kinds that there are, if it has none."""
    if (cls := find_kind(tag) if isinstance(tag, str) else None) is None:
        known = ", ".join(other.kind for other in all_kinds())
        raise ValueError(f"{tag!r:.80} is not a kind; the kinds are {known}")
    return cls


def all_kinds() -> tuple[type[Candidate], ...]:
    _load_entry_points()
    return tuple(_kinds[tag] for tag in sorted(_kinds))


def _full_name(cls: type) -> str:
    # multiprocessing imports a script a second time, under this name.
    return f"{cls.__module__.replace('__mp_main__', '__main__')}.{cls.__qualname__}"


def _keep_normalising(cls: type[Candidate]) -> None:
    """Run the base class's checks even if the kind's own post-init hook does not call them."""
    own = cls.__attrs_post_init__
    if own is Candidate.__attrs_post_init__:
        return

    @wraps(own)
    def both(self: Candidate) -> None:
        own(self)
        Candidate.__attrs_post_init__(self)

    cls.__attrs_post_init__ = both  # type: ignore[method-assign]


@cache
def _load_entry_points() -> None:
    from importlib.metadata import entry_points  # It would slow the start of the hook.

    for entry_point in entry_points(group="swarmscribe.kinds"):
        try:
            entry_point.load()
        except Exception as error:
            log.warning("could not load the kind %s: %s", entry_point.value, describe(error))


# The built-in kinds.

_SAME_LANGUAGE = (
    {"sh", "bash", "shell", "zsh", "console"},
    {"python", "py", "python3"},
    {"javascript", "js", "node"},
    {"typescript", "ts"},
    {"powershell", "pwsh", "ps1"},
    {"yaml", "yml"},
)
# claude-overnight queues this after each wave, with no mark to tell it from a lesson.
_OVERNIGHT_SUMMARY = r"(wave-\d+ \S+)\n(?:# \1\s+)?wave \d+: \S+, \d+ files? changed\.?"


def _one_or_several(value: str | Sequence[str] | None) -> str | tuple[str, ...] | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, Sequence) and all(isinstance(item, str) for item in value):
        return tuple(value)
    raise TypeError("tested_with must be a str, a sequence of them, or None")


def _same_fence(one: object, other: object) -> bool:
    """Any two values of `language` agree, since the fence in the body tells the language."""
    return True


def _same_versions(one: object, other: object) -> bool:
    """A recipe that does not say what it was tested with agrees with any that does."""
    words = [set(re.findall(r"\w[\w.+-]*", str(value or "").lower())) for value in (one, other)]
    return not all(words) or words[0] == words[1]


@candidate_kind("skill")
@attrs.frozen(kw_only=True)
class Skill(Candidate):
    """A workflow: when to apply it, its steps and its caveats.

    This is the default kind. Its tag is `skill`, and it has only the fields of `Candidate`.
    """


@candidate_kind("tool-recipe")
@attrs.frozen(kw_only=True)
class ToolRecipe(Candidate):
    """A command or script, as one fenced block in the body.

    Its tag is `tool-recipe`. It has the fields of `Candidate`, and those below.

    Attributes:
        language: The script's language, such as `sh`. If it is set, only fenced blocks of that
            language count as the script. Common aliases, such as `sh` and `bash`, are one language.
        tested_with: The tools or versions with which the script is known to work, as one string or
            several.
    """

    language: str | None = attrs.field(
        default=None, validator=optional(instance_of(str)), metadata={AGREE: _same_fence}
    )
    tested_with: str | tuple[str, ...] | None = attrs.field(
        default=None, converter=_one_or_several, metadata={AGREE: _same_versions}
    )

    def why_refused(self) -> str | None:
        """Refuse a recipe unless its body has exactly one fenced block in its language.

        Returns:
            The reason for the rejection, or None if the body has exactly one such block.
        """
        wanted = (self.language or "").strip().lower()
        names = next((group for group in _SAME_LANGUAGE if wanted in group), {wanted})
        count = sum(not wanted or language in names for language in code_languages(self.body))
        # A learned recipe has a block for each way past its error.
        if count == 1 or any(key == "tags" and LEARNED_TAG in str(v) for key, v in self._foreign):
            return None
        of = wanted and f" of {wanted}"
        return f"a recipe needs exactly one fenced block{of}, and this has {count}"


@candidate_kind("heuristic")
@attrs.frozen(kw_only=True)
class Heuristic(Candidate):
    """A rule of thumb or, with `provenance`, the record of what a wave did.

    Its tag is `heuristic`. It has the fields of `Candidate`, and the one below.

    Attributes:
        provenance: Whether this is a wave's summary, such as `Run.end_wave` queues. Curation
            archives a summary, so no agent gets it. Agents are not asked for this field.
    """

    provenance: bool = attrs.field(
        default=False, validator=instance_of(bool), metadata={NOT_FOR_AGENTS: True}
    )

    def holds_a_lesson(self) -> bool:
        """Tell curation whether this is a rule of thumb, and not a wave's summary.

        Returns:
            False if `provenance` is set, or if the text has the form of the summary that
            claude-overnight queues after each wave.
        """
        is_summary = re.fullmatch(_OVERNIGHT_SUMMARY, f"{self.trigger}\n{self.body.strip()}")
        return not (self.provenance or is_summary)
