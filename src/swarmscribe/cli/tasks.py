"""A run for programs in any language: a process for each call, with JSON in and out."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import attrs
import click

from .._base.disk import json_object
from .._base.failures import FormatError, NotFoundError
from .._base.text import decode
from ..hosts.state import forget_expired, merged, recalled, remembered
from ..recall.advice import advice as advice_of
from ..store.location import locate
from ..swarm.run import Run
from ..swarm.settings import resolve
from ..swarm.task import Task
from . import options

MAX_BYTES = 64 * 1024 * 1024
_PATIENCE = 10.0
_RUN_ID = "cli"
_SORTS: dict[type, str] = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list of strings",
}

_run_id = click.option("--run-id", default=_RUN_ID, help="The name under which waves are counted.")


def _request(required: Mapping[str, type], **optional: type) -> dict[str, Any]:
    """The JSON object on standard input. A null counts as left out, and `object` is any value."""
    if len(data := sys.stdin.buffer.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise FormatError(f"standard input is past the limit of {MAX_BYTES:,} bytes")
    given = json_object(decode(data).strip() or "{}", "standard input")
    sorts = {**required, **optional}
    for key in sorted(given.keys() - sorts.keys()):
        raise FormatError(f"{key!r:.40} is no field here; the fields are {', '.join(sorts)}")
    fields = {key: value for key, value in given.items() if value is not None}
    for key in sorted(required.keys() - fields.keys()):
        raise FormatError(f"the field {key} is missing")
    for key, value in fields.items():
        sort = sorts[key]
        if sort is int and type(value) is float and value.is_integer():
            value = fields[key] = int(value)  # Some languages have only one sort of number.
        fits = type(value) is sort or sort is object or (sort is float and type(value) is int)
        if not fits or (sort is list and not all(isinstance(item, str) for item in value)):
            raise FormatError(f"{key} must be {_SORTS[sort]}")
        if sort in (int, float) and not 0 <= value <= 1e12:
            raise FormatError(f"{key} must be a number from 0 to 1e12")
    return fields


def _reply(**fields: object) -> None:
    click.echo(json.dumps(fields, default=datetime.isoformat))


def _key(id: str, root: str | None, repo: str) -> tuple[str, ...]:
    """The key of a task's state: its library, since two may share task ids, and then its id."""
    place = resolve(repo, options.given(root=root), ("root", "fingerprint"))
    location = locate(place.get("root"), repo, place.get("fingerprint"))
    return "task", str(location.shown), location.fingerprint, id


@contextmanager
def _resumed(key: tuple[str, ...], root: str | None, repo: str) -> Iterator[Task]:
    """Resume a task, and afterwards merge it with what other processes have saved meanwhile."""
    base = recalled(*key)
    task = Run(root, repo=repo, **base["run"]).resume(base["task"]) if base else None
    if task is None:
        raise NotFoundError(
            f"no task {key[-1]!r:.80} was started here in the last 24 hours: check the id, the "
            "root and the repository"
        )
    yield task
    export = task.export() or base["task"]
    with remembered(*key, patience=_PATIENCE) as state:
        if state.get("start") == base.get("start"):  # Otherwise a retry has taken over the id.
            state["task"] = merged(base["task"], export, state.get("task", base["task"]))


@click.group()
def task() -> None:
    """Start, observe and finish a task, with JSON in and out.

    Each command reads one JSON object on standard input, and prints one.
    """


