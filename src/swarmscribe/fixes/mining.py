"""Finding, in one task's calls, the failures that the agent got past. Pure functions."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import attrs

from .._base.redaction import redact, visible_after_redaction
from .._base.text import lazy, one_line
from ..calls.call import UNKNOWN_FILE
from ..calls.errors import FILE, missing_program, shows_success, signature, without_variable_parts
from ..calls.programs import Does
from ..calls.shell import (
    CHECKS,
    ShellCommand,
    commands_in,
    is_cosmetic,
    is_flag,
    is_path,
    is_source,
    is_test,
    is_variable,
    last_pipe,
    pairs,
    plain,
    stem,
)
from .steps import Difference, TaskStep, difference, ran_nothing, skips_work

NAME = "<name>"
_MAX_COMPARED = 50
"""Only this many of the latest sightings of one error are compared with each other."""


@attrs.frozen(kw_only=True)
class Fix:
    errors: tuple[str, ...]
    """The error's line, then any form without the command's paths, then the call's other errors."""
    failed: tuple[str, ...]
    """The words of the command that failed."""
    worked: tuple[str, ...]
    setup: dict[str, str] = attrs.field(hash=False)
    """The commands that came before `worked`. Each key is the normalised form in `changes`."""
    changes: tuple[str, ...]
    """All that was done differently, in the form in which it is compared."""


@attrs.frozen(kw_only=True)
class Sighting:
    task: str
    """A digest of the task's id."""
    text: str
    """A digest of the task's text. A retry has the same id, or the same text."""
    fix: Fix


@attrs.frozen
class Learned:
    """A record that a fix has been queued, so that it is not queued again."""

    error: str
    changes: tuple[str, ...]


class Confirmed(NamedTuple):
    error: str
    least: Fix
    """Of the two fixes, the one that changed less."""
    other: Fix

    @property
    def mark(self) -> Learned:
        return Learned(self.error, self.least.changes)


class Known:
    """The fixes that have been queued, by their errors."""

    def __init__(self, marks: Iterable[Learned]) -> None:
        self._changes: dict[str, list[set[str]]] = {}
        for mark in marks:
            self.add(mark)

    def add(self, mark: Learned) -> None:
        self._changes.setdefault(signature(mark.error), []).append(set(mark.changes))

    def has(self, fix: Fix) -> bool:
        """Whether a fix does all that a known one does, and so adds nothing."""
        known = (old for error in fix.errors for old in self._changes.get(signature(error), ()))
        return any(old.issubset(fix.changes) for old in known)


def unseen(sightings: Iterable[Sighting], stored: Iterable[Sighting]) -> Iterator[Sighting]:
    """The sightings that do not repeat a fix of the same task, or of a retry of it."""

    def keys(one: Sighting) -> list[tuple[str, str, Fix]]:
        return [("id", one.task, one.fix), ("text", one.text, one.fix)]

    had = {key for one in stored for key in keys(one)}
    for one in sightings:
        if had.isdisjoint(keys(one)):
            had.update(keys(one))
            yield one


def confirmed(sightings: Iterable[Sighting], known: Known) -> Iterator[Confirmed]:
    """The fixes that two different tasks have made. Add each to `known` before taking the next."""
    by_error: dict[str, list[tuple[str, Sighting]]] = {}
    every = [sighting for sighting in sightings if not known.has(sighting.fix)]
    levels = max((len(sighting.fix.errors) for sighting in every), default=0)
    for level in range(levels):  # The more exact form of an error is tried first.
        for sighting in every:
            for error in sighting.fix.errors[level : level + 1]:
                by_error.setdefault(signature(error), []).append((error, sighting))
    for same in by_error.values():
        latest = sorted(same[-_MAX_COMPARED:], key=lambda pair: _size(pair[1].fix))
        for (error, one), (_, other) in combinations(latest, 2):
            is_other_task = one.task != other.task and one.text != other.text
            agree = set(one.fix.changes) <= set(other.fix.changes)
            if is_other_task and agree and not known.has(one.fix):
                yield Confirmed(error, one.fix, other.fix)


def _size(fix: Fix) -> tuple[int, int]:
    return len(fix.changes), len(fix.worked)


# What an agent did between a failure and its next attempt.

