"""Finding the commands with which one task set up, built and checked the project. Pure functions.

Nothing here decides what is a routine. That is left to the counts across tasks.
"""

import re
import shlex
from collections.abc import Collection, Iterator, Sequence

import attrs

from .._base.text import lazy
from ..calls.errors import IN_THE_CODE, key_of, rule_of, shows_success
from ..calls.jobs import action_of, ran_nothing, rewrites_expectations, verb_of
from ..calls.programs import Does, purpose_of, sets_up_by_name, switches_the_shell
from ..calls.shell import ShellCommand, is_flag, is_path, is_source, is_variable, placed, plain
from ..recall.packages import package_of
from .changes import done_by, short_digest
from .locating import LocatedCall
from .quoting import MAX_SCRIPT, clean, tests_in, words_of
from .records import RoutineRun

_MAX_RUNS = 16
_MAX_FORMS = 3
"""How many different runs of one tool a task's record keeps."""
_MAX_STEPS = 5
_OUTSIDE = ("/", "~", "$", "..")
_TEMPORARY = ("/tmp/", "/var/", "/private/", "$TMP")
_CHANGES_DEPENDENCIES = frozenset({"up", "update", "upgrade", "lock", "tidy", "audit", "uninstall"})
_OF_A_COMPILER = lazy(r"\b[A-Z]{1,2}\d{4}\b")
"""The code of a finding in the source, such as `TS2322` or `E0308`."""
_STARTS_A_SCRIPT = r"(?:.*/)?(?:python[\d.]*|py|(?:ba|z)?sh|node|ruby|php|perl|-m)"

_Step = tuple[str, str]
"""A folder, and the text of a command that was run there."""


def routine_runs(calls: Sequence[LocatedCall], edited: Collection[str]) -> tuple[RoutineRun, ...]:
    """A task's latest runs of each tool. `edited` has the source files that the task changed."""
    by_tool: dict[tuple[str, str, str], dict[RoutineRun, str]] = {}
    for run in _runs(calls, edited):
        # A task's whole setup is one routine, and its last step brings the earlier ones along.
        is_setup = run.purpose == Does.SETUP and not run.error
        forms = by_tool.setdefault((run.purpose, run.package, "" if is_setup else run.tool), {})
        if is_setup:
            forms.clear()
        form = attrs.evolve(run, error="")
        forms[form] = forms.pop(form, run.error) and run.error
    found = [
        attrs.evolve(form, error=error)
        for forms in by_tool.values()
        for form, error in list(forms.items())[-_MAX_FORMS:]
    ]
    return tuple(found[-_MAX_RUNS:])


def tool_of(command: ShellCommand) -> str:
    """A command's launchers, program and subcommand, however the task spelled or aimed them."""
    before = (w for w in command.words[: command.start] if not re.fullmatch(_STARTS_A_SCRIPT, w))
    is_named_for_it = purpose_of(re.split("[-_.]", command.program)[-1]) is command.does
    verb = "" if is_named_for_it and not command.subcommand else verb_of(command)
    verb = "" if is_path(verb) else re.sub("^:.+:", "", verb)  # Gradle puts a module first.
    return " ".join(filter(None, (next(before, ""), command.program, verb)))


def _runs(calls: Sequence[LocatedCall], edited: Collection[str]) -> Iterator[RoutineRun]:
    """Each run of a routine's job that worked, or that failed other than by the task's own code."""
    setups: dict[str, list[_Step]] = {}  # By package, the steps of its setup so far.
    made: set[str] = set()
    for call, place, shell in _prepared(calls):
        if (part := call.parts[place]).program == "mkdir":
            made.update(placed(folder, part.folder) for folder in part.objects)
        purpose, is_a_venv = _purpose(part, edited), "venv" in part.words[:3]
        if not (purpose or is_a_venv) or (error := _error(call, place, edited)) is None:
            continue
        words = _words(part, {*edited, *tests_in(call.parts)})
        package = _package(part.outer or part)
        own = clean(part.shell_folder), " ".join(words)
        if is_a_venv and not error and "venv" in done_by(part):
            setups[package] = [own]
        if not purpose:
            continue
        steps = [step for name, step in shell.items() if step[1] and not _sets(part, name)]
        if purpose is Does.SETUP:
            earlier = setups.get(package, [])
            first = [step for step in earlier if " venv" in step[1]]
            first += [(".", f"mkdir -p {shlex.quote(own[0])}")] * (own[0] in made)
            steps = [step for step in dict.fromkeys((*first, *steps, *earlier)) if step != own]
            setups[package] = earlier if error else [*earlier, own]
        run = _run(purpose, package, part, words, steps[-_MAX_STEPS:], error)
        if len(" ".join([*run.words, *(text for _, text in run.steps)])) <= MAX_SCRIPT:
            yield run


def _run(
    purpose: Does,
    package: str,
    part: ShellCommand,
    words: list[str],
    steps: list[_Step],
    error: str,
) -> RoutineRun:
    folder, variables = clean(part.shell_folder), list[str]()
    # `export CI=1; make test` agrees with `CI=1 make test`.
    while steps and steps[-1][0] == folder and re.match(r"export \w+=", steps[-1][1]):
        variables.insert(0, steps.pop()[1].removeprefix("export "))
    shown = part.outer or part
    arguments = words[len(shown.variables) + shown.start + 1 :]
    given = (*variables, *words[: len(shown.variables)], *arguments)
    # A word without a letter, such as `./...` or a count, is no task's own name.
    named = (word for word in given if re.search(r"[^\W\d_]", word.rpartition("=")[2]))
    own = (word for word in named if "=" in word or not is_flag(word))
    return RoutineRun(
        purpose=purpose.value,
        package=package,
        tool=clean(tool_of(part)),
        steps=tuple(steps),
        folder=folder,
        words=(*variables, *words),
        own=() if purpose is Does.SETUP else tuple(dict.fromkeys(own)),
        error=error,
    )


