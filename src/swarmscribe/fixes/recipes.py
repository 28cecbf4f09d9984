"""The candidate that a confirmed fix makes. Pure functions."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from .._base.nodes import Plain
from .._base.redaction import redact
from ..calls.arguments import is_flag, is_source, plain
from ..calls.shell import parse
from ..calls.signatures import FILE, steady
from ..candidates.kinds import ToolRecipe
from ..candidates.model import APPROVAL_KEY, LEARNED_TAG
from .secrets import may_hold_secret
from .sightings import Confirmed

NAME = "<name>"


def recipe(confirmed: Confirmed, proposed_by: str, wave: int, run_id: str) -> ToolRecipe:
    """Build a recipe from what both tasks did. The error is the only tool output that it quotes."""
    error, least, other = confirmed
    setup = [
        text if text == other.setup.get(key) else _line(key, text)
        for key, text in least.setup.items()
    ]
    changed = [word for word in least.worked if word not in least.failed]
    script = "\n".join([*setup, _shared(least.worked, other.worked, changed)])
    script = script.replace("…/", "<folder>/")
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", script)))
    foreign: list[tuple[Plain, object]] = [(Plain("tags"), (LEARNED_TAG,))]
    if may_hold_secret(redact(script), error, " ".join(least.failed)):
        foreign.append((APPROVAL_KEY, "it may hold a secret"))
    return ToolRecipe(
        proposed_by=proposed_by,
        wave=wave,
        run_id=run_id,
        trigger=f'On the error "{error.replace(chr(34), chr(39))}"',
        body=f"Two tasks got past this error with:\n\n{fence}sh\n{script}\n{fence}",
        _foreign=tuple(foreign),
    )


def placeholder(word: str) -> str:
    """What stands in a recipe for a word that belongs to one task."""
    return FILE if "/" in word or is_source(word) else NAME


def _plain(written: str) -> str:
    """A written word in the form in which two tasks' words are compared."""
    statements = parse(f": {written}").statements
    return plain(written if "<" in written else " ".join(w.text for w in statements[0].words[1:]))


def _line(key: str, text: str) -> str:
    """Choose the recipe's line for a set-up command that the two tasks wrote differently."""
    if FILE in key or steady(text) != text:
        return f"export {key}" if text.startswith("export ") else key
    return text


def _shared(words: Sequence[str], others: Sequence[str], changed: Sequence[str]) -> str:
    """A command with a placeholder for each word that only one of the tasks gave it."""
    theirs = set(map(_plain, others))

    def shown() -> Iterator[str]:
        is_dropped_flag = False
        for place, word in enumerate(words):
            if _plain(word) in theirs or word in (FILE, NAME):
                yield word
            elif word in changed or place == 0:
                yield steady(word)
            elif not (is_flag(word) or is_dropped_flag or "=" in word):
                yield placeholder(_plain(word))
            is_dropped_flag = is_flag(word) and _plain(word) not in theirs and word not in changed

    runs = ((word, list(run)) for word, run in groupby(shown()))
    return " ".join(word if word in (FILE, NAME) else " ".join(run) for word, run in runs)
