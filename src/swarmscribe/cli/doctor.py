"""The command that checks an installation, and changes nothing."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import click

from .._base import disk
from .._base.disk import work_tree
from .._base.failures import SwarmscribeError, describe
from .._base.git import git, top_level
from ..hosts.clients import HOSTS
from ..hosts.health import Finding, findings
from ..hosts.installed import HookCommand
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


@click.command()
@options.as_json
@options.pass_place
def doctor(place: LibraryPlace, as_json: bool) -> None:
    """Check the installation, and say how to mend each problem.

    It checks git, the extras, each coding client, the root and the index. It exits with 1 on a
    problem, but not on a warning.
    """
    top = work_tree(Path(os.path.abspath(place.repo)))
    results: list[Finding] = []

    def check(name: str, job: Callable[[], Iterator[Finding]], mend: str) -> None:
        try:
            results.extend(job())
        except Exception as error:
            results.append(Finding(name, "problem", describe(error), mend))

    check("git", partial(_git, top), "install git, and put it on PATH")
    check("extras", _extras, "")
    commands: list[HookCommand | None] = []
    for host in HOSTS:
        mend = f"mend the file, then run `swarmscribe install {host}`"
        check("hooks", partial(findings, host, top, commands), mend)
    libraries = [one and LibraryPlace(one.root, one.repo or place.repo) for one in commands]
    if all(result.check != "hooks" for result in results):
        mend = "if you use one, run `swarmscribe install`"
        results.append(Finding("hooks", "absent", "no coding client has them", mend))
    if place.root is not None or not libraries:
        libraries = [place]
    for library in dict.fromkeys(libraries):
        if library is None:
            why = "it is not known which root a hook uses, so that root was not checked"
            results.append(Finding("root", "problem", why, "give it as --root"))
            continue
        for name, job, mend in (
            ("root", _root, "mend that, or set SWARMSCRIBE_HOME"),
            ("index", _index, "run `swarmscribe reindex`"),
            ("embedder", _embedder, "mend it, or unset it"),
        ):
            check(name, partial(job, library), mend)
    results = list(dict.fromkeys(results))  # Two hosts may name one root in different ways.
    if as_json:
        say_json([result._asdict() for result in results])
    else:
        say_table(("check", "state", "detail", "to mend it"), results)
    click.get_current_context().exit(any(result.state == "problem" for result in results))


def _root(place: LibraryPlace) -> Iterator[Finding]:
    store, catalog = place.open()
    problems: dict[str, str] = {}
    entries = len(list(shelves.load_all(store, problems=problems)))
    where = f"{catalog.location.fingerprint} in {catalog.location.shown}"
    detail = f"{where} has {entries} entries and {len(store.queued())} queued"
    folder = catalog.location.folder
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        yield Finding("root", "problem", f"{nearest} cannot be written", "choose another root")
    else:
        try:
            disk.check_room(nearest)
        except OSError as error:
            why = f"nothing more can be written to {nearest}: {error.strerror}"
            yield Finding("root", "problem", why, "free some room, as `swarmscribe prune` does")
        else:
            yield Finding("root", "ok", detail)
    yield from (Finding("root", "problem", why, "edit or remove it") for why in problems.values())


def _index(place: LibraryPlace) -> Iterator[Finding]:
    import sqlite3

    location = place.open()[1].location
    path = paths.index_file(location.usable_root, location.fingerprint)
    if not path.exists():
        yield Finding("index", "absent", "there is none yet", "the first search builds it")
        return
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
        if (verdict := connection.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
            raise SwarmscribeError(verdict)
    yield Finding("index", "ok", str(path))


def _embedder(place: LibraryPlace) -> Iterator[Finding]:
    if meaning := place.open()[1].meaning:
        meaning.embedder(["Does it load?"])
        yield Finding("embedder", "ok", repr(meaning.embedder))


def _git(top: Path) -> Iterator[Finding]:
    version = git(Path(top.anchor), "--version")
    try:
        yield Finding("git", "ok", f"{version}, in {top_level(top)}")
    except SwarmscribeError as error:
        yield Finding("git", "absent", describe(error), "run this in a repository, or give --repo")


def _extras() -> Iterator[Finding]:
    present = [extra for extra, module in _EXTRAS.items() if find_spec(module)]
    if present:
        yield Finding("extras", "ok", ", ".join(present))
    if absent := [extra for extra in _EXTRAS if extra not in present]:
        mend = "install swarmscribe with those you use"
        yield Finding("extras", "absent", ", ".join(absent), mend)
