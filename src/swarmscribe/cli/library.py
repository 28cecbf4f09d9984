"""Commands that change the library, and that list what it holds."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import click

from .._base.disk import work_tree
from .._base.failures import ConflictError, FormatError, NotFoundError, describe
from ..entries.changes import Change
from ..entries.entry import Status
from ..library import ledger
from ..store import paths
from ..swarm.library import Library, open_library
from ..swarm.settings import resolve
from . import options
from .output import line, progress_bar, say, say_change, say_json_list, say_report, say_table, warn

_SHARED_FOLDER = ".swarmscribe/lessons"


def _listed(key: str, listing: dict[str, Any]) -> dict[str, Any]:
    reason, is_held = listing.pop("retires"), listing.pop("is_held")
    if key.startswith(f"{paths.AWAITING}/"):
        listing["status"] = "awaiting"
    note = "on hold; `swarmscribe status` says why" if is_held else listing["note"]
    return listing | {"note": f"approving quarantines it: {reason}" if reason else note}


@click.command("list", epilog=options.examples("swarmscribe list --status proven"))
@click.option(
    "--status", type=click.Choice([*map(str, Status), "awaiting"]), help="List only these."
)
@options.as_json
@options.place
def list_(status: str | None, as_json: bool, root: str | None, repo: str) -> None:
    """List the entries, and those that await approval."""
    _, catalog = open_library(root, repo=repo)
    listings, rows = catalog.listings(), []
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


@click.command(
    "import",
    epilog=options.examples(
        "swarmscribe import .claude/skills", "swarmscribe import AGENTS.md --split --trial"
    ),
)
@click.argument("path")
@click.option("--trial", is_flag=True, help="Put the entries on trial, instead of trusting them.")
@click.option(
    "--split/--whole",
    default=None,
    help="Make an entry of each section of a file such as AGENTS.md, or keep every file whole. "
    "By default, only a journal of separate lessons is split.",
)
@options.as_json
@options.place
def import_(
    path: str, trial: bool, split: bool | None, as_json: bool, root: str | None, repo: str
) -> None:
    """Copy existing skills, rules or notes into the library.

    PATH is a markdown file, or a folder that is read at any depth.
    """
    from ..exchange.importing import OFFER, SPLIT

    with progress_bar("Importing") as progress:
        report = Library(root, repo=repo).import_from(
            path, trial=trial, split=split, progress=progress
        )
    say_report(report, as_json, whole=False)
    for change in report.changes:
        if change.why.endswith(OFFER):
            warn(f"{change.name} is one entry; {OFFER}.")
    files = Counter(c.why for c in report.changes if c.id and c.why.endswith(SPLIT))
    for why, count in files.items():
        warn(f"Split into lessons: {count} {why}.")


@click.command(epilog=options.examples("swarmscribe learn runs.jsonl --dry-run"))
@click.argument("path")
@options.dry_run
@options.as_json
@options.place
def learn(path: str, dry_run: bool, as_json: bool, root: str | None, repo: str) -> None:
    """Learn fixes and proposals from recorded runs.

    PATH is a file of recorded runs, or a folder of such files.
    """
    with progress_bar("Learning") as progress:
        report = Library(root, repo=repo).learn(path, dry_run=dry_run, progress=progress)
    say_report(report, as_json)


@click.command(epilog=options.examples("swarmscribe export .claude/skills"))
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
    """Write the entries that help to a client's skills folder.

    FOLDER gets the proven and trusted entries, and those that speed recovery. Earlier exports that
    no longer qualify are removed from it.
    """
    statuses = (Status.PROVEN, Status.TRUSTED, *include)
    say_report(Library(root, repo=repo).export(folder, statuses=statuses), as_json)


@click.command(epilog=options.examples("swarmscribe sync lessons"))
@click.argument("folder", required=False)
@click.option("--require-approval", is_flag=True, help="Hold what comes in for `approve`.")
@options.as_json
@options.place
def sync(
    folder: str | None, require_approval: bool, as_json: bool, root: str | None, repo: str
) -> None:
    """Exchange lessons with a folder that a team keeps in git.

    FOLDER defaults to the setting shared-folder, or else to .swarmscribe/lessons at the top of the
    repository. No commit is made.
    """
    default = work_tree(Path(os.path.abspath(repo))) / _SHARED_FOLDER
    shared = folder or resolve(repo, {}, ("shared_folder",)).get("shared_folder", default)
    library = Library(root, repo=repo, **options.given(require_approval=require_approval))
    say_report(library.sync(shared), as_json)


_why = click.option("--why", "--reason", default="", help="The reason, for the ledger.")


def _change_each(names: Iterable[str], change: Callable[[str], Change]) -> None:
    """Change each entry in turn, and report the refused ones together at the end."""
    problems = []
    for name in dict.fromkeys(names):
        try:
            say_change(change(name))
        except (ConflictError, FormatError, NotFoundError) as error:
            problems.append(line(describe(error)))
    if problems:
        raise click.ClickException("\n".join(problems))


def _status_command(method: Callable[..., Change], help: str, example: str) -> click.Command:
    @click.command(method.__name__, help=help, epilog=options.examples(example))
    @click.argument("names", metavar="NAME...", nargs=-1, required=True)
    @_why
    @options.place
    def command(names: tuple[str, ...], why: str, root: str | None, repo: str) -> None:
        _change_each(names, partial(method, Library(root, repo=repo), why=why))

    return command


@click.command(epilog=options.examples("swarmscribe fold tsc-emits-nothing tsc-exits-2"))
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.argument("into")
@_why
@options.place
def fold(names: tuple[str, ...], into: str, why: str, root: str | None, repo: str) -> None:
    """Merge entries that say the same thing.

    Each NAME is retired as a repeat of INTO, which gains its triggers and sources.
    """
    _change_each(names, partial(Library(root, repo=repo).fold, into=into, why=why))


@click.command()
@click.argument("name", required=False)
@options.as_json
@options.place
def log(name: str | None, as_json: bool, root: str | None, repo: str) -> None:
    """List the changes to the library, oldest first.

    With NAME, only the changes to that entry are listed.
    """
    changes = (
        change
        for change in ledger.changes(open_library(root, repo=repo)[0])
        if name in (None, change.name) or f"; {name} is replaced by " in change.why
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
    """Reverse a change to the library.

    ID is a change's id in `swarmscribe log`. Without it, the last change is reversed.
    """
    say(str(Library(root, repo=repo).undo(id)))


@click.command(epilog=options.examples("swarmscribe prune --older-than 90 --dry-run"))
@click.option(
    "--older-than",
    type=click.IntRange(0, 100_000),
    default=30,
    metavar="DAYS",
    show_default=True,
    help="Keep what is younger than this.",
)
@click.option("--quarantined", is_flag=True, help="Delete quarantined entries too.")
@options.dry_run
@options.as_json
@options.place
def prune(
    older_than: int, quarantined: bool, dry_run: bool, as_json: bool, root: str | None, repo: str
) -> None:
    """Delete old records for good.

    It deletes processed candidates, replaced versions and wave counts. This cannot be undone.
    """
    report = Library(root, repo=repo).prune(
        older_than=timedelta(days=older_than), quarantined=quarantined, dry_run=dry_run
    )
    say_report(report, as_json)
    if dry_run:
        warn("This was a dry run: nothing was deleted.")


approve = _status_command(
    Library.approve,
    "Accept entries that await approval.\n\n"
    "An entry that is on hold or listed for review is kept as it is.",
    "swarmscribe approve suite-red",
)
pin = _status_command(
    Library.pin,
    "Trust entries, so that no trial withholds them.\n\n"
    "If an entry is already trusted, this declines a change to it that awaits approval.",
    "swarmscribe pin tsc-exits-2",
)
quarantine = _status_command(
    Library.quarantine,
    "Retire entries, so that no agent gets them.\n\nLater repeats of them are rejected too.",
    'swarmscribe quarantine tsc-exits-2 --why "We no longer use tsc."',
)
restore = _status_command(
    Library.restore,
    "Bring entries back from quarantine.\n\n"
    "An entry that was trusted is trusted again, and any other starts a fresh trial.",
    "swarmscribe restore use-npm",
)
