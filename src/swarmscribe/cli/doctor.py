"""The command that checks an installation, and changes nothing."""

import os
import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple

import click

from .._base import disk
from .._base.failures import SwarmscribeError, describe
from .._base.files import json_object, read_text, work_tree
from .._base.git import git, top_level
from ..hosts import hook, install
from ..hosts.claude_code import EVENTS
from ..library import shelves
from ..store import paths
from ..swarm.parts import Parts, open_parts
from . import options
from .output import say_json, say_table

_EXTRAS = {
    "comprehension": "tree_sitter_python",
    "github": "httpx",
    "reflex": "tree_sitter_bash",
    "semantic": "onnxruntime",
    "testing": "hypothesis",
    "postgres": "psycopg",
    "mcp": "mcp",
    "pydantic-ai": "pydantic_ai",
    "langchain": "langchain",
    "openai-agents": "agents",
    "claude-agent-sdk": "claude_agent_sdk",
}


class Finding(NamedTuple):
    check: str
    state: Literal["ok", "absent", "problem"]
    detail: str
    mend: str = ""


@click.command()
@options.as_json
@options.place
def doctor(as_json: bool, root: str | None, repo: str) -> None:
    """Check the root, the index, git, the extras and the hooks. Exits with 1 on a problem."""
    top = work_tree(Path(os.path.abspath(repo)))
    if root is None:
        with suppress(Exception):  # If they cannot be read, the default root is checked.
            root = _root_of_hooks(top)
    checks: dict[str, tuple[Callable[[], Iterator[Finding]], str]] = {
        "root": (lambda: _root(open_parts(root, repo=repo)), "mend that, or set SWARMSCRIBE_HOME"),
        "index": (lambda: _index(open_parts(root, repo=repo)), "run `swarmscribe reindex`"),
        "embedder": (lambda: _embedder(open_parts(root, repo=repo)), "mend it, or unset it"),
        "git": (lambda: _git(top), "install git, and put it on PATH"),
        "extras": (_extras, ""),
        "hooks": (lambda: _hooks(top), "mend the file, then run `swarmscribe install claude-code`"),
    }
    findings: list[Finding] = []
    for name, (check, mend) in checks.items():
        try:
            findings += check()
        except Exception as error:
            findings.append(Finding(name, "problem", describe(error), mend))
    if as_json:
        say_json([finding._asdict() for finding in findings])
    else:
        say_table(("check", "state", "detail", "to mend it"), findings)
    click.get_current_context().exit(any(finding.state == "problem" for finding in findings))


def _root(parts: Parts) -> Iterator[Finding]:
    problems: dict[str, str] = {}
    entries = len(list(shelves.load_all(parts.store, problems=problems)))
    place = f"{parts.location.fingerprint} in {parts.location.shown}"
    detail = f"{place} has {entries} entries and {len(parts.store.queued())} queued"
    folder = parts.location.folder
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


def _index(parts: Parts) -> Iterator[Finding]:
    import sqlite3

    path = paths.index_file(parts.location.usable_root, parts.location.fingerprint)
    if not path.exists():
        yield Finding("index", "absent", "there is none yet", "the first search builds it")
        return
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
        if (verdict := connection.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
            raise SwarmscribeError(verdict)
    yield Finding("index", "ok", str(path))


def _embedder(parts: Parts) -> Iterator[Finding]:
    if meaning := parts.catalog.meaning:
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
        yield Finding(
            "extras", "absent", ", ".join(absent), "install swarmscribe with those you use"
        )


def _hook_commands(top: Path) -> dict[str, list[str]]:
    project, user = install.claude_folder(top), install.claude_folder(None)
    files = [project / "settings.json", project / "settings.local.json", user / "settings.json"]
    found: dict[str, list[str]] = {event: [] for event in EVENTS}
    for path in filter(Path.exists, dict.fromkeys(files)):
        hooks = json_object(read_text(path).strip() or "{}", path).get("hooks") or {}
        for event, commands in found.items():
            commands += install.hook_commands(hooks.get(event))
    return found


def _root_of_hooks(top: Path) -> str | None:
    for commands in _hook_commands(top).values():
        for words in map(shlex.split, commands):
            if roots := hook.parse_options(words[words.index("hook") + 1 :]).get("--root"):
                return os.path.expandvars(roots[-1])
    return None


def _hooks(top: Path) -> Iterator[Finding]:
    mend, found = "run `swarmscribe install claude-code`", _hook_commands(top)
    if not (every := {command for commands in found.values() for command in commands}):
        yield Finding(
            "hooks", "absent", "none is installed for Claude Code", f"if you use it, {mend}"
        )
        return
    problems = [f"{event} has no hook" for event, commands in found.items() if not commands]
    problems += ["they are installed twice, in different ways: uninstall one"] * (len(every) > 1)
    for command in every:
        program = next(word for word in shlex.split(command) if "=" not in word)
        problems += [f"{program} cannot be run"] * (shutil.which(program) is None)
    yield from [Finding("hooks", "problem", why, mend) for why in problems] or [
        Finding("hooks", "ok", every.pop())
    ]
