"""Keeping from a task the recipes that would run its job in another task's package.

`cd crates/ledger && cargo test` passes, and so misleads, a task that has edited `crates/search`.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from .._base.text import lazy
from ..calls.call import UNKNOWN_FILE, ToolCall
from ..calls.shell import ShellCommand, commands_in, is_path, placed
from ..entries.recipes import body_for, ways_in
from .catalog import Offer

_MANIFESTS = (
    *("package.json", "Cargo.toml", "pyproject.toml", "setup.py", "go.mod", "pom.xml", "mix.exs"),
    *("build.gradle", "build.gradle.kts", "Gemfile", "composer.json", "pubspec.yaml"),
    *(".sln", ".csproj"),
)
_WITH_PACKAGES = ("npm", "pnpm", "yarn", "bun", "turbo", "cargo", "mvn", "uv")
_SELECTED = lazy(r"( (?:-pl?|--package|-w|(?:--)?workspace|-F|--filter)[ =])([\w@:][\w@./:-]*)")
_HOLD_PACKAGES = ("packages", "crates", "apps", "services", "libs", "modules")
_FOR_ALL = lazy(r"(?i)(?:\..*|tests?|specs?|e2e|build.*|out|docs?|scripts?|tools?|deploy|ci)")
"""Folders whose commands serve every package."""


def for_this_task(offer: Offer, call: ToolCall, edited: Iterable[str], top: Path) -> Offer | None:
    """A recipe without its ways for other packages, or None if that leaves no way."""
    places = [command.folder for command in call.commands]
    places += [posixpath.dirname(f) for f in edited if f != UNKNOWN_FILE and f[-3:] != ".md"]
    inside = (place.replace("\\", "/").removeprefix(f"{top.as_posix()}/") for place in places)
    ours = {place for place in inside if place not in ("", ".", top.as_posix())}
    ways = ways_in(offer.body)
    kept = [way for way in ways if not _is_for_another(_job(way.script), ours, top)]
    kept = [way._replace(script=_renamed(way.script, call, ours, top)) for way in kept]
    if kept == ways or (kept and offer.body != body_for(ways)):  # A person's text is not rewritten.
        return offer
    return offer._replace(body=body_for(kept)) if kept else None


def package_of(command: ShellCommand) -> str:
    """The package that a command selects by name, or its folder from `./`, or "" for neither."""
    if command.program in _WITH_PACKAGES and (found := _SELECTED.search(" ".join(command.words))):
        return found[2]
    if command.program == "gradle" and (found := re.search(r" :(\S+):", " ".join(command.words))):
        return found[1]
    folder = command.folder
    while _FOR_ALL.fullmatch(posixpath.basename(folder)):
        folder = posixpath.dirname(folder)
    return folder and f"./{folder}"


def package_in(script: str) -> str:
    """The package of a script's last command, unless a placeholder stands for it."""
    is_open = "<folder>" in script or "<name>" in script
    return "" if is_open else "".join(map(package_of, _job(script)))


def _job(script: str) -> tuple[ShellCommand, ...]:
    """A script's last command, if it has one."""
    return commands_in(re.sub(r"<(\w+)>", r"\1", script.rpartition("\n")[2]))[-1:]


def _is_for_another(job: Iterable[ShellCommand], ours: set[str], top: Path) -> bool:
    """Whether a job is in one package, while the task works on another."""
    return any(
        not any(f"/{folder}/" in f"/{place}/" for place in ours)
        and any(_are_alike(folder, place, top) for place in ours)
        for folder in _folders(job)
    )


def _folders(commands: Iterable[ShellCommand]) -> Iterator[str]:
    """The folder of a command, and those of the manifests that it is pointed to."""
    for command in commands:
        files = [w for w in command.arguments if is_path(w) and w.endswith(_MANIFESTS)]
        named = (posixpath.dirname(placed(file, command.folder)) for file in files)
        yield from (f for f in (command.folder, *named) if f not in ("", ".", "folder"))


def _renamed(script: str, call: ToolCall, ours: set[str], top: Path) -> str:
    """A script with a placeholder for another package that its job names, as `-p ledger` does."""
    parents = {place.partition("/")[0] for place in ours if "/" in place}
    known = {*re.split(r"[\s=/:]", " ".join([call.command or "", *ours]))}

    def shown(found: re.Match[str]) -> str:
        name = re.split("[/:]", found[2])[-1]
        is_beside = any(one in _HOLD_PACKAGES or (top / one / name).is_dir() for one in parents)
        return f"{found[1]}<name>" if is_beside and name not in known else found[0]

    steps, line_end, job = script.rpartition("\n")
    is_chosen = any(command.program in _WITH_PACKAGES for command in _job(script))
    return steps + line_end + _SELECTED.sub(shown, job) if is_chosen else script


def _are_alike(folder: str, place: str, top: Path) -> bool:
    """Whether `place` is in a package of the same sort as `folder`, or in one that stands by it."""
    parent = posixpath.dirname(folder)
    if _FOR_ALL.fullmatch(posixpath.basename(folder)) or folder.startswith(("/", "~", "$")):
        return False
    if parent and f"/{parent}/" in f"/{place}":
        return True
    if not (top / folder).is_dir():
        return not parent and not place.startswith("/")
    theirs = [f"*{name}" for name in _MANIFESTS if any((top / folder).glob(f"*{name}"))]
    above = [path for path in (top / place, *(top / place).parents) if top in path.parents]
    return any(any(path.glob(name)) for path in above for name in theirs)
