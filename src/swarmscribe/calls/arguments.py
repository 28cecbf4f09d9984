"""What kind of word an argument is: a flag, a path, a source file or a test. Pure functions."""

import re
from collections.abc import Iterator, Sequence

from .._base.patterns import lazy
from .shell import is_variable

_COSMETIC = lazy(
    r"-(?:v+|q+|s|x|[xsvq]{2,4}|r[aAfE]+)$|--(?:no-)?(?:verbose|verbosity|quiet|silent|colou?rs?|tb"
    r"|durations|header|summary|progress|exitfirst|maxfail|bail|nocapture|capture|failfast|info"
    r"|debug|stacktrace|console|reporter|disable-warnings)(?:=|$)|--$"
)
_PATH = lazy(r"/|\w\.[A-Za-z]")
_SOURCE = lazy(
    r"\.(?:pyi?|pyx|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|rb|php|[cf]s|swift|exs?|erl|hs"
    r"|c|cc|[ch]pp|cxx|h|m|dart|lua|zig|clj|ml|r|jl|pl|tf|sql|proto|sh)(?:$|:)"
)
_A_TEST = lazy(
    r"(?:^|/)test_[^/]++$|[_.-](?:test|spec)s?\.\w+(?:$|:)|[a-z](?:Tests?|Spec)(?:\.\w+)?$"
)


def plain(word: str) -> str:
    """A word without the ways of saying "in this folder"."""
    word = re.sub(r"(?<![^=:])\./(?=\w)|(?<=\w)/$", "", re.sub(r"\$PWD\b", ".", word))
    if is_variable(word):  # Keeping the old value, too, is the same change.
        name, _, value = word.partition("=")
        word = f"{name}={value.removesuffix(f':${name}').removeprefix(f'${name}:')}"
    return word


def pairs(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each word with the one before it."""
    return zip(("", *words), words, strict=False)


def is_flag(word: str) -> bool:
    return word.startswith("-") and len(word) > 1


def is_cosmetic(before: str, word: str) -> bool:
    """Whether a word only changes how much is printed."""
    is_level = before in ("--tb", "--verbosity", "--reporter") or (
        before == "-v" and word.isdigit()
    )
    return is_level or _COSMETIC.match(word) is not None


def takes_value(word: str) -> bool:
    return is_flag(word) and "=" not in word and not _COSMETIC.match(word)


def is_path(word: str) -> bool:
    return not (is_flag(word) or re.search(r"[\s=]", word)) and bool(_PATH.search(word))


def is_source(word: str) -> bool:
    return is_path(word) and _SOURCE.search(word) is not None


def is_test(word: str) -> bool:
    return not is_flag(word) and " " not in word and _A_TEST.search(word) is not None


def stem(path: str) -> str:
    """A file's name without folder or suffix: `test_cart` for `tests/test_cart.py::test_total`."""
    return path.partition("::")[0].rpartition("/")[2].partition(".")[0]
