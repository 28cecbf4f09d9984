"""Commands that measure what helps: `eval`, and `outcome` for a verifier that judges later.

An evaluation reads a file of tasks, and runs the user's command for each in a fresh git worktree.
"""

import json
import os
import re
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import attrs
import click

from .._base import arguments, processes
from .._base.disk import json_object, read_text
from .._base.failures import BusyError, FormatError, SwarmscribeError
from .._base.git import SLOW, GitError, commit_id, environment, git, git_bytes, names, top_level
from .._base.locks import Lock
from .._base.redaction import redact
from .._base.text import normalise
from ..entries import entry
from ..library import shelves
from ..library.shelves import slug
from ..store.location import ROOT_VARIABLE
from ..store.paths import SKILL_FILE
from ..swarm.evaluating import MAX_INLINED, Evaluator, fits_a_prompt
from ..swarm.library import person
from ..swarm.settings import SETTINGS_VARIABLE
from ..swarm.task import Task
from ..trials import verdicts
from ..trials.evidence import Interval
from . import options
from .options import LibraryPlace
from .output import progress_bar, say, say_json

_MAX_TASK_BYTES = 100_000
"""A task must fit in an environment variable."""
_TASK_KEYS = ("task", "text", "prompt")
_SHELL_OPERATORS = frozenset({"&&", "||", "|", ";", ">", ">>", "<", "2>&1"})
_FIRST_CRASH_CODE = 125
"""Exit codes from this one up count as a crash, and not as a failed task.

For `git bisect run`, 125 means that a commit cannot be tested. A shell uses higher codes for a
missing program or a signal.
"""
_FOLDER_PREFIX = "swarmscribe-eval-"
_LOCK_FILE = "lock"
_EXPORT_MARK = f"{entry.PREFIX}status".encode()
"""An export or a sync writes this key in every file."""


@click.command(epilog=options.examples("swarmscribe outcome task-17 --passed"))
@click.argument("task_id")
@click.option("--passed/--failed", default=None, help="The verifier's result.")
@click.option("--cost-usd", type=float, help="What the task cost, if it has not said so itself.")
@click.option("--run-id", default="", help="The task's run, if several runs use the same id.")
@options.pass_place
def outcome(
    place: LibraryPlace, task_id: str, passed: bool | None, cost_usd: float | None, run_id: str
) -> None:
    """Report whether a finished task passed.

    Use this when a verifier judges the task later. The command exits with 1, and says why, if the
    outcome does not count.
    """
    if passed is None:
        raise click.UsageError("say --passed or --failed")
    cost = arguments.dollars("--cost-usd", cost_usd)
    store, catalog = place.open()
    verdicts.report_outcome(store, catalog.location, task_id, run_id, passed, cost)
    say(f"The task counts as {'passed' if passed else 'failed'}.")


@click.command(
    "eval",
    epilog=options.examples("swarmscribe eval tsc-exits-2 --tasks tasks.txt --command ./agent.sh"),
)
@click.argument("name")
@click.option(
    "--tasks", "file", metavar="FILE", required=True, help="The tasks, one on each line or as JSON."
)
@click.option(
    "--command",
    metavar="COMMAND",
    required=True,
    help="A program that does one task, and exits with 0 if it passed.",
)
@click.option(
    "--rounds",
    type=click.IntRange(1),
    help="How often each task may be run in each arm. Default: enough for 300 runs, up to 10.",
)
@click.option("--workers", type=click.IntRange(1), default=1, help="How many run at once.")
@options.seconds("--timeout", 3600, "Seconds after which a run has failed.")
@click.option("--apply", is_flag=True, help="Prove or quarantine the entry, as the verdict says.")
@click.option("--restart", is_flag=True, help="Do not resume an interrupted evaluation.")
@options.as_json
@options.pass_place
def eval_(
    place: LibraryPlace,
    name: str,
    file: str,
    command: str,
    rounds: int | None,
    workers: int,
    timeout: float,
    apply: bool,
    restart: bool,
    as_json: bool,
) -> None:
    """Run your tasks with and without an entry, for a verdict.

    NAME is the entry. COMMAND runs without a shell, in a fresh worktree of HEAD. It gets the task
    and the prompt as JSON on standard input, and in SWARMSCRIBE_TASK and SWARMSCRIBE_PROMPT.
    """
    store, catalog = place.open()
    stop, tasks = threading.Event(), read_tasks(Path(file))
    if not fits_a_prompt(shelves.find(store, name).entry):
        raise FormatError(
            f"{name} is past the limit of {MAX_INLINED:,} bytes for a command's prompt"
        )
    runner = _CommandRunner(command, name, catalog.location.repo, timeout, stop)
    with _endings_as_interrupts(), progress_bar("Evaluating") as progress:
        found = Evaluator(
            store=store,
            catalog=catalog,
            tasks=tasks,
            runner=runner,
            rounds=rounds,
            workers=workers,
            progress=progress,
            command=command,
            stop=stop,
        ).run(name, person(), apply=apply, restart=restart)
    if as_json:
        fields = attrs.asdict(found, recurse=False).items()
        say_json({k: v._asdict() if isinstance(v, Interval) else v for k, v in fields})
    else:
        say(str(found))
    if not found.pairs:
        raise click.ClickException("no pair of runs gave a result")


