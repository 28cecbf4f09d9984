"""Finding the errors in a tool's output, and comparing them across tasks.

`find_errors` picks the lines that report an error out of all else that a tool prints. `signature`
and `words_in` then take from such a line what stays the same from one task to the next.
"""

import re
from collections.abc import Iterator
from enum import IntEnum, auto
from functools import cache, lru_cache
from typing import NamedTuple

from .._base.redaction import redact, redact_ends
from .._base.text import STOP_WORDS, lazy, one_line, terms, visible, without_colour
from .shell import is_source

FILE = "<file>"
"""Stands for a file that one task happened to work on."""

MAX_ERRORS = 20
MAX_LINE = 400
_MAX_OUTPUT = 1_000_000
"""If an output is over twice this long, only this many characters at each end are read."""
_MAX_LOOKED_AT = 2_000
_LONG_MESSAGE = 10
"""How many words make a message long, not counting names and words such as "the"."""


# Patterns for finding the lines that report an error.

# Every error line has one of these, so any other line needs no closer look.
_ALARM = lazy(
    r"err|fa[itu]|exception|traceback|panic|no[t ]|n't|cannot|un[aekrds]|denied|re[fjq]|inval"
    r"|missing|timed out|abort|killed|conflict|exit|\*\*\*|wrong|illegal|forbidden|already|must"
    r"|match|usage|sh: |expect|status|would |\ne  |\.\w{1,4}:\d+:|[✕✖✗×●]|\b[a-z]{1,3}\d{3,4}[ /]"
    r"|issues found"
)
# What a CI service, a container or a workspace runner puts before each line of another program.
_MARGIN = lazy(
    r"(?:#\d+ [\d.]+ |[\w.-]+ ++\| (?! )|remote: |# (?=\w*Error)|[│╷] ?|<output>"
    r"|<tool_use_error>|\[[a-z][\w:-]*+\](?<!\[error\])(?<!\[warn\])(?<!\[info\]) "
    r"|[@\w/-]+:(?:build|test|lint): "
    r"|\d{4}-\d\d-\d\dT[\d:.]++Z (?!\[?[A-Z]{4}))?"
)
_LOG_PREFIX = lazy(
    r"\[?(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d[\d.,:+Z]*+\]? ++|(?=ERROR:\w[\w.]*:\S)"
)
_LABEL = lazy(
    r"(?:E {2,}|npm (?:ERR!|error) ?|\[(?:ERROR|FATAL|error)\] *|(?:ERROR|FATAL)\b:? *(?=\S)"
    r"|[Ee]rror(?::| (?=[A-Z]|response))|(?:fatal|[Ff]atal error|panic|E|e): |(?=ERR_[A-Z_]+\s)"
    r"|(?=error(?:\[\w+\]| [A-Z]+\d+):|Error from server)|==\d+==ERROR: |\*\* (?=\([A-Z])"
    r"|(?:PHP )?(?:Fatal|Parse) error: +|✘ \[ERROR\] |(?:error|✖) {2,}|error - "
    r"|\[warn\] (?=Code style)) *"
)
_PLACE = lazy(
    r"(?:(?:\S*/|-)?(?:ba|z|da)?sh: (?:line )?(?:\d+: )?|psql:(?=\S)|\S+\.sh: (?:line )?\d+: "
    r"|(?:[A-Z]:)?[^\s:()'\"]++(?::\[?\d+[\d:,\]]*+|\([\d,]++\))(?:in [`'][^']*+':|:| -)? ++"
    r"|\d+:\d+ +(?=error|✖)|[^\s:]++:\(\.[\w.+]++\): |\S*/[\w.+-]++: (?!No such|Permission|not f)"
    r"|[\w./+-]++(?<!Error) ?: (?=(?:fatal )?error\b|can't open file|No module named)"
    r"|g?make(?:\[\d+\])?: |Failed to execute goal .*?on project [\w.-]+: )"
)
_EXCEPTION = lazy(
    r"(?:Uncaught |Unhandled exception\. |Exception in thread \"[^\"]*\" |Caused by: )?"
    r"((?:[\w$]++(?:\.|::|\\))*+[\w$]*(?:Error|Exception)(?: \[\w+\]| \(\w+\))?(?::.*|$))"
    r"|(.+ \([A-Z][\w:]*(?:Error|Exception|NotFound|Errno::\w+)\)$)"
)
_PLAIN_REPORT = lazy(
    r"(?i)command not found|: not found$|no such file or directory|permission denied|no module n"
    r"|connection refused|segmentation fault|^killed$|\(core dumped\)"
    r"|undefined reference|is not recognized as|^conflict \("
    r"|^\*\*\* (?!\[)|^cmake error|^error while loading|: error while loading|^can't locate "
    r"|^undefined: |^no required module|^missing go\.sum"
    r"|^go: .*(?:cannot|not |requires|missing|needed)"
    r"|^cannot (?:find|connect|open|use|load)|^could not (?:find|connect|resolve|locate|open)"
    r"|^curl: \(\d+\)|^assertion .*failed|assertion `.*failed|^! \[(?:remote )?rejected\]"
    r"|^expect\(.*\)\.|address already in use|^the connection to .* refused|^unable to "
    r"|would (?:be )?reformat"
)
_COMPLAINT = lazy(
    r"(?i)(?<![\w/-])(?:errors?|fail(?:ed|s|ure)?|not|cannot|\w+n't|no|unable|denied|refused|invalid"
    r"|unknown|unrecogni[sz]ed|undefined|missing|unexpected|unsupported|timed out|aborted|killed"
    r"|illegal|forbidden|unauthori[sz]ed|already|requires?|required|must|expected"
    r"|mismatch|terminated)\b(?!/|\.\w)"
)
# Ordinary messages use these words of `_COMPLAINT` too, as in "No restart is required".
_MILD = frozenset({"no", "not", "already", "require", "requires", "required", "expected", "must"})
_SUMMARY = lazy(
    r"\b[1-9]\d* (?:tests? )?(?:failed|failing|failures?|errors?|exceptions?)\b"
    r"(?!:|[\w ]*(?:expected|handled|ignored|fixed))|\b(?:Failures|Errors|Failed): +[1-9]"
    r"|^(?:--- )?FAIL(?:ED|URES?)?\b|\bFAILED$|BUILD FAIL|^Build FAILED|^not ok \d|^Traceback \("
    r"|^\*\*\* \[|^exit status [1-9]|^Failed to compile"
    r"|^[✕✖✗×] (?!.*\(0 errors)|^Node\.js v\d"
    r"|^# fail [1-9]|\bfailed=[1-9]|returned (?:exit )?status [1-9]|^(?:ERRORS|FAILURES)!"
)
# A tool's closing words, which are labelled as an error and are the same whatever went wrong.
_CLOSING = lazy(
    r"(?i)could not compile|aborting due to|ld returned|linker command failed|test failed, to rerun"
    r"|command failed|failed with exit code|^(?:code|errno|syscall|path|command) "
    r"|^(?:workspace|location) "
    r"|a complete log|lifecycle script|^collecting |^at (?:setup|teardown) of|^compilation error"
    r"|^tests? run:|^(?:failures|errors):|^(?:-> )?\[help \d\]|re-run maven|to see the full"
    r"|for more informa|^(?:(?=\S*[/.:])|test)\S+$"
    r"|^\S+ \([\w.]+\)$|^\S+\.py\S* - "
    r"|there (?:are|were) test failures|^please refer to"
    r"|^execution failed for task|subprocess-exited|^failed to push some|^build failed|<<< "
    r"|^task failed"
)
_HARMLESS = lazy(
    r"(?i)warn(?:ing)?\b|^(?:hint|note|help|info|debug|usage)\b|^\[(?:info|debug)|deprecat"
    r"|^at \S|^File \"|^from \S+:\d|\b(?:passed|ok|skipped|xfail)\b(?: +\[ *\d+%\])?$|^[✓✔√]"
    r"|\b(?:0|no) (?:errors?|fail\w+|issues|problems)|^(?:=== RUN|--- PASS|PASS|ok)\b"
    r"|^(?:during handling|the above exception|importerror while)|^\d* *\||^[>+$] |^in \S+$"
    r"|^\[[\w/.-]+ (?:\(root-commit\) )?[0-9a-f]{7,}\] |^[_=!⎯-]{3,} .* [_=!⎯-]{3,}$"
    r"|^for more information|^to see |^see \S+ for |^\[notice\]|\[no test files\]$"
    r"|^[\w ]{1,12}[=:] ?\d+$|^exit code \d+$|^Ran \d+ tests? in "
)
_ALL_WELL = lazy(
    r"(?i)\b(?:already (?:\w+ed|up.to.date|in use by this)|up.to.date|unchanged|successful(?:ly)?"
    r"|succeeded|(?:0|no) (?:\w+ )?(?:issues|errors|problems|offen[cs]es|changes"
    r"|failures|warnings|vulnerabilities)|^all \w+|^no new \w+)\b"
)
_AMISS = lazy(r"(?i)\b(?:not|cannot|unable|would|but|error|fatal|fail(?:ed|s|ure)?)\b|n't\b")
# A program adds these to an error, and a pipe such as `| tail -1` may leave nothing else of it.
_CLOSING_HINT = lazy(r"(?i)(?:hint|help): |for more information(?: about|,)|try '.* --help'")
_SUCCESS = lazy(
    r"(?m)\b[1-9]\d* (?:tests? )?(?:passed|passing)\b|^OK\b|^ok\s|^PASS\b|BUILD SUCCESS|result: ok"
    r"|\b0 (?:failures|(?:tests )?failed)\b|Failures: 0, Errors: 0|^# fail 0|Build succeeded"
    r"|^Passed!|(?i:all (?:tests|checks) passed|\bno (?:errors|issues found)\W*$)"
)
EXCEPTION = lazy(r"[\w.]*(?:Error|Exception)\b")
IN_THE_CODE = lazy(r"(?i)assert|^expect|\bwant\b|^(?:Syntax|Indentation|Name)Error")
"""An error that comes from the code under test, and not from the way in which it was run."""
_SUCCESSFULLY = lazy(r"(?im)^(?!.*(?:\bnot\b|n't\b|\bfail))(?=.*\bsuccessfully)")
_FRAME = lazy(r'\s+File ".*", line \d+')
_INTRODUCES = lazy(r"thread '.*panicked at \S+:$|\* What went wrong:|CMake Error.*:$|● \S")
_DETAIL = lazy(r"(?i)(?:expected|received|actual|got|want|left|right)\b[\w ]{0,9}:")
_WRAPS = lazy(
    r"Failed to import test module|failed to run custom build|An error occurred while loading"
    r"|Error initializing|Failed to load ApplicationContext$"
)
"""An error that only passes on another one, which is printed too."""
# Go's compiler, the shell and Python's JSON reader give a place, and no label.
_UNLABELLED = lazy(r"\S+\.go:\d+:\d+: |\S*sh: (?:line )?\d+: |.*: line \d+ column \d+ \(char")
_NEVER_RAN = lazy(r"(?i)(?:setup|build) failed")
"""A summary which says that no test ran, so that the cause is in the lines before it."""
# The part of a summary line that repeats the error, as in "FAILED a.py - KeyError: 'id'".
_CAUSE = lazy(
    r"(?:(?:FAILED )?\S+\.py\S* - (?=[\w.]+(?:Error|Exception): )|FAILED: |× (?=[A-Z]\w+ [a-z])"
    r"|(?=code E[A-Z]+$))"
    r"(.*)(?<!\.\.\.)$"
)
_ESLINT = lazy(r"(?<=\S) {2,}([@a-z][\w/-]++)$")
_CLIPPY = lazy(r"rust-clippy/\S*#(\w+)")
_CARETS = lazy(r"[\s|]*+[\^~]++[\s\^~]*+")
_ROWS = lazy(r"\(\d+ rows?\)|\d+ rows? in set.*")
_NODE_CODE = lazy(r"code: '([A-Z_]+)',?")
_PASSED_TEST = lazy(r"(?m)^.*(?:PASSED|PASS:|\.\.\. ok|[✓✔√]).*$")


