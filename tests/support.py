"""What tests of several parts share."""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import pytest

from swarmscribe import Skill
from swarmscribe.trials.overview import overview

DATA = Path(__file__).parent / "data"
# Assembled here so that secret scanners find no token in the repository.
TOKEN = "ghp" + "_" + "a1B2" * 9
SPLIT_TOKENS = (f"{TOKEN[:4]}\x1b[31m{TOKEN[4:]}\x1b[0m", f"{TOKEN[:10]}\u200b{TOKEN[10:]}")
"""The token with a colour code, as `grep` prints a match, and with a zero-width space."""


def cases(name):
    """Model-labelled inputs with their right results, as parameters."""
    loaded = json.loads((DATA / "cases" / f"{name}.json").read_text(encoding="utf-8"))
    return [pytest.param(case, id=case["note"]) for case in loaded]


def skill(**fields):
    return Skill(**{"proposed_by": "worker", "trigger": "when", "body": "then"} | fields)


def block(trigger="when", body="then"):
    return f"### SKILL CANDIDATE\ntrigger: {trigger}\nbody: {body}\n"


TSC = ("tsc exits 2 after dist is cleaned", "Delete tsconfig.tsbuildinfo, then rebuild.")
SLOW = ("the database tests are slow", "Start one server for the whole test run.")


_batches = Counter()


def work(run, tasks, outcome, text=TSC[0]):
    """Run tasks whose outcome depends on whether they were briefed. Gives {id: briefed}."""
    arms = {}
    _batches[run.library._location.folder] += 1
    prefix = _batches[run.library._location.folder]
    for number in range(tasks):
        with run.task(text, agent="worker", id=f"task-{prefix}-{number}") as task:
            arms[task.id] = offered = bool(task.briefing.names)
            task.finish("", passed=outcome(offered), cost_usd=0.5 if offered else 0.75)
    return arms


def evidence(library, name):
    [entry] = [
        e
        for e in overview(library._store, library._catalog, datetime.now(UTC)).entries
        if e.name == name
    ]
    return entry.evidence


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def skill_file(folder, name, description="A skill", body="Do it.", more=""):
    text = f"---\nname: {name}\ndescription: {description}\n{more}---\n\n{body}\n"
    return write(folder / name / "SKILL.md", text)


def commands_of(command):
    yield command
    for inner in getattr(command, "commands", {}).values():
        yield from commands_of(inner)


def git(folder, *arguments):
    command = ["git", "-C", str(folder), *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def make_repo(folder, origin=None):
    folder.mkdir(parents=True)
    git(folder, "init", "--quiet")
    git(folder, "commit", "--quiet", "--allow-empty", "--message", "Start")
    if origin:
        git(folder, "remote", "add", "origin", origin)
    return folder


def python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def files_under(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


@contextmanager
def scratch():
    """A folder per Hypothesis example, which a fixture cannot give."""
    # Windows cannot delete an index that a library still has open.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=os.name == "nt") as folder:
        yield Path(folder)


FILE_OPERATIONS = (
    *("open", "read", "write", "close", "fstat", "stat", "lseek", "fsync", "utime"),
    *("listdir", "scandir", "mkdir", "rmdir", "replace", "unlink"),
)


@contextmanager
def at_file_operation(number, action, *, onwards=False):
    """Call `action` before the `number`th file operation, counted from 0. Yields the calls seen."""
    seen = []

    def watched(name, real):
        def operation(*arguments, **options):
            if "swarmscribe" in sys._getframe(1).f_globals["__name__"]:
                seen.append(name)
                if len(seen) - 1 == number or (onwards and len(seen) > number):
                    try:
                        action()
                    except OSError:
                        if name == "close":
                            real(*arguments)  # The kernel frees a descriptor even when close fails.
                        raise
            return real(*arguments, **options)

        return operation

    with mock.patch.multiple(os, **{n: watched(n, getattr(os, n)) for n in FILE_OPERATIONS}):
        yield seen


def in_child(job):
    """Run `job` in a forked process, and give its pid."""
    if pid := os.fork():
        return pid
    status = 1
    try:
        job()
        status = 0
    finally:
        os._exit(status)


def killed_at(number, job):
    """Run `job` in a child that gets `kill -9` at a file operation. False if it finished first."""

    def doomed():
        with at_file_operation(number, lambda: os.kill(os.getpid(), 9)):
            job()

    status = os.waitstatus_to_exitcode(os.waitpid(in_child(doomed), 0)[1])
    assert status in (0, -9)
    return status == -9
