"""Commands that show what an agent would be told."""

import sys

import attrs
import click

from .._base.text import decode
from ..recall import briefing, ranking
from ..recall.learnings import HEADING
from ..semantic import SettingsEmbedder
from ..swarm.library import Library, open_library
from . import options
from .output import line, say, say_json, say_table

_words = click.argument("words", metavar="TEXT", nargs=-1, required=True)


def _text(words: tuple[str, ...]) -> str:
    if words == ("-",) and sys.stdin:
        return decode(sys.stdin.buffer.read(4 * ranking.MAX_QUERY_CHARACTERS))
    return " ".join(words)


@click.command(epilog=options.examples('swarmscribe search "tsc fails after a clean"'))
@_words
@click.option(
    "--limit", type=click.IntRange(min=1), default=5, show_default=True, help="The most to list."
)
@click.option("--source", help="Search only this source: library, learnings, local or a host.")
@click.option("--kind", help="Search only the entries of this kind.")
@options.sources
@options.as_json
@options.place
def search(
    words: tuple[str, ...],
    limit: int,
    source: str | None,
    kind: str | None,
    sources: tuple[str, ...],
    as_json: bool,
    root: str | None,
    repo: str,
) -> None:
    """Find the entries that best match a text.

    A TEXT of - is read from standard input.
    """
    library = Library(root, repo=repo, **options.given(sources=sources))
    hits = library.search(_text(words), limit=limit, source=source, kind=kind)
    if as_json:
        say_json([attrs.asdict(hit) for hit in hits])
    elif hits:
        rows = ([hit.name, f"{hit.score:.2f}", hit.description] for hit in hits)
        say_table(["name", "score", "description"], rows)
    else:
        say("No skill matches.")


@click.command(epilog=options.examples('swarmscribe brief --explain "Find out why tsc exits 2"'))
@_words
@click.option("--tool", "tools", multiple=True, help="A tool that the agent has. Repeat for each.")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=briefing.DEFAULT_LIMIT,
    show_default=True,
    help="The most entries to include.",
)
@click.option(
    "--max-tokens",
    type=click.IntRange(min=0),
    default=briefing.DEFAULT_TOKENS,
    show_default=True,
    help="The longest that the briefing may be.",
)
@click.option("--inline", is_flag=True, help="Include the bodies that fit.")
@click.option("--explain", is_flag=True, help="Show why the best matches did or did not fit.")
@options.sources
@options.as_json
@options.place
def brief(
    words: tuple[str, ...],
    tools: tuple[str, ...],
    limit: int,
    max_tokens: int,
    inline: bool,
    explain: bool,
    sources: tuple[str, ...],
    as_json: bool,
    root: str | None,
    repo: str,
) -> None:
    """Print the briefing that a task would get.

    TEXT is the task, and - reads it from standard input. Nothing is printed if no entry fits.
    """
    _, catalog = open_library(root, repo=repo, **options.given(sources=sources))
    task = _text(words)
    result = briefing.render(
        briefing.draft(catalog, task, tools or None, limit, max_tokens, inline)
    )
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
        say_json(fields | ({"explanation": reasons} if explain else {}))
        return
    if result.text:
        say(result.text)
    if explain:
        say(f"\nAn entry needs a fit of {ranking.MIN_FIT} or a coverage of {ranking.MIN_COVERAGE}.")
        headers = list(reasons[0]) if reasons else ["name", "briefed", "fit", "coverage", "terms"]
        if "closeness" in headers:
            say(f"It also fits if its fit and its closeness add up to {ranking.MIN_SUM}.")
        say_table(headers, (list(reason.values()) for reason in reasons))


def _strongest_terms(match: ranking.Match) -> str:
    scores = {
        term: weight * share for term, (weight, share) in (match.terms or {}).items() if share
    }
    best = sorted(scores, key=lambda term: -scores[term])[:8]
    return ", ".join(f"{term} {scores[term]:.2f}" for term in best)


@click.command()
@_words
@options.as_json
@options.place
def learnings(words: tuple[str, ...], as_json: bool, root: str | None, repo: str) -> None:
    """Print the write-ups in docs/solutions/ that fit a task.

    TEXT is the task, and - reads it from standard input.
    """
    _, catalog = open_library(root, repo=repo)
    found = catalog.learnings(_text(words))
    if as_json:
        entries = [learning._asdict() for learning in found]
        say_json({"learningsInjected": [learning.id for learning in found], "learnings": entries})
    elif found:
        say("\n".join([HEADING, "", *(learning.line() for learning in found)]))
    else:
        say("No relevant learnings found.")


@click.command()
@options.place
def reindex(root: str | None, repo: str) -> None:
    """Build the search index again from the markdown.

    If your settings name an embedder, this also downloads its model and embeds every entry.
    """
    _, catalog = open_library(root, repo=repo)
    if catalog.meaning and isinstance(embedder := catalog.meaning.embedder, SettingsEmbedder):
        embedder.download()
    catalog.prepare(rebuild=True)
    cards = catalog.cards()
    say(f"Indexed {sum(bool(card.kind) for card in cards)} entries.")
    for card in cards:
        if not card.kind:
            say(line(f"Skipped {card.key}; `swarmscribe list` says why."))
