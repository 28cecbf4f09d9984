"""Commands that show what an agent would be told, by recall and by the reflex."""

import sys
from collections import Counter, defaultdict
from typing import Any, BinaryIO

import attrs
import click

from .._base.failures import FormatError
from .._base.text import decode
from ..recall import briefing, ranking
from ..recall.catalog import tool_names
from ..recall.learnings import HEADING
from ..recall.notes import notes_for
from ..reflex import Level, Reflex
from ..semantic import SettingsEmbedder
from ..swarm.settings import resolve
from ..traces import MAX_TRACE_BYTES, read_trace
from . import options
from .options import LibraryPlace
from .output import line, say, say_json, say_table, warn

_MAX_PROBLEMS = 10

_words = click.argument("words", metavar="TEXT", nargs=-1, required=True)


def _text(words: tuple[str, ...]) -> str:
    if words == ("-",) and sys.stdin:
        return decode(sys.stdin.buffer.read(4 * ranking.MAX_QUERY_CHARACTERS))
    return " ".join(words)


@click.command(epilog=options.examples('swarmscribe search "tsc fails after a clean"'))
@_words
@options.count("--limit", 1, 5, "The most to list.")
@click.option("--source", help="Only this source: library, learnings, local or a host.")
@click.option("--kind", help="Only this kind.")
@options.sources
@options.as_json
@options.pass_place
def search(
    place: LibraryPlace,
    words: tuple[str, ...],
    sources: tuple[str, ...],
    as_json: bool,
    **filters: Any,
) -> None:
    """Find the entries that best match TEXT.

    Give - for standard input.
    """
    hits = place.library(sources=sources).search(_text(words), **filters)
    if as_json:
        return say_json(hits)
    rows = ([hit.name, f"{hit.score:.2f}", hit.description] for hit in hits)
    return say_table(["name", "score", "description"], rows, "No skill matches.")


@click.command(epilog=options.examples('swarmscribe brief --explain "Find out why tsc exits 2"'))
@_words
@click.option("--tool", "tools", multiple=True, help="One of the agent's tools. Repeatable.")
@options.count("--limit", 1, briefing.DEFAULT_LIMIT, "The most entries.")
@options.count("--max-tokens", 0, briefing.DEFAULT_TOKENS, "The briefing's size limit.")
@click.option("--inline", is_flag=True, help="Include the bodies that fit.")
@click.option("--explain", is_flag=True, help="Show why notes stand, and how well entries fit.")
@options.sources
@options.as_json
@options.pass_place
def brief(
    place: LibraryPlace,
    words: tuple[str, ...],
    tools: tuple[str, ...],
    limit: int,
    max_tokens: int,
    inline: bool,
    explain: bool,
    sources: tuple[str, ...],
    as_json: bool,
) -> None:
    """Print the standing notes and the briefing for the task TEXT.

    Give - for standard input.
    """
    _, catalog = place.open(sources=sources)
    task = _text(words)
    with_notes = resolve(place.repo, {}, ["standing_notes"]).get("standing_notes", True)
    draft = briefing.draft(
        catalog, task, tools or None, limit, max_tokens, inline, with_notes=with_notes
    )
    result = briefing.render(draft)
    notes = notes_for(catalog, task, tool_names(tools) or None) if explain and with_notes else ()
    standing = [
        {
            "name": n.card.name,
            "briefed": n.card.name in result.names,
            "why": n.why,
            "left_out": n.left_out,
        }
        for n in notes
    ]
    reasons = [
        {
            "name": match.card.name,
            "briefed": match.card.name in result.names,
            "fit": round(ranking.fit(match), 2),
            "coverage": round(ranking.coverage(match), 2),
            **({} if match.closeness is None else {"closeness": round(match.closeness, 2)}),
            "terms": _strongest_terms(match),
        }
        for match in (briefing.contenders(catalog, task, tools or None, limit) if explain else ())
    ]
    if as_json:
        fields = {"text": result.text, "names": result.names}
        fields["learningsInjected"] = result.learnings_injected
        say_json(fields | ({"explanation": reasons, "standing": standing} if explain else {}))
        return
    if result.text:
        say(result.text)
    if notes:
        say("\nWhy each note stands:")
    for note in notes:
        left_out = note.left_out and f" It is left out, since {note.left_out}."
        say(line(f"- {note.card.name}: {note.why}.{left_out}"))
    if explain:
        say(f"\nAn entry needs a fit of {ranking.MIN_FIT} or a coverage of {ranking.MIN_COVERAGE}.")
        headers = list(reasons[0]) if reasons else ["name", "briefed", "fit", "coverage", "terms"]
        if "closeness" in headers:
            say(f"It also fits if its fit and its closeness add up to {ranking.MIN_SUM}.")
        say_table(headers, (list(reason.values()) for reason in reasons))


