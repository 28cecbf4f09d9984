"""Planned changes to a user's files, which preserve everything that we did not write."""

import difflib
import hashlib
import json
import math
import os
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError

from .._base.disk import MAX_BYTES, write_file
from .._base.failures import ConflictError
from .._base.redaction import redact
from .._base.text import line_end

Update = Callable[[Any], Any]
"""Gives a setting's new value from its old one. None stands for a setting that is not there.

It raises `TypeError` if the old value has an unexpected shape.
"""
Updates = Mapping[tuple[str, ...], Update]
"""Updates, each by the keys that lead to its setting."""

_STAMP = re.compile(r"\n(?:<!--|/\*) swarmscribe install ([0-9a-f]{12}) (?:-->|\*/)\n*\Z")
_TOML_HEADER = re.compile(r"(?m)^(?=[ \t]*\[)")
_STRING = r'("(?:\\.|[^"\\])*+")'
_COMMENT = re.compile(_STRING + r"|//[^\r\n]*|/\*.*?\*/", re.S)
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*[}\]])", re.S)
_GAP = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder().raw_decode


class Edit(NamedTuple):
    path: Path
    before: str | None
    after: str | None
    """The file's new text. Here and in `before`, None means that there is no file."""

    def diff(self) -> str:
        old, new = (redact(text or "").splitlines() for text in (self.before, self.after))
        source = os.devnull if self.before is None else str(self.path)
        target = os.devnull if self.after is None else str(self.path)
        return "\n".join(difflib.unified_diff(old, new, source, target, lineterm=""))

    def apply(self, top: Path) -> None:
        """Write or remove the file. Folders below `top` that this leaves empty are removed too."""
        if self.after is not None:
            write_file(self.path, self.after, private=False)
            return
        self.path.unlink()
        with suppress(OSError):  # This stops at the first folder that is not empty.
            for folder in self.path.parents:
                if top in folder.parents:
                    folder.rmdir()


def own_file(path: Path, text: str | None) -> Edit:
    """Plan to write one of our own files or, if `text` is None, to remove it.

    The file ends with a hash of its text, which shows whether the user has edited it since.
    """
    before = _read(path)
    if before is not None:
        found = before.removeprefix("\ufeff").replace("\r\n", "\n")
        stamp = _STAMP.search(found)
        written = found[: stamp.start()] if stamp else ""
        is_ours = stamp is not None and stamp[1] == _digest(written)
        if text is not None and not is_ours:
            raise ConflictError(f"{path} is not ours, or has been edited: move it away first")
        if written == text or not is_ours:
            return Edit(path, before, before)
    start, end = ("/*", "*/") if path.suffix == ".js" else ("<!--", "-->")
    return Edit(
        path, before, text and f"{text}\n{start} swarmscribe install {_digest(text)} {end}\n"
    )


def json_file(path: Path, updates: Updates, *, has_comments: bool = False) -> Edit:
    """Plan to update a user's JSON file. `has_comments` says that its host allows comments."""
    return _users_file(path, partial(_updated_json, updates, has_comments))


def toml_file(path: Path, parent: str, name: str, update: Update) -> Edit:
    """Plan to add, update or remove the table `parent.name` in a user's TOML file."""
    return _users_file(path, partial(_updated_toml, parent, name, update))


def _users_file(path: Path, rewrite: Callable[[str], str]) -> Edit:
    """Plan to rewrite a user's file with `rewrite`, or to remove it if the result is empty.

    `rewrite` raises `ValueError` or `TypeError` if it cannot preserve the rest of the file.
    """
    before = _read(path)
    text = (before or "").removeprefix("\ufeff")
    try:
        after = rewrite(text)
    except (ValueError, TypeError, RecursionError) as error:
        raise ConflictError(f"{path} cannot be rewritten safely: {error}") from None
    if after == text:
        return Edit(path, before, before)
    if after.strip() in ("", "{}") and not path.is_symlink():
        return Edit(path, before, None)
    if before is not None and not path.stat().st_mode & 0o200:
        raise ConflictError(f"{path} is read-only")
    return Edit(path, before, "\ufeff" * (text != (before or "")) + after)


def _read(path: Path) -> str | None:
    if not os.path.lexists(path):
        return None
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise ConflictError(f"{path} is not a regular file of at most {MAX_BYTES:,} bytes")
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        raise ConflictError(f"{path} is not UTF-8, so it cannot be rewritten safely") from None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


