"""Writing an entry as the one line that it gets as a standing note. Pure functions."""

from collections.abc import Iterator
from typing import NamedTuple

from .._base.markdown import code, fences
from .._base.text import lazy, one_line, shorten, visible
from ..entries.recipes import body_for, error_in, ways_in
from ..entries.routines import subject_of
from .cards import Card
from .packages import package_in
from .passages import passage_about

_WORKS = "What works"
_ELSEWHERE = "skill_read or `swarmscribe show NAME` gives"
_MAX_ABOUT = 120
_MAX_LESSON = 240
_MAX_ROUTINE = 600
_MAX_READ = 20_000
_SENTENCE = lazy(r"(?:``.+?``|`[^`]++`|[^`.!?]|[.!?](?!\s)|`)++[.!?]*+")
"""A sentence, with its code spans whole."""
_GOES_ON = lazy(r"(?m)<<-? ?['\"]?\w|(?:\b(?:do|then|in)|[|&]{2}|[|({]) *$")


class NoteLine(NamedTuple):
    text: str
    remedy: str
    """The part of the text that says what to do."""
    is_whole: bool = True
    """Whether the text has all that an agent needs of the entry."""
    purpose: str = ""
    """For a routine, its job."""
    package: str = ""
    """The package that it is for, as in `Subject`."""


def line_for(card: Card, body: str) -> NoteLine:
    if card.is_routine:
        remedy, is_whole = _start_of(body, _MAX_ROUTINE)
        purpose, package = subject_of(card.description) or ("", "")
        text = f"- {_short(card.description)}: {remedy}"
        return NoteLine(text, remedy, is_whole, purpose, package)
    error = error_in("".join(card.symptoms[:1]))
    about = _short(error or card.description)
    opening = f'- Tasks often fail with "{about}"' if error else f"- Tasks often meet this: {about}"
    opening += "" if opening.rstrip('"').endswith((".", "…")) else "."
    if (ways := ways_in(body)) and body.split()[1:] == body_for(ways).split()[1:]:
        # An agent's next call may have a new shell, so the steps must stay in one command.
        steps = ways[0].script.replace("&\n", "& ").splitlines()
        remedy = _inline("\n".join(steps) if "#" in ways[0].script else " && ".join(steps))
        return NoteLine(f"{opening} {_WORKS}: {remedy}", remedy, package=package_in(ways[0].script))
    remedy, is_whole = _start_of(body, _MAX_LESSON)
    if not is_whole:
        passage = passage_about(body, (), lambda text: len(text) <= _MAX_LESSON)
        remedy, _ = _start_of(passage.removeprefix("…"), _MAX_LESSON)
    if remedy == "…":
        says = f" what to do. {_ELSEWHERE} it."
    else:
        says = f": {remedy}" if is_whole else f", in part: {remedy} ({_ELSEWHERE} the rest.)"
    return NoteLine(f"{opening} The lesson {_short(card.name)} says{says}", remedy, is_whole)


def naming_the_job(trap: NoteLine, job: str) -> NoteLine:
    """A recipe's line that also names the job of the routine which has the same commands."""
    opening = trap.text.removesuffix(f": {trap.remedy}")
    is_plain = opening.endswith(_WORKS)
    return (
        trap._replace(text=f"{opening} for {job[0].lower()}{job[1:]}: {trap.remedy}")
        if is_plain
        else trap
    )


def without_routines(briefing: str) -> str:
    lines = briefing.splitlines()
    return "\n".join(line for line in lines if not subject_of(line[2:].partition(": ")[0]))


def _short(text: str) -> str:
    return shorten(visible(text), _MAX_ABOUT)


def _start_of(body: str, room: int) -> tuple[str, bool]:
    """A body's first sentences and scripts as one line, and whether those are all of it."""
    text = ""
    for piece in _pieces(body[:_MAX_READ]):
        if len(text) + len(piece) >= room or "\n" in piece:
            # Half a command is worse than none.
            return text or ("…" if "`" in piece else shorten(piece, room)), False
        text = f"{text} {piece}".strip()
    return text, len(body) <= _MAX_READ


def _pieces(body: str) -> Iterator[str]:
    start = 0
    for fence in (*fences(body), None):
        prose = one_line(visible(body[start : fence.start if fence else None]))
        yield from (found[0].strip() for found in _SENTENCE.finditer(prose))
        if fence:
            lines = body[fence.start : fence.end].strip().splitlines()
            yield _inline("\n".join(lines[1 : len(lines) - fence.closed]))
            start = fence.end


def _inline(script: str) -> str:
    """A script as one line, or still as several if its lines cannot each be run alone."""
    script = script.replace("\\\n", " ")
    joiner = "\n" if _GOES_ON.search(script) else ", then "
    return joiner.join(code(line) for line in script.splitlines() if line.strip())
