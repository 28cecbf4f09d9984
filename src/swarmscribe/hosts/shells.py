"""Command lines for a POSIX shell and for PowerShell, in which hooks run on Windows."""

import os
import re
import shlex
from collections.abc import Sequence

ON_WINDOWS = os.name == "nt"
GUARD = "; exit 0"
"""Ends a command whose failure would otherwise block the user's prompt. Both shells take it."""

_BARE = r"--?[A-Za-z][A-Za-z-]*(?:=[A-Za-z]+)?|[A-Za-z/][A-Za-z0-9_./@-]*"
"""A word that PowerShell passes on as it is."""
_QUOTE = "['\u2018-\u201b]"
"""PowerShell takes the typographic quotes for the plain one."""
_WORD = rf"(?:{_BARE})(?!\S)|'(?:{_QUOTE}{{2}}|(?!{_QUOTE}).)*'"


def for_powershell(words: Sequence[str]) -> str:
    """The line that runs the words. If none needs quotes, it is the same as for a POSIX shell."""
    line = " ".join(
        word if re.fullmatch(_BARE, word) else "'" + re.sub(_QUOTE, r"\g<0>\g<0>", word) + "'"
        for word in words
    )
    return f"& {line}" if line.startswith("'") else line


def for_this_system(words: Sequence[str]) -> str:
    return for_powershell(words) if ON_WINDOWS else shlex.join(words)


def as_posix(line: str) -> str:
    """A line that `for_powershell` could have written, for a POSIX shell. Any other is kept."""
    command = line.removesuffix(GUARD)
    words = [
        re.sub(f"{_QUOTE}({_QUOTE})", r"\1", word[1:-1]) if word.startswith("'") else word
        for word in re.findall(_WORD, command, re.S)
    ]
    if for_powershell(words).removeprefix("& ") != command.removeprefix("& "):
        return line
    return shlex.join(words) + line.removeprefix(command)


def without_guard(line: str) -> str:
    return line.removesuffix(GUARD).removesuffix(" || exit 0")  # The second is that of 0.2.0.
