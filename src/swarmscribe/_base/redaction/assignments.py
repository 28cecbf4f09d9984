"""Finding the credentials that have no shape of their own, by the name that they are given."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..text import STOP_WORDS, lazy
from .values import (
    PLACEHOLDER,
    is_default,
    is_hash,
    is_literal,
    is_scrambled,
    is_secret,
    looks_random,
    pieces,
)

_STEMS = (b"pass", b"pw", b"secret", b"token", b"key", b"credential", b"auth")
_PASSWORD = lazy(r".*pass(?:w(?:or)?d|phrase)|(?:db|key|require|ssh|store)?(?:pass|pwd?)")
_SECRET_KEYS = """access account admin api app auth client consumer deploy encryption hmac jwt
    license master private secret service session shared signing storage subscription
    write""".split()  # noqa: SIM905
_SECRET = lazy(rf".*(?:secret|token)|credentials?|.*(?:{'|'.join(_SECRET_KEYS)})key")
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
# The text of an XML element, as in `<password>text</password>`.
_ELEMENT = lazy(r">([^<\s]{1,200})</")
# The words after a flag that a sentence mentions, as in "pass --password only in CI".
_SENTENCE = lazy(r" [a-z]{1,20}+(?:[.,](?!\S)| ([a-z]{1,10})\b)")
GAP = r"(?:[ \t]|\\\r?\n){1,80}+"
"""The space between two words of a command line, which may be a continued line."""
_AFTER_A_FLAG = f"=|{GAP}"
_AFTER_A_VARIABLE = r"=(?!=)| = (?=[\"'])| (?=')"

_OPENING = lazy(r"[bBrRuU@]?(\"{3}|'{3}|\\{0,7}[\"'`]|[“‘])")
_CLOSERS = {"“": "”", "‘": "’"}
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
_WORD = rf"(?:(?!{_NEXT}|</[\w:.-]{{2,40}}>)(?:{_BARE_CHARACTER}|[&,;<]|\\(?![nrt\"'\s])))++"
_ONLY_WORDS = lazy(r"[A-Za-z_./:()-]+|\w+(?:\.\w+){2,}")
_SAMPLE = 300
"""A value is judged by this many characters, so that the time stays linear in the text's length."""


class _Name(NamedTuple):
    password: bool
    certain: bool
    """False if a value under this name is a secret only where it looks like one."""
    setting: bool = False
    """Whether it is written as an environment variable, as in `NAME=value`."""


def assigned_secrets(text: str, plain: bytes) -> Iterator[tuple[int, int]]:
    """The spans of the values. `plain` is `text` in lower-case ASCII, at the same offsets."""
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
            if span := match and likely_password_at(text, match.end()):
                yield span
            at = plain.find(word, span[1] if span else at + 1)


def _value_of(text: str, start: int, end: int) -> tuple[int, int] | None:
    """The span of the secret that follows the identifier `text[start:end]`, if one does."""
    start += text[start - 1 : start + 1] in ("\\n", "\\t")  # An escape is no part of the name.
    written = text[start:end]
    if span := _given_password(text, written, end):
        return span
    if (name := _read_name(written)) is None or _PARSER_ERROR.search(
        text, max(0, start - 13), start
    ):
        return None
    name = name._replace(setting=written.isupper() and text.startswith("=", end))
    doubtful = name._replace(certain=False)
    if written.lower().strip("_") in ("pass", "auth"):  # These are ordinary words too.
        separators = [("=", name), (r"[\"']? ?[:=] ?(?=[\"'])", doubtful)]
    else:
        separators = [(pattern, name) for pattern in _ASSIGNED]
        separators.append((_SUGGESTED, name if written.startswith("-") else doubtful))
        separators.append((_WRAPPED, _Name(password=False, certain=False)))
    for pattern, meaning in separators:
        if (match := re.compile(pattern).match(text, end)) and (
            span := _secret_at(text, match.end(), meaning)
        ):
            harmless = _NO_CREDENTIAL.search(written) and is_hash(text[span[0] : span[1]])
            return None if harmless else span
    return None


def _given_password(text: str, name: str, end: int) -> tuple[int, int] | None:
    """The span of the value, if `name` is a flag, a variable or an element for a password."""
    if name.lower() == "password" and (element := _ELEMENT.match(text, end)):
        return password_at(text, *element.span(1))
    is_flag = _FLAG.fullmatch(name)
    if not (is_flag or _VARIABLE.fullmatch(name)):
        return None
    separator = re.compile(_AFTER_A_FLAG if is_flag else _AFTER_A_VARIABLE).match(text, end)
    if is_flag and (words := _SENTENCE.match(text, end)) and (words[1] or "a") in STOP_WORDS:
        earlier = text[max(0, end - 200) : end - len(name)].rpartition("\n")[2]
        if " -" not in earlier:  # The flag is only mentioned, since no command line leads up to it.
            return None
    span = separator and password_at(text, separator.end())
    return span if span and not is_default(text[span[0] : span[1]]) else None


