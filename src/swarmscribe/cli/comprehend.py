"""Commands that check a person's understanding of a change."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from .._base.disk import work_tree
from .._base.processes import CommandModel
from ..comprehension import (
    Coach,
    Config,
    ModelCoach,
    Outcome,
    Session,
    Usage,
    begin,
    begin_recall,
    files,
    load_config,
)
from ..comprehension.research import TASK_TYPES
from ..comprehension.retest import listing
from ..comprehension.stats import summarise
from . import interview, options
from .output import line, say, say_json, warn

_AMOUNT = click.IntRange(min=0)


def _models(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        options.seconds("--model-timeout", 120.0, "Seconds for the model's reply."),
        click.option(
            "--tier", "tiers", metavar="TIER=COMMAND", multiple=True, help="The model for one tier."
        ),
        click.option(
            "--model-command",
            metavar="COMMAND",
            help="A model to ask and score: a program that reads a prompt on standard input.",
        ),
    ):
        command = option(command)
    return command


def _coaches(
    config: Config, command: str | None, tiers: tuple[str, ...], timeout: float
) -> Coach | dict[str, Coach]:
    if not all("=" in tier for tier in tiers):
        raise click.UsageError("--tier takes TIER=COMMAND")
    named = (config.light.modelTier, config.deep.modelTier, config.deep.escalationTier)
    commands = dict.fromkeys(named, command) | dict(tier.split("=", 1) for tier in tiers)
    if any(commands.values()) and (absent := [tier for tier in named[:2] if not commands[tier]]):
        raise click.UsageError(f"give --model-command, or --tier {absent[0]}=COMMAND")
    return {
        tier: ModelCoach(CommandModel(text, timeout), timeout=timeout)
        for tier, text in commands.items()
        if text
    } or interview.SELF_COACH


def _config(repo: str) -> Config:
    config = load_config(repo)
    for warning in config.warnings:
        warn(warning)
    return config


def _conduct(session: Session, *, recall: bool = False) -> None:
    for warning in session.slice.warnings:
        warn(warning)
    if session.result and session.result.outcome is Outcome.NONE and not session.slice.files:
        warn("Nothing has changed. For work that is committed, give --base.")
    result = interview.conduct(session, recall=recall)
    say(str(result))
    click.get_current_context().exit(3 if result.outcome is Outcome.FAIL else 0)


@click.group(invoke_without_command=True)
@click.option("--base", default="HEAD", show_default=True, help="Where the change starts.")
@click.option("--head", help="Where it ends. Default: the work tree, with uncommitted work.")
@click.option("--goal", default="", help="What the change is for.")
@click.option("--plan", metavar="ID", help="The plan's id. Only planned work gets a record.")
@click.option(
    "--level",
    type=click.Choice(["NONE", "LIGHT", "DEEP"], case_sensitive=False),
    help="How deep the questions go. Default: judged from the change.",
)
@_models
@click.option(
    "--task-type",
    type=click.Choice(TASK_TYPES),
    default="other",
    help="For research mode: the sort of task.",
)
@click.option(
    "--duration-min",
    type=click.FloatRange(min=0),
    default=0.0,
    help="For research mode: the task's minutes.",
)
@click.option("--agent-calls", type=_AMOUNT, default=0, help="For research mode: its agent calls.")
@click.option("--input-tokens", type=_AMOUNT, default=0, help="For research mode: tokens read.")
@click.option("--output-tokens", type=_AMOUNT, default=0, help="For research mode: tokens written.")
@click.option(
    "--tokens-source",
    type=click.Choice(["estimated", "exact"]),
    default="estimated",
    help="For research mode: how the tokens were counted.",
)
@click.option(
    "--bugfix-ref",
    default="",
    metavar="plan=ID",
    help="For research mode: the plan whose work this task mends.",
)
@options.repo
@click.pass_context
def comprehend(
    context: click.Context,
    /,
    base: str,
    head: str | None,
    goal: str,
    plan: str | None,
    level: str | None,
    model_command: str | None,
    tiers: tuple[str, ...],
    model_timeout: float,
    repo: str,
    **usage: Any,
) -> None:
    """Check that you understand a change, with a few questions.

    The command exits with 3 if you fail.
    """
    if context.invoked_subcommand:
        shared = {"model_command": model_command, "tiers": tiers, "model_timeout": model_timeout}
        context.default_map = dict.fromkeys(comprehend.commands, shared | {"repo": repo})
        return
    config = _config(repo)
    coach = _coaches(config, model_command, tiers, model_timeout)
    _conduct(
        begin(
            repo,
            base,
            head,
            goal=goal,
            plan=plan,
            level=level,
            coach=coach,
            usage=Usage(**usage),
            config=config,
        )
    )


@comprehend.command()
@click.argument("choice", required=False)
@click.option(
    "--range",
    "commits",
    metavar="BASE..HEAD",
    help="The commits to ask about. Default: those that name the plan.",
)
@click.option("--list", "only_list", is_flag=True, help="List the evaluations, and ask nothing.")
@_models
@options.repo
def recall(
    choice: str | None,
    commits: str | None,
    only_list: bool,
    model_command: str | None,
    tiers: tuple[str, ...],
    model_timeout: float,
    repo: str,
) -> None:
    """Answer the questions on an earlier change again, from memory.

    CHOICE is a number on the list, or the id of an evaluation or a plan.
    """
    config = _config(repo)
    coach = _coaches(config, model_command, tiers, model_timeout)
    if choice is None or only_list:
        problems: list[str] = []
        listed = listing(work_tree(Path(repo).absolute()), problems)
        for problem in problems:
            warn(f"Skipped: {problem}")
        for number, (plan, record) in enumerate(listed, 1):
            facts = (
                (record.evaluation_id, record.research_id, record.outcome, record.on)
                if record
                else [None] * 4
            )
            named = zip(("evaluation_id", "research_id", "outcome", "date"), facts, strict=True)
            say(line(f"{number}. plan={plan} " + " ".join(f"{k}={v or 'n/a'}" for k, v in named)))
        if not listed:
            say("There are no evaluations, and no completed plans.")
        if only_list or not listed or not (choice := interview.choose(len(listed))):
            return
    _conduct(begin_recall(repo, choice, commits=commits, coach=coach, config=config), recall=True)


@comprehend.command()
@options.as_json
@options.repo
def stats(as_json: bool, repo: str) -> None:
    """Show the pass rate, calibration and retention."""
    top = work_tree(Path(repo).absolute())
    rows, problems = files.read_log(top), list[str]()
    figures = summarise(rows.good, files.records(top, problems))
    problems += [f"line {n} of the log: {why}" for n, why in rows.malformed.items()]
    for problem in problems:
        warn(f"Skipped {problem}")
    if as_json:
        say_json(figures)
    else:
        say(
            "\n".join(
                f"{k.replace('_', ' ')}: {'n/a' if v is None else round(v, 2)}"
                for k, v in figures.items()
            )
        )


@comprehend.command()
@click.argument("line_number", metavar="LINE", type=click.IntRange(min=1))
@click.argument("row")
@options.repo
def repair(line_number: int, row: str, repo: str) -> None:
    """Replace a malformed row of the log.

    LINE is the line that `stats` names, and ROW is its new text.
    """
    files.repair(work_tree(Path(repo).absolute()), line_number, row)
    say(f"Repaired line {line_number}.")
