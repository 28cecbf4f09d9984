"""Reading settings from the user's own file and from the repository's, which is not trusted."""

import functools
import inspect
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from .._base import arguments, disk
from .._base.failures import FormatError, describe, log
from .._base.files import StrPath, is_inside, work_tree
from .._base.text import decode, normalise
from ..recall.sources import HOSTS, Confined
from ..store.fingerprint import FINGERPRINT_VARIABLE
from ..store.location import ROOT_VARIABLE, absolute, is_server, not_a_url
from ..store.paths import check_fingerprint

P = ParamSpec("P")
T = TypeVar("T")

SETTINGS_VARIABLE = "SWARMSCRIBE_SETTINGS"
OWN_FILE = "swarmscribe.toml"
PYPROJECT = "pyproject.toml"
MAX_BYTES = 4 * 1024 * 1024
MODEL_TIMEOUT = 60.0

# A key or a table of this name, as opposed to a dependency in a list.
_OUR_TABLE = re.compile(rb"""(?:tool["'\s]{0,9}\.|[\n{,])["'\s]{0,9}swarmscribe["' \t]{0,9}[].=]""")


def _texts(name: str, value: object) -> tuple[str, ...]:
    items = [value] if isinstance(value, str) else value
    if not (isinstance(items, list) and all(isinstance(item, str) for item in items)):
        raise TypeError(f"{name} must be a list of strings")
    return tuple(items)


def _filled(name: str, value: str) -> str:
    if not arguments.text(name, value).strip():
        raise ValueError(f"{name} must not be empty")
    return value


_ANY_FILE: dict[str, Callable[[str, Any], object]] = {
    **dict.fromkeys(("require_approval", "propose", "trials"), arguments.flag),
    **dict.fromkeys(("kinds", "sources"), _texts),
    "capacity": arguments.positive,
    **dict.fromkeys(("task_timeout", "outcome_timeout", "curate_timeout"), arguments.seconds),
}
_USERS_FILE: dict[str, Callable[[str, Any], object]] = {
    "root": _filled,
    "fingerprint": lambda name, value: check_fingerprint(value, name),
    "model_command": _filled,
    "model_timeout": arguments.seconds,
}


def with_settings(function: Callable[P, T]) -> Callable[P, T]:
    """Fill the arguments that a call leaves out from the settings of its `repo`."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        given = signature.bind(*args, **kwargs).arguments
        found = resolve(
            given.get("repo", "."), given, with_curator="curator" in signature.parameters
        )
        wanted = {name: value for name, value in found.items() if name in signature.parameters}
        return function(**wanted)  # type: ignore[call-arg]

    return call


def resolve(repo: StrPath, given: Mapping[str, Any], *, with_curator: bool) -> dict[str, Any]:
    """The files' settings, with `given` over them. Raises `FormatError` on a wrong one."""
    found = _read_all(absolute(repo, "repo"))
    given = dict(given)
    for name, variable in (("root", ROOT_VARIABLE), ("fingerprint", FINGERPRINT_VARIABLE)):
        if os.environ.get(variable, "").strip():
            found.pop(name, None)
        if name in found and given.get(name) is None:  # For these two, None means the default.
            given.pop(name, None)
    found |= given
    if with_curator and "model_command" in found and "curator" not in found:
        from .._base.model import CommandModel
        from ..curation.model_curator import ModelCurator

        seconds = found.get("model_timeout", MODEL_TIMEOUT)
        model = CommandModel(found["model_command"], seconds)
        found["curator"] = ModelCurator(model, timeout=seconds)
    return found


def users_file() -> Path | None:
    """None if there is no home folder."""
    if named := os.environ.get(SETTINGS_VARIABLE, "").strip():
        return absolute(named, SETTINGS_VARIABLE)
    base = os.environ.get("XDG_CONFIG_HOME", "")
    folder = Path(base) if os.path.isabs(base) else absolute("~/.config", "home")
    return folder and folder / "swarmscribe" / OWN_FILE


def _read_all(repo: Path | None) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for path, top in _files(repo):
        try:
            values = _checked(_table(path, top), path.parent, top) if os.path.lexists(path) else {}
        except (ValueError, TypeError, OSError, RecursionError) as error:
            raise FormatError(f"{path}: {describe(error)}") from None
        if found.get("require_approval"):
            values.pop("require_approval", None)  # No file lifts what another requires.
        found |= values
    return found


def _files(repo: Path | None) -> Iterator[tuple[Path, Path | None]]:
    """Each file and the top of its repository, if any. A later file wins over an earlier one."""
    if own := users_file():
        if os.environ.get(SETTINGS_VARIABLE, "").strip() and not own.exists():
            raise FormatError(f"{SETTINGS_VARIABLE} names {own}, which does not exist")
        yield own, None
    if repo is not None:
        top = work_tree(repo)
        for folder in reversed((repo, *repo.parents)):
            if folder.is_relative_to(top):
                yield from (
                    (folder / name, top) for name in (PYPROJECT, OWN_FILE) if folder / name != own
                )


def _table(path: Path, top: Path | None) -> object:
    if path.name == PYPROJECT and top is not None:
        try:
            data = disk.read_file(str(path), MAX_BYTES)
        except (FormatError, OSError) as error:
            log.warning("skipped %s: %s", path, describe(error))
            return {}
        # Agents edit this file too, and one that says nothing to us may be as broken as it likes.
        if not _OUR_TABLE.search(data.replace(b"\0", b"")):
            return {}
        text = data.decode("utf-8-sig", "replace")  # Every tool that reads it requires UTF-8.
    else:
        text = decode(disk.read_file(str(path), MAX_BYTES))
    if top is not None and not is_inside(path, top):
        raise FormatError("it is a link that leads out of the repository")
    import tomllib

    try:
        table = tomllib.loads(normalise(text))
    except tomllib.TOMLDecodeError as error:
        raise FormatError(f"it is not valid TOML in UTF-8: {error}") from None
    if path.name == PYPROJECT or table.keys() == {"tool"}:
        tools = table.get("tool")
        return tools.get("swarmscribe", {}) if isinstance(tools, dict) else {}
    return table


def _checked(table: object, folder: Path, top: Path | None) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise FormatError("tool.swarmscribe must be a table")
    values: dict[str, Any] = {}
    checks = _ANY_FILE | (_USERS_FILE if top is None else {})
    for key, value in table.items():
        if (name := key.replace("-", "_")) in values:
            raise FormatError(f"{name} is set twice")
        if name not in checks and name in _USERS_FILE:
            raise FormatError(
                f"a repository may not set {key}: move it to your own file, {users_file()}"
            )
        if name not in checks:
            raise FormatError(f"{key!r:.60} is no setting; the settings are {', '.join(checks)}")
        values[name] = checks[name](key, value)
    if "root" in values and not is_server(values["root"]):
        values["root"] = folder / os.path.expanduser(not_a_url(values["root"], "root"))
    if "sources" in values:
        values["sources"] = tuple(_source(source, folder, top) for source in values["sources"])
    return values


def _source(source: str, folder: Path, top: Path | None) -> StrPath:
    path = folder / os.path.expanduser(source)
    if top is not None and (source in HOSTS or not is_inside(path, top)):
        raise FormatError(
            f"sources has {source!r:.80}, which reaches outside the repository: name a folder "
            f"inside it, or move this to your own file, {users_file()}"
        )
    if source in HOSTS:
        return source
    if not (source and os.path.isdir(path)):
        raise FormatError(f"sources has {source!r:.80}, which is not a folder")
    return path if top is None else Confined(path)
