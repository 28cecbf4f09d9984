"""The text of a recipe, which is an entry that was learned by counting. Pure functions."""

from collections.abc import Sequence
from typing import NamedTuple

from .._base.markdown import fenced
from .._base.text import lazy

_NO_WAY = "Tasks no longer get past this error in any one way."
_WAY = lazy(r"(?ms)^(\d{1,9}|Two) tasks got past this error with:\n\n(`{3,})sh\n(.*?)\n\2$")
_COUNT = lazy(r"(?m)^\d+(?= tasks got past this error with:$)")
_OPENING = lazy(r"(?:\d+|Two) tasks got past this error with:")
_TRIGGER = lazy(r'On the error "(.+)"')


class Way(NamedTuple):
    """One way past an error."""

    tasks: int
    script: str


def trigger_for(error: str) -> str:
    return f'On the error "{error.replace(chr(34), chr(39))}"'


def error_in(trigger: str) -> str:
    """The error that `trigger_for` was given, or an empty string for any other trigger."""
    return found[1] if (found := _TRIGGER.fullmatch(trigger)) else ""


def body_for(ways: Sequence[Way]) -> str:
    paragraphs = []
    for tasks, script in ways:
        who = "Two" if (tasks, len(ways)) == (2, 1) else tasks
        paragraphs.append(f"{who} tasks got past this error with:\n\n{fenced(script)}")
    return "\n\n".join(paragraphs) or _NO_WAY


def ways_in(body: str) -> list[Way]:
    found = _WAY.findall(body)
    return [Way(int(tasks) if tasks.isdecimal() else 2, script) for tasks, _, script in found]


def starts_a_recipe(opening: str) -> bool:
    return _OPENING.match(opening) is not None


def without_counts(body: str) -> str:
    """A body with each of a recipe's counts at two, since a count is no part of the lesson."""
    return _COUNT.sub("Two", body) if " tasks got past" in body else body


def without_headings(body: str) -> str:
    """A body without the sentence before each of a recipe's ways, which all recipes share."""
    return _OPENING.sub("", body).strip() if starts_a_recipe(body) else body
