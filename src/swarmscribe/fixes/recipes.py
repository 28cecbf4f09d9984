"""The candidate that a confirmed fix makes. Pure functions."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from .._base.nodes import Plain
from .._base.redaction import redact
from ..calls.commands import NAME, is_flag, placeholder, plain
from ..calls.signatures import FILE, steady
from ..candidates.kinds import ToolRecipe
from ..candidates.model import APPROVAL_KEY, LEARNED_TAG
from .secrets import may_hold_secret
from .sightings import Confirmed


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
    foreign = [(Plain("tags"), (LEARNED_TAG,))]
    risks = [least.risk or other.risk]
    if may_hold_secret(redact(script), error, " ".join(least.failed)):
        risks.append("it may hold a secret")
    risk = "; ".join(filter(None, risks))
    return ToolRecipe(
        proposed_by=proposed_by,
        wave=wave,
        run_id=run_id,
        trigger=f'On the error "{error.replace(chr(34), chr(39))}"',
        body=f"Two tasks got past this error with:\n\n{fence}sh\n{script}\n{fence}",
        _foreign=(*foreign, *([(APPROVAL_KEY, risk)] if risk else ())),
    )


def _line(key: str, text: str) -> str:
    """Choose the recipe's line for a set-up command that the two tasks wrote differently."""
    if FILE in key or steady(text) != text:
        return f"export {key}" if text.startswith("export ") else key
    return text


def _shared(words: Sequence[str], others: Sequence[str], changed: Sequence[str]) -> str:
    """A command with a placeholder for each word that only one of the tasks gave it."""
    theirs = set(map(plain, others))

    def shown() -> Iterator[str]:
        is_dropped_flag = False
        for place, word in enumerate(words):
            if plain(word) in theirs or word in (FILE, NAME):
                yield word
            elif word in changed or place == 0:
                yield steady(word)
            elif not (is_flag(word) or is_dropped_flag or "=" in word):
                yield placeholder(plain(word))
            is_dropped_flag = is_flag(word) and plain(word) not in theirs and word not in changed

    runs = ((word, list(run)) for word, run in groupby(shown()))
    return " ".join(word if word in (FILE, NAME) else " ".join(run) for word, run in runs)
