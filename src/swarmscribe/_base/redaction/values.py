"""Telling a credential from the code, path or placeholder that may stand in its place."""

import re

from ..text import STOP_WORDS, lazy

# What stands for a secret in instructions: $TOKEN, ${TOKEN}, %TOKEN%, <token>, {token}, ***.
PLACEHOLDER = (
    r"(?:\$?\{+[\w. ]*\}+|[$#]\{+ ?[\w.]{2,}[^\n{}]{0,80}\}+|\{\{ [^\n{}]{1,80}\}\}"
    r"|\$\([a-zA-Z][\w-]+(?: [^\n]{0,200})?\)|\$(?:[A-Z_][A-Z\d_]*|[a-z_]+|env:\w+|\w+\$)"
    r"|%[A-Z_]+%|%(?:\(\w+\))?[sd]|<[\w -]+>|<\|\w+\|>|<%[^\n]{1,80}%>"
    r"|\[REDACTED\]|\*+|[xX]{3,}|\.{3})"
)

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
_SEPARATORS = lazy(r"->|[./\\_:|=?-]")
_MAX_PARTS = 10
_PIECE = lazy(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_WORD = lazy(r"(?i)(?!.*[^aeiouy]{6})(?:[a-z]{3}|(?=.*[aeiouy])[a-z]{4,})")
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
_DEFAULT = lazy(
    r"(?i)postgres|root|admin|guest|test|true|false|yes|no|on|off|none|null|nil|\d{1,3}(?:\.\d+)?"
)
# Words that follow a flag in a sentence, as in "the --password option".
_PROSE = STOP_WORDS | {
    *("flag", "flags", "option", "options", "argument", "parameter", "switch", "value", "instead"),
    *("prompts", "asks", "takes", "sets", "means", "reads", "without", "works", "fails", "expects"),
}


def pieces(name: str) -> list[str]:
    """The words and numbers of an identifier, in lower case."""
    return [piece.lower() for piece in _PIECE.findall(name)]


def is_hash(value: str) -> bool:
    return _HASH.fullmatch(value) is not None


def is_secret(value: str, *, password: bool, quoted: bool, setting: bool = False) -> bool:
    """Whether a value that is assigned to a secret's name is the secret itself.

    People choose passwords, so those may be shorter, and have words and any punctuation in them.
    A `setting` is an environment variable, whose value is never code, even without quotes.
    """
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


def is_literal(value: str, *, quoted: bool) -> bool:
    """Whether a value in a password's place is one, and not a path, a port or a word of prose."""
    if not re.search("[A-Za-z0-9]", value) or _PLACE.match(value) or _EXAMPLE.match(value):
        return False
    if _STANDS_IN.fullmatch(value):
        return False
    if quoted or is_scrambled(value):
        return True
    is_code = _is_a_call(value, password=True) or re.fullmatch(
        r"[a-z_]+(?:\.[A-Za-z_]+)*\.[A-Z_]+", value
    )
    return not (is_code or value[0] == "-" or value in _PROSE)


def is_default(password: str) -> bool:
    """Whether a value is a switch, or a default that development images publish."""
    return _DEFAULT.fullmatch(password) is not None


def is_scrambled(word: str) -> bool:
    """Whether a word mixes letters and punctuation as a generated password does, and no code."""
    if len(word) < 8 or _PLACE.match(word) or not _MARK.search(word.rstrip(".,;:)]}>*")):
        return False
    if re.fullmatch(r"[a-z_][a-z\d_.]{3,}\([a-z\d_.()\[\]]*[,;:]?", word):
        return False  # It is a chain of calls.
    runs = re.findall("[A-Za-z0-9]+", word)
    if not all(map(_is_readable, runs)):
        return True
    has_a_word = any(len(piece) > 3 and _WORD.fullmatch(piece) for piece in pieces(word))
    is_code = _CODE.fullmatch(word) or (has_a_word and not _NOT_CODE.search(word))
    return not is_code and any(map(str.isalpha, word))


def _is_readable(run: str) -> bool:
    """Whether letters and digits could be a name or a number in code."""
    return _READABLE.fullmatch(run) is not None or not _CODE_WORDS.isdisjoint(pieces(run))


def looks_random(value: str) -> bool:
    """Whether a value is a credential by its look, where its name only suggests that."""
    return is_hash(value) or (
        _VARIED.fullmatch(value) is not None and is_secret(value, password=False, quoted=False)
    )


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
        found = pieces(part)
        numbers = sum(piece.isdigit() for piece in found)
        odd = sum(not (piece.isdigit() or _WORD.fullmatch(piece)) for piece in found)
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
