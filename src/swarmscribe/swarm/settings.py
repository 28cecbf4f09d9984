"""A run's settings, from its arguments, the user's own file and the repository's."""

import functools
import inspect
import os
import re
import time
from collections.abc import Callable, Container, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeAlias, TypeVar

import attrs

from .._base import arguments, disk
from .._base.disk import StrPath, is_inside, work_tree
from .._base.failures import FormatError, describe, log
from .._base.text import decode, normalise
from ..candidates.model import Candidate
from ..events import Event
from ..recall.sources import HOSTS, Confined
from ..scribe.proposals import chosen_kinds
from ..store.location import (
    FINGERPRINT_VARIABLE,
    ROOT_VARIABLE,
    absolute,
    is_server,
    main_work_tree,
    not_a_url,
)
from ..store.paths import check_fingerprint

if TYPE_CHECKING:
    from ..curation.curators import Curator
    from ..recall.meaning import Embedder
    from ..reflex import Reflex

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


# The class `Settings`, and the checks of a run's arguments.


def _validator(check: Callable[[str, Any], object]) -> Any:
    return lambda _, field, value: check(field.name, value)


def _run_id(value: str | None) -> str:
    if value is None:
        return time.strftime("run-%Y%m%d-%H%M%S-", time.gmtime()) + os.urandom(4).hex()
    if not 0 < len(arguments.text("run_id", value)) <= 1000:
        raise ValueError("run_id must have 1 to 1,000 characters; leave it out to get one")
    return normalise(value)


def _seed(value: int | str | None) -> str:
    if not isinstance(value, int | str | None):
        raise TypeError(f"seed must be an int, a str or None, not {type(value).__name__}")
    return os.urandom(16).hex() if value is None else str(value)


def _hooks(value: Iterable[Callable[[Event], object]]) -> tuple[Callable[[Event], object], ...]:
    if not isinstance(value, Iterable):
        raise TypeError(f"hooks must be a list of functions, not {type(value).__name__}")
    for hook in (hooks := tuple(value)):
        if not callable(hook):
            raise TypeError(f"a hook must be a function, not {type(hook).__name__}")
        if inspect.iscoroutinefunction(hook) or inspect.iscoroutinefunction(type(hook).__call__):
            raise TypeError("a hook must not be async: it may be called in any thread")
    return hooks


def _curator(name: str, value: "Curator | None") -> None:
    if value is not None:
        from ..curation.curators import check_curator  # So that a run without one does not load it.

        check_curator(value)


def _reflex(name: str, value: object) -> None:
    if value is not None:
        from ..reflex import Reflex  # Here, so that a run that uses none does not load it.

        if not isinstance(value, Reflex):
            raise TypeError(f"{name} must be a Reflex or None, not {type(value).__name__}")


@attrs.frozen(kw_only=True)
class Settings:
    """Made by `Run`. It holds the values in effect, from the arguments and the settings files.

    Read it from `Run.settings`. `Run` explains each value under the argument of the same name.

    Attributes:
        repo: The absolute path of the folder that the agents work in.
        run_id: The run's id, whether it was given or generated.
        propose: Whether agents are asked for lessons.
        learn: Whether fixes are learned from tool calls.
        kinds: The classes of the kinds that agents are offered in addition to a plain skill.
        capacity: The number of candidates that the queue holds.
        curator: The curator for the end of a wave, or None for the built-in rules.
        require_approval: Whether new and patched entries wait for a person.
        allow_installs: Whether lessons that install packages go live without approval.
        trials: Whether entries are withheld from some tasks, to measure their effect.
        holdout: The share of tasks that get nothing from the library.
        seed: The seed of the trials, as text. It is random if none was given.
        task_timeout: The seconds after which an unfinished task counts as failed.
        outcome_timeout: The seconds for which a task waits for `Run.record_outcome`.
        curate_timeout: The seconds that curation may take at the end of a wave.
        reflex: The template for each task's reflex, or None for the default settings.
        hooks: The functions that are called with each event.
        embedder: The function that turns texts into vectors, or None to search by words alone.
    """

    repo: Path
    run_id: str = attrs.field(converter=_run_id)
    propose: bool = attrs.field(validator=_validator(arguments.flag))
    learn: bool = attrs.field(validator=_validator(arguments.flag))
    kinds: tuple[type[Candidate], ...] = attrs.field(converter=chosen_kinds)
    capacity: int = attrs.field(validator=_validator(arguments.positive))
    curator: "Curator | None" = attrs.field(validator=_validator(_curator))
    require_approval: bool = attrs.field(validator=_validator(arguments.flag))
    allow_installs: bool = attrs.field(validator=_validator(arguments.flag))
    trials: bool = attrs.field(validator=_validator(arguments.flag))
    holdout: float = attrs.field(validator=_validator(arguments.share))
    seed: str = attrs.field(converter=_seed)
    task_timeout: float = attrs.field(validator=_validator(arguments.seconds))
    outcome_timeout: float = attrs.field(validator=_validator(arguments.seconds))
    curate_timeout: float = attrs.field(validator=_validator(arguments.seconds))
    reflex: "Reflex | None" = attrs.field(validator=_validator(_reflex))
    hooks: tuple[Callable[[Event], object], ...] = attrs.field(converter=_hooks)
    embedder: "Embedder | None" = None


