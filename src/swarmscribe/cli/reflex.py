"""Commands for tuning the reflex."""

from collections import Counter, defaultdict
from typing import BinaryIO

import attrs
import click

from .._base.failures import FormatError
from .._base.text import decode
from ..reflex import Level, Reflex
from ..reflex.traces import read_trace
from . import options
from .output import say, say_json, say_table, warn

MAX_TRACE_BYTES = 256 * 1024 * 1024
_MAX_PROBLEMS = 10


@click.group()
def reflex() -> None:
    """Try the loop reflex on recorded runs."""


@reflex.command()
@click.argument("file", type=click.File("rb"))
@click.option("--repeats", type=click.IntRange(min=2), default=3, show_default=True)
@click.option("--failures", type=click.IntRange(min=1), default=3, show_default=True)
@click.option("--polling", metavar="NAME", multiple=True, help="A tool or command that polls.")
@click.option("--polling-repeats", type=click.IntRange(min=2), default=30, show_default=True)
@options.as_json
def replay(
    file: BinaryIO,
    repeats: int,
    failures: int,
    polling: tuple[str, ...],
    polling_repeats: int,
    as_json: bool,
) -> None:
    """Show where the reflex would have fired in a trace.

    FILE is JSON Lines of calls, a Claude Code transcript or a SWE-agent .traj.
    """
    try:
        if len(data := file.read(MAX_TRACE_BYTES + 1)) > MAX_TRACE_BYTES:
            raise FormatError(f"it is past the limit of {MAX_TRACE_BYTES:,} bytes")
        calls, problems = read_trace(decode(data))
    except FormatError as error:
        raise FormatError(f"the trace cannot be replayed: {error}") from None
    for problem in problems[:_MAX_PROBLEMS]:
        warn(f"Skipped {problem}")
    if len(problems) > _MAX_PROBLEMS:
        warn(f"Skipped {len(problems) - _MAX_PROBLEMS} more.")
    reflexes: defaultdict[str, Reflex] = defaultdict(
        lambda: Reflex(
            repeats=repeats, failures=failures, polling=polling, polling_repeats=polling_repeats
        )
    )
    rows = []
    for number, (place, agent, tool, args, result, failed, blocked) in enumerate(calls, 1):
        signal = reflexes[agent].observe(tool, args, result, error=failed, blocked=blocked)
        if signal.level is not Level.OK:
            rows.append({"number": number, "place": place, "agent": agent} | attrs.asdict(signal))
    if as_json:
        return say_json({"calls": len(calls), "signals": rows})
    if rows:
        headers = ["number", "place", *["agent"] * (len(reflexes) > 1), "level", "trigger", "count"]
        say_table([*headers, "call"], ([row[key] for key in (*headers, "call")] for row in rows))
    levels = Counter(row["level"] for row in rows)
    return say(f"calls={len(calls)}, warnings={levels['warn']}, triggers={levels['trigger']}")
