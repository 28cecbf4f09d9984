"""Finding out whether a repository's own instructions for agents already say something."""

from contextlib import suppress
from pathlib import Path

from .._base.disk import read_file
from .._base.failures import FormatError
from .._base.text import lazy, terms
from ..calls.shell import is_cosmetic

_NAMES = ("AGENTS.md", "CLAUDE.md")
_MAX_BYTES = 1024 * 1024
_SPAN = lazy(r"`([^`]+)`")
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
        self._general = instruction_files(top, "")

    def that_say(self, note: str, package: str) -> str:
        """The file that has each command of a note, or else all of its words, or "" if none has."""
        own = instruction_files(self._top, package) if package else []
        for file in (*self._general, *own):
            if not (text := self._text(file)):
                continue
            commands = [part for span in _SPAN.findall(note) for part in span.split("&&")]
            text += f"\n{package}" * (file in own)
            if all(_has(text, c) for c in commands) if commands else _has_prose(text, note):
                return file.relative_to(self._top).as_posix()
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
    kept = (word for word in words if word not in ("", "run") and not is_cosmetic("", word))
    return [word.removesuffix("3") if word in ("python3", "pip3") else word for word in kept]


def _has(text: str, command: str) -> bool:
    """Whether a text has a command's program and subcommand together, and its other words."""
    words = [word for word in _words(command) if "<" not in word and word not in ("cd", "export")]

    def has(phrase: list[str]) -> bool:
        lines = (line for line in text.split("\n") if all(word in line for word in phrase))
        return any(f" {' '.join(phrase)} " in f" {' '.join(_words(line))} " for line in lines)

    start = [word for word in words if "=" not in word][:2]
    return all(word in text for word in words) and all(
        map(has, [*([w] for w in words), *[start] * bool(start)])
    )


def _has_prose(text: str, note: str) -> bool:
    """Whether one paragraph of a text has all the terms of a note."""
    wanted = set(terms(note))
    # A term is a stem, which may differ from its word in the last letter.
    parts = (part for part in text.split("\n\n") if all(t[:-1] in part.lower() for t in wanted))
    return bool(wanted) and any(wanted <= set(terms(part)) for part in parts)
