"""Whether a script may hold a secret that redaction could not place, and so must wait."""

import re
from collections.abc import Iterator
from itertools import pairwise

from .._base.redaction import MASK, PLACEHOLDER, is_hash, is_literal, is_scrambled, looks_random
from .._base.text import lazy
from ..calls.shell import ShellCommand, commands_in, is_flag, is_path, pairs

_ABOUT_SIGNING_IN = lazy(
    r"(?i)\b(?:pass(?:word|phrase|code)\b|authenticat(?:e|ion) |unauthori[sz]ed|access denied|401\b"
    r"|(?:invalid|bad|missing|no|locate) (?:credentials|(?:api|access).?key)|not logged in|noauth"
    r"|(?:log[io]n|auth) (?:has )?(?:failed|required)|please log ?in|wrongpass|decrypt)"
)
_NAMES_A_SECRET = lazy(
    r"(?i)(?:pass(?:w(?:or)?d|code)?|\bpin|pwd?|secret|token|auth|cred(?:ential)?s?)$"
)
_ABOUT_A_PASSWORD = lazy(r"(?i)pass(?:w(?:or)?d|phrase)|pgpass|netrc|securestring")
_USER = lazy(r" (?:-[uU] ?|--(?:user|username|login)[ =])(?![\d-])")
_PASSWORD_FLAGS = frozenset({"-p", "-P", "-w", "-W", "-a", "-k"})
_NO_SECRET = lazy(rf"(?i)y|yes|no?|true|false|\d{{1,5}}|.*{PLACEHOLDER}.*")


def may_hold_secret(script: str, error: str = "", failed: str = "") -> bool:
    """Whether a redacted script may still hold one. `failed` is the command that gave `error`.

    Masking on such a doubt would spoil many good commands, so the recipe waits for a person.
    """
    parts = commands_in(script)
    if MASK not in script and _ABOUT_SIGNING_IN.search(re.sub(r"'[^']*'", "", error)):
        # Any new value may be what the error asks for.
        earlier = {value for part in commands_in(failed) for _, value in _values(part)}
        if any(value not in earlier for part in parts for _, value in _values(part)):
            return True
    piped = [part for part, following in pairwise(parts) if following.joiner == "|"]
    return any(_is_doubtful(part, is_piped=part in piped) for part in parts)


def _is_doubtful(part: ShellCommand, *, is_piped: bool) -> bool:
    """Whether one program is given a value that looks like a password, or stands where one may."""
    leaves_the_repository = any(file.startswith(("/", "~", "$HOME")) for file in part.writes)
    is_one_word = len(part.text.split()) <= 3 and " " not in "".join(part.words[-1:])
    is_sent = part.program in ("echo", "printf") and (
        (is_piped and is_one_word) or leaves_the_repository
    )
    is_unplaced = _ABOUT_A_PASSWORD.search(part.text) and not re.search(PLACEHOLDER, part.text)
    is_a_check = bool(part.purpose)  # Tests may be about passwords.
    has_user = _USER.search(part.text) is not None
    is_any_value_doubtful = (is_unplaced and not is_a_check) or (is_sent and "=" not in part.text)
    return any(
        is_any_value_doubtful
        or (has_user and name in _PASSWORD_FLAGS)
        or _NAMES_A_SECRET.search(name)
        or _looks_chosen(value)
        for name, value in _values(part)
    )


def _values(part: ShellCommand) -> Iterator[tuple[str, str]]:
    """Each literal value, after the name of its flag or variable if it has one."""
    for before, word in pairs((*part.variables, *part.words[1:])):
        name, is_assigned, value = word.partition("=")
        if not (is_assigned and re.fullmatch(r"[\w.-]+", name)):
            name, value = before if is_flag(before) else "", word
            if word[:2] in ("-p", "-P") and re.search(r"\d", word):  # Its value is attached.
                name, value = word[:2], word[2:]
        is_a_file = is_path(value) and not is_scrambled(value)
        if is_literal(value, quoted=False) and not (is_a_file or _NO_SECRET.fullmatch(value)):
            yield name, value


def _looks_chosen(value: str) -> bool:
    """Whether a value mixes capitals, small letters and digits as no name does."""
    is_mixed = all(re.search(sort, value) for sort in ("[a-z]", "[A-Z]", r"\d"))
    if not is_mixed or re.search("[ /]", value) or is_hash(value):
        return False
    has_marks = re.search(r"[a-z]\d+[a-z]|[!@#%]", value) is not None
    return has_marks or is_scrambled(value) or looks_random(value)
