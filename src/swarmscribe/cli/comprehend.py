"""Commands that check a person's understanding of a change."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from .._base.disk import work_tree
from .._base.processes import CommandModel
from .._base.text import decode
from ..comprehension import (
    Answer,
    Coach,
    Config,
    ModelCoach,
    Outcome,
    SelfCoach,
    Session,
    Step,
    Usage,
    begin,
    begin_recall,
    files,
    load_config,
)
from ..comprehension.retest import listing
from ..comprehension.rubric import is_skip
from ..comprehension.session import reveal
from . import options
from .output import line, say, say_json, warn

_AMOUNT = click.IntRange(min=0)
_SKIP = -1
"""What `_number` gives if the person skips."""


def _models(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that name the coach's models."""
    for option in (
        options.seconds("--model-timeout", 120.0, "Seconds for the model's reply."),
        click.option(
            "--tier", "tiers", metavar="TIER=COMMAND", multiple=True, help="The model for one tier."
        ),
        click.option(
            "--model-command",
            metavar="COMMAND",
            help="The model: a program, run without a shell, that reads a prompt on standard input "
            "and prints its reply.",
        ),
    ):
        command = option(command)
    return command


@click.group(invoke_without_command=True)
@click.option("--base", default="HEAD", show_default=True, help="Where the change starts.")
@click.option("--head", help="Where it ends. Default: the work tree.")
@click.option("--goal", default="", help="What the change is for.")
@click.option("--plan", metavar="ID", help="Its plan. Only planned work gets a record.")
@click.option(
    "--level",
    type=click.Choice(["NONE", "LIGHT", "DEEP"], case_sensitive=False),
    help="The questions' depth. Default: judged from the change.",
)
@_models
@click.option(
    "--task-type",
    type=click.Choice(files.TASK_TYPES),
    default="other",
    help="The sort of task.",
)
@click.option(
    "--duration-min",
    type=click.FloatRange(min=0),
    default=0.0,
    help="Its minutes.",
)
@click.option("--agent-calls", type=_AMOUNT, default=0, help="Its agent calls.")
@click.option("--input-tokens", type=_AMOUNT, default=0, help="Tokens read.")
@click.option("--output-tokens", type=_AMOUNT, default=0, help="Tokens written.")
@click.option(
    "--tokens-source",
    type=click.Choice(["estimated", "exact"]),
    default="estimated",
    help="How tokens were counted.",
)
@click.option(
    "--bugfix-ref",
    default="",
    metavar="plan=ID",
    help="The plan whose work it mends.",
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

    It exits with 3 if you fail. The options from --task-type on describe a task for research mode.
    """
    if context.invoked_subcommand:
        shared = {"model_command": model_command, "tiers": tiers, "model_timeout": model_timeout}
        context.default_map = dict.fromkeys(comprehend.commands, shared | {"repo": repo})
        return
    config = _config(repo)
    coach = _coaches(config, model_command, tiers, model_timeout)
    cost = Usage(**usage)
    session = begin(
        repo, base, head, goal=goal, plan=plan, level=level, coach=coach, usage=cost, config=config
    )
    _interview(session)


@comprehend.command()
@click.argument("choice", required=False)
@click.option(
    "--range",
    "commits",
    metavar="BASE..HEAD",
    help="The commits to ask about. Default: those that name the plan.",
)
@click.option("--list", "only_list", is_flag=True, help="Only list the evaluations.")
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

    CHOICE is a listed number, or an evaluation's or plan's id.
    """
    config = _config(repo)
    coach = _coaches(config, model_command, tiers, model_timeout)
    if choice is None or only_list:
        problems: list[str] = []
        listed = listing(work_tree(Path(repo).absolute()), problems)
        for problem in problems:
            warn(f"Skipped: {problem}")
        for number, (plan, record) in enumerate(listed, 1):
            say(line(f"{number}. plan={plan} {_facts(record)}"))
        if not listed:
            say("There are no evaluations, and no completed plans.")
        if only_list or not listed or not (choice := _choose(len(listed))):
            return
    _interview(begin_recall(repo, choice, commits=commits, coach=coach, config=config), recall=True)


@comprehend.command()
@options.as_json
@options.repo
def stats(as_json: bool, repo: str) -> None:
    """Show the pass rate, calibration and retention."""
    top = work_tree(Path(repo).absolute())
    rows, malformed = files.read_log(top)
    problems: list[str] = []
    figures = files.summarise(rows, files.records(top, problems))
    problems += [f"line {n} of the log: {why}" for n, why in malformed.items()]
    for problem in problems:
        warn(f"Skipped {problem}")
    if as_json:
        say_json(figures)
    else:
        for name, figure in figures.items():
            say(f"{name.replace('_', ' ')}: {'n/a' if figure is None else round(figure, 2)}")


@comprehend.command()
@click.argument("line_number", metavar="LINE", type=click.IntRange(min=1))
@click.argument("row")
@options.repo
def repair(line_number: int, row: str, repo: str) -> None:
    """Replace a malformed LINE of the log, which `stats` names, with ROW."""
    files.repair(work_tree(Path(repo).absolute()), line_number, row)
    say(f"Repaired line {line_number}.")


def _config(repo: str) -> Config:
    config = load_config(repo)
    for warning in config.warnings:
        warn(warning)
    return config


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
    } or SelfCoach(_score)


