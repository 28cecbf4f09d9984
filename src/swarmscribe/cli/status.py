"""The morning view: `status` prints it as text or JSON, and `report` writes it as an HTML page.

The page is built as a tree, so that no entry's text can become markup.
"""

import math
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import click

from .._base.text import shorten, visible
from ..curation.reviewing import Matter, load
from ..entries.changes import Change, ChangeAction
from ..entries.entry import MAX_CURATED_BYTES, Entry, Status, bookkeeping, full_text, is_routine
from ..fixes.costs import RecurringError
from ..library.succession import successor
from ..store import paths
from ..trials.evidence import CAPS, Counts, Interval, in_decimals, in_points
from ..trials.overview import EntryView, Overview, overview
from . import options
from .errors import TOP, figures_of, lesson_of, say_errors
from .options import LibraryPlace
from .output import line, say, say_json, say_table

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_MAX_LISTED = 20
_MAX_LESSONS = 200
"""How many lessons each section of the page shows."""
_HEADERS = (
    *("name", "status", "offered", "passed", "withheld", "passed", "effect (95% interval)"),
    *("errors", "effect on calls", "outside trials", "reads", "cost difference"),
)
_HOLDOUT_HEADERS = ("for a task", "with the library", "held out", "difference (95% interval)")
_MEASURES = {
    "passed": ("passed, in %", 100, 0),
    "calls": (f"calls, up to {CAPS['calls']:g}", 1, 2),
    "failed_calls": (f"failed calls, up to {CAPS['failed_calls']:g}", 1, 2),
    "cost_usd": (f"cost in USD, up to {CAPS['cost_usd']:g}", 1, 3),
}
"""The heading, the scale and the decimal places of each of the holdout's measures."""
_ALWAYS_COUNTED = ("promoted", "rejected", "proven", "quarantined")
_ARRIVALS = (
    *(ChangeAction.PROMOTED, ChangeAction.APPROVED, ChangeAction.IMPORTED, ChangeAction.RESTORED),
    ChangeAction.ADDED,
)
_ONLY_COUNTED = (ChangeAction.AWAITING, ChangeAction.REJECTED, ChangeAction.NOTED)
_RECOVERY = {"helps": ", speeds recovery", "harms": ", slows recovery", "": ""}
_VERBS = {Status.QUARANTINED.value: ["restore"], Status.TRUSTED.value: ["quarantine"]}
_STYLE = """
:root { color-scheme: light dark; --good: #18794e; --bad: #c62a2f; --dim: #687076; --rule: #8884 }
@media (prefers-color-scheme: dark) { :root { --good: #4cc38a; --bad: #ff6369; --dim: #9ba1a6 } }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2rem; font-size: 1.15rem }
section { overflow-x: auto }
article { border-left: 3px solid var(--rule); padding-left: 1rem; margin: 1.25rem 0 }
article, article * { overflow-wrap: anywhere }
article :is(h3, p, pre) { margin: .25rem 0 }
h3 { font-size: 1rem }
pre { white-space: pre-wrap; background: #8881; padding: .6rem; max-height: 22rem; overflow: auto }
code { display: block; width: fit-content; margin-top: .2rem; user-select: all }
details, div { margin-top: 2rem }
.concerns article { border-color: var(--bad) }
.concerns .why { color: var(--bad) }
small, .note, .why { color: var(--dim) }
small { display: block }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .35rem .6rem; border-bottom: 1px solid var(--rule); text-align: left }
td { vertical-align: top }
.figures :is(th, td):nth-child(n + 3) { text-align: right }
.figures td:nth-child(n + 3), .changes td:first-child { white-space: nowrap }
svg { width: 100%; min-width: 46rem; max-width: 62rem; font-size: 13px; fill: currentColor }
svg line { stroke: currentColor; stroke-width: 2 }
svg .grid { stroke: var(--rule); stroke-width: 1 }
svg .zero { stroke: var(--dim); stroke-width: 1 }
.proven { color: var(--good) }
.quarantined { color: var(--bad) }
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"

_WIDTH, _LEFT, _RIGHT, _ROW = 1000, 320, 760, 24
"""In the plot of effects: its width, the ends of its axis, and the height of a row."""


def _moment(context: click.Context, parameter: click.Parameter, text: str) -> datetime:
    try:
        if ago := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text.strip().lower()):
            return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: float(ago[1])})
        given = datetime.fromisoformat(text.strip().upper())
        return given.astimezone(UTC) if given.tzinfo else given.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise click.BadParameter(
            f"{text!r:.60} is neither an age, like 12h or 7d, nor a time, like 2026-01-31T18:00"
        ) from None


_since = click.option(
    "--since",
    default="24h",
    show_default=True,
    metavar="WHEN",
    callback=_moment,
    help="What counts as new: an age (90m, 12h, 7d) or an ISO 8601 time, in UTC unless it has "
    "an offset.",
)


@click.command(epilog=options.examples("swarmscribe status --since 12h"))
@_since
@options.as_json
@options.pass_place
def status(place: LibraryPlace, since: datetime, as_json: bool) -> None:
    """Show what needs you, what is new, and what helped."""
    view = overview(*place.open(), since)
    if as_json:
        return say_json(_as_json(view))
    found, flags = _sections(view), _place_flags(*place)
    if view.concerns:
        _say_list("Needs you", [f"{c.name}: {c.why}" for c in view.concerns], "status --json")
        if any(concern.matter is not Matter.NOTICE for concern in view.concerns):
            say(f"  To go through these, run: swarmscribe review{flags}")
    else:
        say("Nothing needs you.")
    if view.errors:
        say("")
        say_errors(view.errors, TOP)
    if news := [f"{c.action} {e.name}: {shorten(e.description, 100)}" for c, e in found.new]:
        say("")
        _say_list("New", news, "log")
    if found.other_changes:
        say("")
        _say_list("Changed", list(map(str, found.other_changes)), "log")
    if standing := [f"{e.name}: {shorten(e.description, 100)}" for e in view.entries if e.stands]:
        say("")
        _say_list("Standing notes", standing, "status --json")
    if found.used:
        say(f"\nUsed ({len(found.used)}):")
        say_table(*_figures(found.used), or_paragraphs=True)
    if savings := _savings(view):
        say(savings)
    if view.holdout:
        say("\nHoldout:")
        say_table(_HOLDOUT_HEADERS, _holdout_rows(view))
    return say("\n" + f"{_the_rest(view, found.rest)} {_headline(view)}".lstrip())


def _say_list(heading: str, items: list[str], command: str) -> None:
    say(f"{heading} ({len(items)}):")
    for item in items[:_MAX_LISTED]:
        say(f"  {line(item)}")
    if len(items) > _MAX_LISTED:
        say(f"  and {len(items) - _MAX_LISTED} more, which `swarmscribe {command}` lists")


@click.command(epilog=options.examples("swarmscribe report --since 7d week.html"))
@click.argument("file", required=False, type=click.Path(dir_okay=False, allow_dash=True))
@click.option("--output", "-o", metavar="FILE", help="The same as FILE.")
@_since
@options.pass_place
def report(place: LibraryPlace, file: str | None, output: str | None, since: datetime) -> None:
    """Write the status and each lesson's text as an HTML page.

    FILE defaults to swarmscribe-report.html, and - is standard output.
    """
    store, catalog = place.open()
    # The page's commands may be pasted in any folder.
    flags = _place_flags(place.root and catalog.location.shown, str(catalog.location.repo))
    html = _page(overview(store, catalog, since), partial(load, store), flags).encode()
    if (target := file or output or "swarmscribe-report.html") == "-":
        click.echo(html, nl=False)
    else:
        path = Path(target).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(html)
        say(f"Wrote {path}")


def _as_json(view: Overview) -> dict[str, Any]:
    def interval(of: Interval | None) -> dict[str, float] | None:
        return of._asdict() if of else None

    return {
        "at": view.at,
        "since": view.since,
        "queue": view.queue,
        "awaiting": view.awaiting,
        "needs_a_person": [{"name": c.name, "why": c.why} for c in view.concerns],
        "errors": view.errors,
        "counts": _counts(view),
        "calls_saved": _calls_saved(view),
        "holdout": {
            measure: {
                "cap": CAPS[measure],
                "with_library": {"tasks": tasks[0], "mean": means[0]},
                "held_out": {"tasks": tasks[1], "mean": means[1]},
                "difference": interval(difference),
            }
            for measure, (tasks, means, difference) in view.holdout.items()
        },
        "changes": view.changes,
        "entries": [
            {
                "name": name,
                "status": status,
                "description": description,
                "stands": stands,
                "offered": evidence.offered.figures(),
                "withheld": evidence.withheld.figures(),
                "outside_trials": evidence.outside_trials.figures(),
                "effect": interval(evidence.effect),
                "recovery": evidence.recovery,
                "recovery_effect": interval(evidence.recovery_effect),
                "calls_saved": evidence.calls_saved,
                "reads": evidence.reads,
                "cost_difference_usd": evidence.cost_difference,
                "review": review,
            }
            for name, status, description, evidence, review, _, stands in view.entries
        ],
    }


# The words and figures that the terminal and the page share.


class _Sections(NamedTuple):
    """The parts of the view that come after "Needs you". One entry may be in several of them."""

    new: list[tuple[Change, EntryView]]
    """The entries that have come into use, newest first, and imports last."""
    other_changes: list[Change]
    """Every other change to an entry, newest first."""
    used: list[EntryView]
    rest: list[EntryView]


def _sections(view: Overview) -> _Sections:
    in_canon = {e.name: e for e in view.entries if e.key.startswith(f"{paths.CANON}/")}
    newest = sorted(view.changes, key=lambda change: change.action != ChangeAction.IMPORTED)[::-1]
    fine = in_canon.keys() - {concern.name for concern in view.concerns}
    arrivals = {c.name: c for c in newest if c.action in _ARRIVALS and c.name in fine}
    used = [e for e in view.entries if e.evidence.reads or any(a.tasks for a in e.evidence.arms)]
    shown = {*arrivals, *(entry.name for entry in used), *(c.name for c in view.concerns)}
    return _Sections(
        new=[(change, in_canon[name]) for name, change in arrivals.items()],
        other_changes=[c for c in newest if c.action not in (*_ARRIVALS, *_ONLY_COUNTED)],
        used=sorted(used, key=_interest),
        rest=[entry for entry in view.entries if not (entry.name in shown or entry.stands)],
    )


def _interest(entry: EntryView) -> tuple[bool, float]:
    """Sorts by the effect on passes, best first. Entries without one follow, most used first."""
    if effect := entry.evidence.effect:
        return False, -effect.estimate
    return True, -sum(arm.tasks for arm in entry.evidence.arms)


def _counts(view: Overview) -> dict[str, int]:
    return {**dict.fromkeys(_ALWAYS_COUNTED, 0), **Counter(c.action for c in view.changes)}


def _headline(view: Overview) -> str:
    done = ", ".join(f"{n} {action.replace('_', ' ')}" for action, n in _counts(view).items())
    return (
        f"Queue: {view.queue}. Awaiting approval: {len(view.awaiting)}. "
        f"Since {view.since:%Y-%m-%d %H:%M} UTC: {done}."
    )


def _the_rest(view: Overview, rest: list[EntryView]) -> str:
    if not view.entries:
        return "There are no entries."
    statuses = ", ".join(f"{n} {status}" for status, n in Counter(e.status for e in rest).items())
    return f"Other entries, none of them used yet: {statuses}." if rest else ""


def origin(entry: Entry) -> str:
    """Where an entry came from, as a sentence."""
    if bookkeeping(entry).synced:
        return "It came from the team's shared folder."
    if is_routine(entry):
        return "It was learned from the commands that tasks ran."
    if not entry.candidates:
        return "It was imported." if bookkeeping(entry).imported else "A person added it."
    first = f"Proposed by {', '.join(entry.agents[:1]) or 'an agent'} as {entry.candidates[0]}"
    first += f" in run {entry.runs[0]}" if entry.runs else ""
    repeats = bookkeeping(entry).corroborations
    times = "once" if repeats == 1 else f"{repeats} times"
    return f"{first}, and repeated {times}." if repeats else f"{first}."


def _place_flags(root: str | None, repo: str) -> str:
    """The options that led to this library. A URL is left out, since it may hold a password."""
    given = {"--root": None if "://" in (root or "") else root, "--repo": repo != "." and repo}
    return "".join(f" {option} {shlex.quote(value)}" for option, value in given.items() if value)


def _effect_text(entry: EntryView) -> str:
    return in_points(effect) if (effect := entry.evidence.effect) else "-"


def _shares(view: Overview) -> list[tuple[float, float]]:
    """For each entry, the calls that it saves at one error, and how many errors count as its own.

    An error at which several entries were offered is divided among them, so that it counts once.
    """
    trials = (entry.evidence for entry in view.entries)
    return [
        (-effect.estimate, t.offered.own_errors) for t in trials if (effect := t.recovery_effect)
    ]


def _calls_saved(view: Overview) -> float:
    return sum(saved * errors for saved, errors in _shares(view))


def _savings(view: Overview) -> str:
    """A sentence on the calls that advice has saved, if any recovery has been compared."""
    if not (shares := _shares(view)):
        return ""
    errors = sum(errors for _, errors in shares)
    has_notes = any(entry.evidence.offered.from_the_start for entry in view.entries)
    where = "" if has_notes else f", at {errors:,.0f} errors"
    return f"Calls saved in all: about {_calls_saved(view):z,.0f}{where}."


def _holdout_rows(view: Overview) -> list[list[str]]:
    rows = []
    for measure, (tasks, means, difference) in view.holdout.items():
        heading, scale, places = _MEASURES[measure]
        cells = [
            "-" if mean is None else f"{scale * mean:.{places}f} ({count:,} tasks)"
            for count, mean in zip(tasks, means, strict=True)
        ]
        cells.append(in_decimals(difference, places, scale=scale) if difference else "-")
        rows.append([heading, *cells])
    return rows


def _figures(entries: list[EntryView]) -> tuple[list[str], list[list[str]]]:
    """The headers and the rows, without the columns in which no entry has anything."""
    columns = zip(_HEADERS, *map(_figures_row, entries), strict=True)
    kept = [column for column in columns if not {"0", "-"}.issuperset(column[1:])]
    headers, *rows = map(list, zip(*kept, strict=True)) if kept else [[]]
    return headers, rows


def _figures_row(entry: EntryView) -> list[str]:
    evidence, cost = entry.evidence, entry.evidence.cost_difference

    def arm_cells(arm: Counts) -> tuple[str, str]:
        return str(arm.tasks), "-" if arm.pass_rate is None else f"{arm.pass_rate:.0%}"

    return [
        entry.name,
        entry.status + _RECOVERY[evidence.recovery],
        *arm_cells(evidence.offered),
        *arm_cells(evidence.withheld),
        _effect_text(entry),
        str(evidence.offered.errors + evidence.withheld.errors),
        in_decimals(recovery, 1) if (recovery := evidence.recovery_effect) else "-",
        str(evidence.outside_trials.tasks),
        str(evidence.reads),
        "-" if cost is None else f"{cost:+z.4f} USD",
    ]


# The page.


def _page(view: Overview, load: Callable[[str], Entry | None], flags: str) -> str:
    """`load` gives the entry at a key, and `flags` has the options for the commands to repeat."""
    html = Element("html", lang="en")
    head, body = _add(html, "head"), _add(html, "body")
    _add(head, "meta", charset="utf-8")
    _add(head, "meta", http_equiv="Content-Security-Policy", content=_POLICY)
    _add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _add(head, "title", "swarmscribe report")
    _add(head, "style").text = _STYLE
    _add(body, "h1", "swarmscribe report")
    _add(body, "p", f"As of {view.at:%Y-%m-%d %H:%M} UTC.", class_="note")
    found, statuses = _sections(view), {e.name: e.status for e in view.entries}

    def lessons(parent: Element, items: Sequence[tuple[str, str, str, Matter | None]]) -> None:
        for key, name, note, matter in items[:_MAX_LESSONS]:
            commands = _commands(name, matter, statuses.get(name, ""), flags)
            _lesson(parent, name, note, load(key), commands)
        if (more := len(items) - _MAX_LESSONS) > 0:
            _add(parent, "p", f"{more} more are not shown. `swarmscribe list` has them all.")

    section = _html_section(body, f"Needs you ({len(view.concerns)})")
    section.set("class", "concerns")
    lessons(section, view.concerns)
    if not view.concerns:
        _add(section, "p", "Nothing needs you.")
    if view.errors:
        section = _html_section(body, f"Recurring errors ({len(view.errors)})")
        for error in view.errors[:TOP]:
            _error(section, error, flags)
        if (more := len(view.errors) - TOP) > 0:
            _add(section, "p", f"{more} more are not shown. `swarmscribe errors` has them all.")
    section = _html_section(body, f"New since {view.since:%Y-%m-%d %H:%M} UTC ({len(found.new)})")
    lessons(section, [(e.key, e.name, f"{c.action}, {e.status}", None) for c, e in found.new])
    if changes := found.other_changes[:_MAX_LESSONS]:
        cells = ([f"{c.at:%Y-%m-%d %H:%M}", c.action, c.name, c.why] for c in changes)
        _html_table(section, "changes", ("at (UTC)", "action", "name", "why"), cells)
    if standing := [(e.key, e.name, e.status, None) for e in view.entries if e.stands]:
        lessons(_html_section(body, f"Standing notes ({len(standing)})"), standing)
    section = _html_section(body, f"Used ({len(found.used)})")
    _plot_effects(section, [entry for entry in found.used if entry.evidence.effect])
    rows = _html_table(section, "figures", *_figures(found.used))
    for entry, row in zip(found.used, rows, strict=True):
        row[1].set("class", entry.status)
    if savings := _savings(view):
        _add(section, "p", savings)
    shown = {*(concern.key for concern in view.concerns), *(e.key for _, e in found.new)}
    shown |= {key for key, *_ in standing}
    lessons(section, [(e.key, e.name, e.status, None) for e in found.used if e.key not in shown])
    if view.holdout:
        section = _html_section(body, "Holdout")
        _html_table(section, "changes", _HOLDOUT_HEADERS, _holdout_rows(view))
    rest = _add(body, "details" if found.rest else "div")
    _add(rest, "summary" if found.rest else "p", _the_rest(view, found.rest))
    lessons(rest, [(entry.key, entry.name, entry.status, None) for entry in found.rest])
    _add(body, "p", _headline(view), class_="note")
    return f"<!doctype html>\n{tostring(html, 'unicode', method='html')}\n"


def _commands(name: str, matter: Matter | None, status: str, flags: str) -> list[str]:
    """The commands that act on an entry, ready to paste. `flags` has the options to repeat."""
    verbs = _VERBS.get(status, ["pin", "quarantine"])
    if matter is Matter.CHANGE:
        return [_command("approve", name, flags), f"swarmscribe review{flags}"]
    if matter in (Matter.ENTRY, Matter.DOUBT):
        verbs = ["approve", "quarantine"]
    return [_command(verb, name, flags) for verb in verbs]


def _command(verb: str, name: str, flags: str) -> str:
    return f"swarmscribe {verb}{flags} {'-- ' * name.startswith('-')}{shlex.quote(name)}"


def _lesson(
    parent: Element, name: str, note: str, entry: Entry | None, commands: list[str]
) -> None:
    article = _add(parent, "article")
    _add(article, "h3", name)
    _add(article, "p", note[:1].upper() + note[1:], class_="why")
    if entry is None:
        return
    _add(article, "p", entry.description)
    text = visible(full_text(entry))
    cut = "\n(It is cut here. `swarmscribe show` has all of it.)" * (len(text) > MAX_CURATED_BYTES)
    _add(article, "pre").text = text[:MAX_CURATED_BYTES] + cut
    became = successor(entry)
    _add(article, "small", origin(entry) + (became and f" It was {became}."))
    for command in commands:
        _add(article, "code", command)


def _error(parent: Element, error: RecurringError, flags: str) -> None:
    article = _add(parent, "article")
    _add(article, "h3", error.line)
    _add(article, "p", figures_of(error), class_="why")
    if error.ways:
        ways = (
            f"{tasks:>4} by {way}".replace("\n", "\n" + " " * 8)
            for way, tasks in error.ways.items()
        )
        _add(article, "pre").text = visible("\n".join(ways))
    _add(article, "p", lesson_of(error))
    if not error.lesson:
        _add(article, "code", f"{_command('add', error.line, flags)} 'What to do.'")


def _plot_effects(section: Element, entries: list[EntryView]) -> None:
    if not entries:
        _add(section, "p", "No entry has outcomes in both arms yet: use Run(trials=True).")
        return
    note = "Points of pass rate that an entry adds when it is offered, with 95% intervals."
    _add(section, "p", note, class_="note")
    effects = [entry.evidence.effect or () for entry in entries]
    step = 10 if (reach := max(abs(100 * x) for effect in effects for x in effect)) <= 50 else 25
    span, bottom = step * max(1, math.ceil(reach / step)), _ROW * len(entries) + 8

    def across(points: float) -> float:
        return round(_LEFT + (points + span) / (2 * span) * (_RIGHT - _LEFT), 1)

    svg = _add(section, "svg", viewBox=f"0 0 {_WIDTH} {bottom + 44}", role="img", aria_label=note)
    for tick in range(-span, span + 1, step):
        x = across(tick)
        _add(svg, "line", x1=x, x2=x, y1=0, y2=bottom, class_="grid" if tick else "zero")
        _add(svg, "text", f"{tick:+d}" if tick else "0", x=x, y=bottom + 16, text_anchor="middle")
    _add(svg, "text", "← harms", x=across(0) - 12, y=bottom + 38, text_anchor="end")
    _add(svg, "text", "helps →", x=across(0) + 12, y=bottom + 38)
    for number, (entry, effect) in enumerate(zip(entries, effects, strict=True)):
        estimate, low, high = (across(100 * share) for share in effect)
        row, y = _add(svg, "g", class_=entry.status), _ROW * number + 16
        _add(row, "title", f"{entry.name}: {entry.description}")
        _add(row, "text", shorten(entry.name, 40), x=_LEFT - 16, y=y + 4, text_anchor="end")
        _add(row, "line", x1=low, x2=high, y1=y, y2=y)
        _add(row, "circle", cx=estimate, cy=y, r=4.5)
        _add(row, "text", f"{_effect_text(entry)}, {entry.status}", x=_RIGHT + 16, y=y + 4)


def _html_section(body: Element, heading: str) -> Element:
    _add(body, "h2", heading)
    return _add(body, "section")


def _html_table(
    parent: Element, style: str, headers: Sequence[str], rows: Iterable[Sequence[str]]
) -> list[Element]:
    if not (listed := list(rows)):
        return []
    table = _add(parent, "table", class_=style)
    for number, cells in enumerate([headers, *listed]):
        row = _add(table, "tr")
        for cell in cells:
            _add(row, "td" if number else "th", cell)
    return list(table)[1:]


def _add(parent: Element, tag: str, text: str = "", /, **attributes: object) -> Element:
    named = {key.rstrip("_").replace("_", "-"): str(value) for key, value in attributes.items()}
    element = SubElement(parent, tag, named)
    element.text, element.tail = line(text), "\n"
    return element
