"""The options of the `merge` commands. Each can also be set as SWARMSCRIBE_MERGE_<NAME>."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs
import click

from .._base.git import GitError
from ..comprehension import Outcome, recorded_outcome
from ..merge import Actor, Gate, GitHub, Roles, Rule, Settings, Unmet
from ..merge.client import configured_url
from ..merge.gate import repository_of
from . import options

Command = Callable[..., None]

_ROLES = [field.name for field in attrs.fields(Roles)]


def _option(name: str, text: str, **more: Any) -> Callable[[Command], Command]:
    variable = "SWARMSCRIBE_MERGE_" + name.replace("-", "_").upper()
    return click.option(f"--{name}", envvar=variable, help=text, **more)


class _Name(click.types.StringParamType):
    def split_envvar_value(self, rv: str) -> list[str]:
        """Names are separated by white space, so one that has a space goes in double quotes."""
        return [quoted or bare for quoted, bare in re.findall(r'"([^"]+)"|(\S+)', rv)]


def _names(name: str, text: str) -> Callable[[Command], Command]:
    return _option(name, text, type=_Name(), multiple=True, metavar="NAME")


_LOCAL = [
    options.repo,
    _option(
        "handoff-folder",
        "Where the handoffs are. Default: .legion/",
        default=".legion/",
        metavar="FOLDER",
    ),
    _option(
        "learnings-folder",
        "Where the learnings are. Default: docs/solutions/",
        default="docs/solutions/",
        metavar="FOLDER",
    ),
]
_REMOTE = [
    _option(
        "repository",
        "The repository on GitHub. Default: $GITHUB_REPOSITORY, then origin's.",
        metavar="OWNER/NAME",
    ),
    _option(
        "github-url",
        "The API of GitHub Enterprise. Default: $GITHUB_GRAPHQL_URL, then $GH_HOST.",
        metavar="URL",
    ),
    _option(
        "page-size",
        "How many items each request asks for.",
        type=click.IntRange(1, 100),
        default=100,
    ),
    *(_option(role, f"The {role} App's login.", metavar="LOGIN") for role in _ROLES),
    _names("review-pass", "A review pass that the Thermo line must name."),
    _option(
        "require-comprehension", "A plan whose last evaluation must have passed.", metavar="PLAN"
    ),
    _option("allow-skipped", "Let a skipped evaluation count too.", is_flag=True),
    _names("ignore-check", "A check that does not count as CI."),
    _names("required-check", "A check that must have run. For a token that cannot see the rules."),
]


@attrs.frozen
class Place:
    """Where a command works, as its options say."""

    given: dict[str, Any]

    @property
    def repo(self) -> str:
        return str(self.given["repo"])

    @property
    def settings(self) -> Settings:
        return Settings(
            handoff_folder=self.given["handoff_folder"],
            learnings_folder=self.given["learnings_folder"],
            roles=Roles(**{role: self.given.get(role) for role in _ROLES}),
            review_passes=self.given.get("review_pass", ()),
            ignore_checks=self.given.get("ignore_check", ()),
            required_checks=self.given.get("required_check", ()),
        )

    def gate(self, number: int) -> Gate:
        url = self.given["github_url"] or configured_url()
        try:
            name = self.given["repository"] or repository_of(Path(self.repo), "origin", url)
        except GitError:
            raise click.UsageError(
                "there is no origin here: give --repository OWNER/NAME"
            ) from None
        github = GitHub(name, url=url, page_size=self.given["page_size"])
        return Gate(
            number,
            repo=self.repo,
            github=github,
            settings=self.settings,
            requirements=[self._comprehension],
        )

    def _comprehension(self, head: str) -> list[Unmet]:
        if not (plan := self.given["require_comprehension"]):
            return []
        outcome = recorded_outcome(self.repo, plan)
        if outcome in (
            Outcome.PASS,
            Outcome.RETRY,
            *[Outcome.SKIPPED] * self.given["allow_skipped"],
        ):
            return []
        why = f"plan {plan} has {f'the outcome {outcome}' if outcome else 'no recorded outcome'}"
        return [Unmet(Rule.COMPREHENSION, Actor.PERSON, why, waits=outcome is None)]


def place(*, remote: bool = True) -> Callable[[Command], Command]:
    """Adds the options, and passes them on as the one argument `place`."""

    def decorate(command: Command) -> Command:
        own = command.__annotations__.keys()

        @functools.wraps(command)
        def wrapper(**given: Any) -> None:
            command(place=Place(given), **{key: given[key] for key in given if key in own})

        decorated: Command = wrapper
        for option in reversed(_LOCAL + _REMOTE * remote):
            decorated = option(decorated)
        return decorated

    return decorate
