"""The parts that all users of one library share: where its data is, the store and the index."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import attrs

from .._base.disk import StrPath, work_tree
from .._base.failures import absorb
from ..exchange.sharing import Gatekeeper
from ..recall.catalog import Catalog, Reader
from ..recall.sources import folders
from ..store import open_store, paths
from ..store.interface import Store
from ..store.location import Location, locate
from .settings import with_settings

if TYPE_CHECKING:
    from ..recall.meaning import Embedder


@attrs.frozen
class Parts:
    location: Location
    store: Store
    catalog: Catalog
    reader: Reader
    gate: Gatekeeper


def assemble(
    location: Location,
    sources: Iterable[StrPath],
    embedder: "Embedder | None",
    store: Store | None = None,
    report: Callable[[Exception, str], object] = absorb,
    *,
    require_approval: bool,
    allow_installs: bool,
) -> Parts:
    """Build the parts, which touches no storage. `report` is told if the embedder fails."""
    store, meaning = store or open_store(location), None
    if embedder is not None:
        from ..recall.meaning import Meaning  # Here, so that ranking by words does not load it.

        path = location.root and paths.vector_cache(location.root, location.fingerprint)
        meaning = Meaning(embedder, path, report)
    entries, top = store.shelves(), work_tree(location.repo)
    places, gate = folders(sources, top), Gatekeeper(entries, top, require_approval, allow_installs)
    catalog = Catalog(entries, location, places, meaning, gate)
    return Parts(location, store, catalog, Reader(entries, catalog), gate)


@with_settings
def open_parts(
    root: StrPath | None = None,
    *,
    repo: StrPath = ".",
    fingerprint: str | None = None,
    require_approval: bool = False,
    allow_installs: bool = False,
    sources: Iterable[StrPath] = (),
    embedder: "Embedder | None" = None,
) -> Parts:
    """The parts of the `Library` that the same arguments would give."""
    return assemble(
        locate(root, repo, fingerprint),
        sources,
        embedder,
        require_approval=require_approval,
        allow_installs=allow_installs,
    )
