"""Reads a change from git: each file's role, its diff rows, and the symbol that each row is in."""

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from posixpath import splitext
from typing import NamedTuple

from .._base.diffs import FileDiff, Side, between, is_instruction, skill_folders
from .._base.failures import MissingExtraError
from .._base.git import GitError, git, git_bytes, merge_base
from .._base.text import decode, one_line, visible
from . import syntax
from .syntax import Source, Symbol

_OWN_FILES = (".context/",)
_PROMPT_SUFFIXES = (".mdc", ".prompt", ".prompty")


class Role(Enum):
    CODE = auto()
    INSTRUCTIONS = auto()
    """Text that steers an agent, such as a skill or a rule. No line of it is a comment."""
    SETTINGS = auto()
    TEST = auto()
    DOCS = auto()
    MADE = auto()
    """A lock file, or generated, vendored or binary."""


_ROLES = (
    (
        Role.MADE,
        r"\.lockb?$|[-.]lock\.(json|ya?ml|toml|hcl)$|\.lockfile$|(^|/)(go(\.work)?\.sum|npm-shrinkwrap\.json)$"
        r"|(^|/)(pylock\.(\w+\.)?toml|package\.resolved)$"
        r"|\.min\.\w+$|\.(map|snap|svg)$|_pb2(_grpc)?\.pyi?$|\.pb(\.\w+)+$|[._](generated|gen|g)\.\w+$"
        r"|(^|/)(vendor|node_modules|third_party|dist|generated|__generated__)/",
    ),
    (Role.SETTINGS, r"(^|/)((requirements|constraints)[^/]*|cmakelists|robots)\.txt$"),
    (
        Role.DOCS,
        r"\.(md|mdx|markdown|rst|adoc|txt)$|(^|/)(readme|licen[cs]e|notice|authors|changelog)$"
        r"|^docs?/.*\.(png|jpe?g|gif|pdf)$",
    ),
    (
        Role.TEST,
        r"(^|/)(tests?|__tests__|spec)/|(^|/)test_|[._](test|spec)\.\w+$|(?-i:Test)\.java$",
    ),
    (Role.SETTINGS, r"\.(json|jsonl|ya?ml|toml|ini|cfg|xml|csv|properties)$|(^|/)\.[^/.]+$"),
)
_GENERATED = re.compile(
    rb"(?im)^\W{0,6}(@generated|(this (file|code) (is|was) )?auto-?generated|code generated"
    rb"|.{0,80}generated.{0,80}do not (edit|modify))"
)
_STRING = r"""\"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'"""
# Each item has file suffixes, the pattern of their comments, and whether white space between tokens
# is only layout.
_COMMENTS = (
    (".py .rb .pl .r .yml .yaml .toml .tf .ps1 .sh .bash", r"(?:^|(?<=\s))#(?!!).*", False),
    (".ini .cfg .mk .gitignore", r"^[ \t]*#.*", False),
    (".c .h .cc .cpp .hpp .cs .kt .swift .scala .php .dart .proto", r"//.*|/\*[\s\S]*?\*/", True),
    (".css .scss", r"/\*[\s\S]*?\*/", False),
    (".js .jsx .ts .tsx .go .rs .java", r"^[ \t]*//(?!go:).*", False),
    (".html .xml .vue .svelte", r"<!--[\s\S]*?-->", False),
    (".sql .lua", "--.*", True),
    (".json", "(?!)", True),
)
_UNINDENTED = (".sh", ".bash", ".css", ".scss", ".html", ".xml", ".vue", ".rb", ".toml", ".tf")


class Row(NamedTuple):
    sign: str
    text: str
    old: int
    new: int
    """`old` and `new` are line numbers from 0. A side that lacks the row gives its next line."""
    symbol: str = ""


class FileChange(NamedTuple):
    path: str
    heading: str
    role: Role
    rows: list[Row]
    """The whole file, with its removed rows too."""
    symbols: list[Symbol]
    cosmetic: bool
    alters_api: bool


def read(top: Path, base: str, head: str | None, notices: list[str]) -> list[FileChange]:
    """The files that differ between `base` and `head`.

    With no `head`, the change ends at the work tree, and includes untracked files.
    """
    with suppress(GitError):  # `base` may be a tree, such as the empty one.
        base = merge_base(top, base, head or "HEAD")
    unborn = base == "HEAD" and head is None
    old = empty_tree(top) if unborn else _tree(top, base)
    if head is not None:
        diffs = between(top, old, new := _tree(top, head), _OWN_FILES)
        skills = skill_folders(top, (old, new))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            env = _scratch_storage(top, scratch)
            settings = "-c", "core.safecrlf=false", "-c", "core.splitIndex=false"
            # Leave out `.context/`, where another session may be adding and removing files. It is
            # written as a pattern, since git refuses the plain path if that is ignored.
            git_bytes(top, *settings, "add", "--all", "--", ".", ":(exclude)[.]context/*", env=env)
            new = git_bytes(top, "write-tree", env=env).decode().strip()
            diffs = between(top, old, new, _OWN_FILES, env)
            skills = skill_folders(top, (old, new), env)
    return [_change(diff, _role(diff, skills), notices) for diff in diffs]


def empty_tree(top: Path) -> str:
    return git(top, "hash-object", "-t", "tree", "--stdin")


def _tree(top: Path, revision: str) -> str:
    try:
        return git(top, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}")
    except GitError:
        raise GitError(f"{revision!r:.80} is not a commit of {top}") from None