_PROSE = lazy(r"(?i)\.(?:md|rst|adoc|log|patch|diff)$|(?:^|/)(?:CHANGE|NEWS|README)[^/]*$")
_TEMPLATE = lazy(r"(?i)example|sample|template|default|\.dist\b|\.in$")
_MARKER = lazy(r"(?:__init__|conftest)\.py$")
_SETS_UP = ("cd", "pushd", "unset", "source", ".")
_GIT_SETUP = frozenset(
    """submodule lfs config fetch pull sparse-checkout remote update-index worktree
    clean clone""".split()  # noqa: SIM905
)


def is_prose(path: str) -> bool:
    """Whether a file is a document, log or patch, so that editing it cannot make a command pass."""
    return _PROSE.search(path) is not None


def is_config_written(part: ShellCommand) -> bool:
    """Whether a command writes a line to a file that is not code, as `echo A=1 > .env` does."""
    files = [file for file in part.writes if not file.startswith("/dev/")]
    return (
        part.program in ("echo", "printf")
        and bool(files)
        and not any(is_source(file) or is_prose(file) or "ignore" in file for file in files)
    )


def handles_code(part: ShellCommand, operands: Collection[str], own_files: Collection[str]) -> bool:
    """Whether a command deletes, replaces or adds code, or changes the failed job's input file."""
    files = [plain(word) for word in part.words[1:] if not is_flag(word)]
    if part.program == "touch":  # An empty file that marks a package is set-up for any task.
        is_own_script = any(word in own_files and not is_test(word) for word in operands)
        return any(is_source(f) and (is_own_script or not _MARKER.search(f)) for f in files)
    if part.program not in ("rm", "mv", "cp", "unlink") or any(map(_TEMPLATE.search, files[:1])):
        return False
    return any(is_source(file) or is_test(file) or file in operands for file in files)


def as_setup(parts: Sequence[ShellCommand], own_files: Collection[str]) -> Iterable[str]:
    """The recipe's lines for the last of `parts`, or none if that command sets nothing up."""
    part = parts[-1]
    if part.joiner == "|":  # Keep the whole pipeline, as in `cat schema.sql | psql`.
        return [" | ".join(piped.text for piped in last_pipe(parts))] * part.does_work
    words = part.written[len(part.variables) :]
    if not words or words[0] == "export":
        return [f"export {word}" for word in part.written if is_variable(word)]
    if is_config_written(part):
        return [part.text]
    if part.does is Does.PREPARE:
        is_plain = words[0] not in _SETS_UP or words[1:] in ((), (".",), ("$PWD",))
        return (
            [] if is_plain else [" ".join(("source" if words[0] == "." else words[0], *words[1:]))]
        )
    if not part.does_work or part.input is not None:
        return []
    command = part.plainly()
    if command.program == "git" and _GIT_SETUP.isdisjoint(command.operands[:1]):
        return []
    is_check = command.purpose in CHECKS and not any(w.startswith("--fix") for w in words)
    tool = command.words[command.start]
    if is_check or command.only_asks or tool in own_files or is_test(tool):
        return []
    return [part.text]


# Following a failure to the attempt that got past it.

MAX_FIXES = 10
"""The most fixes that are taken from one task."""
_WINDOW = 40
"""A fix comes within this many commands and edits of the failure."""
_MAX_SETUP = 4
_MAX_TEXT = 800
_MAX_FAILURES = 100
_MAX_ERRORS = 3


class _FailedJob(NamedTuple):
    error: str
    job: ShellCommand
    before: frozenset[str]
    """The set-up that was part of the failed command line."""


class _Attempt(NamedTuple):
    """A later run of the same job, in which the error was gone."""

    job: ShellCommand
    how: Difference
    setup: tuple[str, ...]
    has_passed: bool


