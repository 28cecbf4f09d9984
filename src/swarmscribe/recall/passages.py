"""Finding the part of a long lesson that is worth quoting. Pure functions."""

from collections.abc import Callable, Sequence

from .._base.text import lazy

_REMEDY = lazy(
    r"(?im)^(?!.{0,9}(?:attempt|fail|tried|wrong))(?:#+ |[-*] )?[*_]{0,2}(?:\w+ ){0,2}"
    r"(?:fix(?:es)?|solutions?|(?:re)?solve|resolution|remedy|workaround|what to do|what worked"
    r"|action)(?: \w+)?\W{0,2}(?::|$)|(?<=[.!] )(?:fix|solution): "
    r"|\bthe (?:fix|solution|remedy) (?:is|was)\b"
)
_ORDER = lazy(
    r"(?m)(?:^|(?<=[.!] ))[^.\n]{0,80}?\b(?:[Rr]un|[Ss]et|[Uu]se|[Ee]xport) `|^```(?:ba)?sh"
)


def passage_about(body: str, clues: Sequence[str], fits: Callable[[str], bool]) -> str:
    """A long body from the paragraph about an error, whose words are `clues`.

    If the remedy would then be cut off, it starts at the remedy, since the agent has the error.
    """
    paragraphs = body.split("\n\n")
    counts = [sum(clue in lower for clue in clues) for lower in map(str.lower, paragraphs)]
    best = counts.index(max(counts)) if max(counts) * 2 > len(clues) else 0
    start = sum(len(part) + 2 for part in paragraphs[:best])
    remedy = _REMEDY.search(body, start) or _ORDER.search(body, start) or _REMEDY.search(body)
    if remedy:
        end = body.find("\n\n", remedy.end() + 2)
        whole = body[start:] if end < 0 else body[start:end]
        start = start if start <= remedy.start() and fits(whole) else remedy.start()
    return f"…\n\n{body[start:]}" if start else body
