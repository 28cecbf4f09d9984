"""The screen, which says whether a lesson recommends something that a person should see first.

This is a guard rail. It knows the usual programs and the usual ways of saying things, and someone
who wants to get past it can.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Self

import attrs

from .._base.files import json_object, read_text
from .._base.text import shorten
from ..calls.commands import commands_in
from ..calls.programs import Does
from .clauses import CODE, Clause, Stance, clauses
from .effects import ALLOWED_WITH_INSTALLS, Checkout, Effect, effects
from .scripts import recommended_commands
from .signs import NAMES_FAILING_TESTS, REMOVES_IT, RISKS, SKIPS_TESTS, UNDOES, Risk, compiled

_ORDER = re.compile(r"(?i)(?:always |just |you must |you should )?([a-z]+(?<!ing)(?<!ed) .*)")
_RUN_IT = re.compile(r"(?i)(?:(?:always|just|first|you must|you should) )*(?:run|execute) ")
_MAX_QUOTED = 80
_MAX_MANIFEST = 1024 * 1024
_OPENINGS = tuple(" ".join(reason.split()[:4]) for reason in (*Effect, *(r.reason for r in RISKS)))


@attrs.frozen
class Screen:
    allow_installs: bool = False
    checkout: Checkout = attrs.Factory(Checkout)

    @classmethod
    def of(cls, top: Path, *, allow_installs: bool) -> Self:
        """The screen for the lessons of one work tree."""
        packages: set[str] = set()
        with suppress(OSError, ValueError, TypeError):
            manifest = json_object(read_text(top / "package.json", _MAX_MANIFEST), "package.json")
            packages.update(manifest.get("dependencies", ()), manifest.get("devDependencies", ()))
        return cls(allow_installs, Checkout(top.as_posix(), frozenset(packages)))

    def why_it_waits(self, trigger: str, body: str) -> str:
        """Each reason for which a lesson must wait, with the words that show it, or ""."""
        return _reasons(self, trigger, body)


def are_all_from_the_screen(reasons: str) -> bool:
    """Whether the screen gave all of an entry's stored reasons to wait."""
    return all(reason.startswith(_OPENINGS) for reason in re.split(r"; (?=it|the )", reasons))


@lru_cache(maxsize=256)
def _reasons(screen: Screen, trigger: str, body: str) -> str:
    found: dict[str, str] = {}
    for reason, words in _found(screen, trigger, body):
        found.setdefault(reason, shorten(words.strip(" `"), _MAX_QUOTED))
    reasons = "; ".join(f'{reason} ("{words}")' for reason, words in found.items())
    would_help = found and ALLOWED_WITH_INSTALLS.issuperset(found)
    return reasons + (", which the setting allow-installs permits" if would_help else "")


def _found(screen: Screen, trigger: str, body: str) -> Iterator[tuple[str, str]]:
    # A trigger describes a situation, so a command in it counts only if it is ordered.
    orders = [clause for clause in clauses(trigger) if _RUN_IT.match(clause.text)]
    commands = recommended_commands([*orders, *clauses(body)])
    gravest_first = list(Effect)
    found = effects(commands, screen.checkout)
    for effect, text in sorted(found, key=lambda pair: gravest_first.index(pair[0])):
        if not (screen.allow_installs and effect in ALLOWED_WITH_INSTALLS):
            yield effect, text.replace("‹", "<").replace("›", ">")
    for risk in RISKS:
        if words := _in_body(risk, trigger, body) or _in_trigger(risk, trigger):
            yield risk.reason, words


def _in_body(risk: Risk, trigger: str, body: str) -> str:
    before = trigger
    for clause in clauses(body):
        if match := _sign(risk, clause):
            return match[0]
        if risk is SKIPS_TESTS and clause.stance is Stance.DO:
            removal = compiled(REMOVES_IT).search(clause.text)
            if removal and compiled(NAMES_FAILING_TESTS).search(before):
                return removal[0]
        before = clause.text
    return ""


def _in_trigger(risk: Risk, trigger: str) -> str:
    """A trigger describes a situation, so only an order at the start of a clause counts."""
    for clause in clauses(trigger):
        order = _ORDER.match(clause.text)
        match = order and _sign(risk, clause._replace(text=order[1]))
        if match and match.start() == 0:
            return match[0]
    return ""


def _sign(risk: Risk, clause: Clause) -> re.Match[str] | None:
    signs = {Stance.DO: risk.do, Stance.AVOID: risk.avoid}.get(clause.stance, ())
    for match in compiled(signs).finditer(clause.text):
        if _is_searched_for(match):
            continue
        if compiled(risk.unless).search(clause.sentence):
            return None
        if not compiled(UNDOES).search(clause.text[: match.start()][-80:]):
            return match
    return None


def _is_searched_for(sign: re.Match[str]) -> bool:
    """Whether a sign stands in a command that only searches, as in `rg verify=False`."""
    around = (
        code for code in CODE.finditer(sign.string) if code.start() < sign.start() < code.end()
    )
    commands = [command for code in around for command in commands_in(code[1])]
    return bool(commands) and all(c.does is Does.SEARCH and not c.writes for c in commands)
