"""The public API, found by importing it."""

import functools
import importlib
import inspect
import pkgutil

import swarmscribe
import swarmscribe.integrations


def public_modules():
    names = [
        found.name
        for package in (swarmscribe, swarmscribe.integrations)
        for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
        if "._" not in found.name
    ]
    modules = [swarmscribe, *map(importlib.import_module, names)]
    return [module for module in modules if hasattr(module, "__all__")]


@functools.cache
def public_names():
    """Each exported class and function by its full name."""
    return {
        f"{module.__name__}.{name}": value
        for module in public_modules()
        for name in module.__all__
        if callable(value := getattr(module, name))
    }


def is_ours(value):
    return getattr(value, "__module__", "").startswith("swarmscribe")


def public_members(cls):
    """Its methods and properties, apart from those that implement another library's class."""
    foreign = [base for base in cls.__mro__[1:] if not is_ours(base) and base is not object]
    for name in dir(cls):
        is_public = not name.startswith("_") or name == "__call__"
        if is_public and not any(name in vars(base) for base in foreign):
            member = inspect.getattr_static(cls, name)
            member = getattr(member, "__func__", member)
            if isinstance(member, property) or inspect.isfunction(member):
                yield name, member
