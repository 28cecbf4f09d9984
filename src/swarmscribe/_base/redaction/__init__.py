"""Taking credentials out of text, by their shape, their name, or their place in a command."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from ..text import visible

MASK = "[REDACTED]"

_MARGIN = 10_000
"""This much more is read than is kept, so that a credential which spans the cut is seen."""


def redact(text: str) -> str:
    """`text` with each credential replaced by `MASK`."""
    if not (secrets := secrets_in(text)):
        return text
    kept, position = [], 0
    for start, end in secrets:
        kept.append(text[position:start] + MASK)
        position = end
    return "".join(kept) + text[position:]


def secrets_in(text: str) -> list[tuple[int, int]]:
    """The spans that `redact` masks, in order."""
    spans: list[tuple[int, int]] = []
    for start, end in _secrets(text):
        if spans and start < spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def redact_named(text: str, name: str) -> str:
    """`redact` for a value that stands apart from its name, as in a mapping."""
    if (text := redact(text)) and name and MASK not in text:
        opening = f'{name[-100:]} = "'
        if any(start <= len(opening) < end for start, end in _secrets(f'{opening}{text[:1000]}"')):
            return MASK
    return text


def redact_cut(text: str) -> str:
    """`redact` for text that was cut short, perhaps in the middle of a credential."""
    text = redact(text)
    for start, end in _secrets(text + "A1" * 32 + "@"):
        if start < len(text) < end and not text[start:].isdigit():  # Digits are a port.
            return text[:start] + MASK
    return text


def redact_ends(text: str, size: int) -> str:
    """`redact` for a text of which only `size` characters at each end will be kept.

    The middle of a long text is left out, so the cost does not grow with the text.
    """
    if len(text) <= 2 * (read := size + _MARGIN):
        return redact(text)
    end = re.sub(r"\A\S*", "", text[-read:])  # Its first word may be the rest of a credential.
    return f"{redact_cut(text[:read])}\n{redact(end)}"


def visible_after_redaction(text: str) -> str:
    """`visible` for redacted text. Taking out a colour code may join the halves of a credential."""
    shown = visible(text)
    return text if shown == text else redact(shown)


def _secrets(text: str) -> list[tuple[int, int]]:
    plain = text.encode("ascii", "replace").lower()  # One byte a character, so offsets agree.
    return sorted([span for find in _finders() for span in find(text, plain)])


@cache
def _finders() -> tuple[Callable[[str, bytes], Iterator[tuple[int, int]]], ...]:
    """They load on first use, since their patterns are slow to compile and few processes write."""
    from .assignments import assigned_secrets
    from .commands import command_secrets
    from .shapes import shaped_secrets

    return shaped_secrets, assigned_secrets, command_secrets
