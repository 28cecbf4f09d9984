"""Printing text that agents wrote, so that it cannot steer the terminal."""

import json
import math
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import chain, islice
from typing import Any, TypeVar

import attrs
import click

from .._base.text import one_line, visible
from ..entries.changes import Change, ChangeAction, Report

T = TypeVar("T")

_PAGE = 1000
_GAP = "  "
_ONLY_COUNTED = (ChangeAction.UNCHANGED, ChangeAction.SIGHTED)


def line(text: str) -> str:
    return one_line(visible(text))


def say(text: str) -> None:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    click.echo(visible(text).encode(encoding, "replace").decode(encoding))


def warn(text: str) -> None:
    click.echo(line(text), err=True)


def say_json(value: object, indent: int | None = 2) -> None:
    """Print JSON, in which an attrs instance is an object and a time is in ISO 8601."""
    click.echo(json.dumps(value, indent=indent, default=_plain))


def say_json_list(items: Iterable[object]) -> None:
    """Print what `say_json` would for a list, a page at a time."""
    start = "["
    for page in _pages(items):
        click.echo(start + json.dumps(page, indent=2, default=_plain)[1:-2], nl=False)
        start = ","
    click.echo("[]" if start == "[" else "\n]")


def _plain(value: Any) -> object:
    return value.isoformat() if isinstance(value, datetime) else attrs.asdict(value, recurse=False)


def say_report(report: Report, as_json: bool, *, whole: bool = True) -> None:
    if as_json:
        say_json(report.changes)
    elif whole:
        lines = [str(c) for c in report.changes if c.action not in _ONLY_COUNTED]
        say("\n".join([*lines, str(report).partition("\n")[0]]))
    else:
        say(str(report))


def say_change(change: Change) -> None:
    say(f"{change.action} {change.name}" + (change.id and f" (change {change.id})"))


def say_table(
    headers: Sequence[str],
    rows: Iterable[Sequence[object]],
    empty: str = "",
    *,
    or_paragraphs: bool = False,
) -> None:
    """A table whose cells wrap on a terminal, and that has one row a line anywhere else.

    It is printed a page at a time, so a later page may have wider columns. With no rows, the text
    `empty` is printed in its place, if there is one. With `or_paragraphs`, each row of a table that
    is too wide becomes a paragraph.
    """
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else math.inf
    pages = _pages([line(str(cell)) for cell in row] for row in rows)
    if not (first := next(pages, [])) and empty:
        return say(empty)
    header, widths = list(headers), [0] * len(headers)
    for page in chain([[header, *first]], pages):
        sizes = [[_width(cell) for cell in row] for row in page]
        widths = [max(column) for column in zip(widths, *sizes, strict=True)]
        if sum(widths) + len(_GAP) * (len(widths) - 1) > room:
            if or_paragraphs:
                say("\n".join(_paragraph(header, r, int(room)) for r in page if r is not header))
            else:
                say(_wrapped(page, has_header=page[0] is header))
            continue
        padded = (
            _GAP.join([cell + " " * (w - n) for cell, n, w in zip(row, size, widths, strict=True)])
            for row, size in zip(page, sizes, strict=True)
        )
        say("\n".join(row.rstrip() for row in padded))
    return None


def _pages(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while page := list(islice(rest, _PAGE)):
        yield page


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _paragraph(header: list[str], row: list[str], width: int) -> str:
    """The first cell on a line of its own, and then each other one after its header."""
    cells = zip(header[1:], row[1:], strict=True)
    # A no-break space keeps each figure on one line with its header.
    text = ", ".join(f"{name}: {cell}".replace(" ", "\xa0") for name, cell in cells)
    lines = textwrap.fill(text, width, initial_indent="    ", subsequent_indent="    ")
    return f"  {row[0]}\n" + lines.replace("\xa0", " ")


def _wrapped(rows: list[list[str]], *, has_header: bool) -> str:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, show_header=has_header)
    for header in rows[0]:
        table.add_column(header, overflow="fold")
    for row in rows[has_header:]:
        table.add_row(*map(Text, row))
    console = Console(color_system=None)
    with console.capture() as captured:
        console.print(table)
    return "\n".join(row.rstrip() for row in captured.get().splitlines())


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Give a function to call with the work done and the total. Only a terminal shows the bar."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        job = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(job, completed=done, total=total)
