"""The files and targets that a lesson names, and that it needs a checkout to have.

A need is a file's path from the top of the repository, or `path#target` for a make, npm or nox
target that the file defines. All functions here are pure.
"""

import json
import re
from collections.abc import Iterator

from .._base.patterns import lazy
from .entry import MAX_CURATED_BYTES, Entry, bookkeeping

_FILE = lazy(r"(?<![\w/:.~$@-])(\./|\$\{?(?!HOME)\w+\}?/)?([\w.@-]++(?:/[\w.@\[\]-]++)*)")
_OPTIONS = r"(?: (?:-[Cfjw]|--(?:prefix|filter|cwd|dir|workspace)) [^\s-]\S*| -\S+| \w+=\S+)*"
_NAMES = r"((?: [\w][\w:./-]*){1,4})"
# After these words, "make" is the English verb, and not the program.
_NO_VERB = "".join(
    rf"(?<!\b{word} )" for word in ("to", "will", "can", "should", "must", "that", "they", "not")
)
_CALLS = {
    r"(?:GNUm|M|m)akefile|.*\.mk": lazy(rf"{_NO_VERB}\bmake{_OPTIONS}{_NAMES}"),
    r"package\.json": lazy(
        rf"\b(?:npm|pnpm|yarn|bun){_OPTIONS}(?: run(?:-script)?{_OPTIONS})?( \w[\w:./-]*)"
    ),
    r"noxfile\.py": lazy(rf"\bnox(?: -\S+)*? (?:-[rR]?[se]|--sessions?)=?{_NAMES}"),
}
_PYTHON = lazy(r"-[23]\.\d+$")
"""nox adds a session's Python to its name."""
_RULE = lazy(r"(?m)^([^\s:#=][^:#=\n]*)::?(?!:?=)")
_SESSION = lazy(r"(?m)^(?:async )?def (\w+)\(|\bname=[\"']([\w.-]+)")


def named_files(text: str) -> set[str]:
    """Every word that may be a file's name or path."""
    words = ((top, word.rstrip(".")) for top, word in _FILE.findall(text.replace("\\", "/")))
    return {word for top, word in words if top or re.search("[./]|file$", word)}


def named_targets(text: str) -> Iterator[tuple[str, str]]:
    """Pairs of a pattern for the files that could define a target, and that target's name."""
    for files, call in _CALLS.items():
        for names in call.findall(text):
            yield from ((files, _PYTHON.sub("", name.rstrip(".:"))) for name in names.split())


def targets_in(path: str, text: str) -> set[str]:
    """The targets that a Makefile, a `package.json` or a `noxfile.py` defines."""
    if path.endswith(".json"):
        try:
            return set(json.loads(text)["scripts"])
        except (ValueError, LookupError, TypeError, RecursionError):
            return set()
    if path.endswith(".py"):
        return {function or name for function, name in _SESSION.findall(text)}
    return {name for names in _RULE.findall(text) for name in names.split()} - {".PHONY"}


def needs_of(entry: Entry) -> tuple[str, ...]:
    """An entry's needs, less those that a person has since edited out of its text."""
    if not (noted := bookkeeping(entry).needs):
        return ()
    text = f"{entry.description}\n{bookkeeping(entry).trigger}\n{entry.body[:MAX_CURATED_BYTES]}"
    files, targets = named_files(text), {name for _, name in named_targets(text)}

    def is_named(need: str) -> bool:
        path, _, target = need.partition("#")
        return target in targets if target else any(f"/{path}".endswith(f"/{f}") for f in files)

    return tuple(filter(is_named, noted))


def in_words(need: str) -> str:
    path, _, target = need.partition("#")
    return f"the target {target} of {path}" if target else path
