"""Making a task's record from its calls: the errors that it met, and what it did about each.

Nothing here decides what the remedy is. That is left to the counts across tasks.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

import attrs

from .._base.converter import to_json
from .._base.text import digest, lazy
from ..calls import jobs
from ..calls.call import UNKNOWN_FILE, was_refused
from ..calls.errors import (
    EXCEPTION,
    FILE,
    IN_THE_CODE,
    key_of,
    rule_of,
    shows_success,
    without_variable_parts,
)
from ..calls.programs import Does
from ..calls.shell import (
    CHECKS,
    HANDLES_FILES,
    INSTALLS,
    ShellCommand,
    is_flag,
    is_source,
    is_test,
    is_variable,
    last_pipe,
    plain,
    stem,
)
from ..recall.briefing import Briefing
from ..recall.lines import without_routines
from .changes import changes_by, done_by, is_named, is_said, short_digest
from .locating import LocatedCall, located
from .quoting import (
    MAX_SCRIPT,
    clean,
    error_forms,
    is_own_script,
    masked,
    own_words,
    tests_in,
    words_of,
)
from .records import Command, Ending, Meeting, TaskRecord
from .steps import TaskStep
from .usage import routine_runs

MAX_MEETINGS = 20
_MAX_BYTES = 16_000
"""The most JSON that the meetings of one task may take up in its record."""
_MAX_ERRORS = 4
"""How many of one call's errors are followed."""
_WINDOW = 60
"""A task gets past an error within this many calls of its last sight of it, or not at all."""
_MAX_READ = 200
"""The most commands through which one error is followed."""
_MAX_SEARCHES = 60
"""How many times, in one task, the calls after an error are searched for its fix."""
_MAX_GAP = 10
"""The most calls that one failure is charged with, since a task may turn to other work."""
_MAX_COMMANDS = 8
_MAX_THINGS = 40
"""The most items that a record keeps in one list of things that the task did."""
_LONG_TASK = 8
"""A task is long if more than this many of its calls do work."""

_PROSE = lazy(r"(?i)\.(?:md|rst|adoc|log|patch|diff)$|(?:^|/)(?:CHANGE|NEWS|README)[^/]*$")
_TEMPLATE = lazy(r"(?i)example|sample|template|default|\.dist\b|\.in$|(?:__init__|conftest)\.py$")
_GIT_WORK = ("add", "commit", "stash", "switch", "reset", "restore", "apply", "rm", "mv")
"""These handle the task's own work, so they set up nothing but another git command."""
_COMES_AND_GOES = lazy(
    r"(?i)time[ds]? ?out|deadline|flak|\brace\b|deadlock|reset|temporar|try again|unavailable"
    r"|elapsed|stale element|intermittent"
)
_ASSERTS = lazy(r"(?i)assert|expect|\bwant\b")
WARNS = lazy(r"\w*Warning\b|W: ")
_FROM_CD = lazy(r"\bcd: ?\S")


