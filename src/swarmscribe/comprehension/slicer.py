"""Weighing a change, and cutting its diff down to what a coach, and a person, can take in."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import attrs

from .._base.disk import StrPath
from .._base.git import top_level
from .._base.redaction import redact
from .._base.reporting import log
from .._base.text import shorten, visible
from . import changes
from .changes import DiffRow, FileChange, Role
from .config import Config, Context, load_config
from .rubric import Level

_MAX_LIGHT_LINES = 60
_MANY_FILES = 12
_MAX_LINE = 500
_CHUNK_ROWS = 20
_RELATED_LINES = 8
_MAX_FILES_NAMED = 12

_SECURITY = re.compile(
    r"\b(auth|authn|authz|authenticat\w+|authori[sz]\w+|oauth\w?|login|passwords?|passwd|secrets?|tokens?"
    r"|credentials?|permissions?|admin|crypto\w*|(en|de)crypt\w*|hmac|jwt|csrf|cors|sanit[ia]\w+|tls|ssl"
    r"|security|signature|bcrypt|argon2|md5|sha1)\b|\b(verify|shell) ?= ?(true|false)"
)
_DEEP = re.compile(
    # Concurrency, persistence, API, state.
    r"\b(r?lock|unlock|mutex|thread\w*|semaphore|atomic\w*|synchronized|concurrent|multiprocessing"
    r"|go \w+(?=\()|chan|wait group|promise all|asyncio|spawn"
    r"|sql\w*|select .{1,80} from|insert into|update \w+ set|delete from|(alter|create|drop) table"
    r"|migrations?|transaction|commit|rollback|database|db|fsync|pickle|write (file|text|bytes)"
    r"|redis|local storage|persist\w*"
    r"|api|routes?|router|endpoint|app (get|post|put|delete)|\w+ mapping|handle func|proto"
    r"|global|nonlocal|state|reducer|cache\w*)\b"
)
_LOGIC = re.compile(
    r"\b(if|elif|else|for|while|return|raise|throw|catch|except|match|switch|case|await|and|or|not)\b"
    r"|[<>!=]=|&&|\|\|| [-+*/%<>] "
)
_REMARK = re.compile(r"\s*(#|//|/\*|\* |$)")
_WEIGHTS = {
    Role.CODE: 1.0,
    Role.INSTRUCTIONS: 0.8,
    Role.SETTINGS: 0.3,
    Role.TEST: 0.2,
    Role.DOCS: 0.02,
    Role.GENERATED: 0.0,
}
_BEHAVIOUR = (Role.CODE, Role.INSTRUCTIONS, Role.SETTINGS)


@attrs.frozen(kw_only=True)
class Slice:
    """A diff that is cut down to its most important parts, for a coach and a person to read.

    Attributes:
        text: The shortened diff, with at most `maxDiffLines` lines. If anything is left out, the
            last line says what.
        symbols: The names of the changed functions, classes and other symbols in the text, with the
            most important first. A change outside any symbol has its file's path as its name.
        related: The names of the unchanged symbols that were added to the text, because the changed
            code uses them or they call it.
        files: The paths of all the changed files, including those that the text leaves out.
        level: The level that the whole change calls for, before `Config.mode` is applied.
        warnings: Notes on what limited the slice, such as a missing extra.
    """

    text: str = ""
    symbols: tuple[str, ...] = ()
    related: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    level: Level = Level.NONE
    warnings: tuple[str, ...] = ()
    _critical: bool = attrs.field(default=False, repr=False, alias="_critical")
    _code: dict[str, str] = attrs.field(factory=dict, repr=False, hash=False, alias="_code")


class _Chunk(NamedTuple):
    """A short run of changed rows, by the position of its file and theirs in that file."""

    heat: float
    file: int
    symbol: str
    rows: list[int]


def slice_diff(
    repo: StrPath,
    base: str,
    head: str | None = None,
    *,
    config: Config | None = None,
) -> Slice:
    """Cut a change down to its most important parts, and choose its level.

    It writes nothing to the repository, and leaves out the gate's own folder, `.context/`.

    Args:
        repo: A folder of the git repository.
        base: The revision from which the change starts. If the two have diverged, the change starts
            at the merge base of `base` and `head`.
        head: The revision at which it ends. With None, it ends at the work tree, and includes
            uncommitted and untracked files.
        config: The configuration, whose `context` limits the size. With None, it is read by
            `load_config`.

    Returns:
        The slice, with credentials redacted from its text.

    Raises:
        GitError: `repo` is not in a git repository, or a revision is unknown.
    """
    top = top_level(repo)
    notices: list[str] = []
    found = changes.read(top, base, head, notices)
    return cut(found, (config or load_config(top)).context, notices)


def cut(files: Sequence[FileChange], caps: Context, notices: Sequence[str] = ()) -> Slice:
    """The slice of these files. `notices` are logged, and become its warnings."""
    for notice in notices:
        log.warning("%s", notice)
    cap, around = caps.maxDiffLines, caps.unifiedContextLines
    chunks = sorted(_chunks(files), key=lambda chunk: -chunk.heat)
    related: dict[str, list[str]] = {}
    small = len(files) <= _MANY_FILES and sum(len(chunk.rows) for chunk in chunks) <= cap
    kept = chunks
    if not small or len(lines := _render(files, chunks, around)) > cap:
        worthy = [chunk for chunk in chunks if chunk.heat] or chunks
        spare = min(caps.maxRelatedSymbols * (_RELATED_LINES + 1), cap // 10)
        room = cap - 1 - spare
        if worthy and not _fit(files, worthy[:1], around, room):
            # Under a very small cap, the hottest lines say more than any context.
            around, room = 0, cap - 1
            worthy = [chunk._replace(rows=chunk.rows[: max(1, cap - 3)]) for chunk in worthy]
        kept = _fit(files, worthy, around, room)
        lines = _render(files, kept, around)
        for name, shown in _related(files, kept):
            if len(related) < caps.maxRelatedSymbols and len(lines) + len(shown) < cap:
                related[name] = shown
                lines += shown
        lines += _left_out(files, chunks, kept)
    symbols = tuple(dict.fromkeys(chunk.symbol for chunk in kept))
    code = {s: _render(files, [c for c in kept if c.symbol == s], around) for s in symbols}
    return Slice(
        text=_joined(lines, cap),
        symbols=symbols,
        related=tuple(related),
        files=tuple(dict.fromkeys(file.path for file in files)),
        level=_level(files),
        warnings=tuple(notices),
        _critical=_is_critical(files),
        _code={name: _joined(shown, cap) for name, shown in (related | code).items()},
    )


def _chunks(files: Sequence[FileChange]) -> Iterator[_Chunk]:
    """Split the changed rows into short runs within one symbol, each with its heat (importance).

    A run's heat is lowered for each hotter run in its file, so that no file crowds out the others.
    """
    for number, file in enumerate(files):
        runs: list[list[int]] = []
        for place, row in enumerate(file.rows):
            if row.sign != " ":
                last = runs[-1] if runs else []
                joins = last and last[-1] == place - 1 and len(last) < _CHUNK_ROWS
                if not (
                    joins and (file.rows[last[0]].symbol == row.symbol or not row.text.strip())
                ):
                    runs.append([])
                runs[-1].append(place)
        heats = [(_heat(file, [file.rows[n] for n in run]), run) for run in runs or [[]]]
        seen: Counter[object] = Counter()
        for heat, run in sorted(heats, key=lambda pair: -pair[0]):
            # Added and removed runs are counted apart, so that a rewrite shows both sides, with
            # more of the new one.
            sign = file.rows[run[-1]].sign if run else ""
            symbol = file.rows[run[0]].symbol if run else file.path
            crowding = (0.3 * seen[symbol, sign] + 0.05 * seen[sign]) * (2 if sign == "-" else 1)
            yield _Chunk(heat / (1 + crowding), number, symbol, run)
            seen.update([sign, (symbol, sign)])


def _fit(
    files: Sequence[FileChange], chunks: Iterable[_Chunk], around: int, room: int
) -> list[_Chunk]:
    """The chunks that fit in `room` lines, taken in order."""
    kept: list[_Chunk] = []
    sizes: Counter[int] = Counter()
    for chunk in chunks:
        if sizes.total() + len(chunk.rows) <= room:
            together = [other for other in kept if other.file == chunk.file]
            size = len(_render(files, [*together, chunk], around))
            if sizes.total() - sizes[chunk.file] + size <= room:
                kept.append(chunk)
                sizes[chunk.file] = size
    return kept


def _render(files: Sequence[FileChange], chunks: Sequence[_Chunk], around: int) -> list[str]:
    lines = []
    for number in dict.fromkeys(chunk.file for chunk in chunks):
        rows = files[number].rows
        symbol_at = {n: c.symbol for c in chunks if c.file == number for n in c.rows}
        shown = set(symbol_at)
        for place in symbol_at:
            for step in (-1, 1):
                for near in range(place + step, place + step * (around + 1), step):
                    if not 0 <= near < len(rows) or rows[near].sign != " ":
                        break
                    shown.add(near)
        runs: list[list[int]] = []
        for place in sorted(shown):
            runs += [[]] * (place - 1 not in shown)
            runs[-1].append(place)
        lines.append(files[number].heading)
        for run in runs:
            names = dict.fromkeys(symbol_at[place] for place in run if place in symbol_at)
            lines.append(
                f"@@ -{rows[run[0]].old + 1} +{rows[run[0]].new + 1} @@ {', '.join(names)}"
            )
            lines += [rows[place].sign + rows[place].text for place in run]
    return lines


def _related(
    files: Sequence[FileChange], kept: Sequence[_Chunk]
) -> Iterator[tuple[str, list[str]]]:
    """Unchanged symbols of the changed files: those that the kept rows use, then their callers."""
    text = "\n".join(files[chunk.file].rows[n].text for chunk in kept for n in chunk.rows)
    used = set(re.findall(r"\b(\w+(?=\()|[A-Z]\w+)", text))
    called = {chunk.symbol.rpartition(".")[2] for chunk in kept}
    found = []
    for file in (file for file in files if file.role is Role.CODE):
        now = [row for row in file.rows if row.sign != "-"]
        changed = {row.symbol for row in file.rows}
        for name, span, _ in file.symbols:
            body = now[span.start : span.stop]
            if body and name not in changed and all(row.sign == " " for row in body):
                is_used = name.rpartition(".")[2] in used
                calls = re.findall(r"(\w+)\(", "\n".join(row.text for row in body))
                if is_used or called.intersection(calls[1:]):
                    heading = f"=== {file.path}:{span.start + 1} (related, unchanged) {name}"
                    shown = [heading, *(f" {row.text}" for row in body[:_RELATED_LINES])]
                    found.append((not is_used, name, shown))
    yield from {name: shown for _, name, shown in sorted(found, key=lambda f: f[0])}.items()


def _left_out(files: Sequence[FileChange], chunks: list[_Chunk], kept: list[_Chunk]) -> list[str]:
    lost = Counter[str]()
    for sign, some in ((1, chunks), (-1, kept)):
        for chunk in some:
            lost[files[chunk.file].path] += sign * max(1, len(chunk.rows))
    if not (most := (+lost).most_common()):
        return []
    named = ", ".join(f"{shorten(path, 60)} ({count:,})" for path, count in most[:_MAX_FILES_NAMED])
    more = f", and {len(most) - _MAX_FILES_NAMED:,} more files" * (len(most) > _MAX_FILES_NAMED)
    return [f"[left out: {lost.total():,} changed lines of {named}{more}]"]


def _joined(lines: Sequence[str], cap: int) -> str:
    text = redact("\n".join(visible(line.replace("\r", " ")) for line in lines))
    return "\n".join(
        line if len(line) <= _MAX_LINE or line.startswith("[left out") else f"{line[:_MAX_LINE]}…"
        for line in text.split("\n")[:cap]
    )


# How much a change matters: as a whole, and row by row.


def _level(changes: Sequence[FileChange]) -> Level:
    if not (real := [change for change in changes if not change.cosmetic]):
        return Level.NONE
    code = [change for change in real if change.role is Role.CODE and change.rows]
    written = [change for change in real if change.role in _BEHAVIOUR]
    rows = [row for change in written for row in _active(change, change.rows)]
    # In prose, "commit" and "state" are everyday words.
    technical = [change for change in written if change.role is not Role.INSTRUCTIONS]
    if (
        len(code) > 1
        or len(rows) > _MAX_LIGHT_LINES
        or any(change.alters_api for change in code)
        or any(_DEEP.search(_words(change)) for change in technical)
        or _is_critical(changes)
    ):
        return Level.DEEP
    return Level.LIGHT


def _is_critical(changes: Sequence[FileChange]) -> bool:
    written = [c for c in changes if c.role in _BEHAVIOUR and not c.cosmetic]
    return any(_SECURITY.search(_words(change)) for change in written)


def _heat(change: FileChange, rows: Sequence[DiffRow]) -> float:
    """How important these rows are to show.

    Edited logic ranks above new logic, and new logic above data, tests and prose.
    """
    active = _active(change, rows)
    text = _spaced("\n".join(row.text[:300] for row in active))
    logic = sum(bool(_LOGIC.search(row.text[:300])) for row in active) / (len(active) + 2)
    risk = 2 * bool(_SECURITY.search(text)) + bool(_DEEP.search(text))
    edited = len({row.sign for row in active}) == 2
    score = 1 + 3 * logic + risk + 3 * edited if active and not change.cosmetic else 0.1
    return _WEIGHTS[change.role] * (score if rows else 2)


def _active(change: FileChange, rows: Iterable[DiffRow]) -> list[DiffRow]:
    """The changed rows, without blank lines and comments."""
    if change.role is Role.INSTRUCTIONS:
        return [row for row in rows if row.sign != " " and row.text.strip()]
    return [row for row in rows if row.sign != " " and not _REMARK.match(row.text)]


def _words(change: FileChange) -> str:
    rows = _active(change, change.rows)
    # The line that takes a lock is often unchanged, and just above the change.
    above = (one for one, two in pairwise(change.rows) if one.sign == " " != two.sign)
    rows += [row for row in above if re.search(r"(?i)\block|mutex", row.text)]
    return _spaced(
        "\n".join([change.path, *{r.symbol for r in rows}, *(r.text[:300] for r in rows)])
    )


def _spaced(text: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_.]", " ", text).lower()
