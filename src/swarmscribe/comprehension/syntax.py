"""What tree-sitter can tell of a source file: its symbols, and what it says apart from layout."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from posixpath import splitext
from typing import TYPE_CHECKING, NamedTuple

from .._base.failures import needing

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_PARSED_BYTES = 2 * 1024 * 1024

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


class Symbol(NamedTuple):
    name: str
    lines: range
    parameters: str = ""
    """The parameter list without white space. It is empty unless this is a public function."""


class Source(NamedTuple):
    symbols: list[Symbol]
    """Each symbol comes before those that are nested in it."""
    essence: list[tuple[int, str, bytes]] | None
    """The syntax tree without comments and layout, for comparing. None after a syntax error."""


def parse(path: str, data: bytes) -> Source | None:
    """Parse a file, or return None if it is too large or its language has no grammar here.

    Raises `MissingExtraError` without the extra `comprehension`.
    """
    grammar = _GRAMMARS.get(splitext(path)[1].lower())
    if grammar is None or len(data) > MAX_PARSED_BYTES:
        return None
    with needing("comprehension"):
        from tree_sitter import Parser

        root = Parser(_language(*grammar)).parse(data).root_node
    essence = None if root.has_error else list(_essence(root, grammar[0] in ("rust", "java")))
    return Source(list(_symbols(root)), essence)


@cache
def _language(name: str, function: str) -> "Language":
    from tree_sitter import Language

    return Language(getattr(import_module(f"tree_sitter_{name}"), function)())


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
