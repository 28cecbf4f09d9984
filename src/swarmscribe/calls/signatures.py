"""The words of an error line, and what stays the same in two reports of one error."""

import re
from enum import IntEnum, auto
from functools import cache, lru_cache
from typing import NamedTuple

from .._base.terms import terms
from .._base.text import STOP_WORDS, lazy
from .errors import ABOUT_A_NAME, FILE, missing_program, rule_of
from .shell import is_source

_LONG_MESSAGE = 10
"""How many words make a message long, not counting names and words such as "the"."""

_IDENTIFYING = ("<date>", "<id>", "<branch>", "<address>", FILE)
"""A line with one of these placeholders says something, whatever its other words are."""
_TOKEN = lazy(r"<\w+>|(?<![\w-])--?[A-Za-z][\w-]*|[@$.…]?\w(?:[\w@./+-]|::|\\(?=\w))*+(?:'t)?|…/")
_QUOTED = lazy(r"(?<!\w)['\"`‘“](?:\.{0,2}/|…/)*([^\s'\"`‘’“”]+)['\"`’”]")
_NUMBER = lazy(r"v?\d[\d.,_/+-]*[a-z]{0,2}")
_CLASS = lazy(r"(?:[\w$]+(?:\.|::|\\))*((?:[A-Z]\w*)?(?:Error|Exception))")
_CODE = lazy(r"[A-Z]{1,6}\d{3,5}|E(?!DITOR|MAIL|NV)[A-Z]{4,14}|ERR_[A-Z_]+")
_NAME = lazy(r"-|.*(?:[_./@$\\]|::|[a-z][A-Z])|[A-Z]{4,}$|[a-z]+\d|\w+-\w+-\w")
_QUALIFIED = lazy(r"^((?:\w+(?:\.|::))+)(?=[A-Z]\w+: )")
_SERVICE_PORT = lazy(
    r"(?i)(?:port |[\w>:\]]:| :|', )"
    r"(22|25|1433|2375|3306|5432|5672|6379|6443|9092|9200|11211|27017)\b"
)
"""Such a port names a service. Any other is one task's choice."""
_HTTP_STATUS = lazy(r"(?i)(?:http[/ ](?:[\d.]+ )?|error:? |status(?: code)?:? )([45]\d\d)\b")
_ABOUT_A_SERVICE = lazy(r"(?i)conn|refus|dial|\bbind\b|in ?use\b")
_SUCCESS_CLAUSE = lazy(r", \d+ \w+ (?:already \w+|(?:would be )?left unchanged)")

# The words that say what kind of error it is, and not what it is about. The package's common words
# do not suit an error line, since one of them may be its subject, as in "Task not found".
_KINDS_OF_ERROR = """access allow already argument assert assertion attribute bad call cannot can't
    class code command connect connection could couldn't declaration deep define denied directory
    doesn't don't empty entry equal equality errno exception exist exit expect file find found
    function got import index input install invalid isn't key left line list load method miss module
    name null object open operation option os package parameter path permission point property read
    receive recognize reference refuse require resolve return right script set status strictly
    string support symbol syntax target time timeout token true false type unable undefined
    unexpected unknown unrecognized unresolved use valid value variable version want write actual
    none nil"""
# The words with which people say that something went wrong, and where they were.
_NARRATION = """error err fail failure fatal break broken crash die throw raise say show give report
    complain hit happen stop run test suite build start try new fresh clean repo repository worktree
    checkout project local locally agent sandbox machine problem issue message output hint help see
    above below detail information"""


