"""The store as a folder of files, whose changes are atomic even if a process dies.

A commit stages its new content first. Then it writes the journal file, and from that moment it
counts. The journal lists the renames, each of which is safe to repeat, and the ledger's line.
"""

import errno
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .._base import disk
from .._base.disk import json_object
from .._base.failures import (
    ChangedError,
    ConflictError,
    FormatError,
    NewerFormatError,
    NotFoundError,
    StorageError,
)
from .._base.locks import Lock
from . import paths
from .interface import FORMAT_VERSION, Contents, Replacement
from .location import Location, identify

QUEUE_PATIENCE = 2.0
"""Seconds that a writer waits for a holder of the queue's lock that makes no progress."""

_JOURNAL = "journal.json"
_STAGING = ".staging"
_LIBRARY_LOCK = "library.lock"
# Only the holder of the queue's lock writes here, so one name serves, and any file found under it
# was left by a writer that died.
_TEMPORARY = ".writing.tmp"
_MAX_NEWS_BYTES = 1024 * 1024
"""With more new lines in the ledger than this, it is quicker to look at every entry."""
_UNSAFE_KEY = re.compile(r"(?:^|/)\.{0,2}(?:/|\Z)|[\\\0]|^[^/]*:")
"""Matches an empty part, `.`, `..`, a backslash, a null character, or a drive of Windows."""
_MACHINERY = re.compile(
    r"\..*|[^/]*\.(lock|sqlite(-journal)?)|journal\.json|candidates/\.[^/]*", re.S
)
_LOG = re.compile(rf"[^/]*\.jsonl|(?:{paths.WAVES}|{paths.SIGHTINGS}|{paths.EVALUATIONS})/[^/]*")


