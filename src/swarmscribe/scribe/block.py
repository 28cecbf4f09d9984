"""Reading the lines under one SKILL CANDIDATE marker."""

import re
import textwrap
from typing import Any

from .._base.fences import FENCE_LINE, fences
from .._base.text import normalise, one_line, spelling
from ..candidates.converter import field_type, is_list, without_none
from ..candidates.model import own_fields
from ..candidates.registry import find_kind
from .proposals import Proposal

_KEY = re.compile(
    r"[ \t]*+(?:[-*+•][ \t]++|\d{1,2}[.)][ \t]++|#{1,6}[ \t]++)?(?P<open>[*_`]{0,3})"
    r"(?P<key>[A-Za-z](?:[A-Za-z0-9 _-]{0,30}[A-Za-z0-9])?)(?P<early>[*_`]{0,3})[ \t]?[:：]"
)
_KEY_HEADING = re.compile(r"(?i)[ \t]*+(?:#{1,6}[ \t]++[*_]*+|[*_]++)(kind|trigger|body)[*_ \t]*+")
_BLOCK_SCALAR = re.compile(r"[|>][-+]?\d?")
_DECLINE = r"(?:none|n/?a|nothing|null|no(?:t applicable)?|-+|\.\.\.|…)"
_EMPTY_VALUE = re.compile(
    rf"(?i)<(?:[^<>]* [^<>=]*|markdown|text|trigger|body|kind|\.\.\.)>"
    rf"|\[(?:one sentence|markdown)[^\]]*\]"
    rf"|[*_(]*{_DECLINE}[.*_)]*|(?:none|n/a) ?[-–—(.][^\n]{{0,200}}|"
)
# Labels that models add, which are no part of the body.
_LABELS = ("name", "title", "id", "tags", "category", "type", "language", "tested-with")
_DECLINING = re.compile(rf"(?i)[*_(]*{_DECLINE}(?!\w)[^\n]{{0,200}}|")
_HEADER_LINES = 40
_TAG_ITEM = re.compile(r"^[ \t]*+[-*+•][ \t]++")
_MAX_TAGS = 20


def read_block(text: str) -> Proposal | None:
    """The proposal in the text that follows a marker, if it has the form of one."""
    lines = _unfenced(text).split("\n", _HEADER_LINES)
    values: dict[str, str] = {}
    last, body = "", ""
    stray: list[str] = []

    def is_list_key(key: str) -> bool:
        return key == "tags" or is_list(without_none(_field_type(key, values.get("kind"))))

    for index, line in enumerate(lines):
        if not line.strip():
            last = last if values.get(last) == "" else ""
            continue
        key, value = _key_and_value(line) if index < _HEADER_LINES else ("", line)
        if key == "body":
            body = _body(value, "\n".join(lines[index + 1 :]))
            break
        if key not in values and _is_field(key, values.get("kind")):
            last, values[key] = key, "" if _BLOCK_SCALAR.fullmatch(value) else value
        elif (
            is_list_key(last) and not key and index < _HEADER_LINES and _goes_on(values[last], line)
        ):
            values[last] = f"{values[last]}, {_TAG_ITEM.sub('', line).strip()}".removeprefix(", ")
        elif last and not is_list_key(last) and not values[last] and index < _HEADER_LINES:
            values[last] = line.strip()
        elif _leads_to_key(
            lines[index:_HEADER_LINES], "body" if "trigger" in values else "trigger"
        ):
            if last == "trigger" and (not key or line[0] in " \t"):
                values[last] += " " + line.strip()
            elif key in _LABELS:
                last = key if key == "tags" else ""
                values.setdefault(key, value)
            elif "trigger" in values or key:
                last = ""
                stray.append(line.strip())
        else:
            body = _body("", "\n".join(lines[index:]))
            break
    if "trigger" not in values:
        body, _, final = body.rpartition("\n")
        key, values["trigger"] = _key_and_value(final)
        if key != "trigger" or not body.strip():
            return None
    body = "\n".join([*stray, body])
    trigger, kind = _bare(values.pop("trigger")), _bare(values.pop("kind", "")).strip(".`")
    fields = tuple((key, _bare(value)) for key, value in values.items())
    return Proposal(trigger, body.rstrip(), "skill" if is_empty(kind) else kind, fields)


