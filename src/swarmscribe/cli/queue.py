"""Commands that queue lessons, curate them, and say where they are stored."""

import math
import random
import sys
from collections.abc import Callable
from typing import Any

import click

from ..candidates.document import as_dict, field_data
from ..curation.curators import Curator
from ..entries.changes import ChangeAction, Report
from ..entries.entry import shown_fields
from ..scribe.queue import Written, read_queue
from ..store import paths
from ..swarm.curating import Curating
from ..swarm.scribe import Scribe
from ..swarm.settings import resolve
from ..trials import verdicts
from . import options
from .options import LibraryPlace
from .output import line, say, say_json, say_report, say_table, warn

_MAX_ANSWER_BYTES = 64 * 1024 * 1024
_RULES = ("require_approval", "allow_installs")
_PARTS = {
    "root": lambda root, fingerprint: root,
    "repository": paths.repository_folder,
    "candidates": paths.candidates_folder,
    "canon": paths.canon_folder,
    "quarantine": paths.quarantine_folder,
    "index": paths.index_file,
}


@click.command(epilog=options.examples("swarmscribe capture --proposed-by worker-3 < answer.md"))
@click.option(
    "--proposed-by", "--agent", default="cli", show_default=True, help="The agent's name."
)
@click.option("--wave", type=int, default=0, help="The answer's wave.")
@click.option("--run-id", default="", help="The answer's run.")
@click.option(
    "--capacity",
    type=click.IntRange(min=1),
    help="The queue's capacity.",
)
@options.pass_place
def capture(place: LibraryPlace, capacity: int | None, **origin: Any) -> None:
    """Queue the lessons that an agent's answer proposes.

    It reads up to 64 MiB from standard input, prints each candidate's id, and exits with 1 if one
    was dropped.
    """
    scribe = Scribe(place.root, repo=place.repo, **options.given(capacity=capacity))
    answer = sys.stdin.buffer.read(_MAX_ANSWER_BYTES + 1) if sys.stdin else b""
    if len(answer) > _MAX_ANSWER_BYTES:
        raise click.ClickException(f"the answer is past the limit of {_MAX_ANSWER_BYTES:,} bytes")
    results = scribe.capture(answer, **origin)
    if not results:
        warn("The answer has no proposal.")
    for result in results:
        if isinstance(result, Written):
            say(result.id)
            if result.truncated:
                warn(f"{result.id} has a trigger or a body that was cut to its limit.")
    if dropped := [result for result in results if not isinstance(result, Written)]:
        why = f"({dropped[0].reason}): {dropped[0].detail}"
        raise click.ClickException(line(f"dropped {len(dropped)} of {len(results)} {why}"))


@click.command(epilog=options.examples("swarmscribe queue --sample 5"))
@click.option(
    "--sample",
    type=click.IntRange(min=1),
    metavar="N",
    help="Show N random ones, with their bodies.",
)
@options.as_json
@options.pass_place
def queue(place: LibraryPlace, sample: int | None, as_json: bool) -> None:
    """List the queued candidates, oldest first."""
    items, unreadable = read_queue(place.open()[0])
    for file in unreadable:
        warn(f"Skipped {file.key}: {file.problem}")
    if sample is not None:
        chosen = random.sample(range(len(items)), min(sample, len(items)))
        items = [items[index] for index in sorted(chosen)]
    if as_json:
        say_json([{"id": item.id} | as_dict(item.candidate) | {"id": item.id} for item in items])
    elif not items:
        say("The queue is empty.")
    elif sample is not None:
        for item in items:
            heading = line(f"== {item.id} ({item.candidate.kind})")
            keys = {"trigger": item.candidate.trigger} | shown_fields(field_data(item.candidate))
            lines = [f"{key}: {value}" for key, value in keys.items()]
            say("\n".join([heading, *lines, "", item.candidate.body, ""]))
    else:
        say_table(
            ["id", "kind", "wave", "trigger"],
            ([i.id, i.candidate.kind, i.candidate.wave, i.candidate.trigger] for i in items),
        )


def _curators_command(job: Callable[[Curating, Curator | None, bool], Report]) -> click.Command:
    """Make a command of a job that needs a curator, with the options that choose one."""
    example = options.examples(f"swarmscribe {job.__name__} --dry-run")

    @click.command(job.__name__, help=job.__doc__, epilog=example)
    @options.dry_run
    @click.option("--require-approval", is_flag=True, help="Hold new lessons for `approve`.")
    @click.option(
        "--model-command",
        metavar="COMMAND",
        help="The model: a program, run without a shell, that reads a prompt on standard input "
        "and prints its reply.",
    )
    @options.seconds(
        "--model-timeout", None, "Seconds for the model's reply. Default: the settings, then 60."
    )
    @options.as_json
    @options.pass_place
    def command(place: LibraryPlace, dry_run: bool, as_json: bool, **asked: object) -> None:
        settings = resolve(place.repo, options.given(**asked), (*_RULES, "curator"))
        rules = (settings.get(name, False) for name in _RULES)
        curating = Curating(*place.open(), *rules)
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

    It exits with 1 if the model failed.
    """
    decided = verdicts.carry_out(curating.store, curating.catalog, dry_run=dry_run)
    return Report(decided + curating.drain(curator, math.inf, dry_run=dry_run).changes)


@_curators_command
def tidy(curating: Curating, curator: Curator | None, dry_run: bool) -> Report:
    """Apply curation's rules to the existing entries.

    It folds repeats, retires or withholds what curation would not admit today, and exits with 1 if
    the model failed.
    """
    return curating.tidy(curator, dry_run=dry_run)


@click.command(epilog=options.examples('ls "$(swarmscribe path canon)"'))
@click.argument("part", type=click.Choice(list(_PARTS)), default="repository")
@options.pass_place
def path(place: LibraryPlace, part: str) -> None:
    """Print where this repository's data, or a part of it, is stored."""
    location = place.open()[1].location
    if location.server and part != "index":
        raise click.ClickException(f"this data is in no folder, but at {location.shown}")
    click.echo(_PARTS[part](location.usable_root, location.fingerprint))
