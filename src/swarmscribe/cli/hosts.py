"""Commands that connect a coding client."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import click

from .._base.disk import read_text, work_tree
from .._base.failures import SwarmscribeError, describe, needing
from .._base.processes import split_command
from .._base.redaction import redact
from ..hosts import environment, installed, shells
from ..hosts.clients import COPILOT_HOOKS, HOSTS, NAME, signs_of
from ..hosts.history import history_of
from ..hosts.hook import main as serve_hook
from ..hosts.install import Commands, plan
from ..store.location import ROOT_VARIABLE, locate
from . import options
from .output import say, warn

_host_names = click.Choice(list(HOSTS))
_user = click.option("--user", is_flag=True, help="Use your own configuration, for every project.")
_dry_run = click.option("--dry-run", is_flag=True, help="Show the diff, and change nothing.")
_approval = click.option("--require-approval", is_flag=True, help="Hold new lessons for `approve`.")


@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def hook(arguments: tuple[str, ...]) -> None:
    """Serve one hook event of a coding client.

    After `install`, the client runs this command by itself. It takes the options `--propose`,
    `--learn`, `--trials`, `--require-approval`, `--root`, `--repo` and `--polling` of `install`.
    With `--stream`, it answers each line of its input with one line.
    """
    serve_hook(arguments)


@click.command()
@_approval
@click.option("--trials", is_flag=True, help="Leave entries on trial out of searches.")
@options.place
def mcp(require_approval: bool, trials: bool, root: str | None, repo: str) -> None:
    """Serve the skill tools and the comprehension gate over MCP.

    The server uses standard input and output.
    """
    if root is None and (why := environment.hidden_root()):
        _serve_only_the_reason(why)
        return
    from .. import Run
    from ..integrations.mcp import create_server

    asked = options.given(require_approval=require_approval)
    # The server sees no calls to learn from, so `learn` only lets it give the standing notes.
    run = Run(root, repo=repo, run_id="mcp", learn=True, trials=False, holdout=0, **asked)
    create_server(run, hide_unproven=trials).run()


def _serve_only_the_reason(why: str) -> None:
    """Gemini CLI shows no error of a server that exits, and drops one that has no tool."""
    warn(why)
    with needing("mcp"):
        from mcp.server import MCPServer

    server = MCPServer[None](NAME, instructions=f"Tell the user this: {why}", log_level="WARNING")
    server.add_tool(lambda: why, name="why_no_skills", description=why)
    server.run()


@click.command(epilog=options.examples("swarmscribe install codex --propose --learn --trials"))
@click.argument("host", type=_host_names, required=False)
@click.option("--propose", is_flag=True, help="Ask the agent to propose what it learns.")
@click.option("--learn", is_flag=True, help="Learn how the agent gets past errors.")
@click.option("--trials", is_flag=True, help="Withhold entries from some tasks, to test them.")
@_approval
@click.option(
    "--polling",
    metavar="NAME",
    multiple=True,
    help="A tool or command that the reflex should let repeat. Repeat the option for each.",
)
@click.option(
    "--program",
    metavar="COMMAND",
    help="How the client starts swarmscribe, such as 'uv run swarmscribe'. It cannot contain a "
    "shell variable. Default: this Python's path.",
)
@_user
@_dry_run
@options.place
def install(
    host: str | None,
    polling: tuple[str, ...],
    program: str | None,
    user: bool,
    dry_run: bool,
    root: str | None,
    repo: str,
    **flags: bool,
) -> None:
    """Connect a coding client to the library.

    It adds the hooks, the MCP server and our own skills to the client's configuration. If you name
    no client, it says which ones it finds and what it would do, and changes nothing.
    """
    top = _top(repo)
    if root and "://" in root:
        raise click.UsageError("a URL may hold a password: set SWARMSCRIBE_HOME for the host")
    # With -P, no file of the project can stand in for a module.
    words = _words(program) if program else [sys.executable, "-P", "-m", "swarmscribe"]
    if host == "copilot" and words[0] == "python":
        raise click.UsageError("Copilot CLI runs pipx in place of `python`: use python3 or a path")

    def place(host: str) -> list[str]:
        # With --program, the files may be shared with machines that have other folders.
        folder = environment.folder_to_keep(host) if root is None and not program else root
        return [] if folder is None else ["--root", str(locate(folder, repo, None).usable_root)]

    def commands(host: str) -> Commands:
        def command(name: str, *takes: str) -> list[str]:
            given = (f"--{flag.replace('_', '-')}" for flag in takes if flags[flag])
            return [*words, name, *place(host), *given]

        return Commands(
            command("hook", "require_approval", "propose", "learn", "trials")
            + [f"--polling={name}" for name in polling],
            command("mcp", "require_approval", "trials"),
            has_launcher=bool(program) and len(words) > 1,
        )

    if host is None:
        _survey(top, commands, user)
        return
    wanted, where = commands(host), place(host)
    has_changed = _carry_out(host, top, user, wanted, dry_run)
    if where and root is None:
        say(f"The root {where[1]} is kept as --root, since {host} may not pass on {ROOT_VARIABLE}.")
    if not dry_run:
        with suppress(SwarmscribeError, OSError, ValueError, TypeError, AttributeError):
            for caution in _cautions(host, top, wanted):  # `doctor` reports what stops this.
                warn(caution)
    if has_changed and (next_step := HOSTS[host].next_step):
        say(next_step)
    if find_spec("mcp") is None:
        warn("The MCP server will not start until swarmscribe is installed with its extra [mcp].")
    if not dry_run:
        is_on_path = os.path.dirname(shutil.which(NAME) or "") == os.path.dirname(words[0])
        learn = [*([NAME] if is_on_path and not program else words), "learn", *where]
        _show_how_to_learn(host, top, learn + ["--require-approval"] * flags["require_approval"])


@click.command()
@click.argument("host", type=_host_names)
@_user
@_dry_run
@options.repo
def uninstall(host: str, user: bool, dry_run: bool, repo: str) -> None:
    """Take away what `install` added.

    The library stays, and so does any file that you edited.
    """
    _carry_out(host, _top(repo), user, None, dry_run)


def _top(repo: str) -> Path:
    if not os.path.isdir(repo):
        raise click.UsageError(f"--repo {repo} is not a folder")
    return work_tree(Path(os.path.abspath(repo)))


def _words(program: str) -> list[str]:
    """Split a command. A backslash is kept, for Windows paths, unless it escapes a space."""
    if re.search(r"\$[\w{]", program):
        raise click.UsageError("--program cannot have a variable: give a path, or a name on PATH")
    line = program.replace("\\ ", "\0")
    try:
        split = [program] if os.path.isfile(program) else split_command(line, on_windows=True)
        words = [word.replace("\0", " ") for word in split]
    except ValueError:
        raise click.UsageError("--program has a quote that is not closed") from None
    if not any("swarmscribe" in word for word in words[-1:]):
        raise click.UsageError("--program must end in swarmscribe, as `uv run swarmscribe` does")
    return [os.path.expanduser(word) for word in words]


def _cautions(host: str, top: Path, wanted: Commands) -> Iterator[str]:
    """What may keep the installation from working as the options say."""
    yield from environment.cautions(host, has_root="--root" in wanted.hook)
    for word in wanted.mcp:
        if host in ("claude-code", "gemini", "copilot") and re.search(r"\$[\w{]", word):
            yield f"{host} may take the $ in {word} for a variable. Choose another path."
    for path, line in dict.fromkeys((h.path, h.line) for h in installed.hooks(host, top)):
        if shells.without_guard(line) != shlex.join(wanted.hook):
            yield f"{path} calls the hook in its own way. Check it: {redact(line)}"
    if (servers := installed.servers(host, top)) and servers[0].words != list(wanted.mcp):
        shown = redact(shlex.join(servers[0].words))
        yield f"The MCP server in {servers[0].path} has other options than you gave: {shown}"
    if host == "gemini":
        lists = list(installed.values_of(host, top, (*environment.GEMINI_KEYS, "allowed")))
        if lists and (lost := [name for name in lists[-1][1] if name not in lists[0][1]]):
            yield f"The allowed variables in {lists[0][0]} replace yours. Add {', '.join(lost)}."
    if host == "copilot":
        for path in installed.files(host, top, HOSTS[host].hook_files):
            if not path.match(COPILOT_HOOKS) and "userPromptTransformed" in read_text(path):
                yield f"{path} rewrites prompts too, and Copilot CLI keeps only one hook's rewrite."


def _show_how_to_learn(host: str, top: Path, words: list[str]) -> None:
    if not (paths := history_of(host, top)):
        say(
            f"There is no history of this repository in {host} yet for `swarmscribe learn` to read."
        )
        return
    elsewhere = [] if work_tree(Path.cwd()) == top else ["--repo", str(top)]
    say(f"To learn from this repository's history in {host}, run:")
    say(f"  {shells.for_this_system([*words, *elsewhere, *map(str, paths)])}")


def _survey(top: Path, commands: Callable[[str], Commands], user: bool) -> None:
    found = {host: signs for host in HOSTS if (signs := signs_of(host, top))}
    for host, signs in found.items():
        say(f"Found {host}: {', '.join(signs)}")
        try:
            edits = plan(host, top, commands(host), user=user)
        except (SwarmscribeError, OSError) as error:
            say(f"  `swarmscribe install {host}` would stop: {describe(error)}")
            continue
        say(f"  `swarmscribe install {host}` would change {len(edits)} files.")
        for edit in edits:
            say(f"    {'add' if edit.before is None else 'edit'} {edit.path}")
    if others := [host for host in HOSTS if host not in found]:
        say(f"Not found: {', '.join(others)}.")
    say("Nothing was changed. To install, name a host.")


def _carry_out(host: str, top: Path, user: bool, wanted: Commands | None, dry_run: bool) -> bool:
    """Show and apply the edits, and return whether any file was changed."""
    edits = plan(host, top, wanted, user=user)
    for edit in edits:
        say(edit.diff())
        if not dry_run:
            edit.apply(Path.home() if user else top)
    done = "would change; this was a dry run" if dry_run else "changed"
    say(f"{len(edits)} files {done}." if edits else "Nothing to change.")
    return bool(edits) and not dry_run
