"""Finding out whether a repository's own instructions for agents already say something."""

import re
from contextlib import suppress
from pathlib import Path

from .._base.disk import read_text
from .._base.failures import FormatError
from .._base.text import lazy, normalise, terms
from ..calls.shell import is_cosmetic, is_variable, plain

_NAMES = ("AGENTS.md", "CLAUDE.md")
_MAX_BYTES = 1024 * 1024
_SPAN = lazy(r"(`+) ?(.+?) ?\1")
_WORD = lazy(r"[^\s`'\"()|;,*]+")


def instruction_files(top: Path, package: str) -> list[Path]:
    """The files that agents read at the top or, if `package` is a folder, in that package."""
    if package:
        return [top / package / name for name in _NAMES if package.startswith("./")]
    return [*(top / name for name in _NAMES), top / ".claude" / "CLAUDE.md"]


class Instructions:
    """The instructions of one checkout. Each file is read once."""

    def __init__(self, top: Path) -> None:
        self._top, self._texts = top, dict[Path, str]()

    def that_say(self, note: str, package: str) -> str:
        """The file that has each command of a note, or else all of its words, or "" if none has."""
        commands = [part for _, span in _SPAN.findall(note) for part in span.split("&&")]
        own = instruction_files(self._top, package) if package else []
        for file in (*instruction_files(self._top, ""), *own):
            if not (text := self._text(file)):
                continue
            said = f" {' '.join(_words(text))} " + f" {plain(package)} " * (file in own)
            if all(_has(said, c) for c in commands) if commands else _has_prose(text, note):
                return file.relative_to(self._top).as_posix()
        return ""

    def _text(self, file: Path) -> str:
        if file not in self._texts:
            self._texts[file] = ""
            with suppress(OSError, FormatError):
                self._texts[file] = normalise(read_text(file, _MAX_BYTES))
        return self._texts[file]


def _words(text: str) -> list[str]:
    """The words of commands, without those on which two ways of writing one may differ."""
    words = (re.sub(r"(?<=\w)[.:]$|(?<=python)3$|(?<=pip)3$", "", w) for w in _WORD.findall(text))
    return [plain(word) for word in words if word != "run" and not is_cosmetic("", word)]


def _has(said: str, command: str) -> bool:
    """Whether a text has a command's program and subcommand together, and its other words."""
    words = [word for word in _words(command) if "<" not in word and word not in ("cd", "export")]
    rest = [word for word in words if not is_variable(word)]
    return all(f" {word} " in said for word in words) and f" {' '.join(rest[:2])}" in said


def _has_prose(text: str, note: str) -> bool:
    wanted = set(terms(note))
    return bool(wanted) and any(wanted <= set(terms(part)) for part in text.split("\n\n"))
