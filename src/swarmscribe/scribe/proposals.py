"""Asking agents for lessons, and making a candidate of the proposal that comes back."""

import inspect
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from types import UnionType
from typing import Any, Union, get_args, get_origin

import attrs

from .._base.failures import describe
from .._base.frontmatter import Node, Plain, to_node
from .._base.redaction import redact
from .._base.text import digest, lazy, normalise, one_line, shorten, spelling
from ..candidates.document import structure
from ..candidates.fields import (
    choices,
    converter,
    field_type,
    holds_only_text,
    is_list,
    is_unset,
    without_none,
)
from ..candidates.model import (
    APPROVAL_KEY,
    COMMON_FIELDS,
    MAX_TRIGGER,
    NOT_FOR_AGENTS,
    REPLACES_KEY,
    Candidate,
    Field,
    Skill,
    UnknownKind,
    find_kind,
    known_kind,
    own_fields,
    redact_field,
)

DECLINE = r"(?:none|n/?a|nothing|null|no(?:t applicable)?|-+|\.\.\.|…)"
_EMPTY_VALUE = lazy(
    rf"(?i)<(?:[^<>]* [^<>=]*|markdown|text|trigger|body|kind|\.\.\.)>"
    rf"|\[(?:one sentence|markdown)[^\]]*\]"
    rf"|[*_(]*{DECLINE}[.*_)]*|(?:none|n/a) ?[-–—(.][^\n]{{0,200}}|"
)
_MAX_TAGS = 20
PROPOSAL_PARAGRAPH = f"""\
Only if this task gave you a strong signal of a non-obvious workflow or a quirk of this repository \
that would save the next agent time, end your reply with the block below. Otherwise leave it out.
### SKILL CANDIDATE
trigger: <one sentence of at most {MAX_TRIGGER} characters: the situation in which this applies>
body: <markdown: when to apply, steps, caveats>"""
_OTHER_KINDS = (
    "If it is of one of these kinds, put `kind: <its name>` above `trigger:`, and then a line "
    "`<field>: <value>` for each of its fields:"
)
_MAX_DEPTH = 3
"""How deep a schema describes nested classes. A class may contain itself, so there is a limit."""
_FORMATS = {date: "date", datetime: "date-time", time: "time"}
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number"}
_NOT_THE_AGENTS = frozenset(map(spelling, {"kind", *COMMON_FIELDS} - {"_foreign"}))

_Pairs = list[tuple[str, Any]]


@attrs.frozen
class Proposal:
    """A lesson as an agent wrote it, before it is checked and made a candidate."""

    trigger: str
    body: str
    kind: str = "skill"
    fields: tuple[tuple[str, Any], ...] = ()
    """The names and values of the kind's own fields, as the agent gave them."""

    @property
    def key(self) -> str:
        """A short digest, by which a proposal that has been queued already is recognised."""
        return digest(repr(self))


def is_empty(value: str) -> bool:
    """Whether a value is blank, a placeholder from the prompt, or a word that declines."""
    return _EMPTY_VALUE.fullmatch(value.strip()) is not None


# Asking for proposals, in words or with a JSON Schema.


def chosen_kinds(kinds: Iterable[type[Candidate] | str]) -> tuple[type[Candidate], ...]:
    """The classes of these kinds. Raises `ValueError` on one that is not registered."""
    chosen = []
    for kind in [kinds] if isinstance(kinds, str | type) else kinds:
        if not (isinstance(kind, str) or (isinstance(kind, type) and issubclass(kind, Candidate))):
            raise TypeError(f"kinds must be classes of candidates or their tags, not {kind!r:.80}")
        if isinstance(kind, type) and "kind" not in vars(kind):
            raise ValueError(f"{kind.__name__} is not registered: add @candidate_kind")
        chosen.append(known_kind(kind) if isinstance(kind, str) else kind)
    for each in chosen:
        list(_fields(each))  # An annotation that cannot be resolved raises now, not at a task.
    return tuple(dict.fromkeys(chosen))


def proposal_paragraph(kinds: Sequence[type[Candidate]] = ()) -> str:
    """What a prompt says to ask for proposals. `kinds` are offered beside a plain skill."""
    lines = []
    for kind in kinds:
        fields = [
            f"{field.alias} ({_in_words(schema)}{', required' * (field.default is attrs.NOTHING)})"
            for field, schema in _fields(kind)
        ]
        listed = f" Fields: {', '.join(fields)}." if fields else ""
        lines.append(f"- {_summary(kind)}{listed}")
    offer = "\n".join([_OTHER_KINDS, *lines])
    return f"{PROPOSAL_PARAGRAPH}\n\n{offer}" if lines else PROPOSAL_PARAGRAPH


