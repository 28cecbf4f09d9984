"""The keys that a settings file may have. The manual's table of them is generated from here."""

from collections.abc import Callable
from typing import Any, TypeAlias

from .._base import arguments
from ..store.paths import check_fingerprint

Keys: TypeAlias = dict[str, tuple[Callable[[str, Any], object], str]]
"""For each key, the function that checks its value, and what it means."""

MODEL_TIMEOUT = 60.0


def _texts(name: str, value: object) -> tuple[str, ...]:
    items = [value] if isinstance(value, str) else value
    if not (isinstance(items, list) and all(isinstance(item, str) for item in items)):
        raise TypeError(f"{name} must be a list of strings")
    return tuple(items)


def _flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be true or false, without quotes")
    return value


def _filled(name: str, value: str) -> str:
    if not arguments.text(name, value).strip():
        raise ValueError(f"{name} must not be empty")
    return value


def _model(name: str, value: object) -> object:
    if not isinstance(value, bool | str):
        raise TypeError(f"{name} must be true, false, or a model's name or folder in quotes")
    if isinstance(value, str) and value.strip().lower() in ("true", "false"):
        _flag(name, value)
    return value if isinstance(value, bool) else _filled(name, value)


ANY_FILE: Keys = {
    "require_approval": (_flag, "Whether new entries wait for a person's approval."),
    "propose": (_flag, "Whether agents are asked for lessons."),
    "trials": (_flag, "Whether entries are withheld from some tasks, to measure if they help."),
    "kinds": (_texts, "The tags of the kinds that agents are offered, besides a plain skill."),
    "sources": (_texts, "Other agents' skill folders to search too."),
    "shared_folder": (
        _filled,
        "The folder that a team shares through git. `swarmscribe sync` uses it, and agents are "
        "briefed from it.",
    ),
    "capacity": (arguments.positive, "How many candidates the queue holds."),
    "holdout": (arguments.share, "The share of tasks that get nothing from the library."),
    "task_timeout": (arguments.seconds, "Seconds after which an unfinished task has failed."),
    "outcome_timeout": (
        arguments.seconds,
        "Seconds for which a finished task waits for its outcome to be reported.",
    ),
    "curate_timeout": (arguments.seconds, "Seconds that curation may take at the end of a wave."),
}
USERS_FILE: Keys = {
    "root": (_filled, "The folder or PostgreSQL URL that holds the libraries."),
    "learn": (_flag, "Whether tasks learn fixes from their commands."),
    "allow_installs": (
        _flag,
        "Whether lessons that install packages or change `PATH` go live without approval.",
    ),
    "fingerprint": (
        lambda name, value: check_fingerprint(value, name),
        "The library's name in the root, in place of the one that the repository gives.",
    ),
    "model_command": (
        _filled,
        "A program that curates, by answering a prompt on standard input. It runs in the settings "
        "file's folder, and is the default `curator` of `Run`, `Library` and the commands.",
    ),
    "model_timeout": (arguments.seconds, "Seconds that this program may take for a reply."),
    "embedder": (
        _model,
        "`true`, or a model's name or folder, to search by meaning too. It is the default "
        "`embedder` of `Run`, `Library` and the commands.",
    ),
}
"""A cloned repository is not trusted with these, so only the user's own file may set them."""
