"""The command that checks an installation, and changes nothing."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path
from typing import Literal, NamedTuple

import click

from .._base import disk
from .._base.disk import work_tree
from .._base.failures import SwarmscribeError, describe
from .._base.git import git, top_level
from .._base.redaction import redact
from ..hosts import install
from ..library import shelves
from ..store import paths
from . import options
from .options import LibraryPlace
from .output import say_json, say_table

_EXTRAS = {
    "comprehension": "tree_sitter_python",
    "github": "httpx",
    "semantic": "onnxruntime",
    "testing": "hypothesis",
    "postgres": "psycopg",
    "mcp": "mcp",
    "pydantic-ai": "pydantic_ai",
    "langchain": "langchain",
    "openai-agents": "agents",
    "claude-agent-sdk": "claude_agent_sdk",
}


class _CheckResult(NamedTuple):
    """One row of the report: what was checked, how it is, and how to mend it."""

    check: str
    state: Literal["ok", "absent", "problem"]
    detail: str
    mend: str = ""


@click.command()
@options.as_json
@options.pass_place
def doctor(place: LibraryPlace, as_json: bool) -> None:
    """Check the installation, and say how to mend each problem.

    It checks git, the extras, the hooks, the root and the index, and exits with 1 on a problem.
    """
    top = work_tree(Path(os.path.abspath(place.repo)))
    results: list[_CheckResult] = []

    def check(name: str, job: Callable[[], Iterator[_CheckResult]], mend: str) -> None:
        try:
            results.extend(job())
        except Exception as error:
            results.append(_CheckResult(name, "problem", describe(error), mend))

    check("git", partial(_git, top), "install git, and put it on PATH")
    check("extras", _extras, "")
    libraries: list[LibraryPlace | None] = []
    for host in install.HOSTS:
        mend = f"mend the file, then run `swarmscribe install {host}`"
        check("hooks", partial(_hooks, host, top, place.repo, libraries), mend)
    if all(result.check != "hooks" for result in results):
        mend = "if you use one, run `swarmscribe install`"
        results.append(_CheckResult("hooks", "absent", "no coding client has them", mend))
    if place.root is not None or not libraries:
        libraries = [place]
    for library in dict.fromkeys(libraries):
        if library is None:
            why = "it is not known which root a hook uses, so that root was not checked"
            results.append(_CheckResult("root", "problem", why, "give it as --root"))
            continue
        for name, job, mend in (
            ("root", _root, "mend that, or set SWARMSCRIBE_HOME"),
            ("index", _index, "run `swarmscribe reindex`"),
            ("embedder", _embedder, "mend it, or unset it"),
        ):
            check(name, partial(job, library), mend)
    if as_json:
        say_json([result._asdict() for result in results])
    else:
        say_table(("check", "state", "detail", "to mend it"), results)
    click.get_current_context().exit(any(result.state == "problem" for result in results))


def _root(place: LibraryPlace) -> Iterator[_CheckResult]:
    store, catalog = place.open()
    problems: dict[str, str] = {}
    entries = len(list(shelves.load_all(store, problems=problems)))
    where = f"{catalog.location.fingerprint} in {catalog.location.shown}"
    detail = f"{where} has {entries} entries and {len(store.queued())} queued"
    folder = catalog.location.folder
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        yield _CheckResult("root", "problem", f"{nearest} cannot be written", "choose another root")
    else:
        try:
            disk.check_room(nearest)
        except OSError as error:
            why = f"nothing more can be written to {nearest}: {error.strerror}"
            yield _CheckResult(
                "root", "problem", why, "free some room, as `swarmscribe prune` does"
            )
        else:
            yield _CheckResult("root", "ok", detail)
    yield from (
        _CheckResult("root", "problem", why, "edit or remove it") for why in problems.values()
    )


def _index(place: LibraryPlace) -> Iterator[_CheckResult]:
    import sqlite3

    location = place.open()[1].location
    path = paths.index_file(location.usable_root, location.fingerprint)
    if not path.exists():
        yield _CheckResult("index", "absent", "there is none yet", "the first search builds it")
        return
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
        if (verdict := connection.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
            raise SwarmscribeError(verdict)
    yield _CheckResult("index", "ok", str(path))


def _embedder(place: LibraryPlace) -> Iterator[_CheckResult]:
    if meaning := place.open()[1].meaning:
        meaning.embedder(["Does it load?"])
        yield _CheckResult("embedder", "ok", repr(meaning.embedder))


def _git(top: Path) -> Iterator[_CheckResult]:
    version = git(Path(top.anchor), "--version")
    try:
        yield _CheckResult("git", "ok", f"{version}, in {top_level(top)}")
    except SwarmscribeError as error:
        yield _CheckResult(
            "git", "absent", describe(error), "run this in a repository, or give --repo"
        )


def _extras() -> Iterator[_CheckResult]:
    present = [extra for extra, module in _EXTRAS.items() if find_spec(module)]
    if present:
        yield _CheckResult("extras", "ok", ", ".join(present))
    if absent := [extra for extra in _EXTRAS if extra not in present]:
        mend = "install swarmscribe with those you use"
        yield _CheckResult("extras", "absent", ", ".join(absent), mend)


def _hooks(
    host: str, top: Path, default_repo: str, libraries: list[LibraryPlace | None]
) -> Iterator[_CheckResult]:
    """Check a host's hooks, and add each one's library to `libraries`, or None if it is unknown."""
    again = f"run `swarmscribe install {host}` again, with your options"
    try:
        hooks = install.hooks(host, top)
    except Exception:
        libraries.append(None)
        raise
    if not hooks:
        return
    for line in dict.fromkeys(hook.line for hook in hooks):
        try:
            program, root, repo = install.read(line, top)
        except ValueError as error:
            libraries.append(None)
            why = f"{host}: `{redact(line)}` cannot be checked, as {describe(error)}"
            yield _CheckResult("hooks", "absent", why, "simplify the command, or run it to test it")
            continue
        libraries.append(LibraryPlace(root, repo or default_repo))
        if program and shutil.which(top / program if os.sep in program else program) is None:
            why = f"{host}: {program} cannot be run"
            yield _CheckResult("hooks", "problem", why, f"install that program, or {again}")
        else:
            yield _CheckResult("hooks", "ok", f"{host}: {redact(line)}")
    if switch := install.switched_off(host, top):
        yield _CheckResult("hooks", "problem", f"{host}: they are off", f"change {switch}")
    rivals = [(a, b) for a, b in combinations(hooks, 2) if a.event == b.event and a.line != b.line]
    if rivals and host != "opencode":  # If there are two plugins, only the project's acts.
        why = f"{host}: they are installed twice, in different ways, and either may serve an event"
        mend = f"remove those in {rivals[0][0].path} or those in {rivals[0][1].path}"
        yield _CheckResult("hooks", "problem", why, mend)
    needed, more = install.HOSTS[host].events, install.HOSTS[host].more_events
    if lacking := [e for e in (*needed, *more) if all(hook.event != e for hook in hooks)]:
        why = f"{host}: there is none for {', '.join(lacking)}"
        yield _CheckResult("hooks", "problem" if lacking[0] in needed else "absent", why, again)
