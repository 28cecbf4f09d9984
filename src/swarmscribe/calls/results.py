"""A tool's result as text, whatever object a host gives for it."""

import json
from collections.abc import Mapping, Set

_OUTPUT_KEYS = ("stdout", "stderr", "output", "content", "text", "result", "error", "message")
_CODE_KEYS = ("exit_code", "exitCode", "returncode", "return_code", "exit_status")


def as_text(result: object) -> str:
    """All of a result. It is empty for a result with nothing in it."""
    if isinstance(result, str):
        return result
    if isinstance(result, bytes | bytearray):
        return result.decode(errors="backslashreplace")
    if result is None or (isinstance(result, list | tuple | dict | set) and not result):
        return ""
    try:
        return _encode(result)
    except (TypeError, ValueError):  # Keys that cannot be sorted, or a value that holds itself.
        return repr(result)


def printed(result: object, depth: int = 3) -> str:
    """What the tool printed, taken out of a record, a list of content blocks or an exception."""
    if isinstance(result, str | bytes | bytearray | None) or not depth:
        return as_text(result)
    if isinstance(result, list | tuple):
        return "\n".join(printed(part, depth - 1) for part in result)
    parts = [part for key in _OUTPUT_KEYS if (part := _field(result, key))]
    if isinstance(result, BaseException):
        parts.append(_plain(result))
    return "\n".join(printed(part, depth - 1) for part in parts) if parts else as_text(result)


def exit_code(result: object) -> int | None:
    """The exit code in a record such as a `CompletedProcess`, if it has one."""
    codes = () if isinstance(result, str) else (_field(result, key) for key in _CODE_KEYS)
    return next((code for code in codes if isinstance(code, int)), None)


def verdict(result: object) -> bool | None:
    """Whether a record without an exit code says that its call failed, if it says so."""
    if isinstance(result, str):
        return None
    flags = (_field(result, key) for key in ("is_error", "isError"))
    return True if any(flag is True for flag in flags) else None


def _field(record: object, key: str) -> object:
    return record.get(key) if isinstance(record, Mapping) else getattr(record, key, None)


def _plain(value: object) -> object:
    if isinstance(value, Set):
        return sorted(map(repr, value))
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, BaseException):
        return f"{type(value).__name__}: {value}"
    if type(value).__repr__ is object.__repr__ and hasattr(value, "__dict__"):
        return vars(value)
    return str(value)


_encode = json.JSONEncoder(sort_keys=True, ensure_ascii=False, default=_plain).encode