class FileStore:
    """Implements `Store` and `WatchedShelves`.

    Paths are strings here, since `pathlib` would slow a look at every entry of a large library.
    """

    def __init__(self, location: Location) -> None:
        self._location = location
        self._base = "" if location.root is None else str(location.folder)
        self._marker = "" if location.root is None else str(location.root / paths.FORMAT_FILE)
        self._accepted_format: tuple[int, int, int] | None = None

    def enqueue(self, ids: Iterable[str], text: str, *, capacity: int) -> str | None:
        self._prepare_to_write()
        folder = f"{self._base}/{paths.CANDIDATES}"
        with Lock(f"{self._base}/queue.lock", patience=QUEUE_PATIENCE, progress=folder):
            names = os.listdir(folder)
            if _TEMPORARY in names:
                os.unlink(f"{folder}/{_TEMPORARY}")
            if len(names) >= capacity and sum(map(paths.is_candidate_file, names)) >= capacity:
                return None
            # Compared without case, so that the queue survives a copy to macOS or Windows.
            taken = f"/{'/'.join(names)}/".lower()
            for name in ids:
                if f"/{name.lower()}.md/" not in taken:
                    path = f"{folder}/{name}.md"
                    disk.write_file(path, text.encode(), through=f"{folder}/{_TEMPORARY}")
                    return name
            raise ValueError("every id offered is taken")

    def queued(self) -> list[str]:
        self._check_format()
        try:
            names = os.listdir(f"{self._base}/{paths.CANDIDATES}")
        except FileNotFoundError:
            return []
        return sorted(f"{paths.CANDIDATES}/{n}" for n in names if paths.is_candidate_file(n))

    def read(self, key: str, *, limit: int) -> bytes:
        self._check_format()
        try:
            return disk.read_file(self._path(key), limit)
        except (FileNotFoundError, NotADirectoryError):
            raise NotFoundError(f"there is no {key}") from None
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EPERM, errno.ELOOP):  # Only this file is bad.
                raise FormatError(f"it cannot be opened: {error.strerror}") from None
            raise

    def append(self, log: str, line: str) -> None:
        path = self._path(log)
        self._prepare_to_write()
        disk.make_folder(os.path.dirname(path))
        disk.append_line(path, line.encode())

    def flush(self) -> bool:
        return True

    def tail(self, log: str, cursor: int = 0, *, limit: int | None = None) -> tuple[list[str], int]:
        self._check_format()
        try:
            return disk.read_lines(self._path(log), cursor, limit)
        except FileNotFoundError:
            return [], cursor

    def exists(self, key: str) -> bool:
        self._check_format()
        return os.path.lexists(self._path(key))

    def listing(self, folder: str) -> dict[str, float]:
        self._check_format()
        found = disk.walk(self._path(folder))
        return {f"{folder}/{name}": max(s.st_mtime, s.st_ctime) for name, s in sorted(found)}

    def entry_stamps(self) -> dict[str, str]:
        self._check_format()
        stamps = {}
        for shelf in paths.SHELVES:
            try:
                names = os.listdir(f"{self._base}/{shelf}")
            except FileNotFoundError:
                continue
            for name in names:
                if not name.startswith("."):
                    key = paths.entry_key(shelf, name)
                    stamps[key] = disk.stamp(f"{self._base}/{key}")
        return stamps

    def entry_stamp(self, key: str) -> str | None:
        stamp = disk.stamp(path := f"{self._base}/{key}")
        return stamp if stamp or os.path.lexists(os.path.dirname(path)) else None

    def changed_entries(self, since: int) -> set[str] | None:
        if not 0 <= self.revision() - since <= _MAX_NEWS_BYTES:
            return None
        try:
            commits = [json.loads(line) for line in self.tail(paths.LEDGER, since)[0]]
            keys = [key for commit in commits for move in commit["moves"] for key in move]
            keys += [put[0] for commit in commits for put in commit["puts"]]
            folders = [check_key(key).split("/")[:2] for key in keys]
            return {paths.entry_key(*folder) for folder in folders if folder[0] in paths.SHELVES}
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None  # A line is damaged.

    def revision(self) -> int:
        self._check_format()
        return _ledger_size(self._base)

    @contextmanager
    def editing(self, *, patience: float, on_full_disk: bool = False) -> Iterator[None]:
        self._prepare_to_write()
        with Lock(f"{self._base}/{_LIBRARY_LOCK}", patience=patience, progress=self._base):
            if not on_full_disk:
                _finish(self._base)
            yield

    @contextmanager
    def unchanging(self, *, patience: float) -> Iterator[None]:
        with ExitStack() as held:
            try:
                held.enter_context(self.editing(patience=patience))
            except OSError as error:
                if error.errno not in (errno.EROFS, errno.EACCES, errno.EPERM):
                    raise
                # Without the lock's file, nobody has ever edited here.
                with suppress(FileNotFoundError):
                    path = f"{self._base}/{_LIBRARY_LOCK}"
                    held.enter_context(
                        Lock(path, patience=patience, progress=self._base, read_only=True)
                    )
                if os.path.exists(f"{self._base}/{_JOURNAL}"):
                    raise ConflictError(
                        f"{self._base} holds a change that was cut short, and is read-only: "
                        "duplicate the root in a folder that you can write to, and use that"
                    ) from None
            yield

    def learning(self, *, patience: float) -> Lock:
        self._prepare_to_write()
        return Lock(f"{self._base}/learning.lock", patience=patience)

    def has_room(self) -> bool:
        try:
            disk.check_room(self._base)
        except FileNotFoundError:
            pass
        except OSError:
            return False
        return True

    def commit(
        self,
        moves: Sequence[tuple[str, str]],
        puts: Sequence[tuple[str, bytes]],
        line: str,
        replaced: Sequence[Replacement] = (),
    ) -> None:
        for key in (*(key for move in moves for key in move), *(key for key, _ in puts)):
            check_key(key)
        _commit(self._base, moves, puts, line, replaced)

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            with suppress(FileNotFoundError):
                os.unlink(self._path(key))
            _remove_empty_folders(self._base, key)

    def shelves(self) -> "FileStore":
        return self

    def fingerprints(self) -> list[str]:
        if not self._check_format():
            return []
        found = (path for path in self._location.usable_root.iterdir() if path.is_dir())
        return sorted(
            path.name
            for path in found
            if (path / paths.CANDIDATES).is_dir() or (path / paths.CANON).is_dir()
        )

    def contents(self) -> Contents:
        self._check_format()
        keys = {key for key, _ in disk.walk(self._base) if not _MACHINERY.fullmatch(key)}
        keys.update(self.queued())
        for key in self.entry_stamps():  # People link entries in, and a walk follows no link.
            keys.update(self.listing(key.rpartition("/")[0]), [key] * self.exists(key))
        logs = set(filter(_LOG.fullmatch, keys))
        return Contents(sorted(keys - logs), sorted(logs))

    def load(self, puts: Sequence[tuple[str, bytes]], lines: Mapping[str, Sequence[str]]) -> None:
        for key, data in puts:
            disk.make_folder(os.path.dirname(path := self._path(key)))
            disk.write_file(path, data, through=f"{self._base}/.loading.tmp")
        for log, added in lines.items():
            disk.make_folder(os.path.dirname(path := self._path(log)))
            disk.append_line(path, "\n".join(added).encode())

    def _path(self, key: str) -> str:
        return f"{self._base}/{check_key(key)}"

    def _check_format(self) -> bool:
        """Whether the root records its format yet. Raises if that is not one we can use."""
        path = self._marker or str(self._location.usable_root)  # Raises where there is no root.
        try:
            status = os.stat(path)
            stamp = (status.st_ino, status.st_size, status.st_ctime_ns)
            if stamp == self._accepted_format:
                return True
            version = json_object(disk.read_file(path, 4096), path)["format"]
            newer = version > FORMAT_VERSION
        except FileNotFoundError:
            return False
        except NotADirectoryError:
            raise StorageError(f"the root {self._location.root} is not a folder") from None
        except (ValueError, LookupError, TypeError):
            raise StorageError(
                f'{path} is damaged: it should hold {{"format": {FORMAT_VERSION}}}'
            ) from None
        if newer:
            raise NewerFormatError(
                f"{self._location.root} has format version {version}, newer than the "
                f"{FORMAT_VERSION} that this release reads: upgrade swarmscribe"
            )
        self._accepted_format = stamp
        return True

    def _prepare_to_write(self) -> None:
        """Check the format, and create whatever is missing of the root and of this folder."""
        record, queue = f"{self._base}/{paths.REPOSITORY_FILE}", f"{self._base}/{paths.CANDIDATES}"
        if self._check_format() and os.path.exists(record) and os.path.isdir(queue):
            return
        repository = self._location.identity or identify(Path(self._location.repo))
        disk.make_folder(self._base)
        with Lock(f"{self._base}/queue.lock", patience=QUEUE_PATIENCE):
            records = {self._marker: {"format": FORMAT_VERSION}, record: {"repository": repository}}
            for path, fields in records.items():
                if not os.path.exists(path):
                    text = json.dumps(fields) + "\n"
                    disk.write_file(path, text, through=f"{self._base}/{_TEMPORARY}", sync=True)
            disk.make_folder(queue)  # Last, so that a queue implies the two records.


