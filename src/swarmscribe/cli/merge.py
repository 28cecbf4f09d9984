"""The `merge` commands that read and write a pull request. None of them merges."""

import json
from typing import Any, BinaryIO

import attrs
import click

from .._base.converter import converter, structure
from .._base.failures import FormatError, describe
from .._base.processes import CommandModel
from ..merge import Finding, Line, Refusal, Reply, State, diff_fingerprint
from ..merge.gate import Sink
from . import merge_options, options, proofs
from .merge_options import Place
from .output import line, say, say_json, warn

_EXIT_CODES = {State.READY: 0, State.WAIT: 3, State.BLOCKED: 4}
_SINK_TIMEOUT = 60.0

_number = click.argument("number", type=click.IntRange(min=1))
_done = click.option("--reviewer-done", is_flag=True, help="The reviewer has finished its round.")
_sink = click.option(
    "--sink-command",
    metavar="COMMAND",
    help="A program that gets the gate's message on standard input.",
)


class _RefusalReporter(click.Group):
    """A group that prints each rule that refused one of its commands."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            for unmet in refusal.unmet:
                warn(f"Refused: {unmet}")
            ctx.exit(1)


@click.group(cls=_RefusalReporter, commands=proofs.COMMANDS)
def merge() -> None:
    """Check a pull request's proofs, reviews and approval.

    NUMBER is the pull request. No command merges it.
    """


def _program(command: str | None) -> Sink | None:
    return None if command is None else CommandModel(command, _SINK_TIMEOUT)


@merge.command()
@_number
@_done
@options.as_json
@merge_options.place()
def status(number: int, reviewer_done: bool, as_json: bool, place: Place) -> None:
    """List each unmet rule, and say who acts next.

    It exits with 0 for ready, 3 for wait and 4 for blocked.
    """
    found = place.gate(number).status(reviewer_done=reviewer_done)
    if as_json:
        summary = {"state": found.state, "next_actor": found.next_actor}
        say_json(summary | converter.unstructure(found))
    else:
        say(str(found))
    click.get_current_context().exit(_EXIT_CODES[found.state])


@merge.command("resolve-threads")
@_number
@options.dry_run
@click.option("--record", is_flag=True, help="Also set the body's CI and Threads lines.")
@merge_options.place()
def resolve_threads(number: int, dry_run: bool, record: bool, place: Place) -> None:
    """Resolve the accepted review threads."""
    gate = place.gate(number)
    results = gate.resolve_threads(dry_run=dry_run)
    for result in results:
        say(line(str(result)))
    if dry_run:
        warn("This was a dry run: nothing was resolved.")
    elif record:
        gate.refresh(results)
    if refused := [result for result in results if result.refused]:
        raise click.ClickException(line(f"could not resolve {refused[0].url}: {refused[0].why}"))


@merge.command()
@_number
@click.argument("thread")
@click.argument("note")
@click.option("--fixed-in", metavar="SHA", help="Accept it as fixed in this commit.")
@click.option("--not-a-defect", is_flag=True, help="Accept it as needing no change.")
@click.option("--still-open", is_flag=True, help="The finding still stands.")
@merge_options.place()
def reply(
    number: int,
    thread: str,
    note: str,
    fixed_in: str | None,
    not_a_defect: bool,
    still_open: bool,
    place: Place,
) -> None:
    """As the reviewer, answer THREAD, an id or URL, with NOTE."""
    if bool(fixed_in) + not_a_defect + still_open != 1:
        raise click.UsageError("give one of --fixed-in, --not-a-defect and --still-open")
    other = Reply.not_a_defect if not_a_defect else Reply.still_open
    answer = Reply.fixed(fixed_in, note) if fixed_in else other(note)
    place.gate(number).reply(thread, answer)
    say(str(answer))


@merge.command()
@_number
@click.option("--reviewed", required=True, metavar="SHA", help="The commit that was read.")
@click.option(
    "--findings",
    type=click.File("rb"),
    help="A JSON array of objects with path, line and body, and optionally correctness and "
    "start_line.",
)
@click.option("--summary", default="", help="Text for the review's body.")
@options.dry_run
@merge_options.place()
def review(
    number: int, reviewed: str, findings: BinaryIO | None, summary: str, dry_run: bool, place: Place
) -> None:
    """Submit this round's review, whose verdict the rules choose."""
    items = _read_findings(findings) if findings else []
    built = place.gate(number).review(reviewed, findings=items, summary=summary, dry_run=dry_run)
    say(f"{built.event}\n\n{built.body}")


def _read_findings(file: BinaryIO) -> list[Finding]:
    expected = "the findings must be an array of path, line and body"
    try:
        items = json.loads(proofs.read_given(file))
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{expected}: {error}") from None
    findings = structure(items, list[Finding], expected)
    # A misspelt `correctness` would otherwise turn a minor finding into a request for changes.
    if unknown := set().union(*items) - attrs.fields_dict(Finding).keys():
        raise FormatError(f"{expected}: {min(unknown)!r:.60} is not a field of a finding")
    return findings


@merge.command("line")
@_number
@click.argument("label")
@click.argument("text")
@click.argument("details", nargs=-1)
@merge_options.place()
def set_line(number: int, label: str, text: str, details: tuple[str, ...], place: Place) -> None:
    """Set one line of the pull request's Verification section."""
    place.gate(number).update(new := Line(label, text, details))
    say(str(new))


@merge.command()
@_number
@merge_options.place()
def recheck(number: int, place: Place) -> None:
    """As the tester, note that the checks ran again after a rebase."""
    say(place.gate(number).recheck().details[-1])


@merge.command()
@_number
@click.option("--key", required=True, help="The issue's id.")
@_done
@click.option("--post", is_flag=True, help="Post it as a comment.")
@_sink
@click.option(
    "--queue-command",
    metavar="COMMAND",
    help="A program that gets it last. Its failure only warns.",
)
@merge_options.place()
def ready(
    number: int,
    key: str,
    reviewer_done: bool,
    post: bool,
    sink_command: str | None,
    queue_command: str | None,
    place: Place,
) -> None:
    """Resolve accepted threads, and announce READY if every rule is met."""

    def queue(message: str) -> None:
        try:
            CommandModel(queue_command or "", _SINK_TIMEOUT)(message)
        except Exception as error:
            warn(f"The queue did not take it: {describe(error)}")

    gate, sink = place.gate(number), _program(sink_command)
    last = queue if queue_command else None
    say(gate.ready(key, reviewer_done=reviewer_done, post=post, sink=sink, queue=last))


@merge.command()
@_number
@click.option(
    "--surface", default="production", show_default=True, help="Where the check was made."
)
@click.option("--command", default="", help="What you ran, or the run's id.")
@click.option("--observed", default="", help="What it showed.")
@click.option("--link", default="", help="Where to see it.")
@click.option("--pending", metavar="WHAT", help="Record what it waits for, and exit with 1.")
@_sink
@merge_options.place()
def production(
    number: int, pending: str | None, sink_command: str | None, place: Place, **check: str
) -> None:
    """After the merge, record the check in production."""
    gate = place.gate(number)
    if pending is not None:
        gate.update(Line("Production", f"pending {pending}"))
        raise click.ClickException(line(f"sign-off is refused: the check is pending {pending}"))
    say(str(gate.production(**check, sink=_program(sink_command))))


@merge.command()
@click.argument("base")
@click.argument("head", default="HEAD")
@merge_options.place(remote=False)
def fingerprint(base: str, head: str, place: Place) -> None:
    """Print the hash of what HEAD changes since it left BASE."""
    say(diff_fingerprint(place.repo, base, head, settings=place.settings))