def proposal_schema(kinds: Iterable[type[Candidate] | str] = ()) -> dict[str, Any]:
    """Build the JSON Schema of a structured proposal, for a tool call or for structured output.

    `Scribe.capture` and `Task.finish` accept an answer that follows this schema.

    Args:
        kinds: The kinds to offer in addition to a plain skill, as classes or tags. All their fields
            become optional properties of one object, because model APIs do not accept a choice
            between schemas at the top level.

    Returns:
        A new schema, in which `trigger` and `body` are required.

    Raises:
        TypeError: If an item of `kinds` is neither a subclass of `Candidate` nor a string.
        ValueError: If a kind is not registered.
    """
    schema = _plain_schema()
    if chosen := chosen_kinds(kinds):
        properties = schema["properties"]
        properties["kind"]["enum"] = list(dict.fromkeys(["skill", *(kind.kind for kind in chosen)]))
        properties["kind"]["description"] += "".join(f"\n{_summary(kind)}" for kind in chosen)
        uses: dict[str, list[tuple[str, dict[str, Any]]]] = {}
        for kind in chosen:
            for field, own in _fields(kind):
                need = "Required" if field.default is attrs.NOTHING else "Optional"
                uses.setdefault(field.alias, []).append((f"{need} for the kind {kind.kind}.", own))
        for name, pairs in uses.items():
            shapes = [own for _, own in pairs]
            shape = shapes[0] if shapes.count(shapes[0]) == len(shapes) else {"anyOf": shapes}
            properties[name] = shape | {"description": " ".join(note for note, _ in pairs)}
    return schema


def _summary(kind: type[Candidate]) -> str:
    """The kind's tag, and the first paragraph of its own docstring."""
    about = shorten(inspect.cleandoc(kind.__doc__ or "").partition("\n\n")[0], 300)
    return f"{kind.kind}: {about}" if about else f"{kind.kind}."


def _fields(kind: type[Candidate]) -> Iterator[tuple[Field, dict[str, Any]]]:
    """The fields that an agent may give, each with its JSON Schema."""
    for field in own_fields(kind):
        if not field.metadata.get(NOT_FOR_AGENTS):
            yield field, _schema_of(field_type(kind, field.name))


def _schema_of(annotation: Any, depth: int = 0) -> dict[str, Any]:
    def inner(part: Any) -> dict[str, Any]:
        return _schema_of(part, depth + 1)

    annotation = without_none(annotation)
    origin, parts = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (Union, UnionType):
        return {"anyOf": [inner(part) for part in parts if part is not type(None)]}
    if values := choices(annotation):
        return {"enum": values}
    if is_list(annotation):
        return {"type": "array", "items": inner(parts[0] if parts else str)}
    if origin is tuple:
        return {"type": "array", "items": {"anyOf": [inner(part) for part in parts]}}
    if isinstance(origin, type) and attrs.has(origin) and depth < _MAX_DEPTH:
        fields = [field for field in attrs.fields(origin) if field.init]
        return {
            "type": "object",
            "properties": {field.name: inner(field_type(origin, field.name)) for field in fields},
            "required": [field.name for field in fields if field.default is attrs.NOTHING],
        }
    if isinstance(origin, type) and (issubclass(origin, Mapping) or attrs.has(origin)):
        return {"type": "object"}
    if origin in _FORMATS:
        return {"type": "string", "format": _FORMATS[origin]}
    return {"type": _JSON_TYPES.get(origin, "string")}


def _in_words(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return " or ".join(map(_in_words, schema["anyOf"]))
    if "enum" in schema:
        return " or ".join(map(str, schema["enum"]))
    if schema["type"] == "array":
        return f"list of {_in_words(schema['items'])}, with commas"
    if "properties" in schema:
        return f"JSON object with {', '.join(schema['properties'])}"
    if "format" in schema:
        return f"{schema['format']} in ISO 8601"
    words = {"string": "text", "boolean": "true or false", "object": "JSON object"}
    return str(words.get(schema["type"], schema["type"]))


def _plain_schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "SkillProposal",
        "description": "A non-obvious workflow or repository quirk, for the next agent.",
        "type": "object",
        "properties": {
            "trigger": {
                "type": "string",
                "description": f"When it applies: one sentence of up to {MAX_TRIGGER} characters.",
            },
            "body": {"type": "string", "description": "Markdown: when to apply, steps, caveats."},
            "kind": {"type": "string", "description": "Leave out for a skill."},
            "replaces": {
                "type": "string",
                "description": "Only if a lesson that you were given is wrong: its name.",
            },
        },
        "required": ["trigger", "body"],
        "additionalProperties": False,
    }