_ABSOLUTE = lazy(
    r"(?<![\w.<>/@…-])(?:file://)?(?:[A-Z]:(?=[\\/])|~|(?<!:)(?=/))(?:[\\/]++[\w.@+~-]++)++/?"
)
_SYSTEM = lazy(r"/(?:etc|dev|run|proc|usr|var/(?!tmp|folders))")
_RANDOM = lazy(r"(?i)\.?te?mp|.*\d.*\d|.*[-_.]\d+$|(?-i:cc\w{6}\.)")
_CHANGING = tuple(
    (lazy(pattern), placeholder)
    for pattern, placeholder in (
        (r"\b\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d[\d:.,]*(?:Z|[+-]\d\d:?\d\d)?)?", "<date>"),
        (r"(?<![\w:.])\d\d?:\d\d:\d\d(?:[.,]\d+)?", "<time>"),
        (r"(?<![\w.])\d+(?:\.\d+)? ?(?:[nµum]?s|sec(?:ond)?s?)\b", "<time>"),
        (r"\b0x[0-9a-fA-F]{4,}|\b\d{1,3}(?:\.\d{1,3}){3}\b|\[?::1\]?(?=:\d)", "<address>"),
        (r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "<id>"),
        (r"\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,64}\b", "<id>"),
        (r"(?<=\.[a-z]{2})(?::\d+)+|(?<=\.[a-z])(?::\d+)+|(?<=\.[a-z]{2}[a-z])(?::\d+){2}", ""),
        (r"(?i)\b(line|column|char|position|pid|process) \d+", r"\1 <number>"),
    )
)
_BRANCH = lazy(
    r"""(?x)(?<=\])\ \S+\ ->\ \S+ | (?<=refs/heads/)[\w./-]+ | (?<=refs/remotes/)[\w./-]+
    | (?<=\borigin/)[\w./-]+ | (?:(?<=[Bb]ranch\ )|(?<=branch\ named\ )|(?<=remote\ ref\ )
        |(?<=refspec\ ))(?:'[^'\s]+'|"[^"\s]+"|\w+[/_.-][\w./-]*\w|\S+(?=\ (?:has|does)\ no))
    | (?:(?<=reference:\ )|(?<=pathspec\ ')|(?<=ambiguous\ argument\ '))\w+[/-][\w/-]++(?!\.\w)
    | '[^'\s]+'(?=\ is\ already\ (?:checked\ out|used\ by))"""
)


class Sort(IntEnum):
    """The class of a word in an error line. Later members do more to identify the error."""

    EMPTY = auto()
    COMMON = auto()
    CLASS = auto()
    """An exception's class, or a code such as `TS2307`."""
    PLAIN = auto()
    NAME = auto()
    """The thing that the error is about: an identifier, a path, or a word in quotes."""


class ErrorWord(NamedTuple):
    key: str
    """The form in which it is compared."""
    sort: Sort
    quoted: bool = False


def without_variable_parts(line: str) -> str:
    """An error line with a placeholder for each part that changes from one run to the next."""
    line = _ABSOLUTE.sub(_without_folders, line) if "/" in line or "\\" in line else line
    if re.search("ranch|ref|->|origin/|already|pathspec|ambiguous", line):
        line = _BRANCH.sub(lambda found: " " * (found[0][0] == " ") + "<branch>", line)
    if any(map(str.isdigit, line)):
        for pattern, placeholder in _CHANGING:
            line = pattern.sub(placeholder, line)
    return line


def _without_folders(found: re.Match[str]) -> str:
    """Drop the folders from an absolute path, since they differ between work trees and machines."""
    path = found[0].replace("\\", "/").rstrip("/")
    if package := re.search(r"/(?:node_modules|site-packages)/(?!.*node_modules/)(.+)", path):
        return f"…/{package[1]}"
    if _SYSTEM.match(path):
        return path
    folder, _, name = path.rpartition("/")
    is_scratch = "." not in name and folder in ("", "/tmp", "/var/tmp")
    return "<path>" if is_scratch or _RANDOM.match(name) else f"…/{name}"


