"""Deciding whether a command line only reads. Anything that is not understood is refused."""

import re
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from .._base.extras import needing
from .._base.patterns import lazy

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_COMMAND = 20_000

_GROUPS = frozenset({"program", "list", "pipeline", "redirected_statement"})
_JOINERS = frozenset({"&&", "||", "|", "|&", ";", "comment"})
_LITERALS = frozenset(
    {"word", "number", "raw_string", "string", "string_content", "concatenation", '"'}
)
_ODD_CHARACTER = lazy("[\x00-\x08\x0b-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")
_HARMLESS_SETTING = lazy(r"(LC_[A-Z]+|LANG|TZ|NO_COLOR)=[\w./-]*")
_VARIABLE = lazy(r"\$\w+|\$\{\w+\}")
_QUOTED = lazy(r"\\.|'[^']*'|\"(?:\\.|[^\"\\])*\"")
_EXPANDS = lazy(r".*(?:[*?\[]|\{(?!\}$))")
_EXPANDS_TO_FLAG = lazy(r"(?:[-_].*?)?\{.*(?:,|\.\.)|-[^=]*[*?\[]")
_FILES_IN_FOLDER = lazy(r"[\w./][\w./-]*[*?][\w./*?-]*")
_FILE_TEST = lazy(r"\[ (! )?-[defLrswx] [\w./-]+ \]")

# To bash, `test-all` is some program, so in lower case only the common cmdlets are known.
_CMDLET = lazy(
    r"(?:Get|Test|GET|TEST)-[A-Za-z0-9]+|(?i:select-string|test-path|get-(?:childitem|content|date"
    r"|item|itemproperty|location|process|service|command|filehash))"
)
# In PowerShell these run code, and neither a backslash nor a typographic quote is what bash sees.
_POWERSHELL_CODE = lazy(r"[(){}@]")
# PowerShell has aliases such as `sort` and `cat`, which run a script block that they are given.
_SCRIPT_BLOCK = lazy(r"[\s:,]\{(?!\}|[\w./-]+,)")
_POWERSHELL_DIFFERS = lazy("\\\\[;|&<>\"'#$`\n]|[`\u2018-\u201e]|<#")
_POWERSHELL_EFFECTS = lazy(
    r"(?i)-(rep(a|ai|air)?|onl\w*|asj\w*|wa|wait?|inst(a|al|all)?|download|showw\w*)(:.*)?"
)


def is_read_only(command: str) -> bool:
    """Tell whether a bash or PowerShell command line is known to only read.

    This is a guard rail, not a sandbox: it cannot see aliases, `PATH` or git's configuration.

    Args:
        command: The command line, which may have pipes and lists. It is parsed, and never run.

    Returns:
        True if every part is known to write nothing and to run no unchecked program. False for
        anything that is not understood, and for a line of over 20,000 characters.

    Raises:
        MissingExtraError: If the extra `reflex` is not installed.
    """
    if not isinstance(command, str) or not 0 < len(command) <= MAX_COMMAND:
        return False
    powershell = bool(re.search(rf"(^|[;|&\n])\s*({_CMDLET.pattern})", command))
    if _ODD_CHARACTER.search(command) or (powershell and _POWERSHELL_DIFFERS.search(command)):
        return False
    if "#" not in command:  # A comment ends at its line's end, backslash or not.
        command = command.replace(" \\\n", " ")
    # The grammar takes an escaped space for a plain one, and so `\ #` for the start of a comment.
    if re.search(r"\\\n|\\[ \t]#", command):
        return False
    with needing("reflex"):
        from tree_sitter import Parser

        tree = Parser(_bash()).parse(command.encode())
    pending, commands = [tree.root_node], 0
    if tree.root_node.has_error:
        return False
    while pending:
        node = pending.pop()
        if node.type in _GROUPS:
            pending += node.children
        elif (node.type == "command" and _reads(node, powershell)) or (
            node.type == "test_command" and _FILE_TEST.fullmatch(_text(node))
        ):
            commands += 1
        elif node.type not in _JOINERS and not _harmless_redirect(node, powershell):
            return False
    return commands > 0


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _text(node: "Node") -> str:
    return (node.text or b"").decode()