def _purpose(part: ShellCommand, edited: Collection[str]) -> Does | None:
    """What a command is for, if it could be a routine of this repository."""
    if not part.does_work or part.joiner in ("|", "||") or rewrites_expectations(part):
        return None
    is_on_scratch = any(word.startswith(_TEMPORARY) and is_source(word) for word in part.arguments)
    if (part.outer or part).folder.startswith(_OUTSIDE) or is_on_scratch:
        return None
    if placed(part.words[part.start], part.folder) in edited:  # The task wrote this script.
        return None
    is_the_project = len(part.packages) < len(part.objects) or not part.packages
    if part.does is Does.SETUP or (part.does is Does.INSTALL and is_the_project):
        return Does.SETUP if _CHANGES_DEPENDENCIES.isdisjoint(part.arguments[:2]) else None
    if part.does is Does.RUN and any(map(sets_up_by_name, (part.program, verb_of(part)))):
        return Does.SETUP
    if action_of(part) == "docker up" or (part.program == "cmake" and "--build" not in part.words):
        return Does.SETUP
    return part.purpose


def _package(part: ShellCommand) -> str:
    """A script from above the folder in which it is run is not that package's own."""
    return "" if part.words[part.start].startswith("../") else clean(package_of(part))


def _error(call: LocatedCall, place: int, edited: Collection[str]) -> str | None:
    """The digest of a command's error, "" if it worked, or None if the call shows neither."""
    step, part = call.step, call.parts[place]
    is_idle = part.does is Does.TEST and ran_nothing(step.output)
    if step.is_blocked or (is_idle and not step.failed):
        return None
    if not is_idle and (place in call.passed or not (step.failed or step.is_unknown)):
        return ""
    first, some_pass = "".join(step.errors[:1]), shows_success(step.output) and not is_idle
    tests = [n for n, p in enumerate(call.parts) if p.does is Does.TEST]
    if len(tests) == 1 and (some_pass or IN_THE_CODE.search(first)):
        # The runner has started, and so each command that it depended on has passed.
        between = call.parts[place + 1 : tests[0] + 1]
        if (between and all(p.joiner == "&&" for p in between)) or (
            place == tests[0] and some_pass
        ):
            return ""
    is_own = IN_THE_CODE.search(first) or rule_of(first) or _OF_A_COMPILER.search(first)
    if is_own or not (step.failed and first):
        return None
    if any(re.search(rf"{re.escape(f.rpartition('/')[2])}[:(]\d", step.output) for f in edited):
        return None  # The error has its place in a file that the task changed.
    return short_digest(key_of(first) or first)


def _changes_of(part: ShellCommand, exports_all: bool) -> Iterator[tuple[str, str]]:
    """For a command that changes the shell: the name of each thing changed, and the step to quote.

    The step is empty for a variable that is removed. `exports_all` says that `set -a` is in force.
    """
    if part.program == "export":
        for word, text in zip(part.arguments, _words(part, ())[1:], strict=False):
            if is_variable(word) or word.startswith("$("):
                yield word.partition("=")[0], f"export {text}"
    elif part.program in ("source", ".") and part.arguments:
        text = " ".join(["source", *_words(part, ())[1:]])
        name = plain(part.arguments[0]).rpartition("/")[2]
        yield f"source {name}", f"set -a && {text} && set +a" if exports_all else text
    elif part.program == "unset":
        yield from ((name, "") for name in part.arguments)
    elif switches_the_shell(part.program, part.arguments):
        yield " ".join(part.words[:2]), " ".join(_words(part, ()))


def _prepared(calls: Sequence[LocatedCall]) -> Iterator[tuple[LocatedCall, int, dict[str, _Step]]]:
    """Each command that does not just change the shell, with the changes that are in force for it.

    They outlast a call, unless the agent repeats one, which shows that each call has a new shell.
    """
    changes: dict[tuple[int, int], list[tuple[str, str]]] = {}
    for number, call in enumerate(calls):
        exports_all = False
        for place, part in enumerate(call.parts):
            if part.program == "set" and part.arguments[-1:] in (("-a",), ("+a",)):
                exports_all = part.arguments[-1] == "-a"
            changes[number, place] = [] if part.outer else list(_changes_of(part, exports_all))
    by_call = {(number, one) for (number, _), some in changes.items() for one in some}
    is_lasting = len({one for _, one in by_call}) == len(by_call)
    shells: dict[str, dict[str, _Step]] = {}
    for number, call in enumerate(calls):
        shell = shells.setdefault(call.step.agent, {}) if is_lasting else {}
        for place, part in enumerate(call.parts):
            for name, text in changes[number, place]:
                shell[name] = clean(part.shell_folder), text
            if not changes[number, place]:
                yield call, place, shell


def _sets(part: ShellCommand, name: str) -> bool:
    return any(word.startswith(f"{name}=") for word in part.variables)


def _words(part: ShellCommand, own: Collection[str]) -> list[str]:
    """A command's words, with the values of the variables that only the task's script had."""

    def shown(word: str, written: str) -> str:
        is_expanded = not written or ("$" in written and not re.search(r"\$|^~|=~", word))
        return shlex.quote(word) if is_expanded and "PWD" not in written else written

    part = part.outer or part
    written = tuple(map(shown, (*part.variables, *part.words), part.written))
    program = "".join(part.words[part.start :][:1])
    others = [
        file for file in own if plain(program) != file and not plain(program).startswith(file)
    ]
    return words_of(part._replace(written=written, redirections=()), others)
