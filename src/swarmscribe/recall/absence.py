"""The ways in which tools and people say that something is not there. Pure functions."""

from functools import lru_cache

from .._base.patterns import lazy
from ..calls.signatures import Sort, missing_program, words_in

_IN_ERROR = lazy(
    r"(?i)no module named|^KeyError|no such (?:file|table|column|module)|not (?:be )?found|missing"
    r"|(?:cannot|can't|could not|couldn't|unable to|failed to) (?:find|load|resolve|locate|open)"
    r"|(?:not|n't) (?:set|defined|exist|installed)|unresolved import|must be set|is required"
)
_BEFORE = (
    r"(?:(?:can'?t|cannot|couldn't|could not|unable to|fails? to|won't|doesn't|does not) "
    r"(?:import|find|load|resolve|locate|see)|missing|needs?|requires?|without|lacks?|(?:has|is) no"
    r"|(?:Import|ModuleNotFound|Key|Load)Error (?:for|on|of|about)"
    r"|(?:crash|complain|fail)\w* (?:about|on|over))"
    r"(?: (?:the|a|an|our|module|package|variable|file|env|var))* "
)
_AFTER = (
    r"(?: (?:module|package|variable|file|binary|command|is|are|was))* (?:missing|unset|undefined"
    r"|(?:not|isn't|can't be|cannot be) "
    r"(?:set|found|installed|defined|available|import\w+|on PATH))"
)
_NAMED = lazy(r"(?<!\w)\0([a-z]*)")
_NAME = r"""(?<![\w./-])[`'"]?\0[`'"]?(?![\w/-]|\.\w)"""
# An ordinary word must end its phrase: "cannot find pytest fixtures" is not about pytest.
_END = r"(?! (?!(?:in|on|when|from|after|under|during|because|package|module|and|so)\b)\w)"
_NAME_IS_MISSING = lazy(rf"(?i)\b{_BEFORE}{_NAME}|{_NAME}{_AFTER}")
_WORD_IS_MISSING = lazy(rf"(?i)\b{_BEFORE}{_NAME}{_END}|{_NAME}{_AFTER}")


@lru_cache(maxsize=256)
def missing_name(line: str) -> str:
    """The name of the module, file or other thing that an error line says is missing, or ""."""
    if program := missing_program(line):
        return program
    if not _IN_ERROR.search(line):
        return ""
    names = [word for word in words_in(line) if word.sort is Sort.NAME]
    key = next((word.key for word in sorted(names, key=lambda word: not word.quoted)), "")
    written = key and _NAMED.search(marked(line, key))  # The key lacks the word's ending.
    return f"{key}{written[1]}" if written else ""


def says_missing(text: str, name: str) -> bool:
    pattern = _WORD_IS_MISSING if name.isalpha() else _NAME_IS_MISSING
    return "\0" in (text := marked(text, name)) and pattern.search(text) is not None


def marked(text: str, name: str) -> str:
    """Lower-case `text` and replace `name` with a null, so that one pattern serves any name."""
    return text.lower().replace(name.lower(), "\0")