def check_key(key: str) -> str:
    """Return `key` if it is a relative path, separated by `/`, that stays inside the repository.

    Every store keeps to this, so that whatever it holds can be copied to files.
    """
    if _UNSAFE_KEY.search(key):
        raise NotFoundError(f"{key!r:.120} is not a path inside the store")
    return key


# Commits, by way of the journal.


def _commit(
    base: str,
    moves: Sequence[tuple[str, str]],
    puts: Sequence[tuple[str, bytes]],
    line: str,
    replaced: Sequence[Replacement],
) -> None:
    if os.path.exists(f"{base}/{_JOURNAL}"):  # An earlier commit failed midway.
        _finish(base)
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
            _finish(base)  # With no journal, this only clears the staged files.
            raise ChangedError(old.origin)
    plan = {"moves": moves, "puts": staged, "backups": backups, "line": line}
    data = json.dumps(plan | {"ledger_size": _ledger_size(base)}).encode()
    disk.write_file(f"{base}/{_JOURNAL}", data, through=temporary)
    _finish(base)


def _finish(base: str) -> None:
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
            _remove_empty_folders(base, source)
        for source, target in plan["puts"]:
            if backup := plan.get("backups", {}).get(target):
                _replace(base, source, target, *backup)
            else:
                _rename(base, source, target)
        ledger, line = f"{base}/{paths.LEDGER}", plan["line"].encode()
        written = _ledger_size(base) > plan["ledger_size"]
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


def _remove_empty_folders(base: str, key: str) -> None:
    """Remove the folders above `key` that are now empty, except for the top-level one."""
    with suppress(OSError):
        while "/" in (key := key.rpartition("/")[0]):
            os.rmdir(f"{base}/{key}")


def _ledger_size(base: str) -> int:
    try:
        return os.stat(f"{base}/{paths.LEDGER}").st_size
    except FileNotFoundError:
        return 0


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _digest_at(base: str, key: str) -> str | None:
    try:
        return _digest(disk.read_file(f"{base}/{key}"))
    except (FileNotFoundError, NotADirectoryError, FormatError):
        return None
