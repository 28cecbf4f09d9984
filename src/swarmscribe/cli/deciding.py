"""Commands with which a person decides on entries, and lists or reverses the changes."""

import sys
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import partial
from textwrap import indent

import attrs
import click

from .._base.failures import ConflictError, FormatError, NotFoundError, describe
from .._base.text import normalise, shorten
from ..curation import reviewing
from ..curation.reviewing import Concern, Matter
from ..entries.changes import Change
from ..entries.entry import Entry, bookkeeping
from ..entries.recipes import trigger_for
from ..library import ledger, lifecycle, shelves
from ..library.ledger import Editor, editing
from ..library.shelves import Shelved
from ..library.succession import text_with_repeats
from ..recall.catalog import Catalog
from ..store import paths
from ..store.interface import Store
from ..swarm.library import Library, person
from ..trials.overview import overview
from ..trials.replay import from_failed_tasks
from . import options
from .errors import TOP, say_error
from .options import LibraryPlace
from .output import line, say, say_change, say_json_list, say_table, warn
from .status import origin

_WHY = "decided in review"
_MAX_SUGGESTED = 5

_REFUSALS = (ConflictError, FormatError, NotFoundError)
"""The errors that concern one entry, so that a command can go on to the next."""

_why = click.option("--why", "--reason", default="", help="The reason, for the ledger.")


def _status_command(method: Callable[..., Change], help: str, example: str) -> click.Command:
    @click.command(method.__name__, help=help, epilog=options.examples(example))
    @click.argument("names", metavar="NAME...", nargs=-1, required=True)
    @_why
    @options.pass_place
    def command(place: LibraryPlace, names: tuple[str, ...], why: str) -> None:
        _change_each(names, partial(method, place.library(), why=why))

    return command


approve = _status_command(
    Library.approve,
    "Accept entries that await approval.\n\nOne on hold or listed for review is kept unchanged.",
    "swarmscribe approve suite-red",
)
pin = _status_command(
    Library.pin,
    "Trust entries, so that no trial withholds them.\n\n"
    "For a trusted entry, this declines a waiting change.",
    "swarmscribe pin tsc-exits-2",
)
quarantine = _status_command(
    Library.quarantine,
    "Retire entries, and reject their later repeats.",
    'swarmscribe quarantine tsc-exits-2 --why "We no longer use tsc."',
)
restore = _status_command(
    Library.restore,
    "Bring entries back from quarantine.\n\n"
    "A trusted one stays trusted, and others start a fresh trial.",
    "swarmscribe restore use-npm",
)


@click.command(epilog=options.examples("swarmscribe fold tsc-emits-nothing tsc-exits-2"))
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.argument("into")
@_why
@options.pass_place
def fold(place: LibraryPlace, names: tuple[str, ...], into: str, why: str) -> None:
    """Merge entries that say the same thing.

    Each NAME is retired as a repeat of INTO, which gains its triggers and sources.
    """
    _change_each(names, partial(place.library().fold, into=into, why=why))


def _change_each(names: Iterable[str], change: Callable[[str], Change]) -> None:
    """Change each entry in turn, and report the refused ones together at the end."""
    problems = []
    for name in dict.fromkeys(names):
        try:
            say_change(change(name))
        except _REFUSALS as error:
            problems.append(line(describe(error)))
    if problems:
        raise click.ClickException("\n".join(problems))


@click.command()
@click.argument("name", required=False)
@options.as_json
@options.pass_place
def log(place: LibraryPlace, name: str | None, as_json: bool) -> None:
    """List the changes to the library or one entry, oldest first."""
    changes = (
        change
        for change in ledger.changes(place.open()[0])
        if name in (None, change.name) or f"; {name} is replaced by " in change.why
    )
    if as_json:
        return say_json_list(changes)
    return say_table(
        ["id", "at (UTC)", "who", "action", "name", "why"],
        ([c.id, f"{c.at:%Y-%m-%d %H:%M}", c.who, c.action, c.name, c.why] for c in changes),
        "There are no changes.",
    )


@click.command()
@click.argument("id", required=False)
@options.pass_place
def undo(place: LibraryPlace, id: str | None) -> None:
    """Reverse a change from `log`, by default the last."""
    say(str(place.library().undo(id)))


@click.command(
    epilog=options.examples(
        'swarmscribe add "gcc: command not found" "Run `make toolchain` first."'
    )
)
@click.argument("trigger")
@click.argument("body")
@options.pass_place
def add(place: LibraryPlace, trigger: str, body: str) -> None:
    """Write a trusted entry, which agents get at once.

    TRIGGER says when it applies, ideally in the error's words. BODY says what to do.
    """
    _add(*place.open(), trigger, body)


def _add(store: Store, catalog: Catalog, trigger: str, body: str) -> None:
    with editing(store, person()) as editor:
        say_change(reviewing.add(editor, catalog.top, normalise(trigger), normalise(body)))


