"""The parts that all users of one library share: where its data is, the store and the index."""

from collections.abc import Iterable

import attrs

from .._base.files import StrPath, work_tree
from ..recall.catalog import Catalog
from ..recall.reading import Reader
from ..recall.sources import folders
from ..store import open_store
from ..store.interface import Store
from ..store.location import Location, locate
from .settings_files import with_settings


@attrs.frozen
class Parts:
    location: Location
    store: Store
    catalog: Catalog
    reader: Reader


def assemble(location: Location, sources: Iterable[StrPath]) -> Parts:
    """Build the parts, which touches no storage."""
    store = open_store(location)
    entries = store.shelves()
    catalog = Catalog(entries, location, folders(sources, work_tree(location.repo)))
    return Parts(location, store, catalog, Reader(entries, catalog))


@with_settings
def open_parts(
    root: StrPath | None = None,
    *,
    repo: StrPath = ".",
    fingerprint: str | None = None,
    sources: Iterable[StrPath] = (),
) -> Parts:
    """The parts of the `Library` that the same arguments would give."""
    return assemble(locate(root, repo, fingerprint), sources)
