"""Options that many commands share."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import click

if TYPE_CHECKING:
    from ..recall.catalog import Catalog
    from ..store.interface import Store
    from ..swarm.library import Library

F = TypeVar("F", bound=Callable[..., Any])

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
dry_run = click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
repo = click.option(
    "--repo", metavar="FOLDER", default=".", help="Any folder of the repository. Default: here."
)
sources = click.option(
    "--also",
    "sources",
    metavar="SOURCE",
    multiple=True,
    help="Also search these skills: claude-code, codex, opencode, agents or a folder.",
)


def seconds(flag: str, default: float | None, help: str) -> Callable[[F], F]:
    """An option that takes a positive number of seconds."""
    positive = click.FloatRange(0, min_open=True)
    return click.option(
        flag, type=positive, default=default, metavar="S", show_default=True, help=help
    )


def count(flag: str, least: int, default: int, help: str) -> Callable[[F], F]:
    """An option that takes a whole number."""
    enough = click.IntRange(min=least)
    return click.option(flag, type=enough, default=default, show_default=True, help=help)


def given(**values: Any) -> dict[str, Any]:
    """Keep only the options that the user gave, so that the settings files decide the others."""
    return {
        name: value
        for name, value in values.items()
        if value is not None and value is not False and value != ()
    }


def place(command: F) -> F:
    """Adds `--root` and `--repo`."""
    root = click.option(
        "--root",
        metavar="ROOT",
        help="The folder or PostgreSQL URL that holds the libraries. Default: $SWARMSCRIBE_HOME, "
        "then your settings, then ~/.swarmscribe/skills.",
    )
    return root(repo(command))


class LibraryPlace(NamedTuple):
    """The values of `--root` and `--repo`, which together name a library.

    The library's code is imported late, since other commands use this module without a library.
    """

    root: str | None
    repo: str

    def library(self, **options: Any) -> "Library":
        """The library, with those of its `options` that the user gave."""
        from ..swarm.library import Library

        return Library(self.root, repo=self.repo, **given(**options))

    def open(self, **options: Any) -> "tuple[Store, Catalog]":
        """The library's store and catalog, for a job that `Library` has no method for."""
        from ..swarm.library import open_library

        return open_library(self.root, repo=self.repo, **given(**options))


def pass_place(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `--root` and `--repo`, and passes them as one `LibraryPlace`, the first argument."""

    @place
    @wraps(command)
    def with_place(root: str | None, repo: str, **others: Any) -> None:
        command(LibraryPlace(root, repo), **others)

    return with_place


def examples(*commands: str) -> str:
    """The epilog of a command's help. Its first line tells click not to wrap the rest."""
    heading = "Examples:" if len(commands) > 1 else "Example:"
    return "\n".join(["\b", heading, *(f"  {command}" for command in commands)])
