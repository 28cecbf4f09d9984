"""Making a candidate of what a program or an agent proposes."""

from contextlib import suppress
from typing import Any

import attrs

from .._base.nodes import Node, Plain, to_node
from .._base.text import spelling
from ..candidates.annotations import field_type, is_list, without_none
from ..candidates.converter import choices, converter, holds_only_text, is_unset
from ..candidates.document import structure
from ..candidates.model import (
    COMMON_FIELDS,
    Candidate,
    Field,
    UnknownKind,
    own_fields,
    redact_field,
)
from ..candidates.registry import find_kind
from .block import read_tags
from .proposals import Proposal

_NOT_THE_AGENTS = frozenset(map(spelling, {"kind", *COMMON_FIELDS} - {"_foreign"}))


def from_proposal(proposal: Proposal, proposed_by: str, wave: int, run_id: str) -> Candidate:
    cls, fields = _kind_and_fields(proposal)
    fields |= {"proposed_by": proposed_by, "wave": wave, "run_id": run_id}
    return cls(trigger=proposal.trigger, body=proposal.body, **fields)


def _kind_and_fields(proposal: Proposal) -> tuple[type[Candidate], dict[str, Any]]:
    """The class of a proposal's kind, and the arguments for its own fields.

    A kind that this process lacks keeps its tag, since the process that curates may have the class.
    """
    given = {
        spelling(key): (key, value)
        for key, value in proposal.fields
        if isinstance(key, str) and spelling(key) not in _NOT_THE_AGENTS and value is not None
    }
    cls = find_kind(proposal.kind)
    fields: dict[str, Any] = {}
    if cls is not None:
        for field in own_fields(cls):
            pair = given.pop(spelling(field.alias), None)
            if pair and (value := _value(cls, field, pair[1])) is not attrs.NOTHING:
                fields[field.alias] = value
    foreign: list[tuple[Node, Node]] = []
    if "tags" in given and (tags := read_tags(given.pop("tags")[1])):
        foreign.append((Plain("tags"), tags))
    if cls is None:
        cls, fields = UnknownKind, {"tag": proposal.kind}
        for key, value in given.values():
            with suppress(TypeError):  # It is no JSON-like data.
                name = key.replace("-", "_")
                foreign.append((Plain(name), to_node(redact_field(name, value))))
    if foreign:
        fields["_foreign"] = tuple(foreign)
    return cls, fields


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
