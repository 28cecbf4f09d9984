"""The command that copies a root."""

import attrs
import click

from .._base.failures import ConflictError, NotFoundError
from ..exchange import copying
from ..store import open_store
from ..store.location import locate
from . import options
from .output import say, warn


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
        stores = (open_store(attrs.evolve(place, fingerprint=fingerprint)) for place in (old, new))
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