@lru_cache(maxsize=4096)
def words_in(line: str) -> tuple[ErrorWord, ...]:
    """The words of an error line, or of a sentence about one."""
    line = _QUALIFIED.sub("", _SUCCESS_CLAUSE.sub("", without_variable_parts(line)))
    quoted = {name.rstrip(".,:") for name in _QUOTED.findall(line)} | {missing_program(line)}
    ports = _SERVICE_PORT.findall(line) if _ABOUT_A_SERVICE.search(line) else ()
    words, in_folder, statuses = [], False, _HTTP_STATUS.findall(line)
    for token in _TOKEN.findall(line):
        token = token.removeprefix("…").rstrip("./-").removeprefix("./")
        if token in ports:
            words.append(ErrorWord(token, Sort.NAME))
        elif token in statuses:
            words.append(ErrorWord(token, Sort.CLASS))
        elif in_folder and "." not in token:  # Perhaps only the name of a work tree.
            words.append(ErrorWord(token.lower(), Sort.COMMON))
        elif token:
            words.append(_word(token, token in quoted))
        in_folder = not token
    return tuple(words)


@lru_cache(maxsize=4096)
def signature(line: str) -> str:
    """Text that is equal for two reports of one error. It is empty if the line says too little."""
    if program := missing_program(line):
        return f"{program.lower()} command not found"
    if rule := rule_of(line):
        return f"rule {rule}"
    words = words_in(line)
    if not ABOUT_A_NAME.search(line):  # A source file is then only the place of the error.
        words = tuple(ErrorWord(FILE, Sort.COMMON) if is_source(w.key) else w for w in words)
    if any(word.sort in (Sort.PLAIN, Sort.NAME) or word.key in _IDENTIFYING for word in words):
        return " ".join(word.key for word in words)
    lasting = without_variable_parts(line)
    if "…/" in lasting and len(words) > 2:  # Only a folder's name identifies the error.
        return " ".join(word.key for word in words)
    if re.search(r"""["'`][^\w\s]+["'`]""", line):  # It is about a sign, such as a bracket.
        return lasting.lower().replace('"', "'")
    # Only the numbers tell one assertion from another, so they are kept.
    is_assertion = re.search(r"(?i)assert|expect|\bwant\b", line)
    return lasting.lower() if is_assertion and ErrorWord("#", Sort.EMPTY) in words else ""


@lru_cache(maxsize=8192)
def key_of(line: str) -> str:
    """Like `signature`, but a long message is one error whichever unquoted name it mentions."""
    words = words_in(line)
    is_long = sum(word.sort in (Sort.PLAIN, Sort.COMMON) for word in words) >= _LONG_MESSAGE
    if not is_long or rule_of(line) or ABOUT_A_NAME.search(line) or not signature(line):
        return signature(line)
    return " ".join(w.key for w in words if w.quoted or (w.sort is not Sort.NAME and w.key != FILE))


@lru_cache(maxsize=16384)
def _word(token: str, quoted: bool) -> ErrorWord:
    lower = token.lower()
    if token[0] == "<":
        return ErrorWord(token, Sort.EMPTY)
    if _NUMBER.fullmatch(token):
        return ErrorWord("#", Sort.EMPTY)
    if (named := _CLASS.fullmatch(token)) and named[1] != "Error":
        return ErrorWord(named[1].lower(), Sort.CLASS)
    if _CODE.fullmatch(token) and lower not in _sorts():
        return ErrorWord(lower, Sort.CLASS)
    if re.match(r"to[A-Z]|assert[A-Z_]|self\.assert|\w+n't", token):  # Test frameworks' words, too.
        return ErrorWord(lower, Sort.COMMON)
    key = "".join(terms(lower)) if lower.isalpha() and lower.isascii() else ""
    key = key or lower
    if quoted:
        return ErrorWord(key, Sort.NAME, quoted)
    if lower in STOP_WORDS or len(token) == 1:
        return ErrorWord(key, Sort.COMMON if lower in ("no", "not") else Sort.EMPTY)
    known = _sorts().get(key) or _sorts().get(lower)
    return ErrorWord(key, known or (Sort.NAME if _NAME.match(token) else Sort.PLAIN))


@cache
def _sorts() -> dict[str, Sort]:
    return {
        key: sort
        for text, sort in ((_KINDS_OF_ERROR, Sort.COMMON), (_NARRATION, Sort.EMPTY))
        for word in text.split()
        for key in (word, "".join(terms(word)))
    }