def record_of(
    task_id: str,
    text: str,
    steps: Sequence[TaskStep],
    top: str,
    at: float,
    briefing: Briefing | None = None,
) -> TaskRecord:
    """The record of a task that ended at the time `at`. `top` is the folder of the work tree."""
    calls = list(located(steps, top))
    edited = {file for call in calls for file in call.step.edits if is_source(file)}
    meetings, troubled, searches = list[Meeting](), set[int](), 0
    followed, costs = dict[str, int](), Counter[str]()  # By error: up to which call, and the cost.
    for number, call in enumerate(calls):
        if not call.step.errors:
            continue
        own, together = {*edited, *tests_in(call.parts)}, dict[Meeting, list[str]]()
        lines = _lines_of(call, own)
        for error, forms in lines.items():
            is_new = (key := key_of(forms[0])) not in followed
            if number <= followed.get(key, -1) or (is_new and len(meetings) >= MAX_MEETINGS):
                continue
            if (searches := searches + 1) > _MAX_SEARCHES:
                break
            meeting = (search := _Search(calls, number, error, own)).meeting()
            followed[key] = max(search.end, *search.sights)
            costs[key] += search.cost()
            troubled.update(range(number + 1, search.end + 1))
            together.setdefault(meeting, []).extend(forms * is_new)
        for one, errors in (pair for pair in together.items() if pair[1]):
            beside = tuple(line for line, *_ in lines.values() if line not in errors)
            is_first = errors[0] == next(iter(lines.values()))[0]
            meetings.append(
                attrs.evolve(one, errors=tuple(errors), beside=beside, is_first=is_first)
            )
    meetings = [attrs.evolve(one, calls=costs[key_of(one.errors[0])]) for one in meetings]
    sizes = accumulate(len(to_json(meeting)) for meeting in meetings)
    meetings = [one for one, size in zip(meetings, sizes, strict=True) if size <= _MAX_BYTES]
    task, words = digest(task_id), " ".join(text.casefold().split())
    usual = dict(islice(dict(_usual(calls, troubled)).items(), _MAX_THINGS))
    told = briefing or Briefing()
    lessons = without_routines(told.text)
    return TaskRecord(
        task=task,
        text=digest(words) if words else task,
        at=at,
        meetings=tuple(meetings[:MAX_MEETINGS]),
        usual=tuple(usual),
        prompted=tuple(key for key, thing in usual.items() if is_said(thing, lessons)),
        told=tuple(map(short_digest, told.names)),
        routines=routine_runs(calls, edited),
    )


def _lines_of(call: LocatedCall, own: set[str]) -> dict[str, list[str]]:
    """Those of a call's errors that are worth following, each with the lines that are kept."""
    first, *others = call.step.errors[:_MAX_ERRORS]
    lines = {first: error_forms(jobs.with_its_job(call.step.errors, call.parts), call, own)}
    lines |= {error: error_forms(error, call, own) for error in others if not WARNS.match(error)}
    return {error: forms for error, forms in lines.items() if forms}


def _usual(calls: Sequence[LocatedCall], troubled: Collection[int]) -> Iterator[tuple[str, str]]:
    """The steps that a task took anyway, and not in answer to an error, each after its digest.

    An install before the first passing check is left out, since it may have kept an error away.
    In a long task, every step before that check is left out for the same reason.
    The check is included if the task did nothing to prepare, since it then passes as it is.
    """
    is_long = sum(any(part.does_work for part in call.parts) for call in calls) > _LONG_TASK
    has_checked = has_prepared = False
    for number, call in enumerate(calls):
        for place, part in enumerate(call.parts):
            prepares = not has_checked and (is_long or part.does in INSTALLS)
            if part.does_work and not (number in troubled or prepares or part.only_asks):
                yield from ((short_digest(clean(thing)), thing) for thing in done_by(part))
            if part.does in CHECKS and call.has_passed(place):
                yield from [(_digest_of(part), "")] * (not has_checked and not has_prepared)
                has_checked = True
            has_prepared |= not (part.only_reads or part.does is Does.EDIT) and any(done_by(part))


def _digest_of(job: ShellCommand) -> str:
    return short_digest(clean(" ".join([job.folder, *job.variables, *job.words])))


class _Attempt(NamedTuple):
    """A later run of the job, in which the error was gone."""

    number: int
    commands: tuple[Command, ...]
    ending: Ending
    has_passed: bool
    is_exact: bool = False
    """Whether it is the very command that failed."""
    is_same_tool: bool = False

    @property
    def did(self) -> set[str]:
        return {thing for command in self.commands for thing in command.did}

    @property
    def is_named(self) -> bool:
        return any(command.named for command in self.commands)


