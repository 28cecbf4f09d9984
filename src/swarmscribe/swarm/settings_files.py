"""Reading settings from the user's own file and from the repository's, which is not trusted."""

import functools
import inspect
import os
import re
from collections.abc import Callable, Container, Mapping
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from .._base import disk
from .._base.failures import FormatError, describe, log
from .._base.files import StrPath, is_inside, work_tree
from .._base.text import decode, normalise
from ..recall.sources import HOSTS, Confined
from ..store.fingerprint import FINGERPRINT_VARIABLE, main_work_tree
from ..store.location import ROOT_VARIABLE, absolute, is_server, not_a_url
from .settings_keys import ANY_FILE, MODEL_TIMEOUT, USERS_FILE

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
        from .._base.model import CommandModel
        from ..curation.model_curator import ModelCurator

        # It runs in the file's folder, so that a relative path cannot name a repository's program.
        own, seconds = users_file(), found.get("model_timeout", MODEL_TIMEOUT)
        folder = own.parent if own and "model_command" not in given else None
        model = CommandModel(found["model_command"], seconds, folder)
        found["curator"] = ModelCurator(model, timeout=seconds)
    return {name: value for name, value in found.items() if name in wanted}


def _is_registered(tag: str) -> bool:
    """An unknown kind only logs a warning, since only some of a team's programs may have it."""
    from ..candidates.registry import find_kind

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
    from .._base.embedding import DEFAULT_MODEL, SettingsEmbedder, is_folder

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
