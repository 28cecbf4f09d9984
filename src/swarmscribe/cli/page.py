"""The morning view as one HTML page, built as a tree so that no entry's text can become markup."""

import math
from collections.abc import Callable, Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from .._base.text import shorten, visible
from ..curation.reviewing import Matter
from ..entries.entry import MAX_CURATED_BYTES, Entry, full_text
from ..library.succession import successor
from ..trials.overview import Overview, Standing
from . import figures
from .output import line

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
_MAX_LESSONS = 200
"""How many lessons each section shows."""
_WIDTH, _LEFT, _RIGHT, _ROW = 1000, 320, 760, 24


def page(view: Overview, load: Callable[[str], Entry | None], place: str) -> str:
    """`load` gives the entry at a key, and `place` has the options for the commands to repeat."""
    html = Element("html", lang="en")
    head, body = _add(html, "head"), _add(html, "body")
    _add(head, "meta", charset="utf-8")
    _add(head, "meta", http_equiv="Content-Security-Policy", content=_POLICY)
    _add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _add(head, "title", "swarmscribe report")
    _add(head, "style").text = _STYLE
    _add(body, "h1", "swarmscribe report")
    _add(body, "p", f"As of {view.at:%Y-%m-%d %H:%M} UTC.", class_="note")
    found, statuses = figures.sections(view), {e.name: e.status for e in view.entries}

    def lessons(parent: Element, items: Sequence[tuple[str, str, str, Matter | None]]) -> None:
        for key, name, note, matter in items[:_MAX_LESSONS]:
            commands = figures.commands(name, matter, statuses.get(name, ""), place)
            _lesson(parent, name, note, load(key), commands)
        if (more := len(items) - _MAX_LESSONS) > 0:
            _add(parent, "p", f"{more} more are not shown. `swarmscribe list` has them all.")

    section = _section(body, f"Needs you ({len(view.concerns)})")
    section.set("class", "concerns")
    lessons(section, view.concerns)
    if not view.concerns:
        _add(section, "p", "Nothing needs you.")
    section = _section(body, f"New since {view.since:%Y-%m-%d %H:%M} UTC ({len(found.new)})")
    lessons(section, [(e.key, e.name, f"{c.action}, {e.status}", None) for c, e in found.new])
    if changes := found.other_changes[:_MAX_LESSONS]:
        cells = ([f"{c.at:%Y-%m-%d %H:%M}", c.action, c.name, c.why] for c in changes)
        _table(section, "changes", ("at (UTC)", "action", "name", "why"), cells)
    section = _section(body, f"Used ({len(found.used)})")
    _forest(section, [entry for entry in found.used if entry.evidence.effect])
    rows = _table(section, "figures", *figures.table(found.used))
    for entry, row in zip(found.used, rows, strict=True):
        row[1].set("class", entry.status)
    if savings := figures.savings(view):
        _add(section, "p", savings)
    shown = {*(concern.key for concern in view.concerns), *(e.key for _, e in found.new)}
    lessons(section, [(e.key, e.name, e.status, None) for e in found.used if e.key not in shown])
    if view.holdout:
        section = _section(body, "Holdout")
        _table(section, "changes", figures.HOLDOUT_HEADERS, figures.holdout_rows(view))
    rest = _add(body, "details" if found.rest else "div")
    _add(rest, "summary" if found.rest else "p", figures.the_rest(view, found.rest))
    lessons(rest, [(entry.key, entry.name, entry.status, None) for entry in found.rest])
    _add(body, "p", figures.headline(view), class_="note")
    return f"<!doctype html>\n{tostring(html, 'unicode', method='html')}\n"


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
    _add(article, "small", figures.origin(entry) + (became and f" It was {became}."))
    for command in commands:
        _add(article, "code", command)


def _forest(section: Element, entries: list[Standing]) -> None:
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
        _add(row, "text", f"{figures.effect_text(entry)}, {entry.status}", x=_RIGHT + 16, y=y + 4)


def _section(body: Element, heading: str) -> Element:
    _add(body, "h2", heading)
    return _add(body, "section")


def _table(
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