# Patterns and words for comparing those lines.

_IDENTIFYING = ("<date>", "<id>", "<branch>", "<address>", FILE)
"""A line with one of these placeholders says something, whatever its other words are."""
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
# Any message may end with one plain word in brackets, so that is a rule only after a place.
_RULE = lazy(
    r"""(?x)^(?:<file>:\ )?(?:
      (?:[CRWEF]:\ (?:\[Correctable\]\ )?)?([A-Z][a-z]+/[A-Z]\w+):
    | (?:\^-*\^?\ )?((?!TS|CS)[A-Z]{1,4}\d{3,4})[:\ /]
    | ([a-z][\w-]+):\ (?=.*\((?:gocritic|revive)\)$)
    | .*\ [(\[](@?[a-z][a-z\d]+(?:[-_/A-Z][a-zA-Z\d]+)++|SC\d{4}|\w+(?:\.[A-Z]\w+){3})[)\]]$
    ) | ^<file>:\ .*\ [(\[]((?!typecheck)[a-z\d]+)[)\]]$"""
)
# In these errors, the name of what is missing or forbidden decides the remedy.
_ABOUT_A_NAME = lazy(
    r"(?i)no such|not (?:be )?found|not exist|denied|no module|no attribute|no rule to make"
    r"|(?:cannot|can't|could not|couldn't|unable to|failed to) (?:find|open|load|resolve|import)"
    r"|stubs not installed|undefined(?::| name)|is not defined|did not match|enoent|eacces"
    r"|is missing"
)
_SUCCESS_CLAUSE = lazy(r", \d+ \w+ (?:already \w+|(?:would be )?left unchanged)")
_MISSING_PROGRAM = lazy(
    r"(?:^|[\s'\"`/])([\w.+-]+)['\"`]?(?:: (?:[Cc]ommand )?not found$| command not found"
    r"| is not recognized as)|command not found: ([\w.+-]+)|^No module named ([\w-]+)$"
)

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