def read_tags(value: object) -> tuple[str, ...]:
    """Tags from a list, or from text such as `a, b`, `["a", "b"]` or `#a #b`."""
    items = re.split(r"[,;，、]|\s(?=#)|(?<=`)\s+(?=`)", value) if isinstance(value, str) else value
    if not isinstance(items, list | tuple):
        return ()
    texts = (
        normalise(item).strip(" \t[]\"'`*").lstrip("#") for item in items if isinstance(item, str)
    )
    return tuple(one_line(tag, 1000) for tag in texts if not is_empty(tag))[:_MAX_TAGS]


def is_empty(value: str) -> bool:
    """Whether a value is blank, a placeholder from the prompt, or a word that declines."""
    return _EMPTY_VALUE.fullmatch(value.strip()) is not None


def declines(text: str) -> bool:
    """Whether all that follows a marker is a line such as 'None.'."""
    return _DECLINING.fullmatch(text.strip()) is not None


def is_key_line(line: str) -> bool:
    """Whether a line starts one of a block's parts, as `## Trigger` does."""
    return _key_and_value(line)[0] in ("kind", "trigger", "body")


def _goes_on(tags: str, line: str) -> bool:
    """Whether `line` continues the list of tags that has been read so far."""
    return not tags or tags.count("[") > tags.count("]") or _TAG_ITEM.match(line) is not None


def _unfenced(text: str) -> str:
    """Some models put the marker outside a fence and the keys inside it."""
    text = text.lstrip("\n")
    if FENCE_LINE.match(text) and (fence := next(fences(text), None)) and fence.start == 0:
        lines = text.rstrip().split("\n")
        if FENCE_LINE.match(lines[-1]):
            return "\n".join(lines[1:-1])
        inner = text[: fence.end].split("\n")[1 : -1 if fence.closed else None]
        return "\n".join(inner) + text[fence.end :]
    return text


def _key_and_value(line: str) -> tuple[str, str]:
    if heading := _KEY_HEADING.fullmatch(line):
        return heading[1].lower(), ""
    match = _KEY.match(line)
    if match is None:
        return "", line
    value = line[match.end() :].strip()
    if (mark := match["open"]) and not match["early"]:
        # The emphasis ends after the colon, or else at the end of the line.
        value = value[len(mark) :] if value.startswith(mark) else value.removesuffix(mark)
    return spelling(match["key"]), value.strip()


def _is_field(key: str, tag: str | None) -> bool:
    return key in ("kind", "trigger") or _field_type(key, tag) is not None


def _field_type(key: str, tag: str | None) -> Any:
    """The type of the field `key` of the kind `tag`, or None if it has no such field."""
    if (kind := find_kind(_bare(tag).strip(".`")) if tag and key else None) is None:
        return None
    names = (field.name for field in own_fields(kind) if spelling(field.alias) == key)
    return next((field_type(kind, name) for name in names), None)


def _leads_to_key(lines: list[str], wanted: str) -> bool:
    """Whether the key comes in this paragraph, or opens the next, so that this is still header."""
    gap = False
    for line in lines:
        if _key_and_value(line)[0] == wanted:
            return True
        if FENCE_LINE.match(line) or (gap and line.strip()):
            return False
        gap = not line.strip()
    return False


def _body(first: str, rest: str) -> str:
    if first and not _BLOCK_SCALAR.fullmatch(first):
        body = f"{first}\n{rest}".rstrip()
        return _bare(body) if body[0] == '"' and "\n" not in body else body
    return textwrap.dedent(rest).strip("\n").rstrip()


def _bare(value: str) -> str:
    """A value without the quotes or emphasis around the whole of it."""
    for mark in ('"', "'", "**", "*"):
        inner = value[len(mark) : -len(mark)]
        if value.startswith(mark) and value.endswith(mark) and inner and mark not in inner:
            return inner.strip()
    return value
