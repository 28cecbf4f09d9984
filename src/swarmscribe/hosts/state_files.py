"""What is remembered of a conversation or a task between processes, in private temporary files."""

import hashlib
import json
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .._base.disk import write_file
from .._base.failures import StorageError
from .._base.locks import Lock

EXPIRY = 24 * 3600
"""The seconds after a conversation's last event at which its state is forgotten."""

_PATIENCE = 2.0


@contextmanager
def remembered(*key: str, patience: float = _PATIENCE) -> Iterator[dict[str, Any]]:
    """Load the state for a key, and save it afterwards.

    It is locked meanwhile, and every other event of the conversation waits. So do nothing slow
    inside the block. A write that fails leaves the earlier state as it was.
    """
    path = os.path.join(_folder(), digest(*key))
    with Lock(f"{path}.lock", patience=patience):
        before = _read(path)
        yield (state := _parsed(before))
        if (after := json.dumps(state).encode()) != before:
            write_file(path, after, through=f"{path}.tmp")
        else:
            os.utime(path)  # It has been used, so its day starts again.
        os.utime(f"{path}.lock")


def recalled(*key: str) -> dict[str, Any]:
    """The state as it was last saved. Reading it needs no lock, since a save replaces the file."""
    return _parsed(_read(os.path.join(_folder(), digest(*key))))


def _read(path: str) -> bytes:
    with suppress(OSError), open(path, "rb") as file:
        if time.time() - os.fstat(file.fileno()).st_mtime < EXPIRY:
            return file.read()
    return b""


def _parsed(data: bytes) -> dict[str, Any]:
    with suppress(ValueError, TypeError):
        return dict(json.loads(data))
    return {}


def digest(*texts: str) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:24]


def forget_expired() -> None:
    with os.scandir(_folder()) as files:
        for file in files:
            with suppress(OSError):
                if time.time() - file.stat().st_mtime >= EXPIRY:
                    os.unlink(file)


def _folder() -> str:
    # `tempfile` is avoided, since importing it would take a tenth of the hook's time.
    names = ("TMPDIR", "TEMP", "TMP")
    base = next((path for name in names if os.path.isdir(path := os.environ.get(name, ""))), "/tmp")
    user = os.getuid() if hasattr(os, "getuid") else None
    folder = os.path.join(base, f"swarmscribe-hooks-{user}")
    with suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    found = os.lstat(folder)
    if not stat.S_ISDIR(found.st_mode) or (
        user is not None and (found.st_uid != user or found.st_mode & 0o077)
    ):
        raise StorageError(f"{folder} is not a folder that is private to this user: remove it")
    return folder
