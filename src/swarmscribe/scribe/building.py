"""Making a candidate of what a program or an agent proposes."""

from contextlib import suppress
from typing import Any

import attrs

from .._base.failures import describe
from .._base.nodes import Node, Plain, to_node
from .._base.text import spelling
from ..candidates.annotations import field_type, is_list, without_none
from ..candidates.converter import choices, converter, holds_only_text, is_unset
from ..candidates.document import structure
from ..candidates.kinds import Skill
from ..candidates.model import (
    APPROVAL_KEY,
    COMMON_FIELDS,
    REPLACES_KEY,
    Candidate,
    Field,
    UnknownKind,
    own_fields,
    redact_field,
)
from ..candidates.registry import find_kind
from .block import read_tags
from .proposals import Proposal

_Pairs = list[tuple[str, Any]]

_NOT_THE_AGENTS = frozenset(map(spelling, {"kind", *COMMON_FIELDS} - {"_foreign"}))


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
        if name in given and (items := read_tags(given.pop(name)[1])):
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
