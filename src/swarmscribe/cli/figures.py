"""The morning view in words and in JSON, for the terminal and the page alike."""

import shlex
from collections import Counter
from typing import Any, NamedTuple

import attrs

from ..curation.reviewing import Matter
from ..entries.changes import Change, ChangeAction
from ..entries.entry import Entry, Status, bookkeeping
from ..store import paths
from ..trials.evidence import CAPS, Counts, Interval, in_decimals, in_points
from ..trials.overview import Overview, Standing

_HEADERS = (
    *("name", "status", "offered", "passed", "withheld", "passed", "effect (95% interval)"),
    *("errors", "effect on calls", "outside trials", "reads", "cost difference"),
)
HOLDOUT_HEADERS = ("for a task", "with the library", "held out", "difference (95% interval)")
_MEASURES = {
    "passed": ("passed, in %", 100, 0),
    "failed_calls": (f"failed calls, up to {CAPS['failed_calls']:g}", 1, 2),
    "cost_usd": (f"cost in USD, up to {CAPS['cost_usd']:g}", 1, 3),
}
"""The heading, the scale and the decimal places of each of the holdout's measures."""
_ALWAYS_COUNTED = ("promoted", "rejected", "proven", "quarantined")
_ARRIVALS = (
    *(ChangeAction.PROMOTED, ChangeAction.APPROVED, ChangeAction.IMPORTED, ChangeAction.RESTORED),
)
_VERBS = {Status.QUARANTINED.value: ["restore"], Status.TRUSTED.value: ["quarantine"]}
_ONLY_COUNTED = (ChangeAction.AWAITING, ChangeAction.REJECTED, ChangeAction.NOTED)


def counts(view: Overview) -> dict[str, int]:
    return {**dict.fromkeys(_ALWAYS_COUNTED, 0), **Counter(c.action for c in view.changes)}


def headline(view: Overview) -> str:
    done = ", ".join(f"{n} {action.replace('_', ' ')}" for action, n in counts(view).items())
    return (
        f"Queue: {view.queue}. Awaiting approval: {len(view.awaiting)}. "
        f"Since {view.since:%Y-%m-%d %H:%M} UTC: {done}."
    )


class Sections(NamedTuple):
    """The parts of the view that come after "Needs you". One entry may be in several of them."""

    new: list[tuple[Change, Standing]]
    """The entries that have come into use, newest first, and imports last."""
    other_changes: list[Change]
    """Every other change to an entry, newest first."""
    used: list[Standing]
    rest: list[Standing]


def sections(view: Overview) -> Sections:
    in_canon = {e.name: e for e in view.entries if e.key.startswith(f"{paths.CANON}/")}
    newest = sorted(view.changes, key=lambda change: change.action != ChangeAction.IMPORTED)[::-1]
    fine = in_canon.keys() - {concern.name for concern in view.concerns}
    arrivals = {c.name: c for c in newest if c.action in _ARRIVALS and c.name in fine}
    used = [entry for entry in by_interest(view) if _is_used(entry)]
    shown = {*arrivals, *(entry.name for entry in used), *(c.name for c in view.concerns)}
    return Sections(
        new=[(change, in_canon[name]) for name, change in arrivals.items()],
        other_changes=[c for c in newest if c.action not in (*_ARRIVALS, *_ONLY_COUNTED)],
        used=used,
        rest=[entry for entry in view.entries if entry.name not in shown],
    )


def _is_used(entry: Standing) -> bool:
    return bool(entry.evidence.reads or any(arm.tasks for arm in entry.evidence.arms))


def the_rest(view: Overview, rest: list[Standing]) -> str:
    if not view.entries:
        return "There are no entries."
    statuses = ", ".join(f"{n} {status}" for status, n in Counter(e.status for e in rest).items())
    return f"Other entries, none of them used yet: {statuses}." if rest else ""


def commands(name: str, matter: Matter | None, status: str, place: str) -> list[str]:
    """The commands that act on an entry, ready to paste. `place` has the options to repeat."""
    verbs = _VERBS.get(status, ["pin", "quarantine"])
    if matter is Matter.CHANGE:
        return [_command("approve", name, place), f"swarmscribe review{place}"]
    if matter in (Matter.ENTRY, Matter.DOUBT):
        verbs = ["approve", "quarantine"]
    return [_command(verb, name, place) for verb in verbs]


def _command(verb: str, name: str, place: str) -> str:
    return f"swarmscribe {verb}{place} {'-- ' * name.startswith('-')}{shlex.quote(name)}"


def place_options(root: str | None, repo: str) -> str:
    """The options that led to this library. A URL is left out, since it may hold a password."""
    given = {"--root": None if "://" in (root or "") else root, "--repo": repo != "." and repo}
    return "".join(f" {option} {shlex.quote(value)}" for option, value in given.items() if value)


