"""A candidate as a markdown document."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC
from typing import Any

import attrs

from .._base import frontmatter
from .._base.failures import FormatError, describe
from .._base.frontmatter import Node, Pairs, Plain, is_null, to_data, to_node
from .._base.redaction import redact
from .._base.text import spelling
from .fields import converter, field_type, holds_only_text, is_unset, respelled
from .model import Candidate, Field, UnknownKind, find_kind, own_fields

_COMMON_KEYS = ("proposed_by", "wave", "run_id", "trigger", "status", "created_at")


def dumps(candidate: Candidate) -> str:
    """Turn a candidate into the markdown document that the queue stores.

    Nothing is redacted or cut here. `Scribe.write` does that.

    Args:
        candidate: A candidate of any kind.

    Returns:
        YAML frontmatter with the fields, followed by the body. `loads` reads it back.

    Raises:
        TypeError: If `candidate` is not a `Candidate`.
    """
    if not isinstance(candidate, Candidate):
        raise TypeError(f"expected a Candidate, not {type(candidate).__name__}")
    return frontmatter.join(frontmatter.dump(_frontmatter(candidate)), candidate.body)


def loads(text: str) -> Candidate:
    """Read a candidate from a markdown document, such as a file of the queue.

    A kind or a key that this process does not know is kept, and `dumps` writes it back.

    Args:
        text: The document, with YAML frontmatter as `dumps` writes it.

    Returns:
        An instance of the kind that the document names. If this process has no class for it, the
        result is a `Candidate` with that `kind`.

    Raises:
        FormatError: If the text holds no valid candidate. The message names the cause.
        TypeError: If `text` is not a string.
    """
    if not isinstance(text, str):
        raise TypeError(f"expected a str, not {type(text).__name__}")
    fields, rest = frontmatter.split(text)
    if fields is None:
        raise FormatError("there is no frontmatter: a candidate starts with a line of '---'")
    pairs = list(fields.items)
    tag = _take(pairs, "kind")
    if not isinstance(tag, str) or is_null(tag) or not tag.strip():
        raise FormatError("the frontmatter has no 'kind': add one, such as kind: skill")
    kind = find_kind(tag) or UnknownKind
    arguments: dict[str, Any] = {"tag": tag} if kind is UnknownKind else {}
    wanted = [getattr(attrs.fields(kind), key) for key in _COMMON_KEYS]
    for field in (*wanted, *_stored_fields(kind)):
        node = _take(pairs, field.alias)
        if node is not None and not (is_null(node) and field.name in _COMMON_KEYS):
            if (value := structure(kind, field, node)) is not attrs.NOTHING:
                arguments[field.alias] = value
        elif field.default is attrs.NOTHING:
            raise FormatError(f"the frontmatter has no {field.alias!r}, which a {tag} needs")
    if (moment := arguments.get("created_at")) and not moment.tzinfo:
        arguments["created_at"] = moment.replace(tzinfo=UTC)
    try:
        body = rest.removeprefix("\n").removesuffix("\n")
        return kind(**arguments, body=body, _foreign=tuple(pairs))
    except Exception as error:  # A kind's own converters may raise anything.
        raise FormatError(f"this is not a valid {tag}: {describe(error)}") from error


def as_dict(candidate: Candidate) -> dict[str, Any]:
    """All that a candidate's document holds, as JSON-like data."""
    return {**to_data(_frontmatter(candidate)), "body": candidate.body}


def field_data(candidate: Candidate) -> dict[str, Any]:
    """The values of the kind's own fields that the document holds, as JSON-like data."""
    data: dict[str, Any] = to_data(Pairs(tuple(_own_pairs(candidate))))
    return data


def structure(kind: type[Candidate], field: Field, node: Node) -> Any:
    """The value that `node` gives one of a kind's fields, or `attrs.NOTHING` for its default."""
    annotation = field_type(kind, field.name)
    data = to_data(node, as_text=holds_only_text(annotation))
    try:
        return converter.structure(data, annotation)
    except Exception as error:
        with suppress(Exception):
            return converter.structure(respelled(data, annotation), annotation)
        if is_unset(data) and field.default is not attrs.NOTHING:
            return attrs.NOTHING
        raise FormatError(
            f"{field.alias!r} cannot be {redact(repr(data)):.80}: {describe(error)}"
        ) from error


def _frontmatter(candidate: Candidate) -> Pairs:
    common = (
        (Plain(key), to_node(converter.unstructure(getattr(candidate, key))))
        for key in ("kind", *_COMMON_KEYS)
    )
    return Pairs((*common, *_own_pairs(candidate), *candidate._foreign))


def _own_pairs(candidate: Candidate) -> Iterator[tuple[Node, Node]]:
    for field in _stored_fields(type(candidate)):
        value = getattr(candidate, field.name)
        # Any other default is written, so that changing it later cannot change what was stored.
        if value not in (None, False, "", ()) or value is not field.default:
            yield Plain(field.alias), to_node(converter.unstructure(value))


def _stored_fields(kind: type[Candidate]) -> tuple[Field, ...]:
    return () if kind is UnknownKind else own_fields(kind)


def _take(pairs: list[tuple[Node, Node]], name: str) -> Node | None:
    """Remove the key `name`, in any spelling, and give its value."""
    found = [i for i, (key, _) in enumerate(pairs) if key == name] or [
        i
        for i, (key, _) in enumerate(pairs)
        if isinstance(key, str) and spelling(key) == spelling(name)
    ]
    if len(found) > 1:
        raise FormatError(f"the frontmatter has {name!r} more than once: keep one")
    return pairs.pop(found[0])[1] if found else None