class Error(NamedTuple):
    line: str
    """The message, without the time, the place and the program that reported it."""
    context: str
    """The lines around it."""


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


class _Sign(IntEnum):
    """How a line shows that it is an error. The first ones say most about the cause."""

    REPORT = 0
    """An exception, or a message that is labelled as an error."""
    COMPLAINT = 1
    """Words that an error would use, in a line that may be something else."""
    LOGGED = 2
    """A logged error, which the program may have handled, or an error that wraps another."""
    SUMMARY = 3
    """It says that something failed, and not why."""


# Finding the lines that report an error.


def find_errors(output: str) -> tuple[Error, ...]:
    """The errors in the output of a call that has failed, redacted, the likeliest cause first."""
    # A credential is recognised only while it is whole. So a private key is redacted before the
    # output is split into lines, and a long line is redacted before it is cut.
    lines = _lines(redact(output) if "PRIVATE KEY" in output else output)
    lines = [redact_ends(line, 2 * MAX_LINE) if len(line) > MAX_LINE else line for line in lines]
    found = sorted(_marked(lines), key=lambda mark: mark[0])
    if not found or found[0][0] is _Sign.COMPLAINT or _NEVER_RAN.search(found[0][2]):
        marked = {number for _, number, _ in found}
        last_words = [mark for mark in _last_words(lines) if mark[1] not in marked]
        found = sorted([*found, *last_words], key=lambda mark: mark[0])
    # The closing hint is among the errors, so that a call whose output was cut can be matched.
    found += [(_Sign.LOGGED, len(lines) - 1, lines[-1])] if _ends_in_a_hint(lines) else []
    errors: dict[str, Error] = {}
    for sign, number, line in found:
        if sign is _Sign.SUMMARY or len(errors) == MAX_ERRORS:
            continue
        line = one_line(redact(visible(re.sub("</?tool_use_error>", "", line))), MAX_LINE)
        if any(map(str.isalnum, line)) and (key := rule_of(line) or line) not in errors:
            context = "\n".join(near[:MAX_LINE] for near in lines[max(0, number - 10) : number + 7])
            errors[key] = Error(line, _PASSED_TEST.sub("", context))
    return tuple(errors.values())


