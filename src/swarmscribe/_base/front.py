"""Loading on first use: a package's public names, and imports that the hook seldom needs."""

import sys
from collections.abc import Callable
from typing import Any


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


def import_later(namespace: dict[str, Any], module: str, *names: str) -> None:
    """Like `from module import names`, but each name is imported when it is first used.

    Until then it may be called, searched with `in`, or asked for an attribute, and nothing else.
    """
    namespace.update({name: _Later(namespace, module, name) for name in names})


class _Later:
    def __init__(self, namespace: dict[str, Any], module: str, name: str) -> None:
        self._source = namespace, module, name

    def _imported(self) -> Any:
        namespace, module, name = self._source
        level = len(module) - len(module.lstrip("."))
        value = getattr(__import__(module[level:], namespace, None, [name], level), name)
        namespace[name] = value
        return value

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # `typing` probes whatever stands in an annotation.
            raise AttributeError(name)
        return getattr(self._imported(), name)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._imported()(*arguments, **keywords)

    def __contains__(self, item: object) -> bool:
        return item in self._imported()