@click.command()
@options.pass_place
def review(place: LibraryPlace) -> None:
    """Decide on each lesson that waits for you, with one key.

    Then add lessons for the costliest errors that have none.
    """
    store, catalog = place.open()
    view = overview(store, catalog, datetime.now(UTC))
    concerns = [concern for concern in view.concerns if concern.matter is not Matter.NOTICE]
    errors = [error for error in view.errors if not error.lesson][:TOP]
    total = len(concerns) + len(errors)
    for number, concern in enumerate(concerns, 1):
        if not _ReviewItem(store, catalog, concern, f"[{number}/{total}]").decide():
            return
    for number, error in enumerate(errors, len(concerns) + 1):
        say(f"\n[{number}/{total}] This error keeps coming back:")
        say_error(error, with_scripts=True)
        if (key := _read_key("[a]dd a lesson, [s]kip, [q]uit", "asq")) == "q":
            return
        if key == "a":
            body = _read_line("What should an agent do (nothing to skip)? ")
            # In piped input, the key may have had a line of its own.
            if body := body or ("" if sys.stdin.isatty() else _read_line("")):
                _add(store, catalog, trigger_for(error.line), body)
    say("That was the last one." if total else "Nothing waits for you.")


@attrs.frozen
class _ReviewItem:
    """One entry in a review, with the dialogue about it."""

    store: Store
    catalog: Catalog
    concern: Concern
    number: str

    def decide(self) -> bool:
        """Show the entry, and ask until it is settled or skipped. False if the person quits."""
        keys = {"a": "approve", "e": "edit", "f": "fold", "r": "retire", "s": "skip", "q": "quit"}
        if self.concern.matter is Matter.CHANGE:
            keys = {"a": "approve", "d": "decline the change"} | keys
        shown = None
        while found := self._load():
            if found != shown:
                self._show(shown := found)
            key = _read_key(
                ", ".join(f"[{word[0]}]{word[1:]}" for word in keys.values()), "".join(keys)
            )
            if key in "sq":
                return key == "s"
            try:
                if self._act(key, found):
                    break
            except (*_REFUSALS, click.ClickException) as error:
                warn(f"Error: {describe(error)}")
        return True

    def _load(self) -> Shelved | None:
        """Read the entry, or give None if an earlier decision or another person has removed it."""
        store, key = self.store, self.concern.key
        return shelves.load(store, key) if store.exists(key) else None

    def _show(self, found: Shelved) -> None:
        entry, concern = found.entry, self.concern
        say(f"\n{self.number} {line(concern.name)}\nWhy: {line(concern.why)}")
        _show_text(entry)
        say(line(origin(entry)))
        is_patch = concern.matter is Matter.CHANGE and not bookkeeping(entry).retires
        for name in (entry.name,) if is_patch else bookkeeping(entry).replaces:
            if old := reviewing.load(self.store, paths.entry_key(paths.CANON, name)):
                say(f"It would take the place of {line(name)}:")
                _show_text(old)

    def _act(self, key: str, found: Shelved) -> bool:
        """Carry out one key's action, and return whether the entry needs no further decision."""
        name, top = found.entry.name, self.catalog.top
        if key == "e":
            return self._edit(found)
        if key == "f":
            into = self._choose(found.entry)
            return bool(into) and self._commit(found, lambda e: lifecycle.fold(e, name, _WHY, into))
        if key == "a":
            failed = partial(from_failed_tasks, self.store, self.catalog.location)
            return self._commit(found, lambda e: reviewing.approve(e, top, failed, name, _WHY))
        step = lifecycle.decline if key == "d" else lifecycle.quarantine
        return self._commit(found, lambda editor: step(editor, name, _WHY))

    def _commit(self, shown: Shelved, step: Callable[[Editor], Change]) -> bool:
        with editing(self.store, person()) as editor:
            now = self._load()
            if not now or text_with_repeats(now.entry) != text_with_repeats(shown.entry):
                raise ConflictError("its text has changed since it was shown")
            say_change(step(editor))
        return True

    def _edit(self, found: Shelved) -> bool:
        entry = found.entry
        if (text := click.edit(f"{entry.description}\n\n{entry.body}\n", extension=".md")) is None:
            say("It was not saved, so nothing has changed.")
            return False
        trigger, _, body = text.strip().partition("\n")
        self._commit(found, lambda e: reviewing.edit(e, self.catalog.top, found.key, trigger, body))
        if self.concern.matter is not Matter.DOUBT:
            return False
        concerns = overview(self.store, self.catalog, datetime.now(UTC)).concerns
        return not any(c.key == found.key and c.matter is Matter.DOUBT for c in concerns)

    def _choose(self, entry: Entry) -> str:
        """The name of the entry to fold into, or an empty string."""
        matches = self.catalog.search(
            f"{entry.description}\n{entry.body}",
            limit=_MAX_SUGGESTED,
            keep=lambda card: card.key.startswith(f"{paths.CANON}/") and card.name != entry.name,
        )
        names = {str(number): match.card.name for number, match in enumerate(matches, 1)}
        for number, match in enumerate(matches, 1):
            say(line(f"{number}. {match.card.name}: {shorten(match.card.description, 80)}"))
        answer = _read_line("Fold it into (a number or a name, or nothing to go back): ")
        return names.get(answer, answer)


def _show_text(entry: Entry) -> None:
    text = indent(text_with_repeats(entry), "  | ", lambda _: True)
    say(f"  When: {line(entry.description)}\n{text}")


def _read_line(question: str) -> str:
    click.echo(question, nl=False)
    return sys.stdin.readline().strip()


def _read_key(question: str, keys: str) -> str:
    """Wait for one of `keys`. Piped input works too, and its end counts as q."""
    click.echo(f"{question}? ", nl=False)
    while True:
        try:
            key = (click.getchar() if sys.stdin.isatty() else sys.stdin.read(1)).lower() or "q"
        except EOFError:
            key = "q"
        if len(key) == 1 and key in keys:
            click.echo(key)
            return key