def origin(entry: Entry) -> str:
    """Where an entry came from, as a sentence."""
    if bookkeeping(entry).synced:
        return "It came from the team's shared folder."
    if not entry.candidates:
        return "It was imported." if bookkeeping(entry).imported else "A person added it."
    first = f"Proposed by {', '.join(entry.agents[:1]) or 'an agent'} as {entry.candidates[0]}"
    first += f" in run {entry.runs[0]}" if entry.runs else ""
    repeats = bookkeeping(entry).corroborations
    times = "once" if repeats == 1 else f"{repeats} times"
    return f"{first}, and repeated {times}." if repeats else f"{first}."


def by_interest(view: Overview) -> list[Standing]:
    """Sort by the effect on passes, best first. Entries without one follow, most used first."""

    def place(entry: Standing) -> tuple[bool, float]:
        if effect := entry.evidence.effect:
            return False, -effect.estimate
        return True, -sum(arm.tasks for arm in entry.evidence.arms)

    return sorted(view.entries, key=place)


def effect_text(entry: Standing) -> str:
    return in_points(effect) if (effect := entry.evidence.effect) else "-"


def status_text(entry: Standing) -> str:
    recovery = {"helps": ", speeds recovery", "harms": ", slows recovery", "": ""}
    return entry.status + recovery[entry.evidence.recovery]


def _shares(view: Overview) -> list[tuple[float, float]]:
    """For each entry, the calls that it saves at one error, and how many errors count as its own.

    An error at which several entries were offered is divided among them, so that it counts once.
    """
    trials = (entry.evidence for entry in view.entries)
    return [
        (-effect.estimate, t.offered.own_errors) for t in trials if (effect := t.recovery_effect)
    ]


def calls_saved(view: Overview) -> float:
    return sum(saved * errors for saved, errors in _shares(view))


def savings(view: Overview) -> str:
    """A sentence on the calls that advice has saved, if any recovery has been compared."""
    if not (shares := _shares(view)):
        return ""
    errors = sum(errors for _, errors in shares)
    return f"Calls saved in all: about {calls_saved(view):z,.0f}, at {errors:,.0f} errors."


def holdout_rows(view: Overview) -> list[list[str]]:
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


def table(entries: list[Standing]) -> tuple[list[str], list[list[str]]]:
    """The headers and the rows, without the columns in which no entry has anything."""
    columns = zip(_HEADERS, *map(_row, entries), strict=True)
    kept = [column for column in columns if not {"0", "-"}.issuperset(column[1:])]
    headers, *rows = map(list, zip(*kept, strict=True)) if kept else [[]]
    return headers, rows


def _row(entry: Standing) -> list[str]:
    evidence, cost = entry.evidence, entry.evidence.cost_difference

    def rate(arm: Counts) -> str:
        return "-" if arm.pass_rate is None else f"{arm.pass_rate:.0%}"

    return [
        entry.name,
        status_text(entry),
        *(
            cell
            for arm in (evidence.offered, evidence.withheld)
            for cell in (str(arm.tasks), rate(arm))
        ),
        effect_text(entry),
        str(evidence.offered.errors + evidence.withheld.errors),
        in_decimals(recovery, 1) if (recovery := evidence.recovery_effect) else "-",
        str(evidence.outside_trials.tasks),
        str(evidence.reads),
        "-" if cost is None else f"{cost:+z.4f} USD",
    ]


def as_data(view: Overview) -> dict[str, Any]:
    def arm(of: Counts) -> dict[str, Any]:
        return attrs.asdict(of.figures())

    def interval(of: Interval | None) -> dict[str, float] | None:
        return of._asdict() if of else None

    return {
        "at": view.at,
        "since": view.since,
        "queue": view.queue,
        "awaiting": view.awaiting,
        "needs_a_person": [{"name": c.name, "why": c.why} for c in view.concerns],
        "counts": counts(view),
        "calls_saved": calls_saved(view),
        "holdout": {
            measure: {
                "cap": CAPS[measure],
                "with_library": {"tasks": tasks[0], "mean": means[0]},
                "held_out": {"tasks": tasks[1], "mean": means[1]},
                "difference": interval(difference),
            }
            for measure, (tasks, means, difference) in view.holdout.items()
        },
        "changes": [attrs.asdict(change) for change in view.changes],
        "entries": [
            {
                "name": name,
                "status": status,
                "description": description,
                "offered": arm(evidence.offered),
                "withheld": arm(evidence.withheld),
                "outside_trials": arm(evidence.outside_trials),
                "effect": interval(evidence.effect),
                "recovery": evidence.recovery,
                "recovery_effect": interval(evidence.recovery_effect),
                "calls_saved": evidence.calls_saved,
                "reads": evidence.reads,
                "cost_difference_usd": evidence.cost_difference,
                "review": review,
            }
            for name, status, description, evidence, review, _ in view.entries
        ],
    }