def find_fixes(steps: Sequence[TaskStep], top: str = "") -> list[Fix]:
    """The first way in which each error was got past. `top` is the work tree's folder."""
    # A word is known to be a secret by the flag before it, so each command is redacted whole.
    steps = [step._replace(command=redact(step.command)) for step in steps]
    if len(top) > 1:
        in_top = re.compile(rf"(?<![\w/.-]){re.escape(top)}(?![\w.-])")
        steps = [step._replace(command=in_top.sub(".", step.command)) for step in steps]
    own = {plain(file.removeprefix(f"{top}/")) for step in steps for file in step.edits}
    own = set(filter(is_source, own))
    fixes: dict[str, Fix] = {}
    seen: set[str] = set()
    failed = [place for place, step in enumerate(steps) if step.errors]
    for place in failed[:_MAX_FAILURES]:
        later = [step for step in steps[place + 1 :] if step.agent == steps[place].agent]
        found: dict[tuple[str, ...], str] = {}
        for error in [line for line in steps[place].errors if signature(line)][:_MAX_ERRORS]:
            if (key := signature(error)) in seen or len(fixes) == MAX_FIXES:
                continue
            failure = _failure(steps[place], error, own)
            attempt = failure and _way_past(_attempts(failure, later[:_WINDOW], own))
            if failure and attempt and (fix := _described(failure, attempt, own)):
                seen.add(key)
                # Errors that went away together share one fix, which either of them can confirm.
                if (first := found.setdefault(fix.changes, key)) != key:
                    fix = attrs.evolve(fixes[first], errors=(*fixes[first].errors, fix.errors[0]))
                fixes[first] = fix
    return list(fixes.values())


def _failure(step: TaskStep, error: str, own: set[str]) -> _FailedJob | None:
    parts = commands_in(step.command)
    jobs = {n: p.plainly() for n, p in enumerate(parts) if p.does_work and p.joiner != "||"}
    if not jobs:
        return None
    missing = missing_program(error)
    place = max(jobs, key=lambda n: (jobs[n].program == missing, bool(jobs[n].purpose), n))
    if parts[place].input is not None:
        return None  # Two scripts that are fed to one program cannot be told apart.
    before = frozenset(line for end in range(place) for line in as_setup(parts[: end + 1], own))
    return _FailedJob(error, jobs[place], before)


def _attempts(failure: _FailedJob, steps: Sequence[TaskStep], own: set[str]) -> Iterator[_Attempt]:
    """The runs of the job since the error was last seen, up to the first one that passes."""
    setup: dict[str, None] = {}
    useless: set[str] = set()
    has_edited, is_missing = False, bool(missing_program(failure.error))
    for step in steps:
        has_edited |= _edits_code(step, failure.job, own)
        parts, known = commands_in(step.command), dict(setup)
        for place, part in enumerate(parts):
            job = part.plainly() if part.does_work and part.input is None else None
            if job is None or (how := difference(failure.job, job, failure.error)) is None:
                if (
                    job
                    and job.program == failure.job.program
                    and job.operands == failure.job.operands
                ):
                    continue  # The same job with its failure hidden.
                lines = [
                    line for line in as_setup(parts[: place + 1], own) if line not in failure.before
                ]
                setup |= dict.fromkeys(lines)
                continue
            # A pipe may hide the exit code, so the error's line counts even without a failure.
            is_repeated = failure.error in step.output
            if is_repeated or signature(failure.error) in map(signature, step.errors):
                setup, has_edited, known = {}, False, {}
                useless |= how.changes
            elif has_edited and not is_missing:
                return
            elif not step.is_unknown:
                # Another tool replaces the missing one, so earlier set-up was not part of the fix.
                if how.is_other_tool and is_missing:
                    setup = {line: None for line in setup if line not in known}
                how = how._replace(changes=how.changes - useless or how.changes)
                yield _Attempt(job, how, tuple(setup), _has_passed(step, job, how))
            break
        if step.failed:
            setup = known


def _edits_code(step: TaskStep, job: ShellCommand, own: set[str]) -> bool:
    parts = commands_in(step.command)
    written = {plain(file) for part in parts if is_config_written(part) for file in part.writes}
    if job.program == "git":  # Changing the work tree is then the job itself.
        written.add(UNKNOWN_FILE)
    return any(handles_code(part, job.words[job.start :], own) for part in parts) or any(
        not is_prose(file) and not file.endswith(tuple(written)) for file in step.edits
    )


def _has_passed(step: TaskStep, job: ShellCommand, how: Difference) -> bool:
    if job.purpose != Does.TEST:
        return not step.failed
    if ran_nothing(step.output):
        return False
    if how.is_other_tool:  # Tests that fail for their own reasons still show that the runner works.
        return shows_success(step.output)
    return not step.failed


