"""Writing an entry as a valid SKILL.md, and reading the looser forms that others save."""

import json
import re
from typing import Any

import attrs
import cattrs
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from .._base import frontmatter
from .._base.failures import FormatError
from .._base.frontmatter import Node, Pairs, Plain, to_data, to_node
from .._base.markdown import first_paragraph, title
from .._base.text import decode, encodable, normalise, one_line, shorten, spelling
from .entry import (
    MAX_DESCRIPTION,
    MAX_ENTRY_BODY_BYTES,
    PREFIX,
    Bookkeeping,
    Entry,
    Status,
    as_meant,
    host_keys,
    is_host_key,
    to_note,
)

# Each of our list fields, with the keys that other tools use for the same thing.
_LISTS = {
    "tags": ("tags", "triggers", "keywords"),
    "paths": ("paths", "globs", "applyto", "apply-to", "filematchpattern"),
    "required-tools": ("required-tools", "requires-tools"),
    "candidates": (),
    "agents": (),
    "runs": (),
}
_STANDARD = ("license", "compatibility", "allowed-tools")
_FIELD = f"{PREFIX}field-"
_BOOKKEEPING = {name: PREFIX + spelling(name) for name in attrs.fields_dict(Bookkeeping)}
"""The key under `metadata` for each field of the bookkeeping."""
_BOOKKEEPING["imported"] = f"{PREFIX}import"
_MAX_COMPATIBILITY = 500
_SIMPLE_KEY = re.compile(r"[a-z]+(?:[-_][a-z]+)+|[a-z]{6,}")
_ITEM = re.compile(r"(?:\{[^{}]*\}|[^,])+")
"""In `*.{ts,tsx}`, the comma is a part of one pattern."""


def render(entry: Entry, *, for_host: bool = False, for_team: str | None = None) -> bytes:
    """An entry's file.

    Args:
        entry: The entry.
        for_host: Put the keys that a coding client reads at the top of the frontmatter.
        for_team: The stamp of a file for a shared folder. Such a file has no version, which is a
            counter, and no empty list.
    """
    ours = {"kind": entry.kind, "version": str(entry.version), "status": entry.status.value}
    ours |= {key: _joined(getattr(entry, key.replace("-", "_"))) for key in _LISTS}
    if for_team is not None:
        # Git cannot merge changes to adjacent lines, so the kind separates stamp and status.
        ours = {k: v for k, v in ({"stamp": for_team} | ours).items() if v and k != "version"}
    metadata = {PREFIX + key: value for key, value in ours.items()} | dict(entry._metadata)
    lifted = {name: metadata.pop(key) for name, key in host_keys(entry).items()} if for_host else {}
    metadata |= {_FIELD + name: _field_as_text(value) for name, value in entry.fields.items()}
    metadata |= _converter.unstructure(entry._bookkeeping)
    fields: tuple[tuple[Node, Node], ...] = (
        (Plain("name"), entry.name),
        (Plain("description"), entry.description),
        *((Plain(key), value) for key, value in entry._standard),
        *(
            (Plain(name), to_node(as_meant(name, _field_value(text))))
            for name, text in lifted.items()
        ),
        (Plain("metadata"), Pairs(tuple((_key(key), value) for key, value in metadata.items()))),
    )
    # Hosts, like the reference validator, end the frontmatter at any three hyphens.
    yaml = re.sub("-(?=--)", r"\\x2d", frontmatter.dump(Pairs(fields)))
    return frontmatter.join(yaml, entry.body).encode()


