"""A run's settings, from its arguments, the user's own file and the repository's."""

import functools
import inspect
import os
import time
import tomllib
from collections.abc import Callable, Container, Iterable, Mapping
from enum import Enum, auto
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import attrs

from .._base import arguments, disk
from .._base.converter import converter
from .._base.disk import StrPath, is_inside, work_tree
from .._base.failures import FormatError, describe
from .._base.processes import CommandModel
from .._base.reporting import absorb, log
from .._base.text import decode, lazy, normalise
from ..candidates.model import Candidate, find_kind
from ..curation.curators import Curator, ModelCurator, check_curator
from ..events import Event
from ..recall.catalog import Catalog
from ..recall.meaning import Embedder, Meaning
from ..recall.sources import HOSTS, Confined, folders
from ..reflex import Reflex
from ..scribe.proposals import chosen_kinds
from ..semantic import DEFAULT_MODEL, SettingsEmbedder, is_folder
from ..store import paths
from ..store.interface import Store
from ..store.location import (
    FINGERPRINT_VARIABLE,
    ROOT_VARIABLE,
    Location,
    absolute,
    is_server,
    main_work_tree,
    not_a_url,
)
from ..store.paths import check_fingerprint

P = ParamSpec("P")
T = TypeVar("T")

SETTINGS_VARIABLE = "SWARMSCRIBE_SETTINGS"
OWN_FILE = "swarmscribe.toml"
PYPROJECT = "pyproject.toml"
MAX_BYTES = 4 * 1024 * 1024
MODEL_TIMEOUT = 60.0

_NAMES = (PYPROJECT, OWN_FILE)
_OUR_TABLE = lazy(r"""(?i)tool["' \t]{0,9}\.["' \t]{0,9}swarmscribe""")


class SetBy(Enum):
    """Which settings files may have a key."""

    ANY_FILE = auto()
    USERS_FILE = auto()
    """A cloned repository is not trusted with the key, so only the user's own file may set it."""


def _setting(check: Callable[[str, Any], object], by: SetBy | None = None, means: str = "") -> Any:
    """Declare a setting, with the check of its value and the files that may set it.

    The manual describes a key with `means`, or else with the first sentence on `Run`'s argument.
    """
    return attrs.field(
        validator=lambda _, field, value: check(field.name, value),
        metadata={"check": check, "by": by, "means": means},
    )


def _any(name: str, value: object) -> None:
    """Accept any value of the field's type."""


def _filled(name: str, value: str) -> None:
    if not value.strip():
        raise ValueError(f"{name} must not be empty")


def _model(name: str, value: object) -> None:
    if not isinstance(value, bool | str):
        raise TypeError(f"{name} must be true, false, or a model's name or folder in quotes")
    if isinstance(value, str):
        _filled(name, value)
        if value.strip().lower() in ("true", "false"):
            raise TypeError(f"{name} must be true or false, without quotes")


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


def _reflex(name: str, value: object) -> None:
    if not isinstance(value, Reflex | None):
        raise TypeError(f"{name} must be a Reflex or None, not {type(value).__name__}")


@attrs.frozen(kw_only=True)
class Settings:
    """Made by `Run`. It holds the values in effect, from the arguments and the settings files.

    Read it from `Run.settings`. Each attribute is the argument of `Run` with the same name, which
    explains it. `repo` is an absolute path, `kinds` holds classes, and `seed` is text. If `run_id`
    or `seed` was left out, the attribute has the one that was made.
    """

    repo: Path
    run_id: str = attrs.field(converter=_run_id)
    propose: bool = _setting(arguments.flag, SetBy.ANY_FILE)
    learn: bool = _setting(arguments.flag, SetBy.USERS_FILE)
    standing_notes: bool = _setting(arguments.flag, SetBy.ANY_FILE)
    kinds: tuple[type[Candidate], ...] = attrs.field(converter=chosen_kinds)
    capacity: int = _setting(arguments.positive, SetBy.ANY_FILE)
    curator: Curator | None = _setting(lambda _, value: check_curator(value))
    require_approval: bool = _setting(arguments.flag, SetBy.ANY_FILE)
    allow_installs: bool = _setting(arguments.flag, SetBy.USERS_FILE)
    trials: bool = _setting(arguments.flag, SetBy.ANY_FILE)
    holdout: float = _setting(arguments.share, SetBy.ANY_FILE)
    seed: str = attrs.field(converter=_seed)
    task_timeout: float = _setting(arguments.seconds, SetBy.ANY_FILE)
    outcome_timeout: float = _setting(arguments.seconds, SetBy.ANY_FILE)
    curate_timeout: float = _setting(arguments.seconds, SetBy.ANY_FILE)
    reflex: Reflex | None = _setting(_reflex)
    hooks: tuple[Callable[[Event], object], ...] = attrs.field(converter=_hooks)
    embedder: Embedder | None = None