def _way_past(attempts: Iterable[_Attempt]) -> _Attempt | None:
    """Choose the attempt to learn from, or None if no attempt passed.

    It is the earliest one that changed something, and whose changes were all part of the attempt
    that passed. Any later changes were not needed for this error.
    """
    earlier: list[_Attempt] = []
    for attempt in attempts:
        earlier.append(attempt)
        if attempt.has_passed:
            whole = {*attempt.how.changes, *attempt.setup}
            parts = (a for a in earlier if set() < {*a.how.changes, *a.setup} <= whole)
            return next(parts, None)
    return None


def _described(failure: _FailedJob, attempt: _Attempt, own: set[str]) -> Fix | None:
    """The fix without credentials, and without the names that belong to this task alone."""
    job, how = attempt.job, attempt.how
    exported = [_plainly(line) for line in attempt.setup if line.startswith("export ")]
    if len(attempt.setup) > _MAX_SETUP or any(skips_work(job, word) for word in exported):
        return None
    kept = [word for word in failure.job.operands if word in job.words or how.subjects]
    tests = [word for word in (*kept, *failure.job.words[:2]) if is_test(word)]
    private = {*own, *tests, *map(stem, tests)} - {
        word.removeprefix("run ") for word in how.changes
    }
    program = failure.job.words[failure.job.start]
    paths = [word for word in (*kept, program) if is_path(word) and word in job.words]
    general = {*private, *paths, *map(stem, paths)}

    def shown(command: ShellCommand) -> tuple[str, ...]:
        words = (*command.variables, *command.words)
        written = dict(zip(words, command.written, strict=True))
        return tuple(
            placeholder(word)
            if word in how.subjects
            else _clean(_masked(written[word] or word, private))
            for before, word in pairs(words)
            if not (is_cosmetic(before, word) and word != "--")
            and not (word in how.subjects and is_flag(word))
        )

    line = without_variable_parts(failure.error)
    errors = [_clean(_masked(line, names)) for names in (private, general)]
    setup = {
        _key(_plainly(line), general): _clean(_masked(line, private)) for line in attempt.setup
    }
    changes = [key for word in how.changes if (key := _key(word, private)) != FILE]
    fix = Fix(
        errors=tuple(dict.fromkeys(filter(signature, errors))),
        failed=shown(failure.job),
        worked=shown(job),
        setup=setup,
        changes=tuple(sorted({*changes, *setup})),
    )
    is_short = sum(map(len, (*fix.failed, *fix.worked, *setup.values()))) <= _MAX_TEXT
    return fix if fix.errors and fix.changes and is_short else None


def _plainly(line: str) -> str:
    """Normalise a set-up command, so that two agents' spellings of it compare equal."""
    parts = commands_in(line)
    words = [plain(word) for part in parts for word in (*part.variables, *part.words, *part.writes)]
    words += [file for part in parts for operator, file in part.redirections if operator == "<"]
    text = " ".join(word for before, word in pairs(words) if not is_cosmetic(before, word))
    return re.sub(r"^python3 ", "python ", text.removeprefix("export "))


def _key(change: str, names: Iterable[str]) -> str:
    """The form in which two tasks' changes are compared."""
    return _clean(without_variable_parts(_masked(change, names)))


def _masked(text: str, names: Iterable[str]) -> str:
    """Replace each of these files in the text by a placeholder, with or without its folder."""
    forms = {form for name in names for form in (name, name.partition("::")[0].rpartition("/")[2])}
    if not (found := sorted((f for f in forms if len(f) > 2 and f in text), key=len, reverse=True)):
        return text
    names = "|".join(map(re.escape, found))
    return re.sub(
        rf"(?<![\w.…/@-])(?:[\w.…@-]*+/)*?(?:{names})(?:\.\w+)*(?:::[\w:]+)?(?![\w/-])", FILE, text
    )


def _clean(text: str) -> str:
    return one_line(visible_after_redaction(redact(text)))


def placeholder(word: str) -> str:
    """What stands in a recipe for a word that belongs to one task."""
    return FILE if "/" in word or is_source(word) else NAME