@contextmanager
def _endings_as_interrupts() -> Iterator[None]:
    """Treat SIGTERM and SIGHUP as Ctrl-C, so that no command and no worktree is left behind.

    A signal that is being ignored, as under `nohup`, stays ignored.
    """
    endings = (n for n in signal.Signals if n.name in ("SIGTERM", "SIGHUP"))
    caught = [n for n in endings if signal.getsignal(n) is signal.SIG_DFL]
    for number in caught:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        raise click.ClickException("it was interrupted; the same command resumes it") from None
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)


def read_tasks(path: Path) -> list[str]:
    """Read a file of tasks: one on each line, a JSON list, or JSON Lines."""
    text = normalise(read_text(path)).strip()
    lines = {n: line.strip() for n, line in enumerate(text.split("\n"), 1) if line.strip()}
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    if text.startswith("[") and (is_json or re.match(r'\[\s*["{]', text)):
        items = _parse_json(text, str(path))
        listed = enumerate(items if isinstance(items, list) else (), 1)
        tasks = [_task_text(item, f"item {n} of {path}") for n, item in listed]
    elif is_json or re.match(r'\{\s*"', text):
        places = {f"line {n} of {path}": line for n, line in lines.items()}
        tasks = [_task_text(_parse_json(line, place), place) for place, line in places.items()]
    else:
        tasks = [_task_text(line, f"line {n} of {path}") for n, line in lines.items()]
    if not tasks:
        raise FormatError(f"{path} has no tasks: write one on each line")
    return tasks