# TOML


def _updated_toml(parent: str, name: str, update: Update, text: str) -> str:
    """A new table goes at the end. In one that is there, a new value joins its `command`."""
    (old, rest), end = _table_and_rest(text, parent, name), line_end(text)
    if (new := update(old)) == old:
        return text
    has_last_line_end = not text or text.endswith("\n")
    if old is None:
        gap = end * bool(text) + end * (not has_last_line_end)
        after = text + gap + tomlkit.dumps({parent: {name: new}}).replace("\n", end)
    else:
        values = new and {key: value for key, value in new.items() if value != old.get(key)}
        # tomlkit gets one section at a time, since in a whole file it regroups arrays of tables.
        after = "".join(
            _updated_section(section, parent, name, values) if name in section else section
            for section in _TOML_HEADER.split(text)
        )
        if after.endswith("\n" + end) and not text.endswith("\n" + end):
            after = after.removesuffix(end)  # This is the gap that was added with the table.
    after = after if has_last_line_end else after.removesuffix(end)
    with suppress(tomllib.TOMLDecodeError):
        if _table_and_rest(after, parent, name) == (new, rest):
            return after
    if old is None:
        raise ValueError(f"{parent} is an inline table: give each table in it a header of its own")
    raise ValueError(f"write {parent}.{name} as a table of its own, or remove it")


def _table_and_rest(text: str, parent: str, name: str) -> tuple[Any, dict[str, Any]]:
    settings = tomllib.loads(text, parse_float=str)  # As a float, `nan` would not equal itself.
    if not isinstance(tables := settings.setdefault(parent, {}), dict):
        raise TypeError(f"{parent} is not a table")
    return tables.pop(name, None), settings


def _updated_section(section: str, parent: str, name: str, values: dict[str, Any] | None) -> str:
    """Replace the table's values in a section of the file or, with None, remove the table."""
    # The comments at the end are about the next table, and tomlkit would remove them with this one.
    lines = reversed(re.split("(?<=\n)", section))
    comments = "".join(reversed([*takewhile(lambda line: line.lstrip()[:1] in ("", "#"), lines)]))
    # A section may hold nothing of the table, or be cut off inside a value of several lines.
    with suppress(TOMLKitError, LookupError, TypeError):
        document: Any = tomlkit.parse(section.removesuffix(comments))
        if document.as_string() + comments == section:
            if values is None:
                del document[parent][name]
            else:
                table = document[parent][name]
                table.update({k: v for k, v in values.items() if k in table or "command" in table})
            after = f"{document.as_string()}{comments}"
            is_crlf = 0 < section.count("\r\n") == section.count("\n")  # tomlkit adds only LF.
            return re.sub(r"\r?\n", "\r\n", after) if is_crlf else after
    return section


# JSON


def _updated_json(updates: Updates, has_comments: bool, text: str) -> str:
    bare = plain(text) if has_comments else text
    load = partial(
        json.loads, object_pairs_hook=_unique, parse_float=_finite, parse_constant=_finite
    )
    try:
        old, new = (load(bare.strip() or "{}") for _ in range(2))
    except json.JSONDecodeError as error:
        form = "JSON" if has_comments else "plain JSON, without comments"
        raise ValueError(f"it must be {form} ({error})") from None
    if not isinstance(new, dict):
        raise TypeError("it is not a JSON object")
    for keys, update in updates.items():
        _update_at(new, keys, update)
    if new == old:
        return text
    if bare != text:
        return changed(text if bare.strip() else text + "\n{\n}\n", new)
    indent = re.search(r"\n([ \t]+)\S", text)
    after = json.dumps(new, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    return after.replace("\n", line_end(text))


def _update_at(settings: Any, keys: Sequence[str], update: Update) -> Any:
    """Update one value in place, drop whatever that leaves empty, and return `settings`."""
    key, *deeper = keys
    if not isinstance(settings, dict):
        raise TypeError(f"what should hold {key} is not an object")
    had = bool(old := settings.get(key))
    new = _update_at({} if old is None else old, deeper, update) if deeper else update(old)
    if new:
        settings[key] = new
    elif had:
        del settings[key]
    return settings


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return found


def _finite(text: str) -> float:
    if math.isfinite(number := float(text)):
        return number
    raise ValueError(f"{text} is not a number that JSON can keep")


# JSON with comments, which is edited in its text so that the comments stay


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
