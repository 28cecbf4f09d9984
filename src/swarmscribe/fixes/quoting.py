"""Quoting a task's commands and errors, with placeholders for its own names. Pure functions.

A task's files are replaced at once. Any other word that may be its own is only marked, and is
replaced in a recipe unless the other tasks have it too.
"""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from .._base.redaction import redact, visible_after_redaction
from .._base.text import lazy
from ..calls.errors import FILE, Sort, key_of, without_variable_parts, words_in
from ..calls.jobs import is_a_verb, skips_work, targets_of, verb_of
from ..calls.programs import Does
from ..calls.shell import (
    INSTALLS,
    ShellCommand,
    is_flag,
    is_path,
    is_source,
    is_test,
    is_variable,
    pairs,
    placed,
    plain,
    stem,
)
from .locating import LocatedCall
from .records import Command, Meeting

MAX_SCRIPT = 500
_NAME = "<name>"
_PLACEHOLDER = lazy(r"""['"]?<\w+>['"]?""")
_CHANGES_THE_SHELL = lazy(r"(?:export|source|\.|unset|set) |\w+=\S*$")


# In one task's record.


@lru_cache(maxsize=4096)
def clean(text: str) -> str:
    """A text as one line without credentials. Its spaces stay, since they may be quoted."""
    return re.sub(r"[^\S ]", " ", visible_after_redaction(redact(text))).strip()


def masked(text: str, files: Iterable[str]) -> str:
    """Replace each of these files in the text by a placeholder, with or without its folder."""
    forms = {form for name in files for form in (name, name.partition("::")[0].rpartition("/")[2])}
    if not (found := sorted((f for f in forms if len(f) > 2 and f in text), key=len, reverse=True)):
        return text
    names = "|".join(map(re.escape, found))
    return re.sub(
        rf"(?<![\w.…/@-])(?:[\w.…@-]*+/)*?(?:{names})(?:\.\w+)*(?:::[\w:]+)?(?![\w/-])", FILE, text
    )


def tests_in(parts: Iterable[ShellCommand]) -> set[str]:
    tests = {plain(word) for part in parts for word in part.words if is_test(word)}
    return {*tests, *filter(is_test, map(stem, tests))}


def error_forms(error: str, call: LocatedCall, own: Collection[str]) -> list[str]:
    """An error's line and, if that names the package or page that was checked, one without it."""
    line = clean(masked(without_variable_parts(error), own))
    given = [word for part in call.parts if part.purpose for word in (part.folder, *part.arguments)]
    names = (stem(word.rstrip("./")) for word in (*given, call.step.place) if not is_flag(word))
    subjects = {name for name in names if len(name) > 2 and not is_a_verb(name)}
    subjects |= {re.sub("^test_|_test$|_spec$", "", name) for name in subjects}
    other = re.sub(
        r"(?<![\w<])(?:…/)?\w[\w.@/-]*(?<=\w)",
        lambda word: word[0] if subjects.isdisjoint(re.split("[/.]", word[0])) else FILE,
        line,
    )
    says_enough = sum({Sort.PLAIN: 1, Sort.NAME: 2}.get(w.sort, 0) for w in words_in(other)) > 1
    forms = [line, other] if says_enough and key_of(other) != key_of(line) else [line]
    return forms if key_of(line).replace(FILE, "").strip() else []


def is_own_script(command: ShellCommand, own: Collection[str]) -> bool:
    tool = "".join(command.words[command.start :][:1])
    return is_test(tool) or placed(tool, command.folder) in own


def words_of(command: ShellCommand, own: Collection[str]) -> list[str]:
    """A command's words as they were written, without the task's own files and long texts."""
    command = command.outer or command
    program = len(command.variables) + command.start
    written = list(filter(None, command.written))
    redirections = command.text.removeprefix(" ".join(written)).split()
    if command.does is Does.SCRIPT:
        written = [*written[: program + 1 + command.subcommand], "<script>"]

    def shown(place: int, word: str) -> str:
        if "\n" in word:
            return "<text>"
        may_be_own = place != program or is_own_script(command, own)
        return clean(masked(word, own) if may_be_own and ("/" in word or is_source(word)) else word)

    return [shown(place, word) for place, word in enumerate((*written, *redirections))]


def own_words(
    command: ShellCommand, failed: ShellCommand | None, error: str, own: Iterable[str]
) -> Iterator[str]:
    """The words of a command that may only name what this one task was working on."""
    folders = {folder for file in own for folder in file.split("/")[:-1]} - {"", "src"}
    varying = {*re.split(r"[\s']+", error)} - {*re.split(r"[\s']+", without_variable_parts(error))}
    carried, targets = targets_of(failed) if failed else set(), targets_of(command)
    is_the_tool = command.program in ("git", failed and failed.program)
    written = command.written[len(command.variables) + command.start + 1 :]
    for (before, word), text in zip(pairs(command.arguments), written, strict=False):
        parts = {*re.split(r"[/.:]+", word)}
        if (is_a_verb(word) and word == verb_of(command)) or (
            command.does in INSTALLS and word not in command.packages
        ):
            continue
        if is_flag(word) or is_variable(word) or word.isdigit():
            is_own = word.isdigit() and not is_flag(before)
        elif command.does is Does.TEST and (parts & targets or is_test(word)):
            is_own = True
        else:
            is_selected = command.does is Does.TEST and skips_work(command, before)
            is_carried = bool(parts & carried) and (
                is_path(word) or word[0] == ":" or word != verb_of(command)
            )
            is_a_branch = command.does is Does.PUSH and word not in ("push", "HEAD")
            is_own = (
                is_selected
                or is_carried
                or is_a_branch
                or word in varying
                or (" " in word and is_the_tool)
            )
        if is_own or re.split("[/=:]", word)[-1] in folders:
            yield clean(text)


