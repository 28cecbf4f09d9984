"""Reads a change from git: each file's role, its diff rows, and the symbol that each row is in."""

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from enum import Enum, auto
from importlib import import_module
from pathlib import Path
from posixpath import splitext
from typing import TYPE_CHECKING, NamedTuple

from .._base.diffs import FileDiff, Side, between, is_instruction, skill_folders
from .._base.failures import MissingExtraError, needing
from .._base.git import GitError, git, git_bytes, merge_base
from .._base.text import decode, one_line, visible

if TYPE_CHECKING:
    from tree_sitter import Node


class Role(Enum):
    """What a file is for, which decides how much a change to it matters."""

    CODE = auto()
    INSTRUCTIONS = auto()
    """Text that steers an agent, such as a skill or a rule. No line of it is a comment."""
    SETTINGS = auto()
    TEST = auto()
    DOCS = auto()
    GENERATED = auto()
    """A lock file, or generated, vendored or binary."""


_OWN_FILES = (".context/",)
_PROMPT_SUFFIXES = (".mdc", ".prompt", ".prompty")
_MAX_PARSED_BYTES = 2 * 1024 * 1024

_ROLES = (
    (
        Role.GENERATED,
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

_GRAMMARS = {
    **dict.fromkeys((".py", ".pyi"), ("python", "language")),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), ("javascript", "language")),
    **dict.fromkeys((".ts", ".mts", ".cts"), ("typescript", "language_typescript")),
    ".tsx": ("typescript", "language_tsx"),
    ".go": ("go", "language"),
    ".rs": ("rust", "language"),
    ".java": ("java", "language"),
}
_FUNCTIONS = frozenset(
    {"function_definition", "function_declaration", "generator_function_declaration"}
    | {"method_definition", "method_declaration", "constructor_declaration", "function_item"}
    | {"macro_definition"}
)
_TYPES = frozenset(
    {"class_definition", "class_declaration", "abstract_class_declaration", "record_declaration"}
    | {"interface_declaration", "enum_declaration", "type_alias_declaration", "type_spec"}
    | {"struct_item", "enum_item", "trait_item", "impl_item", "mod_item", "internal_module"}
)
# Outside functions, these name a value. In JavaScript that is often a function.
_VALUES = frozenset(
    {"variable_declarator", "assignment", "assignment_expression", "const_spec", "var_spec"}
    | {"const_item", "static_item", "field_definition", "public_field_definition"}
)
_LAYOUT = frozenset({"(", ")", '"', "'", "string_end", "line_continuation", "\n"})
_DIRECTIVES = (b"#!", b"//go:", b"// +build")


class DiffRow(NamedTuple):
    sign: str
    text: str
    old: int
    new: int
    """`old` and `new` are line numbers from 0. A side that lacks the row gives its next line."""
    symbol: str = ""


class Symbol(NamedTuple):
    name: str
    lines: range
    parameters: str = ""
    """The parameter list without white space. It is empty unless this is a public function."""


class FileChange(NamedTuple):
    path: str
    heading: str
    role: Role
    rows: list[DiffRow]
    """The whole file, with its removed rows too."""
    symbols: list[Symbol]
    cosmetic: bool
    """Whether it is a document, or only its comments and layout changed."""
    alters_api: bool
    """Whether a public function is gone, or has other parameters."""


class _Syntax(NamedTuple):
    """What tree-sitter tells of a source file."""

    symbols: list[Symbol]
    """Each symbol comes before those that are nested in it."""
    essence: list[tuple[int, str, bytes]] | None
    """The syntax tree without comments and layout, for comparing. None after a syntax error."""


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
        if role not in (Role.GENERATED, Role.DOCS, Role.INSTRUCTIONS):
            before, after = (_parse_source(side.path, side.data) for side in (old, new))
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
    was = {(s.name, s.parameters) for s in before.symbols if s.parameters} if before else set()
    return FileChange(path, heading, role, rows, symbols, cosmetic, bool(was - now))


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
    return Role.GENERATED if made and role is not Role.DOCS else role


def _rows(
    diff: FileDiff, path: str, before: _Syntax | None, after: _Syntax | None
) -> Iterator[DiffRow]:
    if not diff.hunks:
        return
    old, new = _lines(diff.old), _lines(diff.new)
    old_names, new_names = _names(before, len(old)), _names(after, len(new))
    done = 0
    for removed, added, heading in diff.hunks:
        shift = removed.start - added.start
        yield from (DiffRow(" ", new[n], n + shift, n) for n in range(done, added.start))
        outer = path if after else _named_in(decode(heading)) or path
        yield from (DiffRow("-", old[n], n, added.start, old_names[n] or outer) for n in removed)
        yield from (DiffRow("+", new[n], removed.stop, n, new_names[n] or outer) for n in added)
        done = added.stop
    yield from (DiffRow(" ", new[n], n + len(old) - len(new), n) for n in range(done, len(new)))


def _lines(side: Side) -> list[str]:
    lines = decode(side.data).split("\n")
    if len(lines) != side.data.count(b"\n") + 1:
        lines = side.data.decode(errors="replace").split("\n")
    return [line.removesuffix("\r") for line in lines[: len(side.lines())]]


