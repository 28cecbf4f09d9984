"""The front of a package, whose public names load on first use."""

import sys
from collections.abc import Callable


def attach(package: str, file: str) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`, for the names that its `__init__.pyi` lists.

    Even that list is read only when a name is wanted, since the hook seldom wants one.
    """

    def loaded() -> object:
        import lazy_loader  # type: ignore[import-untyped]

        module, names = sys.modules[package], ("__getattr__", "__dir__", "__all__")
        vars(module).update(zip(names, lazy_loader.attach_stub(package, file), strict=True))
        return module

    return lambda name: getattr(loaded(), name), lambda: dir(loaded())
