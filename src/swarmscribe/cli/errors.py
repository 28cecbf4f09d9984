"""Commands about errors: which ones keep costing calls, and what an agent is told of one."""

import sys
from collections.abc import Sequence

import click

from .._base.failures import FormatError
from .._base.text import decode, shorten
from ..calls.call import read_call
from ..fixes.costs import RecurringError
from ..recall.advice import errors_of
from ..recall.explaining import Explainer, Verdict
from . import options
from .options import LibraryPlace
from .output import line, say, say_json

TOP = 5
"""How many errors the other commands show."""
_MAX_OUTPUT = 64 * 1024 * 1024
_TRENDS = {"rarer": " It is getting rarer.", "commoner": " It is getting commoner.", "steady": ""}


@click.command(epilog=options.examples("swarmscribe errors --limit 5"))
@options.count("--limit", 1, 20, "The most to list. With --json, all are listed.")
@options.as_json
@options.pass_place
def errors(place: LibraryPlace, limit: int, as_json: bool) -> None:
    """List the errors that recur, by the calls that they cost.

    Learning counts them.
    """
    found = place.library().errors()
    if as_json:
        return say_json(found)
    if not found:
        return say("No error has recurred. Errors are counted by `learn` and by Run(learn=True).")
    return say_errors(found, limit, with_scripts=True)


def say_errors(found: Sequence[RecurringError], limit: int, *, with_scripts: bool = False) -> None:
    say(f"Recurring errors ({len(found)}):")
    for error in found[:limit]:
        say_error(error, with_scripts=with_scripts)
    if len(found) > limit:
        command = f"swarmscribe errors --limit {len(found)}"
        say(f"  and {len(found) - limit} more, which `{command}` lists")


def say_error(error: RecurringError, *, with_scripts: bool) -> None:
    say(f"  {line(error.line if with_scripts else shorten(error.line, 140))}")
    say(f"    {figures_of(error)}")
    for way, tasks in error.ways.items() if with_scripts else ():
        say(f"    {tasks:>4} by {line(way.replace(chr(10), '; '))}")
    say(f"    {line(lesson_of(error))}")


def figures_of(error: RecurringError) -> str:
    return (
        f"It cost {error.calls:,} calls in {error.tasks:,} tasks, "
        f"of which {error.got_past:,} got past it.{_TRENDS[error.trend]}"
    )


def lesson_of(error: RecurringError) -> str:
    return f"Lesson: {error.lesson} ({error.why})." if error.lesson else f"No lesson: {error.why}."


@click.command(epilog=options.examples("echo 'bash: gcc: command not found' | swarmscribe why"))
@click.option("--command", default="", help="The failed command, which some lessons depend on.")
@options.sources
@options.as_json
@options.pass_place
def why(place: LibraryPlace, command: str, sources: tuple[str, ...], as_json: bool) -> None:
    """Explain the advice for a failed call's output on standard input."""
    if not sys.stdin or sys.stdin.isatty():
        raise click.UsageError("pipe the failed call's output into this command")
    if len(data := sys.stdin.buffer.read(_MAX_OUTPUT + 1)) > _MAX_OUTPUT:
        raise FormatError(f"the output has more than {_MAX_OUTPUT >> 20} MiB")
    met = errors_of(read_call("shell", {"command": command}, decode(data), True))
    entries = Explainer(place.open(sources=sources)[1]).explain(met)
    if as_json:
        rows = [{"name": e.card.name, "verdict": e.verdict, "why": e.why} for e in entries]
        return say_json({"errors": [error.line for error in met], "entries": rows})
    if not met:
        return say("No error is found in this output, so no agent is advised on it.")
    say("\n".join(["Errors, the likeliest cause first:", *(f"  {line(e.line)}" for e in met)]))
    if entries:
        say("\n".join(["Entries:", *(_line_of(e.card.name, e.verdict, e.why) for e in entries)]))
    if all(entry.verdict is Verdict.NO_FIT for entry in entries):
        say("No entry fits. To write one, run: swarmscribe add TRIGGER BODY")
    return None


def _line_of(name: str, verdict: str, reason: str) -> str:
    return f"  {line(f'{name} ({verdict}): {reason}')}"
