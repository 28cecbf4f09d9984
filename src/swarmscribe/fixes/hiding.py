"""The ways of making a failure go away without getting past it. Pure functions."""

import re
from collections.abc import Sequence

from .._base.patterns import lazy
from ..calls.commands import TEST, Command, is_cosmetic, is_flag
from ..calls.errors import shows_success
from ..calls.shell import Simple

_SKIPS = lazy(
    r"(?i)-.*(?:skip|exclude|deselect|ignore(?!-(?:engines|platform))|insecure|suppress|lenient)"
    r"|--(?:no-(?:verify|fail|error|strict|check|cov|lint|test)|pass-?with-?no|exit-?zero|dry-run"
    r"|help|version|force$|force-with|collect-?only|co$|continue-on|keep-going|allow-(?:fail|no-t)"
    r"|max-warnings|cov-fail-under|cap-lints|soft-fail|disable(?:=|$|-error)|transpile-only|no-run"
    r"|no-?check|if-present|list)|\S*(?:verify|strict[-_]?ssl)\S*=(?:false|0|no|off)$"
    r"|\w*FLAGS=(?:.* )?(?-i:-A|-w\b|-Wno-|--cap-lints)"
    r"|-h$|-Wno-|-Wignore|-fpermissive|(?-i:-w$)|-D\S*fail\S*=false"
    r"|(?:\w+_)?(?:SKIP|IGNORE|NO_VERIFY|INSECURE)\w*=(?!0|false)|HUSKY=0|\w*REJECT_UNAUTHORIZED=0"
)
_SELECTS = lazy(
    r"(?:-[kmtgeu]|--?(?:run|short|grep|filter|tests?|test-?name\S*|testPath\S*|only\S*|tags?|lf"
    r"|last-failed|example|name|group|package|lib|retries|retry|reruns|update\S*|snapshot-update"
    r"|list|doc|bins?|shard|fgrep|only-?changed|changed\S*|find-?related\S*|focus)"
    r"|-Dtest|-W|TESTS?|SPECS?|FILTER)(?:=|$)",
    re.I,
)
_SKIPS_IN = {
    "gradle": ("-x",),
    "git": ("-n", "-f"),
    "make": ("-i", "-k", "-n"),
    "curl": ("-k",),
    "mvn": ("-fn", "-pl"),
    "cargo": ("-p", "-A"),
    "go": ("-c",),
    "ctest": ("-R", "-L", "-I", "-N"),
    "mocha": ("-f", "-i"),
}
# Nearly every other flag of a linter or a type checker turns a rule off.
_SETS_UP_A_CHECK = lazy(
    r"(?i)-[bcp]$|-.*(?:config|rcfile|project|build|path|dir|root|parser|ext|version|target|fix|lib"
    r"|module|package|types|plugin|env|cache|feature|tags|memory|jsx|time|offline|workspace)"
)
_STRICT = lazy(r"(?i)-.*(?:strict|error|race|check|warn|frozen|locked|cov|deny|sanitize)|-D$")
_HEAD_LIMIT = lazy(r" -(?:(?P<bytes>c|-bytes)|n|-lines)?[ =]?(?P<count>-?\d{1,9})")
_NOTHING_RAN = lazy(
    r"(?i)\bran 0 tests|no tests? (?:ran|found|to run|were|executed)|\b0 examples|collected 0 items"
    r"|tests run: 0,|\b0 passing|finished: 0 passed, in"
)


def skips_work(command: Command, word: str) -> bool:
    """Whether adding this flag or variable leaves out a check, or some of the tests."""
    if command.purpose == TEST and _SELECTS.match(word):
        # In Go and Maven, these flags choose build tags or update dependencies, and skip no test.
        return not (command.tool in ("go", "mvn") and word.startswith(("-tags", "--tags", "-U")))
    if command.purpose in ("lint", "types") and is_flag(word) and not is_cosmetic("", word):
        return _SKIPS.match(word) is not None or not _SETS_UP_A_CHECK.match(word)
    return word in _SKIPS_IN.get(command.tool, ()) or _SKIPS.match(word) is not None


def is_strict(flag: str) -> bool:
    """Whether dropping this flag turns a check off."""
    return _STRICT.match(flag) is not None


def hides_outcome(job: Simple, following: Sequence[Simple], output: str) -> bool:
    """Whether a command line could have ended well although this part of it failed."""
    if shows_success(output):
        return False
    if not following:
        return False
    if "/dev/null" in job.writes and following[0].joiner != "&&":
        return True
    return any(
        part.joiner == "||" or (part.joiner != "&&" and not _shows_all(part, output))
        for part in following
    )


def _shows_all(part: Simple, output: str) -> bool:
    """Whether a later part of a command line would have let an error be seen."""
    if part.program == "head":
        limit = _HEAD_LIMIT.search(" ".join(part.words))
        shown = output.encode(errors="replace") if limit and limit["bytes"] else output.splitlines()
        return len(shown) < (int(limit["count"]) if limit else 10)
    if part.program == "echo" and "$?" in part.text:
        return re.search(r"(?<!\d)0\W*$", output[-20:]) is not None
    return part.program in ("tail", "tee", "cat")


def ran_nothing(output: str) -> bool:
    return _NOTHING_RAN.search(output) is not None and not re.search(r"\b[1-9]\d* passed", output)