@task.command(
    epilog=options.examples('echo \'{"text": "Fix the build"}\' | swarmscribe task start --learn')
)
@click.option("--propose", is_flag=True, help="Ask the agent for lessons, and queue them.")
@click.option("--learn", is_flag=True, help="Learn how the agent gets past errors.")
@click.option("--trials", is_flag=True, help="Withhold entries from some tasks, to test them.")
@click.option(
    "--holdout",
    type=click.FloatRange(0, 1),
    help="The share of tasks that get nothing from the library.",
)
@click.option("--seed", help="A text that makes the trials' coins repeatable.")
@_run_id
@options.place
def start(root: str | None, repo: str, **asked: Any) -> None:
    """Brief a task. The options hold for its later calls too.

    \b
    In:  text; optionally agent, id, wave, role, tools, inline
    Out: id, prompt, names
    """
    fields = _request({"text": str}, agent=str, id=str, wave=int, role=str, tools=list, inline=bool)
    flags = options.given(**asked)
    forget_expired()
    started = Run(root, repo=repo, **flags).task(agent=fields.pop("agent", "agent"), **fields)
    # "start" tells this start from a retry with the same id. "told" lists the lessons that
    # `observe` has given, each with the subagent that got it.
    new = {"run": flags, "task": started.export(), "start": os.urandom(8).hex(), "told": []}
    with remembered(*_key(started.id, root, repo), patience=_PATIENCE) as state:
        state.update(new)
    _reply(id=started.id, prompt=started.prompt, names=started.briefing.names)


@task.command()
@options.place
def observe(root: str | None, repo: str) -> None:
    """Take note of a tool call, and give the text to append to its result.

    \b
    In:  id, tool; optionally args, result, error, blocked, subagent
    Out: text, names, signal
    """
    call = _request(
        {"id": str, "tool": str}, args=object, result=object, error=bool, blocked=bool, subagent=str
    )
    key = _key(call.pop("id"), root, repo)
    with _resumed(key, root, repo) as resumed:
        advice = resumed.observe(args=call.pop("args", None), result=call.pop("result", ""), **call)
    if given := [[call.get("subagent", ""), name] for name in advice.names]:
        with remembered(*key, patience=_PATIENCE) as state:
            told = state.setdefault("told", [])
            if all(one in told for one in given):  # A parallel call has given them just now.
                advice = advice_of(advice.signal)
            told += given
    _reply(**attrs.asdict(advice))


@task.command()
@options.place
def search(root: str | None, repo: str) -> None:
    """Serve the agent's tool skill_search.

    \b
    In:  id, query
    Out: text
    """
    _use_tool(0, _request({"id": str, "query": str}), root, repo)


@task.command()
@options.place
def read(root: str | None, repo: str) -> None:
    """Serve the agent's tool skill_read.

    \b
    In:  id, name; optionally reference
    Out: text
    """
    _use_tool(1, _request({"id": str, "name": str}, reference=str), root, repo)


def _use_tool(place: int, fields: dict[str, Any], root: str | None, repo: str) -> None:
    with _resumed(_key(fields.pop("id"), root, repo), root, repo) as resumed:
        text = resumed.tools[place](**fields)
    _reply(text=text)


@task.command()
@options.place
def finish(root: str | None, repo: str) -> None:
    """Record the outcome, queue the answer's lessons, and give the answer without them.

    \b
    In:  id; optionally answer, passed, cost_usd
    Out: answer
    """
    fields = _request({"id": str}, answer=object, passed=bool, cost_usd=float)
    with _resumed(_key(fields.pop("id"), root, repo), root, repo) as resumed:
        answer = resumed.finish(fields.pop("answer", None), **fields)
    _reply(answer=answer)


@click.group()
def wave() -> None:
    """End a wave, with JSON in and out."""


@wave.command()
@_run_id
@options.place
def end(run_id: str, root: str | None, repo: str) -> None:
    """Act on the trials, curate the queue, and report. It reads one JSON object, and prints one.

    \b
    In:  optionally wave, objective, files_changed, passed, curate
    Out: wave, candidates, queue, drops, failures, skills, verdicts
    """
    fields = _request({}, wave=int, objective=str, files_changed=list, passed=bool, curate=bool)
    report = Run(root, repo=repo, run_id=run_id).end_wave(fields.pop("wave", 0), **fields)
    changes = report.skills and list(map(attrs.asdict, report.skills.changes))
    _reply(**attrs.asdict(report) | {"skills": changes})
