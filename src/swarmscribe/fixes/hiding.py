"""The ways of making a failure go away without getting past it. Pure functions."""

import re

from .._base.patterns import lazy
from ..calls.arguments import is_cosmetic, is_flag
from ..calls.commands import ShellCommand
from ..calls.programs import Does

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
_NOTHING_RAN = lazy(
    r"(?i)\bran 0 tests|no tests? (?:ran|found|to run|were|executed)|\b0 examples|collected 0 items"
    r"|tests run: 0,|\b0 passing|finished: 0 passed, in"
)


def skips_work(command: ShellCommand, word: str) -> bool:
    """Whether adding this flag or variable leaves out a check, or some of the tests."""
    if command.purpose == Does.TEST and _SELECTS.match(word):
        # In Go and Maven, these flags choose build tags or update dependencies, and skip no test.
        return not (command.program in ("go", "mvn") and word.startswith(("-tags", "--tags", "-U")))
    if command.purpose in (Does.LINT, Does.TYPES) and is_flag(word) and not is_cosmetic("", word):
        return _SKIPS.match(word) is not None or not _SETS_UP_A_CHECK.match(word)
    return word in _SKIPS_IN.get(command.program, ()) or _SKIPS.match(word) is not None


def is_strict(flag: str) -> bool:
    """Whether dropping this flag turns a check off."""
    return _STRICT.match(flag) is not None


def ran_nothing(output: str) -> bool:
    return _NOTHING_RAN.search(output) is not None and not re.search(r"\b[1-9]\d* passed", output)
