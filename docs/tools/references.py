"""Write the references of the commands and the settings, from the code.

They are kept in git so that they can be read without the site. A test checks that they are current.
"""

import inspect
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

import click

from swarmscribe import Run
from swarmscribe.cli.main import JOBS, cli
from swarmscribe.swarm.settings import KEYS, MODEL_TIMEOUT, SetBy

DOCS = Path(__file__).parents[1]
START = "<!-- `nox -s references` writes this part from the code. -->"
END = "<!-- The generated part ends here. -->"
COMMON = ("root", "repo")
"""The options that the page's introduction explains once."""


class Option(NamedTuple):
    """An option as the page shows it."""

    name: str
    usage: str
    meaning: str


def options_of(context: click.Context) -> list[Option]:
    options = []
    for option in context.command.params:
        if isinstance(option, click.Option) and option.name not in COMMON:
            usage = re.sub("(INTEGER|FLOAT)( RANGE)?", "N", option.get_help_record(context)[0])
            default = option.get_help_extra(context).get("default", "").removesuffix(".0")
            notes = " Required." * option.required + (f" Default: {default}." if default else "")
            options.append(Option(option.opts[0], usage.replace(" / ", "/"), option.help + notes))
    return options


def listed(options: list[Option]) -> list[str]:
    """A list item for each option. Neighbours with the same meaning share one."""
    return [
        f"- {', '.join(f'`{option.usage}`' for option in alike)}: {meaning}"
        for meaning, alike in groupby(options, lambda option: option.meaning)
    ]


def subcommands(context: click.Context) -> list[click.Context]:
    commands = getattr(context.command, "commands", {})
    return [click.Context(command, context, name) for name, command in commands.items()]


def group_options(context: click.Context) -> dict[tuple[str, ...], list[Option]]:
    """Find the options that over two thirds of three or more subcommands have in common.

    Each key of the result names the subcommands that lack the options under it.
    """
    options = {inner.info_name: options_of(inner) for inner in subcommands(context)}
    common: dict[tuple[str, ...], list[Option]] = {}
    for option in dict.fromkeys(chain(*options.values())):
        lacking = tuple(name for name, own in options.items() if option not in own)
        if len(options) > max(3 * len(lacking), 2):
            common.setdefault(lacking, []).append(option)
    return common


def own_options(context: click.Context) -> list[Option]:
    """A command's options, without those that its group's section explains."""
    explained = list(chain(*group_options(context.parent).values()))
    return [option for option in options_of(context) if option not in explained]


def shared_options(top: click.Context) -> list[Option]:
    """Find the options that several commands have, each in its most usual meaning."""
    contexts = [c for outer in subcommands(top) for c in (outer, *subcommands(outer))]
    shared: dict[str, Option] = {}
    for option, uses in Counter(chain(*map(own_options, contexts))).most_common():
        if uses > 1:
            shared.setdefault(option.name, option)
    return sorted(shared.values())


def describe(context: click.Context, shared: list[Option]) -> Iterator[str]:
    """A command's section and those of its subcommands. Its heading names its `shared` options."""
    command, names = context.command, context.command_path.split()[1:]
    inner, options = subcommands(context), own_options(context)
    arguments = [] if inner else command.collect_usage_pieces(context)[1:]
    named = [f"[{option.name}]" for option in options if option in shared]
    yield f"{'#' * (len(names) + 2)} `{' '.join([*names, *arguments, *named])}`"
    prose, _, fields = inspect.cleandoc(command.help).partition("\b\n")
    yield textwrap.fill(" ".join(prose.split()), 110, break_on_hyphens=False)
    if fields:
        yield f"```text\n{fields}\n```"
    if items := listed([option for option in options if option not in shared]):
        yield "\n".join(items)
    for lacking, common in group_options(context).items():
        but = " but " + " and ".join(f"`{name}`" for name in lacking) if lacking else ""
        yield from (f"Every subcommand{but} takes:", "\n".join(listed(common)))
    for subcommand in inner:
        yield from describe(subcommand, shared)


def commands() -> Iterator[str]:
    top = click.Context(cli, info_name="swarmscribe")
    shared = shared_options(top)
    yield "## Shared options"
    yield "A command's heading names those that it takes."
    yield "\n".join(listed(shared))
    for job, names in JOBS.items():
        yield f"## {job}"
        for name in names:
            yield from describe(click.Context(cli.commands[name], top, name), shared)


def settings() -> Iterator[str]:
    defaults = {name: p.default for name, p in inspect.signature(Run).parameters.items()}
    defaults["model_timeout"] = MODEL_TIMEOUT

    explained = dict(re.findall(r"(?m)^    (\w+): (.*(?:\n {8}.*)*)", inspect.getdoc(Run)))

    def keys(by: SetBy) -> str:
        items = []
        for name, key in KEYS.items():
            if key.metadata["by"] is not by:
                continue
            meaning = key.metadata["means"] or " ".join(explained[name].split()).split(". ")[0]
            default = defaults.get(name)
            shown = "" if default in (None, ()) else f" ({str(default).lower().removesuffix('.0')})"
            items.append(f"- `{name.replace('_', '-')}`{shown}: {meaning.rstrip('.')}.")
        return "\n".join(items)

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
