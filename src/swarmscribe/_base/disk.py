"""Reading users' files, and writing files so that no reader sees a partial write."""

import io
import json
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

from .failures import FormatError
from .text import decode

if TYPE_CHECKING:
    from pathlib import Path  # Importing it would slow the start of the hook.

StrPath: TypeAlias = str | os.PathLike[str]

MAX_BYTES = 16 * 1024 * 1024
MAX_LINE_BYTES = 16 * 1024 * 1024
OVERLONG_LINE = f"[a line past the limit of {MAX_LINE_BYTES:,} bytes]"
"""What `read_lines` gives in place of such a line, which is never held in memory."""

_LINE_ENDS = ("\n", "\r")
_BINARY = getattr(os, "O_BINARY", 0)
# Opening a named pipe would otherwise wait for its other end.
_NO_WAIT = getattr(os, "O_NONBLOCK", 0)
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
_APPEND_ONLY = 0x4 | 0x100000  # FILE_APPEND_DATA and SYNCHRONIZE, on Windows.
_ROOM_BYTES = 64 * 1024


def read_text(path: "Path", limit: int = MAX_BYTES) -> str:
    """The text of a user's file, in whatever encoding. A file past `limit` is refused."""
    if path.exists() and not path.is_file():
        raise FormatError(f"{path} is not a regular file")
    with path.open("rb") as file:
        if len(data := file.read(limit + 1)) > limit:
            raise FormatError(f"{path} is past the limit of {limit:,} bytes")
    return decode(data)


def json_object(text: str | bytes, source: object) -> dict[str, Any]:
    """The JSON object in `text`. Anything else raises a `FormatError` that names `source`."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{source} is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise FormatError(f"{source} must hold a JSON object, not a {type(value).__name__}")
    return value


def read_file(path: str, limit: int | None = None, *, offset: int = 0) -> bytes:
    """The bytes from `offset` on. A file past `limit` is refused."""
    with _open_regular(path) as file:
        size = os.fstat(file.fileno()).st_size
        if limit is not None and size > limit:
            raise FormatError(f"it has {size:,} bytes, past the limit of {limit:,}")
        file.seek(offset)
        return file.read(max(0, size - offset))


def read_lines(path: str, offset: int, limit: int | None) -> tuple[list[str], int]:
    """Up to `limit` whole lines that are not empty, and the offset that follows them.

    A line ends in LF, CRLF or CR. The last one is also whole if it is a complete JSON object,
    since an editor may save a log without its final line end.
    """
    lines: list[str] = []
    with _open_regular(path) as file:
        position = file.seek(offset)
        # Latin-1 has one character for each byte, so lengths are offsets.
        text = io.TextIOWrapper(file, "latin-1", newline="")
        while len(lines) != limit:
            line = last = text.readline(MAX_LINE_BYTES + 1)
            position += len(last)
            while len(last) > MAX_LINE_BYTES and not last.endswith(_LINE_ENDS):
                line, last = OVERLONG_LINE, text.readline(MAX_LINE_BYTES + 1)
                position += len(last)
            line = line.encode("latin-1").decode(errors="replace")
            line = line.removeprefix("\ufeff").rstrip("\r\n")
            if not (last.endswith(_LINE_ENDS) or _is_an_object(line)):
                break
            offset = position
            if line:
                lines.append(line)
    return lines, offset


def _open_regular(path: str) -> BinaryIO:
    descriptor = os.open(path, os.O_RDONLY | _BINARY | _NO_WAIT)
    try:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise FormatError("it is not a regular file")
        return open(descriptor, "rb")
    except BaseException:
        os.close(descriptor)
        raise


def _is_an_object(line: str) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(line), dict)
    return False


# Looking at files and folders.


def work_tree(repo: "Path") -> "Path":
    """The nearest folder at or above `repo` that has a `.git`, or else `repo` itself."""
    return next((top for top in (repo, *repo.parents) if os.path.lexists(top / ".git")), repo)


def is_inside(file: StrPath, folder: StrPath) -> bool:
    """Whether `file` is `folder` or lies in it, once all links are followed. It need not exist."""
    inner, outer = (os.path.normcase(os.path.realpath(path)) for path in (file, folder))
    return os.path.join(inner, "").startswith(os.path.join(outer, ""))


def stamp(path: str) -> str:
    """A string that changes when the file does. Empty if there is no file."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_size}:{status.st_ino}"


