"""Reads `.opencode/comprehension.config.json`, with a default for each key that it lacks."""

import difflib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import attrs

from .._base.converter import converter
from .._base.disk import StrPath, json_object, read_text, work_tree
from .._base.failures import FormatError, describe
from .._base.reporting import log

C = TypeVar("C")

FILE = ".opencode/comprehension.config.json"

_MAX_BYTES = 1024 * 1024
_MODES = ("adaptive", "light", "deep")


def _key(default: C, wanted: str, accepts: Callable[[C], bool]) -> C:
    """A key that takes only some values of its type. `wanted` says which, for a warning."""
    return attrs.field(
        default=default, metadata={"problem": f"must be {wanted}", "accepts": accepts}
    )


def _count(default: int, least: int, most: int) -> int:
    return _key(default, f"a whole number from {least} to {most:,}", lambda n: least <= n <= most)


def _tier(default: str) -> str:
    return _key(default, "a name", bool)


class _Section:
    """A group of keys. Each is an attribute, under its name in the file and in snake case."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        return object.__getattribute__(self, _camel(name))


@attrs.frozen(kw_only=True)
class Light(_Section):
    questions: int = _count(2, 1, 12)
    modelTier: str = _tier("TIER_FAST")


@attrs.frozen(kw_only=True)
class Deep(_Section):
    questions: int = _count(4, 1, 12)
    modelTier: str = _tier("TIER_FAST")
    escalationTier: str = _tier("TIER_REVIEW")


@attrs.frozen(kw_only=True)
class Context(_Section):
    maxDiffLines: int = _count(300, 1, 1_000_000)
    unifiedContextLines: int = _count(3, 0, 1000)
    maxRelatedSymbols: int = _count(3, 0, 1000)


@attrs.frozen(kw_only=True)
class Retries(_Section):
    maxRetries: int = _count(1, 0, 1)
    escalateOnAmbiguity: bool = True


@attrs.frozen(kw_only=True)
class Switch:
    enabled: bool


@attrs.frozen(kw_only=True)
class Config:
    """The configuration of the comprehension gate, as `load_config` reads it.

    The attributes follow the keys of the file, as in `config.light.questions`. A nested key can
    also be read in snake case, as in `config.context.max_diff_lines`. The Configuration section of
    the page "Comprehension gate" explains each key.

    Attributes:
        enabled: Whether the gate runs.
        mode: How the level of a change is chosen.
        light: The keys `questions` and `modelTier`, for the level `Level.LIGHT`.
        deep: The keys `questions`, `modelTier` and `escalationTier`, for the level `Level.DEEP`.
        context: The keys `maxDiffLines`, `unifiedContextLines` and `maxRelatedSymbols`, which limit
            the size of a `Slice`.
        evaluation: The keys `maxRetries` and `escalateOnAmbiguity`, for answers that do not pass.
        recall: The key `enabled`, for `begin_recall`.
        research: The key `enabled`, for research mode.
        warnings: One line for each problem that `load_config` found. Each was also logged.
    """

    enabled: bool = True
    mode: str = _key("adaptive", "adaptive, light or deep", lambda mode: mode in _MODES)
    light: Light = Light()
    deep: Deep = Deep()
    context: Context = Context()
    evaluation: Retries = Retries()
    recall: Switch = Switch(enabled=True)
    research: Switch = Switch(enabled=False)
    warnings: tuple[str, ...] = attrs.field(default=(), eq=False)


def load_config(repo: StrPath = ".") -> Config:
    """Read a repository's `.opencode/comprehension.config.json`. It never raises.

    Args:
        repo: The folder in which to look for the file. If it is not there, the top of that folder's
            work tree is tried.

    Returns:
        The configuration. Whatever is absent or invalid has its default, and `Config.warnings`
        reports a missing file and each invalid or misspelt entry.
    """
    warnings: list[str] = []
    given: dict[str, Any] = {}
    try:
        if not (path := Path(repo, FILE)).exists():
            path = work_tree(Path(repo).absolute()) / FILE
        if not (text := read_text(path, _MAX_BYTES)).strip():
            raise FormatError(f"{FILE} is empty")
        given = json_object(text, FILE)
    except FileNotFoundError:
        warnings.append(f"there is no {FILE}; using the defaults")
    except (OSError, ValueError) as error:
        warnings.append(f"{describe(error)}; using the defaults")
    # opencode-orchestrator-kit keeps the gate's own keys one level down.
    if isinstance(nested := given.get("comprehension", {}), dict):
        given |= nested
    else:
        warnings.append(f"{FILE}: comprehension must be an object; using its defaults")
    config: Config = _over(Config(), given, "", warnings)
    for warning in warnings:
        log.warning("%s", warning)
    return attrs.evolve(config, warnings=tuple(warnings))


def _over(defaults: Any, given: dict[str, Any], prefix: str, warnings: list[str]) -> Any:
    """A section with the given keys in it. Each is read alone, so a bad one spoils no other."""
    values = {_camel(key.strip()).casefold(): value for key, value in given.items()}
    fields = {field.name.casefold(): field for field in attrs.fields(type(defaults))}
    strangers = values.keys() - fields.keys()
    fields.pop("warnings", None)
    changes = {}
    for name, field in fields.items():
        key = prefix + field.name
        if name not in values:
            # Other tools keep keys of their own here, so only a likely misspelling is reported.
            for near in difflib.get_close_matches(name, strangers, 1, cutoff=0.8):
                warnings.append(
                    f"{FILE}: {prefix + near!r} is ignored; if it means {key}, write that"
                )
        elif attrs.has(field.type) and isinstance(values[name], dict):
            section = getattr(defaults, field.name)
            changes[field.name] = _over(section, values[name], f"{key}.", warnings)
        else:
            try:
                changes[field.name] = _value(values[name], field)
            except (TypeError, ValueError) as error:
                problem = field.metadata.get("problem", error)
                warnings.append(f"{FILE}: {key} {problem}; using its default")
    return attrs.evolve(defaults, **changes)


def _value(given: object, field: Any) -> object:
    if isinstance(given, float) and given.is_integer():
        given = int(given)
    elif isinstance(given, str):
        given = given.strip().lower() if field.name == "mode" else given.strip()
    value = converter.structure(given, field.type)
    if field.metadata and not field.metadata["accepts"](value):
        raise ValueError(field.metadata["problem"])
    return value


def _camel(name: str) -> str:
    return re.sub("(?<=[a-z])_([a-z])", lambda match: match[1].upper(), name)
