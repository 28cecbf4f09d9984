"""How much a change matters: as a whole, and row by row. Pure functions."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from .changes import FileChange, Role, Row
from .rubric import Level

MAX_LIGHT_LINES = 60

_SECURITY = re.compile(
    r"\b(auth|authn|authz|authenticat\w+|authori[sz]\w+|oauth\w?|login|passwords?|passwd|secrets?|tokens?"
    r"|credentials?|permissions?|admin|crypto\w*|(en|de)crypt\w*|hmac|jwt|csrf|cors|sanit[ia]\w+|tls|ssl"
    r"|security|signature|bcrypt|argon2|md5|sha1)\b|\b(verify|shell) ?= ?(true|false)"
)
_DEEP = re.compile(
    # Concurrency, persistence, API, state.
    r"\b(r?lock|unlock|mutex|thread\w*|semaphore|atomic\w*|synchronized|concurrent|multiprocessing"
    r"|go \w+(?=\()|chan|wait group|promise all|asyncio|spawn"
    r"|sql\w*|select .{1,80} from|insert into|update \w+ set|delete from|(alter|create|drop) table"
    r"|migrations?|transaction|commit|rollback|database|db|fsync|pickle|write (file|text|bytes)"
    r"|redis|local storage|persist\w*"
    r"|api|routes?|router|endpoint|app (get|post|put|delete)|\w+ mapping|handle func|proto"
    r"|global|nonlocal|state|reducer|cache\w*)\b"
)
_LOGIC = re.compile(
    r"\b(if|elif|else|for|while|return|raise|throw|catch|except|match|switch|case|await|and|or|not)\b"
    r"|[<>!=]=|&&|\|\|| [-+*/%<>] "
)
_REMARK = re.compile(r"\s*(#|//|/\*|\* |$)")
_WEIGHTS = {
    Role.CODE: 1.0,
    Role.INSTRUCTIONS: 0.8,
    Role.SETTINGS: 0.3,
    Role.TEST: 0.2,
    Role.DOCS: 0.02,
    Role.MADE: 0.0,
}
_BEHAVIOUR = (Role.CODE, Role.INSTRUCTIONS, Role.SETTINGS)


def level(changes: Sequence[FileChange]) -> Level:
    if not (real := [change for change in changes if not change.cosmetic]):
        return Level.NONE
    code = [change for change in real if change.role is Role.CODE and change.rows]
    written = [change for change in real if change.role in _BEHAVIOUR]
    rows = [row for change in written for row in _active(change, change.rows)]
    # In prose, "commit" and "state" are everyday words.
    technical = [change for change in written if change.role is not Role.INSTRUCTIONS]
    if (
        len(code) > 1
        or len(rows) > MAX_LIGHT_LINES
        or any(change.alters_api for change in code)
        or any(_DEEP.search(_words(change)) for change in technical)
        or is_critical(changes)
    ):
        return Level.DEEP
    return Level.LIGHT


def is_critical(changes: Sequence[FileChange]) -> bool:
    written = [c for c in changes if c.role in _BEHAVIOUR and not c.cosmetic]
    return any(_SECURITY.search(_words(change)) for change in written)


def heat(change: FileChange, rows: Sequence[Row]) -> float:
    """How important these rows are to show.

    Edited logic ranks above new logic, and new logic above data, tests and prose.
    """
    active = _active(change, rows)
    text = _split("\n".join(row.text[:300] for row in active))
    logic = sum(bool(_LOGIC.search(row.text[:300])) for row in active) / (len(active) + 2)
    risk = 2 * bool(_SECURITY.search(text)) + bool(_DEEP.search(text))
    edited = len({row.sign for row in active}) == 2
    score = 1 + 3 * logic + risk + 3 * edited if active and not change.cosmetic else 0.1
    return _WEIGHTS[change.role] * (score if rows else 2)


def _active(change: FileChange, rows: Iterable[Row]) -> list[Row]:
    """The changed rows, without blank lines and comments."""
    if change.role is Role.INSTRUCTIONS:
        return [row for row in rows if row.sign != " " and row.text.strip()]
    return [row for row in rows if row.sign != " " and not _REMARK.match(row.text)]


def _words(change: FileChange) -> str:
    rows = _active(change, change.rows)
    # The line that takes a lock is often unchanged, and just above the change.
    above = (one for one, two in pairwise(change.rows) if one.sign == " " != two.sign)
    rows += [row for row in above if re.search(r"(?i)\block|mutex", row.text)]
    return _split(
        "\n".join([change.path, *{r.symbol for r in rows}, *(r.text[:300] for r in rows)])
    )


def _split(text: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_.]", " ", text).lower()
