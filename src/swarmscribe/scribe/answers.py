"""The shapes in which frameworks hand over an agent's answer."""

import copy
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from .._base.text import decode
from ..candidates.model import all_kinds, find_kind, own_fields
from .blocks import split_answer
from .proposals import Proposal, is_empty

_TEXT_BLOCKS = (None, "text", "output_text")
_MAX_JSON = 1_000_000


class Parted(NamedTuple):
    proposals: list[Proposal]
    rest: Any
    """The answer, in its own shape, without the blocks."""


def part(answer: object) -> Parted:
    """Separate an answer from its proposals. Raises `TypeError` if its shape is not known."""
    if answer is None:
        return Parted([], None)
    if isinstance(answer, str):
        if (structured := _from_json(answer)) is not None:
            return Parted(structured, answer)
        return Parted(*split_answer(answer))
    if isinstance(answer, bytes):
        proposals, rest = part(text := decode(answer))
        return Parted(proposals, answer if rest is text else rest.encode())
    if (structured := _structured(answer)) is not None:
        return Parted(structured, answer)
    if isinstance(answer, list | tuple):
        return _part_blocks(answer)
    if text_of(answer) is not None:
        proposals, blocks = _part_blocks([answer])
        return Parted(proposals, blocks[0] if blocks else _with_text(answer, ""))
    raise UnknownShapeError(
        f"an answer is text, a list of content blocks, a proposal or None, not a "
        f"{type(answer).__name__}"
    )


class UnknownShapeError(TypeError):
    pass


def _get(value: object, name: str) -> Any:
    return value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)


def _structured(value: object) -> list[Proposal] | None:
    trigger, body, kind = _get(value, "trigger"), _get(value, "body"), _get(value, "kind")
    if trigger is None or body is None:
        return None
    if not (isinstance(trigger, str) and isinstance(body, str) and isinstance(kind, str | None)):
        raise TypeError("a proposal's trigger, body and kind must be strings")
    if is_empty(trigger) or is_empty(body):
        return []
    if isinstance(value, Mapping):
        fields = tuple(value.items())
    elif callable(dump := getattr(value, "model_dump", None)):  # A pydantic model.
        fields = tuple(dump(mode="json").items())
    else:
        fields = tuple(
            (name, _get(value, name))
            for name in (*_field_names(kind), "replaces")
            if _get(value, name) is not None
        )
    return [Proposal(trigger, body, kind or "skill", fields)]


def _field_names(tag: object) -> list[str]:
    kind = find_kind(tag) if tag and isinstance(tag, str) else None
    return [field.alias for field in own_fields(kind)] if kind else []


def _from_json(text: str) -> list[Proposal] | None:
    """A reply that is nothing but a proposal in JSON, as structured output arrives."""
    if len(text) > _MAX_JSON or not text.lstrip().startswith("{"):
        return None
    try:
        value = json.loads(text)
        # A model that is held to a schema may also fill in the fields of the other kinds.
        extra = value.keys() - {"kind", "trigger", "body", "replaces"}
        if extra and "trigger" in value:
            extra -= {name for kind in all_kinds() for name in _field_names(kind.kind)}
        return None if extra else _structured(value)
    except (ValueError, TypeError, RecursionError):
        return None


def text_of(block: object) -> str | None:
    """A content block's text, or None for reasoning, a tool call or a tool's result."""
    if isinstance(block, str):
        return block
    text = _get(block, "text")
    return text if isinstance(text, str) and _get(block, "type") in _TEXT_BLOCKS else None


def _part_blocks(blocks: list[Any] | tuple[Any, ...]) -> Parted:
    texts = {i: text for i, block in enumerate(blocks) if (text := text_of(block)) is not None}
    whole = "\n".join(texts.values())
    proposals, rest = split_answer(whole)
    for index, block in enumerate(blocks):
        if index not in texts:
            proposals += _structured(block) or []
    if rest is whole:
        return Parted(proposals, blocks)
    # A proposal may span several content blocks. Those before it stay as they are, and the first
    # one that has changed takes all the text that is left.
    kept, position = [], 0
    for index, block in enumerate(blocks):
        if index not in texts:
            kept.append(block)
        elif position < len(rest):
            if rest.startswith(texts[index], position):
                kept.append(block)
                position += len(texts[index]) + 1
            else:
                kept.append(_with_text(block, rest[position:]))
                position = len(rest)
    return Parted(proposals, kept if isinstance(blocks, list) else tuple(kept))


def _with_text(block: object, text: str) -> object:
    if isinstance(block, str):
        return text
    if isinstance(block, Mapping):
        return {**block, "text": text}
    if hasattr(block, "_replace"):
        return block._replace(text=text)
    changed = copy.copy(block)
    object.__setattr__(changed, "text", text)  # Frameworks' blocks are often frozen.
    return changed