@attrs.frozen(kw_only=True)
class _OtherKeys:
    """The keys of a settings file that `Settings` lacks, or has in another form."""

    kinds: list[str] = _setting(
        _any,
        SetBy.ANY_FILE,
        "The tags of further kinds that agents are offered.",
    )
    sources: list[str] = _setting(_any, SetBy.ANY_FILE)
    shared_folder: str = _setting(
        _filled,
        SetBy.ANY_FILE,
        "The team's folder in git, for `swarmscribe sync` and for briefings.",
    )
    root: str = _setting(_filled, SetBy.USERS_FILE)
    fingerprint: str = _setting(lambda key, value: check_fingerprint(value, key), SetBy.USERS_FILE)
    model_command: str = _setting(
        _filled,
        SetBy.USERS_FILE,
        "The default `curator`: a program that answers a prompt on standard input. It runs in the "
        "settings file's folder.",
    )
    model_timeout: float = _setting(
        arguments.seconds, SetBy.USERS_FILE, "The seconds for its reply."
    )
    embedder: Any = _setting(
        _model,
        SetBy.USERS_FILE,
        "`true`, or a model's name or folder, to search by meaning too.",
    )


KEYS = {
    field.name: field
    for field in (*attrs.fields(Settings), *attrs.fields(_OtherKeys))
    if field.metadata.get("by")
}
"""The keys that a settings file may have. The manual's table of them is generated from here."""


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
        # It runs in the file's folder, so that a relative path cannot name a repository's program.
        own, seconds = users_file(), found.get("model_timeout", MODEL_TIMEOUT)
        folder = own.parent if own and "model_command" not in given else None
        model = CommandModel(found["model_command"], seconds, folder)
        found["curator"] = ModelCurator(model, timeout=seconds)
    return {name: value for name, value in found.items() if name in wanted}


def new_catalog(
    store: Store,
    location: Location,
    sources: Iterable[StrPath],
    embedder: Embedder | None,
    require_approval: bool,
    allow_installs: bool,
    report: Callable[[Exception, str], object] = absorb,
) -> Catalog:
    """Build the catalog that these settings ask for. `report` is told if the embedder fails."""
    vectors = location.root and paths.vector_cache(location.root, location.fingerprint)
    meaning = None if embedder is None else Meaning(embedder, vectors, report)
    entries, top = store.shelves(), work_tree(location.repo)
    if not (places := folders(sources, top)):
        return Catalog(entries, location, (), meaning)
    from ..exchange.sharing import Gatekeeper  # It loads sync, which would slow the hook's start.

    gate = Gatekeeper(entries, top, require_approval, allow_installs)
    return Catalog(entries, location, places, meaning, gate)


def _is_registered(tag: str) -> bool:
    """An unknown kind only logs a warning, since only some of a team's programs may have it."""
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
    try:
        return tomllib.loads(normalise(text))
    except tomllib.TOMLDecodeError as error:
        raise FormatError(f"it is not valid TOML in UTF-8: {error}") from None


def _checked(table: object, folder: Path, *, is_trusted: bool) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise FormatError("tool.swarmscribe must be a table")
    values: dict[str, Any] = {}
    allowed = [n for n, key in KEYS.items() if is_trusted or key.metadata["by"] is SetBy.ANY_FILE]
    for key, value in table.items():
        if (name := key.replace("-", "_")) in values:
            raise FormatError(f"{name} is set twice")
        if name not in allowed and name in KEYS:
            raise FormatError(
                f"a repository may not set {key}: move it to your own file, {users_file()}"
            )
        if name not in allowed:
            raise FormatError(f"{key!r:.60} is no setting; the settings are {', '.join(allowed)}")
        values[name] = _value(key, value, KEYS[name])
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


def _value(key: str, written: object, field: Any) -> object:
    """Check the value that a file gives for a key, and return it as the field's type."""
    check = field.metadata["check"]
    is_text, is_list = isinstance(written, str), field.type == list[str]
    if field.type in (int, float):  # Its check has the better message, which names the unit.
        check(key, written)
    try:
        value = converter.structure([written] if is_text and is_list else written, field.type)
    except (TypeError, ExceptionGroup) as error:
        problem = "must be a list of strings" if is_list else error
        raise FormatError(f"{key} {problem}{', without quotes' * is_text}") from None
    except OverflowError:
        raise FormatError(f"{key} must be a smaller number") from None
    check(key, value)
    return value


def _embedder(model: bool | str, folder: Path) -> object:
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
