"""What differs between the repositories that use the gate."""

import posixpath
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import attrs

from .._base.arguments import several


class Account(NamedTuple):
    kind: str
    login: str

    @classmethod
    def of(cls, author: Mapping[str, Any] | None) -> Self | None:
        """None for a deleted account, which is the same as no other."""
        if not author or not author.get("login") or not author.get("__typename"):
            return None
        kind, login = author["__typename"], author["login"].casefold()
        return cls(kind, login.removesuffix("[bot]") if kind == "Bot" else login)


def _app(login: str | None) -> str | None:
    """GraphQL says `foo` where REST says `foo[bot]`."""
    return login.strip().casefold().removesuffix("[bot]") or None if login else None


@attrs.frozen(kw_only=True)
class Roles:
    """The logins of the roles' GitHub Apps."""

    implementer: str | None = attrs.field(default=None, converter=_app)
    tester: str | None = attrs.field(default=None, converter=_app)
    reviewer: str | None = attrs.field(default=None, converter=_app)
    merger: str | None = attrs.field(default=None, converter=_app)
    architect: str | None = attrs.field(default=None, converter=_app)

    def _is_reviewer(self, account: Account | None) -> bool:
        return account is not None and account == ("Bot", self.reviewer)

    def _is_outside_bot(self, account: Account | None) -> bool:
        is_bot = account is not None and account.kind == "Bot"
        return is_bot and account not in [("Bot", login) for login in attrs.astuple(self)]


def _folder(path: str) -> str:
    folder = posixpath.normpath(str(path).replace("\\", "/"))
    if folder.split("/")[0] in ("", ".", ".."):
        raise ValueError(f"{path!r} must be a folder inside the repository, relative to its top")
    return f"{folder}/"


@attrs.frozen(kw_only=True)
class Settings:
    handoff_folder: str = attrs.field(default=".legion/", converter=_folder)
    learnings_folder: str = attrs.field(default="docs/solutions/", converter=_folder)
    roles: Roles = attrs.field(factory=Roles, validator=attrs.validators.instance_of(Roles))
    review_passes: tuple[str, ...] = attrs.field(default=(), converter=several)
    """Each must be named in the Thermo line."""
    ignore_checks: tuple[str, ...] = attrs.field(default=(), converter=several)
    """Checks that are not CI, such as the job that runs the gate."""
    required_checks: tuple[str, ...] = attrs.field(default=(), converter=several)
    """Checks that must have run, besides those that GitHub says the base branch requires.

    Naming any lets the gate go on with a token that cannot see the branch's rules.
    """

    @property
    def _folders(self) -> tuple[str, str]:
        return self.handoff_folder, self.learnings_folder