def reported_in(lines: list[str], *, is_an_error: bool) -> list[str]:
    """The errors in quoted output. If it is known to show one, a mere complaint counts too."""
    wanted = (_Sign.REPORT, _Sign.LOGGED, *[_Sign.COMPLAINT] * is_an_error)
    return [one_line(line, MAX_LINE) for sign, _, line in sorted(_marked(lines)) if sign in wanted]


def reports_success(line: str) -> bool:
    """Whether a line says that something went well or needed no work, and nothing worse."""
    rest, count = _ALL_WELL.subn("", line[: 2 * MAX_LINE])
    return bool(count) and not (_AMISS.search(rest) or _SUMMARY.search(rest))


def ends_in_complaint(output: str) -> bool:
    """Whether the last line has the words of an error, although nothing labels it as one."""
    last = "".join(_lines(output[-2 * MAX_LINE :])[-1:]).strip()
    words = {word.lower() for word in _COMPLAINT.findall(last)}
    return bool(words - _MILD) and not _is_harmless(last)


def shows_failure(output: str, *, of_several: bool = False, of_a_script: bool = False) -> bool:
    """Whether output shows by itself that a program failed.

    A passing test may print an error, so a later report of success usually outweighs one.

    Args:
        output: What was printed.
        of_several: Several programs printed it. An error that is not an exception then counts even
            if tests pass afterwards, since it is probably another program's.
        of_a_script: One of those programs is a script, so a traceback counts in the same way.
    """
    lines, last, of_another = _lines(output), None, None
    if lines and _ROWS.fullmatch(lines[-1]):
        return False  # A query's result, which may hold stored errors.
    for sign, number, message in _marked(lines):
        is_traceback = message.startswith("Traceback")
        if sign is _Sign.SUMMARY and not is_traceback and _SUMMARY.search(message):
            return True
        if sign in (_Sign.REPORT, _Sign.SUMMARY):
            last = number
            is_plain = sign is _Sign.REPORT and not _EXCEPTION.match(message)
            is_from_the_shell = re.match(r"\S*sh: (?:line )?\d+: ", lines[number][:MAX_LINE])
            if is_from_the_shell or (of_several and (is_plain or (is_traceback and of_a_script))):
                of_another = number
    if of_another is not None and not _SUCCESSFULLY.search(_after(lines, of_another)):
        return True
    if _ends_in_a_hint(lines) and not shows_success(output):
        return True
    return last is not None and not shows_success(_after(lines, last))