def _facts(record: files.Record | None) -> str:
    if record is None:
        return "evaluation_id=n/a research_id=n/a outcome=n/a date=n/a"
    return (
        f"evaluation_id={record.evaluation_id or 'n/a'} research_id={record.research_id or 'n/a'} "
        f"outcome={record.outcome} date={record.on}"
    )


# Talking to the person at the terminal.


def _interview(session: Session, *, recall: bool = False) -> None:
    """Put a session to the person, and exit with its result.

    In a recall, no code is shown until every question is answered.
    """
    for warning in session.slice.warnings:
        warn(warning)
    if session.result and session.result.outcome is Outcome.NONE and not session.slice.files:
        warn("Nothing has changed. For work that is committed, give --base.")
    if session.step is not Step.DONE:
        say("Answer each question on one line. `skip comprehension` ends this at any point.")
    shown = not recall
    while session.step is Step.ANSWERS:
        say(f"\nNot yet. Hint: {session.hint}" if session.hint else "")
        for number, question in enumerate(session.questions, 1):
            say(f"{number}. [{question.dimension}] {question.text}")
        answers: list[str] = []
        while len(answers) < len(session.questions) and not any(map(is_skip, answers)):
            answers.append(_read(f"Answer {len(answers) + 1}"))
        confidence = None
        if not session.hint and not is_skip(answers[-1]):
            confidence = _number("How sure are you, from 1 to 5", "12345", optional=True)
        if confidence == _SKIP or is_skip(answers[-1]):
            session.skip()
            break
        if not shown:
            reveal(session)
            shown = True
            for warning in session.slice.warnings:
                warn(warning)
            say(f"\n{session.slice.text}\n")
        session.answer(answers, confidence=confidence)
    assert session.result is not None
    say(str(session.result))
    click.get_current_context().exit(3 if session.result.outcome is Outcome.FAIL else 0)


def _choose(count: int) -> str:
    """Ask which evaluation to recall. The result is empty if the person chooses none."""
    click.echo("Which one (Enter for none): ", nl=False)
    text = decode(sys.stdin.buffer.readline()).strip()
    if text.isdecimal() and text[0] != "0" and len(text) < 9 and int(text) <= count:
        return f"#{text}"
    return "" if is_skip(text) else text


def _score(answer: Answer) -> int | None:
    say(f"\n{answer.question.text}\n\n{answer.code}\n\nYou said: {answer.text}")
    score = _number("Score yourself: 0 wrong, 1 partly right, 2 right", "012")
    return None if score == _SKIP else score


def _number(prompt: str, digits: Sequence[str], *, optional: bool = False) -> int | None:
    while True:
        if is_skip(text := _read(prompt)):
            return _SKIP
        if text in list(digits):
            return int(text)
        if optional and text.lower() in ("", "n/a"):
            return None
        say(f"Give a number from {digits[0]} to {digits[-1]}.")


def _read(prompt: str) -> str:
    click.echo(f"{prompt}: ", nl=False)
    if not (line := sys.stdin.buffer.readline()):
        raise click.ClickException("the input ended before the verdict, so nothing was recorded")
    return decode(line).strip()
