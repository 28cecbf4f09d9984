"""Finding the credentials that have a shape of their own, such as a well-known prefix."""

import re
from collections.abc import Iterator
from functools import cache

from .values import PLACEHOLDER

_TOKENS = (
    r"gh[pousr]_[A-Za-z0-9_]{20,}+",
    r"github_pat_\w{20,}+",
    r"gl(?:pat|dt|rt|ptt|cbt)-[\w-]{16,}+(?:\.[\w-]++)*+",
    r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{16,}+",
    r"sk-(?:[\w-]{0,40}-)?[A-Za-z0-9_]{20,}+[\w-]*+",
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{10,}+",
    r"whsec_[A-Za-z0-9+/=]{20,}+",
    r"(?:xox[a-z]|xapp)-[A-Za-z0-9-]{10,}+",
    r"(?:AKIA|ASIA)[A-Z0-9]{16,}+",
    r"AIza[\w-]{30,}+",
    r"ya29\.[\w.-]{20,}+",
    r"GOCSPX-[\w-]{20,}+",
    r"(?:hf|npm|gsk|r8|shpat|dop_v1|lin_api)_[A-Za-z0-9]{30,}+",
    r"(?:xai|pplx)-[A-Za-z0-9]{30,}+",
    r"hooks\.slack\.com/services/[\w/]{20,}+",
    r"pypi-[\w-]{40,}+",
    r"dckr_pat_[\w-]{20,}+",
    r"hvs\.[\w-]{20,}+",
    r"SG\.[\w-]{16,}+\.[\w-]{16,}+",
    # A JWT whose signature a tool has cut off still gives its claims away.
    r"eyJ[\w-]{8,20000}+\.(?:[\w-]{8,}+\.[\w-]*+|eyJ[\w-]*+)",
)
_KEY_EDGE = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_NOT_A_PLACEHOLDER = r"(?!\$[{(]|\$[A-Z_]+\b|%[A-Z_]+%|[<{\[*]|(?:YOUR|your)[_-])"
# After a host's colon, these are a port, and any @ further on belongs to the path or to other text.
_PORT = rf"(?:\d{{1,5}}|{PLACEHOLDER}|\$?\w{{0,20}}(?i:port)|[\"'] ?\+[\w.()]+\+[\"'])[/?\"'`,)\]>]"

# Each rule is the lower-case word at which it starts, and a pattern whose group `secret` is
# masked. Looking for the word first is ten times faster than scanning with the patterns.
_RULES = (
    (
        b"-----begin ",
        # A key whose end was cut off runs to the end of its base64 lines.
        rf"(?P<secret>-----BEGIN {_KEY_EDGE}(?:(?:(?!-----BEGIN )[\s\S])*?-----END {_KEY_EDGE}"
        r"|(?:(?:\s|\\n|>)*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info): \S+))*+))",
    ),
    (
        b"://",
        rf"://(?!git@)[^\s:/?#\[]{{0,200}}:(?!{PLACEHOLDER}@|{_PORT})(?P<secret>[^\s@]{{1,500}}+"
        r"(?:@[^\s/@\"',]{1,200}+(?=@))*+)@(?!sha\d+:)",
    ),
    (b"://", r"://(?P<secret>[A-Za-z0-9]{32,200}+)(?::[\w-]{0,20})?@"),  # A token as the user.
    (
        b"authorization",
        r"(?i:authorization[\"'\]]{0,2}[ \t]{0,9}[:=,][ \t]{0,9}[\"']?(?:bearer|basic|token))"
        rf"[ \t]++[\"'`]?{_NOT_A_PLACEHOLDER}(?P<secret>[\w.~+/=:|-]{{6,}}+)",
    ),
    (
        b"bearer",
        rf"\b(?i:bearer)[ \t]++[\"'`]?{_NOT_A_PLACEHOLDER}"
        r"(?=[\w.~+/-]{0,200}?\d|[A-Za-z]{24})(?P<secret>[\w.~+/=-]{12,}+)",
    ),
)
_RULES_WITHOUT_URLS = tuple(rule for rule in _RULES if rule[0] != b"://")
"""A URL holds a credential only before an @."""
_TOKEN_RULE = "|".join(_TOKENS)
# A token starts a word, or follows an escape such as \n, %20 or a colour code.
_BEFORE_TOKEN = r"(?<![A-Za-z0-9])|(?<=\\[nt])|(?<=%[0-9A-F]{2})|(?<=[\d\[]m)"
_WORD_BYTES = bytes(chr(byte).isalnum() or chr(byte) in "_-+/=." for byte in range(256))
_SHORTEST_TOKEN = b"\1" * 15


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


def shaped_secrets(text: str, plain: bytes) -> Iterator[tuple[int, int]]:
    """The spans of such credentials. `plain` is `text` in lower-case ASCII, at the same offsets."""
    for word, pattern in _RULES if b"@" in plain else _RULES_WITHOUT_URLS:
        at = plain.find(word)
        while at >= 0:
            if match := _compiled(pattern).match(text, at):
                yield match.span("secret")
            at = plain.find(word, match.end() if match else at + 1)
    yield from _ends_of_keys(text) if b"-----end " in plain else ()
    # A token is a long run of word characters, and prose has few of those.
    runs = plain.translate(_WORD_BYTES) + b"\0"
    end, search = 0, _compiled(_TOKEN_RULE).search
    while (at := runs.find(_SHORTEST_TOKEN, end)) >= 0:
        end = runs.find(0, at)
        while match := search(text, at, end):
            if _compiled(_BEFORE_TOKEN).match(text, match.start()):
                yield match.span()
                at = match.end()
            else:
                at = _compiled("[A-Za-z0-9]*").match(text, match.start()).end()  # type: ignore[union-attr]


def _ends_of_keys(text: str) -> Iterator[tuple[int, int]]:
    """The spans of private keys whose start is missing, as after `tail`."""
    position = 0
    for end in _compiled(rf"-----END {_KEY_EDGE}").finditer(text):
        before = text[position : end.start()][::-1]  # A pattern can only read forwards.
        lines = _compiled(r"(?:\s|n\\)++[\w+/=]++(?:(?:\s|n\\)++[\w+/=]{16,}+)*+").match(before)
        if lines and len(lines[0]) > 16:
            yield end.start() - lines.end(), end.end()
        position = end.end()
