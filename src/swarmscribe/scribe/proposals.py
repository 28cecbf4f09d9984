"""The prompt and the schema that ask agents for lessons, and the proposal that comes back."""

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, time
from types import UnionType
from typing import Any, Union, get_args, get_origin

import attrs

from .._base.text import shorten
from ..candidates.annotations import field_type, is_list, without_none
from ..candidates.model import MAX_TRIGGER, NOT_FOR_AGENTS, Candidate, Field, own_fields
from ..candidates.registry import known_kind
from ..entries.entry import digest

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
    return (
        "\n\n".join([PROPOSAL_PARAGRAPH, "\n".join([_OTHER_KINDS, *lines])])
        if lines
        else PROPOSAL_PARAGRAPH
    )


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
    from ..candidates.converter import choices  # It loads cattrs, which few runs need to start.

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