def shows_success(output: str) -> bool:
    """Whether a test runner or a build says in the output that some of its work passed."""
    end = without_colour(output[-5000:])
    return bool(_SUCCESS.search(end) or _SUCCESSFULLY.search(end))


def ends_in_success(output: str) -> bool:
    """Like `shows_success`, but a step that went "successfully" counts only if it is the last."""
    end = without_colour(output[-5000:]).rstrip()
    return bool(_SUCCESS.search(end) or _SUCCESSFULLY.search(end.rpartition("\n")[2]))


def _ends_in_a_hint(lines: list[str]) -> bool:
    return bool(lines) and _CLOSING_HINT.match(lines[-1][:MAX_LINE].lstrip()) is not None


def _is_harmless(line: str) -> bool:
    return bool(_HARMLESS.search(line)) or reports_success(line)


def _last_words(lines: list[str]) -> list[tuple[_Sign, int, str]]:
    """Mark the last lines as possible errors, since many programs just print one and exit."""
    latest = [(n, lines[n].strip()) for n in range(len(lines) - 1, max(0, len(lines) - 20) - 1, -1)]
    marks = [
        (_Sign.COMPLAINT, n, line)
        for n, line in latest
        if line and not (_is_harmless(line) or _SUMMARY.search(line))
    ]
    return [mark for mark in marks[:6] if mark[2].count(" ") > 2][:2] or marks[:1]


def _after(lines: list[str], number: int) -> str:
    return "\n".join(lines[number + 1 :][-50:])[-5000:]


def _lines(output: str) -> list[str]:
    if len(output) > 2 * _MAX_OUTPUT:
        output = f"{output[:_MAX_OUTPUT]}\n{output[-_MAX_OUTPUT:]}"
    return without_colour(output).rstrip().splitlines()