def _reads(command: "Node", powershell: bool) -> bool:
    parts = [
        node
        for node in command.children
        if not _harmless_redirect(node, powershell)
        and not (node.type == "variable_assignment" and _HARMLESS_SETTING.fullmatch(_text(node)))
    ]
    if not parts or parts[0].type != "command_name":
        return False
    name, nodes = _text(parts[0]), parts[1:]
    unquoted = _QUOTED.sub("_", _text(command))
    if "\n" in unquoted:  # The grammar can join two lines that bash runs as two commands.
        return False
    if _CMDLET.fullmatch(name):
        effects = any(_POWERSHELL_EFFECTS.fullmatch(_text(node)) for node in nodes)
        return not (effects or _POWERSHELL_CODE.search(unquoted)) and all(map(_only_names, nodes))
    if _SCRIPT_BLOCK.search(unquoted) or (powershell and "{" in unquoted):
        return False
    return _program_reads(name, nodes) and _adjoin(parts)


def _program_reads(name: str, nodes: list["Node"]) -> bool:
    from . import programs  # Its patterns are slow to compile, and most processes never need them.

    if name in programs.ALWAYS_READ:
        return all(map(_only_names, nodes))  # No value of a variable makes these write.
    if not all(map(_is_literal, nodes)):
        return False
    words = [_text(node) for node in nodes]
    while name in programs.TAKE_FILES and words and _FILES_IN_FOLDER.fullmatch(words[-1]):
        words.pop()
    # Braces and wildcards could spell a flag or a script that the check would not see.
    expands = _EXPANDS_TO_FLAG if name in programs.TAKE_PATTERNS else _EXPANDS
    if any(expands.match(_QUOTED.sub("_", word)) for word in words):
        return False
    return programs.reads(name, [_QUOTED.sub(_unquote, word) for word in words])


def _unquote(quoted: re.Match[str]) -> str:
    text = quoted[0]
    if text[0] == '"':
        return re.sub(r'\\([$`"\\])', r"\1", text[1:-1])
    return text[1:-1] if text[0] == "'" else text[1]


def _adjoin(parts: list["Node"]) -> bool:
    """False where the grammar split what bash takes for one word."""
    return all(one.end_byte < other.start_byte for one, other in pairwise(parts))


def _is_literal(node: "Node", also: Callable[["Node"], bool] = lambda node: False) -> bool:
    if also(node):
        return True
    if node.type == "$":  # At the end of a word, as in a regular expression, it is only itself.
        return node.next_sibling is None or node.next_sibling.type == '"'
    hidden = node.type in ("word", "string_content") and re.search(
        r"`|\$[\w({\['\"@*]", re.sub(r"\\.", "", _text(node))
    )
    return (
        node.type in _LITERALS and not hidden and all(_is_literal(c, also) for c in node.children)
    )


def _only_names(node: "Node") -> bool:
    def plain(part: "Node") -> bool:
        expands = part.type in ("simple_expansion", "expansion")
        return expands and _VARIABLE.fullmatch(_text(part).strip()) is not None

    return _is_literal(node, plain)


def _harmless_redirect(node: "Node", powershell: bool) -> bool:
    if node.type != "file_redirect":
        return False
    text = _text(node)
    if re.fullmatch(r"(\d?|&)>>?[ \t]*/dev/null|\d?>&[12-]", text):
        return True
    if powershell and re.fullmatch(r"\d?>[ \t]*\$null", text):
        return True
    source = node.children[-1]
    simple = [child.type for child in node.children[:-1]] == ["<"] and _is_literal(source)
    return simple and "dev/" not in re.sub(r"[\\'\"]", "", text)  # bash connects to /dev/tcp/.
