"""Files in a user's repository or configuration, as opposed to those of the store."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from .failures import FormatError
from .text import decode

StrPath: TypeAlias = str | os.PathLike[str]

MAX_BYTES = 16 * 1024 * 1024


def work_tree(repo: Path) -> Path:
    return next((top for top in (repo, *repo.parents) if os.path.lexists(top / ".git")), repo)


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    if path.exists() and not path.is_file():
        raise FormatError(f"{path} is not a regular file")
    with path.open("rb") as file:
        if len(data := file.read(limit + 1)) > limit:
            raise FormatError(f"{path} is past the limit of {limit:,} bytes")
    return decode(data)


def json_object(text: str, source: object) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{source} is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise FormatError(f"{source} must hold a JSON object, not a {type(value).__name__}")
    return value


def write_whole(path: Path, text: str | bytes, *, replace: bool = True) -> None:
    """No reader, crash or Ctrl-C sees a part. Unless `replace`, a file there is an error."""
    path = Path(os.path.realpath(path))  # People link their configuration into a dotfiles folder.
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            with suppress(FileNotFoundError):
                temporary.chmod(path.stat().st_mode & 0o7777)
            file.write(text if isinstance(text, bytes) else text.encode(errors="backslashreplace"))
            file.flush()
            os.fsync(file.fileno())
        (os.replace if replace else os.link)(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
