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
from ..merge.client import configured_url, repository_of
from . import options

_Command = Callable[..., None]

_ROLES = list(attrs.fields_dict(Roles))


class _QuotableName(click.types.StringParamType):
    def split_envvar_value(self, rv: str) -> list[str]:
        """Names are separated by white space, so one that has a space goes in double quotes."""
        return [quoted or bare for quoted, bare in re.findall(r'"([^"]+)"|(\S+)', rv)]


def _keep(context: click.Context, option: click.Parameter, value: object) -> None:
    context.meta.setdefault(__name__, {})[option.name] = value


def _option(name: str, text: str, **more: Any) -> Callable[[_Command], _Command]:
    """An option whose value goes to the `Place`, and not to the command."""
    variable = "SWARMSCRIBE_MERGE_" + name.replace("-", "_").upper()
    return click.option(
        f"--{name}", envvar=variable, help=text, expose_value=False, callback=_keep, **more
    )


def _names(name: str, text: str) -> Callable[[_Command], _Command]:
    return _option(name, text, type=_QuotableName(), multiple=True, metavar="NAME")


def _folder(name: str, text: str, default: str) -> Callable[[_Command], _Command]:
    return _option(name, f"{text} Default: {default}", default=default, metavar="FOLDER")


_LOCAL = [
    options.repo,
    _folder("handoff-folder", "The handoffs.", Settings().handoff_folder),
    _folder("learnings-folder", "The learnings.", Settings().learnings_folder),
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
        "Items per request.",
        type=click.IntRange(1, 100),
        default=100,
    ),
    *(_option(role, "The login of the role's App.", metavar="LOGIN") for role in _ROLES),
    _names("review-pass", "A review pass that the Thermo line must name."),
    _option(
        "require-comprehension", "A plan whose last evaluation must have passed.", metavar="PLAN"
    ),
    _option("allow-skipped", "Accept a skipped evaluation too.", is_flag=True),
    _names("ignore-check", "A check that does not count as CI."),
    _names("required-check", "A check that must run, if the token cannot see the rules."),
]


@attrs.frozen
class Place:
    """Where a command works, as its options say."""

    repo: Path
    given: dict[str, Any]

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
            name = self.given["repository"] or repository_of(self.repo, "origin", url)
        except GitError:
            why = "there is no origin here: give --repository OWNER/NAME"
            raise click.UsageError(why) from None
        github = GitHub(name, url=url, page_size=self.given["page_size"])
        own = [self._comprehension]
        return Gate(number, repo=self.repo, github=github, settings=self.settings, requirements=own)

    def _comprehension(self, head: str) -> list[Unmet]:
        if not (plan := self.given["require_comprehension"]):
            return []
        outcome = recorded_outcome(self.repo, plan)
        allowed_skip = outcome is Outcome.SKIPPED and self.given["allow_skipped"]
        if allowed_skip or outcome in (Outcome.PASS, Outcome.RETRY):
            return []
        why = f"plan {plan} has {f'the outcome {outcome}' if outcome else 'no recorded outcome'}"
        return [Unmet(Rule.COMPREHENSION, Actor.PERSON, why, waits=outcome is None)]


def place(*, remote: bool = True) -> Callable[[_Command], _Command]:
    """Adds the options, and passes them on as the one argument `place`."""

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def wrapper(repo: str, **own: Any) -> None:
            command(place=Place(Path(repo), click.get_current_context().meta[__name__]), **own)

        decorated: _Command = wrapper
        for option in reversed(_LOCAL + _REMOTE * remote):
            decorated = option(decorated)
        return decorated

    return decorate
