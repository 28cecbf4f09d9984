"""Printing text that agents wrote, so that it cannot steer the terminal."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

import click

from .._base.text import one_line, visible


def line(text: str) -> str:
    return one_line(visible(text))


def say(text: str) -> None:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    click.echo(visible(text).encode(encoding, "replace").decode(encoding))


def warn(text: str) -> None:
    click.echo(line(text), err=True)


def say_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, default=datetime.isoformat))


def say_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A table whose cells wrap on a terminal, and that has one row a line anywhere else."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*(Text(line(str(cell))) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000, color_system=None)
    with console.capture() as captured:
        console.print(table)
    say("\n".join(row.rstrip() for row in captured.get().splitlines()))


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function that takes the work done, and all of it. Only a terminal shows the bar."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        job = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(job, completed=done, total=total)
