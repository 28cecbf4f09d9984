"""Write the references of the commands and the settings, from the code.

They are kept in git so that they can be read without the site. A test checks that they are current.
"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import click

from swarmscribe import Run
from swarmscribe.cli.main import JOBS, cli
from swarmscribe.swarm.settings import KEYS, MODEL_TIMEOUT, SetBy

DOCS = Path(__file__).parents[1]
START = "<!-- `nox -s references` writes this part from the code. -->"
END = "<!-- The generated part ends here. -->"
COMMON = ("root", "repo")
"""The options that the page's introduction explains once."""


def options_of(context: click.Context) -> list[str]:
    """A list item for each of a command's options."""
    items = []
    for option in context.command.params:
        if isinstance(option, click.Option) and option.name not in COMMON:
            flags = re.sub("(INTEGER|FLOAT)( RANGE)?", "N", option.get_help_record(context)[0])
            default = option.get_help_extra(context).get("default")
            notes = " Required." * option.required + (f" Default: {default}." if default else "")
            items.append(f"- `{flags}`: {option.help}{notes}")
    return items


def describe(context: click.Context, explained: list[str]) -> Iterator[str]:
    """A command's section and those of its subcommands, without the options in `explained`."""
    command, names = context.command, context.command_path.split()[1:]
    inner = {n: click.Context(c, context, n) for n, c in getattr(command, "commands", {}).items()}
    arguments = [] if inner else command.collect_usage_pieces(context)[1:]
    yield f"{'#' * (len(names) + 2)} `{' '.join([*names, *arguments])}`"
    prose, _, verbatim = inspect.cleandoc(command.help).partition("\b\n")
    yield textwrap.fill(" ".join(prose.split()), 110, break_on_hyphens=False)
    if verbatim:
        yield f"```text\n{verbatim}\n```"
    if own := [item for item in options_of(context) if item not in explained]:
        yield "\n".join(own)
    if command.epilog:
        yield "\n".join(["```sh", *examples_of(command), "```"])
    shared = shared_options(inner)
    for lacking, items in shared.items():
        but = " but " + " and ".join(f"`{name}`" for name in lacking) if lacking else ""
        yield from (f"Every subcommand{but} takes these options.", "\n".join(items))
    for subcommand in inner.values():
        yield from describe(subcommand, [item for items in shared.values() for item in items])


def examples_of(command: click.Command) -> list[str]:
    return [line.strip() for line in (command.epilog or "").splitlines()[2:]]


def shared_options(contexts: dict[str, click.Context]) -> dict[tuple[str, ...], list[str]]:
    """Find the options that over two thirds of three or more commands have in common.

    Each key of the result names the commands that lack the options under it.
    """
    options = {name: options_of(context) for name, context in contexts.items()}
    shared: dict[tuple[str, ...], list[str]] = {}
    for item in dict.fromkeys(item for items in options.values() for item in items):
        lacking = tuple(name for name, items in options.items() if item not in items)
        if len(options) > max(3 * len(lacking), 2):
            shared.setdefault(lacking, []).append(item)
    return shared


def commands() -> Iterator[str]:
    top = click.Context(cli, info_name="swarmscribe")
    for job, names in JOBS.items():
        yield f"## {job}"
        for name in names:
            yield from describe(click.Context(cli.commands[name], top, name), [])


def settings() -> Iterator[str]:
    defaults = {name: p.default for name, p in inspect.signature(Run).parameters.items()}
    defaults["model_timeout"] = MODEL_TIMEOUT

    explained = dict(re.findall(r"(?m)^    (\w+): (.*(?:\n {8}.*)*)", inspect.getdoc(Run)))

    def keys(by: SetBy) -> str:
        rows = ["| Key | Default | Meaning |", "|---|---|---|"]
        for name, key in KEYS.items():
            if key.metadata["by"] is not by:
                continue
            meaning = key.metadata["means"] or " ".join(explained[name].split()).split(". ")[0]
            default = defaults.get(name)
            shown = "" if default in (None, ()) else f"`{str(default).lower().removesuffix('.0')}`"
            rows.append(f"| `{name.replace('_', '-')}` | {shown} | {meaning.rstrip('.')}. |")
        return "\n".join(rows)

    yield from ("Any file may set these keys.", keys(SetBy.ANY_FILE))
    yield from ("Only your own file may set these.", keys(SetBy.USERS_FILE))


def pages() -> dict[Path, str]:
    """Each page as it should be."""
    texts = {}
    for page, blocks in ((DOCS / "cli.md", commands()), (DOCS / "settings.md", settings())):
        before, rest = page.read_text(encoding="utf-8").split(START)
        texts[page] = before + "\n\n".join([START, *blocks, END]) + rest.split(END)[1]
    return texts


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