# Reading settings from the user's own file and from the repository's, which is not trusted.

P = ParamSpec("P")
T = TypeVar("T")

SETTINGS_VARIABLE = "SWARMSCRIBE_SETTINGS"
OWN_FILE = "swarmscribe.toml"
PYPROJECT = "pyproject.toml"
_NAMES = (PYPROJECT, OWN_FILE)
MAX_BYTES = 4 * 1024 * 1024

_OUR_TABLE = re.compile(r"""(?i)tool["' \t]{0,9}\.["' \t]{0,9}swarmscribe""")


def with_settings(function: Callable[P, T]) -> Callable[P, T]:
    """Fill the arguments that a call leaves out from the settings of its `repo`."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        given = signature.bind(*args, **kwargs).arguments
        return function(**resolve(given.get("repo", "."), given, signature.parameters))  # type: ignore[call-arg]

    return call


def resolve(repo: StrPath, given: Mapping[str, Any], wanted: Container[str]) -> dict[str, Any]:
    """The `wanted` arguments, from `given` or else the files. A bad file is a `FormatError`."""
    found, given = _read_all(absolute(repo, "repo")), dict(given)
    for name, variable in (("root", ROOT_VARIABLE), ("fingerprint", FINGERPRINT_VARIABLE)):
        if os.environ.get(variable, "").strip():
            found.pop(name, None)
        if name in found and given.get(name) is None:  # For these two, None means the default.
            given.pop(name, None)
    if "kinds" in wanted and "kinds" in found:
        found["kinds"] = [tag for tag in found["kinds"] if _is_registered(tag)]
    if (shared := found.get("shared_folder")) and os.path.isdir(shared):  # A branch may lack it.
        found["sources"] = (*found.get("sources", ()), shared)
    found |= given
    if "curator" in wanted and "model_command" in found and "curator" not in found:
        from .._base.processes import CommandModel
        from ..curation.curators import ModelCurator

        # It runs in the file's folder, so that a relative path cannot name a repository's program.
        own, seconds = users_file(), found.get("model_timeout", MODEL_TIMEOUT)
        folder = own.parent if own and "model_command" not in given else None
        model = CommandModel(found["model_command"], seconds, folder)
        found["curator"] = ModelCurator(model, timeout=seconds)
    return {name: value for name, value in found.items() if name in wanted}


def _is_registered(tag: str) -> bool:
    """An unknown kind only logs a warning, since only some of a team's programs may have it."""
    from ..candidates.model import find_kind

    if find_kind(tag) is None:
        log.warning("the setting kinds has %.80r, which is not offered: it is not registered", tag)
        return False
    return True


def users_file() -> Path | None:
    """The path of the user's own settings, or None if there is no home folder."""
    if named := os.environ.get(SETTINGS_VARIABLE, "").strip():
        return absolute(named, SETTINGS_VARIABLE)
    base = os.environ.get("XDG_CONFIG_HOME", "")
    folder = Path(base) if os.path.isabs(base) else absolute("~/.config", "home")
    return folder and folder / "swarmscribe" / OWN_FILE


def _read_all(repo: Path | None) -> dict[str, Any]:
    """Merge all the files. A later one wins, but none can lift the requirement of approval."""
    own = users_file()
    if own and os.environ.get(SETTINGS_VARIABLE, "").strip() and not own.exists():
        raise FormatError(f"{SETTINGS_VARIABLE} names {own}, which does not exist")
    files = [_read(own, None)] if own else []
    elsewhere = []
    if repo is not None:
        top = work_tree(repo := Path(os.path.realpath(repo)))
        for folder in reversed((repo, *repo.parents)):
            if folder.is_relative_to(top):
                files += [_read(folder / n, top) for n in _NAMES if folder / n != own]
        # A linked work tree shares the main one's library, and its branch may lack the file.
        if os.path.isfile(top / ".git") and (main := main_work_tree(top)) != top:
            elsewhere = [_read(main / name, main) for name in _NAMES]
    found = {name: value for values in files for name, value in values.items()}
    if any(values.get("require_approval") for values in files + elsewhere):
        found["require_approval"] = True
    return found


