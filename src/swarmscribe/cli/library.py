"""Commands that change the library, and that list what it holds."""

import math
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import attrs
import click

from ..entries.changes import Change, ChangeAction, Report
from ..entries.entry import Status
from ..library import ledger
from ..store import paths
from ..swarm import verdicts
from ..swarm.curating import Curating
from ..swarm.library import Library
from ..swarm.parts import open_parts
from ..swarm.settings_files import resolve
from . import options
from .output import progress_bar, say, say_json, say_json_list, say_table, warn


def _say_report(report: Report, as_json: bool, *, whole: bool = True) -> None:
    if as_json:
        say_json([attrs.asdict(change) for change in report.changes])
    elif whole:
        lines = [
            str(change) for change in report.changes if change.action != ChangeAction.UNCHANGED
        ]
        say("\n".join([*lines, str(report).partition("\n")[0]]))
    else:
        say(str(report))


@click.command()
@options.dry_run
@click.option("--require-approval", is_flag=True, help="Hold promotions for `approve`.")
@click.option(
    "--model-command", metavar="COMMAND", help="A program that answers a prompt on stdin."
)
@click.option(
    "--model-timeout",
    type=click.FloatRange(0, min_open=True),
    metavar="S",
    help="Default: the settings, then 60.",
)
@options.as_json
@options.place
def curate(
    dry_run: bool,
    require_approval: bool,
    model_command: str | None,
    model_timeout: float | None,
    as_json: bool,
    root: str | None,
    repo: str,
) -> None:
    """Carry out the trials' verdicts, and drain the queue into the library."""
    asked = options.given(
        require_approval=require_approval, model_command=model_command, model_timeout=model_timeout
    )
    settings = resolve(repo, asked, ("require_approval", "curator"))
    parts = open_parts(root, repo=repo)
    decided = verdicts.carry_out(parts, dry_run=dry_run)
    curating = Curating(parts, settings.get("require_approval", False))
    drained = curating.drain(settings.get("curator"), math.inf, dry_run=dry_run)
    report = Report(decided + drained.changes)
    _say_report(report, as_json)
    if dry_run:
        warn("This was a dry run: nothing was changed.")
    if failed := [change for change in report.changes if change.action == ChangeAction.FAILED]:
        raise click.ClickException(str(failed[0]))


def _listed(key: str, listing: dict[str, Any]) -> dict[str, Any]:
    reason, is_held = listing.pop("retires"), listing.pop("is_held")
    if key.startswith(f"{paths.AWAITING}/"):
        listing["status"] = "awaiting"
    note = "on hold; `swarmscribe status` says why" if is_held else ""
    return listing | {"note": f"approving quarantines it: {reason}" if reason else note}


@click.command("list")
@click.option("--status", type=click.Choice([*map(str, Status), "awaiting"]), help="Only these.")
@options.as_json
@options.place
def list_(status: str | None, as_json: bool, root: str | None, repo: str) -> None:
    """List the entries, and those that await approval."""
    listings, rows = open_parts(root, repo=repo).catalog.listings(), []
    for key in sorted(listings, key=lambda key: key.split("/")[1::-1]):
        if problem := listings[key].get("problem"):
            warn(f"Skipped: {problem}")
        elif status in (None, (row := _listed(key, listings[key]))["status"]):
            rows.append(row)
    if as_json:
        return say_json_list(rows)
    headers = ["name", "status", "version", "description"]
    headers += ["note"] * any(row["note"] for row in rows)
    cells = ([row[key] for key in headers] for row in rows)
    return say_table(headers, cells, "There are no entries.")


@click.command("import")
@click.argument("path")
@click.option("--trial", is_flag=True, help="Import as unproven, not as trusted.")
@options.as_json
@options.place
def import_(path: str, trial: bool, as_json: bool, root: str | None, repo: str) -> None:
    """Copy in the skills under PATH."""
    with progress_bar("Importing") as progress:
        report = Library(root, repo=repo).import_from(path, trial=trial, progress=progress)
    _say_report(report, as_json, whole=False)


@click.command()
@click.argument("path")
@options.dry_run
@options.as_json
@options.place
def learn(path: str, dry_run: bool, as_json: bool, root: str | None, repo: str) -> None:
    """Learn fixes and proposals from the recorded runs in PATH, a file or a folder."""
    with progress_bar("Learning") as progress:
        report = Library(root, repo=repo).learn(path, dry_run=dry_run, progress=progress)
    _say_report(report, as_json)


@click.command()
@click.argument("folder")
@click.option(
    "--include",
    type=click.Choice([Status.TRIAL.value, Status.QUARANTINED.value]),
    multiple=True,
    help="Export entries of this status too.",
)
@options.as_json
@options.place
def export(
    folder: str, include: tuple[str, ...], as_json: bool, root: str | None, repo: str
) -> None:
    """Write proven and trusted entries to FOLDER, and withdraw retired ones."""
    statuses = (Status.PROVEN, Status.TRUSTED, *include)
    _say_report(Library(root, repo=repo).export(folder, statuses=statuses), as_json)


def _status_command(method: Callable[..., Change]) -> click.Command:
    @click.command(method.__name__, help=method.__doc__)
    @click.argument("name")
    @click.option("--why", "--reason", default="", help="The reason, for the ledger.")
    @options.place
    def command(name: str, why: str, root: str | None, repo: str) -> None:
        change = method(Library(root, repo=repo), name, why=why)
        say(f"{change.action} {change.name}" + (change.id and f" (change {change.id})"))

    return command


@click.command()
@click.argument("name", required=False)
@options.as_json
@options.place
def log(name: str | None, as_json: bool, root: str | None, repo: str) -> None:
    """List every change, or those to NAME, oldest first."""
    changes = (
        c for c in ledger.changes(open_parts(root, repo=repo).store) if name in (None, c.name)
    )
    if as_json:
        return say_json_list(map(attrs.asdict, changes))
    return say_table(
        ["id", "at (UTC)", "who", "action", "name", "why"],
        ([c.id, f"{c.at:%Y-%m-%d %H:%M}", c.who, c.action, c.name, c.why] for c in changes),
        "There are no changes.",
    )


@click.command()
@click.argument("id", required=False)
@options.place
def undo(id: str | None, root: str | None, repo: str) -> None:
    """Reverse the change ID, or else the last one."""
    say(str(Library(root, repo=repo).undo(id)))


@click.command()
@click.option(
    "--older-than", type=click.IntRange(0, 100_000), default=30, metavar="DAYS", show_default=True
)
@click.option("--quarantined", is_flag=True, help="Delete quarantined entries too.")
@options.dry_run
@options.as_json
@options.place
def prune(
    older_than: int, quarantined: bool, dry_run: bool, as_json: bool, root: str | None, repo: str
) -> None:
    """Delete old processed candidates, replaced versions and wave counts, for good."""
    report = Library(root, repo=repo).prune(
        older_than=timedelta(days=older_than), quarantined=quarantined, dry_run=dry_run
    )
    _say_report(report, as_json)
    if dry_run:
        warn("This was a dry run: nothing was deleted.")


approve, pin, quarantine, restore = map(
    _status_command, (Library.approve, Library.pin, Library.quarantine, Library.restore)
)
