"""Taking credentials out of text, by their shape, their name, or their place in a command.

After the public functions comes one section for each of those three ways to find a credential. The
last section judges a value, since code, a path or a placeholder may stand in a credential's place.

The hook loads this module for every tool call, so no pattern is compiled before a text needs it.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from .text import SPLIT_OFF, STOP_WORDS, lazy, visible

MASK = "[REDACTED]"
# What stands for a secret in instructions: $TOKEN, ${TOKEN}, %TOKEN%, <token>, {token}, ***.
PLACEHOLDER = (
    r"(?:\$?\{+[\w. ]*\}+|[$#]\{+ ?[\w.]{2,}[^\n{}]{0,80}\}+|\{\{ [^\n{}]{1,80}\}\}"
    r"|\$\([a-zA-Z][\w-]+(?: [^\n]{0,200})?\)|\$(?:[A-Z_][A-Z\d_]*|[a-z_]+|env:\w+|\w+\$)"
    r"|%[A-Z_]+%|%(?:\(\w+\))?[sd]|<[\w -]+>|<\|\w+\|>|<%[^\n]{1,80}%>"
    r"|\[REDACTED\]|\*+|[xX]{3,}|\.{3})"
)

_Span: TypeAlias = tuple[int, int]

_MARGIN = 10_000
"""This much more is read than is kept, so that a credential which spans the cut is seen."""
_SAMPLE = 300
"""A value is judged by this many characters, so that the time stays linear in the text's length."""
_GAP = r"(?:[ \t]|\\\r?\n){1,80}+"
"""The space between two words of a command line, which may be a continued line."""


def redact(text: str) -> str:
    """`text` with each credential replaced by `MASK`."""
    kept, position = [], 0
    for start, end in secrets_in(text):
        kept.append(text[position:start] + MASK)
        position = end
    return "".join(kept) + text[position:]


def secrets_in(text: str) -> list[_Span]:
    """The spans that `redact` masks, in order."""
    spans: list[_Span] = []
    for start, end in _secrets(text):
        # Hidden characters may have split a credential, so the rest of its word is masked too.
        # A span inside the last one is skipped, which keeps the time linear.
        is_within = spans and end <= spans[-1][1]
        if not is_within and (rest := SPLIT_OFF.match(text, end)):
            end = rest.end()
        if spans and start < spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def redact_named(text: str, name: str) -> str:
    """`redact` for a value that stands apart from its name, as in a mapping."""
    if (text := redact(text)) and name and MASK not in text:
        opening = f'{name[-100:]} = "'
        if any(start <= len(opening) < end for start, end in _secrets(f'{opening}{text[:1000]}"')):
            return MASK
    return text


def redact_cut(text: str) -> str:
    """`redact` for text that was cut short, perhaps in the middle of a credential."""
    text = redact(text)
    for start, end in _secrets(text + "A1" * 32 + "@"):
        if start < len(text) < end and not text[start:].isdigit():  # Digits are a port.
            return text[:start] + MASK
    return text


def redact_ends(text: str, size: int) -> str:
    """`redact` for a text of which only `size` characters at each end will be kept.

    The middle of a long text is left out, so the cost does not grow with the text.
    """
    if len(text) <= 2 * (read := size + _MARGIN):
        return redact(text)
    end = re.sub(r"\A\S*", "", text[-read:])  # Its first word may be the rest of a credential.
    return f"{redact_cut(text[:read])}\n{redact(end)}"


def visible_after_redaction(text: str) -> str:
    """`visible` for redacted text. Taking out a colour code may join the halves of a credential."""
    shown = visible(text)
    return text if shown == text else redact(shown)


def _secrets(text: str) -> list[_Span]:
    plain = text.encode("ascii", "replace").lower()  # One byte a character, so offsets agree.
    return sorted([span for find in _finders() for span in find(text, plain)])


def _finders() -> tuple[Callable[[str, bytes], Iterator[_Span]], ...]:
    """Each takes a text, and `plain`: the same text in lower-case ASCII, at the same offsets."""
    return _by_shape, _by_name, _by_command


# Credentials that have a shape of their own, such as a well-known prefix.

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

