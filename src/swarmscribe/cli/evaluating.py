"""The command that evaluates an entry on a user's own tasks."""

import signal
import threading
from pathlib import Path

import attrs
import click

from .._base.failures import FormatError
from ..library import shelves
from ..swarm.evaluating import MAX_INLINED, Evaluator, fits_a_prompt
from ..swarm.library import open_library, person
from ..trials.evidence import Interval
from . import options
from .command_runner import CommandRunner
from .output import progress_bar, say, say_json
from .task_files import read_tasks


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
@options.place
def eval_(
    name: str,
    file: str,
    command: str,
    rounds: int | None,
    workers: int,
    timeout: float,
    apply: bool,
    restart: bool,
    as_json: bool,
    root: str | None,
    repo: str,
) -> None:
    """Run your tasks with and without an entry, for a verdict.

    NAME is the entry. COMMAND runs without a shell, in a fresh worktree of HEAD. It gets the task
    and the prompt as JSON on standard input, and in SWARMSCRIBE_TASK and SWARMSCRIBE_PROMPT.
    """
    store, catalog = open_library(root, repo=repo)
    stop, tasks = threading.Event(), read_tasks(Path(file))
    if not fits_a_prompt(shelves.find(store, name).entry):
        raise FormatError(
            f"{name} is past the limit of {MAX_INLINED:,} bytes for a command's prompt"
        )
    runner = CommandRunner(command, name, catalog.location.repo, timeout, stop)
    # These signals are treated as Ctrl-C, so that no command and no worktree is left behind.
    # A signal that is being ignored, as under `nohup`, stays ignored.
    endings = (n for n in signal.Signals if n.name in ("SIGTERM", "SIGHUP"))
    before = [n for n in endings if signal.getsignal(n) is signal.SIG_DFL]
    for number in before:
        signal.signal(number, signal.default_int_handler)
    try:
        with progress_bar("Evaluating") as progress:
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
    except KeyboardInterrupt:
        raise click.ClickException("it was interrupted; the same command resumes it") from None
    finally:
        for number in before:
            signal.signal(number, signal.SIG_DFL)
    if as_json:
        fields = attrs.asdict(found, recurse=False).items()
        say_json({k: v._asdict() if isinstance(v, Interval) else v for k, v in fields})
    else:
        say(str(found))
    if not found.pairs:
        raise click.ClickException("no pair of runs gave a result")