def parse(data: bytes, name: str, *, stored: bool = False, for_team: bool = False) -> Entry:
    """The entry in a file.

    Args:
        data: The file's bytes.
        name: The name for a file that has none.
        stored: Whether the file is one of the store's own.
        for_team: Whether it is in a shared folder. A file with no status is then on trial, not
            trusted, and a status that is misspelt is an error.
    """
    text = decode(data, stored=stored)
    if "\0" in text[:8000] and not text.lstrip().startswith("---"):
        raise FormatError("it is not a text file")
    fields, rest = _split_as_saved(normalise(text))
    body = tidy(rest)
    if (size := len(body.encode())) > MAX_ENTRY_BODY_BYTES:
        raise FormatError(
            f"its body has {size:,} bytes, past the limit of {MAX_ENTRY_BODY_BYTES:,}"
        )
    written: dict[Any, Any] = to_data(fields, as_text=True) if fields else {}
    top = {spelling(str(key)): value for key, value in written.items()}
    nested = top.pop("metadata") if isinstance(top.get("metadata"), dict) else {}
    metadata = {str(key): _flat(value) for key, value in nested.items()}
    ours = {
        spelling(key).removeprefix(PREFIX): metadata.pop(key)
        for key in list(metadata)
        if spelling(key) in {PREFIX + field for field in (*_LISTS, "kind", "version", "status")}
    }
    name = one_line(_prose(top.pop("name", None))) or name
    description = _prose(top.pop("description", None)) or _describe(top, body)
    if len(description) > MAX_DESCRIPTION:
        metadata[PREFIX + "full-description"] = description
        description = shorten(description, MAX_DESCRIPTION)
    standard = {key: _prose(top.pop(key)) for key in _STANDARD if key in top}
    if len(standard.get("compatibility", "")) > _MAX_COMPATIBILITY:
        metadata["compatibility"] = standard.pop("compatibility")
    noted = to_note(map(str, written), metadata if "status" not in ours else ())
    if fields and noted:  # A client tells `true` from "true", so these keep their types.
        typed = {spelling(str(key)): value for key, value in to_data(fields).items()}
        top |= {key: _field_as_text(typed[key]) for key in top if is_host_key(key)}
    # The format allows no other top-level key, so other tools' keys move under `metadata`.
    for key, value in top.items():
        taken = key in metadata or key.startswith(PREFIX) or not key
        metadata[f"top-level-{key}" if taken else key] = _flat(value)
    lists: dict[str, Any] = {
        key.replace("-", "_"): _split(ours[key])
        if key in ours
        else _gathered(others, metadata, nested)
        for key, others in _LISTS.items()
    }
    status = ours.get("status", Status.TRIAL if for_team else Status.TRUSTED).strip().lower()
    if for_team and (status not in list(Status) or f"{PREFIX}status" in top):
        raise FormatError(f"{PREFIX}status must be under metadata, and one of {', '.join(Status)}")
    recorded = {key: metadata.pop(key) for key in _BOOKKEEPING.values() if key in metadata}
    kept = _converter.structure(recorded, Bookkeeping)
    own = {key: metadata.pop(key) for key in list(metadata) if key.startswith(_FIELD)}
    return Entry(
        name=name,
        description=description,
        body=body,
        status=Status(status) if status in list(Status) else Status.TRIAL,
        version=_whole_number(ours.get("version", ""), 1),
        kind=ours.get("kind") or ("tool-recipe" if "recipe-language" in top else "skill"),
        **lists,
        fields={key.removeprefix(_FIELD): _field_value(text) for key, text in own.items()},
        _bookkeeping=attrs.evolve(kept, host_keys=noted) if noted else kept,
        _standard=tuple((key, value) for key, value in standard.items() if value),
        _metadata=tuple(metadata.items()),
    )


def tidy(body: str) -> str:
    """A body without the blank lines around it. Its first line keeps its indentation."""
    body = normalise(body).rstrip()
    return body[body.rfind("\n", 0, len(body) - len(body.lstrip())) + 1 :]


def _key(key: str) -> str:
    return Plain(key) if _SIMPLE_KEY.fullmatch(key) else key


def _gathered(
    keys: tuple[str, ...], metadata: dict[str, str], nested: dict[Any, Any]
) -> tuple[str, ...]:
    """The items under other tools' keys, some of which have a table of their own in `metadata`."""
    tables = [table for table in nested.values() if isinstance(table, dict)]
    texts = (_flat(table.get(key)) for table in (metadata, *tables) for key in keys)
    # A pattern that begins with a star is not valid YAML, so its list is read as a line of prose.
    lines = (text[2:].replace(" - ", ",") if text.startswith("- ") else text for text in texts)
    return tuple(item.strip("\"'") for line in lines for item in _split(line))


