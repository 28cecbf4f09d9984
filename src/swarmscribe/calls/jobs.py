"""Whether a later command does the job that failed, and whether it only hides the failure.

Only the calls decide, and never any advice, so that both arms of a trial are measured alike.
"""

import re
from collections.abc import Container, Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from .._base.redaction import redact
from .._base.text import lazy
from .call import CallOutcome, ToolCall, place_of
from .errors import EXCEPTION, missing_program, shows_success, signature, without_variable_parts
from .programs import Does
from .shell import (
    HANDLES_FILES,
    INSTALLS,
    MAX_COMMAND,
    ShellCommand,
    commands_in,
    is_cosmetic,
    is_flag,
    is_path,
    is_source,
    is_test,
    pairs,
    plain,
    stem,
    takes_value,
)

# Which job a command does.

_FAMILIES = {
    program: family.split()[0]
    for family in (
        *("gcc g++ cc c++ clang clang++", "npm pnpm yarn bun", "node tsx ts-node deno"),
        *("make gmake", "docker podman docker-compose podman-compose", "terraform tofu"),
        *("pip uv", "apt apt-get"),
    )
    for program in family.split()
}
"""Programs that can stand in for each other."""
_GIT_JOBS = {
    **dict.fromkeys(("checkout", "switch"), "switch"),
    **dict.fromkeys(("pull", "rebase", "merge"), "update"),
}
"""The ways of doing one job that share no word."""
_FILLERS = frozenset({"run", "run-script", "exec", "compose"})
_GENERIC = frozenset(
    {"test", "tests", "spec", "src", "lib", "py", "js", "ts", "run", "exec", "clean"}
)
_ASKS_FOR_MORE = lazy(r"(?i)specify|usage|no (?:input|target|go files)")
_IS_UNKNOWN = lazy(
    r"(?i)unknown|unrecogni|invalid|missing|no (?:such|rule|module)|(?:not|n't) "
    r"(?:an? |be |find|found|open|exist|match|support)|renamed|moved|deprecated"
)


def job_in(parts: Sequence[ShellCommand], error: str, passed: Container[int] = ()) -> int | None:
    """The place of the command that an error most likely came from, or None if none does work.

    `passed` has the places of the commands that are known to have succeeded.
    """
    missing = missing_program(error)
    # A linter or a formatter only reads the code, so it does not raise the code's exceptions.
    innocent = (Does.LINT, Does.TYPES, Does.FORMAT) if EXCEPTION.match(error) else ()

    def likelihood(place: int) -> tuple[bool, bool, bool, int]:
        part = parts[place]
        is_a_job = (bool(part.purpose) or part.does is Does.SCRIPT) and part.does not in innocent
        return part.program == missing, place not in passed, is_a_job, place

    working = (n for n, part in enumerate(parts) if part.does_work and part.joiner != "||")
    return max(working, key=likelihood, default=None)


def with_its_job(errors: Sequence[str], parts: Sequence[ShellCommand]) -> str:
    """A call's first error, after its job's name if all say too little, as "Timed out" does."""
    error = errors[0]
    if any(map(signature, errors)) or (place := job_in(parts, error)) is None:
        return error
    job = parts[place]
    verb = verb if is_a_verb(verb := verb_of(job)) or (verb.isalpha() and verb.islower()) else ""
    return f"`{f'{job.program} {verb}'.strip()}`: {error}"


def verb_of(command: ShellCommand) -> str:
    """A command's subcommand, target or first file: `build` for `pnpm --filter x run build`."""
    values = {word for flag, word in pairs(command.arguments) if flag[:2] == "--" and is_path(word)}
    words = [word for word in command._replace(subcommand=0).objects if word not in values]
    words = words[2:] if words[:1] == ["workspace"] else words
    verb = next(
        (plain(word) for word in words if word not in _FILLERS and not re.match(r"\d*$|\+", word)),
        "",
    )
    return _GIT_JOBS.get(verb, verb) if command.program == "git" else verb


def action_of(command: ShellCommand) -> str:
    """What a command does, in words that do not depend on its flags, folder or launcher."""
    return f"{_FAMILIES.get(command.program, command.program)} {verb_of(command)}".strip()


