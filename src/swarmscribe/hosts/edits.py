"""Planned changes to a user's files, which preserve everything that we did not write."""

import codecs
import difflib
import hashlib
import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from .._base.disk import write_file
from .._base.failures import ConflictError
from .._base.files import MAX_BYTES
from .._base.redaction import redact
from .._base.text import line_end
from . import jsonc

_STAMP = re.compile(r"\n(?:<!--|/\*) swarmscribe install ([0-9a-f]{12}) (?:-->|\*/)\n*\Z")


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
        if self.after is not None:
            return write_file(self.path, self.after, private=False)
        self.path.unlink()
        with suppress(OSError):  # This stops at the first folder that is not empty.
            for folder in self.path.parents:
                if top in folder.parents:
                    folder.rmdir()
        return None


def own_file(path: Path, text: str | None) -> Edit:
    """Plan to write one of our own files or, if `text` is None, to remove it.

    The file ends with a hash of its text, which shows whether the user has edited it since.
    """
    before = _read(path)
    if before is not None:
        stamp = _STAMP.search(plain := before.removeprefix("\ufeff").replace("\r\n", "\n"))
        if not stamp or stamp[1] != _digest(plain[: stamp.start()]):
            if text is None:
                return Edit(path, before, before)
            raise ConflictError(f"{path} is not ours, or has been edited: move it away first")
        if plain[: stamp.start()] == text:
            return Edit(path, before, before)
    start, end = ("/*", "*/") if path.suffix == ".js" else ("<!--", "-->")
    return Edit(
        path, before, text and f"{text}\n{start} swarmscribe install {_digest(text)} {end}\n"
    )


def text_file(path: Path, change: Callable[[str], str]) -> Edit:
    """Plan to rewrite a user's file with `change`, or to remove it if the result is empty.

    `change` raises `ValueError` or `TypeError` if it cannot preserve the rest of the file.
    """
    before = _read(path)
    text = (before or "").removeprefix("\ufeff")
    try:
        after = change(text)
    except (ValueError, TypeError, RecursionError) as error:
        raise ConflictError(f"{path} cannot be rewritten safely: {error}") from None
    if after == text:
        return Edit(path, before, before)
    if after.strip() in ("", "{}") and not path.is_symlink():
        return Edit(path, before, None)
    if before is not None and not path.stat().st_mode & 0o200:
        raise ConflictError(f"{path} is read-only")
    return Edit(path, before, "\ufeff" * (text != (before or "")) + after)


def json_file(
    path: Path, change: Callable[[dict[str, Any]], None], *, has_comments: bool = False
) -> Edit:
    """Plan to rewrite a user's JSON file with `change`, which edits the parsed object in place.

    `change` raises `TypeError` if the file has an unexpected shape. `has_comments` says that the
    host allows comments in the file.
    """

    def rewritten(text: str) -> str:
        plain = jsonc.plain(text) if has_comments else text
        try:
            old, new = (json.loads(plain.strip() or "{}", **_STRICT) for _ in range(2))
        except json.JSONDecodeError as error:
            form = "JSON" if has_comments else "plain JSON, without comments"
            raise ValueError(f"it must be {form} ({error})") from None
        if not isinstance(new, dict):
            raise TypeError("it is not a JSON object")
        change(new)
        if new == old:
            return text
        if plain != text:
            return jsonc.changed(text if plain.strip() else text + "\n{\n}\n", new)
        indent = re.search(r"\n([ \t]+)\S", text)
        after = json.dumps(new, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
        return after.replace("\n", line_end(text))

    return text_file(path, rewritten)


def _read(path: Path) -> str | None:
    if not os.path.lexists(path):
        return None
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise ConflictError(f"{path} is not a regular file of at most {MAX_BYTES:,} bytes")
    try:
        return codecs.decode(path.read_bytes())
    except UnicodeDecodeError:
        raise ConflictError(f"{path} is not UTF-8, so it cannot be rewritten safely") from None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return found


def _finite(text: str) -> float:
    if abs(number := float(text)) < float("inf"):
        return number
    raise ValueError(f"{text} is not a number that JSON can keep")


_STRICT: dict[str, Any] = {
    "object_pairs_hook": _unique,
    "parse_float": _finite,
    "parse_constant": _finite,
}