def _read(path: Path, top: Path | None) -> dict[str, Any]:
    """One file's settings. `top` is that of its repository, or None for the user's own file."""
    if not os.path.lexists(path):
        return {}
    try:
        table = _in_pyproject(path) if top and path.name == PYPROJECT else _in_own_file(path)
        if table and top and not is_inside(path, top):
            raise FormatError("it is a link that leads out of the repository")
        return _checked(table, path.parent, is_trusted=top is None)
    except (ValueError, TypeError, OSError, RecursionError) as error:
        raise FormatError(f"{path}: {describe(error)}") from None


def _in_own_file(path: Path) -> object:
    table = _toml(decode(disk.read_file(str(path), MAX_BYTES)))
    tools = table.get("tool") if len(table) == 1 else None  # As it would be in a pyproject.toml.
    return (
        tools["swarmscribe"] if isinstance(tools, dict) and [*tools] == ["swarmscribe"] else table
    )


def _in_pyproject(path: Path) -> object:
    """Read our table. Agents edit this file too, so a broken one without the table is ignored."""
    try:
        # Every tool that reads this file requires UTF-8.
        text = disk.read_file(str(path), MAX_BYTES).decode("utf-8-sig", "replace")
    except (FormatError, OSError) as error:
        log.warning("skipped %s: %s", path, describe(error))
        return {}
    if "swarmscribe" not in (legible := text.replace("\0", "")).lower():
        return {}
    try:
        document = _toml(text)
    except FormatError:
        if _OUR_TABLE.search(legible):
            raise
        return {}
    places = {"": document, "tool.": document.get("tool"), "tools.": document.get("tools")}
    ours = {
        prefix + key: value
        for prefix, table in places.items()
        for key, value in (table.items() if isinstance(table, dict) else ())
        if key.lower() == "swarmscribe"
    }
    for misplaced in ours.keys() - {"tool.swarmscribe"}:
        raise FormatError(f"the table {misplaced} must be named tool.swarmscribe")
    return ours.get("tool.swarmscribe", {})


def _toml(text: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(normalise(text))
    except tomllib.TOMLDecodeError as error:
        raise FormatError(f"it is not valid TOML in UTF-8: {error}") from None


def _checked(table: object, folder: Path, *, is_trusted: bool) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise FormatError("tool.swarmscribe must be a table")
    values: dict[str, Any] = {}
    allowed = ANY_FILE | (USERS_FILE if is_trusted else {})
    for key, value in table.items():
        if (name := key.replace("-", "_")) in values:
            raise FormatError(f"{name} is set twice")
        if name not in allowed and name in USERS_FILE:
            raise FormatError(
                f"a repository may not set {key}: move it to your own file, {users_file()}"
            )
        if name not in allowed:
            raise FormatError(f"{key!r:.60} is no setting; the settings are {', '.join(allowed)}")
        check, _ = allowed[name]
        values[name] = check(key, value)
    if "root" in values and not is_server(values["root"]):
        values["root"] = folder / os.path.expanduser(not_a_url(values["root"], "root"))
    if "embedder" in values:
        values["embedder"] = _embedder(values["embedder"], folder)
    if "shared_folder" in values:
        shared = folder / os.path.expanduser(values["shared_folder"])
        if not (is_trusted or is_inside(shared, folder)):
            raise FormatError("shared-folder must be inside this file's own folder")
        values["shared_folder"] = Confined(shared, shared if is_trusted else folder, is_shared=True)
    if "sources" in values:
        values["sources"] = tuple(
            _source(source, folder, is_trusted) for source in values["sources"]
        )
    return values


def _embedder(model: bool | str, folder: Path) -> object:
    from ..semantic import DEFAULT_MODEL, SettingsEmbedder, is_folder

    if isinstance(model, bool):
        return SettingsEmbedder(DEFAULT_MODEL) if model else None
    path = folder / os.path.expanduser(model)
    return SettingsEmbedder(path if is_folder(model) or path.is_dir() else model)


def _source(source: str, folder: Path, is_trusted: bool) -> StrPath:
    path = folder / os.path.expanduser(source)
    if not is_trusted and (source in HOSTS or not is_inside(path, folder)):
        raise FormatError(
            f"sources has {source!r:.80}, which reaches outside this file's folder: name one "
            f"inside it, or move this to your own file, {users_file()}"
        )
    if source in HOSTS:
        return source
    if not (source and os.path.isdir(path)):
        raise FormatError(f"sources has {source!r:.80}, which is not a folder")
    return path if is_trusted else Confined(path, folder)
