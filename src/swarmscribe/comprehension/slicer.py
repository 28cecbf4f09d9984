"""Cutting a diff down to what a coach, and a person, can take in."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import attrs

from .._base.disk import StrPath
from .._base.failures import log
from .._base.git import top_level
from .._base.redaction import redact
from .._base.text import shorten, visible
from . import changes, weighing
from .changes import FileChange, Role
from .config import Config, Context, load_config
from .rubric import Level

MANY_FILES = 12
MAX_LINE = 500

_CHUNK = 20
_RELATED_LINES = 8
_NAMED = 12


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
    for notice in notices:
        log.warning("%s", notice)
    cap, around = caps.maxDiffLines, caps.unifiedContextLines
    chunks = sorted(_chunks(files), key=lambda chunk: -chunk.heat)
    related: dict[str, list[str]] = {}
    small = len(files) <= MANY_FILES and sum(len(chunk.rows) for chunk in chunks) <= cap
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
        level=weighing.level(files),
        warnings=tuple(notices),
        _critical=weighing.is_critical(files),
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
                joins = last and last[-1] == place - 1 and len(last) < _CHUNK
                if not (
                    joins and (file.rows[last[0]].symbol == row.symbol or not row.text.strip())
                ):
                    runs.append([])
                runs[-1].append(place)
        heats = [(weighing.heat(file, [file.rows[n] for n in run]), run) for run in runs or [[]]]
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
    named = ", ".join(f"{shorten(path, 60)} ({count:,})" for path, count in most[:_NAMED])
    more = f", and {len(most) - _NAMED:,} more files" * (len(most) > _NAMED)
    return [f"[left out: {lost.total():,} changed lines of {named}{more}]"]


def _joined(lines: Sequence[str], cap: int) -> str:
    text = redact("\n".join(visible(line.replace("\r", " ")) for line in lines))
    return "\n".join(
        line if len(line) <= MAX_LINE or line.startswith("[left out") else f"{line[:MAX_LINE]}…"
        for line in text.split("\n")[:cap]
    )
