"""Commands for tuning the reflex."""

from collections import Counter, defaultdict
from typing import BinaryIO

import attrs
import click

from .._base.failures import FormatError
from ..reflex import Level, Reflex
from ..traces import MAX_TRACE_BYTES, read_trace
from . import options
from .output import say, say_json, say_table, warn

_MAX_PROBLEMS = 10


@click.group()
def reflex() -> None:
    """Try the loop reflex on recorded runs."""


@reflex.command(epilog=options.examples("swarmscribe reflex replay runs.jsonl --repeats 4"))
@click.argument("file", type=click.File("rb"))
@click.option(
    "--repeats",
    type=click.IntRange(min=2),
    default=3,
    show_default=True,
    help="How many identical calls with identical results count as a loop.",
)
@click.option(
    "--failures",
    type=click.IntRange(min=1),
    default=3,
    show_default=True,
    help="How many failures in a row with the same error count as a loop.",
)
@click.option("--polling", metavar="NAME", multiple=True, help="A tool or command that polls.")
@click.option(
    "--polling-repeats",
    type=click.IntRange(min=2),
    default=30,
    show_default=True,
    help="How many repeats of a polling call count as a loop.",
)
@options.as_json
def replay(
    file: BinaryIO,
    repeats: int,
    failures: int,
    polling: tuple[str, ...],
    polling_repeats: int,
    as_json: bool,
) -> None:
    """Show where the reflex would have warned or triggered in a trace.

    FILE is JSON Lines of calls or runs, a list of OpenAI-style messages, or a record of Claude
    Code, Codex, mini-swe-agent, SWE-agent or Harbor (ATIF). Each run, and each agent within it, has
    a fresh reflex. If there are several runs, a column gives each run's id, or else its position.
    Unreadable records are named on standard error.
    """
    try:
        runs, problems = read_trace(file.read(MAX_TRACE_BYTES + 1))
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
    rows, number = [], 0
    for position, run in enumerate(runs, 1):
        reflexes.clear()
        for place, agent, tool, args, result, failed, blocked in run.calls:
            number += 1
            signal = reflexes[agent].observe(tool, args, result, error=failed, blocked=blocked)
            if signal.level is not Level.OK:
                where = {"number": number, "run": run.id or str(position), "place": place}
                rows.append(where | {"agent": agent} | attrs.asdict(signal))
    if as_json:
        return say_json({"calls": number, "runs": len(runs), "signals": rows})
    if rows:
        agents = {call.agent for run in runs for call in run.calls}
        headers = ["number", *["run"] * (len(runs) > 1), "place", *["agent"] * (len(agents) > 1)]
        headers += ["level", "trigger", "count", "call"]
        say_table(headers, ([row[key] for key in headers] for row in rows))
    levels = Counter(row["level"] for row in rows)
    counts = f"calls={number}, warnings={levels['warn']}, triggers={levels['trigger']}"
    return say(f"runs={len(runs)}, {counts}" if len(runs) > 1 else counts)
