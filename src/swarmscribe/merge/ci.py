"""The CI rule of a pull request: its checks, against what is required of it. Pure functions."""

from .._base.text import shorten
from . import checks
from .checks import Check, RequiredCheck
from .section import Line
from .settings import Settings
from .snapshot import PullRequest
from .status import Actor, Rule, Unmet


def unmet(pull: PullRequest, settings: Settings) -> list[Unmet]:
    found = checks.unmet(_standing(pull, settings), pull.head)
    if pull.required.unseen and not settings.required_checks:
        why = (
            "this token cannot see which checks the base branch requires, so name them with "
            f"--required-check or `required_checks`: {shorten(pull.required.unseen[0], 200)}"
        )
        found.append(Unmet(Rule.DATA, Actor.PERSON, why, waits=True))
    return found


def line(pull: PullRequest, settings: Settings) -> Line:
    return checks.line(_standing(pull, settings), pull.head)


def _standing(pull: PullRequest, settings: Settings) -> list[Check]:
    ignored, named = settings.ignore_checks, map(RequiredCheck, settings.required_checks)
    required = pull.required._replace(checks=(*pull.required.checks, *named))
    current = checks.current(pull.checks, ignored, pull.suites)
    return [*current, *checks.expected(current, required, ignored, pull.suites)]
