"""Making a candidate of what a program or an agent proposes."""

import json
from contextlib import suppress
from typing import Any

from .._base.nodes import Node, Plain, to_node
from .._base.redaction import redact
from .._base.text import spelling
from ..candidates.converter import converter, field_type, without_none
from ..candidates.document import structure
from ..candidates.model import COMMON_FIELDS, Candidate, UnknownKind, own_fields
from ..candidates.registry import find_kind
from .block import read_tags
from .proposals import Proposal

_NOT_THE_AGENTS = frozenset(map(spelling, {"kind", *COMMON_FIELDS}))


def from_proposal(proposal: Proposal, proposed_by: str, wave: int, run_id: str) -> Candidate:
    cls, fields = _kind_and_fields(proposal)
    fields |= {"proposed_by": proposed_by, "wave": wave, "run_id": run_id}
    return cls(trigger=proposal.trigger, body=proposal.body, **fields)


def _node(value: object, annotation: Any) -> Node:
    if not isinstance(value, Plain):
        return to_node(converter.unstructure(value))
    if value.startswith(("{", "[")) and without_none(annotation) not in (str, Any):
        # In a block of text, JSON is how an object or an exact list is given.
        with suppress(ValueError, RecursionError):
            return to_node(json.loads(value))
    return value


def _kind_and_fields(proposal: Proposal) -> tuple[type[Candidate], dict[str, Any]]:
    """A kind that this process lacks is kept under its tag: a curator's process may have it."""
    given = {
        spelling(key): (key, Plain(value) if isinstance(value, str) else value)
        for key, value in proposal.fields
        if isinstance(key, str) and spelling(key) not in _NOT_THE_AGENTS
    }
    cls = find_kind(proposal.kind)
    fields: dict[str, Any] = {}
    if cls is not None:
        for field in own_fields(cls):
            if (pair := given.pop(spelling(field.alias), None)) is not None and pair[1] is not None:
                fields[field.alias] = structure(
                    cls, field, _node(pair[1], field_type(cls, field.name))
                )
    foreign: list[tuple[Node, Node]] = []
    if "tags" in given and (tags := read_tags(given.pop("tags")[1])):
        foreign.append((Plain("tags"), tuple(map(redact, tags))))
    if cls is None:
        cls, fields = UnknownKind, {"tag": proposal.kind}
        foreign += [
            (Plain(key.replace("-", "_")), redact(value))
            for key, value in given.values()
            if isinstance(value, str)
        ]
    if foreign:
        fields["_foreign"] = tuple(foreign)
    return cls, fields
