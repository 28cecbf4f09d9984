"""The command that prints an entry, a learning or a candidate."""

from contextlib import suppress

import click

from .._base.failures import FormatError, NotFoundError
from .._base.text import decode
from ..entries.entry import MAX_DOCUMENT_BYTES, with_bookkeeping
from ..entries.skill_file import render
from ..library import shelves
from ..library.succession import repeats_section
from ..scribe.queue import MAX_CANDIDATE_BYTES
from ..store import paths
from ..store.interface import Store
from ..swarm.library import open_library
from . import options
from .output import say, warn


@click.command(epilog=options.examples("swarmscribe show tsc-exits-2"))
@click.argument("name")
@click.argument("reference", required=False)
@click.option("--awaiting", is_flag=True, help="Print the version that awaits approval.")
@options.sources
@options.place
def show(
    name: str,
    reference: str | None,
    awaiting: bool,
    sources: tuple[str, ...],
    root: str | None,
    repo: str,
) -> None:
    """Print an entry, a learning or a candidate.

    REFERENCE names one of the entry's other files. For a candidate, NAME is any part of its id that
    no other candidate has.
    """
    store, catalog = open_library(root, repo=repo, **options.given(sources=sources))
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
            text = decode(
                store.read(_candidate(store, name), limit=MAX_CANDIDATE_BYTES), stored=True
            )
    say(text.removesuffix("\n"))


def _with_repeats(key: str, data: bytes) -> str:
    """An entry's file, with the texts of its repeats moved from the frontmatter to the end."""
    with suppress(FormatError):  # A person may be looking for what is wrong with the file.
        entry = shelves.parsed(key, data).entry
        if section := repeats_section(entry):
            return render(with_bookkeeping(entry, repeats=())).decode().rstrip() + section
    return decode(data, stored=True)


def _candidate(store: Store, name: str) -> str:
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