def walk(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    """The regular files under a folder, by relative name. Links inside it are not followed."""
    try:
        with os.scandir(folder) as scan:
            found = list(scan)
    except (FileNotFoundError, NotADirectoryError):
        return
    for item in found:
        if item.is_dir(follow_symlinks=False):
            yield from ((f"{item.name}/{name}", status) for name, status in walk(item.path))
        elif item.is_file(follow_symlinks=False):
            with suppress(FileNotFoundError):
                yield item.name, item.stat()


# Writing.


def make_folder(path: str) -> None:
    """Like `os.makedirs`, but every folder that it creates is private, not only the last."""
    try:
        os.mkdir(path, 0o700)
    except FileExistsError:
        if not os.path.isdir(path):
            raise NotADirectoryError(f"{path} is a file where a folder is needed") from None
    except FileNotFoundError:
        if (parent := os.path.dirname(path)) == path:
            raise
        make_folder(parent)
        with suppress(FileExistsError):
            os.mkdir(path, 0o700)


def check_room(folder: StrPath) -> None:
    """Raise `OSError` unless a few small files could be written in a folder. Leaves no trace."""
    import tempfile  # It would slow the start of the hook.

    with tempfile.TemporaryFile(dir=folder) as file:
        file.write(os.urandom(_ROOM_BYTES))  # Zeros would take no room on a disk that compresses.
        file.flush()
        os.fsync(file.fileno())


def write_file(
    path: StrPath,
    data: str | bytes,
    *,
    through: str | None = None,
    private: bool = True,
    sync: bool = False,
    replace: bool = True,
) -> None:
    """Write a file so that no reader, crash or Ctrl-C sees only a part of it.

    Args:
        path: The file to write.
        data: Its contents. Text is written as UTF-8.
        through: The temporary file, which no one else may be using. The default is a random name
            beside `path`.
        private: Whether the file is the store's, which only its owner may read. Pass False for a
            user's file: it keeps its mode, is always synced, and gets any folders that it lacks.
            A link to it is followed, since people link their configuration into other folders.
        sync: Whether to wait until the contents are on the disk.
        replace: With False, a file that is there already raises `FileExistsError`.
    """
    if not private:
        path = os.path.realpath(path)
        os.makedirs(os.path.dirname(path), exist_ok=True)
    if through is None:
        folder, name = os.path.split(path)
        through = os.path.join(folder, f".{name}.{os.urandom(4).hex()}.tmp")
    if isinstance(data, str):
        data = data.encode(errors="backslashreplace")
    flags, mode = os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, 0o600 if private else 0o666
    try:
        try:
            descriptor = os.open(through, flags, mode)
        except FileExistsError:  # Its last writer was killed.
            os.unlink(through)
            descriptor = os.open(through, flags, mode)
        try:
            if not private:
                with suppress(FileNotFoundError):
                    os.chmod(through, stat.S_IMODE(os.stat(path).st_mode))
            while data:
                data = data[os.write(descriptor, data) :]
            if sync or not private:
                os.fsync(descriptor)
        finally:
            os.close(descriptor)
        if replace:
            os.replace(through, path)
        else:
            os.link(through, path)
            os.unlink(through)
    except BaseException:
        with suppress(OSError):
            os.unlink(through)
        raise


def is_temporary(name: str) -> bool:
    """Whether a file has the sort of name that `write_file` gives to one that it is writing."""
    return re.fullmatch(r"\..+\.[0-9a-f]{8}\.tmp", name) is not None


def set_executable(path: StrPath, is_executable: bool) -> None:
    """Let everyone who may read a file run it, or no one."""
    mode = stat.S_IMODE(os.stat(path).st_mode)
    if bool(mode & stat.S_IXUSR) != is_executable:
        os.chmod(path, mode | (mode & 0o444) >> 2 if is_executable else mode & ~0o111)


def exchange(one: str, other: str) -> bool:
    """Swap two files in one step. Returns False if that was not done, as only Linux can do it."""
    if sys.platform != "linux":
        return False
    import ctypes  # It would slow the start of the hook.

    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    places = (_AT_FDCWD, os.fsencode(one), _AT_FDCWD, os.fsencode(other))
    return rename is not None and rename(*places, _RENAME_EXCHANGE) == 0


def write_at_end(descriptor: int, data: bytes) -> int:
    """Like `os.write` to a file that is open for appending, but never over another's write."""
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        # Here `os.write` first seeks the end, which another process may move before it writes.
        # With a handle whose only right is to append, the kernel does both in one step.
        process, file = _winapi.GetCurrentProcess(), msvcrt.get_osfhandle(descriptor)
        handle = _winapi.DuplicateHandle(process, file, process, _APPEND_ONLY, False)
        try:
            return _winapi.WriteFile(handle, data)[0]
        finally:
            _winapi.CloseHandle(handle)
    return os.write(descriptor, data)


def append_line(path: str, line: bytes) -> None:
    """Add a line in one write, which the kernel keeps apart from other processes' writes."""
    descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | _BINARY, 0o600)
    try:
        if size := os.lseek(descriptor, 0, os.SEEK_END):
            os.lseek(descriptor, size - 1, os.SEEK_SET)
            if os.read(descriptor, 1) != b"\n":  # A full disk or a power cut tore the last line.
                line = b"\n" + line
        if write_at_end(descriptor, line + b"\n") <= len(line):
            raise OSError(f"only part of a line could be added to {path}; the disk may be full")
    finally:
        with suppress(OSError):  # The line is in the file by now; a retry would double it.
            os.close(descriptor)
