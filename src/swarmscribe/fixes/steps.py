"""What a task keeps of its calls, and whether a call gets it past an earlier error.

Only the calls decide, and never any advice, so that both arms of a trial are measured alike.
"""

import re
from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from .._base.redaction import redact, redact_ends
from .._base.text import lazy
from ..calls.call import CallOutcome, ToolCall, place_of
from ..calls.errors import missing_program, shows_success, signature, without_variable_parts
from ..calls.programs import Does
from ..calls.shell import (
    HANDLES_FILES,
    INSTALLS,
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

MAX_STEPS = 1000
MAX_COMMAND = 4000
"""A longer command counts only for the files that it edits."""
_ENDING = 1000


class TaskStep(NamedTuple):
    agent: str
    command: str
    """The command line. It is empty if the tool is not a shell."""
    failed: bool
    errors: tuple[str, ...]
    edits: tuple[str, ...]
    output: str
    """The start and the end of what it printed."""
    is_unknown: bool = False
    """Whether nothing shows if it failed or succeeded."""
    is_redacted: bool = False


def keep_step(steps: list[TaskStep], agent: str, call: ToolCall) -> None:
    """Add a call to a task's steps, if it ran a command or edited a file."""
    step = step_of(agent, call)
    if (step.command or step.edits) and call.outcome is not CallOutcome.CANCELLED:
        steps.append(step)


def step_of(agent: str, call: ToolCall) -> TaskStep:
    command = call.command or ""
    output = call.output if command else ""
    if len(command) > MAX_COMMAND:
        command = ""
    if len(output) > 2 * _ENDING:  # A credential that is cut in two could no longer be recognised.
        output = redact_ends(output, _ENDING)
    if len(output) > 2 * _ENDING:
        output = f"{output[:_ENDING]}\n{output[-_ENDING:]}"
    lines = tuple(error.line for error in call.errors)
    is_unknown = call.outcome is CallOutcome.UNKNOWN
    return TaskStep(agent, command, call.failed, lines, call.edits, output, is_unknown)


def redacted(step: TaskStep) -> TaskStep:
    """A step as it may be written down: without credentials, or the text of files that it read."""
    if step.is_redacted:
        return step
    if not any(part.does_work for part in commands_in(step.command)):
        step = step._replace(output="")
    return step._replace(command=redact(step.command), output=redact(step.output), is_redacted=True)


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


# Whether two commands do the same job, and how the second differs.

_ASKS_FOR_MORE = lazy(r"(?i)requir|missing|specify|usage|no (?:input|target|go files)")
_IS_UNKNOWN = lazy(
    r"(?i)unknown|unrecogni|invalid|missing|no (?:such|rule|module)|(?:not|n't) "
    r"(?:an? |be |find|found|open|exist|match|support)|renamed|moved|deprecated"
)
_FAMILIES = tuple(
    frozenset(line.split())
    for line in """gcc g++ cc c++ clang clang++
        npm pnpm yarn bun
        node tsx ts-node deno bun
        make gmake
        docker podman docker-compose podman-compose
        terraform tofu
        pip uv
        apt apt-get""".splitlines()
)
"""Programs that can stand in for each other."""
_GENERIC = frozenset({"test", "tests", "spec", "src", "lib", "py", "js", "ts", "run", "exec"})


class Difference(NamedTuple):
    changes: frozenset[str]
    """What the second command has that the first lacks. It is empty for a plain retry."""
    subjects: frozenset[str]
    """The second command's words that only name this task's files or tests, and are no fix."""
    is_other_tool: bool


def difference(failed: ShellCommand, later: ShellCommand, error: str) -> Difference | None:
    """Compare two commands. Returns None if `later` does another job, or only part of this one."""
    later = _unwrapped(failed, later)
    is_other_tool = failed.program != later.program
    if is_other_tool and not _does_the_same(failed, later, error):
        return None
    old = {*failed.variables, *failed.words}
    subjects = _subjects(failed, later) if is_other_tool else _same_operands(failed, later, error)
    if subjects is None:
        return None
    changes = _runner_changes(failed, later)
    for before, word in [*pairs(later.variables), *pairs(later.arguments)]:
        is_value = takes_value(before) and not is_flag(word) and not is_source(word)
        if word in old or word in subjects:
            continue
        if skips_work(later, word) or (is_value and skips_work(later, before)):
            if not (is_other_tool and missing_program(error)):
                return None
            subjects.add(word)  # No test has failed yet, so choosing among them hides nothing.
        elif not is_cosmetic(before, word):
            changes.update(word.split("=", 1) if is_flag(word) else [word])
    for flag in () if is_other_tool else _dropped_flags(failed, later):
        if is_strict(flag):
            return None
        if re.search(rf"(?<![\w-])-*{re.escape(flag.lstrip('-'))}(?![\w-])", error):
            changes.add(f"without {flag}")
    return Difference(frozenset(changes), frozenset(subjects), is_other_tool)


def _unwrapped(failed: ShellCommand, later: ShellCommand) -> ShellCommand:
    """Treat what precedes the failed command in `later` as a launcher, like `nix develop -c`."""
    wanted = failed.words[failed.start :]
    for place in range(later.start + 1, len(later.words) - len(wanted) + 1):
        is_wrapped = later.words[place : place + len(wanted)] == wanted
        is_package = not {"install", "add", "get", "i", "show"}.isdisjoint(later.words[:place])
        if is_wrapped and not (
            later.program == failed.program or is_package or handles_files(later)
        ):
            return later._replace(start=place, program=failed.program, does=failed.does)
    return later


def handles_files(command: ShellCommand) -> bool:
    return command.program == "git" or command.does in HANDLES_FILES


def _does_the_same(failed: ShellCommand, later: ShellCommand, error: str) -> bool:
    """Whether another tool was asked for the same thing."""
    if handles_files(later) or later.only_asks:
        return False
    if is_test(later.words[later.start]) and not missing_program(error):
        return False  # One file of tests is run in place of another.
    ours, theirs = _targets(failed), _targets(later)
    if failed.purpose and later.purpose:
        if failed.purpose != later.purpose:
            return False
        is_missing = bool(missing_program(error))
        return not theirs or bool(ours & theirs) or (not ours and is_missing)
    if any({failed.program, later.program} <= family for family in _FAMILIES):
        return ours == theirs or (bool(ours) and ours < theirs and "compose" in theirs)
    is_absent = missing_program(error) == failed.program or failed.words[failed.start] in error
    has_verb = any(not is_path(word) for word in failed.operands)
    if failed.purpose and not later.purpose:  # As in `make check`, or a script of the project's.
        return (
            is_absent and "check" in (*later.operands, later.program) and theirs - {"check"} <= ours
        )
    return is_absent and has_verb and failed.operands == later.operands


def _targets(command: ShellCommand) -> set[str]:
    """The files and names that a command is run on, split into their parts."""
    parts = {part for word in command.operands for part in re.split(r"[/.:]+", word) if part}
    if command.purpose:
        parts -= {word for word in command.operands[:2] if not is_path(word) and _is_verb(word)}
    return parts - _GENERIC


def _is_verb(word: str) -> bool:
    return (
        re.match(r"(?:test|spec|lint|check|build|format|fmt|type|nextest|unit|vet)", word)
        is not None
    )


def _subjects(failed: ShellCommand, later: ShellCommand) -> set[str]:
    """The words of `later` that name the same tests or files, perhaps in another spelling."""
    ours = _targets(failed)
    named = {
        word
        for word in later.arguments
        if word not in failed.words and not is_flag(word) and ours & set(re.split(r"[/.:]+", word))
    }
    if later.purpose == Does.TEST:
        named |= {word for word in later.operands if is_path(word) and word not in failed.words}
    return named


def _same_operands(failed: ShellCommand, later: ShellCommand, error: str) -> set[str] | None:
    """Check that both commands run on the same things, which may have moved or been renamed.

    Returns None if they do not. Otherwise it returns the operands for `Difference.subjects`.
    """
    if failed.purpose and later.purpose and failed.purpose != later.purpose:
        return None
    added = [word for word in later.operands if word not in failed.words]
    subjects = set()
    for word in (word for word in failed.operands if word not in later.words):
        is_blamed = word in error and _IS_UNKNOWN.search(error) is not None
        if moved := [new for new in added if _is_moved(word, new)]:
            added.remove(moved[0])
            # After a `cd`, the same file is reached by a shorter or a longer path.
            if word.endswith(f"/{moved[0]}") or not is_blamed:
                subjects.add(moved[0])
        elif is_blamed and added and not (is_source(word) and later.purpose == Does.TEST):
            added.pop(0)
        elif not (_is_moved(word, later.words[later.start]) or _is_flags_value(word, later)):
            return None
    kept = [later.words.index(word) for word in failed.operands if word in later.words]
    narrows = any(later.words.index(word) > max(kept, default=0) for word in added)
    if narrows and not (_ASKS_FOR_MORE.search(error) or _follows_new_flag(failed, later, added)):
        return None
    return subjects


def _is_moved(old: str, new: str) -> bool:
    if not (is_path(old) or is_path(new)) or new.startswith((f"{old}::", f"{old}:", f"{old}/")):
        return False
    module = old.rpartition(".")[0].replace("/", ".")
    return bool(stem(old)) and (stem(old) == stem(new) or (bool(module) and module.endswith(new)))


def _is_flags_value(old: str, later: ShellCommand) -> bool:
    """Whether an operand has become a flag's value, as the folder does in `make -C web`."""
    return any(_is_moved(old, word) for before, word in pairs(later.words) if takes_value(before))


def _follows_new_flag(failed: ShellCommand, later: ShellCommand, added: list[str]) -> bool:
    """Whether the added operands belong to a new flag, as in `git push -u origin HEAD`."""
    flags = [
        n for n, word in enumerate(later.words) if takes_value(word) and word not in failed.words
    ]
    is_after = bool(flags) and all(later.words.index(word) > flags[0] for word in added)
    return is_after and later.purpose != Does.TEST


def _runner_changes(failed: ShellCommand, later: ShellCommand) -> set[str]:
    """How the program or its launcher has changed.

    A switch to `bin/test` and one to `python bin/test` count as the same change. The interpreter
    counts only if the program itself has stayed the same.
    """
    tool, launcher = later.words[later.start], later.words[: later.start]
    if tool != failed.words[failed.start]:
        return {f"run {tool}", *(word for word in launcher if is_flag(word) and word != "-m")}
    if launcher == failed.words[: failed.start]:
        return set()
    if added := [word for word in launcher if word not in failed.words]:
        line = " ".join(added)
        return {f"run {line if len(launcher) == 1 else line.replace('python3 -m', 'python -m')}"}
    return {f"run {' '.join((*launcher, tool))}"}


def _dropped_flags(failed: ShellCommand, later: ShellCommand) -> list[str]:
    kept = {word.partition("=")[0] for word in later.words}
    flags = (word.partition("=")[0] for word in failed.arguments if is_flag(word))
    return [flag for flag in flags if flag not in kept and not is_cosmetic("", flag)]


# Whether a call shows that an agent is past an earlier error.

_GIT_JOBS = {
    **dict.fromkeys(("checkout", "switch"), "switch"),
    **dict.fromkeys(("pull", "rebase", "merge"), "update"),
}
"""The ways of doing one job that share no word."""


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
    jobs = [part.plainly() for part in parts if part.does_work and part.joiner != "||"]
    is_work, has_worked = True, call.outcome is CallOutcome.PASSED
    if jobs:
        error = "".join(failed.errors[:1])
        job = max(
            jobs[::-1], key=lambda j: (j.program == missing_program(error), bool(_purpose(j)))
        )
        others = [part.plainly() for part in later if part.does_work]
        is_same = any(_is_same_job(job, other, error) for other in others)
        is_work = any(not other.only_asks for other in others)
        has_worked |= _purpose(job) == Does.TEST and shows_success(call.output)
    elif parts:  # It only read something, and any program may read that in its place.
        is_same = bool(_read(parts) & _read(later)) or (
            not _read(parts) and any(part.program == parts[-1].program for part in later)
        )
    else:
        is_same = call.tool == failed.tool and stem(_place(call)) == stem(failed.place)
    if {*map(_key, failed.errors)} & {_key(error.line) for error in call.errors}:
        return Progress.RETRY
    if is_same:  # A pipe may hide the exit code, so the error's line counts even without a failure.
        is_repeated = bool(jobs) and any(line in call.output for line in failed.errors)
        return Progress.PAST if has_worked and not is_repeated else Progress.RETRY
    return Progress.OTHER_WORK if has_worked and is_work else Progress.NONE


def _place(call: ToolCall) -> str:
    return "" if call.command else place_of(call.args)


def _read(parts: Iterable[ShellCommand]) -> set[str]:
    """The names, without folder or suffix, of the files that these programs read."""
    readers = (p for p in parts if p.does in (Does.READ, Does.SEARCH) and p.joiner != "|")
    return {stem(plain(part.words[-1])) for part in readers if part.program != "which"}


def _key(line: str) -> str:
    return signature(line) or without_variable_parts(line)


def _is_same_job(failed: ShellCommand, later: ShellCommand, error: str) -> bool:
    if later.only_asks and not failed.only_asks:
        return False
    if _purpose(failed) and _purpose(later):
        verbs = [[word for word in c.operands if not is_path(word)] for c in (failed, later)]
        # As in `npm run build` and `npm run build:proto`.
        is_a_part = (
            failed.program == later.program
            and verbs[0] != verbs[1]
            and _purpose(later) == Does.BUILD
        )
        return _purpose(failed) == _purpose(later) and not is_a_part
    if later.program == failed.program and later.operands == failed.operands:
        return True
    if later.does in INSTALLS and failed.does not in INSTALLS:
        return False
    if later.program != failed.program and later.purpose:  # It only checks the script that failed.
        return False
    if difference(failed, later, error) is not None:
        return True
    # As in `make seed` and `python -m shop.seed`.
    is_other_tool = later.program != failed.program and not handles_files(later)
    return is_other_tool and _subject(failed) == _subject(later)


def _purpose(command: ShellCommand) -> str:
    if command.does is Does.SETUP or (command.does is Does.INSTALL and not command.packages):
        return Does.SETUP
    verb = "".join(command.operands[:1]) if command.program == "git" else ""
    return _GIT_JOBS.get(verb) or command.purpose or ""


def _subject(command: ShellCommand) -> str:
    """The word that names what a command is for."""
    if not command.operands:
        return command.program.rpartition(".")[2]
    last = command.operands[-1]
    return stem(last) if is_path(last) else re.split("[:.]", last)[-1]
