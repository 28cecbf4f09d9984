"""Telling which recorded sessions ran in one repository."""

import os
from functools import cache
from pathlib import Path, PureWindowsPath

from .._base.disk import is_inside, work_tree
from .._base.git import normalise_url
from ..store.location import identify, main_work_tree
from ..traces.stores import Origin


class Checkouts:
    """The clones and work trees that share a library with the work tree `top`."""

    def __init__(self, top: Path) -> None:
        self._top = top
        self._identify, self._main = cache(identify), cache(main_work_tree)

    def tree_of(self, folder: str) -> Path | None:
        """The top of the checkout that a folder is in, even if the folder has been deleted."""
        if "\0" in folder or not os.path.isabs(folder):
            return None
        tree = work_tree(Path(folder))
        if os.path.lexists(tree / ".git"):
            return tree if self._identify(tree) == self._identify(self._top) else None
        return self._top if is_inside(folder, self._top) else None

    def has(self, origin: Origin) -> bool:
        """Whether a session ran in one of them, here or on another machine."""
        if any(map(self.tree_of, origin.folders)):
            return True
        if origin.remote:
            return normalise_url(origin.remote) == self._identify(self._top)
        # Of a checkout on another machine, nothing but its name is known.
        return any(
            self._main(self._top).name in PureWindowsPath(folder).parts and _is_elsewhere(folder)
            for folder in origin.folders
        )


def _is_elsewhere(folder: str) -> bool:
    """Whether this machine lacks even the start of a path, such as `/home/ann`."""
    return not (os.path.isabs(folder) and os.path.exists(Path(*Path(folder).parts[:3])))
