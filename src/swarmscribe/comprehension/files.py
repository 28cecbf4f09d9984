"""The repository's `.context/` folder."""

import codecs
import os
import re
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from .._base.disk import is_inside, read_text, write_file
from .._base.failures import ConflictError, FormatError, NotFoundError, describe
from .._base.git import GitError, git
from .._base.waiting import Lock
from .formats import HEADER, GateRow, RecallRow, Record, parse_record, parse_row

LOG = ".context/comprehension-log.md"
RECORDS = ".context/comprehension"
DATASET = ".context/research-dataset.jsonl"
PROGRESS = ".context/progress.md"

MAX_LOG_BYTES = 256 * 1024 * 1024
_PATIENCE = 10.0
_ENCODINGS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class Rows(NamedTuple):
    good: list[GateRow | RecallRow]
    malformed: dict[int, str]
    """What is wrong with each malformed row, by its line number."""


def new_id(prefix: str) -> str:
    return f"{prefix}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(16).hex()}"


@contextmanager
def writing(top: Path) -> Iterator[None]:
    """Hold the lock on the gate's files, and put off Ctrl-C until everything is written."""
    try:
        lock = top / git(top, "rev-parse", "--git-path", "swarmscribe.lock")
    except GitError:
        lock = Path(tempfile.gettempdir(), f"swarmscribe-{top.stat().st_ino}.lock")
    with Lock(str(lock), patience=_PATIENCE):
        if not hasattr(signal, "pthread_sigmask"):
            yield
            return
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


def inside(top: Path, name: str) -> Path:
    if not is_inside(path := top / name, top):
        raise FormatError(f"{name} is a link that leads out of the repository")
    return path


def append(top: Path, name: str, line: str, *, header: str = "") -> None:
    """Add a line in the file's own encoding and line ends. Call it inside `writing`.

    Only the file's first and last bytes are read.
    """
    path = inside(top, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        start = file.read(4)
        encoding = _ENCODINGS.get(start[:2], "utf-8")
        file.seek(max(0, size - 4))
        ending = file.read(4).decode(encoding, "ignore").lstrip("\ufeff")
        end = "\r\n" if ending.endswith("\r\n") else "\n"
        if size <= 4 and not ending.strip():
            line = header + end * bool(header) + line
        elif not ending.endswith("\n"):
            line = end + line
        if file.write(data := (line + end).encode(encoding)) != len(data):
            file.truncate(size)
            raise OSError(f"only part of a line could be added to {path}; the disk may be full")


def add_row(top: Path, row: GateRow | RecallRow) -> None:
    append(top, LOG, str(row), header=HEADER)


def add_record(top: Path, record: Record) -> None:
    path = inside(top, f"{RECORDS}/{record.evaluation_id}.md")
    write_file(path, str(record), private=False, replace=False)


def read_record(path: Path) -> Record:
    try:
        return parse_record(read_text(path))
    except (FormatError, OSError) as error:
        raise FormatError(f"{path} cannot be read: {describe(error)}") from None


def records(top: Path, problems: list[str]) -> list[Record]:
    """All the readable records, oldest first.

    Subfolders are searched too, since opencode-orchestrator-kit once kept one for each plan.
    """
    found = []
    for path in sorted((top / RECORDS).rglob("[!.]*.md")):
        try:
            record = read_record(path)
            made = (record.evaluation_id or "")[: len("ev-YYYYMMDD-HHMMSS")]
            found.append(((record.on, made, path.stat().st_mtime_ns), record))
        except FormatError as error:
            problems.append(str(error))
    return [record for _, record in sorted(found, key=lambda pair: pair[0])]


def read_log(top: Path) -> Rows:
    rows = Rows([], {})
    for number, line in enumerate(log_lines(top, LOG), 1):
        try:
            if line.strip() and not line.lstrip().startswith("#"):
                rows.good.append(parse_row(line))
        except FormatError as error:
            rows.malformed[number] = str(error)
    return rows


def log_lines(top: Path, name: str) -> list[str]:
    try:
        return (
            read_text(top / name, MAX_LOG_BYTES)
            .replace("\r\n", "\n")
            .replace("\r", "\n")
            .split("\n")
        )
    except FileNotFoundError:
        return []


def repair(top: Path, number: int, text: str) -> None:
    """Replace one malformed row, and no other byte."""
    try:
        row = parse_row(text)
    except FormatError as error:
        raise FormatError(f"the new row is malformed too: {error}") from None
    with writing(top):
        if not 0 < number <= len(log_lines(top, LOG)):
            raise NotFoundError(f"{LOG} has no line {number}")
        if number not in read_log(top).malformed:
            raise ConflictError(f"line {number} is not a malformed row, so it stays as it is")
        data = (path := inside(top, LOG)).read_bytes()
        encoding = _ENCODINGS.get(data[:2], "latin-1")  # Latin-1 keeps every byte as it is.
        lines = re.split("(\r\n|\r|\n)", data.decode(encoding, "surrogatepass"))
        new = str(row) if encoding != "latin-1" else str(row).encode().decode(encoding)
        lines[2 * (number - 1)] = new  # Every other item is a line end.
        write_file(path, "".join(lines).encode(encoding, "surrogatepass"), private=False)
