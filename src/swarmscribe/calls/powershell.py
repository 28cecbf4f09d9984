"""Reading a PowerShell command line, by rewriting it as a bash line with the same commands.

The rewritten line only serves to tell what the commands do. It is never run or shown.
"""

import re
from collections.abc import Iterator

from .._base.text import lazy
from .shell import MAX_SCRIPT

_STRING = r"""'(?:[^']|'')*+'?|"(?:[^"`]|`.|"")*+"?"""
_TOKEN = lazy(
    rf"""(?P<space>[ \t\r]++|`\r?\n|<\#.*?(?:\#>|\Z)|(?<!\S)\#[^\n]*+)
    |(?P<here>@(?P<quote>['"])[ \t\r]*+\n(?:.*?(?<=\n)(?P=quote)@|.*))
    |(?P<string>{_STRING})
    |(?P<redirection>[\d*]?>>?(?:&\d)?)
    |(?P<joiner>&&|\|\||[;|\n])
    |(?P<opening>[$@]?[({{])
    |(?P<closing>[)}}])
    |(?P<write>\[(?:system\.)?io\.file\]::(?:write|append)all\w++\(\s*+(?P<file>{_STRING}|\$\w++)?)
    |(?P<assignment>\$(?:env:)?(?P<name>\w++)[ \t]*+=[ \t]*+(?:(?P<value>{_STRING})(?=[;\r\n]))?)
    |(?P<bare>(?:[^ \t\r\n;|&(){{}}'"`>$@]|[$@](?![({{'"])|`.)++|.)""",
    re.S | re.X | re.I,
)
_NO_PROGRAM = lazy(r"(?i)[-$\[\d!]|(?:if|else|elseif|for|foreach|while|do|try|catch|finally)$")
"""A statement that starts like this is an expression or a keyword."""
_AS_IN_BASH = {
    "set-location": "cd",
    "push-location": "pushd",
    "pop-location": "popd",
    # These only run their script block, whose commands are read one by one.
    **dict.fromkeys(("foreach-object", "%", "where-object", "where", "?"), "cat"),
}


def as_bash(line: str) -> str:
    return "".join(_pieces(line[:MAX_SCRIPT]))


def _pieces(line: str) -> Iterator[str]:
    starts, is_called = True, False  # Whether a statement starts here, and whether `&` came first.
    for token in _TOKEN.finditer(line):
        kind, text = token.lastgroup, token[0]
        if kind == "space":
            yield " "
        elif kind == "joiner" or text == "{":  # A script block's commands join those around it.
            yield text.replace("{", ";")
            starts = True
        elif text == "&":
            is_called = starts
        elif kind == "assignment":
            value = token["value"] and _word(token["value"])
            yield f"{token['name']}={value}" if value else f"unset {token['name']};"
            starts = True
        elif kind == "closing":
            yield ";: " if text == "}" else ")"
            starts = False
        elif kind in ("opening", "write"):
            if kind == "write":
                yield f";set-content {_word(token['file'] or '')} -value "
            yield ": " * (starts and kind != "write") + (";: " if text == "@{" else "$(")
            starts = text != "@{"
        else:
            if starts and kind == "bare" and text.lower() in _AS_IN_BASH:
                text = _AS_IN_BASH[text.lower()]
            elif starts and not is_called and (kind != "bare" or _NO_PROGRAM.match(text)):
                yield ": "
            yield text.replace("*", "&") if kind == "redirection" else _word(text)
            starts = is_called = False


def _word(text: str) -> str:
    """A string or a bare word in bash's quotes, with its variables and with `/` in its paths."""
    text = text.replace("\\", "/")
    if text.lower() == "$null":
        return "/dev/null"
    if text.startswith(("'", "@'", '@"')):
        text = text[2:-2].strip() if text[0] == "@" else text[1:-1].replace("''", "'")
        return "'" + text.replace("'", "'\\''") + "'"
    text = text[1:-1].replace('""', '`"') if text.startswith('"') else text
    if re.fullmatch(r"[\w./:,=*+-]+", text):
        return text
    text = re.sub(r"(?is)`(.?)|(?<=\$)env:", lambda found: _escaped(found[1] or ""), text)
    return f'"{text}"'


def _escaped(character: str) -> str:
    return f"\\{character}" if character in ("$", "`", '"') else character