def likely_password_at(text: str, start: int) -> tuple[int, int] | None:
    """The span of a value in a place that may be a password's, if it also looks like one."""
    return _secret_at(text, start, _Name(password=True, certain=True))


def password_at(text: str, start: int, end: int | None = None) -> tuple[int, int] | None:
    """The span of a value in a place that holds nothing but a password.

    The value ends at `end`, or else where its quotes or its word end. Returns None if it is a
    variable, a placeholder, or the next word of a sentence.
    """
    opening = None if end else _OPENING.match(text, start)
    if opening and (opening[1] == "`" or _closes_a_string(text, opening)):
        return None
    if opening:
        start, closer = opening.end(), re.escape(_CLOSERS.get(opening[1], opening[1]))
        value = _first_match([rf".*?(?={closer})", r"\S++"], text, start, start + _SAMPLE)
    else:
        value = (
            text[start:end]
            if end
            else _trimmed(_first_match([_WORD], text, start, start + _SAMPLE))
        )
    is_long = len(value) >= _SAMPLE - 9  # It may go on past the sample.
    if is_long and not end:
        value = _first_match([r"[^\s\"']++"], text, start, len(text))
    is_variable = re.compile(rf"{PLACEHOLDER}(?![^\s\"'`\\,.;:)|&@])").match(
        text, start, start + _SAMPLE
    )
    return (
        None
        if is_variable or not is_literal(value, quoted=bool(opening or end))
        else (start, start + len(value))
    )


def _read_name(written: str) -> _Name | None:
    words = pieces(written)
    for place in reversed(range(len(words))):
        word, before, after = words[place], "".join(words[:place][-1:]), words[place + 1 :]
        if word == "key" and before:
            is_service = written.isupper() and not _OTHER_KEYS.fullmatch(before)
            word = before + word
            if is_service and not _SECRET.fullmatch(word) and not after:
                return _Name(password=False, certain=False)
        password = _PASSWORD.fullmatch(word) is not None
        if password or _SECRET.fullmatch(word) or (word == "auth" and not after):
            # Vault's secret id is a credential. Elsewhere it is a name, which does not look random.
            if any(map(_ABOUT.fullmatch, after)) and [word, *after] != ["secret", "id"]:
                return None
            return _Name(password, word != "auth" and all(map(_VARIANT.fullmatch, after)))
    return None


def _secret_at(text: str, start: int, name: _Name) -> tuple[int, int] | None:
    if opening := _OPENING.match(text, start):
        if _closes_a_string(text, opening):
            return None
        start, closer = opening.end(), re.escape(_CLOSERS.get(opening[1], opening[1]))
        # The first form allows for escapes. The last is for a text that was cut short.
        inside = rf"(?:(?!{closer}(?![A-Za-z\d]))(?:\\[\"'](?=.*?{closer})|.))*+"
        forms = [rf"{inside}(?={closer})", r"\S++"]
    else:
        character = _BARE_PASSWORD if name.password or name.setting else _BARE
        closer, forms = _AFTER_A_BARE_VALUE, [f"{character}++"]
    if re.compile(rf"\[REDACTED\]|{PLACEHOLDER}(?={closer}|$)").match(text, start, start + _SAMPLE):
        return None
    if name.certain and not opening:
        word = _first_match([_WORD], text, start, start + _SAMPLE)
        if len(word) < _SAMPLE and is_scrambled(word):
            return start, start + len(_trimmed(word))
    sample = _first_match(forms, text, start, start + _SAMPLE)
    value = sample if opening else _trimmed(sample)
    if opening and opening[1] == "`" and " " in value:
        return None  # It is a command that prints the secret.
    if name.certain:
        secret = is_secret(
            value, password=name.password, quoted=bool(opening), setting=name.setting
        )
    elif name.password and opening and " " not in value:
        secret = is_secret(value, password=True, quoted=True) and not _ONLY_WORDS.fullmatch(value)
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


def _closes_a_string(text: str, quote: re.Match[str]) -> bool:
    """Whether a quote ends a string that holds the name, as in `input("Password: ")`."""
    line = text[max(0, quote.start() - _SAMPLE) : quote.start()].rpartition("\n")[2]
    earlier = re.sub(r"(?<=[a-z])'(?=[a-z])", "", line).count(quote[1])
    return earlier % 2 == 1 and text[quote.end() : quote.end() + 1] in " ),;+.]}%"
