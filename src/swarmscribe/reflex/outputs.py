"""What a call's output says: which error it is, or that all is well. Pure functions.

Import this module only when it is needed, since the patterns for errors are slow to compile.
"""

import re
from collections.abc import Mapping

from .._base.patterns import lazy
from ..calls.call import ToolCall
from ..calls.errors import shows_success
from ..calls.shell import Simple, unquoted
from .digests import result_digest

_MAX_NAMES = 40
_MAX_NAME = 200
_END = 2000

_SEARCH_TOOL = lazy(r"(?i)grep|glob|search(?!_?(?:and_?)?replace)|find|^rg$")
_SEARCHES = frozenset(
    {"grep", "egrep", "rg", "ag", "ack", "findstr", "select-string", "locate", "pgrep", "which"}
)
_NO_MATCH = lazy(
    r"(?i)\W*(?:$|(?:found )?(?:no|0) (?:match(?:es|ing \w+)?|results?|files?|hits?)\b(?! or))"
)
_TALLY = lazy(
    r"(?i)\b\d+ (?:tests? )?(?:fail|pass|error|problem|offen[cs]e)|(?:fail|pass|error)\w*[:= ] *\d+"
)
# The name of a test that failed, or a file's name before a line number.
_WHERE = lazy(
    r"(?m)^\W*(?:FAIL(?:ED)?:?|[✕●]|not ok \d+) +(\S.{0,200}?)(?= - | \(|$)"
    r"|(?<![\w.-])([\w-]++\.[a-z]{1,5})[:(]\d"
)
_LINE_NUMBER = lazy(r"(?<=\w)(?::\d+)+|(?<=\w)\(\d+,\d+\)|\bline \d+")
_ALL_WELL = lazy(
    r"(?i)\b(?:ok(?:ay)?|pass(?:ed|es|ing)?|succe(?:ss\w*|eded)|done|complete[d]?|finished|valid"
    r"|clean|good|healthy|ready|built|compiled|generated|applied|patched|updated|modified|replaced"
    r"|written|wrote|saved|created|(?:re)?started|(?:re)?loaded|(?:re)?formatted|unchanged"
    r"|up.to.date|nothing to \w+|(?:no|0) (?:\w+ )?(?:errors?|issues?|problems?|warnings?"
    r"|offen[cs]es|failures?|changes))\b|[✓✔√✅]|\[100%\]"
)
_AMISS = lazy(r"(?i)\b(?:nan|undefined|wrong|incorrect|mismatch|not ok)\b")


def found_nothing(call: ToolCall, parts: tuple[Simple, ...]) -> bool:
    """Whether the call is a search that reports an error only because nothing matched."""
    if call.command is None:
        is_search = _SEARCH_TOOL.search(call.tool) is not None
    else:
        others = [part for part in parts if part.program not in _SEARCHES]
        is_search = len(others) < len(parts) and not any(part.does_work for part in others)
    return is_search and _NO_MATCH.match(call.output[:_END]) is not None


def error_digests(call: ToolCall, parts: tuple[Simple, ...]) -> tuple[str, str]:
    """A digest of all the reasons why a call failed, and a digest of the main one.

    Both leave out line numbers, and the call's own arguments, which an error often quotes. Both
    keep the failed tests, the files with errors and their counts, since a change there is progress.
    """
    ending = call.output[-_END:].strip()
    errors = [error.line for error in call.errors]
    last, tally = ending.rpartition("\n")[2], _TALLY.findall(ending)
    places = sorted(test or file for test, file in _WHERE.findall(ending))
    names = _names(call, parts)

    def digest(*lines: str) -> str:
        text = _LINE_NUMBER.sub("", "\n".join(lines))
        for name in names:
            if name in text:
                text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "", text)
        return result_digest("\n".join([text, *tally]))

    return digest(*errors, *places, last), digest(errors[0] if errors else last, *places)


def is_reassuring(output: str) -> bool:
    """Whether a successful call's output says that all is well, or says nothing."""
    # A package manager echoes the script that it runs, after a ">" or a "$".
    lines = [line for line in output[-_END:].splitlines() if line.strip() and line[0] not in ">$"]
    if not lines or shows_success(output):
        return True
    return _ALL_WELL.search(lines[-1]) is not None and _AMISS.search(lines[-1]) is None


def _names(call: ToolCall, parts: tuple[Simple, ...]) -> list[str]:
    """The call's arguments and their pieces, longest first."""
    if parts:
        words = [unquoted(word) for part in parts for word in part.words]
    else:
        values = call.args.values() if isinstance(call.args, Mapping) else [call.args]
        words = [str(value) for value in values if isinstance(value, str | int)]
    words = [word for word in words if len(word) <= _MAX_NAME][-_MAX_NAMES:]
    pieces = [piece for word in words for piece in re.split(r"[/\\=@:]+", word)]
    return sorted({*words, *pieces} - {""}, key=lambda name: (-len(name), name))
