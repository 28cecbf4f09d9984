"""Commands that show what the library holds, and that move lessons into it and out of it."""

import os
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import attrs
import click

from .._base.disk import work_tree
from .._base.failures import ConflictError, FormatError, NotFoundError
from .._base.text import decode
from ..entries.entry import MAX_DOCUMENT_BYTES, Status, with_bookkeeping
from ..entries.skill_file import render
from ..exchange import copying
from ..exchange.importing import OFFER, SPLIT
from ..library import shelves
from ..library.succession import repeats_section
from ..scribe.queue import MAX_CANDIDATE_BYTES
from ..store import open_store, paths
from ..store.interface import Store
from ..store.location import locate
from ..swarm.settings import resolve
from . import options
from .errors import TOP, say_errors
from .options import LibraryPlace
from .output import progress_bar, say, say_json_list, say_report, say_table, warn

_SHARED_FOLDER = ".swarmscribe/lessons"


@click.command("list", epilog=options.examples("swarmscribe list --status proven"))
@click.option(
    "--status", type=click.Choice([*map(str, Status), "awaiting"]), help="List only these."
)
@options.as_json
@options.pass_place
def list_(place: LibraryPlace, status: str | None, as_json: bool) -> None:
    """List the entries, and those that await approval."""
    _, catalog = place.open()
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


def _listed(key: str, listing: dict[str, Any]) -> dict[str, Any]:
    """An entry's row in `list`, from what the index keeps of it."""
    reason, is_held = listing.pop("retires"), listing.pop("is_held")
    if key.startswith(f"{paths.AWAITING}/"):
        listing["status"] = "awaiting"
    note = "on hold; `swarmscribe status` says why" if is_held else listing["note"]
    return listing | {"note": f"approving quarantines it: {reason}" if reason else note}


@click.command(epilog=options.examples("swarmscribe show tsc-exits-2"))
@click.argument("name")
@click.argument("reference", required=False)
@click.option("--awaiting", is_flag=True, help="Print the version that awaits approval.")
@options.sources
@options.pass_place
def show(
    place: LibraryPlace, name: str, reference: str | None, awaiting: bool, sources: tuple[str, ...]
) -> None:
    """Print an entry, a learning or a candidate.

    REFERENCE names one of the entry's other files. For a candidate, NAME is any part of its id that
    no other candidate has.
    """
    store, catalog = place.open(sources=sources)
    shelf = shelves.shelf_of(store, name, (paths.AWAITING,) if awaiting else paths.SHELVES)
    if awaiting and not shelf:
        raise NotFoundError(f"no version of {name!r} awaits approval")
    if reference:
        text = catalog.read(name, reference).text
    elif shelf:
        key = paths.entry_key(shelf, name)
        text = _with_repeats(key, store.read(key, limit=MAX_DOCUMENT_BYTES))
        if shelf != paths.CANON:
            state = "awaits approval" if shelf == paths.AWAITING else "is in quarantine"
            warn(f"This entry is not in use: it {state}.")
    else:
        try:
            reading = catalog.read(name)
            text = reading.text + repeats_section(reading.entry)
        except NotFoundError:
            data = store.read(_candidate_key(store, name), limit=MAX_CANDIDATE_BYTES)
            text = decode(data, stored=True)
    say(text.removesuffix("\n"))


def _with_repeats(key: str, data: bytes) -> str:
    """An entry's file, with the texts of its repeats moved from the frontmatter to the end."""
    with suppress(FormatError):  # A person may be looking for what is wrong with the file.
        entry = shelves.parsed(key, data).entry
        if section := repeats_section(entry):
            return render(with_bookkeeping(entry, repeats=())).decode().rstrip() + section
    return decode(data, stored=True)


def _candidate_key(store: Store, name: str) -> str:
    """Find a candidate's key by a part of its id, looking in the queue first."""
    wanted = name.removesuffix(".md")
    gone = (paths.PROCESSED, paths.CORROBORATIONS, paths.SET_ASIDE)
    for keys in (store.queued(), [key for folder in gone for key in store.listing(folder)]):
        found = [key for key in keys if wanted == paths.candidate_id(key)]
        found = found or [key for key in keys if wanted in paths.candidate_id(key)]
        if len(found) > 1:
            raise NotFoundError(f"{len(found)} candidates match {name!r}; give more of the id")
        if found:
            return found[0]
    raise NotFoundError(
        f"no entry or candidate matches {name!r}; see `swarmscribe list` and `queue`"
    )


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
@options.pass_place
def import_(place: LibraryPlace, path: str, trial: bool, split: bool | None, as_json: bool) -> None:
    """Copy existing skills, rules or notes into the library.

    PATH is a markdown file, or a folder that is read at any depth.
    """
    with progress_bar("Importing") as progress:
        report = place.library().import_from(path, trial=trial, split=split, progress=progress)
    say_report(report, as_json, whole=False)
    for change in report.changes:
        if change.why.endswith(OFFER):
            warn(f"{change.name} is one entry; {OFFER}.")
    files = Counter(c.why for c in report.changes if c.id and c.why.endswith(SPLIT))
    for why, count in files.items():
        warn(f"Split into lessons: {count} {why}.")