# In a recipe.


def script_for(group: Sequence[Meeting], anyway: set[str], before: str) -> str:
    """The commands of the task that did most of what the others did, and least besides.

    `anyway` has what tasks run anyway. Of equally good scripts, `before` is preferred.
    """
    counts = Counter(thing for meeting in group for thing in meeting.did - anyway)
    common = {thing for thing, count in counts.items() if 2 * count > len(group)}
    words = Counter(word for meeting in group for word in _bare_words(meeting))
    usual = {word for word, count in words.items() if 2 * count > len(group)}
    folders = Counter(m.commands[-1].folder for m in group if m.commands[-1].folder != ".")

    # A step is left out only if some task passed without it.
    passed = [meeting.did for meeting in group if meeting.has_passed]
    needed = common.union(set.intersection(*passed) - anyway if passed else ())
    jobs = Counter(map(_program, group))

    def distance(one: Meeting) -> tuple[int, bool, int, int]:
        more = len(one.did - common) + sum(command.is_context for command in one.commands)
        return len(common - one.did), not one.has_passed, -jobs[_program(one)], more

    def quoted(meeting: Meeting) -> str:
        *steps, job = meeting.commands
        kept = [step for step in steps if step.is_context or not needed.isdisjoint(step.did)]
        own = (
            job.folder
            if job.folder in folders and 2 * folders[job.folder] <= folders.total()
            else ""
        )
        lines = (
            ("<folder>" if c.folder == own else c.folder, line_of(c, usual)) for c in (*kept, job)
        )
        return in_folders(lines)

    def preference(script: str) -> tuple[bool, int, int, int]:
        unusual = sum(bare(word) not in usual for word in script.split() if word[0] != "<")
        return script != before, -scripts[script], unusual, len(script)

    least = min(map(distance, group))
    scripts = Counter(quoted(meeting) for meeting in group if distance(meeting) == least)
    return min((s for s in scripts if len(s) <= MAX_SCRIPT), key=preference, default="")


def _program(meeting: Meeting) -> tuple[str, str]:
    """The folder of a meeting's job, and the word that it starts with."""
    return meeting.commands[-1].folder, meeting.commands[-1].words[0]


def _bare_words(meeting: Meeting) -> set[str]:
    words = (word for command in meeting.commands for word in command.words)
    return {bare(piece) for word in words for piece in (word, *word.split("=", 1))}


@lru_cache(maxsize=4096)
def bare(word: str) -> str:
    """A word in the form in which tasks agree on it."""
    return plain(word.strip("'\""))


def line_of(command: Command, usual: Collection[str], path: str = FILE) -> str:
    """A command's text, with a placeholder for each of its own words that is not `usual`.

    `path` is the placeholder for a path that is not a source file.
    """

    def shown(word: str) -> str:
        if word not in command.own or bare(word) in usual or _PLACEHOLDER.fullmatch(word):
            return word
        if word.isdigit() or " " in word:
            return "<number>" if word.isdigit() else "<text>"
        if word.startswith(":"):  # Gradle puts a module before its task.
            return re.sub("^:.+:", f":{_NAME}:", word)
        option, equals, value = bare(word).rpartition("=")
        placeholder = FILE if is_source(value) else path if "/" in value else _NAME
        return option + equals + (_NAME if command.words[0] == "git" else placeholder)

    runs = groupby(map(shown, command.words))
    return " ".join(word if word in (FILE, _NAME, path) else " ".join(run) for word, run in runs)


def in_folders(commands: Iterable[tuple[str, str]]) -> str:
    """A script for these (folder, command) pairs, whose every line starts at the top."""
    runs = [(folder, [c for _, c in run]) for folder, run in groupby(commands, lambda c: c[0])]
    lines = []
    for number, (folder, texts) in enumerate(runs, 1):
        place = folder if re.fullmatch(r"[\w<>~$./@+-]+", folder) else shlex.quote(folder)
        line = " && ".join([f"cd {place}", *texts]).replace(" & && ", " & ")
        if number < len(runs):  # A subshell would lose what `export` or `source` has set.
            line = f"{line} && cd -" if any(map(_CHANGES_THE_SHELL.match, texts)) else f"({line})"
        lines += texts if folder == "." else [line]
    return "\n".join(lines)