def is_same_job(failed: ShellCommand, later: ShellCommand, error: str) -> bool:
    """Whether `later` tries what `failed` tried, perhaps with another tool or on other files."""
    if later.only_asks and not failed.only_asks:
        return False
    if unwrapped(failed, later) is not later:
        return True
    is_same_tool = action_of(failed).split()[:1] == action_of(later).split()[:1]
    is_renamed = is_same_tool and is_blamed(verb_of(failed), error)
    if _purpose(failed) and _purpose(later):
        # As in `npm run build` and `npm run build:proto`.
        is_a_part = is_same_tool and later.does is Does.BUILD and verb_of(failed) != verb_of(later)
        is_a_part &= not (is_renamed or is_path(verb_of(failed)))
        return _purpose(failed) == _purpose(later) and not is_a_part
    if action_of(failed) == action_of(later):
        return True
    if later.does in (*INSTALLS, *HANDLES_FILES, Does.EDIT) or later.program == "git":
        return False
    if is_same_tool:
        return is_renamed or {*failed.operands} <= {*later.operands}
    # As in `make seed` and `python -m shop.seed`. A check of the failed script is not its run.
    is_absent = missing_program(error) == failed.program
    is_alike = _subject(failed) == _subject(later) or (is_absent and "check" in later.words)
    return is_alike and (is_absent or not later.purpose)


def unwrapped(failed: ShellCommand, later: ShellCommand) -> ShellCommand:
    """Treat what precedes the failed command in `later` as a launcher, like `nix develop -c`."""
    wanted = failed.words[failed.start :]
    if (
        later.does in (Does.RUN, Does.PROVIDE)
        and later.program != failed.program
        and "install" not in later.words
    ):
        for place in range(later.start + 1, len(later.words) - len(wanted) + 1):
            if later.words[place : place + len(wanted)] == wanted:
                return later._replace(start=place, program=failed.program, does=failed.does)
    return later


def is_blamed(word: str, error: str) -> bool:
    """Whether an error says that this word of the command is unknown or missing."""
    return bool(word) and word in error and _IS_UNKNOWN.search(error) is not None


def targets_of(command: ShellCommand) -> set[str]:
    """The files and names that a command is run on, split into their parts."""
    words = command.operands
    if command.purpose and (verb := verb_of(command)) in words and is_a_verb(verb):
        words.remove(verb)
    return {part for word in words for part in re.split(r"[/.:]+", word) if part} - _GENERIC


def is_a_verb(word: str) -> bool:
    pattern = r"(?:test|spec|lint|check|build|format|fmt|type|nextest|unit|vet|verify)[a-z:-]*"
    return re.fullmatch(pattern, word) is not None


def _purpose(command: ShellCommand) -> str:
    if command.does is Does.SETUP or (command.does is Does.INSTALL and not command.packages):
        return Does.SETUP
    return command.purpose or ""


def _subject(command: ShellCommand) -> str:
    """The word that names what a command is for."""
    if not command.operands:
        return command.program.rpartition(".")[2]
    last = command.operands[-1]
    return stem(last) if is_path(last) else re.split("[:.]", last)[-1]


# The ways of making a failure go away without getting past it.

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


def hides_failure(failed: ShellCommand, later: ShellCommand, error: str) -> bool:
    """Whether `later` leaves out a check, or some of the tests, that `failed` ran."""
    old = {*failed.variables, *failed.words}
    is_same_tool = failed.program == later.program
    if is_same_tool and any(map(_STRICT.match, dropped_flags(failed, later))):
        return True
    if missing_program(error):  # No test has failed yet, so choosing among them hides nothing.
        later = later._replace(does=Does.RUN)
    for before, word in [*pairs(later.variables), *pairs(later.arguments)]:
        is_value = takes_value(before) and not is_flag(word) and not is_source(word)
        if word not in old and (
            skips_work(later, word) or (is_value and skips_work(later, before))
        ):
            return True
    return False


def runs_less(failed: ShellCommand, later: ShellCommand, error: str) -> bool:
    """Whether `later` is run on other files than `failed`, or only on some of them."""
    if missing_program(error) or any(is_blamed(word, error) for word in failed.operands):
        return any(is_test(word) and word not in later.words for word in _blamed(failed, error))
    ours, theirs = targets_of(failed), targets_of(later)
    if failed.program != later.program:
        return is_test(later.words[later.start]) or bool(theirs and not ours & theirs)
    if failed.purpose is None:  # With another operand, it is another request.
        return not (ours <= theirs or failed.does in INSTALLS)
    is_within = bool(ours) and ours <= theirs | {*later.folder.split("/")}
    has_one_test = any("::" in word and word not in failed.words for word in later.operands)
    is_narrowed = has_one_test or (bool(theirs) and not is_within)
    return is_narrowed and not _ASKS_FOR_MORE.search(error)


