"""Options that many commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
dry_run = click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
repo = click.option("--repo", metavar="FOLDER", default=".", help="A folder of the repository.")
sources = click.option(
    "--also",
    "sources",
    metavar="SOURCE",
    multiple=True,
    help="Search another agent's skills too: claude-code, codex, opencode, agents or a folder.",
)


def given(**values: Any) -> dict[str, Any]:
    """The options that were given. One that was not must leave the settings files to decide."""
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
        help="Default: $SWARMSCRIBE_HOME, then your settings, then ~/.swarmscribe/skills.",
    )
    here = click.option(
        "--repo", metavar="FOLDER", default=".", help="A folder of the repository. Default: here."
    )
    return root(here(command))