# Each rule has lower-case text without which it cannot match, and a pattern whose group `secret`
# is masked.
_SHAPES = (
    (
        b"-----begin ",
        # A key whose end was cut off runs to the end of its base64 lines.
        rf"(?P<secret>-----BEGIN {_KEY_EDGE}(?:(?:(?!-----BEGIN )[\s\S])*?-----END {_KEY_EDGE}"
        r"|(?:(?:\s|\\n|>)*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info): \S+))*+))",
    ),
    (
        b"@",
        rf"://(?!git@)[^\s:/?#\[]{{0,200}}:(?!{PLACEHOLDER}@|{_PORT})(?P<secret>[^\s@]{{1,500}}+"
        r"(?:@[^\s/@\"',]{1,200}+(?=@))*+)@(?!sha\d+:)",
    ),
    (b"@", r"://(?P<secret>[A-Za-z0-9]{32,200}+)(?::[\w-]{0,20})?@"),  # A token as the user.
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
_TOKEN = lazy("|".join(_TOKENS), re.ASCII)
# A token starts a word, or follows an escape such as \n, %20 or a colour code.
_BEFORE_TOKEN = lazy(r"(?<![A-Za-z0-9])|(?<=\\[nt])|(?<=%[0-9A-F]{2})|(?<=[\d\[]m)", re.ASCII)
_TOKEN_BYTES = bytes(chr(byte).isalnum() or chr(byte) in "_-+/=." for byte in range(256))
_SHORTEST_TOKEN = b"\1" * 15
_KEY_END = lazy(rf"-----END {_KEY_EDGE}")
_KEY_LINES_REVERSED = lazy(r"(?:\s|n\\)++[\w+/=]++(?:(?:\s|n\\)++[\w+/=]{16,}+)*+", re.ASCII)


def _by_shape(text: str, plain: bytes) -> Iterator[_Span]:
    for needed, pattern in _SHAPES:
        if needed in plain:
            yield from (match.span("secret") for match in re.finditer(pattern, text, re.ASCII))
    if b"-----end " in plain:
        yield from _ends_of_keys(text)
    # A token is a long run of certain characters, and prose has few of those.
    runs, end = plain.translate(_TOKEN_BYTES) + b"\0", 0
    while (at := runs.find(_SHORTEST_TOKEN, end)) >= 0:
        end = runs.find(0, at)
        while token := _TOKEN.search(text, at, end):
            if _BEFORE_TOKEN.match(text, at := token.start()):
                yield token.span()
                at = token.end()
            else:
                at += len(_first_match(["[A-Za-z0-9]+"], text, at, end))


def _ends_of_keys(text: str) -> Iterator[_Span]:
    """The spans of private keys whose start is missing, as after `tail`."""
    position = 0
    for end in _KEY_END.finditer(text):
        before = text[position : end.start()][::-1]  # A pattern can only read forwards.
        if (lines := _KEY_LINES_REVERSED.match(before)) and len(lines[0]) > 16:
            yield end.start() - lines.end(), end.end()
        position = end.end()


# Credentials that are known by the name that they are given.

_STEMS = (b"pass", b"pw", b"secret", b"token", b"key", b"credential", b"auth")
_PASSWORD_WORD = lazy(r".*pass(?:w(?:or)?d|phrase)|(?:db|key|require|ssh|store)?(?:pass|pwd?)")
_SECRET_KEYS = """access account admin api app auth client consumer deploy encryption hmac jwt
    license master private secret service session shared signing storage subscription
    write""".split()  # noqa: SIM905
_SECRET_WORD = lazy(rf".*(?:secret|token)|credentials?|.*(?:{'|'.join(_SECRET_KEYS)})key")
# An upper-case NAME_KEY is taken for a service's key, unless NAME ends in one of these.
_OTHER_KEYS = lazy(
    "cache|foreign|gpg|hash|host|idempotency|issue|lock|object|partition|primary|project|pub"
    "|public|publishable|range|routing|s3|3|sort|unique"
)
# A name that goes on with one of these still holds the secret, as DB_PASSWORD_PROD does.
_VARIANT = lazy(r"\d+|b|base|dev|hex|key|live|new|old|prod(?:uction)?|staging|test|value")
# One that goes on with one of these only says something about it.
_ABOUT = lazy("arn|commit|dir|endpoint|file|fingerprint|id|name|path|ref|rev|sha|ur[il]|version")
_NO_CREDENTIAL = lazy(r"(?:cache|cancellation|continuation|idempotency|next|page)_?[tT]oken$")
_PARSER_ERROR = lazy(r"(?i)(?:expected|unrecognized) $")

# Most names are followed by ordinary words, and passing over those keeps a write quick.
_IN_PROSE = lazy(r"[a-z]{2,40}+(?=(?: is| was| to)?+ (?!string |or )[a-z]{1,11}(?:[ ,]|\.\s))")
_NAME_START = lazy(r"(?<![\w-])(?:(?i:api|access|private|secret)[. ]|[\w-]*+)\Z", re.ASCII)
_NAME_END = lazy(r"[\w-]{0,40}+", re.ASCII)
_CLOSED = r"(?:\\{0,7}[\"'`]|[*_]{1,2})?(?:\]|\[\d{0,4}\])?[?!]?"
_TYPE = r"(?:&(?:'static )?)?[\w.?]++(?:[\[<][\w.,| \[\]<>]{0,40}[\]>])?(?: ?\| ?\w++){0,3}"
_ASSIGNED = (
    rf"{_CLOSED}[ \t]{{0,40}}(?::=|=>|<-|(?:\?|\+|\|\||\?\?)?={{1,3}}|:(?!:)|：)"
    r"(?:(?:\*\*|__)(?=\s))?(?:[ \t]{0,9}\n[ \t]{1,40}(?=[\"'])|[ \t]{0,40})",
    rf"{_CLOSED}(?: ?: ?{_TYPE}| (?i:string|As String)) ?=\s{{0,20}}(?=\w?[\"'`])",
    r" \{ get; (?:set; |init; )?\} = (?=\")",
    r"[\"']?[)\]]? (?:\|\||\?\?|\?:|or) (?=[\"'])",  # A default for a variable that is not set.
    # The name and its value are two fields, as in Kubernetes and in XML settings.
    r"[\"']?,?\s{1,40}[\"']?value[\"']? ?[:=] ?",
    r">(?=[^<\s]{1,200}</)",
)
# These only suggest that a value follows: `password is X`, `setPassword("X")`, a table's row.
_SUGGESTED = rf"{_CLOSED}(?: (?:is|was|to):? | \| |[ \t]{{1,9}}|(?:(?<=[\"']), ?|\()(?=[\"']))"
# The argument of a call, which may be a secret, as in `SecretStr("X")`, or a variable's name.
_WRAPPED = rf"{_CLOSED}(?: ?: ?{_TYPE})? ?:?= ?(?:new )?[\w.:\[\]]{{0,40}}\(\s{{0,20}}(?=\w?[\"'])"
# Code that gives a password no name, each by a word that it has.
_UNNAMED = {
    b"auth": r"(?i:auth) ?=? ?\([\"'][^\"'\n]{1,80}[\"'], ?(?=[\"'])",
    b"identified ": r"(?i:identified (?:with \w{1,40} )?by) (?=[\"'])",
}
# Flags and variables whose value is a password even if it is a plain word. A switch such as
# `--no-password` takes no value.
_FLAG = lazy(
    r"--?+(?!no-|ask|(?:prompt|skip|show|use|with|random|empty)\w*-)[\w.-]*"
    r"(?:pass(?:w(?:or)?d|phrase)|(?:store|key|new|old|admin|root|user|db|rpc)pass)"
)
_VARIABLE = lazy(r"\w*PASS(?:W(?:OR)?D|PHRASE)|\w+_(?:PASS|PWD?)|SSHPASS|REDISCLI_AUTH")
# A switch, or a default that development images publish.
_DEFAULT = lazy(
    r"(?i)postgres|root|admin|guest|test|true|false|yes|no|on|off|none|null|nil|\d{1,3}(?:\.\d+)?"
)
# The text of an XML element, as in `<password>text</password>`.
_ELEMENT = lazy(r">([^<\s]{1,200})</")
# The words after a flag that a sentence mentions, as in "pass --password only in CI".
_SENTENCE = lazy(r" [a-z]{1,20}+(?:[.,](?!\S)| ([a-z]{1,10})\b)")
_AFTER_A_FLAG = f"=|{_GAP}"
_AFTER_A_VARIABLE = r"=(?!=)| = (?=[\"'])| (?=')"

_OPENING = lazy(r"[bBrRuU@]?(\"{3}|'{3}|\\{0,7}[\"'`]|[“‘])")
_AFTER_A_BARE_VALUE = r"[\s\"'`\\]|[,;.)\]}&]++(?:[\s\"'`]|$|[\w ]++=)"
_BARE_CHARACTER = r"[^\s\"'`&,;\\<\u2e80-\U0010ffff]"
_BARE = rf"(?:{_BARE_CHARACTER}|<(?!/))"
_BARE_PASSWORD = rf"(?:{_BARE}|[&,;](?![A-Za-z][\w -]{{1,30}}=|& )|\\(?![nrt\"']))"
# A whole unquoted word, up to a field with a readable name or up to the next command.
_FIELD = (
    r"[&,;](?:(?=[^=:]{0,30}?[aeiou])(?:[a-z_.-]{3,30}|(?:[A-Z]?[a-z]{2,20} ?){1,4})"
    r"|[A-Z_]{4,30}|[iI]d|[vq])[=:]"
)
_WORD_END = r"[)\]}>,;.]*+(?![^\s\"'`\\])"
_NEXT = (
    rf"{_FIELD}[\w.%/+:@${{}}-]{{0,200}}+(?:{_FIELD}|{_WORD_END})"
    r"|(?:&&|\|\|)(?:[a-z./]{2,30})?(?!\S)"
)
_BARE_WORD = rf"(?:(?!{_NEXT}|</[\w:.-]{{2,40}}>)(?:{_BARE_CHARACTER}|[&,;<]|\\(?![nrt\"'\s])))++"
_WHOLE_PLACEHOLDER = lazy(rf"{PLACEHOLDER}(?![^\s\"'`\\,.;:)|&@])")
_ONLY_WORDS = lazy(r"[A-Za-z_./:()-]+|\w+(?:\.\w+){2,}")


class _SecretName(NamedTuple):
    """What a name says about the value that follows it."""

    password: bool
    certain: bool
    """False if a value under this name is a secret only where it looks like one."""
    setting: bool = False
    """Whether it is written as an environment variable, as in `NAME=value`."""


_A_PASSWORD = _SecretName(password=True, certain=True)
_PERHAPS_A_KEY = _SecretName(password=False, certain=False)


def _by_name(text: str, plain: bytes) -> Iterator[_Span]:
    for stem in _STEMS:
        at = plain.find(stem)
        while at >= 0:
            is_in_a_flag = "-" in text[max(0, at - 12) : at].rpartition(" ")[2]
            if not is_in_a_flag and (prose := _IN_PROSE.match(text, at)):
                at = plain.find(stem, prose.end())
                continue
            before = _NAME_START.search(text, max(0, at - 60), at)
            start = before.start() if before else at
            end = _NAME_END.match(text, at).end()  # type: ignore[union-attr]
            if span := _value_of(text, start, end):
                yield span
            at = plain.find(stem, span[1] if span else max(end, at + 1))
    for word, command in _UNNAMED.items():
        at = plain.find(word)
        while at >= 0:
            match = re.compile(command).match(text, at)
            if span := match and _secret_at(text, match.end()):
                yield span
            at = plain.find(word, span[1] if span else at + 1)


def _value_of(text: str, start: int, end: int) -> _Span | None:
    """The span of the secret that follows the identifier `text[start:end]`, if one does."""
    start += text[start - 1 : start + 1] in ("\\n", "\\t")  # An escape is no part of the name.
    written = text[start:end]
    if span := _given_password(text, written, end):
        return span
    name = _read_name(written)
    if name is None or _PARSER_ERROR.search(text, max(0, start - 13), start):
        return None
    name = name._replace(setting=written.isupper() and text.startswith("=", end))
    doubtful = name._replace(certain=False)
    if written.lower().strip("_") in ("pass", "auth"):  # These are ordinary words too.
        separators = [("=", name), (r"[\"']? ?[:=] ?(?=[\"'])", doubtful)]
    else:
        separators = [(pattern, name) for pattern in _ASSIGNED]
        separators.append((_SUGGESTED, name if written.startswith("-") else doubtful))
        separators.append((_WRAPPED, _PERHAPS_A_KEY))
    for pattern, meaning in separators:
        match = re.compile(pattern).match(text, end)
        if match and (span := _secret_at(text, match.end(), meaning)):
            harmless = _NO_CREDENTIAL.search(written) and is_hash(text[span[0] : span[1]])
            return None if harmless else span
    return None


def _given_password(text: str, name: str, end: int) -> _Span | None:
    """The span of the value, if `name` is a flag, a variable or an element for a password."""
    if name.lower() == "password" and (element := _ELEMENT.match(text, end)):
        return _password_at(text, *element.span(1))
    is_flag = _FLAG.fullmatch(name)
    if not (is_flag or _VARIABLE.fullmatch(name)):
        return None
    separator = re.compile(_AFTER_A_FLAG if is_flag else _AFTER_A_VARIABLE).match(text, end)
    if is_flag and (words := _SENTENCE.match(text, end)) and (words[1] or "a") in STOP_WORDS:
        earlier = text[max(0, end - 200) : end - len(name)].rpartition("\n")[2]
        if " -" not in earlier:  # The flag is only mentioned, since no command line leads up to it.
            return None
    span = separator and _password_at(text, separator.end())
    return span if span and not _DEFAULT.fullmatch(text[span[0] : span[1]]) else None


def _password_at(text: str, start: int, end: int | None = None) -> _Span | None:
    """The span of a value in a place that holds nothing but a password.

    The value ends at `end`, or else where its quotes or its word end. Returns None if it is a
    variable, a placeholder, or the next word of a sentence.
    """
    opening = None if end else _OPENING.match(text, start)
    if opening and (opening[1] == "`" or _closes_a_string(text, opening)):
        return None
    if end:
        value = text[start:end]
    elif opening:
        start, closer = opening.end(), _closer(opening)
        value = _first_match([rf".*?(?={closer})", r"\S++"], text, start, start + _SAMPLE)
    else:
        value = _trimmed(_first_match([_BARE_WORD], text, start, start + _SAMPLE))
    if not end and len(value) >= _SAMPLE - 9:  # It may go on past the sample.
        value = _first_match([r"[^\s\"']++"], text, start, len(text))
    if _WHOLE_PLACEHOLDER.match(text, start, start + _SAMPLE):
        return None
    return (start, start + len(value)) if is_literal(value, quoted=bool(opening or end)) else None


def _read_name(written: str) -> _SecretName | None:
    words = _pieces(written)
    for place in reversed(range(len(words))):
        word, before, after = words[place], "".join(words[:place][-1:]), words[place + 1 :]
        if word == "key" and before:
            is_service = written.isupper() and not _OTHER_KEYS.fullmatch(before)
            word = before + word
            if is_service and not _SECRET_WORD.fullmatch(word) and not after:
                return _PERHAPS_A_KEY
        password = _PASSWORD_WORD.fullmatch(word) is not None
        if password or _SECRET_WORD.fullmatch(word) or (word == "auth" and not after):
            # Vault's secret id is a credential. Elsewhere it is a name, which does not look random.
            if any(map(_ABOUT.fullmatch, after)) and [word, *after] != ["secret", "id"]:
                return None
            return _SecretName(password, word != "auth" and all(map(_VARIANT.fullmatch, after)))
    return None


def _secret_at(text: str, start: int, name: _SecretName = _A_PASSWORD) -> _Span | None:
    """The span of a value in a place that may be a secret's, if it also looks like one."""
    if opening := _OPENING.match(text, start):
        if _closes_a_string(text, opening):
            return None
        start, closer = opening.end(), _closer(opening)
        # The first form allows for escapes. The last is for a text that was cut short.
        inside = rf"(?:(?!{closer}(?![A-Za-z\d]))(?:\\[\"'](?=.*?{closer})|.))*+"
        forms = [rf"{inside}(?={closer})", r"\S++"]
    else:
        character = _BARE_PASSWORD if name.password or name.setting else _BARE
        closer, forms = _AFTER_A_BARE_VALUE, [f"{character}++"]
    if re.compile(rf"\[REDACTED\]|{PLACEHOLDER}(?={closer}|$)").match(text, start, start + _SAMPLE):
        return None
    if name.certain and not opening:
        word = _first_match([_BARE_WORD], text, start, start + _SAMPLE)
        if len(word) < _SAMPLE and is_scrambled(word):
            return start, start + len(_trimmed(word))
    sample = _first_match(forms, text, start, start + _SAMPLE)
    value = sample if opening else _trimmed(sample)
    if opening and opening[1] == "`" and " " in value:
        return None  # It is a command that prints the secret.
    if name.certain:
        secret = _is_secret(value, name, quoted=bool(opening))
    elif name.password and opening and " " not in value:
        secret = _is_secret(value, name, quoted=True) and not _ONLY_WORDS.fullmatch(value)
    else:
        secret = looks_random(value)
    if secret and len(sample) == _SAMPLE:
        value = _first_match(forms, text, start, len(text))
    return (start, start + len(value)) if secret else None


def _first_match(forms: list[str], text: str, start: int, end: int) -> str:
    matches = (re.compile(form).match(text, start, end) for form in forms)
    return next((match[0] for match in matches if match), "")


def _trimmed(value: str) -> str:
    """A value without the punctuation of the sentence or the code around it."""
    closed = re.match(r"[\w./+=-]{4,}+(?=[)\]}]++(?:(?:\.|->)[a-z_]{3}|[:{]$))", value)
    return closed[0] if closed else value.rstrip(".,;:)]}>*")


def _closer(quote: re.Match[str]) -> str:
    """The pattern for the end of the string that a quote opens."""
    return re.escape({"“": "”", "‘": "’"}.get(quote[1], quote[1]))


def _closes_a_string(text: str, quote: re.Match[str]) -> bool:
    """Whether a quote ends a string that holds the name, as in `input("Password: ")`."""
    line = text[max(0, quote.start() - _SAMPLE) : quote.start()].rpartition("\n")[2]
    earlier = re.sub(r"(?<=[a-z])'(?=[a-z])", "", line).count(quote[1])
    return earlier % 2 == 1 and text[quote.end() : quote.end() + 1] in " ),;+.]}%"


# Passwords that a command line gives to a program, or writes to a file.

# A word of a command line, which may have quoted parts.
_WORD = r"""(?:'[^'\n]{0,300}+'|"(?:\\.|[^"\\\n]){0,300}+"|[^\s'"`|;&<>\\]|\\\S){1,300}+"""
_ARGUMENT = r"""(?:'[^']{0,999}+'|"(?:\\.|[^"\\]){0,999}+"|>&|[^\s|;&\\]|\\\S){1,300}+"""
_ARGUMENTS = rf"(?P<others>(?:{_GAP}{_ARGUMENT}){{0,30}}?){_GAP}"
_OPERAND = rf"(?!-){_WORD}"
_LAST = rf"{_WORD}[^\S\n]*+(?![^\n|;&`>])"
_P = r"-p |-p(?=[^\s=]*[\dA-Z][^\s=]*+(?!=))"
"""Without a space, a plain word is rather the rest of a flag such as `-port`."""
_USER = r"""["']?(?!\d+:)[\w.@+$\\/{}-]{0,80}"""

# For each group of programs: the arguments that come right before a password. A space stands for
# any gap between words. A flag that is named for a password, such as `--password`, needs no row.
_PROGRAMS = {
    "sqlcmd osql isql bcp tsql mssql-cli sqsh": "-P(?: )?",
    "ipmitool zip unzip mosquitto_pub mosquitto_sub": "-P ",
    "mysql mariadb": "-p",
    "mysqladmin mariadb-admin": "password ",
    "7z 7za 7zz rar unrar": "-h?p",
    "mongo mongosh mongodump mongorestore mongoimport mongoexport cqlsh cypher-shell": _P,
    "login nuget twine rabbitmqadmin influx useradd usermod jfrog skopeo ncftp": _P,
    "redis-cli valkey-cli keydb-cli redis-benchmark": rf"-a |AUTH (?:{_OPERAND} )?(?={_LAST})",
    "ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldappasswd slappasswd": "-w ",
    "ssh-keygen": "-[NP] ",
    "openssl": "-k |-pass(?:in|out|word)? [\"']?pass:",
    "security": "-[wpP] ",
    "signtool sqlpackage xfreerdp schtasks cmdkey": "/(?i:r?p|pass|[ts]p)(?::| )",
    "curl etcdctl": rf"(?:-[a-zA-Z]{{0,4}}?[uU](?: )?|--(?:proxy-)?user(?:=| )){_USER}:",
    "http https xh": rf"(?:-a |--auth(?:=| )){_USER}:",
    "lftp": rf"-u {_USER},",
    "smbclient rpcclient": rf"(?:-U(?: )?|--user(?:=| )){_USER}%",
    "sqlplus expdp impdp rman sqlldr": r"""["']?\w{1,80}/(?=[^\s/@]+@)""",
    "rabbitmqctl": rf"(?:add_user|change_password|authenticate_user) {_OPERAND} ",
    "htpasswd mosquitto_passwd": rf"-\w*b\w*(?: -\w+)* (?:{_OPERAND} ){{1,2}}(?={_LAST})",
    "net": rf"user {_OPERAND} (?!/)",
    "mc": rf"alias set (?:{_OPERAND} ){{3}}",
    "composer poetry": rf"http-basic\.{_WORD} {_OPERAND} ",
    "bundle": r"[\w-]+(?:\.[\w-]+){2,} [\w.@-]+:",
    "gh": rf"secret set(?: {_WORD}){{1,9}}? (?:--body|-b)(?:=| )",
    "convertto-securestring": r"""(?:(?i:-String) )?(?=["'])""",
}
_FAMILIES = (b"mysql", b"mariadb")
"""Each of these stands for all the programs whose names start with it."""
# For these only flags come first, since their other arguments are a command of their own.
_LAUNCHERS = {"sshpass": "-p(?: )?"}
# These store a setting, whose name and value are two arguments.
_SETTERS = "config configure user-secrets debconf-set-selections grafana-cli setx"
_SETTING = (
    r"""["']?(?!-)[^\s"']{0,200}?(?i:password|passwd|secret|token|(?:secret.access|api).?key)["']?"""
    r"(?: password)? (?!password )"
)
_FLAGS = rf"(?P<others>(?:{_GAP}-\w+){{0,5}}?){_GAP}"
# For each program: the pattern for all that stands between its name and a password.
_COMMAND_RULES = {
    program: (r"[\w-]{0,30}+" if program in _FAMILIES else "")
    + rf"(?i:\.exe)?{skipped}(?:{before.replace(' ', f'(?:{_GAP})')})"
    for skipped, table in ((_ARGUMENTS, {**_PROGRAMS, _SETTERS: _SETTING}), (_FLAGS, _LAUNCHERS))
    for programs, before in table.items()
    for program in programs.encode().split()
}
_PROGRAM_START = lazy(r"(?<![\w.-])|(?<=\\n)")
_NOT_IN_COMMANDS = STOP_WORDS - {"do", "then", "me", "up", "down", "all"}
_SENDERS = frozenset({b"echo", b"printf", b"yes"})
_MAX_PASSWORDS = 3
"""A command may have several, such as an old one and a new one."""
_NAME_BYTES = bytes(b if chr(b).isalnum() or chr(b) in "_-" else 32 for b in range(256))

# Where text is sent that is a password, or that holds one.
_READS_A_PASSWORD = lazy(
    r"\bsudo(?: -\w+(?: (?!-)\S+)?)*? (?:-[a-zA-Z]*S\b|--stdin)"
    r"|(?:pass|secret|token|key)[\w-]*-stdin"
    r"|-pass(?:word|phrase|in)?(?:-fd[ =]0|(?:-file)?[ =](?:-|stdin|/dev/stdin)(?!\S))|--with-token"
    r"|(?<![\w/.-])(?:su|kinit|cryptsetup|(?:smb|ht|vnc|mk)?passwd|login -)(?![\w./-])"
    r"|\bsecrets? (?:set|create|put|add)\b"
)
_CREDENTIALS_FILE = lazy(
    r"""(?i)(?:>|\btee(?: -\w+)*) ?["']?[^\s"']{0,200}?(?:[./_-]|(?<=[\s>"']))"""
    r"(?:(?P<fields>pgpass|netrc|my\.cnf|(?:npm|pypi)rc|credentials)"
    r"|(?:ht)?pass(?:w(?:or)?d|phrase)?|pwd?|secrets?|token)"
    r"""(?:\.(?:txt|conf)|(?<=passwd)-\w+)?(?![^\s"'`;&|)])"""
)
_SENDER = lazy(
    rf"(?:echo(?: -[neE]+)*|printf(?: [\"']?%s(?:\\n)?[\"']?(?= [^|>]))?|yes){_GAP}"
    rf"(?P<text>{_WORD}(?:{_GAP}{_WORD}){{0,30}}+)(?:{_GAP})?(?P<target>(?:>|\|(?!\|)\s*+)[^\n;&]{{1,300}})"
)
_HERE_STRING = lazy(rf"<<< ?(?P<text>{_WORD})")
_HERE_DOCUMENT = lazy(
    r"""<<(?<!<<<)-? ?["']?(\w{1,40})["']?[^\n]{0,300}+\n"""
    r"""(?P<text>(?:(?!\s*\1\b).{0,300}+\n){1,50}+)"""
)
_BOUNDARY = lazy(r"[\n;&`]|<<")
_LINE = lazy(r"""(?:(?!\\n)[^\n])++""")
# In a line of several fields, the password is the last one, or follows its label.
_BEFORE_THE_PASSWORD = lazy(
    r"(?i).*?(?:\bpassword[ =]+|(?:_auth\w*|secret\w*|token) ?= ?)"
    r"|(?!\w+://)(?:[^\s:]+:){4}|(?:\S+ )?[\w.@-]+:(?!//)"
)


def _by_command(text: str, plain: bytes) -> Iterator[_Span]:
    words = set(plain.replace(b"\\n", b"  ").translate(_NAME_BYTES).split())
    for program in (_COMMAND_RULES.keys() & words).union(_FAMILIES):
        for start in _starts(program, text, plain):
            yield from _in_arguments(text, start, program)
    for program in words & _SENDERS:
        for start in _starts(program, text, plain):
            if sent := _SENDER.match(text, start):
                yield from _in_sent_text(text, *sent.span("text"), sent["target"])
    for pattern in (_HERE_STRING, _HERE_DOCUMENT) if "<<" in text else ():
        for here in pattern.finditer(text):
            before = _BOUNDARY.split(text[max(0, here.start() - 300) : here.start()])[-1]
            after = _BOUNDARY.split(text[here.start() + 3 : here.start() + 300])[0]
            yield from _in_sent_text(text, *here.span("text"), f"{before} {after}")


def _starts(program: bytes, text: str, plain: bytes) -> Iterator[int]:
    at = -1
    while (at := plain.find(program, at + 1)) >= 0:
        if _PROGRAM_START.match(text, at):
            yield at


def _in_arguments(text: str, start: int, program: bytes) -> Iterator[_Span]:
    rule, position = re.compile(_COMMAND_RULES[program]), start + len(program)
    for _ in range(_MAX_PASSWORDS):
        if not (before := rule.match(text, position)):
            return
        position = before.end()
        is_sure = _is_run(text[max(0, start - 200) : start], before["others"])
        if span := (is_sure and _password_at(text, position)) or _secret_at(text, position):
            yield span
            position = span[1] + span[0] - position  # This passes over any closing quote.


def _is_run(before: str, arguments: str) -> bool:
    """Whether a program's name starts a command, and is not an argument, a folder or prose."""
    *earlier, folder = re.split(r"""[\n;&|(`"']|\\n""", before)[-1].split(" ")
    last = earlier[-1].lower() if earlier else ""
    is_an_argument = re.match(r"--?\w|(?:test|build|check|up)$", last)
    if is_an_argument or last in _NOT_IN_COMMANDS or (last and folder and "bin/" not in folder):
        return False
    words = re.sub(r"""'[^']*'|"[^"]*\"""", "", arguments).split()
    return not any(word in _NOT_IN_COMMANDS or word[-1] in ",`" for word in words)


def _in_sent_text(text: str, start: int, end: int, target: str) -> Iterator[_Span]:
    """The passwords in `text[start:end]`, which is sent to the command or the file `target`."""
    file, reads = _CREDENTIALS_FILE.search(target), _READS_A_PASSWORD.search(target)
    has_fields = "chpasswd" in target or "debconf-set" in target or bool(file and file["fields"])
    if not (file or reads or has_fields):
        return
    if text[start] in "\"'" and text[end - 1] == text[start]:
        start, end = start + 1, end - 1
    position = start
    while line := _LINE.search(text, position, end):
        position = line.end() + (2 if text.startswith("\\n", line.end()) else 1)
        label = _BEFORE_THE_PASSWORD.match(line[0]) if has_fields or not reads else None
        if label or not has_fields or re.fullmatch(r"[^\s\[=:#]+", line[0]):
            first = line.start() + (label.end() if label else 0)
            # More fields may follow a labelled password. Any other one ends with its line.
            is_labelled = label and not label[0].endswith(":")
            if span := _password_at(text, first, None if is_labelled else line.end()):
                yield span[0], min(span[1], line.end())


# Telling a credential from the code, path or placeholder that may stand in its place.

_HASH = lazy(r"(?i)(?:0x)?[0-9a-f]{16,}|\{?[0-9a-f]{8}(?:-[0-9a-f]{4,12}){4}\}?")
_VARIED = lazy(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[\w.+/=:~-]{12,}|[A-Za-z\d]{20,}")
# Paths, URLs, versions and qualified names.
_PLACE = lazy(
    r"(?:~|\.{1,2})?/[a-z.][a-z\d._-]*(?:/[a-z\d._-]*)*$|(?:~|\.{1,2}|/[a-z]{3,}|/Users)/[\w./-]*$"
    r"|[A-Z]:\\[\w .\\-]*$|[a-z][a-z\d+]+://|arn:aws|[~^v]?\d+\.\d+\.\d|\w{3,}(?:::[A-Za-z]\w{2,})+$"
)
_EXAMPLE = lazy(r"(?i)(?:your|example|insert|replace)[ _-]")
_ABOUT_A_PASSWORD = lazy(
    r"(?i)\b(?:password|passphrase|required|must|enter|invalid|incorrect|is|not|the|min:\d+)\b"
)
_CALL = lazy(r"[&*$@]?([A-Za-z_][\w.:>-]*)[(\[<{]")
_CONSTANT = lazy(r"[a-z_]+(?:\.[A-Za-z_]+)*\.[A-Z_]+")
_SEPARATORS = lazy(r"->|[./\\_:|=?-]")
_MAX_PARTS = 10
_PIECE = lazy(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_PRONOUNCEABLE = lazy(r"(?i)(?!.*[^aeiouy]{6})(?:[a-z]{3}|(?=.*[aeiouy])[a-z]{4,})")
# A name with a digit in it, such as OAuth2Token, is known by having one of these words.
_CODE_WORDS = frozenset(
    """access api array auth base buffer byte bytes claims client config credential credentials data
    digest encoded env hash int key keypair keys option pair password payload private provider ref
    response secret seed session settings signer slice store str string token type uint value
    vec""".split()  # noqa: SIM905
)
# A count, a year, a number between words, a digit for a letter, or several groups with digits.
_CHOSEN_DIGITS = lazy(
    r"123|(?<!\d)(?:19|20)\d\d(?!\d)|-\d+-|^[^\W_]*\d[a-z]{2}[^\W_]*$|\d[^-]*-.*\d[^-]*-|-\w*\d\w*-\w*\d"
)
_NUMBERED_TERM = lazy(
    r"(?:V|[_.-]v)\d$|(?i:base|bytes|int|sha|utf|aes|oauth|argon|pkcs)(?:2|8|16|32|64|128|256|512)$"
)
# Punctuation that names and paths do not have.
_MARK = lazy(r"[^\w./\x80-\U0010ffff-]")
# Letters and digits as code has them: 42, 0xFF, sha256, i18next, getUserId.
_READABLE = lazy(
    r"\d+|0x[\da-fA-F]+|(?:[a-z]++|[A-Z]++)\d*+|[a-z]++\d++[a-z]{2,}+"
    r"|(?:[a-z]{2,}+|[A-Z]{1,4}(?=[A-Z]))?(?:[A-Z][a-z]{2,}+\d*+|Id|Of|By|To|As|Db)++(?:[A-Z]{2,4})?"
)
# A short expression, such as `&self.token` or `config.get(key)`.
_CODE = lazy(
    r"(?:[&*$@:!]|\*\*)?[A-Za-z_]\w++(?:(?:\??\.|::|->)[A-Za-z_]\w*+)*+[?!]?"
    r"(?:[(\[<{][&*$]?[\w.(\[<]*+[)\]}>]*+)?[,;:.)]*+"
)
# Punctuation in a place where code does not have it, as in `blue@sky` or `^start`.
_NOT_CODE = lazy(r"[\w)][@#%^~;!&$]+\w|\w[(\[{][^)\]}]*[+*|][^)\]}]*$|^[^\w(\[<{$@&*:!%#=-]")
# What manuals and commands have in the place of a password: DB_PASS, 8080:80, env:NAME, stdin, $1.
_STANDS_IN = lazy(
    r"[A-Z_]*(?:PASS(?:WORD|WD|PHRASE)?|PWD?|TOKEN|SECRET|KEY)|(?i:password)|[\d.]+(?::\d+)+(?:/\w+)?"
    r"|(?:env|file|fd):\S+|stdin|y|yes|n|\$\{?\d\}?|\[[\w -]+\]?|<[\w -]+>?|\$[A-Z][a-z]+\w*[a-z]"
)
# Words that follow a flag in a sentence, as in "the --password option".
_AFTER_A_MENTIONED_FLAG = STOP_WORDS.union(
    """flag flags option options argument parameter switch value instead prompts asks takes sets
    means reads without works fails expects""".split()  # noqa: SIM905
)


def is_hash(value: str) -> bool:
    """Whether a value is a long hexadecimal number or a UUID."""
    return _HASH.fullmatch(value) is not None


def is_literal(value: str, *, quoted: bool) -> bool:
    """Whether a value in a password's place is one, and not a path, a port or a word of prose."""
    if not re.search("[A-Za-z0-9]", value) or _PLACE.match(value) or _EXAMPLE.match(value):
        return False
    if _STANDS_IN.fullmatch(value):
        return False
    if quoted or is_scrambled(value):
        return True
    is_code = _is_a_call(value, password=True) or _CONSTANT.fullmatch(value)
    return not (is_code or value[0] == "-" or value in _AFTER_A_MENTIONED_FLAG)


def is_scrambled(word: str) -> bool:
    """Whether a word mixes letters and punctuation as a generated password does, and no code."""
    if len(word) < 8 or _PLACE.match(word) or not _MARK.search(word.rstrip(".,;:)]}>*")):
        return False
    if re.fullmatch(r"[a-z_][a-z\d_.]{3,}\([a-z\d_.()\[\]]*[,;:]?", word):
        return False  # It is a chain of calls.
    for run in re.findall("[A-Za-z0-9]+", word):
        if not _READABLE.fullmatch(run) and _CODE_WORDS.isdisjoint(_pieces(run)):
            return True
    has_a_word = any(len(piece) > 3 and _PRONOUNCEABLE.fullmatch(piece) for piece in _pieces(word))
    is_code = _CODE.fullmatch(word) or (has_a_word and not _NOT_CODE.search(word))
    return not is_code and any(map(str.isalpha, word))


def looks_random(value: str) -> bool:
    """Whether a value is a credential by its look, where its name only suggests that."""
    is_varied = _VARIED.fullmatch(value) is not None
    return is_hash(value) or (is_varied and _is_secret(value, _PERHAPS_A_KEY, quoted=False))


def _is_secret(value: str, name: _SecretName, *, quoted: bool) -> bool:
    """Whether a value that is assigned to a secret's name is the secret itself.

    People choose passwords, so those may be shorter, and have words and any punctuation in them.
    The value of an environment variable is never code, even without quotes.
    """
    password, setting = name.password, name.setting
    if len(value) < (6 if password else 8) or _PLACE.match(value) or _EXAMPLE.match(value):
        return False
    if sum(map(str.isascii, value)) * 2 < len(value):
        return False  # It is a label or a sentence in another script.
    if value.isdigit():
        return password or len(value) >= 20
    if is_hash(value):
        return True
    if password and quoted:
        if _is_name(value.replace(" ", "-")) and _ABOUT_A_PASSWORD.search(value):
            return bool(re.search(r"\d", value)) and not re.search(r" |\|", value)
        if " " in value and _share_of_words(value) > 0.6:
            return not _ABOUT_A_PASSWORD.search(value)
        return not (_is_name(value) and re.fullmatch(r"[A-Za-z_.]+|[a-z]+-[a-z]+", value))
    if " " in value or not re.search("[A-Za-z]", value):
        return False
    if not quoted and _is_a_call(value, password=password or setting):
        return False
    if _is_name(bare := re.sub(r"^[&*$@:!]{1,2}|!$", "", value)):
        return _is_chosen(bare, password=password, literal=quoted or setting)
    return bool(re.search(r"\d", value)) or (len(value) >= 12 and _share_of_words(value) < 0.7)


def _pieces(name: str) -> list[str]:
    """The words and numbers of an identifier, in lower case."""
    return [piece.lower() for piece in _PIECE.findall(name)]


def _is_a_call(value: str, *, password: bool) -> bool:
    """Whether a value is a call, an index or a generic type. A password may hold brackets too."""
    if (call := _CALL.match(value)) is None or not password:
        return call is not None
    is_code = _is_name(call[1]) or re.fullmatch(r"[a-z][a-z\d_.]{4,}", call[1])
    return bool(is_code) and not re.search(r"[!@#%^;~]", value[1:-1])


def _is_name(value: str) -> bool:
    """Whether a value reads as an identifier, a type or a relative path."""
    parts = [part for part in _SEPARATORS.split(value) if part]
    if len(parts) > _MAX_PARTS or not all(part.isalnum() and part.isascii() for part in parts):
        return False
    for part in parts:
        found = _pieces(part)
        numbers = sum(piece.isdigit() for piece in found)
        odd = sum(not (piece.isdigit() or _PRONOUNCEABLE.fullmatch(piece)) for piece in found)
        if len(part) <= 4 or _CODE_WORDS.intersection(found):
            if numbers > 1 + (len(part) <= 4) or odd > 2 + (len(part) <= 4):
                return False
        elif not (_is_plain(part, found, odd) and numbers <= (len(parts) > 1)):
            return False
    return len(parts) < 3 or any(len(part) >= 3 and _is_cased(part) for part in parts)


def _is_plain(part: str, found: list[str], odd: int) -> bool:
    """Whether a name without a word that we know is still made of words."""
    if _is_cased(part):
        return odd == 0 or (len(part) <= 8 and (part.islower() or part.isalpha()))
    return odd == 0 and len(part) >= 4 * len(found) and bool(re.search("[a-z]{3}$", part))


def _is_cased(part: str) -> bool:
    return part.islower() or part.isupper() or part.istitle() or part.isdigit()


def _is_chosen(name: str, *, password: bool, literal: bool) -> bool:
    """Whether the digits of a name are like those of `Summer-2024`, and unlike those of code."""
    if "/" in name or not re.search(r"\d", name):
        return False
    if _CHOSEN_DIGITS.search(name) or (literal and name.isalnum()):
        return True
    if "-" in name.replace("->", "") and not name.islower():  # Only resources have such names.
        return True
    number = re.search(r"\d+$", name)
    if number is None or _NUMBERED_TERM.search(name):
        return False
    return len(number[0]) > 2 or ("." not in name and (password or name.isalnum()))


def _share_of_words(value: str) -> float:
    words = re.findall(r"[A-Z]?[a-z]{2,}|\b[A-Z]{3,}\b", value)
    return sum(len(word) for word in words if not re.search("(?i)[^aeiouy]{4}", word)) / len(value)
