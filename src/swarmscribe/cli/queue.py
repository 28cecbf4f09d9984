"""Commands that feed and read the queue."""

import random
import sys

import click

from ..candidates.document import as_dict, field_data
from ..entries.entry import shown_fields
from ..scribe.queue import Written, read_queue
from ..store import paths
from ..swarm.library import open_library
from ..swarm.scribe import Scribe
from . import options
from .output import line, say, say_json, say_table, warn

MAX_ANSWER_BYTES = 64 * 1024 * 1024


@click.command(epilog=options.examples("swarmscribe capture --proposed-by worker-3 < answer.md"))
@click.option(
    "--proposed-by", "--agent", default="cli", show_default=True, help="The agent's name."
)
@click.option("--wave", type=int, default=0, help="The wave to count it in.")
@click.option("--run-id", default="", help="The run to count it in.")
@click.option(
    "--capacity",
    type=click.IntRange(min=1),
    help="How many candidates the queue holds. Default: the settings, then 50.",
)
@options.place
def capture(
    proposed_by: str, wave: int, run_id: str, capacity: int | None, root: str | None, repo: str
) -> None:
    """Queue the lessons that an agent's answer proposes.

    The answer is read from standard input, and may have up to 64 MiB. The command prints each
    candidate's id, and exits with 1 if one was dropped.
    """
    scribe = Scribe(root, repo=repo, **options.given(capacity=capacity))
    answer = sys.stdin.buffer.read(MAX_ANSWER_BYTES + 1) if sys.stdin else b""
    if len(answer) > MAX_ANSWER_BYTES:
        raise click.ClickException(f"the answer is past the limit of {MAX_ANSWER_BYTES:,} bytes")
    results = scribe.capture(answer, proposed_by=proposed_by, wave=wave, run_id=run_id)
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
@options.place
def queue(sample: int | None, as_json: bool, root: str | None, repo: str) -> None:
    """List the queued candidates, oldest first."""
    items, unreadable = read_queue(open_library(root, repo=repo)[0])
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


_PARTS = {
    "root": lambda root, fingerprint: root,
    "repository": paths.repository_folder,
    "candidates": paths.candidates_folder,
    "canon": paths.canon_folder,
    "quarantine": paths.quarantine_folder,
    "index": paths.index_file,
}


@click.command(epilog=options.examples('ls "$(swarmscribe path canon)"'))
@click.argument("part", type=click.Choice(list(_PARTS)), default="repository")
@options.place
def path(part: str, root: str | None, repo: str) -> None:
    """Print where this repository's data is stored.

    Name a part, such as canon for the entries in use, to print that part's path.
    """
    location = open_library(root, repo=repo)[1].location
    if location.server and part != "index":
        raise click.ClickException(f"this data is in no folder, but at {location.shown}")
    click.echo(_PARTS[part](location.usable_root, location.fingerprint))
