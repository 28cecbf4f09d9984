"""Reads `.opencode/comprehension.config.json`, with a default for each key that it lacks."""

import difflib
import re
from collections.abc import Container
from pathlib import Path
from typing import Any, TypeVar

import attrs

from .._base.disk import StrPath, json_object, read_text, work_tree
from .._base.failures import FormatError, describe, log

C = TypeVar("C")

FILE = ".opencode/comprehension.config.json"

_MAX_BYTES = 1024 * 1024


def _among(default: C, allowed: Container[C], words: str) -> C:
    return attrs.field(default=default, metadata={"allowed": allowed, "words": words})


def _count(default: int, least: int, most: int) -> int:
    return _among(default, range(least, most + 1), f"a whole number from {least} to {most:,}")


class _Section:
    """A group of keys. Each is an attribute, under its name in the file and in snake case."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        return object.__getattribute__(self, _camel(name))


@attrs.frozen(kw_only=True)
class Light(_Section):
    questions: int = _count(2, 1, 12)
    modelTier: str = "TIER_FAST"


@attrs.frozen(kw_only=True)
class Deep(_Section):
    questions: int = _count(4, 1, 12)
    modelTier: str = "TIER_FAST"
    escalationTier: str = "TIER_REVIEW"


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
    mode: str = _among("adaptive", ("adaptive", "light", "deep"), "adaptive, light or deep")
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
    values = {_camel(key.strip()).casefold(): value for key, value in given.items()}
    changes = {}
    strangers = values.keys() - {name.casefold() for name in attrs.fields_dict(type(defaults))}
    for field in attrs.fields(type(defaults)):
        if field.name == "warnings":
            continue
        if field.name.casefold() not in values:
            # Other tools keep keys of their own here, so only a likely misspelling is reported.
            for key in difflib.get_close_matches(field.name.casefold(), strangers, 1, cutoff=0.8):
                warnings.append(
                    f"{FILE}: {prefix + key!r} is ignored; if it means {prefix}{field.name}, "
                    "write that"
                )
            continue
        default, value = getattr(defaults, field.name), values[field.name.casefold()]
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        elif isinstance(value, str):
            value = value.strip().lower() if field.metadata else value.strip()
        if attrs.has(type(default)) and isinstance(value, dict):
            changes[field.name] = _over(default, value, f"{prefix}{field.name}.", warnings)
        elif (
            type(value) is type(default)
            and value != ""
            and value in field.metadata.get("allowed", [value])
        ):
            changes[field.name] = value
        else:
            kinds = {bool: "true or false", str: "a name"}
            wanted = field.metadata.get("words") or kinds.get(type(default), "an object")
            warnings.append(f"{FILE}: {prefix}{field.name} must be {wanted}; using its default")
    return attrs.evolve(defaults, **changes)


def _camel(name: str) -> str:
    return re.sub("(?<=[a-z])_([a-z])", lambda match: match[1].upper(), name)
