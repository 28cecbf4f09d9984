"""Changing several files atomically, even if the process dies partway.

New content is staged first. Then the journal file is written, and from that moment the commit
counts. The journal lists the renames, each of which is safe to repeat, and the ledger's line.
"""

import errno
import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress

from .._base import disk
from .._base.failures import ChangedError, FormatError
from . import paths
from .interface import Replacement

_JOURNAL = "journal.json"
_STAGING = ".staging"


def ledger_size(base: str) -> int:
    try:
        return os.stat(f"{base}/{paths.LEDGER}").st_size
    except FileNotFoundError:
        return 0


def is_unfinished(base: str) -> bool:
    return os.path.exists(f"{base}/{_JOURNAL}")


def commit(
    base: str,
    moves: Sequence[tuple[str, str]],
    puts: Sequence[tuple[str, bytes]],
    line: str,
    replaced: Sequence[Replacement],
) -> None:
    if is_unfinished(base):  # An earlier commit failed midway.
        finish(base)
    new, backups = dict(puts), {}
    for old in replaced:
        if os.path.islink(f"{base}/{old.origin}"):
            # A link would break if it moved to history, so back up its content. Its target stays.
            puts = [(old.backup, old.expected), *puts]
        else:
            backups[old.key] = (old.backup, _digest(old.expected), _digest(new[old.key]))
    disk.make_folder(f"{base}/{_STAGING}")
    temporary = f"{base}/{_STAGING}/writing"
    staged = [(f"{_STAGING}/{number}", key) for number, (key, _) in enumerate(puts)]
    for (name, _), (_, data) in zip(staged, puts, strict=True):
        disk.write_file(f"{base}/{name}", data, through=temporary)
    for old in replaced:
        if _digest_at(base, old.origin) != _digest(old.expected):
            finish(base)  # With no journal, this only clears the staged files.
            raise ChangedError(old.origin)
    plan = {"moves": moves, "puts": staged, "backups": backups, "line": line}
    data = json.dumps(plan | {"ledger_size": ledger_size(base)}).encode()
    disk.write_file(f"{base}/{_JOURNAL}", data, through=temporary)
    finish(base)


def finish(base: str) -> None:
    """Complete the commit in the journal. If there is none, delete any leftover staged files."""
    try:
        plan = json.loads(disk.read_file(f"{base}/{_JOURNAL}"))
    except (FileNotFoundError, ValueError):  # A power cut can leave the journal empty.
        for name, _ in disk.walk(f"{base}/{_STAGING}"):
            os.unlink(f"{base}/{_STAGING}/{name}")
    else:
        for source, target in plan["moves"]:
            if not os.path.lexists(f"{base}/{target}"):
                _rename(base, source, target)
            remove_empty_folders(base, source)
        for source, target in plan["puts"]:
            if backup := plan.get("backups", {}).get(target):
                _replace(base, source, target, *backup)
            else:
                _rename(base, source, target)
        ledger, line = f"{base}/{paths.LEDGER}", plan["line"].encode()
        written = ledger_size(base) > plan["ledger_size"]
        if not (written and line in disk.read_file(ledger, offset=plan["ledger_size"])):
            disk.append_line(ledger, line)
    with suppress(FileNotFoundError):
        os.unlink(f"{base}/{_JOURNAL}")


def _replace(base: str, staged: str, key: str, backup: str, old: str, new: str) -> None:
    """Put a staged file in place of another, and move that very file to `backup`.

    `old` and `new` are the digests of the two. They tell how far a killed process got, and whether
    a person has edited or moved the file since the commit began. If so, the person's change stands.
    """
    if _digest_at(base, staged) == new and _digest_at(base, key) == old:
        if disk.exchange(f"{base}/{staged}", f"{base}/{key}"):
            _rename(base, staged, backup)
        else:
            _rename(base, key, backup)
    if _digest_at(base, staged) != new:  # It is the displaced file, unless that has moved already.
        _rename(base, staged, backup)
    elif os.path.lexists(f"{base}/{backup}") and not os.path.lexists(f"{base}/{key}"):
        _rename(base, staged, key)
    else:
        os.unlink(f"{base}/{staged}")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _digest_at(base: str, key: str) -> str | None:
    try:
        return _digest(disk.read_file(f"{base}/{key}"))
    except (FileNotFoundError, NotADirectoryError, FormatError):
        return None


def _rename(base: str, source: str, target: str) -> None:
    if os.path.lexists(f"{base}/{source}"):
        disk.make_folder(os.path.dirname(f"{base}/{target}"))
        try:
            os.replace(f"{base}/{source}", path := f"{base}/{target}")
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            # The entry's folder is a link to another disk.
            disk.write_file(path, disk.read_file(f"{base}/{source}"), through=f"{path}.tmp")
            os.unlink(f"{base}/{source}")


def remove_empty_folders(base: str, key: str) -> None:
    """Remove the folders above `key` that are now empty, except for the top-level one."""
    with suppress(OSError):
        while "/" in (key := key.rpartition("/")[0]):
            os.rmdir(f"{base}/{key}")