def _blamed(failed: ShellCommand, error: str) -> list[str]:
    return [word for word in failed.operands if is_blamed(word, error)]


def dropped_flags(failed: ShellCommand, later: ShellCommand) -> list[str]:
    kept = {word.partition("=")[0] for word in later.words}
    flags = (word.partition("=")[0] for word in failed.arguments if is_flag(word))
    return [flag for flag in flags if flag not in kept and not is_cosmetic("", flag)]


def skips_work(command: ShellCommand, word: str) -> bool:
    """Whether adding this flag or variable leaves out a check, or some of the tests."""
    if command.purpose == Does.TEST and _SELECTS.match(word):
        # In Go and Maven, these flags choose build tags or update dependencies, and skip no test.
        return not (command.program in ("go", "mvn") and word.startswith(("-tags", "--tags", "-U")))
    if command.purpose in (Does.LINT, Does.TYPES) and is_flag(word) and not is_cosmetic("", word):
        return _SKIPS.match(word) is not None or not _SETS_UP_A_CHECK.match(word)
    return word in _SKIPS_IN.get(command.program, ()) or _SKIPS.match(word) is not None


def rewrites_expectations(command: ShellCommand) -> bool:
    """Whether a test run stores its results as the expected ones, and so cannot fail."""
    pattern = r"-u|-{1,2}(?:update(?:-?snapshots?)?|snapshot-update|bless)"
    flags = command.arguments if command.does is Does.TEST else ()
    return any(re.fullmatch(pattern, flag, re.A) or flag == "--updateSnapshot" for flag in flags)


def ran_nothing(output: str) -> bool:
    return _NOTHING_RAN.search(output) is not None and not re.search(r"\b[1-9]\d* passed", output)


# Whether a call shows that an agent is past an earlier error, as the trials measure it.


class Obstacle(NamedTuple):
    """A call that has failed, and the errors in it for which there was a lesson, redacted."""

    tool: str
    command: str
    """The command line. It is empty if the tool is not a shell."""
    place: str
    """The file or URL that a tool other than a shell was used on, if any."""
    errors: tuple[str, ...]


class Progress(Enum):
    """What a later call shows about whether the agent is past an obstacle."""

    NONE = auto()
    OTHER_WORK = auto()
    """Something else has succeeded, which may be a way round that is not recognised."""
    RETRY = auto()
    PAST = auto()


def obstacle(call: ToolCall, errors: Iterable[str]) -> Obstacle:
    return Obstacle(
        call.tool, redact(call.command or "")[:MAX_COMMAND], _place(call), tuple(errors)
    )


def progress_past(failed: Obstacle, call: ToolCall) -> Progress:
    """What a later call shows. It is `PAST` if the failed job succeeds, or some tests pass."""
    parts, later = commands_in(failed.command), commands_in(redact(call.command or ""))
    error, is_work, has_worked = (
        "".join(failed.errors[:1]),
        True,
        call.outcome is CallOutcome.PASSED,
    )
    if (place := job_in(parts, error)) is not None:
        job, others = parts[place].plainly(), [part.plainly() for part in later if part.does_work]
        is_same = any(is_same_job(job, other, error) for other in others)
        is_work = any(not other.only_asks for other in others)
        has_worked |= _purpose(job) == Does.TEST and shows_success(call.output)
    elif parts:  # It only read something, and any program may read that in its place.
        is_same = bool(files_read(parts) & files_read(later)) or (
            not files_read(parts) and any(part.program == parts[-1].program for part in later)
        )
    else:
        is_same = call.tool == failed.tool and stem(_place(call)) == stem(failed.place)
    if {*map(_key, failed.errors)} & {_key(error.line) for error in call.errors}:
        return Progress.RETRY
    if is_same:  # A pipe may hide the exit code, so the error's line counts even without a failure.
        is_repeated = place is not None and any(line in call.output for line in failed.errors)
        return Progress.PAST if has_worked and not is_repeated else Progress.RETRY
    return Progress.OTHER_WORK if has_worked and is_work else Progress.NONE


def _place(call: ToolCall) -> str:
    return "" if call.command else place_of(call.args)


def files_read(parts: Iterable[ShellCommand]) -> set[str]:
    """The names, without folder or suffix, of the files that these programs read."""
    readers = (p for p in parts if p.does in (Does.READ, Does.SEARCH) and p.joiner != "|")
    return {stem(plain(part.words[-1])) for part in readers if part.program != "which"}


def _key(line: str) -> str:
    return signature(line) or without_variable_parts(line)
