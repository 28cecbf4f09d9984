"""Commands that report outcomes, and show what the trials found."""

import re
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import click

from .._base import arguments
from .._base.text import shorten
from ..curation.reviewing import Matter, load
from ..swarm.library import open_library
from ..trials import verdicts
from ..trials.overview import overview
from . import figures, options
from .output import line, say, say_json, say_table
from .page import page

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_MAX_LISTED = 20


def _moment(context: click.Context, parameter: click.Parameter, text: str) -> datetime:
    try:
        if ago := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text.strip().lower()):
            return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: float(ago[1])})
        given = datetime.fromisoformat(text.strip().upper())
        return given.astimezone(UTC) if given.tzinfo else given.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise click.BadParameter(
            f"{text!r:.60} is neither an age, like 12h or 7d, nor a time, like 2026-01-31T18:00"
        ) from None


_since = click.option(
    "--since",
    default="24h",
    show_default=True,
    metavar="WHEN",
    callback=_moment,
    help="What counts as new: an age such as 90m, 12h or 7d, or an ISO 8601 time, which is in UTC "
    "unless it has an offset.",
)


@click.command(epilog=options.examples("swarmscribe outcome task-17 --passed"))
@click.argument("task_id")
@click.option("--passed/--failed", default=None, help="The verifier's result.")
@click.option("--cost-usd", type=float, help="What the task cost, if it has not said so itself.")
@click.option("--run-id", default="", help="The task's run, if several runs use the same id.")
@options.place
def outcome(
    task_id: str,
    passed: bool | None,
    cost_usd: float | None,
    run_id: str,
    root: str | None,
    repo: str,
) -> None:
    """Report whether a finished task passed.

    Use this when a verifier judges the task later. The command exits with 1, and says why, if the
    outcome does not count.
    """
    if passed is None:
        raise click.UsageError("say --passed or --failed")
    cost = arguments.dollars("--cost-usd", cost_usd)
    store, catalog = open_library(root, repo=repo)
    verdicts.report_outcome(store, catalog.location, task_id, run_id, passed, cost)
    say(f"The task counts as {'passed' if passed else 'failed'}.")


@click.command(epilog=options.examples("swarmscribe status --since 12h"))
@_since
@options.as_json
@options.place
def status(since: datetime, as_json: bool, root: str | None, repo: str) -> None:
    """Show what needs you, what is new, and what helped."""
    view = overview(*open_library(root, repo=repo), since)
    if as_json:
        return say_json(figures.as_data(view))
    found, place = figures.sections(view), figures.place_options(root, repo)
    if view.concerns:
        _say_list("Needs you", [f"{c.name}: {c.why}" for c in view.concerns], "status --json")
        if any(concern.matter is not Matter.NOTICE for concern in view.concerns):
            say(f"  To go through these, run: swarmscribe review{place}")
    else:
        say("Nothing needs you.")
    if news := [f"{c.action} {e.name}: {shorten(e.description, 100)}" for c, e in found.new]:
        say("")
        _say_list("New", news, "log")
    if found.other_changes:
        say("")
        _say_list("Changed", list(map(str, found.other_changes)), "log")
    if found.used:
        say(f"\nUsed ({len(found.used)}):")
        say_table(*figures.table(found.used), or_paragraphs=True)
    if savings := figures.savings(view):
        say(savings)
    if view.holdout:
        say("\nHoldout:")
        say_table(figures.HOLDOUT_HEADERS, figures.holdout_rows(view))
    return say(
        f"\n{figures.the_rest(view, found.rest)} {figures.headline(view)}".replace("\n ", "\n")
    )


def _say_list(heading: str, items: list[str], command: str) -> None:
    say(f"{heading} ({len(items)}):")
    for item in items[:_MAX_LISTED]:
        say(f"  {line(item)}")
    if len(items) > _MAX_LISTED:
        say(f"  and {len(items) - _MAX_LISTED} more, which `swarmscribe {command}` lists")


@click.command(epilog=options.examples("swarmscribe report --since 7d week.html"))
@click.argument("file", required=False, type=click.Path(dir_okay=False, allow_dash=True))
@click.option("--output", "-o", metavar="FILE", help="Another way to name FILE.")
@_since
@options.place
def report(
    file: str | None, output: str | None, since: datetime, root: str | None, repo: str
) -> None:
    """Write the status and each lesson's text as an HTML page.

    FILE is swarmscribe-report.html by default, and - is standard output.
    """
    store, catalog = open_library(root, repo=repo)
    # The page's commands may be pasted in any folder.
    place = figures.place_options(root and catalog.location.shown, str(catalog.location.repo))
    html = page(overview(store, catalog, since), partial(load, store), place).encode()
    if (target := file or output or "swarmscribe-report.html") == "-":
        click.echo(html, nl=False)
    else:
        path = Path(target).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(html)
        say(f"Wrote {path}")
