"""Counting across tasks: the commands by which each job is done here. Pure functions."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import dropwhile
from typing import NamedTuple

from ..calls.programs import Does
from ..calls.shell import commands_in, is_cosmetic
from ..entries.routines import ANY_PACKAGE, Subject, is_a_purpose
from ..recall.notes import words_in_commands
from .quoting import bare, in_folders, line_of
from .records import Command, RoutineRun, TaskRecord
from .usage import tool_of

SEVERAL = 3
"""How many tasks a standing note needs."""
_LATEST = 30
"""Shares are taken among this many tasks."""
_WORTH_A_LINE = 0.1
"""The share of a package's tasks that must do a job, for it to get a routine."""
_ALSO = 0.4
"""The share of a job's tasks that must use a further command, for it to be given too."""
_MAX_SCRIPTS = 3
_COMMON, _STILL_COMMON = 2 / 3, 1 / 3
"""The share of tasks that must have a word for it to be quoted, and for it to stay so."""
_SILENCE, _CHANCE = (4, 20), 0.01


class Use(NamedTuple):
    """One task's runs of the commands for one subject."""

    at: float
    runs: tuple[RoutineRun, ...]


def has_stopped(history: Sequence[bool], within: tuple[int, int], chance: float) -> bool:
    """Whether something has been absent from the latest tasks for too long to be chance.

    Args:
        history: Whether each task had it, oldest first.
        within: The fewest absences that may settle the question, and a number that always does.
        chance: How unlikely the absence must be, at the rate of the tasks before it.
    """
    absent = next((n for n, is_there in enumerate(reversed(history)) if is_there), len(history))
    earlier = history[: len(history) - absent][-_LATEST:]
    rate = (sum(earlier) + 1) / (len(earlier) + 2)
    return absent >= within[1] or (absent >= within[0] and (1 - rate) ** absent < chance)


class Usage:
    """The routine runs in some tasks' records, which are oldest first. A retry counts once."""

    def __init__(self, records: Sequence[TaskRecord]) -> None:
        self._tasks = [record for record in _without_retries(records) if record.routines]
        self.by_subject: dict[Subject, list[Use]] = {}
        for record in self._tasks:
            found: dict[Subject, list[RoutineRun]] = {}
            for run in (run for run in record.routines if is_a_purpose(run.purpose)):
                for package in (run.package, ANY_PACKAGE) if run.package else ("",):
                    found.setdefault(Subject(run.purpose, package), []).append(run)
            for subject, runs in found.items():
                self.by_subject.setdefault(subject, []).append(Use(record.at, tuple(runs)))

    def share(self, subject: Subject, *, in_its_package: bool = False) -> float:
        """The share of the latest tasks that did this job."""
        tasks = [task.routines for task in self._tasks]
        if subject.package not in ("", ANY_PACKAGE) and in_its_package:
            tasks = [runs for runs in tasks if any(run.package == subject.package for run in runs)]
        doers = sum(any(_is_for(subject, run) for run in runs) for runs in tasks[-_LATEST:])
        return doers / max(1, len(tasks[-_LATEST:]))

    def scripts(self, subject: Subject, before: Sequence[str]) -> list[str]:
        """A subject's commands. Those from `before` stay until they fail or tasks have moved on."""
        uses = self.by_subject.get(subject, [])
        if not before and self.share(subject, in_its_package=True) < _WORTH_A_LINE:
            return []
        working = [script for script in before if _failing_since(script, uses) is None]
        kept = [_refreshed(script, uses) for script in working if not _is_unused(script, uses)]
        found = dict(_commonest(uses[-_LATEST:]))
        if subject.package == ANY_PACKAGE:
            found = {script: tasks for script, tasks in found.items() if _is_open(script, uses)}
        for script, tasks in found.items():
            is_common = tasks >= _ALSO * len(uses[-_LATEST:])
            is_wanted = not kept or (is_common and _are_both_used(kept[0], script, uses))
            if is_wanted and _tool_in(script) not in map(_tool_in, kept):
                kept.append(script)
        return kept[:_MAX_SCRIPTS] or working

    def is_in_the_way(self, remedy: Set[str]) -> bool:
        """Whether the latest tasks to use any of these words got their job done only without."""
        tries = []
        for task in self._tasks:
            theirs = [run for run in task.routines if remedy & words_in_commands(_text(run))]
            done = {run.purpose for run in task.routines if not run.error and run not in theirs}
            tries += [all(run.error and run.purpose in done for run in theirs)] * bool(theirs)
        return sum(tries[-SEVERAL:]) == SEVERAL


def _without_retries(records: Sequence[TaskRecord]) -> list[TaskRecord]:
    had, kept = set[tuple[str, str]](), []
    for record in reversed(records):
        if had.isdisjoint(names := (("id", record.task), ("text", record.text))):
            kept.append(record)
        had.update(names if record.routines else ())
    return kept[::-1]


def _is_for(subject: Subject, run: RoutineRun) -> bool:
    is_anywhere = subject.package == ANY_PACKAGE and bool(run.package)
    return run.purpose == subject.purpose and (is_anywhere or run.package == subject.package)


def _commonest(uses: Sequence[Use]) -> Iterator[tuple[str, int]]:
    """For each tool that several tasks still use, its script and their number, the most first."""
    tools = Counter(tool for use in uses for tool in {r.tool: 0 for r in use.runs if not r.error})
    for tool, tasks in tools.most_common():
        since = uses
        while (script := _script(tool, since)) and (start := _failing_since(script, since)):
            since = since[start:]  # Only what has worked since may take its place.
        if script and _failing_since(script, since) is None and not _is_unused(script, uses):
            yield script, tasks


