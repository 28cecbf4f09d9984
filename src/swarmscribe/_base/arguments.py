"""Checks of the arguments that several calls share."""

from collections.abc import Iterable
from typing import Any, SupportsFloat


def flag(name: str, value: bool) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be True or False, not {type(value).__name__}")
    return value


def count(name: str, value: int) -> int:
    if not isinstance(value, int) or isinstance(value, bool):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    if value < 0:
        raise ValueError(f"{name} must not be negative")
    return value


def positive(name: str, value: int) -> int:
    if isinstance(value, int) and not isinstance(value, bool) and value < 1:
        raise ValueError(f"{name} must be at least 1, not {value}")
    return count(name, value)


def seconds(name: str, value: float) -> float:
    if not isinstance(value, int | float) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number of seconds, not {type(value).__name__}")
    if not value > 0:
        raise ValueError(f"{name} must be more than 0 seconds")
    return value


def share(name: str, value: float) -> float:
    if not isinstance(value, int | float) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must be a share from 0 to 1, such as 0.1, not {value}")
    return value


def dollars(name: str, value: Any) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, SupportsFloat):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    if not 0 <= float(value) <= 1e12:
        raise ValueError(f"{name} must be a number from 0 to 1e12, not {value}")
    return float(value)


def verdict(passed: object) -> bool:
    if passed is None or isinstance(passed, str | bytes):  # "false" would count as a pass.
        raise TypeError(f"passed must be True or False, not {passed!r:.40}")
    return bool(passed)


def outcome(passed: object) -> bool | None:
    """Like `verdict`, for an outcome that may be unknown."""
    return None if passed is None else verdict(passed)


def several(values: Iterable[str]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(values)


def text(name: str, value: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a str, not {type(value).__name__}")
    return value
