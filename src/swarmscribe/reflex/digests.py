"""Reducing calls and results to digests that ignore what makes no difference. Pure functions."""

import hashlib
import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cache

from .._base.patterns import lazy
from ..calls.call import COMMAND_KEYS, command_of
from ..calls.results import as_text
from ..calls.shell import parse

# The arguments in which a model explains a command. Their wording changes from call to call.
_REMARKS = frozenset({"description", "explanation", "justification"})
_QUERY_KEYS = frozenset({"query", "q", "question"})

_HERE = lazy(r"(?<=/)(?:\./)++|(?<=/)\.(?!\S)")
"""The steps of a path that stay in the same folder."""

_CLOCK = r":[0-5]\d(?::\d\d)?(?:[.,]\d++)?(?:Z|[+-]\d\d:?\d\d| ?[AP]M)?"
_UNIT = (
    r" ?(?:[nµum]s|(?:milli|micro|nano)?seconds?|m?secs?|minutes?|mins?|hours?|hrs?|days?|[smhd])"
    r"(?![A-Za-z])"
)
# Every branch starts after one digit, which lets the engine skip from number to number.
_TIMES = lazy(
    r"[0-9](?<![0-9A-Za-z_.].)(?=[0-9.,]*+ ?+[-/:TZnµumshd]|[0-9.]{4})(?:"
    rf"\d\d\d[-/]\d\d[-/]\d\d(?:[T _]\d\d(?:{_CLOCK}|(?:[-_]\d++){{2,3}}Z?))?"
    r"|\d?[/.]\d\d?[/.]20\d\d\b"
    r"|\d{7}T\d{6}Z?"
    rf"|\d?(?=:\d\d:\d\d\b){_CLOCK}"
    # Something like 12:34 may be a line and a column, and not a time.
    rf"|(?<!:\d)\d?{_CLOCK}(?![\d:]|\s++(?:error|warning))"
    rf"|\d*+(?:[.,]\d++)?{_UNIT}(?:,? ?\d++(?:\.\d++)?{_UNIT})*+(?!\d)"
    r"|\d(?<=1[5-9]|2[01])\d{8}(?:\d{3}){0,3}(?:\.\d++)?\b(?! ?(?:bytes|B\b|/)))",
    re.ASCII,
)
# A bare number is a time where one of these stands before it.
_TIME_KEYS = (
    *("elapsed", "Elapsed", "duration", "Duration", "took", "Took", "latency", "time", "Time"),
    *("_ms", "_sec", "Seconds", "Millis"),
)
# Each starts with fixed text, which is quick to look for.
_NOISE = tuple(
    map(
        re.compile,
        (r"\x1b\[[0-9;]*+m", " at 0x[0-9a-fA-F]++", r"/pytest-\d++", r"/tmp/tmp[\w.]++", "====*+"),
    )
)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def action_digest(tool: str, args: object, command: str | None) -> str:
    if command is not None and isinstance(args, Mapping):
        args = {key: value for key, value in args.items() if key not in _REMARKS}
    return digest(f"{tool.strip()}\0{_tidied(args)!r}")


def result_digest(text: str) -> str:
    for noise in _NOISE:
        text = noise.sub("", text)
    for key in _TIME_KEYS:
        if key[0] in text and key in text:  # One character is far quicker to look for.
            text = _keyed(key).sub(key, text)
    # Padding and brackets come and go with the times that they surround.
    return digest(_TIMES.sub("", text).replace(" ", "").replace("()", "").strip())


def recovery_digest(tool: str, args: Mapping[str, object]) -> str:
    """An action's digest, which ignores quoting, flag order, `./`, and a query's case and order."""
    command = command_of(tool, args)
    essence: dict[str, object] = {}
    for key, value in args.items():
        if command is not None and key in COMMAND_KEYS:
            essence["command"] = _command_essence(command)
        elif isinstance(value, str) and key in _QUERY_KEYS:
            essence[key] = sorted(set(re.findall(r"\w+", value.casefold())))
        elif isinstance(value, str) and "path" in key:
            essence[key] = posixpath.normpath(value.strip())
        elif value is not None:
            essence[key] = value
    return action_digest(tool.casefold() if command is None else "shell", essence, command)


def _command_essence(command: str) -> list[list[str]]:
    flags: set[str] = set()
    others = []
    for word in _words(command):
        if re.fullmatch("-[A-Za-z]+", word):
            flags.update(word[1:])
        elif re.fullmatch("--[a-z].*", word):
            flags.add(word)
        elif (operand := posixpath.normpath(word)) != ".":
            others.append(operand)
    return [sorted(flags), others]


def _words(command: str) -> Iterator[str]:
    for statement in parse(command).statements:
        yield from filter(None, (statement.joiner, statement.input))
        yield from (word.text for word in (*statement.variables, *statement.words))
        yield from (operator + word.text for operator, word in statement.redirections)


def _tidied(value: object) -> object:
    if isinstance(value, str):
        if "\n" not in (value := value.strip()):
            value = _HERE.sub("", value) if "./" in value or "/." in value else value
            return " ".join(value.split())
        return "\n".join([line.rstrip() for line in value.splitlines()])  # Indentation counts.
    if isinstance(value, int | float | None):
        return value
    if isinstance(value, Mapping):
        return dict(sorted([(str(k).strip(), _tidied(v)) for k, v in value.items()], key=_first))
    if isinstance(value, list | tuple):
        return [_tidied(item) for item in value]
    return as_text(value)


def _first(pair: tuple[str, object]) -> str:
    return pair[0]


@cache
def _keyed(key: str) -> re.Pattern[str]:
    unit = r"(?:_?(?:[mM]s|[mM]illis|[sS]ec)[a-z]*+|_s|s?(?<=secs)|onds|stamp)?"
    return re.compile(
        rf"{key}{unit}\\?[\"']?[ :=]{{1,3}}[\"']?\d[\d.]*+(?:e-\d++)?(?![-:/\w]| ?[a-zµ]+s\b)"
    )
