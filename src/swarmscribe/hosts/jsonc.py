"""Changing JSON that has comments or trailing commas, while keeping them. Pure functions."""

import json
import re
from typing import Any, NamedTuple

from .._base.text import line_end

_STRING = r'("(?:\\.|[^"\\])*+")'
_COMMENT = re.compile(_STRING + r"|//[^\r\n]*|/\*.*?\*/", re.S)
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*[}\]])", re.S)
_GAP = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder().raw_decode


class _Member(NamedTuple):
    """Where an item of an array, or a key with its value, stands in the text."""

    key: str | int
    value: Any
    start: int
    value_start: int
    end: int


def plain(text: str) -> str:
    """The text with comments and trailing commas blanked out, so that all offsets stay the same."""
    return _blanked(_TRAILING_COMMA, _blanked(_COMMENT, text))


def changed(text: str, new: object) -> str:
    """The text with `new` as its value. Only the parts that differ are written anew."""
    while True:
        bare = plain(text)
        start = len(bare) - len(bare.lstrip())
        old, end = _decode(bare, start)
        if old == new:
            return text
        text = _one_change(text, bare, _Member(0, old, start, start, end), new)


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: found[1] or re.sub(r"[^\r\n]", " ", found[0]), text)


def _one_change(text: str, bare: str, old: _Member, new: Any) -> str:
    if isinstance(old.value, dict) and isinstance(new, dict):
        members = _members(bare, old)
        for member in members:
            if member.key not in new:
                return _without(text, member)
            if member.value != new[member.key]:
                return _one_change(text, bare, member, new[member.key])
        key = next(key for key in new if key not in old.value)
        return _with(text, old, members, f"{json.dumps(key)}: {json.dumps(new[key], indent=2)}")
    if isinstance(old.value, list) and isinstance(new, list):
        members = _members(bare, old)
        for place, member in enumerate(members):
            if [member.value] != new[place : place + 1]:
                if len(members) > len(new):
                    return _without(text, member)
                return _one_change(text, bare, member, new[place])
        return _with(text, old, members, json.dumps(new[len(members)], indent=2))
    return text[: old.value_start] + json.dumps(new) + text[old.end :]


def _members(bare: str, holder: _Member) -> list[_Member]:
    def after_gap(place: int) -> int:
        return gap.end() if (gap := _GAP.match(bare, place)) else place

    members, end = list[_Member](), holder.value_start + 1
    for number in range(len(holder.value)):
        start = after_gap(end)
        key, end = _decode(bare, start) if isinstance(holder.value, dict) else (number, start)
        value, end = _decode(bare, value_start := after_gap(end))
        members.append(_Member(key, value, start, value_start, end))
    return members


def _without(text: str, member: _Member) -> str:
    before, after = text[: member.start], text[member.end :]
    if comma := re.match(r"\s*,", _blanked(_COMMENT, after)):
        after = after[: comma.end() - 1] + after[comma.end() :]
    elif (earlier := _blanked(_COMMENT, before).rstrip()).endswith(","):
        before = before[: len(earlier) - 1] + before[len(earlier) :]
    inside = text[member.start : member.end]
    if comments := [found[0] for found in _COMMENT.finditer(inside) if not found[1]]:
        return before + "".join(comment + line_end(text) for comment in comments) + after
    if re.match(r"[ \t]*\r?\n", after):  # Its line would be left empty.
        before = re.sub(r"\r?\n[ \t]*\Z", "", before)
    return before + after


def _with(text: str, holder: _Member, members: list[_Member], item: str) -> str:
    """Add an item as the last member, on lines of its own."""
    last = members[-1].end if members else holder.value_start + 1
    between = text[last : holder.end - 1]
    comments = between.rstrip()
    own_line = text[: members[-1].start if members else last].rpartition("\n")[2]
    indent = own_line[: len(own_line) - len(own_line.lstrip())] + "  " * (not members)
    item = "".join(line_end(text) + indent + line for line in item.split("\n"))
    has_comma = "," in _blanked(_COMMENT, between)
    added = comments + item + "," if has_comma else "," * bool(members) + comments + item
    return text[:last] + added + text[last + len(comments) :]