def _marked(lines: list[str]) -> Iterator[tuple[_Sign, int, str]]:
    """Each line that is some sign of an error, with its number and its message."""
    numbers = [
        number
        for number, line in enumerate(lines)
        if _ALARM.search(f"\n{line[:MAX_LINE].lower()}") or _ends_traceback(lines, number)
    ]
    if len(numbers) > _MAX_LOOKED_AT:
        numbers = numbers[: _MAX_LOOKED_AT // 2] + numbers[-_MAX_LOOKED_AT // 2 :]
    for number in numbers:
        for sign, message in _read(lines, number):
            yield sign, number, message


def _ends_traceback(lines: list[str], number: int) -> bool:
    """Whether a line names a Python exception, by being the first unindented one of a traceback."""
    if not (number and lines[number][:1].isalpha() and lines[number - 1][:2] == "  "):
        return False
    return any(map(_FRAME.match, lines[max(0, number - 4) : number]))


def _message(line: str) -> tuple[str, bool, bool]:
    """Strip a line's prefixes. Also return whether it had a location, and an error's label."""
    line = line[: 2 * MAX_LINE].strip()
    line = line[_end(_MARGIN, line) :].lstrip()
    placed = labelled = False
    for _ in range(3):
        if end := _end(_LABEL, line):
            labelled = True
        elif _LABEL.match(line):
            return line, placed, True
        elif end := _end(_PLACE, line):
            placed = True
        else:
            break
        line = line[end:]
    return line.removesuffix(" -> [Help 1]"), placed, labelled


def _end(prefix: re.Pattern[str], line: str) -> int:
    return found.end() if (found := prefix.match(line)) else 0


def _read(lines: list[str], number: int) -> Iterator[tuple[_Sign, str]]:
    raw = lines[number][: 2 * MAX_LINE]
    logged, following = _LOG_PREFIX.match(raw), "".join(lines[number + 1 : number + 2])[:MAX_LINE]
    message, placed, labelled = _message(raw[logged.end() :] if logged else raw)
    in_block = raw.startswith("E  ") and number and lines[number - 1].startswith("E ")
    exception, is_second = _EXCEPTION.match(message), logged or _WRAPS.search(message)
    is_summary = _SUMMARY.search(message) and not logged and not _HARMLESS.match(message)
    if exception or _ends_traceback(lines, number):
        message = (exception[1] or exception[2]) if exception else message
        yield from _assertion(lines, number, message)
        yield _Sign.LOGGED if is_second else _Sign.REPORT, _continued(lines, number, message)
    elif _INTRODUCES.match(message) and not message.startswith("● Console"):
        yield _Sign.REPORT, _introduced(lines, number)
    elif is_summary or (labelled and not in_block and _CLOSING.search(message)):
        yield _Sign.SUMMARY, message
        if cause := _CAUSE.match(message):  # A pipe may have left only this copy of the error.
            yield _Sign.LOGGED, cause[1]
    elif in_block or not message:
        return
    elif labelled:
        yield from _assertion(lines, number, message)
        message = _with_rule(lines, number, message)
        is_fatal = not is_second or (logged and re.search("(?i)fatal|panic", raw))
        yield _Sign.REPORT if is_fatal else _Sign.LOGGED, _continued(lines, number, message)
    elif (placed or "-->" in following) and rule_of(ruled := _with_rule(lines, number, message)):
        is_warning = message.lower().startswith(("warning", "note"))
        yield _Sign.LOGGED if is_warning else _Sign.REPORT, ruled
    elif _is_harmless(message) or _CARETS.fullmatch(following):
        return  # Carets stand under a line of source code.
    elif code := _NODE_CODE.fullmatch(message):
        if not any(code[1] in line for line in lines[max(0, number - 30) : number]):
            yield _Sign.COMPLAINT, code[1]
    elif _PLAIN_REPORT.search(message) or _UNLABELLED.match(raw):
        yield _Sign.LOGGED if logged else _Sign.REPORT, _continued(lines, number, message)
    elif (placed and " " in message) or (_COMPLAINT.search(message) and raw[:4] != "    "):
        yield _Sign.COMPLAINT, _continued(lines, number, message)


def _with_rule(lines: list[str], number: int, message: str) -> str:
    """The message in a form in which `rule_of` finds its linter's rule, if it has one."""
    if re.match(r"\s*\d+:\d+ ", lines[number]):
        message = _ESLINT.sub(r" (\1)", message)
    block = "\n".join(line[:MAX_LINE] for line in lines[number + 1 : number + 15])
    if rule := _CLIPPY.search(block.partition("\nerror")[0].partition("\nwarning")[0]):
        message = f"{message} ({rule[1]})"
    is_placed = rule or re.search(
        r"\d:\d|\w:\d+:", lines[number][:MAX_LINE].partition(message[:9])[0]
    )
    needs_a_place = is_placed and not rule_of(message) and rule_of(f"{FILE}: {message}")
    return f"{FILE}: {message}" if needs_a_place else message


def _assertion(lines: list[str], number: int, message: str) -> Iterator[tuple[_Sign, str]]:
    """Identify a bare Python assertion by its statement, since its values differ each time."""
    if re.match(r"(?:AssertionError(?:: |$))?(?:assert |$)", message):
        for line in reversed(lines[max(0, number - 2) : number]):
            if (statement := line.lstrip("> ")).startswith("assert "):
                yield _Sign.REPORT, f"AssertionError: {statement}"


def _continued(lines: list[str], number: int, message: str) -> str:
    """The message with the lines that complete it, such as the values of an assertion."""
    following = [line for raw in lines[number + 1 : number + 5] if (line := _message(raw)[0])]
    if message.endswith(":") and following:
        return f"{message} {following[0]}"
    details = [line for line in following[:2] if _DETAIL.match(line)]
    if message == "cannot find symbol":  # javac names it below the source line.
        details = [line for line in following if line.startswith("symbol:")]
    if _EXCEPTION.fullmatch(message) and "\\" in message and " " not in message:
        return ": ".join([message, *following[:1]])  # PHP's frameworks print the class above.
    return " ".join([message, *details])


def _introduced(lines: list[str], number: int) -> str:
    """The message that follows a heading. Gradle's innermost cause is its last line with a ">"."""
    block = []
    if lines[number].lstrip().startswith("●"):  # Jest leaves a blank line after a test's name.
        number += 1
    for line in lines[number + 1 : number + 8]:
        if not line.strip():
            break
        block.append(line.strip())
    causes = [line[2:] for line in block if line.startswith("> ")]
    if causes or not block:
        return "".join(causes[-1:])
    wrapped = lines[number].lstrip().startswith("CMake")
    return " ".join(block[:2]) if wrapped else _continued(lines, number + 1, _message(block[0])[0])


# Comparing error lines across tasks.


def without_variable_parts(line: str) -> str:
    """An error line with a placeholder for each part that changes from one run to the next."""
    line = _ABSOLUTE.sub(_without_folders, line) if "/" in line or "\\" in line else line
    if re.search("ranch|ref|->|origin/|already|pathspec|ambiguous", line):
        line = _BRANCH.sub(lambda found: " " * (found[0][0] == " ") + "<branch>", line)
    if any(map(str.isdigit, line)):
        for pattern, placeholder in _CHANGING:
            line = pattern.sub(placeholder, line)
    return line


def rule_of(line: str) -> str:
    """The linter's rule that an error line names, if that is enough to identify the error."""
    found = _RULE.match(line)
    return "".join(found.groups("")).lower() if found and not _ABOUT_A_NAME.search(line) else ""


def missing_program(line: str) -> str:
    """The program that a line says is not installed, in the words of any shell, if it does."""
    found = _MISSING_PROGRAM.search(line)
    return (found[1] or found[2] or found[3]) if found else ""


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
    if not _ABOUT_A_NAME.search(line):  # A source file is then only the place of the error.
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
    if not is_long or rule_of(line) or _ABOUT_A_NAME.search(line) or not signature(line):
        return signature(line)
    return " ".join(w.key for w in words if w.quoted or (w.sort is not Sort.NAME and w.key != FILE))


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