def _names(source: _Syntax | None, lines: int) -> list[str]:
    names = [""] * lines
    for name, span, _ in source.symbols if source else ():
        names[span.start : span.stop] = [name] * len(span)
    return names


def _named_in(heading: str) -> str:
    """The function or class in a hunk's header."""
    found = re.search(r"\b(?:def|class|sub|function|module) +([\w.:]+)|([\w:~]+) ?\(", heading)
    return (found[1] or found[2]) if found else one_line(visible(heading), 60).rstrip(" {:")


def _looks_cosmetic(path: str, role: Role, rows: list[DiffRow]) -> bool:
    """Whether only comments and layout changed, judged by patterns as no parser could say."""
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

    is_small = sum(len(row.text) for row in rows) <= _MAX_PARSED_BYTES
    return is_small and words("+") == words("-")


# Reading a source file's syntax tree, with the extra `comprehension`.


def _parse_source(path: str, data: bytes) -> _Syntax | None:
    """Parse a file, or return None if it is too large or its language has no grammar here.

    Raises `MissingExtraError` without the extra `comprehension`.
    """
    grammar = _GRAMMARS.get(splitext(path)[1].lower())
    if grammar is None or len(data) > _MAX_PARSED_BYTES:
        return None
    with needing("comprehension"):
        from tree_sitter import Language, Parser

        name, function = grammar
        language = Language(getattr(import_module(f"tree_sitter_{name}"), function)())
        root = Parser(language).parse(data).root_node
    essence = None if root.has_error else list(_essence(root, name in ("rust", "java")))
    return _Syntax(list(_symbols(root)), essence)


def _symbols(root: "Node") -> Iterator[Symbol]:
    pending = [(root, "")]
    while pending:
        node, scope = pending.pop()
        if name := _name(node):
            whole = (
                node.parent if node.parent and node.parent.type == "decorated_definition" else node
            )
            scope = f"{scope}.{name}".removeprefix(".")
            yield Symbol(
                scope, range(whole.start_point[0], whole.end_point[0] + 1), _parameters(node, name)
            )
            value = node.child_by_field_name("value")
            if node.type not in _TYPES and not (value and value.type in ("object", "class")):
                continue  # What is inside a function belongs to it.
        pending += [(child, scope) for child in reversed(node.named_children)]


def _parameters(node: "Node", name: str) -> str:
    holder = node.child_by_field_name("value") or node
    opening = _text(node)[:200].partition("(")[0]
    private = name.startswith(("_", "#")) or "private " in opening
    if node.type == "function_item":
        private = "pub " not in opening
    text = "" if private else _text(holder.child_by_field_name("parameters"))
    return "".join(text.split()).replace(",)", ")")


def _name(node: "Node") -> str:
    if node.type not in _FUNCTIONS and node.type not in _TYPES and node.type not in _VALUES:
        return ""
    fields = (node.child_by_field_name(field) for field in ("name", "left", "property", "type"))
    name = _text(next(filter(None, fields), None)).partition("<")[0]
    if receiver := node.child_by_field_name("receiver"):
        owner = _text(receiver).partition("[")[0].strip("()").replace("*", " ").split()[-1:]
        name = ".".join([*owner, name])
    return name if name.replace(".", "").replace("$", "_").replace("#", "_").isidentifier() else ""


def _text(node: "Node | None") -> str:
    return ((node and node.text) or b"").decode(errors="replace")


def _essence(root: "Node", semicolons: bool) -> Iterator[tuple[int, str, bytes]]:
    pending = [(root, 0)]
    while pending:
        node, depth = pending.pop()
        kind = node.type
        if "comment" in kind:
            if (node.text or b"").startswith(_DIRECTIVES):
                yield 0, kind, (node.text or b"").strip()
        elif kind in _LAYOUT or _is_optional(node, semicolons) or _is_docstring(node):
            continue
        elif not node.child_count or kind in ("string_content", "format_specifier"):
            text = (node.text or b"").replace(b"\r\n", b"\n") if node.is_named and depth else b""
            if kind == "jsx_text":
                text = b" ".join(text.split())
            yield depth, kind, text.rstrip(b"'\"") if kind == "string_start" else text
        else:
            if kind != "parenthesized_expression":  # The tree's shape already says what it groups.
                yield depth, kind, b""
                depth += 1
            pending += [(child, depth) for child in reversed(node.children)]


def _is_optional(node: "Node", semicolons: bool) -> bool:
    """Whether the node is a comma or semicolon that a formatter may add or remove."""
    if node.type != ",":
        return node.type == ";" and not semicolons
    around, after = node.parent, node.next_sibling
    while after and "comment" in after.type:
        after = after.next_sibling
    return (after is None or after.type in (")", "]", "}", ">")) and not (
        around and around.type == "subscript"
    )


def _is_docstring(node: "Node") -> bool:
    if node.type != "expression_statement" or node.child_count != 1:
        return False
    parts = [part.type for part in node.children[0].children]
    return "string_start" in parts and "interpolation" not in parts
