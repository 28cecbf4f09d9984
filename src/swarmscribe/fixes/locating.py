"""Reading a task's commands so that they hold in any checkout. Pure functions.

Each command gets its folder, and every path in the work tree becomes relative.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._base.redaction import redact
from ..calls.call import echoed_codes
from ..calls.jobs import job_in
from ..calls.shell import ShellCommand, commands_in, is_variable, placed, plain
from .steps import TaskStep


class LocatedCall(NamedTuple):
    step: TaskStep
    parts: tuple[ShellCommand, ...]
    passed: frozenset[int] = frozenset()
    """The places of the commands for which the script itself printed the exit code 0."""

    def has_passed(self, place: int) -> bool:
        """Whether one command succeeded, which it has if the error came from a later one."""
        if place in self.passed:
            return True
        if self.step.failed:
            return place < (job_in(self.parts, "".join(self.step.errors[:1]), self.passed) or 0)
        return not self.step.is_unknown


def located(steps: Sequence[TaskStep], top: str) -> Iterator[LocatedCall]:
    """Read each step. `top` is the folder of our own work tree."""
    # A word is known to be a secret by the flag before it, so each command is redacted whole.
    steps = [step._replace(command=redact(step.command)) for step in steps]
    top, folders = _top_of(steps, top), dict[str, str]()
    in_top = re.compile(rf"(?<![\w/.-]){re.escape(top)}(?![\w.-])((?:/[\w.@+-]+)*)")

    def relative(text: str, folder: str = ".") -> str:
        is_outside = folder.startswith(("/", "~", "$", "..")) or folder[1:3] == ":/"
        if len(top) < 2 or top not in text or is_outside:
            return text
        # A variable's path stays absolute, since the program may change its folder.
        start = "$PWD" if is_variable(text) else "."
        return in_top.sub(lambda path: _from(folder, path[1], start), text)

    def moved(part: ShellCommand) -> ShellCommand:
        folder, here = (plain(relative(f)) for f in (part.folder, part.shell_folder))
        texts = part.variables, part.words, part.written
        variables, words, written = (tuple(relative(word, here) for word in t) for t in texts)
        part = part._replace(variables=variables, words=words, written=written)
        return part._replace(folder=folder, shell_folder=here)

    for step in steps:
        start = folders.get(step.agent, ".") if step.place in ("", ".") else step.place
        parts = commands_in(step.command, start) if step.command else ()
        # A call that only changes the folder shows that the shell keeps it for the next.
        if parts and not step.failed and all(p.program in ("cd", "pwd", "ls") for p in parts):
            folders[step.agent] = commands_in(f"{step.command}\n:", start)[-1].folder
        edits = tuple(plain(relative(placed(file, "."))) for file in step.edits)
        yield LocatedCall(
            step._replace(edits=edits), tuple(map(moved, parts)), _passed(parts, step.output)
        )


def _passed(parts: Sequence[ShellCommand], output: str) -> frozenset[int]:
    echoes = (place for place, part in enumerate(parts) if place and part.program == "echo")
    codes = {n - 1: echoed_codes(parts[n - 1 : n + 1], output) for n in echoes}
    return frozenset(place for place, found in codes.items() if found and not any(found))


def _from(folder: str, path: str, start: str) -> str:
    """How a command in `folder` names a path, which starts with a slash at the top."""
    way = posixpath.relpath(path or "/", f"/{folder}")
    if way == ".":
        return start
    return way if start == "." and way.startswith("..") else f"{start}/{way}"


def _top_of(steps: Sequence[TaskStep], top: str) -> str:
    """The task's work tree, which is not ours if the task ran in another, or on another machine."""
    named = (part.folder for step in steps for part in commands_in(step.command, step.place or "."))
    folders = Counter(f for f in named if f.startswith("/") and f not in ("/", "/tmp"))
    if not folders or (len(top) > 1 and any(f"{f}/".startswith(f"{top}/") for f in folders)):
        return top
    [(usual, _)] = folders.most_common(1)
    edited = (posixpath.commonpath([usual, f]) for s in steps for f in s.edits if f[:1] == "/")
    above = (folder for folder in (*folders, *edited) if f"{usual}/".startswith(f"{folder}/"))
    return min((folder for folder in above if folder != "/tmp"), key=len)