@click.command(epilog=options.examples("swarmscribe learn runs.jsonl --dry-run"))
@click.argument("path", nargs=-1, required=True)
@click.option("--require-approval", is_flag=True, help="Hold new lessons for `approve`.")
@options.dry_run
@options.as_json
@options.pass_place
def learn(
    place: LibraryPlace, path: tuple[str, ...], require_approval: bool, dry_run: bool, as_json: bool
) -> None:
    """Learn from recorded runs, and show the errors that cost most.

    Each PATH is a file or a folder of recorded runs, or a coding client's history.
    """
    library = place.library(require_approval=require_approval)
    with progress_bar("Learning") as progress:
        report = library.learn(*path, dry_run=dry_run, progress=progress)
    say_report(report, as_json)
    if not (as_json or dry_run) and (errors := library.errors()):
        say("")
        say_errors(errors, TOP)


@click.command(epilog=options.examples("swarmscribe export .claude/skills"))
@click.argument("folder")
@click.option(
    "--include",
    type=click.Choice([Status.TRIAL.value, Status.QUARANTINED.value]),
    multiple=True,
    help="Export entries of this status too.",
)
@options.as_json
@options.pass_place
def export(place: LibraryPlace, folder: str, include: tuple[str, ...], as_json: bool) -> None:
    """Write the entries that help to a client's skills folder.

    FOLDER gets the proven and trusted entries, and those that speed recovery. Earlier exports that
    no longer qualify are removed from it.
    """
    statuses = (Status.PROVEN, Status.TRUSTED, *include)
    say_report(place.library().export(folder, statuses=statuses), as_json)


@click.command(epilog=options.examples("swarmscribe sync lessons"))
@click.argument("folder", required=False)
@click.option("--require-approval", is_flag=True, help="Hold what comes in for `approve`.")
@options.as_json
@options.pass_place
def sync(place: LibraryPlace, folder: str | None, require_approval: bool, as_json: bool) -> None:
    """Exchange lessons with a folder that a team keeps in git.

    FOLDER defaults to the setting shared-folder, or else to .swarmscribe/lessons at the top of the
    repository. No commit is made.
    """
    default = work_tree(Path(os.path.abspath(place.repo))) / _SHARED_FOLDER
    shared = folder or resolve(place.repo, {}, ("shared_folder",)).get("shared_folder", default)
    say_report(place.library(require_approval=require_approval).sync(shared), as_json)


@click.command(epilog=options.examples('swarmscribe copy "$(swarmscribe path root)" ../backup'))
@click.argument("source", metavar="FROM")
@click.argument("target", metavar="TO")
def copy(source: str, target: str) -> None:
    """Copy every library of one root to another.

    FROM and TO are each a folder or a PostgreSQL URL. FROM stays as it is. Run the command again to
    resume, or to bring over what is new.
    """
    old, new = (locate(root, ".", "any") for root in (source, target))
    if old.usable_root.resolve() == new.usable_root.resolve():
        raise click.UsageError("FROM and TO are the same root")
    if not (fingerprints := open_store(old).fingerprints()):
        raise NotFoundError(f"there is nothing to copy at {old.shown}")
    problems = []
    for fingerprint in fingerprints:
        stores = (open_store(attrs.evolve(root, fingerprint=fingerprint)) for root in (old, new))
        try:
            done = copying.copy(*stores)
        except ConflictError as error:
            problems.append(f"{fingerprint}: {error}")
        else:
            say(f"{fingerprint}: copied {done.documents:,} documents and {done.lines:,} lines")
            problems += [f"{fingerprint}/{problem}" for problem in done.problems]
    for problem in problems:
        warn(f"Not copied: {problem}")
    click.get_current_context().exit(bool(problems))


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
@options.pass_place
def prune(
    place: LibraryPlace, older_than: int, quarantined: bool, dry_run: bool, as_json: bool
) -> None:
    """Delete old records for good.

    It deletes processed candidates, replaced versions and wave counts. This cannot be undone.
    """
    report = place.library().prune(
        older_than=timedelta(days=older_than), quarantined=quarantined, dry_run=dry_run
    )
    say_report(report, as_json)
    if dry_run:
        warn("This was a dry run: nothing was deleted.")