def _way_past(attempts: Iterable[_Attempt]) -> _Attempt | None:
    """The attempt to learn from, or None if the task did not get past the error.

    A job that next fails for another reason is past this error if the task keeps the changes.
    """
    earlier, attempts = list[_Attempt](), iter(attempts)
    for attempt in attempts:
        earlier.append(attempt)
        if not attempt.has_passed:
            continue
        # What looked like the job may have been a step, such as the build of another package.
        if attempt.is_same_tool and not attempt.is_exact:
            again = next(attempts, attempt)
            if again.is_exact and again.has_passed and again.number <= attempt.number + 2:
                return again
        return next(a for a in earlier if a is attempt or set() < a.did <= attempt.did)
    kept = (
        a
        for a, b in pairwise([*earlier, *earlier[-1:]])
        if a.is_named or (a is not b and set() < a.did <= b.did)
    )
    return next(kept, None)


class _Search:
    """Follows one error through the calls that come after its first appearance."""

    def __init__(
        self, calls: Sequence[LocatedCall], number: int, error: str, own: set[str]
    ) -> None:
        self._calls, self._first, self._error, self._own = calls, calls[number], error, own
        self.sights, self.end = [number], number
        step, parts, _ = self._first
        place = jobs.job_in(parts, error, self._first.passed)
        self._place = place or 0
        self._job = None if place is None else parts[place].plainly()
        # A tool may quote the remedy, as in "Did you forget to run `make proto`?".
        # A failed assertion has only the task's own words, which point to no remedy.
        quoted = re.findall(r"`([^`\n]{3,80})`", step.output)
        self._said = "" if IN_THE_CODE.search(error) else "\n".join([*step.errors, *quoted])
        # The task had run these commands, and met the error all the same.
        in_vain = [*self._since_the_last_edit(number), *parts[: self._place + 1]]
        self._known = {thing for old in in_vain for thing in done_by(old, error)}
        self._twins = {jobs.action_of(old): old for old in in_vain if old.does_work}
        self._useless, self._budget = set[str](), _MAX_READ
        self._steps: list[Command] = []
        """The commands since the error was last seen."""
        self._earlier: list[Command] = []
        """The commands before that, which may only have needed time, as a server's start does."""
        self._has_edited = False

    def meeting(self) -> Meeting:
        """The meeting, as yet without its errors and its cost."""
        attempt, job, error = _way_past(self._attempts()), self._job, self._error
        if self._first.step.is_blocked or was_refused(error):
            return Meeting(errors=(), ending=Ending.REFUSED)
        useless = tuple(sorted(self._useless - (attempt.did if attempt else set())))[:_MAX_THINGS]
        ending = attempt.ending if attempt else Ending.STUCK
        bare = Meeting(
            errors=(), ending=ending, is_own_bug=self._is_own_bug(ending), useless=useless
        )
        if attempt is None:
            return bare
        self.sights, self.end = [n for n in self.sights if n < attempt.number], attempt.number
        # After a failed `cd`, it is not known in which folder the later commands ran.
        if not attempt.did or (_FROM_CD.search(error) and not attempt.is_named):
            return bare
        steps = (command for command in attempt.commands[:-1] if command.did)
        has_steps = any(not thing.startswith("set ") for step in steps for thing in step.did)
        is_moved = any(thing.startswith(("via ", "in ")) for thing in attempt.did)
        is_by_options = attempt.is_same_tool and not (has_steps or is_moved)
        has_a_variable = any(thing.startswith("set ") for thing in attempt.did)
        is_fickle = _COMES_AND_GOES.search(error) or (_ASSERTS.search(error) and not has_a_variable)
        return attrs.evolve(
            bare,
            failed=" ".join(words_of(job, self._own))[:MAX_SCRIPT] if job else "",
            commands=attempt.commands,
            has_passed=attempt.has_passed,
            rerun=_digest_of(self._first.parts[self._place]) if is_by_options else "",
            is_fickle=bool(is_fickle),
        )

    def cost(self) -> int:
        ends = [*self.sights[1:], max(self.end, self.sights[-1] + 1)]
        return sum(min(b - a, _MAX_GAP) for a, b in zip(self.sights, ends, strict=True))

    def _is_own_bug(self, ending: Ending) -> bool:
        job, error = self._job, self._error
        if job is None or rule_of(error):
            return False
        runs_code = job.does in (Does.TEST, Does.BUILD, Does.SCRIPT) or is_own_script(
            job, self._own
        )
        runs_code |= job.does is Does.RUN and EXCEPTION.match(error) is not None
        return runs_code and (ending is Ending.EDIT or IN_THE_CODE.search(error) is not None)

    def _since_the_last_edit(self, number: int) -> list[ShellCommand]:
        run: list[ShellCommand] = []
        for step, parts, _ in self._calls[max(0, number - _WINDOW) : number]:
            if not all(map(_PROSE.search, step.edits)):
                run.clear()
            if step.agent == self._first.step.agent and not (step.failed or step.is_blocked):
                run += (part for part in parts if part.does_work)
        return run

    def _attempts(self) -> Iterator[_Attempt]:
        for number, call in enumerate(self._calls[self.end + 1 :], self.end + 1):
            if number > self.sights[-1] + _WINDOW or self._budget < 0:
                return
            self._budget -= len(call.parts)
            if call.step.agent != self._first.step.agent:
                continue
            attempts = [] if call.step.is_blocked else list(self._read(number, call))
            if self._is_repeated(call):
                self._useless.update(*(tried.did for tried in (*self._steps, *attempts)))  # type: ignore[attr-defined]
                self.sights.append(number)
                # A version that was pinned stays in force, and may be half of the remedy.
                pins = [c for c in self._steps if any(thing[:4] == "pin " for thing in c.named)]
                self._earlier, self._steps = self._steps or self._earlier, pins
                self._has_edited = False
            else:
                yield from attempts

    def _is_repeated(self, call: LocatedCall) -> bool:
        error, errors, first = self._error, call.step.errors, self._first.step.errors
        key, *keys = (key_of(line) or without_variable_parts(line) for line in (error, *errors))
        # A pipe may hide the exit code, or leave only the closing lines of the same failure.
        is_shown = error in call.step.output and any(part.does_work for part in call.parts)
        is_cut = error == first[0] and bool(errors) and errors[0] in first
        return key in keys or is_shown or is_cut

    def _read(self, number: int, call: LocatedCall) -> Iterator[_Attempt]:
        """Note a call's steps and edits, and give its runs of the job."""
        step, job, settings = call.step, self._job, set[str]()
        latest = self._steps[-_MAX_COMMANDS:]
        self._steps = [attrs.evolve(c, is_context=False) if c.is_context else c for c in latest]
        if job is None and not (step.failed or step.is_unknown) and self._is_used_again(call):
            yield self._attempt(number, [], has_passed=True)
        for place, part in enumerate(call.parts):
            # How a task resolved a conflict is its own affair, so only the end of that is noted.
            if (
                _ends_a_merge(part)
                and self._error.startswith("CONFLICT")
                and call.has_passed(place)
            ):
                yield _Attempt(number, (), Ending.EDIT, has_passed=True)
            elif job and part.does_work and _is_the_job(job, part.plainly(), self._error):
                yield from self._rerun(job, number, call, place)
            if self._changes_code(part):
                self._has_edited = True
            elif self._sets_up(part) and (call.has_passed(place) or step.is_unknown):
                if part.does is Does.EDIT or not part.does_work:
                    settings.update(map(posixpath.basename, (*part.writes, *part.objects)))
                self._note(call, place)
            elif self._sets_up(part) and place == jobs.job_in(call.parts, ""):
                self._useless.update(map(clean, done_by(part, self._error)))
        if job and job.program == "git":  # Changing the work tree is then the job itself.
            settings.add(UNKNOWN_FILE)
        edits = (file for file in step.edits if posixpath.basename(file) not in settings)
        self._has_edited |= not all(map(_PROSE.search, edits))

    def _is_used_again(self, call: LocatedCall) -> bool:
        """Whether a call is to the same tool and file, or reads the file that was not found."""
        first = self._first
        if not first.parts:
            return (call.step.tool, stem(call.step.place)) == (
                first.step.tool,
                stem(first.step.place),
            )
        named = {*map(stem, re.split(r"[\s'\"`:]+", self._error))}
        return bool(named & jobs.files_read(first.parts) & jobs.files_read(call.parts))

    def _changes_code(self, part: ShellCommand) -> bool:
        """Whether a command changes code or the job's input, or makes the job skip its work."""
        job = self._job
        if part.does is Does.PREPARE:
            return any(job and jobs.skips_work(job, w) for w in part.words if is_variable(w))
        if job and part.does in HANDLES_FILES and is_own_script(job, self._own):
            return True
        files = part.objects if part.program in ("rm", "mv", "cp", "touch", "unlink") else []
        inputs = job.operands if job else []
        is_code = any(is_source(file) or is_test(file) or plain(file) in inputs for file in files)
        return is_code and not _TEMPLATE.search(files[0])

    def _sets_up(self, part: ShellCommand) -> bool:
        job = self._job
        if part.input is not None or part.joiner == "||" or part.only_asks:
            return False
        if part.does is Does.PREPARE:
            return any(done_by(part)) or (part.program == "set" and part.words[-1][1:] == "a")
        if part.program == "git" and part.does_work:
            return jobs.verb_of(part) not in _GIT_WORK or bool(job and job.program == "git")
        if part.does is Does.EDIT or not part.does_work:
            # A changed setting may set up a build or a test, but it only silences a linter.
            files = part.objects[-1:] if part.does_work else part.writes
            is_other = any(
                is_source(f) or _PROSE.search(f) or re.search("ignore|^/dev/", f) for f in files
            )
            is_allowed = part.program in ("echo", "printf", "sed") and not rule_of(self._error)
            return is_allowed and bool(files) and not is_other
        is_a_check = part.does in CHECKS and not any(word[:5] == "--fix" for word in part.words)
        return not (is_a_check or is_own_script(part, self._own))

    def _note(self, call: LocatedCall, place: int) -> None:
        part, error = call.parts[place], self._error
        did = [thing for thing in done_by(part, error) if thing not in self._known]
        if twin := self._twins.get(jobs.action_of(part)):
            did += changes_by(twin.plainly(), part.plainly(), error)
        if did or part.does is Does.PREPARE:
            self._steps.append(self._command(call, place, did))

    def _rerun(
        self, job: ShellCommand, number: int, call: LocatedCall, place: int
    ) -> Iterator[_Attempt]:
        """A run of the job as an attempt, unless it shows nothing about the error."""
        error, output = self._error, call.step.output
        later = jobs.unwrapped(job, call.parts[place].plainly())
        did, is_script = list(changes_by(job, later, error)), Does.SCRIPT in (job.does, later.does)
        if not is_script and jobs.hides_failure(job, later, error):
            return
        if not is_script and jobs.runs_less(job, later, error):
            # Other tests still show that something which the error names is no longer missing.
            if not any(command.named for command in self._steps):
                return
            did = [thing for thing in did if thing.startswith("set ")]
        has_passed = call.has_passed(place) and _installs_most(job, later)
        if Does.TEST in (job.does, later.does):
            # Tests that fail for their own reasons still show that the runner has started.
            has_started = shows_success(output) and not shows_success(self._first.step.output)
            has_passed = has_started or (has_passed and later.program == job.program)
            has_passed &= not jobs.ran_nothing(output)
        if has_passed or not call.step.is_unknown or any(step.named for step in self._steps):
            last = [self._command(call, place, did)] if did or not is_script else []
            attempt = self._attempt(number, last, has_passed=has_passed)
            is_exact = (later.folder, later.words) == (job.folder, job.words)
            if (
                attempt.ending is Ending.RETRY
                and not is_exact
                and (is_script or jobs.dropped_flags(job, later))
            ):
                attempt = attempt._replace(ending=Ending.PAST)
            yield attempt._replace(is_exact=is_exact, is_same_tool=later.program == job.program)

    def _attempt(self, number: int, last: list[Command], *, has_passed: bool) -> _Attempt:
        found = [*self._steps, *last]
        if not (self._has_edited or any(command.did for command in found)):
            found = [*self._earlier, *found]
        if any(len(" ".join(command.words)) > MAX_SCRIPT for command in last):
            return _Attempt(number, (), Ending.PAST, has_passed)
        found = [c for c in found[-_MAX_COMMANDS:] if len(" ".join(c.words)) <= MAX_SCRIPT]
        ending = Ending.PAST if any(command.did for command in found) else Ending.RETRY
        ending = Ending.EDIT if self._has_edited else ending
        # A command that was run twice stands in its first place, in its later form.
        steps = {(step.folder, step.words): step for step in found[: len(found) - len(last)]}
        return _Attempt(
            number, (*steps.values(), *found[len(found) - len(last) :]), ending, has_passed
        )

    def _command(self, call: LocatedCall, place: int, did: list[str]) -> Command:
        part, following = call.parts[place], call.parts[place + 1 :]
        piped = last_pipe(call.parts[: place + 1])
        words = [word for one in piped for word in ("|", *words_of(one, self._own))][1:]
        if following[0].joiner == "&" if following else re.search(r"[^&]&\s*$", call.step.command):
            words.append("&")
        if following and following[0].program == "sleep" and part.does_work:
            words += ["&&"] * (words[-1] != "&") + list(following[0].words)
        # A command in a loop means nothing alone, so its whole line is quoted.
        if "$" in part.text and any(one.program in ("for", "read") for one in call.parts[:place]):
            words = ["; ".join(map(clean, call.step.command.splitlines())).replace("do; ", "do ")]
            part = part._replace(shell_folder=call.parts[0].shell_folder)
        things = dict.fromkeys(clean(masked(thing, self._own)) for thing in did[:_MAX_THINGS])
        did = [thing for thing in things if thing not in (FILE, "") and len(thing) <= MAX_SCRIPT]
        own = dict.fromkeys(own_words(part, self._job, self._error, self._own))
        return Command(
            words=tuple(words),
            folder=clean(part.shell_folder),
            did=tuple(did),
            named=tuple(thing for thing in did if is_named(thing, part, self._said)),
            own=tuple(word for word in own if word in words),
            is_context=part.does is Does.PREPARE,
        )


def _is_the_job(job: ShellCommand, later: ShellCommand, error: str) -> bool:
    if job.does is Does.SCRIPT:  # A script tries something out, as a test does.
        return later.does in (Does.SCRIPT, Does.TEST)
    if job.does in INSTALLS and job.program == later.program:
        # An option that the installer asks for may be shown to work on any package.
        has_an_option = any(map(is_flag, changes_by(job, later, error)))
        return later.does in INSTALLS and (has_an_option or _installs_most(job, later))
    return jobs.is_same_job(job, later, error)


def _ends_a_merge(command: ShellCommand) -> bool:
    return command.program == "git" and not {"commit", "--continue"}.isdisjoint(command.words)


def _installs_most(failed: ShellCommand, later: ShellCommand) -> bool:
    """Whether `later` installs at least half of the packages that `failed` named, if any."""
    if failed.does not in INSTALLS or failed.program != later.program:
        return True
    wanted = {thing for thing in done_by(failed) if not thing.startswith("pin ")}
    return 2 * len(wanted & {*done_by(later)}) >= len(wanted)