def _strongest_terms(match: ranking.Match) -> str:
    terms = match.terms or {}
    scores = {term: weight * share for term, (weight, share) in terms.items() if share}
    best = sorted(scores, key=lambda term: -scores[term])[:8]
    return ", ".join(f"{term} {scores[term]:.2f}" for term in best)


@click.command()
@_words
@options.as_json
@options.pass_place
def learnings(place: LibraryPlace, words: tuple[str, ...], as_json: bool) -> None:
    """Print the write-ups in docs/solutions/ that fit the task TEXT.

    Give - for standard input.
    """
    _, catalog = place.open()
    found = catalog.learnings(_text(words))
    if as_json:
        entries = [learning._asdict() for learning in found]
        say_json({"learningsInjected": [learning.id for learning in found], "learnings": entries})
    elif found:
        say("\n".join([HEADING, "", *(learning.line() for learning in found)]))
    else:
        say("No relevant learnings found.")


@click.command()
@options.pass_place
def reindex(place: LibraryPlace) -> None:
    """Rebuild the search index.

    With an embedder, this downloads its model and embeds every entry.
    """
    _, catalog = place.open()
    if catalog.meaning and isinstance(embedder := catalog.meaning.embedder, SettingsEmbedder):
        embedder.download()
    catalog.prepare(rebuild=True)
    cards = catalog.cards()
    say(f"Indexed {sum(bool(card.kind) for card in cards)} entries.")
    for card in cards:
        if not card.kind:
            say(line(f"Skipped {card.key}; `swarmscribe list` says why."))


@click.group()
def reflex() -> None:
    """Try the loop reflex on recorded runs."""


@reflex.command(epilog=options.examples("swarmscribe reflex replay runs.jsonl --repeats 4"))
@click.argument("file", type=click.File("rb"))
@options.count("--repeats", 2, 3, "How many identical calls and results make a loop.")
@options.count("--failures", 1, 3, "How many consecutive failures with one error make a loop.")
@click.option("--polling", metavar="NAME", multiple=True, help="A tool or command that polls.")
@options.count("--polling-repeats", 2, 30, "How many polls make a loop.")
@options.as_json
def replay(file: BinaryIO, as_json: bool, **thresholds: Any) -> None:
    """Show where the reflex would have warned or triggered in a trace.

    FILE is in any format that `learn` reads. Each agent of each run has a fresh reflex. With
    several runs, a column gives each run's id or position.
    """
    try:
        runs, problems = read_trace(file.read(MAX_TRACE_BYTES + 1))
    except FormatError as error:
        raise FormatError(f"the trace cannot be replayed: {error}") from None
    for problem in problems[:_MAX_PROBLEMS]:
        warn(f"Skipped {problem}")
    if len(problems) > _MAX_PROBLEMS:
        warn(f"Skipped {len(problems) - _MAX_PROBLEMS} more.")
    rows, number = [], 0
    for position, run in enumerate(runs, 1):
        reflexes = defaultdict[str, Reflex](lambda: Reflex(**thresholds))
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
