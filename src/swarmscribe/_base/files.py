"""Files in a user's repository or configuration, as opposed to those of the store."""

import json
import os
from pathlib import Path
from typing import Any, TypeAlias

from .failures import FormatError
from .text import decode

StrPath: TypeAlias = str | os.PathLike[str]

MAX_BYTES = 16 * 1024 * 1024


def work_tree(repo: Path) -> Path:
    return next((top for top in (repo, *repo.parents) if os.path.lexists(top / ".git")), repo)


def is_inside(file: StrPath, folder: StrPath) -> bool:
    """Whether `file` is `folder` or lies in it, once all links are followed. It need not exist."""
    return Path(os.path.realpath(file)).is_relative_to(os.path.realpath(folder))


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    if path.exists() and not path.is_file():
        raise FormatError(f"{path} is not a regular file")
    with path.open("rb") as file:
        if len(data := file.read(limit + 1)) > limit:
            raise FormatError(f"{path} is past the limit of {limit:,} bytes")
    return decode(data)


def json_object(text: str | bytes, source: object) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{source} is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise FormatError(f"{source} must hold a JSON object, not a {type(value).__name__}")
    return value