def _scratch_storage(top: Path, scratch: str) -> dict[str, str]:
    """Environment variables that make git write its index and objects under `scratch`.

    With them, reading uncommitted work changes nothing in the repository.
    """
    index, objects = (top / git(top, "rev-parse", "--git-path", n) for n in ("index", "objects"))
    with suppress(FileNotFoundError):
        shutil.copy2(index, Path(scratch, "index"))
    Path(scratch, "objects/info").mkdir(parents=True)
    Path(scratch, "objects/info/alternates").write_bytes(os.fsencode(objects.absolute()) + b"\n")
    return {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_OBJECT_DIRECTORY": f"{scratch}/objects"}


def _change(diff: FileDiff, role: Role, notices: list[str]) -> FileChange:
    old, new, hunks = diff
    path = _shown(new.path)
    facts = {
        "new": not old.exists,
        "deleted": not new.exists,
        f"renamed from {_shown(old.path)}": old.path != new.path,
        f"mode {new.mode}": old.exists and new.exists and old.mode != new.mode,
        "binary": hunks is None,
    }
    notes = ", ".join(fact for fact, holds in facts.items() if holds)
    before = after = None
    try:
        if role not in (Role.MADE, Role.DOCS, Role.INSTRUCTIONS):
            before, after = (syntax.parse(side.path, side.data) for side in (old, new))
    except MissingExtraError as error:
        notices += [f"symbols come from hunk headers, as {error}"] * (not notices)
    rows = list(_rows(diff, path, before, after))
    if before and after and before.essence is not None and after.essence is not None:
        cosmetic = before.essence == after.essence
    else:
        cosmetic = _looks_cosmetic(new.path, role, rows)
    cosmetic = role is Role.DOCS or (cosmetic and not notes)
    heading = f"=== {path}" + (notes and f" ({notes})")
    symbols = after.symbols if after else []
    now = {(symbol.name, symbol.parameters) for symbol in symbols}
    gone = [
        s
        for s in (before.symbols if before else ())
        if s.parameters and (s.name, s.parameters) not in now
    ]
    return FileChange(path, heading, role, rows, symbols, cosmetic, bool(gone))


def _shown(path: str) -> str:
    return path if path.isprintable() else ascii(path)


def _role(diff: FileDiff, skills: Collection[str]) -> Role:
    path = diff.new.path
    role = next((role for role, signs in _ROLES if re.search(signs, path, re.I)), Role.CODE)
    if re.search(r"(?i)^docs?/.*\.svg$", path):
        role = Role.DOCS
    # A skill's scripts stay code, so that they keep their symbols and their comments.
    is_text = role in (Role.DOCS, Role.SETTINGS) or path.lower().endswith(_PROMPT_SUFFIXES)
    if is_text and any(is_instruction(side.path, skills) for side in (diff.old, diff.new)):
        role = Role.INSTRUCTIONS
    opening = (diff.new.data or diff.old.data)[:600]
    made = diff.hunks is None or _GENERATED.search(opening)
    return Role.MADE if made and role is not Role.DOCS else role


def _rows(diff: FileDiff, path: str, before: Source | None, after: Source | None) -> Iterator[Row]:
    if not diff.hunks:
        return
    old, new = _lines(diff.old), _lines(diff.new)
    old_names, new_names = _names(before, len(old)), _names(after, len(new))
    done = 0
    for removed, added, heading in diff.hunks:
        shift = removed.start - added.start
        yield from (Row(" ", new[n], n + shift, n) for n in range(done, added.start))
        outer = path if after else _named_in(decode(heading)) or path
        yield from (Row("-", old[n], n, added.start, old_names[n] or outer) for n in removed)
        yield from (Row("+", new[n], removed.stop, n, new_names[n] or outer) for n in added)
        done = added.stop
    yield from (Row(" ", new[n], n + len(old) - len(new), n) for n in range(done, len(new)))


def _lines(side: Side) -> list[str]:
    lines = decode(side.data).split("\n")
    if len(lines) != side.data.count(b"\n") + 1:
        lines = side.data.decode(errors="replace").split("\n")
    return [line.removesuffix("\r") for line in lines[: len(side.lines())]]


def _names(source: Source | None, lines: int) -> list[str]:
    names = [""] * lines
    for name, span, _ in source.symbols if source else ():
        names[span.start : span.stop] = [name] * len(span)
    return names


def _named_in(heading: str) -> str:
    """The function or class in a hunk's header."""
    found = re.search(r"\b(?:def|class|sub|function|module) +([\w.:]+)|([\w:~]+) ?\(", heading)
    return (found[1] or found[2]) if found else one_line(visible(heading), 60).rstrip(" {:")


def _looks_cosmetic(path: str, role: Role, rows: list[Row]) -> bool:
    suffix = ".md" if role is Role.INSTRUCTIONS else splitext(path)[1].lower() or ".ini"
    known = ((signs, free) for names, signs, free in _COMMENTS if suffix in names.split())
    comment, free_layout = next(known, ("(?!)", False))

    def words(absent: str) -> list[str]:
        text = "\n".join(row.text for row in rows if row.sign != absent)
        text = re.sub(f"(?m)({_STRING})|{comment}", r"\1", text)
        if free_layout:
            return re.findall(rf"(?m){_STRING}|^#.*|\w+|[-+&|]{{2}}|\S", text)
        lines = [line.rstrip() for line in text.split("\n") if line.strip()]
        return [line.strip() for line in lines] if suffix in _UNINDENTED else lines

    return sum(len(row.text) for row in rows) <= syntax.MAX_PARSED_BYTES and words("+") == words(
        "-"
    )