def _parse_json(text: str, place: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{place} is not valid JSON: {error}") from None


def _task_text(item: object, place: str) -> str:
    if isinstance(item, dict):
        fields = {str(key).lower(): value for key, value in item.items()}
        item = next((fields[key] for key in _TASK_KEYS if key in fields), None)
    if not (isinstance(item, str) and item.strip()):
        raise FormatError(f'{place} must be a text, or an object with a text under "task"')
    if "\0" in item:
        raise FormatError(f"{place} has a NUL character, which no command can be given")
    if len((task := normalise(item)).encode()) > _MAX_TASK_BYTES:
        raise FormatError(f"{place} is past the limit of {_MAX_TASK_BYTES:,} bytes")
    return task


class _CommandRunner:
    """Runs the user's command for one task. It gets the task as data, and no shell is used."""

    def __init__(
        self, command: str, name: str, repo: Path, timeout: float, stop: threading.Event
    ) -> None:
        self._words = processes.split_command(command)
        if not self._words:
            raise FormatError("the command is empty")
        if not (shutil.which(self._words[0]) or os.path.dirname(self._words[0])):
            raise FormatError(f"there is no program {self._words[0]!r}; no shell is used")
        for operator in _SHELL_OPERATORS.intersection(self._words):
            raise FormatError(f"no shell is used, so {operator} would be an argument: use a script")
        self._worktrees = _Worktrees(top_level(repo), name)
        self._timeout, self._stop = timeout, stop

    def __call__(self, task: Task) -> bool:
        given = {"id": task.id, "task": task.text, "prompt": task.prompt}
        with self._worktrees.fresh() as tree:
            # Where approval is required, an empty library gives nothing from a shared folder.
            (settings := tree.parent / "settings.toml").write_text("require-approval = true\n")
            variables = {
                "SWARMSCRIBE_TASK": task.text,
                "SWARMSCRIBE_PROMPT": task.prompt,
                # An empty root keeps the agent's own hooks from briefing it or learning from it.
                ROOT_VARIABLE: str(tree.parent / "root"),
                SETTINGS_VARIABLE: str(settings),
                "PWD": str(tree),
            }
            try:
                code, output = processes.run(
                    self._located(tree),
                    cwd=tree,
                    timeout=self._timeout,
                    given=json.dumps(given).encode() + b"\n",
                    env=environment() | variables,
                    stop=self._stop,
                )
            except processes.LateError:
                return False
        if not 0 <= code < _FIRST_CRASH_CODE:
            raise SwarmscribeError(f"the command ended with code {code}: {redact(output)[-200:]}")
        with suppress(ValueError, LookupError):
            last = json_object(output.rstrip().rpartition("\n")[2], "the last line")
            task.finish(None, cost_usd=last["cost_usd"])
        return code == 0

    def _located(self, tree: Path) -> list[str]:
        """A program or a script that is not committed is taken from the current folder."""
        start = [
            os.path.abspath(word)
            if (place or os.path.dirname(word))
            and os.path.isfile(word)
            and not (tree / word).exists()
            else word
            for place, word in enumerate(self._words[:2])
        ]
        return start + self._words[2:]


class _Worktrees:
    """Makes worktrees of the present HEAD, without any exported or shared copy of an entry."""

    def __init__(self, top: Path, name: str) -> None:
        self._top, self._commit = top, commit_id(top, "HEAD")
        self._lock = threading.Lock()  # Git cannot add one worktree while it removes another.
        files = names(git_bytes(top, "ls-tree", "-rz", "--name-only", self._commit))
        wanted = slug(name), SKILL_FILE
        self._copies = [
            folder
            for folder, _, file in (path.rpartition("/") for path in files)
            if (folder.rpartition("/")[2], file) == wanted
            and _EXPORT_MARK in git_bytes(top, "show", f"{self._commit}:{folder}/{file}")
        ]
        prefixes = tuple(f"{copy}/" for copy in self._copies)
        self._hidden = [path for path in files if path.startswith(prefixes)]
        self._remove_abandoned()

    @contextmanager
    def fresh(self) -> Iterator[Path]:
        """Give a new worktree for a `with` block. It and its parent folder are then removed."""
        tree, branches = Path(tempfile.mkdtemp(prefix=_FOLDER_PREFIX)) / "tree", None
        with Lock(str(tree.parent / _LOCK_FILE), patience=1):
            try:
                with self._lock:
                    add = "worktree", "add", "--detach", str(tree), self._commit
                    git(self._top, *add, timeout=SLOW)
                    branches = git(self._top, "branch", "--format=%(refname:lstrip=2)").split()
                for copy in self._copies:
                    shutil.rmtree(tree / copy, ignore_errors=True)
                if self._hidden:  # Otherwise `git diff` would show the entry.
                    git(tree, "update-index", "--skip-worktree", "--", *self._hidden)
                yield tree
            finally:
                self._remove(tree, branches)

    def _remove(self, tree: Path, branches: list[str] | None) -> None:
        """Remove a worktree, and the branch that it is on unless that is one of `branches`.

        A branch that one run has made would be in the way of the next. With None, none is removed.
        """
        own = ""
        with suppress(GitError):
            own = git(tree, "branch", "--show-current") if (tree / ".git").is_file() else ""
        shutil.rmtree(tree.parent, ignore_errors=True)
        with self._lock, suppress(GitError):
            git(self._top, "worktree", "remove", "--force", "--force", str(tree), timeout=SLOW)
            if own and branches is not None and own not in branches:
                git(self._top, "branch", "--delete", "--force", "--", own)

    def _remove_abandoned(self) -> None:
        """Remove the worktrees of evaluations that were killed."""
        for line in git(self._top, "worktree", "list", "--porcelain").splitlines():
            tree = Path(line.removeprefix("worktree "))
            is_ours = tree.name == "tree" and tree.parent.name.startswith(_FOLDER_PREFIX)
            lock = tree.parent / _LOCK_FILE
            if line.startswith("worktree ") and is_ours and lock.exists():
                with suppress(BusyError, OSError), Lock(str(lock), patience=0):
                    self._remove(tree, None)
