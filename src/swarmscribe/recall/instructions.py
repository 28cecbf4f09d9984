"""Finding out whether a repository's own instructions for agents already say something."""

import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

from .._base.disk import is_inside, read_file
from .._base.failures import FormatError
from .._base.text import lazy, terms
from ..calls.shell import is_cosmetic

_NAMES = ("AGENTS.md", "CLAUDE.md")
_MAX_BYTES = 1024 * 1024
_SPAN = lazy(r"`([^`]+)`")
_IMPORT = lazy(r"@(?<!\S@)([\w./-]+\.md)\b")
_MAX_IMPORTS = 20
_WARNS = lazy(r"(?i)\b(?:do not|don't|never|avoid)\b")
_SPELLINGS = {"run": "", "exec": "", "i": "install", "python3": "python", "pip3": "pip"}
_WORD = lazy(r"[^\s`'\"()|;,*]+")


def own_files(top: Path, package: str = "") -> list[Path]:
    """The files that agents read at the top or, if `package` is a folder, in that package."""
    if package:
        return [top / package / name for name in _NAMES if package.startswith("./")]
    return [*(top / name for name in _NAMES), top / ".claude" / "CLAUDE.md"]


def commands_quoted(text: str) -> list[str]:
    return [part for span in _SPAN.findall(text) for part in span.split("&&")]


class Instructions:
    """The instructions of one checkout. Each file is read once."""

    def __init__(self, top: Path) -> None:
        self._top, self._texts = top, dict[Path, str]()

    def files(self, package: str) -> list[Path]:
        """The `own_files`, and those in the checkout that they import with `@path`."""
        own = own_files(self._top, package)
        named = (file.parent / name for file in own for name in _IMPORT.findall(self._text(file)))
        return [*own, *(file for file in islice(named, _MAX_IMPORTS) if is_inside(file, self._top))]

    def that_say(self, note: str, package: str) -> str:
        """The file that has each command of a note, or else all of its words, or "" if none has."""
        own, commands = self.files(package) if package else [], commands_quoted(note)
        for file in (*self.files(""), *own):
            if not (text := self._text(file)):
                continue
            text += f"\n{package}" * (file in own)
            if all(_has(text, c) for c in commands) if commands else _has_prose(text, note):
                return Path(os.path.relpath(file, self._top)).as_posix()
        return ""

    def _text(self, file: Path) -> str:
        """Commands are nearly always ASCII, which reads the same in any encoding without NULs.

        Detecting the encoding would make the start of a hook's task four times as slow.
        """
        if file not in self._texts:
            self._texts[file] = ""
            with suppress(OSError, FormatError):
                text = read_file(str(file), _MAX_BYTES).decode(errors="replace")
                self._texts[file] = "\n".join(text.replace("\0", "").splitlines())
        return self._texts[file]


def _words(text: str) -> list[str]:
    """The words of commands, without what two ways of writing one command may differ in."""
    words = (word.removeprefix("./").rstrip(".:/") for word in _WORD.findall(text))
    kept = (_SPELLINGS.get(word, word) for word in words if not is_cosmetic("", word))
    return list(filter(None, kept))


def _has(text: str, command: str) -> bool:
    """Whether a text has a command's program and subcommand together, and its other words.

    If it warns against that program and subcommand, the flags do not matter.
    """
    words = [word for word in _words(command) if "<" not in word and word not in ("cd", "export")]

    def lines_with(phrase: list[str]) -> list[str]:
        lines = (line for line in text.split("\n") if phrase[0] in line)
        return [line for line in lines if f" {' '.join(phrase)} " in f" {' '.join(_words(line))} "]

    start = [word for word in words if "=" not in word][:2]
    if not (lines := lines_with(start) if start else [""]):
        return False
    is_forbidden = any(map(_WARNS.search, lines))
    return all(lines_with([word]) for word in words if not (is_forbidden and word[0] == "-"))


def _has_prose(text: str, note: str) -> bool:
    """Whether one paragraph of a text has all the terms of a note."""
    wanted = set(terms(note))
    # A term is a stem, which may differ from its word in the last letter.
    parts = (part for part in text.split("\n\n") if all(t[:-1] in part.lower() for t in wanted))
    return bool(wanted) and any(wanted <= set(terms(part)) for part in parts)
