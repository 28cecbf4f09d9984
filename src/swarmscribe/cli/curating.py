"""The commands that run a curator, on the queue or on the entries."""

import math
from collections.abc import Callable

import click

from ..curation.curators import Curator
from ..entries.changes import ChangeAction, Report
from ..swarm.curating import Curating
from ..swarm.library import open_library
from ..swarm.settings import resolve
from ..trials import verdicts
from . import options
from .output import say_report, warn

_RULES = ("require_approval", "allow_installs")


def _curators_command(job: Callable[[Curating, Curator | None, bool], Report]) -> click.Command:
    example = options.examples(f"swarmscribe {job.__name__} --dry-run")

    @click.command(job.__name__, help=job.__doc__, epilog=example)
    @options.dry_run
    @click.option("--require-approval", is_flag=True, help="Hold new text for `approve`.")
    @click.option(
        "--model-command",
        metavar="COMMAND",
        help="A model to curate with: a program, run without a shell, that reads a prompt on "
        "standard input and prints its reply.",
    )
    @options.seconds(
        "--model-timeout", None, "Seconds for the model's reply. Default: the settings, then 60."
    )
    @options.as_json
    @options.place
    def command(dry_run: bool, as_json: bool, root: str | None, repo: str, **asked: object) -> None:
        settings = resolve(repo, options.given(**asked), (*_RULES, "curator"))
        rules = (settings.get(name, False) for name in _RULES)
        curating = Curating(*open_library(root, repo=repo), *rules)
        report = job(curating, settings.get("curator"), dry_run)
        say_report(report, as_json)
        if dry_run:
            warn("This was a dry run: nothing was changed.")
        if failed := [change for change in report.changes if change.action == ChangeAction.FAILED]:
            raise click.ClickException(str(failed[0]))

    return command


@_curators_command
def curate(curating: Curating, curator: Curator | None, dry_run: bool) -> Report:
    """Turn the queue into entries, and act on the trials.

    The command exits with 1 if a curating model failed.
    """
    decided = verdicts.carry_out(curating.store, curating.catalog, dry_run=dry_run)
    return Report(decided + curating.drain(curator, math.inf, dry_run=dry_run).changes)


@_curators_command
def tidy(curating: Curating, curator: Curator | None, dry_run: bool) -> Report:
    """Apply curation's rules to the existing entries.

    It folds repeats, and retires or withholds what curation would not let in today. The command
    exits with 1 if a curating model failed.
    """
    return curating.tidy(curator, dry_run=dry_run)