def _split_as_saved(text: str) -> tuple[Pairs | None, str]:
    if comment := re.match(r"\s*+(<!--(?:(?!-->).){0,5000}-->)\s*+(?=---\n[\w-]+:)", text, re.S):
        fields, rest = frontmatter.split(text[comment.end() :])
        return fields, f"{comment[1]}\n{rest}"  # Often a licence.
    try:
        return frontmatter.split(text)
    except FormatError:
        opening = re.split(r"(?m)^---+[ \t]*$", text[:20_000], maxsplit=2)[1:2]
        if (
            opening
            and re.match(r"\n[\n#]", opening[0])
            and not re.search(r"(?m)^\s*[\w-]+ ?[:=]", opening[0])
        ):
            return None, text  # The hyphens are a horizontal rule.
        raise


def _describe(top: dict[str, Any], body: str) -> str:
    heading = _prose(top.get("title"))
    prose = _prose(top.get("summary") or top.get("when-to-use")) or first_paragraph(body)
    described = f"{heading}: {prose}" if heading and prose else heading or prose
    if not (described := described or title(body) or one_line(body[:2000])):
        raise FormatError("it has neither a description nor a body")
    return shorten(described, MAX_DESCRIPTION)


def _prose(value: Any) -> str:
    """Text, even where YAML took it for a list or a mapping."""
    if isinstance(value, dict):
        return " ".join(f"{key}: {_prose(item)}".strip() for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_prose, value))
    return "" if value is None else normalise(value).strip()


def _flat(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def _field_as_text(value: object) -> str:
    """JSON, except that text which cannot be taken for JSON stays as it is."""
    plain = isinstance(value, str) and _field_value(value) == value
    return str(value) if plain else json.dumps(value, ensure_ascii=False)


def _field_value(text: str) -> Any:
    try:
        return json.loads(encodable(json.dumps(json.loads(text), ensure_ascii=False)))
    except (ValueError, RecursionError):
        return text


def _joined(items: tuple[str, ...]) -> str:
    """Join with commas, which are easy to edit, or as JSON if commas would be ambiguous."""
    plain = ", ".join(items)
    return plain if _split(plain) == items else json.dumps(items, ensure_ascii=False)


def _split(text: str) -> tuple[str, ...]:
    if text.startswith("["):
        try:
            return tuple(encodable(_flat(item)) for item in json.loads(text))
        except (ValueError, RecursionError):
            text = text.strip("[]")
    return tuple(item.strip() for item in _ITEM.findall(text) if item.strip())


def _whole_number(text: str, default: int) -> int:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 18 else default


# The bookkeeping is stored as text, which is all that `metadata` may hold. People edit it by hand,
# so a malformed value counts as unset.

_converter = cattrs.Converter(detailed_validation=False)
_converter.register_structure_hook(bool, lambda text, _: text == "true")
_converter.register_unstructure_hook(bool, json.dumps)
_converter.register_structure_hook(int, lambda text, _: _whole_number(text, 0))
_converter.register_unstructure_hook(int, str)
_converter.register_structure_hook_func(
    lambda wanted: wanted == tuple[str, ...],
    # An indented line belongs to the item above it.
    lambda text, _: tuple(filter(None, re.split(r"\n(?! )", text))),
)
_converter.register_unstructure_hook_func(lambda wanted: wanted == tuple[str, ...], "\n".join)
_renamed: dict[str, Any] = {
    name: override(rename=key, omit_if_default=True) for name, key in _BOOKKEEPING.items()
}
_converter.register_structure_hook_factory(
    attrs.has, lambda cls: make_dict_structure_fn(cls, _converter, **_renamed)
)
_converter.register_unstructure_hook_factory(
    attrs.has, lambda cls: make_dict_unstructure_fn(cls, _converter, **_renamed)
)