def _refreshed(script: str, uses: Sequence[Use]) -> str:
    """The script itself or, if no task runs its tool that way any more, the way that they do."""
    tool, words = _tool_in(script), _words(script)
    latest = [use for use in uses if any(run.tool == tool for run in use.runs)][-_LATEST:]
    history = [any(_is_a_try(run, words) for run in use.runs) for use in latest]
    if not has_stopped(history, (2 * _SILENCE[0], _SILENCE[1]), _CHANCE**2):
        return script
    return _script(tool, latest[-2 * _SILENCE[0] :]) or script


def _script(tool: str, uses: Sequence[Use]) -> str:
    """The commonest way in which a tool worked, with placeholders for what varies between tasks."""
    tasks = [[run for run in use.runs if run.tool == tool and not run.error] for use in uses]
    if len(tasks := list(filter(None, tasks))) < SEVERAL:
        return ""
    counts = Counter(word for runs in tasks for word in set().union(*map(_words_and_pieces, runs)))
    least = max(SEVERAL, _COMMON * len(tasks))
    common = {word for word, count in counts.items() if count >= least}
    votes = Counter(s for runs in tasks for s in dict.fromkeys(_text(run, common) for run in runs))

    def preference(script: str) -> tuple[int, int, bool, int]:
        rare = sum(2 * counts[word] <= len(tasks) for word in _words(script) if "=<" not in word)
        return rare, -votes[script], "<" not in script, len(script)

    # A word that only one task has, such as the path of its own environment, is never quoted.
    shared = (s for s in votes if all(counts[w] > 1 for w in _words(s) if "<" not in w))
    # A build that is aimed at a task's own files is that task's experiment.
    if tasks[0][0].purpose == Does.BUILD:
        shared = (s for s in shared if tasks[0][0].package or not re.search(r"<\w+>", s))
    return min(shared, key=preference, default="")


def _text(run: RoutineRun, common: Iterable[str] | None = None) -> str:
    """A run as a line that starts at the top. With `common`, its other own words are left open."""
    words, folder = " ".join(run.words), run.folder
    if common is not None:
        words = line_of(Command(words=run.words, own=run.own), usual := {*common}, "<path>")
        folder = folder if bare(folder) in usual or not run.package.startswith("./") else "<folder>"
    steps = [(folder if place == run.folder else place, text) for place, text in run.steps]
    return in_folders([*steps, (folder, words)]).replace("\n", " && ")


def _pieces(script: str) -> set[str]:
    return {bare(piece) for word in script.split() for piece in (word, *word.split("=", 1))}


def _words_and_pieces(run: RoutineRun) -> set[str]:
    """A quoted word with spaces counts as a whole too."""
    return {*map(bare, run.words), *_pieces(_text(run))}


def _words(script: str) -> set[str]:
    """The words that make a script what it is, and not just what it prints or is aimed at."""
    words = (bare(word) for word in script.split() if not is_cosmetic("", word))
    return {word for word in words if not re.search(r"<\w+>", word)} - {"&&"}


def _tool_in(script: str) -> str:
    return "".join(
        map(tool_of, commands_in(re.sub(r"<\w+>", "a/b", script.replace("<name>", "a")))[-1:])
    )


def _is_unused(script: str, uses: Sequence[Use]) -> bool:
    tool = _tool_in(script)
    history = [any(run.tool == tool for run in use.runs) for use in uses]
    return has_stopped(history, _SILENCE, _CHANCE)


def _are_both_used(first: str, second: str, uses: Sequence[Use]) -> bool:
    """Whether tasks have gone on with one script since they took up another."""
    old, new = _tool_in(first), _tool_in(second)
    since = dropwhile(lambda use: all(run.tool != new for run in use.runs), uses)
    return any(run.tool == old for use in since for run in use.runs)


def _failing_since(script: str, uses: Sequence[Use]) -> int | None:
    """Where a script began to fail for its own reasons, or None if it has not.

    It has if several tasks in a row never got it to work, and two of them met the same error. A
    task that then ran its tool another way counts as such a task too.
    """
    words, tool = _words(script), _tool_in(script)
    failures, others = list[tuple[int, str]](), 0
    for number in reversed(range(len(uses))):
        runs = [run for run in uses[number].runs if run.tool == tool]
        errors = [run.error for run in runs if _is_a_try(run, words)]
        if "" in errors:
            break
        failures += [(number, error) for error in errors[:1]]
        others += not errors and any(not run.error for run in runs)
    is_alike = len({error for _, error in failures}) < len(failures)
    return failures[-1][0] if len(failures) + others >= SEVERAL and is_alike else None


def _is_a_try(run: RoutineRun, words: set[str]) -> bool:
    """Whether a run has these words, and besides them only what it is aimed at."""
    theirs, aims = _words(_text(run)), {bare(w) for w in run.own if "=" not in w}
    return words <= theirs and theirs - words <= aims | {bare(run.folder)}


def _is_open(script: str, uses: Sequence[Use]) -> bool:
    """Whether a script has worked in several packages, and has a placeholder for the package."""
    tool = _tool_in(script)
    packages = {
        run.package for use in uses for run in use.runs if run.tool == tool and not run.error
    }
    named = (package for package in packages if bare(package) in _pieces(script))
    return len(packages) >= SEVERAL and not any(named) and "<" in script
