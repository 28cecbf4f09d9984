"""Commands that connect a coding agent."""

import os
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

import click

from .._base.files import work_tree
from ..hosts import install as installing
from ..hosts.hook import main as serve_hook
from ..store.location import locate
from . import options
from .output import say, warn

_host = click.argument("host", type=click.Choice(installing.HOSTS))
_user = click.option("--user", is_flag=True, help="In your own configuration, not the project's.")
_dry_run = click.option("--dry-run", is_flag=True, help="Show the diff, and change nothing.")
_approval = click.option("--require-approval", is_flag=True, help="Hold new lessons for `approve`.")


@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def hook(arguments: tuple[str, ...]) -> None:
    """Serve one of Claude Code's hook events."""
    serve_hook(arguments)


@click.command()
@_approval
@options.place
def mcp(require_approval: bool, root: str | None, repo: str) -> None:
    """Serve the skill tools and the comprehension steps over MCP, on standard input and output."""
    from .. import Run
    from ..integrations.mcp import create_server

    asked = options.given(require_approval=require_approval)
    create_server(Run(root, repo=repo, run_id="mcp", trials=False, holdout=0, **asked)).run()


@click.command()
@_host
@click.option("--propose", is_flag=True, help="Ask the agent to propose what it learns.")
@_approval
@click.option("--program", metavar="COMMAND", help="What starts swarmscribe. Default: this Python.")
@_user
@_dry_run
@options.place
def install(
    host: str,
    propose: bool,
    require_approval: bool,
    program: str | None,
    user: bool,
    dry_run: bool,
    root: str | None,
    repo: str,
) -> None:
    """Add the hooks, the MCP server, our skills and instructions to HOST's configuration."""
    passed = ["--require-approval"] * require_approval
    if root is not None:
        if "://" in root:
            raise click.UsageError("a URL may hold a password: set SWARMSCRIBE_HOME for the host")
        passed += ["--root", str(locate(root, repo, None).usable_root)]
    # With -P, no file of the project can stand in for a module.
    words = shlex.split(program) if program else [sys.executable, "-P", "-m", "swarmscribe"]
    if not any("swarmscribe" in word for word in words[-1:]):
        raise click.UsageError("--program must end in swarmscribe, as `uv run swarmscribe` does")
    _carry_out(host, installing.Wanted(words, passed, propose), user, dry_run, repo)
    if find_spec("mcp") is None:
        warn("The MCP server will not start until swarmscribe is installed with its extra [mcp].")


@click.command()
@_host
@_user
@_dry_run
@options.repo
def uninstall(host: str, user: bool, dry_run: bool, repo: str) -> None:
    """Take away what `install` added. The library stays, as does any file that you edited."""
    _carry_out(host, None, user, dry_run, repo)


def _carry_out(
    host: str, wanted: installing.Wanted | None, user: bool, dry_run: bool, repo: str
) -> None:
    if not os.path.isdir(repo):
        raise click.UsageError(f"--repo {repo} is not a folder")
    top = None if user else work_tree(Path(os.path.abspath(repo)))
    edits = installing.plan(host, top, wanted)
    for edit in edits:
        say(edit.diff())
        if not dry_run:
            edit.apply(top or Path.home())
    done = "would change; this was a dry run" if dry_run else "changed"
    say(f"{len(edits)} files {done}." if edits else "Nothing to change.")
