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
        """Read an author. A deleted account gives None, and never counts as anyone's account."""
        if not author or not author.get("login") or not author.get("__typename"):
            return None
        kind, login = author["__typename"], author["login"].casefold()
        return cls(kind, login.removesuffix("[bot]") if kind == "Bot" else login)


def _app(login: str | None) -> str | None:
    """Normalise an App's login, which is `foo` in GraphQL and `foo[bot]` in REST."""
    return login.strip().casefold().removesuffix("[bot]") or None if login else None


@attrs.frozen(kw_only=True)
class Roles:
    """The logins of the GitHub Apps under which the agents of each role act.

    Letter case and a trailing `[bot]` are ignored. A bot that has none of these logins is an
    outside bot, whose review threads the reviewer may accept.

    Attributes:
        implementer: The App that writes the change.
        tester: The App that verifies the implementer's proof and makes its own.
        reviewer: The App whose approval is needed. With None, anyone who has write access and is
            not the pull request's author counts as a reviewer.
        merger: The App that announces that a person may merge.
        architect: The App that oversees the work and signs it off.
    """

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
    """The settings of the merge gate for one repository.

    Attributes:
        handoff_folder: The folder of the handoff files, from the top of the repository. It must be
            deleted from the branch before the approval.
        learnings_folder: The folder of write-ups on what the work taught, from the top of the
            repository. Commits that change nothing else keep proofs and approvals valid.
        roles: The GitHub Apps of the roles.
        review_passes: The names of the final review passes, such as a security review, that the
            Thermo line of the Verification section must mention.
        ignore_checks: The names of checks that do not count as CI, such as the job that runs the
            gate. Give a job's name or, for a run that has no job, that of its workflow or App.
        required_checks: The names of checks that must have run, besides those that GitHub says the
            base branch requires. Naming any lets the gate go on with a token that cannot see the
            branch's rules.

    Raises:
        ValueError: A folder is not a relative path inside the repository.
        TypeError: `roles` is not a `Roles`.
    """

    handoff_folder: str = attrs.field(default=".legion/", converter=_folder)
    learnings_folder: str = attrs.field(default="docs/solutions/", converter=_folder)
    roles: Roles = attrs.field(factory=Roles, validator=attrs.validators.instance_of(Roles))
    review_passes: tuple[str, ...] = attrs.field(default=(), converter=several)
    ignore_checks: tuple[str, ...] = attrs.field(default=(), converter=several)
    required_checks: tuple[str, ...] = attrs.field(default=(), converter=several)

    @property
    def _folders(self) -> tuple[str, str]:
        return self.handoff_folder, self.learnings_folder