# Making a candidate of what an agent proposes.


def from_proposal(proposal: Proposal, proposed_by: str, wave: int, run_id: str) -> Candidate:
    """A candidate that keeps all of the proposal, even if some of its fields cannot be read.

    Such a field goes at the end of the body. If the kind cannot do without it, the lesson becomes a
    plain skill. That waits for a person, since the kind's own rules have not checked it.
    """
    common: dict[str, Any] = {
        "proposed_by": proposed_by,
        "wave": wave,
        "run_id": run_id,
        "trigger": proposal.trigger,
    }
    cls, fields, unread = _kind_and_fields(proposal)
    try:
        return cls(body=_with_lines(proposal.body, unread), **common, **fields)
    except Exception as error:  # A kind's own validators may raise anything.
        why = f"its fields make no valid {proposal.kind}: {describe(error)}"
    given = [pair for pair in proposal.fields if spelling(str(pair[0])) not in _NOT_THE_AGENTS]
    return Skill(body=_with_lines(proposal.body, given), _foreign=((APPROVAL_KEY, why),), **common)


def _with_lines(body: str, fields: _Pairs) -> str:
    lines = "\n".join(f"{name}: {value}" for name, value in fields if value is not None)
    return f"{body}\n\n{lines}" if lines else body


def _kind_and_fields(proposal: Proposal) -> tuple[type[Candidate], dict[str, Any], _Pairs]:
    """The class of a proposal's kind, the arguments for its own fields, and the unreadable fields.

    A kind that this process lacks keeps its tag, since the process that curates may have the class.
    """
    given = {
        spelling(key): (key, value)
        for key, value in proposal.fields
        if isinstance(key, str) and spelling(key) not in _NOT_THE_AGENTS and value is not None
    }
    cls = find_kind(proposal.kind)
    fields: dict[str, Any] = {}
    unread: _Pairs = []
    if cls is not None:
        for field in own_fields(cls):
            if pair := given.pop(spelling(field.alias), None):
                try:
                    if (value := _value(cls, field, pair[1])) is not attrs.NOTHING:
                        fields[field.alias] = value
                except (ValueError, TypeError):
                    unread.append(pair)
    foreign: list[tuple[Node, Node]] = []
    for name in ("tags", REPLACES_KEY):
        if name in given and (items := _read_tags(given.pop(name)[1])):
            foreign.append((Plain(name), items))
    if cls is None:
        cls, fields = UnknownKind, {"tag": proposal.kind}
        for key, value in given.values():
            with suppress(TypeError):  # It is no JSON-like data.
                name = key.replace("-", "_")
                foreign.append((Plain(name), to_node(redact_field(name, value))))
    if foreign:
        fields["_foreign"] = tuple(foreign)
    return cls, fields, unread


def _value(cls: type[Candidate], field: Field, given: object) -> Any:
    """What an agent gave for a field, in the field's type, or `attrs.NOTHING` for its default."""
    if not isinstance(given, str):
        return structure(cls, field, to_node(converter.unstructure(given)))
    annotation = field_type(cls, field.name)
    may_be_empty = without_none(annotation) is not annotation or is_list(annotation)
    if may_be_empty and is_unset(given) and given.lower() not in map(str, choices(annotation)):
        if field.default is not attrs.NOTHING:
            return attrs.NOTHING
        return structure(cls, field, Plain("null"))
    return structure(cls, field, given if holds_only_text(annotation) else Plain(given))


def _read_tags(value: object) -> tuple[str, ...]:
    """Redacted tags from a list, or from text such as `a, b`, `["a", "b"]` or `#a #b`."""
    items = re.split(r"[,;，、]|\s(?=#)|(?<=`)\s+(?=`)", value) if isinstance(value, str) else value
    if not isinstance(items, list | tuple):
        return ()
    texts = (
        normalise(item).strip(" \t[]\"'`*").lstrip("#") for item in items if isinstance(item, str)
    )
    return tuple(one_line(redact(tag), 1000) for tag in texts if not is_empty(tag))[:_MAX_TAGS]
